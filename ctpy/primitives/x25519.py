"""X25519 (RFC 7748)."""

from __future__ import annotations

from typing import Any, Self

import ctpy as ct
from ctpy import Bytes, Secret, i64
from ctpy.primitives import _x25519_lanes
from ctpy.primitives._keys import PrivateKey, PublicKey
from ctpy.primitives._results import returns_bytes

__all__ = ["X25519PrivateKey", "X25519PublicKey", "exchange", "public_key"]

_P = 2**255 - 19
_A24 = 121665

# Bernstein and Yang's inversion. With δ starting at 1/2, 590 divsteps finish any 256-bit input.
_BATCHES, _STEPS = 10, 60
_HALVINGS = pow(2, -_BATCHES * _STEPS, _P)


def _signed(x: int, bits: int) -> int:
    """`x`, which is known to fit so many bits with its sign, in a form that shows it."""
    return (x + (1 << bits - 1) & (1 << bits) - 1) - (1 << bits - 1)


def _divsteps(zeta: i64, f: i64, g: i64) -> tuple[i64, int, int, int, int]:
    """From the low words of f and g: the new ζ = -δ - 1/2, and the matrix that moves (f, g)."""
    u, v, q, r = i64(1), i64(0), i64(0), i64(1)
    for _ in range(2):
        top, bottom = i64(1), i64(1 << 32)  # a row to a word: 30 steps keep an entry within 2**30
        for _ in range(_STEPS // 2):
            negative, odd = zeta >> 63, g << 63 >> 63
            swap = negative & odd
            f, g = f ^ (f ^ g) & swap, g + ((f ^ negative) - negative & odd) >> 1
            bottom += (top ^ negative) - negative & odd
            zeta, top = (zeta ^ swap) - 1, top + (bottom & swap) << 1
        a, c = top << 32 >> 32, bottom << 32 >> 32
        b, d = top - a >> 32, bottom - c >> 32
        u, v, q, r = a * u + b * q, a * v + b * r, c * u + d * q, c * v + d * r
    return zeta, int(u), int(v), int(q), int(r)


def _invert(z: int) -> int:
    """1/z for z in 1..p-1, and 0 for 0. After n steps, 2**n·(f, g) = z·(d, e) modulo p."""
    zeta, f, g, d, e = i64(-1), _P, z, 0, 1
    for _ in range(_BATCHES):
        zeta, u, v, q, r = _divsteps(zeta, i64(f), i64(g))
        f, g = _signed(u * f + v * g >> _STEPS, 256), _signed(q * f + r * g >> _STEPS, 256)
        d, e = (u * d + v * e) % _P, (q * d + r * e) % _P
    return d * (_HALVINGS if f > 0 else _P - _HALVINGS) % _P  # f is 1 or -1


def _ladder(k: Any, x1: int) -> tuple[int, int]:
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
    return x2, z2  # the last bit is 0, so no swap is left


def _multiply(scalar: Any, u: int) -> int:
    k = bytearray(scalar)
    k[0] &= 248
    k[31] |= 64
    x, z = _x25519_lanes.ladder(k, u) if ct.vector_bytes() > 16 else _ladder(k, u)
    return x % _P * _invert(z % _P) % _P


@returns_bytes
@ct.jit(frozen=True)
def exchange(scalar: Secret[Bytes[32]], point: Bytes[32]) -> Bytes[32]:
    """The shared secret. A point of low order, which would make it zero, is a ValueError."""
    shared = _multiply(scalar, int.from_bytes(point, "little") & (1 << 255) - 1)
    if ct.declassify(shared == 0):  # it depends on the point alone, whatever the scalar
        raise ValueError("the point is of low order, so the shared secret would be zero")
    return shared.to_bytes(32, "little")


@returns_bytes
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
