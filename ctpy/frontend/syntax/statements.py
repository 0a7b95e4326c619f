"""Executes statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ctpy.frontend.model import calls, iteration, operators
from ctpy.frontend.objects import arithmetic, grids, sequences, structs
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import (
    UNBOUND,
    Method,
    Number,
    Part,
    Region,
    Row,
    Sequence,
    Struct,
    Text,
    Vector,
    View,
    describe,
)
from ctpy.frontend.syntax import expressions
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce, limit

_INSTEAD = {
    ast.Try: "Test for the error before it happens.",
    ast.Global: "Return the value, or keep it in a @ct.struct that the caller passes.",
    ast.Import: "Import it at the top of the module.",
    ast.ImportFrom: "Import it at the top of the module.",
    ast.ClassDef: "Define it outside the function, with @ct.struct.",
}
_STEPS = limit("compile-time evaluation")


def execute(t: Tracer, body: list[ast.stmt]) -> None:
    for node in body:
        t.steps += 1
        rule = _RULES.get(type(node))
        if rule is None or t.steps > _STEPS:
            expressions.locate(t, node)
            enforce(
                "compile-time evaluation", t.steps, t.position, "Compute it outside the function."
            )
            word = type(node).__name__.lower().removesuffix("def").removesuffix("from")
            t.refuse(f"`{word}` does not compile", _INSTEAD.get(type(node), ""))
        rule(t, node)


def name_after(t: Tracer, value: Any, name: str) -> None:
    """Remember the variable that first held a value, for messages."""
    held = value.base if isinstance(value, Part) else value
    if t.frame.hidden:
        return
    if isinstance(value, Number | Vector):
        if not value.value.name and value.value.serial:
            value.value.name = name
    elif isinstance(held, Sequence) and isinstance(held.contents, Region):
        held.contents.buffer.name = held.contents.buffer.name or name


def assign(t: Tracer, target: ast.expr, value: Any) -> None:
    if isinstance(target, ast.Name):
        cell = expressions.find_cell(t.frame, target.id)
        if cell is None:
            expressions.locate(t, target)
            t.refuse(
                f"this writes to `{target.id}`, which the function captures",
                _INSTEAD[ast.Global],
            )
        name_after(t, value, target.id)
        t.set(cell, value)
    elif isinstance(target, ast.Tuple | ast.List):
        expressions.locate(t, target)
        parts = t.each(value, lambda option: _unpack(t, target.elts, option))
        for part, each in zip(target.elts, parts, strict=True):
            assign(t, part.value if isinstance(part, ast.Starred) else part, each)
    else:
        _, store = _place(t, target)
        store(value)


def _unpack(t: Tracer, targets: list[ast.expr], value: Any) -> tuple[Any, ...]:
    star = next((i for i, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is None:
        return tuple(iteration.items(t, value, len(targets)))
    items = iteration.items(t, value)
    end = len(items) - (len(targets) - star - 1)
    if end < star:
        t.fail(ValueError, f"not enough values to unpack (expected at least {len(targets) - 1})")
    return (*items[:star], Sequence(list, tuple(items[star:end])), *items[end:])


def _place(t: Tracer, target: ast.expr) -> tuple[Callable[[], Any], Callable[[Any], None]]:
    """Evaluate an item or an attribute as a target, giving a way to read it and to write it."""
    assert isinstance(target, ast.Subscript | ast.Attribute)
    owner = expressions.evaluate(t, target.value)
    index = expressions.evaluate(t, target.slice) if isinstance(target, ast.Subscript) else None

    def load() -> Any:
        expressions.locate(t, target)
        if isinstance(target, ast.Attribute):
            return expressions.attribute(t, owner, target.attr)
        return operators.subscript(t, owner, index)

    def store_in(x: Any, value: Any) -> None:
        if isinstance(target, ast.Attribute) and isinstance(x, Struct):
            structs.assign(t, x, target.attr, value)
        elif isinstance(target, ast.Subscript) and isinstance(x, Sequence | View):
            sequences.put(t, x, index, value)
            name_after(t, x, getattr(target.value, "id", ""))
        elif isinstance(target, ast.Subscript) and isinstance(x, Row):
            grids.put(t, x, index, value)
        elif isinstance(x, tuple | bytes | int | Number | None):
            t.mistyped(f"'{describe(x)}' object cannot be changed")
        else:
            t.refuse(
                f"compiled code cannot change this {describe(x)}",
                "It can write to lists, bytearrays, Arrays and the fields of a @ct.struct.",
            )

    def store(value: Any) -> None:
        expressions.locate(t, target)
        t.each(owner, lambda x: store_in(x, value))

    return load, store


def _assign(t: Tracer, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = expressions.evaluate(t, node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(t, target, value)


def _augmented(t: Tracer, node: ast.AugAssign) -> None:
    store: Callable[[Any], None]
    if isinstance(node.target, ast.Name):
        left, store = (
            expressions.evaluate(t, node.target),
            lambda value: assign(t, node.target, value),
        )
    else:
        load, store = _place(t, node.target)
        left = load()
    right = expressions.evaluate(t, node.value)
    expressions.locate(t, node)
    store(operators.binary(t, expressions.BINARY[type(node.op)], left, right, in_place=True))


def _delete(t: Tracer, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            expressions.evaluate(t, target)
            assign(t, target, UNBOUND)
        elif isinstance(target, ast.Subscript):
            owner, index = (
                expressions.evaluate(t, target.value),
                expressions.evaluate(t, target.slice),
            )
            expressions.locate(t, target)
            calls.call(t, Method("__delitem__", owner), [index])
        else:
            expressions.locate(t, target)
            t.refuse("only a name or an item can be deleted")


def _loop(t: Tracer, node: ast.For | ast.While) -> None:
    frame = t.frame
    iterable = expressions.evaluate(t, node.iter) if isinstance(node, ast.For) else None

    def run(leave: Label) -> None:
        def body(next_round: Label) -> None:
            frame.loops.append((leave, next_round))
            try:
                execute(t, node.body)
            finally:
                frame.loops.pop()

        def step(target: ast.expr, item: Any) -> None:
            assign(t, target, item)
            t.scope(body)

        if isinstance(node, ast.For):
            expressions.locate(t, node.iter)
            iteration.for_each(t, iterable, lambda x: step(node.target, x))
        else:
            expressions.locate(t, node.test)
            loops.conditional(
                t, lambda done: expressions.branch(t, node.test, False, done), lambda: t.scope(body)
            )
        execute(t, node.orelse)

    t.scope(run)


def _match(t: Tracer, node: ast.Match) -> None:
    subject = expressions.evaluate(t, node.subject)

    def matches(pattern: ast.pattern) -> Value:
        expressions.locate(t, pattern)
        if isinstance(pattern, ast.MatchValue):
            wanted = expressions.evaluate(t, pattern.value)
            return expressions.truth(t, operators.compare(t, "eq", subject, wanted))
        if isinstance(pattern, ast.MatchSingleton):
            return expressions.truth(t, operators.compare(t, "is", subject, pattern.value))
        if isinstance(pattern, ast.MatchOr):
            return t.negate(t.all(*(t.negate(matches(each)) for each in pattern.patterns)))
        if not isinstance(pattern, ast.MatchAs):
            t.refuse("`match` compiles only for integers, None, `|` and names", "Use `if`.")
        return matches(pattern.pattern) if pattern.pattern else constant(1)

    def cases(end: Label) -> None:
        for case in node.cases:

            def attempt(skip: Label, case: ast.match_case = case) -> None:
                t.divert_if(t.negate(matches(case.pattern)), lambda: t.jump(skip))
                for part in ast.walk(case.pattern):
                    if isinstance(part, ast.MatchAs) and part.name:
                        assign(t, ast.copy_location(ast.Name(part.name), part), subject)
                if case.guard:
                    expressions.branch(t, case.guard, False, skip)
                execute(t, case.body)
                t.jump(end)

            t.scope(attempt)

    t.scope(cases)


def _return(t: Tracer, node: ast.Return) -> None:
    value = expressions.evaluate(t, node.value) if node.value else None
    expressions.locate(t, node.value or node)
    t.frame.returns(value)


def _raise(t: Tracer, node: ast.Raise) -> None:
    error = expressions.evaluate(t, node.exc) if node.exc else None
    expressions.locate(t, node)
    t.each(
        error,
        lambda option: throw(t, calls.call(t, option, []) if isinstance(option, type) else option),
    )


def throw(t: Tracer, error: Any, asserted: bool = False) -> None:
    if not isinstance(error, Text) or error.exception is None:
        t.refuse("`raise` needs an exception class, or a call of one")
    details = tuple(arithmetic.scalar(t, each) for each in error.details)
    problem = (
        "this assertion may fail" if asserted else f"this {error.exception.__name__} may be raised"
    )
    t.check(0, error.exception, error.format, problem, details)


def _assert(t: Tracer, node: ast.Assert) -> None:
    def fail() -> None:
        message = [expressions.evaluate(t, node.msg)] if node.msg else []
        expressions.locate(t, node.test)
        throw(t, calls.call(t, AssertionError, message), asserted=True)

    expressions.decide(t, node.test, lambda: None, fail)


def _define(t: Tracer, node: ast.FunctionDef) -> None:
    expressions.locate(t, node)
    if node.decorator_list:
        t.refuse("a function defined inside compiled code cannot be decorated", "Move it outside.")
    assign(t, ast.copy_location(ast.Name(node.name), node), calls.define(t, node))


def _if(t: Tracer, node: ast.If) -> None:
    expressions.decide(t, node.test, lambda: execute(t, node.body), lambda: execute(t, node.orelse))


_RULES: dict[type, Callable[[Tracer, Any], object]] = {
    ast.Expr: lambda t, node: expressions.evaluate(t, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.If: _if,
    ast.For: _loop,
    ast.While: _loop,
    ast.Match: _match,
    ast.Break: lambda t, _: t.jump(t.frame.loops[-1][0]),
    ast.Continue: lambda t, _: t.jump(t.frame.loops[-1][1]),
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.FunctionDef: _define,
    ast.Pass: lambda t, node: None,
    ast.Nonlocal: lambda t, node: None,
}
