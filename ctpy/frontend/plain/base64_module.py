"""The module `base64`. In a decoder, the text's padding decides the result's length."""

from __future__ import annotations

import base64
import binascii

from ctpy.frontend.plain import radix
from ctpy.frontend.plain.binascii_module import ascii_codes, bytes_of
from ctpy.frontend.plain.radix import BASE32, BASE32_HEX, PAD, Alphabet
from ctpy.frontend.plain.text.character_classes import all_within, runs_where
from ctpy.frontend.plain.text.hex_digits import hex_digits
from ctpy.frontend.plain.text.text_helpers import made_from
from ctpy.language.operations import select
from ctpy.language.originals import Buffer
from ctpy.language.stand_ins import all_ascii, is_known, require, stands_for

_UPPER_HEX_DIGITS = runs_where(lambda code: code in b"0123456789ABCDEF")


def _translated(text: bytes, old: bytes, new: bytes) -> bytes:
    """`translate` for two characters."""
    if is_known((text, old, new)):
        return text.translate(bytes.maketrans(old, new))
    return bytes([select(c == old[1], new[1], select(c == old[0], new[0], c)) for c in text])


@stands_for(base64.b64encode)
def b64encode(s: Buffer, altchars: Buffer | None = None) -> bytes:
    data = bytes_of(s)
    if altchars is None:
        return binascii.b2a_base64(data, newline=False)
    require(len(altchars) == 2, "`altchars` must be two characters")
    last_two = bytes_of(altchars)
    return made_from(last_two, radix.encode(data, radix.base64_ending(last_two)))


@stands_for(base64.b64decode)
def b64decode(
    s: str | Buffer, altchars: str | Buffer | None = None, validate: bool = False
) -> bytes:
    text = ascii_codes(s)
    if altchars is not None:
        last_two = ascii_codes(altchars)
        require(len(last_two) == 2, "`altchars` must be two characters")
        text = _translated(text, last_two, b"+/")
    require(isinstance(validate, int), "`validate` must be True or False")
    return binascii.a2b_base64(text, strict_mode=validate)


@stands_for(base64.standard_b64encode)
def standard_b64encode(s: Buffer) -> bytes:
    return b64encode(s)


@stands_for(base64.standard_b64decode)
def standard_b64decode(s: str | Buffer) -> bytes:
    return b64decode(s)


@stands_for(base64.urlsafe_b64encode)
def urlsafe_b64encode(s: Buffer) -> bytes:
    return all_ascii(b64encode(s, b"-_"))


@stands_for(base64.urlsafe_b64decode)
def urlsafe_b64decode(s: str | Buffer) -> bytes:
    return b64decode(s, b"-_")


def _from_base32(text: bytes, casefold: bool, alphabet: Alphabet) -> bytes:
    if casefold:
        text = text.upper()
    pads, wrong = 0, False
    for code in text:
        wrong |= (code != PAD) & ((pads > 0) | (not radix.is_digit(code, alphabet)))
        pads += code == PAD
    if wrong:
        raise binascii.Error("Non-base32 digit found")
    if len(text) % 8 or pads not in (0, 1, 3, 4, 6):
        raise binascii.Error("Incorrect padding")
    return radix.decode(text, len(text) - pads, alphabet)


@stands_for(base64.b32encode)
def b32encode(s: Buffer) -> bytes:
    return all_ascii(radix.encode(bytes_of(s), BASE32))


@stands_for(base64.b32decode)
def b32decode(s: str | Buffer, casefold: bool = False, map01: str | Buffer | None = None) -> bytes:
    text = ascii_codes(s)
    if len(text) % 8:
        raise binascii.Error("Incorrect padding")
    if map01 is not None:
        for_one = ascii_codes(map01)
        require(len(for_one) == 1, "`map01` must be one character")
        text = _translated(text, b"01", b"O" + for_one)
    return _from_base32(text, casefold, BASE32)


@stands_for(base64.b32hexencode)
def b32hexencode(s: Buffer) -> bytes:
    return all_ascii(radix.encode(bytes_of(s), BASE32_HEX))


@stands_for(base64.b32hexdecode)
def b32hexdecode(s: str | Buffer, casefold: bool = False) -> bytes:
    return _from_base32(ascii_codes(s), casefold, BASE32_HEX)


@stands_for(base64.b16encode)
def b16encode(s: Buffer) -> bytes:
    return hex_digits(bytes_of(s), upper=True)


@stands_for(base64.b16decode)
def b16decode(s: str | Buffer, casefold: bool = False) -> bytes:
    digits = ascii_codes(s)
    if not casefold and not all_within(digits, _UPPER_HEX_DIGITS):
        raise binascii.Error("Non-base16 digit found")
    return binascii.unhexlify(digits)
