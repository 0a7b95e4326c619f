"""The internal algorithms of ML-DSA (FIPS 204, section 6)."""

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
from ctpy.primitives.mldsa._hashing import KeyHash, h, representative
from ctpy.primitives.mldsa._matrix import Matrix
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
from ctpy.primitives.mldsa._rounding import decompose, excess, make_hint, power2round, use_hint
from ctpy.primitives.mldsa._sampling import Masks, expand_s, sample_in_ball

# A key from `generate` needs more with a probability below 2**-256 (FIPS 204, appendix C).
_ATTEMPTS = 1000
_T0_BOUND = 1 << D - 1
_S1_SHIFT = 9


def _multiply(out: Polynomial, terms: list[tuple[Polynomial, Polynomial]]) -> None:
    """A sum of products in T_q, as a polynomial of R_q."""
    inner_product(out, terms)
    inverse_ntt(out)


def generate(p: Parameters, seed: Buffer) -> tuple[Buffer, Buffer]:
    """Algorithm 6."""
    seeds = h(bytes(seed) + bytes([p.k, p.l]), 128)
    rho, key = seeds[:32], seeds[96:]
    pk, sk = bytearray(p.pk_size + SLACK), bytearray(p.sk_size + SLACK)
    pk[:32] = rho
    key_hash = KeyHash(pk, 32)
    matrix, s = Matrix(p, rho, key_hash), expand_s(p, seeds[32:96])
    for i in range(p.l + p.k):
        for at in range(0, N, WIDTH):
            pack(sk, 128 + 32 * p.s_bits * i, at, p.s_bits, p.eta - load(s[i], at))
    for j in range(p.l):
        ntt(s[j])
    product = polynomial()
    for i in range(p.k):
        matrix.sample_rows(i + 1)
        _multiply(product, matrix.terms(i, s))
        for at in range(0, N, WIDTH):
            t1, t0 = power2round(canonical(load(product, at) + load(s[p.l + i], at)))
            pack(pk, 32 + 32 * T1_BITS * i, at, T1_BITS, t1)
            pack(sk, p.t0_offset + 32 * D * i, at, D, _T0_BOUND - t0)
        key_hash.known = 32 + 32 * T1_BITS * (i + 1)
    sk[:128] = rho + key + key_hash.digest(p.pk_size)
    return pk[: p.pk_size], sk[: p.sk_size]


def _transformed_secrets(p: Parameters, sk: Buffer) -> Polynomials:
    """Algorithm 25, and the NTT: k polynomials of s2 + 2**9·s1, and then the k of t0.

    A coefficient of c·s2 is at most β in size, which is below 2**8. So one product with c gives
    both c·s1 and c·s2.
    """
    data, secrets, outside = with_slack(sk), polynomials(2 * p.k), Coefficients(0)
    for i in range(p.l + p.k):
        row, shift = (i, _S1_SHIFT) if i < p.l else (i - p.l, 0)
        for at in range(0, N, WIDTH):
            s = p.eta - unpack(data, 128 + 32 * p.s_bits * i, at, p.s_bits)
            ct.store(secrets[row], at, load(secrets[row], at) + (s << shift))
            outside |= s + p.eta
    # Released: it is false for every key from `generate`, and the caller sees the error.
    if ct.declassify(ct.sign_bits(outside) != 0):
        raise ValueError("the private key has a coefficient that is out of range")
    for i in range(p.k):
        for at in range(0, N, WIDTH):
            t0 = _T0_BOUND - unpack(data, p.t0_offset + 32 * D * i, at, D)
            ct.store(secrets[p.k + i], at, t0)
    for i in range(len(secrets)):
        ntt(secrets[i])
    return secrets


class _Signer:
    """The steps of one attempt of Algorithm 7, and the values that pass between them.

    It keeps w as its high and low bits. Since c·s2 is at most β in size, the low bits of w - c·s2
    pass their test just when w0 - c·s2 does. They are then equal to it, and the high bits are w1.
    """

    def __init__(self, p: Parameters, sk: Buffer, mu: Buffer, rnd: Buffer) -> None:
        self.p, self.mu = p, mu
        self.secrets = _transformed_secrets(p, sk)
        self.matrix = Matrix(p, sk[:32])
        self.matrix.sample_rows(p.k)
        self.masks = Masks(p, h(bytes(sk[32:64]) + rnd + mu, 64))
        self.y = polynomials(p.k)  # becomes z. Past the first l, they stay zero as s1's do.
        self.w0 = polynomials(p.k)  # becomes r0
        self.y_hat, self.c_hat, self.product = polynomials(p.l), polynomial(), polynomial()
        self.w1 = bytearray(32 * p.w1_bits * p.k + SLACK)
        self.commitment = bytearray(p.commitment_size)
        self.hints = bytearray(p.k * N // 8)

    def commit(self, kappa: int) -> None:
        """Draw y, and find w = Ay, the commitment's hash and the challenge."""
        p = self.p
        for j in range(p.l):
            self.masks.take(self.y[j], kappa + j)
            self.y_hat[j][:] = self.y[j]
            ntt(self.y_hat[j])
        for i in range(p.k):
            _multiply(self.product, self.matrix.terms(i, self.y_hat))
            for at in range(0, N, WIDTH):
                w1, w0 = decompose(p, canonical(load(self.product, at)))
                ct.store(self.w0[i], at, w0)
                pack(self.w1, 32 * p.w1_bits * i, at, p.w1_bits, w1)
        self.commitment[:] = h(bytes(self.mu) + self.w1[:-SLACK], p.commitment_size)
        sample_in_ball(p, self.c_hat, self.commitment)
        ntt(self.c_hat)

    def respond(self) -> bool:
        """Find z = y + c·s1 and r0 = w0 - c·s2. Gives whether both are small enough."""
        p = self.p
        for i in range(p.k):
            _multiply(self.product, [(self.c_hat, self.secrets[i])])
            excesses = Coefficients(0)
            for at in range(0, N, WIDTH):
                both = centred(load(self.product, at))
                cs1 = both + (1 << _S1_SHIFT - 1) >> _S1_SHIFT
                cs2 = both - (cs1 << _S1_SHIFT)
                z, r0 = load(self.y[i], at) + cs1, load(self.w0[i], at) - cs2
                ct.store(self.y[i], at, z)
                ct.store(self.w0[i], at, r0)
                excesses |= excess(z, p.gamma1 - p.beta) | excess(r0, p.gamma2 - p.beta)
            # Released: for any c·s, equally many values of y and of w0 put a coefficient outside.
            if ct.declassify(ct.sign_bits(excesses) != 0):
                return False
        return True

    def make_hints(self) -> bool:
        """Mark where c·t0 changes the high bits. Gives whether it is small, and the marks few."""
        p, excesses, count = self.p, Coefficients(0), 0
        for i in range(p.k):
            _multiply(self.product, [(self.c_hat, self.secrets[p.k + i])])
            for at in range(0, N, WIDTH):
                w1 = unpack(self.w1, 32 * p.w1_bits * i, at, p.w1_bits)
                ct0 = centred(load(self.product, at))
                changed = ct.sign_bits(make_hint(p, w1, load(self.w0[i], at) + ct0))
                ct.store(self.hints, (N * i + at) // 8, u16(changed))
                count += changed.bit_count()
                excesses |= excess(ct0, p.gamma2)
        fits = (ct.sign_bits(excesses) == 0) & (count <= p.omega)
        # Released: it follows from c, z and all of t, which the security proof takes as known.
        return bool(ct.declassify(fits))

    def signature(self) -> Buffer:
        """Algorithm 26, after an attempt that has passed."""
        p = self.p
        z = bytearray(32 * p.z_bits * p.l + SLACK)
        for j in range(p.l):
            for at in range(0, N, WIDTH):
                pack(z, 32 * p.z_bits * j, at, p.z_bits, p.gamma1 - load(self.y[j], at))
        hints = ct.declassify(self.hints)  # they are part of the signature
        return self.commitment + z[:-SLACK] + pack_hints(p, hints)


def sign_representative(p: Parameters, sk: Buffer, mu: Buffer, rnd: Buffer) -> Buffer:
    """Algorithm 7, given μ."""
    signer = _Signer(p, sk, mu, rnd)
    for attempt in range(_ATTEMPTS):
        signer.commit(p.l * attempt)
        if signer.respond() and signer.make_hints():
            break
    else:
        raise ValueError("the private key is malformed: it gives no signature")
    return signer.signature()


def verify_message(p: Parameters, pk: Buffer, message: Buffer, signature: Buffer) -> bool:
    """Algorithm 8."""
    key_hash = KeyHash(pk, p.pk_size)
    matrix = Matrix(p, pk[:32], key_hash)
    matrix.sample_rows(p.k)
    return _verify(p, pk, matrix, representative(key_hash.digest(p.pk_size), message), signature)


def verify_representative(p: Parameters, pk: Buffer, mu: Buffer, signature: Buffer) -> bool:
    """Algorithm 8, given μ."""
    matrix = Matrix(p, pk[:32])
    matrix.sample_rows(p.k)
    return _verify(p, pk, matrix, mu, signature)


def _verify(p: Parameters, pk: Buffer, matrix: Matrix, mu: Buffer, signature: Buffer) -> bool:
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
    key, t1, w = with_slack(pk), polynomial(), polynomial()
    w1 = bytearray(32 * p.w1_bits * p.k + SLACK)
    for i in range(p.k):
        for at in range(0, N, WIDTH):
            ct.store(t1, at, unpack(key, 32 + 32 * T1_BITS * i, at, T1_BITS) << D)
        ntt(t1)
        _multiply(w, [*matrix.terms(i, z), (minus_c, t1)])
        for at in range(0, N, WIDTH):
            hint = Coefficients(ct.load(Vec[u8, WIDTH], hints, N * i + at))
            pack(w1, 32 * p.w1_bits * i, at, p.w1_bits, use_hint(p, hint, canonical(load(w, at))))
    expected, difference = h(bytes(mu) + w1[:-SLACK], p.commitment_size), u64(0)
    for at in range(0, p.commitment_size, 8):
        difference |= ct.load(u64, expected, at) ^ ct.load(u64, commitment, at)
    return bool((difference == 0) & (ct.sign_bits(excesses) == 0))
