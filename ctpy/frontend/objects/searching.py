"""Comparing sequences, and looking for their items."""

from __future__ import annotations

import array
import contextlib
import operator
from collections.abc import Callable
from typing import cast

from ctpy.frontend.model import arithmetic, calls, operators
from ctpy.frontend.model.codes import Comparison
from ctpy.frontend.model.rules import method, rule
from ctpy.frontend.objects import in_memory, sequences, spans, stores, tables
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.plain import searches
from ctpy.frontend.state import aliases, loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, Integer, Number, boolean, is_number, number, raw
from ctpy.frontend.state.raising import check, mistyped
from ctpy.frontend.state.sequence import Part, Region, Sequence
from ctpy.frontend.state.values import MISSING, Box, Choice, Mutable, Object, class_of, describe
from ctpy.ir import op
from ctpy.ir.buffers import Access
from ctpy.ir.nodes import Value, constant
from ctpy.language.arrays import ArrayView
from ctpy.language.types import VecType

_ORDERED = (list, tuple, bytes, bytearray)


def is_simple(x: Object) -> bool:
    """Whether `==` on all that it holds runs none of the program's code, and ignores identity."""
    held = x.contents if isinstance(x, Sequence) and x.kind is list else x
    if isinstance(held, tuple):
        return all(is_number(each) or is_simple(each) for each in held)
    if isinstance(x, Choice):
        return all(is_simple(option) for _, option in x.options)
    return x is None or isinstance(x, int | bytes | str | Number | Sequence | Part)


def _holds_numbers(x: Object) -> bool:
    """Whether its items can all be ordered, even those that Python would not get to."""
    held = x.contents if isinstance(x, Sequence) else x
    if isinstance(held, Region):
        return not isinstance(held.item, VecType)
    return all(map(is_number, held)) if isinstance(held, tuple) else in_memory.is_bytes(x)


@rule(searches.matches, direct=True, splits=0)
def _matches(t: Tracer, item: Object, wanted: Object, /) -> Integer:
    if is_simple(item) and is_simple(wanted):
        return boolean(operators.truth(t, operators.compare(t, Comparison.EQ, item, wanted)))

    def one(a: Object, b: Object) -> Object:
        if a is b:
            return True
        if isinstance(a, Mutable) and isinstance(b, Mutable) and a in b.aliases:
            start = t.checkpoint()  # Python does not compare them where they are one object
            calls.call(t, searches.require_reflexive, [a])
            if t.has_written_since(start):
                t.refuse(searches.MAY_BE_ONE, "Compare the items with ==.")
        return boolean(operators.truth(t, operators.compare(t, Comparison.EQ, a, b)))

    return cast(Integer, t.options(item, lambda a: t.options(wanted, lambda b: one(a, b))))


def _search_with(t: Tracer, search: Callable[..., object], *arguments: Object) -> Object:
    with contextlib.ExitStack() as held:
        for each in arguments:
            if isinstance(each, Sequence):
                held.enter_context(aliases.frozen(each, "a list that is being compared"))
        t.choosing += 1  # the values decide which items are reached, and so whether types clash
        try:
            return calls.call(t, search, list(arguments))
        finally:
            t.choosing -= 1


def _comparison(code: Comparison) -> Callable[..., Object]:
    def run(t: Tracer, a: Object, b: Object, /) -> Object:
        a, b = sequences.listed(t, a), sequences.listed(t, b)
        alike = in_memory.is_bytes(b) if in_memory.is_bytes(a) else class_of(a) is class_of(b)
        if not alike:
            if class_of(b) is array.array and in_memory.is_bytes(a):
                t.decline("bytes cannot be compared with an array", "Use its tobytes().")
            if in_memory.has_hidden_bytes(b):
                t.refuse(f"the bytes of this {describe(b)} do not compile")
            return NotImplemented
        if code in (Comparison.EQ, Comparison.NE):
            same = equal(t, a, b)
            return boolean(same if code is Comparison.EQ else t.negate(same))
        if not (_holds_numbers(a) and _holds_numbers(b)):
            return _search_with(t, searches.order, a, b, getattr(operator, code.value))
        ordered = [a, b] if code in (Comparison.LT, Comparison.GE) else [b, a]
        before = operators.truth(t, calls.call(t, searches.precedes, ordered))
        return boolean(before if code in (Comparison.LT, Comparison.GT) else t.negate(before))

    return run


COMPARISONS = {code: _comparison(code) for code in Comparison}
for _code, _run in COMPARISONS.items():
    _equality = _code in (Comparison.EQ, Comparison.NE)
    method((*_ORDERED, memoryview) if _equality else _ORDERED, f"__{_code.value}__")(_run)


def equal(t: Tracer, a: Object, b: Object) -> Value:
    """Whether two sequences have equal items."""
    if not (in_memory.is_bytes(a) and in_memory.is_bytes(b)):
        every = is_simple(a) and is_simple(b)
        return raw(_search_with(t, searches.all_equal if every else searches.none_differs, a, b))
    length = in_memory.length(t, a)

    def compare() -> Object:
        left, right = in_memory.byte_place(t, a, ""), in_memory.byte_place(t, b, "")
        size = min(length, right.length, key=lambda n: n.constant is None)
        difference = Box(0)

        def step(width: int, base: Value) -> Callable[[Value], None]:
            def run(k: Value) -> None:
                at = t.add(base, t.mul(k, width))
                x, y = (
                    t.read(Access(p.buffer, width), p.offset(t, at), None) for p in (left, right)
                )
                total = t.apply(op.OR, raw(difference.contents), t.apply(op.XOR, x, y))
                t.heap.set(difference, number(total))

            return run

        words = t.apply(op.SHR, size, 3)
        loops.counted(t, words, step(8, constant(0)))
        loops.counted(t, t.low(size, 3), step(1, t.mul(words, 8)))
        return boolean(t.eq(raw(difference.contents), 0))

    return raw(t.fork(t.eq(length, in_memory.length(t, b)), compare, lambda: False))


def _sought(t: Tracer, x: Object, wanted: Object) -> Object:
    """One item. MISSING for a run of bytes, which `plain.text` looks for."""
    if class_of(x) not in (bytes, bytearray):
        return wanted
    part = in_memory.bytes_like(t, wanted)
    if part is None:
        return stores.stored(t, wanted, BYTE)
    return sequences.get(t, part, 0) if in_memory.length(t, part).constant == 1 else MISSING


@method((*_ORDERED, ArrayView), "__contains__")
def contains(t: Tracer, x: Object, wanted: Object, /) -> Object:
    item, items = _sought(t, x, wanted), in_memory.in_registers(t, x)
    if item is MISSING:
        return calls.call(t, searches.contains_run, [x, in_memory.bytes_like(t, wanted)])
    if items is not None and is_number(item) and all(isinstance(each, int) for each in items):
        return boolean(tables.contains(t, items, arithmetic.scalar(t, item)))
    every = is_simple(x) and is_simple(item)
    return _search_with(t, searches.contains if every else searches.reaches, x, item)


def _search(t: Tracer, x: Object, wanted: Object, span: tuple[Object, ...]) -> tuple[Value, Value]:
    """Whether an item is there, and if so, where it first is. `span` is a start and a stop."""
    items = in_memory.in_registers(t, x)
    if items and all(isinstance(each, int) for each in items) and is_number(wanted) and not span:
        value = arithmetic.scalar(t, wanted)
        return tables.contains(t, items, value), tables.position(t, items, value)
    if len(span) > 2 or (any(each is None for each in span) and not in_memory.is_bytes(x)):
        mistyped(t, "the start and the stop of a search must be integers")
    start, count, _ = spans.bounds(t, Slice(*span), in_memory.length(t, x))
    search = searches.find if is_simple(x) and is_simple(wanted) else searches.find_first
    place = raw(_search_with(t, search, x, wanted, number(start), number(t.add(start, count))))
    return t.le(0, place), place


@method(_ORDERED, "index")
def index(t: Tracer, x: Object, wanted: Object, /, *span: Object) -> Object:
    if (item := _sought(t, x, wanted)) is MISSING:
        return MISSING
    found, place = _search(t, x, item, span)
    check(t, found, ValueError, "the item is not there", "the item may not be there")
    return number(place)


@method((bytes, bytearray), "find")
def find(t: Tracer, x: Object, wanted: Object, /, *span: Object) -> Object:
    if (item := _sought(t, x, wanted)) is MISSING:
        return MISSING
    return number(t.select(*_search(t, x, item, span), -1))


@method(_ORDERED, "count")
def count(t: Tracer, x: Object, wanted: Object, /, *span: Object) -> Object:
    if span and not in_memory.is_bytes(x):
        mistyped(t, "count() takes exactly one argument")
    if span or (item := _sought(t, x, wanted)) is MISSING:
        return MISSING
    return _search_with(t, searches.count, x, item)
