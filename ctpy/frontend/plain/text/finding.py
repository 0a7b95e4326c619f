"""`find`, `count`, `startswith` and their kin. Bounds only mask a scan, so they may be secret."""

from __future__ import annotations

import operator
from typing import TypeAlias

from ctpy.frontend.plain.text.text_helpers import Text, method
from ctpy.language.operations import select
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import codes, is_known, unsupported

Part: TypeAlias = str | Buffer
Bound: TypeAlias = int | None


def _window(length: int, start: Bound, end: Bound) -> tuple[int, int]:
    """As for a slice, except that a start past the end stays there."""
    first = 0 if start is None else operator.index(start)
    stop = length if end is None else operator.index(end)
    first = select(first < 0, max(first + length, 0), first)
    return first, select(stop < 0, max(stop + length, 0), min(stop, length))


def _wanted(sub: Part | int) -> bytes:
    return codes(sub) if isinstance(sub, (str, bytes, bytearray, memoryview)) else bytes([sub])


def matches(data: bytes, part: bytes, at: int) -> bool:
    """Whether `part` stands at a public place, where there is room for it."""
    return data[at : at + len(part)] == part


def _search(text: Text, sub: Part | int, start: Bound, end: Bound, backwards: bool) -> int:
    data, part = codes(text), _wanted(sub)
    first, stop = _window(len(data), start, end)
    candidates = range(len(data) - len(part) + 1)
    found = -1
    for at in candidates if backwards else reversed(candidates):
        hit = (first <= at) & (at + len(part) <= stop) & matches(data, part, at)
        found = select(hit, at, found)
    return found


def _present(text: Text, place: int) -> int:
    if place < 0:
        raise ValueError("substring not found" if isinstance(text, str) else "subsection not found")
    return max(place, 0)


@method("find")
def find(text: Text, sub: Part | int, start: Bound = None, end: Bound = None, /) -> int:
    return _search(text, sub, start, end, backwards=False)


@method("rfind")
def rfind(text: Text, sub: Part | int, start: Bound = None, end: Bound = None, /) -> int:
    return _search(text, sub, start, end, backwards=True)


@method("index")
def index(text: Text, sub: Part | int, start: Bound = None, end: Bound = None, /) -> int:
    return _present(text, find(text, sub, start, end))


@method("rindex")
def rindex(text: Text, sub: Part | int, start: Bound = None, end: Bound = None, /) -> int:
    return _present(text, rfind(text, sub, start, end))


@method("count")
def count(text: Text, sub: Part | int, start: Bound = None, end: Bound = None, /) -> int:
    data, part = codes(text), _wanted(sub)
    free, stop = _window(len(data), start, end)
    total = 0
    for at in range(len(data) - len(part) + 1):
        hit = (free <= at) & (at + len(part) <= stop) & matches(data, part, at)
        total += hit
        free = select(hit, at + len(part), free)
    return total


def _affixes(text: Text, given: Part | tuple[Part, ...]) -> list[bytes]:
    parts = given if isinstance(given, tuple) else (given,)
    kinds = (str,) if isinstance(text, str) else (bytes, bytearray, memoryview)
    if not all(isinstance(part, kinds) for part in parts):
        unsupported("a prefix or suffix is not of the text's kind")
    return [codes(part) for part in parts]


def _stands_at(data: bytes, part: bytes, place: int) -> bool:
    """`matches`, at a place that may be secret."""
    if is_known(place):
        return matches(data, part, place)
    found = False
    for at in range(len(data) - len(part) + 1):
        found |= (at == place) & matches(data, part, at)
    return found


@method("startswith")
def startswith(
    text: Text, prefix: Part | tuple[Part, ...], start: Bound = None, end: Bound = None, /
) -> bool:
    data, found = codes(text), False
    first, stop = _window(len(data), start, end)
    for part in _affixes(text, prefix):
        found |= (first + len(part) <= stop) & _stands_at(data, part, first)
    return found


@method("endswith")
def endswith(
    text: Text, suffix: Part | tuple[Part, ...], start: Bound = None, end: Bound = None, /
) -> bool:
    data, found = codes(text), False
    first, stop = _window(len(data), start, end)
    for part in _affixes(text, suffix):
        place = max(stop - len(part), 0)
        there = matches(data, part, place) if end is None else _stands_at(data, part, place)
        found |= (first + len(part) <= stop) & there
    return found
