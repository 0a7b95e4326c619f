"""Keccak-f[1600] and the sponge around it (FIPS 202).

A state is an `Array[u64]` of 25 words, A[x, y] at x + 5y. Several states may be interleaved word
by word and permuted at once, one in each lane of a vector.
"""

from collections.abc import Sequence
from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Vec, rotl, u64
from ctpy.primitives import _keccak_pairs
from ctpy.primitives._buffers import Data, Writable

State: TypeAlias = Array[u64]
Word: TypeAlias = int  # a u64, or a vector of them with one from each state

# Rates in bytes, and each function's suffix together with the first bit of the padding.
RATE_128, RATE_256, RATE_512 = 168, 136, 72
SHA3, SHAKE = 0x06, 0x1F

# fmt: off
_ROUND_CONSTANTS = tuple(map(u64, (
    0x0000000000000001, 0x0000000000008082, 0x800000000000808A, 0x8000000080008000,
    0x000000000000808B, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
    0x000000000000008A, 0x0000000000000088, 0x0000000080008009, 0x000000008000000A,
    0x000000008000808B, 0x800000000000008B, 0x8000000000008089, 0x8000000000008003,
    0x8000000000008002, 0x8000000000000080, 0x000000000000800A, 0x800000008000000A,
    0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
)))
# fmt: on
_CONSTANT_BYTES = b"".join(constant.to_bytes(8, "little") for constant in _ROUND_CONSTANTS)


def _parities(a: Sequence[Word]) -> tuple[Word, ...]:
    return (
        a[0] ^ a[5] ^ a[10] ^ a[15] ^ a[20],
        a[1] ^ a[6] ^ a[11] ^ a[16] ^ a[21],
        a[2] ^ a[7] ^ a[12] ^ a[17] ^ a[22],
        a[3] ^ a[8] ^ a[13] ^ a[18] ^ a[23],
        a[4] ^ a[9] ^ a[14] ^ a[19] ^ a[24],
    )


def _row(out: list[Word], at: int, words: tuple[Word, ...], *offsets: int) -> None:
    """ρ and χ, for the words that π brings into one row."""
    (b0, b1, b2, b3, b4), (r0, r1, r2, r3, r4) = words, offsets
    b0, b1, b2, b3, b4 = rotl(b0, r0), rotl(b1, r1), rotl(b2, r2), rotl(b3, r3), rotl(b4, r4)
    out[at] = b0 ^ ~b1 & b2
    out[at + 1] = b1 ^ ~b2 & b3
    out[at + 2] = b2 ^ ~b3 & b4
    out[at + 3] = b3 ^ ~b4 & b0
    out[at + 4] = b4 ^ ~b0 & b1


def _round(out: list[Word], a: Sequence[Word], parities: tuple[Word, ...], constant: u64) -> None:
    c0, c1, c2, c3, c4 = parities
    d0, d1, d2 = c4 ^ rotl(c1, 1), c0 ^ rotl(c2, 1), c1 ^ rotl(c3, 1)  # θ
    d3, d4 = c2 ^ rotl(c4, 1), c3 ^ rotl(c0, 1)
    _row(out, 0, (a[0] ^ d0, a[6] ^ d1, a[12] ^ d2, a[18] ^ d3, a[24] ^ d4), 0, 44, 43, 21, 14)
    _row(out, 5, (a[3] ^ d3, a[9] ^ d4, a[10] ^ d0, a[16] ^ d1, a[22] ^ d2), 28, 20, 3, 45, 61)
    _row(out, 10, (a[1] ^ d1, a[7] ^ d2, a[13] ^ d3, a[19] ^ d4, a[20] ^ d0), 1, 6, 25, 8, 18)
    _row(out, 15, (a[4] ^ d4, a[5] ^ d0, a[11] ^ d1, a[17] ^ d2, a[23] ^ d3), 27, 36, 10, 15, 56)
    _row(out, 20, (a[2] ^ d2, a[8] ^ d3, a[14] ^ d4, a[15] ^ d0, a[21] ^ d1), 62, 55, 39, 41, 2)
    out[0] ^= constant  # ι


def _in_pairs() -> bool:
    """Whether one state is permuted in vector registers."""
    return ct.vector_bytes() == 64


def permute(state: State) -> None:
    """Keccak-f[1600] on each of the states in the array."""
    lanes = len(state) // 25
    if lanes == 1 and _in_pairs():
        pairs = _keccak_pairs.permuted(_keccak_pairs.paired(state), _CONSTANT_BYTES)
        _keccak_pairs.store(state, pairs)
        return
    word = u64 if lanes == 1 else Vec[u64, lanes]
    a = [ct.load(word, state, at) for at in range(0, 25 * lanes, lanes)]
    parities = _parities(a)
    for constant in _ROUND_CONSTANTS:
        _round(a, tuple(a), parities, constant)
        parities = _parities(a)  # now, while the words are still in registers
    for i in ct.unroll(range(25)):
        ct.store(state, lanes * i, a[i])


def absorb(state: State, data: Data, at: int, rate: int, lane: int = 0) -> None:
    """Add `data[at : at + rate]` to one state."""
    lanes = len(state) // 25
    for i in ct.unroll(range(rate // 8)):
        state[lanes * i + lane] ^= ct.load(u64, data, at + 8 * i)


def squeeze(state: State, out: Writable, at: int, size: int, lane: int = 0) -> None:
    """Copy the start of one state to `out[at : at + size]`, a whole number of words."""
    lanes = len(state) // 25
    for i in ct.unroll(range(size // 8)):
        ct.store(out, at + 8 * i, state[lanes * i + lane])


def padded(message: Data, rate: int, suffix: int) -> bytearray:
    """A message of a length known when compiling, as whole blocks."""
    blocks = bytearray((len(message) // rate + 1) * rate)
    blocks[: len(message)] = message
    blocks[len(message)] = suffix
    blocks[-1] |= 0x80
    return blocks


def absorb_part(state: State, data: Data, start: int, rate: int) -> None:
    """Add less than a block to the state, from its byte `start` on."""
    block = bytearray(rate)
    memoryview(block)[start : start + len(data)] = data
    absorb(state, block, 0, rate)


def _absorb_in_pairs(state: State, data: Data, rate: int) -> None:
    a = _keccak_pairs.paired(state)
    for at in range(0, len(data) - rate + 1, rate):
        words = [ct.load(u64, data, at + i) if i < rate else 0 for i in ct.unroll(range(0, 200, 8))]
        a = [pair ^ added for pair, added in zip(a, _keccak_pairs.paired(words))]
        a = _keccak_pairs.permuted(a, _CONSTANT_BYTES)
    _keccak_pairs.store(state, a)


def _absorb_in_words(state: State, data: Data, rate: int) -> None:
    """Twice the code of `permute`, but going to and fro in one array spills fewer registers."""
    both = ct.zeros(u64, 50)
    a, b = both[:25], both[25:]
    a[:] = state
    for at in range(0, len(data) - rate + 1, rate):
        absorb(a, data, at, rate)
        for i in range(0, 24, 2):
            _round(b, a, _parities(a), _ROUND_CONSTANTS[i])
            _round(a, b, _parities(b), _ROUND_CONSTANTS[i + 1])
    state[:] = a


def absorb_blocks(state: State, data: Data, rate: int) -> memoryview:
    """Absorb all the whole blocks of `data`, and return a view of what is left."""
    if len(data) >= rate:
        (_absorb_in_pairs if _in_pairs() else _absorb_in_words)(state, data, rate)
    return memoryview(data)[len(data) - len(data) % rate :]


def finish_into(state: State, used: int, rate: int, suffix: int, out: bytearray) -> None:
    """Pad a last block of which `used` bytes are filled, and squeeze until `out` is full."""
    state[used // 8] ^= suffix << used % 8 * 8
    state[rate // 8 - 1] ^= 1 << 63
    block = bytearray(rate)
    for at in range(0, len(out), rate):
        permute(state)
        squeeze(state, block, 0, rate)
        size = min(len(out) - at, rate)
        memoryview(out)[at : at + size] = memoryview(block)[:size]


def finish(state: State, used: int, rate: int, suffix: int, length: int) -> bytes:
    if length < 0:
        raise ValueError("`length` cannot be negative")
    out = bytearray(length)
    finish_into(state, used, rate, suffix, out)
    return bytes(out)


def sponge(message: Data, rate: int, suffix: int, length: int) -> bytes:
    """Algorithm 8, on bytes."""
    state = ct.zeros(u64, 25)
    rest = absorb_blocks(state, message, rate)
    absorb_part(state, rest, 0, rate)
    return finish(state, len(rest), rate, suffix, length)
