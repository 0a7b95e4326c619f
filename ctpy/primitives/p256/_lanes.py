"""The group law, four products at a time, for CPUs with IFMA.

The formula is the complete one of Renes, Costello and Batina, which holds for any two points. With
xx for x1·x2, xy for x1·y2 + y1·x2, and so on:

    plus = yy + 3·(xz - B·zz)       x3 = plus·xy - cross·yz
    minus = yy - 3·(xz - B·zz)      y3 = plus·minus + cross·slope
    cross = 3·(B·xz - 3·zz - xx)    z3 = minus·yz + slope·xy
    slope = 3·(xx - zz)

An `Elements` is four elements of the field, one to a lane, as five limbs of 52 bits. It is
*carried* if each limb fits its 52 bits, as a factor must. A product is Montgomery's, a·b/R with
R = 2**260. A point needs no conversion to that form, since its coordinates matter only in ratio.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, TypeAlias

import ctpy as ct
from ctpy import Vec, i64
from ctpy.primitives.p256._curve import B, P
from ctpy.primitives.p256._field import ONE, Reduced
from ctpy.primitives.p256._words import Words

Limb: TypeAlias = Words
Elements: TypeAlias = Sequence[Limb]

_LIMBS, _BITS = 5, 52
_MASK = (1 << _BITS) - 1
_3B = 3 * B * 2**260 % P
_P_PLUS_ONE = (0, 2**44, 0, 2**36, 2**48 - 2**16)  # in limbs


def _split(*values: int) -> Elements:
    return [Words([value >> _BITS * i & _MASK for value in values]) for i in range(_LIMBS)]


def _joined(elements: Elements, lane: int) -> int:
    return sum((int(limb[lane]) & _MASK) << _BITS * i for i, limb in enumerate(elements))


def _pick(lanes: tuple[int, ...], first: Elements, second: Elements | None = None) -> Elements:
    """Lanes 0 to 3 are those of `first`, and 4 to 7 those of `second`."""
    if second is None:
        return [ct.shuffle(limb, lanes) for limb in first]
    return [ct.shuffle(a, b, lanes) for a, b in zip(first, second)]


def _signed_shift(limb: Limb, count: int) -> Limb:
    return ct.bitcast(Words, ct.bitcast(Vec[i64, 4], limb) >> count)


def _carried(elements: Elements) -> Elements:
    """From limbs of either sign, whose values are in 0..R."""
    limbs = list(elements)
    for i in ct.unroll(range(_LIMBS - 1)):
        limbs[i + 1] += _signed_shift(limbs[i], _BITS)
        limbs[i] &= _MASK
    return limbs


def _reduced(elements: Elements) -> Elements:
    """From limbs of either sign below 2**62, to carried values between 0.99·P and 2.01·P."""
    l0, l1, l2, l3, l4 = elements
    times = _signed_shift(l4, 48) - 1  # P is subtracted so many times
    top = l4 - (times << 48) + (times << 16)
    return _carried([l0 + times, l1 - (times << 44), l2, l3 - (times << 36), top])


def _products(*pairs: tuple[Elements, Elements]) -> Elements:
    """The sum of f·g/R over one or two pairs. It is not carried, and is below P + sum(f·g)/R."""
    columns = [Words(0)] * (2 * _LIMBS)
    for f, g in ct.unroll(pairs):
        low, high = [Words(0)] * (2 * _LIMBS), [Words(0)] * (2 * _LIMBS)  # for shorter chains
        for i in ct.unroll(range(_LIMBS)):
            for j in ct.unroll(range(_LIMBS)):
                low[i + j] = ct.mul52_low(low[i + j], f[i], g[j])
                high[i + j + 1] = ct.mul52_high(high[i + j + 1], f[i], g[j])
        columns = [column + (a + b) for column, a, b in zip(columns, low, high)]
    # P is -1 modulo 2**52, so adding P times a column's low 52 bits clears them.
    for i in ct.unroll(range(_LIMBS)):
        columns[i + 1] += columns[i] >> _BITS
        for j in ct.unroll((1, 3, 4)):
            factor = Words(_P_PLUS_ONE[j])
            columns[i + j] = ct.mul52_low(columns[i + j], columns[i], factor)
            columns[i + j + 1] = ct.mul52_high(columns[i + j + 1], columns[i], factor)
    return columns[_LIMBS:]


def _terms(mixed: Limb, straight: Limb) -> Limb:
    """A limb of (plus, minus, cross, slope), from (zz, xz, xy, yz) and (3B·zz, 3B·xz, yy, xx)."""
    early = ct.shuffle(mixed, (1, 1, 0, 0)) * Words((3, -3, -9, -3))
    # This is times (-1, 1, -3, 2). A multiplication would keep the next product waiting.
    scaled = ct.shuffle(straight, (0, 0, 3, 3))
    scaled = (scaled << Words((0, 1, 0, 2))) - (scaled << Words((1, 0, 2, 1)))
    return early + ct.shuffle(straight, (2, 2, 1, 3)) + scaled


def _sum(first: Elements, second: Elements, mixed: Elements) -> LanePoint:
    """The rest of the formula, from carried (zz, xz, xy, yz) below 2.5·P."""
    factors = _pick((0, 1, 5, 4), mixed, first), _pick((0, 1, 5, 4), _split(_3B, _3B, 0, 0), second)
    straight = _products(factors)
    terms = _reduced([_terms(*limbs) for limbs in zip(mixed, straight)])
    negated = _carried([a - b for a, b in zip(_split(*[3 * P] * 4), mixed)])
    # Each coordinate is below P + (2.01·P · 2.5·P + 2.01·P · 3·P)/R, which is less than 2·P.
    coordinates = _products(
        (_pick((0, 0, 1, 1), terms), _pick((6, 1, 7, 7), terms, mixed)),
        (
            _pick((2, 2, 3, 3), terms),
            _pick((7, 3, 6, 6), terms, _pick((0, 1, 2, 7), mixed, negated)),
        ),
    )
    return LanePoint(_carried(coordinates))


class LanePoint:
    """The point (x/z, y/z), with the methods of a `Point`.

    The lanes are (x, y, z, z), each carried and at most 2·P.
    """

    def __init__(self, parts: Elements) -> None:
        self.parts = tuple(parts)

    @classmethod
    def from_affine(cls, x: Reduced, y: Reduced) -> Self:
        return cls(_split(x, y, ONE, ONE))

    @classmethod
    def from_vectors(cls, vectors: Elements) -> Self:
        return cls(vectors)

    def vectors(self) -> Elements:
        return self.parts

    def projective(self) -> tuple[int, int, int]:
        return _joined(self.parts, 0) % P, _joined(self.parts, 1) % P, _joined(self.parts, 2) % P

    def negated(self) -> LanePoint:
        negated = [a - b for a, b in zip(_split(*[2 * P] * 4), self.parts)]
        return LanePoint(_carried(_pick((0, 5, 2, 3), self.parts, negated)))

    def plus(self, other: LanePoint) -> LanePoint:
        """The sum of any two points."""
        first, second = self.parts, other.parts
        mixed = _products(  # z1·z2, x1·z2 + z1·x2, x1·y2 + y1·x2, y1·z2 + z1·y2
            (_pick((2, 0, 0, 1), first), _pick((2, 2, 1, 2), second)),
            (_pick((2, 2, 1, 2), first), _pick((4, 0, 0, 1), second, _split(0, 0, 0, 0))),
        )
        return _sum(first, second, _carried(mixed))

    def plus_distinct(self, other: LanePoint) -> LanePoint:
        return self.plus(other)

    def plus_affine(self, x: Reduced, y: Reduced) -> LanePoint:
        return self.plus(self.from_affine(x, y))

    def doubled(self, times: int) -> LanePoint:
        """2**times times the point."""
        point = self
        for _ in range(times):
            parts = point.parts
            halves = _products((_pick((2, 0, 0, 1), parts), _pick((2, 2, 1, 2), parts)))
            point = _sum(parts, parts, _carried([limb << Words((0, 1, 1, 1)) for limb in halves]))
        return point
