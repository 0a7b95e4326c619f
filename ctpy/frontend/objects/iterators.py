"""`iter`, `next`, `reversed`, `enumerate`, `zip` and `map`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import NoReturn, cast

from ctpy.frontend.model import arithmetic, calls, classes, iteration, operators
from ctpy.frontend.model.iteration import Body, Iterator, Loopable, Unrolled, Walk
from ctpy.frontend.model.rules import OWN_METHODS, method, rule
from ctpy.frontend.plain import iterables
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.numbers import Integer, boolean, is_number, number, raw
from ctpy.frontend.state.raising import Thrown, attempt, check, throw
from ctpy.frontend.state.values import (
    MISSING,
    Box,
    Broken,
    Object,
    Traced,
    class_of,
    describe,
    options_of,
    payload,
    reachable,
    resolved,
)
from ctpy.ir import op
from ctpy.ir.builder import Operand
from ctpy.ir.nodes import constant
from ctpy.language.arrays import ArrayView
from ctpy.language.vec import Vec
from ctpy.limits import enforce


class Source(Iterator):
    """The program's own iterator, as a stand-in holds it: C code calls `__iter__` only once."""

    def advance(self, t: Tracer, done: Label) -> Object:
        def whole(end: Label) -> NoReturn:
            t.scope(lambda ended: t.jump(end, iteration.advance(t, self.state(t)[0], ended)))
            t.jump(done)  # without what it returns, which no stand-in reads

        return t.scope(whole)


def _source(t: Tracer, x: Object) -> Object:
    it = iteration.iterator(t, x)
    if all(isinstance(option, Loopable) for _, option in options_of(it)):
        return it
    return t.options(it, lambda each: Source(t.position, class_of(each), each))


def may_act_after_end(*values: Object) -> bool:
    """Whether these hold an iterator that may do something if it is asked again after its end."""
    return any(isinstance(each, Source | Zipped) for each in reachable(*values))


@rule(iter, direct=True, splits=0)
def _iter(t: Tracer, x: Object, sentinel: Object = MISSING, /) -> Object:
    if sentinel is MISSING:
        return _source(t, x) if t.frame.hidden else iteration.iterator(t, x)
    if not classes.lookup(t, class_of(x), "__call__"):
        t.decline("iter() with a sentinel needs a function")
    return calls.call(t, iterables.until, [x, sentinel])


@method(
    (list, tuple, bytes, bytearray, str, range, memoryview, ArrayView, Vec), "__iter__", direct=True
)
def _over(t: Tracer, x: Object, /) -> Object:
    return iteration.over(t, x)


@method(
    (list, tuple, bytes, bytearray, str, range, memoryview, ArrayView, Vec), "__len__", direct=True
)
def _length(t: Tracer, x: Object, /) -> Integer:
    return number(operators.length(t, x))


@method((list, range), "__reversed__", direct=True)
def _backwards(t: Tracer, x: Object, /) -> Object:
    return iteration.over(t, x, backwards=True)


@rule(reversed, direct=True, lazy=True)
def _reversed(t: Tracer, x: Object, /) -> Object:
    if isinstance(x, Unrolled):
        return Unrolled(calls.call(t, reversed, [x.iterable]))
    x = resolved(t, x)
    cls = class_of(x)
    if classes.lookup(t, cls, "__reversed__") and type(x) not in OWN_METHODS:
        return calls.special(t, x, "__reversed__", lacking="'{}' object is not reversible")
    if iteration.is_indexable(x):
        return iteration.over(t, x, backwards=True)
    if not classes.lookup(t, cls, "__getitem__"):
        classes.lacks(t, x, f"'{describe(x)}' object is not reversible")
    return calls.call(t, iterables.backwards, [x, number(operators.length(t, x))])


_OURS = (type(iter(())), enumerate, zip, map, GeneratorType)


@method(_OURS, "__iter__", direct=True)
def _itself(t: Tracer, it: Object, /) -> Object:
    return it


@method(_OURS, "__next__", direct=True)
def _step(t: Tracer, it: Object, /) -> Object:
    return take(t, lambda done: iteration.advance(t, it, done))


def take(t: Tracer, advance: Callable[[Label], Object], default: Object = MISSING) -> Object:
    """The item that `advance` gives; at the end, the default or a StopIteration."""
    position = t.position

    def whole(end: Label) -> Object:
        returned = t.scope(lambda done: t.jump(end, advance(done)))
        t.position = position
        if default is not MISSING:
            return default

        def stop(value: Object) -> NoReturn:
            error = calls.call(t, StopIteration, [] if value is None else [value])
            throw(t, Thrown(cast(Traced, error), position, "this iterator may have no item"))

        return t.options(returned, stop)

    return t.scope(whole)


@rule(next, direct=True, splits=1)
def _next(t: Tracer, it: Object, default: Object = MISSING, /) -> Object:
    if default is MISSING and not isinstance(it, Loopable):
        return calls.special(t, it, "__next__", lacking="'{}' object is not an iterator")
    if isinstance(it, Loopable) and it.is_expression and it.can_drive(t):
        # Most are asked only for their first item, which a counted loop finds best.
        def first(done: Label) -> Object:
            return t.scope(lambda found: t.jump(done, it.drive(t, lambda x: t.jump(found, x))))

        return take(t, first, default)
    return take(t, lambda done: iteration.advance(t, it, done), default)


class Enumerated(Iterator):
    """Its state is the source, and the next number."""

    def advance(self, t: Tracer, done: Label) -> Object:
        item = iteration.advance(t, self.state(t)[0], done)
        source, count = self.state(t)
        aliases.write(t, self, (source, number(t.add(raw(count), 1))))
        return count, item

    def can_walk(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and iteration.can_walk(t, self.state(t)[0])

    def walk(self, t: Tracer) -> Walk:
        source, first = self.lend(t)
        inner = iteration.walk(t, source)
        return inner._replace(get=lambda i: (number(t.add(i, raw(first))), inner.get(i)))

    def can_drive(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and iteration.can_drive(t, self.state(t)[0])

    def drive(self, t: Tracer, body: Body) -> None:
        source, first = self.lend(t)
        counter = Box(first)

        def step(item: Object) -> None:
            count = counter.contents
            t.heap.set(counter, number(t.add(raw(count), 1)))
            body((count, item))

        iteration.consume(t, source, step)


@rule(enumerate, direct=True, splits=0)
def _enumerate(t: Tracer, iterable: Object, start: Object = 0) -> Enumerated:
    first = number(arithmetic.scalar(t, start, "the start"))
    return Enumerated(t.position, enumerate, iteration.iterator(t, iterable), first)


def _require_even(t: Tracer, even: Operand) -> None:
    problem = "the arguments of zip may differ in length"
    check(t, even, ValueError, "zip() arguments differ in length", problem)


class Zipped(Iterator):
    """Its state is whether it is strict, and then the sources."""

    def advance(self, t: Tracer, done: Label) -> Object:
        strict, *sources = self.state(t)
        if not sources:
            t.jump(done)
        return tuple(_pull(t, sources, at, bool(strict), done) for at in range(len(sources)))

    def can_walk(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and all(iteration.can_walk(t, x) for x in self.state(t)[1:])

    def walk(self, t: Tracer) -> Walk:
        strict, *sources = self.lend(t)
        walks = [iteration.walk(t, source) for source in sources]
        length = walks[0].length if walks else constant(0)
        for walk in walks[1:]:
            length = t.apply(op.MIN, length, walk.length)
        effects = any(walk.effects for walk in walks)

        def guard() -> None:
            for walk in walks:
                walk.guard()

        def last_round(end: Label) -> None:
            """Python takes one more from each source before the one that has ended."""
            for walk in walks:
                t.divert_if(t.le(walk.length, length), functools.partial(ended, walk, end))
                if walk.effects:
                    walk.get(length)

        def ended(walk: Walk, end: Label) -> NoReturn:
            if walk.finish:
                walk.finish()
            t.jump(end)

        def finish() -> None:
            if any(walk.effects for walk in walks[:-1]) or any(walk.finish for walk in walks):
                t.scope(last_round)
            if strict:
                _require_even(t, t.all(*(t.eq(walk.length, walks[0].length) for walk in walks)))

        return Walk(
            length,
            lambda i: tuple(walk.get(i) for walk in walks),
            effects,
            guard,
            finish if strict or effects or any(walk.finish for walk in walks) else None,
            any(walk.unroll for walk in walks),
        )

    def can_drive(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and any(iteration.can_drive(t, x) for x in self.state(t)[1:])

    def drive(self, t: Tracer, body: Body) -> None:
        """The last generator drives, and the other sources are advanced around it."""
        flag, *sources = self.lend(t)
        at = max(k for k, source in enumerate(sources) if iteration.can_drive(t, source))
        strict, before = bool(flag), Box(())

        def run(done: Label) -> None:
            def start_round() -> None:
                t.heap.set(before, tuple(_pull(t, sources, k, strict, done) for k in range(at)))

            def step(item: Object) -> None:
                after = [_pull(t, sources, k, strict, done) for k in range(at + 1, len(sources))]
                body((*cast(tuple[Object, ...], before.contents), item, *after))
                start_round()

            start_round()
            iteration.consume(t, sources[at], step)
            _stop(t, sources, at, strict, done)

        t.scope(run)


def _pull(t: Tracer, sources: list[Object], at: int, strict: bool, done: Label) -> Object:
    def whole(end: Label) -> NoReturn:
        t.scope(lambda ended: t.jump(end, iteration.advance(t, sources[at], ended)))
        _stop(t, sources, at, strict, done)

    return t.scope(whole) if strict else iteration.advance(t, sources[at], done)


def _stop(t: Tracer, sources: list[Object], at: int, strict: bool, done: Label) -> NoReturn:
    """One of the sources has ended."""

    def has_ended(source: Object, ended: Label) -> None:
        iteration.advance(t, source, ended)
        _require_even(t, 0)

    if strict:
        _require_even(t, at == 0)
        for source in sources[1:]:
            t.scope(functools.partial(has_ended, source))
    t.jump(done)


@rule(zip, direct=True, splits=0)
def _zip(t: Tracer, /, *iterables: Object, strict: Object = False) -> Zipped:
    flag = arithmetic.known(t, boolean(operators.truth(t, strict)), "`strict`")
    return Zipped(t.position, zip, bool(flag), *(iteration.iterator(t, x) for x in iterables))


RAISED = Broken("an error may have ended this iterator", "Make a list of it first.")


class Mapped(Iterator):
    """`map`, or a plain generator expression. Its state is a source and a function."""

    def apply(self, t: Tracer, function: Object, item: Object) -> Object:
        if self.python is GeneratorType:
            return calls.call(t, function, [item])

        def stopped(_: Object) -> NoReturn:
            t.refuse("a function that `map` calls may raise StopIteration", "Write a loop.")

        arguments = list(cast(tuple[Object, ...], item))
        return attempt(t, lambda: calls.call(t, function, arguments), (StopIteration,), stopped)

    def advance(self, t: Tracer, done: Label) -> Object:
        source, function = state = self.state(t)
        item = iteration.advance(t, source, done)
        aliases.write(t, self, RAISED)
        result = self.apply(t, function, item)
        t.heap.set(self, state)
        return result

    def can_walk(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and iteration.can_walk(t, self.state(t)[0])

    def walk(self, t: Tracer) -> Walk:
        source, function = self.lend(t)
        inner = iteration.walk(t, source)
        return inner._replace(get=lambda i: self.apply(t, function, inner.get(i)), effects=True)

    def can_drive(self, t: Tracer) -> bool:
        return self.may_be_lent(t) and iteration.can_drive(t, self.state(t)[0])

    def drive(self, t: Tracer, body: Body) -> None:
        source, function = self.lend(t)
        iteration.consume(t, source, lambda item: body(self.apply(t, function, item)))


@rule(map, direct=True, splits=0)
def _map(t: Tracer, function: Object, first: Object, /, *more: Object) -> Mapped:
    return Mapped(t.position, map, _zip(t, first, *more), function)


@rule(filter, direct=True, splits=0)
def _filter(t: Tracer, test: Object, iterable: Object, /) -> Object:
    return calls.call(t, iterables.filtered, [test, _source(t, iterable)])


def _count(t: Tracer, x: Object, name: str) -> int:
    count = arithmetic.known(t, x, f"`{name}`")
    if count < 0:
        t.refuse(f"`{name}` is negative")
    enforce("list length", count, t.position, "Write nested loops.")
    return count


def _over_rows(t: Tracer, rows: Iterable[tuple[Object, ...]]) -> Object:
    """`itertools` itself arranges the items, since it never looks at them."""
    found = []
    for row in rows:
        found.append(row)
        enforce("list length", len(found) * len(row), t.position, "Write nested loops.")
    return iteration.over(t, tuple(found))


@rule(itertools.product)
def _product(t: Tracer, /, *iterables: Object, repeat: Object = 1) -> Object:
    count = _count(t, repeat, "repeat")
    pools = [iteration.items(t, x) for x in iterables] if count else []
    return _over_rows(t, itertools.product(*pools, repeat=count))


@rule(itertools.permutations)
def _permutations(t: Tracer, iterable: Object, r: Object = None) -> Object:
    if r is not None and not is_number(payload(r)):
        t.refuse("`r` must be an int or None, and known when compiling")
    pool = iteration.items(t, iterable)
    return _over_rows(t, itertools.permutations(pool, None if r is None else _count(t, r, "r")))


def _combinations(function: Callable[..., Iterable[tuple[Object, ...]]]) -> Callable[..., Object]:
    def run(t: Tracer, iterable: Object, r: Object) -> Object:
        count = _count(t, r, "r")
        return _over_rows(t, function(iteration.items(t, iterable), count))

    return run


for _function in (itertools.combinations, itertools.combinations_with_replacement):
    rule(_function)(_combinations(_function))
