"""The secrets, the masks and the challenge (FIPS 204, section 7.3)."""

import ctpy as ct
from ctpy import Bytes, Vec, i8, u8, u16, u32, u64
from ctpy.primitives._keccak import RATE_256, SHAKE, absorb, padded, permute, squeeze
from ctpy.primitives.mldsa._encoding import Buffer, unpack
from ctpy.primitives.mldsa._hashing import block_buffers, read_blocks, start_streams, stream_count
from ctpy.primitives.mldsa._parameters import N, Parameters
from ctpy.primitives.mldsa._ring import WIDTH, Coefficients, Polynomial, Polynomials, polynomials

_NIBBLES = 2 * RATE_256  # in a block

# For each set of eight lanes, the indices that move them to the front. A load takes 16.
_GATHER = b"".join(
    bytes(lane for lane in range(8) if chosen >> lane & 1).ljust(8, b"\0") for chosen in range(256)
) + bytes(8)


def _append(out: Buffer, count: int, candidates: Buffer, at: int, chosen: int) -> int:
    """Put the chosen ones of eight candidates after `out[:count]`, and give the new count."""
    if ct.vector_bytes() == 16:
        for i in range(8):
            out[count] = candidates[at + i]
            count += chosen >> i & 1
        return count
    order = ct.load(Vec[u8, 16], _GATHER, 8 * chosen)
    ct.store(out, count, ct.shuffle_bytes(ct.load(Vec[u8, 16], candidates, at), order))
    return count + chosen.bit_count()


def _append_small(out: Buffer, count: int, block: Buffer, bound: int) -> int:
    """Put a block's half bytes that are below `bound` after `out[:count]`. Gives the new count."""
    candidates, flags = bytearray(_NIBBLES + 16), bytearray(_NIBBLES // 8 + 2)
    for at in range(0, RATE_256, 16):
        pairs = Vec[u16, 16](ct.load(Vec[u8, 16], block, at))
        nibbles = ct.bitcast(Vec[u8, 32], (pairs | pairs << 4) & 0x0F0F)
        ct.store(candidates, 2 * at, nibbles)
        ct.store(flags, at // 4, u32(ct.sign_bits(nibbles - bound)))
    # Released: it tells nothing of the values that are kept. The last flags are not the block's.
    accepted = ct.declassify(flags[: _NIBBLES // 8])
    for group in range(_NIBBLES // 8):
        count = _append(out, count, candidates, 8 * group, accepted[group])
    return count


def expand_s(p: Parameters, seed: Buffer) -> Polynomials:
    """Algorithms 31 and 33: s1 and then s2."""
    total, lanes, bound = p.l + p.k, stream_count(), 15 if p.eta == 2 else 9
    kept = ct.zeros(Bytes[N + _NIBBLES + 16], total)
    states, blocks = ct.zeros(u64, 25 * lanes), block_buffers()
    for first in range(0, total, lanes):
        start_streams(states, seed, [first + lane for lane in range(lanes)], RATE_256)
        counts, fewest = ct.zeros(u16, lanes), 0
        while fewest < N:
            permute(states)
            read_blocks(states, blocks, 0, RATE_256)
            fewest = N
            for lane in range(min(lanes, total - first)):
                count = int(counts[lane])
                if count < N:
                    count = _append_small(kept[first + lane], count, blocks[lane], bound)
                counts[lane], fewest = u16(count), min(fewest, count)
    s = polynomials(total)
    for i in range(total):
        for at in range(0, N, WIDTH):
            x = Coefficients(ct.load(Vec[u8, WIDTH], kept[i], at))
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
                permute(self.states)
                read_blocks(self.states, self.streams, at, RATE_256)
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
