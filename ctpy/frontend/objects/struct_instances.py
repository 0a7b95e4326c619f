"""Instances of `@ct.struct` classes. Each field is a buffer of its own, with its own label."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ctpy.build import Note
from ctpy.frontend.model import attribute_access, calls, captured, classes
from ctpy.frontend.model.rules import Lifting, caller, lifter
from ctpy.frontend.objects import descriptors, in_memory, instances, sequences
from ctpy.frontend.state import flow
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE
from ctpy.frontend.state.raising import evaluate, mistyped
from ctpy.frontend.state.sequence import ArrayItem, Region, Sequence, View
from ctpy.frontend.state.values import Keywords, Mutable, Object, Record, describe
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.nodes import constant
from ctpy.language.structs import FieldAccessor
from ctpy.language.types import ArrayType, BytesType, Field, IntType, Label, StructType
from ctpy.language.vec import vec_class


@dataclass(frozen=True, eq=False)
class Struct(Record):
    """Each field is a struct, a bytearray or an array; an integer is an array of one."""

    type: StructType
    fields: tuple[StructPart, ...]
    dynamic = ("fields",)

    def python_class(self) -> builtins.type:
        return self.type.python

    def anchor(self) -> Mutable | None:
        return self.fields[0].anchor()

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        return calls.call(t, attribute_access.get(t, self, "__call__"), arguments, named)

    def advance(self, t: Tracer, done: flow.Label) -> Object:
        return instances.advance_by_method(t, self, done)


StructPart: TypeAlias = Struct | Sequence | View


def build(
    type: StructType,
    buffer_for: Callable[[Field, int, Label | None], Buffer],
    label: Label | None = None,
    base: int = 0,
    readonly: str = "",
) -> Struct:
    """An instance over the buffers that `buffer_for(field, offset, label)` gives."""
    fields: list[StructPart] = []
    for field in type.fields:
        kind, offset, said = field.type, base + field.offset, field.label or label
        if isinstance(kind, StructType):
            fields.append(build(kind, buffer_for, said, offset, readonly))
            continue
        item = kind.item if isinstance(kind, ArrayType) else kind
        length = 1 if isinstance(kind, IntType) else kind.length or 0
        buffer = buffer_for(field, offset, said)
        if isinstance(kind, BytesType):
            fields.append(
                Sequence(bytearray, Region(buffer, constant(length), BYTE), readonly, True)
            )
        else:
            region = Region(buffer, constant(length), item)
            fields.append(in_memory.array_over(region, item, readonly=readonly, borrowed=True))
    return Struct(type, tuple(fields))


def leaves(x: Struct) -> Iterator[Sequence | View]:
    for field in x.fields:
        yield from leaves(field) if isinstance(field, Struct) else (field,)


def allocate(t: Tracer, type: StructType, declassified: bool = False) -> Struct:
    def local(field: Field, _: int, label: Label | None) -> Buffer:
        label = None if declassified and label == "secret" else label
        buffer = Buffer(field.name, Storage.LOCAL, t.position, label=label)
        t.emit(op.ALLOCATE, field.type.size or 0, attribute=buffer)
        return buffer

    return build(type, local)


def constant_struct(type: StructType, data: bytes, readonly: str) -> Struct:
    def part(field: Field, offset: int, label: Label | None) -> Buffer:
        size = field.type.size or 0
        buffer = Buffer(field.name, Storage.CONSTANT, size=size, data=data[offset : offset + size])
        buffer.serial, buffer.label = 0, "secret" if label == "secret" else None
        return buffer

    return build(type, part, readonly=readonly)


def copy(t: Tracer, target: Struct, source: Object, release: Note | None = None) -> Struct:
    if not isinstance(source, Struct) or source.type != target.type:
        mistyped(t, f"the value must be a {describe(target)}, not {describe(source)}")
    for to, where in zip(leaves(target), leaves(source), strict=True):
        in_memory.move(t, in_memory.place(t, to), in_memory.place(t, where), release)
    return target


@caller(lambda x: isinstance(x, builtins.type) and "_ctpy_type" in vars(x))
def _construct(t: Tracer, cls: builtins.type, values: list[Object], named: Keywords) -> Struct:
    type: StructType = vars(cls)["_ctpy_type"]
    if classes.overrides(t, cls, "__new__") or builtins.type(cls) is not builtins.type:
        t.refuse(f"{cls.__name__} is a struct with its own way to be made, which does not compile")
    names = [field.name for field in type.fields]
    given = dict(zip(names, values, strict=False))
    if len(values) > len(names) or any(key in given or key not in names for key in named):
        mistyped(t, f"{type.python.__name__}() has the fields {', '.join(names)}")
    given |= named
    samples = {f.name: _sample(f.type) for f in type.fields if f.name in given}
    blank = evaluate(t, lambda: bytes(type.python(**samples)._ctpy_memory))
    instance, defaults = allocate(t, type), constant_struct(type, blank, "")
    for name, field, default in zip(names, instance.fields, defaults.fields, strict=True):
        if name in given:
            assign(t, instance, name, given[name])
        elif isinstance(field, Struct):
            copy(t, field, default)
        else:
            assert not isinstance(default, Struct)
            in_memory.move(t, in_memory.place(t, field), in_memory.place(t, default))
    return instance


def _sample(type: StructType | ArrayItem) -> object:
    """Some value of a field's type, so that Python's constructor can fill in the other fields."""
    if isinstance(type, StructType):
        return type.python(**{field.name: _sample(field.type) for field in type.fields})
    if isinstance(type, ArrayType):
        return [_sample(type.item)] * (type.length or 0)
    if isinstance(type, IntType | BytesType):
        return type.lo if isinstance(type, IntType) else bytes(type.length or 0)
    return vec_class(type)(0)


def _find(x: Struct, name: str) -> tuple[Field, StructPart]:
    return next((f, v) for f, v in zip(x.type.fields, x.fields, strict=True) if f.name == name)


def _overwrite(t: Tracer, target: Struct, source: Object) -> None:
    copy(t, target, source)


def assign(t: Tracer, x: Struct, name: str, value: Object) -> None:
    field, target = _find(x, name)
    if isinstance(target, Struct):
        for leaf in leaves(target):
            in_memory.about_to_write(t, leaf)
        t.each(value, lambda option: _overwrite(t, target, option))
    elif isinstance(field.type, IntType):
        sequences.put(t, target, 0, value)
    else:
        in_memory.about_to_write(t, target)
        t.each(value, lambda option: in_memory.copy_into(t, target, option))


@lifter(StructType)
def _lift(t: Tracer, x: Any, lift: Lifting) -> Object:
    if not isinstance(x._ctpy_memory, memoryview):
        return captured.unfit(x)
    made = constant_struct(x._ctpy_type, bytes(x._ctpy_memory), captured.READONLY)
    for leaf in leaves(made):
        (leaf.base if isinstance(leaf, View) else leaf).serial = 0
    return made


def _read(t: Tracer, accessor: FieldAccessor, x: Object, cls: Object = None, /) -> Object:
    def read(each: Object) -> Object:
        if not isinstance(each, Struct):
            t.refuse(f"a subclass of a struct, such as {describe(each)}, does not compile")
        field, value = _find(each, accessor.field.name)
        return sequences.item(t, value, constant(0)) if isinstance(field.type, IntType) else value

    return t.options(x, read)


def _write(t: Tracer, accessor: FieldAccessor, x: Struct, value: Object, /) -> None:
    assign(t, x, accessor.field.name, value)


descriptors.PROPERTIES[FieldAccessor] = (_read, _write)
