"""The formats of a library.

A library is checked by writing it again, so the templates give every released format, byte for
byte, for good. There is one copy of them, which asks `format >= N` where format N changed
something. A field that format N added to the note is marked `since(N, default)`, and an older
format leaves it out. `tests/abi/test_formats.py` pins the bytes of each.
"""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

LATEST = 3

_T = TypeVar("_T")


def since(format: int, default: _T) -> _T:
    """A dataclass field that earlier formats lack, and which has this value in them."""
    return dataclasses.field(default=default, metadata={"since": format})


def recorded(record: Any, format: int) -> dict[str, Any]:
    """The fields of a dataclass that this format holds. It is a ValueError to lose any other."""
    held = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if field.metadata.get("since", 1) <= format:
            held[field.name] = value
        elif value != field.default:
            raise ValueError(f"format {format} has no `{field.name}`")
    return held
