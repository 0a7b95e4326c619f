"""Products that are too large to unroll, and those of which only the upper part is wanted.

A large product is made in memory. One operand is cut into *strips* of a few limbs, which stay in
registers while a loop multiplies them by each limb of the other. Each of those is a *row*, and it
is added to the total from a *column* on: the sum of the two limbs' indices.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, Operand
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant

_UNROLLED = 100  # limb multiplications
_STRIP = 4  # limbs; a strip's row and its running total fill the registers
_ROWS = 4  # in each round of the inner loop


def limbs_for(bits: int) -> int:
    return -(-bits // 64)


class Limbs:
    """A number in a new buffer. A place in it counts limbs."""

    def __init__(self, b: Builder, count: int, value: Operand | None = None) -> None:
        self.b = b
        self.buffer = Buffer("limbs", Storage.LOCAL, b.position, 8 * count, secret=True)
        b.emit(op.ALLOCATE, 8 * count, attribute=self.buffer)
        if value is not None:
            self.store(0, count, value)

    def load(self, at: Operand, count: int) -> Value:
        return self.b.load(Access(self.buffer, 8 * count), self.b.mul(at, 8))

    def store(self, at: Operand, count: int, value: Operand) -> None:
        self.b.store(Access(self.buffer, 8 * count), self.b.mul(at, 8), value)


def is_large(a: Value, c: Value, bits: int) -> bool:
    """Whether the low `bits` of the product take too many multiplications to unroll."""
    sizes = [limbs_for(min(each.fact.bits, bits)) for each in (a, c)]
    return sizes[0] * sizes[1] > _UNROLLED and min(sizes) > 2


def low_product(b: Builder, a: Value, c: Value, bits: int) -> Value:
    """A value that has the low `bits` of `a * c`, and is all of it if it has no more."""
    if max(a.fact.bits, c.fact.bits) > bits:
        a, c = b.low(a, bits), b.low(c, bits)
    negative = b.apply(op.XOR, b.lt(a, 0), b.lt(c, 0))
    a, c = b.apply(op.ABS, a), b.apply(op.ABS, c)
    whole = (a.fact.hi * c.fact.hi).bit_length()
    if a is c and bits >= whole:
        product = _square(b, a)
    else:
        product = _columns(b, a, c, range(limbs_for(min(bits, whole))))
    return b.select(negative, b.sub(0, product), product)


def upper_product(b: Builder, a: Value, c: Value, column: int) -> Value:
    """See `op.UPPER_PRODUCT`. What the lower columns would carry is left out."""
    most = a.fact.hi * c.fact.hi
    if is_large(a, c, most.bit_length()):
        upper = _columns(b, a, c, range(column, limbs_for(most.bit_length())))
        return b.narrow(upper, between(0, most >> 64 * column))
    total = constant(0)
    for index in range(limbs_for(c.fact.bits)):
        limb = b.low(b.apply(op.SHR, c, 64 * index), 64)
        row = b.mul(b.apply(op.SHR, a, 64 * max(column - index, 0)), limb)
        total = b.add(total, b.apply(op.SHL, row, 64 * max(index - column, 0)))
    return total


def _columns(b: Builder, a: Value, c: Value, columns: range) -> Value:
    """These limbs of the product, with some of the carries into the lowest left out."""
    a_size, c_size = (min(limbs_for(each.fact.bits), columns.stop) for each in (a, c))
    if a_size % _STRIP and not c_size % _STRIP:
        a, a_size, c, c_size = c, c_size, a, a_size

    def rows(at: Value, width: int) -> tuple[Value, Value]:
        first = b.apply(op.MAX, b.sub(columns.start - width + 1, at), 0)
        return first, b.apply(op.MIN, b.sub(columns.stop, at), c_size)

    total = Limbs(b, columns.stop + _STRIP)
    lowest = max(columns.start - _STRIP + 1, 0)
    total.store(lowest, columns.stop - lowest, 0)
    _Strips(b, Limbs(b, a_size, a), Limbs(b, c_size, c), total, rows).add_all(a_size)
    return total.load(columns.start, len(columns))


def _square(b: Builder, a: Value) -> Value:
    """A strip is multiplied only by the limbs above it. Twice that, and each strip's square."""
    size = limbs_for(a.fact.bits)
    strips = -(-size // _STRIP)
    limbs, total = Limbs(b, _STRIP * strips, a), Limbs(b, 2 * _STRIP * strips, 0)
    _Strips(b, limbs, limbs, total, lambda at, width: (b.add(at, width), constant(size))).add_all(
        size
    )

    def add_square(index: Value, carry: Value) -> list[Value]:
        strip, column = limbs.load(b.mul(index, _STRIP), _STRIP), b.mul(index, 2 * _STRIP)
        square, once = b.add(b.mul(strip, strip), carry), total.load(column, 2 * _STRIP)
        part = b.add(b.add(square, once), once)
        total.store(column, 2 * _STRIP, part)
        return [b.apply(op.SHR, part, 128 * _STRIP)]

    b.repeat(strips, add_square, [constant(0)], [between(0, 2)])
    return total.load(0, 2 * size)


def _place(b: Builder, at: Value) -> Value:
    """The same, in 64 bits: a constant that is added to it then becomes a displacement."""
    return at if at.constant is not None else b.pure(op.COPY, at, fact=between(0, 1 << 56))


class _Shape(NamedTuple):
    """Strips of one shape share their code."""

    width: int
    odd_rows: int  # that the inner loop leaves over


class _Strips(NamedTuple):
    """Adds to `total` each strip of `a` times some limbs of `c`.

    `rows` gives the range of those limbs, from where a strip starts and its width. What a strip
    carries out of its last row is stored, not added, so no earlier one may have reached there.
    """

    b: Builder
    a: Limbs
    c: Limbs
    total: Limbs
    rows: Callable[[Value, int], tuple[Value, Value]]

    def add_all(self, size: int) -> None:
        def shape_at(at: int) -> _Shape | None:
            width = min(_STRIP, size - at)
            first, end = (each.number for each in self.rows(constant(at), width))
            return _Shape(width, (end - first) % _ROWS) if first < end else None

        for shape, starts in itertools.groupby(range(0, size, _STRIP), shape_at):
            if shape:
                self._add_alike(list(starts), shape)

    def _add_alike(self, starts: list[int], shape: _Shape) -> None:
        b = self.b
        b.repeat(len(starts), lambda i: self._add(b.add(b.mul(i, _STRIP), starts[0]), shape))

    def _add(self, at: Value, shape: _Shape) -> None:
        b, (first, end) = self.b, self.rows(at, shape.width)
        strip = self.a.load(at, shape.width)
        row_fact = between(0, (strip.fact.hi + 1) * ((1 << 64) - 1))

        def add_rows(row: Value, count: int, high: Value) -> Value:
            row, column = _place(b, row), _place(b, b.add(at, row))
            for offset in range(count):
                limb = self.c.load(b.add(row, offset), 1)
                before = self.total.load(b.add(column, offset), 1)
                after = b.add(b.emit(op.MUL_ADD, strip, limb, before, fact=row_fact), high)
                self.total.store(b.add(column, offset), 1, after)
                high = b.apply(op.SHR, after, 64)
            return high

        def add_round(index: Value, high: Value) -> list[Value]:
            return [add_rows(b.add(b.add(first, shape.odd_rows), b.mul(index, _ROWS)), _ROWS, high)]

        high = add_rows(first, shape.odd_rows, constant(0))
        rounds = b.apply(op.DIV, b.sub(end, first), _ROWS)
        (high,) = b.repeat(rounds, add_round, [high], [strip.fact])
        self.total.store(b.add(at, end), shape.width, high)
