"""Sequences as they lie in memory: where their items are, and who may write them."""

from __future__ import annotations

from typing import Any, NamedTuple

from ctpy.build import Note
from ctpy.frontend.boundary import conversion
from ctpy.frontend.objects import grids
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.storage import Contents
from ctpy.frontend.state.values import (
    BYTE,
    Broken,
    Item,
    Kind,
    Region,
    Sequence,
    Vector,
    View,
    describe,
    is_number,
    kind_for,
    number,
    raw,
)
from ctpy.ir import op
from ctpy.ir.builder import Operand, operand
from ctpy.ir.facts import between
from ctpy.ir.memory import Buffer, Storage, Transfer
from ctpy.ir.nodes import Value, constant
from ctpy.language.types import ArrayType, BytesType, IntType, VecType
from ctpy.limits import enforce

_ALIASED = Broken(
    "this may be the same object as another one that has been written since their paths met",
    "Copy it where the two part, as in list(x) or bytearray(x).",
)


class Place(NamedTuple):
    """Items in a buffer, from offset `start`."""

    buffer: Buffer
    start: Value
    length: Value
    item: Item
    entire: bool = False  # nothing else in the buffer belongs to anything

    def offset(self, t: Tracer, index: Operand) -> Value:
        return t.add(self.start, t.mul(index, storage.unit(self.item)))

    def part(self, t: Tracer, index: Operand, length: Operand) -> Place:
        return Place(self.buffer, self.offset(t, index), operand(length), self.item)


def is_sequence(x: object) -> bool:
    return isinstance(x, Sequence | View | tuple | bytes)


def is_bytes(x: object) -> bool:
    if isinstance(x, Sequence):
        return x.kind is not list
    return isinstance(x, bytes) or (isinstance(x, View) and x.kind == "memoryview")


def contents(t: Tracer, x: Sequence | tuple[Any, ...] | bytes) -> Contents:
    if not isinstance(x, Sequence):
        return tuple(x)
    if isinstance(x.contents, Broken):
        if x.contents.items and not t.trials:  # else unrolling may yet find its length
            grids.ask_for(t, x, x.contents.items)
        t.refuse_broken(x.contents)
    return x.contents  # type: ignore[no-any-return]


def in_registers(t: Tracer, x: Any) -> tuple[Any, ...] | bytes | None:
    """The items of a sequence that is not in memory."""
    if isinstance(x, tuple | bytes):
        return x
    held = contents(t, x) if isinstance(x, Sequence) else None
    return held if isinstance(held, tuple) else None


def length(t: Tracer, x: Any) -> Value:
    if isinstance(x, tuple | bytes):
        return constant(len(x))
    return t.settled(x.length if isinstance(x, View) else storage.length_of(contents(t, x)))


def region(t: Tracer, x: Sequence) -> Region:
    """Move a sequence to memory, where it stays."""
    held = contents(t, x)
    if isinstance(held, Region):
        return held
    item = storage.common_item(x.kind, [held])
    if item is None:
        t.refuse(
            "a list whose length or index is known only at run time must hold numbers",
            "Keep the items in an Array, or use ct.unroll.",
        )
    if x.readonly or x.kind is bytes:
        return _unchanging(t, held, item)
    t.set(x, storage.spill(t, item, held))
    return x.contents  # type: ignore[no-any-return]


def _unchanging(t: Tracer, items: tuple[Any, ...] | bytes, item: Item) -> Region:
    if item != BYTE or not (isinstance(items, bytes) or all(isinstance(x, int) for x in items)):
        return storage.spill(t, item, tuple(items))
    data = bytes(items)
    enforce("constant size", len(data), t.position, "Pass it as an argument.")
    return Region(
        t.tables.setdefault(data, storage.constant_buffer(data)), constant(len(data)), BYTE
    )


def place(t: Tracer, x: Sequence | View | bytes) -> Place:
    if isinstance(x, View):
        held = region(t, x.base)
        entire = (
            x.start.constant == 0 and x.item == held.item and t.eq(x.length, held.length).constant
        )
        return Place(held.buffer, x.start, t.settled(x.length), x.item, bool(entire))
    held = _unchanging(t, x, BYTE) if isinstance(x, bytes) else region(t, x)
    return Place(held.buffer, constant(0), t.settled(held.length), held.item, held.is_entire)


def byte_place(t: Tracer, x: Any, what: str) -> Place:
    """The bytes of something bytes-like, which is not moved to memory for good."""
    if not is_bytes(x):
        t.mistyped(f"{what} must be bytes-like, not {describe(x)}")
    items = in_registers(t, x)
    if items is None:
        return place(t, x)
    return Place(_unchanging(t, items, BYTE).buffer, constant(0), constant(len(items)), BYTE)


def about_to_write(t: Tracer, x: Sequence | View, resize: bool = False) -> None:
    target = x.base if isinstance(x, View) else x
    contents(t, target)
    if target.kind is bytes:
        t.mistyped("'bytes' object does not support item assignment")
    for each in (target, *target.aliases):
        if each.readonly and (each is target or each.serial < target.serial):
            t.refuse(f"this writes to {each.readonly}", "Work on a copy, as in list(x).")
        if each.borrowed and each is not target and each.serial < target.serial:
            t.refuse("on some paths this writes to an argument, and on others not", _ALIASED.fix)
        if each is not target:
            t.set(each, _ALIASED)
    if resize and (target.borrowed or target is not x):
        t.refuse(
            "the length of an argument, a field or an Array cannot change",
            "Work on a copy, as in bytearray(x).",
        )


def read(t: Tracer, owner: Any, where: Place, index: Operand) -> Any:
    """The item at an index that is in range. A row is a view into `owner`."""
    offset, item = where.offset(t, index), where.item
    if isinstance(item, ArrayType):
        return View(owner.base, offset, constant(item.length or 0), item.item, "array")
    if isinstance(item, BytesType):
        return View(owner.base, offset, constant(item.length or 0), BYTE, "memoryview")
    access = storage.access(where.buffer, item)
    if isinstance(item, VecType):
        return Vector(t.read(access, offset, None, item))
    if isinstance(item, Kind):
        return number(t.read(access, offset, item.fact), item)
    start = offset.constant
    if where.buffer.kind is Storage.CONSTANT and start is not None:
        data = where.buffer.data[start : start + item.size]
        known = int.from_bytes(data, "little", signed=item.lo < 0)
        if not t.is_classified(where.buffer):
            return item.python(known)
        return number(t.classify(constant(known), between(item.lo, item.hi)), kind_for(item.python))
    return number(t.read(access, offset, between(item.lo, item.hi)), kind_for(item.python))


def write(t: Tracer, owner: Any, where: Place, index: Operand, x: Any) -> None:
    """Store at an index that is in range, converting as the item's type says."""
    item = where.item
    if isinstance(item, ArrayType | BytesType):
        conversion.copy_into(t, read(t, owner, where, index), x)
        return
    if isinstance(item, Kind):
        if not is_number(x):
            t.refuse(
                f"this list is indexed at run time, so it holds only numbers, not {describe(x)}",
                "Use ct.unroll, or keep each part in a list of its own.",
            )
        widen(t, owner, (x,))
    else:
        x = conversion.stored(t, x, item)
    t.write(storage.access(where.buffer, item), where.offset(t, index), raw(x))


def widen(t: Tracer, owner: Sequence, incoming: Contents) -> Region:
    """Let a sequence in memory hold items like those of `incoming`."""
    held = region(t, owner)
    item = storage.common_item(owner.kind, [held, incoming])
    if item is None or isinstance(item, Kind) != held.buffer.elastic:
        t.refuse("the items of a list in memory must be all numbers, or all of one Vec type")
    if item != held.item:
        t.set(owner, Region(held.buffer, held.length, item, held.tip))
    return owner.contents  # type: ignore[no-any-return]


def move(t: Tracer, target: Place, source: Place, release: Note | None = None) -> None:
    """Copy all of `source`, which may overlap the target."""
    size = t.mul(source.length, storage.unit(source.item))
    if size.constant == 0:
        return
    if source.buffer is target.buffer:
        source = whole(duplicate(t, source))
    transfer = Transfer(target.buffer, source.buffer, release, source.entire)
    t.emit(op.MOVE, target.start, source.start, size, attribute=transfer)


def whole(held: Region) -> Place:
    return Place(held.buffer, constant(0), held.length, held.item)


def duplicate(t: Tracer, source: Place, release: Note | None = None) -> Region:
    copy = storage.allocate(t, source.item, source.length)
    move(t, whole(copy), source, release)
    return copy


def array_over(held: Region, item: IntType | VecType | BytesType | ArrayType, **how: Any) -> View:
    """An Array that is all of `held`."""
    return View(Sequence(bytearray, held, **how), constant(0), held.length, item, "array")
