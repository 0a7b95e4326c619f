"""Integers of a fixed width, which wrap.

An operation is done exactly and wrapped to the widest fixed type among its operands; a shift, to
its left operand's. Comparisons and methods are `int`'s, and so exact. So is any operator with a
`bool` on its left, since CPython never asks the right operand then.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex

from ctpy.language.types import IntType


def widest(left: type[int], right: type[int]) -> type[Fixed]:
    """The type of an operation on values of two classes, at least one of them fixed."""
    if not issubclass(left, Fixed):
        assert issubclass(right, Fixed)
        return right
    if left is right or not issubclass(right, Fixed):
        return left
    if left.bits == right.bits:
        raise TypeError(f"{left.__name__} and {right.__name__} do not mix; convert one of them")
    return left if left.bits > right.bits else right


def _wrapping(exact: Callable[[int, int], int]) -> tuple[Any, Any]:
    """An operator's method and its reflection."""

    def method(left: int, right: int) -> Any:
        if not isinstance(left, int) or not isinstance(right, int):
            return NotImplemented
        return widest(type(left), type(right))(exact(left, right))

    return method, lambda right, left: method(left, right)


def _power(base: int, exponent: int) -> int:
    if operator.index(exponent) < 0:
        raise ValueError("a fixed type has no negative powers")
    return int.__pow__(base, exponent, 1 << 128)


_wrapping_power, _reflected_power = _wrapping(_power)


class Fixed(int):
    """The base of `u8` ... `i128`. Calling one converts an integer, wrapping."""

    __slots__ = ()
    bits: ClassVar[int]
    signed: ClassVar[bool]
    type: ClassVar[IntType]

    def __init_subclass__(cls, bits: int, signed: bool) -> None:
        lo = -(1 << bits - 1) if signed else 0
        cls.bits, cls.signed, cls.type = bits, signed, IntType(lo, lo + (1 << bits) - 1, cls)
        cls.__doc__ = (
            f"{'A signed' if signed else 'An unsigned'} integer of {bits} bits, whose arithmetic "
            f"wraps. `{cls.__name__}(x)` converts an integer, wrapping."
        )

    def __new__(cls, value: SupportsIndex = 0) -> Self:
        lo, hi = cls.type.lo, cls.type.hi
        return int.__new__(cls, (operator.index(value) - lo & hi - lo) + lo)

    if TYPE_CHECKING:

        def __add__(self, other: int) -> Self: ...

        __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
        __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __add__
        __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __add__
    else:
        __add__, __radd__ = _wrapping(int.__add__)
        __sub__, __rsub__ = _wrapping(int.__sub__)
        __mul__, __rmul__ = _wrapping(int.__mul__)
        __floordiv__, __rfloordiv__ = _wrapping(int.__floordiv__)
        __mod__, __rmod__ = _wrapping(int.__mod__)
        __and__, __rand__ = _wrapping(int.__and__)
        __or__, __ror__ = _wrapping(int.__or__)
        __xor__, __rxor__ = _wrapping(int.__xor__)

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return _wrapping_power(self, exponent)
        return int.__pow__(self, exponent, modulus)

    def __rpow__(self, base: Any, modulus: Any = None) -> Any:
        if modulus is None:
            return _reflected_power(self, base)
        return int.__rpow__(self, base, modulus)

    def __divmod__(self, other: int) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: int) -> tuple[Self, Self]:
        return other // self, other % self

    def __lshift__(self, count: int) -> Self:
        if not isinstance(count, int):
            return NotImplemented
        return builtins.type(self)(int.__lshift__(self, min(operator.index(count), self.bits)))

    def __rshift__(self, count: int) -> Self:
        if not isinstance(count, int):
            return NotImplemented
        return builtins.type(self)(int.__rshift__(self, count))

    def __invert__(self) -> Self:
        return builtins.type(self)(int.__invert__(self))

    def __neg__(self) -> Self:
        return builtins.type(self)(int.__neg__(self))

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Self:
        return builtins.type(self)(int.__abs__(self))


class u8(Fixed, bits=8, signed=False):
    __slots__ = ()


class u16(Fixed, bits=16, signed=False):
    __slots__ = ()


class u32(Fixed, bits=32, signed=False):
    __slots__ = ()


class u64(Fixed, bits=64, signed=False):
    __slots__ = ()


class u128(Fixed, bits=128, signed=False):
    __slots__ = ()


class i8(Fixed, bits=8, signed=True):
    __slots__ = ()


class i16(Fixed, bits=16, signed=True):
    __slots__ = ()


class i32(Fixed, bits=32, signed=True):
    __slots__ = ()


class i64(Fixed, bits=64, signed=True):
    __slots__ = ()


class i128(Fixed, bits=128, signed=True):
    __slots__ = ()
