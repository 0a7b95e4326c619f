"""The `load_*` functions, with `cryptography`'s arguments."""

from __future__ import annotations

from typing import Any

from ctpy import Protected
from ctpy.primitives import ed25519, mldsa, mlkem, p256, x25519
from ctpy.primitives._buffers import SecretBuffer, secret_view
from ctpy.primitives._key_files import pem, reading
from ctpy.primitives._key_files.der import malformed
from ctpy.primitives._keys import PrivateKey, PublicKey

_PRIVATE_CLASSES: tuple[type[PrivateKey], ...] = (
    x25519.X25519PrivateKey,
    ed25519.Ed25519PrivateKey,
    p256.P256PrivateKey,
    mlkem.MLKEM768PrivateKey,
    mlkem.MLKEM1024PrivateKey,
    mldsa.MLDSA44PrivateKey,
    mldsa.MLDSA65PrivateKey,
    mldsa.MLDSA87PrivateKey,
)
_PUBLIC_CLASSES: tuple[type[PublicKey], ...] = (
    x25519.X25519PublicKey,
    ed25519.Ed25519PublicKey,
    p256.P256PublicKey,
    mlkem.MLKEM768PublicKey,
    mlkem.MLKEM1024PublicKey,
    mldsa.MLDSA44PublicKey,
    mldsa.MLDSA65PublicKey,
    mldsa.MLDSA87PublicKey,
)
_PRIVATE_LABELS = ("PRIVATE KEY", "EC PRIVATE KEY", "ENCRYPTED PRIVATE KEY")


# Each result is `Any` to a type checker, since the file decides its class.


def load_pem_private_key(
    data: SecretBuffer,
    password: bytes | None = None,
    backend: object = None,
    *,
    unsafe_skip_rsa_key_validation: bool = False,
) -> Any:
    """The first private key in PEM text: PKCS#8, or SEC 1 for P-256. It may not be encrypted.

    With `Protected.from_file(path)` for `data`, the key is never in ordinary memory.
    """
    return _private_key(pem.read(_protected(data), _PRIVATE_LABELS), data, password)


def load_der_private_key(
    data: SecretBuffer,
    password: bytes | None = None,
    backend: object = None,
    *,
    unsafe_skip_rsa_key_validation: bool = False,
) -> Any:
    """As `load_pem_private_key`, for DER."""
    return _private_key(_protected(data), data, password)


def load_pem_public_key(data: SecretBuffer, backend: object = None) -> Any:
    """The first public key in PEM text, which must be a SubjectPublicKeyInfo."""
    return _public_key(pem.read(_protected(data), ["PUBLIC KEY"]))


def load_der_public_key(data: SecretBuffer, backend: object = None) -> Any:
    """As `load_pem_public_key`, for DER."""
    return _public_key(_protected(data))


def _protected(data: SecretBuffer) -> Protected:
    return Protected.from_bytes(secret_view(data, "`data`"))


def _private_key(der: Protected, source: SecretBuffer, password: bytes | None) -> PrivateKey:
    parts = reading.private_key(der)
    if password is not None:
        raise TypeError("a `password` was given, but the key is not encrypted")
    (cls,) = (each for each in _PRIVATE_CLASSES if each._algorithm is parts.algorithm)
    key = cls._of(Protected.from_bytes(parts.raw, like=source))
    if parts.expanded is not None and not parts.expanded.equals(key._expanded):
        key.wipe()
        raise malformed("its expanded key is not the one that its seed gives")
    for public in parts.public_keys:
        if not any(map(public.equals, _encodings(key.public_key()))):
            key.wipe()
            raise malformed("its public key is not the one that its private key gives")
    return key


def _encodings(key: PublicKey) -> list[bytes]:
    compressed = [key.public_bytes("X962", "CompressedPoint")] if key._algorithm.curve else []
    return [key.public_bytes_raw(), *compressed]


def _public_key(der: Protected) -> PublicKey:
    algorithm, raw = reading.public_key(der)
    (cls,) = (each for each in _PUBLIC_CLASSES if each._algorithm is algorithm)
    return cls._of(raw)
