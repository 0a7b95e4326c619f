"""With AVX2, a rotation by whole bytes is one shuffle that takes no register for its order."""

import random
import re

import ctpy as ct
from ctpy import Bytes, Vec, i32, u16, u32, u64
from tests.support.run import run_on


@ct.jit(target="avx2")
def rotations(data: Bytes[32]) -> Bytes[160]:
    out = bytearray(160)
    ct.store(out, 0, ct.rotl(ct.load(Vec[u16, 16], data), 8))
    ct.store(out, 32, ct.rotl(ct.load(Vec[u32, 8], data), 24))
    ct.store(out, 64, ct.rotr(ct.load(Vec[i32, 8], data), 16))
    ct.store(out, 96, ct.rotr(ct.load(Vec[u64, 4], data), 24))
    ct.store(out, 128, ct.rotl(ct.load(Vec[u64, 4], data), Vec[u64, 4]([0, 56, 8, 40])))
    return out


def test_each_lane_turns_by_its_own_count():
    data = random.Random(0).randbytes(32)
    (outcome,) = run_on("avx2", rotations, [(data,)])
    assert outcome.result == rotations.py_func(data)
    assert len(re.findall(r"vpshufb +ymm\d+, ymm\d+, \[", rotations.inspect_asm())) == 5
