"""Reads and writes one item at a secret offset, by touching every place that it may be.

Packed items are covered with vectors, others that lie close are read a word at a time, and the rest
one by one. Under a `stride`, one access in each unit of that many bytes stands for the whole unit,
where that is cheaper.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ctpy.abi.intrinsics import Intrinsic
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.buffers import Access, Storage
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.facts import between
from ctpy.ir.nodes import Function, Value, constant, vector_constant
from ctpy.language.fixed import i32, u32, u64
from ctpy.language.types import VecType
from ctpy.passes.lower.expand_accesses.candidates import Window, window_of

_UNROLLED = 8
_GROUP, _WIDE_GROUP = 4, 16  # vectors that share one comparison; more, with 32 registers
_MOST_UNITS = 128


class Scans:
    def __init__(self, function: Function, width: int, stride: int) -> None:
        """`width` is the bytes of the widest access."""
        self.function, self.width, self.stride = function, width, stride

    def load(self, b: Builder, load: Value, offset: Value) -> Value:
        access = load.access._replace(signed=False)
        window = window_of(b, access.buffer, offset, access.size)
        value = b.splat(load.vector, 0) if load.vector else constant(0)
        if not load.vector and (units := self._units(b, access, window, "read")):
            for at, chosen in units:
                value = b.select(chosen, b.load(access, at), value)
        else:
            self.function.note_transform("secret index", b.position, f"{window.entries} scanned")
            if not load.vector and (type := self._lanes(window, access.size)):
                value, window = _load_by_vectors(b, access, window, type)
            elif not load.vector and (size := _word_size(window, access.size)):
                value, window = _load_by_words(b, access, window, size)

            def step(i: Value, found: Value) -> list[Value]:
                item = b.load(access, b.add(window.start, b.mul(i, window.step)), load.vector)
                return [b.select(b.eq(window.index, i), item, found)]

            fact = load.fact if load.vector else integer_fact(access.size, False)
            (value,) = b.repeat(window.count, step, [value], [fact], 4 * _UNROLLED)
        return b.apply(op.SIGNED, value, attribute=8 * access.size) if load.access.signed else value

    def store(
        self, b: Builder, access: Access, offset: Value, value: Value, guard: Value | None
    ) -> None:
        window = window_of(b, access.buffer, offset, access.size)

        def blend(at: Value, chosen: Value) -> None:
            old = b.load(access, at, value.vector)
            b.store(access, at, b.select(b.all(chosen, guard or 1), value, old))

        if not value.vector and (units := self._units(b, access, window, "rewritten")):
            for unit in units:
                blend(*unit)
            return
        self.function.note_transform("secret index", b.position, f"{window.entries} rewritten")
        if not value.vector and (type := self._lanes(window, access.size)):
            window = _store_by_vectors(b, access, window, type, value, guard)
        b.repeat(
            window.count,
            lambda i: blend(b.add(window.start, b.mul(i, window.step)), b.eq(window.index, i)),
            unroll=2 * _UNROLLED,
        )

    def _lanes(self, window: Window, size: int) -> VecType | None:
        """The vectors to cover the window with, if its items are packed and it fills some."""
        count = window.count.constant
        if count is None or count <= 4 or window.step != size or size not in (1, 2, 4, 8):
            return None
        width = min(self.width, 1 << (count * size).bit_length() - 1)
        return VecType(i32.type, width // 4) if width >= 16 else None

    def uses_stride(self, access: Access, window: Window) -> bool:
        start, count, size = window.start.constant, window.count.constant, access.size
        if (
            start is None
            or count is None
            or access.buffer.kind not in (Storage.LOCAL, Storage.CONSTANT)
        ):
            return False
        units = count * window.step // self.stride
        aligned = size in (1, 2, 4, 8) and not start % size and not window.step % size
        cheaper = self.stride == 64 or not self._lanes(window, size) or units <= 4
        return aligned and cheaper and window.step < self.stride and units <= _MOST_UNITS

    def _units(
        self, b: Builder, access: Access, window: Window, verb: str
    ) -> list[tuple[Value, Value]]:
        """For each unit of the stride: where to touch it, and whether that is the item."""
        if not self.uses_stride(access, window):
            return []
        stride, buffer, start = self.stride, access.buffer, window.start.number
        buffer.size = (buffer.size or 0) + -(buffer.size or 0) % stride
        offset = b.add(b.mul(window.index, window.step), start)
        inside = b.pure(
            op.WITHIN, offset, attribute=stride - access.size, fact=between(0, stride - 1)
        )
        last = start + (window.count.number - 1) * window.step
        units = range(start // stride, last // stride + 1)
        detail = f"{window.entries}: one {verb} in each of {len(units)} units of {stride} bytes"
        self.function.note_transform("secret index", b.position, detail)
        unit = b.apply(op.DIV, offset, stride)
        return [(b.add(inside, k * stride), b.eq(unit, k)) for k in units]


def _word_size(window: Window, size: int) -> int | None:
    """The bytes in a word that holds several whole items, if the window is as long as one."""
    count = window.count.constant
    if count is None or count < 3 or not size <= window.step <= 4 or window.step == 3:
        return None
    span = (count - 1) * window.step + size
    return 8 if span >= 8 else 4 if span >= 4 else None


def _load_by_words(b: Builder, access: Access, window: Window, size: int) -> tuple[Value, Window]:
    """Keep the word that holds the item, and shift the item out of it. Nothing is left."""
    count, where = window.count.number, Access(access.buffer, size)
    span = (count - 1) * window.step + access.size
    others, offset = (span - 1) // size, b.mul(window.index, window.step)
    # The last word is read from further back, so that it ends where the window does.
    last = b.apply(op.SHR, b.load(where, b.add(window.start, span - size)), 8 * (-span % size))
    wanted = b.apply(op.DIV, offset, size)

    def keep(i: Value, found: Value) -> list[Value]:
        word = b.load(where, b.add(window.start, b.mul(i, size)))
        return [b.select(b.eq(wanted, i), word, found)]

    (word,) = b.repeat(others, keep, [last], [integer_fact(size, False)], 4 * _UNROLLED)
    item = b.apply(op.SHR, word, b.mul(b.low(offset, _log(size)), 8))
    return b.low(item, 8 * access.size), window.after(b, count)


class _Place(NamedTuple):
    """Where an item is among a window's 32-bit words, seen as groups of rows of lanes."""

    type: VecType
    word: Value  # its first word's number, in every lane
    bit: Value  # where it starts in that word
    rows: int  # in a group
    groups: int

    def is_at(self, b: Builder, first: int, bits: int, wanted: Value | int) -> Value:
        """A mask: whether these bits of the word's number are `wanted`."""
        field = b.apply(op.AND, self.word, b.splat(self.type, (1 << bits) - 1 << first))
        return b.apply(op.EQ, field, b.splat(self.type, b.apply(op.SHL, wanted, first)))

    def in_group(self, b: Builder, group: Value) -> Value:
        first = _log(self.rows * self.type.length)
        return self.is_at(b, first, 32 - first, group)

    def in_lanes(self, b: Builder, size: int) -> Value:
        """A mask of the lanes that hold the item, in whichever row it is."""
        length, words = self.type.length, max(size // 4, 1)
        lanes = vector_constant(self.type, tuple(i & -words for i in range(length)))
        return b.apply(op.EQ, b.apply(op.AND, self.word, b.splat(self.type, length - 1)), lanes)

    def offset(self, b: Builder, window: Window, group: Value, row: int) -> Value:
        first = b.add(window.start, b.mul(group, self.rows * self.type.size))
        return b.add(first, row * self.type.size)

    def rest(self, b: Builder, window: Window) -> Window:
        return window.after(b, self.groups * self.rows * self.type.size // window.step)


def _log(power: int) -> int:
    return power.bit_length() - 1


def _locate(b: Builder, window: Window, type: VecType, most_rows: int) -> _Place:
    vectors = window.count.number * window.step // type.size
    rows, offset = math.gcd(vectors, most_rows), b.mul(window.index, window.step)
    word, bit = b.splat(type, b.apply(op.SHR, offset, 2)), b.mul(b.low(offset, 2), 8)
    return _Place(type, word, bit, rows, vectors // rows)


def _load_by_vectors(
    b: Builder, access: Access, window: Window, type: VecType
) -> tuple[Value, Window]:
    """Keep the group that holds the item, then its row, then its lane. Gives what is left."""
    place = _locate(b, window, type, _WIDE_GROUP if type.size == 64 else _GROUP)
    where = Access(access.buffer, type.size)

    def rows_of(group: Value) -> list[Value]:
        return [b.load(where, place.offset(b, window, group, k), type) for k in range(place.rows)]

    def keep(group: Value, *kept: Value) -> list[Value]:
        hit, pairs = place.in_group(b, group), zip(kept, rows_of(group), strict=True)
        return [b.apply(op.OR, old, b.apply(op.AND, row, hit)) for old, row in pairs]

    if place.groups == 1:
        rows = rows_of(constant(0))
    else:
        blank = [b.splat(type, 0)] * place.rows
        rows = b.repeat(place.groups, keep, blank, unroll=4 * _UNROLLED // max(place.rows, 4))
    value = _pick(b, place, rows, access.size)
    return b.low(b.apply(op.SHR, value, place.bit), 8 * access.size), place.rest(b, window)


def _pick(b: Builder, place: _Place, rows: list[Value], size: int) -> Value:
    """From a group: the word, or the two words, that hold the item."""
    type, lane = place.type, (u64 if size == 8 else u32).type
    items, halves = VecType(lane, type.size // lane.size), (0, 1) * (type.length // 2)
    picks = b.apply(op.OR, place.word, vector_constant(type, halves)) if size == 8 else place.word
    by_pairs = type.size == 64 and len(rows) > 1
    if by_pairs:
        pairs = zip(rows[::2], rows[1::2], strict=True)
        permute = Instruction(Intrinsic.PERMUTE_TWO)
        rows = [
            b.pure(op.INSTRUCTION, x, picks, y, attribute=permute, vector=type) for x, y in pairs
        ]
    permuted = 2 * type.length if by_pairs else type.length  # entries that one permute picks from
    for bit in range(_log(permuted), _log(type.length * place.rows)):
        top = b.apply(op.SHL, place.word, b.splat(type, 31 - bit))
        odd, pairs = (
            b.apply(op.SHR, top, b.splat(type, 31)),
            zip(rows[::2], rows[1::2], strict=True),
        )
        rows = [b.select_bits(odd, second, first) for first, second in pairs]
    (row,) = rows
    if type.size == 16:  # every target with wider vectors can permute their words
        row = b.pure(op.BITCAST, b.apply(op.AND, row, place.in_lanes(b, size)), vector=items)
        for apart in range(1, items.length // 2 + 1):
            order = tuple(i ^ apart for i in range(items.length))
            row = b.apply(op.OR, row, b.pure(op.SHUFFLE, row, row, attribute=order, vector=items))
    elif not by_pairs:
        row = b.pure(
            op.INSTRUCTION, row, picks, attribute=Instruction(Intrinsic.PERMUTE), vector=type
        )
    row = b.pure(op.BITCAST, row, vector=items)
    return b.pure(op.LANE, row, attribute=0, fact=between(lane.lo, lane.hi))


def _store_by_vectors(
    b: Builder, access: Access, window: Window, type: VecType, value: Value, guard: Value | None
) -> Window:
    size, place = access.size, _locate(b, window, type, _GROUP)
    ones = b.apply(op.SHL, b.select(guard or 1, (1 << min(8 * size, 32)) - 1, 0), place.bit)
    field = b.apply(op.AND, b.splat(type, ones), place.in_lanes(b, size))
    fields = [
        b.apply(op.AND, field, place.is_at(b, _log(type.length), _log(place.rows), k))
        for k in range(place.rows)
    ]
    if size == 8:
        pairs = b.splat(VecType(u64.type, type.length // 2), b.low(value, 64))
        new = b.pure(op.BITCAST, pairs, vector=type)
    else:
        new = b.splat(type, b.apply(op.SHL, b.low(value, 8 * size), place.bit))

    def rewrite_group(group: Value) -> None:
        hit, where = place.in_group(b, group), Access(access.buffer, type.size)
        for k, field in enumerate(fields):
            at = place.offset(b, window, group, k)
            b.store(
                where, at, b.select_bits(b.apply(op.AND, hit, field), new, b.load(where, at, type))
            )

    b.repeat(place.groups, rewrite_group, unroll=4)
    return place.rest(b, window)
