"""A running sum of vector products is added up in the order in which it was written."""

import re

import ctpy as ct
from ctpy import Array, Vec, u64


@ct.jit(target="avx2")
def convolve(f: Array[u64, 40], g: Array[u64, 76], out: Array[u64, 40]) -> None:
    sums = [Vec[u64, 4](0)] * 10
    for i in ct.unroll(range(10)):
        factor = ct.load(Vec[u64, 4], f, 4 * i)
        for k in ct.unroll(range(10)):
            sums[k] += ct.mul_low32(factor, ct.load(Vec[u64, 4], g, 4 * (k - i + 9)))
    for k in ct.unroll(range(10)):
        ct.store(out, 4 * k, sums[k])


def test_ten_running_sums_are_seldom_spilt():
    spills = re.findall(r"vmovdqa +\[rbp-", convolve.inspect_asm())
    assert len(spills) <= 25
