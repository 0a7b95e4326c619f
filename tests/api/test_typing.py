from pathlib import Path

import ctpy

USER = """\
from typing import Literal

import ctpy as ct
from ctpy import Array, Bytes, Const, Protected, Public, Range, Secret, Vec, u8, u32

@ct.struct
class State:
    words: Secret[Array[u32, 4]]
    count: Public[u32] = u32(0)

    @ct.jit
    def add(self, x: Secret[u32]) -> None:
        self.words[0] += ct.rotl(x, 7) ^ 1

@ct.jit(target="avx2", max_iterations=4)
def equal(a: Secret[Bytes[32]], b: Bytes[Literal[32]], n: Const[int] = 32) -> Public[bool]:
    return ct.declassify(all(a[i] == b[i] for i in range(n)))

@ct.jit
def spread(x: Range[2**8], y: Range[-4, 4]) -> tuple[u8, Bytes[16]]:
    out = bytearray(16)
    ct.store(out, 0, Vec[u32, 4](x) + y)
    return u8(x) + 1, out

@ct.jit
def derive(key: Secret[Bytes[32]]) -> Protected[Literal[32]]:
    return key[::-1]

key = Protected.random(32)
same: bool = equal(key, bytes(32)) and equal.report().constant_time
State(words=[1, 2, 3, 4]).add(5)
wrong: str = spread(1, 2)[0]
"""


def test_a_users_file_passes_mypy_but_for_its_one_mistake(tmp_path, python):
    (tmp_path / "user.py").write_text(USER)
    (tmp_path / "path").mkdir()
    (tmp_path / "path/ctpy").symlink_to(Path(ctpy.__file__).parent)
    flags = ("--follow-imports=silent", "--no-error-summary", "--cache-dir=/dev/null")
    run = python("-m", "mypy", *flags, "--disallow-untyped-defs", "user.py", MYPYPATH="path")
    (error,) = run.stdout.splitlines()
    assert error.startswith(f"user.py:{len(USER.splitlines())}: error: Incompatible types")
