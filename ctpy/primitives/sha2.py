"""SHA-256 and SHA-512 (FIPS 180-4). The message is secret, and its length is public."""

from __future__ import annotations

import ctpy as ct
from ctpy import Bytes, Public, u64
from ctpy.primitives import _sha2
from ctpy.primitives._hash import Hash, Step
from ctpy.primitives._results import returns_bytes

__all__ = ["SHA256", "SHA512", "sha256", "sha512"]


def _hash(variant: _sha2.Variant, message: bytes) -> bytearray:
    return _sha2.digest_from(variant, bytearray(variant.initial), 0, message)


@returns_bytes
@ct.jit(frozen=True)
def sha256(message: bytes) -> Bytes[32]:
    """The SHA-256 digest."""
    return _hash(_sha2.SHA256, message)


@returns_bytes
@ct.jit(frozen=True)
def sha512(message: bytes) -> Bytes[64]:
    """The SHA-512 digest."""
    return _hash(_sha2.SHA512, message)


def _incremental(variant: _sha2.Variant) -> tuple[Step, Step]:
    """A hash object's functions. Its memory is the state, then the block that is being filled."""
    digest_size, block = 8 * variant.size, 16 * variant.size

    @ct.jit(frozen=True)
    def absorb(memory: Bytes[digest_size + block], length: Public[u64], data: bytes) -> None:
        state, pending = memoryview(memory)[:digest_size], memoryview(memory)[digest_size:]
        rest, held = memoryview(data), int(length) % block
        taken = min(-held % block, len(rest))
        pending[held : held + taken] = rest[:taken]
        if held + taken == block:
            _sha2.compress(variant, state, pending)
        rest = rest[taken:]
        _sha2.compress(variant, state, rest)
        left = len(rest) % block
        pending[:left] = rest[len(rest) - left :]

    @ct.jit(frozen=True)
    def finish(
        memory: Bytes[digest_size + block], length: Public[u64], out: Bytes[digest_size]
    ) -> None:
        rest = memoryview(memory)[digest_size:][: int(length) % block]
        out[:] = _sha2.finish(variant, bytearray(memory[:digest_size]), rest, int(length))

    return staticmethod(absorb), staticmethod(finish)


class SHA256(Hash):
    """SHA-256 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, digest_size, block_size = "sha256", 32, 64
    _initial = _sha2.SHA256.initial + bytes(block_size)
    _absorb, _finish = _incremental(_sha2.SHA256)
    _at_once = staticmethod(sha256)


class SHA512(Hash):
    """SHA-512 of data that comes in pieces, with `hashlib`'s methods."""

    __slots__ = ()
    name, digest_size, block_size = "sha512", 64, 128
    _initial = _sha2.SHA512.initial + bytes(block_size)
    _absorb, _finish = _incremental(_sha2.SHA512)
    _at_once = staticmethod(sha512)
