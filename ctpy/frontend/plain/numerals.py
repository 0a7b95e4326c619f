"""Integers to and from bytes and digits, where the length is known only at run time or is long."""

from __future__ import annotations

from collections.abc import Iterable


def from_big_endian(data: Iterable[int]) -> int:
    result = 0
    for byte in data:
        result = result << 8 | byte
    return result


def to_bytes(value: int, length: int, big: bool) -> bytes:
    result = bytearray(length)
    for i in range(length):
        result[length - 1 - i if big else i] = value & 255
        value >>= 8
    return bytes(result)


def digits(value: int, width: int, base: int, upper: bool) -> bytes:
    result = bytearray(width)
    for i in reversed(range(width)):
        digit, value = value % base, value // base
        result[i] = digit + ord("0") + (digit > 9) * (ord("A" if upper else "a") - ord("9") - 1)
    return bytes(result)


def count_digits(value: int, most: int, base: int) -> int:
    if base == 10:
        return 1 + sum([value >= power for power in [10**i for i in range(1, most)]])
    return max(value.bit_length() - 1, 0) // (base.bit_length() - 1) + 1


def from_digits(digits: bytes, base: int) -> int:
    """For what are known to be binary or decimal digits."""
    result = 0
    for digit in digits:
        result = result << 1 | digit & 1 if base == 2 else result * 10 + min(digit & 15, 9)
    return result


def from_hex_digits(digits: bytes) -> bytes:
    """For an even number of what are known to be hexadecimal digits."""
    result = bytearray(len(digits) // 2)
    for i in range(len(result)):
        high, low = digits[2 * i], digits[2 * i + 1]
        result[i] = (high + 9 * (high >> 6) & 15) << 4 | low + 9 * (low >> 6) & 15
    return bytes(result)
