"""Converts values to annotated types, as `py_func` does: stores, arguments and results."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from ctpy.frontend.model import calls, captured, iteration
from ctpy.frontend.objects import in_memory, sequences, stores, text
from ctpy.frontend.objects.array_methods import Typed
from ctpy.frontend.objects.grids import Grid, Row
from ctpy.frontend.objects.pieces import Pieces
from ctpy.frontend.objects.spans import Span
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state import aliases, loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, Number, Vector, number, raw
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.sequence import ArrayItem, Part, Region, Sequence, View
from ctpy.frontend.state.values import (
    Broken,
    Choice,
    Object,
    Record,
    Stateful,
    Traced,
    class_of,
    describe,
    payload,
    reachable,
)
from ctpy.ir import op
from ctpy.ir.attributes import Declaration
from ctpy.ir.buffers import next_serial
from ctpy.ir.nodes import Value, constant
from ctpy.language.annotations import spell
from ctpy.language.passing import is_public_key
from ctpy.language.types import (
    ArrayType,
    BytesType,
    ConstType,
    Declared,
    IntType,
    ListType,
    OptionalType,
    StructType,
    TupleType,
    VecType,
)


class Loans:
    """What one call has been given copies of, and must write back once it is over."""

    def __init__(self) -> None:
        self.arrays: dict[tuple[int, ArrayItem], View] = {}  # for each list, by its identity
        self.steps: list[Callable[[], None]] = []

    def repay(self) -> None:
        for step in self.steps:
            step()


def argument(t: Tracer, x: Object, said: Declared, name: str, loans: Loans) -> Object:
    """An argument of a ctpy function."""
    type, what = said.type, f"`{name}`"

    def convert(x: Object) -> Object:
        if isinstance(type, IntType):
            return stores.in_range(t, x, type, what)
        if isinstance(type, BytesType | ArrayType) and hasattr(class_of(x), "__protected__"):
            t.refuse(f"a captured {describe(x)} cannot be compiled in", "Pass it as an argument.")
        if is_public_key(class_of(x), said):
            x = calls.special(t, x, "__public_bytes__", lacking="{} is not a public key")
        if isinstance(type, BytesType):
            x = in_memory.require_bytes(t, x, what)
            stores.require_length(t, in_memory.length(t, x), type.length, what)
            return _with_length(t, x, type.length)
        if isinstance(type, ConstType):
            if not _is_constant(x):
                t.refuse(f"{what} is Const, so it must be known when compiling")
            return x
        if isinstance(type, ArrayType):
            x = Sequence(list, x.items, captured.READONLY) if isinstance(x, Typed) else payload(x)
            if isinstance(x, Part) and class_of(x) is list:
                t.refuse(f"a {describe(x)} cannot be passed as an Array")
            if isinstance(x, tuple) or (isinstance(x, Sequence) and x.kind is list):
                x = _borrow_list(t, x, type, what, loans)
            if not isinstance(x, View) or x.kind != "array" or x.item != type.item:
                mistyped(t, f"{what} must be an {spell(type)}, not {describe(x)}")
            stores.require_length(t, x.length, type.length, what)
            return _with_length(t, x, type.length)
        if isinstance(type, ListType) and isinstance(x, Sequence) and x.kind is list:
            iteration.for_each(t, x, lambda each: argument(t, each, type.item, name, loans))
            return x
        return _compound(t, x, said, what, lambda each, s: argument(t, each, s, name, loans))

    return labelled(t, t.each(x, convert) if type else x, said, name)


def _with_length(t: Tracer, x: Object, length: int | None) -> Object:
    """A view whose length has been checked, with that length as a constant."""
    if isinstance(x, View) and length is not None:
        return View(x.base, x.start, constant(length), x.item, x.kind)
    return x


def _borrow_list(t: Tracer, x: Object, type: ArrayType, what: str, loans: Loans) -> View:
    def require_fitting(each: Object, item: ArrayItem) -> None:
        if isinstance(item, IntType):
            stores.in_range(t, each, item, f"an item of {what}")
        elif isinstance(item, ArrayType):
            iteration.for_each(t, each, lambda inner: require_fitting(inner, item.item))

    def write_back(target: Object, source: View) -> None:
        def one(i: Value) -> None:
            value = sequences.item(t, source, i)
            if isinstance(value, View):
                write_back(sequences.item(t, target, i), value)
            else:
                sequences.put(t, cast(Sequence | View, target), number(i), value)

        if not isinstance(target, Sequence | View):
            mistyped(t, f"{what} is written, so it cannot be a {describe(target)}")
        loops.counted(t, source.length, one)

    def repay() -> None:
        if t.last_write(buffer) > serial:
            for each, contents in before:
                t.heap.set(each, contents)
            held = in_memory.contents(t, array.base)
            write_back(
                x, View(Sequence(bytearray, held), array.start, array.length, type.item, "array")
            )
            t.heap.set(array.base, held)

    if (id(x), type.item) in loans.arrays:
        return loans.arrays[id(x), type.item]
    require_fitting(x, type)
    array = loans.arrays[id(x), type.item] = in_memory.as_array(t, x, type.item)
    # In Python the array is a view of the list, so a write to either breaks the other.
    before = [(y, y.contents) for y in reachable(x) if isinstance(y, Sequence) and y.anchor()]
    aliases.link(array.base, (other for y, _ in before for other in aliases.around(y)))
    buffer, serial = in_memory.place(t, array).buffer, next_serial()
    loans.steps.append(repay)
    return array


def _is_constant(x: Object) -> bool:
    return not any(
        isinstance(part, Number | Vector | Choice | Broken | Stateful | Part | Span)
        or (isinstance(part, Sequence) and isinstance(part.contents, Region))
        for part in reachable(x)
    )


def result(t: Tracer, x: Object, said: Declared) -> Object:
    type, what = said.type, "the result"

    def convert(x: Object) -> Object:
        if isinstance(type, IntType):
            return stores.stored(t, x, type, what)
        if isinstance(type, BytesType):
            x = in_memory.require_bytes(t, x, what)
            stores.require_length(t, in_memory.length(t, x), type.length, what)
            held = sequences.gather(t, bytes, x)
            if isinstance(held, Region) and type.length is not None:
                held = Region(held.buffer, constant(type.length), BYTE)
            return sequences.new(bytes, held)
        if isinstance(type, ArrayType):
            if not isinstance(x, View) or x.kind != "array" or x.item != type.item:
                x = in_memory.as_array(t, x, type.item)
            stores.require_length(t, x.length, type.length, what)
            return _with_length(t, x, type.length)
        return _compound(t, x, said, what, lambda each, s: result(t, each, s))

    return t.each(x, convert) if type else x


def _compound(
    t: Tracer, x: Object, said: Declared, what: str, convert: Callable[[Object, Declared], Object]
) -> Object:
    type = said.type
    if isinstance(type, TupleType | ListType):
        x = payload(x)
    listed = isinstance(x, tuple) or (isinstance(x, Sequence) and x.kind is list)
    if isinstance(type, VecType):
        return stores.stored(t, x, type, what)
    if isinstance(type, OptionalType) and (x is None or type.item):
        return convert(x, type.item) if type.item and x is not None else None
    if isinstance(type, TupleType) and listed:
        items = iteration.exactly(t, x, len(type.items))
        return tuple(convert(each, s) for each, s in zip(items, type.items, strict=True))
    if isinstance(type, ListType) and (listed or isinstance(x, Part | Pieces)):
        converted = Sequence(list, ())
        iteration.for_each(t, x, lambda e: sequences.append(t, converted, convert(e, type.item)))
        return converted if type.python is list else iteration.items(t, converted)
    if isinstance(type, StructType) and isinstance(x, Struct) and x.type == type:
        return x
    mistyped(t, f"{what} must be {spell(type)}, not {describe(x)}")


def labelled(t: Tracer, x: Object, said: Declared, name: str | None) -> Object:
    """Have the label pass check whatever `said` declares public. A result has no name."""
    type = said.type
    if said.label == "public":
        require_public(t, x, name)
    elif isinstance(x, Choice):
        for _, option in x.options:
            labelled(t, option, said, name)
    elif isinstance(type, TupleType) and isinstance(x, tuple):
        for each, inner in zip(x, type.items, strict=True):
            labelled(t, each, inner, name)
    elif isinstance(type, ListType) and type.item.label == "public":
        require_public(t, x, name)
    elif isinstance(type, OptionalType) and type.item and x is not None:
        labelled(t, x, type.item, name)
    return x


def require_public(t: Tracer, x: Object, name: str | None) -> None:
    if isinstance(x, Number | Vector):
        t.emit(op.PUBLIC, raw(x), attribute=Declaration(name))
    elif isinstance(x, Choice):
        for condition, option in x.options:
            t.emit(op.PUBLIC, condition, attribute=Declaration(name))
            require_public(t, option, name)
    elif isinstance(x, Struct):
        for field, value in zip(x.type.fields, x.fields, strict=True):
            if field.label != "secret":
                require_public(t, value, name)
    elif isinstance(x, Pieces):
        require_public(t, (x.data, x.lengths), name)
    elif isinstance(x, Grid | Row):
        require_public(t, x.base, name)
        t.emit(op.PUBLIC, x.start, x.length, attribute=Declaration(name))
    elif in_memory.is_sequence(x):
        items = in_memory.in_registers(t, x)
        for each in items or ():
            require_public(t, each, name)
        if items is None:
            where = in_memory.place(t, x)
            t.emit(op.PUBLIC, where.start, where.length, attribute=Declaration(name, where.buffer))
    elif isinstance(x, Sequence):
        require_public(t, text.codes(t, x), name)
    elif isinstance(x, Traced) and not isinstance(x, Stateful):
        for part in reachable(x):
            if isinstance(part, Number | Vector | Sequence | Struct):
                require_public(t, part, name)
            elif isinstance(part, Choice):
                t.emit(
                    op.PUBLIC, *(holds for holds, _ in part.options), attribute=Declaration(name)
                )
            elif isinstance(part, Record):
                values = (each for each in part.held() if isinstance(each, Value))
                t.emit(op.PUBLIC, *values, attribute=Declaration(name))
