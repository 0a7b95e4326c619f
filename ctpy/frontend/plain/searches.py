"""Comparing sequences and looking for items.

Some look at every item, which needs no branch. They are only for items whose `==` has no effects.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ctpy.language.stand_ins import require

MAY_BE_ONE = "on some paths these items are one object, which `==` may not take for granted"


def matches(item: object, wanted: object) -> bool:
    """How a container compares its items."""
    return item is wanted or bool(item == wanted)


def require_reflexive(item: object) -> None:
    """Refuse unless `==` says of an object and itself what `is` does."""
    try:
        equal = bool(item == item)
    except BaseException:
        equal = False
    require(equal, MAY_BE_ONE, "Compare the items with ==.")


def all_equal(a: Sequence[object], b: Sequence[object]) -> bool:
    if len(a) != len(b):
        return False
    same = True
    for x, y in zip(a, b, strict=False):
        same &= x == y
    return same


def none_differs(a: Sequence[object], b: Sequence[object]) -> bool:
    if len(a) != len(b) and not isinstance(a, tuple):  # only lists look at their lengths first
        return False
    for x, y in zip(a, b, strict=False):
        if not matches(x, y):
            return False
    return len(a) == len(b)


def contains(items: Iterable[object], wanted: object) -> bool:
    """Looks at every item."""
    found = False
    for item in items:
        found |= item == wanted
    return found


def reaches(items: Iterable[object], wanted: object) -> bool:
    """Stops at the first that matches."""
    for item in items:
        if matches(item, wanted):
            return True
    return False


def count(items: Iterable[object], wanted: object) -> int:
    total = 0
    for item in items:
        total += matches(item, wanted)
    return total


def find(items: Sequence[object], wanted: object, start: int, stop: int) -> int:
    place = -1
    for i in reversed(range(len(items))):
        place = i if (items[i] == wanted) & (start <= i) & (i < stop) else place
    return place


def find_first(items: Sequence[object], wanted: object, start: int, stop: int) -> int:
    for i in range(start, stop):
        if matches(items[i], wanted):
            return i
    return -1


def precedes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    result = len(a) < len(b)
    for i in reversed(range(min(len(a), len(b)))):
        result = result if a[i] == b[i] else a[i] < b[i]
    return result


def order(
    a: Sequence[object], b: Sequence[object], test: Callable[[object, object], object]
) -> object:
    for x, y in zip(a, b, strict=False):
        if not matches(x, y):
            return test(x, y)
    return test(len(a), len(b))


def contains_run(data: bytes, part: bytes) -> bool:
    found = False
    for i in range(len(data) - len(part) + 1):
        found |= data[i : i + len(part)] == part
    return found
