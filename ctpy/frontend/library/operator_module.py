"""The `operator` module."""

from __future__ import annotations

import operator
from collections.abc import Callable

from ctpy.frontend.model import arithmetic, operators
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.model.rules import rule
from ctpy.frontend.state.numbers import boolean, number
from ctpy.frontend.state.values import MISSING, Object


def _binary(code: Binary, in_place: bool) -> Callable[..., Object]:
    return lambda t, a, b, /: operators.binary(t, code, a, b, in_place)


def _unary(code: Unary) -> Callable[..., Object]:
    return lambda t, x, /: operators.unary(t, code, x)


def _comparison(code: Comparison) -> Callable[..., Object]:
    return lambda t, a, b, /: operators.compare(t, code, a, b)


_RULES: dict[str, Callable[..., Object]] = {
    **{f"__{code.value}__": _binary(code, False) for code in Binary if code is not Binary.DIVMOD},
    **{f"__i{code.value}__": _binary(code, True) for code in Binary if code is not Binary.DIVMOD},
    **{code.value: _unary(code) for code in Unary},
    **{code.value: _comparison(code) for code in Comparison},
    "inv": _unary(Unary.INVERT),
    "index": lambda t, x, /: number(arithmetic.scalar(t, x)),
    "truth": lambda t, x, /: boolean(operators.truth(t, x)),
    "not_": lambda t, x, /: boolean(t.negate(operators.truth(t, x))),
    "is_": lambda t, a, b, /: boolean(operators.same(t, a, b)),
    "is_not": lambda t, a, b, /: boolean(t.negate(operators.same(t, a, b))),
    "contains": lambda t, container, x, /: boolean(operators.contains(t, container, x)),
    "getitem": lambda t, x, index, /: operators.get_item(t, x, index),
    "setitem": lambda t, x, index, value, /: operators.put_item(t, x, index, value),
    "delitem": lambda t, x, index, /: operators.put_item(t, x, index, MISSING),
}
for _name, _run in _RULES.items():
    rule(getattr(operator, _name), direct=True, splits=0)(_run)
