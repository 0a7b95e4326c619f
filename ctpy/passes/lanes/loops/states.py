"""What a loop carries from round to round, and how many rounds in a row are ordinary.

A state is one of these, or the rounds depend on each other:

    counter    each round adds the same amount, so any round's value can be computed
    follower   each round sets it to a sum of counters
    total      each round puts something into it, by one operation whose order does not matter
"""

from __future__ import annotations

from typing import NamedTuple

from ctpy.abi.entry import MAX_BYTES
from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.linear import ZERO, Linear, linear
from ctpy.ir.nodes import UNDEFINED, Value, constant
from ctpy.ir.op import Op
from ctpy.passes.lanes.loops.following import Round
from ctpy.passes.lanes.loops.sums import expanded
from ctpy.passes.lanes.loops.survey import WIDE, Unsuited, carried

_LONGEST_CHAIN = 200


class Counter(NamedTuple):
    start: Value
    step: Linear
    bits: int | None  # that it wraps to

    def after(self, b: Builder, rounds: Value) -> Value:
        value = b.add(self.start, b.mul(rounds, b.sum(self.step)))
        return b.low(value, self.bits) if self.bits else value


class Total(NamedTuple):
    code: Op
    part: Value  # what a round puts in
    bits: int
    signed: bool


class Course(NamedTuple):
    """A sum in the first round, and what each round adds to it."""

    first: Linear
    step: int

    def at(self, b: Builder, round: Value) -> Value:
        return b.add(b.mul(round, self.step), b.sum(self.first))


class States:
    def __init__(self, round: Round) -> None:
        self.round, self.sums = round, round.sums
        self.counters: dict[Value, Counter] = {}
        self.followers: dict[Value, Linear] = {}
        self.totals: dict[Value, Total] = {}
        self._relied_on: set[Value] = set()
        for state, after in round.nexts.items():
            self._classify(state, after)
        for state, total in self.followers.items():
            if not self.followers.keys().isdisjoint(total.terms):
                raise carried(state)

    def _classify(self, state: Value, after: Value) -> None:
        sums, start = self.sums, self.round.starts[state]
        total = sums.get(after)
        if total and state not in total.terms:
            self.followers[state] = total
            return
        if total and sums.is_steady(step := total.plus(Linear({state: 1}, 0), -1)):
            self.counters[state] = Counter(start, step, None)
            return
        inner, bits = _unmasked(after)
        added = linear(inner, depth=8).plus(Linear({state: 1}, 0), -1)
        is_masked_alike = not bits or start.fact.within(0, (1 << bits) - 1)
        if state not in added.terms and is_masked_alike:
            if added.terms.keys() <= sums.outside.keys():
                terms = {sums.outside[term]: factor for term, factor in added.terms.items()}
                self.counters[state] = Counter(start, Linear(terms, added.offset), bits)
            else:
                self._add_total(state, op.ADD, self.round.b.sum(added), bits)
            return
        code, parts = _chain(after)
        if parts.count(state) != 1 or len(parts) < 2:
            raise carried(state)
        parts.remove(state)
        for each in parts[1:]:
            parts[0] = self.round.b.apply(code, parts[0], each)
        self._add_total(state, code, parts[0], None)

    def _add_total(self, state: Value, code: Op, part: Value, bits: int | None) -> None:
        fact = state.fact.join(self.round.nexts[state].fact)
        if (bits or fact.bits) > 64:
            raise Unsuited(WIDE)
        self.totals[state] = Total(code, part, bits or max(fact.bits, 1), not bits and fact.lo < 0)

    def course(self, total: Linear) -> Course:
        """It adds to the assumptions whatever this rests on."""
        first, step = Linear({}, total.offset), 0
        for term, factor in total.terms.items():
            own = self._course_of(term) if term in self.sums.states else None
            first = first.plus(own.first if own else Linear({term: 1}, 0), factor)
            step += own.step * factor if own else 0
        return Course(first, step)

    def _course_of(self, state: Value) -> Course:
        start, alone = expanded(self.round.starts[state]), Linear({state: 1}, 0)
        is_new, assumed = state not in self._relied_on, self.sums.not_negative
        self._relied_on.add(state)
        if state in self.followers:
            first, step = self.course(self.followers[state])
            gap = first.shifted(-step).plus(start, -1)
            assumed += (gap, ZERO.plus(gap, -1)) if is_new else ()
            return Course(start, step)
        counter = self.counters.get(state)
        if not counter:
            raise carried(state)
        if counter.step.terms:
            raise Unsuited("the step of its counter is not known when compiling")
        if counter.bits and is_new:  # it does not wrap
            assumed += alone, ZERO.plus(alone, -1).shifted((1 << counter.bits) - 1)
        return Course(start, counter.step.offset)

    def ordinary_rounds(self) -> tuple[Value, Value]:
        """Whether the first round is ordinary, and if so at least how many are."""
        b, sums, test = self.round.before, self.sums, self.round.last_test
        conditions, limits = [], [constant(MAX_BYTES)]
        if test:
            first, step = self.course(test.gap)
            if abs(step) == 1 and all(map(self._is_known_at_end, test.values)):
                limits.append(b.sum(ZERO.plus(first, -step).shifted(1)))
            else:
                sums.not_zero.append(test.gap)
                self.round.last_test = None
        for total in self.followers.values():
            self.course(total)
        for gap in sums.not_zero:
            first, step = self.course(gap)
            if step:  # it has not yet got to zero
                sums.not_negative.append(ZERO.plus(gap, -1 if step > 0 else 1).shifted(-1))
            else:
                conditions.append(b.ne(b.sum(first), 0))
        tightest: dict[object, Course] = {}
        for total in sums.not_negative:  # which may grow
            course = self.course(total)
            key = frozenset(course.first.terms.items()), course.step
            if key not in tightest or course.first.offset < tightest[key].first.offset:
                tightest[key] = course
        for first, step in tightest.values():
            if step < 0:
                limits.append(b.apply(op.DIV, b.sum(first.shifted(-step)), -step))
            else:
                conditions.append(b.le(0, b.sum(first)))
        if len(limits) == 1:
            raise Unsuited("its count is not known when it starts")
        limits.sort(key=lambda each: each.fact.hi)
        for each in limits[1:]:
            limits[0] = b.apply(op.MIN, limits[0], each)
        return b.all(*conditions), limits[0]

    def _is_known_at_end(self, value: Value) -> bool:
        if value is UNDEFINED or value in self.sums.outside or value in self.round.nexts.values():
            return True
        total = self.sums.get(value)
        return bool(total and self.course(total))


def _unmasked(value: Value) -> tuple[Value, int | None]:
    while value.code is op.COPY:
        (value,) = value.arguments
    mask = value.arguments[1].constant if value.code is op.AND else None
    if mask and mask > 0 and not mask & mask + 1:
        return value.arguments[0], mask.bit_length()
    return value, None


def _chain(value: Value) -> tuple[Op, list[Value]]:
    """A bitwise operation, and the operands that it joins to give the value."""
    while value.code is op.COPY:
        (value,) = value.arguments
    code, parts, pending = value.code, [], [value]
    for _ in range(_LONGEST_CHAIN if code in (op.AND, op.OR, op.XOR) else 0):
        if not pending:
            break
        each = pending.pop()
        if each.code in (code, op.COPY):
            pending += each.arguments
        else:
            parts.append(each)
    return code, parts + pending
