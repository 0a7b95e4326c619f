"""Multiples of a point and of the generator, five bits of the scalar at a time."""

from __future__ import annotations

from typing import TypeVar

import ctpy as ct
from ctpy import Vec, u64
from ctpy.primitives.p256._curve import GX, GY, P, Point
from ctpy.primitives.p256._lanes import LanePoint

AnyPoint = TypeVar("AnyPoint", Point, LanePoint)

_WIDTH, _DIGITS = 5, 52
_HALF = 1 << _WIDTH - 1
_BIAS = sum(_HALF << _WIDTH * i for i in range(_DIGITS))
_ENTRY = 64  # bytes in the generator's table: x and y, little-endian


def _generator_table() -> bytes:
    """For each digit's place i, the points j·32**i·G for j from 1 to 16."""
    points, place = [], Point.at(GX, GY, 1)
    for _ in range(_DIGITS):
        points.append(place)
        for _ in range(_HALF - 1):
            points.append(points[-1] + place)
        place = points[-1].doubled(1)
    # One inversion serves for every z: that of their product.
    products = [1]
    for point in points:
        products.append(products[-1] * point.parts[2] % P)
    inverse, entries = pow(products.pop(), -1, P), []
    for point in reversed(points):
        x, y, z = point.parts
        scale, inverse = inverse * products.pop() % P, inverse * z % P
        entries.append(b"".join((each * scale % P).to_bytes(32, "little") for each in (x, y)))
    return b"".join(reversed(entries))


_GENERATOR_TABLE = _generator_table()


def _signed_digits(scalar: int) -> list[int]:
    """Digits from -16 to 15, the lowest first, of a scalar below 2**256."""
    biased = scalar + _BIAS
    return [(biased >> _WIDTH * i & 2 * _HALF - 1) - _HALF for i in ct.unroll(range(_DIGITS))]


def multiply(point: AnyPoint, scalar: int) -> AnyPoint:
    """scalar·point."""
    kind, size = type(point), len(point.parts)
    infinity = kind.at(0, 1, 0)
    table, multiple = list(point.parts) * _HALF, point  # the parts of 1·point to 16·point
    for i in range(1, _HALF):
        multiple += point
        for j in ct.unroll(range(size)):
            table[size * i + j] = multiple.parts[j]

    total = infinity
    for digit in reversed(_signed_digits(scalar)):
        term = infinity
        for i in range(_HALF):
            entry = kind([table[size * i + j] for j in range(size)])
            if abs(digit) == i + 1:
                term = entry
        total = total.doubled(_WIDTH) + (-term if digit < 0 else term)
    return total


def multiply_generator(kind: type[AnyPoint], scalar: int) -> AnyPoint:
    """scalar·G, as the sum of an entry for each digit."""
    total, digits = kind.at(0, 1, 0), _signed_digits(scalar)
    for place in range(_DIGITS):
        digit, found = digits[place], Vec[u64, 8](0)
        wanted = Vec[u64, 8](abs(digit))
        for i in ct.unroll(range(_HALF)):
            entry = ct.load(Vec[u64, 8], _GENERATOR_TABLE, _ENTRY * (_HALF * place + i))
            found |= entry & (wanted == i + 1)
        words = bytearray(_ENTRY)
        ct.store(words, 0, found)
        x, y = int.from_bytes(words[:32], "little"), int.from_bytes(words[32:], "little")
        term = kind.at(x, y | (digit == 0), int(digit != 0))  # for 0, the point at infinity
        total += -term if digit < 0 else term
    return total
