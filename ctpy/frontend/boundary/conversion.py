"""Converts values to annotated types, as `py_func` does: stores, arguments and results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctpy.frontend.model import iteration
from ctpy.frontend.objects import arithmetic, memory, sequences
from ctpy.frontend.state import loops, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import (
    BYTE,
    Choice,
    Grid,
    Number,
    Part,
    Pieces,
    Region,
    Row,
    Sequence,
    Struct,
    Vector,
    View,
    describe,
    kind_for,
    number,
    raw,
)
from ctpy.frontend.syntax import expressions
from ctpy.ir import op
from ctpy.ir.attributes import Bounds, Declaration
from ctpy.ir.builder import Operand
from ctpy.ir.nodes import constant
from ctpy.language.annotations import spell
from ctpy.language.fixed import Fixed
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
from ctpy.language.vec import Vec

ArrayItem = IntType | VecType | BytesType | ArrayType


def in_range(t: Tracer, x: Any, type: IntType, what: str) -> Any:
    value = arithmetic.scalar(t, x, what)
    bounds = "range(0, 256)" if type == BYTE else spell(type)
    fits = t.in_range(value, type.lo, type.hi)
    t.check(fits, ValueError, f"{what} must be in {bounds}", f"{what} may be outside {bounds}")
    if not value.fact.within(type.lo, type.hi):
        value = t.apply(op.FIT, value, attribute=Bounds(type.lo, type.hi))
    return number(value, kind_for(type.python))


def stored(t: Tracer, x: Any, type: IntType | VecType, what: str = "") -> Any:
    """What a store or a result makes of a value: a fixed type wraps, an exact one is checked."""
    if isinstance(type, VecType):
        if not isinstance(x, Vec | Vector) or x.type != type:
            t.mistyped(f"{what or 'the item'} must be a {spell(type)}, not {describe(x)}")
        return x
    if type.python is bool:
        return arithmetic.boolean(expressions.truth(t, x))
    if issubclass(type.python, Fixed):
        return arithmetic.convert(t, x, type.python)
    return in_range(t, x, type, what or ("a byte" if type == BYTE else "the item"))


def require_length(t: Tracer, actual: Operand, wanted: Operand | None, what: str) -> None:
    if wanted is not None:
        message = f"{what} has the wrong length"
        t.check(t.eq(actual, wanted), ValueError, message, f"{what} may have the wrong length")


def new_array(t: Tracer, item: ArrayItem, length: Operand) -> View:
    region = storage.allocate(t, item, length)
    return memory.array_over(region, item)


def copy_into(t: Tracer, target: View | Sequence, x: Any) -> None:
    """Give a view, or a field, the items of `x`."""
    where = memory.place(t, target)
    if memory.is_bytes(target):
        source = memory.byte_place(t, x, "the value")
    elif isinstance(x, View) and x.item == where.item:
        source = memory.place(t, x)
    else:
        source = memory.place(t, as_array(t, x, where.item))  # type: ignore[arg-type]
    require_length(t, source.length, where.length, "the value")
    memory.move(t, where, source)


def as_array(t: Tracer, x: Any, item: ArrayItem) -> View:
    """A new Array of the items of `x`."""
    walk = iteration.indexed(t, x) or iteration.indexed(
        t, Sequence(list, sequences.gather(t, list, x))
    )
    assert walk
    array = new_array(t, item, walk.length)
    iteration.run(t, walk, lambda each, i: memory.write(t, array, memory.place(t, array), i, each))
    return array


def argument(t: Tracer, x: Any, said: Declared, name: str, after: list[Callable[[], None]]) -> Any:
    """An argument of a ctpy function. `after` gets what has to be written back after the call."""
    type, what = said.type, f"`{name}`"

    def convert(x: Any) -> Any:
        if isinstance(type, IntType):
            return in_range(t, x, type, what)
        if isinstance(type, BytesType):
            require_length(t, _byte_length(t, x, what), type.length, what)
            return _with_length(t, x, type.length)
        if isinstance(type, ConstType):
            if not expressions.is_known(t, x):
                t.refuse(f"{what} is Const, so it must be known when compiling")
            return x
        if isinstance(type, ArrayType):
            if isinstance(x, tuple) or (isinstance(x, Sequence) and x.kind is list):
                x = _borrow_list(t, x, type, what, after)
            if not isinstance(x, View) or x.kind != "array" or x.item != type.item:
                t.mistyped(f"{what} must be an {spell(type)}, not {describe(x)}")
            require_length(t, x.length, type.length, what)
            return _with_length(t, x, type.length)
        if isinstance(type, ListType) and isinstance(x, Sequence) and x.kind is list:
            iteration.for_each(t, x, lambda each: argument(t, each, type.item, name, after))
            return x
        return _compound(t, x, said, what, lambda each, s: argument(t, each, s, name, after))

    return labelled(t, t.each(x, convert) if type else x, said, name)


def _with_length(t: Tracer, x: Any, length: int | None) -> Any:
    """A view whose length has been checked, with that length as a constant."""
    if isinstance(x, View) and length is not None:
        return View(x.base, x.start, constant(length), x.item, x.kind)
    return x


def _borrow_list(
    t: Tracer, x: Any, type: ArrayType, what: str, after: list[Callable[[], None]]
) -> View:
    def check(each: Any, item: ArrayItem) -> None:
        if isinstance(item, IntType):
            in_range(t, each, item, f"an item of {what}")
        elif isinstance(item, ArrayType):
            iteration.for_each(t, each, lambda inner: check(inner, item.item))

    def write_back(target: Any, source: View) -> None:
        def one(i: Any) -> None:
            value = sequences.item(t, source, i)
            if isinstance(value, View):
                write_back(sequences.item(t, target, i), value)
            else:
                sequences.put(t, target, number(i), value)

        if not isinstance(target, Sequence | View):
            t.mistyped(f"{what} is written, so it cannot be a {describe(target)}")
        loops.counted(t, source.length, one)

    check(x, type)
    array = as_array(t, x, type.item)
    buffer, serial = memory.place(t, array).buffer, t.checkpoint().serial
    after.append(lambda: write_back(x, array) if t.last_write(buffer) > serial else None)
    return array


def _byte_length(t: Tracer, x: Any, what: str) -> Any:
    if not memory.is_bytes(x):
        t.mistyped(f"{what} must be bytes-like, not {describe(x)}")
    return memory.length(t, x)


def result(t: Tracer, x: Any, said: Declared) -> Any:
    type, what = said.type, "the result"

    def convert(x: Any) -> Any:
        if isinstance(type, IntType):
            return stored(t, x, type, what)
        if isinstance(type, BytesType):
            require_length(t, _byte_length(t, x, what), type.length, what)
            held = sequences.gather(t, bytes, x)
            if isinstance(held, Region) and type.length is not None:
                held = Region(held.buffer, constant(type.length), BYTE)
            return sequences.new(bytes, held)
        if isinstance(type, ArrayType):
            if not isinstance(x, View) or x.kind != "array" or x.item != type.item:
                x = as_array(t, x, type.item)
            require_length(t, x.length, type.length, what)
            return _with_length(t, x, type.length)
        return _compound(t, x, said, what, lambda each, s: result(t, each, s))

    return t.each(x, convert) if type else x


def _compound(
    t: Tracer, x: Any, said: Declared, what: str, convert: Callable[[Any, Declared], Any]
) -> Any:
    type = said.type
    listed = isinstance(x, tuple) or (isinstance(x, Sequence) and x.kind is list)
    if isinstance(type, VecType):
        return stored(t, x, type, what)
    if isinstance(type, OptionalType) and (x is None or type.item):
        return convert(x, type.item) if type.item and x is not None else None
    if isinstance(type, TupleType) and listed:
        items = iteration.items(t, x, len(type.items))
        return tuple(convert(each, s) for each, s in zip(items, type.items, strict=True))
    if isinstance(type, ListType) and (listed or isinstance(x, Part)):
        converted = Sequence(list, ())
        iteration.for_each(t, x, lambda e: sequences.append(t, converted, convert(e, type.item)))
        return converted if type.python is list else iteration.items(t, converted)
    if isinstance(type, StructType) and isinstance(x, Struct) and x.type == type:
        return x
    t.mistyped(f"{what} must be {spell(type)}, not {describe(x)}")


def labelled(t: Tracer, x: Any, said: Declared, name: str | None) -> Any:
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


def require_public(t: Tracer, x: Any, name: str | None) -> None:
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
    elif memory.is_sequence(x):
        items = memory.in_registers(t, x)
        for each in items or ():
            require_public(t, each, name)
        if items is None:
            where = memory.place(t, x)
            t.emit(op.PUBLIC, where.start, where.length, attribute=Declaration(name, where.buffer))
