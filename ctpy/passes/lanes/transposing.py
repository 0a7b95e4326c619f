"""Turns rows of words into columns."""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import Value


def transposed(b: Builder, rows: Sequence[Value]) -> list[Value]:
    """Of as many vectors as each has lanes. Each stage exchanges one bit of the two indices."""
    rows, count, type = list(rows), len(rows), rows[0].vector
    for stage in range(count.bit_length() - 1):
        bit = 1 << stage
        lower = tuple(lane - bit + count if lane & bit else lane for lane in range(count))
        upper = tuple(lane + bit for lane in lower)
        for index in (each for each in range(count) if not each & bit):
            pair = rows[index], rows[index + bit]
            rows[index] = b.pure(op.SHUFFLE, *pair, attribute=lower, vector=type)
            rows[index + bit] = b.pure(op.SHUFFLE, *pair, attribute=upper, vector=type)
    return rows
