"""Room for the results of some rows, and the Python values that are made of them."""

from __future__ import annotations

import array
import struct
from collections.abc import Mapping, Sequence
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
        match self._layout:
            case ("bytes" | "protected", index):
                return pieces[index]
            case ("int", index, signed):
                return [int.from_bytes(each, "little", signed=signed) for each in pieces[index]]
        rows = ({index: each[row] for index, each in pieces.items()} for row in range(self._count))
        return [results.rebuild(self._layout, row, classes) for row in rows]

    def _pieces(self, index: int) -> list[Any]:
        column = self._columns[index]
        memory, stride = self.memory[column.slot], self._sizes[column.slot]
        if not isinstance(memory, Protected):
            if column.lengths is None and stride:
                form = f"{column.offset}x{column.row.size}s"
                form += f"{stride - struct.calcsize(form)}x"
                return [piece for (piece,) in struct.iter_unpack(form, memory)]
            memory = bytes(memory)
        starts = [column.offset + stride * row for row in range(self._count)]
        sizes: Sequence[int] = [column.row.size or 0] * self._count
        if column.lengths is not None:
            sizes = [length * column.row.item for length in self.memory[column.lengths]]
        pieces = [memory[at : at + size] for at, size in zip(starts, sizes, strict=True)]
        if isinstance(memory, Protected) and index not in self._protected:
            return [piece.reveal() for piece in pieces]
        return pieces
