"""Make room for a call's results, and rebuild the Python value from them by its `Layout`."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping
from typing import Any

from ctpy.build import Layout
from ctpy.language.structs import from_memory


class Output:
    """Zeroed memory for one result, which becomes a `bytes` of any shorter length with no copy."""

    def __init__(self, size: int) -> None:
        self._stream = io.BytesIO(bytes(size))
        self.view = self._stream.getbuffer()

    def take(self, used: int) -> bytes:
        self.view.release()
        self._stream.truncate(used)
        return self._stream.getvalue()


def slots_in(layout: Layout) -> Iterator[tuple[str, int]]:
    """Each slot that a layout names, with the kind of thing that it is read as."""
    if layout[0] not in ("none", "tuple", "list"):
        yield layout[0], layout[1]
    if layout[0] in ("tuple", "list", "choice"):
        parts = layout[2:] if layout[0] == "choice" else layout[1:]  # a choice names its slot first
        for part in parts:
            yield from slots_in(part)


def protected_slots(layout: Layout) -> set[int]:
    return {slot for kind, slot in slots_in(layout) if kind == "protected"}


def rebuild(layout: Layout, slots: Mapping[int, Any], classes: Mapping[str, type]) -> Any:
    """Each slot has its `bytes`, or its `Protected`."""
    match layout:
        case ("none",):
            return None
        case ("int", slot, signed):
            return int.from_bytes(slots[slot], "little", signed=signed)
        case ("bool", slot):
            return slots[slot][0] != 0
        case ("bytes" | "protected", slot):
            return slots[slot]
        case ("array", slot, shape, leaf):
            return _array(slots[slot], shape, leaf)
        case ("struct", slot, name):
            return from_memory(classes[name], bytearray(slots[slot]))
        case ("tuple", *parts):
            return tuple(rebuild(part, slots, classes) for part in parts)
        case ("list", *parts):
            return [rebuild(part, slots, classes) for part in parts]
        case ("choice", slot, *parts):
            return rebuild(parts[slots[slot][0]], slots, classes)
    raise ValueError(f"{layout[0]!r} is not a kind of result")


def _array(data: bytes, shape: tuple[int, ...], leaf: Layout) -> list[Any]:
    size = 1 if leaf[0] == "bool" else leaf[1]
    if shape:
        row = size * math.prod(shape)
        return [
            _array(data[at : at + row], shape[1:], leaf) for at in range(0, len(data), row or 1)
        ]
    if leaf[0] == "bool":
        return [byte != 0 for byte in data]
    if leaf[0] == "int" and size <= 8:
        code: Any = ("bhiq" if leaf[2] else "BHIQ")[size.bit_length() - 1]
        return list(memoryview(data).cast(code))
    items = [data[at : at + size] for at in range(0, len(data), size or 1)]
    if leaf[0] == "bytes":
        return items
    return [int.from_bytes(item, "little", signed=leaf[2]) for item in items]
