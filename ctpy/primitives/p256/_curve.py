"""The curve P-256 (SP 800-186, 3.2.1.3), y² = x³ - 3x + B, and its group law on exact integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

P = 2**256 - 2**224 + 2**192 + 2**96 - 1
B = 0x5AC635D8AA3A93E7B3EBBD55769886BC651D06B0CC53B0F63BCE3C3E27D2604B
N = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551  # the number of points
GX = 0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296
GY = 0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5


def y_squared(x: int) -> int:
    return ((x * x - 3) % P * x + B) % P


def is_on_curve(x: int, y: int) -> bool:
    return x < P and y < P and y * y % P == y_squared(x)


class Point:
    """The point (x/z, y/z). The point at infinity is (0, y, 0), for any y but zero."""

    def __init__(self, parts: Sequence[int]) -> None:
        self.parts = tuple(parts)

    @classmethod
    def at(cls, x: int, y: int, z: int) -> Self:
        return cls((x, y, z))

    def coordinates(self) -> tuple[int, int, int]:
        x, y, z = self.parts
        return x % P, y % P, z % P

    def __neg__(self) -> Point:
        x, y, z = self.parts
        return Point((x, -y % P, z))

    def __add__(self, other: Point) -> Point:
        """The complete formula of Renes, Costello and Batina, which holds for any two points."""
        x1, y1, z1 = self.parts
        x2, y2, z2 = other.parts
        xx, yy, zz = x1 * x2 % P, y1 * y2 % P, z1 * z2 % P
        xy = ((x1 + y1) * (x2 + y2) - xx - yy) % P  # x1·y2 + y1·x2
        yz = ((y1 + z1) * (y2 + z2) - yy - zz) % P
        xz = ((x1 + z1) * (x2 + z2) - xx - zz) % P
        offset = (3 * xz - 3 * B % P * zz) % P
        plus, minus = (yy + offset) % P, (yy - offset) % P
        cross = (3 * B % P * xz - 9 * zz - 3 * xx) % P
        slope = 3 * (xx - zz) % P
        x3 = (plus * xy - cross * yz) % P
        y3 = (plus * minus + cross * slope) % P
        z3 = (minus * yz + slope * xy) % P
        return Point((x3, y3, z3))

    def doubled(self, times: int) -> Point:
        """2**times times the point, by way of Jacobian coordinates, (x/z², y/z³)."""
        x, y, z = self.parts
        at_infinity = z % P == 0
        x, y = x * z % P, z * z % P * y % P
        for _ in range(times):  # No point has y = 0, since N is odd.
            zz, yy2 = z * z % P, 2 * (y * y % P) % P
            slope = 3 * ((x - zz) * (x + zz) % P) % P
            xyy4 = 2 * (x * yy2 % P) % P
            z = 2 * (y * z % P) % P
            x = (slope * slope % P - 2 * xyy4) % P
            y = (slope * (xyy4 - x) % P - 2 * (yy2 * yy2 % P)) % P
        return Point((x * z % P, 1 if at_infinity else y, z * z % P * z % P))
