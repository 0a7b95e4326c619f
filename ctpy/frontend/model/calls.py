"""Calls anything that can be called, and binds what a class holds to an instance."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    MethodType,
    WrapperDescriptorType,
)
from typing import NoReturn, cast

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.model import captured, classes, known
from ctpy.frontend.model.rules import CALLERS, EVERY, OWN_METHODS, RULES, Rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.outside import Member
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Broken,
    Choice,
    Keywords,
    Marker,
    Object,
    Record,
    Traced,
    class_of,
    describe,
    payload,
)
from ctpy.language.stand_ins import stand_in_for
from ctpy.runtime.captures import is_library

_IMPURE = frozenset({
    "datetime", "io", "logging", "os", "pathlib", "posix", "random", "secrets", "socket",
    "subprocess", "sys", "threading", "time", "uuid", "warnings",
})  # fmt: skip
_UNSETTLED = (Choice, Broken)


@dataclass(frozen=True, eq=False)
class Method(Record):
    """A function with its first argument."""

    function: Object
    receiver: Object
    dynamic = ("function", "receiver")

    def python_class(self) -> type:
        return BuiltinFunctionType if classes.is_built_in(self.function) else MethodType

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        return call(t, self.function, [self.receiver, *arguments], named)


def call(
    t: Tracer, function: Object, arguments: list[Object], named: Keywords | None = None
) -> Object:
    named = named or {}
    if isinstance(function, _UNSETTLED):
        return t.options(function, lambda option: call(t, option, arguments, named))
    if isinstance(function, Traced):
        if not classes.lookup(t, function.python_class(), "__call__"):
            classes.lacks(t, function, f"'{function.describe()}' object is not callable")
        return function.call(t, arguments, named)
    if not callable(function):
        mistyped(t, f"'{describe(function)}' object is not callable")
    built_in = not isinstance(function, FunctionType) and (
        classes.is_built_in(function) or known.is_pure(function)
    )
    if built_in or function in RULES or _stand_in(function):
        return _built_in(t, function, arguments, named)
    return follow(t, function, arguments, named)


def follow(t: Tracer, function: object, arguments: list[Object], named: Keywords) -> Object:
    if not _is_impure(function):
        for recognises, run in CALLERS:
            if recognises(function):
                return run(t, function, arguments, named)
    _refuse(t, function, [])


def _module_of(function: object) -> str:
    return str(getattr(getattr(function, "__objclass__", function), "__module__", None))


def _is_impure(function: object) -> bool:
    module = _module_of(function)
    return module.partition(".")[0].lstrip("_") in _IMPURE and is_library(module)


def _stand_in(function: object) -> Callable[..., object] | None:
    return stand_in_for(function, _module_of(function))


def _refuse(t: Tracer, function: object, arguments: list[Object]) -> NoReturn:
    name, module = getattr(function, "__name__", describe(function)), _module_of(function)
    if name in ("urandom", "token_bytes") or module.lstrip("_") in ("random", "secrets"):
        t.refuse(f"`{name}` does not compile, since it is not pure", "Use ct.random_bytes(n).")
    if classes.is_built_in(function) and arguments:
        kinds = " and ".join(
            map(describe, arguments[:2] if name.startswith("__") else arguments[:1])
        )
        if "truediv" in name or function.__objclass__ is float:
            t.refuse("floats compile only where they are known when compiling", "Use // to divide.")
        t.refuse(
            f"`{name}` of {kinds} does not compile here", "Write it out with loops and arithmetic."
        )
    if known.is_pure(function):
        problem = f"`{name}` compiles only for values that are known when compiling"
        t.refuse(problem, "Write it out with loops and arithmetic.")
    t.refuse(f"`{name}` does not compile: it is not part of the language, or is not pure")


def _unwrapped(function: object, arguments: list[Object]) -> list[Object]:
    """C code sees through a subclass to its base: in `self`, and in an operator's operand."""
    if not classes.is_built_in(function) or function.__objclass__ not in known.DATA:
        return arguments
    operator = isinstance(function, WrapperDescriptorType) and function.__name__ in _OPERANDS
    return [*map(payload, arguments[: 1 + operator]), *arguments[1 + operator :]]


_OPERANDS = frozenset(
    f"__{side}{name}__"
    for side in ("", "r")
    for name in "add sub mul floordiv truediv divmod pow lshift rshift and or xor".split()
) | {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__rmod__"}


def _built_in(t: Tracer, function: object, arguments: list[Object], named: Keywords) -> Object:
    arguments, found = _unwrapped(function, arguments), RULES.get(function)
    is_method = arguments and classes.is_built_in(function)
    if is_method and type(arguments[0]) in OWN_METHODS:
        name = cast(WrapperDescriptorType, function).__name__
        found = OWN_METHODS[type(arguments[0])].get(name) or _refuse(t, function, arguments)
    how = found or Rule(call, splits=EVERY if known.is_pure(function) else 0)
    for at, x in [
        *enumerate(arguments[: how.splits]),
        *(named.items() if how.splits == EVERY else ()),
    ]:
        if isinstance(x, Traced) and (isinstance(x, _UNSETTLED) or not how.lazy):
            made = x if isinstance(x, _UNSETTLED) else x.resolved(t)
            if made is not x or isinstance(x, _UNSETTLED):
                return t.options(made, functools.partial(_again, t, function, arguments, named, at))
    if is_method and not isinstance(function, ClassMethodDescriptorType):
        owner = cast(WrapperDescriptorType, function).__objclass__
        if not isinstance(arguments[0], _UNSETTLED) and not issubclass(
            class_of(arguments[0]), owner
        ):
            mistyped(
                t, f"this method of {owner.__name__} does not apply to {describe(arguments[0])}"
            )
    if found and found.direct:
        try:
            return _apply(t, found, arguments, named)
        except UnsupportedError as error:
            if error.reason is not Reason.DECLINED:
                raise
            if not isinstance(result := _ask_python(t, function, arguments, named), Marker):
                return result
            raise error.because(None) from None
    result = _ask_python(t, function, arguments, named)
    if not isinstance(result, Marker):
        return result
    if found and (answer := _settled(t, found, arguments, named)) is not MISSING:
        return answer
    if how.lazy:
        arguments = [x.resolved(t) if isinstance(x, Traced) else x for x in arguments]
    if isinstance(function, ClassMethodDescriptorType) and arguments[0] is function.__objclass__:
        stand_in, arguments = (
            stand_in_for(getattr(arguments[0], function.__name__), "builtins"),
            arguments[1:],
        )
    else:
        stand_in = _stand_in(function)
    if found and not stand_in and isinstance(function, FunctionType):
        return follow(t, function, arguments, named)
    if not stand_in or result is _UNCHECKED:  # a stand-in leaves its types to CPython
        _refuse(t, function, arguments)
    return call(t, stand_in, arguments, named)


def _again(
    t: Tracer, function: object, arguments: list[Object], named: Keywords, at: int | str, x: Object
) -> Object:
    if isinstance(at, str):
        return _built_in(t, function, arguments, named | {at: x})
    return _built_in(t, function, [*arguments[:at], x, *arguments[at + 1 :]], named)


_CHECKED, _UNCHECKED = Marker("the types are right"), Marker("the types may be wrong")


def _ask_python(t: Tracer, function: object, arguments: list[Object], named: Keywords) -> Object:
    """The answer, or else one of the two markers."""
    if not known.is_pure(function):
        return _CHECKED
    result = known.answer(t, function, arguments, named)
    if result is not MISSING:
        return result
    result = known.check_types(t, function, arguments, named)
    return _UNCHECKED if result is MISSING else _CHECKED if result is None else result


def _settled(t: Tracer, found: Rule, arguments: list[Object], named: Keywords) -> Object:
    """Apply a rule that CPython has no more to say about."""
    try:
        return _apply(t, found, arguments, named)
    except UnsupportedError as error:
        raise error.because(None) if error.reason is Reason.DECLINED else error from None


def _apply(t: Tracer, found: Rule, arguments: list[Object], named: Keywords) -> Object:
    try:
        return found.run(t, *arguments, **named)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
    t.decline("these arguments do not fit this function, or are not supported for it")


def bind(t: Tracer, member: object, instance: Object, cls: type) -> Object:
    """What a member of `cls` gives when it is read: its `__get__`. The instance may be MISSING."""
    if classes.is_method(member):
        return member if instance is MISSING else Method(member, instance)
    kind = type(member)
    if kind is ClassMethodDescriptorType:
        return Method(member, cls)
    if isinstance(member, staticmethod | classmethod) and kind.__module__ == "builtins":
        function = captured.lift(t, member.__func__)
        return function if kind is staticmethod else Method(function, cls)
    getter = classes.lookup(t, class_of(member), "__get__")
    if getter is None:
        return captured.lift(t, member)
    if getter.value in RULES:  # which takes the real descriptor
        return member if instance is MISSING else RULES[getter.value].run(t, member, instance, cls)
    owner = None if instance is MISSING else instance
    return call(t, getter.value, [captured.lift(t, member), owner, cls])


def call_member(t: Tracer, member: Member, x: Object, *arguments: Object) -> Object:
    """Call what `lookup` found in the class of `x`."""
    if classes.is_method(member.value):
        return call(t, member.value, [x, *arguments])
    cls = classes.common_class(x) or object
    return call(t, bind(t, member.value, x, cls), list(arguments))


def dispatch(t: Tracer, x: Object, action: Callable[[Object, type], Object]) -> Object:
    """Apply `action` to a value and its class. A `Choice` is split only if its classes differ."""
    if not isinstance(x, _UNSETTLED):
        return action(x, class_of(x))
    x = t.possible(x)
    if cls := classes.common_class(x):
        return action(x, cls)
    return t.options(x, lambda option: action(option, class_of(option)))


def special(t: Tracer, x: Object, name: str, *arguments: Object, lacking: str) -> Object:
    """Call a special method. `lacking` is the TypeError for a class without it, which is `{}`."""

    def run(x: Object, cls: type) -> Object:
        member = classes.lookup(t, cls, name)
        if member is None or member.value is None:
            classes.lacks(t, x, lacking.format(describe(x)))
        return call_member(t, member, x, *arguments)

    return dispatch(t, x, run)
