"""The matrix Â (FIPS 204, Algorithms 30 and 32), from a batch of streams at a time."""

import ctpy as ct
from ctpy import Array, Vec, i32, u8, u16, u64
from ctpy.primitives._keccak import RATE_128, permute
from ctpy.primitives.mldsa._encoding import Buffer
from ctpy.primitives.mldsa._hashing import (
    KeyHash,
    block_buffers,
    read_blocks,
    start_streams,
    stream_count,
)
from ctpy.primitives.mldsa._parameters import N, Parameters, Q
from ctpy.primitives.mldsa._ring import Polynomial, Polynomials

_CANDIDATES = RATE_128 // 3  # in a block
_ROOM = N + 64  # for an entry and one more block, in whole vectors
_Eight = Vec[i32, 8]

# Of two loads that are 12 bytes apart, the four bytes that start with each of eight candidates.
_SPREAD = tuple(n // 4 * 16 + n % 4 * 3 + i for n in range(8) for i in range(4))


def _copy_candidates(f: Polynomial, count: int, block: Buffer) -> bool:
    """Put all of a block's candidates after `f[:count]`. Gives whether all are below q."""
    excess = _Eight(0)
    for at in range(0, _CANDIDATES, 8):
        halves = ct.load(Vec[u8, 16], block, 3 * at), ct.load(Vec[u8, 16], block, 3 * at + 12)
        x = ct.bitcast(_Eight, ct.shuffle(*halves, _SPREAD)) & 0x7FFFFF
        ct.store(f, count + at, x)
        excess |= Q - 1 - x
    return bool(ct.sign_bits(excess) == 0)


def _append_reduced(f: Polynomial, count: int, block: Buffer) -> int:
    """Put a block's candidates that are below q after `f[:count]`, and give the new count.

    In about 19 blocks out of 20, all of them are.
    """
    if ct.declassify(_copy_candidates(f, count, block)):  # it follows from ρ, which is public
        return count + _CANDIDATES
    for at in range(count, count + _CANDIDATES):
        f[count] = candidate = f[at]
        count += ct.declassify(candidate < Q)  # it follows from ρ too
    return count


class Matrix:
    """Â, whose rows are sampled when they are first asked for.

    A batch has a stream in each lane. With a `key_hash`, the batches have between them at least one
    lane more than Â needs, and each of the last batches lends one such lane to the hash.
    """

    def __init__(self, p: Parameters, rho: Buffer, key_hash: KeyHash | None = None) -> None:
        self.p, self.rho, self.key_hash = p, rho, key_hash
        self.entries = ct.zeros(Array[i32, _ROOM], p.k * p.l)  # row after row
        self.sampled = 0
        lanes = stream_count()
        spare_lanes = lanes - p.k * p.l % lanes if key_hash else 0
        self.first_lender = p.k * p.l - spare_lanes * (lanes - 1)  # an entry's index

    def sample_rows(self, rows: int) -> None:
        """Make sure that so many rows, from the first, are there."""
        while self.sampled < self.p.l * rows:
            self._sample_batch()

    def terms(self, i: int, vector: Polynomials) -> list[tuple[Polynomial, Polynomial]]:
        """The products that make up entry `i` of Â times a vector. Row `i` must be there."""
        return [(self.entries[self.p.l * i + j], vector[j]) for j in range(self.p.l)]

    def _sample_batch(self) -> None:
        p, lanes, first = self.p, stream_count(), self.sampled
        guest = self.key_hash if first >= self.first_lender else None
        width = min(lanes - 1 if guest else lanes, p.k * p.l - first)
        states, blocks = ct.zeros(u64, 25 * lanes), block_buffers()
        entries = [first + lane for lane in range(lanes)]
        start_streams(states, self.rho, [n % p.l | n // p.l << 8 for n in entries], RATE_128)
        counts, fewest = ct.zeros(u16, lanes), 0
        while fewest < N:
            if guest:
                guest.enter_lane(states)
            permute(states)
            if guest:
                guest.leave_lane(states)
            read_blocks(states, blocks, 0, RATE_128)
            fewest = N
            for lane in range(width):
                count = int(counts[lane])
                if count < N:
                    count = _append_reduced(self.entries[first + lane], count, blocks[lane])
                counts[lane], fewest = u16(count), min(fewest, count)
        self.sampled = first + width
