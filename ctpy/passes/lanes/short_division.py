"""Division of a number of up to 32 bits by a small constant, with no product of more than 32.

A scalar multiplies by a long reciprocal, which in lanes would need words of 64 bits. Here the top
16 bits of the dividend give an estimate of the quotient, and masked subtractions correct it.
"""

from __future__ import annotations

from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.builder import Builder, Operand, operand
from ctpy.ir.facts import ANYTHING, between
from ctpy.ir.nodes import Value, constant
from ctpy.ir.op import Op
from ctpy.ir.transfer import transfer
from ctpy.passes.lanes.numbers import is_short_product
from ctpy.passes.lanes.numbers.words import word_bits

_HALF = 16  # bits


class _Split(NamedTuple):
    """The dividend is `quotient * divisor + rest`."""

    quotient: Value
    rest: Value


def is_short_division(each: Value) -> bool:
    if each.code not in (op.DIV, op.MOD):
        return False
    divisor, dividend = each.arguments[1].constant or 0, each.facts_of_operands()[0]
    is_small = 2 < divisor < 1 << _HALF and divisor.bit_count() > 1
    return is_small and dividend.bounded and dividend.hi - min(dividend.lo - divisor, 0) < 1 << 32


def divide_short(b: Builder, each: Value) -> Value:
    a, divisor = b.narrowed_operands(each)[0], each.arguments[1].number
    if a.fact.within(-divisor, divisor - 1):
        split = _raised_if_negative(b, _Split(constant(0), a), divisor)
    else:
        times = max(-(a.fact.lo // divisor), 0)
        split = _Split(constant(-times), _plain(b, op.ADD, a, times * divisor) if times else a)
    while split.rest.fact.hi >= 3 * divisor:
        split = _estimated(b, split, divisor)
    while split.rest.fact.hi >= divisor:
        lower = _Split(b.add(split.quotient, 1), _plain(b, op.SUB, split.rest, divisor))
        split = _raised_if_negative(b, lower, divisor)
    return split.quotient if each.code is op.DIV else split.rest


def _plain(b: Builder, code: Op, *operands: Operand) -> Value:
    """The operation as it is written. The builder would move its constants outward."""
    fact = transfer(code, None, [operand(each).fact for each in operands])
    return b.emit(code, *operands, fact=fact or ANYTHING)


def _raised_if_negative(b: Builder, split: _Split, divisor: int) -> _Split:
    quotient, rest = split
    sign = b.apply(op.SHR, rest, max(rest.fact.bits, 1))
    raised = _plain(b, op.ADD, rest, b.apply(op.AND, sign, divisor))
    return _Split(b.add(quotient, sign), _at_most(b, raised, max(rest.fact.hi, divisor - 1)))


def _at_most(b: Builder, value: Value, most: int) -> Value:
    """A value that is known to lie in 0..most. Its higher bits need not be computed."""
    result = b.emit(op.COPY, b.low(value, word_bits(most.bit_length())), fact=between(0, most))
    result.unsure = True
    return result


def _estimated(b: Builder, split: _Split, divisor: int) -> _Split:
    """Takes off all but a few divisors, or all but 16 bits."""
    top, dropped = _top(b, split.rest)
    shift = max(_HALF - 1 + divisor.bit_length() - dropped, 0)
    factor, short = divmod(1 << dropped + shift, divisor)
    if not dropped and (divisor - short) * top.fact.hi < 1 << shift:
        factor, most = factor + 1, divisor - 1
    else:
        lost = top.fact.hi * short + divisor * ((1 << shift) - 1) >> shift
        most = lost + (1 << dropped) - 1
    quotient = b.apply(op.SHR, _plain(b, op.MUL, top, factor), shift)
    rest = _plain(b, op.SUB, split.rest, _plain(b, op.MUL, quotient, divisor))
    return _Split(b.add(split.quotient, quotient), _at_most(b, rest, most))


def _top(b: Builder, a: Value) -> tuple[Value, int]:
    """At most 16 upper bits, and how many are below them.

    Those of a product are the upper half of a product of its own, so that neither is needed whole.
    """
    if a.fact.bits <= _HALF or not is_short_product(a):
        dropped = max(a.fact.bits - _HALF, 0)
        return b.apply(op.SHR, a, dropped), dropped
    x, y = (
        _plain(b, op.SHL, each, _HALF - each.fact.bits) if each.constant is None
        else constant(each.constant << _HALF - each.fact.bits)
        for each in a.arguments
    )  # fmt: skip
    dropped = sum(each.fact.bits for each in a.arguments) - _HALF
    return b.apply(op.SHR, _plain(b, op.MUL, x, y), _HALF), dropped
