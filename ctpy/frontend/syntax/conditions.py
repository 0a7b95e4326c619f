"""Tests, taken one part at a time so that each arm knows what led to it."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ctpy.frontend.model import operators
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import Object
from ctpy.frontend.syntax.dispatch import locate, value_of
from ctpy.ir.nodes import Value


def branch(t: Tracer, node: ast.expr, when: bool, label: Label) -> None:
    """Jump to `label` if the truth of `node` is `when`, testing one part of it at a time."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        branch(t, node.operand, not when, label)
    elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or) == when:
        for part in node.values:
            branch(t, part, when, label)
    elif isinstance(node, ast.BoolOp):

        def decide(skip: Label) -> None:
            for part in node.values[:-1]:
                branch(t, part, not when, skip)
            branch(t, node.values[-1], when, label)

        t.scope(decide)
    else:
        holds = condition(t, node)
        t.divert_if(holds if when else t.negate(holds), lambda: t.jump(label))


def condition(t: Tracer, node: ast.expr) -> Value:
    value = value_of(t, node)
    locate(t, node)
    return operators.truth(t, value)


def decide(
    t: Tracer, test: ast.expr, then: Callable[[], Object], otherwise: Callable[[], Object]
) -> Object:
    """An `if`, as a statement or an expression."""
    negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    inner = test.operand if isinstance(test, ast.UnaryOp) and negated else test
    if not isinstance(inner, ast.BoolOp):
        return t.fork(condition(t, test), then, otherwise)
    # The arm that needs every part to agree comes first, where all of them are known.
    when = isinstance(inner.op, ast.Or) == (inner is test)
    first, second = (otherwise, then) if when else (then, otherwise)

    def both(end: Label) -> Object:
        def attempt(skip: Label) -> None:
            branch(t, test, when, skip)
            t.jump(end, first())

        t.scope(attempt)
        return second()

    return t.scope(both)
