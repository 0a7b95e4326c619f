"""Iterators that Python makes of other things."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ctpy.frontend.plain.searches import matches
from ctpy.language.stand_ins import require

_T = TypeVar("_T")


def filtered(test: Callable[[_T], object] | None, items: Iterator[_T]) -> Iterator[_T]:
    for item in items:
        if item if test is None else test(item):
            yield item


def by_index(items: Sequence[_T]) -> Iterator[_T]:
    """For a class that has `__getitem__` and no `__iter__`."""
    index = 0
    while True:
        try:
            item = items[index]
        except (IndexError, StopIteration):
            return
        yield item
        index += 1


def backwards(items: Sequence[_T], length: int) -> Iterator[_T]:
    for index in reversed(range(length)):
        try:
            item = items[index]
        except (IndexError, StopIteration):
            return
        yield item


def until(function: Callable[[], _T], sentinel: object) -> Iterator[_T]:
    while True:
        try:
            item = function()
        except StopIteration:
            return
        if matches(sentinel, item):
            return
        yield item


def ask_length(items: Any, has_length: bool) -> None:
    try:
        length = len(items) if has_length else items.__length_hint__()
        usable = length is NotImplemented or (isinstance(length, int) and 0 <= length < 2**63)
    except BaseException:
        usable = False
    require(usable, "asking this iterable for its length may raise", "Use a `for` loop.")


def records(format: str, data: memoryview, size: int) -> Iterator[tuple[object, ...]]:
    for offset in range(0, len(data), size):
        yield struct.unpack_from(format, data, offset)
