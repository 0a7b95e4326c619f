"""What a Python value is while tracing.

An immutable value that is known when compiling stands for itself, and a tuple is a tuple of traced
values. All that can change lives in a `Box`, whose contents `flow` saves, restores and merges.
"""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

from ctpy.errors import Position, Reason
from ctpy.ir import op
from ctpy.ir.facts import ANYTHING, Fact, between
from ctpy.ir.linear import ZERO, difference
from ctpy.ir.memory import Buffer, next_serial
from ctpy.ir.nodes import Value, constant, vector_constant
from ctpy.language.fixed import Fixed
from ctpy.language.types import ArrayType, BytesType, IntType, StructType, VecType
from ctpy.language.vec import Vec, vec_class

BYTE = IntType(0, 255)


class Kind(NamedTuple):
    """The classes that a number may have; more than one where paths have met."""

    classes: frozenset[type]
    loose: bool = False  # computed exactly, though it wraps on some paths: only low bits are sure

    @property
    def only(self) -> type | None:
        return next(iter(self.classes)) if len(self.classes) == 1 else None

    @property
    def fixed(self) -> list[type[Fixed]]:
        return sorted((c for c in self.classes if issubclass(c, Fixed)), key=lambda c: c.type.hi)

    @property
    def fact(self) -> Fact:
        if self.loose or int in self.classes:
            return ANYTHING
        types = [c.type for c in self.fixed] or [IntType(0, 1)]
        return between(min(t.lo for t in types), max(t.hi for t in types))

    def join(self, other: Kind) -> Kind:
        return Kind(self.classes | other.classes, self.loose or other.loose)


INT, BOOL = Kind(frozenset({int})), Kind(frozenset({bool}))


def kind_for(python: type) -> Kind:
    if python is bool:
        return BOOL
    return Kind(frozenset({python})) if issubclass(python, Fixed) else INT


@dataclass(frozen=True, eq=False, slots=True)
class Number:
    value: Value
    kind: Kind


@dataclass(frozen=True, eq=False, slots=True)
class Vector:
    value: Value

    @property
    def type(self) -> VecType:
        assert self.value.vector
        return self.value.vector


def number(value: Value, kind: Kind = INT) -> Any:
    if value.code is op.CONST and kind.only:
        return kind.only(value.attribute)
    return Number(value, kind)


def is_number(x: object) -> bool:
    return isinstance(x, int | Number)


def kind_of(x: int | Number) -> Kind:
    return x.kind if isinstance(x, Number) else kind_for(type(x))


def raw(x: int | Number | Vec | Vector) -> Value:
    """The IR value, which for a loose number is sure only in its low bits."""
    if isinstance(x, int):
        return constant(int(x))
    return vector_constant(x.type, tuple(map(int, x.lanes))) if isinstance(x, Vec) else x.value


@functools.lru_cache(maxsize=1024)
def _known_vector(type: VecType, lanes: tuple[int, ...]) -> Vec:
    return vec_class(type)(lanes)


def vector(value: Value) -> Vec | Vector:
    assert value.vector
    return _known_vector(value.vector, value.numbers) if value.code is op.CONST else Vector(value)


class Box:
    __slots__ = ("contents", "serial")

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        self.serial = next_serial()


class Marker(NamedTuple):
    name: str


UNBOUND = Marker("unbound")


class Broken(NamedTuple):
    """A value that could not be followed. Using it is refused; holding it is harmless."""

    problem: str
    fix: str
    items: type | None = None  # of a list whose length was lost: list, bytes or bytearray
    reason: Reason | None = None


class Slice(NamedTuple):
    start: Any
    stop: Any
    step: Any


# A `Kind` is the item of a list in memory, whose width is chosen later.
Item: TypeAlias = Kind | IntType | VecType | BytesType | ArrayType


@dataclass(frozen=True, eq=False)
class Region:
    """The first `length` items of a buffer."""

    buffer: Buffer
    length: Value
    item: Item
    tip: Box | None = None  # how much of it some `bytes` uses, so that `+=` can append in place

    @property
    def is_entire(self) -> bool:
        """Whether nothing has been appended beyond it."""
        return self.tip is None or difference(self.tip.contents, self.length) == ZERO


class Sequence(Box):
    """A list, bytes or bytearray. Its contents are a tuple of items, a `Region`, or `Broken`."""

    __slots__ = ("aliases", "borrowed", "copied", "kind", "readonly", "site")

    def __init__(
        self, kind: type, contents: Any, readonly: str = "", borrowed: bool = False
    ) -> None:
        super().__init__(contents)
        self.kind = kind
        self.readonly = readonly  # why it may not be written
        self.borrowed = borrowed  # its memory belongs to the caller or to a struct
        self.copied = False  # it was merged by value
        self.aliases: list[Sequence] = []  # on some path, these are the same object
        self.site: Position | None = None  # where it was made, if that could make a Grid or Pieces


@dataclass(frozen=True, eq=False)
class Record:
    """An immutable value that merges field by field. Other fields must be equal."""

    dynamic: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True, eq=False)
class Part(Record):
    """`length` items that lie in `base`, from offset `start`."""

    base: Sequence
    start: Value
    length: Value
    dynamic: ClassVar[tuple[str, ...]] = ("base", "start", "length")


@dataclass(frozen=True, eq=False)
class View(Part):
    """A memoryview or an Array."""

    item: IntType | VecType | BytesType | ArrayType
    kind: Literal["memoryview", "array"]


@dataclass(frozen=True, eq=False)
class Grid(Part):
    """A list of lists, whose rows of `width` numbers lie end to end."""

    width: Value
    dynamic = (*Part.dynamic, "width")


@dataclass(frozen=True, eq=False)
class Row(Part):
    """One list of a `Grid`."""


@dataclass(frozen=True, eq=False)
class Pieces(Record):
    """A list of bytes, or of bytearrays, which lie end to end in `data`."""

    kind: type
    data: Sequence
    starts: Sequence
    lengths: Sequence
    dynamic = ("data", "starts", "lengths")


@dataclass(frozen=True, eq=False)
class Struct(Record):
    """Each field is a struct, a bytearray or an array; an integer is an array of one."""

    type: StructType
    fields: tuple[Any, ...]
    dynamic = ("fields",)


@dataclass(frozen=True, eq=False)
class Span(Record):
    """A range that is not known when compiling."""

    start: Value
    step: Value
    length: Value
    dynamic = ("start", "step", "length")


@dataclass(frozen=True, eq=False)
class Table(Record):
    """A dict, whose keys are known when compiling."""

    keys: tuple[Any, ...]
    values: tuple[Any, ...]
    dynamic = ("values",)


@dataclass(frozen=True, eq=False)
class Lazy(Record):
    """An iterator, which can be used once."""

    kind: Literal["enumerate", "zip", "reversed", "unroll", "generator"]
    parts: tuple[Any, ...]
    used: Box = field(default_factory=lambda: Box(False))
    classified: frozenset[Buffer] = frozenset()  # for a generator's frame
    dynamic = ("parts", "used")


@dataclass(frozen=True, eq=False)
class Method(Record):
    """A function with its first argument; a name stands for a method of a built-in type."""

    function: Any
    receiver: Any
    dynamic = ("receiver",)


@dataclass(frozen=True, eq=False)
class Text(Record):
    """A message with run-time numbers in it, alone or in an exception."""

    format: str
    details: tuple[Any, ...] = ()
    exception: type[BaseException] | None = None
    dynamic = ("details",)


@dataclass(frozen=True, eq=False)
class Choice:
    """Values of different shapes. Exactly one of the conditions holds."""

    options: tuple[tuple[Value, Any], ...]


@dataclass(eq=False)
class Frame:
    """The variables of a running function or comprehension."""

    cells: dict[str, Box]
    parent: Frame | None  # the traced code around it
    origin: FunctionType  # the real function whose globals and closure it sees
    options: Any  # of the nearest ctpy function
    caller: Position | None
    hidden: bool = False  # ctpy's own code, reported at the caller's line
    returns: Any = None  # the labels of `return`, and of `break` and `continue`
    loops: list[tuple[Any, Any]] = field(default_factory=list)
    consumer: Any = None  # what takes each `yield`
    classified: frozenset[Buffer] = (
        frozenset()
    )  # memory that this call, or one around it, got as Secret


@dataclass(eq=False)
class Closure:
    """A function defined by traced code, or a generator expression."""

    node: ast.FunctionDef | ast.Lambda | ast.GeneratorExp
    frame: Frame
    defaults: Box  # a tuple of (name, value)
    serial: int = field(default_factory=next_serial)


TRACED = (Number, Vector, Sequence, Record, Choice, Closure, Broken, Marker)


def describe(x: object) -> str:
    """The name of a value's type, for a message."""
    match x:
        case Number(_, kind):
            return " or ".join(sorted(c.__name__ for c in kind.classes))
        case Vector():
            return vec_class(x.type).__name__
        case Sequence():
            return x.kind.__name__
        case View():
            return "Array" if x.kind == "array" else x.kind
        case Grid() | Row():
            return "nested list in memory"
        case Pieces():
            return f"list of {x.kind.__name__} in memory"
        case Struct():
            return x.type.python.__name__
        case Lazy():
            return x.kind
    names = {Span: "range", Table: "dict", Text: "str", Closure: "function", Method: "method"}
    return names.get(type(x), type(x).__name__)
