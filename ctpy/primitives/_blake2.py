"""BLAKE2b and BLAKE2s (RFC 7693). A state is eight little-endian words, as the digest is."""

from __future__ import annotations

from typing import NamedTuple

import ctpy as ct
from ctpy import u32, u64
from ctpy.primitives import _sha2


class Variant(NamedTuple):
    word: type[int]
    size: int  # of a word, in bytes; the state has 8 and a block 16
    rounds: int
    rotations: tuple[int, int, int, int]
    iv: bytes


BLAKE2B = Variant(u64, 8, 12, (32, 24, 16, 63), _sha2.SHA512.initial)
BLAKE2S = Variant(u32, 4, 10, (16, 12, 8, 7), _sha2.SHA256.initial)

_SIGMA = (
    (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
    (14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3),
    (11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4),
    (7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8),
    (9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13),
    (2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9),
    (12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11),
    (13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10),
    (6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5),
    (10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0),
)
_COLUMNS = ((0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15))
_DIAGONALS = ((0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14))


def _words(variant: Variant, data: bytes | bytearray | memoryview, count: int) -> list[int]:
    return [ct.load(variant.word, data, variant.size * i) for i in ct.unroll(range(count))]


def _mix(variant: Variant, v: list[int], places: tuple[int, ...], x: int, y: int) -> None:
    """G (3.1)."""
    (i, j, k, m), (r1, r2, r3, r4) = places, variant.rotations
    a = v[i] + x + v[j]
    d = ct.rotr(v[m] ^ a, r1)
    c = v[k] + d
    b = ct.rotr(v[j] ^ c, r2)
    a = a + y + b
    d = ct.rotr(d ^ a, r3)
    c = c + d
    v[i], v[j], v[k], v[m] = a, ct.rotr(b ^ c, r4), c, d


def _compress_block(
    variant: Variant, state: bytearray, block: memoryview, length: int, last: int, last_node: int
) -> None:
    """F (3.2). `length` counts this block's bytes too, and each flag is 0 or 1."""
    m = _words(variant, block, 16)
    v = _words(variant, state, 8) + _words(variant, variant.iv, 8)
    v[12] ^= length
    v[13] ^= length >> 8 * variant.size
    v[14] ^= -last
    v[15] ^= -last_node
    for number in ct.unroll(range(variant.rounds)):
        s = _SIGMA[number % 10]
        for i, places in ct.unroll(enumerate(_COLUMNS + _DIAGONALS)):
            _mix(variant, v, places, m[s[2 * i]], m[s[2 * i + 1]])
    for i, h in ct.unroll(enumerate(_words(variant, state, 8))):
        ct.store(state, variant.size * i, h ^ v[i] ^ v[i + 8])


def initial(variant: Variant, parameters: bytes | bytearray) -> bytearray:
    """The state for a parameter block (2.5)."""
    state = bytearray(variant.iv)
    for i, word in enumerate(_words(variant, parameters, 8)):
        ct.store(state, variant.size * i, ct.load(variant.word, state, variant.size * i) ^ word)
    return state


def compress(variant: Variant, state: bytearray, blocks: memoryview, before: int) -> None:
    """Take in every whole block. They follow `before` bytes, and must not end the message."""
    block = 16 * variant.size
    for at in range(0, len(blocks) - block + 1, block):
        _compress_block(variant, state, blocks[at : at + block], before + at + block, 0, 0)


def finish(
    variant: Variant, state: bytearray, rest: memoryview, length: int, last_node: bool
) -> bytearray:
    """Take in the last block of a message of this length. Only an empty message has no `rest`."""
    block = memoryview(bytearray(16 * variant.size))
    block[: len(rest)] = rest
    _compress_block(variant, state, block, length, 1, last_node)
    return state
