"""Run a cipher of the Salsa20 family on as many blocks at a time as a vector has lanes.

A *batch* holds word i of every block in vector i, so that the standard's quarter round serves
unchanged. Scalar Poly1305 can be woven between the steps of the rounds, where it runs on the
integer units that the cipher leaves idle.
"""

from __future__ import annotations

from collections.abc import Callable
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


def _steps(cipher: Cipher) -> list[Step]:
    """A double round, two quarter rounds at a time: more would not fit in the registers."""
    quarters = [cipher.quarter_round(*indices) for indices in cipher.double_round]
    return [
        step
        for at in range(0, 8, TOGETHER)
        for pair in zip(*quarters[at : at + TOGETHER])
        for step in pair
    ]



TOGETHER = 2


def rounds(cipher: Cipher, start: Words) -> Words:
    """The twenty rounds, without the final addition."""
    x = list(start)
    for _ in range(10):
        for step in ct.unroll(_steps(cipher)):
            cipher.step(x, *step)
    return x


def _woven_rounds(cipher: Cipher, start: Words, h: int, r: int, text: Any) -> tuple[Words, int]:
    """`rounds`, while Poly1305 absorbs one batch of `text`."""
    each = batch_bytes() // 16 // 10  # blocks for each double round
    x, steps = list(start), _steps(cipher)
    for at in range(0, 160 * each, 16 * each):
        for block in ct.unroll(range(each)):
            h = _poly.absorb_block(h, r, text, at + 16 * block)
            for step in ct.unroll(steps[32 * block // each : 32 * (block + 1) // each]):
                cipher.step(x, *step)
    for at in range(160 * each, batch_bytes(), 16):
        h = _poly.absorb_block(h, r, text, at)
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


def serialise(rows: Words) -> Words:
    """Four vectors with one row of a block in each 128 bits, as consecutive keystream."""
    n = len(rows[0])
    even = [part + word for part in range(0, 2 * n, 8) for word in range(4)]
    odd = [pick + 4 for pick in even]
    for _ in range(n // 8):
        rows = [ct.shuffle(rows[i], rows[i + 1], picks) for picks in (even, odd) for i in (0, 2)]
    return rows


def _finish(x: Words, start: Words) -> Words:
    """A batch after its rounds, as consecutive keystream."""
    rows = [_transpose(*[x[i] + start[i] for i in range(row, row + 4)]) for row in (0, 4, 8, 12)]
    return [part for blocks in zip(*rows) for part in serialise(list(blocks))]


def keep(parts: Words, memory: Any) -> None:
    for index, part in enumerate(parts):
        ct.store(memory, index * ct.vector_bytes(), part)


def _apply(stream: Stream, x: Words, start: Words, out: Any, data: Any, at: int) -> None:
    if at + batch_bytes() > len(data):
        keep(_finish(x, start), stream.spare)
        return
    for index, part in enumerate(_finish(x, start)):
        place = at + index * ct.vector_bytes()
        ct.store(out, place, ct.load(vector(), data, place) ^ part)


def xor_short(out: Any, data: Any, start: int, length: int, keystream: Any) -> None:
    """Apply keystream that is in memory to `length` bytes from `start` on."""
    done = 0
    for kind, size in ((vector(), ct.vector_bytes()), (u64, 8), (u8, 1)):
        for at in range(done, length - size + 1, size):
            mixed = ct.load(kind, data, start + at) ^ ct.load(kind, keystream, at)
            ct.store(out, start + at, mixed)
        done = length & -size


def _xor_rest(stream: Stream, out: Any, data: Any) -> None:
    rest = len(data) % batch_bytes()
    xor_short(out, data, len(data) - rest, rest, stream.spare)


def xor(stream: Stream, out: Any, data: Any) -> None:
    """Write `data` XORed with the keystream to `out`, which may be `data` itself."""
    for at in range(0, stream.stop, batch_bytes()):
        start = stream.state(at // BLOCK)
        _apply(stream, rounds(stream.cipher, start), start, out, data, at)
    _xor_rest(stream, out, data)


def xor_and_absorb(
    stream: Stream, out: Any, data: Any, h: int, r: int, *, encrypting: bool, padded: bool
) -> int:
    """`xor`, and `_poly.absorb` of the ciphertext. To decrypt, `out` must not be `data`."""
    text = out if encrypting else data
    if ct.vector_bytes() == 64:  # the cipher is then too quick to hide scalar Poly1305
        xor(stream, out, data)
        return _poly_lanes.absorb(h, r, text, padded=padded)
    size, absorbed = batch_bytes(), 0
    for at in range(0, stream.stop, size):
        start = stream.state(at // BLOCK)
        behind = at - size if encrypting else at  # ciphertext that exists by now
        if behind >= 0 and behind + size <= len(text):
            x, h = _woven_rounds(stream.cipher, start, h, r, memoryview(text)[behind:][:size])
            absorbed = behind + size
        else:
            x = rounds(stream.cipher, start)
        _apply(stream, x, start, out, data, at)
    _xor_rest(stream, out, data)
    return _poly.absorb(h, r, text, absorbed, padded=padded)
