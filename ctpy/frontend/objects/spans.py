"""Ranges and slices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from ctpy.frontend.model import arithmetic, calls, known
from ctpy.frontend.model.rules import INDEXING, Indexing, Lifting, lifter, method, rule
from ctpy.frontend.plain import searches
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Integer, boolean, is_number, number, raw
from ctpy.frontend.state.raising import check, evaluate, fail
from ctpy.frontend.state.values import MISSING, Choice, Copier, Object, Record
from ctpy.ir import op
from ctpy.ir.builder import Operand
from ctpy.ir.nodes import Value, constant


@dataclass(frozen=True, eq=False)
class Span(Record):
    """A range that is not known when compiling."""

    start: Value
    stop: Value
    step: Value
    length: Value
    dynamic = ("start", "stop", "step", "length")

    def python_class(self) -> type:
        return range


@dataclass(frozen=True, eq=False)
class Slice(Record):
    start: Object = None
    stop: Object = None
    step: Object = None
    dynamic = ("start", "stop", "step")

    def python_class(self) -> type:
        return slice

    def real(self, copy: Copier) -> object:
        return slice(copy(self.start), copy(self.stop), copy(self.step))


@lifter(slice)
def _lift_slice(t: Tracer, x: slice, lift: Lifting) -> Slice:
    return Slice(lift(x.start), lift(x.stop), lift(x.step))


@rule(slice, direct=True, splits=0)
def _slice(t: Tracer, first: Object, stop: Object = MISSING, step: Object = None, /) -> Slice:
    return Slice(None, first) if stop is MISSING else Slice(first, stop, step)


def _span(t: Tracer, start: Value, stop: Value, step: Value) -> Span:
    check(t, t.ne(step, 0), ValueError, "range() arg 3 must not be zero", "the step may be zero")
    size = t.apply(op.ABS, step)
    distance = t.select(t.lt(0, step), t.sub(stop, start), t.sub(start, stop))
    count = t.apply(op.DIV, t.add(t.apply(op.MAX, distance, 0), t.sub(size, 1)), size)
    return Span(start, stop, step, count)


def _spanned(x: range | Span) -> Span:
    if isinstance(x, Span):
        return x
    count = max(-((x.start - x.stop) // x.step), 0)
    return Span(*map(constant, (x.start, x.stop, x.step, count)))


@rule(range, direct=True)
def _range(t: Tracer, first: Object, stop: Object = MISSING, step: Object = 1, /) -> range | Span:
    parts = (0, first, step) if stop is MISSING else (first, stop, step)
    values = [t.settled(arithmetic.scalar(t, x, "an argument of range")) for x in parts]
    if all(value.constant is not None for value in values):
        return evaluate(t, lambda: range(*(value.number for value in values)))
    return _span(t, *values)


def _item(t: Tracer, x: range | Span, i: Value) -> Integer:
    return number(t.add(x.start, t.mul(i, x.step)))


INDEXING[range] = INDEXING[Span] = Indexing(lambda t, x: _spanned(x).length, _item)


@method(range, "__getitem__")
def _get(t: Tracer, x: range | Span, index: Object, /) -> Object:
    if not isinstance(index, Slice):
        return _item(t, x, checked_index(t, index, _spanned(x).length))
    if isinstance(x, Span) or (part := known.real(index)) is MISSING:
        t.decline("a range can be sliced only where it is known when compiling")
    return evaluate(t, lambda: x[cast(slice, part)])


@method(range, "__bool__")
def _truth(t: Tracer, x: range | Span, /) -> Integer:
    return boolean(t.ne(_spanned(x).length, 0))


@method(range, "__contains__")
def _contains(t: Tracer, x: range | Span, wanted: Object, /) -> Object:
    if not is_number(wanted):
        return calls.call(t, searches.reaches, [x, wanted])
    span = _spanned(x)
    distance = t.sub(arithmetic.scalar(t, wanted), span.start)
    index = t.apply(op.DIV, distance, span.step)
    exact = t.eq(t.apply(op.MOD, distance, span.step), 0)
    return boolean(t.all(exact, t.le(0, index), t.lt(index, span.length)))


def _part(name: str) -> Callable[..., Object]:
    def read(t: Tracer, x: range | Span | Slice, /) -> Object:
        part = getattr(x, name)
        return number(part) if isinstance(part, Value) else part

    return read


for _name in ("start", "stop", "step"):
    method((range, slice), _name)(_part(_name))


def checked_index(t: Tracer, index: Object, length: Value) -> Value:
    i = t.settled(arithmetic.scalar(t, index, "an index"))
    inside = t.all(t.le(t.sub(0, length), i) if i.fact.lo < 0 else 1, t.lt(i, length))
    check(t, inside, IndexError, "index out of range", "the index may be out of range")
    return t.select(t.lt(i, 0), t.add(i, length), i) if i.fact.lo < 0 else i


def bounds(t: Tracer, part: Slice, length: Value) -> tuple[Value, Value, int]:
    """A slice's first index, its number of items, and its step."""
    part = Slice(t.possible(part.start), t.possible(part.stop), part.step)
    steps = t.options(part.step, lambda each: 1 if each is None else each)
    step = arithmetic.known(t, steps, "the step of a slice")
    if step == 0:
        fail(t, ValueError, "slice step cannot be zero")

    def edge(x: Object, default: Operand) -> Value:
        if x is None:
            return t.add(default, 0)
        if isinstance(x, Choice):
            return raw(t.options(x, lambda option: number(edge(option, default))))
        i = t.settled(arithmetic.scalar(t, x, "a slice's bound"))
        if i.fact.lo >= 0:
            return i
        return t.select(t.lt(i, 0), t.apply(op.MAX, t.add(i, length), 0 if step > 0 else -1), i)

    if step > 0:
        start, stop = edge(part.start, 0), edge(part.stop, length)
        span = t.apply(op.MIN, t.sub(stop, start), t.sub(length, start))
    else:
        last = t.sub(length, 1)
        start = t.apply(op.MIN, edge(part.start, last), last)
        span = t.sub(start, edge(part.stop, -1))
    count = (
        t.apply(op.DIV, t.add(t.apply(op.MAX, span, 0), abs(step) - 1), abs(step))
        if step != 1
        else None
    )
    count = count or t.apply(op.MAX, span, 0)
    if step == 1 and count.constant is None and is_number(part.start) and is_number(part.stop):
        expected = t.sub(raw(part.stop), raw(part.start))
        if expected.fact.hi > 0 and expected.arguments != (raw(part.stop), raw(part.start)):
            count = t.pure(op.GUESS, count, expected, fact=count.fact)
    return start, count, step
