"""The lanes that suit what differs from one row to the next."""

from __future__ import annotations

from ctpy.abi.targets import Target
from ctpy.analysis.effort import total
from ctpy.analysis.widths import used_bits
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Function, Value
from ctpy.passes.lanes.numbers import Shape


def choose_shape(function: Function, varying: set[Value | Buffer], target: Target) -> Shape:
    """Lanes of 32 bits, unless much of the work is on wider values."""
    used = used_bits(function, by_range=False)

    def bits(each: Value) -> int:
        is_arithmetic = each in varying and each.code.meaning and each.code is not op.COPY
        return min(used.get(each, 0), each.fact.bits) if is_arithmetic else 0

    narrow = total(function, lambda each: 0 < bits(each) <= 32)
    wide = total(function, lambda each: (bits(each) + 31) // 64 * (bits(each) > 32))
    word = 32 if narrow > wide else 64
    return Shape(8 * target.vector_bytes // word, word)
