"""Calls to C functions declared with `ct.extern`."""

from __future__ import annotations

from typing import Any

from ctpy.abi.entry import Gate
from ctpy.frontend.boundary import conversion
from ctpy.frontend.model.rules import caller
from ctpy.frontend.objects import in_memory
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, kind_for, number, raw
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.sequence import Sequence, View
from ctpy.frontend.state.values import Keywords, Object
from ctpy.ir import op
from ctpy.ir.attributes import (
    Bounds,
    Foreign,
)
from ctpy.ir.buffers import Buffer
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value
from ctpy.language.types import IntType, OptionalType


@caller(lambda x: hasattr(type(x), "_ctpy_extern"))
def _call(t: Tracer, extern: Any, arguments: list[Object], named: Keywords) -> Object:
    signature = extern.signature
    given = dict(zip(signature.parameters, arguments, strict=False))
    if (
        len(arguments) + len(named) != len(signature.parameters)
        or (given | named).keys() != signature.parameters.keys()
    ):
        mistyped(t, f"{extern.symbol}() takes {', '.join(signature.parameters)}")
    extern.check()
    words: list[Value] = []
    reads: list[Buffer] = []
    writes: list[Buffer] = []
    loans = conversion.Loans()
    for name, said in signature.parameters.items():
        x = conversion.argument(t, (given | named)[name], said, name, loans)
        if isinstance(said.type, IntType) and said.type.size <= 8:
            words.append(raw(x))
            continue
        where = _memory(t, x, said.type, name in extern.writes, loans)
        words.append(t.emit(op.ADDRESS, where.start, attribute=where.buffer))
        reads.append(where.buffer)
        writes += [where.buffer] if name in extern.writes else []
    result = signature.result
    gate = Gate(extern.library, extern.symbol, len(words), result.label != "public")
    how = "trusted, not verified" if extern.trusted else "verified without speculation"
    t.function.note_release("extern", t.position, f"{extern.symbol} is {how}")
    foreign = Foreign(gate, tuple(reads), tuple(writes))
    value = t.emit(op.CALL, *words, attribute=foreign, fact=between(0, (1 << 64) - 1))
    for write_back in reversed(loans.steps):
        write_back()
    type = result.type
    if type is None or type == OptionalType(None):
        return None
    if not isinstance(type, IntType) or type.size > 8:
        t.refuse(f"{extern.symbol}() must return None or an integer of at most 64 bits")
    bits = 8 * type.size
    value = t.apply(op.SIGNED, value, attribute=bits) if type.lo < 0 else t.low(value, bits)
    return number(t.apply(op.FIT, value, attribute=Bounds(type.lo, type.hi)), kind_for(type.python))


def _memory(
    t: Tracer, x: Object, type: Any, written: bool, loans: conversion.Loans
) -> in_memory.Place:
    """Where the C function finds a buffer, a wide integer or a struct."""
    if isinstance(x, Sequence | View | bytes):
        if written and isinstance(x, bytes):
            mistyped(t, "an extern cannot write to bytes")
        if written:
            in_memory.about_to_write(t, x)  # type: ignore[arg-type]
        return in_memory.place(t, x)
    whole = in_memory.whole(storage.zeroed(t, BYTE, type.size))
    if isinstance(x, Struct):
        _exchange(t, x, whole, 0, back=False)
        loans.steps += [lambda: _exchange(t, x, whole, 0, back=True)] if written else []
    else:
        t.write(storage.access(whole.buffer, type), 0, raw(x))
    return whole


def _exchange(t: Tracer, x: Struct, whole: in_memory.Place, base: int, back: bool) -> None:
    for field, value in zip(x.type.fields, x.fields, strict=True):
        if isinstance(value, Struct):
            _exchange(t, value, whole, base + field.offset, back)
            continue
        own = in_memory.place(t, value)
        own = in_memory.Place(own.buffer, own.start, t.add(field.type.size or 0, 0), BYTE)
        packed = whole.part(t, base + field.offset, own.length)
        if back:
            in_memory.about_to_write(t, value)
        in_memory.move(t, *((own, packed) if back else (packed, own)))
