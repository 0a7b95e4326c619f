"""The ChaCha20 block function of RFC 8439, in batches, and by rows for a few blocks."""

from __future__ import annotations

from typing import Any

import ctpy as ct
from ctpy import Vec, u32
from ctpy.primitives import _keystream
from ctpy.primitives._keystream import BLOCK, SIGMA, Cipher, Step, Stream, Words

BLOCKS = 2**32  # that the counter can number


def _step(x: Words, a: int, b: int, d: int, places: int) -> None:
    x[a] += x[b]
    x[d] = ct.rotl(x[d] ^ x[a], places)


def _quarter_round(a: int, b: int, c: int, d: int) -> list[Step]:
    return [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)]


_COLUMNS = (0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)
_DIAGONALS = (0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)
_CHACHA = Cipher(_step, _quarter_round, _COLUMNS, _DIAGONALS, (12,))


def stream(key: Any, nonce: Any, counter: int, stop: int, spare: Any) -> Stream:
    def counters(before: int) -> Words:
        return [_keystream.lane_blocks() + u32(counter + before)]

    state = [*SIGMA, *_keystream.words(key), 0, *_keystream.words(nonce)]
    return Stream(_CHACHA, state, counters, stop, spare)


def few_blocks() -> int:
    """How many blocks `by_rows` computes in about the time of one."""
    return ct.vector_bytes() // 8


def _turn(row: Any, places: int) -> Any:
    return ct.shuffle(row, [lane & ~3 | lane + places & 3 for lane in range(len(row))])


def by_rows(key: Any, nonce: Any, counters: list[int], memory: Any) -> None:
    """Write these `few_blocks()` blocks. A vector holds one row of half of them."""
    vector, half = _keystream.vector(), len(counters) // 2
    repeat = [lane % 4 for lane in range(4 * half)]
    b, c = [ct.shuffle(ct.load(Vec[u32, 4], key, at), repeat) for at in (0, 16)]
    start = []
    for part in (counters[:half], counters[half:]):
        d = vector([word for counter in part for word in (counter, *_keystream.words(nonce))])
        start += [vector(SIGMA * half), b, c, d]

    x = list(start)
    for _ in range(10):
        for way in ct.unroll((1, -1)):
            for one, other in zip(_quarter_round(0, 1, 2, 3), _quarter_round(4, 5, 6, 7)):
                _step(x, *one)
                _step(x, *other)
            # Row b is the last to be ready and the first to be needed, so the others turn.
            x = [_turn(row, way * (index % 4 - 1)) for index, row in enumerate(x)]
    x = [row + first for row, first in zip(x, start)]
    for rows, at in ((x[:4], 0), (x[4:], BLOCK * half)):
        for offset, piece in _keystream.serialise(rows, at):
            ct.store(memory, offset, piece)
