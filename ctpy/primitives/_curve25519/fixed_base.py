"""Multiples of the base point, from a table, with no doubling.

The scalar has 64 digits, and the table has the multiples of the base point for each place. Each
lane of a vector adds up a share of the 64 terms, and then the lanes are added together.
"""

from __future__ import annotations

import itertools
import struct
from typing import NamedTuple

import ctpy as ct
from ctpy import Vec, u32, u64
from ctpy.primitives._curve25519 import limbs
from ctpy.primitives._curve25519.edwards import BASE, ORDER, D, P, Point
from ctpy.primitives._curve25519.elements import Elements, product_size
from ctpy.primitives._curve25519.points import LanePoint

_HALF = (P + 1) // 2
_WORDS = 12  # of 64 bits, in a term: four for each field of `_Terms`
_GROUP = 8  # places whose words lie side by side in the table, to be read as vectors


def _inverses(values: list[int]) -> list[int]:
    """With one inversion for them all."""
    products = list(itertools.accumulate(values, lambda a, b: a * b % P, initial=1))
    inverse, found = pow(products.pop(), -1, P), []
    for value, before in zip(reversed(values), reversed(products)):
        found.append(inverse * before % P)
        inverse = inverse * value % P
    return found[::-1]


def _words_of_term(x: int, y: int) -> tuple[int, ...]:
    term = (y - x) * _HALF % P, (y + x) * _HALF % P, D * x * y % P
    return struct.unpack(f"<{_WORDS}Q", b"".join([n.to_bytes(32, "little") for n in term]))


def _table() -> bytes:
    """The terms of 1 to 8 times 16**place times the base point. This runs in CPython.

    The order is by group of places, multiple, word, and place in the group.
    """
    points: list[Point] = []
    first = BASE
    for _ in range(64):
        points += itertools.accumulate([first] * 8, Point.plus)
        first = points[-1].plus(points[-1])
    inverses = _inverses([point.z for point in points])
    terms = [_words_of_term(p.x * i % P, p.y * i % P) for p, i in zip(points, inverses)]
    words: list[int] = []
    for place in range(0, 64, _GROUP):
        for multiple in range(8):
            side_by_side = terms[8 * place + multiple :: 8][:_GROUP]
            words += itertools.chain(*zip(*side_by_side))
    return struct.pack(f"<{len(words)}Q", *words)


_TABLE = _table()
_NEUTRAL_WORDS = _words_of_term(0, 1)


class _Terms(NamedTuple):
    """A point (x, y) in each lane, in the form in which it is added to another."""

    half_difference: Elements  # (y - x)/2
    half_sum: Elements  # (y + x)/2
    dxy: Elements


def _signed_digits(scalar: int) -> bytes:
    """A scalar below 2**254 as 64 digits from -8 to 7, lowest first. A nibble is a digit plus 8."""
    return (scalar + int("8" * 64, 16)).to_bytes(32, "little")


def _look_up(digits: bytes, place: int, count: int) -> _Terms:
    """The terms of `count` places from this one. Every candidate is read, whatever the digit."""
    vector = Vec[u64, count]
    group, within = divmod(place, _GROUP)
    nibbles = vector(ct.load(u32, digits, 4 * group) >> 4 * within)
    digit = (nibbles >> vector(range(0, 4 * count, 4)) & 15) - 8
    negative = -(digit >> 63)  # all ones, or zero
    magnitude = (digit ^ negative) - negative
    words = [(magnitude == 0) & word for word in _NEUTRAL_WORDS]
    for multiple in ct.unroll(range(8)):
        wanted = magnitude == multiple + 1
        first = (8 * group + multiple) * _WORDS * _GROUP + within
        for i in ct.unroll(range(_WORDS)):
            words[i] |= wanted & ct.load(vector, _TABLE, 8 * (first + _GROUP * i))
    for i in ct.unroll(range(4)):  # to negate x exchanges the difference and the sum
        change = (words[i] ^ words[i + 4]) & negative
        words[i], words[i + 4] = words[i] ^ change, words[i + 4] ^ change
    terms = _Terms(*[Elements(limbs.unpacked(words[i : i + 4])) for i in (0, 4, 8)])
    return terms._replace(dxy=terms.dxy.replaced(negative, -terms.dxy))


class _Sums(NamedTuple):
    """A point in each lane, in extended coordinates."""

    x: Elements
    y: Elements
    z: Elements
    t: Elements

    @staticmethod
    def of(terms: _Terms) -> _Sums:
        x = (terms.half_sum - terms.half_difference).carried()
        y = (terms.half_sum + terms.half_difference).carried()
        vector = type(x.limbs[0])
        one = Elements([vector(1)] + [vector(0)] * 4)
        return _Sums(x.as_product(), y.as_product(), one.as_product(), x * y)

    def plus(self, terms: _Terms) -> _Sums:
        """RFC 8032, 5.1.4, with each of A, B, C and D halved."""
        a = (self.y - self.x) * terms.half_difference
        b = (self.y + self.x) * terms.half_sum
        c, d = self.t * terms.dxy, self.z
        e, f, g, h = [each.as_factor() for each in (b - a, d - c, d + c, b + a)]
        return _Sums(e * f, g * h, g * f, e * h)

    def total(self) -> LanePoint:
        """The sum of the lanes."""
        count = len(self.x.limbs[0])
        transposed = []
        for lane in ct.unroll(range(count)):
            for x, y, z, t in ct.unroll(zip(*[each.limbs for each in self])):
                pair = lane, count + lane
                xy, zt = ct.shuffle(x, y, pair), ct.shuffle(z, t, pair)
                transposed.append(ct.shuffle(xy, zt, (0, 1, 2, 3)))

        def point(lane: int) -> LanePoint:
            parts = [transposed[5 * lane + i] for i in range(5)]
            return LanePoint(Elements(parts, product_size()))

        total = point(0)
        for lane in range(1, count):
            total = total.plus(point(lane).addend())
        return total


def multiple(scalar: int) -> Point:
    """[scalar]B."""
    digits, count = _signed_digits(scalar % ORDER), ct.vector_bytes() // 8
    sums = _Sums.of(_look_up(digits, 0, count))
    for place in range(count, 64, count):
        sums = sums.plus(_look_up(digits, place, count))
    return sums.total().point()
