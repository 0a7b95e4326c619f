"""Upper bounds, as formulas over values that are known beforehand.

A formula is an int, a `Value`, or a `Term` of two formulas. None is no bound.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.builder import Builder, operand
from ctpy.ir.linear import Linear, linear
from ctpy.ir.nodes import UNDEFINED, Function, Loop, Value, incoming, loops_by_phi
from ctpy.ir.op import Op


class Term(NamedTuple):
    code: Op  # ADD, MUL, MIN, MAX, or DIV by a positive int
    left: Formula
    right: Formula


Formula: TypeAlias = int | Value | Term

_NEUTRAL = {op.ADD: 0, op.MUL: 1, op.DIV: 1}
_LARGEST_FORMULA = 200
_DEEPEST = 60
_USEFUL = 1 << 40  # an interval's end below this is worth keeping beside a formula


def _weight(formula: Formula) -> int:
    return 1 + _weight(formula.left) + _weight(formula.right) if isinstance(formula, Term) else 1


def combine(code: Op, a: Formula | None, b: Formula | None) -> Formula | None:
    assert code.meaning
    if a is None or b is None:
        return (b if a is None else a) if code is op.MIN else None
    if isinstance(a, int) and code.commutes:
        a, b = b, a
    if isinstance(a, int) and isinstance(b, int):
        return code.meaning(a, b)
    if (code in (op.MIN, op.MAX) and a == b) or b == _NEUTRAL.get(code):
        return a
    if code is op.MUL and b == 0:
        return 0
    if code is op.MAX and (larger := _larger(a, b)) is not None:
        return larger
    if isinstance(a, Term) and a.code is code and code.commutes:
        if isinstance(a.right, int) and isinstance(b, int):
            return combine(code, a.left, code.meaning(a.right, b))
    if _weight(a) + _weight(b) < _LARGEST_FORMULA:
        return Term(code, a, b)
    rough: Formula = 0
    for part, times in _roughly(Term(code, a, b)).items():
        rough = Term(op.ADD, part if times == 1 else Term(op.MUL, part, times), rough)
    return rough if _weight(rough) < _LARGEST_FORMULA else None


def _roughly(formula: Formula) -> Counter[Formula]:
    """A short bound on a long formula: how many times to take each part. None is negative."""
    match formula:
        case int():
            return +Counter[Formula]({1: formula})
        case Term(op.ADD, a, b):
            return _roughly(a) + _roughly(b)
        case Term(op.MAX, a, b):
            return _roughly(a) | _roughly(b)
        case Term(op.MIN, a, _):
            return _roughly(a)
        case Term(op.MUL, a, int(n)) if n > 0:
            return Counter({part: times * n for part, times in _roughly(a).items()})
    return Counter({Term(op.MAX, formula, 0): 1})


def _split(formula: Formula) -> tuple[Formula, int]:
    """A formula as the rest of it, and the constant that it adds last."""
    match formula:
        case Term(op.ADD, rest, int(amount)):
            return rest, amount
    return formula, 0


def _larger(a: Formula, b: Formula) -> Formula | None:
    """The maximum, where `b` differs from `a`, or from one side of it, only by a constant."""
    (x, m), (y, n) = _split(a), _split(b)
    if x == y:
        return a if m >= n else b
    if isinstance(a, Term) and a.code is op.MAX:
        for kept, other in ((a.left, a.right), (a.right, a.left)):
            if (larger := _larger(other, b)) is not None:
                return Term(op.MAX, kept, larger)
    return None


def substitute(formula: Formula, leaf: Callable[[Value], Formula]) -> Formula | None:
    if isinstance(formula, Term):
        code, left, right = formula
        return combine(code, substitute(left, leaf), substitute(right, leaf))
    return leaf(formula) if isinstance(formula, Value) else formula


def emit(b: Builder, formula: Formula) -> Value:
    if isinstance(formula, Term):
        return b.apply(formula.code, emit(b, formula.left), emit(b, formula.right))
    return operand(formula)


def _slope(formula: Formula, phi: Value) -> int:
    """0 if the formula is free of `phi`; 1 if it grows no faster; otherwise more."""
    if not isinstance(formula, Term):
        return int(formula is phi)
    a, b = _slope(formula.left, phi), _slope(formula.right, phi)
    if formula.code in (op.ADD, op.MUL):
        return a + b if formula.code is op.ADD else 2 * (a + b)
    return max(a, b)


class UpperBounds:
    def __init__(self, function: Function) -> None:
        self.is_known: Callable[[Value], bool] = lambda _: False
        self.flows = incoming(function.body)
        self.loop_of = loops_by_phi(function.body)
        self._found: dict[Value, Formula | None] = {}
        self._depth = 0
        self._expanding = False  # `lower` is looking into a sum, which it does not nest

    def knowing(self, is_known: Callable[[Value], bool]) -> UpperBounds:
        self.is_known, self._found = is_known, {}
        return self

    def upper(self, value: Value) -> Formula | None:
        if value.code is op.CONST:
            return value.number
        if value not in self._found:
            self._depth += 1
            formula: Formula | None = value if self.is_known(value) else None
            if formula is None and self._depth < _DEEPEST:
                formula = self._follow(value)
            self._depth -= 1
            hi = value.fact.hi
            if hi < _USEFUL or (type(hi) is int and isinstance(formula, int)):
                formula = combine(op.MIN, formula, hi)
            self._found[value] = formula
        return self._found[value]

    def lower(self, value: Value) -> Formula | None:
        if value.code is op.COPY and self.is_known(value.arguments[0]):
            return self.lower(value.arguments[0])
        if value.code is not op.COPY and self.is_known(value):
            return value
        if value.fact.lo > -_USEFUL:
            return value.fact.lo
        # So low an end would give a capacity that no call can allocate.
        total = linear(value)
        if value in total.terms or self._expanding:
            return None
        negated = Linear({term: -factor for term, factor in total.terms.items()}, -total.offset)
        self._expanding = True
        most = self.of_sum(negated)
        self._expanding = False
        return combine(op.MUL, most, -1)

    def of_sum(self, total: Linear) -> Formula | None:
        formula: Formula | None = 0
        for value, factor in total.terms.items():
            bound = self.upper(value) if factor > 0 else self.lower(value)
            formula = combine(op.ADD, formula, combine(op.MUL, bound, factor))
        return combine(op.ADD, formula, total.offset)

    def rounds(self, loop: Loop) -> Formula | None:
        formula = combine(op.MAX, self.upper(loop.count), 0) if loop.count else None
        if loop.pace and not loop.count:
            room = self.of_sum(Linear(loop.pace.terms, loop.pace.offset + loop.pace.step))
            formula = combine(op.MAX, combine(op.DIV, room, loop.pace.step), 1)
        if loop.rounds is not None and loop.rounds < _USEFUL:
            return loop.rounds if loop.limited else combine(op.MIN, formula, loop.rounds)
        return formula

    def _follow(self, value: Value) -> Formula | None:
        total, code, arguments = linear(value), value.code, value.arguments
        if value not in total.terms:
            return self.of_sum(total)
        if value in self.loop_of:
            return self._grown(value, self.loop_of[value])
        if code in (op.PHI, op.SELECT, op.MAX, op.MIN):
            ways = [way for way in self.flows.get(value) or arguments[-2:] if way is not UNDEFINED]
            formula = self.upper(ways[0]) if ways else None
            for way in ways[1:]:
                formula = combine(op.MIN if code is op.MIN else op.MAX, formula, self.upper(way))
            return formula
        if not arguments or arguments[0].vector:
            return None
        facts = value.facts_of_operands()
        a, n, positive = arguments[0], arguments[-1].constant, all(f.lo >= 0 for f in facts)
        if code in (op.GUESS, op.FIT) or (code in (op.AND, op.ABS) and facts[0].lo >= 0):
            return (
                self.upper(a)
                if code is not op.FIT
                else combine(op.MAX, self.upper(a), value.attribute_as(Bounds).lo)
            )
        if (
            code in (op.SHR, op.DIV)
            and n is not None
            and 0 < n < (63 if code is op.SHR else _USEFUL)
        ):
            return combine(op.DIV, self.upper(a), 1 << n if code is op.SHR else n)
        if (code in (op.SHR, op.DIV) and positive) or (code is op.CLASSIFY and a.constant is None):
            return self.upper(a)
        if code is op.MOD and facts[1].lo >= 0:
            return combine(op.ADD, self.upper(arguments[1]), -1)
        if code in (op.MUL, op.SQUARE) and positive:
            return combine(op.MUL, self.upper(a), self.upper(arguments[-1]))
        return None

    def _grown(self, phi: Value, loop: Loop) -> Formula | None:
        start, after = self.flows[phi]
        first = 0 if start is UNDEFINED else self.upper(start)
        if phi is loop.phis[0]:
            return self.rounds(loop)
        outer, self._found = self._found, self._found | {phi: phi}
        step = 0 if after is UNDEFINED else self.upper(after)
        self._found = outer
        if step is None or (slope := _slope(step, phi)) > 1:
            return None
        if not slope:
            return combine(op.MAX, first, step)
        growth = combine(op.MAX, substitute(step, lambda leaf: 0 if leaf is phi else leaf), 0)
        total = 0 if growth == 0 else combine(op.MUL, growth, self.rounds(loop))
        return combine(op.ADD, combine(op.MAX, first, 0), total)
