"""Operators on numbers: exact in the IR, then wrapped where a fixed type asks for it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from ctpy.frontend.model import calls
from ctpy.frontend.plain import powers
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import (
    BOOL,
    Kind,
    Number,
    Vector,
    describe,
    is_number,
    kind_of,
    number,
    raw,
    vector,
)
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.language.fixed import Fixed, widest
from ctpy.language.vec import Vec
from ctpy.limits import enforce

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "pow": operator.pow,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "truediv": operator.truediv,
    "matmul": operator.matmul,
}
IR_OPERATIONS = {
    "add": op.ADD, "sub": op.SUB, "mul": op.MUL, "div": op.DIV, "mod": op.MOD, "and": op.AND,
    "or": op.OR, "xor": op.XOR, "shl": op.SHL, "shr": op.SHR,
}  # fmt: skip
_MODULAR = frozenset(
    {"add", "sub", "mul", "and", "or", "xor", "shl"}
)  # low bits need only low bits
_MASK_IT = "Mask the value, or use pow(x, e, m)."


def scalar(t: Tracer, x: Any, what: str = "this") -> Value:
    """The exact value of a number."""
    if not is_number(x):
        return raw(t.each(x, lambda option: _require_number(t, option, what)))
    if isinstance(x, Number) and x.kind.loose:
        types = [c.type for c in x.kind.fixed]
        t.prove(
            t.in_range(x.value, max(each.lo for each in types), min(each.hi for each in types)),
            f"this value is {describe(x)}, depending on the path, so it wraps on some paths only",
            f"Give it one type on every path, as in {x.kind.fixed[0].__name__}(0).",
        )
    return raw(x)


def _require_number(t: Tracer, x: Any, what: str) -> Any:
    if not is_number(x):
        t.mistyped(f"{what} must be an integer, not {describe(x)}")
    return number(scalar(t, x))


def known(t: Tracer, x: Any, what: str) -> int:
    """An integer that has to be known when compiling."""
    value = t.settled(scalar(t, x, what)).constant
    if value is None:
        t.refuse(f"{what} must be known when compiling", "Use a constant, or a ct.Const parameter.")
    return value


def wrap(t: Tracer, value: Value, python: type) -> Value:
    if not issubclass(python, Fixed):
        return value
    if python.signed:
        return t.apply(op.SIGNED, value, attribute=python.bits)
    return t.low(value, python.bits)


def convert(t: Tracer, x: Any, python: type[Fixed]) -> Any:
    """`u32(x)`."""
    sure = isinstance(x, Number) and x.kind.loose and python.bits <= _sure_bits(x.kind)
    return number(wrap(t, raw(x) if sure else scalar(t, x), python), Kind(frozenset({python})))


def _sure_bits(kind: Kind) -> int:
    return min(c.bits for c in kind.fixed)


@functools.cache
def _result_kind(code: str, left: Kind, right: Kind) -> Kind:
    def result(a: type[int], b: type[int]) -> type:
        if a is bool:
            return bool if b is bool and code in ("and", "or", "xor") else int
        if code in ("shl", "shr"):
            return a
        return widest(a, b) if issubclass(a, Fixed) or issubclass(b, Fixed) else int

    classes = frozenset(result(a, b) for a in left.classes for b in right.classes)
    return Kind(classes, len(classes) > 1 and any(issubclass(c, Fixed) for c in classes))


def _finish(t: Tracer, value: Value, kind: Kind) -> Any:
    if kind.only:
        return number(wrap(t, value, kind.only), kind)
    if kind.loose and all(value.fact.within(c.type.lo, c.type.hi) for c in kind.fixed):
        kind = Kind(kind.classes)
    return Number(value, kind)


def binary(t: Tracer, code: str, a: int | Number, b: int | Number) -> Any:
    if code in ("truediv", "matmul"):
        t.refuse("only integer arithmetic compiles", "Use // to divide.")
    try:
        kind = _result_kind(code, kind_of(a), kind_of(b))
    except TypeError as error:
        t.refuse(str(error))
    if code == "pow":
        return power(t, a, b, kind)

    def value(x: int | Number, modular: bool) -> Value:
        if isinstance(x, Number) and x.kind.loose and modular:
            bits = _sure_bits(x.kind)
            if kind.classes == x.kind.classes or (
                kind.only and kind.fixed and _sure_bits(kind) <= bits
            ):
                return x.value
        return scalar(t, x)

    left, right = value(a, code in _MODULAR), value(b, code in _MODULAR and code != "shl")
    if code in ("div", "mod"):
        t.check(
            t.ne(right, 0),
            ZeroDivisionError,
            "integer division or modulo by zero",
            "the divisor may be zero",
        )
    elif code in ("shl", "shr"):
        t.check(
            t.le(0, right), ValueError, "negative shift count", "the shift count may be negative"
        )
        if left.fact.bits > 64 or (code == "shl" and not kind.fixed and right.fact.hi > 64):
            loops.prefer_known(t, right)
        if code == "shl" and kind.only and kind.fixed:
            right = t.apply(op.MIN, right, kind.fixed[0].bits)
        elif code == "shl" and right.constant is not None and left.constant != 0:
            enforce("integer width", right.constant, t.position, _MASK_IT)
    return _finish(t, t.apply(IR_OPERATIONS[code], left, right), kind)


def unary(t: Tracer, code: str, x: Number) -> Any:
    kind = Kind(frozenset(int if c is bool else c for c in x.kind.classes))
    kind = Kind(kind.classes, not kind.only and bool(kind.fixed))
    if code == "abs":
        return _finish(t, t.apply(op.ABS, scalar(t, x)), kind)
    value = {"neg": lambda: t.sub(0, x.value), "invert": lambda: t.apply(op.XOR, x.value, -1)}
    return _finish(t, value[code]() if code in value else x.value, kind)


def compare(t: Tracer, code: str, a: Value, b: Value) -> Value:
    """`code` is eq, ne, lt, le, gt or ge."""
    if code in ("gt", "ge"):
        code, a, b = "l" + code[1], b, a
    result: Value = getattr(t, code)(a, b)
    return result


def boolean(value: Value) -> Any:
    return number(value, BOOL)


def choose(t: Tracer, condition: Value, a: Any, b: Any) -> Any:
    """`a if condition else b`, with both already evaluated."""
    condition = t.settled(condition)
    if condition.constant is None and is_number(a) and is_number(b):
        return number(t.select(condition, raw(a), raw(b)), kind_of(a).join(kind_of(b)))
    if isinstance(a, Vec | Vector) and isinstance(b, Vec | Vector) and a.type == b.type:
        return vector(t.select(condition, raw(a), raw(b)))
    return t.fork(condition, lambda: a, lambda: b)


def power(t: Tracer, base: int | Number, exponent: int | Number, kind: Kind) -> Any:
    x, e = scalar(t, base), scalar(t, exponent)
    if kind.only and kind.fixed:
        problem = "the exponent may be negative"
        t.check(t.le(0, e), ValueError, "a fixed type has no negative powers", problem)
        if e.constant is None or e.constant > 16:
            modulus = 1 << kind.fixed[0].bits
            result = calls.call(t, powers.power_modulo, [number(x), number(e), modulus])
            return _finish(t, raw(result), kind)
    else:
        t.prove(
            t.le(0, e), "the exponent may be negative, which gives a float", "Use a Range for it."
        )
    if x.constant is not None and x.constant > 1 and x.constant.bit_count() == 1:
        return _finish(
            t, raw(binary(t, "shl", 1, number(t.mul(e, x.constant.bit_length() - 1)))), kind
        )
    if e.constant is None:
        return _finish(t, raw(calls.call(t, powers.power, [number(x), number(e)])), kind)
    enforce("integer width", e.constant, t.position, _MASK_IT)
    product = constant(1)
    for bit in f"{e.constant:b}":
        product = t.mul(product, product)
        product = t.mul(product, x) if bit == "1" else product
    return _finish(t, product, kind)
