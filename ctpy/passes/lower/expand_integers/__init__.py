"""Rewrite integer operations that have no constant-time instruction in terms of those that do.

Afterwards there is no division by a secret, no shift by more than a limb's worth of a run-time
count, no product too large to unroll, and no min, max, abs or bit_length. A value of which only
the low bits are `used` may now be right only in those, and its fact says nothing of the rest.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

from ctpy.analysis.widths import note_used_bits, used_bits
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import Function, Value, constant, operations
from ctpy.ir.op import Phase
from ctpy.passes.driver import Unit, step
from ctpy.passes.lower.expand_integers import by_constant, inversion, products
from ctpy.passes.lower.expand_integers.by_variable import DIVISIONS, Divisions, is_reduced

_BY_SELECTS = frozenset({op.MIN, op.MAX, op.ABS, op.FIT, op.BIT_LENGTH})


@step(leaves=Phase.SIMPLE)
def expand_integers(unit: Unit) -> None:
    function = unit.function
    expand_divisions(function)
    if any(each.code is op.UPPER_PRODUCT for each in operations(function.body)):
        rewrite(function.body, _upper_product, Builder([]))
    _expand_shifts_and_products(function)
    rewrite(function.body, by_selects, Builder([]))


def expand_divisions(function: Function, kept: Callable[[Value], bool] | None = None) -> None:
    """Inverses too. `kept` says which divisions by a constant to leave as they are."""
    codes = {each.code for each in operations(function.body)}
    if codes.isdisjoint({op.INVERSE, op.MONTGOMERY, *DIVISIONS}):
        return
    used_bits(function)  # refuses an unbounded dividend
    if op.INVERSE in codes:
        rewrite(function.body, functools.partial(_invert, function), Builder([]))
    divisions = Divisions(function)

    def divide(b: Builder, each: Value) -> Value | None:
        if each.code is op.MONTGOMERY:
            if kept and kept(each):
                return each
            a, modulus = b.narrowed_operands(each)
            return by_constant.montgomery(b, a, modulus.number, each.number)
        if each.code not in DIVISIONS:
            return None if divisions.prepare_at(b, each) else each
        if is_reduced(each):
            return b.narrowed_operands(each)[0]
        if kept and kept(each):
            return each
        if (divisor := each.arguments[1].constant) is None:
            result, how = divisions.expand(b, each)
        elif each.code is op.REDUCE:
            a = b.narrowed_operands(each)[0]
            result, how = by_constant.reduce(b, a, divisor, each.number)
            how += ", not made canonical"
        else:
            result, how = by_constant.divide(b, each.code, b.narrowed_operands(each)[0], divisor)
        if how and each.secret:
            function.note_transform("division", each.position, how)
        return result

    rewrite(function.body, divide, Builder([]))


def _upper_product(b: Builder, each: Value) -> Value:
    if each.code is not op.UPPER_PRODUCT:
        return each
    a, c = each.arguments
    return products.upper_product(b, a, c, each.number)


def _expand_shifts_and_products(function: Function) -> None:
    used = note_used_bits(function)

    def expand(b: Builder, each: Value) -> Value:
        if each.vector or each not in used:
            return each
        if each.code in (op.SHL, op.SHR) and each.arguments[1].constant is None:
            return _shift(function, b, each, min(used[each], each.fact.bits))
        if each.code in (op.MUL, op.SQUARE):
            a, c, bits = each.arguments[0], each.arguments[-1], min(used[each], each.fact.bits)
            return products.low_product(b, a, c, bits) if products.is_large(a, c, bits) else each
        return each

    rewrite(function.body, expand, Builder([]))


def _invert(function: Function, b: Builder, each: Value) -> Value:
    if each.code is not op.INVERSE:
        return each
    a, modulus = b.narrowed_operands(each)
    if each.secret:
        steps = inversion.steps_for(modulus.fact.bits)
        function.note_transform("power", each.position, f"an inverse in {steps:,} divsteps")
    return inversion.inverse(b, b.apply(op.MOD, a, modulus), modulus)


def by_selects(b: Builder, each: Value) -> Value:
    if each.code not in _BY_SELECTS or each.vector:
        return each
    a, *rest = b.narrowed_operands(each)
    if each.code is op.ABS:
        return b.select(b.lt(a, 0), b.sub(0, a), a)
    if each.code is op.FIT:  # a public value must stay in range even where it failed its check
        lo, hi = each.attribute_as(Bounds)
        return a if each.secret else b.select(b.lt(a, lo), lo, b.select(b.lt(hi, a), hi, a))
    if each.code is not op.BIT_LENGTH:
        return b.select(b.lt(a, rest[0]), *((a, rest[0]) if each.code is op.MIN else (rest[0], a)))
    top, base = b.low(a, 64), constant(0)
    for start in range(64, a.fact.bits, 64):
        limb = b.low(b.apply(op.SHR, a, start), 64)
        empty = b.eq(limb, 0)
        top, base = b.select(empty, top, limb), b.select(empty, base, start)
    for distance in (1, 2, 4, 8, 16, 32):
        top = b.apply(op.OR, top, b.apply(op.SHR, top, distance))
    return b.add(base, b.apply(op.BIT_COUNT, top))


def _shift(function: Function, b: Builder, each: Value, bits: int) -> Value:
    """Only the low `bits` of the result are used."""
    (a, count), code = b.narrowed_operands(each), each.code
    if count.fact.within(0, 63):
        each.arguments = (a, count)
        return each
    count = b.apply(op.MIN, b.apply(op.MAX, count, 0), bits if code is op.SHL else a.fact.bits)
    stages = range(6, count.fact.bits)
    if len(stages) > 1 and each.secret:
        function.note_transform("shift", each.position, f"{len(stages) + 1} conditional shifts")

    def by_limbs(value: Value, order: Iterable[int]) -> Value:
        for stage in order:
            moved = b.apply(code, value, 1 << stage)
            value = b.select(b.low(b.apply(op.SHR, count, stage), 1), moved, value)
        return value

    # Each order keeps the values on the way as short as they can be.
    if code is op.SHL:
        return by_limbs(b.apply(code, a, b.low(count, 6)), stages)
    a = by_limbs(a, reversed(stages))
    return b.apply(code, b.low(a, bits + 63) if bits < each.fact.bits else a, b.low(count, 6))
