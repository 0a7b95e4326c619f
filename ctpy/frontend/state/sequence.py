"""Lists, bytes and text: their items are values of their own, or else lie in a buffer."""

from __future__ import annotations

import dataclasses
import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, TypeGuard, cast

from ctpy.abi.entry import MAX_BYTES
from ctpy.errors import Position
from ctpy.frontend.state.numbers import Kind, raw
from ctpy.frontend.state.values import (
    Box,
    Copier,
    Mutable,
    NotKnown,
    Object,
    Record,
    Unfit,
    fields_of,
)
from ctpy.ir.buffers import Buffer, next_serial
from ctpy.ir.facts import between
from ctpy.ir.linear import ZERO, difference
from ctpy.ir.nodes import Value, constant
from ctpy.language.arrays import ArrayView
from ctpy.language.types import ArrayType, BytesType, IntType, VecType

if TYPE_CHECKING:
    from ctpy.frontend.state.merge import Merger
    from ctpy.frontend.state.rebuilding import Rebuilder

# A `Kind` is the item of a list in memory, whose width is chosen later.
Item: TypeAlias = Kind | IntType | VecType | BytesType | ArrayType


@dataclass(frozen=True, eq=False)
class Region:
    """The first `length` items of a buffer."""

    buffer: Buffer
    length: Value
    item: Item
    tip: Box | None = None  # how much of it some `bytes` uses, so that `+=` can append in place
    # Whether it holds them. It may not if it belongs to an option of a `Choice` that does not hold.
    filled: Value = constant(1)  # noqa: RUF009

    @property
    def is_entire(self) -> bool:
        """Whether nothing has been appended beyond it."""
        return self.tip is None or difference(tip_of(self.tip), self.length) == ZERO


Contents: TypeAlias = tuple[Object, ...] | Region
EXTENT = between(0, MAX_BYTES)
IMMUTABLE = (bytes, str)
STEPPED = "a slice with a step, of an Array or a memoryview"


class Charset(enum.IntEnum):
    """Each holds those before it."""

    BINARY = enum.auto()
    DECIMAL = enum.auto()
    HEX = enum.auto()
    ASCII = enum.auto()
    ANY = enum.auto()


def _sample(length: Value, copy: Copier) -> bytes:
    return b"0" * (copy.size if length.constant is None else min(length.constant, 300))


_DIGITS = {
    Charset.BINARY: b"01",
    Charset.DECIMAL: b"0123456789",
    Charset.HEX: b"0123456789abcdefABCDEF",
}
_RANGES = {Charset.BINARY: b"01", Charset.DECIMAL: b"09", Charset.ASCII: b"\0\x7f"}  # ends


def tip_of(box: Box) -> Value:
    assert isinstance(box.contents, Value)
    return box.contents


class Sequence(Mutable):
    """A list, bytes, bytearray or str. Its contents are a tuple of items, a `Region`, or `Broken`.

    The items of a str are the numbers of its characters, each of which fits a byte.
    """

    __slots__ = ("charset", "kind", "resized_at", "site", "viewed")

    def __init__(
        self, kind: type, contents: Object, readonly: str = "", borrowed: bool = False
    ) -> None:
        super().__init__(contents, readonly, borrowed)
        self.kind = kind
        self.charset = Charset.ANY  # of one that cannot change
        self.viewed = False  # a memoryview of it has been made
        self.resized_at = 0  # the serial of the last change to its length since then
        self.site: Position | None = None  # where it was made, if its items could be packed

    def python_class(self) -> type:
        return self.kind

    def real(self, copy: Copier) -> object:
        held = self.contents
        if isinstance(held, Region) and copy.sampling and self.kind is not list:
            held = tuple(_sample(held.length, copy))
        if not isinstance(held, tuple):
            raise NotKnown
        if self.kind is list:
            return [each if type(each) is int else copy(each) for each in held]
        data = bytes([cast(int, each if type(each) is int else copy(each)) for each in held])
        return data.decode("latin-1") if self.kind is str else self.kind(data)

    def shape(self) -> object:
        return self.kind

    def anchor(self) -> Mutable | None:
        return None if self.kind in IMMUTABLE else self

    def blank(self) -> Sequence:
        return Sequence(self.kind, ())

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        rebuild.key += self.kind, self.charset, self.viewed
        return rebuild.mutable(self)


def charset_of(x: Object) -> Charset:
    """What is known of the items of bytes or text."""
    if isinstance(x, (bytes, str)):
        if not x.isascii():
            return Charset.ANY
        data = x.encode() if isinstance(x, str) else x
        fitting = (each for each, digits in _DIGITS.items() if not data.translate(None, digits))
        return next(fitting, Charset.ASCII)
    if not isinstance(x, Sequence):
        return Charset.ANY
    if isinstance(x.contents, tuple):
        for charset, ends in _RANGES.items():
            if charset < x.charset and all(raw(each).fact.within(*ends) for each in x.contents):
                return charset
    return x.charset


def digits_of(base: int) -> Charset:
    """The least set that has the digits of a base of up to 16."""
    return Charset.BINARY if base == 2 else Charset.DECIMAL if base <= 10 else Charset.HEX


def is_ascii(x: Object) -> bool:
    return charset_of(x) <= Charset.ASCII


def is_latin(x: Object) -> TypeGuard[str]:
    return isinstance(x, str) and (x.isascii() or max(x) <= "\xff")


@dataclass(frozen=True, eq=False)
class Part(Record):
    """`length` items that lie in `base`, from offset `start`."""

    base: Sequence
    start: Value
    length: Value
    dynamic: ClassVar[tuple[str, ...]] = ("base", "start", "length")

    def anchor(self) -> Mutable | None:
        return self.base

    def merged(self, merger: Merger, samples: list[Object]) -> Self:
        changes: dict[str, Any] = {"base": merger.alike(fields_of(samples, "base"))}
        for name in self.dynamic[1:]:
            changes[name] = merger.phi(fields_of(samples, name), EXTENT)
        return dataclasses.replace(self, **changes)


ArrayItem: TypeAlias = IntType | VecType | BytesType | ArrayType


@dataclass(frozen=True, eq=False)
class View(Part):
    """A memoryview or an Array."""

    item: ArrayItem
    kind: Literal["memoryview", "array"]
    serial: int = dataclasses.field(default_factory=next_serial)

    def shape(self) -> object:
        return View, self.item, self.kind

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        if self.serial < self.base.resized_at:
            raise Unfit
        rebuild.key.append(self.shape())
        base, start, length = (
            rebuild(self.base),
            rebuild.value(self.start),
            rebuild.value(self.length),
        )
        return View(cast(Sequence, base), start, length, self.item, self.kind)

    @property
    def is_stepped(self) -> bool:
        """In Python its items do not lie side by side, and so it is not bytes-like."""
        return self.base.readonly == STEPPED

    def python_class(self) -> type:
        return memoryview if self.kind == "memoryview" else ArrayView

    def describe(self) -> str:
        return "Array" if self.kind == "array" else self.kind

    def real(self, copy: Copier) -> object:
        if not copy.sampling or self.kind == "array" or self.is_stepped:
            raise NotKnown
        data = _sample(self.length, copy)
        return memoryview(data if self.base.kind is bytes else bytearray(data))
