"""The loop that runs a body for one group of rows after another.

For Python it ends at the first row that fails, whose number is then the last of the details. For C
it goes on, stores every row's status, and ends with the first that is not zero.
"""

from __future__ import annotations

from ctpy.abi.entry import FIRST_FAILURE, MAX_BYTES, Size, Slot
from ctpy.abi.sizes import combined
from ctpy.abi.status import Status
from ctpy.abi.targets import Target
from ctpy.build import Column, Rows
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, Operand, rewrite
from ctpy.ir.facts import between
from ctpy.ir.nodes import Block, Jump, Loop, Scope, Value, constant
from ctpy.passes.batch.interface import COUNT, Interface, Part
from ctpy.passes.batch.row_copies import RowCopies, Span
from ctpy.passes.lanes.numbers import Shape
from ctpy.passes.lower.expand_accesses.bulk import Copying

_SIZE = between(0, MAX_BYTES - 1)
_STATUS = between(0, (1 << 31) - 1)
_IN_FRAME = 1 << 16  # bytes of one row


class RowLoop:
    def __init__(self, interface: Interface, shape: Shape, target: Target) -> None:
        self.interface, self.function, self.shape = interface, interface.function, shape
        self.b = b = Builder([], self.function.position)
        self.active = b.phi(between(0, (1 << shape.lanes) - 1))  # a bit for each row that is in
        self.in_lanes: set[Buffer] = set()  # those that have a copy for each lane
        self._copying = Copying(self.function, target.vector_bytes)
        self._copies = RowCopies(b, shape, self._copying)
        self._callers: dict[int, Buffer] = {}  # by slot
        self._sizes: dict[int, Value] = {}  # of the group's rows of free length, by old slot
        self._used = {x: b.phi(_SIZE) for x in interface.capacities if x.kind is Storage.RESULT}
        self._row = b.phi(_SIZE)  # the group's first

    def wrap(self) -> None:
        b, function = self.b, self.function
        body = function.body[:]
        function.body.clear()
        self._place_buffers()
        done, first_error = Scope(phis=[b.phi(_STATUS)]), b.phi(_STATUS)
        rounds = b.phi(_SIZE)
        loop = Loop(b.position, [rounds, self._row, first_error], [constant(0)] * 3, is_batch=True)
        with b.inside(loop.body):
            count = self._scalar(COUNT)
            b.leave_if(b.le(count, self._row), done, [first_error])
            left = b.apply(op.MIN, b.sub(count, self._row), self.shape.lanes)
            status = self._run(body, b.narrow(left, between(1, self.shape.lanes)))
            status, rows = self._finish(status, done)
            following = [b.narrow(b.add(x, n), _SIZE) for x, n in ((rounds, 1), (self._row, rows))]
            loop.nexts = [*following, b.select(b.eq(first_error, 0), status, first_error)]
        done.body.append(loop)
        function.body.append(done)
        with b.inside(function.body):
            b.emit(op.EXIT, done.phis[0])
        function.rows = Rows(tuple(self.interface.columns), self.shape.lanes)

    def _scalar(self, slot: int) -> Value:
        """The wrapper has refused any that is larger, unless there is nothing that it measures."""
        return self.b.apply(op.MIN, self.interface.input(self.b, slot), _SIZE.hi)

    # Memory

    def _place_buffers(self) -> None:
        """What was the caller's is now the body's own."""
        capacities = self.interface.capacities
        for buffer in self.interface.per_row:
            buffer.kind, buffer.slot, buffer.base = Storage.LOCAL, None, 0
            if buffer.size is not None and buffer.size > _IN_FRAME:
                capacities[buffer] = buffer.size
        for buffer in self.in_lanes:
            if buffer.size is not None:
                size = self._for_lanes(buffer.size)
                assert isinstance(size, int)
                buffer.size = size
        for buffer, capacity in capacities.items():
            size = self._for_lanes(capacity) if buffer in self.in_lanes else capacity
            buffer.kind, buffer.slot = Storage.SCRATCH, len(self.function.slots)
            name = buffer.name or "local"
            self.function.slots.append(Slot(name, "scratch", False, 1, capacity=size, written=True))
            self.function.buffers.append(buffer)
            buffer.size = None

    def _for_lanes(self, size: Size) -> Size:
        """Whole words, and one more for an access that is not aligned."""
        unit = self.shape.bits // 8
        words = combined("div", combined("add", size, 2 * unit - 1), unit)
        return combined("mul", words, unit * self.shape.lanes)

    def _caller(self, slot: int) -> Buffer:
        if slot not in self._callers:
            said = self.function.slots[slot]
            kind = Storage.PARAMETER if said.role == "parameter" else Storage.RESULT
            made = Buffer(said.name, kind, self.b.position, slot=slot, secret=said.secret)
            self._callers[slot] = made
            self.function.buffers.append(made)
        return self._callers[slot]

    def _span(self, column: Column, part: Part, size: Operand, rows: Value) -> Span:
        b = self.b
        if column.stride is None:
            stride = constant(self.interface.row_bytes(column))
        else:
            stride = b.mul(self._scalar(column.stride), column.row.item)
        start = b.add(b.narrow(b.mul(self._row, stride), _SIZE), column.offset + part.offset)
        return Span(self._caller(column.slot), start, stride, b.add(size, 0), rows)

    def _public_span(self, column: Column, field: Part, rows: Value) -> Span:
        assert column.public is not None and field.size is not None
        b, spans = self.b, column.row.public
        stride = sum(end - start for start, end in spans)
        before = sum(end - start for start, end in spans if end <= field.offset)
        first = b.add(b.narrow(b.mul(self._row, stride), _SIZE), before)
        return Span(self._caller(column.public), first, stride, constant(field.size), rows)

    # Before the body

    def _run(self, body: Block, rows: Value) -> Value:
        """Gives the status of the rows that have stayed in the group."""
        b, group = self.b, Scope(phis=[self.b.phi(_STATUS)])
        active, too_long = b.sub(b.apply(op.SHL, 1, rows), 1), constant(0)
        for index, parts in self.interface.parts.items():
            column = self.interface.columns[index]
            if column.row.role == "parameter" and column.stride is not None:
                alike, is_over = self._measure(index, column, rows)
                active, too_long = b.apply(op.AND, active, alike), b.apply(op.OR, too_long, is_over)
            for part in parts:
                self._take(index, column, part, rows)
        b.emit(op.ASSIGN, active, attribute=self.active)
        rewrite(body, self._within_row, Builder([]))
        *statements, end = body
        assert isinstance(end, Value) and end.code is op.EXIT
        adaptive = self.function.adaptive and Access(self.function.adaptive[1], 8)
        bound = adaptive and b.load(adaptive, 0)
        with b.inside(group.body):
            b.leave_if(too_long, group, [constant(Status.LENGTH)])
            b.block += [*statements, Jump(group, list(end.arguments))]
        b.block.append(group)
        if adaptive and bound:  # a row lifts it for the rows that follow
            b.store(adaptive, 0, b.apply(op.MAX, bound, b.load(adaptive, 0)))
        return group.phis[0]

    def _measure(self, index: int, column: Column, rows: Value) -> tuple[Value, Value]:
        """A bit for each row that is as long as the leader, and whether that passes the stride."""
        assert column.lengths is not None and column.stride is not None
        b, access = self.b, Access(self._caller(column.lengths), 8)
        lanes = (b.apply(op.MIN, lane, b.sub(rows, 1)) for lane in range(self.shape.lanes))
        first, *others = (b.load(access, b.mul(b.add(self._row, lane), 8)) for lane in lanes)
        alike, stride = constant(1), self._scalar(column.stride)
        for lane, length in enumerate(others, 1):
            alike = b.apply(op.OR, alike, b.apply(op.SHL, b.eq(length, first), lane))
        self._sizes[index] = b.narrow(b.mul(b.apply(op.MIN, first, stride), column.row.item), _SIZE)
        return alike, b.lt(stride, first)

    def _take(self, index: int, column: Column, part: Part, rows: Value) -> None:
        """A result starts as zeros, so that what a row does not write has nothing of another's."""
        b, buffer = self.b, part.buffer
        if buffer.kind is Storage.LOCAL:
            b.emit(op.ALLOCATE, buffer.size or 0, attribute=buffer)
        if buffer in self._used:
            b.emit(op.ASSIGN, 0, attribute=self._used[buffer])
        if column.row.role == "result":
            self._copying.fill(b, buffer, constant(0), b.extent(buffer))
        elif column.public is not None and buffer.label == "public":
            self._copies.take(buffer, self._public_span(column, part, rows))
        else:
            size = self._sizes[index] if part.size is None else part.size
            self._copies.take(buffer, self._span(column, part, size, rows))
        buffer.label = None

    def _within_row(self, b: Builder, each: Value) -> Value | None:
        if each in self.interface.lengths:
            return self._sizes[self.interface.lengths[each]]
        if each.code is op.USED:
            used = b.apply(op.MIN, b.apply(op.MAX, each.arguments[0], 0), _SIZE.hi)
            b.emit(op.ASSIGN, used, attribute=self._used[each.buffer])
            return None
        if each.code is op.EXTENT and each.buffer in self.in_lanes:
            per_lane = b.apply(op.DIV, b.extent(each.buffer), self.shape.lanes)
            return b.narrow(b.sub(per_lane, self.shape.bits // 8), _SIZE)
        return each

    # After it

    def _finish(self, status: Value, done: Scope) -> tuple[Value, Value]:
        """Gives the group's status, and how many of its rows are done."""
        b, interface, rows = self.b, self.interface, constant(1)
        if self.shape.lanes > 1:
            active = b.current(self.active)
            leading = b.apply(op.AND, active, b.apply(op.XOR, b.add(active, 1), -1))
            rows = b.narrow(b.apply(op.BIT_COUNT, leading), between(1, self.shape.lanes))
        if interface.status is None:
            rows = b.select(b.eq(status, 0), rows, 1)
        ran = status
        for index, parts in interface.parts.items():
            column = interface.columns[index]
            for part in parts if column.row.written else ():
                size = self._sizes.get(index) if part.size is None else constant(part.size)
                if size is None:
                    size, fits = self._give_length(column, part, ran, rows)
                    status = b.select(fits, status, Status.CAPACITY)
                self._copies.give(part.buffer, self._span(column, part, size, rows))
        if interface.status is None:
            b.when(b.ne(status, 0), lambda: self._stop(status, done))
        else:
            self._give_each(interface.status, 4, self._code(status), rows)
        return status, rows

    def _give_length(
        self, column: Column, part: Part, status: Value, rows: Value
    ) -> tuple[Value, Value]:
        """The bytes to copy, and whether the result fits its stride."""
        assert column.lengths is not None and column.stride is not None
        b, used = self.b, self.b.current(self._used[part.buffer])
        used = b.select(b.eq(status, 0), used, 0)
        length = b.apply(op.DIV, used, column.row.item)
        self._give_each(column.lengths, 8, length, rows)
        fits = b.le(length, self._scalar(column.stride))
        return b.select(fits, used, 0), fits

    def _give_each(self, slot: int, size: int, value: Value, rows: Value) -> None:
        b, access = self.b, Access(self._caller(slot), size)

        def give(lane: Value) -> None:
            b.store(access, b.mul(b.add(self._row, lane), size), value)

        b.repeat(rows, give)

    def _code(self, status: Value) -> Value:
        """The number that C knows a status by."""
        b, numbering = self.b, self.interface.batch.error_codes
        assert numbering
        code = status
        for own, number in enumerate(numbering(self.function.failures), FIRST_FAILURE):
            code = b.select(b.eq(status, own), number, code)
        return code

    def _stop(self, status: Value, done: Scope) -> None:
        b, function = self.b, self.function
        function.details = function.details or Buffer("details", Storage.LOCAL, label="public")
        b.store(*function.details.add_cell(8, signed=False), self._row)
        b.block.append(Jump(done, [status]))
