"""HMAC (RFC 2104) over SHA-2, with the key's two blocks hashed once for any number of messages."""

from __future__ import annotations

from typing import NamedTuple

import ctpy as ct
from ctpy import u32
from ctpy.primitives import _sha2
from ctpy.primitives._buffers import Data


class Hash(NamedTuple):
    variant: _sha2.Variant
    digest_size: int
    block_size: int


SHA256 = Hash(_sha2.SHA256, 32, 64)
SHA384 = Hash(_sha2.SHA384, 48, 128)
SHA512 = Hash(_sha2.SHA512, 64, 128)


class Hmac:
    """HMAC under one key."""

    def __init__(self, hash: Hash, key: Data) -> None:
        self._hash = hash
        padded = bytearray(hash.block_size)
        if len(key) > hash.block_size:
            padded[: hash.digest_size] = self._digest(hash.variant.initial, 0, key)
        else:
            memoryview(padded)[: len(key)] = key
        self._inner, self._outer = self._state_after(padded, 0x36), self._state_after(padded, 0x5C)

    def tag(self, message: Data) -> bytes:
        block_size = self._hash.block_size
        return self._digest(self._outer, block_size, self._digest(self._inner, block_size, message))

    def _state_after(self, padded: bytearray, pad: int) -> bytearray:
        state, block = bytearray(self._hash.variant.initial), bytearray(len(padded))
        piece, step = _sha2.widest(u32, 4)
        for at in range(0, len(padded), step):
            ct.store(block, at, ct.load(piece, padded, at) ^ pad * 0x01010101)
        _sha2.compress(self._hash.variant, state, block)
        return state

    def _digest(self, state: Data, before: int, message: Data) -> bytes:
        digest = _sha2.digest_from(self._hash.variant, bytearray(state), before, message)
        return bytes(digest[: self._hash.digest_size])
