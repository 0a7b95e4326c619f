"""X25519 (RFC 7748)."""

from __future__ import annotations

from typing import Any, Self

import ctpy as ct
from ctpy import Bytes, Range, Secret
from ctpy.primitives._keys import PrivateKey, PublicKey

__all__ = ["X25519PrivateKey", "X25519PublicKey", "exchange", "public_key"]

_P = 2**255 - 19
_A24 = 121665

# An addition chain for p - 2. Each step squares so many times, and multiplies by an earlier power.
# The first ten give the exponents 2**n - 1 for n = 2, 3, 5, 10, 20, 40, 50, 100, 200 and 250.
_SQUARINGS = (1, 1, 2, 5, 10, 20, 10, 50, 100, 50, 2, 3)
_FACTORS = (0, 0, 1, 3, 4, 5, 4, 7, 8, 7, 0, 1)


def _invert(z: int) -> int:
    powers = ct.zeros(Range[_P], len(_FACTORS) + 1)
    powers[0] = z % _P
    for step in range(len(_FACTORS)):
        for _ in range(_SQUARINGS[step]):
            z = z * z % _P
        powers[step + 1] = z = z * powers[_FACTORS[step]] % _P
    return z


def _multiply(scalar: Bytes[32], x1: int) -> int:
    """The Montgomery ladder."""
    k = bytearray(scalar)
    k[0] &= 248
    k[31] |= 64
    x2, z2, x3, z3, swap = 1, 0, x1, 1, 0
    for t in range(254, -1, -1):
        bit = k[t >> 3] >> (t & 7) & 1
        if swap ^ bit:
            x2, z2, x3, z3 = x3, z3, x2, z2
        swap = bit
        a, b, c, d = x2 + z2, x2 - z2, x3 + z3, x3 - z3
        aa, bb, da, cb = a * a % _P, b * b % _P, d * a % _P, c * b % _P
        e = aa - bb
        x3, z3 = (da + cb) ** 2 % _P, x1 * ((da - cb) ** 2 % _P) % _P
        x2, z2 = aa * bb % _P, e * ((aa + _A24 * e) % _P) % _P
    return x2 * _invert(z2) % _P  # the last bit is 0, so no swap is left


@ct.jit(frozen=True)
def exchange(scalar: Secret[Bytes[32]], point: Bytes[32]) -> Bytes[32]:
    """The shared secret. A point of low order, which would make it zero, is a ValueError."""
    shared = _multiply(scalar, int.from_bytes(point, "little") & (1 << 255) - 1)
    if ct.declassify(shared == 0):  # it depends on the point alone, whatever the scalar
        raise ValueError("the point is of low order, so the shared secret would be zero")
    return shared.to_bytes(32, "little")


@ct.jit(frozen=True)
def public_key(scalar: Secret[Bytes[32]]) -> Bytes[32]:
    """The point to send to the peer."""
    return _multiply(scalar, 9).to_bytes(32, "little")


class X25519PublicKey(PublicKey):
    """A stand-in for `cryptography`'s class of this name."""

    __slots__ = ()

    @classmethod
    def from_public_bytes(cls, data: Any) -> Self:
        return cls._of(data, 32)


class X25519PrivateKey(PrivateKey):
    """A stand-in for `cryptography`'s class of this name, with the key in protected memory."""

    __slots__ = ()

    @classmethod
    def generate(cls) -> Self:
        return cls._of(ct.Protected.random(32), 32)

    @classmethod
    def from_private_bytes(cls, data: Any) -> Self:
        """From 32 bytes, or a `Protected`, which is copied."""
        return cls._of(data, 32)

    def public_key(self) -> X25519PublicKey:
        return X25519PublicKey.from_public_bytes(public_key(self._secret))

    def exchange(self, peer_public_key: X25519PublicKey) -> bytes:
        """The shared secret. A key of low order is a ValueError."""
        if not isinstance(peer_public_key, X25519PublicKey):
            raise TypeError("`peer_public_key` must be a ctpy.primitives.X25519PublicKey")
        shared: bytes = exchange(self._secret, peer_public_key.public_bytes_raw())
        return shared
