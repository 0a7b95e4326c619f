"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from ctpy.frontend.model import captured, iteration
from ctpy.frontend.objects import grids, pieces, sequences
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import UNBOUND, Box, Closure, Frame, Lazy, Sequence, Table
from ctpy.frontend.syntax import expressions, statements
from ctpy.frontend.syntax.scoping import names_of

_Node = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_MOST_ROWS = 6000  # operations that are spent on making rows one by one


def evaluate(t: Tracer, node: _Node) -> Any:
    source = expressions.evaluate(t, node.generators[0].iter)
    expressions.locate(t, node)
    if isinstance(node, ast.GeneratorExp):
        return Lazy("generator", (Closure(node, t.frame, Box(())), source))
    wanted, (first, *rest) = (t.grids or {}).get(t.position), node.generators
    if wanted in (bytes, bytearray):
        made = pieces.empty(wanted)
        run(t, node, t.frame, source, lambda piece: pieces.extend(t, made, (piece,)))
        return made
    if wanted and not (rest or first.ifs) and (rows := iteration.indexed(t, source)):
        return grids.build(t, _mapped(t, node, t.frame, rows))
    result, start = Sequence(list, ()), t.emitted
    result.site = t.position if isinstance(node, ast.ListComp) else None

    def add(item: Any) -> None:
        many = isinstance(result.contents, tuple) and len(result.contents) > 4
        if many and grids.is_row(item) and t.emitted - start > _MOST_ROWS:
            grids.ask_for(t, result)
        sequences.append(t, result, item)

    run(t, node, t.frame, source, add)
    if isinstance(node, ast.ListComp):
        return result
    items = iteration.items(t, result)
    return table(t, items) if isinstance(node, ast.DictComp) else constant_set(t, items)


def _frame(node: _Node, parent: Frame) -> Frame:
    cells = {name: Box(UNBOUND) for name in names_of(node).local}
    return dataclasses.replace(parent, cells=cells, parent=parent)


def run(
    t: Tracer, node: _Node, parent: Frame, source: Any, consume: Callable[[Any], object]
) -> None:
    outer, frame = t.frame, _frame(node, parent)

    def clause(index: int) -> None:
        if index == len(node.generators):
            if isinstance(node, ast.DictComp):
                item = expressions.elements(t, [node.key, node.value])
            else:
                item = expressions.evaluate(t, node.elt)
            with t.within(outer):
                consume(item)
            return
        each = node.generators[index]

        def filtered(skip: Label) -> None:
            for test in each.ifs:
                expressions.branch(t, test, False, skip)
            clause(index + 1)

        def body(item: Any) -> None:
            statements.assign(t, each.target, item)
            t.scope(filtered)

        iterable = expressions.evaluate(t, each.iter) if index else source
        expressions.locate(t, each.iter)
        iteration.for_each(t, iterable, body)

    with t.within(frame):
        clause(0)


def walk(t: Tracer, generator: Closure, source: Any) -> iteration.Walk:
    """A generator expression with one unfiltered clause is indexed, if its source is."""
    node = generator.node
    assert isinstance(node, ast.GeneratorExp)
    inner = iteration.indexed(t, source)
    assert inner
    return _mapped(t, node, generator.frame, inner)


def _mapped(t: Tracer, node: Any, parent: Frame, inner: iteration.Walk) -> iteration.Walk:
    def get(i: Any) -> Any:
        item = inner.get(i)
        with t.within(_frame(node, parent)):
            statements.assign(t, node.generators[0].target, item)
            return expressions.evaluate(t, node.elt)

    return inner._replace(get=get)


def table(t: Tracer, pairs: Iterable[tuple[Any, Any]]) -> Table:
    entries = {_key(t, key): value for key, value in pairs}
    return Table(tuple(entries), tuple(entries.values()))


def constant_set(t: Tracer, items: Iterable[Any]) -> frozenset[Any]:
    return frozenset(_key(t, item) for item in items)


def _key(t: Tracer, x: Any) -> Any:
    key = captured.lower(t, x)
    if key is captured.UNKNOWN:
        t.refuse("the keys of a dict or a set must be known when compiling", "Use a list.")
    t.evaluate(lambda: hash(key))
    return key
