"""Slow and obvious arithmetic on edwards25519."""

from ctpy.primitives._curve25519.edwards import NEUTRAL, ORDER, decode


def encoded(number):
    return number.to_bytes(32, "little")


def times(scalar, point):
    total = NEUTRAL
    for bit in bin(scalar)[2:]:
        total = total.plus(total)
        if bit == "1":
            total = total.plus(point)
    return total


_OF_ORDER_EIGHT = times(ORDER, decode(encoded(3))[0])
SMALL_ORDER = [times(n, _OF_ORDER_EIGHT) for n in range(8)]
assert len({point.encode() for point in SMALL_ORDER}) == 8
