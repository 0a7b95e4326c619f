"""Ed25519 (RFC 8032, section 5.1)."""

from __future__ import annotations

from typing import Self

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._algorithms import ED25519
from ctpy.primitives._buffers import Buffer, SecretBuffer, secret_view
from ctpy.primitives._curve25519 import edwards, fixed_base, variable_base
from ctpy.primitives._curve25519.edwards import ORDER
from ctpy.primitives._curve25519.hashing import sha512
from ctpy.primitives._errors import InvalidSignature
from ctpy.primitives._keys import PrivateKey, PublicKey
from ctpy.primitives._results import returns_bytes, returns_two_bytes

__all__ = ["Ed25519PrivateKey", "Ed25519PublicKey", "keypair", "sign", "verify"]


def _expand(seed: bytes) -> tuple[int, bytes]:
    """5.1.5: the secret scalar, and the prefix from which each signature's nonce is derived."""
    digest = sha512(seed)
    scalar = int.from_bytes(digest[:32], "little") & (1 << 254) - 8 | 1 << 254
    return scalar, digest[32:]


def _hash_to_scalar(start: bytes, message: bytes) -> int:
    return int.from_bytes(sha512(start, message), "little") % ORDER


@returns_two_bytes
@ct.jit(frozen=True)
def keypair(seed: Secret[Bytes[32]]) -> tuple[Bytes[32], Bytes[64]]:
    """The public key, and the secret key in libsodium's form: the seed, then the public key."""
    scalar, _ = _expand(seed)
    public = fixed_base.multiple(scalar).encode()
    return public, bytes(seed) + public


@returns_bytes
@ct.jit(frozen=True)
def sign(secret: Secret[Bytes[64]], message: bytes) -> Bytes[64]:
    """The signature (5.1.6).

    `secret` must be as `keypair` gave it. Two signatures of a message with one seed and different
    public halves reveal the key.
    """
    seed, public = secret[:32], secret[32:]
    scalar, prefix = _expand(seed)
    r = _hash_to_scalar(prefix, message)
    commitment = fixed_base.multiple(r).encode()  # R
    k = _hash_to_scalar(commitment + public, message)
    s = (r + k * scalar) % ORDER
    return commitment + s.to_bytes(32, "little")


@ct.jit(frozen=True)
def verify(public: bytes, message: bytes, signature: bytes) -> bool:
    """Whether the signature is valid (5.1.7), by the equation without the cofactor.

    A key or a signature that is malformed, or of the wrong length, gives False.
    """
    if len(public) != 32 or len(signature) != 64:
        return False
    public, commitment = bytes(public[:32]), bytes(signature[:32])
    s = int.from_bytes(signature[32:64], "little")
    (a, a_is_point), (r, r_is_point) = edwards.decode_all(public, commitment)
    k = _hash_to_scalar(commitment + public, message)
    expected = variable_base.sum_of_multiples(s % ORDER, k, a.negated())  # [S]B - [k]A
    return a_is_point and r_is_point and s < ORDER and expected.equals(r)


@returns_bytes
@ct.jit(frozen=True)
def _keypair_into(seed: Secret[Bytes[32]], secret: Secret[Bytes[64]]) -> Bytes[32]:
    """Write the secret key, and give only the public key."""
    public, secret[:] = keypair(seed)
    return public


class Ed25519PublicKey(PublicKey):
    """A stand-in for `cryptography`'s class of this name."""

    __slots__ = ()
    _algorithm = ED25519

    @classmethod
    def from_public_bytes(cls, data: Buffer) -> Self:
        """From any 32 bytes. If they are no point of the curve, no signature verifies."""
        return cls._of(data)

    def verify(self, signature: Buffer, data: SecretBuffer) -> None:
        """Raise `InvalidSignature` unless this key signed the data."""
        if not verify(self._bytes, secret_view(data, "`data`"), signature):  # type: ignore[call-overload]
            raise InvalidSignature("the signature is not of this data under this key")


class Ed25519PrivateKey(PrivateKey):
    """A stand-in for `cryptography`'s class of this name, with the key in protected memory."""

    __slots__ = ("_public",)
    _algorithm = ED25519
    _public: Ed25519PublicKey

    @classmethod
    def generate(cls) -> Self:
        """A new key, which the kernel draws into protected memory."""
        return cls._of(ct.Protected.random(32))

    @classmethod
    def from_private_bytes(cls, data: SecretBuffer) -> Self:
        """From a seed of 32 bytes, or a `Protected`, which is copied."""
        return cls._of(data)

    def _prepare(self) -> None:
        public = _keypair_into(self._secret, self._make_expanded(64))
        self._public = Ed25519PublicKey._trusted(public)

    def public_key(self) -> Ed25519PublicKey:
        self._check_not_wiped()
        return self._public

    def sign(self, data: SecretBuffer) -> bytes:
        """The 64-byte signature, the same each time."""
        return sign(self._expanded, secret_view(data, "`data`"))
