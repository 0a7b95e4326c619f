"""The public values of a round that are sums, and what is assumed of them.

A term of a sum is a value from before the loop, or a *state*: what a phi or a variable holds when
the round starts. A sum with no state is the same in every round, and is computed before the loop.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import Fact
from ctpy.ir.linear import ZERO, Linear, linear
from ctpy.ir.nodes import Value

_MOST_BITS = 66
# These are safe to compute where the program would not have.
_TOTAL = frozenset(
    {op.ADD, op.SUB, op.MUL, op.AND, op.OR, op.XOR, op.LT, op.EQ, op.MIN, op.MAX, op.SELECT}
)
_BY_CONSTANT = frozenset({op.SHL, op.SHR, op.DIV, op.MOD})


def can_be_term(value: Value) -> bool:
    return not value.secret and not value.vector and value.fact.bits <= _MOST_BITS


def _stand_in(like: Value, fact: Fact) -> Value:
    value = Value(op.ARGUMENT, fact=fact, position=like.position)
    value.secret, value.unsure, value.name = like.secret, like.unsure, like.name
    return value


class Sums:
    def __init__(self, before: Builder) -> None:
        self.before = before
        self.of: dict[Value, Linear] = {}
        self.outside: dict[Value, Value] = {}  # what each stand-in for an earlier value stands for
        self.states: dict[Value, Value] = {}  # the phi or the variable of each
        self.not_negative: list[Linear] = []
        self.not_zero: list[Linear] = []
        self._stand_ins: dict[Value, Value] = {}

    def get(self, value: Value) -> Linear | None:
        return self.of.get(value) if value.constant is None else Linear({}, value.constant)

    def is_steady(self, total: Linear) -> bool:
        return self.states.keys().isdisjoint(total.terms)

    def state(self, holder: Value, start: Value) -> Value:
        value = _stand_in(holder, holder.fact)
        self.states[value] = holder
        if can_be_term(holder) and can_be_term(start):
            self.of[value] = Linear({value: 1}, 0)
        return value

    def earlier(self, value: Value) -> Value:
        """What stands in the round for a value from before the loop."""
        if value.code in (op.CONST, op.UNDEFINED):
            return value
        if value not in self._stand_ins:
            inner = self._stand_ins[value] = _stand_in(value, value.fact)
            self.outside[inner] = value
            if can_be_term(value):
                self.of[inner] = expanded(value)
        return self._stand_ins[value]

    def result(self, each: Value, operands: Sequence[Value]) -> Linear | None:
        """Of an operation on these, if it is a sum too."""
        sums = [total for total in map(self.get, operands) if total]
        if len(sums) < len(operands) or each.secret:
            return None
        code, first, last = each.code, sums[0], sums[-1]
        if code is op.COPY:
            return first
        if code in (op.ADD, op.SUB):
            return first.plus(last, 1 if code is op.ADD else -1)
        if code is op.MUL and not (first.terms and last.terms):
            scaled, times = (first, last) if first.terms else (last, first)
            return ZERO.plus(scaled, times.offset)
        if code is op.SHL and not last.terms and 0 <= last.offset < 64:
            return ZERO.plus(first, 1 << last.offset)
        is_total = code in _TOTAL or (code in _BY_CONSTANT and not last.terms and last.offset > 0)
        if is_total and all(map(self.is_steady, sums)) and can_be_term(each):
            if code is op.SELECT and operands[0].code is not op.CONST:
                sums[0] = linear(self.before.ne(self.before.sum(first), 0), depth=0)
            value = self.before.apply(code, *map(self.before.sum, sums))
            return expanded(value) if can_be_term(value) else None
        return None

    def assume(self, condition: Value, holds: bool) -> bool:
        """Gives whether the assumption could be put in terms of sums."""
        total, code, operands = self.get(condition), condition.code, condition.arguments
        if total:
            self.not_negative.append(total.shifted(-1) if holds else ZERO.plus(total, -1))
            return True
        if not all(each.fact.within(0, 1) for each in operands) and code not in (op.LT, op.EQ):
            return False
        if code is op.COPY or (code is op.XOR and operands[1].constant == 1):
            return self.assume(operands[0], holds == (code is op.COPY))
        if code is (op.AND if holds else op.OR):
            return all(self.assume(each, holds) for each in operands)
        gap = self.gap(*operands) if code in (op.LT, op.EQ) else None
        if not gap:
            return False
        if code is op.LT:
            self.not_negative.append(ZERO.plus(gap, -1).shifted(-1) if holds else gap)
        elif holds:
            self.not_negative += gap, ZERO.plus(gap, -1)
        else:
            self.not_zero.append(gap)
        return True

    def gap(self, a: Value, c: Value) -> Linear | None:
        first, second = self.get(a), self.get(c)
        return first and second and first.plus(second, -1)


def expanded(value: Value) -> Linear:
    """A value from before the loop, as a sum of the values that it was made from."""
    total = linear(value, depth=3)
    return total if all(map(can_be_term, total.terms)) else Linear({value: 1}, 0)
