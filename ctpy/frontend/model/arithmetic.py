"""Operators on numbers: exact in the IR, then wrapped where a fixed type asks for it."""

from __future__ import annotations

import functools
import operator
import sys

from ctpy.frontend.model import calls
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.plain import powers
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import (
    MIXED,
    Integer,
    Kind,
    Number,
    Vector,
    bool_tag,
    is_number,
    kind_of,
    number,
    raw,
    vector,
)
from ctpy.frontend.state.raising import check, evaluate, literal, mistyped, prove
from ctpy.frontend.state.values import Object, class_of, describe, payload
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.language.fixed import Fixed, widest
from ctpy.language.vec import Vec
from ctpy.limits import enforce

IR_OPERATIONS = {
    Binary.ADD: op.ADD, Binary.SUB: op.SUB, Binary.MUL: op.MUL, Binary.DIV: op.DIV,
    Binary.MOD: op.MOD, Binary.AND: op.AND, Binary.OR: op.OR, Binary.XOR: op.XOR,
    Binary.SHL: op.SHL, Binary.SHR: op.SHR,
}  # fmt: skip
# The low bits of these need only the low bits of their operands.
_MODULAR = frozenset(IR_OPERATIONS) - {Binary.DIV, Binary.MOD, Binary.SHR}
_GROWING = frozenset({Binary.SHL, Binary.POW, Binary.MUL})
_DIVIDING, _SHIFTING = (Binary.DIV, Binary.MOD), (Binary.SHL, Binary.SHR)
_MASK_IT = "Mask the value, or use pow(x, e, m)."


def scalar(t: Tracer, x: Object, what: str = "this") -> Value:
    """The exact value of a number."""
    if type(x) is int:
        return constant(x)
    if not is_number(x):
        return raw(t.each(x, lambda option: _require_number(t, option, what)))
    if isinstance(x, Number) and x.kind.loose:
        types = [c.type for c in x.kind.fixed]
        prove(
            t,
            t.in_range(x.value, max(each.lo for each in types), min(each.hi for each in types)),
            f"this value is {describe(x)}, depending on the path, so it wraps on some paths only",
            f"Give it one type on every path, as in {x.kind.fixed[0].__name__}(0).",
        )
    return raw(x)


def _require_number(t: Tracer, x: Object, what: str) -> Object:
    if issubclass(class_of(x), int):
        return number(scalar(t, payload(x)))
    index = calls.special(t, x, "__index__", lacking=literal(what) + " must be an integer, not {}")
    return t.options(index, lambda each: _require_index(t, each))


def _require_index(t: Tracer, x: Object) -> Object:
    if not issubclass(class_of(x), int):
        mistyped(t, f"__index__ returned non-int (type {describe(x)})")
    return number(scalar(t, x))


def known(t: Tracer, x: Object, what: str) -> int:
    """An integer that has to be known when compiling."""
    value = x if type(x) is int else t.settled(scalar(t, x, what)).constant
    if value is None:
        t.refuse(f"{what} must be known when compiling", "Use a constant, or a ct.Const parameter.")
    return value


def size(t: Tracer, x: Object, what: str, error: type[Exception] = OverflowError) -> Value:
    """An integer that C takes as a `Py_ssize_t`."""
    value = t.settled(scalar(t, x, what))
    fits = t.in_range(value, -sys.maxsize - 1, sys.maxsize)
    check(t, fits, error, f"{what} is too large", f"{what} may not fit 64 bits")
    return value


def wrap(t: Tracer, value: Value, python: type) -> Value:
    if not issubclass(python, Fixed):
        return value
    if python.signed:
        return t.apply(op.SIGNED, value, attribute=python.bits)
    return t.low(value, python.bits)


def convert(t: Tracer, x: Object, python: type[Fixed]) -> Integer:
    """`u32(x)`."""
    sure = isinstance(x, Number) and x.kind.loose and python.bits <= _sure_bits(x.kind)
    return number(wrap(t, raw(x) if sure else scalar(t, x), python), Kind(frozenset({python})))


def _sure_bits(kind: Kind) -> int:
    return min(c.bits for c in kind.fixed)


@functools.cache
def _result_kind(code: Binary, left: Kind, right: Kind) -> Kind:
    def result(a: type[int], b: type[int]) -> type:
        if a is bool:
            return bool if b is bool and code in (Binary.AND, Binary.OR, Binary.XOR) else int
        if code in (Binary.SHL, Binary.SHR):
            return a
        return widest(a, b) if issubclass(a, Fixed) or issubclass(b, Fixed) else int

    classes = frozenset(result(a, b) for a in left.classes for b in right.classes)
    return Kind(classes, len(classes) > 1 and any(issubclass(c, Fixed) for c in classes))


def _finish(t: Tracer, value: Value, kind: Kind) -> Integer:
    if python := kind.only:
        return number(wrap(t, value, python), kind)
    if kind.loose and all(value.fact.within(c.type.lo, c.type.hi) for c in kind.fixed):
        kind = Kind(kind.classes)
    return Number(value, kind)


def binary(t: Tracer, code: Binary, a: int | Number, b: int | Number) -> Object:
    if isinstance(a, int) and isinstance(b, int):
        if code in _GROWING:
            _limit_size(t, code, a, b)
        return evaluate(t, lambda: code.function(a, b))
    if code is Binary.DIVMOD:
        return binary(t, Binary.DIV, a, b), binary(t, Binary.MOD, a, b)
    if code is Binary.TRUEDIV:
        t.refuse("only integer arithmetic compiles", "Use // to divide.")
    try:
        kind = _result_kind(code, kind_of(a), kind_of(b))
    except TypeError as error:
        t.refuse(str(error))
    if code is Binary.POW:
        return power(t, a, b, kind)

    def value(x: int | Number, modular: bool) -> Value:
        if isinstance(x, Number) and x.kind.loose and modular:
            bits = _sure_bits(x.kind)
            if kind.classes == x.kind.classes or (
                kind.only and kind.fixed and _sure_bits(kind) <= bits
            ):
                return x.value
        return t.settled(scalar(t, x))

    left, right = value(a, code in _MODULAR), value(b, code in _MODULAR and code is not Binary.SHL)
    if code in _DIVIDING:
        check(
            t,
            t.ne(right, 0),
            ZeroDivisionError,
            "integer division or modulo by zero",
            "the divisor may be zero",
        )
    elif code in _SHIFTING:
        check(
            t, t.le(0, right), ValueError, "negative shift count", "the shift count may be negative"
        )
        if left.fact.bits > 64 or (code is Binary.SHL and not kind.fixed and right.fact.hi > 64):
            loops.prefer_known(t, right)
        if code is Binary.SHL and kind.only and kind.fixed:
            right = t.apply(op.MIN, right, kind.fixed[0].bits)
        elif code is Binary.SHL and right.constant is not None and left.constant != 0:
            enforce("integer width", right.constant, t.position, _MASK_IT)
    result = t.apply(IR_OPERATIONS[code], left, right)
    if kind == MIXED and (first := bool_tag(a)) and (second := bool_tag(b)):
        return Number(result, kind, t.all(first, second))
    return _finish(t, result, kind)


def _limit_size(t: Tracer, code: Binary, a: int, b: int) -> None:
    if isinstance(a, Fixed) or (isinstance(b, Fixed) and code is not Binary.SHL) or not a:
        return
    top = a.bit_length() - 1
    sizes = {
        Binary.SHL: top + int(b),
        Binary.POW: top * int(b),
        Binary.MUL: top + b.bit_length(),
    }
    enforce("integer width", sizes[code], t.position, _MASK_IT)


def known_unary(code: Unary, x: int) -> Object:
    return getattr(operator, code.value)(int(x) if type(x) is bool else x)


def unary(t: Tracer, code: Unary, x: Number) -> Object:
    kind = Kind(frozenset(int if c is bool else c for c in x.kind.classes))
    kind = Kind(kind.classes, not kind.only and bool(kind.fixed))
    if code is Unary.ABS:
        return _finish(t, t.apply(op.ABS, scalar(t, x)), kind)
    value = {
        Unary.NEG: lambda: t.sub(0, x.value),
        Unary.INVERT: lambda: t.apply(op.XOR, x.value, -1),
    }
    return _finish(t, value[code]() if code in value else x.value, kind)


def compare(t: Tracer, code: Comparison, a: Value, b: Value) -> Value:
    if code in (Comparison.GT, Comparison.GE):
        code, a, b = code.reflected, b, a
    result: Value = getattr(t, code.value)(a, b)
    return result


def choose(t: Tracer, condition: Value, a: Object, b: Object) -> Object:
    """`a if condition else b`, with both already evaluated."""
    condition = t.settled(condition)
    if condition.constant is None and is_number(a) and is_number(b):
        chosen, kind = t.select(condition, raw(a), raw(b)), kind_of(a).join(kind_of(b))
        if kind == MIXED and (left := bool_tag(a)) and (right := bool_tag(b)):
            return Number(chosen, kind, t.select(condition, left, right))
        return number(chosen, kind)
    if isinstance(a, Vec | Vector) and isinstance(b, Vec | Vector) and a.type == b.type:
        return vector(t.select(condition, raw(a), raw(b)))
    return t.fork(condition, lambda: a, lambda: b)


def power(t: Tracer, base: int | Number, exponent: int | Number, kind: Kind) -> Integer:
    x, e = scalar(t, base), scalar(t, exponent)
    if kind.only and kind.fixed:
        problem = "the exponent may be negative"
        check(t, t.le(0, e), ValueError, "a fixed type has no negative powers", problem)
        if e.constant is None or e.constant > 16:
            modulus = 1 << kind.fixed[0].bits
            result = calls.call(t, powers.power_modulo, [number(x), number(e), modulus])
            return _finish(t, raw(result), kind)
    else:
        prove(
            t,
            t.le(0, e),
            "the exponent may be negative, which gives a float",
            "Use a Range for it.",
        )
    if x.constant is not None and x.constant > 1 and x.constant.bit_count() == 1:
        return _finish(
            t, raw(binary(t, Binary.SHL, 1, number(t.mul(e, x.constant.bit_length() - 1)))), kind
        )
    if e.constant is None:
        return _finish(t, raw(calls.call(t, powers.power, [number(x), number(e)])), kind)
    enforce("integer width", e.constant, t.position, _MASK_IT)
    product = constant(1)
    for bit in f"{e.constant:b}":
        product = t.mul(product, product)
        product = t.mul(product, x) if bit == "1" else product
    return _finish(t, product, kind)
