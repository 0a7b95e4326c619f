"""The slots of a batch, from those of its function.

    count               the number of rows
    a shared parameter  as it is
    any other           a column of `count` rows
    a result            a column too
    status              for C: an `int` for each row

Rows of free length lie a `stride` apart, and a second column has their `lengths`. Both count items.
Where a row's scalar decides how much memory it needs, the caller also says the `most` that it is.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from ctpy.abi.entry import SIZE, VALUE, Size, Slot
from ctpy.abi.sizes import combined
from ctpy.abi.status import Status
from ctpy.build import Column
from ctpy.ir import op
from ctpy.ir.attributes import Word
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, integer_fact, rewrite
from ctpy.ir.nodes import Function, Scope, Value, constant
from ctpy.passes.driver import Batching

COUNT = 0  # its slot


class Part(NamedTuple):
    """A buffer of the body, and where it lies in a row. Only a struct has more than one."""

    buffer: Buffer
    offset: int
    size: int | None


class Interface:
    """Gives the function its new slots. What belongs to a row keeps its old buffers, for now."""

    def __init__(self, function: Function, batch: Batching) -> None:
        self.function, self.batch = function, batch
        self.slots = [_scalar("count")]
        self.columns: list[Column] = []
        self.parts: dict[int, list[Part]] = {}  # by the old slot, of each that is not shared
        self.capacities: dict[Buffer, Size] = {}  # that any row's buffer of free length may need
        self.lengths: dict[Value, int] = {}  # the operations that read a row's size, and its slot
        self.status: int | None = None
        outermost = function.body[-2]
        assert isinstance(outermost, Scope)
        self.outermost = outermost  # a jump to it ends a row, with a status
        old = function.slots
        measured = {index for slot in old for index in _named_by(slot.capacity)}
        for index, slot in enumerate(old):
            if slot.role == "parameter":
                self.columns.append(self._parameter(slot, index in measured))
        self._add_results([slot for slot in old if slot.role == "result"])
        self._sort_buffers(old)
        rewrite(function.body, self._read_input, Builder([]))
        function.slots = self.slots

    @property
    def per_row(self) -> list[Buffer]:
        return [part.buffer for parts in self.parts.values() for part in parts]

    def input(self, b: Builder, slot: int) -> Value:
        """One of the scalars that a batch adds."""
        return b.emit(op.INPUT, attribute=Word(slot, VALUE), fact=integer_fact(8, False))

    def _add(self, slot: Slot) -> int:
        self.slots.append(slot)
        return len(self.slots) - 1

    def _add_column(self, like: Slot, row_bytes: Size) -> int:
        size = combined("mul", ("slot", COUNT), row_bytes)
        return self._add(
            Slot(
                like.name,
                like.role,
                scalar=False,
                item=like.item,
                capacity=size,
                secret=like.secret,
                written=like.written,
                counted=True,
            )
        )

    def _parameter(self, slot: Slot, is_measured: bool) -> Column:
        is_hidden = not slot.name.isidentifier()  # as the bound of ct.Adaptive is
        if slot.name in self.batch.shared or is_hidden:
            return Column(slot, self._add(slot), shared=True)
        if slot.scalar:
            most = self._add(_scalar(f"{slot.name}_most")) if is_measured else None
            return Column(slot, self._add_column(slot, slot.item), most=most)
        if slot.size is not None:
            return Column(slot, self._add_column(slot, slot.size), public=self._public_column(slot))
        return self._free_column(slot, self._add(_scalar(f"{slot.name}_stride")))

    def _public_column(self, struct: Slot) -> int | None:
        """The verifier has one label for a column, so public fields cannot lie among secrets."""
        if not struct.public:
            return None
        fields = Slot(f"{struct.name}_public", "parameter", False, 1, secret=False)
        return self._add_column(fields, sum(end - start for start, end in struct.public))

    def _free_column(self, slot: Slot, stride: int) -> Column:
        rows = self._add_column(slot, combined("mul", ("slot", stride), slot.item))
        is_result = slot.role == "result"
        lengths = Slot(f"{slot.name}_len", slot.role, False, 8, secret=False, written=is_result)
        return Column(slot, rows, stride=stride, lengths=self._add_column(lengths, 8))

    def _add_results(self, results: list[Slot]) -> None:
        """Python takes all those of fixed size as one column."""
        names = [f"result{n if len(results) > 1 else ''}" for n in range(len(results))]
        results = [
            dataclasses.replace(slot, name=name, capacity=self._most(slot.capacity))
            for slot, name in zip(results, names, strict=True)
        ]
        strides = {x: self._add(_scalar(f"{x.name}_stride")) for x in results if x.size is None}
        joint, offset = None, 0
        if not self.batch.error_codes:
            whole = Slot("results", "result", False, 1, written=True)
            joint = self._add_column(whole, sum(slot.size or 0 for slot in results))
        for slot in results:
            if slot.size is None:
                self.columns.append(self._free_column(slot, strides[slot]))
            elif joint is None:
                self.columns.append(Column(slot, self._add_column(slot, slot.size)))
            else:
                self.columns.append(Column(slot, joint, offset))
                offset += slot.size
        if self.batch.error_codes:
            statuses = Slot("status", "result", False, 4, secret=False, written=True)
            self.status = self._add_column(statuses, 4)

    def row_bytes(self, column: Column) -> int:
        """Of a column whose rows have a fixed size."""
        sharing = (each.row for each in self.columns if each.slot == column.slot)
        return sum(row.item if row.scalar else row.size or 0 for row in sharing)

    def _sort_buffers(self, old: list[Slot]) -> None:
        function, shared = self.function, []
        self.parts = {index: [] for index, each in enumerate(self.columns) if not each.shared}
        for buffer in function.buffers:
            index = buffer.slot
            assert index is not None
            if buffer.kind is Storage.SCRATCH:
                self.capacities[buffer] = self._most(old[index].capacity) or 0
            elif (column := self.columns[index]).shared:
                buffer.slot = column.slot
                shared.append(buffer)
            else:
                self.parts[index].append(Part(buffer, buffer.base, buffer.size))
                if column.stride is not None:
                    given = combined("mul", ("slot", column.stride), column.row.item)
                    is_result = buffer.kind is Storage.RESULT
                    self.capacities[buffer] = (column.row.capacity or 0) if is_result else given
        function.buffers = shared

    def _read_input(self, b: Builder, each: Value) -> Value:
        """A row's scalar gets a buffer too."""
        if each.code is op.EXTENT and each.buffer.kind is Storage.PARAMETER:
            if each.buffer in self.capacities:
                assert each.buffer.slot is not None
                self.lengths[each] = each.buffer.slot
            return each
        if each.code is not op.INPUT:
            return each
        index, which = each.attribute_as(Word)
        column = self.columns[index]
        each.attribute = Word(column.slot, which)
        if column.shared:
            return each
        if which == SIZE:
            self.lengths[each] = index
            return each
        row = column.row
        buffer = Buffer(row.name, Storage.PARAMETER, each.position, row.item, secret=row.secret)
        self.parts[index].append(Part(buffer, 0, row.item))
        value = b.load(Access(buffer, row.item, row.signed), 0)
        if column.most is not None:
            is_over = b.lt(self.input(b, column.most), b.apply(op.ABS, value))
            b.leave_if(is_over, self.outermost, [constant(Status.LENGTH)])
        return value

    def _most(self, size: Size | None) -> Size | None:
        return None if size is None else combined("max", self._bounds(size)[1], 0)

    def _bounds(self, size: Size) -> tuple[Size, Size]:
        """The least and the most that a row's formula comes to, in terms of the new slots."""
        if isinstance(size, int):
            return size, size
        if size[0] == "slot":
            column = self.columns[size[1]]
            if column.shared:
                return ("slot", column.slot), ("slot", column.slot)
            if column.most is None:
                return 0, combined("mul", ("slot", column.stride), column.row.item)
            most: Size = ("slot", column.most)
            return combined("mul", most, -column.row.signed), most
        operator, left, right = size[0], self._bounds(size[1]), self._bounds(size[2])
        if operator != "mul":
            return combined(operator, left[0], right[0]), combined(operator, left[1], right[1])
        if isinstance(factor := size[2], int):
            ends = [combined("mul", end, factor) for end in left]
            return ends[factor < 0], ends[factor >= 0]
        corners = [combined("mul", a, c) for a in left for c in right]
        return combined("min", *corners), combined("max", *corners)


def _scalar(name: str) -> Slot:
    return Slot(name, "parameter", scalar=True, item=8, secret=False)


def _named_by(size: Size | None) -> Iterator[int]:
    if isinstance(size, tuple) and size[0] == "slot":
        yield size[1]
    elif isinstance(size, tuple):
        yield from (*_named_by(size[1]), *_named_by(size[2]))
