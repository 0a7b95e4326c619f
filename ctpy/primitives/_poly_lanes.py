"""Poly1305 on long messages, with one block in each 64-bit lane.

With n lanes, each runs Horner's rule in r**n over every nth block, and is multiplied by its own
power of r at the end. A number is a list of vectors, its limbs: three of 44 bits where there is a
52-bit multiplier, and otherwise five of 26 bits. Between steps a limb is at most two bits over.
"""

from __future__ import annotations

from typing import TypeAlias

import ctpy as ct
from ctpy import Vec, u64
from ctpy.primitives import _poly
from ctpy.primitives._buffers import Data

Lanes: TypeAlias = Vec  # of u64
Number: TypeAlias = list[Lanes]
Product: TypeAlias = tuple[Number, Number]

_SHORTEST = 448  # bytes; below this, the powers of r cost more than they save


def _lanes() -> int:
    return ct.vector_bytes() // 8


def _radix() -> int:
    return 44 if ct.has("avx512ifma") else 26


def _limbs(low: Lanes, high: Lanes, top: Lanes) -> Number:
    """The numbers that have these three 64-bit words."""
    bits = _radix()
    mask = (1 << bits) - 1
    if bits == 44:
        return [low & mask, (low >> 44 | high << 20) & mask, high >> 24 | top << 40]
    middle = (low >> 52 | high << 12) & mask
    return [low & mask, low >> 26 & mask, middle, high >> 14 & mask, high >> 40 | top << 24]


def _spread(numbers: list[int]) -> Number:
    vector = Vec[u64, _lanes()]
    return _limbs(*[vector([u64(each >> at) for each in numbers]) for at in (0, 64, 128)])


def _blocks(text: Data, at: int) -> Number:
    """The next n blocks. Even lanes take the first half of them, and odd lanes the second."""
    n = _lanes()
    a, b = ct.load(Vec[u64, n], text, at), ct.load(Vec[u64, n], text, at + 8 * n)
    low = [lane // 2 * 2 + lane % 2 * n for lane in range(n)]
    return _limbs(ct.shuffle(a, b, low), ct.shuffle(a, b, [i + 1 for i in low]), Vec[u64, n](1))


def _multiplier(number: Number) -> Number:
    """The limbs, such that index -k is what the kth from the top is worth when it wraps."""
    shift = len(number) * _radix() - 130
    return number + [(limb << shift) + (limb << shift + 2) for limb in number[1:]]


def _sum_26(total: Number, products: list[Product]) -> Number:
    t, mask = list(total), 2**26 - 1
    for a, b in products:
        for i in ct.unroll(range(5)):
            t = [t[k] + ct.mul_low32(a[i], b[k - i]) for k in range(5)]  # below 2**62
    for i in ct.unroll((0, 3, 1, 4, 2, 0, 3)):  # two chains of carries at once
        carry, t[i] = t[i] >> 26, t[i] & mask
        t[(i + 1) % 5] += carry + (carry << 2) if i == 4 else carry
    return t


def _sum_44(total: Number, products: list[Product]) -> Number:
    low, high, mask = list(total), [Vec[u64, _lanes()](0)] * 3, 2**44 - 1
    for a, b in products:
        for i in ct.unroll((2, 1, 0)):
            low = [ct.mul52_low(low[k], a[i], b[k - i]) for k in range(3)]  # below 2**55
            high = [ct.mul52_high(high[k], a[i], b[k - i]) for k in range(3)]  # below 2**46
    t1 = low[1] + (high[0] << 8) + (low[0] >> 44)
    t2 = low[2] + (high[1] << 8) + (t1 >> 44)
    over = (high[2] << 10) + (t2 >> 42)
    t0 = (low[0] & mask) + over + (over << 2)
    return [t0 & mask, (t1 & mask) + (t0 >> 44), t2 & 2**42 - 1]


def _sum(total: Number, *products: Product) -> Number:
    """`total`, plus each number times its multiplier."""
    return (_sum_44 if _radix() == 44 else _sum_26)(total, list(products))


def _absorb_lanes(h: int, r: int, text: Data) -> tuple[int, int]:
    """Absorb an odd number of groups of n blocks. Gives h, and the number of bytes."""
    n, powers, zero = _lanes(), [r], _spread([0] * _lanes())
    for _ in ct.unroll(range(n - 1)):
        powers.append(_poly.times_r(powers[-1], r))
    last = _spread([powers[n - 1 - lane // 2 - lane % 2 * n // 2] for lane in range(n)])
    r_n = [ct.shuffle(limb, [0] * n) for limb in last]
    once = _multiplier(r_n)
    twice = _multiplier(_sum(zero, (r_n, once)))

    total = [a + b for a, b in zip(_spread([h] + [0] * (n - 1)), _blocks(text, 0))]
    size = 16 * n
    for at in range(size, len(text) - 2 * size + 1, 2 * size):
        total = _sum(_blocks(text, at + size), (_blocks(text, at), once), (total, twice))
    total = _sum(zero, (total, _multiplier(last)))

    h = sum(_add_lanes(limb) << _radix() * index for index, limb in enumerate(total))
    return (h & 2**130 - 1) + 5 * (h >> 130), (len(text) - size & -2 * size) + size


def _add_lanes(limb: Lanes) -> int:
    for apart in ct.unroll([step for step in (4, 2, 1) if step < len(limb)]):
        limb += ct.shuffle(limb, [lane ^ apart for lane in range(len(limb))])
    return int(limb[0])


def absorb(h: int, r: int, text: Data, *, padded: bool = False) -> int:
    """As `_poly.absorb`."""
    done = 0
    if _lanes() > 2 and len(text) >= _SHORTEST:
        h, done = _absorb_lanes(h, r, text)
    return _poly.absorb(h, r, text, done, padded=padded)
