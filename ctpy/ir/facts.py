"""What is known about an exact integer: an interval and the bits that may be set."""

from __future__ import annotations

from typing import NamedTuple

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
        lo, hi, _ = self
        if lo is _NEGATIVE or hi is INFINITY:
            return INFINITY
        return hi.bit_length() if lo >= 0 else bits_for(lo, hi)

    def admits(self, value: int) -> bool:
        above = self.lo is _NEGATIVE or self.lo <= value
        return above and (self.hi is INFINITY or value <= self.hi) and not value & ~self.mask

    def sample(self) -> int:
        """A value that fits, if any does: zero if it can be, and otherwise the least."""
        if self.lo <= 0 <= self.hi:
            return 0
        if self.lo is _NEGATIVE:
            return self.hi & self.mask
        value = self.lo
        while (stray := value & ~self.mask) and value < self.hi:
            top = 1 << stray.bit_length() - 1
            value = (value | top - 1) + 1
        return min(value, self.hi)

    def within(self, lo: int, hi: int) -> bool:
        return lo <= self.lo and self.hi <= hi

    def __str__(self) -> str:
        return f"{self.lo}..{self.hi} with the bits {self.mask:#x}"

    def join(self, other: Fact) -> Fact:
        (lo, hi, mask), (least, most, bits) = self, other
        return _new(Fact, (least if least < lo else lo, most if most > hi else hi, mask | bits))

    def meet(self, other: Fact) -> Fact:
        (lo, hi, mask), (least, most, bits) = self, other
        return between(least if least > lo else lo, most if most < hi else hi, mask & bits)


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
        lo, hi = 0 if lo < 0 else lo, mask if mask < hi else hi
    if lo >= 0 and hi is not INFINITY:
        mask &= (1 << hi.bit_length()) - 1
        hi = mask if mask < hi else hi
    if not mask & 1 and mask:
        step = mask & -mask
        lo = lo if lo is _NEGATIVE else lo + -lo % step
        hi = hi if hi is INFINITY else hi - hi % step
    return _new(Fact, (lo, hi, mask))


def container(bits: int) -> int:
    """The width of the registers that hold `bits`."""
    return 32 if bits <= 32 else -(-bits // 64) * 64


def exactly(value: int) -> Fact:
    return _new(Fact, (value, value, value))


ANYTHING = Fact(_NEGATIVE, INFINITY)
BOOLEAN = Fact(0, 1, 1)
TRUE, FALSE = exactly(1), exactly(0)
