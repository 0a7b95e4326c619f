"""Unrolls a loop or rolls it.

A loop whose course is known when compiling is unrolled while that stays small. Otherwise it is
rolled: its body is traced until the state at its head covers every state at its end. If the rolled
body needs something that only unrolling makes known, it is unrolled after all. Each
outcome is remembered, so that a loop that is met again does not try what has failed.

To learn what a round changes, it is first *sketched*: traced with each loop inside it cut short to
one round, and thrown away. That keeps the work near linear in the depth of a nest of loops.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.state.flow import Checkpoint, Diverted, Label, Tracer, Trial
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.numbers import Integer, is_number, raw
from ctpy.frontend.state.values import Box, Object, Unfit
from ctpy.ir import op
from ctpy.ir.buffers import Storage, next_serial
from ctpy.ir.facts import between
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import Jump, Loop, Profiled, Scope, Value, constant, walk
from ctpy.limits import enforce, limit
from ctpy.options import Adaptive, Options

_SMALL = 400  # operations, up to which a loop is simply unrolled
_WORTHWHILE = 6000  # and up to which it is unrolled to keep lists in registers
_NECESSARY = 30_000  # and up to which it is unrolled so that their ranges can be found
_LONGEST_LIST = 96  # items, for that
_FEW_OBJECTS = 4
_RETRACES = 12
_FINAL = (Reason.PAST_LIMIT, Reason.CERTAIN)
FEW_LENGTHS = 32  # up to which a tuple may have a length that is not known when compiling
_MOST_ROUNDS = 1 << 63  # more than can ever run


class _Unroll(Exception):
    """A place needs a value that only the unrolling of this loop makes known."""

    def __init__(self, trial: Trial, prepare: Callable[[], None] | None = None) -> None:
        self.trial, self.prepare = trial, prepare


def prefer_known(t: Tracer, value: Value, items: Collection[Object] = ()) -> None:
    """If unrolling loops of modest size would make `value` a constant, start again and do that.

    If it is an index into `items`, and they are many numbers, they are as well off in memory. But
    there they would share one range, which is a loss if some are still growing. If they are a few
    objects, the rolled body would only fork for each.
    """
    numbers = [each for each in items if is_number(each)]
    if len(numbers) == len(items) > _LONGEST_LIST and not any(map(_is_growing, numbers)):
        return
    most = _NECESSARY if 0 < len(items) <= _FEW_OBJECTS and not numbers else _WORTHWHILE
    trials: list[Trial] = []
    pending, seen, given = [value], set(), False
    while pending and (t.rolling.trials or t.rolling.apart):
        each = pending.pop()
        if each.code is op.CONST or each in seen:
            continue
        seen.add(each)
        if each.code is op.PHI:
            owners = (
                trial for trial in t.rolling.trials if trial.since <= each.serial < trial.until
            )
            trials.append(next(owners, Trial(-1)))
        elif each.code is op.ARGUMENT:
            given = True
        elif len(seen) > 64 or not each.arguments:
            return
        elif each.code is op.LOAD and each.buffer.kind is not Storage.CONSTANT:
            return
        pending += each.arguments
    if not all(0 <= trial.cost <= most for trial in trials):
        return
    if given:
        raise Unfit  # traced in place, it may find that the caller's loop should be unrolled
    if trials:
        raise _Unroll(min(trials, key=lambda trial: trial.since))


def _is_growing(x: Integer) -> bool:
    return raw(x).code in (op.ADD, op.SUB, op.MUL) and not raw(x).fact.bounded


def insist_on_known(t: Tracer, subject: Box, prepare: Callable[[], None]) -> None:
    """Unroll the loops around here that are newer than `subject`, after a call of `prepare`."""
    newer = (trial for trial in t.rolling.trials if trial.since > subject.serial)
    if (trial := next(newer, None)) and trial.cost <= _NECESSARY:
        raise _Unroll(trial, prepare)


def counted(t: Tracer, count: Value, body: Callable[[Value], object], unroll: bool = False) -> None:
    """Run `body(i)` for `i` in `range(count)`."""
    count = t.settled(count)
    rounds, position = count.constant, t.position
    scopes: list[Scope] = []
    if rounds is None and unroll:
        t.refuse("ct.unroll needs a length that is known when compiling")

    def run(done: Label) -> None:
        def trace(i: Value, commit: Callable[[], None]) -> None:
            if rounds is None:
                t.divert_if(t.le(count, i), lambda: t.jump(done))
            commit()
            body(i)
            if rounds is not None and i.constant in (None, rounds - 1):
                t.position = position
                t.divert_if(t.eq(i, rounds - 1), lambda: t.jump(done))

        scopes.append(done.node)
        loop = _Tracing(t, trace, count, done)
        loop.roll_unknown() if rounds is None else loop.run(unroll)

    if rounds is None or rounds > 0:
        t.scope(run)
        if rounds and scopes[0].body:
            _close_sums(t, scopes[0], rounds)
        elif count.fact.within(0, FEW_LENGTHS) and scopes[0].body:
            _bound_sums(scopes[0], count)


def conditional(
    t: Tracer,
    test: Callable[[Label], Object],
    body: Callable[[Object], object],
    unroll: bool = False,
) -> Object:
    """Run `body` on what `test` gives, until that jumps to its label with the loop's result."""

    def run(done: Label) -> None:
        def trace(_: Value, commit: Callable[[], None]) -> None:
            item = test(done)
            commit()
            body(item)

        _Tracing(t, trace, None, done).run(unroll)

    return t.scope(run)


class _Tracing:
    """One loop. Unless they say otherwise, its methods leave by a jump."""

    def __init__(
        self,
        t: Tracer,
        trace: Callable[[Value, Callable[[], None]], None],
        count: Value | None,
        done: Label,
    ) -> None:
        self.t, self.count, self.done = t, count, done
        self.trace = trace  # one round; it calls its second argument once it is committed to
        self.rounds = count.constant if count else None
        self.position, self.start = t.position, t.checkpoint()
        self.steps, self.sketched = t.steps, False
        self.site = (t.position[:4], *t.calls[-1:], self.rounds)
        self.samples: list[dict[Box, Object]] = []  # what a round has been seen to change

    def restart(self) -> None:
        self.t.restore(self.start)
        self.t.position = self.position

    def sketch(self, index: Value) -> int | None:
        """Take a sample, and give a round's cost. Within a sketch, this is the whole loop."""
        t, outermost = self.t, not self.t.rolling.sketching
        t.rolling.sketching = True
        try:
            self.trace(index, lambda: None)
        except (Diverted, UnsupportedError) as error:
            past_limit = isinstance(error, UnsupportedError) and error.reason is Reason.PAST_LIMIT
            if not outermost or past_limit:
                raise
            self.restart()
            return None
        finally:
            t.rolling.sketching = not outermost
        self.samples, self.sketched = [t.heap.changes(self.start.journal)], True
        spent = t.emitted - self.start.emitted
        if outermost:
            self.restart()
        elif spent or not self.rounds:
            t.heap.undo(self.start.journal)
            for box, contents in self.merge().updates.items():
                t.heap.set(box, contents)
            t.jump(self.done)
        else:
            self.restart()
        return spent

    def merge(self) -> Merger:
        since = self.start.serial
        return Merger([{}, *self.samples], since, since, self.position, True, self.sketched)

    def roll_unknown(self) -> None:
        self.sketch(self.counter())
        self.roll(None)

    def run(self, unroll: bool) -> None:
        """Unroll, for as long as that is the better way."""
        t, rounds, index = self.t, self.rounds, 0
        estimate: int | None = None  # the cost at which it was last found better to unroll it
        if rounds and not unroll and self.site in t.rolling.rolled:
            cost = (self.sketch(constant(0)) or 0) * rounds
            if cost > _SMALL:
                self.try_rolling(cost)
                unroll = True
        while True:
            if unroll:
                enforce(
                    "unrolling", rounds or index, self.position, "Let the loop run at run time."
                )
            before = t.checkpoint()
            self.trace(constant(index), lambda: None)
            t.position, index, t.steps = self.position, index + 1, t.steps + 1
            enforce("compile-time evaluation", t.steps, self.position, "Compute it beforehand.")
            t.limit_size("Unroll less, or split the function.")
            if not self.samples:
                self.samples, self.sketched = [t.heap.changes(self.start.journal)], True
            spent = t.emitted - self.start.emitted
            cost = spent * rounds // index if rounds else spent
            if not rounds and (not unroll or index > _SMALL) and self.may_have_left(before):
                self.restart()
                try:
                    self.roll(None)
                except UnsupportedError as error:
                    if unroll or error.reason in _FINAL:
                        raise
                self.restart()
                unroll, index = True, 0  # it may still end after a few rounds
            elif not unroll and (cost > _SMALL or self.is_long(index)):
                unroll, estimate = True, cost
                if self.setting(cost) not in t.rolling.unrolled:
                    self.restart()
                    self.try_rolling(cost)
                    index = 0
            elif spent > _NECESSARY and (weight := _reweighed(estimate, cost)):
                self.restart()
                self.try_rolling(weight)
                index, estimate = 0, weight

    def setting(self, cost: int) -> object:
        """Equal where a trial is taken to end alike. Less is known inside another, or a sketch."""
        return self.site, cost, len(self.t.rolling.trials), self.t.rolling.sketching

    def is_long(self, done: int) -> bool:
        """Whether running it now would take too long, though it may leave no code."""
        rounds = self.rounds or done
        steps = (self.t.steps - self.steps) * rounds // done
        return rounds >= limit("unrolling") or steps > limit("compile-time evaluation") // 2

    def may_have_left(self, since: Checkpoint) -> bool:
        jumps = (s for s in walk(self.t.block[since.statements :]) if isinstance(s, Jump))
        return any(jump.target.serial < self.start.serial for jump in jumps)

    def try_rolling(self, cost: int) -> None:
        """Returns if the loop has to be unrolled."""
        t, trial = self.t, Trial(cost)
        t.rolling.trials.append(trial)
        prepare = None
        t.rolling.rolled.add(self.site)
        try:
            self.roll(trial)
        except _Unroll as request:
            if request.trial is not trial:
                raise
            prepare = request.prepare
        except UnsupportedError as error:
            if error.reason in _FINAL or cost > limit("program size"):
                raise
        finally:
            t.rolling.trials.pop()
        t.rolling.rolled.discard(self.site)
        self.restart()
        if prepare:
            prepare()
        else:
            t.rolling.unrolled.add(self.setting(cost))

    def counter(self) -> Value:
        most = min(self.count.fact.hi, _MOST_ROUNDS) if self.count else _MOST_ROUNDS
        if self.rounds:
            most -= 1
        return self.t.phi(between(0, max(most, 0)))

    def roll(self, trial: Trial | None) -> None:
        t, head = self.t, self.merge()
        for _ in range(_RETRACES):
            short = head.growth * (self.rounds or 0) <= 2 * _LONGEST_LIST
            if (
                trial
                and head.growth
                and (self.rounds or 0) <= _LONGEST_LIST
                and short
                and trial.cost <= _WORTHWHILE
            ):
                raise _Unroll(trial)
            loop = self.open(head)
            if trial:
                trial.since, trial.until, trial.counter = loop.serial, next_serial(), loop.phis[0]
            with t.inside(loop.body):
                t.invalidate()
                self.trace(loop.phis[0], functools.partial(_commit, t, loop))
                t.position = self.position
                self.samples.append(t.heap.changes(self.start.journal))
                t.heap.undo(self.start.journal)
                again = self.merge()
                if again.signature == head.signature:
                    again.copy(t, len(self.samples), head.buffers)
                    loop.nexts = [t.add(loop.phis[0], 1), *again.arguments(len(self.samples))]
                    raise Diverted
            self.restart()
            head = self.merge()
        t.refuse(
            "the shape of this loop's variables keeps changing",
            "Keep the lengths of tuples and nested lists the same from one round to the next.",
        )

    def open(self, head: Merger) -> Loop:
        """Append a loop, and put the heap in the state at its head."""
        t = self.t
        for region in head.buffers:
            t.emit(op.ALLOCATE, 0, attribute=region.buffer)
        head.copy(t, 0, head.buffers)
        for box, contents in (head.made() | head.updates).items():
            t.heap.set(box, contents)
        phis, starts = [self.counter(), *head.phis], [constant(0), *head.arguments(0)]
        loop = Loop(self.position, phis, starts, list(phis), count=self.count)
        loop.max_iterations = max_iterations(t.frame.options)
        for phi in phis:
            phi.serial = next_serial()  # so that they count as made inside the loop
        t.block.append(loop)
        return loop


def _reweighed(estimate: int | None, cost: int) -> int | None:
    """The cost to roll at after all, if the first rounds, where more is known, were misleading."""
    if estimate is None or estimate > _NECESSARY:
        return None
    if cost > limit("program size"):
        return cost
    return _NECESSARY if estimate <= _WORTHWHILE else None  # only a need now unrolls it


def max_iterations(options: Options) -> int | Profiled | None:
    bound = options.max_iterations
    return Profiled.BOUND if isinstance(bound, Adaptive) else bound


def _commit(t: Tracer, loop: Loop) -> None:
    t.emit(op.ROUND, attribute=loop).position = loop.position


def _close_sums(t: Tracer, scope: Scope, rounds: int) -> None:
    """After a rolled loop that ran to its end, what grew by a constant each round is a constant."""
    (loop,) = scope.body
    assert isinstance(loop, Loop)
    jumps = [s for s in walk(loop.body) if isinstance(s, Jump) and s.target is scope]
    for phi, value in zip(scope.phis, jumps[0].values, strict=True):
        base, step = split_constant(value)
        if base in loop.phis and loop.nexts[loop.phis.index(base)] is value:
            first = loop.starts[loop.phis.index(base)].constant
            if first is not None:
                t.rolling.sums[phi] = constant(first + step * rounds)
                t.remember(phi, t.rolling.sums[phi])


def _bound_sums(scope: Scope, count: Value) -> None:
    """After a loop of a few rounds, what grew by a constant each round has not grown far."""
    loop = scope.body[0]
    jumps = [s for s in walk(scope.body) if isinstance(s, Jump) and s.target is scope]
    if not isinstance(loop, Loop) or len(jumps) != 1:
        return
    for phi, value in zip(scope.phis, jumps[0].values, strict=True):
        if value in loop.phis:
            at = loop.phis.index(value)
            (base, step), first = split_constant(loop.nexts[at]), loop.starts[at].constant
            if base is value and step > 0 and first is not None:
                phi.fact = phi.fact.meet(between(first, first + step * count.fact.hi))
