"""Calls a batch from Python, a *chunk* of rows at a time, so that its copies stay small.

A chunk that cannot run as a whole, since a row is of the wrong type, or overlaps another that is
written, is halved until that row is alone. So each row gets the error that its own call would.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ctpy.abi import sizes
from ctpy.abi.entry import MAX_BYTES, Slot
from ctpy.abi.status import Status
from ctpy.abi.wrapper import OPEN_KEY
from ctpy.build import Build, Column
from ctpy.language.arrays import byte_view
from ctpy.language.types import ArrayType, ConstType, Declared, IntType, Signature
from ctpy.runtime import results
from ctpy.runtime.arguments import Arguments
from ctpy.runtime.batch.columns import (
    Packed,
    as_list,
    check_rows,
    common_count,
    count_rows,
    is_buffer,
    rows_in,
    size_of,
)
from ctpy.runtime.batch.outputs import Outputs
from ctpy.runtime.call import Loaded
from ctpy.runtime.loader import address_of, ffi
from ctpy.runtime.pages import routines
from ctpy.runtime.protected import Protected
from ctpy.runtime.slabs import opening

_MOST_ROWS = 4096  # in a chunk
_MOST_BYTES = 1 << 19  # of a chunk's copies, unless it has no more than a row for each lane
_REFUSALS = (TypeError, ValueError, MemoryError)
_OWN_THEIR_MEMORY = {bool, int, bytes, bytearray, Protected}


class Delivery(NamedTuple):
    """What the caller wants of the results."""

    return_exceptions: bool = False
    into: tuple[object] | None = None


class _Place(NamedTuple):
    """A column in memory."""

    address: int
    row_bytes: int


class BatchCall(Loaded):
    """Takes a `Delivery`, and then the arguments that are not `Const`, in order."""

    def __init__(self, build: Build, signature: Signature, classes: Mapping[str, type]) -> None:
        super().__init__(build, classes)
        assert build.rows
        declared = [d for d in signature.parameters.values() if not isinstance(d.type, ConstType)]
        columns, self.lanes, self.result = build.rows.columns, build.rows.lanes, signature.result
        self.parameters = list(zip(columns, declared, strict=False))
        self.results = dict(list(enumerate(columns))[len(declared) :])
        self.writes = any(column.row.written for column, _ in self.parameters)
        # The results of fixed size lie side by side in one column.
        self.joint = next(k for k, slot in enumerate(self.entry.slots) if slot.role == "result")
        self.joint_bytes = sum(column.row.size or 0 for column in self.results.values())

    def __call__(self, delivery: Delivery, *values: Any) -> list[Any] | None:
        held = Arguments()
        try:
            return _Run(self, delivery, values, held).outcome()
        except Exception as error:
            self.tidy(error)
            raise
        finally:
            held.close()


class _Run:
    """One call of a batch. `held` has all that is not in a list."""

    def __init__(
        self, batch: BatchCall, delivery: Delivery, values: Sequence[Any], held: Arguments
    ) -> None:
        self.batch, self.delivery, self.held = batch, delivery, held
        self.shared: dict[int, Any] = {}  # these three are by the parameter's place
        self.buffers: dict[int, Any] = {}
        self.lists: dict[int, Sequence[Any]] = {}
        self.places: dict[int, _Place] = {}  # by slot
        counts = {}
        for index, value in enumerate(values):
            column, said = batch.parameters[index]
            name = column.row.name
            if column.shared:
                self.shared[index] = value
                with contextlib.closing(Arguments()) as trial:  # no row is to blame for its error
                    trial.add(value, column.row, said)
            elif is_buffer(value):
                self.buffers[index], counts[name] = value, count_rows(value, said, f"`{name}`")
                self._hold_column(value, column.row, column.slot, counts[name], said)
            else:
                self.lists[index] = as_list(value, f"`{name}`")
                counts[name] = len(self.lists[index])
        self.count = common_count(counts)
        if delivery.into:
            self._hold_output(*delivery.into)
        held.check_overlap()
        self.errors: dict[int, BaseException] = {}
        self.values: list[Any] = [] if delivery.into else [None] * self.count

    def _hold_column(self, value: Any, row: Slot, slot: int, count: int, said: Declared) -> None:
        whole = dataclasses.replace(row, scalar=False, item=1, size=None)
        address, size = self.held.add(value, whole, Declared(None, said.label))
        self.places[slot] = _Place(address, size // max(count, 1))

    def _hold_output(self, out: Any) -> None:
        batch, said = self.batch, self.batch.result
        kinds = {kind for kind, _ in results.slots_in(batch.layout)}
        is_free = any(column.stride is not None for column in batch.results.values())
        if is_free or "choice" in kinds or (said.type is None and kinds & {"int", "array"}):
            raise TypeError("`into` needs a result that is annotated with a type of fixed size")
        if "protected" in kinds and not isinstance(out, Protected):
            raise TypeError("the result is a Protected, so `out` must be one")
        if isinstance(said.type, IntType | ArrayType):
            check_rows(out, said.type, "`out`")
        size = size_of(out, "`out`")
        if size != self.count * batch.joint_bytes:
            wanted = f"{self.count} rows of {batch.joint_bytes} bytes"
            raise ValueError(f"`out` must have {wanted}, and has {size} bytes")
        row = Slot("out", "result", False, 1, written=True)
        self._hold_column(out, row, batch.joint, self.count, Declared())

    def outcome(self) -> list[Any] | None:
        for start in range(0, self.count, _MOST_ROWS):
            self._run(self._ordered(range(start, min(start + _MOST_ROWS, self.count))))
            if self.errors and not self.delivery.return_exceptions:
                first = min(self.errors)
                self.errors[first].add_note(f"in row {first} of the batch")
                try:
                    raise self.errors[first]
                finally:
                    self.errors.clear()  # or its traceback would keep the arguments alive
        if not self.delivery.return_exceptions:
            return None if self.delivery.into else self.values
        self.values = self.values or [None] * self.count
        for row, error in self.errors.items():
            self.batch.tidy(error)
            self.values[row] = error.with_traceback(None)
        return self.values

    def _ordered(self, rows: range) -> Sequence[int]:
        """Rows of one length run together, so they are put together where the order cannot show."""
        batch = self.batch
        free = [x for k, x in self.lists.items() if batch.parameters[k][0].stride is not None]
        if batch.lanes == 1 or batch.writes or self.places or not free:
            return rows
        with contextlib.suppress(TypeError, ValueError):  # a row's own error comes later
            lengths = [list(map(len, column[rows.start : rows.stop])) for column in free]
            if any(len(set(each)) > 1 for each in lengths):
                return [row for *_, row in sorted(zip(*lengths, rows, strict=True))]
        return rows

    def _run(self, rows: Sequence[int]) -> None:
        if self.errors and not self.delivery.return_exceptions and min(rows) > min(self.errors):
            return
        with contextlib.closing(_Chunk(self, rows)) as chunk:
            try:
                is_ready = chunk.prepare()
            except _REFUSALS as error:
                is_ready = False
                if len(rows) == 1:
                    self.errors[rows[0]] = error
                    chunk.blank()
                    return
            is_done = is_ready and chunk.call()
        if not is_done:
            step = self._shorter(len(rows), chunk.size)
            for start in range(0, len(rows), step):
                self._run(rows[start : start + step])

    def _shorter(self, count: int, size: int) -> int:
        """The rows for each part of a chunk: as many groups as fit, or else half of them."""
        lanes = self.batch.lanes
        if size > _MOST_BYTES and count > lanes:
            return max(count * _MOST_BYTES // size // lanes, 1) * lanes
        half = -(-count // 2)
        return half // lanes * lanes or half


def _picked(column: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    if isinstance(rows, range):
        return list(column[rows.start : rows.stop])
    return [column[row] for row in rows]


class _Chunk:
    """Rows that are neighbours, unless every column is a list."""

    def __init__(self, run: _Run, rows: Sequence[int]) -> None:
        self.run, self.batch, self.rows = run, run.batch, rows
        self.held = Arguments(beside=run.held)
        self.packed: dict[int, Packed] = {}  # by the parameter's place
        self.outputs: Outputs | None = None
        self.size = 0  # of its copies, once that is known
        self.words: dict[int, list[int]] = {}  # by slot, of what is not a column
        self.measures = [0] * len(self.batch.entry.slots)
        self.places = {
            slot: _Place(address + rows[0] * row_bytes, row_bytes)
            for slot, (address, row_bytes) in run.places.items()
        }

    def prepare(self) -> bool:
        """False if the copies would be too large."""
        run, batch, held, rows = self.run, self.batch, self.held, self.rows
        lists = {index: _picked(column, rows) for index, column in run.lists.items()}
        may_overlap = self._may_overlap(lists.values())
        for index, (column, said) in enumerate(batch.parameters):
            if column.shared:
                first = len(held.words)
                _, self.measures[column.slot] = held.add(run.shared[index], column.row, said)
                self.words[column.slot] = held.words[first:]
            elif index in lists:
                packed = Packed(lists[index], column.row, said, held, may_overlap=may_overlap)
                self.packed[index] = packed
                self._say(column.stride, packed.stride // column.row.item)
            if column.most is not None:
                self._say(column.most, self._largest(index))
        if batch.writes or run.delivery.into:
            held.check_lists()
            held.check_overlap()
        room = self._room()
        self.size = len(rows) * sum([*room.values(), *(x.stride for x in self.packed.values())])
        if self.size > _MOST_BYTES and len(rows) > batch.lanes:
            return False
        if self.size >= MAX_BYTES:
            batch.fail(Status.LENGTH)
        self._pack()
        self.outputs = Outputs(batch.results, batch.layout, room, len(rows))
        for slot, memory in self.outputs.memory.items():
            self.places[slot] = _Place(held.hold(memory), room.get(slot, 8))
        return True

    def _may_overlap(self, lists: Iterable[list[Any]]) -> bool:
        """Whether a `bytearray` may share its memory with something else, where that matters."""
        run = self.run
        if not self.batch.writes and not run.delivery.into:
            return False
        given = [*run.shared.values(), *run.buffers.values(), *(run.delivery.into or ())]
        given += itertools.chain.from_iterable(lists)
        if not set(map(type, given)) <= _OWN_THEIR_MEMORY:
            return True
        arrays = [id(each) for each in given if type(each) is bytearray]
        return len(set(arrays)) < len(arrays)

    def _say(self, slot: int | None, number: int) -> None:
        if slot is not None:
            self.words[slot], self.measures[slot] = [number], number

    def _largest(self, index: int) -> int:
        if index in self.packed:
            return self.packed[index].largest()
        column, said = self.batch.parameters[index]
        size, rows = column.row.item, self.rows
        memory = byte_view(self.run.buffers[index], "")[rows[0] * size :][: len(rows) * size]
        return int(max(map(abs, rows_in(memory, said.type, len(rows)))))

    def _room(self) -> dict[int, int]:
        """The bytes that a row needs in each slot of results."""
        batch = self.batch
        room = {} if self.run.delivery.into else {batch.joint: batch.joint_bytes}
        for column in batch.results.values():
            if column.stride is not None:
                items = -(
                    -sizes.evaluate(column.row.capacity or 0, self.measures) // column.row.item
                )
                room[column.slot] = items * column.row.item
                self._say(column.stride, items)
        return room

    def _pack(self) -> None:
        for index, packed in self.packed.items():
            column, _ = self.batch.parameters[index]
            packed.fill()
            self.places[column.slot] = _Place(packed.address, packed.stride)
            if column.lengths is not None:
                self.places[column.lengths] = _Place(self.held.hold(packed.lengths()), 8)
        for column, _ in self.batch.parameters:
            if column.public is not None:
                self.places[column.public] = self._public_fields(column)

    def _public_fields(self, column: Column) -> _Place:
        """A copy of those of each struct, end to end."""
        structs, spans = self.places[column.slot], column.row.public
        size = sum(end - start for start, end in spans)
        first = at = self.held.hold(bytearray(size * len(self.rows)))
        with opening(*self.held.cells, *self.run.held.cells):
            for row, (start, end) in itertools.product(range(len(self.rows)), spans):
                routines().copy(at, structs.address + row * structs.row_bytes + start, end - start)
                at += end - start
        return _Place(first, size)

    def call(self) -> bool:
        """The code stops at a row that fails, and is then called for those after it.

        False if the wrapper has refused the chunk, in which case no row has run.
        """
        run, rows, done = self.run, self.rows, 0
        try:
            while done < len(rows):
                status, details = self._call_from(done)
                if not status:
                    break
                if details[-1] < 0 and not done and len(rows) > 1:
                    return False
                done += max(details[-1], 0)
                run.errors[rows[done]] = self.batch.error(status, *details[:-1])
                done = done + 1 if run.delivery.return_exceptions or self._is_sorted else len(rows)
        finally:
            for packed in self.packed.values():
                packed.give_back()
            self.held.write_back()
        if self.outputs and not run.delivery.into:
            values = self.outputs.values(self.batch.classes)
            if isinstance(rows, range):
                run.values[rows.start : rows.stop] = values
            else:
                for row, value in zip(rows, values, strict=True):
                    run.values[row] = value
        return True

    @property
    def _is_sorted(self) -> bool:
        return not isinstance(self.rows, range)

    def _call_from(self, first: int) -> tuple[int, list[int]]:
        """The status, and the details. The last of those counts the rows before one that failed."""
        entry, words = self.batch.entry, [len(self.rows) - first]
        for slot in range(1, sum(each.role != "scratch" for each in entry.slots)):
            place = self.places.get(slot)
            words += [place.address + first * place.row_bytes] if place else self.words[slot]
        details = ffi.new("int64_t[]", [-1] * entry.details[1])
        cells = [*self.held.cells, *self.run.held.cells]
        with opening(*cells):
            status = self.batch.function(*words, address_of(details) | OPEN_KEY * bool(cells))
        return status, list(details)

    def blank(self) -> None:
        """In `out`, a row that has been refused is zeros, as one that has failed is."""
        if self.run.delivery.into:
            address, size = self.places[self.batch.joint]
            with opening(*self.run.held.cells):
                routines().copy(address, self.held.hold(bytes(size)), size)

    def close(self) -> None:
        for packed in self.packed.values():
            packed.wipe()
        self.held.close()
