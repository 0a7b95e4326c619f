"""What may differ from one row to the next, and the lanes that suit it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ctpy.abi.targets import Target
from ctpy.analysis.effort import total
from ctpy.analysis.widths import used_bits
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Function, Value, incoming, operations, read, written
from ctpy.passes.lanes.numbers import Shape


def find_varying(function: Function, sources: Iterable[Value | Buffer]) -> set[Value | Buffer]:
    """All that these flow into. Control is the same for every row, so only data flows."""
    reached: dict[Value | Buffer, list[Value | Buffer]] = defaultdict(list)
    for phi, values in incoming(function.body).items():
        for value in values:
            reached[value].append(phi)
    for each in operations(function.body):
        if each.code is op.CURRENT:
            reached[each.variable].append(each)
        elif each.code not in (op.LEADER, op.ENTER):
            inputs: list[Value | Buffer] = [*each.arguments, *read(each)]
            for source in [*inputs, each.guard] if each.guard else inputs:
                reached[source].append(each)
            reached[each] += written(each)
    varying: set[Value | Buffer] = set()
    pending = list(sources)
    while pending:
        thing = pending.pop()
        if thing not in varying:
            varying.add(thing)
            pending += reached[thing]
    return varying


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
