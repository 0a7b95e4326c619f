"""[s]B + [k]A for any point A, five bits of each scalar at a time, in constant time.

The two multiples share their doublings. A point's *row* holds the addends of 1 to 16 times it.
"""

from __future__ import annotations

import itertools
import struct

import ctpy as ct
from ctpy.primitives._curve25519 import limbs, points
from ctpy.primitives._curve25519.edwards import BASE, NEUTRAL, D, P, Point
from ctpy.primitives._curve25519.elements import Elements
from ctpy.primitives._curve25519.limbs import Lanes
from ctpy.primitives._curve25519.points import Addend, LanePoint

_WIDTH, _DIGITS, _ENTRIES = 5, 51, 16
_BIAS = sum(_ENTRIES << _WIDTH * place for place in range(_DIGITS))
_LIMB_BYTES = 32
_ADDEND_BYTES = 5 * _LIMB_BYTES
_ROW_BYTES = _ENTRIES * _ADDEND_BYTES


def _addend(point: Point) -> tuple[int, int, int, int]:
    x, y, z, t = point
    return (y - x) % P, (y + x) % P, 2 * z % P, 2 * D % P * t % P


def _base_row() -> bytes:
    """With each limb as a plain number. This runs in CPython."""
    addends = map(_addend, itertools.accumulate([BASE] * _ENTRIES, Point.plus))
    words = [n >> 51 * i & (1 << 51) - 1 for addend in addends for i in range(5) for n in addend]
    return struct.pack(f"<{len(words)}Q", *words)


_BASE_ROW = _base_row()


def _rows(point: Point) -> bytearray:
    """The base point's row, and then this point's."""
    rows = bytearray(2 * _ROW_BYTES)
    for at in range(0, _ROW_BYTES, _LIMB_BYTES):
        ct.store(rows, at, limbs.as_limb(ct.load(Lanes, _BASE_ROW, at)))
    multiple, once = LanePoint.of(point), Elements.of(*_addend(point))
    for at in range(_ROW_BYTES, 2 * _ROW_BYTES, _ADDEND_BYTES):
        for i, limb in ct.unroll(enumerate(multiple.addend().carried().limbs)):
            ct.store(rows, at + i * _LIMB_BYTES, limb)
        multiple = multiple.plus(once)
    return rows


def _signed_digits(scalar: int) -> bytearray:
    """Of a scalar below 2**253, lowest first. A byte is a digit from -16 to 15, plus 16."""
    digits, rest = bytearray(_DIGITS), scalar + _BIAS
    for place in range(_DIGITS):
        digits[place] = rest & (1 << _WIDTH) - 1
        rest >>= _WIDTH
    return digits


def _look_up(rows: bytearray, row: int, digit: int) -> Addend:
    """The addend of a digit times a row's point. All of the row is read, whatever the digit."""
    magnitude = Lanes(abs(digit))
    found = [limb & (magnitude == 0) for limb in Elements.of(*_addend(NEUTRAL)).limbs]
    for entry in ct.unroll(range(_ENTRIES)):
        wanted, at = magnitude == entry + 1, row * _ROW_BYTES + entry * _ADDEND_BYTES
        for i in ct.unroll(range(5)):
            found[i] |= wanted & ct.load(Lanes, rows, at + i * _LIMB_BYTES)
    addend = Elements(found)
    return addend.replaced(Lanes(-(digit < 0)), points.negated(addend))


def sum_of_multiples(s: int, k: int, point: Point) -> Point:
    """[s]B + [k]point, for scalars below 2**253."""
    digits, rows = _signed_digits(s) + _signed_digits(k), _rows(point)
    total = LanePoint.of(NEUTRAL)
    for place in range(_DIGITS - 1, -1, -1):
        if place < _DIGITS - 1:
            for _ in range(_WIDTH):
                total = total.doubled()
        for row in range(2):
            total = total.plus(_look_up(rows, row, digits[row * _DIGITS + place] - _ENTRIES))
    return total.point()
