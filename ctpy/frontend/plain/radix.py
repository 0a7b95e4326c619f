"""Base 16, 32 and 64 (RFC 4648) by arithmetic, on words that hold eight digits."""

from __future__ import annotations

from dataclasses import dataclass

from ctpy.language.fixed import u64
from ctpy.language.operations import load, store, unroll

PAD = ord("=")
_EACH_BYTE = 0x0101010101010101


@dataclass(frozen=True)
class Alphabet:
    bits: int  # of a digit
    quantum: int  # text is padded to a multiple of this many characters
    runs: tuple[tuple[int, int], ...]  # of characters: the first of each, and their number


BASE16 = Alphabet(4, 2, ((ord("0"), 10), (ord("A"), 6)))
BASE16_LOWER = Alphabet(4, 2, ((ord("0"), 10), (ord("a"), 6)))
BASE32 = Alphabet(5, 8, ((ord("A"), 26), (ord("2"), 6)))
BASE32_HEX = Alphabet(5, 8, ((ord("0"), 10), (ord("A"), 22)))


def base64_ending(last_two: bytes) -> Alphabet:
    letters_and_digits = (ord("A"), 26), (ord("a"), 26), (ord("0"), 10)
    return Alphabet(6, 4, (*letters_and_digits, (last_two[0], 1), (last_two[1], 1)))


BASE64 = base64_ending(b"+/")


def _low_halves(half: int, bits: int) -> int:
    """A mask of the first `half` digits in every `2 * half` bytes."""
    return sum((1 << half * bits) - 1 << 8 * at for at in range(0, 8, 2 * half))


def _spread(group: u64, bits: int) -> u64:
    """Eight digits side by side, moved apart into a byte each."""
    for half in unroll((4, 2, 1)):
        low = _low_halves(half, bits)
        group = group & low | (group >> half * bits & low) << 8 * half
    return group


def _packed(digits: u64, bits: int) -> u64:
    """The reverse of `_spread`."""
    for half in unroll((1, 2, 4)):
        low = _low_halves(half, bits)
        digits = digits & low | (digits >> 8 * half & low) << half * bits
    return digits


def _at_least(word: u64, least: int) -> u64:
    """1 in each byte that is at least this. No byte may be over 127."""
    return word + (128 - least) * _EACH_BYTE >> 7 & _EACH_BYTE


def _characters(digits: u64, alphabet: Alphabet) -> u64:
    """The character for the digit in each byte."""
    characters, first_digit, offset = digits, 0, 0
    for first, count in unroll(alphabet.runs):
        characters += _at_least(digits, first_digit) * (first - first_digit - offset)
        offset = first - first_digit
        first_digit += count
    return characters


def _digits(characters: u64, alphabet: Alphabet) -> u64:
    """The reverse of `_characters`, for an alphabet in ASCII. Other characters give any digit."""
    characters &= 127 * _EACH_BYTE
    digits, first_digit = u64(0), 0
    for first, count in unroll(alphabet.runs):
        inside = _at_least(characters, first) ^ _at_least(characters, first + count)
        moved = characters + (first_digit - first) % 128 * _EACH_BYTE
        digits |= moved & (inside << alphabet.bits) - inside
        first_digit += count
    return digits


def encode(data: bytes, alphabet: Alphabet) -> bytes:
    bits = alphabet.bits
    digits = (8 * len(data) + bits - 1) // bits
    groups = (len(data) + bits - 1) // bits
    source, text = data + bytes(8), bytearray(8 * groups)
    for i in range(groups):
        group = load(u64, source, bits * i, "big") >> 64 - 8 * bits
        store(text, 8 * i, _characters(_spread(group, bits), alphabet), "big")
    return bytes(text[:digits]) + b"=" * (-digits % alphabet.quantum)


def is_digit(code: int, alphabet: Alphabet) -> bool:
    found = False
    for first, count in unroll(alphabet.runs):
        found |= (first <= code) & (code < first + count)
    return found


def decode(text: bytes, digits: int, alphabet: Alphabet) -> bytes:
    """The whole bytes in the first `digits` characters. That number may be secret."""
    bits, groups = alphabet.bits, (len(text) + 7) // 8
    source, data = text + bytes(8), bytearray(bits * groups + 8)
    for i in range(groups):
        group = _packed(_digits(load(u64, source, 8 * i, "big"), alphabet), bits)
        store(data, bits * i, group << 64 - 8 * bits, "big")
    return bytes(data[: len(text) * bits // 8])[: digits * bits // 8]
