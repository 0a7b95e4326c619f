"""The internal algorithms of ML-DSA (FIPS 204, section 6), from the message representative μ on."""

import ctpy as ct
from ctpy import Vec, u8, u16, u64
from ctpy.primitives.mldsa._encoding import (
    SLACK,
    Buffer,
    pack,
    pack_hints,
    unpack,
    unpack_hints,
    with_slack,
)
from ctpy.primitives.mldsa._hashing import h
from ctpy.primitives.mldsa._parameters import T1_BITS, D, N, Parameters
from ctpy.primitives.mldsa._ring import (
    WIDTH,
    Coefficients,
    Polynomial,
    Polynomials,
    canonical,
    centred,
    inner_product,
    inverse_ntt,
    load,
    ntt,
    polynomial,
    polynomials,
)
from ctpy.primitives.mldsa._rounding import excess, high_bits, low_bits, power2round, use_hint
from ctpy.primitives.mldsa._sampling import Masks, expand_a, expand_s, sample_in_ball

# A key from `generate` needs more with a probability below 2**-256 (FIPS 204, appendix C).
_ATTEMPTS = 1000
_T0_BOUND = 1 << D - 1


def _row(
    p: Parameters, matrix: Polynomials, i: int, vector: Polynomials
) -> list[tuple[Polynomial, Polynomial]]:
    """The terms of entry `i` of a matrix times a vector."""
    return [(matrix[p.l * i + j], vector[j]) for j in range(p.l)]


def _multiply(out: Polynomial, terms: list[tuple[Polynomial, Polynomial]]) -> None:
    """A sum of products in T_q, as a polynomial of R_q."""
    inner_product(out, terms)
    inverse_ntt(out)


def generate(p: Parameters, seed: Buffer) -> tuple[Buffer, Buffer]:
    """Algorithm 6."""
    seeds = h(bytes(seed) + bytes([p.k, p.l]), 128)
    rho, key = seeds[:32], seeds[96:]
    matrix, s = expand_a(p, rho), expand_s(p, seeds[32:96])
    pk, sk = bytearray(p.pk_size + SLACK), bytearray(p.sk_size + SLACK)
    for i in range(p.l + p.k):
        for at in range(0, N, WIDTH):
            pack(sk, 128 + 32 * p.s_bits * i, at, p.s_bits, p.eta - load(s[i], at))
    for j in range(p.l):
        ntt(s[j])
    product = polynomial()
    for i in range(p.k):
        _multiply(product, _row(p, matrix, i, s))
        for at in range(0, N, WIDTH):
            t1, t0 = power2round(canonical(load(product, at) + load(s[p.l + i], at)))
            pack(pk, 32 + 32 * T1_BITS * i, at, T1_BITS, t1)
            pack(sk, p.t0_offset + 32 * D * i, at, D, _T0_BOUND - t0)
    pk[:32] = rho
    sk[:128] = rho + key + h(pk[: p.pk_size], 64)
    return pk[: p.pk_size], sk[: p.sk_size]


def _transformed_secrets(p: Parameters, sk: Buffer) -> Polynomials:
    """Algorithm 25, and the NTT of each polynomial: s1, then s2, then t0."""
    data, secrets, outside = with_slack(sk), polynomials(p.l + 2 * p.k), Coefficients(0)
    for i in range(p.l + p.k):
        for at in range(0, N, WIDTH):
            s = p.eta - unpack(data, 128 + 32 * p.s_bits * i, at, p.s_bits)
            ct.store(secrets[i], at, s)
            outside |= s + p.eta
    if ct.declassify(ct.sign_bits(outside) != 0):  # never true of a key from `generate`
        raise ValueError("the private key has a coefficient that is out of range")
    for i in range(p.k):
        for at in range(0, N, WIDTH):
            t0 = _T0_BOUND - unpack(data, p.t0_offset + 32 * D * i, at, D)
            ct.store(secrets[p.l + p.k + i], at, t0)
    for i in range(len(secrets)):
        ntt(secrets[i])
    return secrets


def _rejects(excesses: Coefficients) -> bool:
    """Whether a polynomial has broken its bound, which ends the attempt."""
    rejected: bool = ct.declassify(ct.sign_bits(excesses) != 0)  # its odds do not depend on s
    return rejected


class _Signer:
    """The steps of one attempt of Algorithm 7, and the values that pass between them."""

    def __init__(self, p: Parameters, sk: Buffer, mu: Buffer, rnd: Buffer) -> None:
        self.p, self.mu = p, mu
        self.secrets = _transformed_secrets(p, sk)
        self.matrix = expand_a(p, sk[:32])
        self.masks = Masks(p, h(bytes(sk[32:64]) + rnd + mu, 64))
        self.y, self.y_hat, self.w = polynomials(p.l), polynomials(p.l), polynomials(p.k)
        self.c_hat, self.product = polynomial(), polynomial()
        self.w1 = bytearray(32 * p.w1_bits * p.k + SLACK)
        self.hints = bytearray(p.k * N // 8)
        self.signature = bytearray(p.signature_size + SLACK)

    def commit(self, kappa: int) -> None:
        """Draw y, and find w = Ay, the commitment's hash and the challenge."""
        p = self.p
        for j in range(p.l):
            self.masks.take(self.y[j], kappa + j)
            self.y_hat[j][:] = self.y[j]
            ntt(self.y_hat[j])
        for i in range(p.k):
            _multiply(self.product, _row(p, self.matrix, i, self.y_hat))
            for at in range(0, N, WIDTH):
                w = canonical(load(self.product, at))
                ct.store(self.w[i], at, w)
                pack(self.w1, 32 * p.w1_bits * i, at, p.w1_bits, high_bits(p, w))
        commitment = h(bytes(self.mu) + self.w1[:-SLACK], p.commitment_size)
        self.signature[: p.commitment_size] = commitment
        sample_in_ball(p, self.c_hat, commitment)
        ntt(self.c_hat)

    def _times_challenge(self, secret: int) -> None:
        _multiply(self.product, [(self.c_hat, self.secrets[secret])])

    def subtract_s2(self) -> bool:
        """Turn w into w - c·s2. Gives whether its low bits are small enough."""
        p = self.p
        for i in range(p.k):
            self._times_challenge(p.l + i)
            excesses = Coefficients(0)
            for at in range(0, N, WIDTH):
                r = canonical(load(self.w[i], at) - centred(load(self.product, at)))
                ct.store(self.w[i], at, r)
                excesses |= excess(low_bits(p, r), p.gamma2 - p.beta)
            if _rejects(excesses):
                return False
        return True

    def respond(self) -> bool:
        """Put z = y + c·s1 in the signature. Gives whether it is small enough."""
        p = self.p
        for j in range(p.l):
            self._times_challenge(j)
            excesses, start = Coefficients(0), p.commitment_size + 32 * p.z_bits * j
            for at in range(0, N, WIDTH):
                z = load(self.y[j], at) + centred(load(self.product, at))
                pack(self.signature, start, at, p.z_bits, p.gamma1 - z)
                excesses |= excess(z, p.gamma1 - p.beta)
            if _rejects(excesses):
                return False
        return True

    def make_hints(self) -> bool:
        """Mark where c·t0 changes the high bits. Gives whether it is small, and the marks few."""
        p, excesses, count = self.p, Coefficients(0), 0
        for i in range(p.k):
            self._times_challenge(p.l + p.k + i)
            for at in range(0, N, WIDTH):
                r, ct0 = load(self.w[i], at), centred(load(self.product, at))
                changed = ct.sign_bits(high_bits(p, canonical(r + ct0)) != high_bits(p, r))
                ct.store(self.hints, (N * i + at) // 8, u16(changed))
                count += changed.bit_count()
                excesses |= excess(ct0, p.gamma2)
        fits = (ct.sign_bits(excesses) == 0) & (count <= p.omega)
        return bool(ct.declassify(fits))  # it depends on t0, which the security proof makes public


def sign_representative(p: Parameters, sk: Buffer, mu: Buffer, rnd: Buffer) -> Buffer:
    """Algorithm 7."""
    signer = _Signer(p, sk, mu, rnd)
    for attempt in range(_ATTEMPTS):
        signer.commit(p.l * attempt)
        if signer.subtract_s2() and signer.respond() and signer.make_hints():
            break
    else:
        raise ValueError("the private key is malformed: it gives no signature")
    hints = ct.declassify(signer.hints)  # they are part of the signature
    return signer.signature[: p.hints_offset] + pack_hints(p, hints)


def verify_representative(p: Parameters, pk: Buffer, mu: Buffer, signature: Buffer) -> bool:
    """Algorithm 8."""
    hints = ct.zeros(u8, p.k * N)
    encoded = ct.declassify(signature[p.hints_offset :])  # they are part of the signature
    if not unpack_hints(p, encoded, hints):
        return False
    z, excesses, data = polynomials(p.l), Coefficients(0), with_slack(signature)
    for j in range(p.l):
        for at in range(0, N, WIDTH):
            x = p.gamma1 - unpack(data, p.commitment_size + 32 * p.z_bits * j, at, p.z_bits)
            ct.store(z[j], at, x)
            excesses |= excess(x, p.gamma1 - p.beta)
        ntt(z[j])
    commitment, minus_c = signature[: p.commitment_size], polynomial()
    sample_in_ball(p, minus_c, commitment)
    for at in range(0, N, WIDTH):
        ct.store(minus_c, at, 0 - load(minus_c, at))
    ntt(minus_c)
    matrix, key, t1, w = expand_a(p, pk[:32]), with_slack(pk), polynomial(), polynomial()
    w1 = bytearray(32 * p.w1_bits * p.k + SLACK)
    for i in range(p.k):
        for at in range(0, N, WIDTH):
            ct.store(t1, at, unpack(key, 32 + 32 * T1_BITS * i, at, T1_BITS) << D)
        ntt(t1)
        _multiply(w, [*_row(p, matrix, i, z), (minus_c, t1)])
        for at in range(0, N, WIDTH):
            hint = Coefficients(ct.load(Vec[u8, WIDTH], hints, N * i + at))
            pack(w1, 32 * p.w1_bits * i, at, p.w1_bits, use_hint(p, hint, canonical(load(w, at))))
    expected, difference = h(bytes(mu) + w1[:-SLACK], p.commitment_size), u64(0)
    for at in range(0, p.commitment_size, 8):
        difference |= ct.load(u64, expected, at) ^ ct.load(u64, commitment, at)
    return bool((difference == 0) & (ct.sign_bits(excesses) == 0))
