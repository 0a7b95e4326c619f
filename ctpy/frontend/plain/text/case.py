"""`upper`, `lower` and their kin."""

from __future__ import annotations

from ctpy.frontend.plain.text.character_classes import LOWER, UPPER, Runs, within
from ctpy.frontend.plain.text.text_helpers import is_short, made_from, method, places
from ctpy.language.stand_ins import AnyText, codes, require_ascii


def _with_case_changed(text: AnyText, letters: Runs) -> AnyText:
    data = codes(text)
    if is_short(len(data)):
        changed = bytes([_changed(data[at], letters) for at in places(len(data))])
    else:
        changed = bytes([_changed(code, letters) for code in data])
    return made_from(text, changed)


def _changed(code: int, letters: Runs) -> int:
    return code ^ 0x20 * within(code, letters)


def _require_simple_capitals(text: AnyText) -> None:
    """The capitals of ß, ÿ and µ are not characters of Latin-1."""
    if isinstance(text, str):
        require_ascii(text)


@method("lower")
def lower(text: AnyText, /) -> AnyText:
    return _with_case_changed(text, UPPER.runs_for(text))


@method("casefold")
def casefold(text: str, /) -> str:
    _require_simple_capitals(text)
    return _with_case_changed(text, UPPER.in_bytes)


@method("upper")
def upper(text: AnyText, /) -> AnyText:
    _require_simple_capitals(text)
    return _with_case_changed(text, LOWER.in_bytes)


@method("swapcase")
def swapcase(text: AnyText, /) -> AnyText:
    _require_simple_capitals(text)
    return _with_case_changed(text, LOWER.in_bytes + UPPER.in_bytes)


@method("capitalize")
def capitalize(text: AnyText, /) -> AnyText:
    return upper(text[:1]) + lower(text[1:])
