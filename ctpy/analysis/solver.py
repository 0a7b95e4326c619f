"""Asks Z3 whether a condition holds on a path.

Integers are signed bit-vectors wide enough for their ranges, so the encoding is exact. A question
starts with the nearest definitions and takes in more only if it must; what is left out is unknown
but for its range. A loop's phis are known by their steps and, if that is not enough, by the round
before and by the direction in which they move. Z3 gets a fixed amount of work, never a clock, and
no answer is no proof.
"""

from __future__ import annotations

import enum
import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ctpy import interrupts
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.buffers import Storage
from ctpy.ir.nodes import UNDEFINED, Block, Function, If, Jump, Loop, Scope, Statement, Value, ends
from ctpy.language.types import bits_for

_STAGES = (24, 200, 2500)  # definitions taken in
_RESOURCES = 3_000_000
_WIDEST_PRODUCT = 160
_MOST_PHIS = 8  # of a loop, whose direction is looked for
_FOLLOWED = {each for each in op.TABLE if each.meaning} | {op.GUESS, op.RELEASE, op.CLASSIFY}
_FOLLOWED -= {op.ROTL, op.BSWAP, op.BIT_COUNT, op.INVERSE, op.MONTGOMERY}


class Step(NamedTuple):
    """A path, latest step first: a condition that holds, or a scope or loop that was entered."""

    what: Value | Scope | Loop
    holds: bool
    before: Step | None

    def steps(self, until: Step | None = None) -> Iterator[Step]:
        step: Step | None = self
        while step is not None and step is not until:
            yield step
            step = step.before


class Relation(enum.Enum):
    EQUAL = enum.auto()
    AT_MOST = enum.auto()


class Guess(NamedTuple):
    """What Z3 gives an input, or a load from a parameter, so that a claim fails."""

    value: Value
    number: int
    offset: int | None = None  # of a load, if the question decides it


class Outcome(NamedTuple):
    proved: bool
    guesses: tuple[Guess, ...] = ()
    complete: bool = False  # no definition was left out


class _Claim(NamedTuple):
    """That `a` and `b` are so related at the end of a path."""

    path: Step | None
    a: Value
    relation: Relation
    b: Value


def _without_scopes(path: Step | None) -> Step | None:
    steps = list(itertools.islice(path.steps(), _STAGES[0])) if path else []
    kept = [each for each in steps if not isinstance(each.what, Scope)]
    if len(kept) == len(steps):
        return path
    direct = None
    for what, holds, _ in reversed(kept):
        direct = Step(what, holds, direct)
    return direct


class Solver:
    def __init__(self, function: Function) -> None:
        self.paths: dict[Statement, Step | None] = {}
        self.jumps: dict[Scope, list[Jump]] = defaultdict(list)
        # Passes rewrite blocks while they ask, so all that is needed of them is recorded first.
        self.round_ends: dict[Loop, Step | None] = {}  # of loops that can go round again
        self.defined: list[Value] = []
        self.spans: dict[Loop, slice] = {}  # of `defined`
        self._directions: dict[Loop, list[tuple[Value, Value]]] = {}
        self._record(function.body, None)

    def _record(self, block: Block, path: Step | None) -> Step | None:
        for each in block:
            self.paths[each], first = path, len(self.defined)
            self.defined += [each] if isinstance(each, Value) else getattr(each, "phis", ())
            if isinstance(each, Value):
                if each.code is op.CHECK and each.raises.policy is not Policy.PROVE:
                    path = Step(each.arguments[0], True, path)
            elif isinstance(each, If):
                self._record(each.body, Step(each.condition, True, path))
                path = Step(each.condition, False, path)
            elif isinstance(each, Scope):
                self._record(each.body, path)
                path = Step(each, True, path)
            elif isinstance(each, Loop):
                end = self._record(each.body, Step(each, True, path))
                self.spans[each] = slice(first, len(self.defined))
                if not ends(each.body):
                    self.round_ends[each] = end
            elif isinstance(each, Jump):
                self.jumps[each.target].append(each)
        return path

    def conditions(self, statement: Statement) -> Iterator[Value]:
        path = self.paths[statement]
        return (
            step.what for step in (path.steps() if path else ()) if isinstance(step.what, Value)
        )

    def prove(
        self, statement: Statement, a: Value, relation: Relation, b: Value, hard: bool = True
    ) -> Outcome:
        """Whether `a` and `b` are so related wherever `statement` runs."""
        claim, outcome = _Claim(self.paths[statement], a, relation, b), Outcome(False)
        # The ways through the scopes that came before are costly to state, and seldom matter.
        if (direct := _without_scopes(claim.path)) is not claim.path:
            answer = self._ask(claim._replace(path=direct), _STAGES[0])
            if answer and answer.proved:
                return answer
        for budget in _STAGES if hard else _STAGES[:1]:
            if (answer := self._ask(claim, budget)) is None and hard:
                # Products are what makes it hard, and may not matter.
                answer = self._ask(claim, budget, widest_product=0)
            if answer is None and budget <= _STAGES[1]:
                return outcome  # induction would only add to what is too hard already
            if answer is None:
                break
            if answer.proved:
                return answer
            outcome = answer
            if answer.complete:
                break
        if hard and self.round_ends:
            answer = self._ask(claim, _STAGES[1], by_induction=True)
            if answer and answer.proved:
                return answer
        return outcome

    def _ask(
        self,
        claim: _Claim,
        budget: int,
        by_induction: bool = False,
        widest_product: int = _WIDEST_PRODUCT,
    ) -> Outcome | None:
        """All of Z3's objects are made and dropped in here."""
        with interrupts.held_back():
            return _Question(self, budget, by_induction, widest_product).ask(claim)

    def directions(self, loop: Loop) -> list[tuple[Value, Value]]:
        """Pairs (a, b) of a phi and its start with a <= b, as no round moves it back."""
        if loop not in self._directions:
            found = self._directions[loop] = []
            moving = list(zip(loop.phis, loop.starts, loop.nexts, strict=True))[1:]
            for phi, start, after in moving[:_MOST_PHIS]:
                if phi in loop.steps or not all(map(_usable, (phi, start, after))):
                    continue
                for low, high, pair in ((after, phi, (phi, start)), (phi, after, (start, phi))):
                    claim = _Claim(self.round_ends[loop], low, Relation.AT_MOST, high)
                    answer = self._ask(claim, _STAGES[1])
                    found += [pair] if answer and answer.proved else []
        return self._directions[loop]


class _Question:
    def __init__(
        self,
        solver: Solver,
        budget: int,
        by_induction: bool = False,
        widest_product: int = _WIDEST_PRODUCT,
        context: Any = None,
    ) -> None:
        import z3

        self.z3, self.context = z3, context or z3.Context()
        self.solver, self.budget, self.by_induction = solver, budget, by_induction
        self.terms: dict[Value, Any] = {}
        self.pending: deque[Value] = deque()
        self.unknown: list[Value] = []
        self.complete, self.widest_product = True, widest_product
        self.steps_left = budget

    def ask(self, claim: _Claim) -> Outcome | None:
        z3, (path, a, relation, b) = self.z3, claim
        if not a.fact.bounded or not b.fact.bounded:
            return None
        left, right = self.widened([a, b])
        facts = [left != right if relation is Relation.EQUAL else left > right]
        facts += self.define(self.budget // 2)
        facts.append(self.path(path, None))
        facts += self.settle()
        solver = z3.SolverFor("QF_BV", ctx=self.context)
        solver.set(rlimit=_RESOURCES, ctrl_c=False)
        solver.add(*facts)
        answer = solver.check()
        if answer != z3.sat:
            return Outcome(True) if answer == z3.unsat else None
        return Outcome(False, tuple(self.guesses(solver.model())), self.complete)

    def guesses(self, model: Any) -> Iterator[Guess]:
        def number(value: Value) -> int:
            return int(model.eval(self.terms[value], True).as_signed_long())

        for value in sorted((*self.unknown, *self.pending), key=lambda each: each.serial):
            if value.code is op.INPUT:
                yield Guess(value, number(value))
            elif value.code is op.LOAD and value.buffer.kind is Storage.PARAMETER:
                offset = value.arguments[0]
                known = number(offset) if offset in self.terms else offset.constant
                yield Guess(value, number(value), known)

    def settle(self) -> Iterator[Any]:
        """Definitions, while the budget lasts, and the ranges of the rest."""
        yield from self.define(self.budget)
        self.complete &= not self.pending
        for value in (*self.unknown, *self.pending):
            term, fact = self.terms[value], value.fact
            yield from (term >= fact.lo, term <= fact.hi)
            yield term & (~fact.mask % (1 << term.size())) == 0

    def term(self, value: Value) -> Any:
        if value not in self.terms:
            width = bits_for(min(value.fact.lo, -1), value.fact.hi)
            if value.code is op.CONST:
                return self.z3.BitVecVal(value.attribute, width, self.context)
            self.terms[value] = self.z3.FreshConst(self.z3.BitVecSort(width, self.context))
            self.pending.append(value)
        return self.terms[value]

    def widened(self, values: list[Value] | tuple[Value, ...], least: int = 0) -> list[Any]:
        return self.extended([self.term(value) for value in values], least)

    def extended(self, terms: list[Any], least: int = 0) -> list[Any]:
        width = max(least, *(term.size() for term in terms))
        return [self.z3.SignExt(width - term.size(), term) for term in terms]

    def path(self, path: Step | None, until: Step | None) -> Any:
        z3, facts = self.z3, []
        for what, holds, before in path.steps(until) if path else ():
            self.steps_left -= 1
            if self.steps_left < 0:
                self.complete = False
                break
            if isinstance(what, Value):
                facts.append(
                    self.term(what) == int(holds)
                    if what.fact.hi
                    else z3.BoolVal(not holds, self.context)
                )
            elif isinstance(what, Loop):
                facts += self.invariants(what)
                if self.by_induction and what in self.solver.round_ends:
                    facts += self.history(what)
            else:
                ways = [
                    z3.And(self.path(self.solver.paths[jump], before), *self.passed(jump))
                    for jump in self.solver.jumps[what]
                ]
                facts.append(z3.Or(*ways, self.context))
        return z3.And(*facts, self.context)

    def passed(self, jump: Jump) -> Iterator[Any]:
        for phi, value in zip(jump.target.phis, jump.values, strict=True):
            if value is not UNDEFINED and _usable(phi) and _usable(value):
                left, right = self.widened([phi, value])
                yield left == right

    def invariants(self, loop: Loop) -> Iterator[Any]:
        for phi, start in zip(loop.phis[1:], loop.starts[1:], strict=True):
            step = loop.steps.get(phi)
            if step and _usable(phi) and _usable(start):
                width = max(loop.phis[0].fact.bits + step.bits, phi.fact.bits, start.fact.bits) + 4
                now, first, rounds = self.widened([phi, start, loop.phis[0]], width)
                yield self.z3.And(now - first >= rounds * step.lo, now - first <= rounds * step.hi)

    def history(self, loop: Loop) -> Iterator[Any]:
        """Either this is the first round, or the phis are what the round before left."""
        z3, earlier = self.z3, _EarlierRound(self, loop)
        first, later = (
            list[Any](),
            [earlier.path(self.solver.round_ends[loop], self.solver.paths[loop])],
        )
        for phi, start, after in zip(loop.phis, loop.starts, loop.nexts, strict=True):
            for facts, question, value in ((first, self, start), (later, earlier, after)):
                if _usable(phi) and _usable(value):
                    left, right = self.extended([self.term(phi), question.term(value)])
                    facts.append(left == right)
        later += earlier.settle()
        yield z3.Or(z3.And(*first, self.context), z3.And(*later, self.context))
        for pair in self.solver.directions(loop):
            low, high = self.widened(pair)
            yield low <= high

    def define(self, count: int) -> Iterator[Any]:
        while self.pending and count:
            value = self.pending.popleft()
            operands = value.arguments[:1] if value.code is op.GUESS else value.arguments
            if value.code not in _FOLLOWED or not all(map(_usable, operands)):
                self.unknown.append(value)
                continue
            width = max(each.fact.bits for each in (value, *operands)) + 2
            if value.code in (op.MUL, op.SQUARE, op.DIV, op.MOD) and width > self.widest_product:
                self.unknown.append(value)
                continue
            count -= 1
            width = max(width, value.number + 1 if value.code is op.SIGNED else 0)
            result = self.operation(value, *self.widened(operands, width))
            yield self.terms[value] == self.z3.Extract(self.terms[value].size() - 1, 0, result)

    def operation(self, value: Value, a: Any, b: Any = None, c: Any = None) -> Any:
        z3, code = self.z3, value.code
        one, zero = (z3.BitVecVal(n, a.size(), self.context) for n in (1, 0))
        match code:
            case op.LT | op.EQ:
                return z3.If(a < b if code is op.LT else a == b, one, zero)
            case op.MIN | op.MAX:
                return z3.If(a < b, *((a, b) if code is op.MIN else (b, a)))
            case op.ABS:
                return z3.If(a < 0, -a, a)
            case op.SELECT:
                return z3.If(a != 0, b, c)
            case op.DIV:
                return (a - a % b) / b
            case op.MOD | op.SHL | op.SHR:
                return a % b if code is op.MOD else a << b if code is op.SHL else a >> b
            case op.SIGNED:
                return z3.SignExt(a.size() - value.number, z3.Extract(value.number - 1, 0, a))
            case op.BIT_LENGTH:
                return z3.Sum([z3.If(a >> i != 0, one, zero) for i in range(a.size())])
            case op.COPY | op.GUESS | op.RELEASE | op.CLASSIFY | op.FIT:
                return a
        assert code.meaning
        return code.meaning(*(each for each in (a, b, c) if each is not None))


class _EarlierRound(_Question):
    """A second copy of all that a loop defines. It shares the rest with `later`."""

    def __init__(self, later: _Question, loop: Loop) -> None:
        super().__init__(later.solver, later.budget, context=later.context)
        self.later, self.own = later, set(later.solver.defined[later.solver.spans[loop]])

    def term(self, value: Value) -> Any:
        return super().term(value) if value in self.own else self.later.term(value)


def _usable(value: Value) -> bool:
    return not value.vector and value.fact.bounded
