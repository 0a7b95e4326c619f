"""Find the values, and the lists, that matter only modulo one wide number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.facts import ANYTHING
from ctpy.ir.nodes import Block, Function, If, Loop, Scope, Value, incoming, loops_by_phi, walk
from ctpy.ir.op import Op

Modulus: TypeAlias = int | Value

_RING = frozenset({op.ADD, op.SUB, op.MUL, op.SQUARE, op.COPY, op.PHI})


def modulus_of(value: Value, *codes: Op) -> Modulus | None:
    """The second operand of one of these operations, if it is wide."""
    if value.code not in codes:
        return None
    divisor = value.arguments[1]
    if divisor.constant is not None:
        return divisor.constant if divisor.constant >> 64 > 0 else None
    return divisor if divisor.fact.bounded and divisor.fact.bits > 64 else None


def find_moduli(
    function: Function, is_exact: Callable[[Value | Buffer], bool] = lambda _: False
) -> dict[Value | Buffer, Modulus]:
    """The one modulus by which each of those matters. `is_exact` rules some out."""
    flows, heads = incoming(function.body), loops_by_phi(function.body)
    loops: dict[Value | Buffer, frozenset[Loop]] = {}
    _find_loops(function.body, frozenset(), loops)
    stored: dict[Buffer, list[Value | Buffer]] = defaultdict(list)
    pending: list[tuple[Value | Buffer, Modulus | None]] = [(b, None) for b in function.buffers]
    for each in walk(function.body):
        if isinstance(each, If):
            pending.append((each.condition, None))
        elif isinstance(each, Value) and each.code.effect and each.code is not op.ASSIGN:
            arguments = each.arguments
            if each.code is op.STORE and each.buffer.elastic and not is_exact(each.buffer):
                stored[each.buffer].append(arguments[1])
                arguments = arguments[:1]
            elif each.code is op.MOVE:
                target, source, release, *_ = each.transfer
                stored[target].append(source)
                pending += [(source, None)] if release else []
            pending += [(argument, None) for argument in arguments]
    wanted: dict[Value | Buffer, Modulus | None] = {}  # None where all of it matters
    while pending:
        thing, modulus = pending.pop()
        if isinstance(modulus, Value) and not loops[modulus] <= loops.get(thing, frozenset()):
            modulus = None  # it may have been made in a round that had another modulus
        if is_exact(thing):
            modulus = None
        if thing in wanted:
            if wanted[thing] in (modulus, None):
                continue
            modulus = None
        wanted[thing] = modulus
        if isinstance(thing, Buffer):
            pending += [(each, modulus) for each in stored[thing]]
            continue
        passes: list[Modulus | None] = [None] * len(thing.arguments)
        if own := modulus_of(thing, op.MOD, op.REDUCE, op.INVERSE):
            passes[0] = own
        elif thing.code in _RING and (thing.code is not op.COPY or thing.declared is ANYTHING):
            passes = [modulus] * len(passes)
        elif thing.code is op.SELECT:
            passes[1:] = modulus, modulus
        elif thing.code is op.SHL or (
            thing.code is op.MONTGOMERY and thing.arguments[1].constant == modulus
        ):
            passes[0] = modulus
        elif thing.code is op.LOAD:
            pending.append((thing.buffer, modulus))
        elif thing.code is op.CURRENT:
            pending.append((thing.variable, modulus))
        pending += zip(thing.arguments, passes, strict=True)
        if isinstance(modulus, Value) and heads.get(thing) in loops[modulus]:
            modulus = None  # what flows in is from the round before
        pending += [(way, modulus) for way in flows.get(thing, ())]
    return {thing: modulus for thing, modulus in wanted.items() if modulus}


def _find_loops(
    block: Block, around: frozenset[Loop], found: dict[Value | Buffer, frozenset[Loop]]
) -> None:
    """For each value and list, the loops in whose every round it is made anew."""
    for each in block:
        if isinstance(each, Value):
            found[each] = around
            if each.code is op.ALLOCATE:
                found[each.buffer] = around & found.get(each.buffer, around)
        elif isinstance(each, If | Scope | Loop):
            inside = around | {each} if isinstance(each, Loop) else around
            found.update(dict.fromkeys(() if isinstance(each, If) else each.phis, inside))
            _find_loops(each.body, inside, found)
