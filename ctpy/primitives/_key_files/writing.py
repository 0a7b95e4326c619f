"""Keys to files, in just the bytes that `cryptography` writes."""

from __future__ import annotations

from collections.abc import Callable

from ctpy import Protected
from ctpy.primitives._algorithms import Algorithm
from ctpy.primitives._key_files import der, pem
from ctpy.primitives._key_files.der import (
    BIT_STRING,
    EXPLICIT,
    IMPLICIT,
    OCTET_STRING,
    SEQUENCE,
    VERSION_0,
    VERSION_1,
    element,
    secret_element,
)


def choice(value: object) -> str:
    """The name of a member of one of `cryptography`'s enumerations, which may be given itself."""
    if isinstance(value, str):
        return value
    if type(value).__name__ not in ("Encoding", "PrivateFormat", "PublicFormat"):
        raise TypeError(
            '`encoding` and `format` must each be a name, such as "PEM", or a member of '
            f"cryptography's enumeration, not {type(value).__name__}"
        )
    return str(value).rpartition(".")[2]


def public_file(algorithm: Algorithm, raw: bytes, encoding: str, format: str) -> bytes:
    _check(encoding, format, "SubjectPublicKeyInfo")
    info = element(SEQUENCE, _identifier(algorithm), element(BIT_STRING, b"\0", raw))
    return pem.write_public("PUBLIC KEY", info) if encoding == "PEM" else info


def private_file(
    algorithm: Algorithm, raw: Protected, public: Callable[[], bytes], encoding: str, format: str
) -> Protected:
    """`public` gives the raw public key, for the one layout that has it."""
    if algorithm.curve and format == "TraditionalOpenSSL":
        _check(encoding, format, format)
        curve = element(EXPLICIT + 0, der.oid(algorithm.curve))
        label, info = "EC PRIVATE KEY", _ec_private_key(raw, curve, public())
    else:
        _check(encoding, format, "PKCS8")
        if algorithm.layout == "sec1":
            key = _ec_private_key(raw, b"", public())
        else:
            key = secret_element(IMPLICIT + 0 if algorithm.layout == "seed" else OCTET_STRING, raw)
        wrapped = secret_element(OCTET_STRING, key)
        label = "PRIVATE KEY"
        info = secret_element(SEQUENCE, VERSION_0, _identifier(algorithm), wrapped)
    return pem.write(label, info) if encoding == "PEM" else info


def _check(encoding: str, format: str, supported: str) -> None:
    if encoding not in ("PEM", "DER") or format != supported:
        raise ValueError(
            f"this key cannot be written with the encoding {encoding} and the format {format}: "
            f"use PEM or DER with {supported}, or Raw with Raw"
        )


def _identifier(algorithm: Algorithm) -> bytes:
    parameters = der.oid(algorithm.curve) if algorithm.curve else b""
    return element(SEQUENCE, der.oid(algorithm.oid), parameters)


def _ec_private_key(scalar: Protected, curve: bytes, point: bytes) -> Protected:
    """RFC 5915, section 3."""
    public = element(EXPLICIT + 1, element(BIT_STRING, b"\0", point))
    return secret_element(SEQUENCE, VERSION_1, secret_element(OCTET_STRING, scalar), curve, public)
