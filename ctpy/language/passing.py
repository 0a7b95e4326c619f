"""What Python may pass for an `Array` or bytes: rules that `py_func` and a native call share."""

from __future__ import annotations

import math
import struct
from typing import Any

from ctpy.language.annotations import spell
from ctpy.language.arrays import byte_view
from ctpy.language.types import ArrayType, BytesType, Declared, IntType, VecType


def is_public_key(cls: type, said: Declared) -> bool:
    """Whether an instance of `cls` stands for its `__public_bytes__()`, as this parameter.

    For one that is marked `Secret` it does not, so that keys in the wrong order are a TypeError.
    """
    takes_one = isinstance(said.type, BytesType) and said.label != "secret"
    return takes_one and hasattr(cls, "__public_bytes__")


def leaf_of(described: ArrayType) -> IntType | BytesType:
    item = described.item
    if isinstance(item, ArrayType):
        return leaf_of(item)
    return item.lane if isinstance(item, VecType) else item


def formats_of(described: ArrayType) -> str:
    """The one-letter formats of a buffer that holds such an array's items."""
    leaf = leaf_of(described)
    if isinstance(leaf, BytesType):
        return "B"
    return "".join(code for code in _codes(leaf) if struct.calcsize(code) == min(leaf.size, 8))


def axes_of(described: ArrayType) -> list[int]:
    """The shape of one item in a buffer of such formats, down to bytes, lanes or limbs."""
    item = described.item
    if isinstance(item, ArrayType):
        return [item.length or 0, *axes_of(item)]
    if isinstance(item, IntType):
        return [item.size // 8] if item.size > 8 else []
    return [item.length or 0]


def check_format(value: Any, described: ArrayType, what: str) -> None:
    """A buffer must have the array's type of item, and its rows."""
    byte_view(value, what)
    view, leaf = memoryview(value), leaf_of(described)
    unit = 1 if isinstance(leaf, BytesType) else min(leaf.size, 8)
    if isinstance(leaf, IntType) and (
        view.format.lstrip("@=<") not in set(_codes(leaf)) or view.itemsize != unit
    ):
        raise TypeError(f"{what} must be a buffer of {spell(leaf)}, not of format {view.format!r}")
    shape = list(view.shape or ())
    if view.format.endswith("s"):  # strings of bytes, which are one more axis
        given = _row_sizes([*shape[1:], view.itemsize], 1)
    else:
        given = _row_sizes(shape[1:], view.itemsize)
    wanted = _row_sizes(axes_of(described), unit)
    # Axes may be joined, as in a flat buffer, or split further. They may not cut across rows.
    if given != wanted and not (set(given) < set(wanted) or set(wanted) < set(given)):
        raise ValueError(f"{what} has the shape {view.shape}, and must be an {spell(described)}")


def _codes(leaf: IntType) -> str:
    if leaf.size > 8:
        return "lqLQ"
    return "?B" if leaf.python is bool else "bhilqn" if leaf.lo < 0 else "BHILQN"


def _row_sizes(axes: list[int], unit: int) -> list[int]:
    """The bytes in an item of the outermost axis, in an item of that, and so on."""
    return [unit * math.prod(axes[depth:]) for depth in range(len(axes))]


def check_refillable(value: Any, described: ArrayType, what: str) -> None:
    if not hasattr(value, "__setitem__") or getattr(value, "readonly", False):
        raise TypeError(f"{what} is written, so it cannot be or hold a {type(value).__name__}")
    if isinstance(described.item, ArrayType):
        for row in value:
            check_refillable(row, described.item, what)


def refill(given: Any, items: list[Any]) -> None:
    for index, item in enumerate(items):
        if isinstance(item, list):
            refill(given[index], item)
        elif isinstance(item, bytes) and isinstance(given[index], bytearray):
            given[index][:] = item
        else:
            given[index] = item
