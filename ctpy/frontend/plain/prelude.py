"""Built-ins that are written in the language itself, and traced like a user's code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def from_big_endian(data: Iterable[int]) -> int:
    result = 0
    for byte in data:
        result = result << 8 | byte
    return result


def sort(items: list[int]) -> None:
    """Odd-even transposition: which items are compared does not depend on their values."""
    for sweep in range(len(items)):
        for i in range(sweep & 1, len(items) - 1, 2):
            items[i], items[i + 1] = min(items[i], items[i + 1]), max(items[i + 1], items[i])


def sort_by(items: list[Any], key: Callable[[Any], Any], backwards: bool) -> None:
    """As `sort`. If the items are `backwards`, the keys are still made from first to last."""
    keys = [key(item) for item in items[::-1]][::-1] if backwards else [key(x) for x in items]
    for sweep in range(len(items)):
        for i in range(sweep & 1, len(items) - 1, 2):
            if keys[i + 1] < keys[i]:
                keys[i], keys[i + 1] = keys[i + 1], keys[i]
                items[i], items[i + 1] = items[i + 1], items[i]


def filtered(test: Callable[[Any], Any] | None, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


def iterated(items: Iterable[Any]) -> Iterator[Any]:
    yield from items


def first_or(items: Iterable[Any], default: Any) -> Any:
    for item in items:
        return item
    return default


def mapped(function: Callable[..., Any], rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


def equal_items(a: Any, b: Any) -> bool:
    if len(a) != len(b):
        return False
    same = True
    for x, y in zip(a, b, strict=False):
        same &= x == y
    return same


def contains(items: Iterable[Any], wanted: Any) -> bool:
    found = False
    for item in items:
        found |= item == wanted
    return found


def count(items: Iterable[Any], wanted: Any) -> int:
    total = 0
    for item in items:
        total += item == wanted
    return total


def find(items: Any, wanted: Any, start: int, stop: int) -> int:
    place = -1
    for i in reversed(range(len(items))):
        place = i if (items[i] == wanted) & (start <= i) & (i < stop) else place
    return place


def reverse(items: Any) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]


def starts_with(data: bytes, prefix: bytes) -> bool:
    return data[: len(prefix)] == prefix


def ends_with(data: bytes, suffix: bytes) -> bool:
    return len(data) >= len(suffix) and data[len(data) - len(suffix) :] == suffix


def left_justify(data: bytes, width: int, fill: bytes = b" ") -> bytes:
    return data + fill * (width - len(data))


def right_justify(data: bytes, width: int, fill: bytes = b" ") -> bytes:
    return data[:0] + fill * (width - len(data)) + data


def join(separator: bytes, parts: Iterable[bytes]) -> bytes:
    joined, first = separator[:0], True
    for part in parts:
        if len(separator) and not first:
            joined += separator
        joined += part
        first = False
    return joined


def precedes(a: Any, b: Any) -> bool:
    result = len(a) < len(b)
    for i in reversed(range(min(len(a), len(b)))):
        result = result if a[i] == b[i] else a[i] < b[i]
    return result


def contains_bytes(data: bytes, part: bytes) -> bool:
    found = False
    for i in range(len(data) - len(part) + 1):
        found |= data[i : i + len(part)] == part
    return found


def translate(data: bytes, table: bytes) -> bytes:
    if len(table) != 256:
        raise ValueError("translation table must be 256 characters long")
    return data[:0] + bytes(table[byte] for byte in data)


def to_bytes(value: int, length: int, big: bool) -> bytes:
    result = bytearray(length)
    for i in range(length):
        result[length - 1 - i if big else i] = value & 255
        value >>= 8
    return bytes(result)
