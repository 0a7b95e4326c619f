"""Arithmetic in R_q and T_q (FIPS 203, section 4.3).

A polynomial is 256 signed coefficients, in the standard's order in both domains, and reduced only
as far as its next use needs. R is 2**16, Montgomery's radix.
"""

from collections.abc import Callable
from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Vec, i16, i32

Coefficients: TypeAlias = Vec  # consecutive ones of a polynomial, in lanes of 16 bits
Polynomial: TypeAlias = Array[i16]
Vector: TypeAlias = Array[Array[i16, 256]]  # of polynomials
Matrix: TypeAlias = Array[Array[i16, 336]]  # row after row. An entry has room for its candidates.
PreparedVector: TypeAlias = Array[Array[i16, 512]]  # what `prepare` gives
_Pair: TypeAlias = tuple[Coefficients, Coefficients]
_Factors: TypeAlias = tuple[bytes, bytes]
_Scaling: TypeAlias = tuple[_Factors, _Factors]
_Butterfly: TypeAlias = Callable[[Coefficients, Coefficients, int, int], _Pair]

N, Q = 256, 3329
_R = 1 << 16
_Q_INVERSE = pow(Q, -1, _R)

# ζ**BitRev7(i)
_ZETAS = tuple(pow(17, int(f"{i:07b}"[::-1], 2), Q) for i in range(128))


def width() -> int:
    """The coefficients in a vector. On the baseline target that is two registers."""
    return 32 if ct.vector_bytes() == 64 else 16


def polynomials(count: int) -> Vector:
    return ct.zeros(Array[i16, N], count)


def load(f: Polynomial, at: int) -> Coefficients:
    return ct.load(Vec[i16, width()], f, at)


def high(a: Coefficients, b: Coefficients | int) -> Coefficients:
    """⌊a·b / R⌋ in each lane."""
    return ct.mul_wide(a, type(a)(b))[1]


def quotient(x: Coefficients) -> Coefficients:
    """⌊x / q⌋, except that it is one less for a negative multiple of q."""
    return high(x, 20159) >> 10  # 2**26 / q, rounded up


def reduce(x: Coefficients) -> Coefficients:
    """A representative in 0..q, both included."""
    return x - quotient(x) * Q


def canonical(x: Coefficients) -> Coefficients:
    """The representative in 0..q-1."""
    x = reduce(x) - Q
    return x + (x >> 15 & Q)


def _factors(values: list[int]) -> _Factors:
    """Constants for `_times`: each one times R, centred; and that over q, modulo R."""
    centred = [(value * _R + Q // 2) % Q - Q // 2 for value in values]
    plain, twisted = (
        b"".join([(value * scale % _R).to_bytes(2, "little") for value in centred])
        for scale in (1, _Q_INVERSE)
    )
    return plain, twisted


def _factor(table: _Factors, at: int) -> _Pair:
    vector = Vec[i16, width()]
    return ct.load(vector, table[0], 2 * at), ct.load(vector, table[1], 2 * at)


def _times(x: Coefficients, factor: _Pair) -> Coefficients:
    """x times a constant. The result is at most |x|/39 + 1665 in size, and so at most 2497."""
    return high(x, factor[0]) - high(x * factor[1], Q)


# A layer of the transform pairs the coefficients that are `distance` apart. Where that is less than
# a vector, two vectors are first shuffled so that one has all the lower partners, in order.


def _arrangement(distance: int, lanes: int) -> list[int]:
    """Which of 2·lanes consecutive coefficients each lane of the two vectors holds."""
    lower = [i for i in range(2 * lanes) if not i & distance]
    return lower + [i + distance for i in lower]


def _shuffles(before: int, after: int, lanes: int) -> tuple[tuple[int, ...], ...]:
    order = tuple(map(_arrangement(before, lanes).index, _arrangement(after, lanes)))
    return order[:lanes], order[lanes:]


def _twiddles(distance: int, inverse: bool) -> _Factors:
    """The factor for each of a layer's 128 butterflies."""
    blocks = N // (2 * distance)
    zetas = _ZETAS[blocks : 2 * blocks]
    plain, twisted = _factors(list(zetas[::-1] if inverse else zetas))
    plain, twisted = (
        b"".join([table[at : at + 2] * distance for at in range(0, len(table), 2)])
        for table in (plain, twisted)
    )
    return plain, twisted


_DISTANCES = (128, 64, 32, 16, 8, 4, 2)
_FORWARD = {distance: _twiddles(distance, False) for distance in _DISTANCES}
_INVERSE = {distance: _twiddles(distance, True) for distance in _DISTANCES}
_SHUFFLES = {
    (before, after, lanes): _shuffles(before, after, lanes)
    for lanes in (16, 32)
    for distance in _DISTANCES
    if distance <= lanes
    for step in [(distance, distance // 2 if distance > 2 else lanes)]
    for before, after in (step, step[::-1])
}


def _rearranged(pairs: list[_Pair], before: int, after: int) -> list[_Pair]:
    if before == after:
        return pairs
    lower, upper = _SHUFFLES[before, after, width()]
    return [(ct.shuffle(x, y, lower), ct.shuffle(x, y, upper)) for x, y in pairs]


def _forward(x: Coefficients, y: Coefficients, distance: int, butterfly: int) -> _Pair:
    t = _times(y, _factor(_FORWARD[distance], butterfly))
    return x + t, x - t


def _inverse(x: Coefficients, y: Coefficients, distance: int, butterfly: int) -> _Pair:
    total = x + y
    if distance in (8, 64):
        # Three layers take 2915, or 3900, to less than 2**15. This brings that back under 3900.
        total -= high(total, 20) * Q
    return total, _times(y - x, _factor(_INVERSE[distance], butterfly))


def _far_layers(f: Polynomial, distances: tuple[int, ...], butterfly: _Butterfly) -> None:
    """The three layers that pair coefficients 32 or more apart, eight vectors at a time."""
    for at in range(0, 32, width()):
        v = [load(f, at + 32 * i) for i in range(8)]
        for distance in ct.unroll(distances):
            step = distance // 32
            for i in ct.unroll(range(4)):
                j = i + i // step * step
                v[j], v[j + step] = butterfly(v[j], v[j + step], distance, 32 * i)
        for i in ct.unroll(range(8)):
            ct.store(f, at + 32 * i, v[i])


def _near_layers(f: Polynomial, distances: tuple[int, ...], butterfly: _Butterfly) -> None:
    """The other four layers, on four pairs of vectors at a time to hide the latency."""
    lanes = width()
    for first in range(0, N // 2, 4 * lanes):
        starts = [first + lanes * i for i in range(4)]
        pairs, arranged = [(load(f, 2 * at), load(f, 2 * at + lanes)) for at in starts], lanes
        for distance in ct.unroll(distances):
            pairs, arranged = _rearranged(pairs, arranged, distance), distance
            pairs = [butterfly(x, y, distance, at) for (x, y), at in zip(pairs, starts)]
        for (x, y), at in ct.unroll(zip(_rearranged(pairs, arranged, lanes), starts)):
            ct.store(f, 2 * at, x)
            ct.store(f, 2 * at + lanes, y)


def ntt(f: Polynomial) -> None:
    """Algorithm 9, in place. From at most q in size, seven layers reach at most q + 7·2497."""
    _far_layers(f, (128, 64, 32), _forward)
    _near_layers(f, (16, 8, 4, 2), _forward)


def inverse_ntt(f: Polynomial) -> None:
    """Algorithm 10 times 128, in place. From at most 2915 in size to at most 7800."""
    _near_layers(f, (2, 4, 8, 16), _inverse)
    _far_layers(f, (32, 64, 128), _inverse)


def _scaling(scale: int) -> _Scaling:
    """For `prepare`: (scale, scale·γ) for each pair of coefficients, and the scale alone."""
    gammas = [sign * zeta for zeta in _ZETAS[64:] for sign in (1, -1)]
    return _factors([x for gamma in gammas for x in (scale, scale * gamma)]), _factors([scale] * 32)


# `dot` divides by R, and `inverse_ntt` multiplies by 128. These make up for one, or for both.
EXACT, FOR_INVERSE = _scaling(_R), _scaling(_R * pow(128, -1, Q))

_NEIGHBOURS = tuple(lane ^ 1 for lane in range(32))
# The low or the high halves of the 32-bit lanes of two vectors, taken in turn.
_HALVES = {
    (lanes, half): tuple(i // 2 * 2 + i % 2 * lanes + half for i in range(lanes))
    for lanes in (16, 32)
    for half in (0, 1)
}


def prepare(vector: Vector, scaling: _Scaling) -> PreparedVector:
    """Transform polynomials, in place, and return them as the right operand of `dot`.

    Algorithm 12 multiplies (a0, a1) by (b0, γ·b1) for one coefficient, and by (b1, b0) for the
    other. Both are worked out here, once for all the rows of a matrix, at most 2497 in size.
    """
    prepared = ct.zeros(Array[i16, 2 * N], len(vector))
    for i in range(len(vector)):
        ntt(vector[i])
        for at in range(0, N, width()):
            b = load(vector[i], at)
            swapped = ct.shuffle(b, _NEIGHBOURS[: width()])
            ct.store(prepared[i], at, _times(b, _factor(scaling[0], at)))
            ct.store(prepared[i], N + at, _times(swapped, _factor(scaling[1], 0)))
    return prepared


def dot(out: Polynomial, matrix: Matrix | Vector, row: int, prepared: PreparedVector) -> None:
    """The inner product in T_q of a row, whose coefficients are in 0..4095, with a vector.

    Eight products add up to less than 1250·R, so the result is at most 1250 + 1665 in size.
    """
    k, lanes = len(prepared), width()
    for at in range(0, N, lanes):
        even = odd = Vec[i32, lanes // 2](0)
        for j in ct.unroll(range(k)):
            a = load(matrix[k * row + j], at)
            even += ct.mul_add_pairs(a, load(prepared[j], at))
            odd += ct.mul_add_pairs(a, load(prepared[j], N + at))
        halves = ct.bitcast(Vec[i16, lanes], even), ct.bitcast(Vec[i16, lanes], odd)
        low, top = ct.shuffle(*halves, _HALVES[lanes, 0]), ct.shuffle(*halves, _HALVES[lanes, 1])
        ct.store(out, at, top - high(low * _Q_INVERSE, Q))
