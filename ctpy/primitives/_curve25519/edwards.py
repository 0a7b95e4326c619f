"""The curve edwards25519 on exact integers, as section 5.1 of RFC 8032 writes it."""

from __future__ import annotations

from typing import NamedTuple

P = 2**255 - 19
D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493  # of the base point; the RFC's L
_ROOT_OF_MINUS_ONE = pow(2, (P - 1) // 4, P)


class Point(NamedTuple):
    """Extended coordinates: the point is (x/z, y/z), and x·y = z·t."""

    x: int
    y: int
    z: int
    t: int

    def plus(self, other: Point) -> Point:
        """5.1.4. The formula holds for any two points of the curve, equal ones too."""
        a = (self.y - self.x) * (other.y - other.x) % P
        b = (self.y + self.x) * (other.y + other.x) % P
        c = self.t * other.t % P * 2 * D % P
        d = self.z * other.z * 2 % P
        e, f, g, h = b - a, d - c, d + c, b + a
        return Point(e * f % P, g * h % P, f * g % P, e * h % P)

    def negated(self) -> Point:
        return Point(-self.x % P, self.y, self.z, -self.t % P)

    def equals(self, other: Point) -> bool:
        same_x = self.x * other.z % P == other.x * self.z % P
        return same_x and self.y * other.z % P == other.y * self.z % P

    def encode(self) -> bytes:
        """5.1.2."""
        inverse = pow(self.z, P - 2, P)
        x, y = self.x * inverse % P, self.y * inverse % P
        return (y | (x & 1) << 255).to_bytes(32, "little")


def _powers(bases: list[int]) -> list[int]:
    """Each to the power (p - 5)/8, which in binary is 250 ones, a zero and a one.

    A squaring waits for the one before, so two bases take little longer than one.
    """
    powers = bases
    # Each round adds one to the run of ones, or doubles it. The last appends the zero and the one.
    for squarings in (1, 1, 3, 1, 7, 1, 15, 1, 31, 62, 1, 125, 2):
        factors = [base if squarings <= 2 else power for base, power in zip(bases, powers)]
        for _ in range(squarings):
            powers = [power * power % P for power in powers]
        powers = [power * factor % P for power, factor in zip(powers, factors)]
    return powers


class _Encoding:
    """The steps of 5.1.3, before and after the power. The point has x² = u/v."""

    def __init__(self, encoded: bytes) -> None:
        number = int.from_bytes(encoded, "little")
        self.y, self.sign = number & (1 << 255) - 1, number >> 255
        self.u = (self.y * self.y - 1) % P
        self.v = (D * (self.u + 1) + 1) % P

    def point(self, power: int) -> tuple[Point, bool]:
        """Given (u·v)**((p - 5)/8)."""
        x = self.u * power % P  # a root of u/v or of -u/v, if either has one
        vxx = self.v * (x * x % P) % P
        if vxx != self.u:
            x = x * _ROOT_OF_MINUS_ONE % P
        on_curve = vxx == self.u or vxx + self.u == P
        canonical = self.y < P and not (x == 0 and self.sign == 1)
        if x & 1 != self.sign:
            x = -x % P
        return Point(x, self.y, 1, x * self.y % P), on_curve and canonical


def decode_all(*encoded: bytes) -> list[tuple[Point, bool]]:
    """5.1.3. Gives each point, and whether its 32 bytes encode one. If not, it has no meaning."""
    encodings = [_Encoding(each) for each in encoded]
    powers = _powers([each.u * each.v % P for each in encodings])
    return [each.point(power) for each, power in zip(encodings, powers)]


def decode(encoded: bytes) -> tuple[Point, bool]:
    return decode_all(encoded)[0]


NEUTRAL = Point(0, 1, 1, 0)
BASE, _ = decode((4 * pow(5, -1, P) % P).to_bytes(32, "little"))
