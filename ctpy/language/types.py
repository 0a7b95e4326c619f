"""What an annotation means: one description for `py_func`, the compiler, calls and headers."""

from __future__ import annotations

import functools
from typing import Literal, TypeAlias

from ctpy.frozen import frozen

Label: TypeAlias = Literal["secret", "public"]


def bits_for(lo: int, hi: int) -> int:
    """Bits that hold lo..hi inclusive: two's complement if lo is negative, else unsigned."""
    if lo < 0:
        return max((~lo).bit_length(), max(hi, 0).bit_length()) + 1
    return hi.bit_length()


@functools.lru_cache(maxsize=256)
def bytes_for(lo: int, hi: int) -> int:
    """The size in memory of lo..hi inclusive: 1, 2, 4 or 8 bytes, or whole 64-bit limbs."""
    bits = bits_for(lo, hi)
    return next((size for size in (1, 2, 4) if bits <= 8 * size), -(-bits // 64) * 8)


@frozen
class IntType:
    """`bool`, `int`, a `Range` or a fixed type: the values lo..hi, both included."""

    lo: int
    hi: int
    python: type = int  # the class of a value inside a function: int, bool, or u8 ... i128

    @property
    def size(self) -> int:
        return bytes_for(self.lo, self.hi)

    @property
    def align(self) -> int:
        return min(self.size, 8)


@frozen
class BytesType:
    """`Bytes[n]`, `Protected[n]`, or `bytes` and `bytearray` (no length)."""

    length: int | None
    protected: bool = False
    align = 1

    @property
    def size(self) -> int | None:
        return self.length


@frozen
class VecType:
    """`Vec[T, n]`."""

    lane: IntType  # a fixed type of at most 64 bits
    length: int

    def __hash__(self) -> int:
        return hash((self.lane.hi, self.length))  # quicker than hashing the lane

    @property
    def size(self) -> int:
        return self.lane.size * self.length

    @property
    def align(self) -> int:
        return self.lane.align


@frozen
class ArrayType:
    """Items are packed, and all have one size."""

    item: IntType | BytesType | VecType | ArrayType
    length: int | None

    @property
    def size(self) -> int | None:
        item = self.item.size
        return None if self.length is None or item is None else self.length * item

    @property
    def align(self) -> int:
        return self.item.align


@frozen
class Field:
    """One of a struct."""

    name: str
    type: IntType | BytesType | ArrayType | StructType  # of fixed size
    label: Label | None  # None is secret, unless the whole struct is declared public
    offset: int


@frozen
class StructType:
    """A `@ct.struct` class, laid out as C would."""

    python: type
    fields: tuple[Field, ...]
    size: int
    align: int


@frozen
class TupleType:
    """A result: `tuple[A, B]`."""

    items: tuple[Declared, ...]


@frozen
class ListType:
    """A result: `list[T]` or `tuple[T, ...]`, whose length the compiler knows."""

    item: Declared
    python: type = list


@frozen
class OptionalType:
    """A result: `T | None`; with no item, `None` itself."""

    item: Declared | None


@frozen
class ConstType:
    """`Const[T]`: a parameter that is known when compiling."""

    python: object


Type: TypeAlias = (
    IntType | BytesType | VecType | ArrayType | StructType | TupleType | ListType | OptionalType
    | ConstType
)  # fmt: skip


@frozen
class Declared:
    """An annotation. Either part may be missing: a bare `Secret`, or no annotation at all."""

    type: Type | None = None
    label: Label | None = None


@frozen
class Signature:
    """The annotations of a function."""

    parameters: dict[str, Declared]
    result: Declared
