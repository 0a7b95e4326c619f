"""The matrix, the secrets, the masks and the challenge (FIPS 204, section 7.3)."""

import ctpy as ct
from ctpy import Array, Bytes, Vec, i8, i32, u8, u16, u64
from ctpy.primitives._keccak import RATE_128, RATE_256, SHAKE, absorb, padded, permute, squeeze
from ctpy.primitives.mldsa._encoding import SLACK, Buffer, unpack
from ctpy.primitives.mldsa._hashing import next_blocks, start_streams, stream_count
from ctpy.primitives.mldsa._parameters import N, Parameters, Q
from ctpy.primitives.mldsa._ring import WIDTH, Coefficients, Polynomial, Polynomials, load

# For each set of eight lanes, the indices that move them to the front.
_GATHER = b"".join(
    bytes(lane for lane in range(8) if chosen >> lane & 1).ljust(8, b"\0") for chosen in range(256)
)


def _append(f: Polynomial, count: int, candidates: Array[i32], at: int, chosen: int) -> int:
    """Put the chosen ones of eight candidates after `f[:count]`, and give the new count."""
    if ct.vector_bytes() == 16:
        for i in range(8):
            f[count] = candidates[at + i]
            count += chosen >> i & 1
        return count
    eight = ct.load(Vec[i32, 8], candidates, at)
    ct.store(f, count, ct.permute(eight, Vec[i32, 8](ct.load(Vec[u8, 8], _GATHER, 8 * chosen))))
    return count + chosen.bit_count()


def _by_rejection(
    seed: Buffer, total: int, per_row: int, rate: int, bits: int, bound: int
) -> Polynomials:
    """`total` polynomials, each of the first 256 candidates below `bound` in its stream.

    A stream's nonce is its column and then its row. Each polynomial is followed by spare room.
    """
    lanes, per_block = stream_count(), 8 * rate // bits
    padded_block = (per_block + WIDTH - 1) // WIDTH * WIDTH
    mask = (1 << bound.bit_length()) - 1
    out = ct.zeros(Array[i32, N + padded_block], total)
    states, blocks = ct.zeros(u64, 25 * lanes), ct.zeros(Bytes[192 + SLACK], lanes)
    candidates, flags = ct.zeros(i32, lanes * padded_block), bytearray(lanes * padded_block // 8)
    for first in range(0, total, lanes):
        entries = [first + lane for lane in range(lanes)]
        start_streams(states, seed, [n % per_row | n // per_row << 8 for n in entries], rate)
        counts, fewest = ct.zeros(u16, lanes), 0
        while fewest < N:
            next_blocks(states, blocks, 0, rate)
            for lane in range(lanes):
                for at in range(0, padded_block, WIDTH):
                    x, place = unpack(blocks[lane], 0, at, bits) & mask, lane * padded_block + at
                    ct.store(candidates, place, x)
                    ct.store(flags, place // 8, u16(ct.sign_bits(x - bound)))
            accepted = ct.declassify(flags)  # it tells nothing of the values that are kept
            fewest = N
            for lane in range(min(lanes, total - first)):
                count = int(counts[lane])
                if count < N:
                    for group in range(per_block // 8):
                        place = lane * padded_block + 8 * group
                        count = _append(
                            out[first + lane], count, candidates, place, accepted[place // 8]
                        )
                counts[lane], fewest = u16(count), min(fewest, count)
    return out


def expand_a(p: Parameters, rho: Buffer) -> Polynomials:
    """Algorithm 32: Â, row after row."""
    return _by_rejection(rho, p.k * p.l, p.l, RATE_128, 24, Q)


def expand_s(p: Parameters, seed: Buffer) -> Polynomials:
    """Algorithm 33: s1 and then s2."""
    s = _by_rejection(seed, p.l + p.k, 256, RATE_256, 4, 15 if p.eta == 2 else 9)
    for i in range(p.l + p.k):
        for at in range(0, N, WIDTH):
            x = load(s[i], at)
            if p.eta == 2:
                x -= (x * 13 >> 6) * 5  # modulo 5
            ct.store(s[i], at, p.eta - x)
    return s


class Masks:
    """Algorithm 34, a polynomial at a time. Streams that one attempt leaves over serve the next."""

    def __init__(self, p: Parameters, seed: Buffer) -> None:
        self.p, self.seed = p, seed
        self.states = ct.zeros(u64, 25 * stream_count())
        self.streams = ct.zeros(Bytes[768], stream_count())  # five blocks, and slack

    def take(self, y: Polynomial, nonce: int) -> None:
        """The nonces must come in order, from 0."""
        lane = nonce % stream_count()
        if lane == 0:
            nonces = [nonce + i for i in range(stream_count())]
            start_streams(self.states, self.seed, nonces, RATE_256)
            for at in range(0, 32 * self.p.z_bits, RATE_256):
                next_blocks(self.states, self.streams, at, RATE_256)
        for at in range(0, N, WIDTH):
            ct.store(y, at, self.p.gamma1 - unpack(self.streams[lane], 0, at, self.p.z_bits))


def sample_in_ball(p: Parameters, c: Polynomial, commitment: Buffer) -> None:
    """Algorithm 29. It tracks where each of the τ signs is, so that no address depends on that."""
    state, block = ct.zeros(u64, 25), bytearray(RATE_256)
    absorb(state, padded(commitment, RATE_256, SHAKE), 0, RATE_256)
    permute(state)
    squeeze(state, block, 0, RATE_256)
    signs, at = state[0], 8
    vector = Vec[u8, 64]
    places, lanes, placed = vector(0), vector(range(64)), 0
    while placed < p.tau:
        if at == RATE_256:
            permute(state)
            squeeze(state, block, 0, RATE_256)
            at = 0
        i, j = N - p.tau + placed, block[at]
        at += 1
        if ct.declassify(j <= i):  # it tells nothing of the places that are kept
            places = ct.select(places == vector(j), vector(i), places)
            places = ct.select(lanes == vector(placed), vector(j), places)
            placed += 1
    final, small = bytearray(64), ct.zeros(i8, N)
    ct.store(final, 0, places)
    for first in range(0, N, 64):
        part = vector(0)
        for n in range(p.tau):
            part |= (lanes + first == vector(final[n])) & vector(1 - 2 * (signs >> n & 1))
        ct.store(small, first, part)
    for at in range(0, N, WIDTH):
        ct.store(c, at, Coefficients(ct.load(Vec[i8, WIDTH], small, at)))
