"""What Python gives a batch for one parameter: a list of rows, or one buffer of them."""

from __future__ import annotations

import array
import ctypes
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ctpy.abi.entry import Slot
from ctpy.language.annotations import spell
from ctpy.language.arrays import byte_view
from ctpy.language.passing import check_format, formats_of
from ctpy.language.structs import from_memory
from ctpy.language.types import ArrayType, BytesType, Declared, IntType, StructType, Type
from ctpy.runtime.arguments import Arguments, flat_array
from ctpy.runtime.pages import routines
from ctpy.runtime.protected import Protected
from ctpy.runtime.slabs import opening


def is_buffer(given: object) -> bool:
    try:
        return isinstance(given, Protected) or memoryview(given) is not None  # type: ignore[arg-type]
    except TypeError:
        return False


def check_rows(given: Any, row: Type | None, what: str) -> None:
    """A buffer that knows its type must have the row's. Plain bytes stand for any."""
    if isinstance(given, bytes | bytearray | Protected):
        return
    if isinstance(row, StructType) and memoryview(given).itemsize not in (1, row.size):
        raise TypeError(f"{what} must be a buffer of bytes, or of items of {row.size} bytes")
    if isinstance(row, IntType | BytesType | ArrayType):
        check_format(given, ArrayType(row, None), what)
        if isinstance(row, IntType) and row.size > 8 and memoryview(given).ndim < 2:
            shape = f"(rows, {row.size // 8})"  # or an array of numbers would pass for limbs
            raise ValueError(f"{what} must have the shape {shape}: a row is several 64-bit limbs")


def size_of(given: Any, what: str) -> int:
    """Of a buffer, in bytes."""
    return given._pin(what).size if isinstance(given, Protected) else len(byte_view(given, what))


def count_rows(given: Any, said: Declared, what: str) -> int:
    """Of a buffer."""
    row = said.type
    size = row.size if isinstance(row, IntType | BytesType | ArrayType | StructType) else None
    if not size:
        raise TypeError(f"{what} must be a list: {spell(row)} has no fixed size to cut a buffer by")
    check_rows(given, row, what)
    length = size_of(given, what)
    if length % size:
        raise ValueError(f"{what} has {length} bytes, and each row must have {size}")
    return length // size


def as_list(given: object, what: str) -> Sequence[Any]:
    if isinstance(given, list | tuple):
        return given
    if isinstance(given, str | set | frozenset | dict) or not isinstance(given, Iterable):
        kind = type(given).__name__
        raise TypeError(
            f"{what} is not shared, so it must be a list or a buffer of rows, not {kind}"
        )
    return list(given)


def common_count(counts: dict[str, int]) -> int:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"`{name}` has {count}" for name, count in counts.items())
        raise ValueError(f"the columns must have the same number of rows: {listed}")
    return next(iter(counts.values()))


def rows_in(memory: memoryview, row: Type | None, count: int) -> list[Any]:
    """Each row of a buffer, as the function takes it. Those that may be written are views."""
    size = len(memory) // max(count, 1)
    views = [memory[size * index : size * (index + 1)] for index in range(count)]
    if isinstance(row, IntType):
        values = [int.from_bytes(view, "little", signed=row.lo < 0) for view in views]
        return [bool(x) if row.python is bool and x < 2 else x for x in values]
    if isinstance(row, StructType):
        return [from_memory(row.python, view) for view in views]
    if isinstance(row, ArrayType):
        code: Any = formats_of(row)[-1]
        return [view.cast(code) for view in views]
    return views


class _Span(NamedTuple):
    address: int
    size: int


class Packed:
    """Some rows of a list, copied side by side. It is protected if any of them is.

    The usual rows, which are integers, `bytes` or `bytearray`s, need no Python call each.
    """

    def __init__(
        self, rows: list[Any], slot: Slot, said: Declared, held: Arguments, *, may_overlap: bool
    ) -> None:
        """Checks the rows, and holds them. Nothing is copied until `fill`."""
        self._rows, self._slot, self._held = rows, slot, held
        self._spans: list[_Span] = []
        self._plain: list[Any] = []  # `bytes`, or views, which keep a `bytearray` at its length
        self._memory: bytearray | array.array[int] | Protected | None = None
        self.address, cells = 0, len(held.cells)
        if isinstance(said.type, IntType):
            self._memory = _integers(rows, said.type)
        elif isinstance(said.type, BytesType):
            self._plain = _plain_rows(rows, slot, may_overlap)
        if self._memory is not None:
            self.sizes = [slot.size or slot.item] * len(rows)
        elif self._plain:
            self.sizes = list(map(len, self._plain))
        else:
            in_memory = dataclasses.replace(slot, scalar=False)
            self._spans = [_Span(*held.add(row, in_memory, said)) for row in rows]
            self.sizes = [span.size for span in self._spans]
        self._is_protected = len(held.cells) > cells
        distinct = set(self.sizes)
        self.stride, self._is_even = max(distinct), len(distinct) == 1  # the stride is in bytes

    def fill(self) -> None:
        size = self.stride * len(self._rows)
        if self._spans:
            self._memory = Protected.zeros(size) if self._is_protected else bytearray(size)
        elif self._plain and self._is_even:
            self._memory = bytearray().join(self._plain)
        elif self._plain:
            self._memory = bytearray(size)
            with memoryview(self._memory) as view:
                for at, row in zip(itertools.count(0, self.stride), self._plain):
                    view[at : at + len(row)] = row
        self.address = self._held.hold(self._memory)
        self._copy(back=False)

    def give_back(self) -> None:
        if not self._slot.written:
            return
        self._copy(back=True)
        if isinstance(self._memory, bytearray):
            with memoryview(self._memory) as view:
                for at, row in zip(itertools.count(0, self.stride), self._plain):
                    row[:] = view[at : at + len(row)]

    def wipe(self) -> None:
        self._plain.clear()
        if self.address and not isinstance(self._memory, Protected):
            ctypes.memset(self.address, 0, self.stride * len(self._rows))

    def lengths(self) -> array.array[int]:
        """In items."""
        item = self._slot.item
        return array.array("Q", self.sizes if item == 1 else [size // item for size in self.sizes])

    def _copy(self, *, back: bool) -> None:
        copy = routines().copy
        with opening(*self._held.cells):
            for index, (row, size) in enumerate(self._spans):
                place = self.address + index * self.stride
                copy(*((row, place) if back else (place, row)), size)

    def largest(self) -> int:
        """The largest magnitude among rows that are integers."""
        return max(abs(operator.index(row)) for row in self._rows)


def _integers(rows: list[Any], row: IntType) -> bytearray | array.array[int] | None:
    """None unless every row is plainly right."""
    if row.python is bool:
        return bytearray(rows) if set(map(type, rows)) == {bool} else None
    if row.size <= 8:
        return flat_array(rows, ArrayType(row, None))
    if set(map(type, rows)) != {int} or min(rows) < row.lo or max(rows) > row.hi:
        return None
    size, signed = row.size, row.lo < 0
    return bytearray().join([each.to_bytes(size, "little", signed=signed) for each in rows])


def _plain_rows(rows: list[Any], slot: Slot, may_overlap: bool) -> list[Any]:
    """Empty unless every row is plainly right."""
    kinds = set(map(type, rows))
    allowed: set[type] = set() if slot.written else {bytes}
    if not may_overlap:
        allowed.add(bytearray)
    if not kinds <= allowed:
        return []
    plain = [memoryview(row) for row in rows] if bytearray in kinds else rows[:]
    return plain if slot.size is None or set(map(len, plain)) == {slot.size} else []
