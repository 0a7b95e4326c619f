"""The Montgomery ladder with (x2, z2, x3, z3) in the four lanes of a vector.

An element of the field of 2**255 - 19 is a list of limbs: ten, of 26 and 25 bits in turn, or with
IFMA five of 51 bits. A *carried* limb exceeds its width by less than a hundredth.
"""

from typing import Any

import ctpy as ct
from ctpy import Vec, u32, u64

_Lanes = Vec[u64, 4]
_Element = list[Any]


def _widths() -> tuple[int, ...]:
    return (51,) * 5 if ct.has("avx512ifma") else (26, 25) * 5


def _times_19(x: Any) -> Any:
    return x + (x + x) + (x << 4)


def _scaled(x: Any, factor: int) -> Any:
    """A product that fits 32 bits."""
    return ct.bitcast(_Lanes, ct.bitcast(Vec[u32, 8], x) * factor)


def _carry_26(h: _Element) -> _Element:
    """From limbs below 2**63, in two chains that run side by side."""
    for i in ct.unroll((0, 4, 1, 5, 2, 6, 3, 7, 4, 8, 9, 0)):
        width = 26 - i % 2
        carry, h[i] = h[i] >> width, h[i] & (1 << width) - 1
        h[(i + 1) % 10] += _times_19(carry) if i == 9 else carry
    return h


def _multiply_26(f: _Element, g: _Element, h: _Element) -> _Element:
    """f·g + h. With f and g at most three times carried, 19·g fits 32 bits and a sum 63."""
    wrapped = g + [_scaled(limb, 19) for limb in g]
    for i in ct.unroll(range(10)):
        factors = f[i], f[i] + f[i] if i % 2 else f[i]  # two odd limbs are half a bit high each
        for k in ct.unroll(range(10)):
            h[k] += ct.mul_low32(factors[(k - i) % 2], wrapped[k - i])
    return _carry_26(h)


def _square_26(f: _Element) -> _Element:
    doubled, h = [limb + limb for limb in f], [_Lanes(0)] * 10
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


def _carry_51(h: _Element) -> _Element:
    """From limbs below 2**64, all at once."""
    kept, carries = [limb & (1 << 51) - 1 for limb in h], [limb >> 51 for limb in h]
    lowest = ct.mul52_low(kept[0], carries[4], _Lanes(19))
    return [lowest] + [limb + carry for limb, carry in zip(kept[1:], carries)]


def _multiply_51(pairs: list[tuple[_Element, _Element]]) -> _Element:
    """The sum of at most two products of carried elements. A column stays below 2**57."""
    low, high = [_Lanes(0)] * 10, [_Lanes(0)] * 10
    for f, g in ct.unroll(pairs):
        for i in ct.unroll(range(len(f))):
            for j in ct.unroll(range(len(g))):
                low[i + j] = ct.mul52_low(low[i + j], f[i], g[j])
                high[i + j + 1] = ct.mul52_high(high[i + j + 1], f[i], g[j])
    columns = [a + (b + b) for a, b in zip(low, high)]  # a high half starts at bit 52
    return _carry_51([columns[i] + _times_19(columns[i + 5]) for i in range(5)])


def _multiply(f: _Element, g: _Element) -> _Element:
    if ct.has("avx512ifma"):
        return _multiply_51([(f, g)])
    return _multiply_26(f, g, [_Lanes(0)] * 10)


def _square(f: _Element) -> _Element:
    return _multiply_51([(f, f)]) if ct.has("avx512ifma") else _square_26(f)


def _multiply_add(f: _Element, g: _Element, h: _Element, small: Any) -> _Element:
    """f·g + h·small."""
    if ct.has("avx512ifma"):
        return _multiply_51([(f, g), (h, [small])])
    return _multiply_26(f, g, [ct.mul_low32(limb, small) for limb in h])


def _sums_and_differences(x: _Element) -> _Element:
    """From carried (a, b, c, d), a factor (a + b, a - b, c + d, c - d). 2p keeps it positive."""
    result = []
    for i, width in ct.unroll(enumerate(_widths())):
        twice_p = (2 << width) - (2 if i else 38)
        signed = ct.shuffle(x[i], twice_p - x[i], (0, 5, 2, 7))
        result.append(signed + ct.shuffle(x[i], (1, 0, 3, 2)))
    return _carry_51(result) if ct.has("avx512ifma") else result


def _mixed(x: _Element, y: _Element, lanes: tuple[int, ...]) -> _Element:
    return [ct.shuffle(a, b, lanes) for a, b in zip(x, y)]


def _split(*values: int) -> _Element:
    limbs, at = [], 0
    for width in ct.unroll(_widths()):
        limbs.append(_Lanes([value >> at & (1 << width) - 1 for value in values]))
        at += width
    return limbs


def _joined(x: _Element, lane: int) -> int:
    value, at = 0, 0
    for limb, width in ct.unroll(zip(x, _widths())):
        value += (int(limb[lane]) & (2 << width) - 1) << at
        at += width
    return value


def ladder(k: Any, x1: int) -> tuple[int, int]:
    """x2 and z2 for a clamped scalar, with the names of RFC 7748."""
    x, last_factors, previous = _split(1, 0, x1, 1), _split(0, 0, 1, x1), 0
    for t in range(254, -1, -1):
        bit = k[t >> 3] >> (t & 7) & 1
        swap, previous = _Lanes(-(bit ^ previous)) & _Lanes((-1, -1, 0, 0)), bit
        # A swap only changes the point to double: it also negates DA - CB, but that is squared.
        abcd = _sums_and_differences(x)
        cdab = _mixed(abcd, abcd, (2, 3, 0, 1))
        left = [a ^ (a ^ b) & swap for a, b in zip(abcd, cdab)]
        products = _multiply(left, _mixed(left, cdab, (0, 1, 7, 6)))  # AA, BB, CB, DA
        sums = _sums_and_differences(products)  # _, E, CB + DA, CB - DA
        squares = _square(sums)
        # x2 = AA·BB, z2 = BB·E + (a24 + 1)·E², x3 = (CB + DA)², z3 = (CB - DA)²·x1
        right = _mixed(_mixed(products, sums, (1, 5, 3, 2)), last_factors, (0, 1, 6, 7))
        left = _mixed(products, squares, (0, 1, 6, 7))
        x = _multiply_add(left, right, squares, _Lanes((0, 121666, 0, 0)))
    return _joined(x, 0), _joined(x, 1)
