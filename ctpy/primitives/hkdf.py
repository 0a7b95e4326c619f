"""HKDF (RFC 5869) with SHA-2. Its first step alone, extraction, is `hmac.sha256(salt, key)`."""

import ctpy as ct
from ctpy import Public, Secret
from ctpy.primitives._buffers import Data
from ctpy.primitives._hmac import SHA256, SHA384, SHA512, Hash, Hmac

__all__ = [
    "sha256", "sha256_expand", "sha256_into", "sha384", "sha384_expand", "sha384_into", "sha512",
    "sha512_expand", "sha512_into",
]  # fmt: skip

_MOST_BLOCKS = 255  # that one byte can count


def _extract(hash: Hash, salt: Data, key: Data) -> bytes:
    """Section 2.2. HMAC pads its key with zeros, so an empty salt is the standard's default."""
    return Hmac(hash, salt).tag(key)


def _expand_into(hash: Hash, prk: Data, info: Data, out: bytearray) -> None:
    """Section 2.3: block i is the tag of the block before it, `info` and i."""
    size, keyed = hash.digest_size, Hmac(hash, prk)
    message = memoryview(bytearray(size + len(info) + 1))
    message[size : size + len(info)] = info
    for at in range(0, len(out), size):
        message[size + len(info)] = at // size + 1 & 0xFF
        start = 0 if at else size  # the first block has none before it
        message[:size] = keyed.tag(message[start:])
        taken = min(len(out) - at, size)
        memoryview(out)[at : at + taken] = message[:taken]


def _expand(hash: Hash, prk: Data, info: Data, length: int) -> bytes:
    most = _MOST_BLOCKS * hash.digest_size
    if not 0 <= length <= most:
        raise ValueError(f"`length` must be from 0 to {most}")
    out = bytearray(min(length, most))  # the caller makes this much room, before the check
    _expand_into(hash, prk, info, out)
    return bytes(out)


def _derive_into(hash: Hash, key: Data, salt: Data, info: Data, out: bytearray) -> None:
    if len(out) > _MOST_BLOCKS * hash.digest_size:
        raise ValueError(f"`out` must have at most {_MOST_BLOCKS * hash.digest_size} bytes")
    _expand_into(hash, _extract(hash, salt, key), info, out)


@ct.jit(frozen=True)
def sha256(key: Secret[bytes], salt: bytes, info: bytes, length: Public[int]) -> bytes:
    """`length` bytes of HKDF-SHA-256."""
    return _expand(SHA256, _extract(SHA256, salt, key), info, length)


@ct.jit(frozen=True)
def sha256_into(key: Secret[bytes], salt: bytes, info: bytes, out: bytearray) -> None:
    """Fill `out`, which may be a `Protected`, with HKDF-SHA-256."""
    _derive_into(SHA256, key, salt, info, out)


@ct.jit(frozen=True)
def sha256_expand(prk: Secret[bytes], info: bytes, length: Public[int]) -> bytes:
    """The second step alone, from a key that is already uniformly random."""
    return _expand(SHA256, prk, info, length)


@ct.jit(frozen=True)
def sha384(key: Secret[bytes], salt: bytes, info: bytes, length: Public[int]) -> bytes:
    """`length` bytes of HKDF-SHA-384."""
    return _expand(SHA384, _extract(SHA384, salt, key), info, length)


@ct.jit(frozen=True)
def sha384_into(key: Secret[bytes], salt: bytes, info: bytes, out: bytearray) -> None:
    """Fill `out`, which may be a `Protected`, with HKDF-SHA-384."""
    _derive_into(SHA384, key, salt, info, out)


@ct.jit(frozen=True)
def sha384_expand(prk: Secret[bytes], info: bytes, length: Public[int]) -> bytes:
    """The second step alone, from a key that is already uniformly random."""
    return _expand(SHA384, prk, info, length)


@ct.jit(frozen=True)
def sha512(key: Secret[bytes], salt: bytes, info: bytes, length: Public[int]) -> bytes:
    """`length` bytes of HKDF-SHA-512."""
    return _expand(SHA512, _extract(SHA512, salt, key), info, length)


@ct.jit(frozen=True)
def sha512_into(key: Secret[bytes], salt: bytes, info: bytes, out: bytearray) -> None:
    """Fill `out`, which may be a `Protected`, with HKDF-SHA-512."""
    _derive_into(SHA512, key, salt, info, out)


@ct.jit(frozen=True)
def sha512_expand(prk: Secret[bytes], info: bytes, length: Public[int]) -> bytes:
    """The second step alone, from a key that is already uniformly random."""
    return _expand(SHA512, prk, info, length)
