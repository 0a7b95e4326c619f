"""Remove values, phis and writes that nothing can observe.

Keeps all control flow and every check, so a program that raises or never ends still does.
"""

from __future__ import annotations

from collections import defaultdict

from ctpy.ir import op
from ctpy.ir.attributes import Declaration
from ctpy.ir.memory import Buffer, Storage
from ctpy.ir.nodes import (
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    incoming,
    read,
    release_of,
    walk,
    written,
)
from ctpy.passes.driver import Unit, step


@step()
def remove_dead_code(unit: Unit) -> None:
    function = unit.function
    flows = incoming(function.body)
    serves: dict[object, list[Value]] = defaultdict(list)  # live only if the key is
    pending: list[Value | Buffer] = []
    pending += function.adaptive[:1] if function.adaptive else ()
    for statement in walk(function.body):
        if isinstance(statement, If):
            pending.append(statement.condition)
        elif isinstance(statement, Loop):
            pending += [statement.phis[0], statement.count or statement.phis[0]]
        elif isinstance(statement, Value) and statement.code.effect:
            owner = _owner(statement)
            (serves[owner] if owner else pending).append(statement)
    live: set[Value | Buffer] = set()
    while pending:
        each = pending.pop()
        if each in live:
            continue
        live.add(each)
        pending += serves.get(each, ())
        if isinstance(each, Value):
            pending += (*each.arguments, *flows.get(each, ()), *read(each))
            pending += (
                written(each) if each.code in (op.CALL, op.INVOKE) or release_of(each) else ()
            )
            pending += [each.guard] if each.guard else []
            if each.code is op.CURRENT:
                pending.append(each.variable)
            elif each.code in (op.EXTENT, op.CLAMP):
                pending.append(each.buffer)
            elif each.code is op.PUBLIC and (declared := each.attribute_as(Declaration).buffer):
                pending.append(declared)
    _sweep(function.body, live)


def _owner(operation: Value) -> Value | Buffer | None:
    """The variable or local whose use alone makes an effect matter."""
    if operation.code is op.ASSIGN:
        return operation.variable
    if operation.code in (op.CALL, op.INVOKE, op.ENTER) or release_of(operation):
        return None
    buffers = (
        (operation.buffer,) if operation.code in (op.ALLOCATE, op.RESERVE) else written(operation)
    )
    unobserved = buffers and buffers[0].kind is Storage.LOCAL and buffers[0].label != "public"
    return buffers[0] if unobserved else None


def _sweep(block: Block, live: set[Value | Buffer]) -> None:
    block[:] = [each for each in block if not isinstance(each, Value) or each in live]
    for statement in block:
        if isinstance(statement, If | Scope | Loop):
            _sweep(statement.body, live)
        if isinstance(statement, Jump):
            pairs = zip(statement.target.phis, statement.values, strict=True)
            statement.values = [value for phi, value in pairs if phi in live]
        elif isinstance(statement, Loop):
            kept = [i for i, phi in enumerate(statement.phis) if phi in live]
            for column in (statement.phis, statement.starts, statement.nexts):
                column[:] = [column[i] for i in kept]
        elif isinstance(statement, Scope):
            statement.phis = [phi for phi in statement.phis if phi in live]
