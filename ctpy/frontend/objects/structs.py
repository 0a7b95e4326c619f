"""Instances of `@ct.struct` classes. Each field is a buffer of its own, with its own label."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ctpy.build import Note
from ctpy.frontend.boundary import conversion
from ctpy.frontend.objects import memory, sequences
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import BYTE, Region, Sequence, Struct, View, describe
from ctpy.ir import op
from ctpy.ir.memory import Buffer, Storage
from ctpy.ir.nodes import constant
from ctpy.language.types import ArrayType, BytesType, Field, IntType, Label, StructType
from ctpy.language.vec import vec_class


def build(
    type: StructType,
    buffer_for: Callable[[Field, int, Label | None], Buffer],
    label: Label | None = None,
    base: int = 0,
    readonly: str = "",
) -> Struct:
    """An instance over the buffers that `buffer_for(field, offset, label)` gives."""
    fields: list[Any] = []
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
            fields.append(memory.array_over(region, item, readonly=readonly, borrowed=True))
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


def captured(type: StructType, data: bytes, readonly: str) -> Struct:
    def part(field: Field, offset: int, label: Label | None) -> Buffer:
        size = field.type.size or 0
        buffer = Buffer(field.name, Storage.CONSTANT, size=size, data=data[offset : offset + size])
        buffer.serial, buffer.label = 0, "secret" if label == "secret" else None
        return buffer

    return build(type, part, readonly=readonly)


def copy(t: Tracer, target: Struct, source: Any, release: Note | None = None) -> Struct:
    if not isinstance(source, Struct) or source.type != target.type:
        t.mistyped(f"the value must be a {describe(target)}, not {describe(source)}")
    for to, where in zip(leaves(target), leaves(source), strict=True):
        memory.move(t, memory.place(t, to), memory.place(t, where), release)
    return target


def construct(t: Tracer, type: StructType, values: list[Any], named: dict[str, Any]) -> Struct:
    names = [field.name for field in type.fields]
    given = dict(zip(names, values, strict=False))
    if len(values) > len(names) or any(key in given or key not in names for key in named):
        t.mistyped(f"{type.python.__name__}() has the fields {', '.join(names)}")
    given |= named
    samples = {f.name: _sample(f.type) for f in type.fields if f.name in given}
    blank = t.evaluate(lambda: bytes(type.python(**samples)._ctpy_memory))
    instance, defaults = allocate(t, type), captured(type, blank, "")
    for name, field, default in zip(names, instance.fields, defaults.fields, strict=True):
        if name in given:
            assign(t, instance, name, given[name])
        elif isinstance(field, Struct):
            copy(t, field, default)
        else:
            memory.move(t, memory.place(t, field), memory.place(t, default))
    return instance


def _sample(type: Any) -> Any:
    """Some value of a field's type, so that Python's constructor can fill in the other fields."""
    if isinstance(type, StructType):
        return type.python(**{field.name: _sample(field.type) for field in type.fields})
    if isinstance(type, ArrayType):
        return [_sample(type.item)] * (type.length or 0)
    if isinstance(type, IntType | BytesType):
        return type.lo if isinstance(type, IntType) else bytes(type.length or 0)
    return vec_class(type)(0)


def _find(x: Struct, name: str) -> tuple[Field, Any] | None:
    return next(
        ((f, v) for f, v in zip(x.type.fields, x.fields, strict=True) if f.name == name), None
    )


def has_field(x: Struct, name: str) -> bool:
    return _find(x, name) is not None


def read(t: Tracer, x: Struct, name: str) -> Any:
    found = _find(x, name)
    assert found
    field, value = found
    return sequences.item(t, value, constant(0)) if isinstance(field.type, IntType) else value


def assign(t: Tracer, x: Struct, name: str, value: Any) -> None:
    found = _find(x, name)
    if not found:
        t.mistyped(f"{describe(x)} has no field `{name}`", AttributeError)
    field, target = found
    if isinstance(target, Struct):
        for leaf in leaves(target):
            memory.about_to_write(t, leaf)
        t.each(value, lambda option: copy(t, target, option) and None)
    elif isinstance(field.type, IntType):
        sequences.put(t, target, 0, value)
    else:
        memory.about_to_write(t, target)
        t.each(value, lambda option: conversion.copy_into(t, target, option))
