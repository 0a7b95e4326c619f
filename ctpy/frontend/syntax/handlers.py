"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from types import ModuleType, TracebackType
from typing import NoReturn, cast

from ctpy.frontend.model import calls, captured, classes, operators
from ctpy.frontend.objects import exceptions
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.frames import Frame, LoopExits
from ctpy.frontend.state.raising import Thrown, attempt, mistyped, rethrow, throw
from ctpy.frontend.state.values import (
    MISSING,
    Box,
    Choice,
    Object,
    Opaque,
    Traced,
    class_of,
    describe,
    options_of,
    present,
)
from ctpy.frontend.syntax import assignment, conditions, scoping
from ctpy.frontend.syntax.dispatch import execute, handles, locate, value_of
from ctpy.ir import op
from ctpy.ir.nodes import constant


def _described(t: Tracer, node: ast.expr) -> Object:
    """The value of an expression whose text is only a message."""
    before, t.describing = t.describing, True
    try:
        return value_of(t, node)
    finally:
        t.describing = before


@handles(ast.Raise)
def _raise(t: Tracer, node: ast.Raise) -> None:
    if node.exc is None:
        locate(t, node)
        if t.frame.handling is None:  # the caller in Python may be handling one
            t.refuse("a bare `raise` compiles only inside a handler")
        rethrow(t, t.frame.handling)
    error, cause = _described(t, node.exc), _described(t, node.cause) if node.cause else None
    locate(t, node)

    def run(option: Object) -> NoReturn:
        made = exceptions.instantiate(t, option)
        t.options(cause, lambda each: each is None or exceptions.instantiate(t, each) is None)
        throw(t, Thrown(made, t.position, f"this {made.describe()} may be raised"))

    t.options(error, run)


@handles(ast.Assert)
def _assert(t: Tracer, node: ast.Assert) -> None:
    def failing() -> NoReturn:
        message = [_described(t, node.msg)] if node.msg else []
        locate(t, node.test)
        error = cast(Traced, calls.call(t, AssertionError, message))
        throw(t, Thrown(error, t.position, "this assertion may fail"))

    conditions.decide(t, node.test, lambda: None, failing)


@contextlib.contextmanager
def _handling(frame: Frame, thrown: Object) -> Iterator[None]:
    before, frame.handling = frame.handling, thrown
    try:
        yield
    finally:
        frame.handling = before


def _guarded(
    t: Tracer,
    body: Callable[[], None],
    tidy: Callable[[], None],
    on_error: Callable[[Object], None],
) -> None:
    """Run `tidy` on each way out of `body`, but for an exception, which `on_error` gets."""
    frame = t.frame
    outer = frame.returns, frame.loop, frame.handlers

    def first_tidy(leave: Callable[..., NoReturn]) -> Callable[..., NoReturn]:
        def run(*value: Object) -> NoReturn:
            inner, position = (frame.returns, frame.loop, frame.handlers), t.position
            frame.returns, frame.loop, frame.handlers = outer
            try:
                tidy()
                t.position = position
                leave(*value)
            finally:
                frame.returns, frame.loop, frame.handlers = inner

        return run

    def protected() -> None:
        frame.returns = frame.returns and first_tidy(frame.returns)
        frame.loop = frame.loop and LoopExits(*map(first_tidy, frame.loop))
        try:
            body()
        finally:
            frame.returns, frame.loop, _ = outer

    def handle(thrown: Object) -> None:
        with _handling(frame, thrown):
            on_error(thrown)

    attempt(t, protected, (BaseException,), handle, lambda _: tidy())


@handles(ast.Try)
def _try(t: Tracer, node: ast.Try) -> None:
    def on_error(thrown: Object) -> NoReturn:
        execute(t, node.finalbody)
        rethrow(t, thrown)

    if node.finalbody:
        _guarded(t, lambda: _except(t, node), lambda: execute(t, node.finalbody), on_error)
    else:
        _except(t, node)


def _caught(t: Tracer, node: ast.expr | None) -> tuple[type, ...]:
    given = value_of(t, node) if node else BaseException
    found = given if isinstance(given, tuple) else (given,)
    if any(isinstance(each, Choice | tuple) for each in found):
        t.refuse("the classes that a handler catches must be known when compiling")
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in found):
        mistyped(t, "catching classes that do not inherit from BaseException is not allowed")
    return cast(tuple[type, ...], found)


def _may_catch(t: Tracer, node: ast.expr | None) -> tuple[type, ...]:
    """What a handler catches, if that can be told before its time."""
    if isinstance(node, ast.Tuple):
        return tuple(cls for each in node.elts for cls in _may_catch(t, each))
    if (
        isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and not t.frame.cell(node.value.id)
    ):
        module = captured.peek(t.frame.origin, node.value.id)
        found = vars(module).get(node.attr) if isinstance(module, ModuleType) else None
    else:
        is_global = isinstance(node, ast.Name) and not t.frame.cell(node.id)
        found = captured.peek(t.frame.origin, cast(ast.Name, node).id) if is_global else None
    return (
        found if isinstance(found, type) and issubclass(found, BaseException) else BaseException,
    )


def _except(t: Tracer, node: ast.Try) -> None:
    frame, resuming = t.frame, t.frame.resuming
    if not node.handlers or (resuming and resuming.path.intersection(node.orelse)):
        execute(t, node.orelse if node.handlers else node.body)
        return

    def handle(thrown: Object, remaining: list[ast.ExceptHandler]) -> None:
        if not remaining:
            rethrow(t, thrown)
        handler, thrown = remaining[0], t.possible(thrown)
        locate(t, handler.type or node)
        wanted = _caught(t, handler.type)
        options = options_of(thrown)
        mine = tuple(
            each for each in options if any(cls in class_of(each[1]).__mro__ for cls in wanted)
        )
        others = tuple(each for each in options if each not in mine)
        hit = functools.reduce(
            lambda a, b: t.apply(op.OR, a, b), (holds for holds, _ in mine), constant(0)
        )
        t.fork(
            hit if others else constant(1),
            lambda: run(handler, Choice(mine)),
            lambda: handle(Choice(others), remaining[1:]),
        )

    def run(handler: ast.ExceptHandler, thrown: Choice) -> None:
        def unbind() -> None:
            assignment.bind_name(t, handler.name or "", MISSING, handler)

        def on_error(again: Object) -> NoReturn:
            unbind()
            rethrow(t, again)

        with _handling(frame, thrown):
            if not handler.name:
                execute(t, handler.body)
                return
            assignment.bind_name(t, handler.name, _errors(t, thrown), handler)
            _guarded(t, lambda: execute(t, handler.body), unbind, on_error)

    classes = tuple(cls for handler in node.handlers for cls in _may_catch(t, handler.type))
    attempt(
        t,
        lambda: execute(t, node.body),
        classes,
        lambda thrown: handle(thrown, node.handlers),
        lambda _: execute(t, node.orelse),
    )


def _errors(t: Tracer, thrown: Object) -> Object:
    return t.options(thrown, lambda option: cast(Thrown, option).error)


@handles(ast.With)
def _with(t: Tracer, node: ast.With, index: int = 0) -> None:
    if index == len(node.items):
        execute(t, node.body)
        return
    item, frame = node.items[index], t.frame
    kept = frame.cells.get(scoping.hidden_name(item)) or Box(None)
    entered: Object = MISSING
    if not frame.resuming:
        manager = value_of(t, item.context_expr)
        locate(t, item.context_expr)
        lacking = "'{}' object does not support the context manager protocol"
        for _, option in options_of(manager):
            if not classes.lookup(t, class_of(option), "__exit__"):
                t.options(
                    manager,
                    lambda x: (
                        classes.lookup(t, class_of(x), "__exit__") is None
                        and classes.lacks(t, x, lacking.format(describe(x)))
                    ),
                )
        entered = calls.special(t, manager, "__enter__", lacking=lacking)
        t.heap.set(kept, manager)

    def body() -> None:
        if item.optional_vars and entered is not MISSING:
            assignment.assign(t, item.optional_vars, entered)
        _with(t, node, index + 1)

    def leave_with(*details: Object) -> Object:
        locate(t, item.context_expr)
        return calls.special(t, present(kept), "__exit__", *details, lacking="")

    def tidy() -> None:
        leave_with(None, None, None)

    def on_error(thrown: Object) -> None:
        kind, error = t.options(thrown, class_of), _errors(t, thrown)
        swallowed = operators.truth(t, leave_with(kind, error, Opaque(TracebackType)))
        t.divert_if(t.negate(swallowed), lambda: rethrow(t, thrown))

    _guarded(t, body, tidy, on_error)
