"""The matrix and the noise (FIPS 203, section 4.2.2), from several Keccak states at a time."""

from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Bytes, Vec, i16, u8, u16, u64
from ctpy.primitives._keccak import RATE_128, RATE_256, SHAKE, absorb, permute, squeeze
from ctpy.primitives.mlkem._encoding import SLACK, decode
from ctpy.primitives.mlkem._ring import Matrix, N, Polynomial, Q, Vector, polynomials, width

_Streams: TypeAlias = Array  # of rows of bytes, each the output of one Keccak state

# Three blocks of SHAKE128 are enough for a polynomial more than 99 times in 100.
_BLOCKS = 3
_CANDIDATES = _BLOCKS * RATE_128 * 2 // 3


def _gathering_shuffles() -> bytes:
    """For each set of the lanes of a Vec[i16, 8], the shuffle that moves them to the front."""
    rows = [b""]
    for lane in range(8):
        rows += [row + bytes([2 * lane, 2 * lane + 1]) for row in rows]
    return b"".join(row.ljust(16, b"\0") for row in rows)


_GATHER = _gathering_shuffles()


def _lanes(jobs: int) -> int:
    return 8 if ct.vector_bytes() == 64 and jobs > 4 else 4


def _fresh(seed: Bytes[32], tails: list[int], rate: int) -> list[Vec]:
    """The words of one state for each of `tails`: the seed, and then that word, padded."""
    word = Vec[u64, len(tails)]
    words = [word(ct.load(u64, seed, 8 * i)) for i in range(4)] + [word(tails)] + [word(0)] * 20
    words[rate // 8 - 1] = word(1 << 63)
    return words


def _tail(entry: int, k: int, transposed: bool) -> int:
    """What follows ρ in the input for an entry of the matrix."""
    i, j = divmod(entry, k)
    return (i | j << 8 if transposed else j | i << 8) | SHAKE << 16


def sample_matrix(
    rho: Bytes[32], k: int, transposed: bool, messages: list[Bytes]
) -> tuple[Matrix, list[Bytes[32]]]:
    """Â or its transpose, row after row; and 32 bytes of the hash of each padded message.

    A message is 3k blocks at the rate of SHA3-256 and SHAKE256, as the inputs of H and J are. They
    take a lane each for the first k batches, which costs far less than hashing them apart.
    """
    lanes = _lanes(k + len(messages) if messages else k * k)
    word, spare = Vec[u64, lanes], lanes - len(messages)
    batches = max(k if messages else 0, (k * k + k * len(messages) + lanes - 1) // lanes)
    rows = k + 1 if transposed else k  # the transpose has room for t̂
    matrix = ct.zeros(Array[i16, _CANDIDATES], rows * k)
    digests = [bytearray(32) for _ in messages]
    state = ct.zeros(u64, 25 * lanes)
    streams = ct.zeros(Bytes[512 + SLACK], k * k)
    for batch in range(batches):
        first = lanes * batch - len(messages) * min(batch, k)
        sampling = spare if batch < k else lanes
        tails = [_tail(first + lane, k, transposed) for lane in range(lanes)]
        restart = word(range(lanes)) < sampling
        for i, fresh in ct.unroll(enumerate(_fresh(rho, tails, RATE_128))):
            ct.store(state, lanes * i, ct.select(restart, fresh, ct.load(word, state, lanes * i)))
        for block in range(_BLOCKS):
            if batch < k:
                for n, message in enumerate(messages):
                    absorb(
                        state, message, (_BLOCKS * batch + block) * RATE_256, RATE_256, spare + n
                    )
            permute(state)
            for lane in range(min(sampling, k * k - first)):
                squeeze(state, streams[first + lane], block * RATE_128, RATE_128, lane)
        if batch == k - 1:
            for n, digest in enumerate(digests):
                squeeze(state, digest, 0, 32, spare + n)
    for entry in range(k * k):
        count = _accept(matrix[entry], streams[entry])
        if count < N:
            _sample_slowly(matrix[entry], rho, _tail(entry, k, transposed), count)
    return matrix, digests


def _accept(out: Polynomial, stream: Bytes) -> int:
    """Algorithm 7 on three blocks. Gives the number of coefficients, which may be over 256."""
    candidates, flags = ct.zeros(i16, _CANDIDATES), bytearray(48)
    for at in range(0, _CANDIDATES, 16):
        x = decode(stream, 0, at, 12, 16)
        ct.store(candidates, at, x)
        ct.store(flags, at // 8, u16(ct.sign_bits(x - Q)))
    accepted = ct.declassify(flags)  # they follow from ρ, which is part of the public key
    count = 0
    for group in range(_CANDIDATES // 8):
        bits = accepted[group]
        if ct.vector_bytes() > 16:
            eight, order = ct.load(Vec[u8, 16], candidates, 8 * group), _GATHER
            ct.store(out, count, ct.shuffle_bytes(eight, ct.load(Vec[u8, 16], order, 16 * bits)))
            count += bits.bit_count()
        else:
            for i in range(8):
                out[count] = candidates[8 * group + i]
                count += bits >> i & 1
    return count


def _sample_slowly(out: Polynomial, rho: Bytes[32], tail: int, count: int) -> None:
    """Finish Algorithm 7, where three blocks gave only `count` coefficients."""
    state, block = ct.zeros(u64, 25), bytearray(RATE_128)
    absorb(state, rho, 0, 32)
    state[4], state[RATE_128 // 8 - 1] = u64(tail), u64(1 << 63)
    skip, i = _BLOCKS, 0
    while count < N:
        if i == 0:
            permute(state)
            squeeze(state, block, 0, RATE_128)
        if skip:
            skip -= 1
            continue
        candidate = ct.load(u16, block, 3 * i // 2) >> i % 2 * 4 & 0xFFF
        i = (i + 1) % (RATE_128 * 2 // 3)
        if ct.declassify(candidate < Q):  # it follows from ρ, which is part of the public key
            out[count] = i16(candidate)
            count += 1


def sample_noise(
    seed: Bytes[32], first: tuple[int, int], second: tuple[int, int]
) -> tuple[Vector, Vector]:
    """Two vectors, each given as (length, η), from PRF_η(seed, 0), PRF_η(seed, 1) and so on."""
    count, blocks = first[0] + second[0], 64 * max(first[1], second[1]) // RATE_256 + 1
    lanes = _lanes(count)
    batches = (count + lanes - 1) // lanes
    state = ct.zeros(u64, 25 * lanes)
    streams = ct.zeros(Bytes[blocks * RATE_256 + SLACK], batches * lanes)
    for batch in range(batches):
        tails = [lanes * batch + lane | SHAKE << 8 for lane in range(lanes)]
        for i, fresh in ct.unroll(enumerate(_fresh(seed, tails, RATE_256))):
            ct.store(state, lanes * i, fresh)
        for block in range(blocks):
            permute(state)
            for lane in range(lanes):
                squeeze(state, streams[lanes * batch + lane], block * RATE_256, RATE_256, lane)
    return _binomial(streams, 0, *first), _binomial(streams, first[0], *second)


def _binomial(streams: _Streams, first: int, count: int, eta: int) -> Vector:
    """Algorithm 8, for `count` polynomials. Their coefficients are in -η..η."""
    vector, lowest = polynomials(count), 1 | 1 << eta
    for i in range(count):
        for at in range(0, N, width()):
            bits = decode(streams[first + i], 0, at, 2 * eta, width())
            sums = sum(bits >> place & lowest for place in range(eta))
            ct.store(vector[i], at, (sums & (1 << eta) - 1) - (sums >> eta))
    return vector
