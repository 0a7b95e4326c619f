"""Diffie-Hellman (SP 800-56A, 5.7.1.2) and ECDSA (FIPS 186-5, 6.4), with the standards' names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._hmac import SHA256, Hmac
from ctpy.primitives._results import returns_bytes
from ctpy.primitives.p256._curve import N, P, is_on_curve
from ctpy.primitives.p256._encoding import UNCOMPRESSED
from ctpy.primitives.p256._multiply import multiply, multiply_generator
from ctpy.primitives.p256._points import Point

BAD_SCALAR = "the scalar must be at least 1, and less than the order of P-256"


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "big")


def _octets(number: int) -> bytes:
    return number.to_bytes(32, "big")


def _affine(point: Point) -> tuple[int, int]:
    x, y, z = point.projective()
    inverse = pow(z, P - 2, P)
    return x * inverse % P, y * inverse % P


def _private_number(scalar: bytes) -> int:
    d = _integer(scalar)
    if not ct.declassify(0 < d < N):  # it is the same for every valid key
        raise ValueError(BAD_SCALAR)
    return d


def _decoded(point: bytes) -> tuple[int, int, bool]:
    """x, y, and whether they are a public key (SP 800-56A, 5.6.2.3.4)."""
    x, y = _integer(point[1:33]), _integer(point[33:65])
    return x, y, point[:1] == UNCOMPRESSED and is_on_curve(x, y)


def _nonces(d: int, e: int) -> Iterator[int]:
    """The candidates for k, by steps b to h of RFC 6979, 3.2."""
    v, key = b"\x01" * 32, Hmac(SHA256, bytes(32))
    for separator in range(2):
        key = Hmac(SHA256, key.tag(v + bytes([separator]) + _octets(d) + _octets(e)))
        v = key.tag(v)
    while True:
        v = key.tag(v)
        yield _integer(v)
        key = Hmac(SHA256, key.tag(v + b"\x00"))
        v = key.tag(v)


@ct.jit(frozen=True)
def is_private_key(scalar: Secret[Bytes[32]]) -> bool:
    return 0 < _integer(scalar) < N


@returns_bytes
@ct.jit(frozen=True)
def public_key(scalar: Secret[Bytes[32]]) -> Bytes[65]:
    """The uncompressed point. A scalar that is 0, or not below the order, is a ValueError."""
    x, y = _affine(multiply_generator(_private_number(scalar)))
    return UNCOMPRESSED + _octets(x) + _octets(y)


@returns_bytes
@ct.jit(frozen=True)
def exchange(scalar: Secret[Bytes[32]], point: Bytes[65]) -> Bytes[32]:
    """The shared secret. A point that is not on the curve is a ValueError."""
    d = _private_number(scalar)
    x, y, valid = _decoded(point)
    if not ct.declassify(valid):  # it depends on the peer's point alone
        raise ValueError("the point is not an uncompressed point of P-256")
    shared, _ = _affine(multiply(d, x, y))
    return _octets(shared)


@ct.jit(frozen=True)
def exchange_protected(scalar: Secret[Bytes[32]], point: Bytes[65]) -> ct.Protected[Literal[32]]:
    return exchange(scalar, point)  # type: ignore[return-value]


@returns_bytes
@ct.jit(frozen=True)
def sign(scalar: Secret[Bytes[32]], digest: Bytes[32]) -> Bytes[64]:
    """r and s, for a message's SHA-256 digest. The same arguments give the same signature."""
    d, e = _private_number(scalar), _integer(digest) % N
    r = s = 0
    for k in _nonces(d, e):
        x, _ = _affine(multiply_generator(k % N))
        r = x % N
        s = pow(k, N - 2, N) * ((e + r * d) % N) % N
        if ct.declassify(0 < k < N and r != 0 and s != 0):  # a k that fails is never used
            break
    return _octets(r) + _octets(s)


@ct.jit(frozen=True)
def verify(point: bytes, digest: bytes, signature: bytes) -> bool:
    """Whether the point's owner signed this digest. Anything malformed gives False."""
    if len(point) != 65 or len(digest) != 32 or len(signature) != 64:
        return False
    qx, qy, valid = _decoded(point)
    e, r, s = _integer(digest[:32]), _integer(signature[:32]), _integer(signature[32:64])
    inverse = pow(s, N - 2, N)
    u, v = e * inverse % N, r * inverse % N
    x, _, z = multiply_generator(u).plus(multiply(v, qx, qy)).projective()
    # x/z modulo N is r if x/z is r or r + N, which can be tested without an inversion.
    matches = x == r * z % P or (r + N < P and x == (r + N) * z % P)
    return valid and 0 < r < N and 0 < s < N and z != 0 and matches
