"""Operators on vectors."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import NoReturn, cast

from ctpy.frontend.model import arithmetic, classes, iteration
from ctpy.frontend.model.codes import Binary, Comparison
from ctpy.frontend.model.rules import INDEXING, Indexing, caller, method
from ctpy.frontend.objects import sequences, spans
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import (
    Lanes,
    Vector,
    is_number,
    is_vector,
    kind_for,
    number,
    raw,
    vector,
)
from ctpy.frontend.state.raising import check, evaluate, fail, mistyped
from ctpy.frontend.state.values import Keywords, Object, class_of, describe, payload
from ctpy.ir import op
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant
from ctpy.language.types import VecType
from ctpy.language.vec import Vec, vec_class
from ctpy.limits import enforce


def operand(t: Tracer, x: Object, type: VecType) -> Value:
    """A vector of this type, or an integer in every lane."""
    if is_number(x):
        return t.splat(type, raw(arithmetic.convert(t, x, type.lane.python)))
    if not is_vector(x) or (x.type is not type and x.type != type):
        mistyped(t, f"{vec_class(type).__name__} and {describe(x)} do not mix; convert one of them")
    return raw(x)


def make(t: Tracer, type: VecType, x: Object = 0) -> Object:
    """`Vec[T, n](x)`."""
    enforce("vector width", type.size, t.position, "Loop over shorter vectors.")
    if is_number(x):
        return vector(operand(t, x, type))
    if isinstance(x, Vector) and x.type.length == type.length:
        return x if x.type == type else Vector(t.pure(op.CONVERT, x.value, vector=type))
    if not classes.lookup(t, class_of(x), "__iter__"):
        return vector(operand(t, arithmetic.convert(t, x, type.lane.python), type))
    lanes = [arithmetic.convert(t, each, type.lane.python) for each in iteration.items(t, x)]
    if len(lanes) != type.length:
        fail(t, ValueError, f"{vec_class(type).__name__} needs {type.length} lanes: {len(lanes)}")
    if all(isinstance(each, int) for each in lanes):
        return vec_class(type)(cast(list[int], lanes))
    return Vector(t.pure(op.PACK, *map(raw, lanes), vector=type))


def lane(t: Tracer, x: Vec | Vector, index: int) -> Object:
    if isinstance(x, Vec):
        return x[index]
    item = x.type.lane
    value = t.pure(op.LANE, x.value, attribute=index, fact=between(item.lo, item.hi))
    return number(value, kind_for(item.python))


def binary(t: Tracer, code: Binary, a: Object, b: Object) -> Object:
    type = a.type if is_vector(a) else cast(Lanes, b).type
    if code in (Binary.SHL, Binary.SHR) and is_vector(a):
        return _shift(t, code, a, b)
    if code not in (Binary.ADD, Binary.SUB, Binary.MUL, Binary.AND, Binary.OR, Binary.XOR):
        mistyped(t, "a Vec has the operators + - * & | ^ << >> and the comparisons")
    return vector(t.apply(arithmetic.IR_OPERATIONS[code], operand(t, a, type), operand(t, b, type)))


def _shift(t: Tracer, code: Binary, a: Vec | Vector, count: Object) -> Object:
    bits = 8 * a.type.lane.size
    if is_number(count):
        fits = t.in_range(arithmetic.scalar(t, count), 0, bits - 1)
    else:
        operand(t, count, a.type)
        assert is_vector(count)
        masks = count.value.arguments if isinstance(count, Vector) else ()
        masked = masks and raw(count).code is op.AND and any(
            m.code is op.CONST and all(0 <= x < bits for x in m.numbers) for m in masks
        )  # fmt: skip
        lanes = [] if masked else [raw(lane(t, count, i)) for i in range(a.type.length)]
        fits = t.all(*(t.in_range(each, 0, bits - 1) for each in lanes))
    message = f"a lane's shift count must be in 0..{bits - 1}"
    check(t, fits, ValueError, message, f"the shift count may be outside 0..{bits - 1}")
    amounts = operand(t, count, a.type)
    if amounts.code is not op.CONST:
        amounts = t.apply(op.AND, amounts, t.splat(a.type, bits - 1))
    return vector(t.apply(arithmetic.IR_OPERATIONS[code], raw(a), amounts))


def compare(t: Tracer, code: Comparison, a: Lanes, b: Object) -> Object:
    type = a.type
    left, right = operand(t, a, type), operand(t, b, type)
    if code in (Comparison.GT, Comparison.LE):
        left, right = right, left
    mask = vector(t.apply(op.EQ if code in (Comparison.EQ, Comparison.NE) else op.LT, left, right))
    return (
        binary(t, Binary.XOR, mask, -1)
        if code in (Comparison.NE, Comparison.LE, Comparison.GE)
        else mask
    )


@caller(lambda x: isinstance(x, builtins.type) and issubclass(x, Vec) and x is not Vec)
def _make(t: Tracer, cls: builtins.type[Vec], arguments: list[Object], named: Keywords) -> Object:
    values = [*arguments, *named.values()]
    if len(values) > 1 or named.keys() - {"value"}:
        mistyped(t, f"{cls.__name__}() takes one argument")
    return t.each(values[0] if values else 0, lambda x: make(t, cls.type, x))


def _operator(name: str, run: Callable[[Tracer, Lanes, Object], Object]) -> None:
    def apply(t: Tracer, a: Lanes, b: Object, /) -> Object:
        if not (is_vector(b) or is_number(b := payload(b))):
            return NotImplemented
        if isinstance(a, Vec) and isinstance(b, Vec | int):
            return evaluate(t, lambda: vars(Vec)[name](a, b))
        return run(t, a, b)

    method(Vec, name, direct=True)(apply)


def _binary(code: Binary) -> Callable[[Tracer, Lanes, Object], Object]:
    return lambda t, a, b: binary(t, code, a, b)


def _comparison(code: Comparison) -> Callable[[Tracer, Lanes, Object], Object]:
    return lambda t, a, b: compare(t, code, a, b)


for _code in arithmetic.IR_OPERATIONS:
    _operator(f"__{_code.value}__", _binary(_code))
for _test in Comparison:
    _operator(f"__{_test.value}__", _comparison(_test))
_operator("__rsub__", lambda t, a, b: binary(t, Binary.SUB, b, a))


@method(Vec, "__neg__", direct=True)
def _negate(t: Tracer, x: Lanes, /) -> Object:
    return -x if isinstance(x, Vec) else binary(t, Binary.SUB, 0, x)


@method(Vec, "__invert__", direct=True)
def _invert(t: Tracer, x: Lanes, /) -> Object:
    return ~x if isinstance(x, Vec) else binary(t, Binary.XOR, x, -1)


@method(Vec, "__bool__", direct=True)
def _truth(t: Tracer, x: Lanes, /) -> NoReturn:
    mistyped(t, "a Vec has no truth value; use ct.select, any() or all()")


@method(Vec, "_lanes")
def _lanes(t: Tracer, x: Lanes, /) -> tuple[Object, ...]:
    return tuple(lane(t, x, i) for i in range(x.type.length))


def _item(t: Tracer, x: Lanes, i: Value) -> Object:
    if i.constant is not None and i.constant < x.type.length:
        return lane(t, x, i.constant)
    return sequences.item(t, _lanes(t, x), i)


@method(Vec, "__getitem__", direct=True)
def _get(t: Tracer, x: Lanes, index: Object, /) -> Object:
    return _item(t, x, spans.checked_index(t, index, constant(x.type.length)))


INDEXING[Vector] = INDEXING[Vec] = Indexing(lambda t, x: constant(x.type.length), _item)
