"""FIPS 204 as it is written, slow and not constant time. A polynomial is a row of 256 integers."""

import hashlib
import itertools
from typing import NamedTuple

import numpy as np

Q, D = 8380417, 13


class Parameters(NamedTuple):
    k: int
    l: int  # noqa: E741
    eta: int
    tau: int
    gamma1: int
    gamma2: int
    omega: int
    strength: int
    beta: int


SETS = {
    44: Parameters(4, 4, 2, 39, 2**17, (Q - 1) // 88, 80, 128, 78),
    65: Parameters(6, 5, 4, 49, 2**19, (Q - 1) // 32, 55, 192, 196),
    87: Parameters(8, 7, 2, 60, 2**19, (Q - 1) // 32, 75, 256, 120),
}

# The transform evaluates a polynomial at ζ**(2·BitRev8(i) + 1).
_POWERS = np.array([pow(1753, n, Q) for n in range(512)])
_EXPONENTS = np.outer(range(256), [2 * int(f"{i:08b}"[::-1], 2) + 1 for i in range(256)])
_FORWARD, _INVERSE = _POWERS[_EXPONENTS % 512], _POWERS[-_EXPONENTS.T % 512] * pow(256, -1, Q) % Q


def ntt(f):
    return np.asarray(f) % Q @ _FORWARD % Q


def inverse_ntt(f):
    return np.asarray(f) % Q @ _INVERSE % Q


def h(data, size):
    return hashlib.shake_256(data).digest(size)


def centred(x, modulus=Q):
    x = x % modulus
    return x - modulus * (x > modulus // 2)


def pack(values, bits):
    digits = np.reshape(values, (-1, 1)) >> np.arange(bits) & 1
    return np.packbits(digits, bitorder="little").tobytes()


def numbers(data, bits):
    digits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    return digits.reshape(-1, bits) @ (1 << np.arange(bits))


def unpack(data, bits):
    return numbers(data, bits).reshape(-1, 256)


def pack_hints(p, hints):
    places = bytes(np.nonzero(hints)[1].tolist())
    return places.ljust(p.omega, b"\0") + bytes(np.cumsum(hints.sum(axis=1)).tolist())


def matrix_candidates(rho, row, column):
    return numbers(hashlib.shake_128(rho + bytes([column, row])).digest(1008), 24) % 2**23


def expand_a(p, rho):
    streams = [matrix_candidates(rho, *at) for at in itertools.product(range(p.k), range(p.l))]
    return np.reshape([each[each < Q][:256] for each in streams], (p.k, p.l, 256))


def secret_candidates(seed, nonce):
    return numbers(h(seed + bytes([nonce, 0]), 680), 4)


def expand_s(p, seed):
    streams = [secret_candidates(seed, nonce) for nonce in range(p.l + p.k)]
    if p.eta == 2:
        return np.array([2 - each[each < 15][:256] % 5 for each in streams])
    return np.array([4 - each[each < 9][:256] for each in streams])


def expand_mask(p, seed, kappa):
    bits = p.gamma1.bit_length()
    streams = [h(seed + (kappa + r).to_bytes(2, "little"), 32 * bits) for r in range(p.l)]
    return p.gamma1 - unpack(b"".join(streams), bits)


def sample_in_ball(tau, commitment):
    stream, c = h(commitment, 1000), np.zeros(256, int)
    signs, rest = numbers(stream[:8], 1), iter(stream[8:])
    for i in range(256 - tau, 256):
        j = next(byte for byte in rest if byte <= i)
        c[i] = c[j]
        c[j] = (-1) ** signs[i + tau - 256]
    return c


def decompose(p, r):
    r = r % Q
    r0 = centred(r, 2 * p.gamma2)
    wraps = r - r0 == Q - 1
    return np.where(wraps, 0, (r - r0) // (2 * p.gamma2)), r0 - wraps


def use_hint(p, hints, r):
    r1, r0 = decompose(p, r)
    return (r1 + hints * np.where(r0 > 0, 1, -1)) % ((Q - 1) // (2 * p.gamma2))


def times(matrix, vector):
    return inverse_ntt((matrix * ntt(vector)).sum(axis=1))


def commit(p, mu, w1):
    return h(mu + pack(w1, ((Q - 1) // (2 * p.gamma2) - 1).bit_length()), p.strength // 4)


def encode_signature(p, commitment, z, hints):
    return commitment + pack(p.gamma1 - z, p.gamma1.bit_length()) + pack_hints(p, hints)


def keygen(p, seed):
    seeds = h(seed + bytes([p.k, p.l]), 128)
    rho, s = seeds[:32], expand_s(p, seeds[32:96])
    t = (times(expand_a(p, rho), s[: p.l]) + s[p.l :]) % Q
    t0 = centred(t, 2**D)
    pk = rho + pack((t - t0) >> D, 10)
    secrets = pack(p.eta - s, (2 * p.eta).bit_length()) + pack(2 ** (D - 1) - t0, D)
    return pk, rho + seeds[96:] + h(pk, 64) + secrets


def attempts(p, sk, message, rnd):
    """For each round of Algorithm 7: by how much each of its four tests fails, and the signature.

    A test passes if its figure is at most 0.
    """
    t0_offset = len(sk) - 32 * D * p.k
    s = ntt(p.eta - unpack(sk[128:t0_offset], (2 * p.eta).bit_length()))
    t0 = ntt(2 ** (D - 1) - unpack(sk[t0_offset:], D))
    matrix, mu = expand_a(p, sk[:32]), h(sk[64:128] + message, 64)
    seed = h(sk[32:64] + rnd + mu, 64)
    for kappa in itertools.count(0, p.l):
        y = expand_mask(p, seed, kappa)
        w = times(matrix, y)
        commitment = commit(p, mu, decompose(p, w)[0])
        c = ntt(sample_in_ball(p.tau, commitment))
        cs, ct0 = centred(inverse_ntt(c * s)), centred(inverse_ntt(c * t0))
        z, r = y + cs[: p.l], w - cs[p.l :]
        r1, r0 = decompose(p, r)
        hints = decompose(p, r + ct0)[0] != r1
        excesses = {
            "z": abs(z).max() - (p.gamma1 - p.beta - 1),
            "r0": abs(r0).max() - (p.gamma2 - p.beta - 1),
            "ct0": abs(ct0).max() - (p.gamma2 - 1),
            "hints": hints.sum() - p.omega,
        }
        yield excesses, max(excesses.values()) <= 0 and encode_signature(p, commitment, z, hints)


def sign(p, sk, message, rnd):
    return next(signature for _, signature in attempts(p, sk, message, rnd) if signature)
