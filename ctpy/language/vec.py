"""Vectors of a fixed type, operated on lane by lane."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Literal, Self, SupportsIndex, cast, get_args, get_origin

from ctpy.language.fixed import Fixed
from ctpy.language.types import VecType


def number(value: object, where: str) -> int:
    """An integer in a subscript, written plainly or as a `Literal`."""
    if get_origin(value) is Literal and len(get_args(value)) == 1:
        (value,) = get_args(value)
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise TypeError(f"{where} needs an integer, not {type(value).__name__}")
    return operator.index(cast(SupportsIndex, value))


def _lanewise(operation: Callable[[Any, Any], int]) -> Any:
    def method(self: Vec, other: object) -> Any:
        lanes = self._operand(other)
        if lanes is None:
            return NotImplemented
        return type(self)(list(map(operation, self.lanes, lanes)))

    return method


def _comparison(holds: Callable[[int, int], bool]) -> Any:
    return _lanewise(lambda a, b: -holds(a, b))


def _shift(operation: Callable[[int, int], int]) -> Any:
    def checked(lane: Fixed, count: int) -> int:
        if not 0 <= count < lane.bits:
            raise ValueError(f"a lane's shift count must be in 0..{lane.bits - 1}")
        return operation(lane, count)

    by_vector = _lanewise(checked)

    def method(self: Vec, count: object) -> Any:
        if isinstance(count, int):
            return type(self)([checked(lane, count) for lane in self.lanes])
        return by_vector(self, count)

    return method


class Vec:
    """`Vec[T, n]`: n lanes of the fixed type T, as in `Vec[u32, 8]`. It is immutable.

    An operator works on every lane at once. `Vec[T, n](x)` puts an integer in every lane, or
    converts n items, wrapping. `ct.load` and `ct.store` move one from and to a buffer.
    """

    __slots__ = ("_lanes",)
    type: ClassVar[VecType]

    def __class_getitem__(cls, parameters: object) -> builtins.type[Vec]:
        if cls is not Vec or not isinstance(parameters, tuple) or len(parameters) != 2:
            raise TypeError("write Vec[T, n], as in Vec[u32, 8]")
        lane, length = parameters[0], number(parameters[1], "Vec[T, n]")
        if lane not in Fixed.__subclasses__() or lane.bits > 64:
            raise TypeError("the lanes of a Vec are one of u8 ... u64 and i8 ... i64")
        if length < 1:
            raise ValueError("a Vec has at least one lane")
        return vec_class(VecType(lane.type, length))

    def __init__(self, value: int | Iterable[int] = 0) -> None:
        if builtins.type(self) is Vec:
            raise TypeError("give the lanes' type and number, as in Vec[u32, 8](0)")
        lane, length = self.type.lane.python, self.type.length
        lanes = tuple(map(lane, value)) if isinstance(value, Iterable) else (lane(value),) * length
        if len(lanes) != length:
            raise ValueError(f"{builtins.type(self).__name__} needs {length} lanes: {len(lanes)}")
        self._lanes: tuple[Any, ...] = lanes

    @property
    def lanes(self) -> tuple[Any, ...]:
        return self._lanes

    def _operand(self, other: object) -> tuple[Any, ...] | None:
        if isinstance(other, int):
            return builtins.type(self)(other).lanes
        if not isinstance(other, Vec):
            return None
        if other.type != self.type:
            names = f"{builtins.type(self).__name__} and {builtins.type(other).__name__}"
            raise TypeError(f"{names} do not mix; convert one of them")
        return other.lanes

    def __len__(self) -> int:
        return len(self.lanes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.lanes)

    def __getitem__(self, index: int) -> Any:
        return self.lanes[operator.index(index)]

    def __bool__(self) -> bool:
        raise TypeError("a Vec has no truth value; use ct.select, any() or all()")

    def __repr__(self) -> str:
        return f"{builtins.type(self).__name__}({list(self.lanes)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.type, self.lanes)

    def __neg__(self) -> Self:
        return builtins.type(self)([-lane for lane in self.lanes])

    def __invert__(self) -> Self:
        return builtins.type(self)([~lane for lane in self.lanes])

    __add__ = __radd__ = _lanewise(int.__add__)
    __sub__, __rsub__ = _lanewise(int.__sub__), _lanewise(int.__rsub__)
    __mul__ = __rmul__ = _lanewise(int.__mul__)
    __and__ = __rand__ = _lanewise(int.__and__)
    __or__ = __ror__ = _lanewise(int.__or__)
    __xor__ = __rxor__ = _lanewise(int.__xor__)
    __lshift__, __rshift__ = _shift(int.__lshift__), _shift(int.__rshift__)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


@functools.cache
def vec_class(described: VecType) -> type[Vec]:
    """The one class of a vector type."""
    name = f"Vec[{described.lane.python.__name__}, {described.length}]"
    return type(name, (Vec,), {"__slots__": (), "type": described, "__module__": "ctpy"})


def _rebuild(described: VecType, lanes: tuple[int, ...]) -> Vec:
    return vec_class(described)(lanes)
