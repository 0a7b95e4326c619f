"""AES-GCM (SP 800-38D), with keys of 16, 24 or 32 bytes, any nonce, and a 16-byte tag."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, overload

import ctpy as ct
from ctpy import Vec, u8, u64, u128
from ctpy.primitives import InvalidTag, _aes, _ghash
from ctpy.primitives._aead import (
    TAG,
    Aead,
    Functions,
    check_buffer,
    checked_key,
    is_forged,
    length_before_tag,
    random_key,
)
from ctpy.primitives._aes import Block, Counters
from ctpy.primitives._buffers import Data, SecretBuffer, Writable
from ctpy.primitives._cryptography import counterpart
from ctpy.primitives._ghash import Element

__all__ = ["AESGCM", "decrypt", "encrypt"]

_KEY_LENGTHS = (16, 24, 32)
_LONGEST = 2**36 - 32  # past this, the counter would come round again
_HASHING_ROUNDS = (1, 6)  # measured to be better than a vector in each round
_TABLES = _ghash.TABLE_SIZE + _aes.SCHEDULE_SIZE


class _Keys(NamedTuple):
    cipher: _aes.Key
    table: _ghash.Table


def _keys(tables: Data, key_length: int) -> _Keys:
    if not (16 <= key_length <= 32 and key_length % 8 == 0):
        raise ValueError(f"`key` must have length 16 or 24 or 32, not {key_length}")
    view = memoryview(tables)
    return _Keys(_aes.Key(view[_ghash.TABLE_SIZE : _TABLES], key_length), view[: _ghash.TABLE_SIZE])


def _expand(key: Data, tables: Writable, longest: int = _LONGEST) -> _Keys:
    keys = _keys(tables, len(key))
    _aes.expand(key, keys.cipher)
    _ghash.prepare(_aes.encrypt(keys.cipher, Block(0)), keys.table, longest)
    return keys


def _lengths(first: int, second: int) -> Block:
    return _ghash.to_block(Element([u64(second) << 3, u64(first) << 3]))


def _first_counter(keys: _Keys, nonce: Data, length: int) -> Block:
    """J0 (7.1, step 2), for a message of this length."""
    if length > _LONGEST:
        raise ValueError("AES-GCM takes at most 2**36 - 32 bytes under one nonce")
    if len(nonce) == 12:
        words = [ct.load(ct.u32, nonce, at) for at in (0, 4, 8)]
        return ct.bitcast(Block, Vec[ct.u32, 4]([*words, 1 << 24]))
    if len(nonce) == 0:
        raise ValueError("`nonce` must not be empty")
    digest = Element(0)
    for at in range(0, len(nonce) + 16, 16):
        block = _ghash.load_padded(16, nonce, at) if at < len(nonce) else _lengths(0, len(nonce))
        digest = _ghash.absorb_block(digest, keys.table, block)
    return _ghash.to_block(digest)


def _counters(first: Block, nonce: Data) -> Counters:
    width, stride = _ghash.shape()
    # Where there are no strides, AES is the portable one, which does best on eight blocks.
    return _aes.counters_after(first, width if stride > width else 128, len(nonce) == 12)


def _tag(keys: _Keys, first: Block, digest: Element, aad_length: int, length: int) -> Block:
    mask = _aes.encrypt(keys.cipher, first)
    digest = _ghash.absorb_block(digest, keys.table, _lengths(aad_length, length))
    return _ghash.to_block(digest) ^ mask


def _xor_stride(
    keys: _Keys,
    counters: Counters,
    source: Data,
    target: memoryview,
    at: int,
    beside: Callable[[int], None],
) -> Counters:
    """GCTR (6.5) on one stride. Gives the next counters."""
    width, stride = _ghash.shape()
    assert at + stride <= len(target)  # once, so that no check splits the rounds
    blocks = _aes.whitened(keys.cipher, counters, stride // width)
    for i, keystream in ct.unroll(enumerate(_aes.encrypt_many(keys.cipher, blocks, beside))):
        here = at + i * width
        ct.store(target, here, keystream ^ ct.load(Vec[u8, width], source, here))
    return counters.after(stride // width)


def _xor_rest(
    keys: _Keys, counters: Counters, source: Data, target: memoryview, start: int
) -> None:
    """GCTR a vector at a time."""
    width = 4 * len(counters.lanes)
    for at in range(start, len(source), width):
        keystream = _aes.encrypt(keys.cipher, counters.blocks())
        counters = counters.after(1)
        result = keystream ^ _ghash.load_padded(width, source, at)
        if at + width <= len(source):
            ct.store(target, at, result)
        else:
            last, left = bytearray(width), len(source) - at
            ct.store(last, 0, result)
            target[at : at + left] = memoryview(last)[:left]


def _xor_and_hash(
    keys: _Keys, counters: Counters, digest: Element, source: Data, target: memoryview, at: int
) -> tuple[Counters, Element]:
    """Encrypt one stride, and between its rounds hash the stride before it."""
    width, stride = _ghash.shape()
    total = _ghash.begin(digest, width)

    def hash_half(number: int) -> None:
        nonlocal total
        if number in _HASHING_ROUNDS:
            start = _HASHING_ROUNDS.index(number) * stride // 2
            for offset in ct.unroll(range(start, start + stride // 2, width)):
                ciphertext = ct.load(Vec[u8, width], target, at - stride + offset)
                total = _ghash.add(total, keys.table, ciphertext, stride - offset)

    counters = _xor_stride(keys, counters, source, target, at, hash_half)
    return counters, _ghash.end(total)


def _seal(keys: _Keys, nonce: Data, source: Data, aad: Data, sealed: Writable) -> None:
    """GCM-AE (7.1). `source` may be the start of `sealed`, which gets the ciphertext and tag."""
    (width, stride), length = _ghash.shape(), len(source)
    target = memoryview(sealed)[:length]
    first = _first_counter(keys, nonce, length)
    counters = _counters(first, nonce)
    digest = _ghash.absorb(Element(0), keys.table, aad)
    done = hashed = 0
    if stride > width and length >= stride:
        counters = _xor_stride(keys, counters, source, target, 0, lambda _: None)
        for at in range(stride, length - stride + 1, stride):
            counters, digest = _xor_and_hash(keys, counters, digest, source, target, at)
        done = length - length % stride
        hashed = done - stride
    _xor_rest(keys, counters, source, target, done)
    digest = _ghash.absorb(digest, keys.table, target[hashed:])
    ct.store(sealed, length, _tag(keys, first, digest, len(aad), length))


def _open(keys: _Keys, nonce: Data, data: Data, tag: u128, aad: Data, opened: Writable) -> None:
    """GCM-AD (7.2). Nothing is decrypted, or written, unless the tag is right."""
    (width, stride), length = _ghash.shape(), len(opened)
    source, target = memoryview(data)[:length], memoryview(opened)
    first = _first_counter(keys, nonce, length)
    digest = _ghash.absorb(Element(0), keys.table, aad)
    digest = _ghash.absorb(digest, keys.table, source)
    expected = bytearray(TAG)
    ct.store(expected, 0, _tag(keys, first, digest, len(aad), length))
    if is_forged(ct.load(u128, expected), tag):
        raise InvalidTag
    counters, done = _counters(first, nonce), 0
    if stride > width:
        for at in range(0, length - stride + 1, stride):
            counters = _xor_stride(keys, counters, source, target, at, lambda _: None)
        done = length - length % stride
    _xor_rest(keys, counters, source, target, done)


def _sealed(keys: _Keys, nonce: Data, data: Data, aad: Data) -> bytes:
    result = bytearray(len(data) + TAG)
    _seal(keys, nonce, data, aad, result)
    return result  # type: ignore[return-value]  # the caller gets bytes


def _opened(keys: _Keys, nonce: Data, data: Data, aad: Data) -> bytes:
    result = bytearray(length_before_tag(data))
    _open(keys, nonce, data, ct.load(u128, data, len(result)), aad, result)
    return result  # type: ignore[return-value]  # the caller gets bytes


@ct.jit(frozen=True)
def encrypt(key: bytes, nonce: bytes, data: bytes, aad: bytes) -> bytes:
    """The ciphertext and then its tag. Never use a nonce twice with one key."""
    keys = _expand(key, bytearray(_TABLES), max(len(data), len(aad)))
    return _sealed(keys, nonce, data, aad)


@ct.jit(frozen=True)
def decrypt(key: bytes, nonce: bytes, data: bytes, aad: bytes) -> bytes:
    """The plaintext, or `InvalidTag`."""
    keys = _expand(key, bytearray(_TABLES), max(len(data) - TAG, len(aad)))
    return _opened(keys, nonce, data, aad)


# An expanded key is its tables and then the key, so that its length gives the number of rounds.


def _expanded(key: Data) -> _Keys:
    return _keys(key, len(key) - _TABLES)


@ct.jit(frozen=True)
def _encrypt(key: bytes, nonce: bytes, data: bytes, aad: bytes) -> bytes:
    return _sealed(_expanded(key), nonce, data, aad)


@ct.jit(frozen=True)
def _decrypt(key: bytes, nonce: bytes, data: bytes, aad: bytes) -> bytes:
    return _opened(_expanded(key), nonce, data, aad)


@ct.jit(frozen=True)
def _encrypt_into(key: bytes, nonce: bytes, data: bytes, aad: bytes, buf: bytearray) -> int:
    check_buffer(buf, len(data) + TAG)
    _seal(_expanded(key), nonce, data, aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _decrypt_into(key: bytes, nonce: bytes, data: bytes, aad: bytes, buf: bytearray) -> int:
    check_buffer(buf, length_before_tag(data))
    _open(_expanded(key), nonce, data, ct.load(u128, data, len(buf)), aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _encrypt_in_place(key: bytes, nonce: bytes, aad: bytes, buf: bytearray) -> int:
    _seal(_expanded(key), nonce, memoryview(buf)[: length_before_tag(buf)], aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _decrypt_in_place(key: bytes, nonce: bytes, tag: bytes, aad: bytes, buf: bytearray) -> int:
    _open(_expanded(key), nonce, buf, ct.load(u128, tag), aad, buf)
    return len(buf)


@ct.jit(frozen=True)
def _expand_into(key: bytes, expanded: bytearray) -> None:
    check_buffer(expanded, _TABLES + len(key))
    memoryview(expanded)[_TABLES:] = key
    _expand(key, expanded)


_FUNCTIONS = Functions(
    _encrypt, _decrypt, _encrypt_into, _decrypt_into, _encrypt_in_place, _decrypt_in_place
)


class AESGCM(Aead):
    """Stands in for `cryptography`'s class. The expanded key is kept in protected memory."""

    __slots__ = ()
    _functions = _FUNCTIONS
    _counterpart = counterpart("hazmat.primitives.ciphers.aead.AESGCM")

    def __init__(self, key: SecretBuffer) -> None:
        raw = checked_key(key, _KEY_LENGTHS)
        self._key = ct.Protected.zeros(_TABLES + len(raw), like=raw)
        _expand_into.__call__(raw, self._key)

    @overload
    @classmethod
    def generate_key(cls, bit_length: int, *, protected: Literal[False] = False) -> bytes: ...
    @overload
    @classmethod
    def generate_key(cls, bit_length: int, *, protected: Literal[True]) -> ct.Protected: ...
    @classmethod
    def generate_key(cls, bit_length: int, *, protected: bool = False) -> bytes | ct.Protected:
        """A new key. Unless it is `protected`, nothing guards or wipes it."""
        if bit_length not in (128, 192, 256):
            raise ValueError("`bit_length` must be 128, 192 or 256")
        return random_key(bit_length // 8, protected)

    def __protected__(self, length: int | None) -> ct.Protected:
        return self._key[_TABLES:]
