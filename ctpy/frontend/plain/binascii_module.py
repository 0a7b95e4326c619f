"""The module `binascii`."""

from __future__ import annotations

import binascii
import operator

from ctpy.frontend.plain import radix
from ctpy.frontend.plain.radix import BASE64, PAD
from ctpy.frontend.plain.text.character_classes import all_within
from ctpy.frontend.plain.text.hex_digits import (
    HEX_DIGITS,
    from_hex_digits,
    grouped_hex_digits,
    hex_digits,
)
from ctpy.frontend.plain.text.text_helpers import gathered
from ctpy.language.operations import select, unroll
from ctpy.language.originals import Buffer, raised_by
from ctpy.language.stand_ins import all_ascii, codes, stands_for

# Releases of Python differ in these.
_IGNORES_ALL_AFTER_PADDING = not raised_by(binascii.a2b_base64, b"AA==A")
_STRICTLY_TAKES_NEEDLESS_PADDING = not raised_by(binascii.a2b_base64, b"AAAA=", strict_mode=True)

# What each bit of a byte adds to a CRC.
_CRC_OF_BIT = tuple(binascii.crc32(bytes([1 << bit])) ^ binascii.crc32(b"\0") for bit in range(8))


def bytes_of(data: Buffer) -> bytes:
    """A `TypeError` unless it is a buffer. What is known of bytes stays known."""
    return codes(data if isinstance(data, (bytes, bytearray)) else memoryview(data))


def ascii_codes(text: str | Buffer) -> bytes:
    """The argument of a decoder."""
    if not isinstance(text, str):
        return bytes_of(text)
    if not text.isascii():
        raise ValueError("string argument should contain only ASCII characters")
    return codes(text)


@stands_for(binascii.hexlify, binascii.b2a_hex)
def hexlify(data: Buffer, sep: str | bytes | None = None, bytes_per_sep: int = 1) -> bytes:
    if sep is None:
        return hex_digits(codes(data))
    return grouped_hex_digits(codes(data), codes(sep), bytes_per_sep)


@stands_for(binascii.unhexlify, binascii.a2b_hex)
def unhexlify(hexstr: str | Buffer, /) -> bytes:
    digits = ascii_codes(hexstr)
    if len(digits) % 2:
        raise binascii.Error("Odd-length string")
    if not all_within(digits, HEX_DIGITS):
        raise binascii.Error("Non-hexadecimal digit found")
    return from_hex_digits(digits)


@stands_for(binascii.b2a_base64)
def b2a_base64(data: Buffer, /, *, newline: bool = True) -> bytes:
    text = all_ascii(radix.encode(codes(data), BASE64))
    return text + b"\n" if newline else text


def _strictly(text: bytes) -> bytes:
    digits = pads = 0
    wrong = False
    for code in text:
        is_digit = radix.is_digit(code, BASE64)
        wrong |= select(is_digit, pads > 0, code != PAD)
        digits += is_digit
        pads += code == PAD
    fits = (pads == -digits % 4) & (digits % 4 != 1)
    if _STRICTLY_TAKES_NEEDLESS_PADDING:
        fits |= (digits % 4 == 0) & (digits > 0)
    if wrong | (not fits):
        raise binascii.Error("Only base64 data, rightly padded, is allowed")
    return radix.decode(text, digits, BASE64)


def _leniently(text: bytes) -> bytes:
    digits = pads = 0  # the pads since the last digit
    closed = has_gaps = False
    for at in range(len(text)):
        is_digit = radix.is_digit(text[at], BASE64) & (not closed & _IGNORES_ALL_AFTER_PADDING)
        has_gaps |= is_digit & (digits != at)
        digits += is_digit
        pads = select(is_digit, 0, min(pads + (text[at] == PAD), 2))
        closed = digits % 4 + pads >= 4
    if (digits % 4 != 0) & (not closed):
        raise binascii.Error("Incorrect padding")
    front = gathered(text, lambda at: radix.is_digit(text[at], BASE64))[0] if has_gaps else text
    return radix.decode(front, digits, BASE64)


@stands_for(binascii.a2b_base64)
def a2b_base64(data: str | Buffer, /, *, strict_mode: bool = False) -> bytes:
    """The text decides the result's length, by its padding and by what is skipped."""
    text = ascii_codes(data)
    return _strictly(text) if strict_mode else _leniently(text)


@stands_for(binascii.crc32)
def crc32(data: Buffer, crc: int = 0, /) -> int:
    remainder = ~operator.index(crc) & 0xFFFFFFFF
    for byte in memoryview(data):
        low = remainder ^ byte
        remainder >>= 8
        for bit in unroll(range(8)):
            remainder ^= _CRC_OF_BIT[bit] & -(low >> bit & 1)
    return remainder ^ 0xFFFFFFFF
