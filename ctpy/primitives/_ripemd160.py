"""RIPEMD-160 (Dobbertin, Bosselaers and Preneel). A state is five little-endian words."""

from __future__ import annotations

import ctpy as ct
from ctpy import u32

INITIAL = bytes.fromhex("01234567 89abcdef fedcba98 76543210 f0e1d2c3")

_RHO = (7, 4, 13, 1, 10, 6, 15, 3, 12, 0, 9, 5, 2, 14, 11, 8)
_PI = tuple((9 * i + 5) % 16 for i in range(16))
# By the round, and the word of the block.
_SHIFTS = (
    (11, 14, 15, 12, 5, 8, 7, 9, 11, 13, 14, 15, 6, 7, 9, 8),
    (12, 13, 11, 15, 6, 9, 9, 7, 12, 15, 11, 13, 7, 8, 7, 7),
    (13, 15, 14, 11, 7, 7, 6, 8, 13, 14, 13, 12, 5, 5, 6, 9),
    (14, 11, 12, 14, 8, 6, 5, 5, 15, 12, 15, 14, 9, 9, 8, 6),
    (15, 12, 13, 13, 9, 5, 8, 6, 14, 11, 12, 11, 8, 6, 5, 5),
)
# Each round's Boolean function and constant.
_LEFT = ((1, 0), (2, 0x5A827999), (3, 0x6ED9EBA1), (4, 0x8F1BBCDC), (5, 0xA953FD4E))
_RIGHT = ((5, 0x50A28BE6), (4, 0x5C4DD124), (3, 0x6D703EF3), (2, 0x7A6D76E9), (1, 0))


def _boolean(number: int, x: u32, y: u32, z: u32) -> u32:
    if number == 1:
        return x ^ y ^ z
    if number == 2:
        return x & y | ~x & z
    if number == 3:
        return (x | ~y) ^ z
    if number == 4:
        return x & z | y & ~z
    return x ^ (y | ~z)


def _line(
    h: list[u32], block: memoryview, order: tuple[int, ...], rounds: tuple[tuple[int, int], ...]
) -> list[u32]:
    a, b, c, d, e = h
    for shifts, (function, constant) in ct.unroll(zip(_SHIFTS, rounds)):
        for i in ct.unroll(order):
            total = a + ct.load(u32, block, 4 * i) + constant + _boolean(function, b, c, d)
            a, b, c, d, e = e, ct.rotl(total, shifts[i]) + e, b, ct.rotl(c, 10), d
        order = tuple(_RHO[i] for i in order)
    return [a, b, c, d, e]


def compress(state: bytearray, blocks: memoryview) -> None:
    """Take every whole block of `blocks` into `state`."""
    for at in range(0, len(blocks) - 63, 64):
        h, block = [ct.load(u32, state, 4 * i) for i in range(5)], blocks[at : at + 64]
        left, right = _line(h, block, tuple(range(16)), _LEFT), _line(h, block, _PI, _RIGHT)
        for i in range(5):
            ct.store(state, 4 * i, h[(i + 1) % 5] + left[(i + 2) % 5] + right[(i + 3) % 5])
