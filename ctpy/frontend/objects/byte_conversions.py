"""Integers to and from bytes: `int.from_bytes`, `to_bytes` and the `struct` module."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from typing import cast

from ctpy.frontend.model import arithmetic, calls, classes, operators
from ctpy.frontend.model.rules import method, rule
from ctpy.frontend.objects import in_memory, sequences
from ctpy.frontend.objects.in_memory import Place
from ctpy.frontend.plain import iterables, numerals
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, boolean, number
from ctpy.frontend.state.raising import check, evaluate, fail, mistyped
from ctpy.frontend.state.sequence import Sequence, View
from ctpy.frontend.state.values import Object, Traced, class_of, describe, options_of
from ctpy.ir import op
from ctpy.ir.buffers import Access
from ctpy.ir.builder import Operand
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_PADDED = 2048  # bytes, up to which a run-time length is padded and read in words


def _takes_minus_one() -> bool:
    try:
        return (-1).to_bytes(0, signed=True) == b""
    except OverflowError:
        return False


_EMPTY_MINUS_ONE = _takes_minus_one()  # as some releases of CPython do


def is_big(t: Tracer, byteorder: Object) -> bool:
    if byteorder not in ("little", "big") or not isinstance(byteorder, str):
        t.refuse('the byte order must be "little" or "big", and known when compiling')
    return byteorder == "big"


def _is_signed(t: Tracer, signed: Object) -> bool:
    return bool(arithmetic.known(t, boolean(operators.truth(t, signed)), "`signed`"))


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


def from_bytes(
    t: Tracer, bytes: Object, byteorder: Object = "big", *, signed: Object = False
) -> Object:
    big, signed = is_big(t, byteorder), _is_signed(t, signed)
    data = in_memory.bytes_like(t, bytes)
    if classes.overrides(t, class_of(bytes), "__bytes__"):
        t.refuse(f"int.from_bytes of {describe(bytes)} does not compile", "Call bytes() on it.")
    if data is None:
        if issubclass(class_of(bytes), int | str):
            t.decline(f"int.from_bytes of {describe(bytes)} does not compile")
        data = Sequence(bytearray, sequences.gather(t, bytearray, bytes))
    items, length = in_memory.in_registers(t, data), in_memory.length(t, data)
    if items is not None and (len(items) < 4 or all(isinstance(x, int) for x in items)):
        total = constant(0)
        for item in items if big else reversed(items):
            total = t.apply(op.OR, t.apply(op.SHL, total, 8), arithmetic.scalar(t, item))
    elif length.constant is not None:
        return number(load(t, in_memory.byte_place(t, data, ""), 0, length.constant, big, signed))
    elif length.fact.hi <= _PADDED:
        size = length.fact.hi + -length.fact.hi % 8
        padded = in_memory.whole(storage.zeroed(t, BYTE, size))
        in_memory.move(
            t, padded.part(t, t.sub(size, length) if big else 0, length), in_memory.place(t, data)
        )
        total = t.low(load(t, padded, 0, size, big, False), 8 * length.fact.hi)
    else:
        ordered = data if big else calls.call(t, reversed, [data])
        total = arithmetic.scalar(t, calls.call(t, numerals.from_big_endian, [ordered]))
    if signed:
        top = t.apply(op.SHR, t.apply(op.SHL, 1, t.mul(length, 8)), 1)
        total = t.sub(t.apply(op.XOR, total, top), top)
    return number(total)


def _fits(t: Tracer, value: Value, size: Value, signed: bool) -> Value:
    if size.constant is not None:
        if size.constant == 0 and signed and _EMPTY_MINUS_ONE:
            return t.in_range(value, -1, 0)
        span = 1 << 8 * size.constant
        if signed:
            return t.in_range(value, -(span // 2), max(span // 2 - 1, 0))
        return t.in_range(value, 0, span - 1)
    magnitude = t.select(t.lt(value, 0), t.apply(op.XOR, value, -1), value)
    bits = t.add(t.apply(op.BIT_LENGTH, t.apply(op.ABS, magnitude)), signed)
    return t.all(
        t.apply(
            op.OR, t.le(bits, t.mul(size, 8)), t.eq(magnitude if _EMPTY_MINUS_ONE else value, 0)
        ),
        signed or t.le(0, value),
    )


@method(int, "from_bytes")
def _from_bytes(
    t: Tracer, cls: Object, /, bytes: Object, byteorder: Object = "big", *, signed: Object = False
) -> Object:
    value = from_bytes(t, bytes, byteorder, signed=signed)
    return value if cls is int else calls.call(t, cls, [value])


@method(int, "to_bytes")
def to_bytes(
    t: Tracer,
    x: Object,
    /,
    length: Object = 1,
    byteorder: Object = "big",
    *,
    signed: Object = False,
) -> Object:
    big, signed = is_big(t, byteorder), _is_signed(t, signed)
    value, size = arithmetic.scalar(t, x), arithmetic.size(t, length, "the length")
    check(
        t,
        t.le(0, size),
        ValueError,
        "length argument must be non-negative",
        "the length may be negative",
    )
    if size.constant is not None:
        enforce("integer width", 8 * size.constant, t.position, "Pad it with bytes(n) instead.")
        if value.constant is not None:
            return evaluate(
                t,
                lambda: value.number.to_bytes(
                    size.number, "big" if big else "little", signed=signed
                ),
            )
    problem = "the value may not fit in that many bytes"
    check(t, _fits(t, value, size, signed), OverflowError, "int too big to convert", problem)
    if size.constant is None:
        return calls.call(t, numerals.to_bytes, [number(value), number(size), big])
    result = storage.allocate(t, BYTE, size)
    store(t, in_memory.whole(result), 0, size.constant, big, value)
    return Sequence(bytes, result)


def _fields(t: Tracer, format: Object) -> tuple[list[tuple[str, int, int]], int, bool]:
    """Each field's code, offset and size; the total size; and whether it is big-endian."""
    if not isinstance(format, str | bytes):
        t.refuse("the format must be known when compiling")
    text = format if isinstance(format, str) else format.decode("latin-1")
    total = evaluate(t, lambda: struct.calcsize(text))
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


@rule(struct.pack)
def pack(t: Tracer, format: Object, /, *values: Object) -> Object:
    fields, total, big = _fields(t, format)
    if len(values) != len(fields):
        fail(t, struct.error, f"pack expected {len(fields)} items for packing (got {len(values)})")
    gaps = sum(size for code, _, size in fields if code != "s") < total
    result = (storage.zeroed if gaps else storage.allocate)(t, BYTE, total)
    _fill(t, in_memory.whole(result), fields, big, values)
    return Sequence(bytes, result)


def _fill(
    t: Tracer,
    where: Place,
    fields: list[tuple[str, int, int]],
    big: bool,
    values: tuple[Object, ...],
) -> None:
    for (code, offset, size), x in zip(fields, values, strict=True):
        wanted = (bytes, bytearray) if code == "s" else object if code == "?" else int
        if not all(issubclass(class_of(y), wanted) for _, y in options_of(t.possible(x))):
            if code == "s" or not classes.lookup(t, class_of(x), "__index__"):
                t.refuse(f"the format code `{code}` does not take {describe(x)}")
        if code == "s":
            source = in_memory.byte_place(t, x, "the value for `s`")
            in_memory.move(
                t,
                where.part(t, offset, size),
                source.part(t, 0, t.apply(op.MIN, source.length, size)),
            )
            continue
        value = arithmetic.scalar(t, calls.call(t, bool, [x]) if code == "?" else x)
        problem = f"the value may not fit the format code `{code}`"
        check(
            t,
            _fits(t, value, constant(size), code.islower()),
            struct.error,
            "argument out of range",
            problem,
        )
        store(t, where, offset, size, big, value)


def _offset(t: Tracer, offset: Object, total: int, length: Value) -> Value:
    start = arithmetic.scalar(t, offset, "the offset")
    start = t.select(t.lt(start, 0), t.add(start, length), start)
    fits = t.all(t.le(0, start), t.le(t.add(start, total), length))
    check(t, fits, struct.error, "the buffer is too short", "the buffer may be too short")
    return start


@rule(struct.pack_into, direct=True)
def pack_into(
    t: Tracer, format: Object, buffer: Object, offset: Object, /, *values: Object
) -> None:
    buffer = in_memory.bytes_like(t, buffer)
    if not in_memory.is_bytes(buffer) or not isinstance(buffer, Sequence | View):
        mistyped(t, "pack_into needs a writable bytes-like object")
    fields, total, big = _fields(t, format)
    if len(values) != len(fields):
        t.decline(f"this format takes {len(fields)} values")
    in_memory.about_to_write(t, buffer)
    at = arithmetic.size(t, offset, "the offset", IndexError)
    start = _offset(t, number(at), total, in_memory.length(t, buffer))
    if any(isinstance(x, Traced) and x.anchor() is buffer.anchor() is not None for x in values):
        t.refuse("pack_into cannot be given its own buffer as a value")
    where = in_memory.place(t, buffer).part(t, start, total)
    in_memory.move(
        t, where, in_memory.whole(storage.zeroed(t, BYTE, total))
    )  # which an error leaves
    _fill(t, where, fields, big, values)


def unpack(t: Tracer, format: Object, data: Object, offset: Object = None) -> tuple[Object, ...]:
    fields, total, big = _fields(t, format)
    where = in_memory.byte_place(t, in_memory.require_contiguous(t, data, "the buffer"), "")
    if offset is None:
        message = f"unpack requires a buffer of {total} bytes"
        check(t, t.eq(where.length, total), struct.error, message, f"the length may not be {total}")
    else:
        where = where.part(t, _offset(t, offset, total, where.length), total)

    def field(code: str, at: int, size: int) -> Object:
        if code == "s":
            return Sequence(bytes, in_memory.duplicate(t, where.part(t, at, size)))
        value = load(t, where, at, size, big, code.islower())
        return boolean(t.ne(value, 0)) if code == "?" else number(value)

    return tuple(field(*each) for each in fields)


@rule(struct.unpack)
def _unpack(t: Tracer, format: Object, data: Object, /) -> Object:
    return unpack(t, format, data)


@rule(struct.unpack_from)
def _unpack_from(t: Tracer, format: Object, /, buffer: Object, offset: Object = 0) -> Object:
    return unpack(t, format, buffer, number(arithmetic.size(t, offset, "the offset")))


@rule(struct.iter_unpack, direct=True)
def _iter_unpack(t: Tracer, format: Object, data: Object, /) -> Object:
    total, held = _fields(t, format)[1], in_memory.require_bytes(t, data, "the buffer")
    if not total:
        fail(t, struct.error, "cannot iteratively unpack with a struct of length 0")
    whole = t.eq(t.apply(op.MOD, in_memory.length(t, held), total), 0)
    problem = f"the length may not be a multiple of {total}"
    check(
        t, whole, struct.error, f"iterative unpacking requires a multiple of {total} bytes", problem
    )
    return calls.call(t, iterables.records, [format, calls.call(t, memoryview, [held]), total])


@rule(struct.Struct)
def _new_struct(t: Tracer, format: Object) -> struct.Struct:
    _fields(t, format)
    return struct.Struct(cast(str, format))


def _with_format(function: object) -> Callable[..., Object]:
    return lambda t, x, /, *given, **named: calls.call(t, function, [x.format, *given], named)


for _name in ("pack", "pack_into", "unpack", "unpack_from", "iter_unpack"):
    method(struct.Struct, _name, direct=True, splits=1)(_with_format(getattr(struct, _name)))
