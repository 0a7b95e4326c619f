"""Generators. One that drives a loop runs straight through, with the loop's body at each `yield`.

Otherwise it stops at a `yield`, and keeps only its variables and that node. To resume it, its body
is executed again from the top, skipping every statement that does not hold the node. Where it may
have stopped at one of several, each is resumed in a branch of its own.
"""

from __future__ import annotations

import ast
import dataclasses
import sys
from collections.abc import Iterable
from types import FunctionType, GeneratorType
from typing import NoReturn

from ctpy.errors import Position
from ctpy.frontend.model import iteration
from ctpy.frontend.model.iteration import Body, Loopable
from ctpy.frontend.model.rules import caller, method
from ctpy.frontend.objects import exceptions, iterators
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.frames import GENERATOR_EDGE, Frame, Resumption
from ctpy.frontend.state.numbers import number, raw
from ctpy.frontend.state.raising import Thrown, attempt, fail, mistyped, prove, rethrow
from ctpy.frontend.state.values import (
    Box,
    Choice,
    Keywords,
    Marker,
    Object,
    Stateful,
    class_of,
    describe,
    options_of,
    present,
)
from ctpy.frontend.syntax import functions, repeats, scoping, templates
from ctpy.frontend.syntax.dispatch import handles, locate, value_of
from ctpy.frontend.syntax.functions import Closure

_START, _FINISHED = Marker("not started"), Marker("finished")


class Generator(Stateful, Loopable):
    def __init__(self, frame: Frame, site: Position) -> None:
        super().__init__()
        self.frame, self.site, self.point = frame, site, Box(_START)
        assert frame.node
        self.stops = scoping.names_of(frame.node).stops
        self.is_expression = isinstance(frame.node, ast.GeneratorExp)
        self.has_own_class, self.running = not frame.hidden, False
        # An iterator that is written in C may ask its source again, which a generator never does.
        self.asks_again = frame.hidden and iterators.may_act_after_end(*frame.boxes())

    def python_class(self) -> type:
        return GeneratorType

    def boxes(self) -> Iterable[Box]:
        return (self.point, *self.frame.boxes())

    def _activation(self, t: Tracer) -> Frame:
        frame = dataclasses.replace(self.frame, handlers=(*t.frame.handlers, GENERATOR_EDGE))
        frame.handling, frame.classified = t.frame.handling, frame.classified | t.frame.classified
        return frame

    def can_drive(self, t: Tracer) -> bool:
        fresh = self.point.contents is _START and self.may_be_lent(t)
        return fresh and not any(stop.tidies for stop in self.stops.values())

    def drive(self, t: Tracer, body: Body) -> Object:
        frame, outer = self._activation(t), t.frame
        t.heap.set(self.point, self.lent())

        def consumer(item: Object) -> None:
            with t.within(outer):
                body(item)

        frame.consumer = consumer
        return functions.run(t, frame)

    def advance(self, t: Tracer, done: Label) -> Object:
        return self.resume(t, done, None)

    def resume(self, t: Tracer, done: Label, sent: Object, thrown: bool = False) -> Object:
        """What it yields next, having been sent a value or thrown a `Thrown`."""
        if self.running:
            t.refuse("this generator is already running")
        return t.options(
            self.point.contents,
            lambda point: t.scope(lambda stopped: self._run(t, point, sent, thrown, stopped, done)),
        )

    def _run(
        self, t: Tracer, point: Object, sent: Object, thrown: bool, stopped: Label, done: Label
    ) -> NoReturn:
        if point is _START and not thrown and sent is not None:
            if isinstance(sent, Choice):
                t.refuse("what is sent to a generator that has not started must be None")
            mistyped(t, "can't send non-None value to a just-started generator")
        t.heap.set(self.point, _FINISHED)
        if not isinstance(point, ast.AST) and thrown:
            rethrow(t, sent)
        if point is _FINISHED:
            if self.asks_again:
                t.refuse("this iterator may be asked again after its end", "Make a list of it.")
            t.jump(done)

        def suspend(node: ast.expr, value: Object) -> NoReturn:
            if not self.stops[node].resumable:
                t.refuse(
                    "a generator that is taken item by item cannot stop here",
                    "Give the `yield` a statement of its own, outside any handler or `finally`.",
                )
            t.heap.set(self.point, node)
            self._count(t, node, 1)
            t.jump(stopped, value)

        frame = self._activation(t)
        frame.suspend = suspend
        if isinstance(point, ast.AST):
            frame.resuming = Resumption(self.stops[point].path, sent, thrown)
            self._count(t, point, -1)
            for name in self.stops[point].assigned:  # though it may not be at another `yield`
                if (cell := frame.cells[name]) and isinstance(cell.contents, Choice):
                    t.heap.set(cell, present(cell))
        if frame.hidden:  # unlike a generator, the real iterator would go on after an error
            t.heap.set(self.point, iterators.RAISED)
        self.running = True
        try:
            returned = functions.run(t, frame)
        finally:
            self.running = False
        t.heap.set(self.point, _FINISHED)
        t.jump(done, returned)

    def _count(self, t: Tracer, node: ast.AST, change: int) -> None:
        if self.stops[node].tidies:
            t.heap.set(t.unfinished, number(t.add(raw(t.unfinished.contents), change)))


def require_finished(t: Tracer) -> None:
    """CPython closes a generator once nothing refers to it, and the tracer cannot tell when."""
    problem = "a generator may be left waiting inside a `with`, a `finally` or a bare `except`"
    prove(t, t.eq(raw(t.unfinished.contents), 0), problem, "Run it to its end, or close() it.")


def enter(t: Tracer, frame: Frame, convert: functions.Convert = None) -> Object:
    """Call a function whose arguments have been bound."""
    assert frame.node
    if scoping.names_of(frame.node).stops:
        return Generator(frame, t.position)
    return templates.run(t, frame, convert)


@caller(lambda x: isinstance(x, (FunctionType, Closure)), general=True)
def call(
    t: Tracer, function: functions.Function, arguments: list[Object], named: Keywords
) -> Object:
    def trace() -> Object:
        values = functions.bind(t, function, arguments, named)
        return enter(t, functions.new_frame(t, function, values))

    if named or isinstance(function, Closure):
        return trace()
    return repeats.once(t, function, arguments, trace)


def _arrive(t: Tracer) -> Resumption | None:
    resuming, t.frame.resuming = t.frame.resuming, None
    return resuming


@handles(ast.Yield)
def _yield(t: Tracer, node: ast.Yield) -> Object:
    frame = t.frame
    if resuming := _arrive(t):
        locate(t, node)
        return rethrow(t, resuming.sent) if resuming.thrown else resuming.sent
    value = value_of(t, node.value) if node.value else None
    locate(t, node)
    if frame.suspend:
        frame.suspend(node, value)
    assert frame.consumer
    frame.consumer(value)
    return None


@handles(ast.YieldFrom)
def _yield_from(t: Tracer, node: ast.YieldFrom) -> Object:
    frame, resuming = t.frame, _arrive(t)
    kept = frame.cells[scoping.hidden_name(node)]
    assert kept
    if not resuming:
        source = value_of(t, node.value)
        locate(t, node)
        it = iteration.iterator(t, source)
        if frame.consumer:
            return iteration.consume(t, it, frame.consumer)
        t.heap.set(kept, it)
    _, sent, thrown = resuming or (None, None, False)
    locate(t, node)

    def step(it: Object, done: Label) -> Object:
        if sent is None:
            return iteration.advance(t, it, done)
        closing = thrown and any(class_of(x) is GeneratorExit for _, x in options_of(sent))
        if isinstance(it, Generator) and not closing:
            return it.resume(t, done, sent, thrown)
        if not thrown or not isinstance(it, Loopable):
            t.refuse("`yield from` can pass this on only to a generator")
        if isinstance(it, Generator):
            _close(t, it)
        rethrow(t, sent)

    def run(done: Label) -> NoReturn:
        assert frame.suspend
        frame.suspend(node, t.options(present(kept), lambda it: step(it, done)))

    return t.scope(run)


def _own(t: Tracer, x: Object) -> Generator:
    if not isinstance(x, Generator) or x.frame.hidden:
        t.decline(f"this compiles only for a generator function, not for this {describe(x)}")
    return x


@method(GeneratorType, "send", direct=True, splits=1)
def _send(t: Tracer, x: Object, value: Object, /) -> Object:
    generator = _own(t, x)
    return iterators.take(t, lambda done: generator.resume(t, done, value))


def _thrown(t: Tracer, error: Object) -> Thrown:
    made = exceptions.instantiate(t, error)
    return Thrown(made, t.position, f"this {made.describe()} may be raised")


@method(GeneratorType, "throw", direct=True)
def _throw(t: Tracer, x: Object, error: Object, /) -> Object:
    generator, thrown = _own(t, x), _thrown(t, error)
    return iterators.take(t, lambda done: generator.resume(t, done, thrown, thrown=True))


@method(GeneratorType, "close", direct=True)
def _close(t: Tracer, x: Object, /) -> Object:
    generator, thrown = _own(t, x), _thrown(t, GeneratorExit)

    def run(done: Label) -> NoReturn:
        generator.resume(t, done, thrown, thrown=True)
        fail(t, RuntimeError, "generator ignored GeneratorExit")

    returned = attempt(t, lambda: t.scope(run), (GeneratorExit,), lambda _: None)
    return returned if sys.version_info >= (3, 13) else None
