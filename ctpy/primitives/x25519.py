"""X25519 (RFC 7748)."""

from __future__ import annotations

from typing import Literal, Self, overload

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._algorithms import X25519
from ctpy.primitives._buffers import Buffer, SecretBuffer
from ctpy.primitives._curve25519 import fixed_base, ladder
from ctpy.primitives._keys import PrivateKey, PublicKey, RawKey
from ctpy.primitives._results import returns_bytes

__all__ = ["X25519PrivateKey", "X25519PublicKey", "exchange", "public_key"]

_P = 2**255 - 19
_A24 = 121665


def _ladder(k: bytearray, x1: int) -> tuple[int, int]:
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


def _clamped(scalar: bytes) -> bytearray:
    k = bytearray(scalar)
    k[0] &= 248
    k[31] = k[31] & 127 | 64
    return k


def _quotient(x: int, z: int) -> int:
    return x % _P * pow(z, _P - 2, _P) % _P


def _multiply(scalar: bytes, u: int) -> int:
    k = _clamped(scalar)
    x, z = ladder.ladder(k, u) if ct.vector_bytes() > 16 else _ladder(k, u)
    return _quotient(x, z)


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
    _, y, z, _ = fixed_base.multiple(int.from_bytes(_clamped(scalar), "little"))
    # The map of section 4.1, u = (1 + y) / (1 - y), takes Ed25519's base point to u = 9.
    return _quotient(z + y, (z - y) % _P).to_bytes(32, "little")


@ct.jit(frozen=True)
def _exchange_protected(scalar: Secret[Bytes[32]], point: Bytes[32]) -> ct.Protected[Literal[32]]:
    return exchange(scalar, point)  # type: ignore[return-value]


class X25519PublicKey(PublicKey):
    """A stand-in for `cryptography`'s class of this name."""

    __slots__ = ()
    _algorithm = X25519

    @classmethod
    def from_public_bytes(cls, data: Buffer) -> Self:
        """From any 32 bytes. A point of low order is refused only by `exchange`."""
        return cls._of(data)


class X25519PrivateKey(PrivateKey):
    """A stand-in for `cryptography`'s class of this name, with the key in protected memory."""

    __slots__ = ()
    _algorithm = X25519

    @classmethod
    def generate(cls) -> Self:
        """A new key, which the kernel draws into protected memory."""
        return cls._of(ct.Protected.random(32))

    @classmethod
    def from_private_bytes(cls, data: SecretBuffer) -> Self:
        """From 32 bytes, or a `Protected`, which is copied."""
        return cls._of(data)

    def public_key(self) -> X25519PublicKey:
        return X25519PublicKey.from_public_bytes(public_key(self._secret))

    @overload
    def exchange(self, peer_public_key: RawKey, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    def exchange(self, peer_public_key: RawKey, *, protected: Literal[True]) -> ct.Protected: ...
    def exchange(self, peer_public_key: RawKey, *, protected: bool = False) -> bytes | ct.Protected:
        """The shared secret, with our key or `cryptography`'s. One of low order is a ValueError."""
        point = X25519PublicKey._from_peer(peer_public_key).public_bytes_raw()
        if protected:
            return _exchange_protected(self._secret, point)
        return exchange(self._secret, point)
