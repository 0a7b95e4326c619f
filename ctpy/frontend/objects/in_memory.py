"""Sequences as they lie in memory: where their items are, and who may write them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, NoReturn, TypeAlias, TypeGuard, cast

from ctpy.build import Note
from ctpy.frontend.model import classes, iteration
from ctpy.frontend.objects import stores
from ctpy.frontend.state import aliases, loops, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, Kind, Vector, is_number, kind_for, number, raw
from ctpy.frontend.state.plan import Replanned
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.sequence import (
    IMMUTABLE,
    ArrayItem,
    Contents,
    Item,
    Region,
    Sequence,
    View,
)
from ctpy.frontend.state.values import Broken, Choice, Object, Traced, class_of, describe, reachable
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage, Transfer, next_serial
from ctpy.ir.builder import Operand, operand
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant
from ctpy.language.types import ArrayType, BytesType, VecType
from ctpy.limits import enforce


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


Held: TypeAlias = Sequence | View | tuple[Object, ...] | bytes


def is_sequence(x: Object) -> TypeGuard[Held]:
    """Of any class but str."""
    return x.kind is not str if isinstance(x, Sequence) else isinstance(x, (View, tuple, bytes))


def is_bytes(x: Object) -> TypeGuard[Sequence | View | bytes]:
    if isinstance(x, Sequence):
        return x.kind in (bytes, bytearray)
    return isinstance(x, bytes) or (isinstance(x, View) and x.kind == "memoryview")


def has_hidden_bytes(x: Object) -> bool:
    """Whether it stands in for something with the buffer protocol, and has no such bytes."""
    return classes.is_stand_in(class_of(x)) and hasattr(class_of(x), "__buffer__")


def bytes_like(t: Tracer, x: Object) -> Sequence | View | bytes | None:
    """The bytes of what has the buffer protocol."""
    if has_hidden_bytes(x):
        t.refuse(f"the bytes of this {describe(x)} do not compile")
    held = x.resolved(t) if isinstance(x, Traced) and class_of(x) is bytes else x
    held = held.buffer() if isinstance(held, Traced) else held
    if isinstance(held, Choice | Broken) and held is not x:
        t.refuse(f"the bytes of this {describe(x)} differ from one path to another")
    return held if is_bytes(held) else None


def require_bytes(t: Tracer, x: Object, what: str) -> Sequence | View | bytes:
    held = bytes_like(t, x)
    if held is None:
        mistyped(t, f"{what} must be bytes-like, not {describe(x)}")
    return held


def require_contiguous(t: Tracer, x: Object, what: str) -> Sequence | View | bytes:
    held = require_bytes(t, x, what)
    if isinstance(held, View) and held.is_stepped:
        t.refuse(f"{what} cannot be a memoryview with a step", "Use its tobytes().")
    return held


def pack_items(t: Tracer, rows: Object, kind: type = list) -> None:
    """Start again with this list's items end to end in memory, unless it has had its chance."""
    if isinstance(rows, Sequence) and rows.site and t.plan.may_pack and not t.rolling.sketching:
        if rows.site not in t.plan.packed:
            t.plan.packed[rows.site] = kind
            raise Replanned


def contents(t: Tracer, x: Sequence | tuple[Object, ...] | bytes) -> Contents:
    if not isinstance(x, Sequence):
        return tuple(x)
    if isinstance(x.contents, Broken):
        if x.contents.items and not t.rolling.trials:  # else unrolling may yet find its length
            pack_items(t, x, x.contents.items)
        t.refuse_broken(x.contents)
    return cast(Contents, x.contents)


def in_registers(t: Tracer, x: Object) -> tuple[Object, ...] | bytes | None:
    """The items of a sequence that is not in memory."""
    if isinstance(x, tuple | bytes):
        return x
    held = contents(t, x) if isinstance(x, Sequence) else None
    return held if isinstance(held, tuple) else None


def length(t: Tracer, x: Object) -> Value:
    if isinstance(x, tuple | bytes):
        return constant(len(x))
    assert isinstance(x, (Sequence, View))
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
    if x.readonly or x.kind in IMMUTABLE:
        return _unchanging(t, held, item)
    t.heap.set(x, spilled := storage.spill(t, item, held))
    return spilled


def _unchanging(t: Tracer, items: tuple[Object, ...] | bytes, item: Item) -> Region:
    if item != BYTE or not (isinstance(items, bytes) or all(isinstance(x, int) for x in items)):
        return storage.spill(t, item, tuple(items))
    data = bytes(cast(Iterable[int], items))
    enforce("constant size", len(data), t.position, "Pass it as an argument.")
    return Region(
        t.outside.constants.setdefault(data, storage.constant_buffer(data)),
        constant(len(data)),
        BYTE,
    )


def place(t: Tracer, x: Object) -> Place:
    assert isinstance(x, (Sequence, View, bytes))
    if isinstance(x, View):
        if x.serial < x.base.resized_at:  # no variable held it then
            _refuse_resize(t)
        held = region(t, x.base)
        entire = (
            x.start.constant == 0 and x.item == held.item and t.eq(x.length, held.length).constant
        )
        return Place(held.buffer, x.start, t.settled(x.length), x.item, bool(entire))
    held = _unchanging(t, x, BYTE) if isinstance(x, bytes) else region(t, x)
    return Place(held.buffer, constant(0), t.settled(held.length), held.item, held.is_entire)


def byte_place(t: Tracer, x: Object, what: str) -> Place:
    """The bytes of something bytes-like, which is not moved to memory for good."""
    x = require_bytes(t, x, what)
    items = in_registers(t, x)
    if items is None:
        return place(t, x)
    return Place(_unchanging(t, items, BYTE).buffer, constant(0), constant(len(items)), BYTE)


def about_to_write(
    t: Tracer, x: Sequence | View, resize: bool = False, source: Object = None
) -> None:
    """The `source` of the write may be a view that no variable holds."""
    target = x.base if isinstance(x, View) else x
    contents(t, target)
    if target.kind is bytes:
        mistyped(t, "'bytes' object does not support item assignment")
    aliases.about_to_write(t, target)
    if resize and (target.borrowed or target is not x):
        t.refuse(
            "the length of an argument, a field or an Array cannot change",
            "Work on a copy, as in bytearray(x).",
        )
    if resize and target.viewed:
        held = reachable(source, *t.temporaries, *(box for f in t.frames for box in f.boxes()))
        if any(isinstance(y, View) and y.base in (target, *target.aliases) for y in held):
            _refuse_resize(t)
        target.resized_at = next_serial()


def _refuse_resize(t: Tracer) -> NoReturn:
    t.refuse("this resizes a bytearray while a memoryview of it lives", "`del` the view first.")


def read(t: Tracer, owner: Object, where: Place, index: Operand) -> Object:
    """The item at an index that is in range. A row is a view into `owner`."""
    offset, item = where.offset(t, index), where.item
    base = owner.base if isinstance(owner, View) else cast(Sequence, owner)
    if isinstance(item, ArrayType):
        return View(base, offset, constant(item.length or 0), item.item, "array")
    if isinstance(item, BytesType):
        return View(base, offset, constant(item.length or 0), BYTE, "memoryview")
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


def write(t: Tracer, owner: Sequence | View, where: Place, index: Operand, x: Object) -> None:
    """Store at an index that is in range, converting as the item's type says."""
    item = where.item
    if isinstance(item, ArrayType | BytesType):
        copy_into(t, cast(View, read(t, owner, where, index)), x)
        return
    if isinstance(item, Kind):
        if isinstance(x, Choice):
            t.options(x, lambda option: write(t, owner, where, index, option))
            return
        if not is_number(x):
            t.refuse(
                f"this list is indexed at run time, so it holds only numbers, not {describe(x)}",
                "Use ct.unroll, or keep each part in a list of its own.",
            )
        widen(t, cast(Sequence, owner), (x,))
        if t.rolling.trials and _multiplies_an_item(raw(x), where.buffer):
            loops.insist_on_known(
                t, cast(Sequence, owner), lambda: _unspill(t, cast(Sequence, owner))
            )
    else:
        x = stores.stored(t, x, item)
    t.write(storage.access(where.buffer, item), where.offset(t, index), raw(x))


def _multiplies_an_item(
    value: Value, buffer: Buffer, multiplied: bool = False, depth: int = 6
) -> bool:
    """Whether it is a multiple of one of a list's items, and is not reduced.

    A list in memory has one range for all of its items, which such a store leaves with no bound.
    """
    if value.code is op.LOAD:
        return multiplied and value.buffer is buffer
    if value.fact.bounded or not depth or value.code not in (op.ADD, op.SUB, op.MUL, op.SQUARE):
        return False
    multiplied = multiplied or value.code in (op.MUL, op.SQUARE)
    return any(_multiplies_an_item(x, buffer, multiplied, depth - 1) for x in value.arguments)


def _unspill(t: Tracer, x: Sequence) -> None:
    """Give each item of a list a value of its own again, if their number is known."""
    if isinstance(x.contents, Region) and (count := length(t, x).constant) is not None:
        where = place(t, x)
        t.heap.set(x, tuple(read(t, x, where, i) for i in range(count)))


def widen(t: Tracer, owner: Sequence, incoming: Contents) -> Region:
    """Let a sequence in memory hold items like those of `incoming`."""
    held = region(t, owner)
    item = storage.common_item(owner.kind, [held, incoming])
    if item is None or isinstance(item, Kind) != held.buffer.elastic:
        t.refuse("the items of a list in memory must be all numbers, or all of one Vec type")
    if item != held.item:
        t.heap.set(owner, Region(held.buffer, held.length, item, held.tip))
    return cast(Region, owner.contents)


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


def array_over(held: Region, item: ArrayItem, readonly: str = "", borrowed: bool = False) -> View:
    """An Array that is all of `held`."""
    return View(
        Sequence(bytearray, held, readonly, borrowed), constant(0), held.length, item, "array"
    )


def new_array(t: Tracer, item: ArrayItem, length: Operand) -> View:
    region = storage.allocate(t, item, length)
    return array_over(region, item)


def copy_into(t: Tracer, target: View | Sequence, x: Object) -> None:
    """Give a view, or a field, the items of `x`."""
    where = place(t, target)
    if is_bytes(target):
        source = byte_place(t, x, "the value")
    elif isinstance(x, View) and x.item == where.item:
        source = place(t, x)
    else:
        source = place(t, as_array(t, x, cast(ArrayItem, where.item)))
    stores.require_length(t, source.length, where.length, "the value")
    move(t, where, source)


def as_array(t: Tracer, x: Object, item: ArrayItem) -> View:
    """A new Array of the items of `x`."""
    walk = iteration.indexed(t, x)
    array = new_array(t, item, walk.length)
    iteration.run(t, walk, lambda each, i: write(t, array, place(t, array), i, each))
    return array
