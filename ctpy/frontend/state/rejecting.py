"""Refuses what no known value would mend, without first unrolling the loops around it.

A refusal inside a loop that is being rolled makes the tracer unroll that loop, since the code may
be dead in every round. Here the conditions on the way to it are tried on each round's number. If
some round does get there, the refusal is final.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import NoReturn

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.state.flow import Tracer
from ctpy.ir import op
from ctpy.ir.buffers import Storage
from ctpy.ir.facts import Fact, exactly
from ctpy.ir.nodes import Value
from ctpy.ir.transfer import transfer
from ctpy.limits import limit

_DEPTH = 8  # operations, through which a condition is followed


class _Unsure(Exception):
    """Only unrolling can say what a value is."""


def reject(t: Tracer, problem: str, fix: str = "") -> NoReturn:
    reason = Reason.CERTAIN if _is_reached(t) else None
    raise UnsupportedError(problem, t.position, fix).because(reason)


def _is_reached(t: Tracer) -> bool:
    trials = t.rolling.trials
    if not trials or t.rolling.sketching or t.rolling.apart or _may_end_early(t):
        return False
    counters, start = {trial.counter for trial in trials}, trials[0].since
    asked: dict[Value, list[tuple[Value, int]]] = defaultdict(list)  # of each counter
    try:
        for value, wanted in t.assumed_since(start):
            phis = _varying(value, start, _DEPTH)
            if len(phis) > 1 or not phis <= counters:
                return False
            for counter in phis:
                asked[counter].append((value, wanted))
    except _Unsure:
        return False
    return all(
        any(
            all(_fact(value, counter, n, start).admits(wanted) for value, wanted in conditions)
            for n in range(min(counter.fact.hi + 1, limit("unrolling")))
        )
        for counter, conditions in asked.items()
    )


def _may_end_early(t: Tracer) -> bool:
    """Whether one of the loops that are running may be left before its last round."""
    nodes = (each for frame in t.frames if frame.node for each in ast.walk(frame.node))
    inside = (x for each in nodes if isinstance(each, ast.For | ast.While) for x in ast.walk(each))
    exits = ast.Break | ast.Return | ast.Raise
    return bool(t.frame.handlers) or any(isinstance(each, exits) for each in inside)


def _is_settled(value: Value, start: int) -> bool:
    """Whether unrolling would show no more of it than its fact does."""
    if value.code is op.LOAD and value.buffer.kind is Storage.PARAMETER:
        return not value.vector
    return value.serial < start and not value.vector


def _varying(value: Value, start: int, depth: int) -> set[Value]:
    """The phis that it is computed from."""
    if _is_settled(value, start):
        return set()
    if value.code is op.PHI:
        return {value}
    if not depth or value.vector or not value.code.meaning:
        raise _Unsure
    return {phi for each in value.arguments for phi in _varying(each, start, depth - 1)}


def _fact(value: Value, counter: Value, n: int, start: int) -> Fact:
    """What is known of a value in round `n`."""
    if value is counter:
        return exactly(n)
    if _is_settled(value, start):
        return value.fact
    operands = [_fact(each, counter, n, start) for each in value.arguments]
    return transfer(value.code, value.attribute, operands) or value.fact
