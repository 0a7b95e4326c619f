"""Multiples of a point and of the generator, by a scalar's signed digits, the highest first.

Every digit is odd. So no term is the point at infinity, and no sum but the last can be. Nor is a
term ever equal to the sum before it. Modulo N, that could happen only at the lowest digit d, for
the scalar N + 2·d. With five bits to a digit that is N + 30, and with seven it is N + 94, but no
scalar is above N. Six bits would be wrong for the scalar N - 34.
"""

from __future__ import annotations

import ctpy as ct
from ctpy.primitives.p256._curve import N
from ctpy.primitives.p256._field import Reduced, in_montgomery_form, subtract
from ctpy.primitives.p256._generator import generator_table
from ctpy.primitives.p256._lanes import LanePoint
from ctpy.primitives.p256._points import Point
from ctpy.primitives.p256._words import Words, from_words

WIDTH, GENERATOR_WIDTH = 5, 7  # bits to a digit
_VECTOR = 32  # bytes
_GENERATOR_TABLE = generator_table(GENERATOR_WIDTH)


def _point(x: Reduced, y: Reduced) -> Point:
    """In the form that suits the target. Both classes have the same methods."""
    if ct.has("avx512ifma"):
        return LanePoint.from_affine(x, y)  # type: ignore[return-value]
    return Point.from_affine(x, y)


def odd_digits(scalar: int, width: int) -> list[int]:
    """Digits of magnitude below 2**width, the lowest first, that are worth the scalar modulo N.

    The scalar is below N. One that is even is written as minus the odd number N - scalar.
    """
    odd, sign = (scalar, 1) if scalar & 1 else (N - scalar, -1)
    *lower, top = [odd >> at & (2 << width) - 1 | 1 for at in ct.unroll(range(0, 256, width))]
    return [sign * (bits - (1 << width)) for bits in ct.unroll(lower)] + [sign * top]


def _entry(table: bytes | bytearray, start: int, width: int, size: int, digit: int) -> list[Words]:
    """The entry for a digit's magnitude, among those for 1, 3, 5 and so on from `start`.

    Each is `size` vectors long, and all are read.
    """
    found, wanted = [Words(0)] * size, Words(abs(digit) >> 1)
    for first in range(0, 1 << width - 1, 8):
        for i in ct.unroll(range(8)):
            mask, at = wanted == i, start + _VECTOR * size * (first + i)
            for j in ct.unroll(range(size)):
                found[j] |= ct.load(Words, table, at + _VECTOR * j) & mask
        wanted -= 8
    return found


def multiply(scalar: int, x: int, y: int) -> Point:
    """scalar·(x, y), for a scalar below N and a point of the curve."""
    point = _point(in_montgomery_form(x), in_montgomery_form(y))
    size, count = len(point.vectors()), 1 << WIDTH - 1
    table, multiple, twice = bytearray(_VECTOR * size * count), point, point.doubled(1)
    for i in range(count):
        if i:
            multiple = multiple.plus_distinct(twice)
        for j, vector in ct.unroll(enumerate(multiple.vectors())):
            ct.store(table, _VECTOR * (size * i + j), vector)

    def term(digit: int) -> Point:
        entry = point.from_vectors(_entry(table, 0, WIDTH, size, digit))
        return entry.negated() if digit < 0 else entry

    digits = odd_digits(scalar, WIDTH)
    total = term(digits[-1])
    for place in reversed(range(len(digits) - 1)):
        total = total.doubled(WIDTH).plus_distinct(term(digits[place]))
    return total


def multiply_generator(scalar: int) -> Point:
    """scalar·G, for a scalar below N, as the sum of an entry for each digit."""
    digits = odd_digits(scalar, GENERATOR_WIDTH)

    def term(place: int) -> tuple[Reduced, Reduced]:
        digit, start = digits[place], place * (2 * _VECTOR << GENERATOR_WIDTH - 1)
        x, y = map(from_words, _entry(_GENERATOR_TABLE, start, GENERATOR_WIDTH, 2, digit))
        return x, subtract(0, y) if digit < 0 else y

    total = _point(*term(len(digits) - 1))
    for place in reversed(range(len(digits) - 1)):
        total = total.plus_affine(*term(place))
    return total
