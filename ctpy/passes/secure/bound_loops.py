"""Give a public number of rounds to each loop whose running a secret decides.

A loop that a public test ends keeps that. Otherwise the bound is derived from ranges or from
public values, proved by Z3, or taken from `max_iterations`. Sets `Loop.bound`.
"""

from __future__ import annotations

from ctpy.analysis.provenance import explain
from ctpy.analysis.secrecy import Control
from ctpy.analysis.solver import Relation, Solver
from ctpy.analysis.upper_bounds import UpperBounds, emit, substitute
from ctpy.errors import LeakError
from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Profiled,
    Scope,
    Value,
    constant,
    operations,
    walk,
)
from ctpy.limits import limit
from ctpy.passes.driver import Analysis, Unit, step

_MOST = limit("derived loop bound")


def has_secret_loop(function: Function) -> bool:
    return any(isinstance(each, Loop) and each.needs_bound for each in walk(function.body))


@step(needs=Analysis.ALL)
def bound_loops(unit: Unit) -> None:
    _Bounder(unit.function, unit.control).block(unit.function.body, set())


def _ancestors(value: Value, depth: int = 4) -> set[Value]:
    found = {value} if value.code is not op.CONST else set()
    return found.union(*(_ancestors(each, depth - 1) for each in value.arguments if depth))


class _Bounder:
    def __init__(self, function: Function, control: Control) -> None:
        self.function, self.control, self.solver = function, control, Solver(function)
        self.bounds = UpperBounds(function)

    def block(self, block: Block, outer: set[Value]) -> None:
        statements, visible = block[:], set(outer)
        block.clear()
        for each in statements:
            if isinstance(each, Loop):
                if each.needs_bound:
                    self.bound(each, Builder(block, each.position), visible)
                visible.update(each.phis)
            if isinstance(each, If | Scope | Loop):
                self.block(each.body, visible)
            visible.update([each] if isinstance(each, Value) else getattr(each, "phis", ()))
            block.append(each)

    def bound(self, loop: Loop, b: Builder, visible: set[Value]) -> None:
        small = loop.rounds is not None and loop.rounds <= _MOST
        if (loop.count and not loop.count.secret) or (loop.pace and not loop.pace.secret):
            # On a path that is not taken, a count may be far more than its guard lets through.
            guards = [c for c in self.solver.conditions(loop) if c.secret]
            tested = loop.count and any(_ancestors(loop.count) & _ancestors(c) for c in guards)
            loop.bound = self.proved(loop) if tested and not small else None
            if loop.rounds is not None and (not loop.count or loop.rounds < loop.count.fact.hi):
                loop.bound = loop.bound or constant(loop.rounds)  # ranges have relied on it
            if loop.bound is None or not small:
                self.note(loop, "runs to its public end")
                return
        elif loop.limited:
            loop.bound = constant(loop.rounds)
        else:
            bounds = self.bounds.knowing(lambda value: value in visible and not value.secret)
            formula = bounds.rounds(loop)
            # What secrets may add to the public values, or multiply them by, has the same limit.
            least = None if formula is None else substitute(formula, lambda _: 1)
            if formula is not None and isinstance(least, int) and least <= _MOST:
                loop.bound = emit(b, formula)
            else:
                loop.bound = self.proved(loop) or self.adaptive(loop)
        if isinstance(loop.bound, Value):
            count = loop.bound.constant
            self.note(loop, "runs to a public bound" if count is None else f"{count:,} rounds")

    def note(self, loop: Loop, detail: str) -> None:
        self.function.note_transform("loop", loop.position, detail)

    def proved(self, loop: Loop) -> Value | None:
        """The least bound that Z3 can show for a count, if there is one within the limit."""
        count = loop.count
        if count is None:
            return None

        def holds(bound: int) -> bool:
            return self.solver.prove(loop, count, Relation.AT_MOST, constant(bound)).proved

        if not holds(_MOST):
            return None
        low, high = -1, _MOST
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(middle) else (middle, high)
        return constant(high)

    def adaptive(self, loop: Loop) -> Profiled:
        if loop.max_iterations is Profiled.BOUND and self.function.adaptive:
            self.note(loop, "as many rounds as the longest call so far")
            return Profiled.BOUND
        marker = next((s for s in operations(loop.body) if s in self.control.waiting), None)
        cause = self.control.cause(
            marker or next(s for s in walk(loop.body) if s in self.control.waiting)
        )
        origin, notes = explain(self.control, cause.condition)
        if loop.is_recursion:
            problem = f"how many calls this recursion makes depends on {origin}"
            fix = "Lower max_depth, or pass max_iterations: twice the most calls that it makes."
            raise LeakError(f"{problem}, and max_depth allows too many", loop.position, fix, notes)
        raise LeakError(
            f"how long this loop runs depends on {origin}, and no bound was found within the "
            f"derived loop bound limit of {_MOST:,} iterations",
            loop.position,
            "Give its count a Range, or pass max_iterations to ct.jit.",
            notes,
        )
