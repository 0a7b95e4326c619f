"""What `ranges` knows of lists in memory. Those that are copied to each other share one range."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from typing import NamedTuple

from ctpy.analysis.induction import MOST_ROUNDS, Drift, Drifts, Scales
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.facts import ANYTHING, Fact, between, exactly
from ctpy.ir.nodes import Function, Loop, Value, operations, walk
from ctpy.limits import limit


class _Store(NamedTuple):
    operation: Value
    fact: Fact
    times: int


class Lists:
    def __init__(
        self, function: Function, flows: dict[Value, list[Value]], loop_of: dict[Value, Loop]
    ) -> None:
        self.flows, self.loop_of = flows, loop_of
        self.groups = _groups(function)
        # What is put in lists by a routine, or by its caller, in ways that cannot be followed.
        self.made: dict[Buffer, Fact] = {}
        for buffer in _made(function):
            group, fact = self.groups[buffer], buffer.contents or ANYTHING
            self.made[group] = fact.join(self.made.get(group, fact))
        self.contents = dict(self.made)  # of each group
        # What each may store, and how often each loop around it may run.
        self.stores: dict[Value, tuple[Fact, list[int]]] = {}
        self.stores_of: dict[Buffer, set[Value]] = defaultdict(set)  # of each group
        self.around: dict[Buffer, list[Loop]] = {}  # the loops around where each is allocated

    def items(self, buffer: Buffer) -> Fact:
        group = self.groups[buffer]
        if group not in self.contents and self.stores_of[group]:
            # Going on with what has been stored so far saves a pass for each list in a chain.
            facts = (self.stores[each][0] for each in self.stores_of[group])
            self.contents[group] = functools.reduce(Fact.join, facts)
        return self.contents.get(group, exactly(0))

    def forget_stores(self) -> None:
        self.stores.clear()
        self.stores_of.clear()

    def note_store(self, store: Value, fact: Fact, loops: list[Loop]) -> None:
        self.stores_of[self.groups[store.buffer]].add(store)
        self.stores[store] = (
            fact,
            [MOST_ROUNDS if e.rounds is None else e.rounds + 1 for e in loops],
        )

    def _outer_loops(self, group: Buffer) -> list[Loop]:
        """Those whose every round starts all of the group afresh, so that stores do not add up."""
        return min((self.around.get(b, []) for b, g in self.groups.items() if g is group), key=len)

    def stored(self) -> dict[Buffer, Fact]:
        stored = dict(self.made)
        for operation, (fact, _) in self.stores.items():
            group = self.groups[operation.buffer]
            stored[group] = fact.join(stored.get(group, fact))
        return stored

    def drifted(self, group: Buffer) -> Fact:
        """A list's range, from how often each store runs and how much it adds to an item."""
        if group in self.made:
            return ANYTHING
        afresh = self._outer_loops(group)
        fact = self._after_stores(group, afresh)
        return self._after_stores(group, []) if afresh and not fact.bounded else fact

    def through(self, loop: Loop, load: Value, outer: Drifts) -> Drift | None:
        """How an item stands to the base of `outer`, if each round makes its list anew."""
        group = self.groups.get(load.buffer)
        if group is None or group in self.made or loop not in (around := self._outer_loops(group)):
            return None

        def is_item(value: Value) -> bool:
            return value.code is op.LOAD and self.groups.get(value.buffer) is group

        def is_followed(value: Value) -> bool:
            return outer.inside(value) and value not in loop.phis

        items = Drifts(is_item, self.flows, self.loop_of, is_followed)
        first, up, down = Drift(None, None), 0, 0
        for store, (fact, rounds) in self.stores.items():
            if self.groups[store.buffer] is not group:
                continue
            if store.code is op.FILL:
                first = first.join(Drift(fact, None))
                continue
            reset, step = items.of(store.arguments[1])
            first = first.join(Drift(reset, None) if step else outer.of(store.arguments[1]))
            if step:
                times = math.prod(rounds[around.index(loop) + 1 :])
                up, down = up + max(step.hi, 0) * times, down + min(step.lo, 0) * times
        return first.moved(between(down, up))

    def _after_stores(self, group: Buffer, ignored: list[Loop]) -> Fact:
        """Counts the stores of one round of the `ignored` loops, which are the outermost."""
        # What those loops carry may come from the items of rounds that are not counted.
        carried = {phi for loop in ignored for phi in loop.phis}

        def is_followed(value: Value) -> bool:
            return value not in carried

        def is_item(value: Value) -> bool:
            return value.code is op.LOAD and self.groups.get(value.buffer) is group

        stores = [
            _Store(operation, fact, math.prod(rounds[len(ignored) :]))
            for operation, (fact, rounds) in self.stores.items()
            if self.groups[operation.buffer] is group
        ]
        fact = _added(stores, Drifts(is_item, self.flows, self.loop_of, is_followed))
        if fact.bounded:
            return fact
        return _scaled(stores, Scales(is_item, self.flows, self.loop_of, is_followed))


def _added(stores: list[_Store], drifts: Drifts) -> Fact:
    """For stores that add a bounded amount to an item, as counters do."""
    start: list[Fact] = []
    up = down = 0
    for operation, fact, times in stores:
        is_fill = operation.code is op.FILL
        reset, step = (fact, None) if is_fill else drifts.of(operation.arguments[1])
        start += [reset if step else fact] if reset else []
        if step:
            up, down = up + max(step.hi, 0) * times, down + min(step.lo, 0) * times
    first = functools.reduce(Fact.join, start or [exactly(0)])
    return between(first.lo + down, first.hi + up)


def _scaled(stores: list[_Store], scales: Scales) -> Fact:
    """For stores that add items together, as prefix sums do."""
    factor, extra = 1, 0
    for operation, _, times in stores:
        if operation.code is op.STORE:
            own, added = scales.of(operation.arguments[1])
            if own > 1 and times * own.bit_length() > limit("integer width"):
                return ANYTHING
            factor, extra = factor * (own**times if own > 1 else 1), extra + added * times
    return between(-(extra * factor), extra * factor)


def _made(function: Function) -> list[Buffer]:
    calls = (each for each in operations(function.body) if each.code is op.INVOKE)
    made = [buffer for each in calls for buffer in each.call.made]
    return [
        buffer
        for buffer in function.buffers + made
        if buffer.elastic and buffer.kind is Storage.LOCAL
    ]


def _groups(function: Function) -> dict[Buffer, Buffer]:
    """For each list in memory, the one that stands for all that are copied to or from it."""
    groups: dict[Buffer, Buffer] = {
        b: b for b in (*function.buffers, *_made(function)) if b.elastic
    }

    def root(buffer: Buffer) -> Buffer:
        while groups[buffer] is not buffer:
            buffer = groups[buffer]
        return buffer

    for each in walk(function.body):
        if isinstance(each, Value) and each.code is op.ALLOCATE and each.buffer.elastic:
            groups.setdefault(each.buffer, each.buffer)
        elif isinstance(each, Value) and each.code is op.MOVE and each.transfer.target.elastic:
            groups[root(each.transfer.target)] = root(each.transfer.source)
    return {buffer: root(buffer) for buffer in groups}
