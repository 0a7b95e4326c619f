"""Base 32 and base 64 (RFC 4648) by arithmetic, eight digits at a time."""

from __future__ import annotations

from typing import NamedTuple

from ctpy.language.fixed import u64
from ctpy.language.operations import load, select, store, unroll

PAD = ord("=")
_EACH_BYTE = 0x0101010101010101


class Alphabet(NamedTuple):
    bits: int  # of a digit
    quantum: int  # text is padded to a multiple of this many characters
    runs: tuple[tuple[int, int], ...]  # of characters: the first of each, and their number


BASE32 = Alphabet(5, 8, ((ord("A"), 26), (ord("2"), 6)))
BASE32_HEX = Alphabet(5, 8, ((ord("0"), 10), (ord("A"), 22)))


def base64_ending(last_two: bytes) -> Alphabet:
    letters_and_digits = (ord("A"), 26), (ord("a"), 26), (ord("0"), 10)
    return Alphabet(6, 4, (*letters_and_digits, (last_two[0], 1), (last_two[1], 1)))


BASE64 = base64_ending(b"+/")


def _spread(group: u64, bits: int) -> u64:
    """Eight digits side by side, moved apart into a byte each."""
    for half in unroll((4, 2, 1)):
        low = sum((1 << half * bits) - 1 << 8 * at for at in range(0, 8, 2 * half))
        group = group & low | (group >> half * bits & low) << 8 * half
    return group


def _characters(digits: u64, alphabet: Alphabet) -> u64:
    """The character for the digit in each byte."""
    characters, first_digit, offset = digits, 0, 0
    for first, count in unroll(alphabet.runs):
        reached = digits + (128 - first_digit) * _EACH_BYTE >> 7 & _EACH_BYTE
        characters += reached * (first - first_digit - offset)
        offset = first - first_digit
        first_digit += count
    return characters


def encode(data: bytes, alphabet: Alphabet) -> bytes:
    bits, quantum, _ = alphabet
    digits = (8 * len(data) + bits - 1) // bits
    groups = (len(data) + bits - 1) // bits
    source, text = data + bytes(8), bytearray(8 * groups)
    for i in range(groups):
        group = load(u64, source, bits * i, "big") >> 64 - 8 * bits
        store(text, 8 * i, _characters(_spread(group, bits), alphabet), "big")
    return bytes(text[:digits]) + b"=" * (-digits % quantum)


def is_digit(code: int, alphabet: Alphabet) -> bool:
    found = False
    for first, count in unroll(alphabet.runs):
        found |= (first <= code) & (code < first + count)
    return found


def _digit(code: int, alphabet: Alphabet) -> int:
    digit, first_digit = 0, 0
    for first, count in unroll(alphabet.runs):
        inside = (first <= code) & (code < first + count)
        digit = select(inside, code - first + first_digit, digit)
        first_digit += count
    return digit & (1 << alphabet.bits) - 1


def decode(text: bytes, digits: int, alphabet: Alphabet) -> bytes:
    """The whole bytes in the first `digits` characters. That number may be secret."""
    bits, groups = alphabet.bits, (len(text) + 7) // 8
    source, data = text + bytes(8), bytearray(bits * groups + 8)
    for i in range(groups):
        group = 0
        for at in unroll(range(8)):
            group = group << bits | _digit(source[8 * i + at], alphabet)
        store(data, bits * i, u64(group << 64 - 8 * bits), "big")
    return bytes(data[: len(text) * bits // 8])[: digits * bits // 8]
