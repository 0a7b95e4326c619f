"""Writes an entry point's result to its result slots, and says how Python rebuilds it."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools

from ctpy.abi.entry import Slot
from ctpy.build import Layout
from ctpy.frontend.model import arithmetic, iteration
from ctpy.frontend.model.iteration import Unrolled
from ctpy.frontend.objects import in_memory, sequences, struct_instances
from ctpy.frontend.objects.formatting import Formatted
from ctpy.frontend.objects.instances import CapturedInstance, Instance
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import (
    BOOL,
    BYTE,
    Integer,
    Kind,
    Number,
    boolean,
    is_number,
    kind_of,
    number,
)
from ctpy.frontend.state.sequence import ArrayItem, Region, Sequence, View
from ctpy.frontend.state.values import Broken, Choice, Object, Traced, class_of, describe
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.nodes import Value, constant, note
from ctpy.language.types import (
    ArrayType,
    BytesType,
    Declared,
    Field,
    IntType,
    Label,
    ListType,
    OptionalType,
    StructType,
    TupleType,
)

_FEW = 16  # numbers in a list that get a slot each


def slot(t: Tracer, name: str, item: int, size: int | None, label: Label | None) -> Buffer:
    function = t.function
    buffer = Buffer(name, Storage.RESULT, t.position, size, label, len(function.slots))
    function.slots.append(
        Slot(name, "result", False, item, size=size, secret=label != "public", written=True)
    )
    function.buffers.append(buffer)
    return buffer


def deliver(t: Tracer, x: Object, said: Declared) -> Layout:
    slots = t.function.slots
    first, layout = len(slots), _deliver(t, x, said)
    if said.label == "public":
        slots[first:] = [dataclasses.replace(each, secret=False) for each in slots[first:]]
    return layout


def _deliver(t: Tracer, x: Object, said: Declared) -> Layout:
    x, type = sequences.listed(t, _by_value(t, _plain(t, t.possible(x)))), said.type
    if isinstance(x, Broken):
        t.refuse_broken(x)
    if isinstance(type, OptionalType) and type.item:
        return _optional(t, x, type.item)
    if isinstance(x, Choice):
        return _choice(t, [(holds, option, said) for holds, option in x.options])
    if x is None:
        return ("none",)
    if is_number(x):
        return _integer(t, x, type if isinstance(type, IntType) else None)
    if in_memory.is_bytes(x):
        free = isinstance(type, BytesType) and type.length is None
        index = _copy(t, in_memory.byte_place(t, x, ""), free)
        return ("protected" if isinstance(type, BytesType) and type.protected else "bytes", index)
    if isinstance(x, View):
        free = isinstance(type, ArrayType) and type.length is None
        return ("array", _copy(t, in_memory.place(t, x), free), *_shape(t, x.item))
    if isinstance(x, Struct):
        return _struct(t, x)
    if issubclass(class_of(x), str):
        t.refuse("a str cannot be returned to Python or C", "Return its .encode().")
    if not isinstance(x, tuple | Sequence):
        t.refuse(
            f"a {describe(x)} cannot be returned to Python or C",
            "Return integers, bytes, Arrays, structs, None, or lists and tuples of them.",
        )
    inner = type.item if isinstance(type, ListType) else Declared()
    held = in_memory.contents(t, x)
    item = storage.common_item(list, [held])
    many = isinstance(held, Region) or len(held) > _FEW
    if isinstance(x, Sequence) and isinstance(item, Kind) and many:
        if isinstance(inner.type, IntType):
            return deliver(t, in_memory.as_array(t, x, inner.type), Declared())
        return _elastic(t, x, item)
    items = iteration.items(t, x)
    parts = type.items if isinstance(type, TupleType) else (inner,) * len(items)
    layouts = (deliver(t, each, part) for each, part in zip(items, parts, strict=True))
    return ("tuple" if isinstance(x, tuple) else "list", *layouts)


def _plain(t: Tracer, x: Object) -> Object:
    """A named tuple goes out as a tuple, and a member of an IntEnum as its integer."""
    if isinstance(x, Choice):
        if any(_is_indirect(option) for _, option in x.options):
            return t.options(x, lambda option: _plain(t, option))
        return x
    if not _is_indirect(x):
        return x
    if isinstance(x, Number) and x.is_bool:
        return Choice(
            ((t.negate(x.is_bool), number(x.value)), (x.is_bool, boolean(t.low(x.value, 1))))
        )
    assert isinstance(x, Traced)
    return x.payload() if isinstance(x, Instance) else x.resolved(t)


def _is_indirect(x: Object) -> bool:
    if isinstance(x, Instance):
        return issubclass(x.python, tuple | enum.IntEnum | enum.IntFlag) or (
            isinstance(x, CapturedInstance) and issubclass(x.python, int)
        )
    return (isinstance(x, Formatted | Unrolled) and class_of(x) is not str) or (
        isinstance(x, Number) and x.is_bool is not None
    )


def _shape_of(t: Tracer, x: Object) -> object:
    """What a caller can tell of a result whose size is fixed. None for any other."""
    if isinstance(x, Struct):
        return x.type
    if in_memory.is_bytes(x) or isinstance(x, View):
        length = in_memory.length(t, x).constant
        return (
            None
            if length is None
            else (length, x.item if isinstance(x, View) and x.kind == "array" else bytes)
        )
    return None


def _by_value(t: Tracer, x: Object) -> Object:
    """Objects of one shape are one result, since the caller must not learn which was chosen."""
    if not isinstance(x, Choice):
        return x
    groups: dict[object, list[tuple[Value, Object]]] = {}
    for index, option in enumerate(x.options):
        shape = _shape_of(t, option[1])
        groups.setdefault(index if shape is None else shape, []).append(option)
    merged = [group[0] if len(group) == 1 else _merged(t, group) for group in groups.values()]
    return Choice(tuple(merged)) if len(merged) > 1 else merged[0][1]


def _merged(t: Tracer, options: list[tuple[Value, Object]]) -> tuple[Value, Object]:
    holds, first = constant(0), options[0][1]
    whole: struct_instances.StructPart
    if isinstance(first, Struct):
        whole = struct_instances.allocate(t, first.type, declassified=True)
    elif isinstance(first, View) and first.kind == "array":
        whole = in_memory.new_array(t, first.item, first.length)
    else:
        whole = Sequence(bytearray, storage.allocate(t, BYTE, in_memory.length(t, first)))

    def fill(option: Object) -> None:
        if isinstance(whole, Struct):
            struct_instances.copy(t, whole, option)
        else:
            in_memory.copy_into(t, whole, option)

    for chosen, option in options:
        t.fork(chosen, functools.partial(fill, option), lambda: None)
        holds = t.apply(op.OR, holds, chosen)
    return holds, whole


def declare(t: Tracer, said: Declared) -> Layout:
    """The slots of a result that is never delivered."""
    type = said.type
    if isinstance(type, TupleType):
        return ("tuple", *(declare(t, part) for part in type.items))
    if isinstance(type, OptionalType) and type.item:
        return ("choice", slot(t, "present", 1, 1, None).slot, ("none",), declare(t, type.item))
    if isinstance(type, IntType | BytesType | ArrayType | StructType):
        item = storage.unit(type.item) if isinstance(type, ArrayType) else type.size
        slot(t, "result", 1 if isinstance(type, BytesType) else item or 1, type.size, None)
    return ("none",)


def _optional(t: Tracer, x: Object, said: Declared) -> Layout:
    """Option 0 is None, whatever the code does, so that C has one interface."""
    options = x.options if isinstance(x, Choice) else ((constant(1), x),)
    present = [(holds, option, said) for holds, option in options if option is not None]
    if present:
        return _choice(t, [(constant(0), None, Declared()), *present])
    t.store(Access(slot(t, "present", 1, 1, None), 1), 0, 0)
    return ("choice", len(t.function.slots) - 1, ("none",), declare(t, said))


def _choice(t: Tracer, options: list[tuple[Value, Object, Declared]]) -> Layout:
    tag, which = slot(t, "present", 1, 1, None), constant(0)
    layouts: list[Layout] = []
    for index, (holds, option, said) in enumerate(options):
        which = t.select(holds, index, which)
        first, start = len(t.function.buffers), len(t.block)
        if option is None:
            layouts.append(("none",))
            continue
        t.fork(holds, lambda: layouts.append(deliver(t, option, said)), lambda: None)  # noqa: B023
        # What an option that is not taken leaves in its slots must not be a stale secret.
        rest, t.block[start:] = t.block[start:], []
        for buffer in t.function.buffers[first:]:
            if buffer.size is not None:
                t.emit(op.FILL, 0, buffer.size, attribute=Access(buffer))
        t.block += rest
        layouts += [("none",)] * (index + 1 - len(layouts))
    t.store(Access(tag, 1), 0, which)
    detail = "a secret picks the result's length or type, or whether it is None"
    t.emit(op.SHAPE, which, attribute=note("result shape", t.position, detail))
    return ("choice", tag.slot, *layouts)


def _integer(t: Tracer, x: Integer, type: IntType | None) -> Layout:
    value = arithmetic.scalar(t, x)
    if type is None and kind_of(x) == BOOL:
        type = IntType(0, 1, bool)
    if type is None:
        buffer = slot(t, "result", 1, 1, None)
        buffer.elastic = True
        t.store(Access(buffer), 0, value)
        return ("int", buffer.slot, None)
    buffer = slot(t, "result", min(type.size, 8), type.size, None)
    t.store(storage.access(buffer, type), 0, value)
    return ("bool", buffer.slot) if type.python is bool else ("int", buffer.slot, type.lo < 0)


def _elastic(t: Tracer, x: Sequence, item: Kind) -> Layout:
    """A list of numbers. The width of its items is filled in once their range is known."""
    held = in_memory.contents(t, x)
    length = t.settled(storage.length_of(held))
    if item.loose:
        iteration.for_each(t, x, lambda each: arithmetic.scalar(t, each))
    buffer = slot(t, "result", 1, length.constant, None)
    buffer.elastic = True
    if length.constant is None:
        t.emit(op.USED, length, attribute=buffer)
    storage.write(t, Region(buffer, length, item), 0, held)
    return ("array", buffer.slot, (), ("bool",) if item == BOOL else None)


def _copy(t: Tracer, source: in_memory.Place, free: bool) -> int | None:
    unit = storage.unit(source.item)
    size = t.mul(source.length, unit)
    buffer = slot(t, "result", max(unit, 1), None if free else size.constant, None)
    if buffer.size is None:
        t.emit(op.USED, size, attribute=buffer)
    in_memory.move(t, in_memory.Place(buffer, constant(0), source.length, source.item), source)
    return buffer.slot


def _shape(t: Tracer, item: ArrayItem) -> tuple[tuple[int, ...], Layout]:
    if not item.size:  # the number of rows is told from the size
        t.refuse("the items of a result cannot be empty")
    if isinstance(item, ArrayType):
        shape, leaf = _shape(t, item.item)
        return (item.length or 0, *shape), leaf
    if isinstance(item, BytesType):
        return (), ("bytes", item.length)
    if not isinstance(item, IntType):
        t.refuse(
            "a Vec cannot be returned to Python or C", "Store it in bytes, or in an Array of lanes."
        )
    return (), ("bool",) if item.python is bool else ("int", item.size, item.lo < 0)


def _struct(t: Tracer, x: Struct) -> Layout:
    whole = slot(t, "result", x.type.size, x.type.size, None)
    first = len(t.function.buffers)

    def part(field: Field, offset: int, label: Label | None) -> Buffer:
        made = Buffer(
            field.name, Storage.RESULT, t.position, field.type.size, label, whole.slot, offset
        )
        t.function.buffers.append(made)
        return made

    struct_instances.copy(t, struct_instances.build(x.type, part), x)
    spans = [(b.base, b.base + (b.size or 0)) for b in t.function.buffers[first:]]
    for (_, end), (start, _) in itertools.pairwise([*spans, (x.type.size, 0)]):
        t.emit(op.FILL, end, start - end, attribute=Access(whole))
    return ("struct", whole.slot, f"{x.type.python.__module__}:{x.type.python.__qualname__}")
