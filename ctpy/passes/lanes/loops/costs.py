"""Estimates of a round's work, alone and in lanes, in simple scalar instructions."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from ctpy.abi.targets import Target
from ctpy.analysis.effort import total
from ctpy.ir import op
from ctpy.ir.buffers import NOWHERE
from ctpy.ir.nodes import Block, Function, Loop, Value

_VECTOR = 1.3  # fewer of these run at once
_FREE = (op.COPY, op.CLASSIFY, op.BITCAST, op.ALLOCATE, op.ASSIGN, op.CURRENT, op.ROUND)
_WORD_MASKS = {(1 << bits) - 1 for bits in (8, 16, 32, 64)}
_SCALAR_COSTS = {
    **dict.fromkeys(_FREE, 0),
    **dict.fromkeys((op.STORE, op.SELECT, op.MIN, op.MAX), 2),
    op.DIV: 3,
    op.MOD: 5,
}


class Gain(NamedTuple):
    lanes: int
    ratio: float  # of the work in lanes to the work without


def _scalar(each: Value) -> float:
    last = each.arguments[-1].constant if each.arguments else None
    if (each.code is op.AND and last in _WORD_MASKS) or (each.code is op.XOR and last == 1):
        return 0
    if each.code in (op.SHL, op.SHR):  # which may be part of a rotation, or of an address
        return 0.5
    return _SCALAR_COSTS.get(each.code, 1)


def scalar_work(block: Block, by_loop: dict[Loop, float] | None = None) -> float:
    if len(block) == 1 and isinstance(block[0], Value):
        return _scalar(block[0])
    return total(Function("", NOWHERE, block), _scalar, by_loop)


def lane_work(block: Block, live: Container[Value], target: Target) -> float:
    def cost(each: Value) -> float:
        types = [x.vector for x in (each, *each.arguments) if x.vector]
        if each not in live or each.code in _FREE:
            return 0
        if not types:
            return _scalar(each)
        registers = -(-max(type.size for type in types) // target.vector_bytes)
        return _VECTOR * registers * _instructions(each, types[0].lane.size, target)

    return total(Function("", NOWHERE, block), cost)


def _instructions(each: Value, size: int, target: Target) -> float:
    """For one register, whose lanes have `size` bytes."""
    is_old, is_new = target.name == "baseline", target.name == "avx512"
    if each.code is op.MUL:
        return {1: 6, 2: 1, 4: 6 if is_old else 1.5, 8: 3 if is_new else 8}[size]
    if each.code in (op.SHL, op.SHR) and each.arguments[1].code is not op.CONST:
        return 25 if is_old else 2
    if each.code is op.SHR and size in (1, 8) and each.vector and each.vector.lane.lo < 0:
        return 4
    if each.code is op.ROTL:
        return 1 if is_new or (not is_old and each.arguments[1].numbers[0] % 8 == 0) else 3
    if each.code in (op.LT, op.EQ):
        return 8 if is_old and size == 8 else 2
    if each.code is op.CONVERT:
        return 2
    if each.code is op.SHUFFLE and size == 1:
        return 4 if is_old else 1.5
    return 2 if size == 1 and each.code in (op.SHL, op.SHR) else 1
