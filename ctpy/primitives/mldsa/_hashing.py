"""SHAKE as ML-DSA uses it: the hash H, and streams side by side (FIPS 204, section 3.7)."""

from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Vec, u64
from ctpy.primitives._keccak import (
    RATE_256,
    SHAKE,
    absorb,
    absorb_part,
    padded,
    permute,
    squeeze,
)
from ctpy.primitives.mldsa._encoding import Buffer

States: TypeAlias = Array[u64]
Streams: TypeAlias = list[Buffer]


def h(message: Buffer, size: int) -> Buffer:
    """At most a block of SHAKE256, of a message whose length is known when compiling."""
    state, blocks, out = ct.zeros(u64, 25), padded(message, RATE_256, SHAKE), bytearray(size)
    for at in range(0, len(blocks), RATE_256):
        absorb(state, blocks, at, RATE_256)
        permute(state)
    squeeze(state, out, 0, size)
    return out


def representative(head: Buffer, message: Buffer) -> Buffer:
    """μ = H(head ‖ message, 64). Each may have any length, and they are not joined in memory."""
    state, used, mu = ct.zeros(u64, 25), 0, bytearray(64)
    for part in ct.unroll((memoryview(head), memoryview(message))):
        at = 0
        while at < len(part):
            size = min(RATE_256 - used, len(part) - at)
            absorb_part(state, part[at : at + size], used, RATE_256)
            at, used = at + size, (used + size) % RATE_256
            if used == 0:
                permute(state)
    state[used // 8] ^= SHAKE << used % 8 * 8
    state[RATE_256 // 8 - 1] ^= 1 << 63
    permute(state)
    squeeze(state, mu, 0, 64)
    return mu


def stream_count() -> int:
    """How many streams run at once, each in a lane of a vector."""
    return 8 if ct.vector_bytes() == 64 else 4


def start_streams(states: States, seed: Buffer, nonces: list[int], rate: int) -> None:
    """Absorb the seed and then a two-byte nonce, a different one for each stream."""
    word = Vec[u64, stream_count()]
    words = [word(ct.load(u64, seed, at)) for at in range(0, len(seed), 8)]
    words.append(word(nonces) | SHAKE << 16)
    words += [word(0)] * (25 - len(words))
    words[rate // 8 - 1] = word(1 << 63)
    for i in ct.unroll(range(25)):
        ct.store(states, stream_count() * i, words[i])


def _exchanges(distance: int, lanes: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A step of a transposition: two rows trade their blocks of `distance` lanes."""
    lower = tuple(lanes + i - distance if i & distance else i for i in range(lanes))
    return lower, tuple(i + distance for i in lower)


_TRANSPOSITION = {
    lanes: tuple((step, _exchanges(step, lanes)) for step in (1, 2, 4) if step < lanes)
    for lanes in (4, 8)
}


def next_blocks(states: States, streams: Streams, at: int, rate: int) -> None:
    """Write each stream's next block at `at` in its row. Up to `SLACK` more bytes are spoilt."""
    lanes = stream_count()
    permute(states)
    for first in range(0, rate // 8, lanes):
        rows = [ct.load(Vec[u64, lanes], states, lanes * (first + i)) for i in range(lanes)]
        for step, (lower, upper) in ct.unroll(_TRANSPOSITION[lanes]):
            for i in ct.unroll(range(lanes)):
                if not i & step:
                    a, b = rows[i], rows[i + step]
                    rows[i], rows[i + step] = ct.shuffle(a, b, lower), ct.shuffle(a, b, upper)
        for lane in ct.unroll(range(lanes)):
            ct.store(streams[lane], at + 8 * first, rows[lane])
