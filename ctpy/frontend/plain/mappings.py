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


def update_ordered(target: dict[object, object], source: Any) -> None:
    """An OrderedDict asks its source for other things than a dict does."""
    if hasattr(source, "keys"):
        for key in source.keys():  # noqa: SIM118
            target[key] = source[key]
    else:
        for key, value in source.items() if hasattr(source, "items") else source:
            target[key] = value
