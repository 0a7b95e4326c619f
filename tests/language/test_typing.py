"""What an editor makes of a user's file: type checkers, help and completion."""

import inspect
import json
import pydoc
import re
from pathlib import Path

import pytest

import ctpy as ct

CORRECT = """\
import array
from typing import Literal

import ctpy as ct
from ctpy import Array, Bytes, Const, Protected, Public, Range, Secret, Vec, u8, u32, u64
from ctpy.primitives import P256PrivateKey, chacha20poly1305, hkdf, mlkem, p256, sha2

@ct.struct
class State:
    words: Secret[Array[u32, Literal[4]]]
    count: Public[u32] = 0

    @ct.jit
    def add(self, x: Secret[u32]) -> None:
        self.words[0] += ct.rotl(x, 7) ^ 1

@ct.struct
class Total:
    value: Secret[u64] = 0

@ct.jit(target="avx2", max_iterations=4)
def equal(a: Secret[Bytes[Literal[32]]], b: Bytes, n: Const[int] = 32) -> Public[bool]:
    return ct.declassify(all(a[i] == b[i] for i in range(n)))

@ct.jit
def spread(x: Range[Literal[256]], y: u8) -> tuple[u8, bytearray]:
    out = bytearray(16)
    ct.store(out, 0, Vec[u32, 4](x) + y)
    return u8(x) + 1, out

@ct.jit
def derive(key: Secret[Bytes[Literal[32]]]) -> Protected[Literal[32]]:
    return key[::-1]

@ct.jit
def first(n: int, data: Secret[bytes], mask: u8 = 255) -> int:
    return data[n] & mask

def size(key: Protected | bytes) -> int:
    return len(key.reveal() if isinstance(key, Protected) else key)

key = Protected.random(32)
same: bool = equal(key, bytes(32)) and equal.report().constant_time
State(words=[1, 2, 3, 4]).add(5)
total: Total = Protected.of(Total())
size(derive(key))
spread(x=1, y=2)
first(0, key, mask=1) + first(0, array.array("B", [1])) + first.with_options(stride=4)(0, b"a")
equal.bind(n=4)(key, key)
digest: str = sha2.sha256(key).hex() + sha2.sha256(bytearray(3)).hex()
chacha20poly1305.encrypt(key, bytes(12), memoryview(b"text"), b"")
signer = P256PrivateKey.generate()
p256.verify(signer.public_key(), hkdf.sha256(signer, b"", b"", 32), bytes(64))
"""

MISTAKES = """\
key.revael()
derive(key).revael()
equal(key)
first(0, key, 1, 2)
first(0, "text")
first(0, b"a", msak=1)
State(words=[1, 2, 3, 4]).add()
chacha20poly1305.encrypt(key, bytes(12), b"text")
sha2.sha256(b"").hexdigest()
sha2.sha256("text")
sha2.sha256(total)
mlkem.MLKEM768.keygen(key, key)[2]
wrong: str = spread(1, 2)[0]
ct.jit(max_iteration=4)
size(3)
"""

# Only mypy lets a number stand in a subscript.
FOR_MYPY = """\
@ct.jit
def plainly(a: Bytes[32], b: Array[Range[2**8], 4]) -> Range[-4, 4]:
    return a[0] & b[0] & 3
"""

WRONG_LINES = set(range(CORRECT.count("\n") + 1, (CORRECT + MISTAKES).count("\n") + 1))


@pytest.fixture
def path(tmp_path):
    """A folder with only ctpy in it, wherever that is installed."""
    (tmp_path / "path").mkdir()
    (tmp_path / "path/ctpy").symlink_to(Path(ct.__file__).parent)
    return "path"


def test_mypy_finds_the_mistakes_and_nothing_else(tmp_path, path, python):
    (tmp_path / "user.py").write_text(CORRECT + MISTAKES + FOR_MYPY)
    flags = ("--follow-imports=silent", "--cache-dir=/dev/null", "--disallow-untyped-defs")
    run = python("-m", "mypy", *flags, "user.py", MYPYPATH=path)
    found = re.findall(r"^user.py:(\d+): error", run.stdout, re.MULTILINE)
    assert set(map(int, found)) == WRONG_LINES, run.stdout


def test_pyright_finds_the_mistakes_and_nothing_else(tmp_path, path, python):
    (tmp_path / "user.py").write_text(CORRECT + MISTAKES)
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [path]}))
    run = python("-m", "pyright", "--outputjson", "user.py", PYRIGHT_PYTHON_IGNORE_WARNINGS="1")
    found = json.loads(run.stdout)["generalDiagnostics"]
    lines = {each["range"]["start"]["line"] + 1 for each in found if each["severity"] == "error"}
    assert lines == WRONG_LINES, run.stdout


@pytest.mark.parametrize("name", ["Secret", "Public", "Const", "Bytes", "Array", "Range"])
def test_each_annotation_has_its_own_help(name):
    assert inspect.getdoc(getattr(ct, name)).startswith(f"`{name}[")
    assert f"`{name}[" in pydoc.render_doc(getattr(ct, name))


def test_help_explains_each_option_and_completion_offers_it():
    options = list(inspect.signature(ct.jit).parameters)[1:]
    assert len(options) >= 8
    assert re.findall(r"^(\w+) : ", inspect.getdoc(ct.jit), re.MULTILINE) == options
    assert list(inspect.signature(ct.jit(lambda: 0).with_options).parameters) == options
