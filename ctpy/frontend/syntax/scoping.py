"""Which names a definition binds, as Python's compiler decides it, and where a generator stops."""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias, cast

Comprehension: TypeAlias = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
SOURCE = ".0"  # a comprehension's first iterator
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class Stop(NamedTuple):
    """A `yield`, and all that it stands in."""

    path: frozenset[ast.AST]
    resumable: bool  # going there again evaluates nothing again
    tidies: bool  # closing the generator there would run some of its code
    assigned: tuple[str, ...]  # variables that are sure to have a value there


class Names(NamedTuple):
    local: tuple[str, ...]
    declared_global: tuple[str, ...]
    stops: dict[ast.AST, Stop]
    hidden: tuple[str, ...]  # for what a generator must keep while it waits


def hidden_name(node: ast.AST) -> str:
    return f".{id(node)}"


@functools.lru_cache(maxsize=4096)
def body_of(node: ast.AST) -> list[ast.stmt]:
    """A lambda returns its expression. A comprehension is loops around a `yield`."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return node.body
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    assert isinstance(node, Comprehension)
    item = (
        ast.copy_location(ast.Tuple([node.key, node.value]), node)
        if isinstance(node, ast.DictComp)
        else node.elt
    )
    inner: ast.stmt = ast.copy_location(ast.Expr(ast.copy_location(ast.Yield(item), item)), item)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            inner = ast.copy_location(ast.If(test, [inner], []), test)
        source = (
            ast.copy_location(ast.Name(SOURCE), clause.iter)
            if clause is node.generators[0]
            else clause.iter
        )
        loop = ast.AsyncFor if clause.is_async else ast.For
        inner = ast.copy_location(loop(clause.target, source, [inner], []), clause.iter)
    return [inner]


@functools.lru_cache(maxsize=4096)
def positional_names(parameters: ast.arguments) -> tuple[str, ...]:
    return tuple(each.arg for each in (*parameters.posonlyargs, *parameters.args))


@functools.lru_cache(maxsize=4096)
def names_of(node: ast.AST) -> Names:
    """For a function, a lambda, a class or a comprehension."""
    inside = [path for statement in body_of(node) for path in _own((statement,))]
    declarations = [path[-1] for path in inside if isinstance(path[-1], (ast.Nonlocal, ast.Global))]
    shared = {name for each in declarations for name in cast(ast.Global, each).names}
    if isinstance(node, Comprehension):
        parts = (each for clause in node.generators for each in ast.walk(clause.target))
        local = [
            SOURCE,
            *(x.id for x in parts if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)),
        ]
    else:
        arguments = (
            ast.iter_child_nodes(node.args)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            else ()
        )
        local = [each.arg for each in arguments if isinstance(each, ast.arg)]
        local += (name for path in inside if (name := _bound(path[-1])) and name not in shared)
    waits = [path for path in inside if isinstance(path[-1], (ast.Yield, ast.YieldFrom))]
    keepers = {x for path in waits for x in path if isinstance(x, ast.For | ast.YieldFrom)}
    items = {item for path in waits for x in path if isinstance(x, ast.With) for item in x.items}
    private = set(local) - _shared_within(node) if waits else set()
    lasting = set(local) - _unbound_within(node) if waits else set()
    return Names(
        tuple(dict.fromkeys(local)),
        tuple(name for each in declarations if isinstance(each, ast.Global) for name in each.names),
        {path[-1]: _stop((node, *path), private, lasting) for path in waits},
        tuple(map(hidden_name, sorted(keepers | items, key=ast.dump))),
    )


def _shared_within(node: ast.AST) -> set[str]:
    """The variables that a function or a generator expression inside it may assign to."""
    inner = list(ast.walk(node))
    declared = {name for x in inner if isinstance(x, ast.Nonlocal) for name in x.names}
    return declared | {x.target.id for x in inner if isinstance(x, ast.NamedExpr)}


def _evaluated_first(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.BinOp | ast.Compare):
        return node.left
    if isinstance(node, ast.BoolOp):
        return node.values[0]
    return node.operand if isinstance(node, ast.UnaryOp) else None


def _stop(path: tuple[ast.AST, ...], private: set[str], lasting: set[str]) -> Stop:
    """Only the generator assigns to the `private` variables, and nothing unbinds the `lasting`."""
    at = len(path) - 1
    while path[at] is _evaluated_first(path[at - 1]):
        at -= 1
    statement = path[at - 1]
    resumable = isinstance(statement, ast.Expr | ast.Return | ast.Assign | ast.AnnAssign)
    if isinstance(statement, ast.AugAssign):  # which reads its target first
        resumable = isinstance(statement.target, ast.Name) and statement.target.id in private
    tidies = any(isinstance(each, ast.With) for each in path)
    for outer, inner in itertools.pairwise(path):
        if isinstance(outer, ast.Try):
            resumable = resumable and inner in (*outer.body, *outer.orelse)
            ordinary = all(
                x.type and not re.search("BaseException|GeneratorExit", ast.dump(x.type))
                for x in outer.handlers
            )
            tidies = tidies or bool(outer.finalbody) or not ordinary
    assigned = tuple(name for name in _assigned_before(path) if name in lasting)
    return Stop(frozenset(path), resumable, tidies, assigned)


def _assigned_before(path: tuple[ast.AST, ...]) -> Iterator[str]:
    """What the assignments and loops on the way to a node have bound, whichever way was taken."""
    for outer, inner in itertools.pairwise(path):
        targets: list[ast.expr] = []
        if isinstance(outer, ast.For) and inner in outer.body:
            targets.append(outer.target)
        body = body_of(outer) if outer is path[0] else getattr(outer, "body", [])
        blocks: list[Any] = [body, getattr(outer, "orelse", [])]  # either may be an expression
        for block in blocks:
            if isinstance(block, list) and inner in block:
                earlier = block[: block.index(inner)]
                targets += (x for s in earlier if isinstance(s, ast.Assign) for x in s.targets)
        parts = (x for each in targets for x in getattr(each, "elts", [each]))
        yield from (x.id for x in parts if isinstance(x, ast.Name))


def _unbound_within(node: ast.AST) -> set[str | None]:
    """The variables that `del`, or the end of a handler, may leave without a value."""
    inner = list(ast.walk(node))
    named = (x for x in inner if isinstance(x, ast.Name))
    deleted = {x.id for x in named if isinstance(x.ctx, ast.Del)}
    return deleted | {x.name for x in inner if isinstance(x, ast.ExceptHandler)}


def _own(path: tuple[ast.AST, ...]) -> Iterator[tuple[ast.AST, ...]]:
    """The way to each node that belongs to the same scope. `:=` in a comprehension does."""
    pending = [path]
    while pending:
        yield (path := pending.pop())
        node = path[-1]
        if isinstance(node, (ast.Name, ast.Constant)):
            continue
        children: list[ast.AST] = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.comprehension):
            children.remove(node.target)
        elif isinstance(node, _SCOPES):
            body = node.body if isinstance(node.body, list) else [node.body]
            children = [each for each in children if each not in body]
        pending += [(*path, each) for each in reversed(children) if each._fields]


def _bound(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else None
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    named = (
        ast.FunctionDef,
        ast.AsyncFunctionDef,
        ast.ClassDef,
        ast.MatchAs,
        ast.MatchStar,
        ast.ExceptHandler,
    )
    return node.name if isinstance(node, named) else None


@functools.lru_cache(maxsize=4096)
def makes_closures(node: ast.AST) -> bool:
    inner = (each for each in ast.walk(node) if each is not node)
    return any(isinstance(each, ast.Lambda | ast.GeneratorExp) for each in inner)
