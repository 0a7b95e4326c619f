"""The formulas of RFC 8032, 5.1.4, with a point's four coordinates in the lanes of a vector.

An addition or a doubling is then two multiplications of vectors (Hisil, Wong, Carter and Dawson,
"Twisted Edwards Curves Revisited"). `edwards.Point` is the plain form of the same arithmetic.
"""

from __future__ import annotations

from typing import TypeAlias

from ctpy.primitives._curve25519.edwards import P, Point
from ctpy.primitives._curve25519.elements import Elements

# A point in the form in which it is added to another: (y - x, y + x, 2·z, 2·d·t).
Addend: TypeAlias = Elements


def negated(addend: Addend) -> Addend:
    return addend.mixed(-addend, 1, 0, 2, 7)


class LanePoint:
    """A point as (x, y, z, t)."""

    def __init__(self, xyzt: Elements) -> None:
        self._xyzt = xyzt.as_product()

    @staticmethod
    def of(point: Point) -> LanePoint:
        return LanePoint(Elements.of(*point))

    def point(self) -> Point:
        return Point(*[value % P for value in self._xyzt.integers()])

    def addend(self) -> Addend:
        """With every coordinate times 121666, since d is -121665/121666."""
        with_minus_t = self._first_factors().mixed(-self._xyzt, 0, 1, 2, 7)
        return with_minus_t.times_small(121666, 121666, 2 * 121666, 2 * 121665)

    def plus(self, addend: Addend) -> LanePoint:
        abdc = self._first_factors() * addend
        # H = B + A, E = B - A, F = D - C and G = D + C
        return LanePoint._from_hefg(abdc.shuffled(1, 1, 2, 2) + abdc.mixed(-abdc, 0, 4, 7, 3))

    def doubled(self) -> LanePoint:
        xyzt = self._xyzt
        only_x = xyzt.shuffled(0, 0, 2, 2).only(1)
        squares = (xyzt.shuffled(0, 1, 2, 1) + only_x).squared()  # A, (x + y)², z², B
        negatives = -squares
        hhgg = squares.shuffled(0, 0, 0, 0) + squares.mixed(negatives, 3, 3, 7, 7)  # A ± B
        # E = H - (x + y)² and F = G + 2·z²
        rest = negatives.mixed(squares + squares, 0, 1, 6, 3).only(1, 2)
        return LanePoint._from_hefg(hhgg + rest)

    def _first_factors(self) -> Elements:
        """(y - x, y + x, z, t)."""
        xyzt = self._xyzt
        return xyzt.shuffled(1, 1, 2, 3) + xyzt.mixed(-xyzt, 4, 0, 2, 3).only(0, 1)

    @staticmethod
    def _from_hefg(hefg: Elements) -> LanePoint:
        """(E·F, H·G, F·G, H·E)."""
        hefg = hefg.as_factor()
        return LanePoint(hefg.shuffled(1, 0, 2, 0) * hefg.shuffled(2, 3, 3, 1))
