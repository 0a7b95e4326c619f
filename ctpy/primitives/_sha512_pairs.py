"""SHA-512's rounds in vectors, for a target with ternary logic and rotations.

Number the values that e and a take, so that round t starts with e, f, g, h = E[t], ..., E[t - 3]
and a, b, c, d = A[t], ..., A[t - 3]. Step 3 of FIPS 180-4's 6.4.2 is then

    E[t + 1] = Σ1(E[t]) + Ch(E[t], E[t - 1], E[t - 2]) + A[t - 3] + E[t - 3] + K[t] + W[t]
    A[t + 1] = Σ0(A[t]) + Maj(A[t], A[t - 1], A[t - 2]) + E[t + 1] - A[t - 3]

The two lines have one shape, so pair t holds E[t] and A[t - 2], and one step computes both. A lags
so that all that crosses between the lanes is in the pair before. The state is pairs -3 to 2.
"""

from __future__ import annotations

from typing import TypeAlias

import ctpy as ct
from ctpy import Vec, u64
from ctpy.primitives._buffers import Data, Writable

Pair: TypeAlias = Vec[u64, 2]
Quad: TypeAlias = Vec[u64, 4]

_XOR, _CHOICE, _FLIP = 0x96, 0xCA, 0xB4  # the tables of a ^ b ^ c, b if a else c, and a ^ b & ~c


def _step(pairs: list[Pair], word: u64) -> list[Pair]:
    """Go on by one pair, where `word` is `K[t] + W[t] - 1`, since -~h is h + 1."""
    *_, h, g, f, e = pairs
    first_lane = Pair([2**64 - 1, 0])
    rotated = [ct.rotr(e, Pair(counts)) for counts in ((14, 28), (18, 34), (41, 39))]
    # Maj(a, b, c) is Ch(a ^ c, b, c).
    chosen = ct.ternary(ct.ternary(e, g, first_lane, _FLIP), f, g, _CHOICE)
    older = ct.shuffle(f, (1, 0)) + Pair([word, 0]) - (h ^ first_lane)
    return [*pairs[1:], older + chosen + ct.ternary(rotated[0], rotated[1], rotated[2], _XOR)]


def _sigma0(x: Quad) -> Quad:
    return ct.rotr(x, 1) ^ ct.rotr(x, 8) ^ x >> 7


def _sigma1(x: Pair) -> Pair:
    return ct.rotr(x, 19) ^ ct.rotr(x, 61) ^ x >> 6


def _rounds(state: list[Pair], w: list[Quad], constants: bytes, sums: bytearray) -> list[Pair]:
    """Pairs 77 to 82. The schedule runs fourteen words ahead of the steps, through `sums`."""
    for i in range(4):
        ct.store(sums, 32 * i, w[i] + ct.load(Quad, constants, 32 * i))
    pairs = state[:2] + state[:4]
    for t in ct.unroll(range(2)):  # A[-1] and A[0] are given
        pairs = _step(pairs, ct.load(u64, sums, 8 * t))
        pairs[5] = ct.shuffle(pairs[5], state[4 + t], (0, 3))
    latest = ct.shuffle(w[3], (2, 3))
    for start in range(0, 512, 128):
        for offset in ct.unroll(range(0, 128, 32)):
            at = start + offset
            partial = w[0] + _sigma0(ct.shuffle(w[0], w[1], (1, 2, 3, 4)))
            partial += ct.shuffle(w[2], w[3], (1, 2, 3, 4))
            pairs = _step(pairs, ct.load(u64, sums, at + 16))
            pairs = _step(pairs, ct.load(u64, sums, at + 24))
            earlier = ct.shuffle(partial, (0, 1)) + _sigma1(latest)
            pairs = _step(pairs, ct.load(u64, sums, at + 32))
            latest = ct.shuffle(partial, (2, 3)) + _sigma1(earlier)
            w = [*w[1:], ct.shuffle(earlier, latest, (0, 1, 2, 3))]
            ct.store(sums, at + 128, w[3] + ct.load(Quad, constants, at + 128))
            pairs = _step(pairs, ct.load(u64, sums, at + 40))
    for t in ct.unroll(range(66, 82)):  # of the last two, only A is used
        pairs = _step(pairs, ct.load(u64, sums, 8 * t) if t < 80 else u64(0))
    return pairs


def compress(state: Writable, blocks: Data, constants: bytes) -> None:
    """Take every whole block into `state`. `constants` has each K[t] - 1, little-endian."""
    a, b, c, d, e, f, g, h = [ct.load(u64, state, at) for at in range(0, 64, 8)]
    pairs = [Pair(words) for words in ((h, 0), (g, 0), (f, d), (e, c), (0, b), (0, a))]
    sums = bytearray(640)
    for at in range(0, len(blocks) - 127, 128):
        w = [ct.load(Quad, blocks, at + i, "big") for i in range(0, 128, 32)]
        pairs = [old + new for old, new in zip(pairs, _rounds(pairs, w, constants, sums))]
    for i in range(2):
        ct.store(state, 16 * i, ct.shuffle(pairs[5 - 2 * i], pairs[4 - 2 * i], (1, 3)))
        ct.store(state, 32 + 16 * i, ct.shuffle(pairs[3 - 2 * i], pairs[2 - 2 * i], (0, 2)))
