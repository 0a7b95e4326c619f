"""`functools.partial`, `reduce`, `wraps`, and functions under `cache`."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ctpy.frontend.model import calls, classes, iteration, known
from ctpy.frontend.model.rules import Lifting, caller, lifter, rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Number
from ctpy.frontend.state.raising import evaluate, fail, mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Box,
    Broken,
    Keywords,
    Mutable,
    Object,
    Record,
    Stateful,
    Unfit,
    class_of,
    describe,
    options_of,
    payload,
    reachable,
)
from ctpy.ir.buffers import next_serial
from ctpy.language.fixed import Fixed

_EQUAL_ACROSS_CLASSES = ((int, float, complex), (bytes, memoryview), str, tuple, frozenset)
_UNCACHED = "Call its `__wrapped__`, which has no cache."


@dataclass(frozen=True, eq=False)
class Partial(Record):
    function: Object
    arguments: tuple[Object, ...]
    names: tuple[str, ...]
    values: tuple[Object, ...]
    dynamic = ("function", "arguments", "values")

    def python_class(self) -> type:
        return functools.partial

    def shape(self) -> object:
        return super().shape(), len(self.arguments)

    def own_attribute(self, t: Tracer, name: str) -> Object:
        t.refuse("the attributes of a partial do not compile")

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        bound = dict(zip(self.names, self.values, strict=True))
        return calls.call(t, self.function, [*self.arguments, *arguments], bound | named)


@rule(functools.partial, direct=True, splits=1)
def _partial(t: Tracer, function: Object, /, *arguments: Object, **named: Object) -> Partial:
    if not classes.lookup(t, class_of(function), "__call__"):
        mistyped(t, "the first argument must be callable")
    return Partial(function, arguments, tuple(named), tuple(named.values()))


@lifter(functools.partial)
def _lift(t: Tracer, x: functools.partial[object], lift: Lifting) -> Partial:
    values = tuple(map(lift, x.keywords.values()))
    return Partial(lift(x.func), tuple(map(lift, x.args)), tuple(x.keywords), values)


@rule(functools.reduce, direct=True, splits=0)
def _reduce(t: Tracer, function: Object, iterable: Object, start: Object = MISSING, /) -> Object:
    total = Box(start)

    def step(x: Object) -> None:
        if any(option is MISSING for _, option in options_of(total.contents)):
            new = t.options(
                total.contents, lambda a: x if a is MISSING else calls.call(t, function, [a, x])
            )
        else:
            new = calls.call(t, function, [total.contents, x])
        t.heap.set(total, new)

    iteration.for_each(t, iterable, step)
    return t.options(
        total.contents,
        lambda x: fail(t, TypeError, "reduce() of empty iterable") if x is MISSING else x,
    )


@rule(functools.update_wrapper, direct=True)
def _update_wrapper(
    t: Tracer, wrapper: Object, wrapped: Object, assigned: Object = (), updated: Object = ()
) -> Object:
    """All that it changes are attributes, and those of a closure cannot be read."""
    if not isinstance(wrapper, Stateful):
        t.decline("only a function that is defined here can be made a wrapper")
    for names in (assigned, updated):
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in names):
            t.refuse("the attributes that a wrapper takes must be named by a tuple of constants")
    if updated not in ((), functools.WRAPPER_UPDATES):
        t.refuse("only the `__dict__` of a wrapper can be updated")
    return wrapper


def _parts(x: Object, place: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Object]]:
    """All that may be hashed as part of a key, each with its indices in the tuples around it."""
    for _, option in options_of(x):
        yield place, option
        if isinstance(items := payload(option), tuple):
            for at, item in enumerate(items):
                yield from _parts(item, (*place, at))


def _require_faithful_key(t: Tracer, function: Any, key: tuple[Object, ...]) -> None:
    """Refuse unless arguments that the cache takes for the same ones give the same result."""
    for place, x in _parts(key):
        if isinstance(x, Broken):
            t.refuse_broken(x)
        cls, problem = class_of(x), f"a cached function cannot be given a {describe(x)}"
        if cls.__hash__ is None:
            t.refuse(f"{problem}, which has no hash")
        own = classes.overrides(t, cls, "__eq__") or classes.overrides(t, cls, "__hash__")
        if own and not (isinstance(x, Number | Fixed)):
            t.refuse(f"{problem}, which has its own __hash__ or __eq__", _UNCACHED)
        family = next((each for each in _EQUAL_ACROSS_CLASSES if issubclass(cls, each)), None)
        if family and not (len(place) == 1 and function.cache_parameters()["typed"]):
            first = t.outside.key_classes.setdefault((function, place, family), cls)
            if first is not cls:
                t.refuse(f"{problem} as well as a {first.__name__}, which may equal it", _UNCACHED)
    for part in reachable(key):
        if isinstance(part, Mutable) and part.anchor() and not part.readonly:
            if t.rolling.apart:  # which has only a copy to mark
                raise Unfit
            part.readonly = "the argument of a cached function, whose cache would go stale"


@caller(classes.is_cached)
def _cached(t: Tracer, function: Any, arguments: list[Object], named: Keywords) -> Object:
    """Traced as if there were no cache, so the cache must hold what the function now gives."""
    _require_faithful_key(t, function, (*arguments, *named.values()))
    given, start = known.real((tuple(arguments), tuple(named.values()))), next_serial()
    result = calls.call(t, function.__wrapped__, arguments, named)
    for part in reachable(result):
        if isinstance(part, Mutable) and part.anchor() and part.serial > start:
            part.readonly = part.readonly or "what a cache keeps, which compiled code cannot change"
    if isinstance(given, tuple) and (now := known.real(result)) is not MISSING:
        kept = evaluate(t, lambda: function(*given[0], **dict(zip(named, given[1], strict=True))))
        if type(kept) is not type(now) or (kept != now and repr(kept) != repr(now)):
            t.refuse(
                f"the cache of {function.__name__}() holds what it no longer gives",
                "Call its cache_clear().",
            )
    return result
