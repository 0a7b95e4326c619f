"""What Python may pass for an `Array`: the rules that `py_func` and a native call share."""

from __future__ import annotations

from typing import Any

from ctpy.language.annotations import spell
from ctpy.language.arrays import byte_view
from ctpy.language.types import ArrayType, BytesType, IntType, VecType


def leaf_of(described: ArrayType) -> IntType | BytesType:
    item = described.item
    if isinstance(item, ArrayType):
        return leaf_of(item)
    return item.lane if isinstance(item, VecType) else item


def check_format(value: Any, described: ArrayType, what: str) -> None:
    byte_view(value, what)
    view, leaf = memoryview(value), leaf_of(described)
    if isinstance(leaf, BytesType):
        return
    codes = "?B" if leaf.python is bool else "bhilqn" if leaf.lo < 0 else "BHILQN"
    if leaf.size > 8:
        codes = "lqLQ"
    if view.format.lstrip("@=<") not in set(codes) or view.itemsize != min(leaf.size, 8):
        raise TypeError(f"{what} must be a buffer of {spell(leaf)}, not of format {view.format!r}")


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
