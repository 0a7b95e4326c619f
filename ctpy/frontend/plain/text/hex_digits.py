"""Bytes as hexadecimal digits, and back."""

from __future__ import annotations

from ctpy.frontend.plain import radix
from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.frontend.plain.text.character_classes import (
    SPACE,
    all_within,
    any_within,
    runs_where,
    within,
)
from ctpy.frontend.plain.text.text_helpers import gathered, is_short, made_from, places
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import all_ascii, codes, is_known, like, stands_for

HEX_DIGITS = runs_where(lambda code: code in b"0123456789ABCDEFabcdef")


def _digit(nibble: int, upper: bool) -> int:
    return nibble + ord("0") + (nibble > 9) * (ord("A" if upper else "a") - ord("9") - 1)


def _nibble(digit: int) -> int:
    return digit + 9 * (digit >> 6) & 15


def hex_digits(data: bytes, upper: bool = False) -> bytes:
    if is_short(2 * len(data)):
        nibbles = [data[at // 2] >> (0 if at % 2 else 4) & 15 for at in places(2 * len(data))]
        return all_ascii(bytes([_digit(nibbles[at], upper) for at in places(len(nibbles))]))
    return all_ascii(radix.encode(data, radix.BASE16 if upper else radix.BASE16_LOWER))


def from_hex_digits(digits: bytes) -> bytes:
    """A byte for each whole pair. The caller checks that they are digits."""
    pairs = places(len(digits) // 2)
    return bytes([_nibble(digits[2 * at]) << 4 | _nibble(digits[2 * at + 1]) for at in pairs])


def grouped_hex_digits(data: bytes, sep: bytes, bytes_per_sep: int) -> bytes:
    """Groups are counted from the right, or from the left if their size is negative."""
    size = as_size(bytes_per_sep)
    if not -(2**31) <= size < 2**31:
        raise OverflowError("Python int too large to convert to C int")
    if len(sep) != 1:
        raise ValueError("sep must be length 1.")
    digits, group = hex_digits(data), max(abs(size) or len(data), 1)
    missing = -len(data) % group if size > 0 else 0  # from the first group
    grouped = bytearray(sep[:1] * (len(digits) + max(len(data) - 1, 0) // group))
    for at in range(len(digits)):
        grouped[at + (at // 2 + missing) // group] = digits[at]
    return made_from(sep, grouped)


@stands_for(bytes.hex, bytearray.hex, memoryview.hex)
def hex(data: Buffer, /, sep: str | bytes | None = None, bytes_per_sep: int = 1) -> str:
    if sep is None:
        return like("", hex_digits(codes(data)))
    if not sep.isascii():
        raise ValueError("sep must be ASCII.")
    return like("", grouped_hex_digits(codes(data), codes(sep), bytes_per_sep))


def _not_hexadecimal() -> ValueError:
    return ValueError("non-hexadecimal number found in fromhex() arg")


@stands_for(bytes.fromhex)
def fromhex(string: str | Buffer, /) -> bytes:
    """Spaces are skipped. So unless the text is shown to have none, it decides the length."""
    text, spaces = codes(string), SPACE.in_bytes
    spaced = any_within(text, spaces)
    if is_known(spaced) and not spaced:
        if len(text) % 2 or not all_within(text, HEX_DIGITS):
            raise _not_hexadecimal()
        return from_hex_digits(text)
    in_pair = wrong = False
    for code in text:
        is_digit = within(code, HEX_DIGITS)
        wrong |= (not is_digit) & (in_pair | (not within(code, spaces)))
        in_pair ^= is_digit
    if wrong | in_pair:
        raise _not_hexadecimal()
    digits, count = gathered(text, lambda at: within(text[at], HEX_DIGITS))
    return from_hex_digits(digits)[: count // 2]


@stands_for(bytearray.fromhex)
def bytearray_fromhex(string: str | Buffer, /) -> bytearray:
    return bytearray(fromhex(string))
