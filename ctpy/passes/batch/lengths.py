"""Says how often a loop over a buffer of free length is likely to run, for estimates of work.

A primitive's usual code and its scalar path take blocks of different sizes. They can be compared
only on the same number of bytes.
"""

from __future__ import annotations

from ctpy.analysis.effort import modest_bound
from ctpy.ir import op
from ctpy.ir.linear import linear
from ctpy.ir.nodes import Loop, Value, operations, walk
from ctpy.passes.driver import Unit, step

_LIKELY_BYTES = 1024
_SHORTEST_BLOCK = 16


@step()
def expect_lengths(unit: Unit) -> None:
    for loop in walk(unit.function.body):
        if isinstance(loop, Loop) and modest_bound(loop) is None:
            loads = (x for x in operations(loop.body) if x.code is op.LOAD)
            strides = (_stride(loop, x.arguments[0]) for x in loads if x.buffer.size is None)
            block = max(strides, default=0)
            if block >= _SHORTEST_BLOCK:
                loop.likely = max(_LIKELY_BYTES / block, 1)


def _stride(loop: Loop, offset: Value) -> int:
    """What a round adds to the offset. It is 0 if the loop takes over where another left off."""
    terms, stride = linear(offset).terms, 0
    for phi, start, following in zip(loop.phis, loop.starts, loop.nexts, strict=False):
        added = linear(following)
        if start.constant is not None and added.terms == {phi: 1}:
            stride += terms.get(phi, 0) * added.offset
    return stride
