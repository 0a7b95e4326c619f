"""Operators on vectors."""

from __future__ import annotations

from typing import Any

from ctpy.frontend.model import iteration
from ctpy.frontend.objects import arithmetic
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import Vector, describe, is_number, kind_for, number, raw, vector
from ctpy.ir import op
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value
from ctpy.language.types import VecType
from ctpy.language.vec import Vec, vec_class
from ctpy.limits import enforce


def is_vector(x: object) -> bool:
    return isinstance(x, Vec | Vector)


def operand(t: Tracer, x: Any, type: VecType) -> Value:
    """A vector of this type, or an integer in every lane."""
    if is_number(x):
        return t.splat(type, raw(arithmetic.convert(t, x, type.lane.python)))
    if not is_vector(x) or x.type != type:
        t.mistyped(f"{vec_class(type).__name__} and {describe(x)} do not mix; convert one of them")
    return raw(x)


def make(t: Tracer, type: VecType, x: Any = 0) -> Any:
    """`Vec[T, n](x)`."""
    enforce("vector width", type.size, t.position, "Loop over shorter vectors.")
    if is_number(x):
        return vector(operand(t, x, type))
    if isinstance(x, Vector) and x.type.length == type.length:
        return x if x.type == type else Vector(t.pure(op.CONVERT, x.value, vector=type))
    lanes = [arithmetic.convert(t, each, type.lane.python) for each in iteration.items(t, x)]
    if len(lanes) != type.length:
        t.fail(ValueError, f"{vec_class(type).__name__} needs {type.length} lanes: {len(lanes)}")
    if all(isinstance(each, int) for each in lanes):
        return vec_class(type)(lanes)
    return Vector(t.pure(op.PACK, *map(raw, lanes), vector=type))


def lane(t: Tracer, x: Vec | Vector, index: int) -> Any:
    if isinstance(x, Vec):
        return x[index]
    item = x.type.lane
    value = t.pure(op.LANE, x.value, attribute=index, fact=between(item.lo, item.hi))
    return number(value, kind_for(item.python))


def binary(t: Tracer, code: str, a: Any, b: Any) -> Any:
    type = a.type if is_vector(a) else b.type
    if code in ("shl", "shr") and is_vector(a):
        return _shift(t, code, a, b)
    if code not in ("add", "sub", "mul", "and", "or", "xor"):
        t.mistyped("a Vec has the operators + - * & | ^ << >> and the comparisons")
    return vector(t.apply(arithmetic.IR_OPERATIONS[code], operand(t, a, type), operand(t, b, type)))


def _shift(t: Tracer, code: str, a: Vec | Vector, count: Any) -> Any:
    bits = 8 * a.type.lane.size
    if is_number(count):
        fits = t.in_range(arithmetic.scalar(t, count), 0, bits - 1)
    else:
        operand(t, count, a.type)
        masks = count.value.arguments if isinstance(count, Vector) else ()
        masked = masks and count.value.code is op.AND and any(
            m.code is op.CONST and all(0 <= x < bits for x in m.numbers) for m in masks
        )  # fmt: skip
        lanes = [] if masked else [raw(lane(t, count, i)) for i in range(a.type.length)]
        fits = t.all(*(t.in_range(each, 0, bits - 1) for each in lanes))
    message = f"a lane's shift count must be in 0..{bits - 1}"
    t.check(fits, ValueError, message, f"the shift count may be outside 0..{bits - 1}")
    amounts = operand(t, count, a.type)
    if amounts.code is not op.CONST:
        amounts = t.apply(op.AND, amounts, t.splat(a.type, bits - 1))
    return vector(t.apply(arithmetic.IR_OPERATIONS[code], raw(a), amounts))


def compare(t: Tracer, code: str, a: Any, b: Any) -> Any:
    type = a.type if is_vector(a) else b.type
    left, right = operand(t, a, type), operand(t, b, type)
    if code in ("gt", "le"):
        left, right = right, left
    mask = vector(t.apply(op.EQ if code in ("eq", "ne") else op.LT, left, right))
    return binary(t, "xor", mask, -1) if code in ("ne", "le", "ge") else mask
