"""What becomes of an error: a jump to a handler, a check in the IR, or a refusal.

"Python raises" and "this is not supported" are different things. The functions here say the first,
and are only for what is certain of CPython. The second is `Tracer.refuse`.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import NoReturn, TypeVar, cast

from ctpy.build import Argument
from ctpy.errors import Position, UnsupportedError
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.frames import Handler
from ctpy.frontend.state.values import Object, Record, Traced
from ctpy.ir.attributes import Policy, Raise
from ctpy.ir.builder import Operand, operand
from ctpy.ir.nodes import Value, constant

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class BuiltinError(Record):
    """An exception that an operation raises. Unless CPython gave its arguments, they are ours."""

    python: type[BaseException]
    message: str
    arguments: tuple[Object, ...] | None = None

    def python_class(self) -> type:
        return self.python

    def escape(self, t: Tracer, problem: str) -> NoReturn:
        parts: tuple[Argument, ...] | None = None
        if self.arguments is not None and self.arguments != (self.message,):
            parts = tuple(("", "literal", literal(repr(each))) for each in self.arguments)
        leave(t, self.python, literal(self.message), problem, (), parts)


@dataclass(frozen=True, eq=False)
class Thrown(Record):
    """An exception on its way to a handler."""

    error: Traced
    position: Position
    problem: str  # for a refusal, if a secret decides it
    mistake: bool = False  # an error of types, which is refused if nothing catches it
    dynamic = ("error",)

    def python_class(self) -> type:
        return self.error.python_class()

    def shape(self) -> object:
        return super().shape(), self.error.shape()


def literal(text: str) -> str:
    """Text as a format string that gives it."""
    return text.replace("{", "{{").replace("}", "}}")


def throw(t: Tracer, thrown: Thrown) -> NoReturn:
    for handler in reversed(t.frame.handlers):
        if issubclass(thrown.python_class(), handler.classes):
            if handler.label:
                t.jump(handler.label, thrown)
            error = BuiltinError(RuntimeError, "generator raised StopIteration")
            thrown = Thrown(error, thrown.position, "this generator may raise StopIteration")
    t.position = thrown.position
    if thrown.mistake and isinstance(thrown.error, BuiltinError):
        t.refuse(f"{thrown.error.message} (Python raises {thrown.error.describe()} here)")
    t.options(thrown.error, lambda error: cast(Traced, error).escape(t, thrown.problem))
    raise AssertionError


def rethrow(t: Tracer, thrown: Object) -> NoReturn:
    """Raise what a handler was given, which may be a `Choice`."""
    t.options(thrown, lambda option: throw(t, cast(Thrown, option)))
    raise AssertionError


def _policy(t: Tracer) -> Policy:
    return Policy.DEFER if t.frame.options.secret_errors == "defer" else Policy.REFUSE


def leave(
    t: Tracer,
    exception: type[BaseException],
    message: str,
    problem: str,
    details: tuple[Value, ...],
    arguments: tuple[Argument, ...] | None,
) -> NoReturn:
    """End the call. `message` and `arguments` hold format strings over `details`."""
    t.require(constant(0), Raise(exception, message, problem, _policy(t), arguments), details)
    raise AssertionError


def check(
    t: Tracer, condition: Operand, exception: type[BaseException], message: str, problem: str
) -> None:
    """Raise unless `condition` holds. `problem` says, for a refusal, what may go wrong."""
    holds = t.settled(operand(condition))
    if holds.constant == 1:
        return
    if any(issubclass(exception, each.classes) for each in t.frame.handlers):
        thrown = Thrown(BuiltinError(exception, message), t.position, problem)
        t.divert_if(t.negate(holds), lambda: throw(t, thrown))
    else:
        t.require(holds, Raise(exception, literal(message), problem, _policy(t)))


def prove(t: Tracer, condition: Operand, problem: str, fix: str) -> None:
    """Refuse to compile unless `condition` is shown to hold."""
    t.require(operand(condition), Raise(UnsupportedError, fix, problem, Policy.PROVE))


def fail(
    t: Tracer,
    exception: type[BaseException],
    message: str,
    arguments: tuple[Object, ...] | None = None,
) -> NoReturn:
    problem = f"this may raise {exception.__name__}: {message}"
    throw(t, Thrown(BuiltinError(exception, message, arguments), t.position, problem))


def mistyped(t: Tracer, message: str, exception: type[BaseException] = TypeError) -> NoReturn:
    """An error of types is the program's own fault, unless another option may be chosen."""
    problem = f"this may raise {exception.__name__}: {message}"
    throw(t, Thrown(BuiltinError(exception, message), t.position, problem, not t.choosing))


def evaluate(t: Tracer, compute: Callable[[], _T]) -> _T:
    """Have CPython run something pure. What it raises, the compiled code raises."""
    try:
        return compute()
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise_again(t, error)


def raise_again(t: Tracer, error: Exception) -> NoReturn:
    """Have the compiled code raise what CPython has."""
    if isinstance(error, TypeError | AttributeError):
        mistyped(t, str(error), type(error))
    plain = all(type(each) in (int, str, bytes, NoneType) for each in error.args)
    fail(t, type(error), str(error), error.args if plain else None)


def attempt(
    t: Tracer,
    body: Callable[[], Object],
    classes: tuple[type, ...],
    handle: Callable[[Object], Object],
    otherwise: Callable[[Object], Object] = lambda value: value,
) -> Object:
    """`try`. `handle` gets a `Thrown`, or a `Choice` of them; `otherwise` what the body gave."""
    frame, outer, position = t.frame, t.frame.handlers, t.position

    def whole(end: Label) -> Object:
        def protected(caught: Label) -> NoReturn:
            frame.handlers = (*outer, Handler(caught, classes))
            try:
                value = body()
            finally:
                frame.handlers = outer
            t.jump(end, otherwise(value))

        thrown = t.scope(protected)
        t.position = position
        return handle(thrown)

    return t.scope(whole)
