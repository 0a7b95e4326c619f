"""Sets, whose members are known when compiling. CPython does all that is not here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, cast

from ctpy.frontend.model import captured, iteration
from ctpy.frontend.model.rules import INDEXING, Indexing, Lifting, lifter, method, rule
from ctpy.frontend.objects import keys, sequences
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.numbers import boolean
from ctpy.frontend.state.raising import fail
from ctpy.frontend.state.values import (
    ABSENT,
    MISSING,
    Broken,
    Copier,
    Mutable,
    NotKnown,
    Object,
    Record,
    class_of,
)
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_SETS = (set, frozenset)
_UNEVEN = Broken(
    "this set's members are not known when compiling", "Give it the same ones on every path."
)


class Members(NamedTuple):
    items: tuple[object, ...]  # in the order that Python iterates them, if that is `ordered`
    ordered: bool
    added: tuple[object, ...] | None = None  # if the set is what adding these to an empty one makes


def _by_adding(added: tuple[object, ...]) -> Members:
    return Members(tuple(set(added)), True, added)


def _any_history(items: Collection[object]) -> Members:
    """The order depends on how a set came about, unless its table is wider than every member."""
    small = all(type(x) is int and 0 <= x < max(8, len(items) + 1) for x in items)
    return Members(
        tuple(sorted(cast(Collection[int], items)) if small else items), small or len(items) < 2
    )


class Set(Mutable):
    def __init__(self, python: type, members: Members, readonly: str = "") -> None:
        super().__init__(members, readonly)
        self.python = python

    def python_class(self) -> type:
        return self.python

    def real(self, copy: Copier) -> object:
        if not isinstance(self.contents, Members) or copy.needs_order:
            raise NotKnown
        return self.python(self.contents.items)

    def shape(self) -> object:
        return self.python

    def anchor(self) -> Mutable | None:
        return self if self.python is set else None

    def blank(self) -> Set:
        return Set(self.python, _by_adding(()))

    def merged_contents(self, merger: Merger, samples: list[Object]) -> Object:
        present = [x for x in samples if x is not ABSENT]
        same = len(set(map(repr, present))) == 1 and all(x == present[0] for x in present)
        merger.signature.append(same)
        return present[0] if same else _UNEVEN


@lifter(*_SETS)
def _lift(t: Tracer, x: set[object] | frozenset[object], lift: Lifting) -> Object:
    if not all(map(keys.is_sound, x)):
        return captured.unfit(x)
    return Set(
        type(x), Members(tuple(x), True) if lift.readonly else _any_history(x), lift.readonly
    )


def display(t: Tracer, items: tuple[Object, ...], folded: bool) -> Set:
    """`{a, b}`. Python's compiler may have `folded` it into a frozenset, which it then copies."""
    added = tuple(keys.required(t, item) for item in items)
    made, frozen = _by_adding(added), frozenset(added)
    if folded and len(added) > 2:
        orders = {made.items, tuple(frozen), tuple(set(frozen)), tuple(frozenset(added[::-1]))}
        made = Members(made.items, len(orders) == 1)
    return Set(set, made)


def _maker(python: type) -> Callable[..., Object]:
    def run(t: Tracer, iterable: Object = (), /) -> Set:
        added = tuple(keys.required(t, item) for item in _members(t, iterable))
        presized = issubclass(class_of(iterable), (*_SETS, dict))
        return Set(python, _any_history(set(added)) if presized else _by_adding(added))

    return run


def _members(t: Tracer, x: Object) -> Iterable[Object]:
    if isinstance(x, Set):
        return (captured.lift(t, each) for each in aliases.contents(t, x, Members).items)
    return iteration.items(t, x)


for _python in _SETS:
    rule(_python, direct=True)(_maker(_python))


@method(set, "add", direct=True)
def _add(t: Tracer, x: Set, item: Object, /) -> None:
    key, old = keys.required(t, item), aliases.contents(t, x, Members)
    if key not in old.items:
        enforce("list length", len(old.items), t.position, "Use a list.")
        new = (
            _any_history((*old.items, key)) if old.added is None else _by_adding((*old.added, key))
        )
        aliases.write(t, x, new)


@method(set, "pop", direct=True)
def _pop(t: Tracer, x: Set, /) -> Object:
    items = aliases.contents(t, x, Members).items
    if not items:
        fail(t, KeyError, "pop from an empty set", ("pop from an empty set",))
    if len(items) > 1:
        t.decline(
            "which member this gives is up to the interpreter", "Take min(...) and remove it."
        )
    aliases.write(t, x, _any_history(()))
    return captured.lift(t, items[0])


@method(_SETS, "__len__", direct=True)
def _length(t: Tracer, x: Set, /) -> int:
    return len(aliases.contents(t, x, Members).items)


@method(_SETS, "__contains__", direct=True)
def _contains(t: Tracer, x: Set, item: Object, /) -> Object:
    if isinstance(item, Set):
        t.decline("a set can be looked for in another only if both are plain data")
    items, key = aliases.contents(t, x, Members).items, keys.real(t, item)
    return key in set(items) if key is not MISSING else boolean(keys.search(t, items, item)[0])


@dataclass(frozen=True, eq=False)
class _Cursor(Record):
    owner: Object
    items: tuple[object, ...]
    dynamic = ("owner",)

    def python_class(self) -> type:
        return tuple


def _cursor_length(t: Tracer, x: _Cursor) -> Value:
    if not isinstance(x.owner, Set) or aliases.contents(t, x.owner, Members).items != x.items:
        t.refuse("this set changes while it is iterated", "Iterate over a copy.")
    return constant(len(x.items))


def _cursor_item(t: Tracer, x: _Cursor, i: Value) -> Object:
    return sequences.item(t, tuple(captured.lift(t, each) for each in x.items), i)


INDEXING[_Cursor] = Indexing(_cursor_length, _cursor_item)


@method(_SETS, "__iter__", direct=True)
def _iterate(t: Tracer, x: Set, /) -> Object:
    members = aliases.contents(t, x, Members)
    if not members.ordered:
        t.decline(
            "the order of this set is up to the interpreter", "Iterate over sorted(...) of it."
        )
    return iteration.over(t, _Cursor(x, members.items))
