"""Run a cipher of the Salsa20 family on as many blocks at a time as a vector has lanes.

A *batch* holds word i of every block in vector i, so that the standard's quarter round serves
unchanged. Scalar Poly1305 can be woven between the steps of the rounds, where it runs on the
integer units that the cipher leaves idle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import ctpy as ct
from ctpy import Vec, u8, u32, u64
from ctpy.primitives import _poly, _poly_lanes

BLOCK = 64
SIGMA = (0x61707865, 0x3320646E, 0x79622D32, 0x6B206574)  # "expand 32-byte k"

Words = list[Any]  # of u32, or of vectors of u32
Step = tuple[int, int, int, int]  # three words and a rotation


class Cipher(NamedTuple):
    step: Callable[[Words, int, int, int, int], None]
    quarter_round: Callable[[int, int, int, int], list[Step]]
    double_round: tuple[tuple[int, int, int, int], ...]  # the words of each quarter round


class Stream(NamedTuple):
    """A cipher under one key and nonce."""

    cipher: Cipher
    state: Callable[[int], Words]  # a batch's input, from the number of blocks before it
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


def rounds(cipher: Cipher, start: Words) -> Words:
    """The twenty rounds of one block, without the final addition."""
    x = list(start)
    for _ in range(10):
        for step in ct.unroll(_steps(cipher)):
            cipher.step(x, *step)
    return x


def _steps(cipher: Cipher) -> list[Step]:
    """The 32 steps of a double round, with its quarter rounds side by side in pairs."""
    quarters = [cipher.quarter_round(*indices) for indices in cipher.double_round]
    return [step for at in (0, 2, 4, 6) for pair in zip(*quarters[at : at + 2]) for step in pair]


def _batch_rounds(
    cipher: Cipher, start: Words, parked: Any, h: int = 0, r: int = 0, text: Any = None
) -> tuple[Words, int]:
    """`rounds` of a batch, while Poly1305 absorbs a batch of `text`, if there is one.

    Sixteen registers cannot hold the words and a temporary. The middle two pairs of quarter rounds
    have the same third words, as have the outer two, so the idle two of those wait in `parked`.
    """
    x, size = list(start), ct.vector_bytes()
    thirds = [indices[2] for indices in cipher.double_round[:4]]
    outer, middle = (thirds[:2], thirds[2:]) if size < 64 else ([], [])

    def swap(leaving: list[int], entering: list[int]) -> None:
        for word in leaving:
            ct.store(parked, thirds.index(word) * size, x[word])
        for word in entering:
            x[word] = ct.load(vector(), parked, thirds.index(word) * size)

    each = batch_bytes() // 16 // 10  # Poly1305 blocks for each double round
    due = [32 * block // each for block in range(each)]  # before which step
    swap(middle, [])
    for at in range(0, 160 * each, 16 * each):
        for index, step in ct.unroll(enumerate(_steps(cipher))):
            if index in (8, 24):
                swap(*((outer, middle) if index == 8 else (middle, outer)))
            if text is not None and index in due:
                h = _poly.absorb_block(h, r, text, at + 16 * due.index(index))
            cipher.step(x, *step)
    if text is not None:
        for at in range(160 * each, batch_bytes(), 16):
            h = _poly.absorb_block(h, r, text, at)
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


def _xor_rest(stream: Stream, out: Any, data: Any) -> None:
    rest = len(data) % batch_bytes()
    xor_short(out, data, len(data) - rest, rest, stream.spare)


def xor(stream: Stream, out: Any, data: Any) -> None:
    """Write `data` XORed with the keystream to `out`, which may be `data` itself."""
    parked = bytearray(4 * ct.vector_bytes())
    for at in range(0, stream.stop, batch_bytes()):
        start = stream.state(at // BLOCK)
        x, _ = _batch_rounds(stream.cipher, start, parked)
        _apply(stream, x, start, out, data, at)
    _xor_rest(stream, out, data)


def xor_and_absorb(
    stream: Stream, out: Any, data: Any, h: int, r: int, *, encrypting: bool, padded: bool
) -> int:
    """`xor`, and `_poly.absorb` of the ciphertext. To decrypt, `out` must not be `data`."""
    text = out if encrypting else data
    if ct.vector_bytes() == 64:  # the cipher is then too quick to hide scalar Poly1305
        xor(stream, out, data)
        return _poly_lanes.absorb(h, r, text, padded=padded)
    size, absorbed, parked = batch_bytes(), 0, bytearray(4 * ct.vector_bytes())
    for at in range(0, stream.stop, size):
        start = stream.state(at // BLOCK)
        behind = at - size if encrypting else at  # ciphertext that exists by now
        if behind >= 0 and behind + size <= len(text):
            window = memoryview(text)[behind : behind + size]
            x, h = _batch_rounds(stream.cipher, start, parked, h, r, window)
            absorbed = behind + size
        else:
            x, _ = _batch_rounds(stream.cipher, start, parked)
        _apply(stream, x, start, out, data, at)
    _xor_rest(stream, out, data)
    return _poly.absorb(h, r, text, absorbed, padded=padded)
