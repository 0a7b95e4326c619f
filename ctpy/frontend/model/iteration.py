"""Runs a body for each item of an iterable, as lazily as Python does.

Every iterator can `advance`, one item at a time. A loop prefers either of two ways that make better
code: to `walk` by an index, in one counted loop; or to let a generator `drive`, running its own
code with the body traced at each `yield`. For those the iterator is *lent* to the loop, and its
state is not kept. If it is then used again, the function is traced anew with it going stepwise.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

from ctpy.abi.entry import MAX_BYTES
from ctpy.errors import Position
from ctpy.frontend.model import calls, classes
from ctpy.frontend.model.rules import indexing_of
from ctpy.frontend.plain import iterables
from ctpy.frontend.state import aliases, loops
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.numbers import number, raw
from ctpy.frontend.state.raising import check
from ctpy.frontend.state.sequence import Part
from ctpy.frontend.state.values import (
    Broken,
    Choice,
    Mutable,
    Object,
    Record,
    Traced,
    class_of,
    describe,
    options_of,
)
from ctpy.ir import op
from ctpy.ir.builder import Operand
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_SOME_ITERATOR = type(iter(()))

Body: TypeAlias = Callable[[Object], object]


class Walk(NamedTuple):
    length: Value
    get: Callable[[Value], Object]
    effects: bool = False  # `get` runs the program's own code
    guard: Callable[[], None] = lambda: None  # to call after each round
    finish: Callable[[], None] | None = None  # what happens on finding that there are no more
    unroll: bool = False


class Loopable:
    """An iterator of Python's own."""

    site: Position  # where it was made
    unroll = False
    is_expression = False  # a generator expression
    has_own_class = False  # `python_class` is what Python would say

    def can_walk(self, t: Tracer) -> bool:
        return False

    def walk(self, t: Tracer) -> Walk:
        raise NotImplementedError

    def can_drive(self, t: Tracer) -> bool:
        return False

    def drive(self, t: Tracer, body: Body) -> Object:
        """Gives what the iterator returns."""
        raise NotImplementedError

    def may_be_lent(self, t: Tracer) -> bool:
        return self.site not in t.plan.stepwise

    def lent(self) -> Broken:
        """What stands for its state from then on."""
        return Broken(
            "this iterator may already have been used", "Make a list of it.", iterator=self.site
        )


class Iterator(Mutable, Loopable):
    """One whose state is a tuple."""

    def __init__(self, site: Position, python: type, *state: Object) -> None:
        super().__init__(state)
        self.site, self.python, self.has_own_class = site, python, python is not _SOME_ITERATOR

    def python_class(self) -> type:
        return self.python

    def shape(self) -> object:
        return type(self), self.site, self.python

    def blank(self) -> Mutable:
        return type(self)(self.site, self.python)

    def state(self, t: Tracer) -> tuple[Object, ...]:
        return aliases.contents(t, self, tuple)

    def lend(self, t: Tracer) -> tuple[Object, ...]:
        state = self.state(t)
        aliases.write(t, self, self.lent())
        t.temporaries.append(state)
        return state


class Indexed(Iterator):
    """Goes through a sequence. Its state is the sequence, the next index, and the step."""

    def advance(self, t: Tracer, done: Label) -> Object:
        source, index, step = self.state(t)
        at = t.settled(raw(index))

        def end() -> None:
            if _may_grow(source):  # it stays at its end
                aliases.write(t, self, (source, -1 if step == -1 else MAX_BYTES, step))
            t.jump(done)

        t.divert_if(t.le(_length(t, source), at), end)
        if step == -1:
            t.divert_if(t.lt(at, 0), end)
        aliases.write(t, self, (source, number(t.add(at, raw(step))), step))
        return _item(t, source, at)

    def can_walk(self, t: Tracer) -> bool:
        return self.may_be_lent(t)

    def walk(self, t: Tracer) -> Walk:
        source, index, step = self.lend(t)
        first, length = t.settled(raw(index)), _length(t, source)
        if step == -1:
            gone = t.le(length, first)
            count = t.select(gone, 0, t.add(first, 1))
        else:
            count = length if first.constant == 0 else t.apply(op.MAX, t.sub(length, first), 0)
        lengths = [
            (x, _length(t, x))
            for _, x in options_of(source)
            if isinstance(x, Mutable) or (isinstance(x, Record) and not isinstance(x, Part))
        ]

        def guard() -> None:
            if any(t.eq(_length(t, x), t.settled(old)).constant != 1 for x, old in lengths):
                t.refuse_broken(self.lent())

        def get(i: Value) -> Object:
            return _item(t, source, t.sub(first, i) if step == -1 else t.add(i, first))

        return Walk(count, get, guard=guard)


def _may_grow(x: Object) -> bool:
    options = (option for _, option in options_of(x))
    return any(
        class_of(each) in (list, bytearray) and not getattr(each, "borrowed", False)
        for each in options
    )


def _length(t: Tracer, x: Object) -> Value:
    if indexing := indexing_of(x):
        return indexing.length(t, x)
    return raw(t.options(x, lambda option: number(_length(t, option))))


def _item(t: Tracer, x: Object, i: Value) -> Object:
    if indexing := indexing_of(x):
        return indexing.item(t, x, i)
    return t.options(x, lambda option: _item(t, option, i))


def is_indexable(x: Object) -> bool:
    return all(indexing_of(option) for _, option in options_of(x))


def over(t: Tracer, sequence: Object, backwards: bool = False) -> Indexed:
    first = number(t.sub(_length(t, sequence), 1)) if backwards else 0
    return Indexed(t.position, _SOME_ITERATOR, sequence, first, -1 if backwards else 1)


@dataclass(frozen=True, eq=False)
class Unrolled(Record):
    """What `ct.unroll` gives: to anything but a loop, the iterable itself."""

    iterable: Object
    dynamic = ("iterable",)

    def python_class(self) -> type:
        return class_of(self.iterable)

    def resolved(self, t: Tracer) -> Object:
        return self.iterable


@dataclass(frozen=True, eq=False)
class _Begun(Record):
    """An iterator whose `__iter__` must not be called, since Python would not call it again."""

    iterator: Object
    dynamic = ("iterator",)

    def python_class(self) -> type:
        return _SOME_ITERATOR


def iterator(t: Tracer, x: Object) -> Object:
    """`iter(x)`."""
    x = t.possible(x)
    if isinstance(x, Loopable):
        return x
    if isinstance(x, _Begun):
        return x.iterator
    if is_indexable(x):
        return over(t, x)
    if isinstance(x, Unrolled):
        made = iterator(t, x.iterable)
        if isinstance(made, Loopable):
            made.unroll = True
        return made
    if isinstance(x, Choice | Broken):
        return t.options(x, lambda option: iterator(t, option))
    cls = class_of(x)
    if not classes.lookup(t, cls, "__iter__") and classes.lookup(t, cls, "__getitem__"):
        return calls.call(t, iterables.by_index, [x])
    made = calls.special(t, x, "__iter__", lacking="'{}' object is not iterable")
    if not all(classes.lookup(t, class_of(option), "__next__") for _, option in options_of(made)):
        t.options(made, lambda option: _require_next(t, option))
    return made


def to_gather(t: Tracer, x: Object) -> Object:
    """`iter(x)`, for what makes a sequence of the items, and so may ask how many there are."""
    it = iterator(t, x)
    for asked in (x,) if it is x else (x, it):
        if any(_tells_length(t, class_of(option)) for _, option in options_of(asked)):
            t.options(asked, lambda option: _ask_length(t, option))
    return it


def _tells_length(t: Tracer, cls: type) -> bool:
    own = classes.overrides(t, cls, "__len__") or classes.overrides(t, cls, "__length_hint__")
    return own and not classes.is_stand_in(cls)


def _ask_length(t: Tracer, x: Object) -> None:
    """How often CPython asks depends on its release, so asking must make no difference."""
    if not _tells_length(t, class_of(x)):
        return
    start = t.checkpoint()
    calls.call(t, iterables.ask_length, [x, bool(classes.lookup(t, class_of(x), "__len__"))])
    if t.has_written_since(start):
        t.refuse(f"asking this {describe(x)} for its length changes something", "Use a `for` loop.")


def _require_next(t: Tracer, x: Object) -> None:
    if not classes.lookup(t, class_of(x), "__next__"):
        classes.lacks(t, x, f"'{describe(x)}' object is not an iterator")


def advance(t: Tracer, it: Object, done: Label) -> Object:
    """An iterator's next item. At its end, jump to `done` with what it returns."""

    def run(it: Object) -> Object:
        _require_next(t, it)
        if not isinstance(it, Traced):
            t.refuse(f"a captured {describe(it)} cannot be advanced")
        return it.advance(t, done)

    return t.options(it, run)


def can_walk(t: Tracer, it: Object) -> bool:
    return isinstance(it, Loopable) and it.can_walk(t)


def can_drive(t: Tracer, it: Object) -> bool:
    return isinstance(it, Loopable) and it.can_drive(t)


def walk(t: Tracer, it: Object) -> Walk:
    """Of an iterator that `can_walk`."""
    assert isinstance(it, Loopable)
    made = it.walk(t)
    return made._replace(unroll=True) if it.unroll else made


def run(t: Tracer, made: Walk, body: Callable[[Object, Value], object]) -> None:
    position = t.position

    def step(i: Value) -> None:
        body(made.get(i), i)
        t.position = position
        made.guard()

    loops.counted(t, made.length, step, made.unroll)
    if made.finish:
        made.finish()


def consume(t: Tracer, it: Object, body: Body) -> Object:
    """Run `body` on all that an iterator has left, and give what the iterator returns."""
    it = t.possible(it)
    if can_walk(t, it):
        run(t, walk(t, it), lambda item, _: body(item))
        return None
    if isinstance(it, Loopable) and it.can_drive(t):
        return it.drive(t, body)
    if isinstance(it, Choice) and any(isinstance(option, Loopable) for _, option in it.options):
        return t.options(it, lambda option: consume(t, option, body))
    unroll = isinstance(it, Loopable) and it.unroll
    return loops.conditional(t, lambda done: advance(t, it, done), body, unroll)


def for_each(t: Tracer, x: Object, body: Body) -> None:
    consume(t, iterator(t, x), body)


def indexed(t: Tracer, x: Object) -> Walk:
    """A walk over anything. What cannot be walked runs to its end first."""
    it = to_gather(t, x)
    if can_walk(t, it):
        return walk(t, it)
    gathered = calls.call(t, list, [_Begun(it)])
    return Walk(_length(t, gathered), lambda i: _item(t, gathered, i))


def items(t: Tracer, x: Object) -> tuple[Object, ...]:
    """Every item. Their number must be known when compiling."""
    if type(x) is tuple:
        return x
    return _all(t, indexed(t, x), x)


def tuple_of(t: Tracer, x: Object) -> Object:
    """`tuple(x)`. If it has one of a few lengths, there is an option for each."""
    if type(x) is tuple:
        return x
    made = indexed(t, x)
    length = t.settled(made.length)
    if length.constant is not None or not length.fact.within(0, loops.FEW_LENGTHS):
        return _all(t, made, x)
    counts = range(int(length.fact.lo), int(length.fact.hi) + 1)
    lengths = Choice(tuple((t.eq(length, count), count) for count in counts))
    return t.options(lengths, lambda count: _first(t, made, cast(int, count)))


def _all(t: Tracer, made: Walk, x: Object) -> tuple[Object, ...]:
    count = t.settled(made.length).constant
    if count is None:
        t.refuse(
            f"the length of this {describe(x)} must be known when compiling",
            "Give it a fixed length, as in Bytes[32], or check len(x) first.",
        )
    return _first(t, made, count)


def _first(t: Tracer, made: Walk, count: int) -> tuple[Object, ...]:
    enforce("list length", count, t.position, "Loop over it instead.")
    found = []
    for i in range(count):
        found.append(made.get(constant(i)))
        made.guard()
    if made.finish:
        made.finish()
    return tuple(found)


def exactly(t: Tracer, x: Object, expected: int) -> tuple[Object, ...]:
    """The items of something that is unpacked."""
    if type(x) is tuple and len(x) == expected:
        return x

    def require(holds: Operand) -> None:
        problem = f"there may not be {expected} values"
        check(t, holds, ValueError, f"expected {expected} values to unpack", problem)

    it = iterator(t, x)
    if isinstance(it, Indexed) and it.can_walk(t):
        made = it.walk(t)
        require(t.eq(made.length, expected))
        return _first(t, made, expected)

    def whole(end: Label) -> None:
        def take(short: Label) -> None:
            found = tuple(advance(t, it, short) for _ in range(expected))

            def one_more(last: Label) -> None:
                advance(t, it, last)
                require(0)

            t.scope(one_more)
            t.jump(end, found)

        t.scope(take)
        require(0)

    return cast(tuple[Object, ...], t.scope(whole))
