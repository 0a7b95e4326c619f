"""What storing a value makes of it."""

from __future__ import annotations

from ctpy.frontend.model import arithmetic, operators
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, Vector, boolean, kind_for, number
from ctpy.frontend.state.raising import check, mistyped
from ctpy.frontend.state.values import Object, describe
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.builder import Operand
from ctpy.language.annotations import spell
from ctpy.language.fixed import Fixed
from ctpy.language.types import IntType, VecType
from ctpy.language.vec import Vec


def in_range(t: Tracer, x: Object, type: IntType, what: str) -> Object:
    value = arithmetic.scalar(t, x, what)
    bounds = "range(0, 256)" if type == BYTE else spell(type)
    fits = t.in_range(value, type.lo, type.hi)
    check(t, fits, ValueError, f"{what} must be in {bounds}", f"{what} may be outside {bounds}")
    if not value.fact.within(type.lo, type.hi):
        value = t.apply(op.FIT, value, attribute=Bounds(type.lo, type.hi))
    return number(value, kind_for(type.python))


def stored(t: Tracer, x: Object, type: IntType | VecType, what: str = "") -> Object:
    """What a store or a result makes of a value: a fixed type wraps, an exact one is checked."""
    if isinstance(type, VecType):
        if not isinstance(x, Vec | Vector) or x.type != type:
            mistyped(t, f"{what or 'the item'} must be a {spell(type)}, not {describe(x)}")
        return x
    if type.python is bool:
        return boolean(operators.truth(t, x))
    if issubclass(type.python, Fixed):
        return arithmetic.convert(t, x, type.python)
    return in_range(t, x, type, what or ("a byte" if type == BYTE else "the item"))


def require_length(t: Tracer, actual: Operand, wanted: Operand | None, what: str) -> None:
    if wanted is not None:
        message = f"{what} has the wrong length"
        check(t, t.eq(actual, wanted), ValueError, message, f"{what} may have the wrong length")
