"""Elements of the field of 2**255 - 19, one in each lane of a list of vectors.

An element has five limbs of 51 bits. Without IFMA a factor has at most 32 bits, so a limb is kept
as two *digits*, of 26 and 25 bits, in the halves of its lane. Only a product takes them apart: a
sum or a shuffle works on both at once. A *carried* limb or digit exceeds its width by less than a
hundredth.
"""

from __future__ import annotations

from typing import TypeAlias, TypeVar

import ctpy as ct
from ctpy import Vec, u32, u64

Lanes: TypeAlias = Vec[u64, 4]  # the arithmetic takes any other number of lanes too
Limbs: TypeAlias = list[Lanes]
Digits: TypeAlias = list[Lanes]  # ten, each in a vector of its own
_Number = TypeVar("_Number", int, Lanes)

_WIDTH, _LOW_WIDTH, _HIGH_WIDTH = 51, 26, 25
_MASK, _LOW_MASK = (1 << _WIDTH) - 1, (1 << _LOW_WIDTH) - 1


def as_limb(value: _Number) -> _Number:
    """A number of 51 bits, as a lane holds it."""
    return value if ct.has("avx512ifma") else value & _LOW_MASK | value >> _LOW_WIDTH << 32


def limbs_of_p() -> list[int]:
    return [as_limb(_MASK - 18)] + [as_limb(_MASK)] * 4


def _digits(f: Limbs) -> Digits:
    """To be factors, of which only the low half counts."""
    return [digit for limb in f for digit in (limb, limb >> 32)]


def _paired(h: Digits) -> Limbs:
    return [low | high << 32 for low, high in zip(h[::2], h[1::2])]


def _columns(f: Limbs) -> list[Lanes]:
    """Ten zeros, with as many lanes as f."""
    return [type(f[0])(0)] * 10


def _times_19(x: Lanes) -> Lanes:
    return x + (x + x) + (x << 4)


def _scaled(x: Lanes, factor: int) -> Lanes:
    """A product that fits 32 bits."""
    return ct.bitcast(type(x), ct.bitcast(Vec[u32, 2 * len(x)], x) * factor)


def _carry_26(h: Digits) -> Limbs:
    """From digits below 2**63, in two chains that run side by side."""
    for i in ct.unroll((0, 4, 1, 5, 2, 6, 3, 7, 4, 8, 9, 0)):
        width = 26 - i % 2
        excess, h[i] = h[i] >> width, h[i] & (1 << width) - 1
        h[(i + 1) % 10] += _times_19(excess) if i == 9 else excess
    return _paired(h)


def _multiply_26(f: Digits, g: Digits, h: Digits) -> Limbs:
    """f·g + h, for f of at most five times carried, and g of three times or `narrowed`.

    Then 19·g fits 32 bits, and a sum 63.
    """
    wrapped = g + [ct.mul_low32(digit, type(digit)(19)) for digit in g]
    for i in ct.unroll(range(10)):
        factors = f[i], f[i] + f[i] if i % 2 else f[i]  # two odd digits are half a bit high each
        for k in ct.unroll(range(10)):
            h[k] += ct.mul_low32(factors[(k - i) % 2], wrapped[k - i])
    return _carry_26(h)


def _square_26(f: Digits) -> Limbs:
    """For f of at most three times carried."""
    doubled, h = [digit + digit for digit in f], _columns(f)
    for j in ct.unroll(range(10)):
        wrapped = _scaled(f[j], 19 << j % 2)  # an odd digit has a bit to spare
        for i in ct.unroll(range(j + 1)):
            left, right, twos = f[i], f[j], (i < j) + (i & j & 1)
            if i + j >= 10:
                right, twos = wrapped, twos - j % 2
            if twos:
                left, right = doubled[i], doubled[j] if twos == 2 else right
            h[(i + j) % 10] += ct.mul_low32(left, right)
    return _carry_26(h)


def narrowed(g: Limbs) -> Limbs:
    """With each low digit carried into the high one, which has a bit to spare. Not for IFMA."""
    excesses = [limb & 0xFFFFFFFF - _LOW_MASK for limb in g]
    return [limb - excess + (excess << 32 - _LOW_WIDTH) for limb, excess in zip(g, excesses)]


def carry(h: Limbs) -> Limbs:
    """One step for all limbs at once, from any size."""
    if ct.has("avx512ifma"):
        kept, carries = [limb & _MASK for limb in h], [limb >> _WIDTH for limb in h]
        lowest = ct.mul52_low(kept[0], carries[-1], type(h[0])(19))
    else:
        kept = narrowed([limb & (1 << 32 + _HIGH_WIDTH) - 1 for limb in h])
        carries = [limb >> 32 + _HIGH_WIDTH for limb in h]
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
    return _multiply_26(_digits(f), _digits(g), _columns(f))


def loose_square(f: Limbs) -> Limbs:
    """f·f, which with IFMA is not yet carried."""
    return _square_51(f) if ct.has("avx512ifma") else _square_26(_digits(f))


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
    addend = [ct.mul_low32(digit, small) for digit in _digits(h)]
    return _multiply_26(_digits(f), _digits(g), addend)


def times_small(f: Limbs, small: Lanes) -> Limbs:
    """f·small, for `small` below 2**20. With IFMA it is not yet carried."""
    if ct.has("avx512ifma"):
        return _multiply_51([(f, [small])])
    return _carry_26([ct.mul_low32(digit, small) for digit in _digits(f)])


def mixed(x: Limbs, y: Limbs, lanes: tuple[int, ...]) -> Limbs:
    return [ct.shuffle(a, b, lanes) for a, b in zip(x, y)]


def split(*values: int) -> Limbs:
    """From four integers below 2**255."""
    return [Lanes([as_limb(value >> _WIDTH * i & _MASK) for value in values]) for i in range(5)]


def unpacked(words: list[Lanes]) -> Limbs:
    """From the four 64-bit words of numbers below 2**255."""
    limbs = []
    for i in ct.unroll(range(5)):
        index, shift = divmod(_WIDTH * i, 64)
        limb = words[index] >> shift
        if shift + _WIDTH > 64:
            limb |= words[index + 1] << 64 - shift
        limbs.append(as_limb(limb & _MASK))
    return limbs


def joined(x: Limbs, lane: int) -> int:
    """The value in one lane of carried limbs."""
    limbs = [int(limb[lane]) for limb in x]
    if not ct.has("avx512ifma"):
        limbs = [(limb & 0xFFFFFFFF) + (limb >> 32 << _LOW_WIDTH) for limb in limbs]
    return sum([(limb & 2 * _MASK + 1) << _WIDTH * i for i, limb in enumerate(limbs)])
