"""Filling a dict from what is not one."""

from __future__ import annotations

from typing import Any


def update(target: dict[object, object], source: Any) -> None:
    if hasattr(source, "keys"):
        for key in list(source.keys()):
            target[key] = source[key]
    else:
        for key, value in source:
            target[key] = value
