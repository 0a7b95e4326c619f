"""The ChaCha20 block function of RFC 8439, in batches, and by rows for a few blocks."""

from __future__ import annotations

import ctpy as ct
from ctpy import Bytes, Vec, u32
from ctpy.primitives import _keystream
from ctpy.primitives._buffers import Writable
from ctpy.primitives._keystream import BLOCK, SIGMA, Cipher, Lanes, Step, Stream, Words

BLOCKS = 2**32  # that the counter can number


def _step(x: Words, a: int, b: int, d: int, places: int) -> None:
    x[a] += x[b]
    x[d] = ct.rotl(x[d] ^ x[a], places)


def _early_step(x: Words, a: int, b: int, d: int, places: int) -> None:
    """`_step` with more instructions and less waiting, where a rotation takes two shifts."""
    if places % 8 == 0:  # one shuffle
        _step(x, a, b, d, places)
    else:
        x[a] += x[b]
        x[d] = ct.rotl(x[d], places) ^ x[a] << places ^ x[a] >> 32 - places


def _quarter_round(a: int, b: int, c: int, d: int) -> list[Step]:
    return [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)]


_COLUMNS = (0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)
_DIAGONALS = (0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)
_CHACHA = Cipher(_step, _quarter_round, _COLUMNS, _DIAGONALS, (12,))


def stream(key: Bytes[32], nonce: Bytes[12], counter: int, stop: int, spare: Writable) -> Stream:
    def counters(before: int) -> Words:
        return [_keystream.lane_blocks() + u32(counter + before)]

    state = [*map(u32, SIGMA), *_keystream.words(key), u32(0), *_keystream.words(nonce)]
    return Stream(_CHACHA, state, counters, stop, spare)


def few_blocks() -> int:
    """How many blocks `by_rows` computes in little more than the time of one."""
    return ct.vector_bytes() // 8


def _turn(row: Lanes, places: int) -> Lanes:
    return ct.shuffle(row, [lane & ~3 | lane + places & 3 for lane in range(len(row))])


def _row_rounds(start: list[Lanes]) -> list[Lanes]:
    """The twenty rounds, on each group of four rows, without the final addition."""
    x = list(start)
    groups = [_quarter_round(a, a + 1, a + 2, a + 3) for a in range(0, len(x), 4)]
    take = _early_step if len(groups) == 1 and ct.vector_bytes() < 64 else _step
    for _ in range(10):
        for way in ct.unroll((1, -1)):  # from columns to diagonals, and back
            for step in ct.unroll([step for steps in zip(*groups) for step in steps]):
                take(x, *step)
            # Row b is the last to be ready and the first to be needed, so the others turn.
            x = [_turn(row, way * (index % 4 - 1)) for index, row in enumerate(x)]
    return x


def by_rows(key: Bytes[32], nonce: Bytes[12], counters: list[int], memory: Writable) -> None:
    """Write these blocks, `few_blocks()` or half as many. A vector holds one row of each half."""
    vector, half = _keystream.vector(), few_blocks() // 2
    repeat = [lane % 4 for lane in range(4 * half)]
    b, c = [ct.shuffle(ct.load(Vec[u32, 4], key, at), repeat) for at in (0, 16)]
    start = []
    for first in ct.unroll(range(0, len(counters), half)):
        part = counters[first : first + half]
        d = vector([word for counter in part for word in (counter, *_keystream.words(nonce))])
        start += [vector(SIGMA * half), b, c, d]
    x = [row + first for row, first in zip(_row_rounds(start), start)]
    for a in ct.unroll(range(0, len(x), 4)):
        for offset, piece in _keystream.serialise(x[a : a + 4], 16 * half * a):
            ct.store(memory, offset, piece)


def short_keystream(
    key: Bytes[32], nonce: Bytes[12], counter: int, length: int, memory: Writable
) -> None:
    """Write at least `length` bytes from this block on, which `few_blocks()` must cover."""
    counters = [counter + n for n in range(few_blocks())]
    if length <= BLOCK * few_blocks() // 2:
        by_rows(key, nonce, counters[: few_blocks() // 2], memory)
    else:
        by_rows(key, nonce, counters, memory)


def hchacha20(key: Bytes[32], nonce: Bytes[16]) -> Bytes[32]:
    """A new key, from a key and the start of a long nonce: the first and last rows."""
    row, subkey = Vec[u32, 4], bytearray(32)
    start = [row(SIGMA), ct.load(row, key, 0), ct.load(row, key, 16), ct.load(row, nonce)]
    a, _, _, d = _row_rounds(start)
    ct.store(subkey, 0, a)
    ct.store(subkey, 16, d)
    return subkey
