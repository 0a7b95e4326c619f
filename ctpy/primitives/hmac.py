"""HMAC (RFC 2104) with SHA-2. The key and the message are secret, and their lengths public."""

import ctpy as ct
from ctpy import Bytes, Secret
from ctpy.primitives._hmac import SHA256, SHA384, SHA512, Hmac
from ctpy.primitives._results import returns_bytes

__all__ = ["sha256", "sha384", "sha512"]


@returns_bytes
@ct.jit(frozen=True)
def sha256(key: Secret[bytes], message: bytes) -> Bytes[32]:
    """The HMAC-SHA-256 tag."""
    return Hmac(SHA256, key).tag(message)


@returns_bytes
@ct.jit(frozen=True)
def sha384(key: Secret[bytes], message: bytes) -> Bytes[48]:
    """The HMAC-SHA-384 tag."""
    return Hmac(SHA384, key).tag(message)


@returns_bytes
@ct.jit(frozen=True)
def sha512(key: Secret[bytes], message: bytes) -> Bytes[64]:
    """The HMAC-SHA-512 tag."""
    return Hmac(SHA512, key).tag(message)
