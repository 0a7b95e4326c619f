"""Classes of characters, as runs of codes, so that a test is a few comparisons and no look-up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ctpy.frontend.plain.text.text_helpers import Text, places
from ctpy.language.operations import unroll

Runs: TypeAlias = tuple[tuple[int, int], ...]  # the first and the last code of each


def runs_where(holds: Callable[[int], bool]) -> Runs:
    members = {code for code in range(256) if holds(code)}
    firsts = sorted(code for code in members if code - 1 not in members)
    lasts = sorted(code for code in members if code + 1 not in members)
    return tuple(zip(firsts, lasts, strict=True))


@dataclass(frozen=True)
class CharacterClass:
    """`bytes` knows only ASCII's letters and spaces, and `str` all of Latin-1's."""

    in_bytes: Runs
    in_str: Runs

    def runs_for(self, text: Text) -> Runs:
        return self.in_str if isinstance(text, str) else self.in_bytes


def class_of(predicate: str) -> CharacterClass:
    """The characters for which CPython's method of this name is true."""
    return CharacterClass(
        runs_where(lambda code: getattr(bytes([code]), predicate, bool)()),
        runs_where(lambda code: getattr(chr(code), predicate)()),
    )


LOWER, UPPER, SPACE = class_of("islower"), class_of("isupper"), class_of("isspace")


def within(code: int, runs: Runs) -> bool:
    found = False
    for first, last in unroll(runs):
        found |= code == first if first == last else (first <= code) & (code <= last)
    return found


def all_within(data: bytes, runs: Runs) -> bool:
    every = True
    for at in places(len(data)):
        every &= within(data[at], runs)
    return every


def any_within(data: bytes, runs: Runs) -> bool:
    some = False
    for at in places(len(data)):
        some |= within(data[at], runs)
    return some
