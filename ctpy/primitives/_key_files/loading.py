"""The `load_*` functions, with `cryptography`'s arguments."""

from __future__ import annotations

from typing import Any

from ctpy import Protected
from ctpy.primitives._buffers import SecretBuffer, secret_view
from ctpy.primitives._key_files import key_classes, pem, reading
from ctpy.primitives._key_files.der import malformed
from ctpy.primitives._keys import PrivateKey, PublicKey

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
    cls = key_classes.private_class(parts.algorithm)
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
    return key_classes.public_class(algorithm)._of(raw)
