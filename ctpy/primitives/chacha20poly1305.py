"""The ChaCha20-Poly1305 AEAD of RFC 8439."""

from typing import Literal, overload

import ctpy as ct
from ctpy import Bytes, Secret, u128
from ctpy.primitives import InvalidTag, _aead, _chacha, _keystream, _poly, _poly_lanes
from ctpy.primitives._aead import TAG
from ctpy.primitives._buffers import Data, SecretBuffer, Writable
from ctpy.primitives._cryptography import counterpart
from ctpy.primitives._keystream import BLOCK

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
    out, ciphertext = bytearray(length), memoryview(data)[:length]
    expected = _xor_and_tag(key, nonce, out, ciphertext, aad, encrypting=False)
    if _aead.is_forged(expected, ct.load(u128, data, length)):
        raise InvalidTag  # which zeroes the result
    return bytes(out)


def _check_length(length: int) -> None:
    if length > BLOCK * (_chacha.BLOCKS - 1):
        raise ValueError("`data` is too long for one nonce")


def _tag(h: int, r: int, s: int, aad: Data, length: int) -> u128:
    return _poly.finish(_poly.times_r(h + (len(aad) | length << 64 | 1 << 128), r), s)


def _xor_and_tag(
    key: Bytes[32], nonce: Bytes[12], out: Writable, data: Data, aad: Data, *, encrypting: bool
) -> u128:
    """Section 2.8 in one pass. Block 0 is Poly1305's key, and the data's keystream follows it."""
    _check_length(len(data))
    blocks = bytearray(BLOCK + _keystream.batch_bytes())
    stream = _chacha.stream(key, nonce, 1, len(data), memoryview(blocks)[BLOCK:])
    if len(data) <= BLOCK * (_chacha.few_blocks() - 1):
        _chacha.short_keystream(key, nonce, 0, BLOCK + len(data), blocks)
    else:
        _keystream.xor_first_batch(stream, out, data, blocks)
    r, s = _poly.split_key(blocks)
    h = _poly.absorb(0, r, aad, padded=True)
    h = _keystream.xor_and_absorb(stream, out, data, h, r, out if encrypting else data, padded=True)
    return _tag(h, r, s, aad, len(data))


def _seal(key: Bytes[32], nonce: Bytes[12], data: Data, aad: Data, sealed: Writable) -> None:
    out = memoryview(sealed)[: len(data)]
    ct.store(sealed, len(data), _xor_and_tag(key, nonce, out, data, aad, encrypting=True))


def _open(
    key: Bytes[32], nonce: Bytes[12], ciphertext: Data, tag: u128, aad: Data, out: Writable
) -> None:
    """In two passes, so as to write nothing until the tag is known to be right."""
    _check_length(len(ciphertext))
    free = _chacha.few_blocks() - 1  # come with block 0, for the end of the message
    stop = _keystream.batches_end(len(ciphertext), BLOCK * free)
    blocks = bytearray(BLOCK + _keystream.batch_bytes())
    _chacha.by_rows(key, nonce, [0] + [1 + stop // BLOCK + n for n in range(free)], blocks)
    r, s = _poly.split_key(blocks)
    h = _poly_lanes.absorb(_poly.absorb(0, r, aad, padded=True), r, ciphertext, padded=True)
    if _aead.is_forged(_tag(h, r, s, aad, len(ciphertext)), tag):
        raise InvalidTag
    _keystream.xor(_chacha.stream(key, nonce, 1, stop, memoryview(blocks)[BLOCK:]), out, ciphertext)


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
