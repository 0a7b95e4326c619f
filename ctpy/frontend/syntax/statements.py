"""Executes the statements that have no file of their own."""

from __future__ import annotations

import ast
import functools
import importlib
from types import ModuleType
from typing import NoReturn, cast

from ctpy.frontend.model import attribute_access, iteration, operators
from ctpy.frontend.model.codes import Comparison
from ctpy.frontend.objects import searching
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.frames import LoopExits
from ctpy.frontend.state.numbers import boolean, raw
from ctpy.frontend.state.rejecting import reject
from ctpy.frontend.state.values import Box, Object, present
from ctpy.frontend.syntax import assignment, conditions, expressions, scoping
from ctpy.frontend.syntax.dispatch import execute, handles, locate, value_of
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant


@handles(ast.Expr)
def _expression(t: Tracer, node: ast.Expr) -> None:
    value_of(t, node.value)


@handles(ast.Pass, ast.Nonlocal, ast.Global)
def _nothing(t: Tracer, node: ast.stmt) -> None:
    """`scoping` has read the declarations."""


@handles(ast.Assign, ast.AnnAssign)
def _assign(t: Tracer, node: ast.Assign | ast.AnnAssign) -> None:
    places = node.targets if isinstance(node, ast.Assign) else [node.target]
    if node.value:
        value = value_of(t, node.value)
        for target in places:
            assignment.assign(t, target, value)
    elif not isinstance(places[0], ast.Name):
        assignment.Place(t, places[0])


@handles(ast.AugAssign)
def _augmented(t: Tracer, node: ast.AugAssign) -> None:
    place = None if isinstance(node.target, ast.Name) else assignment.Place(t, node.target)
    left, right = place.load() if place else value_of(t, node.target), value_of(t, node.value)
    locate(t, node)
    result = operators.binary(t, expressions.BINARY[type(node.op)], left, right, in_place=True)
    if place:
        place.store(result)
    else:
        assignment.assign(t, node.target, result)


@handles(ast.Delete)
def _delete(t: Tracer, node: ast.Delete) -> None:
    for target in node.targets:
        assignment.delete(t, target)


@handles(ast.If)
def _if(t: Tracer, node: ast.If) -> None:
    if resuming := t.frame.resuming:
        execute(t, node.orelse if resuming.path.intersection(node.orelse) else node.body)
    else:
        conditions.decide(
            t, node.test, lambda: execute(t, node.body), lambda: execute(t, node.orelse)
        )


@handles(ast.For, ast.While)
def _loop(t: Tracer, node: ast.For | ast.While) -> None:
    frame, resuming = t.frame, t.frame.resuming
    if resuming and resuming.path.intersection(node.orelse):
        execute(t, node.orelse)
        return
    # A generator that may stop inside the loop keeps the iterator, and goes stepwise.
    kept = frame.cells.get(scoping.hidden_name(node)) if frame.suspend else None
    it = _iterator(t, node) if isinstance(node, ast.For) and not resuming else None
    if kept and not resuming:
        t.heap.set(kept, it)

    def run(leave: Label) -> None:
        def body(next_round: Label) -> None:
            outer, frame.loop = (
                frame.loop,
                LoopExits(lambda: t.jump(leave), lambda: t.jump(next_round)),
            )
            try:
                execute(t, node.body)
            finally:
                frame.loop = outer

        def step(item: Object) -> None:
            if isinstance(node, ast.For):
                assignment.assign(t, node.target, item)
            t.scope(body)

        if resuming:
            t.scope(body)
        if isinstance(node, ast.While):
            locate(t, node.test)
            loops.conditional(t, lambda done: conditions.branch(t, node.test, False, done), step)
        elif kept:
            locate(t, node.iter)
            loops.conditional(t, lambda done: iteration.advance(t, present(kept), done), step)
        else:
            locate(t, node.iter)
            iteration.consume(t, it, step)
        execute(t, node.orelse)

    t.scope(run)


def _iterator(t: Tracer, node: ast.For) -> Object:
    if isinstance(node.iter, ast.Name) and node.iter.id == scoping.SOURCE:
        return cast(Box, t.frame.cells[scoping.SOURCE]).contents
    iterable = value_of(t, node.iter)
    locate(t, node.iter)
    return iteration.iterator(t, iterable)


@handles(ast.Break, ast.Continue)
def _leave_round(t: Tracer, node: ast.stmt) -> NoReturn:
    assert t.frame.loop
    (t.frame.loop.leave if isinstance(node, ast.Break) else t.frame.loop.next_round)()


@handles(ast.Return)
def _return(t: Tracer, node: ast.Return) -> NoReturn:
    value = value_of(t, node.value) if node.value else None
    locate(t, node.value or node)
    assert t.frame.returns
    t.frame.returns(value)


@handles(ast.Match)
def _match(t: Tracer, node: ast.Match) -> None:
    if resuming := t.frame.resuming:
        execute(t, next(case.body for case in node.cases if case in resuming.path))
        return
    subject = value_of(t, node.subject)

    def matches(pattern: ast.pattern) -> Value:
        locate(t, pattern)
        if isinstance(pattern, ast.MatchValue):
            wanted = value_of(t, pattern.value)
            return operators.truth(t, operators.compare(t, Comparison.EQ, subject, wanted))
        if isinstance(pattern, ast.MatchSingleton):
            return operators.same(t, subject, pattern.value)
        if isinstance(pattern, ast.MatchOr):
            return functools.reduce(either, pattern.patterns, constant(0))
        if not isinstance(pattern, ast.MatchAs):
            reject(t, "`match` compiles only for values, `|` and names", "Use `if`.")
        return matches(pattern.pattern) if pattern.pattern else constant(1)

    def either(found: Value, pattern: ast.pattern) -> Value:
        if searching.is_simple(subject) and all(
            type(x) is not ast.Attribute for x in ast.walk(pattern)
        ):
            return t.apply(op.OR, found, matches(pattern))
        return raw(t.fork(found, lambda: True, lambda: boolean(matches(pattern))))

    def attempt_case(case: ast.match_case, end: Label, skip: Label) -> None:
        t.divert_if(t.negate(matches(case.pattern)), lambda: t.jump(skip))
        for part in ast.walk(case.pattern):
            if isinstance(part, ast.MatchAs) and part.name:
                assignment.bind_name(t, part.name, subject, part)
        if case.guard:
            conditions.branch(t, case.guard, False, skip)
        execute(t, case.body)
        t.jump(end)

    def cases(end: Label) -> None:
        for case in node.cases:
            t.scope(functools.partial(attempt_case, case, end))

    t.scope(cases)


def _module(t: Tracer, name: str) -> ModuleType:
    try:
        return importlib.import_module(name, t.frame.origin.__globals__.get("__package__"))
    except (ImportError, TypeError) as error:
        reject(t, f"this import fails: {error}", "Choose what to import at the top of the module.")


@handles(ast.Import)
def _import(t: Tracer, node: ast.Import) -> None:
    locate(t, node)
    for alias in node.names:
        module, top = _module(t, alias.name), alias.name.partition(".")[0]
        assignment.bind_name(
            t, alias.asname or top, module if alias.asname else _module(t, top), node
        )


@handles(ast.ImportFrom)
def _import_from(t: Tracer, node: ast.ImportFrom) -> None:
    locate(t, node)
    module = _module(t, "." * node.level + (node.module or ""))
    for alias in node.names:
        if not hasattr(module, alias.name):
            _module(t, f"{module.__name__}.{alias.name}")
        assignment.bind_name(
            t, alias.asname or alias.name, attribute_access.get(t, module, alias.name), node
        )
