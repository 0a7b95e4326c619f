"""Run a cipher of the Salsa20 family on as many blocks at a time as a vector has lanes.

A *batch* holds word i of every block in vector i, so that the standard's quarter round serves
unchanged. Scalar Poly1305 can be woven between the steps of the rounds, where it runs on the
integer units that the cipher leaves idle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import ctpy as ct
from ctpy import Vec, u8, u32, u64
from ctpy.primitives import _poly, _poly_lanes

BLOCK = 64
SIGMA = (0x61707865, 0x3320646E, 0x79622D32, 0x6B206574)  # "expand 32-byte k"

Words = list[Any]  # of u32, or of vectors of u32
Step = tuple[int, int, int, int]  # three words and a rotation
Quarters = Sequence[tuple[int, int, int, int]]  # the words of each quarter round


class Cipher(NamedTuple):
    step: Callable[[Words, int, int, int, int], None]
    quarter_round: Callable[[int, int, int, int], list[Step]]
    columns: Quarters
    diagonals: Quarters  # the second half of a double round
    counter: tuple[int, ...]  # the words that hold it


class Stream(NamedTuple):
    """A cipher under one key and nonce."""

    cipher: Cipher
    state: Words  # a block's input, with any counter
    counters: Callable[[int], Words]  # of a batch, from the number of blocks before it
    stop: int  # batches start before this byte of the message
    spare: Any  # a batch of memory, with the keystream that follows the last whole batch


def vector() -> Any:
    return Vec[u32, ct.vector_bytes() // 4]


def batch_bytes() -> int:
    return BLOCK * (ct.vector_bytes() // 4)


def batches_end(length: int, ready: int) -> int:
    """Where batches can stop, if `ready` bytes of keystream after them come from elsewhere."""
    return (length + batch_bytes() - 1 - ready) // batch_bytes() * batch_bytes()


def words(data: Any) -> Words:
    return [ct.load(u32, data, at) for at in range(0, len(data), 4)]


def lane_blocks() -> Any:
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


def rounds(cipher: Cipher, start: Words) -> Words:
    """The twenty rounds of one block, without the final addition."""
    x = list(start)
    for _ in range(10):
        _run(cipher, x, [*cipher.columns, *cipher.diagonals])
    return x


def _columns(cipher: Cipher, *, with_counter: bool) -> Quarters:
    return [q for q in cipher.columns if any(word in q for word in cipher.counter) == with_counter]


def _batch_rounds(
    cipher: Cipher, begun: Words, parked: Any, h: int, r: int, text: Any
) -> tuple[Words, int]:
    """The rounds of a batch, while Poly1305 absorbs a batch of `text`, unless that is None.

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

    def weave(quarters: Quarters, h: int, at: int, blocks: int) -> int:
        steps = _steps(cipher, quarters)
        for index, step in ct.unroll(enumerate(steps)):
            if index in (8, 24):
                swap(*((middle, outer) if index == 8 else (outer, middle)))
            for block in ct.unroll(range(0 if text is None else blocks)):
                if index == len(steps) * block // blocks:
                    h = _poly.absorb_block(h, r, text, at + 16 * block)
            cipher.step(x, *step)
        return h

    each = batch_bytes() // 16 // 10  # Poly1305 blocks for each double round
    last = 16 + 9 * 16 * each
    h = weave(_columns(cipher, with_counter=True), h, 0, 1)
    swap(outer, [])
    for at in range(16, last, 16 * each):
        h = weave([*cipher.diagonals, *cipher.columns], h, at, each)
    h = weave(cipher.diagonals, h, last, (batch_bytes() - last) // 16)
    swap([], middle)
    return x, h


def _interleave(a: Any, b: Any, width: int) -> tuple[Any, Any]:
    """Runs of `width` words from `a` and `b` in turn, within each 128 bits."""
    n = len(a)
    order = (0, n, 1, n + 1) if width == 1 else (0, 1, n, n + 1)
    low = [part + pick for part in range(0, n, 4) for pick in order]
    return ct.shuffle(a, b, low), ct.shuffle(a, b, [pick + 2 for pick in low])


def _transpose(a: Any, b: Any, c: Any, d: Any) -> Words:
    """Transpose the 4 by 4 words in each 128 bits."""
    ab, cd = _interleave(a, b, 1), _interleave(c, d, 1)
    return [*_interleave(ab[0], cd[0], 2), *_interleave(ab[1], cd[1], 2)]


def serialise(rows: Words, at: int) -> Iterator[tuple[int, Any]]:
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


def _pieces(x: Words, start: Words) -> Iterator[tuple[int, Any]]:
    """A batch after its rounds, as keystream. It is made as it is used, to spare registers."""
    blocks = ct.vector_bytes() // 16
    for first in ct.unroll(range(0, 4, blocks)):
        sums = [x[i] + start[i] for i in range(4 * first, 4 * (first + blocks))]
        rows = [_transpose(*sums[i : i + 4]) for i in range(0, len(sums), 4)]
        for group, same_blocks in enumerate(zip(*rows)):
            yield from serialise(list(same_blocks), 16 * first + BLOCK * blocks * group)


def _apply(stream: Stream, x: Words, start: Words, out: Any, data: Any, at: int) -> None:
    if at + batch_bytes() <= len(data):
        for offset, piece in _pieces(x, start):
            ct.store(out, at + offset, ct.load(vector(), data, at + offset) ^ piece)
    else:
        for offset, piece in _pieces(x, start):
            ct.store(stream.spare, offset, piece)


def xor_short(out: Any, data: Any, start: int, length: int, keystream: Any) -> None:
    """Apply keystream that is in memory to `length` bytes from `start` on."""
    at = 0
    for kind, size in ((vector(), ct.vector_bytes()), (u64, 8), (u8, 1)):
        while at + size <= length:
            mixed = ct.load(kind, data, start + at) ^ ct.load(kind, keystream, at)
            ct.store(out, start + at, mixed)
            at += size


def _with_counters(stream: Stream, x: Words, before: int) -> Words:
    x = list(x)
    for word, lanes in zip(stream.cipher.counter, stream.counters(before)):
        x[word] = lanes
    return x


def _xor(
    stream: Stream, out: Any, data: Any, h: int = 0, r: int = 0, text: Any = None, lag: int = 0
) -> tuple[int, int]:
    """`xor`, which absorbs the whole batches of `text` that are `lag` bytes behind, if any.

    Gives h, and the number of bytes absorbed.
    """
    cipher, size, absorbed = stream.cipher, batch_bytes(), 0
    if stream.stop > 0:
        start = [vector()(word) for word in stream.state]
        shared, parked = list(start), bytearray(4 * ct.vector_bytes())
        _run(cipher, shared, _columns(cipher, with_counter=False))
        for at in range(0, stream.stop, size):
            begun, behind = _with_counters(stream, shared, at // BLOCK), at - lag
            if text is not None and behind >= 0 and behind + size <= len(text):
                window, absorbed = memoryview(text)[behind : behind + size], behind + size
                x, h = _batch_rounds(cipher, begun, parked, h, r, window)
            else:
                x, h = _batch_rounds(cipher, begun, parked, h, r, None)
            _apply(stream, x, _with_counters(stream, start, at // BLOCK), out, data, at)
    rest = len(data) % size
    xor_short(out, data, len(data) - rest, rest, stream.spare)
    return h, absorbed


def xor(stream: Stream, out: Any, data: Any) -> None:
    """Write `data` XORed with the keystream to `out`, which may be `data` itself."""
    _xor(stream, out, data)


def xor_and_absorb(
    stream: Stream, out: Any, data: Any, h: int, r: int, *, encrypting: bool, padded: bool
) -> int:
    """`xor`, and `_poly.absorb` of the ciphertext. To decrypt, `out` must not be `data`."""
    text, lag = (out, batch_bytes()) if encrypting else (data, 0)
    if ct.vector_bytes() == 64:  # the cipher is then too quick to hide scalar Poly1305
        xor(stream, out, data)
        return _poly_lanes.absorb(h, r, text, padded=padded)
    h, absorbed = _xor(stream, out, data, h, r, text, lag)
    return _poly.absorb(h, r, text, absorbed, padded=padded)
