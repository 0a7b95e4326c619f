"""Integers to and from bytes: `int.from_bytes`, `to_bytes` and the `struct` module."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

from ctpy.frontend.model import calls
from ctpy.frontend.objects import arithmetic, memory, sequences
from ctpy.frontend.objects.memory import Place
from ctpy.frontend.plain import prelude
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import BYTE, Sequence, View, number
from ctpy.ir import op
from ctpy.ir.builder import Operand
from ctpy.ir.memory import Access
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_PADDED = 2048  # bytes, up to which a run-time length is padded and read in words


def is_big(t: Tracer, byteorder: Any) -> bool:
    if byteorder not in ("little", "big") or not isinstance(byteorder, str):
        t.refuse('the byte order must be "little" or "big"')
    return byteorder == "big"


def _pieces(size: int) -> Iterator[tuple[int, int]]:
    """(offset, size) of machine accesses that cover `size` bytes."""
    at = size - size % 8
    if at:
        yield 0, at
    for piece in (4, 2, 1):
        if size & piece:
            yield at, piece
            at += piece


def _swapped(t: Tracer, value: Value, size: int) -> Value:
    return t.apply(op.BSWAP, value, attribute=8 * size) if size > 1 else value


def load(t: Tracer, where: Place, at: Operand, size: int, big: bool, signed: bool) -> Value:
    """The integer in `size` bytes, from byte `at` of `where`."""
    enforce("integer width", 8 * size, t.position, "Work on it in pieces.")
    total = constant(0)
    for offset, piece in _pieces(size):
        access = Access(where.buffer, piece, signed and piece == size and not big)
        part = t.read(access, t.add(where.start, t.add(at, offset)), None)
        part = _swapped(t, part, piece) if big else part
        total = t.apply(
            op.OR, total, t.apply(op.SHL, part, 8 * (size - offset - piece if big else offset))
        )
    return t.apply(op.SIGNED, total, attribute=8 * size) if signed and size else total


def store(t: Tracer, where: Place, at: Operand, size: int, big: bool, value: Value) -> None:
    enforce("integer width", 8 * size, t.position, "Work on it in pieces.")
    for offset, piece in _pieces(size):
        part = t.low(
            t.apply(op.SHR, value, 8 * (size - offset - piece if big else offset)), 8 * piece
        )
        part = _swapped(t, part, piece) if big else part
        t.write(Access(where.buffer, piece), t.add(where.start, t.add(at, offset)), part)


def from_bytes(t: Tracer, bytes: Any, byteorder: Any = "big", *, signed: Any = False) -> Any:
    big, signed = is_big(t, byteorder), bool(arithmetic.known(t, signed, "`signed`"))
    data = (
        bytes
        if memory.is_bytes(bytes)
        else Sequence(bytearray, sequences.gather(t, bytearray, bytes))
    )
    items, length = memory.in_registers(t, data), memory.length(t, data)
    if items is not None and (len(items) < 4 or all(isinstance(x, int) for x in items)):
        total = constant(0)
        for item in items if big else reversed(items):
            total = t.apply(op.OR, t.apply(op.SHL, total, 8), arithmetic.scalar(t, item))
    elif length.constant is not None:
        return number(load(t, memory.byte_place(t, data, ""), 0, length.constant, big, signed))
    elif length.fact.hi <= _PADDED:
        size = length.fact.hi + -length.fact.hi % 8
        padded = memory.whole(storage.zeroed(t, BYTE, size))
        memory.move(
            t, padded.part(t, t.sub(size, length) if big else 0, length), memory.place(t, data)
        )
        total = t.low(load(t, padded, 0, size, big, False), 8 * length.fact.hi)
    else:
        ordered = data if big else calls.call(t, reversed, [data])
        total = arithmetic.scalar(t, calls.call(t, prelude.from_big_endian, [ordered]))
    if signed:
        top = t.apply(op.SHR, t.apply(op.SHL, 1, t.mul(length, 8)), 1)
        total = t.sub(t.apply(op.XOR, total, top), top)
    return number(total)


def _fits(t: Tracer, value: Value, size: Value, signed: bool) -> Value:
    if size.constant is not None:
        span = 1 << 8 * size.constant
        return t.in_range(value, -(span // 2) if signed else 0, max(span // (1 + signed) - 1, 0))
    magnitude = t.select(t.lt(value, 0), t.apply(op.XOR, value, -1), value)
    bits = t.add(t.apply(op.BIT_LENGTH, t.apply(op.ABS, magnitude)), signed)
    return t.all(
        t.apply(op.OR, t.le(bits, t.mul(size, 8)), t.eq(value, 0)), signed or t.le(0, value)
    )


def to_bytes(
    t: Tracer, x: Any, length: Any = 1, byteorder: Any = "big", *, signed: Any = False
) -> Any:
    big, signed = is_big(t, byteorder), bool(arithmetic.known(t, signed, "`signed`"))
    value, size = arithmetic.scalar(t, x), t.settled(arithmetic.scalar(t, length, "the length"))
    t.check(
        t.le(0, size),
        ValueError,
        "length argument must be non-negative",
        "the length may be negative",
    )
    if size.constant is not None:
        enforce("integer width", 8 * size.constant, t.position, "Pad it with bytes(n) instead.")
        if value.constant is not None:
            return t.evaluate(lambda: value.number.to_bytes(size.number, byteorder, signed=signed))
    problem = "the value may not fit in that many bytes"
    t.check(_fits(t, value, size, signed), OverflowError, "int too big to convert", problem)
    if size.constant is None:
        return calls.call(t, prelude.to_bytes, [number(value), number(size), big])
    result = storage.allocate(t, BYTE, size)
    store(t, memory.whole(result), 0, size.constant, big, value)
    return Sequence(bytes, result)


def _fields(t: Tracer, format: Any) -> tuple[list[tuple[str, int, int]], int, bool]:
    """Each field's code, offset and size; the total size; and whether it is big-endian."""
    if not isinstance(format, str | bytes):
        t.refuse("the format must be known when compiling")
    text = format if isinstance(format, str) else format.decode("latin-1")
    total = t.evaluate(lambda: struct.calcsize(text))
    enforce("list length", total, t.position, "Work on it in pieces.")
    order = text[:1] if text[:1] in "@=<>!" else ""
    fields, before = [], order
    for digits, code in re.findall(r"(\d*)(\S)", text[len(order) :]):
        if code not in "xs?bBhHiIlLqQnN":
            t.refuse(
                f"the format code `{code}` does not compile", "Use integers, `?`, `s` and `x`."
            )
        count, before = int(digits or 1), before + digits + code
        size, end = struct.calcsize(order + code), struct.calcsize(before)
        if code == "s":
            fields.append((code, end - count, count))
        elif code != "x":
            fields += [(code, end - (count - i) * size, size) for i in range(count)]
    return fields, total, order in (">", "!")


def pack(t: Tracer, format: Any, *values: Any) -> Any:
    fields, total, big = _fields(t, format)
    if all(isinstance(x, int | bytes) for x in values) or len(values) != len(fields):
        return t.evaluate(lambda: struct.pack(format, *values))
    gaps = sum(size for code, _, size in fields if code != "s") < total
    result = (storage.zeroed if gaps else storage.allocate)(t, BYTE, total)
    where = memory.whole(result)
    for (code, offset, size), x in zip(fields, values, strict=True):
        if code == "s":
            source = memory.byte_place(t, x, "the value for `s`")
            memory.move(
                t,
                where.part(t, offset, size),
                source.part(t, 0, t.apply(op.MIN, source.length, size)),
            )
            continue
        value = arithmetic.scalar(t, calls.call(t, bool, [x]) if code == "?" else x)
        problem = f"the value may not fit the format code `{code}`"
        t.check(
            _fits(t, value, constant(size), code.islower()),
            struct.error,
            "argument out of range",
            problem,
        )
        store(t, where, offset, size, big, value)
    return Sequence(bytes, result)


def _offset(t: Tracer, offset: Any, total: int, length: Value) -> Value:
    start = arithmetic.scalar(t, offset, "the offset")
    start = t.select(t.lt(start, 0), t.add(start, length), start)
    fits = t.all(t.le(0, start), t.le(t.add(start, total), length))
    t.check(fits, struct.error, "the buffer is too short", "the buffer may be too short")
    return start


def pack_into(t: Tracer, format: Any, buffer: Any, offset: Any, *values: Any) -> None:
    if not memory.is_bytes(buffer) or not isinstance(buffer, Sequence | View):
        t.mistyped("pack_into needs a writable bytes-like object")
    total = _fields(t, format)[1]
    memory.about_to_write(t, buffer)
    start = _offset(t, offset, total, memory.length(t, buffer))
    source = memory.byte_place(t, pack(t, format, *values), "")
    memory.move(t, memory.place(t, buffer).part(t, start, total), source)


def unpack(t: Tracer, format: Any, data: Any, offset: Any = None) -> tuple[Any, ...]:
    fields, total, big = _fields(t, format)
    if isinstance(data, bytes) and offset is None:
        return t.evaluate(lambda: struct.unpack(format, data))  # type: ignore[no-any-return]
    where = memory.byte_place(t, data, "the buffer")
    if offset is None:
        message = f"unpack requires a buffer of {total} bytes"
        t.check(t.eq(where.length, total), struct.error, message, f"the length may not be {total}")
    else:
        where = where.part(t, _offset(t, offset, total, where.length), total)

    def field(code: str, at: int, size: int) -> Any:
        if code == "s":
            return Sequence(bytes, memory.duplicate(t, where.part(t, at, size)))
        value = load(t, where, at, size, big, code.islower())
        return arithmetic.boolean(t.ne(value, 0)) if code == "?" else number(value)

    return tuple(field(*each) for each in fields)
