"""Find what *steers*: the values that reach a branch, an address, a division or the status.

Those alone have to be public in the machine code. Whatever does not steer is treated as secret,
whatever its label.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Function, If, Value, incoming, walk


class Steering(NamedTuple):
    values: set[Value]
    buffers: set[Buffer]  # that such values are loaded from; all that is stored in them steers


def find_steering(function: Function) -> Steering:
    flows = incoming(function.body)
    stored: dict[Buffer, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for each in walk(function.body):
        if isinstance(each, If):
            pending.append(each.condition)
        elif not isinstance(each, Value):
            continue
        elif each.code in (op.UDIV, op.EXIT, op.USED, op.ADDRESS, op.RETURN):
            pending += each.arguments
        elif each.code in (op.DIV, op.MOD) and not each.secret:  # which may become a `udiv`
            pending += each.arguments if each.arguments[1].constant is None else ()
        elif each.code in (op.LOAD, op.PUBLIC_LOAD, op.STORE):
            pending.append(each.arguments[0])
            stored[each.buffer] += each.arguments[1:]
        elif each.code is op.CALL:
            pending += [x for x in each.arguments if not x.secret]
    pending += stored[function.details] if function.details else ()
    values: set[Value] = set()
    buffers: set[Buffer] = set()
    while pending:
        value = pending.pop()
        if value in values or value.code is op.CONST:
            continue
        values.add(value)
        if value.code in (op.LOAD, op.PUBLIC_LOAD):
            buffer = value.buffer
            if buffer not in buffers:
                pending += stored[buffer]
            buffers.add(buffer)
        elif value.code is op.CURRENT:
            pending.append(value.variable)
        elif value.code not in (op.RELEASE, op.DISCLOSE, op.CALL, op.RANDOM, op.WITHIN):
            pending += (*value.arguments, *flows.get(value, ()))
    return Steering(values, buffers)
