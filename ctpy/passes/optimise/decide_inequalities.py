"""Decide comparisons from the linear facts of their path, such as `i + 64 <= len(data)`.

A cheap step between intervals and Z3. It uses only facts that real branches enforce, so what it
decides also holds on a path that runs masked. What it decides becomes a copy, which
`simplify` removes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ctpy.analysis.paths import Path
from ctpy.analysis.secrecy import Control
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.linear import ZERO, Linear, difference, linear
from ctpy.ir.nodes import Block, If, Jump, Loop, Scope, Value, constant
from ctpy.passes.driver import Analysis, Unit, step

_EFFORT = 120  # steps of search for one inequality


@step(needs=Analysis.ALL)
def decide_inequalities(unit: Unit) -> None:
    _Prover(unit.control).block(unit.function.body)


class _Prover:
    def __init__(self, control: Control) -> None:
        self.control = control
        self.facts: list[Linear] = []  # each is not negative
        self.about: dict[Value, list[Linear]] = defaultdict(list)
        self.at_jumps: dict[Scope, list[list[Linear]]] = defaultdict(list)
        self.marks: dict[Scope, int] = {}
        self.path = Path()  # the intervals that the same branches give
        self.effort = 0

    def learn(self, fact: Linear) -> None:
        self.facts.append(fact)
        for value in fact.terms:
            self.about[value].append(fact)

    def forget(self, mark: int) -> None:
        while len(self.facts) > mark:
            for value in self.facts.pop().terms:
                self.about[value].pop()

    def block(self, block: Block) -> None:
        start = self.path.mark()
        for each in block:
            if isinstance(each, Value):
                if not each.vector and each.arguments and not each.arguments[0].secret:
                    self.operation(each)
            elif isinstance(each, If):
                self.branch(each)
            elif isinstance(each, Scope):
                mark = self.marks[each] = len(self.facts)
                self.block(each.body)
                self.forget(mark)
                ways = self.at_jumps[each]
                for fact in ways[0] if len(ways) == 1 else ():
                    self.learn(fact)
            elif isinstance(each, Loop):
                self.learn_steps(each)
                self.block(each.body)
            elif isinstance(each, Jump):
                facts = (
                    []
                    if each in self.control.destination
                    else self.facts[self.marks[each.target] :]
                )
                for phi, value in zip(each.target.phis, each.values, strict=True):
                    if (
                        facts
                        and not phi.secret
                        and not phi.vector
                        and value.code is not op.UNDEFINED
                    ):
                        facts += [difference(phi, value), difference(value, phi)]
                self.at_jumps[each.target].append(facts)
        self.path.undo(start)

    def branch(self, node: If) -> None:
        if node.condition.secret:
            mark = len(self.facts)
            self.block(node.body)
            self.forget(mark)
            return
        mark, narrowed = len(self.facts), self.path.mark()
        self.assume(node.condition, True)
        self.path.assume(node.condition, True, enforced=True)
        self.block(node.body)
        self.forget(mark)
        self.path.undo(narrowed)
        self.assume(node.condition, False)
        self.path.assume(node.condition, False, enforced=True)

    def learn_steps(self, loop: Loop) -> None:
        counter = linear(loop.phis[0])
        if loop.count and not loop.count.secret and loop.count.fact.lo >= 0:
            self.learn(linear(loop.count).plus(counter, -1))
        for phi, start in zip(loop.phis[1:], loop.starts[1:], strict=True):
            if phi in loop.steps and not phi.secret and start.code is not op.UNDEFINED:
                moved, step = difference(phi, start), loop.steps[phi]
                self.learn(moved.plus(counter, -step.lo))
                self.learn(ZERO.plus(counter, step.hi).plus(moved, -1))

    def operation(self, each: Value) -> None:
        a, b = each.arguments[0], each.arguments[-1]
        if each.code is op.CHECK:
            if each.raises.policy is not Policy.PROVE and each not in self.control.waiting:
                self.assume(a, True)
        elif b.secret or a.vector or each.fact.lo == each.fact.hi:
            return
        elif each.code in (op.LT, op.MIN, op.MAX):
            if self.holds(difference(b, a).shifted(-(each.code is op.LT))):
                each.become(constant(1) if each.code is op.LT else a if each.code is op.MIN else b)
            elif self.holds(difference(a, b)):
                each.become(constant(0) if each.code is op.LT else b if each.code is op.MIN else a)
            each.declared = each.fact  # intervals alone will not find it again
        elif each.code in (op.EQ, op.GUESS):
            if self.holds(difference(a, b)) and self.holds(difference(b, a)):
                each.become(constant(1) if each.code is op.EQ else b)

    def assume(self, condition: Value, holds: bool) -> None:
        if condition.secret or not condition.arguments:
            return
        a, b = condition.arguments[0], condition.arguments[-1]
        if condition.code is op.XOR and b.constant == 1:
            self.assume(a, not holds)
        elif condition.code == (op.AND if holds else op.OR) and a.fact.join(b.fact).within(0, 1):
            self.assume(a, holds)
            self.assume(b, holds)
        elif condition.code is op.LT:
            self.learn(difference(b, a).shifted(-1) if holds else difference(a, b))
        elif condition.code is op.EQ and holds:
            self.learn(difference(a, b))
            self.learn(difference(b, a))
        elif condition.code is op.EQ and b.constant == a.fact.lo:
            self.learn(difference(a, b).shifted(-1))

    def holds(self, goal: Linear) -> bool:
        self.effort = _EFFORT
        return self.search(goal, 7)

    def search(self, goal: Linear, depth: int) -> bool:
        """Whether `goal` is not negative. Each step replaces its newest value by a bound on it."""
        ends = [_worst_end(v, factor) * factor for v, factor in goal.terms.items()]
        if sum(ends) + goal.offset >= 0:
            return True
        self.effort -= 1
        if not depth or not goal.terms or self.effort < 0:
            return False
        value = max(goal.terms, key=lambda each: each.serial)
        factor = goal.terms[value]
        rest = goal.plus(Linear({value: 1}, 0), -factor)
        for fact in (*reversed(self.about[value][-6:]), *_definitions(value)):
            weight = fact.terms.get(value, 0)
            if weight * factor > 0:
                scaled = ZERO.plus(goal, abs(weight)).plus(fact, -abs(factor))
                if self.search(scaled.shifted(abs(weight) - 1), depth - 1):
                    return True
        if value.code in (op.MIN, op.MAX, op.SELECT):
            ways = value.arguments[-2:]
            if all(self.case(value, way, rest.plus(linear(way), factor), depth) for way in ways):
                return True
        end = _worst_end(value, factor)
        return type(end) is int and self.search(rest.shifted(end * factor), depth - 1)

    def case(self, value: Value, way: Value, goal: Linear, depth: int) -> bool:
        """Whether `goal` holds where `value` is `way`."""
        shared = self.path.fact(value).meet(way.fact)
        if shared.lo > shared.hi:
            return True
        mark = len(self.facts)
        if value.code is op.SELECT:
            self.assume(value.arguments[0], way is value.arguments[1])
        same = difference(way, value)
        for fact in self.about[value][-3:]:
            self.learn(fact.plus(same, fact.terms[value]))
        holds = self.search(goal, depth - 1) or any(
            self.search(ZERO.plus(fact, -1).shifted(-1), 0) for fact in self.facts[mark:]
        )
        self.forget(mark)
        return holds


def _worst_end(value: Value, factor: int) -> float:
    """The end of its range at which `value * factor` is least."""
    return value.fact.hi if factor < 0 else value.fact.lo


def _definitions(value: Value) -> Iterator[Linear]:
    """What an operation that is not linear still implies."""
    if not value.arguments or value.arguments[0].vector:
        return
    a, b, me = value.arguments[0], value.arguments[-1], Linear({value: 1}, 0)
    n = b.constant
    if (
        value.code in (op.SHR, op.DIV)
        and n is not None
        and 0 < n < (64 if value.code is op.SHR else 1 << 64)
    ):
        divisor = 1 << n if value.code is op.SHR else n
        remainder = linear(a).plus(me, -divisor)
        yield remainder
        yield ZERO.plus(remainder, -1).shifted(divisor - 1)
    elif value.code in (op.MIN, op.MAX):
        yield from (
            ZERO.plus(me.plus(linear(x), -1), 1 if value.code is op.MAX else -1) for x in (a, b)
        )
    elif value.code is op.GUESS:
        yield from (ZERO.plus(me.plus(linear(a), -1), sign) for sign in (1, -1))
    elif value.code in (op.AND, op.MOD):
        if a.fact.lo >= 0 and (value.code is op.AND or b.fact.lo > 0):
            yield linear(a).plus(me, -1)
        if value.code is op.MOD and b.fact.lo > 0:
            yield linear(b).plus(me, -1).shifted(-1)
        elif value.code is op.AND and n is not None and n < 0:
            yield me.plus(linear(a), -1).shifted(~n)
