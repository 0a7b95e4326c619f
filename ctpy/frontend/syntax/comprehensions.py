"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast
from types import GeneratorType
from typing import cast

from ctpy.frontend.model import calls, iteration
from ctpy.frontend.model.iteration import Body
from ctpy.frontend.objects import grids, in_memory, keys, pieces, sequences
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.objects.iterators import Mapped
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.frames import GENERATOR_EDGE
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import Keywords, Object
from ctpy.frontend.syntax import assignment, functions, scoping
from ctpy.frontend.syntax.dispatch import execute, handles, locate, value_of
from ctpy.frontend.syntax.functions import Closure
from ctpy.frontend.syntax.generators import Generator

_MOST_ROWS = 6000  # operations that are spent on making rows one by one


class _Element(Closure):
    """A comprehension of one plain clause, as a function from an item to its element."""

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        node = cast(ast.ListComp | ast.GeneratorExp, self.node)
        frame = functions.new_frame(t, self, {})
        if isinstance(node, ast.GeneratorExp):
            frame.handlers += (GENERATOR_EDGE,)
        with t.within(frame):
            assignment.assign(t, node.generators[0].target, arguments[0])
            return value_of(t, node.elt)


def _is_plain(node: scoping.Comprehension) -> bool:
    """Whether each item may as well have variables of its own."""
    first, *rest = node.generators
    return not (rest or first.ifs or first.is_async or scoping.makes_closures(node))


def _source(t: Tracer, node: scoping.Comprehension) -> Object:
    source = value_of(t, node.generators[0].iter)
    locate(t, node.generators[0].iter)
    it = iteration.iterator(t, source)
    locate(t, node)
    return it


def _run(t: Tracer, node: scoping.Comprehension, it: Object, consume: Body) -> None:
    frame, outer = functions.new_frame(t, Closure(node, t.frame), {scoping.SOURCE: it}), t.frame

    def consumer(item: Object) -> None:
        with t.within(outer):
            consume(item)

    frame.consumer = consumer
    with t.within(frame):
        execute(t, scoping.body_of(node))


@handles(ast.GeneratorExp)
def _generator(t: Tracer, node: ast.GeneratorExp) -> Object:
    it = _source(t, node)
    if _is_plain(node):
        return Mapped(t.position, GeneratorType, it, _Element(node, t.frame))
    return Generator(
        functions.new_frame(t, Closure(node, t.frame), {scoping.SOURCE: it}), t.position
    )


@handles(ast.ListComp)
def _list(t: Tracer, node: ast.ListComp) -> Object:
    it = _source(t, node)
    wanted, (first, *rest) = t.plan.packed.get(t.position), node.generators
    if wanted and wanted is not list:
        made = pieces.empty(wanted, t.position)
        _run(t, node, it, lambda piece: pieces.extend(t, made, (piece,)))
        return made
    if wanted and not (rest or first.ifs) and iteration.can_walk(t, it):
        rows, element = iteration.walk(t, it), _Element(node, t.frame)
        return grids.build(t, rows._replace(get=lambda i: element.call(t, [rows.get(i)], {})))
    result, start = Sequence(list, ()), t.emitted
    result.site = t.position

    def add(item: Object) -> None:
        many = isinstance(result.contents, tuple) and len(result.contents) > 4
        if many and sequences.is_row(item) and t.emitted - start > _MOST_ROWS:
            in_memory.pack_items(t, result)
        sequences.append(t, result, item)

    _run(t, node, it, add)
    return result


@handles(ast.SetComp, ast.DictComp)
def _keyed(t: Tracer, node: ast.SetComp | ast.DictComp) -> Object:
    it, items = _source(t, node), Sequence(list, ())
    _run(t, node, it, lambda item: sequences.append(t, items, item))
    if isinstance(node, ast.SetComp):
        return calls.call(t, set, [items])
    pairs = cast(tuple[tuple[Object, Object], ...], iteration.items(t, items))
    return Dict({keys.required(t, key): value for key, value in pairs})
