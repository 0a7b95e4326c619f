"""Enums. Their members are captured objects, and CPython runs `enum`'s own code on known ones."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable
from types import FunctionType, GeneratorType

from ctpy.frontend.model import arithmetic, captured, classes, iteration, known
from ctpy.frontend.model.rules import members, rule
from ctpy.frontend.objects import keys, sequences
from ctpy.frontend.objects.instances import CapturedInstance
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import is_number
from ctpy.frontend.state.raising import check, evaluate
from ctpy.frontend.state.values import MISSING, Object, class_of, describe, payload

_MOST_FLAGS = 256  # values of a run-time number, each of which becomes a member of its own
_HOOKS = ("_missing_", "_iter_member_", "_numeric_repr_")


def _real(t: Tracer, x: Object) -> object:
    if isinstance(x, CapturedInstance) and isinstance(x.original, enum.Enum):
        x = x.original
    elif not isinstance(x, enum.EnumType):
        return known.real(x)
    cls = x if isinstance(x, enum.EnumType) else type(x)
    return MISSING if any(classes.overrides(t, cls, name) for name in _HOOKS) else x


def _run(t: Tracer, function: FunctionType, given: list[object]) -> Object:
    result = evaluate(t, lambda: function(*given))
    if isinstance(result, GeneratorType):
        return iteration.over(t, tuple(captured.lift(t, each) for each in result))
    return captured.lift(t, result)


@rule(enum.EnumType.__call__)
def _by_value(t: Tracer, cls: enum.EnumType, value: Object, /) -> Object:
    if class_of(value) is cls:
        return value
    if _real(t, cls) is MISSING or classes.overrides(t, cls, "__eq__"):
        t.refuse(f"looking up a member of {cls.__name__} does not compile", "Use a dict.")
    if (key := _real(t, value)) is not MISSING:
        return captured.lift(t, evaluate(t, lambda: cls(key)))
    is_odd = any(classes.overrides(t, class_of(value), name) for name in ("__eq__", "__hash__"))
    if is_odd or (issubclass(cls, enum.Flag) and not is_number(value)):
        t.refuse(f"a member of {cls.__name__} cannot be looked up by a {describe(value)}")
    members: dict[object, object] = {x._value_: x for x in cls._member_map_.values()}
    if issubclass(cls, enum.Flag):
        fact = arithmetic.scalar(t, value).fact
        if not fact.bounded or fact.hi - fact.lo >= _MOST_FLAGS:
            t.refuse(f"this number may be more than {_MOST_FLAGS} different flags", "Mask it.")
        members = {}
        for each in filter(fact.admits, range(fact.lo, fact.hi + 1)):
            with contextlib.suppress(ValueError):
                members[each] = cls(each)
    found, place = keys.search(t, members, payload(value))
    check(t, found, ValueError, f"not a valid {cls.__name__}", f"this may not be a {cls.__name__}")
    return sequences.item(t, tuple(captured.lift(t, each) for each in members.values()), place())


def _method(function: FunctionType) -> Callable[..., Object]:
    def run(t: Tracer, /, *arguments: Object) -> Object:
        given = [_real(t, each) for each in arguments]
        if any(each is MISSING for each in given):
            return MISSING
        return _run(t, function, given)

    return run


_NAMES = "or and xor ror rand rxor invert bool len iter reversed contains getitem repr".split()
for _member in members(
    (enum.EnumType, enum.Enum, enum.Flag, enum.IntFlag), *(f"__{n}__" for n in _NAMES)
):
    if isinstance(_member, FunctionType):
        rule(_member)(_method(_member))
