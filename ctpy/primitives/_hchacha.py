"""HChaCha20, which makes a new key from a key and the start of a long nonce."""

from __future__ import annotations

from typing import TypeAlias

import ctpy as ct
from ctpy import Bytes, Vec, u32

_Row: TypeAlias = Vec[u32, 4]
_CONSTANT = b"expand 32-byte k"


def _turned(row: _Row, places: int) -> _Row:
    return ct.shuffle(row, [(lane + places) % 4 for lane in range(4)])


def hchacha20(key: Bytes[32], nonce: Bytes[16]) -> Bytes[32]:
    """The first and last rows after ChaCha's twenty rounds, without the final addition."""
    a, d = ct.load(_Row, _CONSTANT), ct.load(_Row, nonce)
    b, c = ct.load(_Row, key, 0), ct.load(_Row, key, 16)
    for _ in range(10):
        for way in ct.unroll((1, -1)):  # from columns to diagonals, and back
            for first, second in ((16, 12), (8, 7)):
                a += b
                d = ct.rotl(d ^ a, first)
                c += d
                b = ct.rotl(b ^ c, second)
            # Row b is the last to be ready, so the others turn.
            a, c, d = _turned(a, -way), _turned(c, way), _turned(d, 2)
    subkey = bytearray(32)
    ct.store(subkey, 0, a)
    ct.store(subkey, 16, d)
    return subkey
