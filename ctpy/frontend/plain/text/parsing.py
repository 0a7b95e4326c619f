"""`int(text, base)`."""

from __future__ import annotations

from ctpy.frontend.plain.text.character_classes import SPACE, Runs, within
from ctpy.frontend.plain.text.text_helpers import Text, places
from ctpy.language.operations import select
from ctpy.language.stand_ins import codes, is_known, require, unsupported

_PREFIXES = {2: "b", 8: "o", 16: "x"}
_LONGEST_OF_FREE_LENGTH = 256
# CPython can be set to reject more digits than this, in a base that is not a power of two.
_LONGEST_ALWAYS_TAKEN = 640


def _digits_of(base: int) -> Runs:
    if base <= 10:
        return ((ord("0"), ord("0") + base - 1),)
    letters = base - 11
    return (ord("0"), ord("9")), (ord("A"), ord("A") + letters), (ord("a"), ord("a") + letters)


def _is_literal(data: bytes, base: int, spaces: Runs) -> bool:
    """Spaces, a sign, a prefix, digits with single underscores before them, and spaces.

    Each flag says what the last character was. All are false once the text has gone wrong.
    """
    digits = _digits_of(base)
    leading = True
    sign = first_zero = prefix = underscore = digit = trailing = False
    for at in places(len(data)):
        code = data[at]
        is_space, starts = within(code, spaces), leading | sign
        is_prefix = base in _PREFIXES and code | 0x20 == ord(_PREFIXES[base])
        leading, sign, first_zero, prefix, underscore, digit, trailing = (
            leading & is_space,
            leading & ((code == ord("+")) | (code == ord("-"))),
            starts & (code == ord("0")),
            first_zero & is_prefix,
            (prefix | digit) & (code == ord("_")),
            (starts | prefix | underscore | digit) & within(code, digits),
            (digit | trailing) & is_space,
        )
    return digit | trailing


def _magnitude(data: bytes, base: int, most_digits: int) -> int:
    digits, largest = _digits_of(base), base**most_digits - 1
    mask = (1 << largest.bit_length()) - 1  # which changes nothing, but bounds the loop
    value = 0
    for at in places(len(data)):
        code = data[at]
        digit = min((code & 31) + select(code > ord("9"), 9, -16) & 63, base - 1)
        value = select(within(code, digits), value * base + digit & mask, value)
    return min(value, largest)


def parse_integer(text: Text, base: int) -> int:
    """The result is negative only if the text may hold a minus sign."""
    if base == 0:
        unsupported("int() with base 0 is not supported", "Give the base.")
    if not 2 <= base <= 36:
        raise ValueError("int() base must be >= 2 and <= 36, or 0")
    data = codes(text)
    most_digits = len(data) if is_known(len(data)) else _LONGEST_OF_FREE_LENGTH
    if base & base - 1:
        most_digits = min(most_digits, _LONGEST_ALWAYS_TAKEN)
    require(
        len(data) <= most_digits,
        f"int() is given text that may have more than {most_digits} characters",
        "Give the text a fixed length, or slice it.",
    )
    # int() takes no other character below 128 for a space, even in a str.
    spaces = SPACE.in_bytes + (((0x85, 0x85), (0xA0, 0xA0)) if isinstance(text, str) else ())
    if not _is_literal(data, base, spaces):
        raise ValueError(f"invalid literal for int() with base {base}")
    negative = False
    for at in places(len(data)):
        negative |= data[at] == ord("-")
    magnitude = _magnitude(data, base, most_digits)
    return -magnitude if negative else magnitude
