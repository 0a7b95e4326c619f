"""Run a cipher of the Salsa20 family on as many blocks at a time as a vector has lanes.

A *batch* holds word i of every block in vector i, so that the standard's quarter round serves
unchanged. That leaves the integer units idle, so an AEAD gives them work beside the rounds:
block 0, which is Poly1305's key, with the first batch, and Poly1305 itself with the others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import ctpy as ct
from ctpy import Vec, u8, u32, u64
from ctpy.primitives import _poly, _poly_lanes
from ctpy.primitives._buffers import Data, Writable

BLOCK = 64
SIGMA = (0x61707865, 0x3320646E, 0x79622D32, 0x6B206574)  # "expand 32-byte k"
_DOUBLE_ROUNDS = 10

Lanes: TypeAlias = Vec  # of u32
Words: TypeAlias = list[u32 | Lanes]  # of one block, or of a batch
Step: TypeAlias = tuple[int, int, int, int]  # three words and a rotation
Quarters: TypeAlias = Sequence[tuple[int, int, int, int]]  # the words of each quarter round
Pieces: TypeAlias = Iterator[tuple[int, Lanes]]  # of keystream, each with its offset


class Cipher(NamedTuple):
    step: Callable[[Words, int, int, int, int], None]
    quarter_round: Callable[[int, int, int, int], list[Step]]
    columns: Quarters
    diagonals: Quarters  # the second half of a double round
    counter: tuple[int, ...]  # the words that hold it


class Stream(NamedTuple):
    """A cipher under one key and nonce."""

    cipher: Cipher
    state: Words  # the input of block 0
    counters: Callable[[int], Words]  # of a batch, from the number of blocks before it
    stop: int  # batches start before this byte of the message
    spare: Writable  # a batch of memory, with the keystream that follows the last whole batch


def vector() -> type[Lanes]:
    return Vec[u32, ct.vector_bytes() // 4]  # type: ignore[no-any-return]


def batch_bytes() -> int:
    return BLOCK * (ct.vector_bytes() // 4)


def batches_end(length: int, ready: int) -> int:
    """Where batches can stop, if `ready` bytes of keystream after them come from elsewhere."""
    return (length + batch_bytes() - 1 - ready) // batch_bytes() * batch_bytes()


def words(data: Data) -> Words:
    return [ct.load(u32, data, at) for at in range(0, len(data), 4)]


def lane_blocks() -> Lanes:
    """Which block of a batch each lane computes: the order that is cheapest to transpose."""
    parts = ct.vector_bytes() // 16
    return vector()([lane % 4 * parts + lane // 4 for lane in range(4 * parts)])


def _steps(cipher: Cipher, quarters: Quarters) -> list[Step]:
    """The steps of these quarter rounds, which run side by side in pairs."""
    each = [cipher.quarter_round(*indices) for indices in quarters]
    pairs = [zip(*each[at : at + 2]) for at in range(0, len(each), 2)]
    return [step for pair in pairs for steps in pair for step in steps]


def _run(cipher: Cipher, x: Words, quarters: Quarters) -> None:
    for step in ct.unroll(_steps(cipher, quarters)):
        cipher.step(x, *step)


def _double_round(cipher: Cipher, x: Words) -> None:
    _run(cipher, x, [*cipher.columns, *cipher.diagonals])


def rounds(cipher: Cipher, start: Words) -> Words:
    """The twenty rounds of one block, without the final addition."""
    x = list(start)
    for _ in range(_DOUBLE_ROUNDS):
        _double_round(cipher, x)
    return x


def _store_sums(x: Words, start: Words, memory: Writable) -> None:
    for index, word in ct.unroll(enumerate(x)):
        ct.store(memory, 4 * index, word + start[index])


def one_block(cipher: Cipher, start: Words, memory: Writable) -> None:
    """Write the block with this input, from general registers."""
    _store_sums(rounds(cipher, start), start, memory)


def _columns(cipher: Cipher, *, with_counter: bool) -> Quarters:
    return [q for q in cipher.columns if any(word in q for word in cipher.counter) == with_counter]


def _batch_rounds(
    cipher: Cipher, begun: Words, parked: Writable, beside: Callable[[int], None]
) -> Words:
    """The rounds of a batch. `beside(i)` is other work, to do with double round i.

    `begun` is past the first quarter rounds that have no counter. Sixteen registers cannot hold the
    words and a temporary. But the last two columns and the first two diagonals have the same third
    words, as have the other four, so the idle two of those wait in `parked`.
    """
    x, size = list(begun), ct.vector_bytes()
    thirds = [indices[2] for indices in cipher.columns]
    outer, middle = (thirds[:2], thirds[2:]) if size < 64 else ([], [])

    def swap(leaving: list[int], entering: list[int]) -> None:
        for word in leaving:
            ct.store(parked, thirds.index(word) * size, x[word])
        for word in entering:
            x[word] = ct.load(vector(), parked, thirds.index(word) * size)

    _run(cipher, x, _columns(cipher, with_counter=True))
    swap(outer, [])
    _run(cipher, x, cipher.diagonals[:2])
    swap(middle, [])
    for number in range(_DOUBLE_ROUNDS - 1):  # from where all four are parked, so that none spills
        swap([], outer)
        _run(cipher, x, cipher.diagonals[2:])
        beside(number)
        _run(cipher, x, cipher.columns[:2])
        swap(outer, middle)
        _run(cipher, x, [*cipher.columns[2:], *cipher.diagonals[:2]])
        swap(middle, [])
    beside(_DOUBLE_ROUNDS - 1)
    swap([], outer)
    _run(cipher, x, cipher.diagonals[2:])
    swap([], middle)
    return x


def _interleave(a: Lanes, b: Lanes, width: int) -> tuple[Lanes, Lanes]:
    """Runs of `width` words from `a` and `b` in turn, within each 128 bits."""
    n = len(a)
    order = (0, n, 1, n + 1) if width == 1 else (0, 1, n, n + 1)
    low = [part + pick for part in range(0, n, 4) for pick in order]
    return ct.shuffle(a, b, low), ct.shuffle(a, b, [pick + 2 for pick in low])


def _transpose(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> list[Lanes]:
    """Transpose the 4 by 4 words in each 128 bits."""
    ab, cd = _interleave(a, b, 1), _interleave(c, d, 1)
    return [*_interleave(ab[0], cd[0], 2), *_interleave(ab[1], cd[1], 2)]


def serialise(rows: list[Lanes], at: int) -> Pieces:
    """Pieces of keystream and their offsets, from vectors with a row of a block in each 128 bits.

    The rows are consecutive and start at offset `at`. They are a multiple of the blocks in number.
    """
    n = len(rows[0])
    blocks = n // 4
    even = [part + word for part in range(0, 2 * n, 8) for word in range(4)]
    odd = [pick + 4 for pick in even]
    for first in ct.unroll(range(0, len(rows), blocks)):
        square = rows[first : first + blocks]
        for _ in ct.unroll(range(blocks // 2)):
            pairs = list(zip(square[::2], square[1::2]))
            square = [ct.shuffle(a, b, picks) for picks in (even, odd) for a, b in pairs]
        for block, piece in enumerate(square):
            yield at + 16 * first + BLOCK * block, piece


def _pieces(x: Words, start: Words) -> Pieces:
    """A batch after its rounds, as keystream. It is made as it is used, to spare registers."""
    blocks = ct.vector_bytes() // 16
    for first in ct.unroll(range(0, 4, blocks)):
        sums = [x[i] + start[i] for i in range(4 * first, 4 * (first + blocks))]
        rows = [_transpose(*sums[i : i + 4]) for i in range(0, len(sums), 4)]
        for group, same_blocks in enumerate(zip(*rows)):
            yield from serialise(list(same_blocks), 16 * first + BLOCK * blocks * group)


def xor_short(out: Writable, data: Data, start: int, length: int, keystream: Data) -> None:
    """Apply keystream that is in memory to `length` bytes from `start` on."""
    at = 0
    for kind, size in ((vector(), ct.vector_bytes()), (u64, 8), (u8, 1)):
        while at + size <= length:
            mixed = ct.load(kind, data, start + at) ^ ct.load(kind, keystream, at)
            ct.store(out, start + at, mixed)
            at += size


class _Batches:
    """A stream, with what all its batches have in common."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._parked = stream, bytearray(4 * ct.vector_bytes())
        self._start = [vector()(word) for word in stream.state]
        self._begun = list(self._start)
        _run(stream.cipher, self._begun, _columns(stream.cipher, with_counter=False))

    def _with_counters(self, x: Words, at: int) -> Words:
        x = list(x)
        for word, lanes in zip(self._stream.cipher.counter, self._stream.counters(at // BLOCK)):
            x[word] = lanes
        return x

    def xor(self, out: Writable, data: Data, at: int, beside: Callable[[int], None]) -> None:
        """Apply the batch that starts at this byte. If `data` ends within it, it is the spare."""
        begun = self._with_counters(self._begun, at)
        x = _batch_rounds(self._stream.cipher, begun, self._parked, beside)
        start = self._with_counters(self._start, at)
        if at + batch_bytes() <= len(data):
            for offset, piece in _pieces(x, start):
                ct.store(out, at + offset, ct.load(vector(), data, at + offset) ^ piece)
        else:
            for offset, piece in _pieces(x, start):
                ct.store(self._stream.spare, offset, piece)


def _xor_end(stream: Stream, out: Writable, data: Data) -> None:
    rest = len(data) % batch_bytes()
    xor_short(out, data, len(data) - rest, rest, stream.spare)


def xor(stream: Stream, out: Writable, data: Data, start: int = 0) -> None:
    """Write `data` XORed with the keystream to `out`, which may be `data` itself."""
    if stream.stop > start:
        batches = _Batches(stream)
        for at in range(start, stream.stop, batch_bytes()):
            batches.xor(out, data, at, lambda _: None)
    _xor_end(stream, out, data)


def xor_first_batch(stream: Stream, out: Writable, data: Data, block_0: Writable) -> None:
    """Begin `xor`, and meanwhile compute block 0. `xor_and_absorb` goes on from there."""
    x = list(stream.state)
    _Batches(stream).xor(out, data, 0, lambda _: _double_round(stream.cipher, x))
    _store_sums(x, stream.state, block_0)


def xor_and_absorb(
    stream: Stream, out: Writable, data: Data, h: int, r: int, ciphertext: Data, *, padded: bool
) -> int:
    """`xor` after its first batch, and `_poly.absorb` of all the ciphertext.

    That is `out` or `data`. To decrypt, those two must not be the same.
    """
    size, absorbed = batch_bytes(), 0
    if ct.vector_bytes() == 64:  # the cipher is then too quick to hide scalar Poly1305
        xor(stream, out, data, size)
        return _poly_lanes.absorb(h, r, ciphertext, padded=padded)
    share = size // 16 // _DOUBLE_ROUNDS * 16  # the bytes that go with each double round

    def absorb(start: int, length: int) -> None:
        nonlocal h
        for offset in ct.unroll(range(0, length, 16)):
            h = _poly.absorb_block(h, r, previous, start + offset)

    if stream.stop > size:
        batches = _Batches(stream)
        for at in range(size, stream.stop, size):
            assert at <= len(ciphertext)  # once, so that no check splits the rounds
            previous, absorbed = memoryview(ciphertext)[at - size : at], at
            batches.xor(out, data, at, lambda number: absorb(number * share, share))
            absorb(_DOUBLE_ROUNDS * share, size - _DOUBLE_ROUNDS * share)
    _xor_end(stream, out, data)
    return _poly.absorb(h, r, ciphertext, absorbed, padded=padded)
