"""Searches among keys that are known when compiling: a dict's, or the items of a constant list."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ctpy.frontend.objects import sequences
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import raw
from ctpy.frontend.state.values import Object
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant

_FEW = 8  # keys that are simply compared one by one


def _places(keys: Iterable[Object]) -> dict[int, int]:
    """Where each integer first is."""
    numbered = reversed(list(enumerate(keys)))
    return {int(key): index for index, key in numbered if isinstance(key, int)}


def contains(t: Tracer, keys: Iterable[Object], wanted: Value) -> Value:
    """Tested by runs of consecutive keys, a form that ranges and Z3 can reason about."""
    found, ordered = constant(0), enumerate(sorted(_places(keys)))
    for _, group in itertools.groupby(ordered, lambda pair: pair[1] - pair[0]):
        run = [key for _, key in group]
        hit = t.in_range(wanted, run[0], run[-1]) if run[1:] else t.eq(wanted, run[0])
        found = t.apply(op.OR, found, hit)
    return found


def position(t: Tracer, keys: Iterable[Object], wanted: Value) -> Value:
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
