"""`functools.partial`, `reduce`, `wraps`, and functions under `cache`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from ctpy.frontend.model import calls, classes, iteration, known
from ctpy.frontend.model.rules import Lifting, caller, lifter, rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import evaluate, fail, mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Box,
    Keywords,
    Mutable,
    Object,
    Record,
    Stateful,
    class_of,
    describe,
    options_of,
    reachable,
)
from ctpy.ir.memory import next_serial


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


@caller(classes.is_cached)
def _cached(t: Tracer, function: Any, arguments: list[Object], named: Keywords) -> Object:
    """Traced as if there were no cache, so the cache must hold what the function now gives."""
    for each in (*arguments, *named.values()):
        hashing = classes.lookup(t, classes.common_class(each) or object, "__hash__")
        if hashing and hashing.value is None:
            t.refuse(f"a cached function cannot be given a {describe(each)}, which has no hash")
    given, start = known.real((tuple(arguments), tuple(named.values()))), next_serial()
    result = calls.call(t, function.__wrapped__, arguments, named)
    for part in reachable(result):
        if isinstance(part, Mutable) and part.anchor() and part.serial > start:
            part.readonly = part.readonly or "what a cache keeps, which compiled code cannot change"
    if isinstance(given, tuple) and (now := known.real(result)) is not MISSING:
        kept = evaluate(t, lambda: function(*given[0], **dict(zip(named, given[1], strict=True))))
        if kept != now and repr(kept) != repr(now):
            t.refuse(
                f"the cache of {function.__name__}() holds what it no longer gives",
                "Call its cache_clear().",
            )
    return result
