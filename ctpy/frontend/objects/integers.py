"""The methods of `int`, `bool` and the fixed types."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.frontend.model import arithmetic, operators
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.model.rules import caller, method
from ctpy.frontend.objects import modular_powers
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BOOL, Integer, boolean, is_number, kind_of, number
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import Choice, Keywords, Object, payload
from ctpy.ir import op
from ctpy.language.fixed import Fixed

_OPERATORS = [code for code in Binary if code is not Binary.MATMUL]


def _exact(t: Tracer, x: Object) -> Integer:
    """`int`'s own methods do not wrap."""
    return number(arithmetic.scalar(t, x))


def _binary(owner: type, code: Binary, reflected: bool) -> Callable[..., Object]:
    def run(t: Tracer, x: Integer, other: Object, modulus: Object = None, /) -> Object:
        if owner is Fixed and code is Binary.DIVMOD:  # which is written with operators
            if not is_number(other):
                t.refuse("`divmod` of a fixed type compiles only with a plain integer")
        elif owner is Fixed and is_number(other) and kind_of(other) == BOOL:
            other = _exact(t, other)  # as an operand on the left, it would make the result an int
        other = payload(other)
        if isinstance(other, Choice):
            return t.options(other, lambda option: run(t, x, option, modulus))
        if not is_number(other):
            return NotImplemented
        if owner is int:
            x, other = _exact(t, x), _exact(t, other)
        a, b = (other, x) if reflected else (x, other)
        if modulus is None:
            return arithmetic.binary(t, code, a, b)
        if code is not Binary.POW:
            t.decline("this operator takes one operand")
        if not is_number(payload(modulus)):
            t.refuse("the modulus of `pow` must be an integer")
        return modular_powers.power_modulo(t, a, b, modulus)

    return run


def _unary(owner: type, code: Unary) -> Callable[..., Object]:
    return lambda t, x, /: operators.unary(t, code, _exact(t, x) if owner is int else x)


def _comparison(code: Comparison) -> Callable[..., Object]:
    def run(t: Tracer, x: Integer, other: Object, /) -> Object:
        return operators.compare(t, code, x, other) if is_number(other) else NotImplemented

    return run


for _owner in (int, bool, Fixed):
    for _code in _OPERATORS:
        method(_owner, f"__{_code.value}__", direct=True)(_binary(_owner, _code, False))
        method(_owner, f"__r{_code.value}__", direct=True)(_binary(_owner, _code, True))
    for _unary_code in Unary:
        method(_owner, f"__{_unary_code.value}__")(_unary(_owner, _unary_code))
for _test in Comparison:
    method(int, f"__{_test.value}__", direct=True)(_comparison(_test))


@method(
    int,
    "__index__",
    "__int__",
    "__trunc__",
    "__floor__",
    "__ceil__",
    "conjugate",
    "real",
    "numerator",
)
def _itself(t: Tracer, x: Object, /) -> Integer:
    return _exact(t, x)


@method(int, "__bool__")
def _truth(t: Tracer, x: Integer, /) -> Integer:
    return boolean(operators.truth(t, x))


@method(int, "bit_length")
def _bit_length(t: Tracer, x: Integer, /) -> Integer:
    return number(t.apply(op.BIT_LENGTH, t.apply(op.ABS, arithmetic.scalar(t, x))))


@method(int, "bit_count")
def _bit_count(t: Tracer, x: Integer, /) -> Integer:
    return number(t.apply(op.BIT_COUNT, t.apply(op.ABS, arithmetic.scalar(t, x))))


@caller(lambda x: isinstance(x, type) and issubclass(x, Fixed) and x is not Fixed)
def _convert(t: Tracer, cls: type[Fixed], arguments: list[Object], named: Keywords) -> Object:
    values = [*arguments, *named.values()]
    if len(values) > 1 or named.keys() - {"value"}:
        mistyped(t, f"{cls.__name__}() takes one integer")
    return arithmetic.convert(t, values[0] if values else 0, cls)
