"""Makes what an annotation calls `Secret` secret, whatever was passed: a captured key too.

A number is wrapped in an operation that the label pass takes for a secret, and captured data gets a
secret copy. Other memory cannot be copied, since the function may write it. What the function
reads from it is wrapped, and it stays public for the caller unless the result refers to it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import cast

from ctpy.frontend.model import arithmetic, captured
from ctpy.frontend.model.iteration import Unrolled
from ctpy.frontend.objects import dicts, in_memory, struct_instances
from ctpy.frontend.objects.array_methods import Typed
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.objects.formatting import Formatted
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.objects.pieces import Pieces
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, Number, Vector, is_number, kind_of, raw
from ctpy.frontend.state.sequence import IMMUTABLE, Part, Region, Sequence, is_latin
from ctpy.frontend.state.values import Broken, Choice, Object, reachable
from ctpy.ir.buffers import Buffer, Storage, next_serial
from ctpy.ir.facts import between
from ctpy.language.types import (
    BytesType,
    ConstType,
    Declared,
    IntType,
    ListType,
    OptionalType,
    TupleType,
)
from ctpy.language.vec import Vec

_SECRET_COPY = "a dict that was passed as Secret"
_IN_REGISTERS = 256  # the most constant bytes that are wrapped one by one


class Call:
    """One call of a ctpy function by another."""

    def __init__(self, t: Tracer) -> None:
        self.t = t
        self.buffers: set[Buffer] = set()  # whose contents are secret inside the call
        self._name = ""  # of the parameter in hand
        self._lists: list[
            tuple[Sequence, tuple[Object, ...], tuple[Object, ...]]
        ] = []  # old, new items

    def arguments(
        self, values: dict[str, Object], declared: dict[str, Declared]
    ) -> dict[str, Object]:
        classified = {}
        for self._name, x in values.items():
            classified[self._name] = self._declared(x, declared[self._name])
        # The entry's own public data is no secret, if the function also gets it under another name.
        others = tuple(x for name, x in values.items() if not _has_secret(declared[name]))
        shared = _buffers(others) if self.buffers else ()
        self.buffers -= {buffer for buffer in shared if buffer.kind is Storage.PARAMETER}
        return classified

    def result(self, x: Object, said: Declared) -> Object:
        returned = set(_sequences(x)) if self._lists else ()
        for each, old, new in reversed(self._lists):  # what the call left alone is as it was
            if isinstance(each.contents, tuple) and each not in returned:
                before = dict(zip(map(id, new), old, strict=True))
                self.t.heap.set(each, tuple(before.get(id(item), item) for item in each.contents))
        self.buffers &= _buffers(x) if self.buffers else set()
        self._name, x = "", self._declared(x, said)
        for buffer in self.buffers:
            if buffer.kind is Storage.LOCAL and buffer.label is None:
                buffer.label = "secret"
        return x

    def _declared(self, x: Object, said: Declared, secret: bool = False) -> Object:
        """`x`, with the parts that are declared secret made so."""
        type, secret = said.type, _is_secret(said) or (secret and said.label is None)
        if isinstance(type, ConstType) or isinstance(x, Broken):
            return x
        if not (secret or _has_secret(said)):
            return x
        if isinstance(x, Choice):
            return Choice(tuple((c, self._declared(each, said, secret)) for c, each in x.options))
        if isinstance(type, OptionalType) and type.item:
            return self._declared(x, type.item, secret)
        inner = type.item if isinstance(type, ListType) else Declared()
        if isinstance(x, tuple):
            parts = type.items if isinstance(type, TupleType) else (inner,) * len(x)
            pairs = zip(x, parts, strict=True)
            return tuple(self._declared(*pair, secret) for pair in pairs)
        if isinstance(x, Dict | Instance):
            return self._object(x, said, secret)
        if isinstance(x, Formatted | Unrolled):
            return self._declared(x.resolved(self.t), said, secret)
        if isinstance(x, Typed):
            x = Sequence(list, x.items, captured.READONLY)
        if isinstance(x, str) and is_latin(x):
            x = Sequence(str, tuple(x.encode("latin-1")))
        if is_number(x):
            return self._number(x, type if isinstance(type, IntType) else None)
        if isinstance(x, Vec | Vector):
            return Vector(self.t.classify(raw(x)))
        if isinstance(x, bytes):
            x = Sequence(bytes, tuple(x))
        if isinstance(x, Sequence) and isinstance(held := in_memory.contents(self.t, x), tuple):
            if x.kind is list or (_is_fixed(x) and len(held) <= _IN_REGISTERS):
                return self._items(x, held, inner if x.kind is list else Declared(BYTE), secret)
        return self._in_memory(x)

    def _object(self, x: Dict | Instance, said: Declared, secret: bool) -> Object:
        if isinstance(x, Dict):
            items = dicts.items_of(self.t, x)
            return Dict(
                {key: self._declared(items[key], said, secret) for key in items}, _SECRET_COPY
            )
        if x.payload() is x or (x.changeable and not x.readonly):
            self.t.refuse(
                f"a {x.describe()} cannot be marked Secret",
                "Mark the bytes or numbers that it is made from.",
            )
        made = Instance(x.python, self._declared(x.payload(), said, secret))
        made.readonly = x.readonly
        return made

    def _number(self, x: int | Number, type: IntType | None) -> Number:
        kind = kind_of(x)
        value = raw(x) if kind.loose else arithmetic.scalar(self.t, x)
        value = self.t.classify(value, between(type.lo, type.hi) if type else kind.fact)
        value.name = value.name or self._name
        return Number(value, kind)

    def _items(
        self, x: Sequence, held: tuple[Object, ...], said: Declared, secret: bool
    ) -> Sequence:
        items = tuple(self._declared(each, said, secret) for each in held)
        if _is_fixed(x):
            return Sequence(x.kind, items, x.readonly)
        self._lists.append((x, held, items))
        self.t.heap.set(x, items)
        return x

    def _in_memory(self, x: Object) -> Object:
        if isinstance(x, Part):
            return dataclasses.replace(x, base=cast(Sequence, self._in_memory(x.base)))
        if isinstance(x, Pieces):
            return dataclasses.replace(x, data=cast(Sequence, self._in_memory(x.data)))
        if isinstance(x, Struct):
            pairs = zip(x.type.fields, x.fields, strict=True)
            fields = (v if f.label == "public" else self._in_memory(v) for f, v in pairs)
            return Struct(x.type, tuple(cast(Iterator[struct_instances.StructPart], fields)))
        if not isinstance(x, Sequence):
            return x  # None, a function, or anything else that holds no data of its own
        since, region = next_serial(), in_memory.region(self.t, x)
        if _is_fixed(x) and (
            region.buffer.kind is Storage.CONSTANT or region.buffer.serial > since
        ):
            return Sequence(x.kind, _secret_copy(region), x.readonly, x.borrowed)
        if region.buffer.label != "secret":
            self.buffers.add(region.buffer)
        return x


def _secret_copy(region: Region) -> Region:
    """Of a constant, or of a local that has just been made to hold a captured list."""
    buffer = region.buffer
    if buffer.kind is Storage.CONSTANT:
        buffer = dataclasses.replace(buffer)
    buffer.label = "secret"
    return Region(buffer, region.length, region.item)


def _is_fixed(x: Sequence) -> bool:
    return bool(x.readonly) or x.kind in IMMUTABLE


def _is_secret(said: Declared) -> bool:
    return said.label == "secret" or (isinstance(said.type, BytesType) and said.type.protected)


def _has_secret(said: Declared) -> bool:
    type = said.type
    if isinstance(type, ListType | OptionalType) and type.item:
        return _is_secret(said) or _has_secret(type.item)
    return _is_secret(said) or (isinstance(type, TupleType) and any(map(_has_secret, type.items)))


def _sequences(x: Object) -> Iterator[Sequence]:
    """Those that a value refers to."""
    return (part for part in reachable(x) if isinstance(part, Sequence))


def _buffers(x: Object) -> set[Buffer]:
    return {each.contents.buffer for each in _sequences(x) if isinstance(each.contents, Region)}
