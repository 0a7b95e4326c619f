"""Each fix in docs/errors.md mends its error.

A case is a function that is refused, and for each piece of advice the edits that follow it.
"""

import re
import textwrap

import pytest

import ctpy as ct
from tests.support import ROOT

PRELUDE = """\
import os

import ctpy as ct
from ctpy import Bytes, Const, Public, Range, u8, u32, u64

TABLE = list(range(8))

@ct.extern("libc.so.6", trusted=True)
def toascii(c: ct.i32) -> ct.i32: ...

@ct.struct
class Count:
    n: u8

@ct.jit()
"""

# By the table's own words for the message: the source, and then each fix as {old: new}.
CASES = {
    "... is declared Public but depends on": (
        """
        def f(key: u8) -> Public[bool]:
            return key == 0
        """,
        {"Public[bool]": "bool"},
        {"key == 0": "ct.declassify(key == 0)"},
    ),
    "this length depends on": (
        """
        def f(data: Bytes[8], at: Range[8]):
            return data[at : at + 4]
        """,
        {"data[at : at + 4]": "(data + bytes(4))[at : at + 4], min(8 - at, 4)"},
        {"data[at : at + 4]": "data[at : at + 4] if at + 4 <= 8 else bytes(4)"},
    ),
    "whether this declassify runs depends on": (
        """
        def f(a: u8, b: u8):
            if a: return False
            return ct.declassify(b == 0)
        """,
        {"if a: return False": "ok = not a", "(b == 0)": "(ok and b == 0)"},
    ),
    "how many calls this recursion makes": (
        """
        def f(n: Range[64]):
            def leaves(n):
                return 1 if n < 2 else leaves(n // 2) + leaves(n - n // 2) & 255

            return leaves(n)

        f = f.with_options(max_depth=30)
        """,
        {"=30": "=8"},
        {"=30": "=30, max_iterations=256"},
    ),
    "how long this loop runs depends on": (
        """
        def f(n: u64) -> int:
            steps = 0
            for _ in range(n):
                steps += 1
            return steps
        """,
        {"n: u64": "n: Range[100]"},
        {"jit()": "jit(max_iterations=100)"},
    ),
    "whether this call to a C function runs": (
        """
        def f(c: u8, wanted: bool):
            return toascii(c) if wanted else ct.i32(0)
        """,
        {"toascii(c) if wanted else ct.i32(0)": "ct.select(wanted, toascii(c), ct.i32(0))"},
    ),
    "depending on the secret": (
        """
        def f(i: u8):
            return TABLE[i]
        """,
        {"i: u8": "i: Range[8]"},
        {"[i]": "[i & 7]"},
        {"[i]": "[min(int(i), 7)]"},
        {"[i]": "[i] if i < 8 else 0"},
        {"return": "if ct.declassify(i >= 8): raise IndexError\n    return"},
        {"jit()": "jit(secret_errors='defer')"},
    ),
    "... may grow past the integer width limit": (
        """
        def f(data: bytes):
            h = 0
            for byte in data:
                h = h * 31 + byte
            return h
        """,
        {"h * 31 + byte": "(h * 31 + byte) & 0xFFFF"},
        {"h * 31 + byte": "(h * 31 + byte) % 65521"},
        {"h = 0": "h = u32(0)"},
    ),
    "this value is int or u32, depending on the path": (
        """
        def f(x: u32, flag: bool):
            y = 0
            if flag:
                y = x
            return y - 1
        """,
        {"y = 0": "y = u32(0)"},
    ),
    "... must be known when compiling": (
        """
        def f(data: bytes, n: Public[Range[1, 4]]):
            return ct.Vec[u8, n](data[0])[0]
        """,
        {"u8, n]": "u8, 2]"},
        {"Public[Range[1, 4]]": "Const[int] = 2"},
        {"return": "for n in ct.unroll(range(1, 4)): x =", "[0])[0]": "[0])[0]\n    return x"},
        {"return": "if len(data) != 32: raise ValueError\n    return", "u8, n]": "u8, len(data)]"},
    ),
    "this length has no bound": (
        """
        def f(data: Public[bytes]):
            out = bytearray(b"x")
            for byte in data:
                out += bytes(out)
            return out
        """,
        {'b"x"': "64", "out += bytes(out)": "out[byte % 64] = 1"},
    ),
    "this may be the same object as another one": (
        """
        def f(n: Public[int]):
            a, b = [1, 2], [3, 4]
            c = a
            for _ in range(n):
                c[0] ^= 1
                c = [c[1], c[0]]
            return a[0] + c[0]
        """,
        {"c = a": "c = list(a)"},
    ),
    "this writes to state that the function captures": (
        """
        def f(x: u8):
            table = TABLE
            table[0] = x
            return table[0]
        """,
        {"= TABLE\n": "= list(TABLE)\n"},
        {"x: u8": "x: u8, state: Count", "table[0] = x": "state.n = x"},
    ),
    "... is not part of the language, or is not pure": (
        """
        def f():
            return os.urandom(12)
        """,
        {"f()": "f(nonce: Bytes[12])", "os.urandom(12)": "nonce"},
        {"os.urandom": "ct.random_bytes"},
    ),
}
WITHOUT_A_FIX = {"... (Python raises TypeError here)", "this is past the ... limit"}


def test_every_row_of_the_page_has_a_case():
    page = (ROOT / "docs/errors.md").read_text(encoding="utf-8").partition("## At the call")[0]
    rows = set(re.findall(r"^\| (.+?) \|", page, re.MULTILINE)) - {"message"}
    assert rows - WITHOUT_A_FIX <= CASES.keys()


@pytest.mark.parametrize("words", CASES)
def test_the_advice_mends_the_error(words, module_from):
    refused, *fixes = CASES[words]
    source = PRELUDE + textwrap.dedent(refused).lstrip()
    expected = "|".join(map(re.escape, words.removeprefix("... ").split(", or ")))
    with pytest.raises(ct.CompileError, match=expected):
        module_from(source).f.compile()
    for number, edits in enumerate(fixes):
        mended = source
        for old, new in edits.items():
            assert mended.count(old) == 1, old
            mended = mended.replace(old, new)
        assert module_from(mended, f"mended{number}").f.report().constant_time
