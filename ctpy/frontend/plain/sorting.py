"""Sorting and reversing lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")


def sort(items: list[int]) -> None:
    """Odd-even transposition: which items are compared does not depend on their values."""
    for sweep in range(len(items)):
        for i in range(sweep & 1, len(items) - 1, 2):
            items[i], items[i + 1] = min(items[i], items[i + 1]), max(items[i + 1], items[i])


def keys_of(items: list[_T], key: Callable[[_T], object]) -> list[object]:
    return [key(item) for item in items]


def sort_by(items: list[object], keys: list[Any]) -> None:
    """As `sort`, and stable."""
    for sweep in range(len(items)):
        for i in range(sweep & 1, len(items) - 1, 2):
            if keys[i + 1] < keys[i]:
                keys[i], keys[i + 1] = keys[i + 1], keys[i]
                items[i], items[i + 1] = items[i + 1], items[i]


def reverse(items: list[object]) -> None:
    for i in range(len(items) // 2):
        items[i], items[-1 - i] = items[-1 - i], items[i]
