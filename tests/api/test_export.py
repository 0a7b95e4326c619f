"""`ct.export`, through a C compiler."""

import os
import shutil
import subprocess
import sys

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Const, Public, Range, Secret, u8, u32, u64, u128
from ctpy.abi.library import read_library
from ctpy.verify import verify_library
from tests.support import ROOT, require


class TooShortError(ValueError):
    pass


@ct.struct
class Sum:
    """A running total."""

    calls: Public[u32]
    total: Secret[u64]
    default: Bytes[3]


@ct.jit
def equal(a: Secret[Bytes[32]], b: Secret[Bytes[32]]) -> bool:
    """Ends */ #error early /* or is spliced ??/
    here \\
    / \u202e 比较 \0"""
    for i in range(32):
        if a[i] != b[i]:
            return False
    return True


@ct.jit
def mask(char: bytes, new: Range[1, 200]) -> bytes:
    if len(char) < 2:
        raise TooShortError("needs two bytes */")
    return bytes(byte ^ new for byte in char[1:])


@ct.jit(isolation="concurrent", spectre="all")
def add(state: Sum, words: Array[u32]) -> None:
    state.calls += 1
    for word in words:
        state.total += word


@ct.jit
def split(x: u128, 位: Const[int] = 64) -> tuple[u64, u128]:
    return u64(x), x >> 位


@ct.jit
def nonzero(x: u8) -> u8 | None:
    return x if x else None


@ct.extern("libc.so.6", trusted=True)
def toupper(c: Public[ct.i32]) -> Public[ct.i32]: ...


@ct.jit
def shout(c: Public[u8]) -> Public[u8]:
    return u8(toupper(c))


FUNCTIONS = {f.__name__: f for f in (equal, mask, add, split, nonzero, shout)} | {"相等": equal}
PROGRAM = """
#include "libdemo.h"
#include "libdemo.h"
#include <assert.h>
#include <string.h>

int main(void) {
    uint8_t plain[32] = {1}, out[4] = {9, 9, 9, 9}, which, byte;
    const uint8_t *abc = (const uint8_t *)"abc";
    uint8_t *key = (uint8_t *)demo_protected_alloc(32);
    demo_Sum sum, *hidden = (demo_Sum *)demo_protected_alloc(sizeof *hidden);
    uint32_t words[2] = {0xffffffff, 2};
    uint64_t wide[2] = {5, 6}, low, high[2];
    size_t room = 4, little = 1;
    bool same = false;

    assert(demo_protected_write(key, plain, 32) == DEMO_OK);
    assert(demo_equal(key, plain, &same) == DEMO_OK && same);
    assert(demo_protected_random(key, 32) == DEMO_OK);
    assert(demo_相等(key, plain, &same) == DEMO_OK && !same);
    assert(demo_equal(NULL, plain, &same) == DEMO_ERROR_NULL);
    demo_protected_free(key);

    assert(demo_mask(abc, 3, 200, out, &room) == DEMO_ERROR_RANGE);
    assert(demo_mask(abc, 3, 0, out, &room) == DEMO_ERROR_RANGE);
    assert(demo_mask(abc, 3, 1, out, &little) == DEMO_ERROR_CAPACITY);
    assert(demo_mask(out, 3, 1, out + 1, &room) == DEMO_ERROR_OVERLAP);
    assert(!memcmp(out, "\\t\\t\\t\\t", 4) && room == 4 && little == 2);
    assert(demo_mask(abc, 3, 1, out, &room) == DEMO_OK && room == 2 && !memcmp(out, "cb\\t\\t", 4));
    assert(demo_mask(abc, 1, 1, out, &room) == DEMO_ERROR_TOO_SHORT && room == 0);

    memset(&sum, 0, sizeof sum);
    assert(!demo_add(&sum, words, 2) && !demo_add(&sum, NULL, 0) && !demo_add(hidden, words, 2));
    assert(sum.calls == 2 && sum.total == 0x100000001 && sizeof sum == 24);
    assert(!demo_split(wide, &low, high) && low == 5 && high[0] == 6 && high[1] == 0);
    assert(!demo_nonzero(0, &which, &byte) && which == NONE);
    assert(!demo_nonzero(7, &which, &byte) && which != NONE && byte == 7);
    assert(!demo_shout('a', &byte) && byte == 'A');
    return 0;
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "a new folder" / "libdemo.so"
    ct.export(FUNCTIONS, path)
    return path


def run_program(folder, *compiler, under=()):
    require(compiler[0], *under[:1])
    none = (folder / "libdemo.h").read_text().partition(" when the value is None")[0][-1]
    options = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-DNONE={none}", "-", "-o", "main"]
    command = [*compiler, *options, "-I.", "-L.", "-ldemo", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(command, input=PROGRAM.encode(), cwd=folder, check=True)
    subprocess.run([*under, folder / "main"], env={"PATH": os.environ["PATH"]}, check=True)


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11"])
def test_a_program_uses_it_without_python(library, compiler):
    run_program(library.parent, *compiler.split())


def test_the_baseline_alone_and_under_valgrind(tmp_path, capfd):
    ct.export(FUNCTIONS, tmp_path / "libdemo.so", targets=["baseline"])
    run_program(tmp_path, "gcc", "-xc", under=["valgrind", "-q", "--error-exitcode=3"])
    assert not capfd.readouterr().err


def test_it_verifies_from_the_file_and_has_a_variant_for_each_target(library):
    assert all(verdict.ok for verdict in verify_library(library.read_bytes()))
    entries = [p.entry for p in read_library(library.read_bytes()) if p.symbol == "demo_mask"]
    assert [("avx512f" in e.features) + ("avx2" in e.features) for e in entries] == [2, 1, 0]


def test_the_header_carries_docstrings_labels_sizes_and_errors(library):
    text = library.with_suffix(".h").read_text()
    for part in ("比较", "A running total.", "a: secret, Bytes[32], 32 bytes", "needs two bytes"):
        assert part in text
    assert "result: public, u8" in text


def test_another_process_writes_the_same_bytes(tmp_path):
    script = f"from {__name__} import *; ct.export([mask, add], {str(tmp_path / 'libx.so')!r})"
    environment = os.environ | {"PYTHONHASHSEED": "1234"}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)
    ct.export([mask, add], tmp_path / "again" / "libx.so", ("baseline", "avx512", "avx2"))
    for name in ("libx.so", "libx.h"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "again" / name).read_bytes()


@ct.jit
def untyped(x: u8):
    return x


@ct.jit
def leaky(x: u8) -> Public[u8]:
    return x


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ([equal, untyped], ct.UnsupportedError, "annotated with C types"),
        ([equal, leaky], ct.LeakError, "Public"),
        (
            [equal.with_options(max_iterations=ct.Adaptive([(b"", b"")]))],
            ct.UnsupportedError,
            "Adaptive",
        ),
        ([equal, equal], ValueError, "taken"),
        ({"protected_free": equal}, ValueError, "taken"),
        ({"x(); //": equal}, ValueError, "C name"),
        ([len], TypeError, "ct.jit"),
        (equal, TypeError, "list"),
        ([], ValueError, "no functions"),
    ],
)
def test_a_failed_export_leaves_the_earlier_one_whole(library, functions, error, message):
    before = {path: path.read_bytes() for path in library.parent.iterdir()}
    with pytest.raises(error, match=message):
        ct.export(functions, library)
    assert {path: path.read_bytes() for path in library.parent.iterdir()} == before


def test_wrong_paths_and_targets(tmp_path):
    for name in ("demo.so", "libdemo", "libmy-lib.so"):
        with pytest.raises(ValueError, match="libNAME"):
            ct.export([equal], tmp_path / name)
    with pytest.raises(ValueError, match="targets"):
        ct.export([equal], tmp_path / "libx.so", targets=["host"])
    (tmp_path / "libx.h").mkdir()
    with pytest.raises(IsADirectoryError):
        ct.export([nonzero], tmp_path / "libx.so")
    assert [path.name for path in tmp_path.iterdir()] == ["libx.h"]


def test_the_example(tmp_path):
    require("make", "cc")
    shutil.copytree(ROOT / "examples" / "c", tmp_path / "c", ignore=shutil.ignore_patterns("build"))
    command = ["make", "-s", "-C", tmp_path / "c", f"PYTHON={sys.executable}"]
    command.append("EXPORT_FLAGS=--target baseline")
    shown = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "opened: attack at dawn" in shown and "forgery refused" in shown
