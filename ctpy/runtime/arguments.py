"""Check a caller's arguments, and turn them into words and buffers.

Every message names the parameter, and none shows a value.
"""

from __future__ import annotations

import array
from collections.abc import Callable, Iterator
from typing import Any

from ctpy.abi.entry import Slot
from ctpy.language.annotations import spell
from ctpy.language.arrays import ArrayView, byte_view, check_length, checked, encode, pack
from ctpy.language.passing import check_format, check_refillable, is_public_key, refill
from ctpy.language.types import ArrayType, Declared, IntType, StructType
from ctpy.runtime.loader import address_of, ffi
from ctpy.runtime.pages import Cell
from ctpy.runtime.protected import Protected, held_by

_LISTS = (list, tuple, ArrayView)


class Arguments:
    """What one call is given. It keeps every buffer alive and in place until `close`."""

    def __init__(self, beside: Arguments | None = None) -> None:
        """`beside` has more that the call is given, which these must not overlap either."""
        self.words: list[int] = []  # for C
        self.measures: list[int] = []  # each slot's value or size, for `sizes.evaluate`
        self.cells: list[Cell] = []
        self._held: list[Any] = []
        self._spans: list[tuple[int, int, Slot]] = beside._spans[:] if beside else []
        self._lists: list[tuple[Any, Slot]] = []
        self._write_backs: list[Callable[[], None]] = []

    def add(self, value: Any, slot: Slot, said: Declared) -> tuple[int, int]:
        """Gives its address and its size in bytes, or a scalar as C has it and as it is."""
        what, described, first = f"`{slot.name}`", said.type, len(self.words)
        if isinstance(described, IntType):
            self._integer(value, slot, described, what)
        elif isinstance(described, StructType):
            if type(value) is not described.python:
                raise TypeError(f"{what} must be a {spell(described)}, not {type(value).__name__}")
            self._buffer(vars(value)["_ctpy_memory"], slot, said.label == "public", what)
        elif isinstance(described, ArrayType) and isinstance(value, _LISTS):
            self._list(value, slot, described, what)
        elif is_public_key(type(value), said):
            self._buffer(value.__public_bytes__(), slot, True, what)
        else:
            value = held_by(value, slot.size, what, written=slot.written)
            if isinstance(described, ArrayType) and not isinstance(value, Protected):
                check_format(value, described, what)
            self._buffer(value, slot, said.label == "public" or not slot.secret, what)
        return self.words[first], self.measures[-1]

    def add_result(self, memory: Protected | memoryview) -> None:
        self.words.append(self.hold(memory))

    def hold(self, memory: Any) -> int:
        """Gives the address of a buffer, or of a `Protected`."""
        if isinstance(memory, Protected):
            self.cells.append(memory._pin())
            return memory.address
        self._held.append(ffi.from_buffer(memory))
        return address_of(self._held[-1])

    def check_lists(self) -> None:
        """Lists are passed as copies, so the wrapper cannot see that they share storage."""
        if self._lists and any(slot.written for *_, slot in self._spans):
            for value, slot in self._lists:
                self._spans += [(*span, slot) for span in _storage(value)]
            self.check_overlap()

    def check_overlap(self) -> None:
        spans = sorted((s for s in self._spans if s[1]), key=lambda span: span[0])
        furthest: dict[bool, tuple[int, Slot]] = {}  # the last end so far, written and not
        for start, size, second in spans:
            for end, first in furthest.values():
                if start < end and (first.written or second.written):
                    written, read = (first, second) if first.written else (second, first)
                    overlapped = "itself" if read is written else f"`{read.name}`"
                    raise ValueError(f"`{written.name}` is written, and overlaps {overlapped}")
            if second.written not in furthest or furthest[second.written][0] < start + size:
                furthest[second.written] = start + size, second

    def write_back(self) -> None:
        for write in self._write_backs:
            write()

    def close(self) -> None:
        while self._held:
            ffi.release(self._held.pop())
        self.cells.clear()

    def _integer(self, value: Any, slot: Slot, described: IntType, what: str) -> None:
        if described.python is bool and type(value) is not bool:
            raise TypeError(f"{what} must be a bool, not {type(value).__name__}")
        if slot.scalar:
            exact = int(checked(value, described, what))
            self.words.append(exact % (1 << 64))
            self.measures.append(exact)
        else:
            self.words.append(self.hold(encode(value, described, what, strict=True)))
            self.measures.append(described.size)

    def _list(self, value: Any, slot: Slot, described: ArrayType, what: str) -> None:
        self._lists.append((value, slot))
        if (flat := flat_array(value, described)) is not None:
            if slot.written:
                self._write_backs.append(lambda: value.__setitem__(slice(None), flat))
            self._buffer(flat, slot, False, what)
            return
        packed = pack(value, described, what)
        if slot.written:
            check_refillable(value, described, what)
            items = ArrayView(described, memoryview(packed))
            self._write_backs.append(lambda: refill(value, items.tolist()))
        self._buffer(packed, slot, False, what)

    def _buffer(self, value: Any, slot: Slot, public: bool, what: str) -> None:
        if isinstance(value, Protected):
            if public:
                raise TypeError(f"{what} is public, so it cannot be a Protected")
            self.cells.append(value._pin(what))
            address, size = self.cells[-1].address, self.cells[-1].size
        else:
            with byte_view(value, what) as view:
                if slot.written and view.readonly:
                    raise TypeError(f"{what} is written, so it must be a writable buffer")
            address, size = self.hold(value), len(self._held[-1])
        if size % slot.item and slot.size is None:
            raise ValueError(f"{what} must hold a whole number of items")
        if slot.size is not None and size != slot.size:
            unit = 1 if size % slot.item or slot.item == slot.size else slot.item
            check_length(size // unit, slot.size // unit, what)
        self.words += [address] if slot.size is not None else [address, size // slot.item]
        self.measures.append(size)
        self._spans.append((address, size, slot))


def flat_array(value: Any, described: ArrayType) -> array.array[int] | None:
    """The usual case, a list of ints that are all in range, without a Python call for each."""
    item = described.item
    if type(value) is not list or not isinstance(item, IntType) or item.python is bool:
        return None
    size = item.size
    if size > 8 or set(map(type, value)) != {int} or min(value) < item.lo or max(value) > item.hi:
        return None
    return array.array(("bhiq" if item.lo < 0 else "BHIQ")[size.bit_length() - 1], value)


def _storage(value: Any) -> Iterator[tuple[int, int]]:
    """The address and size of each mutable thing within a list, and of the list."""
    if isinstance(value, list | tuple):
        if isinstance(value, list):
            yield id(value), 1
        for item in value:
            if not isinstance(item, int | bytes):
                yield from _storage(item)
    elif isinstance(value, ArrayView):
        yield from _storage(value._store)
    else:
        try:
            with ffi.from_buffer(value) as pointer:
                yield address_of(pointer), len(pointer)
        except (TypeError, ValueError, BufferError):
            yield id(value), 1
