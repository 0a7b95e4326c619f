"""Sends each node of the syntax tree to its rule. A node that has none is refused."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, TypeVar

from ctpy.errors import Position
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.rejecting import reject
from ctpy.frontend.state.values import Object
from ctpy.limits import enforce, limit

_Run = TypeVar("_Run", bound=Callable[..., Object])
_RULES: dict[type, Callable[[Tracer, Any], Object]] = {}
_STEPS = limit("compile-time evaluation")
_ITEMS_IN_A_STEP = 128  # copying so many counts as one, which bounds the journal's memory too


def handles(*kinds: type[ast.AST]) -> Callable[[_Run], _Run]:
    def register(run: _Run) -> _Run:
        _RULES.update(dict.fromkeys(kinds, run))
        return run

    return register


def locate(t: Tracer, node: Any) -> None:
    frame = t.frame
    if not frame.hidden:
        end = node.end_col_offset if node.end_lineno == node.lineno else -1
        file = frame.origin.__code__.co_filename
        t.position = tuple.__new__(
            Position, (file, node.lineno, node.col_offset, end, frame.caller)
        )


def value_of(t: Tracer, node: ast.expr) -> Object:
    run = _RULES.get(type(node))
    if run is None:
        locate(t, node)
        reject(t, f"this kind of expression ({type(node).__name__}) does not compile")
    held = t.temporaries
    depth, value = len(held), run(t, node)
    held[depth:] = (value,)
    return value


def execute(t: Tracer, body: list[ast.stmt]) -> None:
    frame, depth = t.frame, len(t.temporaries)
    for node in body:
        if frame.resuming and node not in frame.resuming.path:
            continue
        t.steps += 1
        run = _RULES.get(type(node))
        if t.heap.copied > _ITEMS_IN_A_STEP:
            steps, t.heap.copied = divmod(t.heap.copied, _ITEMS_IN_A_STEP)
            t.steps += steps
        if run is None or t.steps > _STEPS:
            locate(t, node)
            enforce("compile-time evaluation", t.steps, t.position, "Compute it beforehand.")
            reject(t, f"this kind of statement ({type(node).__name__}) does not compile")
        run(t, node)
        del t.temporaries[depth:]
