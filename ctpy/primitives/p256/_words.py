"""Numbers of 256 bits as vectors, in which form tables are scanned."""

from typing import TYPE_CHECKING, Any, TypeAlias

import ctpy as ct
from ctpy import Vec, u64

if TYPE_CHECKING:
    Words: TypeAlias = Any  # A type checker cannot read a `Vec`.
else:
    Words = Vec[u64, 4]


def to_words(number: int) -> Words:
    return ct.load(Words, number.to_bytes(32, "little"))


def from_words(words: Words) -> int:
    data = bytearray(32)
    ct.store(data, 0, words)
    return int.from_bytes(data, "little")
