"""`@ct.struct`: a class whose instances are their C layout, and nothing else.

`instance._ctpy_memory` is a writable view of those bytes, which native code works on in place, or
the `Protected` that holds them.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, ClassVar, TypeVar, dataclass_transform, get_origin

from ctpy.language.annotations import declared, enclosing_frames, scope_of
from ctpy.language.arrays import check_length, decode, encode, holds_zero
from ctpy.language.types import ArrayType, BytesType, Field, IntType, StructType

_T = TypeVar("_T")


@dataclass_transform()
def struct(cls: type[_T]) -> type[_T]:
    """Lay out a class's annotated fields as C would. A field left out is its default, or zero."""
    if not isinstance(cls, type) or cls.__bases__ != (object,):
        raise TypeError("@ct.struct takes a class that has no base")
    frame = sys._getframe(1)
    namespace = frame.f_globals | scope_of(cls.__annotations__, _frames(frame))
    described = _lay_out(cls, namespace)
    members = vars(cls).copy()
    defaults = {
        field.name: members[field.name] for field in described.fields if field.name in members
    }
    blank = memoryview(bytearray(described.size))
    for field in described.fields:
        if field.name in defaults:
            _write(blank, field, defaults[field.name])
        setattr(cls, field.name, _accessor(field))
    for member in members.values():
        if getattr(type(member), "_ctpy_function", False):
            _adopt(member.__wrapped__, cls)
    added = {"_ctpy_type": described, "_ctpy_blank": bytes(blank), "_ctpy_defaults": (*defaults,)}
    for name, value in (added | _METHODS).items():
        if name not in members:
            setattr(cls, name, value)
    if "__init__" in members:
        raise TypeError(f"{cls.__name__} may not define __init__; write a function that makes one")
    return cls


def from_memory(cls: type[_T], memory: Any) -> _T:
    """An instance over `memory`, a writable buffer or a `Protected`, which is not copied."""
    instance = object.__new__(cls)
    check_length(len(memory), vars(cls)["_ctpy_type"].size, f"the memory of a {cls.__name__}")
    vars(instance)["_ctpy_memory"] = memoryview(memory) if type(memory) is bytearray else memory
    return instance


def _frames(frame: FrameType) -> Iterator[FrameType]:
    yield frame
    yield from enclosing_frames(frame.f_code)


def _adopt(method: Any, cls: type) -> None:
    """Give a compiled method's `self` its type, and let its annotations name the class."""
    if method.__code__.co_argcount:
        method.__annotations__.setdefault(method.__code__.co_varnames[0], cls)
    method.__dict__.setdefault("_ctpy_scope", {})[cls.__name__] = cls


def _is_class_variable(annotation: object) -> bool:
    if isinstance(annotation, str):
        return annotation.partition("[")[0].rpartition(".")[2].strip() == "ClassVar"
    return ClassVar in (annotation, get_origin(annotation))


def _lay_out(cls: type, namespace: dict[str, Any]) -> StructType:
    fields, offset, align = [], 0, 1
    for name, annotation in cls.__annotations__.items():
        if _is_class_variable(annotation):
            continue
        said = declared(annotation, namespace)
        kind = said.type
        if (
            not isinstance(kind, IntType | BytesType | ArrayType | StructType)
            or kind.size is None
            or (isinstance(kind, BytesType) and kind.protected)
        ):
            raise TypeError(
                f"the field {cls.__name__}.{name} must be an integer, Bytes[n], Array[T, n] "
                "or a struct"
            )
        offset += -offset % kind.align
        fields.append(Field(name, kind, said.label, offset))
        offset, align = offset + kind.size, max(align, kind.align)
    if not fields:
        raise TypeError(f"{cls.__name__} has no annotated fields")
    return StructType(cls, tuple(fields), offset + -offset % align, align)


def _memory(instance: Any) -> memoryview:
    memory = instance._ctpy_memory
    if not isinstance(memory, memoryview):
        name = type(instance).__name__
        raise TypeError(f"this {name} is in protected memory, which only ctpy functions can use")
    return memory


def _span(field: Field) -> slice:
    return slice(field.offset, field.offset + (field.type.size or 0))


def _write(memory: memoryview, field: Field, value: Any) -> None:
    what = f"the field `{field.name}`"
    if not isinstance(field.type, StructType):
        memory[_span(field)] = encode(value, field.type, what)
    elif type(value) is field.type.python:
        memory[_span(field)] = _memory(value)
    else:
        raise TypeError(f"{what} must be a {field.type.python.__name__}")


class FieldAccessor(property):
    """Reads and writes one field of a struct's memory."""

    field: Field


def _accessor(field: Field) -> FieldAccessor:
    kind, span = field.type, _span(field)

    def read(instance: Any) -> Any:
        memory = _memory(instance)[span]
        if isinstance(kind, StructType):
            return from_memory(kind.python, memory)
        if isinstance(kind, BytesType):
            return _bytes_class(len(memory)).from_buffer(memory)
        return decode(memory, kind)

    made = FieldAccessor(read, lambda instance, value: _write(_memory(instance), field, value))
    made.field = field
    return made


def _initialise(self: Any, /, *values: Any, **named: Any) -> None:
    name, fields = type(self).__name__, {field.name: field for field in self._ctpy_type.fields}
    if len(values) > len(fields):
        raise TypeError(f"{name}() has {len(fields)} fields, but was given {len(values)}")
    given = dict(zip(fields, values, strict=False))
    for key in named:
        if key in given or key not in fields:
            raise TypeError(f"{name}() got a repeated or unknown field `{key}`")
    given |= named
    memory = vars(self)["_ctpy_memory"] = memoryview(bytearray(self._ctpy_blank))
    for key, field in fields.items():
        if key in given:
            _write(memory, field, given[key])
        elif key in self._ctpy_defaults:
            continue
        elif isinstance(field.type, StructType):
            _write(memory, field, field.type.python())
        elif not holds_zero(field.type):
            raise TypeError(f"{name}() needs the field `{key}`, which cannot be zero")


def _assign(self: Any, name: str, value: Any) -> None:
    if not isinstance(getattr(type(self), name, None), property):
        raise AttributeError(f"{type(self).__name__} has no field `{name}`")
    object.__setattr__(self, name, value)


def _represent(self: Any) -> str:
    if not isinstance(self._ctpy_memory, memoryview):
        return f"{type(self).__name__}(<protected>)"
    shown = (
        f"{field.name}={repr(getattr(self, field.name)) if field.label == 'public' else '<secret>'}"
        for field in self._ctpy_type.fields
    )
    return f"{type(self).__name__}({', '.join(shown)})"


def _reduce(self: Any) -> tuple[Any, ...]:
    return from_memory, (type(self), bytearray(_memory(self)))


_METHODS = {
    "__init__": _initialise,
    "__setattr__": _assign,
    "__repr__": _represent,
    "__reduce__": _reduce,
}


class FieldBytes:
    """A `Bytes[n]` field: a `bytearray` that cannot change length, inside a struct's memory."""

    def _view(self: Any) -> memoryview:
        return memoryview(self)

    def __getitem__(self, index: Any) -> Any:
        part = self._view()[index]
        return bytearray(part) if isinstance(index, slice) else part

    def __setitem__(self, index: Any, value: Any) -> None:
        changed = bytearray(self._view())
        changed[index] = value
        check_length(len(changed), len(self._view()), "a field of bytes")
        self._view()[:] = changed

    def __iter__(self) -> Iterator[int]:
        return iter(self._view())

    def __contains__(self, item: Any) -> bool:
        return item in bytearray(self._view())

    def __eq__(self, other: object) -> bool:
        return bytearray(self._view()) == other

    def __add__(self, other: Any) -> Any:
        return bytearray(self._view()) + other

    def __mul__(self, count: int) -> bytearray:
        return bytearray(self._view()) * count

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return repr(bytearray(self._view()))

    def __getattr__(self, name: str) -> Any:
        return getattr(bytes(self._view()), name)


@functools.cache
def _bytes_class(length: int) -> Any:
    # Before Python 3.12 a class gets the buffer protocol only by inheriting it. An array of unions
    # is the one kind in ctypes whose format is the plain "B" that memoryview can index.
    import ctypes

    byte: Any = type("Byte", (ctypes.Union,), {"_fields_": [("value", ctypes.c_ubyte)]})
    return type(f"Bytes[{length}]", (FieldBytes, byte * length), {})
