"""MD5 (RFC 1321). A state is the words A, B, C and D, little-endian."""

from __future__ import annotations

import math

import ctpy as ct
from ctpy import u32

INITIAL = bytes.fromhex("01234567 89abcdef fedcba98 76543210")

_SINES = tuple(int(2**32 * abs(math.sin(i))) for i in range(1, 65))
_SHIFTS = ((7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21))
# The word of the block that each step takes.
_ORDER = tuple(
    (first + stride * i) % 16
    for first, stride in ((0, 1), (1, 5), (5, 3), (0, 7))
    for i in range(16)
)


def _auxiliary(number: int, x: u32, y: u32, z: u32) -> u32:
    """F, G, H or I (3.4), by the number of the round."""
    if number == 0:
        return z ^ x & (y ^ z)
    if number == 1:
        return y & ~z | x & z
    if number == 2:
        return y ^ z ^ x
    return y ^ (x | ~z)


def compress(state: bytearray, blocks: memoryview) -> None:
    """Take every whole block of `blocks` into `state`."""
    for at in range(0, len(blocks) - 63, 64):
        a, b, c, d = [ct.load(u32, state, 4 * i) for i in range(4)]
        for step in ct.unroll(range(64)):
            word = ct.load(u32, blocks, at + 4 * _ORDER[step])
            total = a + word + _SINES[step] + _auxiliary(step // 16, b, c, d)
            a, b, c, d = d, b + ct.rotl(total, _SHIFTS[step // 16][step % 4]), b, c
        for i, word in enumerate((a, b, c, d)):
            ct.store(state, 4 * i, ct.load(u32, state, 4 * i) + word)
