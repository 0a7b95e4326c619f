"""Estimates how much work a function does, to choose between two ways of compiling it."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.abi.intrinsics import Intrinsic
from ctpy.abi.targets import Target
from ctpy.ir import op
from ctpy.ir.attributes import Instruction, Node
from ctpy.ir.nodes import CONSTRUCTS, Block, Function, Loop, Value, walk
from ctpy.ir.routines import subroutine_of

_ROUNDS = 16  # that a loop is taken to run, if it has no modest bound
_MODEST = 1 << 16

# In simple instructions. Any other operation is one.
_COSTS = {
    op.COPY: 0, op.ALLOCATE: 0, op.BITCAST: 0, op.ASSIGN: 0, op.CURRENT: 0, op.ROUND: 0,
    op.LIMB_CARRY: 0, op.LIMB_BORROW: 0, op.LIMB_HIGH: 0, op.LIMB_LOW: 3, op.LIMB_ADD: 1.5,
    op.LIMB_SUB: 1.5, op.LT: 2, op.EQ: 2, op.SELECT: 2, op.MUL: 2, op.UDIV: 30,
}  # fmt: skip


def total(
    function: Function, cost: Callable[[Value], float], by_loop: dict[Loop, float] | None = None
) -> float:
    """Each operation's cost, times how often it may run. `by_loop` gets that of each loop, once."""
    of_loop = {} if by_loop is None else by_loop
    bodies: dict[Node | None, Block] = {
        subroutine_of(each): each.body
        for each in walk(function.body)
        if isinstance(each, CONSTRUCTS)
    }
    calls: dict[Node, float] = {}

    def of_call(routine: Node) -> float:
        if routine not in calls:
            calls[routine] = of_block(bodies[routine])
        return calls[routine]

    def of_block(block: Block) -> float:
        work = 0.0
        for each in block:
            if isinstance(each, Value):
                work += of_call(each.call.routine) if each.code is op.ENTER else cost(each)
            elif isinstance(each, Loop):
                of_loop[each] = of_block(each.body) * likely_rounds(each)
                work += of_loop[each]
            elif isinstance(each, CONSTRUCTS) and not subroutine_of(each):
                work += of_block(each.body)
        return work

    return of_block(function.body)


def instructions(function: Function, target: Target) -> float:
    """Of a function whose limbs are split. Fewer instructions run at once on the widest vectors."""

    def cost(each: Value) -> float:
        size = max((x.vector.size for x in (each, *each.arguments) if x.vector), default=0)
        registers = -(-size // target.vector_bytes) * (1.6 if size >= 64 else 1.2)
        is_slow = each.attribute == Instruction(Intrinsic.SHA256_ROUNDS)
        return (10 if is_slow else _COSTS.get(each.code, 1)) * (registers or 1)

    return total(function, cost)


def likely_rounds(loop: Loop) -> float:
    if loop.likely is not None:
        return loop.likely
    bound = modest_bound(loop)
    return _ROUNDS if bound is None else bound


def modest_bound(loop: Loop) -> int | None:
    bounds = [loop.rounds, loop.count.fact.hi if loop.count else None]
    return min((each for each in bounds if each is not None and each <= _MODEST), default=None)
