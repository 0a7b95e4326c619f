"""What the operations on vectors mean. An instruction means what its portable definition does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from ctpy.abi.intrinsics import Intrinsic
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.nodes import Value
from ctpy.language import instructions
from ctpy.language.types import VecType
from ctpy.language.vec import vec_class

Lanes: TypeAlias = tuple[int, ...]


def wrap(type: VecType, lanes: Iterable[int]) -> Lanes:
    lowest, ones = type.lane.lo, type.lane.hi - type.lane.lo
    return tuple([(lane - lowest & ones) + lowest for lane in lanes])


def to_bits(type: VecType, lanes: Lanes) -> int:
    bits, ones = 8 * type.lane.size, type.lane.hi - type.lane.lo
    return sum([(lane & ones) << bits * index for index, lane in enumerate(lanes)])


def from_bits(type: VecType, whole: int) -> Lanes:
    return wrap(type, [whole >> at for at in range(0, 8 * type.size, 8 * type.lane.size)])


def compute(each: Value, operands: list[Any]) -> int | Lanes:
    """`operands` has an int for each scalar, and the lanes of each vector."""
    first, type = each.arguments[0].vector, each.vector
    if type is None:
        assert first
        if each.code is op.LANE:
            return int(operands[0][each.number])
        top = 8 * first.lane.size - 1
        return sum((lane >> top & 1) << index for index, lane in enumerate(operands[0]))
    if each.code is op.BITCAST:
        assert first
        return from_bits(type, to_bits(first, operands[0]))
    return wrap(type, _exact_lanes(each, type, operands))


def _exact_lanes(each: Value, type: VecType, operands: list[Any]) -> Iterable[int]:
    code, bits = each.code, 8 * type.lane.size
    match code:
        case op.SPLAT:
            return operands * type.length
        case op.PACK:
            return operands
        case op.CONVERT:
            return tuple(operands[0])
        case op.SELECT:
            return tuple(operands[1] if operands[0] else operands[2])
        case op.SHUFFLE:
            both = operands[0] + operands[1]
            return [both[index] for index in each.numbers]
        case op.MUL_HIGH:
            return [a * b >> bits for a, b in zip(*operands, strict=True)]
        case op.MUL_LOW32:
            return [a % (1 << 32) * (b % (1 << 32)) for a, b in zip(*operands, strict=True)]
        case op.INSTRUCTION:
            return _instruction(each, operands)
    assert code.meaning, f"`{code}` has no meaning on vectors"
    if code is op.ROTL:
        operands = [[bits] * type.length, *operands]
    lanes = map(code.meaning, *operands)
    return [-lane for lane in lanes] if code in (op.LT, op.EQ) else lanes


def _instruction(each: Value, operands: list[Lanes]) -> Iterable[int]:
    intrinsic, immediates = each.attribute_as(Instruction)
    # Scans use these three all the time, and their portable definitions are slow.
    if intrinsic is Intrinsic.SHUFFLE_BYTES:
        table, indices = operands
        return [0 if i > 127 else table[at & -16 | i % 16] for at, i in enumerate(indices)]
    if intrinsic in (Intrinsic.PERMUTE, Intrinsic.PERMUTE_TWO):
        table = operands[0] + operands[2] if intrinsic is Intrinsic.PERMUTE_TWO else operands[0]
        return [table[index % len(table)] for index in operands[1]]
    types = [argument.vector for argument in each.arguments if argument.vector]
    values = [vec_class(type)(lanes) for type, lanes in zip(types, operands, strict=True)]
    return map(int, getattr(instructions, intrinsic.name.lower())(*values, *immediates))
