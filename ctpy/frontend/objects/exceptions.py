"""Exceptions that the program makes, and what the caller gets of one that it does not catch."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
from typing import NoReturn, cast

from ctpy.frontend.model import arithmetic, calls, classes, known
from ctpy.frontend.model.rules import members, method, rule
from ctpy.frontend.objects import formatting, instances
from ctpy.frontend.objects.formatting import Formatted
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BOOL, Number
from ctpy.frontend.state.raising import BuiltinError, leave, literal, mistyped
from ctpy.frontend.state.values import MISSING, Choice, Keywords, Object, Traced, class_of
from ctpy.ir.nodes import Value

_ARGUMENTS = ".arguments"
_BUILT_IN = tuple(
    {
        x: None
        for x in vars(builtins).values()
        if isinstance(x, type) and issubclass(x, BaseException)
    }
)


class Error(Instance):
    def escape(self, t: Tracer, problem: str) -> NoReturn:
        if any(map(classes.is_local, self.python.__mro__)):
            t.refuse(
                f"{self.describe()} cannot be raised to the caller",
                "Define it outside the function.",
            )
        own = {
            name: x
            for name, x in self.attributes(t).items()
            if not name.startswith(".") and x is not MISSING
        }
        t.options(
            self.attributes(t)[_ARGUMENTS],
            lambda given: _leave(
                t,
                self.python,
                problem,
                [*(("", x) for x in cast(tuple[Object, ...], given)), *own.items()],
            ),
        )
        raise AssertionError


def _leave(t: Tracer, cls: type, problem: str, parts: list[tuple[str, Object]]) -> NoReturn:
    def settle(at: int, option: Object) -> NoReturn:
        _leave(t, cls, problem, [*parts[:at], (parts[at][0], option), *parts[at + 1 :]])

    for at, (_, x) in enumerate(parts):
        if isinstance(t.possible(x), Choice):
            t.options(x, functools.partial(settle, at))
    details: list[Value] = []
    arguments = tuple(
        (name, *_encoded(t, t.possible(x), details)) for name, x in parts if x is not MISSING
    )
    texts = [template for name, form, template in arguments if not name and form == "text"]
    plain = not any(classes.overrides(t, cls, name) for name in ("__new__", "__init__"))
    simple = plain and (not arguments or (len(arguments) == len(texts) == 1 and texts[0]))
    message = texts[0] if texts else ""
    leave(
        t,
        cast(type[BaseException], cls),
        message,
        problem,
        tuple(details),
        None if simple else arguments,
    )


def _encoded(t: Tracer, x: Object, details: list[Value]) -> tuple[str, str]:
    """How to read a template, and the template. See `ctpy.build.Argument`."""
    if isinstance(x, str):
        return "text", literal(x)
    if isinstance(x, Number) and not (bool in x.kind.classes and x.kind != BOOL):
        details.append(arithmetic.scalar(t, x))
        return "literal", f"{{{len(details) - 1}:{'?' if x.kind == BOOL else ''}}}"
    if isinstance(x, Formatted) and x.kind is str:
        return "text", x.template(t, details)
    if (value := known.real(x)) is not MISSING:
        with contextlib.suppress(ValueError, SyntaxError):
            if ast.literal_eval(repr(value)) == value:
                return "literal", literal(repr(value))
    return "text", formatting.HIDDEN.template(t, details)


def _validate(t: Tracer, cls: type, arguments: tuple[Object, ...], named: Keywords) -> None:
    """Some built-in classes make more of their arguments than a tuple."""
    if issubclass(cls, BaseExceptionGroup | SyntaxError) or (
        issubclass(cls, OSError) and len(arguments) > 1
    ):
        t.refuse(f"compiled code can give {cls.__name__} only a message", "Pass one string.")
    base = next(each for each in cls.__mro__ if each in _BUILT_IN)
    if named or issubclass(cls, UnicodeDecodeError | UnicodeEncodeError | UnicodeTranslateError):
        if known.check_types(t, base, list(arguments), named) is MISSING or named:
            t.refuse(f"these arguments of {cls.__name__} do not compile")


@rule(*members(_BUILT_IN, "__new__"), direct=True, splits=1, lazy=True)
def _new(t: Tracer, cls: Object, /, *arguments: Object, **named: Object) -> Error:
    made = Error(instances.require_ordinary(t, cls, BaseException))
    made.contents = {_ARGUMENTS: arguments}
    return made


@method(_BUILT_IN, "__init__", direct=True, splits=1, lazy=True)
def _initialise(t: Tracer, x: Traced, /, *arguments: Object, **named: Object) -> None:
    _validate(t, x.python_class(), arguments, named)
    x.set_own_attribute(t, _ARGUMENTS, arguments)


@method(BaseException, "args")
def arguments_of(t: Tracer, x: Traced, /) -> Object:
    if not isinstance(x, BuiltinError):
        return x.own_attribute(t, _ARGUMENTS)
    return (
        (Formatted(str, (formatting.Wording(x.message),)),) if x.arguments is None else x.arguments
    )


@method(StopIteration, "value")
def _value(t: Tracer, x: Traced, /) -> Object:
    return t.options(
        arguments_of(t, x), lambda given: next(iter(cast(tuple[Object, ...], given)), None)
    )


@method((BaseException, OSError, AttributeError, NameError), "__str__")
def _show(t: Tracer, x: Traced, /) -> Object:
    def run(given: Object) -> Object:
        assert isinstance(given, tuple)
        return calls.call(t, str, [given[0] if len(given) == 1 else given]) if given else ""

    return t.options(arguments_of(t, x), run)


@method(BaseException, "__repr__")
def _represent(t: Tracer, x: Traced, /) -> Object:
    def run(given: Object) -> Object:
        assert isinstance(given, tuple)
        if len(given) != 1:
            return formatting.join(t, [x.describe(), calls.call(t, repr, [given])])
        if isinstance(given[0], Formatted):
            inner = Formatted(
                str, (formatting.Wording("'"), *given[0].pieces, "'"), given[0].values
            )
            return formatting.join(t, [f"{x.describe()}(", inner, ")"])
        return formatting.join(t, [f"{x.describe()}(", calls.call(t, repr, [given[0]]), ")"])

    return t.options(arguments_of(t, x), run)


def instantiate(t: Tracer, x: Object) -> Traced:
    """What `raise x` raises."""
    if isinstance(x, type) and issubclass(x, BaseException):
        x = calls.call(t, x, [])
    if isinstance(x, Choice):
        t.refuse("the class of this exception is not known when compiling")
    if not issubclass(class_of(x), BaseException):
        mistyped(t, "exceptions must derive from BaseException")
    if not isinstance(x, Error | BuiltinError):
        t.refuse("a captured exception cannot be raised", "Make a new one here.")
    return x
