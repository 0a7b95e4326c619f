"""The facts that hold on one path, as conditions narrow them.

A secret condition narrows only secret values. Code under it also runs where it is false, and a
public value has to stay within its fact even there, since addresses and loop counts rely on it.
"""

from __future__ import annotations

from ctpy.ir import op
from ctpy.ir.facts import ANYTHING, FALSE, INFINITY, TRUE, Fact, between
from ctpy.ir.nodes import Value
from ctpy.ir.transfer import transfer


class Impossible(Exception):
    """No call takes this path."""


class Path:
    def __init__(self) -> None:
        self.narrowed: dict[Value, Fact] = {}
        self._trail: list[tuple[Value, Fact | None]] = []
        self._public_too = True

    def fact(self, value: Value) -> Fact:
        return self.narrowed.get(value) or value.fact

    def mark(self) -> int:
        return len(self._trail)

    def since(self, mark: int) -> dict[Value, Fact]:
        return {value: self.narrowed[value] for value, _ in self._trail[mark:]}

    def undo(self, mark: int) -> None:
        while len(self._trail) > mark:
            value, before = self._trail.pop()
            if before:
                self.narrowed[value] = before
            else:
                del self.narrowed[value]

    def set(self, value: Value, fact: Fact) -> None:
        self._trail.append((value, self.narrowed.get(value)))
        self.narrowed[value] = fact

    def assume(self, condition: Value, holds: bool, enforced: bool) -> bool:
        """Narrow by a condition; false if it cannot be so. If `enforced`, code branches on it."""
        self._public_too = enforced
        try:
            self._narrow(condition, TRUE if holds else FALSE, 8)
        except Impossible:
            return False
        return True

    def under(self, condition: Value, holds: bool, value: Value) -> Fact | None:
        """The fact of `value` in one arm of a select."""
        mark = self.mark()
        fact = self._recomputed(value, 2) if self.assume(condition, holds, True) else None
        self.undo(mark)
        return fact

    def _recomputed(self, value: Value, depth: int) -> Fact:
        fact = self.fact(value)
        if (
            depth
            and not value.vector
            and value.code in (op.ADD, op.SUB, op.MAX, op.MIN, op.XOR, op.SHL)
        ):
            operands = [self._recomputed(each, depth - 1) for each in value.arguments]
            better = fact.meet(transfer(value.code, None, operands) or ANYTHING)
            return better if better.lo <= better.hi else fact
        return fact

    def _narrow(self, value: Value, bound: Fact, depth: int) -> None:
        old = self.fact(value)
        new = self._recomputed(value, 1).meet(bound)
        if new.lo > new.hi:
            raise Impossible
        if new == old or not depth or not (value.secret or self._public_too):
            return
        self.set(value, new)
        if value.arguments and not value.arguments[0].vector:
            for operand, implied in self._implied(value, new):
                self._narrow(operand, implied, depth - 1)

    def _implied(self, value: Value, result: Fact) -> list[tuple[Value, Fact]]:
        """What a result's fact says of its operands."""
        a, b = value.arguments[0], value.arguments[-1]
        x, y, n = self._recomputed(a, 1), self._recomputed(b, 1), b.constant
        match value.code:
            case op.COPY | op.GUESS | op.RELEASE:
                return [(a, result)]
            case op.LT if result.lo:
                return [(a, between(-INFINITY, y.hi - 1)), (b, between(x.lo + 1, INFINITY))]
            case op.LT:
                return [(a, between(y.lo, INFINITY)), (b, between(-INFINITY, x.hi))]
            case op.EQ:
                return [(a, y), (b, x)] if result.lo else [(a, _without(x, y)), (b, _without(y, x))]
            case op.ADD:
                return [
                    (p, between(result.lo - q.hi, result.hi - q.lo)) for p, q in ((a, y), (b, x))
                ]
            case op.SUB:
                return [
                    (a, between(result.lo + y.lo, result.hi + y.hi)),
                    (b, between(x.lo - result.hi, x.hi - result.lo)),
                ]
            case op.SHR if n is not None and 0 <= n < 1 << 14:
                return [(a, between(result.lo << n, (result.hi + 1 << n) - 1))]
            case op.XOR if n == 1 and x.within(0, 1):
                return [(a, between(1 - result.hi, 1 - result.lo))]
            case op.AND if result.hi == result.lo == 0 and n is not None:
                return [(a, between(x.lo, x.hi, ~n))]
            case op.AND if result.lo > 0:
                return [(p, between(result.lo, INFINITY)) for p, q in ((a, x), (b, y)) if q.lo >= 0]
            case op.OR if x.lo >= 0 and y.lo >= 0:
                return [(a, between(0, result.hi)), (b, between(0, result.hi))]
            case op.MIN:
                return [(p, between(result.lo, INFINITY)) for p in (a, b)]
            case op.MAX:
                return [(p, between(-INFINITY, result.hi)) for p in (a, b)]
            case op.ABS:
                return [(a, between(-result.hi, result.hi))]
        return []


def _without(fact: Fact, other: Fact) -> Fact:
    if other.lo != other.hi:
        return fact
    lo = fact.lo + 1 if fact.lo == other.lo else fact.lo
    hi = fact.hi - 1 if fact.hi == other.lo else fact.hi
    return between(lo, hi)
