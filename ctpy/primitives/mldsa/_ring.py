"""Arithmetic in R_q and T_q (FIPS 204, sections 7.5 and 7.6).

A polynomial is 256 signed 32-bit coefficients, in the standard's order in both domains, and reduced
only as far as its next use needs. R is 2**32, Montgomery's radix.
"""

from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Vec, i32, u64
from ctpy.primitives.mldsa._parameters import N, Q

WIDTH = 16
Coefficients: TypeAlias = Vec[i32, 16]
Polynomial: TypeAlias = Array[i32]
Polynomials: TypeAlias = Array[Array[i32, 256]]  # a sampled row has spare room after that
_Pair: TypeAlias = tuple[Coefficients, Coefficients]
_Words: TypeAlias = Vec[u64, 8]

_R = 1 << 32
_Q_INVERSE = pow(Q, -1, _R)

# ζ**BitRev8(i)
_ZETAS = tuple(pow(1753, int(f"{i:08b}"[::-1], 2), Q) for i in range(N))


def polynomial() -> Polynomial:
    return ct.zeros(i32, N)


def polynomials(count: int) -> Polynomials:
    return ct.zeros(Array[i32, N], count)


def load(f: Polynomial, at: int) -> Coefficients:
    return ct.load(Coefficients, f, at)


def high(a: Coefficients, b: Coefficients | int) -> Coefficients:
    """⌊a·b / R⌋ in each lane."""
    return ct.mul_wide(a, type(a)(b))[1]


def canonical(x: Coefficients) -> Coefficients:
    """The representative in 0..q-1, of an x in -q..2q-1."""
    x += (x >> 31 & Q) - Q
    return x + (x >> 31 & Q)


def centred(x: Coefficients) -> Coefficients:
    """The representative nearest to zero, of an x between -q/2 and 3q/2."""
    return x - (Q // 2 - x >> 31 & Q)


def _factor(value: int) -> tuple[int, int]:
    """A constant for `_times`: its representative nearest to zero, and that times R/q, rounded."""
    value = (value + Q // 2) % Q - Q // 2
    return value, (value * _R + Q // 2) // Q


def _times(x: Coefficients, factor: _Pair) -> Coefficients:
    """x times a constant, by Barrett's method: in 0..q, give or take q·|x| / 2R."""
    return x * factor[0] - high(x, factor[1]) * Q


def _zeta(coefficient: int, distance: int, inverse: bool) -> tuple[int, int]:
    """The factor of the butterfly that takes this coefficient and one `distance` away."""
    blocks, block = N // (2 * distance), coefficient // (2 * distance)
    return _factor(_ZETAS[2 * blocks - 1 - block if inverse else blocks + block])


# The five near layers work on two vectors, which hold 32 consecutive coefficients. They are
# shuffled before each layer, so that partners are in the same lane of the two.

_NEAR, _FAR = (16, 8, 4, 2, 1), (128, 64, 32)


def _arrangement(distance: int) -> list[int]:
    """Which of the 32 coefficients each lane holds, in the layer of this distance."""
    if distance == WIDTH:
        return list(range(2 * WIDTH))
    before = _arrangement(2 * distance)
    lower = [before[WIDTH + i - distance if i & distance else i] for i in range(WIDTH)]
    return lower + [i + distance for i in lower]


def _shuffles(before: int, after: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    order = tuple(map(_arrangement(before).index, _arrangement(after)))
    return order[:WIDTH], order[WIDTH:]


def _near_factors(distance: int, inverse: bool) -> tuple[bytes, ...]:
    """The two halves of the factor, for each of a layer's 128 butterflies."""
    lower = _arrangement(distance)[:WIDTH]
    factors = [_zeta(at + i, distance, inverse) for at in range(0, N, 2 * WIDTH) for i in lower]
    return tuple(
        b"".join(x.to_bytes(4, "little", signed=True) for x in half)
        for half in zip(*factors, strict=True)
    )


_SHUFFLES = {(before, after): _shuffles(before, after) for before in _NEAR for after in _NEAR}
_NEAR_FACTORS = {
    (distance, inverse): _near_factors(distance, inverse)
    for distance in _NEAR
    for inverse in (False, True)
}
# `inner_product` divides by R, and the layers of the inverse transform multiply by 256. Its last
# layer makes up for both.
_SCALE = _R * pow(N, -1, Q)
_LAST_FACTORS = _factor(_SCALE), _factor(_SCALE * _ZETAS[1])
_FAR_FACTORS = {
    (distance, inverse): tuple(_zeta(at, distance, inverse) for at in range(0, N, 32))
    for distance in _FAR
    for inverse in (False, True)
}


def _butterfly(x: Coefficients, y: Coefficients, factor: _Pair, inverse: bool) -> _Pair:
    if inverse:
        return x + y, _times(y - x, factor)
    t = _times(y, factor)
    return x + t, x - t


def _rearranged(pair: _Pair, before: int, after: int) -> _Pair:
    lower, upper = _SHUFFLES[before, after]
    return ct.shuffle(*pair, lower), ct.shuffle(*pair, upper)


def _near_layers(f: Polynomial, inverse: bool) -> None:
    """The layers that pair coefficients up to 16 apart, several pairs at once to hide latency."""
    count = ct.vector_bytes() // 16
    for first in range(0, N, 32 * count):
        starts = [first + 32 * i for i in range(count)]
        pairs, arranged = [(load(f, at), load(f, at + WIDTH)) for at in starts], WIDTH
        for distance in ct.unroll(_NEAR[::-1] if inverse else _NEAR):
            values, quotients = _NEAR_FACTORS[distance, inverse]
            for i, at in ct.unroll(enumerate(starts)):
                factor = load(values, 2 * at), load(quotients, 2 * at)
                x, y = _rearranged(pairs[i], arranged, distance)
                pairs[i] = _butterfly(x, y, factor, inverse)
            arranged = distance
        for i, at in ct.unroll(enumerate(starts)):
            x, y = _rearranged(pairs[i], arranged, WIDTH)
            ct.store(f, at, x)
            ct.store(f, at + WIDTH, y)


def _far_layers(f: Polynomial, inverse: bool) -> None:
    """The three layers that pair coefficients 32 or more apart, eight registers at a time."""
    lanes = ct.vector_bytes() // 4
    for at in range(0, 32, lanes):
        v = [ct.load(Vec[i32, lanes], f, at + 32 * i) for i in range(8)]
        if not inverse:
            v[0] += 9 * Q
        for distance in ct.unroll(_FAR[::-1] if inverse else _FAR):
            step = distance // 32
            for i in ct.unroll(range(4)):
                j = i + i // step * step
                x, y = v[j], v[j + step]
                if inverse and distance == N // 2:
                    x, y = _times(x + y, _LAST_FACTORS[0]), _times(y - x, _LAST_FACTORS[1])
                else:
                    x, y = _butterfly(x, y, _FAR_FACTORS[distance, inverse][j], inverse)
                v[j], v[j + step] = x, y
        for i in ct.unroll(range(8)):
            ct.store(f, at + 32 * i, v[i])


def ntt(f: Polynomial) -> None:
    """Algorithm 41, in place. From between -q/2 and q, to between 0 and 18.2q.

    A result is coefficient 0, plus or minus a product below 1.02q for each layer. So adding 9q to
    the first coefficients keeps all the results positive.
    """
    _far_layers(f, False)
    _near_layers(f, False)


def inverse_ntt(f: Polynomial) -> None:
    """Algorithm 42 times R, in place. From less than q in size, to between -q/4 and 5q/4.

    Nothing overflows, since 256q is less than 2**31.
    """
    _near_layers(f, True)
    _far_layers(f, True)


_HIGH_HALVES = tuple(WIDTH + i if i % 2 else i + 1 for i in range(WIDTH))


def _over_radix(total: _Words) -> Coefficients:
    """Montgomery's reduction of each word, which leaves the result in its high half."""
    multiple = ct.mul_low32(ct.mul_low32(total, _Words(_Q_INVERSE)), _Words(Q))
    return ct.bitcast(Coefficients, total - multiple)


def inner_product(out: Polynomial, terms: list[tuple[Polynomial, Polynomial]]) -> None:
    """The sum of products in T_q, over R. It is less than q in size.

    No coefficient may be negative, and a sum must be below qR, which is over 512q². A row of the
    matrix gives at most 7·18.2q², and two results of `ntt` at most 332q².
    """
    for at in range(0, N, WIDTH):
        even = odd = _Words(0)
        for f, g in ct.unroll(terms):
            a, b = ct.load(_Words, f, at), ct.load(_Words, g, at)
            even += ct.mul_low32(a, b)
            odd += ct.mul_low32(a >> 32, b >> 32)
        ct.store(out, at, ct.shuffle(_over_radix(even), _over_radix(odd), _HIGH_HALVES))
