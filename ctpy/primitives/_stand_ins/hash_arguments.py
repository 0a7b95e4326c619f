"""The arguments of `hashlib`, as this interpreter's takes them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import SupportsIndex

from ctpy.language.originals import Buffer, raised_by


def c_int(number: SupportsIndex) -> int:
    exact = operator.index(number)
    if not -(2**31) <= exact < 2**31:
        raise OverflowError("Python int too large to convert to C int")
    return exact


def message_keywords(constructor: Callable[..., object]) -> tuple[str, ...]:
    """The names by which a real constructor takes its message. Releases of Python differ."""
    return tuple(
        keyword for keyword in ("data", "string") if not raised_by(constructor, **{keyword: b""})
    )


def message_among(
    positional: tuple[Buffer, ...], named: Mapping[str, Buffer], keywords: tuple[str, ...]
) -> Buffer:
    """A constructor's one optional message."""
    for keyword in named:
        if keyword not in keywords:
            raise TypeError(f"{keyword!r} is an invalid keyword argument")
    given = [*positional, *named.values()]
    if len(given) > 1:
        raise TypeError("a hash takes at most one message")
    return given[0] if given else b""
