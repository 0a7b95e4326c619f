"""The fact of each scalar operation's result, from the facts of its operands.

A rule takes it that the operation does not raise: a divisor is not zero and a shift count is not
negative.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import cast

from ctpy.ir import op
from ctpy.ir.attributes import Attribute, Bounds
from ctpy.ir.facts import BOOLEAN, FALSE, INFINITY, TRUE, Fact, between
from ctpy.ir.op import Op
from ctpy.limits import limit

_WIDTH = limit("integer width")


def _low_zeros(fact: Fact) -> int:
    return (fact.mask & -fact.mask).bit_length() - 1 if fact.mask else _WIDTH


def _aligned(*facts: Fact) -> int:
    mask = 0
    for fact in facts:
        mask |= fact.mask
    return -(mask & -mask)


def _ones(fact: Fact) -> int:
    """The bits set in every value."""
    if not fact.bounded or fact.lo < 0 <= fact.hi:
        return 0
    free = (fact.lo ^ fact.hi).bit_length()
    return fact.lo >> free << free


def _add(a: Fact, b: Fact) -> Fact:
    mask = _aligned(a, b) if a.mask & b.mask else a.mask | b.mask
    return between(a.lo + b.lo, a.hi + b.hi, mask)


def _sub(a: Fact, b: Fact) -> Fact:
    return between(a.lo - b.hi, a.hi - b.lo, _aligned(a, b))


def _mul(a: Fact, b: Fact) -> Fact:
    corners = (a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi)
    return between(min(corners), max(corners), -1 << min(_low_zeros(a) + _low_zeros(b), _WIDTH))


def _span(a: Fact, b: Fact, mask: int) -> Fact:
    """Any bitwise result: it is no wider than the operands."""
    if a.lo >= 0 and b.lo >= 0:
        return between(0, a.hi + b.hi, mask)
    both = a.join(b)
    top = 1 << both.bits - 1 if both.bounded else INFINITY
    return between(-top, top - 1, mask)


def _and(a: Fact, b: Fact) -> Fact:
    mask = a.mask & b.mask
    tops = [f.hi for f in (a, b) if f.lo >= 0]
    if tops:
        return between(max(_ones(a) & _ones(b), 0), min(tops), mask)
    if b.lo == b.hi:  # clears low bits
        return between(a.lo - ~b.lo, a.hi, mask)
    return _span(a, b, mask)


def _or(a: Fact, b: Fact) -> Fact:
    fact = _span(a, b, a.mask | b.mask)
    return Fact(max(a.lo, b.lo), fact.hi, fact.mask) if fact.lo >= 0 else fact


def _xor(a: Fact, b: Fact) -> Fact:
    if b.lo == b.hi == -1:
        return between(~a.hi, ~a.lo)
    return _span(a, b, (a.mask | b.mask) & ~(_ones(a) & _ones(b)))


def _shl(a: Fact, b: Fact) -> Fact:
    least, most = min(max(b.lo, 0), _WIDTH + 1), min(max(b.hi, 0), _WIDTH + 1)
    mask = a.mask << least if least == most <= _WIDTH else _aligned(a) << least
    return between(min(a.lo << least, a.lo << most), max(a.hi << least, a.hi << most), mask)


def _shr(a: Fact, b: Fact) -> Fact:
    least, most = min(max(b.lo, 0), _WIDTH + 1), min(max(b.hi, 0), _WIDTH + 1)
    lo, hi = min(a.lo >> least, a.lo >> most), max(a.hi >> least, a.hi >> most)
    if b.hi > _WIDTH:
        lo, hi = min(lo, 0), max(hi, -1)
    return between(lo, hi, a.mask >> least if b.lo == b.hi else -1)


def _div(a: Fact, b: Fact) -> Fact:
    divisors = [d for d in (b.lo, b.hi, -1, 1) if d and b.lo <= d <= b.hi] or [1]
    corners = [n // d for n in (a.lo, a.hi) for d in divisors]
    if not b.bounded:
        corners += [0, -1 if min(a.lo, b.lo) < 0 else 0]
    return between(min(corners), max(corners))


def _mod(a: Fact, b: Fact) -> Fact:
    if b.lo >= 0 and a.lo >= 0:
        return a if a.hi < b.lo else between(0, min(a.hi, max(b.hi - 1, 0)))
    return between(min(b.lo + 1, 0), max(b.hi - 1, 0))


def _lt(a: Fact, b: Fact) -> Fact:
    return TRUE if a.hi < b.lo else FALSE if a.lo >= b.hi else BOOLEAN


def _eq(a: Fact, b: Fact) -> Fact:
    if a.hi < b.lo or b.hi < a.lo or _ones(a) & ~b.mask or _ones(b) & ~a.mask:
        return FALSE
    return TRUE if a.lo == a.hi == b.lo == b.hi else BOOLEAN


def _select(condition: Fact, a: Fact, b: Fact) -> Fact:
    return a if condition.lo > 0 else b if condition.hi < 1 else a.join(b)


def _bit_length(a: Fact) -> Fact:
    return between(max(a.lo, 0).bit_length(), a.hi if a.hi is INFINITY else a.hi.bit_length())


def _abs(a: Fact) -> Fact:
    return between(max(a.lo, -a.hi, 0), max(-a.lo, a.hi))


def _signed(bits: int, a: Fact) -> Fact:
    top = 1 << bits - 1
    return a if a.within(-top, top - 1) else between(-top, top - 1)


def _reduce(most: int, a: Fact, modulus: Fact) -> Fact:
    return a if a.within(0, most) else between(0, most)


def _montgomery(bits: int, a: Fact, modulus: Fact) -> Fact:
    return between(a.lo >> bits, a.hi + ((1 << bits) - 1) * modulus.hi >> bits)


def _upper_product(column: int, a: Fact, b: Fact) -> Fact:
    lo, hi, _ = _mul(a, b)
    return between(min(lo >> 64 * column, 0), hi >> 64 * column)


def _fit(bounds: Bounds, a: Fact) -> Fact:
    lo, hi = bounds
    return a if a.within(lo, hi) else between(min(max(a.lo, lo), hi), min(max(a.hi, lo), hi))


def _classify(declared: Bounds, a: Fact) -> Fact:
    """A constant must not be folded, which would make what is computed from it public.

    It gets its type's range. If it is far narrower than that, as a count is, it gets its width's.
    """
    if a.lo != a.hi:
        return a
    whole, bits = between(*declared), max(a.bits, 1)
    if whole.bits <= max(2 * bits, 8):
        return a.join(whole)
    return between(-(1 << bits) if a.lo < 0 else 0, (1 << bits) - 1)


# As with an operation's meaning, a rule gets the attribute first, if there is one.
RULES: dict[Op, Callable[..., Fact]] = {
    op.ADD: _add,
    op.SUB: _sub,
    op.MUL: _mul,
    op.SQUARE: lambda a: _mul(_abs(a), _abs(a)),
    op.ADDC: lambda a, b, c: _add(_add(a, b), c),
    op.SUBB: lambda a, b, c: _sub(_sub(a, b), c),
    op.AND: _and,
    op.OR: _or,
    op.XOR: _xor,
    op.SHL: _shl,
    op.SHR: _shr,
    op.DIV: _div,
    op.UDIV: _div,
    op.MOD: _mod,
    op.INVERSE: lambda a, modulus: between(0, max(modulus.hi - 1, 0)),
    op.LT: _lt,
    op.EQ: _eq,
    op.MIN: lambda a, b: between(min(a.lo, b.lo), min(a.hi, b.hi), a.mask | b.mask),
    op.MAX: lambda a, b: between(max(a.lo, b.lo), max(a.hi, b.hi), a.mask | b.mask),
    op.ABS: _abs,
    op.SELECT: _select,
    op.BIT_LENGTH: _bit_length,
    op.BIT_COUNT: lambda a: between(min(max(a.lo, 0), 1), _bit_length(a).hi),
    op.COPY: lambda a: a,
    op.GUESS: lambda a, _: a,
    op.RELEASE: lambda note, a: a,
    op.CLASSIFY: _classify,
    op.SIGNED: _signed,
    op.REDUCE: _reduce,
    op.MONTGOMERY: _montgomery,
    op.UPPER_PRODUCT: _upper_product,
    op.FIT: _fit,
    op.ROTL: lambda bits, a, count: between(0, (1 << bits) - 1),
    op.BSWAP: lambda bits, a: between(0, (1 << bits) - 1),
}


def transfer(code: Op, attribute: Attribute, operands: Sequence[Fact]) -> Fact | None:
    """None if the operands do not determine the result."""
    rule = RULES.get(code)
    return _by_rule(rule, code, cast(Hashable, attribute), *operands) if rule else None


@functools.lru_cache(maxsize=1 << 12)
def _by_rule(rule: Callable[..., Fact], code: Op, attribute: Hashable, *operands: Fact) -> Fact:
    if code.meaning and operands[0].lo == operands[0].hi and all(f.lo == f.hi for f in operands):
        values = [f.lo for f in operands]
        if code is not op.SHL or values[1] <= _WIDTH:
            value = code.meaning(*values) if attribute is None else code.meaning(attribute, *values)
            return between(value, value, value if value.bit_length() <= _WIDTH else -1)
    return rule(*operands) if attribute is None else rule(attribute, *operands)
