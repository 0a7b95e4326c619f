"""Random sharing, copying and writing of lists. What compiles must agree with CPython."""

import random
import textwrap

import pytest

import ctpy as ct
from tests.random_programs.check import load
from tests.support.compare import assert_agrees

HEAD = """\
@ct.jit
def f(s: Range[6], t: Range[6], p: Public[Range[6]], q: Public[Range[6]], data: bytes):
    rows = [[10 * i + j for j in range(6)] for i in range(6)]
    a, b, c = [s, 1, 2, 3, 4, 5], [0] * 6, rows[1]
    block, blocks = bytearray(2), [data[i : i + 2] for i in range(0, len(data), 2)]
"""
STATEMENTS = (
    "L = L", "L = list(L)", "L = L[::-1]", "L = rows[I]", "L = rows[I][:]", "L, L = L, L",
    "L[I] = I + 100", "L[I] = L[I]", "rows[I][I] = I + 200", "rows[I][I] = L[I]", "L[I] ^= 7",
    "L = L if I > 2 else L", "L = [x ^ 1 for x in L]", "L.reverse()", "rows[I] = L",
    "L[1:3] = L[3:5]", "L = (L + L)[3:9]", "rows = [list(row) for row in rows]", "rows = rows[:]",
    "block = bytearray(2)", "block[0] = I", "blocks.append(block)", "blocks.append(block[:])",
    "blocks = blocks[1:]", "block = blocks[0][:] if blocks else block",
)  # fmt: skip
HEADS = ("if I > 2:", "if I & 1:", "for k in range(3):", "for k in range(p):", "for c in rows:")


def sharing(source):
    def block(depth, most):
        lines = []
        for _ in range(source.randint(1, most)):
            if depth and source.random() < 0.35:
                lines += [source.choice(HEADS), *(f"    {line}" for line in block(depth - 1, 3))]
            else:
                lines.append(source.choice(STATEMENTS))
        return lines

    choices = {"L": "abc", "I": "stpqpq02"}
    body = "".join(source.choice(choices.get(c, c)) for c in "\n".join(block(2, 5)))
    results = source.sample(["a", "b", "c", "rows", "b''.join(blocks)", "block"], 3)
    return HEAD + textwrap.indent(f"{body}\nreturn {', '.join(results)}", "    ")


def outcome(seed, folder):
    function = load(sharing(random.Random(seed)), folder)
    try:
        function.compile()
    except (ct.SafetyError, ct.LeakError, ct.UnsupportedError):
        return "refused"
    assert_agrees(function, 60)
    return "compiled"


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_what_compiles_agrees(first, tmp_path):
    assert {outcome(seed, tmp_path) for seed in range(first, first + 20)} == {"compiled", "refused"}
