"""Decide what becomes of each check that ranges and inequalities have left.

A check that only public values decide stays, and raises at run time. Any other must be proved by
Z3, or deferred, or the function is refused. Afterwards each secret check is one to defer, or an
argument's.
"""

from __future__ import annotations

from collections import Counter

from ctpy.analysis.provenance import explain
from ctpy.analysis.solver import Outcome, Relation, Solver
from ctpy.errors import SafetyError, UnsupportedError
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import Value, constant
from ctpy.ir.op import Phase
from ctpy.passes.check.prove_safety.counterexamples import counterexample
from ctpy.passes.driver import Analysis, Unit, step
from ctpy.passes.secure.bound_loops import bound_loops, has_secret_loop


@step(needs=Analysis.ALL, leaves=Phase.CHECKED)
def prove_safety(unit: Unit) -> None:
    function, control = unit.function, unit.control
    solver = Solver(function)
    unsafe: list[tuple[Value, Outcome]] = []  # the first that is found
    deferred: Counter[object] = Counter()  # after two copies of a check, no more are asked about

    def settle(_: Builder, each: Value) -> Value | None:
        if each.code is op.GUESS or (each.code is op.CLASSIFY and each.arguments[0].secret):
            return each.arguments[0]
        if each.code is not op.CHECK:
            return None if each.code in (op.PUBLIC, op.SHAPE) else each
        condition, policy = each.arguments[0], each.raises.policy
        if policy is Policy.ARGUMENT or unsafe:
            return each
        if policy is not Policy.PROVE and not condition.secret and each not in control.waiting:
            return each
        outcome = Outcome(False)
        place = each.position[:4], each.raises.problem
        if policy is not Policy.BOUND and not (policy is Policy.DEFER and deferred[place] > 1):
            hard = policy is not Policy.DEFER
            outcome = solver.prove(each, condition, Relation.EQUAL, constant(1), hard)
        if outcome.proved:
            return None
        if policy is Policy.PROVE:
            raise UnsupportedError(each.raises.problem, each.position, each.raises.message)
        if policy is Policy.REFUSE:
            unsafe.append((each, outcome))
        deferred[place] += 1
        return each

    rewrite(function.body, settle, Builder([]))
    if unsafe:
        if has_secret_loop(function):
            # A loop with no bound is refused first: nothing that it counts has a bound either.
            bound_loops.run(unit)
        raise _refusal(unit, *unsafe[0])


def _refusal(unit: Unit, check: Value, outcome: Outcome) -> SafetyError:
    control, condition = unit.control, check.arguments[0]
    origin, notes = explain(
        control, condition if condition.secret else control.cause(check).condition
    )
    fix = (
        "Narrow the values with a Range, a mask or a test, or declassify the condition. To raise "
        'ct.SecretError once the call has run to its end, pass secret_errors="defer".'
    )
    if example := counterexample(unit.source, unit.function, check, outcome.guesses):
        fix = f"Counterexample: {example}\n{fix}"
    else:
        fix = f"No call was found that raises here, but there may be one.\n{fix}"
    problem = f"{check.raises.problem}, depending on {origin}"
    return SafetyError(problem, check.position, fix, notes)
