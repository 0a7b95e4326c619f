"""Merge the conditional swap that ends a loop's round with the one that starts the next.

An *exchange* is a scope that gives the same values on both of its paths, with pairs of them swapped
on one. The loop carries the values as they were before its last exchange, and that one's condition.
The first exchange then swaps if just one of the two conditions holds. A ladder has this shape.

The values must matter only modulo something, so that no range rests on a condition about them.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import NamedTuple

from ctpy.analysis.congruences import find_moduli
from ctpy.ir import op
from ctpy.ir.facts import ANYTHING, BOOLEAN
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Value,
    constant,
    ends,
    walk,
)
from ctpy.passes.driver import Analysis, Unit, step


class _Exchange(NamedTuple):
    scope: Scope
    branch: If
    partners: dict[Value, Value]  # what takes each value's place if the condition holds
    sources: dict[Value, Value]  # what each phi is otherwise


@step(spoils=Analysis.ALL)
def merge_exchanges(unit: Unit) -> None:
    wanted = find_moduli(unit.function)
    for loop in [each for each in walk(unit.function.body) if isinstance(each, Loop)]:
        exchanges = [found for each in loop.body if (found := _as_exchange(each))]
        for first, last in itertools.combinations(() if ends(loop.body) else exchanges, 2):
            if first.partners.keys() <= wanted.keys() and _can_merge(loop, first, last):
                _merge(loop, first, last)
                unit.function.inferred = {}
                break


def _as_exchange(scope: Statement) -> _Exchange | None:
    if not isinstance(scope, Scope):
        return None
    match scope.body:
        case [If(body=[Jump() as taken]) as branch, Jump() as other]:
            partners = dict(zip(other.values, taken.values, strict=False))
            paired = all(partners.get(partner) is each for each, partner in partners.items())
            distinct = len(partners) == len(scope.phis) and UNDEFINED not in partners
            if taken.target is other.target is scope and paired and distinct:
                sources = dict(zip(scope.phis, other.values, strict=True))
                return _Exchange(scope, branch, partners, sources)
    return None


def _can_merge(loop: Loop, first: _Exchange, last: _Exchange) -> bool:
    """Whether `first` alone uses what `last` leaves for the next round, and pairs it alike."""
    nexts, users = dict(zip(loop.phis, loop.nexts, strict=True)), _users(loop.body)
    before: dict[Value, Value] = {}
    for phi in first.partners:
        if nexts.get(phi) not in last.sources or phi in loop.nexts or users[phi] != {first.scope}:
            return False
        before[phi] = last.sources[nexts[phi]]
    if first.branch.condition in before or any(phi.declared is not ANYTHING for phi in before):
        return False
    return all(last.partners[before[a]] is before[b] for a, b in first.partners.items())


def _merge(loop: Loop, first: _Exchange, last: _Exchange) -> None:
    facts = {phi: phi.fact.join(partner.fact) for phi, partner in first.partners.items()}
    for index, phi in enumerate(loop.phis):
        if phi in facts:
            phi.fact, loop.nexts[index] = facts[phi], last.sources[loop.nexts[index]]
    pending = Value(op.PHI, fact=BOOLEAN, position=loop.position)
    loop.phis.append(pending)
    loop.starts.append(constant(0))
    loop.nexts.append(last.branch.condition)
    either = Value(op.XOR, (first.branch.condition, pending), None, BOOLEAN, None, loop.position)
    first.branch.condition = either
    loop.body.insert(loop.body.index(first.scope), either)
    # What is left of the last exchange usually serves only the way out of the loop.
    users = _users(loop.body)
    remaining = {user for phi in last.scope.phis for user in users[phi]}
    if len(remaining) == 1 and not set(loop.nexts) & set(last.scope.phis):
        (user,) = remaining
        if isinstance(user, If) and user.condition not in last.scope.phis:
            loop.body.remove(last.scope)
            user.body.insert(0, last.scope)


def _users(block: Block) -> dict[Value, set[Statement]]:
    """For each value, the statements of the block in which it is used."""
    users: dict[Value, set[Statement]] = defaultdict(set)
    for outer in block:
        for each in walk([outer]):
            for value in _operands(each):
                users[value].add(outer)
    return users


def _operands(each: Statement) -> list[Value]:
    if isinstance(each, Value):
        return list(each.arguments)
    if isinstance(each, Loop):
        return [*each.starts, *each.nexts, *([each.count] if each.count else [])]
    if isinstance(each, If):
        return [each.condition]
    return each.values if isinstance(each, Jump) else []
