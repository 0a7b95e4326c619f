"""Coefficients and hints as bytes (FIPS 204, section 7.1).

Coefficients are read and written by whole vectors, which reach past them. So a buffer needs `SLACK`
bytes after its last coefficient, and is written from left to right.
"""

from typing import TypeAlias

import ctpy as ct
from ctpy import Array, Bytes, Vec, u8, u32, u64
from ctpy.primitives.mldsa._parameters import N, Parameters
from ctpy.primitives.mldsa._ring import WIDTH, Coefficients

SLACK = 64
Buffer: TypeAlias = Bytes
Hints: TypeAlias = Array[u8]  # 0 or 1, for each coefficient of k polynomials
_Half: TypeAlias = Vec[u8, 16]  # of an AVX2 register
_Unsigned: TypeAlias = Vec[u32, 16]

_BOTH_HALVES = tuple(range(32))
_BITS = (3, 4, 6, 10, 13, 18, 20)
_ACCESS = {bits: 16 if bits <= 8 else 32 if bits <= 16 else 64 for bits in _BITS}


def _unpacking(bits: int) -> tuple[tuple[int, ...], ...]:
    """An offset for each four coefficients; each one's bytes; and its place in those.

    The four are taken from 16 bytes at that offset, so no byte crosses a half of an AVX2 register.
    """
    share = 8 if bits <= 13 else 4  # how many coefficients one load serves
    loads = tuple(first // share * share * bits // 8 for first in range(0, WIDTH, 4))
    starts = [n * bits - 8 * loads[n // 4] for n in range(WIDTH)]
    order = tuple(n // 4 * 16 + starts[n] // 8 + i for n in range(WIDTH) for i in range(4))
    return loads, order, tuple(start % 8 for start in starts)


def _packing(bits: int) -> tuple[tuple[int, ...], ...]:
    """For eight words of two coefficients each: a shift for each, and two shuffles of their bytes.

    Where neighbours share bytes, the second shuffle moves the odd words. Byte 64 is 0.
    """
    starts = range(0, WIDTH * bits, 2 * bits)
    orders = [[64] * _ACCESS[bits], [64] * _ACCESS[bits]]
    for word, start in enumerate(starts):
        order = orders[word % 2 if 2 * bits % 8 else 0]
        for byte in range(start // 8, (start + 2 * bits + 7) // 8):
            order[byte] = 8 * word + byte - start // 8
    return tuple(start % 8 for start in starts), tuple(orders[0]), tuple(orders[1])


_UNPACKING = {bits: _unpacking(bits) for bits in _BITS}
_PACKING = {bits: _packing(bits) for bits in _BITS}


def with_slack(data: Buffer) -> Buffer:
    return bytes(data) + bytes(SLACK)


def _joined(data: Buffer, first: int, second: int) -> Vec[u8, 32]:
    return ct.shuffle(ct.load(_Half, data, first), ct.load(_Half, data, second), _BOTH_HALVES)


def unpack(data: Buffer, start: int, at: int, bits: int) -> Coefficients:
    """Algorithm 18: coefficients `at` and on, of those that begin at `data[start]`."""
    (a, b, c, d), order, shifts = _UNPACKING[bits]
    start += at // 8 * bits
    raw = ct.shuffle(
        _joined(data, start + a, start + b), _joined(data, start + c, start + d), order
    )
    words = ct.bitcast(_Unsigned, raw)
    return Coefficients(words >> _Unsigned(shifts) & (1 << bits) - 1)


def pack(out: Buffer, start: int, at: int, bits: int, x: Coefficients) -> None:
    """Algorithm 16, for coefficients `at` and on, which are in 0..2**bits-1."""
    shifts, first, second = _PACKING[bits]
    words, zero = ct.bitcast(Vec[u64, 8], x), Vec[u8, 64](0)
    pairs = (words & 0xFFFFFFFF | words >> 32 << bits) << Vec[u64, 8](shifts)
    raw = ct.bitcast(Vec[u8, 64], pairs)
    packed = ct.shuffle(raw, zero, first) | ct.shuffle(raw, zero, second)
    ct.store(out, start + at // 8 * bits, packed)


def pack_hints(p: Parameters, bitmap: Buffer) -> Buffer:
    """Algorithm 20, from a public bit for each coefficient. At most ω of them are set."""
    out, count = bytearray(p.omega + p.k), 0
    for word in range(p.k * N // 64):
        bits = ct.load(u64, bitmap, 8 * word)
        while bits:
            below = ~bits & (bits - 1)
            out[count] = (64 * word + below.bit_count()) % N
            count += 1
            bits &= bits - 1
        out[p.omega + word // (N // 64)] = count
    return out


def unpack_hints(p: Parameters, data: Buffer, hints: Hints) -> bool:
    """Algorithm 21, on public bytes. Gives whether they are the one encoding of some hints."""
    start = 0
    for i in range(p.k):
        end = data[p.omega + i]
        if not start <= end <= p.omega:
            return False
        previous = -1
        for at in range(start, end):
            if data[at] <= previous:
                return False
            previous = data[at]
            hints[N * i + previous] = 1
        start = end
    unused = 0
    for at in range(start, p.omega):
        unused |= data[at]
    return unused == 0
