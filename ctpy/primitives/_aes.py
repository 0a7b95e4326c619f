"""The AES cipher (FIPS 197) and its counter mode, on vectors of one or more blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import ctpy as ct
from ctpy import Vec, u8, u32
from ctpy.primitives._buffers import Data, Writable

Block: TypeAlias = Vec[u8, 16]
Blocks: TypeAlias = Vec  # of u8: one block or several
Words: TypeAlias = Vec[u32, 4]  # the columns of a round key

# The round keys of every key size end at the same place, so shorter keys skip the first rounds.
_LAST = 16 * 14
SCHEDULE_SIZE = _LAST + 32  # expansion may run one block over
COMMON_ROUNDS = 9


class Key(NamedTuple):
    schedule: Writable  # SCHEDULE_SIZE bytes
    length: int  # of the key itself: 16, 24 or 32

    def start(self) -> int:
        """Where round key 0 is."""
        return 4 * (32 - self.length)

    def round_key(self, at: int, width: int) -> Blocks:
        return repeated(ct.load(Block, self.schedule, at), width)


def repeated(block: Vec, width: int) -> Vec:
    """A vector of `width` bytes, with this block in each place."""
    return ct.shuffle(block, [i % len(block) for i in range(len(block) * width // 16)])


def reverse(blocks: Blocks) -> Blocks:
    """Each block with its bytes in the other order."""
    return ct.shuffle(blocks, [i ^ 15 for i in range(len(blocks))])


def _sub_word(words: Words, constant: Words) -> Words:
    """SubWord of a word that is in all four columns, where ShiftRows moves nothing."""
    substituted = ct.aes_encrypt_last(ct.bitcast(Block, words), ct.bitcast(Block, constant))
    return ct.bitcast(Words, substituted)


def _running_xor(words: Words) -> Words:
    zero = Words(0)
    words ^= ct.shuffle(zero, words, (3, 4, 5, 6))
    return words ^ ct.shuffle(zero, words, (2, 3, 4, 5))


def expand(key: Data, expanded: Key) -> None:
    """KeyExpansion (5.2), a key's length at a time: four words, then the other 0, 2 or 4."""
    length = expanded.length
    front, end = ct.load(Words, key, 0), ct.load(Words, key, length - 16)
    back = ct.shuffle(end, (2, 3, 2, 3)) if length == 24 else end
    constant = 1
    for at in range(expanded.start(), _LAST + 1, length):
        ct.store(expanded.schedule, at, front)
        ct.store(expanded.schedule, at + 16, back)
        rotated = ct.bitcast(Words, ct.shuffle(ct.bitcast(Block, end), (13, 14, 15, 12) * 4))
        front = end = _running_xor(front) ^ _sub_word(rotated, Words(constant))
        constant = (constant << 1 ^ (constant >> 7) * 0x1B) & 0xFF
        if length == 24:
            back = _running_xor(back) ^ ct.shuffle(front, (3, 3, 3, 3))
            end = ct.shuffle(back, (1, 1, 1, 1))
        elif length == 32:
            back = end = _running_xor(back) ^ _sub_word(ct.shuffle(front, (3, 3, 3, 3)), Words(0))


def encrypt(key: Key, blocks: Blocks) -> Blocks:
    """Cipher (5.1), on one vector."""
    width = len(blocks)
    blocks ^= key.round_key(key.start(), width)
    for at in range(key.start() + 16, _LAST, 16):
        blocks = ct.aes_encrypt_round(blocks, key.round_key(at, width))
    return ct.aes_encrypt_last(blocks, key.round_key(_LAST, width))


def encrypt_many(key: Key, states: list[Blocks], beside: Callable[[int], None]) -> list[Blocks]:
    """Cipher on several vectors in step, from after round key 0.

    `beside(i)` is other work, to do with each round i of those that all key sizes have.
    """
    width = len(states[0])

    def one_round(states: list[Blocks], number: int) -> list[Blocks]:
        round_key = key.round_key(16 * number, width)
        return [ct.aes_encrypt_round(state, round_key) for state in states]

    if key.length > 16:
        if key.length > 24:
            states = one_round(one_round(states, 1), 2)
        states = one_round(one_round(states, 3), 4)
    for i in ct.unroll(range(COMMON_ROUNDS)):
        beside(i)
        states = one_round(states, 5 + i)
    last = key.round_key(_LAST, width)
    return [ct.aes_encrypt_last(state, last) for state in states]


class Counters(NamedTuple):
    """A vector of consecutive counter blocks, each reversed so that its lane 0 counts."""

    lanes: Vec  # of u32
    from_two: bool  # the count began at 2, as it does after a nonce of 12 bytes

    def blocks(self) -> Blocks:
        return reverse(ct.bitcast(Vec[u8, 4 * len(self.lanes)], self.lanes))

    def after(self, vectors: int) -> Counters:
        count = len(self.lanes) // 4
        steps = Vec[u32, 4 * count]([vectors * count, 0, 0, 0] * count)
        return Counters(self.lanes + steps, self.from_two)


def counters_after(block: Block, width: int, from_two: bool) -> Counters:
    kind = Vec[u32, width // 4]
    steps = kind([0 if i % 4 else 1 + i // 4 for i in range(width // 4)])
    return Counters(ct.bitcast(kind, repeated(reverse(block), width)) + steps, from_two)


def whitened(key: Key, counters: Counters, vectors: int) -> list[Blocks]:
    """The next vectors of counter blocks, each XORed with round key 0.

    The blocks before them must be a multiple of their number, which is a power of two.
    """
    width = 4 * len(counters.lanes)
    count, round_key = width // 16, key.round_key(key.start(), width)

    def added(index: int) -> Blocks:
        return counters.after(index).blocks() ^ round_key

    def flipped(index: int) -> Blocks:
        """Until the low bits overflow they are known, and no others differ from vector 0's."""
        if 2 + (index + 1) * count > vectors * count:
            return added(index)
        bits = [(2 + i) ^ (2 + i + index * count) for i in range(count)]
        last_bytes = [bits[i // 16] if i % 16 == 15 else 0 for i in range(width)]
        return first ^ Vec[u8, width](last_bytes)

    first = added(0)
    if counters.from_two:
        return [flipped(index) for index in range(vectors)]
    return [added(index) for index in range(vectors)]
