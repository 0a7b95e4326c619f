"""The rules for loads and stores.

A load that cannot be placed is secret, and a store that cannot be placed is a finding. With
`spectre`, only arithmetic places an access. Without it, an access is trusted to stay in the object
that its address came from, and a subclass says where the frame's objects lie.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from ctpy.abi.entry import GUARD, Entry, Slot
from ctpy.verify.intervals import FIRST_BUFFER, FRAME, IMAGE, Value, buffer, truncate
from ctpy.verify.state import State, ones

if TYPE_CHECKING:
    from ctpy.verify.operands import Reg

Terms: TypeAlias = Sequence[tuple["Reg", int]]  # the registers of an address, with their factors


def covers(ranges: Sequence[range], start: int, end: int) -> bool:
    for span in ranges:
        if span.start <= start and end <= span.stop:
            return True
    return False


class Memory:
    """One function's frame, constants and buffers."""

    def __init__(self, entry: Entry, writable: Sequence[range], constants: Sequence[range]) -> None:
        self.entry = entry
        self.writable = writable  # the parts of the frame that may be stored to
        self.constants = constants  # addresses in the library that are public and read-only
        self.fixed: dict[
            tuple[int, int], Value
        ] = {}  # words that no store reaches, by base, offset
        self.fenced = entry.store_bypass == "fenced"

    def objects(self, state: State, place: Value, stores_secret: bool) -> Sequence[range]:
        """The parts of the frame that an indexed access is trusted to stay in."""
        raise NotImplementedError

    def confine(
        self, state: State, place: Value, size: int, terms: Terms, masked: bool
    ) -> Value | None:
        """Where an indexed access lands, in a state that keeps origins."""
        raise NotImplementedError

    def starts_public(self, slot: Slot) -> bool:
        """Whether all of a buffer is public until a secret is stored in it."""
        return not slot.secret

    def is_constant(self, place: Value, size: int) -> bool:
        """Whether a load from the library reads only its constants."""
        if self.entry.spectre:
            bounded = not (place.drift or place.length)
            return bounded and covers(self.constants, place.low, place.high + size)
        # The constant part of an address may lie at the very end of its table.
        return covers(self.constants, place.low, place.low + size if place.exact else place.low)

    def allows_secret_address(self, place: Value | None, size: int) -> bool:
        """Whether the access stays in one unit of the stride, whatever the secret is."""
        stride = self.entry.stride
        if stride == 1 or place is None or place.base not in (FRAME, IMAGE):
            return False
        return place.step >= stride and place.residue % stride + place.spread + size <= stride

    def load(self, state: State, place: Value | None, size: int) -> int:
        """The taint of what is loaded."""
        if self.fenced and state.stored:
            state.alarms.append("store-bypass")
        if place is None:
            public = False
        elif place.base == FRAME:
            if place.exact:
                return state.read(place.low, size)
            spans = self.reach(state, place, size)
            public = bool(spans) and not any(state.read(s.start, len(s)) for s in spans)
        elif place.base == IMAGE:
            public = self.is_constant(place, size)
        else:
            slots = self._slots(place.base)
            public = bool(slots) and not state.spoiled & place.base
            public = public and all(self._is_public(slot, place, size) for slot in slots)
        return 0 if public else ones(size)

    def word(self, state: State, place: Value | None, size: int) -> Value | None:
        """The value of what is loaded."""
        if place is None or not place.exact:
            return None
        known = state.words.get(place.low) if place.base == FRAME else None
        have, value = known or (8, self.fixed.get((place.base, place.low)))
        if size == have:
            return value
        return truncate(value, 8 * size) if size < have else None

    def store(
        self,
        state: State,
        place: Value | None,
        size: int,
        taint: int,
        value: Value | None = None,
        partial: bool = False,
    ) -> None:
        """Store `size` bytes, or only some of them if `partial`."""
        state.stored = True
        if place is None:
            state.alarms.append("unplaced-store")
        elif place.base != FRAME:
            self._store_outside(state, place, size, taint)
        elif place.exact and not partial and covers(self.writable, place.low, place.low + size):
            state.write(place.low, size, taint, value)
        else:
            spans = self.reach(state, place, size, bool(taint))
            if not spans or not all(covers(self.writable, s.start, s.stop) for s in spans):
                state.alarms.append("unplaced-store")
                return
            for span in spans:
                state.smear(span.start, len(span), bool(taint))

    def reach(
        self, state: State, place: Value, size: int, stores_secret: bool = False
    ) -> Sequence[range]:
        """The bytes of the frame that an access may touch, or nothing if there is no telling."""
        bounded = not (place.drift or place.length)
        start, end = place.low, place.high + size
        if self.entry.spectre or place.exact:
            inside = bounded and -self.entry.spills <= start and end <= self.entry.frame
            return [range(start, end)] if inside else []
        spans = self.objects(state, place, stores_secret)
        if bounded:
            spans = [range(max(start, s.start), min(end, s.stop)) for s in spans]
        return [span for span in spans if span]

    def _slots(self, base: int) -> list[Slot]:
        if base < FIRST_BUFFER:
            return []
        return [slot for k, slot in enumerate(self.entry.slots) if base & buffer(k)]

    def _is_public(self, slot: Slot, place: Value, size: int) -> bool:
        if not self.entry.spectre and self.starts_public(slot):
            return True
        if slot.role != "parameter" or place.drift or place.length:
            return False
        public = slot.public if slot.secret else ((0, slot.size or 0),)
        return covers([range(*span) for span in public], place.low, place.high + size)

    def _store_outside(self, state: State, place: Value, size: int, taint: int) -> None:
        slots = self._slots(place.base)
        placed = bool(slots) and all(s.written or s.role != "parameter" for s in slots)
        if self.entry.spectre:
            end = place.high + size
            placed &= not place.drift and place.low >= 0 and place.length in (0, place.base)
            placed &= all(end <= (0 if place.length else s.size or 0) + GUARD for s in slots)
            state.spoiled = -1  # it may run over into any other buffer
        elif taint:
            fields = [span for slot in slots for span in slot.public]
            stop = place.top + size
            if any(map(self.starts_public, slots)) or any(
                a < stop and place.low < b for a, b in fields
            ):
                state.spoiled |= place.base
        if not placed:
            state.alarms.append("unplaced-store")
