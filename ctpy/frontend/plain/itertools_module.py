"""The module `itertools`.

Each function checks its arguments and takes its iterators at once, as the original does, and
returns a generator. One that calls the user's function ends if that raises `StopIteration`.
"""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.language.stand_ins import require, stands_for, unsupported

_T = TypeVar("_T")
_U = TypeVar("_U")
_MISSING: Any = object()


def _chained(iterables: Iterable[Iterable[_T]]) -> Iterator[_T]:
    for iterable in iterables:
        for item in iterable:  # noqa: UP028 (`yield from` would close it along with the chain)
            yield item


@stands_for(itertools.chain)
def chain(*iterables: Iterable[_T]) -> Iterator[_T]:
    return _chained(iterables)


@stands_for(itertools.chain.from_iterable)
def from_iterable(iterable: Iterable[Iterable[_T]], /) -> Iterator[_T]:
    return _chained(iter(iterable))


def _place(number: object, default: int, least: int) -> int:
    if number is None:
        return default
    if not isinstance(number, int) and hasattr(number, "__index__"):
        unsupported("islice() is given a bound that is not an int")
    if not isinstance(number, int) or not least <= number <= sys.maxsize:
        raise ValueError("Arguments for islice() must be None or an integer in range")
    return operator.index(number)


def _sliced(items: Iterator[_T], start: int, stop: int | None, step: int) -> Iterator[_T]:
    numbered = (
        enumerate(items) if stop is None else zip(range(max(start, stop)), items, strict=False)
    )
    for place, item in numbered:
        if (place >= start) & (place % step == start % step):
            yield item


@stands_for(itertools.islice)
def islice(iterable: Iterable[_T], /, *bounds: int | None) -> Iterator[_T]:
    if not 1 <= len(bounds) <= 3:
        raise TypeError("islice expected 2 to 4 arguments")
    start, stop, step = (None, bounds[0], None) if len(bounds) == 1 else (*bounds, None)[:3]
    end = None if stop is None else _place(stop, 0, 0)
    first, stride = _place(start, 0, 0), _place(step, 1, 1)
    return _sliced(iter(iterable), first, end, stride)


def _counting(number: int, step: int) -> Iterator[int]:
    while True:
        yield number
        number += step


@stands_for(itertools.count)
def count(start: int = 0, step: int = 1) -> Iterator[int]:
    if type(start) is not int or type(step) is not int:
        unsupported("count() is given a start or a step that is not an int", "Convert it by int().")
    return _counting(start, step)


def _cycling(items: Iterator[_T]) -> Iterator[_T]:
    """It has one `yield`, so that a loop that is not unrolled can resume it."""
    saved: list[_T] = []
    place, is_first_pass = 0, True
    while True:
        if is_first_pass:
            try:
                saved.append(next(items))
            except StopIteration:
                is_first_pass = False
        if not saved:
            return
        if place >= len(saved):
            place = 0
        yield saved[place]
        place += 1


@stands_for(itertools.cycle)
def cycle(iterable: Iterable[_T], /) -> Iterator[_T]:
    return _cycling(iter(iterable))


def _repeating(item: _T, times: int) -> Iterator[_T]:
    for _ in range(times):
        yield item


def _forever(item: _T) -> Iterator[_T]:
    while True:
        yield item


@stands_for(itertools.repeat)
def repeat(object: _T, times: int = _MISSING) -> Iterator[_T]:
    return _forever(object) if times is _MISSING else _repeating(object, as_size(times))


def _accumulating(
    items: Iterator[Any], function: Callable[[Any, Any], Any] | None, total: Any
) -> Iterator[Any]:
    try:
        if total is None:
            total = next(items)
        yield total
        for item in items:
            total = total + item if function is None else function(total, item)
            yield total
    except StopIteration:
        return


@stands_for(itertools.accumulate)
def accumulate(
    iterable: Iterable[Any], func: Callable[[Any, Any], Any] | None = None, *, initial: Any = None
) -> Iterator[Any]:
    return _accumulating(iter(iterable), func, initial)


def _zipping(iterators: list[Iterator[_T]], fill: _U) -> Iterator[tuple[_T | _U, ...]]:
    running = [True] * len(iterators)
    while iterators:
        row: list[_T | _U] = []
        for i, iterator in enumerate(iterators):
            item: _T | _U = fill
            if running[i]:
                try:
                    item = next(iterator)
                except StopIteration:
                    running[i] = False
                    if not any(running):
                        return
            row.append(item)
        yield tuple(row)


def _is_plain_sequence(items: object) -> bool:
    kinds = (bytes, bytearray, list, tuple)
    return isinstance(items, kinds) and type(items) in kinds


def _zipping_sequences(
    sequences: tuple[Sequence[Any], ...], fill: Any
) -> Iterator[tuple[Any, ...]]:
    """By a counted loop, which bounds what is made of the rows."""
    lengths = [len(each) for each in sequences]
    for at in range(max(lengths)):
        yield tuple([each[at] if at < len(each) else fill for each in sequences])
        for each, length in zip(sequences, lengths, strict=True):
            require(len(each) == length, "an argument of zip_longest() may change its length")


@stands_for(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Iterator[tuple[Any, ...]]:
    if iterables and all(_is_plain_sequence(each) for each in iterables):
        return _zipping_sequences(iterables, fillvalue)
    return _zipping([iter(iterable) for iterable in iterables], fillvalue)


def _applying(function: Callable[..., _T], rows: Iterator[Iterable[Any]]) -> Iterator[_T]:
    try:
        for row in rows:
            yield function(*row)
    except StopIteration:
        return


@stands_for(itertools.starmap)
def starmap(function: Callable[..., _T], iterable: Iterable[Iterable[Any]], /) -> Iterator[_T]:
    return _applying(function, iter(iterable))


def _taking(predicate: Callable[[_T], object], items: Iterator[_T]) -> Iterator[_T]:
    try:
        for item in items:
            if not predicate(item):
                return
            yield item
    except StopIteration:
        return


@stands_for(itertools.takewhile)
def takewhile(predicate: Callable[[_T], object], iterable: Iterable[_T], /) -> Iterator[_T]:
    return _taking(predicate, iter(iterable))


def _dropping(predicate: Callable[[_T], object], items: Iterator[_T]) -> Iterator[_T]:
    started = False
    try:
        for item in items:
            started = started or not predicate(item)
            if started:
                yield item
    except StopIteration:
        return


@stands_for(itertools.dropwhile)
def dropwhile(predicate: Callable[[_T], object], iterable: Iterable[_T], /) -> Iterator[_T]:
    return _dropping(predicate, iter(iterable))


def _rejected(predicate: Callable[[_T], object] | None, items: Iterator[_T]) -> Iterator[_T]:
    try:
        for item in items:
            if not (item if predicate is None else predicate(item)):
                yield item
    except StopIteration:
        return


@stands_for(itertools.filterfalse)
def filterfalse(function: Callable[[_T], object] | None, iterable: Iterable[_T], /) -> Iterator[_T]:
    return _rejected(function, iter(iterable))


def _selected(pairs: Iterator[tuple[_T, object]]) -> Iterator[_T]:
    for item, selected in pairs:
        if selected:
            yield item


@stands_for(itertools.compress)
def compress(data: Iterable[_T], selectors: Iterable[object]) -> Iterator[_T]:
    return _selected(zip(data, selectors, strict=False))


def _pairing(items: Iterator[_T]) -> Iterator[tuple[_T, _T]]:
    try:
        previous = next(items)
    except StopIteration:
        return
    for item in items:
        yield previous, item
        previous = item


@stands_for(itertools.pairwise)
def pairwise(iterable: Iterable[_T], /) -> Iterator[tuple[_T, _T]]:
    return _pairing(iter(iterable))


def _batching(items: Iterator[_T], size: int, strict: bool) -> Iterator[tuple[_T, ...]]:
    for first in items:
        batch = [first]
        try:
            for _ in range(size - 1):
                batch.append(next(items))
        except StopIteration:
            if strict:
                raise ValueError("batched(): incomplete batch") from None
        yield tuple(batch)


def batched(iterable: Iterable[_T], n: int, *, strict: bool = _MISSING) -> Iterator[tuple[_T, ...]]:
    if strict is not _MISSING and sys.version_info < (3, 13):
        raise TypeError("batched() takes at most 2 arguments (3 given)")
    size = as_size(n)
    if size < 1:
        raise ValueError("n must be at least one")
    return _batching(iter(iterable), size, strict is not _MISSING and bool(strict))


if sys.version_info >= (3, 12):
    stands_for(itertools.batched)(batched)


@runtime_checkable
class _Copyable(Protocol):
    def __copy__(self) -> object: ...


class _Tee(Generic[_T]):
    """One of several readers of an iterator. Whichever is ahead saves the items for the rest."""

    __slots__ = ("_place", "_saved", "_source")

    def __init__(self, source: Iterator[_T], saved: list[_T]) -> None:
        self._source, self._saved, self._place = source, saved, 0

    def __iter__(self) -> Iterator[_T]:
        return self

    def __copy__(self) -> Iterator[_T]:
        other = _Tee(self._source, self._saved)
        other._place = self._place
        return other

    def __next__(self) -> _T:
        if self._place == len(self._saved):
            self._saved.append(next(self._source))
        self._place += 1
        return self._saved[self._place - 1]


class _Probe:
    """An iterator that counts the calls of its `__iter__`."""

    calls = 0

    def __iter__(self) -> _Probe:
        self.calls += 1
        return self

    def __next__(self) -> None:
        raise StopIteration


itertools.tee(_probe := _Probe())
_TEE_ASKS_TWICE = _probe.calls > 1  # as some releases of CPython do


@stands_for(itertools.tee)
def tee(iterable: Iterable[_T], n: int = 2, /) -> tuple[Iterator[_T], ...]:
    readers = as_size(n)
    if readers < 0:
        raise ValueError("n must be >= 0")
    if readers == 0:
        return ()
    twice = _TEE_ASKS_TWICE and hasattr(iterable, "__iter__")
    source = iter(iterable.__iter__() if twice else iterable)
    if isinstance(source, _Copyable):
        unsupported("tee() of an iterator that can be copied is not supported")
    saved: list[_T] = []
    return tuple([_Tee(source, saved) for _ in range(readers)])
