"""How far a value can move from a loop's phi, or from a list's items, in one step.

This is what bounds counters, which intervals alone cannot: rounds times step.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.facts import Fact, between, exactly
from ctpy.ir.linear import Linear, difference, linear
from ctpy.ir.nodes import UNDEFINED, If, Loop, Pace, Stop, Value, walk
from ctpy.ir.transfer import transfer

MOST_ROUNDS = 1 << 63  # more than can ever run
_STILL = Fact(0, 0, 0)
_DEEPEST = 150


class Drift(NamedTuple):
    """The value is within `reset`, or within `step` of the base."""

    reset: Fact | None
    step: Fact | None

    def join(self, other: Drift) -> Drift:
        return Drift(_join(self.reset, other.reset), _join(self.step, other.step))

    def moved(self, amount: Fact) -> Drift:
        return Drift(_sum(self.reset, amount), _sum(self.step, amount))

    def after(self, start: Fact, times: int) -> Fact:
        """Where a value that starts in `start` is, after drifting so at most `times` times."""
        start = start.join(self.reset) if self.reset else start
        return _sum(start, _repeated(self.step, times)) or start


def _join(a: Fact | None, b: Fact | None) -> Fact | None:
    return a.join(b) if a and b else a or b


def _sum(a: Fact | None, b: Fact | None) -> Fact | None:
    return transfer(op.ADD, None, (a, b)) if a and b else None


def _repeated(step: Fact | None, times: int) -> Fact | None:
    return step and transfer(op.MUL, None, (step, between(0, times)))


class Drifts:
    """Relative to the values for which `is_base` holds, following those `inside`."""

    def __init__(
        self,
        is_base: Callable[[Value], bool],
        flows: dict[Value, list[Value]],
        loop_of: dict[Value, Loop],
        inside: Callable[[Value], bool],
        loaded: Callable[[Value, Drifts], Drift | None] | None = None,  # follows a load
    ) -> None:
        self.is_base, self.flows, self.loop_of, self.inside = is_base, flows, loop_of, inside
        self.loaded = loaded
        self._found: dict[Value, Drift] = {}

    def of(self, value: Value, depth: int = 0) -> Drift:
        if value not in self._found:
            self._found[value] = Drift(value.fact, None)
            if self.is_base(value):
                self._found[value] = Drift(None, _STILL)
            elif depth < _DEEPEST and not value.vector and self.inside(value):
                drift = self._follow(value, depth + 1)
                if drift and drift.step:
                    self._found[value] = drift
        return self._found[value]

    def _follow(self, value: Value, depth: int) -> Drift | None:
        code, arguments = value.code, value.arguments
        if code in (op.ADD, op.SUB):
            facts = value.facts_of_operands()
            for moving in (0, 1) if code is op.ADD else (0,):
                drift, amount = self.of(arguments[moving], depth), facts[1 - moving]
                if drift.step:
                    amount = amount if code is op.ADD else between(-amount.hi, -amount.lo)
                    return Drift(_sum(drift.reset, amount), _sum(drift.step, amount))
            return None
        if code is op.LOAD and self.loaded:
            return self.loaded(value, self)
        if value in self.loop_of:
            loop = self.loop_of[value]
            reset, step = loop.restarts.get(value) or (None, loop.steps.get(value))
            if not step:
                return None
            drift = self.of(self.flows[value][0], depth).join(Drift(reset, None))
            moved = _repeated(step, MOST_ROUNDS if loop.rounds is None else loop.rounds)
            return Drift(_sum(drift.reset, moved), _sum(drift.step, moved))
        if code in (op.COPY, op.CLASSIFY, op.GUESS, op.MIN, op.MAX, op.SELECT, op.PHI):
            ways = self.flows.get(value) or _candidates(value)
            drifts = (self.of(way, depth) for way in ways if way is not UNDEFINED)
            return functools.reduce(Drift.join, drifts, Drift(None, None))
        return None


def _candidates(value: Value) -> tuple[Value, ...]:
    """The operands that the result may be, of an operation that picks one."""
    if value.code is op.SELECT:
        return value.arguments[1:]
    return value.arguments[:1] if value.code is op.GUESS else value.arguments


class Scales:
    """Bounds a value by `factor * M + extra`, where M bounds the magnitude of a list's items."""

    def __init__(
        self,
        is_item: Callable[[Value], bool],
        flows: dict[Value, list[Value]],
        loop_of: dict[Value, Loop],
        inside: Callable[[Value], bool],
    ) -> None:
        self.is_item, self.flows, self.loop_of, self.inside = is_item, flows, loop_of, inside
        self._found: dict[Value, tuple[int, int]] = {}

    def of(self, value: Value, depth: int = 0) -> tuple[int, int]:
        if value not in self._found:
            self._found[value] = (0, max(-value.fact.lo, value.fact.hi))
            if self.is_item(value):
                self._found[value] = (1, 0)
            elif not value.fact.bounded and depth < 4 * _DEEPEST and self.inside(value):
                self._found[value] = self._follow(value, depth + 1) or self._found[value]
        return self._found[value]

    def _follow(self, value: Value, depth: int) -> tuple[int, int] | None:
        if loop := self.loop_of.get(value):
            start, after = self.flows[value]
            rest = [x for x in after.arguments if x is not value]
            if after.code is not op.ADD or len(rest) != 1 or loop.rounds is None:
                return None
            (a, b), (c, d) = self.of(start, depth), self.of(rest[0], depth)
            return a + c * loop.rounds, b + d * loop.rounds
        ways = [x for x in self.flows.get(value) or value.arguments[-2:] if x is not UNDEFINED]
        factors, extras = zip(*[self.of(way, depth) for way in ways] or [(0, 0)], strict=True)
        if value.code in (op.ADD, op.SUB):
            return sum(factors), sum(extras)
        return (
            (max(factors), max(extras))
            if value.code in (op.PHI, op.SELECT, op.MIN, op.MAX)
            else None
        )


def _exit_tests(loop: Loop) -> Iterator[tuple[Value, bool, bool]]:
    """Tests that every round makes: on which outcome it leaves, and whether the round has begun."""
    late = False
    for each in loop.body:
        if isinstance(each, Value) and each.code is op.ROUND:
            late = True
        if isinstance(each, If) and not any(isinstance(s, Stop) for s in walk(each.body)):
            negated = each.condition.code is op.XOR and each.condition.arguments[1].constant == 1
            yield each.condition.arguments[0] if negated else each.condition, not negated, late


def _course(
    loop: Loop, total: Linear, inside: Callable[[Value], bool]
) -> tuple[Linear, Fact] | None:
    """A sum before the first round, and what each round adds to it."""
    first, step = Linear({}, total.offset), _STILL
    for value, factor in total.terms.items():
        if value in loop.steps:
            first = first.plus(linear(loop.starts[loop.phis.index(value)]), factor)
            step = _sum(step, transfer(op.MUL, None, (loop.steps[value], exactly(factor)))) or step
        elif inside(value):
            return None
        else:
            first = first.plus(Linear({value: 1}, 0), factor)
    return first, step


def _room(test: Value, leaves_when: bool) -> Linear | None:
    """A sum that is not negative while the test lets the loop go on."""
    if test.code not in (op.LT, op.EQ):
        return None
    a, b = test.arguments
    if test.code is op.LT:
        return difference(a, b) if leaves_when else difference(b, a).shifted(-1)
    at_least = b.constant is not None and a.fact.lo >= b.constant
    return difference(a, b).shifted(-1) if leaves_when and at_least else None


def _running_out(loop: Loop, room: Linear) -> tuple[Linear, Fact] | None:
    """As `_course`, for a length that is cut until none is left, as by `data = data[16:]`."""
    for phi, (reset, step) in loop.restarts.items():
        if room.terms == {phi: 1} and reset.hi + room.offset < 0:
            return linear(loop.starts[loop.phis.index(phi)]).shifted(room.offset), step
    return None


def find_pace(loop: Loop, inside: Callable[[Value], bool]) -> Pace | None:
    """From a test that every round makes, of values that move steadily or not at all."""
    paces = []
    for test, leaves_when, late in _exit_tests(loop):
        extra_rounds = 1 if late else 0
        if room := _room(test, leaves_when):
            course = _course(loop, room, inside) or _running_out(loop, room)
            if course and course[1].hi < 0:
                step = -course[1].hi
                paces.append(Pace(*course[0].shifted(step * extra_rounds), step, test.secret))
        if test.code is op.EQ and leaves_when and (period := _period(loop, test, inside)):
            paces.append(Pace({}, period - 2 + extra_rounds, 1, test.secret))
    return min(paces, key=lambda pace: pace.secret, default=None)


def _period(loop: Loop, test: Value, inside: Callable[[Value], bool]) -> int | None:
    """For `while x % m != c`: the rounds in which x meets every residue that it can, c included."""
    residue, wanted = test.arguments[0], test.arguments[1].constant
    n = residue.arguments[1].constant if residue.code in (op.AND, op.MOD) else None
    if n is None or wanted is None or n <= 0 or (residue.code is op.AND and n & n + 1):
        return None
    modulus = n + 1 if residue.code is op.AND else n
    course = _course(loop, linear(residue.arguments[0]), inside)
    if not course or course[1].lo != course[1].hi or not 0 <= wanted < modulus:
        return None
    grain = math.gcd(course[1].lo, modulus)
    aligned = not any(
        factor % grain for factor in (*course[0].terms.values(), course[0].offset - wanted)
    )
    return modulus // grain if aligned else None
