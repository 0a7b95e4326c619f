"""Searches among keys that are known when compiling: a dict's, or the items of a constant list."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from ctpy.frontend.model import captured
from ctpy.frontend.objects import arithmetic, sequences
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import Number, Table, raw
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant

_RAISE: Any = object()
_FEW = 8  # keys that are simply compared one by one


def _places(keys: Iterable[Any]) -> dict[int, int]:
    """Where each integer first is."""
    numbered = reversed(list(enumerate(keys)))
    return {int(key): index for index, key in numbered if isinstance(key, int)}


def contains(t: Tracer, keys: Iterable[Any], wanted: Value) -> Value:
    """Tested by runs of consecutive keys, a form that ranges and Z3 can reason about."""
    found, ordered = constant(0), enumerate(sorted(_places(keys)))
    for _, group in itertools.groupby(ordered, lambda pair: pair[1] - pair[0]):
        run = [key for _, key in group]
        hit = t.in_range(wanted, run[0], run[-1]) if run[1:] else t.eq(wanted, run[0])
        found = t.apply(op.OR, found, hit)
    return found


def position(t: Tracer, keys: Iterable[Any], wanted: Value) -> Value:
    """Where `wanted` is among the keys, if it is; otherwise, where some key is."""
    places = _places(keys)
    lo, hi = min(places, default=0), max(places, default=0)
    if len(places) > _FEW and hi - lo < 8 * len(places) + 256:
        offset = t.sub(t.apply(op.MIN, t.apply(op.MAX, wanted, lo), hi), lo)
        inverse = tuple(places.get(key, 0) for key in range(lo, hi + 1))
        in_order = inverse == tuple(range(len(inverse)))
        return offset if in_order else raw(sequences.item(t, inverse, offset))
    result = constant(0)
    for key, index in places.items():
        result = t.select(t.eq(wanted, key), index, result)
    return result


def look_up(t: Tracer, table: Table, key: Any, default: Any = _RAISE) -> Any:
    wanted = None
    if isinstance(key, Number):
        loops.prefer_known(t, key.value)
        wanted = arithmetic.scalar(t, key)
        found, place = contains(t, table.keys, wanted), None
    else:
        known = captured.lower(t, key)
        if known is captured.UNKNOWN:
            t.refuse("a dict's key must be an integer, or known when compiling")
        if table not in t.tables:
            t.tables[table] = {each: index for index, each in enumerate(table.keys)}
        place = t.evaluate(lambda: t.tables[table].get(known))
        found = constant(place is not None)

    def value() -> Any:
        index = position(t, table.keys, wanted) if wanted else constant(place)
        return sequences.item(t, table.values, index)

    if default is not _RAISE:
        return t.fork(found, value, lambda: default)
    t.check(found, KeyError, "the key is not in the dict", "the key may not be in the dict")
    return value()
