"""Stand-ins for `cryptography`'s EllipticCurve keys, on P-256."""

from __future__ import annotations

import hashlib
import importlib
from types import ModuleType
from typing import TYPE_CHECKING, Literal, Self, TypeAlias, overload

import ctpy as ct
from ctpy.primitives import sha2
from ctpy.primitives._algorithms import P256
from ctpy.primitives._buffers import Buffer, SecretBuffer, byte_view, check_length
from ctpy.primitives._errors import InvalidSignature
from ctpy.primitives._keys import PrivateKey, PublicKey
from ctpy.primitives.p256 import _encoding, _functions

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric import ec

    _Peer: TypeAlias = "P256PublicKey | ec.EllipticCurvePublicKey"

_CURVE_NAME = "secp256r1"


def _ec() -> ModuleType:
    return importlib.import_module("cryptography.hazmat.primitives.asymmetric.ec")


def _check_curve(curve: ec.EllipticCurve) -> None:
    name = getattr(curve, "name", None)
    if not isinstance(name, str):
        raise TypeError(f"`curve` must be cryptography's SECP256R1(), not {type(curve).__name__}")
    if name != _CURVE_NAME:
        raise ValueError(f"the curve must be {_CURVE_NAME}, which is P-256, not {name}")


def _digest(data: SecretBuffer, signature_algorithm: ec.ECDSA | None) -> bytes:
    """The leftmost 256 bits of the hash, as a number of 32 bytes (FIPS 186-5, 6.4.1)."""
    if signature_algorithm is not None and not isinstance(signature_algorithm, _ec().ECDSA):
        kind = type(signature_algorithm).__name__
        raise TypeError(f"`signature_algorithm` must be cryptography's ECDSA or None, not {kind}")
    algorithm = signature_algorithm.algorithm if signature_algorithm else None
    if isinstance(data, ct.Protected):
        if algorithm is not None and getattr(algorithm, "name", None) != "sha256":
            raise TypeError("`data` may be a Protected only if it is to be hashed with SHA-256")
        return sha2.sha256(data)
    view = byte_view(data, "`data`")
    if algorithm is None:
        return hashlib.sha256(view).digest()
    if type(algorithm).__name__ == "Prehashed":
        check_length(len(view), "a prehashed `data`", algorithm.digest_size)
        digest = bytes(view)
    else:
        hasher = importlib.import_module("cryptography.hazmat.primitives.hashes").Hash(algorithm)
        hasher.update(view)
        digest = hasher.finalize()
    return digest[:32].rjust(32, b"\x00")


def _check_nonce_hash(signature_algorithm: ec.ECDSA | None) -> None:
    """RFC 6979 makes the nonce with the message's own hash, and ours is always SHA-256."""
    if signature_algorithm and getattr(signature_algorithm, "deterministic_signing", False):
        algorithm = signature_algorithm.algorithm
        if getattr(algorithm, "_algorithm", algorithm).name != "sha256":  # type: ignore[union-attr]
            raise ValueError("`deterministic_signing` is supported only with SHA-256")


class P256PublicKey(PublicKey):
    """A stand-in for `cryptography`'s EllipticCurvePublicKey. The point is on the curve."""

    __slots__ = ()
    _algorithm = P256

    @classmethod
    def _of(cls, data: Buffer) -> Self:
        return cls._trusted(_encoding.uncompressed(bytes(byte_view(data, "`data`"))))

    @classmethod
    def _from_peer(cls, key: object) -> Self:
        if isinstance(key, cls) or not isinstance(key, cls._counterpart or ()):
            return super()._from_peer(key)
        numbers = key.public_numbers()  # type: ignore[attr-defined]
        _check_curve(numbers.curve)
        x, y = numbers.x.to_bytes(32, "big"), numbers.y.to_bytes(32, "big")
        return cls._of(_encoding.UNCOMPRESSED + x + y)

    @classmethod
    def from_public_bytes(cls, data: Buffer) -> Self:
        """From an uncompressed point of 65 bytes, or a compressed one of 33."""
        return cls._of(data)

    @classmethod
    def from_encoded_point(cls, curve: ec.EllipticCurve, data: Buffer) -> Self:
        """`from_public_bytes`, under `cryptography`'s name."""
        _check_curve(curve)
        return cls._of(data)

    @property
    def curve(self) -> ec.EllipticCurve:
        """`cryptography`'s SECP256R1()."""
        return _ec().SECP256R1()  # type: ignore[no-any-return]

    @property
    def key_size(self) -> int:
        return 256

    def public_numbers(self) -> ec.EllipticCurvePublicNumbers:
        """The point's coordinates, in `cryptography`'s class."""
        x, y = int.from_bytes(self._bytes[1:33], "big"), int.from_bytes(self._bytes[33:], "big")
        return _ec().EllipticCurvePublicNumbers(x, y, self.curve)  # type: ignore[no-any-return]

    def public_bytes(self, encoding: object, format: object) -> bytes:
        """As for any key, and also X962 with UncompressedPoint or CompressedPoint."""
        names = [str(choice).rpartition(".")[2] for choice in (encoding, format)]
        if names == ["X962", "UncompressedPoint"]:
            return self._bytes
        if names == ["X962", "CompressedPoint"]:
            return _encoding.compressed(self._bytes)
        return super().public_bytes(encoding, format)

    def verify(
        self, signature: Buffer, data: SecretBuffer, signature_algorithm: ec.ECDSA | None = None
    ) -> None:
        """Raise InvalidSignature unless this DER signature is good. None means SHA-256."""
        digest = _digest(data, signature_algorithm)
        numbers = _encoding.signature_from_der(bytes(byte_view(signature, "`signature`")))
        if numbers is None or not _functions.verify(self._bytes, digest, numbers):
            raise InvalidSignature


class P256PrivateKey(PrivateKey):
    """A stand-in for `cryptography`'s EllipticCurvePrivateKey, with the key in protected memory."""

    __slots__ = ()
    _algorithm = P256

    def _prepare(self) -> None:
        if not _functions.is_private_key(self._secret):
            raise ValueError(_functions.BAD_SCALAR)

    @classmethod
    def generate(cls) -> Self:
        """By rejection sampling (FIPS 186-5, A.2.2)."""
        while True:
            with ct.Protected.random(32) as candidate:
                if _functions.is_private_key(candidate):
                    return cls._of(candidate)

    @classmethod
    def from_private_bytes(cls, data: SecretBuffer) -> Self:
        """From the scalar as 32 big-endian bytes, or a `Protected`, which is copied."""
        return cls._of(data)

    @property
    def curve(self) -> ec.EllipticCurve:
        """`cryptography`'s SECP256R1()."""
        return _ec().SECP256R1()  # type: ignore[no-any-return]

    @property
    def key_size(self) -> int:
        return 256

    def public_key(self) -> P256PublicKey:
        return P256PublicKey._trusted(_functions.public_key(self._secret))

    def private_numbers(self) -> ec.EllipticCurvePrivateNumbers:
        """The scalar as a Python `int`, which nothing guards or wipes."""
        public = self.public_key().public_numbers()
        scalar = int.from_bytes(self._secret.reveal(), "big")
        return _ec().EllipticCurvePrivateNumbers(scalar, public)  # type: ignore[no-any-return]

    @overload
    def exchange(
        self,
        algorithm: ec.ECDH | None,
        peer_public_key: _Peer,
        *,
        protected: Literal[False] = False,
    ) -> bytes: ...
    @overload
    def exchange(
        self, algorithm: ec.ECDH | None, peer_public_key: _Peer, *, protected: Literal[True]
    ) -> ct.Protected: ...
    def exchange(
        self, algorithm: ec.ECDH | None, peer_public_key: _Peer, *, protected: bool = False
    ) -> bytes | ct.Protected:
        """The shared secret, with our key or `cryptography`'s. None stands for ECDH()."""
        if algorithm is not None and type(algorithm).__name__ != "ECDH":
            kind = type(algorithm).__name__
            raise TypeError(f"`algorithm` must be cryptography's ECDH() or None, not {kind}")
        point = P256PublicKey._from_peer(peer_public_key).public_bytes_raw()
        if protected:
            return _functions.exchange_protected(self._secret, point)
        return _functions.exchange(self._secret, point)

    def sign(self, data: SecretBuffer, signature_algorithm: ec.ECDSA | None = None) -> bytes:
        """A signature in DER, the same each time. None means ECDSA with SHA-256."""
        digest = _digest(data, signature_algorithm)
        _check_nonce_hash(signature_algorithm)
        return _encoding.signature_to_der(_functions.sign(self._secret, digest))
