"""SHA instructions, which have only SSE's encoding, never run with upper halves in use."""

import random

import pytest

import ctpy as ct
from ctpy import Bytes, Vec, u32
from tests.support import CPU_FEATURES, NATIVE_TARGETS

pytestmark = pytest.mark.skipif(
    "sha" not in CPU_FEATURES or "avx2" not in NATIVE_TARGETS, reason="needs SHA and AVX2"
)
Narrow, Wide = Vec[u32, 4], Vec[u32, 8]


def _absorb(data, words):
    state = ct.load(Narrow, words)
    for at in range(0, len(data) - 15, 16):
        state = ct.sha256_message1(state, ct.load(Narrow, data, at))
    ct.store(words, 0, state)


@ct.jit(target="avx2")
def wide_then_loop(key: Bytes[32], data: bytes) -> Bytes[32]:
    words, kept = bytearray(32), ct.load(Wide, key) + 1
    ct.store(words, 0, kept)
    _absorb(data, words)
    ct.store(words, 0, ct.load(Wide, words) + kept)
    return words


@ct.jit(target="avx2")
def wide_in_the_loop(key: Bytes[32], data: bytes) -> Bytes[32]:
    words = bytearray(key)
    for at in range(0, len(data) - 31, 32):
        mixed = ct.sha256_message1(ct.load(Narrow, words), ct.load(Narrow, words, 16))
        ct.store(words, 0, mixed)
        ct.store(words, 0, ct.load(Wide, words) + ct.load(Wide, data, at))
    return words


@pytest.mark.parametrize("function", [wide_then_loop, wide_in_the_loop])
def test_the_upper_halves_are_cleared_and_nothing_is_lost(function):
    key, data = random.Random(0).randbytes(32), random.Random(1).randbytes(96)
    assert function(key, data) == function.py_func(key, data)
    before, sha, _ = function.inspect_asm().partition("sha256msg1")
    _, clearing, since = before.rpartition("vzeroupper")
    assert sha and clearing and "ymm" not in since


def test_a_narrow_loop_has_no_clearing_in_its_rounds():
    text = wide_then_loop.inspect_llvm()
    clearing = "call void @llvm.x86.avx.vzeroupper"
    assert text.count(clearing) == 1
    assert text.index(clearing) < text.index("\nloop")
