"""Makes the table of the generator's multiples. This is public, and runs in Python."""

from __future__ import annotations

import itertools
from typing import TypeAlias

from ctpy.primitives.p256._curve import GX, GY, P
from ctpy.primitives.p256._field import R

_Affine: TypeAlias = tuple[int, int]


def generator_table(width: int) -> bytes:
    """For each place i of a digit, the points j·2**(width·i)·G for each odd j below 2**width.

    Each is x and then y, in Montgomery's form and 32 little-endian bytes.
    """
    powers = [(GX, GY)]
    while len(powers) < 256:
        powers += _sums(powers[-1:], powers[-1:])
    columns = [powers[::width]]
    twice = _sums(columns[0], columns[0])
    while len(columns) < 2 ** (width - 1):
        columns.append(_sums(columns[-1], twice))
    numbers = (number for row in zip(*columns) for point in row for number in point)
    return b"".join((number * R % P).to_bytes(32, "little") for number in numbers)


def _sums(firsts: list[_Affine], seconds: list[_Affine]) -> list[_Affine]:
    """Of each pair, by chord or tangent. No sum may be the point at infinity."""
    pairs = list(zip(firsts, seconds))
    runs = [2 * y1 if x1 == x2 else x2 - x1 for (x1, y1), (x2, _) in pairs]
    sums = []
    for ((x1, y1), (x2, y2)), inverse in zip(pairs, _inverses(runs)):
        slope = (3 * x1 * x1 - 3 if x1 == x2 else y2 - y1) * inverse % P
        x3 = (slope * slope - x1 - x2) % P
        sums.append((x3, (slope * (x1 - x3) - y1) % P))
    return sums


def _inverses(values: list[int]) -> list[int]:
    """By one inversion: that of their product."""
    products = list(itertools.accumulate(values, lambda a, b: a * b % P, initial=1))
    inverse, found = pow(products.pop(), -1, P), []
    for value in reversed(values):
        found.append(inverse * products.pop() % P)
        inverse = inverse * value % P
    return found[::-1]
