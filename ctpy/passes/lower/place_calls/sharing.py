"""Makes a subroutine for a group of calls, and passes its arguments and results through memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.attributes import Call
from ctpy.ir.buffers import Access, Buffer, Cell, Storage, Transfer
from ctpy.ir.builder import Builder, Operand, rewrite
from ctpy.ir.cloning import Cloner
from ctpy.ir.facts import BOOLEAN, Fact, container
from ctpy.ir.nodes import Function, If, Scope, Stop, Value
from ctpy.ir.routines import Extent, Subroutine
from ctpy.language.types import VecType
from ctpy.passes.lower.place_calls.summaries import Summary, labels_of


class _Slot(NamedTuple):
    cell: Cell
    fact: Fact
    vector: VecType | None

    def get(self, b: Builder, name: str) -> Value:
        value = b.load(self.cell.access, self.cell.offset, self.vector)
        value.name = name
        if not self.vector:
            value.fact = value.declared = self.fact
        return value


class _Convention:
    """Where one subroutine finds its arguments, and leaves its results."""

    def __init__(self, summary: Summary, calls: Sequence[Value]) -> None:
        routine, labels = summary.routine, labels_of(calls[0])
        assert summary.results
        self.summary, self.subroutine = summary, Subroutine(routine.name)
        columns = list(zip(*(each.arguments for each in calls), strict=True))
        self.arguments = self._slots(columns, labels)
        results = [(each,) for each in summary.results.arguments]
        self.results = self._slots(results, summary.secret)
        self.buffers: list[Buffer] = []
        self.items: dict[Buffer, Fact] = {}  # of those that hold a list
        given = zip(*(each.call.reads for each in calls), strict=True)
        kin = [*given, *((each,) for each in summary.outputs)]
        for buffers, extent in zip(kin, routine.extents, strict=True):
            facts = [each.contents for each in buffers if each.elastic and each.contents]
            items = functools.reduce(Fact.join, facts) if facts else None
            size = extent.most * (_width(items) if items else 1)
            self.buffers.append(self._buffer(buffers[0].name, size))
            self.items |= {self.buffers[-1]: items} if items else {}

    def _buffer(self, name: str, size: int) -> Buffer:
        made = Buffer(name, Storage.LOCAL, self.summary.routine.position, size, passed=True)
        self.subroutine.memory.append(made)
        return made

    def _slots(self, columns: Sequence[Sequence[Value]], labels: Sequence[bool]) -> list[_Slot]:
        """A buffer has one label, so public values and secret ones lie apart."""
        for_public, for_secret = self._buffer("", 0), self._buffer("", 0)
        slots = []
        for values, secret in zip(columns, labels, strict=False):
            fact, vector = functools.reduce(Fact.join, (x.fact for x in values)), values[0].vector
            size = vector.size if vector else _width(fact)
            buffer = for_secret if secret else for_public
            cell = buffer.add_cell(size, not vector and fact.lo < 0)
            slots.append(_Slot(cell, fact, vector))
        return slots

    def code(self, b: Builder, call: Value, function: Function) -> None:
        summary, copy = self.summary, Cloner(self.summary.routine.position, call.position)
        for parameter, slot in zip(summary.parameters, self.arguments, strict=True):
            copy.values[parameter] = slot.get(b, parameter.name)
        arguments = copy.all(summary.parameters)
        inputs = zip(summary.inputs, self.buffers, summary.routine.extents, strict=False)
        for own, passed, extent in inputs:
            if own.elastic:
                b.emit(op.ALLOCATE, extent.most, attribute=copy.new_buffer(own))
                self._move(b, copy.buffer(own), passed, _size(b, extent, arguments))
            else:
                copy.buffers[own] = passed
        *body, results = copy.block(summary.body[:-1])
        assert isinstance(results, Value)
        b.block += body
        for old, found in summary.inferred.items():
            function.inferred[copy.value(old) if isinstance(old, Value) else copy.buffer(old)] = (
                found
            )
        for value, slot in zip(results.arguments, self.results, strict=True):
            b.store(*slot.cell, value)
        first = len(summary.inputs)
        outputs = zip(summary.outputs, summary.routine.extents[first:], strict=True)
        for (made, extent), passed in zip(outputs, self.buffers[first:], strict=True):
            self._move(b, passed, copy.buffer(made), extent.most)
        b.emit(op.RETURN, attribute=self.subroutine)
        b.block.append(Stop())

    def enter(self, b: Builder, call: Value) -> None:
        reads, writes, made = call.call.reads, call.call.writes, call.call.made
        places = list(zip((*reads, *made), self.buffers, self.summary.routine.extents, strict=True))
        for value, slot in zip(call.arguments, self.arguments, strict=True):
            b.store(*slot.cell, value)
        for own, passed, extent in places[: len(reads)]:
            self._move(b, passed, own, _size(b, extent, call.arguments))
        memory = tuple(self.subroutine.memory)
        b.emit(op.ENTER, attribute=Call(self.subroutine, memory, memory))
        for own, passed, extent in places:
            if own in made:
                b.emit(op.ALLOCATE, extent.most, attribute=own)
            if own in writes:
                self._move(b, own, passed, _size(b, extent, call.arguments))

    def _move(self, b: Builder, target: Buffer, source: Buffer, size: Operand) -> None:
        """A list goes item by item, since each side gives its items the width that they need."""
        items = self.items.get(target) or self.items.get(source)
        if not items:
            b.emit(op.MOVE, 0, 0, size, attribute=Transfer(target, source))
            return

        def place(buffer: Buffer, i: Value) -> tuple[Access, Value]:
            if buffer.elastic:
                return Access(buffer), i
            return Access(buffer, _width(items), items.lo < 0), b.mul(i, _width(items))

        def copy(i: Value) -> None:
            item = b.load(*place(source, i))
            item.fact = item.declared = items
            b.store(*place(target, i), item)

        b.repeat(size, copy)


def _size(b: Builder, extent: Extent, arguments: Sequence[Value]) -> Operand:
    return extent.most if extent.counter is None else b.mul(arguments[extent.counter], extent.unit)


def _width(fact: Fact) -> int:
    return container(fact.bits) // 8


class Sharing:
    def __init__(self, function: Function) -> None:
        (end,) = function.body
        assert isinstance(end, Scope)
        self.function, self.body = function, end.body
        self.conventions: dict[Value, _Convention] = {}  # of each call

    def add(self, summary: Summary, calls: Sequence[Value]) -> None:
        convention = _Convention(summary, calls)
        self.conventions |= dict.fromkeys(calls, convention)
        b = Builder([], calls[0].position)
        entered = b.emit(op.ENTERED, attribute=convention.subroutine, fact=BOOLEAN)
        code = If(entered, [], b.position)
        with b.inside(code.body):
            convention.code(b, calls[0], self.function)
        self.body[:0] = entered, code
        for each in calls:
            detail = f"`{summary.routine.name}` is compiled once for {len(calls)} calls"
            self.function.note_transform("call", each.position, detail)

    def replace_calls(self) -> dict[Value, Value]:
        """Gives what stands for each result."""
        replaced: dict[Value, Value] = {}

        def replace(b: Builder, each: Value) -> Value | None:
            if each in self.conventions:
                self.conventions[each].enter(b, each)
            elif each.code is op.RESULT and each.arguments[0] in self.conventions:
                slot = self.conventions[each.arguments[0]].results[each.number]
                replaced[each] = slot.get(b, each.name)
            else:
                return each
            return None

        rewrite(self.body, replace, Builder([]))
        return replaced
