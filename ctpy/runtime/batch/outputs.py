"""Room for the results of some rows, and the Python values that are made of them."""

from __future__ import annotations

import array
import itertools
import struct
from collections.abc import Mapping
from typing import Any

from ctpy.build import Column, Layout
from ctpy.runtime import results
from ctpy.runtime.protected import Protected


class Outputs:
    """`sizes` has the bytes of a row in each slot. A slot that holds a `Protected` is one."""

    def __init__(
        self, columns: Mapping[int, Column], layout: Layout, sizes: Mapping[int, int], count: int
    ) -> None:
        self._columns, self._layout, self._sizes = columns, layout, sizes
        self._protected = results.protected_slots(layout)
        secret = {columns[index].slot for index in self._protected}
        self.memory: dict[int, Any] = {
            slot: Protected.zeros(size * count) if slot in secret else bytearray(size * count)
            for slot, size in sizes.items()
        }
        self._count = count
        for column in columns.values():
            if column.lengths is not None:
                self.memory[column.lengths] = array.array("Q", bytes(8 * count))

    def values(self, classes: Mapping[str, type]) -> list[Any]:
        """One for each row. That of a row that has failed is of no use."""
        pieces = {index: self._pieces(index) for index in self._columns}
        return self._rebuilt(self._layout, pieces, classes)

    def _rebuilt(
        self, layout: Layout, pieces: Mapping[int, list[Any]], classes: Mapping[str, type]
    ) -> list[Any]:
        """As `results.rebuild` for each row, but a column at a time where it can be."""
        match layout:
            case ("none",):
                return [None] * self._count
            case ("bytes" | "protected", index):
                return pieces[index]
            case ("bool", index):
                return [each[0] != 0 for each in pieces[index]]
            case ("int", index, signed):
                return [int.from_bytes(each, "little", signed=signed) for each in pieces[index]]
            case ("tuple" | "list" as kind, *parts) if parts:
                joined = zip(*(self._rebuilt(part, pieces, classes) for part in parts), strict=True)
                return list(joined if kind == "tuple" else map(list, joined))
        used = {index: pieces[index] for _, index in results.slots_in(layout)}
        rows = ({index: each[row] for index, each in used.items()} for row in range(self._count))
        return [results.rebuild(layout, row, classes) for row in rows]

    def _pieces(self, index: int) -> list[Any]:
        column = self._columns[index]
        memory, stride = self.memory[column.slot], self._sizes[column.slot]
        sizes = [column.row.size or 0] * self._count
        if column.lengths is not None:
            sizes = [length * column.row.item for length in self.memory[column.lengths]]
        spans = zip(itertools.count(column.offset, stride), sizes)
        if isinstance(memory, Protected):
            pieces = [memory[at : at + size] for at, size in spans]
            return pieces if index in self._protected else [piece.reveal() for piece in pieces]
        if stride and len(set(sizes)) == 1:
            form = f"{column.offset}x{sizes[0]}s{stride - column.offset - sizes[0]}x"
            return [piece for (piece,) in struct.iter_unpack(form, memory)]
        with memoryview(memory) as view:
            return [view[at : at + size].tobytes() for at, size in spans]
