"""Regroup wide products that are only reduced, so that more of them are the same, or squares.

A small constant factor moves to the outside, and `x * y * y` becomes `x * y**2`. So `2 * u * h * h`
and `u * h * h` share their work with each other, and with `h**3`. No value changes.
"""

from __future__ import annotations

from collections import Counter

from ctpy.analysis.congruences import find_moduli
from ctpy.ir import op
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import Value, operations
from ctpy.passes.driver import Analysis, Unit, step

_SMALL = 32  # bits


@step(needs=Analysis.ALL, spoils=Analysis.ALL)
def share_products(unit: Unit) -> None:
    function = unit.function
    wanted = find_moduli(function)
    uses = Counter(x for each in operations(function.body) for x in each.arguments)
    multiples: dict[Value, tuple[int, Value]] = {}  # as a small constant times something else
    factors: dict[Value, tuple[Value, Value]] = {}  # of that, where it has no other use

    def split(value: Value) -> tuple[int, Value]:
        return multiples.get(value, (1, value))

    def regroup(b: Builder, each: Value) -> Value:
        if each.code not in (op.MUL, op.SQUARE, op.SHL) or each.vector or each not in wanted:
            return each
        left, right = each.arguments[0], each.arguments[-1]
        (m, x), (n, y) = split(left), split(right)
        if (small := _small_factor(each)) and (m * small).bit_length() <= _SMALL:
            multiples[each] = m * small, x
            return each
        if each.code is op.SHL or min(x.fact.bits, y.fact.bits) <= 64:
            return each
        for product, other in ((left, y), (right, x)):
            if other in factors.get(product, ()):
                first, second = factors[product]
                x, y = second if first is other else first, b.mul(other, other)
                break
        product = b.mul(x, y)
        if (m * n).bit_length() <= _SMALL:
            multiples[each] = m * n, product
            if uses[each] == 1 and x is not y:
                factors[each] = x, y
        return b.mul(product, m * n)

    rewrite(function.body, regroup, Builder([]))


def _small_factor(each: Value) -> int | None:
    number = each.arguments[-1].constant
    if each.code is op.SHL:
        return 1 << number if number is not None and 0 <= number < _SMALL else None
    return number if each.code is op.MUL else None
