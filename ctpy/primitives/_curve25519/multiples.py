"""Multiples of points of edwards25519, four bits of the scalar at a time, in constant time.

A *row* holds the addends of 1 to 8 times a point. Each is five vectors of 51-bit limbs.
"""

from __future__ import annotations

import struct

import ctpy as ct
from ctpy.primitives._curve25519 import points
from ctpy.primitives._curve25519.edwards import BASE, NEUTRAL, ORDER, D, P, Point
from ctpy.primitives._curve25519.elements import Elements
from ctpy.primitives._curve25519.limbs import Lanes
from ctpy.primitives._curve25519.points import Addend, LanePoint

_LIMB_BYTES = 32
_ADDEND_BYTES = 5 * _LIMB_BYTES
_ROW_BYTES = 8 * _ADDEND_BYTES
_EIGHTS = int("8" * 64, 16)


def _base_rows() -> bytes:
    """The rows of 256**i times the base point, for each i below 32. This runs in CPython."""
    words, first = [], BASE
    for _ in range(32):
        row = [first]
        for _ in range(7):
            row.append(row[-1].plus(first))
        for x, y, z, t in row:
            addend = (y - x) % P, (y + x) % P, 2 * z % P, 2 * D * t % P
            words += [value >> at & (1 << 51) - 1 for at in range(0, 255, 51) for value in addend]
        first = row[-1]
        for _ in range(5):
            first = first.plus(first)
    return struct.pack(f"<{len(words)}Q", *words)


_BASE_ROWS = _base_rows()


def _row(point: Point) -> bytearray:
    row, multiple = bytearray(_ROW_BYTES), LanePoint.of(point)
    x, y, z, t = point
    first = Elements.of((y - x) % P, (y + x) % P, 2 * z % P, 2 * D % P * t % P)
    for at in range(0, _ROW_BYTES, _ADDEND_BYTES):
        limbs = multiple.addend().carried().limbs
        if len(limbs) == 10:
            limbs = [low + (high << 26) for low, high in zip(limbs[::2], limbs[1::2])]
        for i, limb in ct.unroll(enumerate(limbs)):
            ct.store(row, at + i * _LIMB_BYTES, limb)
        multiple = multiple.plus(first)
    return row


def _digits(scalar: int) -> bytes:
    """A scalar below 2**254 as 64 digits from -8 to 7, lowest first. Each is stored plus 8."""
    return (scalar + _EIGHTS).to_bytes(32, "little")


def _look_up(rows: bytes | bytearray, row: int, digits: bytes, place: int) -> Addend:
    """The addend of a digit times the row's point. All of the row is read, whatever the digit."""
    digit = (digits[place >> 1] >> 4 * (place & 1) & 15) - 8
    magnitude = Lanes(abs(digit))
    limbs = [Lanes((1, 1, 2, 0))] + [Lanes(0)] * 4  # the neutral point
    for entry in ct.unroll(range(8)):
        wanted, at = magnitude == entry + 1, row * _ROW_BYTES + entry * _ADDEND_BYTES
        for i in ct.unroll(range(5)):
            limbs[i] = ct.select(wanted, ct.load(Lanes, rows, at + i * _LIMB_BYTES), limbs[i])
    if not ct.has("avx512ifma"):
        limbs = [part for limb in limbs for part in (limb & (1 << 26) - 1, limb >> 26)]
    addend = Elements(limbs)
    return addend.replaced(Lanes(digit >> 3), points.negated(addend))


def _times_16(point: LanePoint) -> LanePoint:
    for _ in range(4):
        point = point.doubled()
    return point


def of_base(scalar: int) -> Point:
    """[scalar]B, as 16 times the sum for the odd digits, plus the sum for the even ones."""
    digits, total = _digits(scalar % ORDER), LanePoint.of(NEUTRAL)
    for step in range(64):
        row, odd = step & 31, 1 - (step >> 5)
        if step == 32:
            total = _times_16(total)
        total = total.plus(_look_up(_BASE_ROWS, row, digits, 2 * row + odd))
    return total.point()


def of_base_and_point(s: int, k: int, point: Point) -> Point:
    """[s]B + [k]point, for s and k below 2**254. The two share their doublings."""
    s_digits, k_digits, row = _digits(s), _digits(k), _row(point)
    total = LanePoint.of(NEUTRAL)
    for place in range(63, -1, -1):
        if place < 63:
            total = _times_16(total)
        total = total.plus(_look_up(_BASE_ROWS, 0, s_digits, place))
        total = total.plus(_look_up(row, 0, k_digits, place))
    return total.point()
