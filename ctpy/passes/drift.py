"""How far a value can move from a loop's phi, or from a list's items, in one step.

This is what bounds counters, which intervals alone cannot: rounds times step.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ctpy.ir.facts import Fact, between, transfer
from ctpy.ir.linear import Linear, difference, linear
from ctpy.ir.nodes import UNDEFINED, If, Jump, Loop, Pace, Scope, Value, walk

MOST_ROUNDS = 1 << 63  # more than can ever run
_STILL = Fact(0, 0, 0)
_DEEPEST = 150


class Drift(NamedTuple):
    """The value is within `reset`, or within `step` of the base."""

    reset: Fact | None
    step: Fact | None

    def after(self, start: Fact, times: int) -> Fact:
        """Where a value that starts in `start` is, after drifting so at most `times` times."""
        start = start.join(self.reset) if self.reset else start
        return _sum(start, _repeated(self.step, times)) or start


def _join(a: Fact | None, b: Fact | None) -> Fact | None:
    return a.join(b) if a and b else a or b


def _sum(a: Fact | None, b: Fact | None) -> Fact | None:
    return transfer("add", None, (a, b)) if a and b else None


def _repeated(step: Fact | None, times: int) -> Fact | None:
    return step and transfer("mul", None, (step, between(0, times)))


class Drifts:
    """Relative to the values for which `is_base` holds; those older than `since` are not followed."""

    def __init__(
        self,
        is_base: Callable[[Value], bool],
        flows: dict[Value, list[Value]],
        loop_of: dict[Value, Loop],
        inside: Callable[[Value], bool],
    ) -> None:
        self.is_base, self.flows, self.loop_of, self.inside = is_base, flows, loop_of, inside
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
        if code in ("add", "sub"):
            facts = value.operand_facts or [each.fact for each in arguments]
            for moving in (0, 1) if code == "add" else (0,):
                drift, amount = self.of(arguments[moving], depth), facts[1 - moving]
                if drift.step:
                    amount = amount if code == "add" else between(-amount.hi, -amount.lo)
                    return Drift(_sum(drift.reset, amount), _sum(drift.step, amount))
            return None
        if value in self.loop_of:
            loop = self.loop_of[value]
            if value not in loop.steps:
                return None
            drift = self.of(self.flows[value][0], depth)
            moved = _repeated(loop.steps[value], MOST_ROUNDS if loop.rounds is None else loop.rounds)
            return Drift(_sum(drift.reset, moved), _sum(drift.step, moved))
        if code in ("copy", "guess", "min", "max", "select", "phi"):
            ways = self.flows.get(value) or arguments[code == "select" : 1 if code == "guess" else 3]
            reset = step = None
            for way in ways:
                if way is not UNDEFINED:
                    drift = self.of(way, depth)
                    reset, step = _join(reset, drift.reset), _join(step, drift.step)
            return Drift(reset, step)
        return None


def find_pace(loop: Loop, inside: Callable[[Value], bool]) -> Pace | None:
    """From a test that every round makes, of values that move steadily or not at all."""
    inner = {each for each in walk(loop.body) if isinstance(each, Scope)}
    paces = []
    for each in loop.body:
        if isinstance(each, Value) and each.code == "round":
            break
        if not isinstance(each, If) or len(each.body) != 1:
            continue
        jump, condition, leaves_when = each.body[0], each.condition, True
        if condition.code == "xor" and condition.arguments[1].constant == 1:
            condition, leaves_when = condition.arguments[0], False
        if not isinstance(jump, Jump) or jump.target in inner or condition.code != "lt":
            continue
        a, b = condition.arguments
        room = difference(a, b) if leaves_when else difference(b, a).shifted(-1)
        first, step = Linear({}, room.offset), 0
        for value, factor in room.terms.items():
            if value in loop.steps:
                first = first.plus(linear(loop.starts[loop.phis.index(value)]), factor)
                step -= max(factor * bound for bound in loop.steps[value][:2])
            elif inside(value):
                break
            else:
                first = first.plus(Linear({value: 1}, 0), factor)
        else:
            if step > 0:
                paces.append(Pace(first.terms, first.offset, step, condition.secret))
    return min(paces, key=lambda pace: pace.secret, default=None)
