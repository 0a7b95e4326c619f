"""Infer the range of every integer, and a bound on the rounds of each loop.

Takes labelled IR, and sets `.fact` and `.operand_facts`. A loop is iterated to a fixed point with
widening; counters are then bounded by rounds times step, and what is still unbounded by running
the loop's rounds one by one. Lists in memory have one range for all their items. A fact may be
unbounded: whether that matters is for `widths` to say.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from typing import NamedTuple

from ctpy.analysis.induction import MOST_ROUNDS, Drift, Drifts, find_pace
from ctpy.analysis.list_ranges import Lists
from ctpy.analysis.paths import Path
from ctpy.analysis.secrecy import Control
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.buffers import Buffer
from ctpy.ir.facts import ANYTHING, INFINITY, Fact, between, exactly
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Value,
    incoming,
    loops_by_phi,
    operations,
    walk,
)
from ctpy.ir.transfer import transfer
from ctpy.limits import limit

Decisions = dict[Statement, bool]  # branches and checks whose condition is the same on every call

_JOINS, _THRESHOLDS = 2, 6  # tries of a fixed point before rounding up, and before giving up
_SIMULATION = 400_000  # operations that may be visited to run one loop's rounds
_LONGEST_SIMULATION = 17_000


class _Arrival(NamedTuple):
    facts: list[Fact | None]
    narrowed: dict[Value, Fact]


class _Shape(NamedTuple):
    """What is in a loop."""

    defined: set[Value]
    free: list[Value]
    exits: list[Jump]
    lists: list[Buffer]  # whose items may decide its course or its phis


def infer_ranges(function: Function, control: Control) -> Decisions:
    return _Analysis(function, control).run()


def _widened(old: Fact, new: Fact, attempt: int, landmarks: list[int]) -> Fact:
    """Round up: first to a power of two, then to what the code compares with, then to no bound."""
    joined = old.join(new)
    if attempt < _JOINS or joined == old:
        return joined
    top = 1 << joined.bits if attempt < _THRESHOLDS and joined.bounded else INFINITY
    near = landmarks if _JOINS < attempt < _THRESHOLDS else []
    below = max((x for x in (*near, 0, -1) if x <= new.lo), default=-top)
    above = min((x for x in near if x >= new.hi), default=top - 1)
    lo, hi = old.lo if new.lo >= old.lo else below, old.hi if new.hi <= old.hi else above
    return between(lo, hi, -(joined.mask & -joined.mask) if attempt <= 2 * _THRESHOLDS else -1)


class _Analysis:
    def __init__(self, function: Function, control: Control) -> None:
        self.function, self.control = function, control
        self.path = Path()
        self.decisions: Decisions = {}
        self.flows = incoming(function.body)
        self.loop_of = loops_by_phi(function.body)
        self.soft = {jump.target for jump in control.destination if isinstance(jump, Jump)}
        self.marks: dict[Scope, int] = {}
        self.arrivals: dict[Scope, dict[Jump, _Arrival]] = defaultdict(dict)
        self.shapes: dict[Loop, _Shape] = {}
        self.solved: dict[Loop, tuple[object, list[Fact]]] = {}
        self.committed: dict[Loop, list[Fact] | None] = {}  # its phis, at its `round`
        self.work = 0
        self.earlier = function.inferred
        self.loops: list[Loop] = []
        self.lists = Lists(function, self.flows, self.loop_of)

    def run(self) -> Decisions:
        attempts: Counter[Buffer] = Counter()
        lists, contents = self.lists, self.lists.contents
        while True:
            stored = self.whole_function()
            stored = {b: _within(fact, self.ceiling(b)) for b, fact in stored.items()}
            grown = {
                b: f for b, f in stored.items() if f.join(contents.get(b, f)) != contents.get(b)
            }
            if not grown:
                break
            landmarks = self.landmarks(self.function.body)
            for buffer, fact in grown.items():
                old = contents.get(buffer, fact)
                wider = _widened(old, fact, attempts[buffer] - 1, landmarks)
                contents[buffer] = _within(wider, self.ceiling(buffer))
                attempts[buffer] += 1
        for step in range(len(stored) + 2):
            if step > 1 and all(fact.bounded for fact in contents.values()):
                break
            tighter = {b: contents[b].meet(f).meet(lists.drifted(b)) for b, f in stored.items()}
            if all(fact == contents[buffer] for buffer, fact in tighter.items()):
                break
            contents |= tighter
            stored = self.whole_function()
        for buffer in lists.groups:
            buffer.contents = lists.items(buffer)
        for loop in self.shapes:
            loop.derived = None if loop.limited else loop.rounds
        self.function.inferred = {}
        # A range that rests on max_iterations must not be what shows that a loop keeps to it.
        if not any(loop.limited for loop in self.shapes):
            phis = (phi for loop in self.shapes for phi in loop.phis)
            self.function.inferred |= {phi: (phi.fact, phi.secret) for phi in phis}
            self.function.inferred |= {b: (lists.items(b), b.secret) for b in lists.groups}
        return self.decisions

    def landmarks(self, block: Block) -> list[int]:
        tests = (each for each in operations(block) if each.code is op.LT and not each.vector)
        ends = {
            end for each in tests for x in each.arguments if x.fact.bounded for end in x.fact[:2]
        }
        return sorted(ends | {end - 1 for end in ends})

    def whole_function(self) -> dict[Buffer, Fact]:
        self.lists.forget_stores()
        self.block(self.function.body)
        self.path.undo(0)
        return self.lists.stored()

    def block(self, block: Block) -> bool:
        """Whether control may fall out of it."""
        fact_of = self.path.fact
        self.work += len(block)
        for each in block:
            if isinstance(each, Value):
                facts = each.operand_facts = [*map(fact_of, each.arguments)]
                if not each.vector and not self.operation(each, facts):
                    return False
            elif isinstance(each, If):
                if not self.branch(each):
                    return False
            elif isinstance(each, Scope):
                if not self.scope(each):
                    return False
            else:
                if isinstance(each, Loop):
                    self.loop(each)
                elif isinstance(each, Jump):
                    passed = [None if v is UNDEFINED else fact_of(v) for v in each.values]
                    narrowed = self.path.since(self.marks[each.target])
                    self.arrivals[each.target][each] = _Arrival(passed, narrowed)
                return False
        return True

    def operation(self, each: Value, facts: list[Fact]) -> bool:
        code = each.code
        if code is op.CHECK:
            enforced = each.raises.policy is Policy.ARGUMENT or not (
                each.arguments[0].secret or each in self.control.waiting
            )
            if each.raises.policy is Policy.PROVE:
                enforced = False
            mark = self.path.mark()
            may_fail = self.path.assume(each.arguments[0], False, enforced)
            self.path.undo(mark)
            return self.decide(each, each.arguments[0], True, enforced, may_fail)
        if code is op.ROUND:
            loop = each.loop
            self.committed[loop] = [self.path.fact(phi) for phi in loop.phis]
            if loop.rounds is not None:
                counter = self.path.fact(loop.phis[0]).meet(between(0, loop.rounds - 1))
                self.path.set(loop.phis[0], counter if counter.lo <= counter.hi else exactly(0))
        elif code is op.ALLOCATE:
            self.lists.around[each.buffer] = self.loops[:]
        elif code in (op.STORE, op.FILL) and each.buffer.elastic:
            self.lists.note_store(each, facts[1] if code is op.STORE else exactly(0), self.loops)
        elif code is op.LOAD:
            buffer = each.buffer
            fact = self.lists.items(buffer) if buffer.elastic else ANYTHING
            each.fact = _within(fact, each.declared)
        elif code is op.SELECT:
            condition, *arms = each.arguments
            ways = [
                self.path.under(condition, holds, arm)
                for holds, arm in zip((True, False), arms, strict=True)
            ]
            each.fact = functools.reduce(Fact.join, [way for way in ways if way] or facts[1:])
        elif code is op.AND and (lowest := _cleared_bit(each, facts)):
            each.fact = between(0, max(facts[0].hi, facts[1].hi), -2 * lowest)
        elif result := transfer(code, each.attribute, facts):
            each.fact = _within(result, each.declared) if code is op.COPY else result
        return True

    def decide(
        self, statement: Statement, condition: Value, holds: bool, enforced: bool, other: bool
    ) -> bool:
        """Go on where `condition` is `holds`. Record it unless the `other` way is possible too."""
        possible = self.path.assume(condition, holds, enforced)
        self.decisions.pop(statement, None)
        if not possible or not other:
            self.decisions[statement] = holds == possible
        return possible

    def branch(self, node: If) -> bool:
        enforced, mark = not node.condition.secret, self.path.mark()
        if taken := self.path.assume(node.condition, True, enforced):
            self.block(node.body)
        self.path.undo(mark)
        return self.decide(node, node.condition, False, enforced, taken)

    def scope(self, scope: Scope) -> bool:
        mark = self.marks[scope] = self.path.mark()
        arrivals = self.arrivals[scope] = {}
        self.block(scope.body)
        self.path.undo(mark)
        if not arrivals:
            return False
        for index, phi in enumerate(scope.phis):
            facts = [fact for arrival in arrivals.values() if (fact := arrival.facts[index])]
            if not phi.vector:
                phi.fact = functools.reduce(Fact.join, facts or [exactly(0)])
        first, *rest = (arrival.narrowed for arrival in arrivals.values())
        for value, fact in first.items():
            if all(value in other for other in rest) and (value.secret or scope not in self.soft):
                self.path.set(value, functools.reduce(Fact.join, (o[value] for o in rest), fact))
        return True

    # Loops

    def shape(self, loop: Loop) -> _Shape:
        if loop not in self.shapes:
            defined, used, scopes, jumps = set(loop.phis), list(loop.nexts), set(), []
            for each in walk(loop.body):
                if isinstance(each, Value):
                    defined.add(each)
                    used += each.arguments
                elif isinstance(each, Scope | Loop):
                    defined.update(each.phis)
                    scopes.add(each)
                    used += each.starts + each.nexts if isinstance(each, Loop) else ()
                elif isinstance(each, Jump):
                    jumps.append(each)
                    used += each.values
                elif isinstance(each, If):
                    used.append(each.condition)
            free = [v for v in dict.fromkeys(used) if v not in defined and v.code is not op.CONST]
            exits = [jump for jump in jumps if jump.target not in scopes]
            loaded = {each.buffer for each in _deciding(loop, defined) if each.code is op.LOAD}
            lists = [buffer for buffer in loaded if buffer.elastic]
            self.shapes[loop] = _Shape(defined, free, exits, lists)
        return self.shapes[loop]

    def round(self, loop: Loop, facts: list[Fact]) -> list[Fact] | None:
        """Run the body once from `facts`. Gives the phis' next facts, if there is a next round."""
        for jump in self.shape(loop).exits:
            self.arrivals[jump.target].pop(jump, None)
        for phi, fact in zip(loop.phis, facts, strict=True):
            phi.fact = fact
        mark, self.committed[loop] = self.path.mark(), None
        self.loops.append(loop)
        after = self.passed(loop, loop.nexts, facts) if self.block(loop.body) else None
        self.loops.pop()
        self.path.undo(mark)
        return after

    def passed(self, loop: Loop, values: list[Value], otherwise: list[Fact]) -> list[Fact]:
        return [
            fallback if v is UNDEFINED else _within(self.path.fact(v), phi.declared)
            for phi, v, fallback in zip(loop.phis, values, otherwise, strict=True)
        ]

    def loop(self, loop: Loop) -> None:
        starts = self.passed(
            loop, loop.starts, [_within(exactly(0), p.declared) for p in loop.phis]
        )
        count = self.path.fact(loop.count) if loop.count else None
        _, free, _, lists = self.shape(loop)
        inputs = starts, count, [*map(self.path.fact, free), *map(self.lists.items, lists)]
        if loop in self.solved and self.solved[loop][0] == inputs:
            self.round(loop, self.solved[loop][1])
            return
        known = [min(max(count.hi, 0), MOST_ROUNDS) if count else None, loop.derived]
        loop.rounds, loop.limited = min((n for n in known if n is not None), default=None), False
        facts = self.counters(loop, starts, self.fixed_point(loop, starts))
        unbounded = not all(f.bounded or p.vector for p, f in zip(loop.phis, facts, strict=True))
        ends_by_itself = (loop.count and not loop.count.secret) or (
            loop.pace and not loop.pace.secret
        )
        wanted = loop.needs_bound and not ends_by_itself
        too_long = loop.rounds is None or loop.rounds > limit("derived loop bound")
        if unbounded or (wanted and too_long and not loop.count):
            facts = self.simulate(loop, starts, facts)
            too_long = loop.rounds is None or loop.rounds > limit("derived loop bound")
        if wanted and too_long and isinstance(loop.max_iterations, int):
            loop.rounds, loop.limited = loop.max_iterations, True
            facts = self.counters(loop, starts, facts)
            facts = self.simulate(loop, starts, facts) if unbounded else facts
        self.solved[loop] = inputs, facts

    def fixed_point(self, loop: Loop, starts: list[Fact]) -> list[Fact]:
        most = MOST_ROUNDS if loop.rounds is None else loop.rounds
        facts = [_within(between(0, most), loop.phis[0].declared), *starts[1:]]
        landmarks: list[int] = []
        # For each phi, since a change may take many rounds to get to it. Counters skip ahead.
        attempts = [
            _THRESHOLDS if split_constant(v)[0] is p else 0
            for p, v in zip(loop.phis, loop.nexts, strict=True)
        ]
        while after := self.round(loop, facts):
            landmarks = landmarks or (self.landmarks(loop.body) if _JOINS + 1 in attempts else [])
            wider = [facts[0]] + [
                _within(_widened(old, new, attempt, landmarks), self.ceiling(phi))
                for phi, old, new, attempt in zip(loop.phis, facts, after, attempts, strict=True)
            ][1:]
            if wider == facts:
                joined = [start.join(new) for start, new in zip(starts, after, strict=True)]
                return self.tightened(loop, facts, [facts[0], *joined[1:]])
            for k, (old, new) in enumerate(zip(facts, wider, strict=True)):
                if old != new:
                    attempts[k] += 1
            facts = wider
        return facts

    def ceiling(self, thing: Value | Buffer) -> Fact:
        """What an earlier analysis found, which still holds. A pass may have removed its reason."""
        declared = thing.declared if isinstance(thing, Value) else ANYTHING
        fact, secret = self.earlier.get(thing, (declared, thing.secret))
        return fact if secret == thing.secret else declared

    def tightened(self, loop: Loop, facts: list[Fact], bounds: list[Fact]) -> list[Fact]:
        """Both hold at every round. Leaves the body's facts in step with the answer."""
        tighter = [_within(old, bound) for old, bound in zip(facts, bounds, strict=True)]
        if tighter != facts:
            self.round(loop, tighter)
        return tighter

    def counters(self, loop: Loop, starts: list[Fact], facts: list[Fact]) -> list[Fact]:
        inside = self.shape(loop).defined.__contains__
        loaded = functools.partial(self.lists.through, loop)
        for _ in range(3):
            drifts = [
                Drifts({phi}.__contains__, self.flows, self.loop_of, inside, loaded).of(after)
                for phi, after in zip(loop.phis, loop.nexts, strict=True)
            ]
            moves = [
                (phi, reset, step or exactly(0))
                for phi, (reset, step) in zip(loop.phis, drifts, strict=True)
                if (step.bounded if step else reset) and not phi.vector
            ]
            loop.steps = {phi: step for phi, reset, step in moves if not reset}
            loop.restarts = {phi: (reset, step) for phi, reset, step in moves if reset}
            loop.pace = find_pace(loop, inside)
            self.derive_rounds(loop, starts)
            rounds = MOST_ROUNDS if loop.rounds is None else loop.rounds
            bounds = [
                drift.after(start, rounds) if value is not UNDEFINED else ANYTHING
                for drift, start, value in zip(drifts, starts, loop.nexts, strict=True)
            ]
            before, facts = (
                facts,
                self.tightened(loop, facts, self.pooled(loop, starts, facts, bounds)),
            )
            if all(old.bounded or not new.bounded for old, new in zip(before, facts, strict=True)):
                break
        return facts

    def pooled(
        self, loop: Loop, starts: list[Fact], facts: list[Fact], bounds: list[Fact]
    ) -> list[Fact]:
        """Counters that trade places, as in `a, b = b, a + 1`, share one bound."""
        pool = {
            phi: index
            for index, phi in enumerate(loop.phis)
            if not (phi.vector or facts[index].bounded or bounds[index].bounded)
        }
        if len(pool) < 2:
            return bounds
        inside = self.shape(loop).defined.__contains__
        drifts = Drifts(pool.__contains__, self.flows, self.loop_of, inside)
        total = functools.reduce(Drift.join, (drifts.of(loop.nexts[i]) for i in pool.values()))
        start = functools.reduce(Fact.join, (starts[i] for i in pool.values()))
        shared = total.after(start, MOST_ROUNDS if loop.rounds is None else loop.rounds)
        return [
            _within(bound, shared) if phi in pool else bound
            for phi, bound in zip(loop.phis, bounds, strict=True)
        ]

    def derive_rounds(self, loop: Loop, starts: list[Fact]) -> None:
        committed = self.committed[loop]
        found = [] if committed else [0]
        for phi, start, reached in zip(
            loop.phis[1:], starts[1:], (committed or ())[1:], strict=False
        ):
            step = loop.steps.get(phi)
            if step and (step.lo > 0 or step.hi < 0) and not loop.limited:
                room = reached.hi - start.lo if step.lo > 0 else start.hi - reached.lo
                found.append(max(room // min(abs(step.lo), abs(step.hi)) + 1, 0))
        if loop.pace and not loop.limited:
            terms = loop.pace.terms.items()
            room = sum(max(f * bound for bound in self.path.fact(v)[:2]) for v, f in terms)
            found.append(max((room + loop.pace.offset) // loop.pace.step + 1, 1))
        if found and min(found) < (MOST_ROUNDS if loop.rounds is None else loop.rounds):
            loop.rounds = min(found)

    def simulate(self, loop: Loop, starts: list[Fact], facts: list[Fact]) -> list[Fact]:
        """Run the rounds one by one. If they run out, that bounds the loop and its phis."""
        budget, seen, state, rounds = self.work + _SIMULATION, starts, starts, 0
        # A loop that ends by shifting or dividing does so within as many rounds as it has bits.
        most = 64 + 2 * max(start.bits for start in starts if start.bounded)
        if loop.rounds is not None and loop.rounds < _LONGEST_SIMULATION:
            most = loop.rounds + 1
        for index in range(most):
            after = self.round(loop, state)
            rounds = index + 1 if self.committed[loop] else rounds
            if after is None or index == loop.rounds:
                if loop.rounds is None or rounds < loop.rounds:
                    loop.rounds, loop.limited = rounds, False
                if loop.needs_bound and rounds > index and (masked := self.round(loop, seen)):
                    # Though every call has left, the code comes to the loop's head once more.
                    ways = zip(loop.phis, seen, masked, strict=True)
                    seen = [old if phi.secret else old.join(new) for phi, old, new in ways]
                facts = [_within(old, new) for old, new in zip(facts, seen, strict=True)]
                break
            stuck = all(old.join(new) == new for old, new in zip(state[1:], after[1:], strict=True))
            # With a known number of rounds, the state may stand still for some and then move on.
            endless = not all(f.bounded or p.vector for p, f in zip(loop.phis, after, strict=True))
            if self.work > budget or (stuck and (loop.rounds is None or endless)):
                break
            state = [_within(new, old) for new, old in zip(after, facts, strict=True)]
            seen = [old.join(new) for old, new in zip(seen, state, strict=True)]
        self.round(loop, facts)
        return facts


def _deciding(loop: Loop, defined: set[Value]) -> set[Value]:
    """Those of a loop's values that go somewhere other than into memory."""
    pending = list(loop.nexts)
    for each in walk(loop.body):
        if isinstance(each, Value):
            pending += each.arguments if each.code.effect and each.code is not op.STORE else ()
        elif isinstance(each, Loop):
            pending += (*each.starts, *each.nexts, each.count or each.phis[0])
        elif isinstance(each, Jump):
            pending += each.values
        elif isinstance(each, If):
            pending.append(each.condition)
    found: set[Value] = set()
    for value in pending:
        if value in defined and value not in found:
            found.add(value)
            pending += value.arguments
    return found


def _cleared_bit(each: Value, facts: list[Fact]) -> int:
    """For `x & x - 1`: the lowest bit that x may have, and that the result cannot."""
    if each.arguments[1].code is op.CONST:
        return 0
    for x, less, fact in zip(each.arguments, reversed(each.arguments), facts, strict=True):
        if split_constant(less) == (x, -1) and fact.lo >= 0:
            return fact.mask & -fact.mask
    return 0


def _within(fact: Fact, bound: Fact) -> Fact:
    """Both hold. Where they cannot, no call gets here, and either will do."""
    if bound is ANYTHING:
        return fact
    met = fact.meet(bound)
    return met if met.lo <= met.hi else bound
