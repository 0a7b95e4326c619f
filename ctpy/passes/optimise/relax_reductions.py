"""Let a value that is only ever reduced again by the same wide modulus stay unreduced.

Such a `%` becomes a `reduce`, which stops once the value fits its limbs. Under a constant modulus,
the operands of such a product are brought within those limbs first.
"""

from __future__ import annotations

from ctpy.analysis.congruences import Modulus, find_moduli, modulus_of
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.facts import ANYTHING, container
from ctpy.ir.nodes import Function, Loop, Value, operations, walk
from ctpy.ir.transfer import RULES
from ctpy.passes.driver import Analysis, Unit, step
from ctpy.passes.lower.expand_integers.by_constant import loose_bound
from ctpy.passes.lower.expand_integers.long_division import magnitude


def has_wide_modulus(function: Function) -> bool:
    return any(modulus_of(each, op.MOD) for each in operations(function.body))


@step(spoils=Analysis.ALL)
def relax_reductions(unit: Unit) -> None:
    function = unit.function
    wanted = find_moduli(function)

    def relax(b: Builder, each: Value) -> Value:
        modulus = wanted.get(each)
        if modulus and modulus_of(each, op.MOD) == modulus:
            each.code, each.attribute = op.REDUCE, _most(modulus)
        elif isinstance(modulus, int) and each.code in (op.MUL, op.SQUARE) and not each.vector:
            limbs = (1 << container(modulus.bit_length())) - 1
            if all(x.fact.bits > 64 for x in each.arguments):
                each.arguments = tuple(
                    x if x.code is op.CONST else b.pure(op.REDUCE, x, modulus, attribute=limbs)
                    for x in each.arguments
                )
        return each

    rewrite(function.body, relax, Builder([]))
    _forget_facts(function, list(wanted))


def _most(modulus: Modulus) -> int:
    if isinstance(modulus, int):
        return loose_bound(modulus)
    return (1 << magnitude(modulus.fact).bits) - 1


def _forget_facts(function: Function, changed: list[Value | Buffer]) -> None:
    """These are now only congruent to what they were."""
    function.inferred = {}
    for thing in changed:
        if isinstance(thing, Buffer):
            thing.contents = None
        elif thing.code is not op.CONST:
            thing.declared = ANYTHING if _is_relaxed(thing) else thing.declared
            is_inferred = thing.code is not op.COPY and thing.code in RULES
            thing.fact = ANYTHING if is_inferred else thing.declared
    for each in walk(function.body):
        if isinstance(each, Value):
            each.operand_facts = None
        elif isinstance(each, Loop):
            each.steps, each.restarts = {}, {}


def _is_relaxed(value: Value) -> bool:
    """A copy that narrows an argument, and a load of a declared type, keep what they declare."""
    return value.code is op.PHI or (value.code is op.LOAD and value.buffer.elastic)
