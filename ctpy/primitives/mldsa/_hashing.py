"""SHAKE as ML-DSA uses it: the hash H, and streams side by side (FIPS 204, section 3.7)."""

from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Bytes, Vec, u64
from ctpy.primitives._keccak import (
    RATE_256,
    SHAKE,
    State,
    absorb,
    absorb_part,
    padded,
    permute,
    squeeze,
)
from ctpy.primitives.mldsa._encoding import Buffer

States: TypeAlias = Array[u64]
Streams: TypeAlias = Array  # of rows of bytes, one for each stream


def _finish(state: State, blocks: Buffer, start: int, size: int) -> Buffer:
    """Absorb a padded message from byte `start` on, and give at most a block of SHAKE256."""
    out = bytearray(size)
    for at in range(start, len(blocks), RATE_256):
        absorb(state, blocks, at, RATE_256)
        permute(state)
    squeeze(state, out, 0, size)
    return out


def h(message: Buffer, size: int) -> Buffer:
    """H, of a message whose length is known when compiling."""
    return _finish(ct.zeros(u64, 25), padded(message, RATE_256, SHAKE), 0, size)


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


def block_buffers() -> Streams:
    """Room for one block of each stream."""
    return ct.zeros(Bytes[192], stream_count())


def read_blocks(states: States, streams: Streams, at: int, rate: int) -> None:
    """Write each stream's block at `at` in its row.

    Whole vectors are moved, so up to 192 bytes are written. Those past the rate are the stream's
    hidden state: nothing about them may be released.
    """
    lanes = stream_count()
    for first in range(0, rate // 8, lanes):
        rows = [ct.load(Vec[u64, lanes], states, lanes * (first + i)) for i in range(lanes)]
        for step, (lower, upper) in ct.unroll(_TRANSPOSITION[lanes]):
            for i in ct.unroll(range(lanes)):
                if not i & step:
                    a, b = rows[i], rows[i + step]
                    rows[i], rows[i + step] = ct.shuffle(a, b, lower), ct.shuffle(a, b, upper)
        for lane in ct.unroll(range(lanes)):
            ct.store(streams[lane], at + 8 * first, rows[lane])


class KeyHash:
    """tr = H(pk, 64). Its blocks can be permuted in a lane that the streams leave free."""

    def __init__(self, pk: Buffer, known: int) -> None:
        self.pk, self.state, self.absorbed = pk, ct.zeros(u64, 25), 0
        self.known = known  # how many bytes of `pk` have their final values
        self.in_lane = False

    def enter_lane(self, states: States) -> None:
        """If another whole block is known, absorb it and put the state in the last lane."""
        self.in_lane = self.absorbed + RATE_256 <= self.known
        if not self.in_lane:
            return
        absorb(self.state, self.pk, self.absorbed, RATE_256)
        self.absorbed += RATE_256
        for i in ct.unroll(range(25)):
            states[stream_count() * (i + 1) - 1] = self.state[i]

    def leave_lane(self, states: States) -> None:
        """Take the state back, once it has been permuted."""
        if self.in_lane:
            for i in ct.unroll(range(25)):
                self.state[i] = states[stream_count() * (i + 1) - 1]

    def digest(self, size: int) -> Buffer:
        """Hash what is left of the key's `size` bytes."""
        return _finish(self.state, padded(self.pk[:size], RATE_256, SHAKE), self.absorbed, 64)
