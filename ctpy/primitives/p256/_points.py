"""The group law in Jacobian coordinates, on exact integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctpy.primitives.p256._curve import P
from ctpy.primitives.p256._field import (
    ONE,
    Element,
    Reduced,
    add,
    half,
    multiply,
    over_r,
    reduced,
    subtract,
)
from ctpy.primitives.p256._words import Words, from_words, to_words


class Point(NamedTuple):
    """The point (x/zz, y/zzz), where zz is z² and zzz is z³. At infinity, z is 0 modulo P.

    Each operation gives all three powers of z, and the compiler drops those that nothing uses.
    """

    x: Reduced
    y: Reduced
    z: Element
    zz: Element
    zzz: Element

    @staticmethod
    def from_affine(x: Reduced, y: Reduced) -> Point:
        return Point(x, y, ONE, ONE, ONE)

    @staticmethod
    def from_vectors(vectors: Sequence[Words]) -> Point:
        return Point(*map(from_words, vectors))

    def vectors(self) -> Sequence[Words]:
        return [to_words(each) for each in self]

    def projective(self) -> tuple[int, int, int]:
        """Numbers x, y and z below P, for the point (x/z, y/z)."""
        x, y, _, zz, zzz = self
        return reduced(over_r(x * zzz)), reduced(over_r(y * zz)), reduced(over_r(zz * zzz))

    def negated(self) -> Point:
        return Point(self.x, subtract(0, self.y), self.z, self.zz, self.zzz)

    def plus(self, other: Point) -> Point:
        """The sum of any two points."""
        total = self.plus_distinct(other)
        if self.z % P == 0:
            return other
        if other.z % P == 0:
            return self
        return self.doubled(1) if total.z % P == 0 and total.x == 0 else total

    def plus_distinct(self, other: Point) -> Point:
        """The sum of two points, neither at infinity. For equal ones, x and z come out as 0."""
        x1, y1 = reduced(over_r(self.x * other.zz)), reduced(over_r(self.y * other.zzz))
        run = subtract(multiply(other.x, self.zz), x1)
        rise = subtract(multiply(other.y, self.zzz), y1)
        x, y, _, _ = _chord(x1, y1, run, rise)
        z = multiply(multiply(self.z, other.z), run)
        zz = multiply(z, z)
        return Point(x, y, z, zz, multiply(z, zz))

    def plus_affine(self, x2: Reduced, y2: Reduced) -> Point:
        """`plus_distinct` of `from_affine(x2, y2)`, in less time."""
        run = subtract(multiply(x2, self.zz), self.x)
        rise = subtract(multiply(y2, self.zzz), self.y)
        x, y, run2, run3 = _chord(self.x, self.y, run, rise)
        return Point(x, y, multiply(self.z, run), multiply(self.zz, run2), multiply(self.zzz, run3))

    def doubled(self, times: int) -> Point:
        """2**times times the point. No point has y = 0, since N is odd."""
        x, y, z, zz = self.x, add(self.y, self.y), self.z, self.zz
        for _ in range(times):  # y is kept at twice its value, which saves small multiples
            yy, z = multiply(y, y), multiply(y, z)
            fall = reduced(3 * over_r(subtract(zz, x) * add(zz, x)))  # minus the tangent's rise
            xyy, zz = multiply(x, yy), multiply(z, z)
            x = reduced(over_r(fall * fall) + 3 * P - xyy - xyy)
            y = reduced(4 * P - over_r(add(fall, fall) * subtract(xyy, x) + yy * yy))
        return Point(x, half(y), z, zz, multiply(z, zz))


def _chord(
    x1: Reduced, y1: Reduced, run: Element, rise: Element
) -> tuple[Reduced, Reduced, Element, Element]:
    """x and y of (x1, y1) + (x1 + run, y1 + rise), for a z that is `run` times theirs.

    Then run² and run³.
    """
    run2 = multiply(run, run)
    run3, scaled_x = multiply(run, run2), multiply(x1, run2)
    x = reduced(over_r(rise * rise) + 4 * P - run3 - scaled_x - scaled_x)
    y = reduced(over_r(rise * subtract(scaled_x, x) - y1 * run3) + P)
    return x, y, run2, run3
