"""Elements of the field of 2**255 - 19, one in each lane of a list of vectors.

An element has ten limbs, of 26 and 25 bits in turn, or with IFMA five of 51 bits. A *carried* limb
exceeds its width by less than a hundredth.
"""

from __future__ import annotations

from typing import TypeAlias

import ctpy as ct
from ctpy import Vec, u32, u64

Lanes: TypeAlias = Vec[u64, 4]  # the arithmetic takes any other number of lanes too
Limbs: TypeAlias = list[Lanes]


def widths() -> tuple[int, ...]:
    return (51,) * 5 if ct.has("avx512ifma") else (26, 25) * 5


def _columns(f: Limbs) -> Limbs:
    """Ten zeros, with as many lanes as f."""
    return [type(f[0])(0)] * 10


def _times_19(x: Lanes) -> Lanes:
    return x + (x + x) + (x << 4)


def _scaled(x: Lanes, factor: int) -> Lanes:
    """A product that fits 32 bits."""
    return ct.bitcast(type(x), ct.bitcast(Vec[u32, 2 * len(x)], x) * factor)


def _carry_26(h: Limbs) -> Limbs:
    """From limbs below 2**63, in two chains that run side by side."""
    for i in ct.unroll((0, 4, 1, 5, 2, 6, 3, 7, 4, 8, 9, 0)):
        width = 26 - i % 2
        excess, h[i] = h[i] >> width, h[i] & (1 << width) - 1
        h[(i + 1) % 10] += _times_19(excess) if i == 9 else excess
    return h


def _multiply_26(f: Limbs, g: Limbs, h: Limbs) -> Limbs:
    """f·g + h. With f and g at most three times carried, 19·g fits 32 bits and a sum 63."""
    wrapped = g + [_scaled(limb, 19) for limb in g]
    for i in ct.unroll(range(10)):
        factors = f[i], f[i] + f[i] if i % 2 else f[i]  # two odd limbs are half a bit high each
        for k in ct.unroll(range(10)):
            h[k] += ct.mul_low32(factors[(k - i) % 2], wrapped[k - i])
    return _carry_26(h)


def _square_26(f: Limbs) -> Limbs:
    doubled, h = [limb + limb for limb in f], _columns(f)
    for j in ct.unroll(range(10)):
        wrapped = _scaled(f[j], 19 << j % 2)  # an odd limb has a bit to spare
        for i in ct.unroll(range(j + 1)):
            left, right, twos = f[i], f[j], (i < j) + (i & j & 1)
            if i + j >= 10:
                right, twos = wrapped, twos - j % 2
            if twos:
                left, right = doubled[i], doubled[j] if twos == 2 else right
            h[(i + j) % 10] += ct.mul_low32(left, right)
    return _carry_26(h)


def carry(h: Limbs) -> Limbs:
    """One step for all limbs at once: from below 2**64 with IFMA, and else from below 2**32."""
    kept = [limb & (1 << width) - 1 for limb, width in zip(h, widths())]
    carries = [limb >> width for limb, width in zip(h, widths())]
    if ct.has("avx512ifma"):
        lowest = ct.mul52_low(kept[0], carries[-1], type(h[0])(19))
    else:
        lowest = kept[0] + _scaled(carries[-1], 19)
    return [lowest] + [limb + carried for limb, carried in zip(kept[1:], carries)]


def _folded(columns: Limbs) -> Limbs:
    """Five limbs from ten, since 2**255 is 19."""
    return [columns[i] + _times_19(columns[i + 5]) for i in range(5)]


def _multiply_51(pairs: list[tuple[Limbs, Limbs]]) -> Limbs:
    """The sum of products of carried elements. Each product adds less than 2**59 to a limb."""
    low = _columns(pairs[0][0])
    high = low.copy()
    for f, g in ct.unroll(pairs):
        for i in ct.unroll(range(len(f))):
            for j in ct.unroll(range(len(g))):
                low[i + j] = ct.mul52_low(low[i + j], f[i], g[j])
                high[i + j + 1] = ct.mul52_high(high[i + j + 1], f[i], g[j])
    return _folded([a + (b + b) for a, b in zip(low, high)])  # a high half starts at bit 52


def _square_51(f: Limbs) -> Limbs:
    """The limbs of f·f, with each product of two different limbs made once."""
    once, twice, four_times = _columns(f), _columns(f), _columns(f)
    for i in ct.unroll(range(5)):
        for j in ct.unroll(range(i, 5)):
            low, high = (once, twice) if i == j else (twice, four_times)
            low[i + j] = ct.mul52_low(low[i + j], f[i], f[j])
            high[i + j + 1] = ct.mul52_high(high[i + j + 1], f[i], f[j])
    return _folded([a + (b + b) + (c << 2) for a, b, c in zip(once, twice, four_times)])


def loose_product(f: Limbs, g: Limbs) -> Limbs:
    """f·g, which with IFMA is not yet carried."""
    if ct.has("avx512ifma"):
        return _multiply_51([(f, g)])
    return _multiply_26(f, g, _columns(f))


def loose_square(f: Limbs) -> Limbs:
    """f·f, which with IFMA is not yet carried."""
    return _square_51(f) if ct.has("avx512ifma") else _square_26(f)


def multiply(f: Limbs, g: Limbs) -> Limbs:
    product = loose_product(f, g)
    return carry(product) if ct.has("avx512ifma") else product


def square(f: Limbs) -> Limbs:
    product = loose_square(f)
    return carry(product) if ct.has("avx512ifma") else product


def multiply_add(f: Limbs, g: Limbs, h: Limbs, small: Lanes) -> Limbs:
    """f·g + h·small."""
    if ct.has("avx512ifma"):
        return carry(_multiply_51([(f, g), (h, [small])]))
    return _multiply_26(f, g, [ct.mul_low32(limb, small) for limb in h])


def mixed(x: Limbs, y: Limbs, lanes: tuple[int, ...]) -> Limbs:
    return [ct.shuffle(a, b, lanes) for a, b in zip(x, y)]


def split(*values: int) -> Limbs:
    limbs, at = [], 0
    for width in ct.unroll(widths()):
        limbs.append(Lanes([value >> at & (1 << width) - 1 for value in values]))
        at += width
    return limbs


def unpacked(words: list[Lanes]) -> Limbs:
    """From the four 64-bit words of numbers below 2**255."""
    limbs, at = [], 0
    for width in ct.unroll(widths()):
        index, shift = divmod(at, 64)
        limb = words[index] >> shift
        if shift + width > 64:
            limb |= words[index + 1] << 64 - shift
        limbs.append(limb & (1 << width) - 1)
        at += width
    return limbs


def joined(x: Limbs, lane: int) -> int:
    value, at = 0, 0
    for limb, width in ct.unroll(zip(x, widths())):
        value += (int(limb[lane]) & (2 << width) - 1) << at
        at += width
    return value
