"""The built-in operations, as CPython runs them. These definitions are their specification."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, TypeVar

from ctpy.abi.targets import OPTIONAL, Target
from ctpy.language import context
from ctpy.language.annotations import array_of, type_of
from ctpy.language.arrays import ArrayView, byte_view, decode, encode, holds_zero, vector
from ctpy.language.fixed import Fixed, u64
from ctpy.language.types import ArrayType, IntType, VecType
from ctpy.language.vec import Vec, vec_class

_T = TypeVar("_T")
ByteOrder: TypeAlias = Literal["little", "big"]


def declassify(value: _T, /) -> _T:
    """Make a value public. The report lists each use."""
    return value


def random_bytes(length: int, /) -> Any:
    """Secret bytes from the kernel, drawn anew at each call."""
    return bytearray(os.urandom(length))


def zeros(item: Any, length: int, /) -> Any:
    """A new `Array[item, length]` of zeros."""
    length = operator.index(length)
    described = array_of(item, length)
    if length < 0:
        raise ValueError("ct.zeros needs a length that is not negative")
    if not holds_zero(described):
        raise ValueError(f"ct.zeros needs a type that holds 0, and {item!r} does not")
    return ArrayView(described, memoryview(bytearray(described.size or 0)))


def unroll(iterable: Iterable[_T], /) -> Iterable[_T]:
    """Have the compiler unroll a loop over `iterable`."""
    return iterable


def select(condition: Any, a: Any, b: Any, /) -> Any:
    """`a if condition else b`; bit by bit if the condition is a `Vec`."""
    if isinstance(condition, Vec):
        return condition & a | ~condition & b
    return a if condition else b


def rotl(value: _T, count: Any, /) -> _T:
    """Rotate a fixed-type value, or each lane, left by `count` modulo its width."""
    rotated: Any
    if isinstance(value, Vec):
        same = isinstance(count, Vec)
        counts = vector(count, value.type, "the count") if same else [count] * len(value)
        rotated = type(value)(list(map(rotl, value, counts)))
    elif isinstance(value, Fixed):
        bits = operator.index(value) % (1 << value.bits)
        places = operator.index(count) % value.bits
        rotated = type(value)(bits << places | bits >> value.bits - places)
    else:
        raise TypeError("only a fixed type or a Vec has a width to rotate in; write u32(x), say")
    return rotated  # type: ignore[no-any-return]


def rotr(value: _T, count: Any, /) -> _T:
    """Rotate a fixed-type value, or each lane, right by `count` modulo its width."""
    return rotl(value, -count if isinstance(count, Vec) else -operator.index(count))


def load(kind: Any, buffer: Any, index: int = 0, byteorder: ByteOrder = "little") -> Any:
    """The fixed-type value or `Vec` whose bytes start at item `index` of `buffer`."""
    described = _word(type_of(kind), "ct.load")
    raw = _bytes_at(buffer, index, described.size)[0][: described.size]
    return decode(memoryview(_ordered(raw, described, byteorder)), described)


def store(buffer: Any, index: int, value: Any, byteorder: ByteOrder = "little") -> None:
    """Write the bytes of a fixed-type value or `Vec`, from item `index` of `buffer` on."""
    described = _word(type_of(type(value)), "ct.store")
    raw = _ordered(encode(value, described, "the value"), described, byteorder)
    old, window = _bytes_at(buffer, index, described.size)
    new = memoryview(raw + old[len(raw) :])
    window[:] = ArrayView(window.type, new) if isinstance(window, ArrayView) else new


def _word(described: object, who: str) -> IntType | VecType:
    if isinstance(described, VecType):
        return described
    if isinstance(described, IntType) and issubclass(described.python, Fixed):
        return described
    raise TypeError(f"{who} works on a fixed type or a Vec")


def _bytes_at(buffer: Any, index: int, size: int) -> tuple[bytes, Any]:
    """The fewest items from `index` on that cover `size` bytes: their bytes, and a view."""
    items: Any
    if isinstance(buffer, ArrayView):
        items, count = buffer, -(-size // _word(buffer.type.item, "an Array buffer").size)
    else:
        items, count = byte_view(buffer, "the buffer"), size
    start = operator.index(index)
    if not 0 <= start <= len(items) - count:
        raise IndexError("the access is outside the buffer")
    window = items[start : start + count]
    raw = encode(window, window.type, "") if isinstance(window, ArrayView) else bytes(window)
    return raw, window


def _ordered(raw: bytes, described: IntType | VecType, byteorder: ByteOrder) -> bytes:
    if byteorder == "little":
        return raw
    if byteorder != "big":
        raise ValueError("byteorder must be either 'little' or 'big'")
    size = described.lane.size if isinstance(described, VecType) else described.size
    return b"".join(raw[start : start + size][::-1] for start in range(0, len(raw), size))


def shuffle(a: Any, b: Any, indices: Iterable[int] | None = None, /) -> Any:
    """`shuffle(a, indices)` picks lanes of `a`; `shuffle(a, b, indices)`, of `a` and then `b`."""
    if not isinstance(a, Vec):
        raise TypeError("ct.shuffle works on a Vec")
    lanes = a.lanes if indices is None else a.lanes + vector(b, a.type, "the second Vec").lanes
    picks = list(b if indices is None else indices)
    if not picks or not all(0 <= pick < len(lanes) for pick in picks):
        raise IndexError(f"ct.shuffle needs at least one index, each in 0..{len(lanes) - 1}")
    return vec_class(VecType(a.type.lane, len(picks)))([lanes[pick] for pick in picks])


def bitcast(kind: Any, value: Any, /) -> Any:
    """The bytes of a `Vec`, read as another `Vec` type of the same size."""
    described = type_of(kind)
    if not isinstance(described, VecType) or not isinstance(value, Vec):
        raise TypeError("ct.bitcast takes a Vec type and a Vec")
    if described.size != value.type.size:
        raise TypeError(f"ct.bitcast cannot make {described.size} bytes from {value.type.size}")
    raw = encode(value, ArrayType(value.type.lane, None), "the value")
    return decode(memoryview(raw), described)


def add_carry(a: Any, b: Any, carry: int = 0) -> tuple[Any, int]:
    """`a + b + carry` in their unsigned fixed type, and the carry out: 0 or 1."""
    total = _limb(a, b, carry) + int(b) + operator.index(carry)
    return type(a)(total), total >> a.bits


def sub_borrow(a: Any, b: Any, borrow: int = 0) -> tuple[Any, int]:
    """`a - b - borrow` in their unsigned fixed type, and the borrow out: 0 or 1."""
    total = _limb(a, b, borrow) - int(b) - operator.index(borrow)
    return type(a)(total), int(total < 0)


def _limb(a: object, b: object, carry: int) -> int:
    if not isinstance(a, Fixed) or a.signed or type(b) is not type(a):
        raise TypeError("carries need two values of one unsigned fixed type")
    if operator.index(carry) not in (0, 1):
        raise ValueError("a carry or borrow must be 0 or 1")
    return int(a)


def mul_wide(a: Any, b: Any, /) -> tuple[Any, Any]:
    """The low and the high half of the full product, each of the operands' type."""
    if type(b) is not type(a) or not issubclass(type(a), Fixed | Vec):
        raise TypeError("ct.mul_wide needs two values of one fixed type or one Vec type")
    if isinstance(a, Vec):
        low, high = zip(*map(mul_wide, a, b), strict=True)
        return type(a)(low), type(a)(high)
    product = int(a) * int(b)
    return type(a)(product), type(a)(product >> a.bits)


def mul_low32(a: Any, b: Any, /) -> Any:
    """In each `u64` lane, the product of the operands' low 32 bits."""
    if not isinstance(a, Vec) or a.type.lane != u64.type or type(b) is not type(a):
        raise TypeError("ct.mul_low32 needs two values of one type Vec[u64, n]")
    return (a & 0xFFFFFFFF) * (b & 0xFFFFFFFF)


def vector_bytes() -> int:
    """The size of the target's vector registers: 16, 32 or 64."""
    name = context.interpreting.get() or "host"
    return Target(context.host_target() if name == "host" else name).vector_bytes


def has(feature: str, /) -> bool:
    """Whether this build may use an optional CPU feature. Never, in `py_func`."""
    known = sorted(frozenset[str]().union(*OPTIONAL.values()))
    if feature not in known:
        raise ValueError(f"ct.has knows the features {', '.join(known)}")
    return False
