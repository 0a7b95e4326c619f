"""Unrolls a loop or rolls it.

A loop whose course is known when compiling is unrolled while that stays small. Otherwise it is
rolled: its body is traced again until the state at its head covers every state at its end. If the
rolled body needs something that only unrolling makes known, it is unrolled after all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctpy.errors import UnsupportedError
from ctpy.frontend.flow import Checkpoint, Diverted, Label, Tracer
from ctpy.frontend.merge import Merger
from ctpy.frontend.values import Box
from ctpy.ir.facts import between
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import Jump, Loop, Value, constant, next_serial, walk
from ctpy.limits import LimitError, enforce, limit
from ctpy.options import Adaptive

_SMALL = 400  # operations, up to which a loop is simply unrolled
_WORTHWHILE = 6000  # and up to which it is unrolled to keep lists in registers
_RETRACES = 12
_MOST_ROUNDS = 1 << 63  # more than can ever run

# Traces one round. Its second argument is to be called once the round is committed to.
Round = Callable[[Value, Callable[[], None]], None]


@dataclass(eq=False)
class _Trial:
    """A loop that is being rolled, though its course is known."""

    cost: int  # operations, if it were unrolled
    since: int = 0  # its phis have serials in since..until
    until: int = 0


class _Unroll(Exception):
    def __init__(self, trial: _Trial) -> None:
        self.trial = trial


def prefer_known(t: Tracer, value: Value) -> None:
    """If unrolling loops of modest size would make `value` a constant, start again and do that."""
    trials: list[_Trial] = []
    pending, seen = [value], set()
    while pending and t.trials:
        each = pending.pop()
        if each.code == "const" or each in seen:
            continue
        seen.add(each)
        if each.code == "phi":
            trials.append(next((x for x in t.trials if x.since <= each.serial < x.until), _Trial(-1)))
        elif len(seen) > 64 or not each.arguments:
            return
        elif each.code == "load" and each.attribute.buffer.kind != "constant":
            return
        pending += each.arguments
    if trials and all(0 <= trial.cost <= _WORTHWHILE for trial in trials):
        raise _Unroll(min(trials, key=lambda trial: trial.since))


def counted(t: Tracer, count: Value, body: Callable[[Value], object], unroll: bool = False) -> None:
    """Run `body(i)` for `i` in `range(count)`."""
    count = t.settled(count)
    rounds, position = count.constant, t.position
    if rounds is None and unroll:
        t.refuse("ct.unroll needs a length that is known when compiling")

    def each_round(done: Label) -> Round:
        def trace(i: Value, commit: Callable[[], None]) -> None:
            if rounds is None:
                t.divert_if(t.le(count, i), lambda: t.jump(done))
            commit()
            body(i)
            if rounds is not None:
                t.position = position
                t.divert_if(t.eq(i, rounds - 1), lambda: t.jump(done))

        return trace

    if rounds is None:
        t.scope(lambda done: _roll(t, each_round(done), count, [], t.checkpoint()))
    elif rounds > 0:
        start = len(t.block)
        t.scope(lambda done: _run(t, each_round(done), count, unroll))
        _close_sums(t, start, rounds)


def conditional(t: Tracer, test: Callable[[Label], None], body: Callable[[], object]) -> None:
    """Run `body` until `test` jumps to the label that it is given."""

    def run(done: Label) -> None:
        def trace(_: Value, commit: Callable[[], None]) -> None:
            test(done)
            commit()
            body()

        _run(t, trace, None, False)

    t.scope(run)


def _run(t: Tracer, trace: Round, count: Value | None, unroll: bool) -> None:
    """Unroll, for as long as that is the better way. Always leaves by a jump."""
    position, start = t.position, t.checkpoint()
    rounds = count.constant if count else None
    samples: list[dict[Box, Any]] = []
    index = 0
    while True:
        if unroll:
            enforce("unrolling", rounds or index, position, "Let the loop run at run time.")
        before = t.checkpoint()
        trace(constant(index), lambda: None)
        t.position, index = position, index + 1
        samples = samples or [t.changes(start.journal)]
        spent = t.emitted - start.emitted
        enforce("program size", t.emitted, position, "Unroll less, or split the function.")
        uncertain = not rounds and any(
            isinstance(s, Jump) and s.target.serial < start.serial
            for s in walk(t.block[before.statements :])
        )
        cost = spent * rounds // index if rounds else spent
        if uncertain and (not unroll or index > _SMALL):
            t.restore(start)
            try:
                _roll(t, trace, None, samples, start)
            except UnsupportedError as error:
                if unroll or isinstance(error, LimitError):
                    raise
            t.restore(start)
            unroll, index = True, 0  # it may still end after a few rounds
        elif not unroll and (cost > _SMALL or max(rounds or 0, index) >= limit("unrolling")):
            t.restore(start)
            _try_rolling(t, trace, count, samples, _Trial(cost), start)
            unroll, index = True, 0


def _try_rolling(
    t: Tracer,
    trace: Round,
    count: Value | None,
    samples: list[dict[Box, Any]],
    trial: _Trial,
    start: Checkpoint,
) -> None:
    """Returns only if the loop has to be unrolled."""
    position = t.position
    t.trials.append(trial)
    try:
        _roll(t, trace, count, samples, start, trial)
    except _Unroll as request:
        if request.trial is not trial:
            raise
    except UnsupportedError as error:
        if isinstance(error, LimitError) or trial.cost > limit("program size"):
            raise
    finally:
        t.trials.pop()
    t.restore(start)
    t.position = position


def _roll(
    t: Tracer,
    trace: Round,
    count: Value | None,
    samples: list[dict[Box, Any]],
    start: Checkpoint,
    trial: _Trial | None = None,
) -> None:
    """Emit a `Loop`. Always leaves by a jump."""
    position, boundary = t.position, start.serial
    heaps = [{}, *samples]
    most = min(count.fact.hi, _MOST_ROUNDS) if count else _MOST_ROUNDS
    for _ in range(_RETRACES):
        head = Merger(heaps, boundary, boundary, position, looping=True)
        counter = t.phi(between(0, max(most - (bool(count) and count.code == "const"), 0)))
        if trial and head.uneven and trial.cost <= _WORTHWHILE:
            raise _Unroll(trial)
        for region in head.buffers:
            t.emit("allocate", 0, attribute=region.buffer)
        head.copy(t, 0, head.buffers)
        for box, contents in head.updates.items():
            t.set(box, contents)
        bound = t.frame.options.max_iterations
        loop = Loop(position, [counter, *head.phis], [constant(0), *head.arguments(0)], count=count)
        loop.max_iterations = "adaptive" if isinstance(bound, Adaptive) else bound
        loop.nexts = list(loop.phis)
        for phi in loop.phis:
            phi.serial = next_serial()  # so that they count as made inside the loop
        if trial:
            trial.since, trial.until = loop.serial, next_serial()
        t.block.append(loop)
        with t.inside(loop.body):
            t.invalidate()
            trace(counter, functools.partial(_commit, t, loop))
            t.position = position
            heaps.append(t.changes(start.journal))
            t.undo(start.journal)
            again = Merger(heaps, boundary, boundary, position, looping=True)
            if again.signature == head.signature:
                again.copy(t, len(heaps) - 1, head.buffers)
                loop.nexts = [t.add(counter, 1), *again.arguments(len(heaps) - 1)]
                raise Diverted
        t.restore(start)
    t.refuse(
        "the shape of this loop's variables keeps changing",
        "Keep the lengths of tuples and nested lists the same from one round to the next.",
    )


def _commit(t: Tracer, loop: Loop) -> None:
    t.emit("round", attribute=loop).position = loop.position


def _close_sums(t: Tracer, start: int, rounds: int) -> None:
    """After a rolled loop that ran to its end, what grew by a constant each round is a constant."""
    scope: Any = t.block[-1] if len(t.block) > start else None
    loop = scope.body[0] if hasattr(scope, "phis") else None
    if not isinstance(loop, Loop):
        return
    (jump,) = (s for s in walk(loop.body) if isinstance(s, Jump) and s.target is scope)
    for phi, value in zip(scope.phis, jump.values, strict=True):
        base, step = split_constant(value)
        if base in loop.phis and loop.nexts[loop.phis.index(base)] is value:
            first = loop.starts[loop.phis.index(base)].constant
            if first is not None:
                t.remember(phi, constant(first + step * rounds))
