"""What a Python value is while tracing, and the protocol that every kind of value follows.

A value that cannot change and is known when compiling stands for itself, as do functions, classes
and modules. A tuple is a tuple of values. Everything else is a `Traced`. All that can change lives
in a `Box`, whose contents the heap saves and restores, and a `Merger` joins.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Protocol, Self, TypeAlias

from ctpy.errors import Position, Reason
from ctpy.ir.buffers import next_serial
from ctpy.ir.nodes import Value, constant

if TYPE_CHECKING:
    from ctpy.frontend.state.flow import Label, Tracer
    from ctpy.frontend.state.merge import Merger
    from ctpy.frontend.state.rebuilding import Rebuilder

# Object value of the traced program.
Object: TypeAlias = object
Keywords: TypeAlias = dict[str, Object]


class NotKnown(Exception):
    """Some of a value is known only at run time."""


class Copier(Protocol):
    """Makes real objects of traced ones, for CPython to work on."""

    sampling: bool  # any value of the right class and length will do
    size: int  # the sample of a number or a length that is not known when compiling
    needs_order: bool  # what is done with it may show the order of a set

    def __call__(self, x: Object) -> object: ...


class Unfit(Exception):
    """A value cannot be handed to, or back from, a function that is traced apart from its call."""


class Traced:
    """The protocol. What a kind of value does not override is refused.

    Operators, items, truth and methods are not here. `model` looks them up in `python_class` as
    Python does, and a built-in method compiles only if there is a rule for it.
    """

    __slots__ = ()

    def python_class(self) -> type:
        raise NotImplementedError

    def describe(self) -> str:
        """The name of its type, for a message."""
        return self.python_class().__name__

    def real(self, copy: Copier) -> object:
        """A real object that is equal to this one."""
        raise NotKnown

    def payload(self) -> Object:
        """What built-in methods see: of an instance of a subclass of int, that int."""
        return self

    def buffer(self) -> Object:
        """What the buffer protocol gives, if that is bytes-like."""
        return self.payload()

    def held(self) -> Iterable[Object]:
        """The values and boxes that it refers to."""
        return ()

    def resolved(self, t: Tracer) -> Object:
        """The value itself, where the work of making it has been put off until it is used."""
        return self

    def own_attribute(self, t: Tracer, name: str) -> Object:
        """What its `__dict__` or its slots hold under this name, or MISSING."""
        return MISSING

    def set_own_attribute(self, t: Tracer, name: str, value: Object) -> None:
        """MISSING deletes it."""
        t.refuse(f"compiled code cannot set an attribute of this {self.describe()}")

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        t.refuse(f"a call of this {self.describe()} does not compile")

    def advance(self, t: Tracer, done: Label) -> Object:
        """An iterator's next item. At its end, jump to `done` with what it returns."""
        t.refuse(f"iterating over this {self.describe()} does not compile")

    def escape(self, t: Tracer, problem: str) -> NoReturn:
        """End the call with this exception."""
        t.refuse(f"this {self.describe()} cannot be raised to the caller")

    def shape(self) -> object:
        """Equal for values that merge into one. Others become the options of a `Choice`."""
        return id(self)

    def anchor(self) -> Mutable | None:
        """The mutable object that this is, or looks into."""
        return None

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        """One like it, of the parts that `rebuild` gives. All else about it goes in the key."""
        raise Unfit

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        """One value for samples of this shape, of which this is the first that is not ABSENT."""
        raise NotImplementedError


class Box:
    __slots__ = ("contents", "serial")

    def __init__(self, contents: Object) -> None:
        self.contents = contents
        self.serial = next_serial()


class Marker:
    """Stands where there is no value."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name


MISSING = Marker("missing")  # a variable, an attribute or an argument that is not there
ABSENT = Marker("absent")  # in a merge: a sample that does not have this part of a `Choice`


@dataclass(frozen=True)
class Broken(Traced):
    """A value that could not be followed. Using it is refused; holding it is harmless."""

    problem: str
    fix: str
    items: type | None = None  # of a list whose length was lost: list, bytes, bytearray or str
    reason: Reason | None = None
    iterator: Position | None = None  # where the iterator was made, if taking it stepwise will help

    def python_class(self) -> type:
        return object

    def shape(self) -> object:
        return self

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        rebuild.key.append(self)
        return self

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        return self


@dataclass(frozen=True, eq=False)
class Choice(Traced):
    """Values of different shapes. Exactly one of the conditions holds."""

    options: tuple[tuple[Value, Object], ...]

    def python_class(self) -> type:
        return object

    def held(self) -> Iterable[Object]:
        return (option for _, option in self.options)

    def describe(self) -> str:
        return " or ".join(dict.fromkeys(describe(option) for _, option in self.options))


def options_of(x: Object) -> tuple[tuple[Value, Object], ...]:
    return x.options if isinstance(x, Choice) else ((constant(1), x),)


def present(box: Box) -> Object:
    """The contents of a box that is known to have been filled on this path."""
    options = tuple(each for each in options_of(box.contents) if each[1] is not MISSING)
    return Choice(options) if len(options) > 1 else options[0][1]


class Mutable(Box, Traced):
    """An object with an identity, all of whose state is its contents.

    Where paths meet with different ones, the result may be a copy. The copy and the originals are
    then `aliases`, and a write to one breaks the others.
    """

    __slots__ = ("aliases", "borrowed", "copied", "readonly", "unsure")

    def __init__(self, contents: Object, readonly: str = "", borrowed: bool = False) -> None:
        self.contents, self.serial = contents, next_serial()
        self.readonly = readonly  # why it may not be written
        self.borrowed = borrowed  # its memory belongs to the caller or to a struct
        self.copied = False  # it was merged by value
        self.unsure = False  # it is one of many that cannot be written, and none knows which
        self.aliases: list[Mutable] = []  # on some path, these are the same object

    @property
    def has_identity(self) -> bool:
        """Whether the tracer knows which object it is. What cannot change is copied freely."""
        return self.anchor() is not None and not self.unsure

    def anchor(self) -> Mutable | None:
        return self

    def held(self) -> Iterable[Object]:
        return (self.contents,)

    def blank(self) -> Mutable:
        """A new object of the same shape, whose contents are yet to be set."""
        raise NotImplementedError

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        return merger.objects(samples)

    def merged_contents(self, merger: Merger, samples: list[Object]) -> Object:
        """The samples are contents, none of which is `Broken`."""
        return merger.value(samples)


@dataclass(frozen=True, eq=False)
class Record(Traced):
    """An immutable value whose `dynamic` fields merge one by one. Other fields must be equal."""

    dynamic: ClassVar[tuple[str, ...]] = ()

    def held(self) -> Iterable[Object]:
        return (getattr(self, name) for name in self.dynamic)

    def shape(self) -> object:
        fixed = (f.name for f in dataclasses.fields(self) if f.name not in self.dynamic)
        return type(self), *(getattr(self, name) for name in fixed)

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        rebuild.key.append(type(self))
        for each in dataclasses.fields(self):
            if each.name not in self.dynamic:
                rebuild.known(getattr(self, each.name))
        changes: dict[str, Any] = {name: rebuild(getattr(self, name)) for name in self.dynamic}
        return dataclasses.replace(self, **changes)

    def merged(self, merger: Merger, samples: list[Object]) -> Self:
        changes: dict[str, Any] = {
            name: merger.value(fields_of(samples, name)) for name in self.dynamic
        }
        return dataclasses.replace(self, **changes)


def fields_of(samples: list[Object], name: str) -> list[Object]:
    return [x if x is ABSENT else getattr(x, name) for x in samples]


EARLIER = Broken(
    "this function or generator was made in an earlier round of a loop", "Make it before the loop."
)


class Stateful(Traced):
    """What keeps variables alive, and so cannot be copied: a closure or a generator."""

    def __init__(self) -> None:
        self.serial = next_serial()

    def boxes(self) -> Iterable[Box]:
        raise NotImplementedError

    def held(self) -> Iterable[Object]:
        return self.boxes()

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        if self.serial >= merger.opened:
            for box in self.boxes():
                merger.keep(box, samples)
        return self


@dataclass(frozen=True, eq=False)
class Opaque(Record):
    """An object that can be passed about, and of which only the class is known."""

    python: type

    def python_class(self) -> type:
        return self.python


def reachable(*roots: Object) -> Iterator[Traced]:
    """These values and all that they refer to, each once."""
    pending, seen = list(roots), set[int]()
    while pending:
        x = pending.pop()
        if isinstance(x, tuple):
            pending += x
        elif isinstance(x, (Traced, Box)) and id(x) not in seen:
            seen.add(id(x))
            if isinstance(x, Traced):
                yield x
            pending += x.held() if isinstance(x, Traced) else (x.contents,)


def class_of(x: Object) -> type:
    return x.python_class() if isinstance(x, Traced) else type(x)


def payload(x: Object) -> Object:
    return x.payload() if isinstance(x, Traced) else x


def resolved(t: Tracer, x: Object) -> Object:
    return x.resolved(t) if isinstance(x, Traced) else x


def describe(x: Object) -> str:
    """The name of a value's type, for a message."""
    return x.describe() if isinstance(x, Traced) else type(x).__name__
