"""Coefficients as bits, and their compression (FIPS 203, section 4.2.1), a vector at a time.

Eight coefficients of d bits fill d bytes, and are moved by one access of 16 bytes. So a buffer
needs `SLACK` bytes after its last coefficient, and is written from left to right.
"""

import ctpy as ct
from ctpy import Bytes, Vec, i16, u8, u16, u64
from ctpy.primitives.mlkem._ring import Coefficients, Q, high, quotient

SLACK = 16


def _in_each_block(order: list[int], lanes: int) -> tuple[int, ...]:
    """The same shuffle for each 16 bytes. -1 stands for a byte of the second operand."""
    size = 2 * lanes
    return tuple([size if i < 0 else at + i for at in range(0, size, 16) for i in order])


def _decoding(d: int, lanes: int) -> tuple[tuple[int, ...], ...]:
    """Each coefficient's first two bytes; its second and third; and a shift, as a factor."""
    first = [i // 2 * d // 8 + i % 2 for i in range(16)]
    factors = [1 << (8 if d == 11 else 16 - d) - i * d % 8 for i in range(8)]
    second = _in_each_block([i + 1 for i in first], lanes)
    return _in_each_block(first, lanes), second, tuple(factors * (lanes // 8))


def _encoding(d: int, lanes: int) -> tuple[tuple[int, ...], ...]:
    """Of two words with four coefficients each, the second starts after d / 2 bytes."""
    first = [i if i < (d + 1) // 2 else -1 for i in range(16)]
    second = [i + 8 - d // 2 if d // 2 <= i < d else -1 for i in range(16)]
    return _in_each_block(first, lanes), _in_each_block(second, lanes)


_DECODING = {(d, n): _decoding(d, n) for d in (1, 4, 5, 6, 10, 11, 12) for n in (16, 32)}
_ENCODING = {(d, n): _encoding(d, n) for d in (1, 4, 5, 10, 11, 12) for n in (16, 32)}


def _blocks(data: Bytes, at: int, step: int, count: int) -> Vec:
    """As one vector, `count` loads of 16 bytes that start `step` apart."""
    if count == 1:
        return ct.load(Vec[u8, 16], data, at)
    half = count // 2
    left, right = _blocks(data, at, step, half), _blocks(data, at + step * half, step, half)
    return ct.shuffle(left, right, range(16 * count))


def decode(data: Bytes, start: int, at: int, d: int, lanes: int) -> Coefficients:
    """Algorithm 6, unreduced: coefficients `at` and on, of those that begin at `data[start]`."""
    first, second, factors = _DECODING[d, lanes]
    raw, vector = _blocks(data, start + at // 8 * d, d, lanes // 8), Vec[u16, lanes]
    shifts = vector(factors)
    bits = ct.bitcast(vector, ct.shuffle(raw, first)) * shifts
    if d == 11:  # only these can span three bytes
        rest = ct.bitcast(vector, ct.shuffle(raw, second)) * shifts
        return Vec[i16, lanes]((bits >> 8 | rest) & 2047)
    return Vec[i16, lanes](bits >> 16 - d)


def encode(out: Bytes, start: int, at: int, d: int, x: Coefficients) -> None:
    """Algorithm 5, for coefficients `at` and on, which are in 0..2**d-1."""
    lanes, vector = len(x), Vec[u8, 2 * len(x)]
    first, second = _ENCODING[d, lanes]
    twos = ct.mul_add_pairs(x, Vec[i16, lanes]((1, 1 << d) * (lanes // 2)))
    words = ct.bitcast(Vec[u64, lanes // 4], twos)
    fours = words & 0xFFFFFFFF | words >> 32 << 2 * d
    raw = ct.shuffle(ct.bitcast(vector, fours), vector(0), first)
    raw |= ct.shuffle(ct.bitcast(vector, fours << d % 2 * 4), vector(0), second)
    for i in ct.unroll(range(lanes // 8)):
        ct.store(out, start + (at // 8 + i) * d, ct.shuffle(raw, range(16 * i, 16 * i + 16)))


def compress(x: Coefficients, d: int) -> Coefficients:
    """⌊(2**d·x + ⌊q/2⌋) / q⌋ mod 2**d, for x in 0..q and d up to 11."""
    signed, unsigned = Vec[i16, len(x)], Vec[u16, len(x)]
    estimate = signed(high(unsigned(x) << 4, (1 << d + 12) // Q))  # too small by less than 2
    remainder = (x << d) + Q // 2 - estimate * Q  # less than 3q, so right though it wraps
    return estimate + quotient(remainder) & (1 << d) - 1


def decompress(y: Coefficients, d: int) -> Coefficients:
    """q·y / 2**d, rounded."""
    return Vec[i16, len(y)](high(Vec[u16, len(y)](y) << 16 - d, 2 * Q) + 1 >> 1)
