"""Multiples of any point of edwards25519, four bits of the scalar at a time, in constant time.

A *row* holds the addends of 1 to 8 times the point. Each is five vectors of 51-bit limbs.
"""

from __future__ import annotations

import ctpy as ct
from ctpy.primitives._curve25519 import points
from ctpy.primitives._curve25519.edwards import NEUTRAL, D, P, Point, signed_digits
from ctpy.primitives._curve25519.elements import Elements
from ctpy.primitives._curve25519.limbs import Lanes
from ctpy.primitives._curve25519.points import Addend, LanePoint

_LIMB_BYTES = 32
_ADDEND_BYTES = 5 * _LIMB_BYTES
_ROW_BYTES = 8 * _ADDEND_BYTES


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


def _look_up(row: bytearray, digit: int) -> Addend:
    """The addend of a digit times the row's point. All of the row is read, whatever the digit."""
    magnitude = Lanes(abs(digit))
    limbs = [Lanes((1, 1, 2, 0)) & (magnitude == 0)] + [Lanes(0)] * 4  # the neutral point
    for entry in ct.unroll(range(8)):
        wanted = magnitude == entry + 1
        for i in ct.unroll(range(5)):
            limbs[i] |= wanted & ct.load(Lanes, row, entry * _ADDEND_BYTES + i * _LIMB_BYTES)
    if not ct.has("avx512ifma"):
        limbs = [part for limb in limbs for part in (limb & (1 << 26) - 1, limb >> 26)]
    addend = Elements(limbs)
    return addend.replaced(Lanes(digit >> 3), points.negated(addend))


def multiple(scalar: int, point: Point) -> Point:
    """[scalar]point, for a scalar below 2**254."""
    digits, row, total = signed_digits(scalar), _row(point), LanePoint.of(NEUTRAL)
    for place in range(63, -1, -1):
        if place < 63:
            for _ in range(4):
                total = total.doubled()
        total = total.plus(_look_up(row, (digits[place >> 1] >> 4 * (place & 1) & 15) - 8))
    return total.point()
