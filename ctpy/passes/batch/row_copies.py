"""Copies between a caller's column and a buffer of the body."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer
from ctpy.ir.builder import Builder, Operand
from ctpy.ir.nodes import Value, constant
from ctpy.passes.lanes.numbers import Shape
from ctpy.passes.lanes.numbers.words import Words
from ctpy.passes.lanes.transposing import transposed
from ctpy.passes.lower.expand_accesses.bulk import Copying


class Span(NamedTuple):
    """The same part of each row of a group."""

    column: Buffer
    start: Value  # in the first row
    stride: Operand
    size: Value
    rows: Value  # from 1 to the number of lanes


class RowCopies:
    """In lanes, the body's buffer has the first word of every row, then the second, and so on."""

    def __init__(self, b: Builder, shape: Shape, copying: Copying) -> None:
        self.b, self.lanes, self.unit, self.copying = b, shape.lanes, shape.bits // 8, copying
        self._vector = Words(b, shape.bits, shape.lanes).type

    def take(self, buffer: Buffer, span: Span) -> None:
        """A lane that has no row gets the last one again."""
        b, vector = self.b, self._vector
        if self.lanes == 1:
            self.copying.copy(b, buffer, constant(0), span.column, span.start, span.size)
            return
        blocks = b.apply(op.DIV, span.size, vector.size)
        starts = [self._start(span, lane) for lane in range(self.lanes)]

        def block(index: Value) -> None:
            at, access = b.mul(index, vector.size), Access(span.column, vector.size)
            rows = [b.load(access, b.add(start, at), vector) for start in starts]
            for place, word in zip(self._places(at), transposed(b, rows), strict=True):
                b.store(Access(buffer, vector.size), place, word)

        def piece(in_column: Value, in_lanes: Value, size: int) -> None:
            b.store(Access(buffer, size), in_lanes, b.load(Access(span.column, size), in_column))

        b.repeat(blocks, block)
        self._rest(span, blocks, constant(self.lanes), piece)

    def give(self, buffer: Buffer, span: Span) -> None:
        b, vector = self.b, self._vector
        if self.lanes == 1:
            self.copying.copy(b, span.column, span.start, buffer, constant(0), span.size)
            return
        whole = b.apply(op.DIV, span.size, vector.size)
        blocks = b.select(b.eq(span.rows, self.lanes), whole, 0)

        def block(index: Value) -> None:
            at, access = b.mul(index, vector.size), Access(buffer, vector.size)
            words = [b.load(access, place, vector) for place in self._places(at)]
            for lane, row in enumerate(transposed(b, words)):
                start = b.add(span.start, b.mul(span.stride, lane))
                b.store(Access(span.column, vector.size), b.add(start, at), row)

        def piece(in_column: Value, in_lanes: Value, size: int) -> None:
            b.store(Access(span.column, size), in_column, b.load(Access(buffer, size), in_lanes))

        b.repeat(blocks, block)
        self._rest(span, blocks, span.rows, piece)

    def _start(self, span: Span, lane: Operand) -> Value:
        b = self.b
        return b.add(span.start, b.mul(b.apply(op.MIN, lane, b.sub(span.rows, 1)), span.stride))

    def _places(self, at: Value) -> list[Value]:
        """Of the vectors that hold a block, from where that starts in a row."""
        first = self.b.mul(at, self.lanes)
        return [self.b.add(first, word * self._vector.size) for word in range(self.lanes)]

    def _rest(
        self, span: Span, blocks: Value, lanes: Value, piece: Callable[[Value, Value, int], None]
    ) -> None:
        """What whole blocks have not covered, a word and then a byte at a time."""
        b, unit = self.b, self.unit
        first, words = b.mul(blocks, self.lanes), b.apply(op.DIV, span.size, unit)

        def row(lane: Value) -> None:
            start = self._start(span, lane)

            def copy(word: Value, byte: Operand, size: int) -> None:
                in_lanes = b.mul(b.add(b.mul(word, self.lanes), lane), unit)
                piece(b.add(b.add(start, b.mul(word, unit)), byte), b.add(in_lanes, byte), size)

            b.repeat(b.sub(words, first), lambda index: copy(b.add(first, index), 0, unit))
            b.repeat(b.apply(op.MOD, span.size, unit), lambda byte: copy(words, byte, 1))

        is_left = b.lt(b.mul(first, unit), span.size)
        b.when(is_left, lambda: b.repeat(lanes, row))
