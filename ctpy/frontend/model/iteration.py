"""Runs a body for each item of an iterable.

Most iterables are indexed: they have a length and an item for each index, and become one counted
loop. A generator instead runs its own code, and the body is traced at each `yield`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ctpy.frontend.model import calls
from ctpy.frontend.objects import arithmetic, grids, memory, pieces, sequences, vectors
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import (
    Box,
    Choice,
    Grid,
    Lazy,
    Pieces,
    Row,
    Sequence,
    Span,
    Table,
    describe,
    number,
    raw,
)
from ctpy.frontend.syntax import comprehensions
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_ONCE = "Make a list of it first, or go through it in one loop, as in zip(data, stream)."


class Walk(NamedTuple):
    length: Value
    get: Callable[[Value], Any]
    watched: tuple[tuple[Sequence, Value], ...] = ()  # lengths that must not change meanwhile
    unroll: bool = False
    uneven: Value | None = None  # a strict zip fails at its end if this holds


def span(t: Tracer, start: Value, stop: Value, step: Value) -> Span:
    t.check(t.ne(step, 0), ValueError, "range() arg 3 must not be zero", "the step may be zero")
    size = t.apply(op.ABS, step)
    distance = t.select(t.lt(0, step), t.sub(stop, start), t.sub(start, stop))
    return Span(
        start, step, t.apply(op.DIV, t.add(t.apply(op.MAX, distance, 0), t.sub(size, 1)), size)
    )


def _pushes(x: Any) -> bool:
    if isinstance(x, Choice):
        return not all(memory.is_sequence(option) for _, option in x.options)
    if not isinstance(x, Lazy):
        return False
    if x.kind == "generator":
        clauses: Any = getattr(getattr(x.parts[0], "node", None), "generators", ())
        if len(clauses) != 1 or clauses[0].ifs:
            return True
    sources = x.parts[1:] if x.kind in ("zip", "generator") else x.parts[:1]
    return any(map(_pushes, sources))


def _use(t: Tracer, x: Lazy) -> None:
    if x.used.contents is not False:
        t.refuse(f"this {x.kind} may already have been used", _ONCE)
    t.set(x.used, True)


def indexed(t: Tracer, x: Any) -> Walk | None:
    """None for what only a generator can produce, or a choice with one."""
    x = t.possible(x)
    if _pushes(x):
        return None
    if isinstance(x, Choice):
        walks = {id(option): _walk(t, option) for _, option in x.options}
        return Walk(
            raw(t.each(x, lambda option: number(walks[id(option)].length))),
            lambda i: t.each(x, lambda option: sequences.item(t, option, i)),
            tuple(pair for walk in walks.values() for pair in walk.watched),
        )
    if isinstance(x, range):
        x = span(t, constant(x.start), constant(x.stop), constant(x.step))
    if isinstance(x, Span):
        start, step = x.start, x.step
        return Walk(x.length, lambda i: number(t.add(start, t.mul(i, step))))
    if isinstance(x, Grid | Row):
        return Walk(x.length, functools.partial(grids.item, t, x))
    if isinstance(x, Pieces):
        return _walk(t, x.starts)._replace(get=functools.partial(pieces.item, t, x))
    if isinstance(x, Lazy):
        return _indexed_iterator(t, x)
    if vectors.is_vector(x):
        x = tuple(vectors.lane(t, x, i) for i in range(x.type.length))
    elif isinstance(x, Table | str | frozenset):
        x = x.keys if isinstance(x, Table) else tuple(x)
    if not memory.is_sequence(x):
        t.each(x, lambda _: t.mistyped(f"'{describe(x)}' object is not iterable"))
    length = memory.length(t, x)
    watched = ((x, length),) if isinstance(x, Sequence) else ()
    return Walk(length, lambda i: sequences.item(t, x, i), watched)


def _walk(t: Tracer, x: Any) -> Walk:
    """What is not indexed runs to its end first, so it must have no effects."""
    if walk := indexed(t, x):
        return walk
    point = t.checkpoint()
    gathered = Sequence(list, sequences.gather(t, list, x))
    if t.has_effects(point):
        t.refuse("only one generator with effects can be zipped", "Make a list of each other one.")
    return _walk(t, gathered)


def _indexed_iterator(t: Tracer, x: Lazy) -> Walk:
    _use(t, x)
    if x.kind == "generator":
        return comprehensions.walk(t, *x.parts)
    if x.kind == "zip":
        return _zipped(t, [_walk(t, part) for part in x.parts[1:]], x.parts[0])
    inner = _walk(t, x.parts[0])
    if x.kind == "unroll":
        return inner._replace(unroll=True)
    if x.kind == "reversed":
        return inner._replace(get=lambda i: inner.get(t.sub(t.sub(inner.length, 1), i)))
    first = arithmetic.scalar(t, x.parts[1])
    return inner._replace(get=lambda i: (number(t.add(i, first)), inner.get(i)))


def _zipped(t: Tracer, walks: list[Walk], strict: bool) -> Walk:
    length = walks[0].length if walks else constant(0)
    for walk in walks[1:]:
        length = t.apply(op.MIN, length, walk.length)
    even = [t.eq(walk.length, walks[0].length) for walk in walks if strict]
    return Walk(
        length,
        lambda i: tuple(walk.get(i) for walk in walks),
        tuple(pair for walk in walks for pair in walk.watched),
        any(walk.unroll for walk in walks),
        t.negate(t.all(*even)),
    )


def _require_even(t: Tracer, even: Value) -> None:
    problem = "the arguments of zip may differ in length"
    t.check(even, ValueError, "zip() arguments differ in length", problem)


def run(t: Tracer, walk: Walk, body: Callable[[Any, Value], object]) -> None:
    position = t.position

    def step(i: Value) -> None:
        body(walk.get(i), i)
        t.position = position
        for sequence, length in walk.watched:
            if t.eq(memory.length(t, sequence), length).constant != 1:
                t.refuse("this changes length while it is iterated", "Iterate over a copy.")

    loops.counted(t, walk.length, step, walk.unroll)
    if walk.uneven:
        _require_even(t, t.negate(walk.uneven))


def for_each(t: Tracer, x: Any, body: Callable[[Any], object]) -> None:
    x = t.possible(x)
    if walk := indexed(t, x):
        run(t, walk, lambda item, _: body(item))
    elif isinstance(x, Choice):
        t.each(x, lambda option: for_each(t, option, body))
    else:
        _use(t, x)
        if x.kind == "generator":
            calls.generate(t, x, body)
        elif x.kind == "unroll":
            for_each(t, x.parts[0], body)
        elif x.kind == "zip":
            t.scope(lambda done: _zip_generator(t, x.parts[1:], x.parts[0], body, done))
        else:
            counter = Box(number(arithmetic.scalar(t, x.parts[1])))
            for_each(t, x.parts[0], lambda item: body((_advance(t, counter), item)))


def _advance(t: Tracer, counter: Box) -> Any:
    index = counter.contents
    t.set(counter, number(t.add(raw(index), 1)))
    return index


def _zip_generator(
    t: Tracer, parts: tuple[Any, ...], strict: bool, body: Callable[[Any], object], done: Label
) -> None:
    """The last generator drives. As in Python, it is not resumed once an earlier part has ended."""
    at = max(i for i, part in enumerate(parts) if _pushes(part))
    walks = [_walk(t, part) for i, part in enumerate(parts) if i != at]
    before, others = _zipped(t, walks[:at], False), _zipped(t, walks, strict)
    counter = Box(0)

    def stop_at(walk: Walk) -> None:
        t.divert_if(t.le(walk.length, raw(counter.contents)), lambda: t.jump(done))

    def step(item: Any) -> None:
        if walks and strict:
            _require_even(t, t.lt(raw(counter.contents), others.length))
        elif walks[at:]:
            stop_at(others)
        row = others.get(raw(_advance(t, counter)))
        body((*row[:at], item, *row[at:]))
        if at and not strict:
            stop_at(before)

    if at and not strict:
        stop_at(before)
    for_each(t, parts[at], step)
    for walk in walks if strict else ():
        _require_even(t, t.eq(raw(counter.contents), walk.length))


def items(t: Tracer, x: Any, expected: int | None = None) -> tuple[Any, ...]:
    """Every item. Their number must be known when compiling, or is checked against `expected`."""
    if isinstance(x, tuple):
        found = x
    else:
        walk = indexed(t, x) or _walk(t, Sequence(list, sequences.gather(t, list, x)))
        count = t.settled(walk.length).constant
        if count is None and expected is not None:
            count = expected
            _require_count(t, t.eq(walk.length, expected), expected)
        if count is None:
            t.refuse(
                f"the length of this {describe(x)} must be known when compiling",
                "Give it a fixed length, as in Bytes[32], or check len(x) first.",
            )
        enforce("list length", count, t.position, "Loop over it instead.")
        found = tuple(walk.get(constant(i)) for i in range(count))
        if walk.uneven:
            _require_even(t, t.negate(walk.uneven))
    if expected is not None:
        _require_count(t, constant(len(found) == expected), expected)
    return found


def _require_count(t: Tracer, holds: Value, expected: int) -> None:
    t.check(holds, ValueError, f"expected {expected} values", f"there may not be {expected} values")
