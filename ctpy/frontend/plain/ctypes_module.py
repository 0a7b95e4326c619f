"""The integer types of `ctypes`, which code uses to wrap a number to a width."""

from __future__ import annotations

import ctypes
import operator
from typing import ClassVar, NoReturn, SupportsIndex

from ctpy.language.stand_ins import stands_for, unsupported


class Integer:
    _least: ClassVar[int]
    _mask: ClassVar[int]

    def __init__(self, value: SupportsIndex = 0, /, **named: object) -> None:
        if named:
            unsupported("a ctypes integer takes its value by position")
        self.value = value

    @property
    def value(self) -> int:
        return self._value

    @value.setter
    def value(self, new: SupportsIndex) -> None:
        self._value = (operator.index(new) - self._least & self._mask) + self._least

    def __bool__(self) -> bool:
        return self._value != 0

    def __hash__(self) -> NoReturn:
        raise TypeError("unhashable type")

    def __repr__(self) -> NoReturn:
        unsupported("a ctypes integer cannot be shown", "Use its value.")

    def __buffer__(self, flags: int, /) -> NoReturn:
        unsupported("the bytes of a ctypes integer do not compile", "Use its value.")

    def __copy__(self) -> NoReturn:
        unsupported("a ctypes integer cannot be copied", "Make a new one from its value.")


def _stand_in(original: type[ctypes._SimpleCData[int]]) -> None:
    bits, signed = 8 * ctypes.sizeof(original), original(-1).value < 0
    width = {"_least": -(1 << bits - 1) if signed else 0, "_mask": (1 << bits) - 1}
    stands_for(original)(type(original.__name__, (Integer,), width | {"__module__": __name__}))


for _sign in ("", "u"):
    for _bits in (8, 16, 32, 64):
        _stand_in(getattr(ctypes, f"c_{_sign}int{_bits}"))
