"""What is known about an exact integer: an interval and the bits that may be set.

`transfer` gives the fact of each scalar operation from the facts of its operands. It assumes that
the operation does not raise: a divisor is not zero and a shift count is not negative.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctpy.language.types import bits_for
from ctpy.limits import limit

_WIDTH = limit("integer width")


class _Infinite(int):
    """Compares beyond every bound that is kept, and absorbs arithmetic."""

    def __neg__(self) -> int:
        return INFINITY if self < 0 else _NEGATIVE

    __invert__ = __neg__

    def __abs__(self) -> int:
        return INFINITY

    def __add__(self, other: int) -> int:
        return self

    __radd__ = __sub__ = __lshift__ = __rshift__ = __add__

    def __rsub__(self, other: int) -> int:
        return -self

    def __mul__(self, other: int) -> int:
        return 0 if other == 0 else self if other > 0 else -self

    __rmul__ = __floordiv__ = __mul__

    def __repr__(self) -> str:
        return "inf" if self > 0 else "-inf"


INFINITY: int = _Infinite(1 << _WIDTH + 1)
_NEGATIVE: int = _Infinite(-1 << _WIDTH + 1)
_LARGEST = 1 << _WIDTH
_SMALLEST = -_LARGEST
_new = tuple.__new__


class Fact(NamedTuple):
    """`lo <= x <= hi` and `x & ~mask == 0`. With `lo > hi`, no value fits."""

    lo: int
    hi: int
    mask: int = -1

    @property
    def bounded(self) -> bool:
        return self.lo is not _NEGATIVE and self.hi is not INFINITY

    @property
    def bits(self) -> int:
        return bits_for(self.lo, self.hi) if self.bounded else INFINITY

    def within(self, lo: int, hi: int) -> bool:
        return lo <= self.lo and self.hi <= hi

    def join(self, other: Fact) -> Fact:
        return Fact(min(self.lo, other.lo), max(self.hi, other.hi), self.mask | other.mask)

    def meet(self, other: Fact) -> Fact:
        return between(max(self.lo, other.lo), min(self.hi, other.hi), self.mask & other.mask)


def between(lo: int, hi: int, mask: int = -1) -> Fact:
    """The tightest fact that the three parts give together."""
    if 0 <= lo <= hi <= _LARGEST and mask & 1:
        mask &= (1 << hi.bit_length()) - 1
        return _new(Fact, (lo, hi if hi < mask else mask, mask))
    if lo < _SMALLEST:
        lo = _NEGATIVE
    elif lo > _LARGEST:
        lo = _LARGEST
    if hi > _LARGEST:
        hi = INFINITY
    elif hi < _SMALLEST:
        hi = _SMALLEST
    if mask >= 0:
        lo, hi = max(lo, 0), min(hi, mask)
    if lo >= 0 and hi is not INFINITY:
        mask &= (1 << hi.bit_length()) - 1
        hi = min(hi, mask)
    if not mask & 1 and mask:
        step = mask & -mask
        lo = lo if lo is _NEGATIVE else lo + -lo % step
        hi = hi if hi is INFINITY else hi - hi % step
    return Fact(lo, hi, mask)


def exactly(value: int) -> Fact:
    return Fact(value, value, value)


ANYTHING = Fact(_NEGATIVE, INFINITY)
BOOLEAN = Fact(0, 1, 1)
TRUE, FALSE = exactly(1), exactly(0)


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


_RULES: dict[str, Callable[..., Fact]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "square": lambda a: _mul(_abs(a), _abs(a)),
    "addc": lambda a, b, c: _add(_add(a, b), c),
    "subb": lambda a, b, c: _sub(_sub(a, b), c),
    "and": _and,
    "or": _or,
    "xor": _xor,
    "shl": _shl,
    "shr": _shr,
    "div": _div,
    "udiv": _div,
    "mod": _mod,
    "lt": _lt,
    "eq": _eq,
    "min": lambda a, b: between(min(a.lo, b.lo), min(a.hi, b.hi), a.mask | b.mask),
    "max": lambda a, b: between(max(a.lo, b.lo), max(a.hi, b.hi), a.mask | b.mask),
    "abs": _abs,
    "select": _select,
    "bit_length": _bit_length,
    "bit_count": lambda a: between(min(max(a.lo, 0), 1), _bit_length(a).hi),
    "copy": lambda a: a,
    "guess": lambda a, _: a,
    "release": lambda a: a,
}


def _rotate(bits: int, value: int, count: int) -> int:
    value, count = value % (1 << bits), count % bits
    return (value << count | value >> bits - count) % (1 << bits)


# The meaning of each pure scalar operation. Those that take an attribute get it first.
MEANING: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "square": lambda a: a * a,
    "addc": lambda a, b, c: a + b + c,
    "subb": lambda a, b, c: a - b - c,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << max(b, 0),
    "shr": lambda a, b: a >> max(b, 0),
    "div": lambda a, b: a // (b or 1),
    "udiv": lambda a, b: a // (b or 1),
    "mod": lambda a, b: a % (b or 1),
    "lt": lambda a, b: int(a < b),
    "eq": lambda a, b: int(a == b),
    "min": min,
    "max": max,
    "abs": abs,
    "select": lambda c, a, b: a if c else b,
    "bit_length": int.bit_length,
    "bit_count": int.bit_count,
    "copy": lambda a: a,
    "signed": lambda bits, a: (a + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1),
    "fit": lambda bounds, a: min(
        max(a, bounds[0]), bounds[1]
    ),  # where a check has shown that it does
    "rotl": _rotate,
    "bswap": lambda bits, a: int.from_bytes((a % (1 << bits)).to_bytes(bits // 8, "little"), "big"),
}


def transfer(code: str, attribute: Any, operands: Sequence[Fact]) -> Fact | None:
    """The fact of a scalar operation's result, or None if its operands do not determine it."""
    if (
        operands
        and operands[0].lo == operands[0].hi
        and code in MEANING
        and all(f.lo == f.hi for f in operands)
    ):
        values = [f.lo for f in operands]
        if code != "shl" or values[1] <= _WIDTH:
            value = MEANING[code](*values if attribute is None else (attribute, *values))
            return between(value, value, value if abs(value) <= _LARGEST else -1)
    if rule := _RULES.get(code):
        return rule(*operands)
    if code == "signed":
        top = 1 << attribute - 1
        return operands[0] if operands[0].within(-top, top - 1) else between(-top, top - 1)
    if code == "reduce":
        return operands[0] if operands[0].within(0, attribute[1]) else between(0, attribute[1])
    if code == "fit":
        if operands[0].within(*attribute):
            return operands[0]
        return between(*(MEANING[code](attribute, bound) for bound in operands[0][:2]))
    if code in ("rotl", "bswap"):
        return between(0, (1 << attribute) - 1)
    return None
