"""Floor division and remainder by a constant.

A narrow division becomes a multiplication. A wide value is reduced by folding if the modulus is
just below a power of two, and otherwise by Barrett's method. Each function gives its result and a
phrase for the report.
"""

from __future__ import annotations

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between, container
from ctpy.ir.nodes import Value, constant
from ctpy.ir.op import Op
from ctpy.passes.lower.expand_integers import barrett
from ctpy.passes.lower.expand_integers.barrett import Reciprocal


def _folds(modulus: int) -> bool:
    bits = modulus.bit_length()
    return bits > 60 and ((1 << bits) - modulus).bit_length() <= bits // 2 - 4


def loose_bound(modulus: int) -> int:
    """The largest value that a reduction which is not made canonical may leave."""
    bits = modulus.bit_length()
    if _folds(modulus) and bits % 64:
        return (1 << bits) + (((1 << bits) - modulus) << 24)
    return min(3 * modulus, (1 << container(bits)) - 1)


def suits_montgomery(modulus: int) -> bool:
    """Whether a product costs less in Montgomery's form. Past ten limbs it costs the same."""
    return modulus % 2 == 1 and 1 << 64 < modulus < 1 << 640 and not _folds(modulus)


def montgomery(b: Builder, a: Value, modulus: int, bits: int) -> Value:
    """See `op.MONTGOMERY`. Each limb in turn is made zero, and dropped."""
    clearing, low = -pow(modulus, -1, 1 << 64) % (1 << 64), b.low(a, bits)
    for _ in range(bits // 64):
        times = b.low(b.mul(b.low(low, 64), clearing), 64)
        if clearing == 1:  # the modulus ends in a limb of ones, and that limb needs no product
            low = b.add(b.apply(op.SHR, low, 64), b.mul(times, modulus + 1 >> 64))
        else:
            low = b.apply(op.SHR, b.add(low, b.mul(times, modulus)), 64)
    if rest := bits % 64:
        times = b.low(b.mul(b.low(low, rest), clearing), rest)
        low = b.apply(op.SHR, b.add(low, b.mul(times, modulus)), rest)
    return b.add(b.apply(op.SHR, a, bits), low)


def _lifted(b: Builder, a: Value, divisor: int) -> tuple[Value, int]:
    """`a` plus as many divisors as make it non-negative, and that number."""
    times = max(-(a.fact.lo // divisor), 0)
    return b.add(a, times * divisor), times


def _subtract_if_over(b: Builder, a: Value, modulus: int) -> Value:
    less = b.sub(a, modulus)
    kept = b.select(b.lt(less, 0), a, less)
    return b.narrow(kept, between(0, max(a.fact.hi - modulus, modulus - 1)))


def _fold(b: Builder, a: Value, modulus: int, most: int) -> Value:
    bits = modulus.bit_length()
    while a.fact.hi > most:
        # A cut between limbs needs no shifts, and serves while a whole limb or more is above it.
        cut = container(bits) if a.fact.bits > container(bits) + 64 else bits
        if a.fact.bits > 2 * cut + 128:
            cut = a.fact.bits // 2 // 64 * 64 + 64
        high = b.mul(b.apply(op.SHR, a, cut), (1 << cut) % modulus)
        folded = b.add(b.low(a, cut), high)
        if folded.fact.hi >= a.fact.hi:
            break
        a = folded
    return a


def _without_overflow(b: Builder, a: Value, modulus: int, bits: int) -> Value:
    """A congruent value of so many bits, if `a` has only a few more. Otherwise `a`."""
    excess, top = (1 << bits) - modulus, 1 << bits
    if a.fact.hi >= top + modulus:
        if (a.fact.hi >> bits) * excess > modulus or a.fact.bits > bits + 64 or _folds(modulus):
            return a
        a = b.add(b.low(a, bits), b.mul(b.apply(op.SHR, a, bits), excess))
    overflows = b.sub(0, b.apply(op.SHR, a, bits))
    return b.low(b.add(a, b.apply(op.AND, overflows, excess)), bits)


def _barrett(b: Builder, a: Value, divisor: int) -> tuple[Value, Value]:
    """A quotient that is short by at most one, and what it leaves."""
    quotient = barrett.estimate(b, a, constant(divisor), Reciprocal.of_constant(divisor, a))
    return quotient, barrett.remainder(b, a, constant(divisor), quotient)


def _by_reciprocal(b: Builder, a: Value, divisor: int) -> Value:
    shift = 0
    while -(1 << shift) % divisor * a.fact.hi >= 1 << shift:
        shift += 1
    return b.apply(op.SHR, b.mul(a, -(-(1 << shift) // divisor)), shift)


def reduce(b: Builder, a: Value, modulus: int, most: int) -> tuple[Value, str]:
    """Some value in 0..most that is congruent to `a`."""
    lift = -(a.fact.lo // modulus) * modulus
    if a.fact.hi <= most and 0 < lift <= most + 1 and modulus.bit_length() > 64:
        # A top limb that has only the sign is the mask already.
        sign = a.fact.bits - 1 if a.fact.bits % 64 == 1 else container(a.fact.bits) - 1
        negative = b.apply(op.SHR, a, sign)
        return b.narrow(b.add(a, b.apply(op.AND, negative, lift)), between(0, most)), "addition"
    a, how = _lifted(b, a, modulus)[0], "subtraction"
    top = most + 1
    if not top & most and most < a.fact.hi < top + (1 << 63) - top % modulus:
        # What overflows is so little that, when it does, only the lowest limb is not zero.
        over, worth = b.apply(op.SHR, a, most.bit_length()), top % modulus
        carry = b.apply(op.AND, b.sub(0, over), worth) if over.fact.hi == 1 else b.mul(over, worth)
        upper = b.apply(op.AND, a, top - (1 << 64))
        return b.apply(op.OR, upper, b.low(b.add(b.low(a, 64), carry), 64)), "folding"
    if not top & most and most < a.fact.hi and top < 2 * modulus and modulus >> 64:
        a, how = _without_overflow(b, a, modulus, most.bit_length()), "folding"
    if a.fact.hi > most and _folds(modulus):
        a, how = (
            _fold(b, a, modulus, max(most, 2 * modulus - 1 if most < modulus else most)),
            "folding",
        )
    elif a.fact.hi >= most + 2 * modulus and a.fact.bits <= 64:
        rest = b.sub(a, b.mul(_by_reciprocal(b, a, modulus), modulus))
        a, how = b.narrow(rest, between(0, modulus - 1)), "a multiplication"
    elif a.fact.hi >= most + 4 * modulus or (
        a.fact.hi > most + 2 * modulus and modulus.bit_length() <= 64
    ):
        a, how = _barrett(b, a, modulus)[1], "Barrett reduction"
    while a.fact.hi > most:
        a = _subtract_if_over(b, a, modulus)
    return a, how


def divide(b: Builder, code: Op, a: Value, divisor: int) -> tuple[Value, str]:
    if divisor < 0:
        result, how = divide(b, code, b.sub(0, a), -divisor)
        return (result if code is op.DIV else b.sub(0, result)), how
    if not divisor & divisor - 1:
        return b.apply(code, a, divisor or 1), "a shift"
    if code is op.MOD:
        return reduce(b, a, divisor, divisor - 1)
    a, times = _lifted(b, a, divisor)
    if a.fact.bits <= 64 or a.fact.hi < divisor:
        return b.sub(_by_reciprocal(b, a, divisor), times), "a multiplication"
    quotient, rest = _barrett(b, a, divisor)
    return b.sub(b.add(quotient, b.le(divisor, rest)), times), "Barrett reduction"
