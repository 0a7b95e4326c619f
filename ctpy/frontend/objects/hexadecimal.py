"""To and from hexadecimal text, and `int`. What goes there and back again is never spelled out."""

from __future__ import annotations

import binascii
import dataclasses
import sys
from collections.abc import Callable

from ctpy.frontend.model import arithmetic, calls, classes
from ctpy.frontend.model.rules import method, rule
from ctpy.frontend.objects import byte_conversions, formatting, in_memory, text
from ctpy.frontend.objects.formatting import Formatted
from ctpy.frontend.plain import numerals
from ctpy.frontend.plain import text as plain_text
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import is_number, number
from ctpy.frontend.state.raising import check, mistyped
from ctpy.frontend.state.sequence import Charset, charset_of, digits_of
from ctpy.frontend.state.values import MISSING, Object, class_of, describe, resolved


def _shown(kind: type) -> Callable[..., Object]:
    def run(t: Tracer, data: Object, /, *separator: Object, **named: Object) -> Object:
        if separator or named:
            return MISSING
        held = text.new_bytes(
            t, in_memory.require_contiguous(t, data, "what is shown in hexadecimal")
        )
        return Formatted(kind, (formatting.Hexadecimal(),), (held,))

    return run


rule(binascii.hexlify, binascii.b2a_hex)(_shown(bytes))
method((bytes, bytearray, memoryview), "hex")(_shown(str))


def _source(t: Tracer, x: Object, odd_error: type[Exception] | None = None) -> Object:
    """The bytes that this text spells, if it is known to be pairs of digits. Else MISSING."""
    if isinstance(x, Formatted) and len(x.pieces) == 1:
        (piece,) = x.pieces
        if isinstance(piece, formatting.Hexadecimal):
            return x.values[0]
        fixed = (
            formatting.fixed_width(piece, x.values[0])
            if isinstance(piece, formatting.Digits)
            else None
        )
        if fixed and not fixed[0] % 2 and fixed[1] in ("x", "X"):
            value = formatting.fitting(t, x.values[0], fixed[0], 16)
            return byte_conversions.to_bytes(t, number(value), fixed[0] // 2)
    made = resolved(t, x)
    if charset_of(made) > Charset.HEX:
        return MISSING
    digits = text.codes(t, made)
    odd = t.low(in_memory.length(t, digits), 1)
    if odd.constant == 1 or (odd.constant is None and odd_error is None):
        return MISSING
    if odd_error:
        check(
            t, t.negate(odd), odd_error, "odd number of hexadecimal digits", "the length may be odd"
        )
    return calls.call(t, numerals.from_hex_digits, [digits])


@rule(binascii.unhexlify, binascii.a2b_hex, lazy=True)
def _unhexlify(t: Tracer, x: Object, /) -> Object:
    return _source(t, x, binascii.Error)


@method((bytes, bytearray), "fromhex", lazy=True)
def _from_hex(t: Tracer, cls: Object, x: Object, /) -> Object:
    if class_of(x) is not str or cls not in (bytes, bytearray):
        t.decline("fromhex compiles for a str, and for bytes and bytearray themselves")
    data = _source(t, x, ValueError)
    return data if data is MISSING else calls.call(t, cls, [data])


def _recoded(kind: type) -> Callable[..., Object]:
    def run(t: Tracer, x: Object, /, *arguments: Object, **named: Object) -> Object:
        usual = arguments in ((), ("ascii",), ("utf-8",), ("utf8",), ("latin-1",)) and not named
        if usual and isinstance(x, Formatted):
            if all(
                not isinstance(p, formatting.Data) and (type(p) is not str or p.isascii())
                for p in x.pieces
            ):
                return dataclasses.replace(x, kind=kind)
        return MISSING

    return run


method(str, "encode", lazy=True)(_recoded(bytes))
method(bytes, "decode", lazy=True)(_recoded(str))


@rule(int, lazy=True)
def _int(t: Tracer, x: Object = 0, /, base: Object = MISSING) -> Object:
    cls = class_of(x)
    if base is MISSING and is_number(x):
        return number(arithmetic.scalar(t, x))
    if base is MISSING and (member := classes.lookup(t, cls, "__int__")):
        return t.options(calls.call_member(t, member, x), lambda result: _whole(t, result))
    if base is MISSING and classes.lookup(t, cls, "__index__"):
        return number(arithmetic.scalar(t, x))
    if not issubclass(cls, (str, bytes, bytearray)):
        t.decline(f"`int` of {describe(x)} does not compile")
    radix = 10 if base is MISSING else arithmetic.known(t, base, "the base")
    if not 2 <= radix <= 36:
        t.decline("the base must be from 2 to 36")
    if radix == 16 and (data := _source(t, x)) is not MISSING:
        _check_not_empty(t, data, radix)
        return byte_conversions.from_bytes(t, data)
    made = resolved(t, x)
    if radix in (2, 10) and charset_of(made) <= digits_of(radix):
        digits = text.codes(t, made)
        longest = in_memory.length(t, digits).fact.hi
        if radix == 2 or longest <= sys.int_info.str_digits_check_threshold:
            _check_not_empty(t, digits, radix)
            return calls.call(t, numerals.from_digits, [digits, radix])
    return calls.call(t, plain_text.parse_integer, [made, radix])


def _check_not_empty(t: Tracer, data: Object, radix: int) -> None:
    some, message = (
        t.lt(0, in_memory.length(t, data)),
        f"invalid literal for int() with base {radix}",
    )
    check(t, some, ValueError, message, "the text may be empty")


def _whole(t: Tracer, x: Object) -> Object:
    if not issubclass(class_of(x), int):
        mistyped(t, f"__int__ returned non-int (type {describe(x)})")
    return number(arithmetic.scalar(t, x))
