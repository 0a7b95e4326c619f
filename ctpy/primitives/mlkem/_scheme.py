"""K-PKE, and the internal algorithms of ML-KEM over it (FIPS 203, sections 5 to 7)."""

from typing import NamedTuple, TypeAlias

import ctpy as ct
from ctpy import Bytes, Vec, i16, u64
from ctpy.primitives._keccak import RATE_256, RATE_512, SHA3, SHAKE, padded, sponge
from ctpy.primitives.mlkem._encoding import SLACK, compress, decode, decompress, encode
from ctpy.primitives.mlkem._ring import (
    EXACT,
    FOR_INVERSE,
    Coefficients,
    Matrix,
    N,
    Q,
    Vector,
    canonical,
    dot,
    inverse_ntt,
    load,
    ntt,
    polynomials,
    prepare,
    reduce,
    width,
)
from ctpy.primitives.mlkem._sampling import sample_matrix, sample_noise

# Their lengths depend on the parameters.
EncapsulationKey: TypeAlias = Bytes
DecapsulationKey: TypeAlias = Bytes
Ciphertext: TypeAlias = Bytes
SharedKey: TypeAlias = Bytes[32]

_ETA2 = 2


class Parameters(NamedTuple):
    k: int
    eta1: int
    du: int
    dv: int


def ek_size(p: Parameters) -> int:
    return 384 * p.k + 32


def dk_size(p: Parameters) -> int:
    return 768 * p.k + 96


def ciphertext_size(p: Parameters) -> int:
    return 32 * (p.du * p.k + p.dv)


def _g(message: Bytes) -> tuple[Bytes[32], Bytes[32]]:
    digest = sponge(message, RATE_512, SHA3, 64)
    return digest[:32], digest[32:]


def _decode_vector(out: Matrix | Vector, first: int, k: int, data: Bytes) -> Coefficients:
    """ByteDecode₁₂, without its reduction, into k polynomials. Gives a sign bit if any needs it."""
    excess = Vec[i16, width()](0)
    for i in range(k):
        for at in range(0, N, width()):
            x = decode(data, 384 * i, at, 12, width())
            ct.store(out[first + i], at, x)
            excess |= Q - 1 - x
    return excess


def decode_key(out: Matrix | Vector, first: int, k: int, ek: EncapsulationKey) -> None:
    """t̂, with the modulus check of section 7.2."""
    excess = _decode_vector(out, first, k, ek)
    if ct.declassify(ct.sign_bits(excess) != 0):  # a property of the public key
        raise ValueError("the encapsulation key has a coefficient that is not reduced")


def _differ(a: Bytes, b: Bytes, size: int) -> bool:
    word = Vec[u64, 4]
    difference = word(0)
    for at in range(0, size, 32):
        difference |= ct.load(word, a, at) ^ ct.load(word, b, at)
    return bool(difference[0] | difference[1] | difference[2] | difference[3] != 0)


def generate(
    p: Parameters, d: Bytes[32], z: Bytes[32]
) -> tuple[EncapsulationKey, DecapsulationKey]:
    """Algorithms 13 and 16."""
    k = p.k
    rho, sigma = _g(bytes(d) + bytes([k]))
    matrix, _ = sample_matrix(rho, k, False, [])
    s, e = sample_noise(sigma, (k, p.eta1), (k, p.eta1))
    prepared, (product,) = prepare(s, EXACT), polynomials(1)
    t_bytes, s_bytes = bytearray(384 * k + SLACK), bytearray(384 * k + SLACK)
    for i in range(k):
        dot(product, matrix, i, prepared)
        ntt(e[i])
        for at in range(0, N, width()):
            encode(t_bytes, 384 * i, at, 12, canonical(load(product, at) + load(e[i], at)))
            encode(s_bytes, 384 * i, at, 12, canonical(load(s[i], at)))
    ek = t_bytes[: 384 * k] + rho
    return ek, s_bytes[: 384 * k] + ek + sponge(ek, RATE_256, SHA3, 32) + z


def _encrypt(p: Parameters, rows: Matrix, m: Bytes[32], r: Bytes[32]) -> Ciphertext:
    """Algorithm 14, from the k rows of Âᵀ and then t̂. `SLACK` bytes follow the ciphertext."""
    k, lanes = p.k, width()
    y, errors = sample_noise(r, (k, p.eta1), (k + 1, _ETA2))
    prepared, (product,) = prepare(y, FOR_INVERSE), polynomials(1)
    message, c = bytes(m) + bytes(SLACK), bytearray(ciphertext_size(p) + SLACK)
    for i in range(k + 1):
        dot(product, rows, i, prepared)
        inverse_ntt(product)
        if i < k:
            for at in range(0, N, lanes):
                u = load(product, at) + load(errors[i], at)
                encode(c, 32 * p.du * i, at, p.du, compress(reduce(u), p.du))
    for at in range(0, N, lanes):
        v = (
            load(product, at)
            + load(errors[k], at)
            + decompress(decode(message, 0, at, 1, lanes), 1)
        )
        encode(c, 32 * p.du * k, at, p.dv, compress(reduce(v), p.dv))
    return c


def _decrypt(p: Parameters, dk: DecapsulationKey, c: Ciphertext) -> Bytes[32]:
    """Algorithm 15. At least `SLACK` bytes follow the key and the ciphertext."""
    k, lanes = p.k, width()
    s, u, (product,) = polynomials(k), polynomials(k), polynomials(1)
    _decode_vector(s, 0, k, dk)
    for i in range(k):
        for at in range(0, N, lanes):
            ct.store(u[i], at, decompress(decode(c, 32 * p.du * i, at, p.du, lanes), p.du))
    dot(product, s, 0, prepare(u, FOR_INVERSE))
    inverse_ntt(product)
    m = bytearray(32 + SLACK)
    for at in range(0, N, lanes):
        v = decompress(decode(c, 32 * p.du * k, at, p.dv, lanes), p.dv)
        encode(m, 0, at, 1, compress(reduce(v - load(product, at)), 1))
    return m[:32]


def encapsulate(p: Parameters, ek: EncapsulationKey, m: Bytes[32]) -> tuple[SharedKey, Ciphertext]:
    """Algorithm 17, with the modulus check."""
    k = p.k
    rows, (h,) = sample_matrix(ek[384 * k :], k, True, [padded(ek, RATE_256, SHA3)])
    decode_key(rows, k * k, k, ek)
    shared, r = _g(bytes(m) + h)
    return shared, _encrypt(p, rows, m, r)[: ciphertext_size(p)]


def decapsulate(p: Parameters, dk: DecapsulationKey, c: Ciphertext) -> SharedKey:
    """Algorithm 18, with the hash check."""
    k = p.k
    ek, h, z = dk[384 * k : -64], dk[-64:-32], dk[-32:]
    for_j = padded(bytes(z) + c, RATE_256, SHAKE)
    rows, (digest, rejection) = sample_matrix(
        ek[384 * k :], k, True, [padded(ek, RATE_256, SHA3), for_j]
    )
    if ct.declassify(_differ(digest, h, 32)):  # both are hashes of the public key
        raise ValueError("the decapsulation key fails its hash check")
    _decode_vector(rows, k * k, k, ek)
    m = _decrypt(p, dk, memoryview(for_j)[32:])
    shared, r = _g(m + h)
    forged = _differ(c, _encrypt(p, rows, m, r), len(c))
    return rejection if forged else shared
