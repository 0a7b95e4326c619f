"""Remove values, phis and writes that nothing can observe.

Keeps all control flow and every check, so a program that raises or never ends still does.
"""

from __future__ import annotations

from collections import defaultdict

from ctpy.ir import op
from ctpy.ir.attributes import Declaration
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.nodes import (
    CONSTRUCTS,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    read,
    release_of,
    walk,
    written,
)
from ctpy.passes.driver import Unit, step


@step()
def remove_dead_code(unit: Unit) -> None:
    remove_unobserved(unit.function)


def remove_unobserved(function: Function) -> None:
    serves: dict[Value | Buffer, list[Value]] = defaultdict(list)  # live only if the key is
    pending: list[Value | Buffer] = []
    pending += function.adaptive[:1] if function.adaptive else ()
    for statement in walk(function.body):
        if isinstance(statement, Value):
            if statement.code.effect:
                owner = _owner(statement)
                (serves[owner] if owner else pending).append(statement)
        elif isinstance(statement, If):
            pending.append(statement.condition)
        elif isinstance(statement, Jump):
            for phi, value in zip(statement.target.phis, statement.values, strict=True):
                serves[phi].append(value)
        elif isinstance(statement, Loop):
            pending += [statement.phis[0], statement.count or statement.phis[0]]
            for phi, *values in zip(statement.phis, statement.starts, statement.nexts, strict=True):
                serves[phi] += values
    live: set[Value | Buffer] = set()
    while pending:
        each = pending.pop()
        if each in live:
            continue
        live.add(each)
        if each in serves:
            pending += serves[each]
        if isinstance(each, Value):
            pending += each.arguments
            if not each.code.meaning:
                pending += _needs(each)
    _sweep(function.body, live)


def _needs(each: Value) -> tuple[Value | Buffer, ...]:
    """What a live operation keeps alive, beside its operands."""
    if each.code is op.CURRENT:
        return (each.variable,)
    if each.code in (op.EXTENT, op.CLAMP):
        return (each.buffer,)
    if each.code is op.PUBLIC and (declared := each.attribute_as(Declaration).buffer):
        return (declared,)
    needed: tuple[Value | Buffer, ...] = read(each)
    if each.code in (op.CALL, op.INVOKE) or release_of(each):
        needed += written(each)
    return (*needed, each.guard) if each.guard else needed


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
    block[:] = [each for each in block if each in live or not isinstance(each, Value)]
    for statement in block:
        if isinstance(statement, Value):
            continue
        if isinstance(statement, CONSTRUCTS):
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
