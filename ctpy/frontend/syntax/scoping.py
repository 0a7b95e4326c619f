"""Which names a definition binds, as Python's compiler decides it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Names(NamedTuple):
    local: tuple[str, ...]
    is_generator: bool


@functools.lru_cache(maxsize=4096)
def names_of(node: ast.AST) -> Names:
    """For a function, a lambda or a comprehension."""
    if isinstance(node, _COMPREHENSIONS):
        targets = (name for clause in node.generators for name in _bound(clause.target))
        return Names(tuple(dict.fromkeys(targets)), isinstance(node, ast.GeneratorExp))
    assert isinstance(node, ast.FunctionDef | ast.Lambda)
    body: list[ast.AST] = list(node.body) if isinstance(node.body, list) else [node.body]
    inside = [each for statement in body for each in _own(statement)]
    shared = {
        n for each in inside if isinstance(each, ast.Nonlocal | ast.Global) for n in each.names
    }
    parameters = [each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
    bound = [name for statement in body for name in _bound(statement) if name not in shared]
    generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in inside)
    return Names(tuple(dict.fromkeys(parameters + bound)), generator)


def _own(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that belong to the same scope as `node`. `:=` in a comprehension does."""
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        if isinstance(each, ast.comprehension):
            pending += [each.iter, *each.ifs]
        elif not isinstance(each, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            pending += ast.iter_child_nodes(each)


def _bound(node: ast.AST) -> Iterator[str]:
    for each in _own(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            yield each.id
        elif isinstance(each, ast.FunctionDef | ast.MatchAs) and each.name:
            yield each.name
