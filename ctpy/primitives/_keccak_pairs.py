"""Keccak-f[1600] on one state, two rows at a time, for a target with ternary logic and rotations.

A state is three groups of five vectors, one vector for each x. The groups hold row 0 twice, rows 1
and 2, and rows 3 and 4. θ and χ then work on both lanes alike, and π is one shuffle for a vector.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Vec, u64

Pair: TypeAlias = Vec[u64, 2]
Pairs: TypeAlias = list[Pair]

_ROWS = ((0, 0), (1, 2), (3, 4))
_PLACES = tuple((x, rows) for rows in _ROWS for x in range(5))  # of each vector's words
_OFFSETS = (  # of ρ, by y and then x
    (0, 1, 62, 28, 27),
    (36, 44, 6, 55, 20),
    (3, 10, 43, 25, 39),
    (41, 45, 15, 21, 8),
    (18, 2, 61, 56, 14),
)
_XOR, _CHI = 0x96, 0xD2  # the tables of a ^ b ^ c and a ^ ~b & c


def paired(words: Sequence[int]) -> Pairs:
    """From 25 words, A[x, y] at x + 5y."""
    return [Pair([words[x + 5 * y] for y in rows]) for x, rows in _PLACES]


def store(state: Array[u64], a: Pairs) -> None:
    for pair, (x, rows) in ct.unroll(zip(a, _PLACES)):
        state[x + 5 * rows[0]], state[x + 5 * rows[1]] = pair[0], pair[1]


def _theta(a: Pairs) -> Pairs:
    halves = [a[5 + x] ^ a[10 + x] for x in range(5)]
    c = [ct.ternary(ct.shuffle(halves[x], (1, 0)), halves[x], a[x], _XOR) for x in range(5)]
    turned = [ct.rotl(parity, 1) for parity in c]
    return [ct.ternary(a[i], c[(i - 1) % 5], turned[(i + 1) % 5], _XOR) for i in range(15)]


def _rho(pair: Pair, first: tuple[int, int], second: tuple[int, int]) -> Pair:
    """Rotate the words that come from these two places (x, y)."""
    return ct.rotl(pair, Pair([_OFFSETS[y][x] for x, y in (first, second)]))


def _rho_and_pi(a: Pairs) -> Pairs:
    """π moves A[x + 3y, x] to (x, y). Row 0 is rotated after it, when it fills fewer vectors."""
    a = a[:5] + [_rho(pair, (x, y), (x, z)) for pair, (x, (y, z)) in zip(a[5:], _PLACES[5:])]
    moved = []
    for x, rows in ct.unroll(_PLACES):
        first, second = [(x + 3 * y) % 5 for y in rows]
        group, lane = divmod(x + 1, 2)  # where row x is
        pair = a[5 * group + first]
        if x or rows[0]:
            pair = ct.shuffle(pair, a[5 * group + second], (lane, 2 + lane))
        moved.append(_rho(pair, (first, 0), (second, 0)) if x == 0 else pair)
    return moved


def _chi(b: Pairs) -> Pairs:
    return [
        ct.ternary(b[row + x], b[row + (x + 1) % 5], b[row + (x + 2) % 5], _CHI)
        for row in (0, 5, 10)
        for x in range(5)
    ]


def permuted(a: Pairs, constants: bytes) -> Pairs:
    """The state after a round for each of the little-endian round constants."""
    for at in range(0, len(constants), 8):
        a = _chi(_rho_and_pi(_theta(a)))
        a[0] ^= ct.load(u64, constants, at)  # ι
    return a
