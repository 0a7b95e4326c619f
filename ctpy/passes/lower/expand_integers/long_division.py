"""Division by a run-time value, without a divide instruction except on narrow public values.

A short quotient is found a bit at a time. Otherwise the divisor is shifted until its top bit is
set, and each digit of the quotient comes from Barrett's method. A digit is one limb, or as long as
the divisor if that divides often enough to pay for so long a reciprocal.
"""

from __future__ import annotations

from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import Fact, between
from ctpy.ir.nodes import Value, constant
from ctpy.limits import limit
from ctpy.passes.lower.expand_integers import barrett
from ctpy.passes.lower.expand_integers.barrett import GUARD, Reciprocal
from ctpy.passes.lower.expand_integers.products import Limbs

WIDEST = limit("integer width") - 256  # bits of a dividend, with room for what is made of it
LIMB_DIGIT = 65  # the precision that a digit of one limb needs
MOST_BY_BITS = LIMB_DIGIT + GUARD + 32  # rounds; about what a limb's reciprocal costs


class Divisor(NamedTuple):
    """A positive divisor, made ready for quotients of up to `precision` bits."""

    value: Value
    multiple: Value  # the divisor, shifted left until its top bit is set
    shift: Value
    reciprocal: Reciprocal  # of the multiple
    precision: int


def magnitude(fact: Fact) -> Fact:
    """What is divided by, for a divisor with this fact. Zero, on a masked path, counts as one."""
    return between(max(fact.lo, -fact.hi, 1), max(fact.hi, -fact.lo, 1))


def quotient_bits(dividend_bits: int, divisor: Fact) -> int:
    return max(dividend_bits - divisor.lo.bit_length() + 1, 0)


def prepare(b: Builder, divisor: Value, size: Fact, precision: int) -> Divisor:
    """Where the divisor's magnitude is outside `size`, another is prepared in its place."""
    bits = size.bits
    positive = b.apply(op.MAX, b.low(b.apply(op.ABS, divisor), bits), 1 << size.lo.bit_length() - 1)
    shift = b.sub(bits, b.apply(op.BIT_LENGTH, positive))
    multiple = b.low(b.apply(op.SHL, positive, shift), bits)
    multiple = b.narrow(multiple, between(1 << bits - 1, (1 << bits) - 1))
    return Divisor(positive, multiple, shift, _reciprocal(b, multiple, precision), precision)


def _reciprocal(b: Builder, divisor: Value, precision: int) -> Reciprocal:
    """Only the divisor's leading bits matter. Rounding them down adds under one to the answer."""
    scale = divisor.fact.bits - 1 + precision + GUARD
    drop = max(divisor.fact.bits - precision - GUARD - 2, 0)
    one, leading = constant(1 << scale - drop), b.apply(op.SHR, divisor, drop)
    if quotient_bits(one.fact.bits, leading.fact) <= MOST_BY_BITS:
        quotient = by_bits(b, one, leading)[0]
    else:
        quotient = by_multiple(b, one, prepare(b, leading, leading.fact, LIMB_DIGIT))[0]
    least, most = (one.number // end for end in (leading.fact.hi, leading.fact.lo))
    quotient = b.narrow(quotient, between(least, most))
    return Reciprocal(b.sub(quotient, drop > 0), scale)


def by_prepared(b: Builder, a: Value, divisor: Divisor) -> tuple[Value, Value]:
    """The quotient and the remainder. Here and below, `a` is not negative."""
    shift, upper = divisor.shift, constant(0)
    if a.fact.bits + shift.fact.hi > WIDEST:
        upper, a = by_multiple(b, a, divisor)
    quotient, rest = by_multiple(b, b.apply(op.SHL, a, shift), divisor)
    return b.add(b.apply(op.SHL, upper, shift), quotient), b.apply(op.SHR, rest, shift)


def by_multiple(b: Builder, a: Value, divisor: Divisor) -> tuple[Value, Value]:
    multiple = divisor.multiple
    bits = quotient_bits(a.fact.bits, multiple.fact)
    if bits <= divisor.precision:
        return _digit(b, a, divisor, bits) if bits else (constant(0), a)
    size = (divisor.precision - 1) // 64  # of a digit, in limbs
    count = -(-bits // (64 * size))
    dividend, quotient = Limbs(b, size * count, a), Limbs(b, size * count)

    def step(index: Value, rest: Value) -> list[Value]:
        at = b.mul(b.sub(count - 1, index), size)
        part = b.apply(op.OR, b.apply(op.SHL, rest, 64 * size), dividend.load(at, size))
        digit, rest = _digit(b, part, divisor, 64 * size)
        quotient.store(at, size, digit)
        return [rest]

    first = b.apply(op.SHR, a, 64 * size * count)
    (rest,) = b.repeat(count, step, [first], [between(0, multiple.fact.hi - 1)])
    return quotient.load(0, size * count), rest


def _digit(b: Builder, a: Value, divisor: Divisor, bits: int) -> tuple[Value, Value]:
    """One step, whose quotient is known to fit so many bits."""
    multiple, (value, scale) = divisor.multiple, divisor.reciprocal
    spare = (scale - GUARD - a.fact.bits) // 64 * 64
    shortened = Reciprocal(b.apply(op.SHR, value, spare), scale - spare)
    quotient = b.low(barrett.estimate(b, a, multiple, shortened), bits)
    rest = barrett.remainder(b, a, multiple, quotient)
    less = b.sub(rest, multiple)
    short = b.lt(less, 0)
    rest = b.narrow(b.select(short, rest, less), between(0, multiple.fact.hi - 1))
    return b.low(b.add(quotient, b.negate(short)), bits), rest


def by_bits(b: Builder, a: Value, divisor: Value) -> tuple[Value, Value]:
    """The dividend's bits leave one register at the top as the quotient's enter at the bottom."""
    rounds = quotient_bits(a.fact.bits, divisor.fact)
    if not rounds:
        return constant(0), a

    def step(_: Value, bits: Value, rest: Value) -> list[Value]:
        rest = b.apply(op.OR, b.apply(op.SHL, rest, 1), b.apply(op.SHR, bits, rounds - 1))
        less = b.sub(rest, divisor)
        short = b.lt(less, 0)
        return [
            b.apply(op.OR, b.low(b.apply(op.SHL, bits, 1), rounds), b.negate(short)),
            b.select(short, rest, less),
        ]

    facts = [between(0, (1 << rounds) - 1), between(0, divisor.fact.hi - 1)]
    quotient, rest = b.repeat(rounds, step, [b.low(a, rounds), b.apply(op.SHR, a, rounds)], facts)
    return quotient, rest
