"""Fold what the ranges have decided: constants, needless masks, branches and checks."""

from __future__ import annotations

from collections import defaultdict

from ctpy.analysis.ranges import Decisions
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.builder import Builder
from ctpy.ir.linear import linear
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Stop,
    Value,
    constant,
    ends,
    walk,
)
from ctpy.passes.driver import Analysis, Unit, step


@step(needs=Analysis.ALL, spoils=Analysis.ALL)
def simplify(unit: Unit) -> None:
    (end,) = unit.function.body
    assert isinstance(end, Scope)
    soft = {jump.target for jump in unit.control.destination if isinstance(jump, Jump)}
    before, simplifier = list(walk(end.body)), _Simplifier(unit.decisions, soft)
    simplifier.block(end.body, end.body)
    changed = unit.decisions or simplifier.replaced or before != list(walk(end.body))
    if not changed and not any(map(_may_tighten, before)):
        unit.keep_analyses()


def _may_tighten(each: Statement) -> bool:
    """Whether a second analysis may find more than the first: in a loop, a list or a new copy."""
    if isinstance(each, Value):
        return each.code in (op.ALLOCATE, op.COPY)
    return isinstance(each, Loop)


def _unchanged_operand(each: Value) -> Value | None:
    """The operand that an operation gives back as it is, on its path."""
    facts, arguments = each.operand_facts, each.arguments
    if each.code is op.COPY:
        return arguments[0] if arguments[0].fact.within(*each.declared[:2]) else None
    if not facts or len(facts) != len(arguments):
        return None
    a, b = facts[0], facts[-1]
    match each.code:
        case op.SELECT if a.lo == a.hi:
            return arguments[1 if a.lo else 2]
        case op.MIN | op.MAX if a.hi <= b.lo or b.hi <= a.lo:
            lesser, greater = arguments if a.hi <= b.lo else reversed(arguments)
            return greater if each.code is op.MAX else lesser
        case op.AND:
            same = b.lo == b.hi and not a.mask & ~b.lo
        case op.MOD:
            same = a.lo >= 0 and a.hi < b.lo
        case op.ABS:
            same = a.lo >= 0
        case op.SIGNED:
            same = a.within(-1 << each.number - 1, (1 << each.number - 1) - 1)
        case op.FIT:
            same = a.within(*each.attribute_as(Bounds))
        case _:
            same = False
    return arguments[0] if same else None


class _Simplifier:
    def __init__(self, decisions: Decisions, soft: set[Scope]) -> None:
        """Masked code may get to the end of a `soft` scope without having passed any jump to it."""
        self.decisions, self.soft = decisions, soft
        self.b = Builder([])
        self.replaced: dict[Value, Value] = {}
        self.jumps: dict[Scope, list[Jump]] = defaultdict(list)
        self.order: dict[Value, int] = {}

    def values(self, values: list[Value]) -> list[Value]:
        return [self.replaced.get(value, value) for value in values]

    def block(self, source: Block, into: Block) -> None:
        statements = source[:]
        into.clear()
        with self.b.inside(into):
            self.statements(statements)

    def statements(self, statements: Block) -> None:
        block = self.b.block
        for each in statements:
            if isinstance(each, Value):
                self.operation(each)
                self.order.setdefault(self.replaced.get(each, each), len(self.order))
            elif isinstance(each, If):
                (each.condition,) = self.values([each.condition])
                taken = self.decisions.get(each, each.condition.constant)
                if taken:
                    self.statements(each.body)
                elif taken is None:
                    self.block(each.body, each.body)
                    block.append(each)
            elif isinstance(each, Scope):
                self.scope(each)
            elif isinstance(each, Loop):
                self.loop(each)
            else:
                if isinstance(each, Jump):
                    each.values = self.values(each.values)
                    self.jumps[each.target].append(each)
                block.append(each)
            if ends(block):
                return

    def operation(self, each: Value) -> None:
        b, code = self.b, each.code
        same = None if each.vector else _unchanged_operand(each)
        arguments = tuple(map(self.replaced.get, each.arguments, each.arguments))
        changed, each.arguments = arguments != each.arguments, arguments
        if code is op.CHECK:
            passes = self.decisions.get(each, arguments[0].constant)
            if not passes:
                b.block.append(each)
            if passes is not None and not passes:
                each.arguments = (constant(0), *arguments[1:])
                b.block.append(Stop())
        elif same:
            self.replaced[each] = self.replaced.get(same, same)
        elif not each.vector and each.fact.lo == each.fact.hi and code not in (op.RELEASE, op.CALL):
            self.replaced[each] = constant(each.fact.lo)
        elif code is op.GUESS and arguments[0] is arguments[1]:
            self.replaced[each] = arguments[0]
        elif changed and code.meaning and code is not op.COPY:
            b.position = each.position
            result = self.replaced[each] = b.apply(code, *arguments, attribute=each.attribute)
            if result.serial and not result.name:
                result.name = each.name
        else:
            b.block.append(each)

    def constant_phis(self, phis: list[Value]) -> None:
        for phi in phis:
            if not phi.vector and phi.fact.lo == phi.fact.hi:
                self.replaced[phi] = constant(phi.fact.lo)

    def scope(self, scope: Scope) -> None:
        start = len(self.order)
        self.block(scope.body, scope.body)
        last, block = scope.body[-1], self.b.block
        if not self.jumps[scope]:
            block += scope.body
        elif len(self.jumps[scope]) == 1 and isinstance(last, Jump) and last.target is scope:
            block += scope.body[:-1]
            for phi, value in zip(scope.phis, last.values, strict=True):
                self.replaced[phi] = self.filler(phi) if value is UNDEFINED else value
        else:
            self.constant_phis(scope.phis)
            block.append(scope)
            for index, phi in enumerate(scope.phis):
                if phi not in self.replaced and not phi.vector:
                    ways = [jump.values[index] for jump in self.jumps[scope]]
                    self.same_sum(phi, ways, start, scope in self.soft)
                self.order.setdefault(self.replaced.get(phi, phi), len(self.order))

    def same_sum(self, phi: Value, ways: list[Value], start: int, is_soft: bool) -> None:
        """Where every path adds the same, as in `i += 1`, the path taken makes no difference."""
        first, *rest = map(linear, ways)
        outside = all(self.order.get(term, start) < start for term in first.terms)
        if outside and all(other == first for other in rest):
            self.b.position = phi.position
            total = self.b.sum(first)
            # A public range holds in masked code too, where no jump's condition narrows the sum.
            if phi.secret or not is_soft or total.fact.join(phi.fact) == phi.fact:
                self.replaced[phi] = total

    def filler(self, phi: Value) -> Value:
        return self.b.splat(phi.vector, 0) if phi.vector else constant(phi.fact.lo)

    def loop(self, loop: Loop) -> None:
        loop.starts = self.values(loop.starts)
        loop.count = self.replaced.get(loop.count, loop.count) if loop.count else None
        self.constant_phis(loop.phis[1:])
        for phi in loop.phis:
            self.order[phi] = len(self.order)
        self.block(loop.body, loop.body)
        loop.nexts = list(loop.phis) if ends(loop.body) else self.values(loop.nexts)
        self.b.block.append(loop)
