"""Barrett's method: a quotient from a multiplication by the divisor's reciprocal."""

from __future__ import annotations

from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant
from ctpy.passes.lower.expand_integers.products import limbs_for

GUARD = 12  # bits; enough to make up for the lower columns of the widest product


class Reciprocal(NamedTuple):
    """`value` is `2**scale / divisor`, rounded down or a little further."""

    value: Value
    scale: int

    @classmethod
    def of_constant(cls, divisor: int, dividend: Value) -> Reciprocal:
        is_wide = dividend.fact.bits - divisor.bit_length() > 128
        scale = dividend.fact.bits + (GUARD if is_wide else 2)
        return cls(constant((1 << scale) // divisor), scale)


def estimate(b: Builder, a: Value, divisor: Value, reciprocal: Reciprocal) -> Value:
    """`a // divisor`, or one less. `a` times the reciprocal's error is at most `2**scale / 4`.

    That error takes under 1/4 from the quotient, the bits dropped from `a` under 1/2, and the
    columns left out of the product under 1/4.
    """
    drop = max(divisor.fact.lo.bit_length() - 2, 0)
    if limbs_for(a.fact.bits - drop // 64 * 64) == limbs_for(a.fact.bits - drop):
        drop -= drop % 64
    fraction = max(reciprocal.scale - drop, 0)
    column = max((fraction - GUARD) // 64 - 1, 0)
    factors = b.apply(op.SHR, a, drop), reciprocal.value
    upper = b.apply(op.UPPER_PRODUCT, *factors, attribute=column) if column else b.mul(*factors)
    return b.apply(op.SHR, upper, fraction - 64 * column)


def remainder(b: Builder, a: Value, divisor: Value, quotient: Value) -> Value:
    """What an estimate leaves, which is less than twice the divisor."""
    bound = between(0, 2 * divisor.fact.hi - 1)
    return b.narrow(b.low(b.sub(a, b.mul(quotient, divisor)), bound.bits), bound)
