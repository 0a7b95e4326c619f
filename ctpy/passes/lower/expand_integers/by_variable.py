"""Floor division and remainder by a run-time value: Python's signs, and the choice of method.

The divisions that share a divisor share its reciprocal, which is computed before the first of them
and outside every loop in which the divisor does not change.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import NamedTuple, TypeAlias

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import Fact, between, container
from ctpy.ir.nodes import (
    CONSTRUCTS,
    Block,
    Function,
    Loop,
    Scope,
    Statement,
    Value,
    constant,
    operations,
)
from ctpy.passes.lower.expand_integers import long_division
from ctpy.passes.lower.expand_integers.long_division import Divisor, magnitude, quotient_bits

DIVISIONS = (op.DIV, op.MOD, op.REDUCE)

_OFTEN = 4  # divisions that pay for a long reciprocal
_MOST_BY_BITS_IF_OFTEN = 8  # rounds
_SPARE = 48  # bits past the divisor's limbs that a quotient may have, and still be one digit

# The statements that hold an operation, outermost first, each with the block that it is in.
_Path: TypeAlias = tuple[tuple[Block, Statement], ...]


class _Plan(NamedTuple):
    size: Fact  # of the divisor's magnitude, wherever it divides
    precision: int
    divisions: list[Value]


class Divisions:
    """Call `prepare_at` on every operation in order, and then `expand` if it is a division."""

    def __init__(self, function: Function) -> None:
        self._paths: dict[Value, _Path] = {}
        self._depths: dict[Value, int] = {}  # how many statements hold each definition
        self._plans: dict[Value, _Plan] = {}  # by a copy of the divisor, which marks the place
        self._prepared: dict[Value, Divisor] = {}  # for each division
        if any(map(_may_use_reciprocal, operations(function.body))):
            self._survey(function.body, ())
        sharing: dict[Value, list[Value]] = defaultdict(list)
        for division in self._paths:
            sharing[division.arguments[1]].append(division)
        for divisor, divisions in sharing.items():
            self._plan(divisor, divisions)

    def _survey(self, block: Block, path: _Path) -> None:
        for each in block:
            if isinstance(each, Value):
                self._depths[each] = len(path)
                if _may_use_reciprocal(each):
                    self._paths[each] = (*path, (block, each))
            elif isinstance(each, CONSTRUCTS):
                if isinstance(each, Scope | Loop):
                    depth = len(path) + 1 if isinstance(each, Loop) else len(path)
                    self._depths.update(dict.fromkeys(each.phis, depth))
                self._survey(each.body, (*path, (block, each)))

    def _plan(self, divisor: Value, divisions: list[Value]) -> None:
        paths = [self._paths[each][self._depths[divisor] :] for each in divisions]
        in_loop = any(isinstance(holder, Loop) for path in paths for _, holder in path)
        often = in_loop or len(divisions) >= _OFTEN
        size = functools.reduce(Fact.join, (_size(each) for each in divisions))
        for each in divisions:
            size = size.meet(between(1, each.number)) if each.code is op.REDUCE else size
        longest = max(_quotient_bits(each, size) for each in divisions)
        if longest <= (_MOST_BY_BITS_IF_OFTEN if often else long_division.MOST_BY_BITS):
            return
        most = max(container(size.bits), 64) + _SPARE if often else long_division.LIMB_DIGIT
        for depth, (block, holder) in enumerate(paths[0]):
            if isinstance(holder, Loop | Value) or paths[-1][depth][1] is not holder:
                mark = Value(op.COPY, (divisor,), fact=divisor.fact, position=divisions[0].position)
                block.insert(block.index(holder), mark)
                self._plans[mark] = _Plan(size, min(longest, most), divisions)
                return

    def prepare_at(self, b: Builder, each: Value) -> bool:
        """Whether `each` only marks where a divisor is prepared, which has now been done."""
        if plan := self._plans.get(each):
            divisor = long_division.prepare(b, each.arguments[0], plan.size, plan.precision)
            self._prepared.update(dict.fromkeys(plan.divisions, divisor))
        return plan is not None

    def expand(self, b: Builder, each: Value) -> tuple[Value, str]:
        """The result, and a phrase for the report."""
        (a, divisor), prepared = b.narrowed_operands(each), self._prepared.get(each)
        size = prepared.value if prepared else b.apply(op.MAX, b.apply(op.ABS, divisor), 1)
        negative = b.lt(divisor, divisor.fact.hi <= 0)  # a masked path's zero counts as -1 or 1
        if each.code is op.REDUCE:
            negative, size = constant(0), prepared.multiple if prepared else size
        a = b.select(negative, b.sub(0, a), a)
        below = b.lt(a, 0)
        flip = b.sub(0, below)  # a // d is ~(~a // d) for a negative a
        a = b.narrow(b.apply(op.XOR, a, flip), between(0, max(a.fact.hi, ~a.fact.lo)))
        if prepared:
            quotient, rest = self._by_reciprocal(b, each, a, prepared)
            how = f"Barrett's method, with a reciprocal of {prepared.precision:,} bits"
        elif not each.secret and max(a.fact.bits, size.fact.bits) <= 64:
            quotient, how = b.apply(op.UDIV, a, size), ""
            rest = b.narrow(b.sub(a, b.mul(quotient, size)), between(0, size.fact.hi - 1))
        else:
            quotient, rest = long_division.by_bits(b, a, size)
            how = f"long division in {quotient_bits(a.fact.bits, size.fact):,} rounds"
        if each.code is op.DIV:
            return b.apply(op.XOR, quotient, flip), how
        rest = b.select(below, b.sub(b.sub(size, 1), rest), rest)
        return b.select(negative, b.sub(0, rest), rest), how

    def _by_reciprocal(
        self, b: Builder, each: Value, a: Value, divisor: Divisor
    ) -> tuple[Value, Value]:
        if each.code is op.REDUCE:
            return long_division.by_multiple(b, a, divisor)
        # The two halves of a divmod share their work. The facts may be those of a masked path.
        keys = [(code, *each.arguments, *each.facts_of_operands()) for code in (op.DIV, op.MOD)]
        if keys[0] not in b.known:
            for key, result in zip(keys, long_division.by_prepared(b, a, divisor), strict=True):
                b.remember(key, result)
        return b.known[keys[0]], b.known[keys[1]]


def is_reduced(each: Value) -> bool:
    """Whether it is a `reduce` that has nothing to do. Its fact then says that it does nothing."""
    return each.code is op.REDUCE and each.facts_of_operands()[0].within(0, each.number)


def _may_use_reciprocal(division: Value) -> bool:
    if division.code not in DIVISIONS or is_reduced(division):
        return False
    dividend, divisor = division.facts_of_operands()
    if divisor.lo == divisor.hi or not (dividend.bounded and divisor.bounded):
        return False
    if max(dividend.bits, 2 * divisor.bits) > long_division.WIDEST:
        return False
    return division.secret or max(dividend.bits, divisor.bits) > 64


def _size(division: Value) -> Fact:
    return magnitude(division.facts_of_operands()[1])


def _quotient_bits(division: Value, size: Fact) -> int:
    """A `reduce` divides by the shifted divisor."""
    least = size.bits if division.code is op.REDUCE else size.lo.bit_length()
    return division.facts_of_operands()[0].bits - least + 1
