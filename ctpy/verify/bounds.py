"""Tighter intervals for C, which comes with no masks and no proof of its bounds.

These rules read and make only facts: the hints of a `Value` play no part.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal, TypeAlias

from ctpy.verify import intervals
from ctpy.verify.intervals import ANYWHERE, FIRST_BUFFER, FRAME, IMAGE, NUMBER, Value

Span: TypeAlias = tuple[int, int]  # both ends are included
Relation: TypeAlias = Literal["<", "<=", "==", "!=", ">=", ">"]

ANY_WORD = -1 << 63, (1 << 63) - 1
_LOWEST_ADDRESS = 4096  # nothing is mapped below it


def span(a: Value | None) -> Span:
    """The interval of the word less its base, read as signed."""
    return ANY_WORD if a is None or a.drift or a.length else (a.low, a.high)


def between(low: int, high: int, like: Value = intervals.PUBLIC) -> Value:
    """A word with this interval, and the base and the alignment of another."""
    if low <= -intervals.LIMIT or high >= intervals.LIMIT:
        return like._replace(length=0, low=0, top=0, high=0, drift=ANYWHERE)
    if low == high and not like.spread:
        return intervals.constant(low, like.base)
    return like._replace(length=0, low=low, top=low, high=high, drift=intervals.BOUNDED)


def _aligned(a: Value, low: int, high: int) -> Span:
    """The part of an interval that the word's alignment allows."""
    if a.spread:
        return low, high
    residue = a.residue - intervals.constant(0, a.base).residue
    return low + (residue - low) % a.step, high - (high - residue) % a.step


def restrict(a: Value, allowed: Sequence[Span]) -> Value | None:
    """The word, given that less its base it lies in one of these. None if it cannot."""
    low, high = span(a)
    parts = [_aligned(a, max(low, start), min(high, end)) for start, end in allowed]
    parts = [(start, end) for start, end in parts if start <= end]
    if not parts:
        return None
    return between(min(start for start, _ in parts), max(end for _, end in parts), a)


def is_one_object(base: int) -> bool:
    return base in (FRAME, IMAGE) or (base >= FIRST_BUFFER and base.bit_count() == 1)


def subtract(a: Value | None, b: Value | None) -> Value | None:
    """A word less a number, or the distance between two addresses with one base."""
    if a is None or b is None or a.spread or b.spread:
        return None
    if b.base and not (a.base == b.base and is_one_object(b.base)):
        return None
    step = min(a.step, b.step)
    like = Value(a.base ^ b.base, step=step, residue=(a.residue - b.residue) % step)
    (a_low, a_high), (b_low, b_high) = span(a), span(b)
    return between(a_low - b_high, a_high - b_low, like)


def multiply(a: Value | None, b: Value | None) -> Value | None:
    """The product of two public numbers."""
    if a is None or b is None or a.base or b.base:
        return None
    products = [x * y for x in span(a) for y in span(b)]
    return between(min(products), max(products))


def _window(bits: int, signed: bool) -> Span:
    """The numbers that so many bits can stand for."""
    low = -1 << bits - 1 if signed else 0
    return low, low + (1 << bits) - 1


def reading(a: Value | None, bits: int, signed: bool) -> Span:
    """The interval of the low `bits` bits of a word, read as signed or unsigned."""
    first, last = _window(bits, signed)
    low, high = ANY_WORD if a is None or a.base else span(a)
    shift = low - first >> bits << bits
    return (low - shift, high - shift) if high - shift <= last else (first, last)


def _related(relation: Relation, other: Span, window: Span) -> list[Span]:
    (low, high), (first, last) = other, window
    if relation == "!=":
        return [(first, low - 1), (low + 1, last)] if low == high else [window]
    start = {">": low + 1, ">=": low, "==": low}.get(relation, first)
    end = {"<": high - 1, "<=": high, "==": high}.get(relation, last)
    return [(start, end)]


def allowed(a: Value, relation: Relation, b: Value, bits: int, signed: bool) -> list[Span]:
    """Where `a` less its base may lie, if the low `bits` bits of the two are so related."""
    low, high = span(a)
    if a.base or b.base:
        comparable = a.base == b.base and is_one_object(a.base) and bits == 64
        wraps = min(low, span(b)[0]) < -_LOWEST_ADDRESS
        if not comparable or (wraps and relation not in ("==", "!=")):
            return [ANY_WORD]
        return _related(relation, span(b), ANY_WORD)
    window = _window(bits, signed)
    first, last = low - window[0] >> bits, high - window[0] >> bits
    if last - first > 1:
        return [ANY_WORD]
    spans = _related(relation, reading(b, bits, signed), window)
    return [(start + (n << bits), end + (n << bits)) for n in (first, last) for start, end in spans]


def widen_to(
    old: Value | None, new: Value | None, floors: Collection[int], ceilings: Collection[int]
) -> Value | None:
    """A join that moves a growing end on to the next mark, or gives it up if none is left."""
    both = intervals.join(old, new)
    if both is None or old is None or both == old:
        return both
    low, high = span(both)
    if not old.exact:
        if high > span(old)[1]:
            mark = min((mark for mark in ceilings if mark >= old.high), default=ANY_WORD[1])
            high = max(high, _aligned(both, low, mark)[1])
        if low < span(old)[0]:
            mark = max((mark for mark in floors if mark <= old.low), default=ANY_WORD[0])
            low = min(low, _aligned(both, mark, high)[0])
    return between(low, high, both)


def extend(a: Value | None, bits: int, signed: bool) -> Value:
    """The low `bits` bits of a public word, extended."""
    like = a if a is not None and a.base == NUMBER and not a.spread else intervals.PUBLIC
    return between(*reading(a, bits, signed), like)
