"""Where a C function's accesses may land.

Machine code does not say where an array starts or ends, and the constant part of an address may
lie in another object altogether, as in `w[t - 16]`. So an access reaches whatever its interval
allows, less what no C object can span: see `extents`.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.abi.entry import MAX_BYTES, Entry
from ctpy.abi.wrapper import GATE_STACK
from ctpy.verify import bounds, intervals
from ctpy.verify.elf import SharedObject
from ctpy.verify.intervals import CANARY, FRAME, IMAGE, Value
from ctpy.verify.marks import Marks
from ctpy.verify.memory import Memory, Terms, covers
from ctpy.verify.state import RSP, State, ones

STACK = GATE_STACK  # a larger frame could step over the guard page below it
_RED_ZONE = 128

# An origin says which addresses went into a word. It is 0 for a plain number, or a union of these.
MIXED = 1  # two or more, so that the base of its `Value` may have been cancelled
OUTSIDE = 2  # a buffer's or the library's
FIRST_FRAME = 4  # the stack pointer of the function under check; doubled for each call deeper


def combined(origins: Sequence[int]) -> int:
    """The origin of what is computed from words of these origins."""
    total = 0
    for origin in origins:
        total |= origin | MIXED if origin and total else origin
    return total


def forget_popped(state: State) -> None:
    """A word that the stack pointer has risen past may become part of an object."""
    stack = state.values[RSP]
    state.saved = frozenset(n for n in state.saved if stack and n >= bounds.span(stack)[1])


class Objects(Memory):
    """A C function's stack, library and buffers."""

    def __init__(self, entry: Entry, library: SharedObject) -> None:
        super().__init__(entry, [range(-STACK, entry.frame)], library.constants)
        self.library = library
        for place, target in library.links.items():
            self.fixed[IMAGE, place] = intervals.constant(target, IMAGE)
        self.marks = Marks()

    def extents(self, state: State, base: int, origin: int = 0) -> Sequence[range]:
        """The stretches from a base that an object of this origin lies in one of."""
        if base == IMAGE:
            return self.library.segments
        if base != FRAME:
            sizes = [MAX_BYTES if slot.size is None else slot.size for slot in self._slots(base)]
            return [range(max(sizes, default=0))]
        stack = state.values[RSP]
        if stack is None or stack.base != FRAME or not stack.exact:
            return []
        if stack.low - _RED_ZONE < -STACK:
            return []
        start, end = stack.low - _RED_ZONE, self.entry.frame
        depths = [n for n in range(len(state.returns)) if origin & FIRST_FRAME << n]
        if depths and origin < FIRST_FRAME << len(state.returns):
            # A function's own objects, and its caller's: arguments and structs are passed there.
            start = max([start, *state.returns[depths[-1] + 1 :]])
            end = state.returns[depths[0] - 1] if depths[0] else end
        walls = sorted(n for n in state.saved if start - 8 < n < end)
        return list(map(range, [start, *(n + 8 for n in walls)], [*walls, end]))

    def confine(
        self, state: State, place: Value, size: int, terms: Terms, masked: bool
    ) -> Value | None:
        """An access that runs is in bounds. That narrows its place, and the registers in it."""
        origin = combined([state.origin(term.index) for term, _ in terms])
        if origin & MIXED:  # the base may be the wrong one, so only arithmetic counts
            low, high = bounds.span(place)
            known = [s for s in self.extents(state, place.base) if len(s) < MAX_BYTES - 1]
            inside = bounds.is_one_object(place.base) and covers(known, low, high + size)
            return place if inside else None
        extents = self.extents(state, place.base, origin)
        if masked:  # the lanes that are off may lie anywhere
            return bounds.restrict(place, [(s.start - size, s.stop) for s in extents]) or place
        starts = [(s.start, s.stop - size) for s in extents if len(s) >= size]
        if not (place.drift or place.length) and len(dict(terms)) == len(terms):
            for n in range(len(terms)):
                self._narrow(state, place, terms, n, starts)
        return bounds.restrict(place, starts) or place

    def _narrow(
        self, state: State, place: Value, terms: Terms, n: int, starts: list[bounds.Span]
    ) -> None:
        term, factor = terms[n]
        value = term.value(state)
        if value is None or value.exact:
            return
        # The rest of the address is a sum of intervals, so its ends are the ends of the whole
        # less this term's.
        rest_low, rest_high = place.low - factor * value.low, place.high - factor * value.high
        spans = [(-((rest_high - a) // factor), (b - rest_low) // factor) for a, b in starts]
        self.marks.suggest((id(terms), n), value.base, spans)
        state.values[term.index] = bounds.restrict(value, spans) or value

    def objects(self, state: State, place: Value, stores_secret: bool) -> Sequence[range]:
        return self.extents(state, FRAME)

    def is_constant(self, place: Value, size: int) -> bool:
        if self.entry.spectre or place.exact:
            return super().is_constant(place, size)
        return all(covers(self.constants, s.start, s.stop) for s in self.in_library(place, size))

    def in_library(self, place: Value, size: int) -> list[range]:
        """The bytes of the library that an access may touch; every one, if it fits nowhere."""
        low, high = bounds.span(place)
        spans = [range(max(low, s.start), min(high + size, s.stop)) for s in self.library.segments]
        return [span for span in spans if span] or [range(ones(62))]

    def store(
        self,
        state: State,
        place: Value | None,
        size: int,
        taint: int,
        value: Value | None = None,
        partial: bool = False,
    ) -> None:
        if place is None or place.base == FRAME:
            super().store(state, place, size, taint, value, partial)
            if value and value.base == CANARY and place and place.exact:
                state.saved |= {place.low}
            return
        super().store(state, place, size, 0)
        low, high = bounds.span(place)
        for slot in self._slots(place.base) if taint else ():
            if not slot.secret or any(a < high + size and low < b for a, b in slot.public):
                state.alarms.append("secret-result")
