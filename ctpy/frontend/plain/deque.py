"""`collections.deque`, over a list."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterable, Iterator
from typing import Any, Self

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.language.stand_ins import require, stands_for, unsupported

Item = Any
_LONGEST = 4096  # since a change at the left end moves every item


def _index(place: int) -> int:
    """One that is too large is an IndexError in a subscript, but an OverflowError in a call."""
    at = operator.index(place)
    require(-(2**63) <= at < 2**63, "this index of a deque may not fit 64 bits", "Check it first.")
    return at


@stands_for(collections.deque)
class deque:
    __slots__ = ("_changes", "_items", "_maxlen")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, iterable: Iterable[Item] = (), maxlen: int | None = None) -> None:
        if maxlen is not None:
            if not isinstance(maxlen, int):
                raise TypeError("an integer is required")
            maxlen = as_size(maxlen)
            if maxlen < 0:
                raise ValueError("maxlen must be non-negative")
        self._items: list[Item] = []
        self._maxlen = maxlen
        self._changes = 0  # of the kinds that would make an iterator raise
        self.extend(iterable)

    @property
    def maxlen(self) -> int | None:
        return self._maxlen

    def _change(self) -> None:
        self._changes = self._changes + 1 & 2**64 - 1

    def _is_over(self, spare: int = 0) -> bool:
        require(len(self._items) <= _LONGEST, "this deque may hold over 4,096 items", "Use a list.")
        return self._maxlen is not None and len(self._items) + spare > self._maxlen

    def append(self, item: Item, /) -> None:
        self._change()
        self._items.append(item)
        if self._is_over():
            self._items.pop(0)

    def appendleft(self, item: Item, /) -> None:
        self._change()
        self._items.insert(0, item)
        if self._is_over():
            self._items.pop()

    def pop(self) -> Item:
        return self._taken(-1)

    def popleft(self) -> Item:
        return self._taken(0)

    def _taken(self, place: int) -> Item:
        if not self._items:
            raise IndexError("pop from an empty deque")
        self._change()
        return self._items.pop(place)

    def extend(self, iterable: Iterable[Item], /) -> None:
        for item in list(self._items) if iterable is self else iterable:
            self.append(item)

    def extendleft(self, iterable: Iterable[Item], /) -> None:
        for item in list(self._items) if iterable is self else iterable:
            self.appendleft(item)

    def insert(self, place: int, item: Item, /) -> None:
        at = as_size(place)
        if self._is_over(spare=1):
            raise IndexError("deque already at its maximum size")
        self._change()
        self._items.insert(at, item)

    def remove(self, value: Item, /) -> None:
        self._items.remove(value)
        self._change()

    def clear(self) -> None:
        self._change()
        self._items.clear()

    def reverse(self) -> None:
        self._change()
        self._items.reverse()

    def rotate(self, n: int = 1, /) -> None:
        steps, old = as_size(n), list(self._items)
        self._change()
        for at in range(len(old)):
            self._items[at] = old[(at - steps) % len(old)]

    def copy(self) -> deque:
        return deque(self._items, self._maxlen)

    __copy__ = copy

    def count(self, value: Item, /) -> int:
        return self._items.count(value)

    def index(self, value: Item, /, *bounds: int) -> int:
        return self._items.index(value, *bounds)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, value: Item) -> bool:
        return value in self._items

    def __getitem__(self, place: int) -> Item:
        return self._items[_index(place)]

    def __setitem__(self, place: int, item: Item) -> None:
        self._items[_index(place)] = item

    def __delitem__(self, place: int) -> None:
        del self._items[_index(place)]
        self._change()

    def __iter__(self) -> Iterator[Item]:
        return self._walk(range(len(self._items)), self._changes)

    def __reversed__(self) -> Iterator[Item]:
        return self._walk(range(len(self._items) - 1, -1, -1), self._changes)

    def _walk(self, places: range, changes: int) -> Iterator[Item]:
        problem = "a deque may be changed while it is iterated"
        for at in places:
            require(self._changes == changes, problem)
            yield self._items[at]
        require(self._changes == changes, problem)

    def __eq__(self, other: object) -> bool:
        return self._items == other._items if isinstance(other, deque) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return self._items != other._items if isinstance(other, deque) else NotImplemented

    def __lt__(self, other: deque) -> bool:
        return self._items < other._items if isinstance(other, deque) else NotImplemented

    def __le__(self, other: deque) -> bool:
        return self._items <= other._items if isinstance(other, deque) else NotImplemented

    def __gt__(self, other: deque) -> bool:
        return self._items > other._items if isinstance(other, deque) else NotImplemented

    def __ge__(self, other: deque) -> bool:
        return self._items >= other._items if isinstance(other, deque) else NotImplemented

    def __add__(self, other: deque) -> deque:
        if not isinstance(other, deque):
            return NotImplemented
        joined = self.copy()
        joined.extend(other)
        return joined

    def __iadd__(self, other: Iterable[Item]) -> Self:
        self.extend(other)
        return self

    def __mul__(self, times: int) -> deque:
        return self.copy().__imul__(times)

    __rmul__ = __mul__

    def __imul__(self, times: int) -> Self:
        if not isinstance(times, int):
            unsupported("a deque is multiplied by something that is not an int")
        repeated = self._items * as_size(times)
        self.clear()
        self.extend(repeated)
        return self

    def __repr__(self) -> str:
        unsupported("a deque cannot be formatted")
