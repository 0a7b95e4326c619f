"""Calls anything that can be called, and binds what a class holds to an instance."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import NoReturn

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.model import captured, classes, known
from ctpy.frontend.model.codes import Binary, Comparison
from ctpy.frontend.model.rules import CALLERS, EVERY, OWN_METHODS, RULES, Rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.outside import Member
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.rejecting import reject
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
    resolved,
)
from ctpy.language.stand_ins import stand_in_for
from ctpy.runtime.captures import is_library

_IMPURE = frozenset({
    "datetime", "io", "logging", "os", "pathlib", "posix", "random", "secrets", "socket",
    "subprocess", "sys", "threading", "time", "uuid", "warnings",
})  # fmt: skip
_UNSETTLED = (Choice, Broken)
_CHECKED, _UNCHECKED = Marker("the types are right"), Marker("the types may be wrong")
_BENEATH_ORDER = {
    vars(dict)[name]
    for name in vars(dict).keys() & vars(OrderedDict).keys()
    if callable(vars(dict)[name])
}
# Their result may hold the very instance of a subclass that they were given.
_GIVE_SELF = {vars(cls)[name] for cls in (str, bytes) for name in ("partition", "rpartition")}
_IN_PLACE = frozenset(f"__i{code.value}__" for code in Binary)
# What `%` formats is no operand, and keeps its class.
_OPERATORS = frozenset(
    [f"__{side}{code.value}__" for side in ("", "r") for code in Binary]
    + [f"__{code.value}__" for code in Comparison]
) - {"__mod__"}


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
    if isinstance(function, Traced):
        if isinstance(function, _UNSETTLED):
            return t.options(function, lambda option: call(t, option, arguments, named))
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
    known_callers = t.outside.callers
    if id(function) not in known_callers:
        run = next((run for recognises, run in CALLERS if recognises(function)), None)
        if run is None or _is_impure(function):
            _refuse(t, function, [])
        known_callers[id(function)] = function, run
    return known_callers[id(function)][1](t, function, arguments, named)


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
        reject(t, f"`{name}` does not compile, since it is not pure", "Use ct.random_bytes(n).")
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
    reject(t, f"`{name}` does not compile: it is not part of the language, or is not pure")


def _unwrapped(function: object, arguments: list[Object]) -> list[Object]:
    """C code sees through a subclass to its base: in `self`, and in an operator's operand."""
    if not classes.is_built_in(function) or function.__objclass__ not in known.DATA:
        return arguments
    count = 2 if function.__name__ in _OPERATORS else 1
    return [*map(payload, arguments[:count]), *arguments[count:]]


def _rule_for(t: Tracer, function: object, arguments: list[Object]) -> Rule | None:
    if arguments and type(arguments[0]) in OWN_METHODS and classes.is_built_in(function):
        own = OWN_METHODS[type(arguments[0])]
        return own.get(function.__name__) or _refuse(t, function, arguments)
    return RULES.get(function)


def _built_in(t: Tracer, function: object, given: list[Object], named: Keywords) -> Object:
    """Call what has no source to trace, or has a rule or a stand-in in place of it."""
    if given and function in _BENEATH_ORDER and issubclass(class_of(given[0]), OrderedDict):
        t.refuse("this changes an OrderedDict behind its back")
    arguments = _unwrapped(function, given)
    if function in _GIVE_SELF and given and arguments[0] is not given[0]:
        t.refuse(f"this method does not compile for a {describe(given[0])}", "Convert it first.")
    found = _rule_for(t, function, arguments)
    splits = found.splits if found else EVERY if known.is_pure(function) else 0
    places = [*enumerate(arguments[:splits]), *(named.items() if splits == EVERY else ())]
    for at, x in places:
        if not isinstance(x, Traced):
            continue
        made = x if found and found.lazy else x.resolved(t)
        if made is not x or isinstance(x, _UNSETTLED):
            return t.options(made, functools.partial(_again, t, function, arguments, named, at))
    _require_receiver(t, function, arguments)
    if found and found.direct:
        result = _rule_first(t, function, found, arguments, named)
    else:
        result = _python_first(t, function, found, arguments, named)
    # An operator that works in place gives the object itself, and not what is beneath it.
    return given[0] if given and result is arguments[0] and _is_in_place(function) else result


def _is_in_place(function: object) -> bool:
    return classes.is_built_in(function) and function.__name__ in _IN_PLACE


def _require_receiver(t: Tracer, function: object, arguments: list[Object]) -> None:
    if arguments and isinstance(function, (WrapperDescriptorType, MethodDescriptorType)):
        owner, x = function.__objclass__, arguments[0]
        if not isinstance(x, _UNSETTLED) and not issubclass(class_of(x), owner):
            mistyped(t, f"this method of {owner.__name__} does not apply to {describe(x)}")


def _rule_first(
    t: Tracer, function: object, found: Rule, arguments: list[Object], named: Keywords
) -> Object:
    try:
        return _apply(t, found, arguments, named)
    except UnsupportedError as error:
        if error.reason is not Reason.DECLINED:
            raise
        result = _ask_python(t, function, arguments, named)
        if isinstance(result, Marker):
            raise error.because(None) from None
        return result


def _python_first(
    t: Tracer, function: object, found: Rule | None, arguments: list[Object], named: Keywords
) -> Object:
    verdict = _ask_python(t, function, arguments, named)
    if not isinstance(verdict, Marker):
        return verdict
    if found:
        if (result := _settled(t, found, arguments, named)) is not MISSING:
            return result
        arguments = [resolved(t, x) for x in arguments]
    if isinstance(function, ClassMethodDescriptorType) and arguments[0] is function.__objclass__:
        cls, *arguments = arguments
        stand_in = stand_in_for(getattr(cls, function.__name__), "builtins")
    else:
        stand_in = _stand_in(function)
    if not stand_in and isinstance(function, FunctionType):
        return follow(t, function, arguments, named)
    if not stand_in or verdict is _UNCHECKED:  # a stand-in leaves its types to CPython
        _refuse(t, function, arguments)
    return call(t, stand_in, arguments, named)


def _again(
    t: Tracer, function: object, arguments: list[Object], named: Keywords, at: int | str, x: Object
) -> Object:
    if isinstance(at, str):
        return _built_in(t, function, arguments, named | {at: x})
    return _built_in(t, function, [*arguments[:at], x, *arguments[at + 1 :]], named)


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
