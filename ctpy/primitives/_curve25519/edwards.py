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

    def encode(self) -> bytes:
        """5.1.2."""
        inverse = pow(self.z, P - 2, P)
        x, y = self.x * inverse % P, self.y * inverse % P
        return (y | (x & 1) << 255).to_bytes(32, "little")


def decode(encoded: bytes) -> tuple[Point, bool]:
    """5.1.3. Gives the point and whether the 32 bytes encode one. If not, it has no meaning."""
    number = int.from_bytes(encoded, "little")
    y, sign = number & (1 << 255) - 1, number >> 255
    u = (y * y - 1) % P
    v = (D * (u + 1) + 1) % P
    uv = u * v % P
    x = u * pow(uv, (P - 5) // 8, P) % P  # a root of u/v or of -u/v, if either has one
    vxx = v * (x * x % P) % P
    if vxx != u:
        x = x * _ROOT_OF_MINUS_ONE % P
    on_curve = vxx == u or vxx + u == P
    canonical = y < P and not (x == 0 and sign == 1)
    if x & 1 != sign:
        x = -x % P
    return Point(x, y, 1, x * y % P), on_curve and canonical


def signed_digits(scalar: int) -> bytes:
    """A scalar below 2**254 as 64 digits from -8 to 7, lowest first. A nibble is a digit plus 8."""
    return (scalar + int("8" * 64, 16)).to_bytes(32, "little")


NEUTRAL = Point(0, 1, 1, 0)
BASE, _ = decode((4 * pow(5, -1, P) % P).to_bytes(32, "little"))
