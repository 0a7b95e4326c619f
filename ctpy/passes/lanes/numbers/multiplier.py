"""Products of limbs in lanes: of 32 bits each, or of 52 where the target has IFMA."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctpy.abi.intrinsics import Intrinsic
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Operand
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value
from ctpy.passes.lanes.numbers.limbs import Columns, Limbs, Wide
from ctpy.passes.lanes.numbers.words import most

IFMA_RADIX = 52
EVERY_COLUMN = range(1 << 20)
_UNROLLED = 18  # limbs in the shorter operand
_BLOCK = 6  # columns whose sums stay in registers while a loop adds to them
_ROWS = 2  # in each round of that loop


def radix_for(widest: int, ifma: bool) -> int:
    """So that a column of a product of such operands fits a word."""
    return IFMA_RADIX if ifma else 29 if widest <= 60 * 29 else 28


class _Term(NamedTuple):
    """Part of a product of two limbs. Only IFMA has a second, which goes in the next column."""

    column: int
    x: int
    y: int
    part: int


class _Stored:
    """Strict limbs in memory."""

    def __init__(self, limbs: Limbs, held: Sequence[Value]) -> None:
        self.w, self.fact = limbs.w, between(0, (1 << limbs.radix) - 1)
        b, size = self.w.b, self.w.type.size
        buffer = Buffer("limbs", Storage.LOCAL, b.position, size * len(held), secret=True)
        self.access = Access(buffer, size)
        b.emit(op.ALLOCATE, size * len(held), attribute=buffer)
        for index, limb in enumerate(held):
            b.store(self.access, size * index, limb)

    def load(self, index: Operand) -> Value:
        b = self.w.b
        limb = b.load(self.access, b.mul(index, self.access.size), self.w.type)
        limb.fact = self.fact
        return limb


class Multiplier:
    def __init__(self, limbs: Limbs) -> None:
        self.limbs, self.w = limbs, limbs.w
        self.ifma = limbs.radix == IFMA_RADIX
        self._parts = range(1 + self.ifma)

    def product(self, xs: Sequence[Value], ys: Sequence[Value], columns: range) -> list[Value]:
        """These columns of a product. The others are zero, or have only what these carry."""
        is_square = len(xs) == len(ys) and all(x is y for x, y in zip(xs, ys, strict=True))
        xs, ys = self._ready(xs, ys)
        columns = range(columns.start, min(columns.stop, len(xs) + len(ys)))
        total = Columns(self.limbs)
        if min(len(xs), len(ys)) > _UNROLLED:
            self._by_loops(total, xs, ys, columns, is_square)
        else:
            for term in self._terms(len(xs), len(ys), columns, is_square):
                self._add(total, term.column, xs[term.x], ys[term.y], term.part)
        if is_square:
            total = Columns(self.limbs, self.limbs.shl(Wide(total.sums), 1).limbs)
            for index, x in enumerate(xs):
                for part in self._parts:
                    if 2 * index + part in columns:
                        self._add(total, 2 * index + part, x, x, part)
        return total.sums

    def add_rows(
        self, start: Sequence[Value], xs: Sequence[Value], rows: Sequence[int]
    ) -> list[Value]:
        """`start`, plus each strict limb times its constant."""
        total, table = Columns(self.limbs, start), [self.limbs.of_constant(row) for row in rows]
        for column in range(max(map(len, table), default=0) + self.ifma):
            for x, row in zip(xs, table, strict=True):
                for part in self._parts:
                    if 0 <= column - part < len(row):
                        self._add(total, column, x, row[column - part], part)
        return total.sums

    def add_row(self, total: Columns, x: Value, row: int, first: int) -> None:
        """Add a strict limb times a constant, from the first column on."""
        for column, limb in enumerate(self.limbs.of_constant(row), first):
            for part in self._parts:
                self._add(total, column + part, x, limb, part)

    def low_limb(self, word: Value, factor: int) -> Value:
        """A word that has the lowest limb of a product, and anything above it."""
        w = self.w
        return self._multiply_add(w.zero, w.low(word, self.limbs.radix), w.constant(factor), 0)

    def _ready(self, xs: Sequence[Value], ys: Sequence[Value]) -> list[Sequence[Value]]:
        """Operands are carried if they are too wide, or if too many columns would overflow."""
        limbs, widest = self.limbs, IFMA_RADIX if self.ifma else 32
        pair = [each if max(map(most, each), default=0) < 1 << widest else limbs.carried(each)
                for each in (xs, ys)]  # fmt: skip
        overflows = 0 if self.ifma else sum(map(most, pair[0])) * sum(map(most, pair[1])) >> 64
        shorter = min(map(len, pair))
        if shorter > _UNROLLED or overflows > 2 * shorter:
            return [limbs.carried(each) for each in pair]
        return pair

    def _terms(self, xs: int, ys: int, columns: range, is_square: bool) -> Iterator[_Term]:
        """Of operands with so many limbs. Of a square, only those that it has twice."""
        for column in columns:
            for part in self._parts:
                for x in range(max(column - part - ys + 1, 0), min(column - part + 1, xs)):
                    if not is_square or x < column - part - x:
                        yield _Term(column, x, column - part - x, part)

    def _bound(self, x: int, y: int, part: int) -> int:
        if not self.ifma:
            return x * y
        return x * y >> IFMA_RADIX if part else min(x * y, (1 << IFMA_RADIX) - 1)

    def _add(self, total: Columns, column: int, x: Value, y: Value, part: int) -> None:
        if not self.ifma:
            total.add(column, self.w.mul(x, y))
        elif more := self._bound(most(x), most(y), part):
            total.sums[column] = self._multiply_add(total.with_room(column, more), x, y, part)

    def _multiply_add(self, total: Value, x: Value, y: Value, part: int) -> Value:
        w = self.w
        if not self.ifma:
            return w.add(total, w.mul(x, y))
        which = Instruction(Intrinsic.MUL52_HIGH if part else Intrinsic.MUL52_LOW)
        fact = between(0, min(most(total) + self._bound(most(x), most(y), part), w.ones))
        return w.b.pure(op.INSTRUCTION, total, x, y, attribute=which, fact=fact, vector=w.type)

    def _by_loops(
        self,
        total: Columns,
        xs: Sequence[Value],
        ys: Sequence[Value],
        columns: range,
        is_square: bool,
    ) -> None:
        """For each block of columns, a loop takes the limbs of `xs` that reach all of them."""
        left = _Stored(self.limbs, xs)
        right = left if is_square else _Stored(self.limbs, ys)
        per_row = sum(self._bound(left.fact.hi, left.fact.hi, part) for part in self._parts)
        for first in columns[::_BLOCK]:
            block = range(first, min(first + _BLOCK, columns.stop))
            by_row: dict[int, list[_Term]] = {}
            for term in self._terms(len(xs), len(ys), block, is_square):
                by_row.setdefault(term.x, []).append(term)
            full = sorted(x for x, row in by_row.items() if len(row) == len(block) << self.ifma)
            rounds = min(len(full), self.w.ones // per_row) // _ROWS
            if rounds > 1:
                looped = [by_row.pop(x) for x in full[: rounds * _ROWS]]
                sums = self._loop(left, right, looped[:_ROWS], rounds, per_row * len(looped))
                for column, word in sums.items():
                    total.add(column, word)
            for x, row in sorted(by_row.items()):
                limb = left.load(x)
                for term in row:
                    self._add(total, term.column, limb, right.load(term.y), term.part)

    def _loop(
        self, left: _Stored, right: _Stored, rows: list[list[_Term]], rounds: int, bound: int
    ) -> dict[int, Value]:
        """`rows` are those of the first round."""
        b, columns = self.w.b, sorted({term.column for term in rows[0]})

        def add_rows(index: Value, *before: Value) -> list[Value]:
            sums = dict(zip(columns, before, strict=True))
            up = b.mul(index, _ROWS)
            down = b.mul(b.sub(rounds - 1, index), _ROWS)
            for row in rows:
                x = left.load(b.add(up, row[0].x))
                for term in row:
                    y = right.load(b.add(down, term.y - _ROWS * (rounds - 1)))
                    sums[term.column] = self._multiply_add(sums[term.column], x, y, term.part)
            return list(sums.values())

        zeros, facts = [self.w.zero] * len(columns), [between(0, bound)] * len(columns)
        return dict(zip(columns, b.repeat(rounds, add_rows, zeros, facts), strict=True))
