"""DER to the parts of a key: PKCS#8 (RFC 5958), SEC 1 (RFC 5915) and SPKI (RFC 5280)."""

from __future__ import annotations

from typing import NamedTuple

from ctpy import Protected
from ctpy.primitives._algorithms import ALGORITHMS, P256, Algorithm
from ctpy.primitives._key_files import pem
from ctpy.primitives._key_files.der import (
    BIT_STRING,
    EXPLICIT,
    IMPLICIT,
    INTEGER,
    OCTET_STRING,
    OID,
    SEQUENCE,
    VERSION_0,
    VERSION_1,
    Reader,
    malformed,
)

# The algorithms and curves that a message can call by name.
_UNSUPPORTED = {
    "1.2.840.113549.1.1.1": "RSA",
    "1.2.840.113549.1.1.10": "RSA-PSS",
    "1.2.840.113549.1.3.1": "Diffie-Hellman",
    "1.2.840.10040.4.1": "DSA",
    "1.3.101.111": "X448",
    "1.3.101.113": "Ed448",
    "1.3.132.0.10": "secp256k1",
    "1.3.132.0.33": "P-224",
    "1.3.132.0.34": "P-384",
    "1.3.132.0.35": "P-521",
    "2.16.840.1.101.3.4.4.1": "ML-KEM-512",
}


class PrivateParts(NamedTuple):
    algorithm: Algorithm
    raw: Protected
    # What the file repeats, which has to agree with `raw`.
    public_keys: list[Protected]
    expanded: Protected | None = None


def private_key(data: Protected) -> PrivateParts:
    info = _outermost(data)
    if info.has(SEQUENCE):
        info.take(SEQUENCE, "the algorithm")
        if info.has(OCTET_STRING):
            raise ValueError(pem.ENCRYPTED)
        if info.has(BIT_STRING):
            raise ValueError("the data is a public key, not a private one")
        raise ValueError("the data is not a private key: it may be a certificate")
    is_version_1 = info.skip(VERSION_1)
    if not is_version_1 and not info.skip(VERSION_0):
        raise malformed("its version is missing, or is neither 0 nor 1")
    if info.has(INTEGER):
        raise ValueError("the key is for RSA or DSA, which are not supported")
    if is_version_1 and info.has(OCTET_STRING):
        return _ec_private_key(info, names_curve=True)

    identifier = info.enter(SEQUENCE, "the algorithm")
    key = info.enter(OCTET_STRING, "the private key")  # so the algorithm ends before the secret
    parts = _unwrap(_algorithm(identifier), key)
    key.finish("the private key")
    if info.has(EXPLICIT + 0):
        info.take(EXPLICIT + 0, "the list of attributes")
    if is_version_1 and info.has(IMPLICIT + 1):
        parts.public_keys.append(_bits(info, IMPLICIT + 1))
    info.finish("the private key")
    return parts


def public_key(data: Protected) -> tuple[Algorithm, bytes]:
    info = _outermost(data)
    if info.skip(VERSION_0) or info.skip(VERSION_1):
        raise ValueError("the data is a private key, not a public one")
    if info.has(INTEGER):
        raise _unsupported("1.2.840.113549.1.1.1")
    identifier = info.enter(SEQUENCE, "the algorithm")
    if info.has(OCTET_STRING):
        raise ValueError("the data is an encrypted private key, not a public one")
    if info.has(SEQUENCE):
        raise ValueError("the data is not a public key: it may be a certificate")
    raw = _bits(info, BIT_STRING)
    info.finish("the public key")
    algorithm = _algorithm(identifier)
    if not algorithm.curve:  # whose points may be compressed
        _check_size(raw, algorithm.public_size, f"an {algorithm.name} public key")
    return algorithm, raw.reveal()


def _outermost(data: Protected) -> Reader:
    file = Reader(data)
    if file.is_done():
        raise ValueError("the key's data is empty")
    try:
        contents = file.enter(SEQUENCE, "its outer SEQUENCE")
        file.finish("its outer SEQUENCE")
    except ValueError:
        if pem.is_pem(data):
            raise ValueError("the data is PEM, not DER: use the load_pem function") from None
        raise
    return contents


def _algorithm(identifier: Reader) -> Algorithm:
    oid = identifier.take_oid("the algorithm's identifier")
    algorithm = next((each for each in ALGORITHMS if each.oid == oid), None)
    if algorithm is None:
        raise _unsupported(oid)
    if algorithm.curve:
        _check_curve(identifier)
    identifier.finish("the algorithm's identifier")
    return algorithm


def _check_curve(parameters: Reader) -> None:
    if not parameters.has(OID) and parameters.has(SEQUENCE):
        raise ValueError(
            "the key spells out its curve's parameters, which is not supported: "
            "convert it with `openssl pkey -ec_param_enc named_curve`"
        )
    curve = parameters.take_oid("the name of the curve")
    if curve != P256.curve:
        raise _unsupported(curve)


def _unsupported(oid: str) -> ValueError:
    name = _UNSUPPORTED.get(oid, f"the algorithm or curve {oid}")
    supported = ", ".join(each.name for each in ALGORITHMS)
    return ValueError(f"the key is for {name}, which is not supported. These are: {supported}")


def _unwrap(algorithm: Algorithm, key: Reader) -> PrivateParts:
    """What PKCS#8's OCTET STRING holds."""
    expanded = None
    if algorithm.layout == "sec1":
        inner = key.enter(SEQUENCE, "the EC private key")
        if not inner.skip(VERSION_1):
            raise malformed("the EC private key's version is missing, or is not 1")
        return _ec_private_key(inner, names_curve=False)
    if algorithm.layout == "octets":
        raw = key.take(OCTET_STRING, "the private key")
    elif key.has(SEQUENCE):
        both = key.enter(SEQUENCE, "the private key")
        raw = both.take(OCTET_STRING, "the seed")
        expanded = both.take(OCTET_STRING, "the expanded key")
        both.finish("the expanded key")
    elif key.has(OCTET_STRING):
        raise ValueError(f"the {algorithm.name} key has no seed, which is not supported")
    else:
        raw = key.take(IMPLICIT + 0, "the seed")
    _check_size(raw, algorithm.private_size, f"an {algorithm.name} private key")
    return PrivateParts(algorithm, raw, [], expanded)


def _ec_private_key(fields: Reader, *, names_curve: bool) -> PrivateParts:
    """The fields after the version. With `names_curve`, nothing around them has named it."""
    scalar = fields.take(OCTET_STRING, "the private key")
    if names_curve or fields.has(EXPLICIT + 0):
        parameters = fields.enter(EXPLICIT + 0, "the name of the curve")
        _check_curve(parameters)
        parameters.finish("the name of the curve")
    _check_size(scalar, P256.private_size, "a P256 private key")
    public_keys = []
    if fields.has(EXPLICIT + 1):
        public = fields.enter(EXPLICIT + 1, "the public key")
        public_keys.append(_bits(public, BIT_STRING))
        public.finish("the public key")
    fields.finish("the EC private key")
    return PrivateParts(P256, scalar, public_keys)


def _bits(fields: Reader, tag: int) -> Protected:
    """A public key, from a BIT STRING. Its first byte counts the bits that are unused."""
    contents = fields.take(tag, "the public key")
    if not contents[:1].equals(b"\0"):
        raise malformed("the public key is not a whole number of bytes")
    return contents[1:]


def _check_size(key: Protected, size: int, what: str) -> None:
    if len(key) != size:
        raise malformed(f"{what} has {size} bytes, not {len(key)}")
