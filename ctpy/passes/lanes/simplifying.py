"""Rewrites scalar operations in terms of the few that `numbers` does in lanes."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.analysis.widths import used_bits
from ctpy.ir import op
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import Function, Value, constant
from ctpy.passes.lanes.numbers.folding import folds
from ctpy.passes.lanes.short_division import divide_short, is_short_division
from ctpy.passes.lower.expand_integers import by_selects, expand_divisions


def simplify_for_lanes(
    function: Function, is_chosen: Callable[[Value], bool], short_words: bool = False
) -> None:
    """Only the operations that are chosen, and those that are made of them, can then be in lanes.

    A division that is chosen must be marked as secret, or it may get a divide instruction.
    `short_words` says that a word of 64 bits costs more than one of 32.
    """

    def divide(b: Builder, each: Value) -> Value:
        if not is_short_division(each) or not is_chosen(each):
            return each
        if each.secret:
            function.note_transform("division", each.position, "a multiplication")
        return divide_short(b, each)

    def is_folded(each: Value) -> bool:
        return each.code is not op.DIV and folds(each.arguments[1].constant) and is_chosen(each)

    rewrite(function.body, _by_shifts, Builder([]))
    if short_words:
        rewrite(function.body, divide, Builder([]))
    expand_divisions(function, kept=is_folded)
    used = used_bits(function, by_range=False)

    def shift(b: Builder, each: Value) -> Value:
        if each.code in (op.SHL, op.SHR) and each.arguments[1].constant is None and each in used:
            return _shift(b, each, max(used[each], 1))
        return each

    for rule in (shift, by_selects, _by_words):
        rewrite(function.body, rule, Builder([]))


def _by_shifts(b: Builder, each: Value) -> Value:
    if each.code is not op.ROTL:
        return each
    bits = each.number
    a, count = b.low(each.arguments[0], bits), b.apply(op.MOD, each.arguments[1], bits)
    left, right = b.apply(op.SHL, a, count), b.apply(op.SHR, a, b.sub(bits, count))
    return b.low(b.apply(op.OR, left, right), bits)


def _shift(b: Builder, each: Value, used: int) -> Value:
    """By each of the count's upper bits in turn, until what is left is a shift of one word."""
    a, count = b.narrowed_operands(each)
    longest = a.fact.bits if each.code is op.SHR else min(used, each.fact.bits)
    count = b.apply(op.MIN, b.apply(op.MAX, count, 0), longest)

    def stage(value: Value, count: Value) -> tuple[Value, Value]:
        top = count.fact.bits - 1
        taken = b.low(b.apply(op.SHR, count, top), 1)
        return b.select(taken, b.apply(each.code, value, 1 << top), value), b.low(count, top)

    def fits_word(value: Value, count: Value) -> bool:
        return count.fact.hi < 64 and (value.fact.bits if each.code is op.SHR else longest) <= 64

    while count.constant is None and not fits_word(a, count):
        if each.code is op.SHR and used + count.fact.hi <= 64:
            a = b.low(a, used + count.fact.hi)
        else:
            a, count = stage(a, count)
    return b.apply(each.code, a, count)


def _by_words(b: Builder, each: Value) -> Value:
    code, (a, *rest) = each.code, each.arguments or (each,)
    if code in (op.ADDC, op.SUBB):
        return b.apply(op.ADD if code is op.ADDC else op.SUB, a, b.add(*rest))
    if code is op.SIGNED and each.number > 64:
        half = 1 << each.number - 1
        return b.sub(b.low(b.add(a, half), each.number), half)
    total = constant(0)
    if code is op.BSWAP and each.number > 64:
        for start in range(0, each.number, 64):
            size = min(each.number - start, 64)
            part = b.apply(op.BSWAP, b.apply(op.SHR, a, start), attribute=size)
            total = b.apply(op.OR, b.apply(op.SHL, total, size), part)
        return total
    if code is op.BIT_COUNT:
        for start in range(0, a.fact.bits, 32):
            total = b.add(total, _count_bits(b, b.low(b.apply(op.SHR, a, start), 32)))
        return total
    return each


def _count_bits(b: Builder, word: Value) -> Value:
    """Of 32 bits: the counts of neighbouring fields are added until one is left."""
    for size in (1, 2, 4, 8, 16):
        fields = (1 << 32) // ((1 << size) + 1)
        upper = b.apply(op.SHR, word, size)
        word = b.add(b.apply(op.AND, word, fields), b.apply(op.AND, upper, fields))
    return b.low(word, 6)
