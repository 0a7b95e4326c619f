"""The ChaCha20-Poly1305 AEAD of RFC 8439."""

from typing import Any, Literal, overload

import ctpy as ct
from ctpy import Bytes, Secret, u128
from ctpy.primitives import InvalidTag, _aead, _chacha, _keystream, _poly, _poly_lanes
from ctpy.primitives._aead import TAG
from ctpy.primitives._buffers import SecretBuffer
from ctpy.primitives._cryptography import counterpart
from ctpy.primitives._keystream import BLOCK, Stream

__all__ = ["ChaCha20Poly1305", "decrypt", "encrypt"]


@ct.jit(frozen=True)
def encrypt(key: Secret[Bytes[32]], nonce: Bytes[12], data: Secret[bytes], aad: bytes) -> bytes:
    """The ciphertext and then its tag. Never use a nonce twice with one key."""
    sealed = bytearray(len(data) + TAG)
    _seal(key, nonce, data, aad, sealed)
    return bytes(sealed)


@ct.jit(frozen=True)
def decrypt(key: Secret[Bytes[32]], nonce: Bytes[12], data: bytes, aad: bytes) -> bytes:
    """The plaintext, or `InvalidTag`."""
    length = _aead.length_before_tag(data)
    stream, h, r, s = _begin(key, nonce, length, aad)
    out, text = bytearray(length), memoryview(data)[:length]
    h = _keystream.xor_and_absorb(stream, out, text, h, r, encrypting=False, padded=True)
    if _aead.is_forged(_tag(h, r, s, aad, length), ct.load(u128, data, length)):
        raise InvalidTag  # which zeroes the result
    return bytes(out)


def _begin(key: Any, nonce: Any, length: int, aad: Any) -> tuple[Stream, int, int, int]:
    """The keystream for a message of this length, and Poly1305's h, r and s after `aad`."""
    if length > BLOCK * (_chacha.BLOCKS - 1):
        raise ValueError("`data` is too long for one nonce")
    # Block 0 is the one-time key. A few more come free with it, for the end of the message.
    free = _chacha.few_blocks() - 1
    stop = _keystream.batches_end(length, BLOCK * free)
    blocks = bytearray(BLOCK + _keystream.batch_bytes())
    _chacha.by_rows(key, nonce, [0] + [1 + stop // BLOCK + n for n in range(free)], blocks)
    r, s = _poly.split_key(blocks)
    stream = _chacha.stream(key, nonce, 1, stop, memoryview(blocks)[BLOCK:])
    return stream, _poly.absorb(0, r, aad, padded=True), r, s


def _tag(h: int, r: int, s: int, aad: Any, length: int) -> u128:
    return _poly.finish(_poly.times_r(h + (len(aad) | length << 64 | 1 << 128), r), s)


def _seal(key: Any, nonce: Any, data: Any, aad: Any, sealed: Any) -> None:
    stream, h, r, s = _begin(key, nonce, len(data), aad)
    out = memoryview(sealed)[: len(data)]
    h = _keystream.xor_and_absorb(stream, out, data, h, r, encrypting=True, padded=True)
    ct.store(sealed, len(data), _tag(h, r, s, aad, len(data)))


def _open(key: Any, nonce: Any, text: Any, tag: u128, aad: Any, out: Any) -> None:
    """Write nothing until the tag is known to be right."""
    stream, h, r, s = _begin(key, nonce, len(text), aad)
    h = _poly_lanes.absorb(h, r, text, padded=True)
    if _aead.is_forged(_tag(h, r, s, aad, len(text)), tag):
        raise InvalidTag
    _keystream.xor(stream, out, text)


@ct.jit(frozen=True)
def _encrypt_into(key: Bytes[32], nonce: Bytes[12], data: bytes, aad: bytes, buf: bytearray) -> int:
    _aead.check_buffer(buf, len(data) + TAG)
    _seal(key, nonce, data, aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _decrypt_into(key: Bytes[32], nonce: Bytes[12], data: bytes, aad: bytes, buf: bytearray) -> int:
    length = _aead.length_before_tag(data)
    _aead.check_buffer(buf, length)
    _open(key, nonce, memoryview(data)[:length], ct.load(u128, data, length), aad, buf)
    return length


@ct.jit(frozen=True)
def _encrypt_in_place(key: Bytes[32], nonce: Bytes[12], aad: bytes, buf: bytearray) -> int:
    _seal(key, nonce, memoryview(buf)[: _aead.length_before_tag(buf)], aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _decrypt_in_place(
    key: Bytes[32], nonce: Bytes[12], tag: Bytes[16], aad: bytes, buf: bytearray
) -> int:
    _open(key, nonce, buf, ct.load(u128, tag), aad, buf)
    return len(buf)


_FUNCTIONS = _aead.Functions(
    encrypt, decrypt, _encrypt_into, _decrypt_into, _encrypt_in_place, _decrypt_in_place
)


class ChaCha20Poly1305(_aead.Aead):
    """Stands in for `cryptography`'s class. The key, bytes or a `Protected`, is copied."""

    __slots__ = ()
    _functions = _FUNCTIONS
    _counterpart = counterpart("hazmat.primitives.ciphers.aead.ChaCha20Poly1305")

    def __init__(self, key: SecretBuffer) -> None:
        self._key = ct.Protected.from_bytes(_aead.checked_key(key, (32,)), like=key)

    @overload
    @staticmethod
    def generate_key(*, protected: Literal[False] = False) -> bytes: ...
    @overload
    @staticmethod
    def generate_key(*, protected: Literal[True]) -> ct.Protected: ...
    @staticmethod
    def generate_key(*, protected: bool = False) -> bytes | ct.Protected:
        """A new key. Unless it is `protected`, nothing guards or wipes it."""
        return _aead.random_key(32, protected)
