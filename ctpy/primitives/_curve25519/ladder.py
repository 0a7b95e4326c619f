"""The Montgomery ladder with (x2, z2, x3, z3) in the four lanes of a vector."""

from __future__ import annotations

import ctpy as ct
from ctpy.primitives._curve25519.limbs import (
    Lanes,
    Limbs,
    carry,
    joined,
    limbs_of_p,
    mixed,
    multiply,
    multiply_add,
    split,
    square,
)


def _sums_and_differences(x: Limbs) -> Limbs:
    """From carried (a, b, c, d), a factor (a + b, a - b, c + d, c - d). 2p keeps it positive."""
    result = []
    for limb, limb_of_p in ct.unroll(zip(x, limbs_of_p())):
        signed = ct.shuffle(limb, 2 * limb_of_p - limb, (0, 5, 2, 7))
        result.append(signed + ct.shuffle(limb, (1, 0, 3, 2)))
    return carry(result) if ct.has("avx512ifma") else result


def ladder(k: bytearray, x1: int) -> tuple[int, int]:
    """x2 and z2 for a clamped scalar, with the names of RFC 7748."""
    x, last_factors, previous = split(1, 0, x1, 1), split(0, 0, 1, x1), 0
    for t in range(254, -1, -1):
        bit = k[t >> 3] >> (t & 7) & 1
        swap, previous = Lanes(-(bit ^ previous)) & Lanes((-1, -1, 0, 0)), bit
        # A swap only changes the point to double: it also negates DA - CB, but that is squared.
        abcd = _sums_and_differences(x)
        cdab = mixed(abcd, abcd, (2, 3, 0, 1))
        left = [a ^ (a ^ b) & swap for a, b in zip(abcd, cdab)]
        products = multiply(left, mixed(left, cdab, (0, 1, 7, 6)))  # AA, BB, CB, DA
        sums = _sums_and_differences(products)  # _, E, CB + DA, CB - DA
        squares = square(sums)
        # x2 = AA·BB, z2 = BB·E + (a24 + 1)·E², x3 = (CB + DA)², z3 = (CB - DA)²·x1
        right = mixed(mixed(products, sums, (1, 5, 3, 2)), last_factors, (0, 1, 6, 7))
        left = mixed(products, squares, (0, 1, 6, 7))
        x = multiply_add(left, right, squares, Lanes((0, 121666, 0, 0)))
    return joined(x, 0), joined(x, 1)
