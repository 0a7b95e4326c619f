"""The compression functions of SHA-2 (FIPS 180-4). A state is eight little-endian words."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import ctpy as ct
from ctpy import Vec, u32, u64
from ctpy.primitives import _sha512_pairs
from ctpy.primitives._buffers import Data, Writable
from ctpy.primitives._merkle_damgard import last_blocks

Word: TypeAlias = int  # a u32 or a u64, or a vector of them
State: TypeAlias = Writable


def _cube_root(n: int) -> int:
    root = int(n ** (1 / 3) * 1.000001)
    while root**3 > n:  # Newton's method, from above
        root = (2 * root + n // root**2) // 3
    return root


# The first 64 bits of the fractions of the primes' square roots (5.3) and cube roots (4.2).
_PRIMES = [n for n in range(2, 410) if all(n % d for d in range(2, math.isqrt(n) + 1))]
_SQUARE_ROOTS = [math.isqrt(p << 128) % 2**64 for p in _PRIMES[:16]]
_CUBE_ROOTS = [_cube_root(p << 192) % 2**64 for p in _PRIMES]


class Variant(NamedTuple):
    word: type[int]
    size: int  # of a word, in bytes; the state has 8 and a block 16
    initial: bytes  # both as little-endian words
    constants: bytes
    rotations: tuple[tuple[int, int, int], ...]  # of the four sigma functions (4.1)


def _variant(word: type[int], size: int, rounds: int, *rotations: tuple[int, int, int]) -> Variant:
    initial, constants = (
        b"".join(root.to_bytes(8, "little")[-size:] for root in roots)
        for roots in (_SQUARE_ROOTS[:8], _CUBE_ROOTS[:rounds])
    )
    return Variant(word, size, initial, constants, rotations)


SHA256 = _variant(u32, 4, 64, (2, 13, 22), (6, 11, 25), (7, 18, 3), (17, 19, 10))
SHA512 = _variant(u64, 8, 80, (28, 34, 39), (14, 18, 41), (1, 8, 7), (19, 61, 6))
_CONSTANTS_LESS_ONE = b"".join((root - 1).to_bytes(8, "little") for root in _CUBE_ROOTS)


def _starting_from(variant: Variant, words: Iterable[int]) -> Variant:
    initial = b"".join(word.to_bytes(8, "little")[: variant.size] for word in words)
    return variant._replace(initial=initial)


# The others differ only in their initial values (5.3), and in how much of the digest is kept.
SHA224 = _starting_from(SHA256, _SQUARE_ROOTS[8:])
SHA384 = _starting_from(SHA512, _SQUARE_ROOTS[8:])
# fmt: off
SHA512_224 = _starting_from(SHA512, (
    0x8C3D37C819544DA2, 0x73E1996689DCD4D6, 0x1DFAB7AE32FF9C82, 0x679DD514582F9FCF,
    0x0F6D2B697BD44DA8, 0x77E36F7304C48942, 0x3F9D85A86A1D36C8, 0x1112E6AD91D692A1,
))
SHA512_256 = _starting_from(SHA512, (
    0x22312194FC2BF72C, 0x9F555FA3C84C64C2, 0x2393B86B6F53B151, 0x963877195940EABD,
    0x96283EE2A88EFFE3, 0xBE5E1E2553863992, 0x2B0199FC2C85B8AA, 0x0EB72DDC81C52CA2,
))
# fmt: on


def _big_sigma(x: Word, counts: tuple[int, int, int]) -> Word:
    return ct.rotr(x, counts[0]) ^ ct.rotr(x, counts[1]) ^ ct.rotr(x, counts[2])


def _small_sigma(x: Word, counts: tuple[int, int, int]) -> Word:
    return ct.rotr(x, counts[0]) ^ ct.rotr(x, counts[1]) ^ x >> counts[2]


def _majority(x: Word, y: Word, z: Word) -> Word:
    return y ^ (x ^ y) & (y ^ z)  # x ^ y is the next round's y ^ z


def _round(variant: Variant, working: list[Word], word: Word) -> list[Word]:
    """Step 3 of 6.2.2, where `word` is `K[t] + W[t]`.

    The next round needs e at once, but not a. So a is passed on as T1 alone, and is given its T2
    one round late, in the gaps between the operations for e.
    """
    a, b, c, d, e, f, g, h = working
    t1 = h + word + (g ^ e & (f ^ g))
    majority, sigma = _majority(b, c, d), _big_sigma(e, variant.rotations[1])
    a += majority
    t1 += sigma
    next_e = d + t1
    return [t1, a + _big_sigma(b, variant.rotations[0]), b, c, next_e, e, f, g]


def _late_t2(variant: Variant, working: list[Word]) -> Word:
    """What `_round` has yet to add to a."""
    _, b, c, d, *_ = working
    return _majority(b, c, d) + _big_sigma(b, variant.rotations[0])


def _compress_plainly(variant: Variant, state: State, blocks: Data) -> None:
    """With no vectors, so that `ct.batch` can give each message a lane."""
    word, size, _, constants, (_, _, early, late) = variant
    block = 16 * size
    w = ct.zeros(word, 16)  # the last 16 words of step 1
    for at in range(0, len(blocks) - block + 1, block):
        working = [ct.load(word, state, i * size) for i in range(8)]
        working[0] -= _late_t2(variant, working)
        for i in ct.unroll(range(16)):
            w[i] = ct.load(word, blocks, at + i * size, "big")
            working = _round(variant, working, w[i] + ct.load(word, constants, i * size))
        for first in range(block, len(constants), block):
            for i in ct.unroll(range(16)):
                w[i] += _small_sigma(w[i - 15], early) + w[i - 7] + _small_sigma(w[i - 2], late)
                constant = ct.load(word, constants, first + i * size)
                working = _round(variant, working, w[i] + constant)
        working[0] += _late_t2(variant, working)
        for i in range(8):
            ct.store(state, i * size, ct.load(word, state, i * size) + working[i])


def _compress_in_words(variant: Variant, state: State, blocks: Data) -> None:
    """The rounds run in general registers, between the parts of step 1 that make four words."""
    word, size, _, constants, (_, _, early, late) = variant
    quad, block = Vec[word, 4], 16 * size
    offsets = range(0, block, 4 * size)
    sums = bytearray(block)
    working = [ct.load(word, state, i * size) for i in range(8)]
    for at in range(0, len(blocks) - block + 1, block):
        working[0] -= _late_t2(variant, working)
        w = [ct.load(quad, blocks, at + i, "big") for i in offsets]
        for i, words in zip(offsets, w, strict=True):
            ct.store(sums, i, words + ct.load(quad, constants, i))
        latest = ct.shuffle(w[3], (2, 3))
        for first in range(block, len(constants), block):
            for i in ct.unroll(offsets):
                working = _round(variant, working, ct.load(word, sums, i))
                partial = w[0] + _small_sigma(ct.shuffle(w[0], w[1], (1, 2, 3, 4)), early)
                partial += ct.shuffle(w[2], w[3], (1, 2, 3, 4))
                working = _round(variant, working, ct.load(word, sums, i + size))
                earlier = ct.shuffle(partial, (0, 1)) + _small_sigma(latest, late)
                working = _round(variant, working, ct.load(word, sums, i + 2 * size))
                latest = ct.shuffle(partial, (2, 3)) + _small_sigma(earlier, late)
                w = [*w[1:], ct.shuffle(earlier, latest, (0, 1, 2, 3))]
                working = _round(variant, working, ct.load(word, sums, i + 3 * size))
                ct.store(sums, i, w[3] + ct.load(quad, constants, first + i))
        for i in ct.unroll(range(16)):
            working = _round(variant, working, ct.load(word, sums, i * size))
        working[0] += _late_t2(variant, working)
        working = [ct.load(word, state, i * size) + working[i] for i in range(8)]
        for i in range(8):
            ct.store(state, i * size, working[i])


def _compress_in_vectors(state: State, blocks: Data) -> None:
    """SHA-256 by the CPU's own instructions, four rounds at a time."""
    quad = Vec[u32, 4]
    abcd, efgh = ct.load(quad, state, 0), ct.load(quad, state, 16)
    feba, hgdc = ct.shuffle(abcd, efgh, (5, 4, 1, 0)), ct.shuffle(abcd, efgh, (7, 6, 3, 2))
    for at in range(0, len(blocks) - 63, 64):
        before = feba, hgdc
        w = [ct.load(quad, blocks, at + 16 * i, "big") for i in range(4)]
        for i in ct.unroll(range(16)):
            words = w[i] + ct.load(quad, SHA256.constants, 16 * i)
            hgdc = ct.sha256_rounds(hgdc, feba, words)
            if i < 12:
                partial = ct.sha256_message1(w[i], w[i + 1])
                partial += ct.shuffle(w[i + 2], w[i + 3], (1, 2, 3, 4))
                w.append(ct.sha256_message2(partial, w[i + 3]))
            feba = ct.sha256_rounds(feba, hgdc, ct.shuffle(words, (2, 3, 2, 3)))
        feba, hgdc = feba + before[0], hgdc + before[1]
    ct.store(state, 0, ct.shuffle(feba, hgdc, (3, 2, 7, 6)))
    ct.store(state, 16, ct.shuffle(feba, hgdc, (1, 0, 5, 4)))


def compress(variant: Variant, state: State, blocks: Data) -> None:
    """Take every whole block of `blocks` into `state`."""
    if variant.size == 4 and ct.has("sha"):
        _compress_in_vectors(state, blocks)
    elif variant.size == 8 and ct.vector_bytes() == 64:
        _sha512_pairs.compress(state, blocks, _CONSTANTS_LESS_ONE)
    elif ct.vector_bytes() > 16:
        _compress_in_words(variant, state, blocks)
    else:
        _compress_plainly(variant, state, blocks)


def widest(word: type[int], size: int) -> tuple[type[Word], int]:
    """What to move such words in, and its size. The plainest target's code is for batches too."""
    return (Vec[word, 16 // size], 16) if ct.vector_bytes() > 16 else (word, size)


def output(variant: Variant, state: bytearray) -> bytearray:
    """The state as big-endian words."""
    size = variant.size
    digest = bytearray(8 * size)
    piece, step = widest(variant.word, size)
    for at in range(0, 8 * size, step):
        ct.store(digest, at, ct.load(piece, state, at), "big")
    return digest


def finish(variant: Variant, state: bytearray, rest: memoryview, length: int) -> bytearray:
    """Pad (5.1) the bytes that fill no block, and finish a message of this length."""
    compress(variant, state, last_blocks(rest, length, 16 * variant.size, "big"))
    return output(variant, state)


def digest_from(variant: Variant, state: bytearray, before: int, message: Data) -> bytearray:
    """Go on to the digest, from a state that has taken in `before` bytes in whole blocks."""
    block = 16 * variant.size
    left = len(message) % block
    rest = memoryview(message)[len(message) - left :][:left]
    last = last_blocks(rest, before + len(message), block, "big")  # first, to be ready in time
    compress(variant, state, message)
    compress(variant, state, last)
    return output(variant, state)
