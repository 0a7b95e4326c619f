"""Filling a dict from what is not one."""

from __future__ import annotations

from typing import Any


def update(target: dict[object, object], source: Any) -> None:
    if hasattr(source, "keys"):
        for key in list(source.keys()):
            target[key] = source[key]
    else:
        for pair in source:
            if not isinstance(pair, (tuple, list)) and hasattr(pair, "__iter__"):
                pair = list(pair.__iter__())  # which calls the iterator's own `__iter__` too
            key, value = pair
            target[key] = value
