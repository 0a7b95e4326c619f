"""Tell a type checker what a function returns, since it reads `Bytes[32]` as `Any`.

At run time these give back the function as it is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ParamSpec

if TYPE_CHECKING:
    from ctpy.function import Function

_P = ParamSpec("_P")


def returns_bytes(function: Function[Any, _P]) -> Function[bytes, _P]:
    return function


def returns_two_bytes(function: Function[Any, _P]) -> Function[tuple[bytes, bytes], _P]:
    return function
