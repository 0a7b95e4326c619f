"""What may differ from one lane to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Function, Value, incoming, operations, read, written


def find_varying(function: Function, sources: Iterable[Value | Buffer]) -> set[Value | Buffer]:
    """All that these flow into. Control is the same for every lane, so only data flows."""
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
