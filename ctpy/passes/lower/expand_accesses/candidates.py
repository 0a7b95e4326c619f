"""The places that a secret offset can reach.

The offset is split into a public part and a secret one, and only the secret part's range counts.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.linear import linear
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce


@dataclass(frozen=True)
class Window:
    """The candidates: `count` of them, `step` bytes apart from `start`; and which one is meant."""

    start: Value
    step: int
    count: Value
    index: Value

    def after(self, b: Builder, done: int) -> Window:
        start = b.add(self.start, done * self.step)
        return Window(start, self.step, b.sub(self.count, done), b.sub(self.index, done))

    @property
    def entries(self) -> str:
        count = self.count.constant
        return "every entry" if count is None else f"{count:,} entries"


def window_of(b: Builder, buffer: Buffer, offset: Value, size: Value | int) -> Window:
    """All of it is inside the buffer, even where the offset is not."""
    total = linear(offset)
    public, hidden, step, whole_step = constant(total.offset), constant(0), 0, 0
    for value, factor in total.terms.items():
        grain = factor * (value.fact.mask & -value.fact.mask)
        whole_step = math.gcd(whole_step, grain)
        if value.secret:
            step, hidden = math.gcd(step, grain), b.add(hidden, b.mul(value, factor))
        else:
            public = b.add(public, b.mul(value, factor))
    step, last, (lo, hi, _) = step or 1, b.sub(b.extent(buffer), size), hidden.fact
    if public.constant is None and public.fact.lo + lo >= 0 and public.fact.hi + hi <= last.fact.lo:
        start, count, distance = (
            b.add(public, lo),
            constant((hi - lo) // step + 1),
            b.sub(hidden, lo),
        )
    else:
        step, lo = whole_step or 1, max(offset.fact.lo, 0)
        start = constant(lo + (total.offset - lo) % step)
        reach = b.sub(b.apply(op.MIN, last, min(offset.fact.hi, last.fact.hi)), start)
        count, distance = (
            b.apply(op.MAX, b.add(b.apply(op.DIV, reach, step), 1), 0),
            b.sub(offset, start),
        )
    if count.constant is not None:
        fix = "Give the index a narrower range, or use a smaller table."
        enforce("scan", count.constant * step, b.position, fix)
    bits = max(count.fact.hi * step - 1, 0).bit_length()
    return Window(start, step, count, b.apply(op.DIV, b.low(distance, bits), step))
