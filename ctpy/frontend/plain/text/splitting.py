"""The methods that give pieces of a text, whose lengths depend on what it holds."""

from __future__ import annotations

from ctpy.frontend.plain.integer_arguments import as_size
from ctpy.frontend.plain.text.character_classes import SPACE, within
from ctpy.frontend.plain.text.finding import Part, endswith, find, matches, rfind, startswith
from ctpy.frontend.plain.text.text_helpers import Text, method
from ctpy.language.operations import select
from ctpy.language.stand_ins import AnyText, codes


def _is_stripped(text: Text, code: int, chars: Part | None) -> bool:
    if chars is None:
        return within(code, SPACE.runs_for(text))
    return code in codes(chars)


def _first_kept(text: Text, chars: Part | None) -> int:
    first, stripping = 0, True
    for code in codes(text):
        stripping &= _is_stripped(text, code, chars)
        first += stripping
    return first


def _end_of_kept(text: Text, chars: Part | None) -> int:
    data, end = codes(text), 0
    for at in range(len(data)):
        end = select(_is_stripped(text, data[at], chars), end, at + 1)
    return end


@method("strip")
def strip(text: AnyText, chars: Part | None = None, /) -> AnyText:
    return text[_first_kept(text, chars) : _end_of_kept(text, chars)]


@method("lstrip")
def lstrip(text: AnyText, chars: Part | None = None, /) -> AnyText:
    return text[_first_kept(text, chars) :]


@method("rstrip")
def rstrip(text: AnyText, chars: Part | None = None, /) -> AnyText:
    return text[: _end_of_kept(text, chars)]


@method("removeprefix")
def removeprefix(text: AnyText, prefix: Part, /) -> AnyText:
    return text[select(startswith(text, prefix), len(prefix), 0) :]


@method("removesuffix")
def removesuffix(text: AnyText, suffix: Part, /) -> AnyText:
    return text[: len(text) - select(endswith(text, suffix), len(suffix), 0)]


def _require_separator(sep: Part) -> None:
    if not len(sep):
        raise ValueError("empty separator")


def _around(text: AnyText, sep: Part, place: int, otherwise: int) -> tuple[AnyText, Part, AnyText]:
    found = place >= 0
    start, end = select(found, place, otherwise), select(found, place + len(sep), otherwise)
    if isinstance(text, bytes) and not isinstance(sep, bytes):
        return text[:start], sep if found else b"", text[end:]  # the separator itself
    return text[:start], text[start:end], text[end:]


@method("partition")
def partition(text: AnyText, sep: Part, /) -> tuple[AnyText, Part, AnyText]:
    _require_separator(sep)
    return _around(text, sep, find(text, sep), len(text))


@method("rpartition")
def rpartition(text: AnyText, sep: Part, /) -> tuple[AnyText, Part, AnyText]:
    _require_separator(sep)
    return _around(text, sep, rfind(text, sep), 0)


def _words(text: AnyText, most: int) -> list[AnyText]:
    data, start = codes(text), 0
    words: list[AnyText] = []
    for at in range(len(data)):
        if within(data[at], SPACE.runs_for(text)):
            if at == start:
                start = at + 1
            elif len(words) != most:
                words.append(text[start:at])
                start = at + 1
    if start < len(data):
        words.append(text[start:])
    return words


@method("split")
def split(text: AnyText, /, sep: Part | None = None, maxsplit: int = -1) -> list[AnyText]:
    most = as_size(maxsplit)
    if sep is None:
        return _words(text, most)
    _require_separator(sep)
    data, separator, start = codes(text), codes(sep), 0
    pieces: list[AnyText] = []
    for at in range(len(data) - len(separator) + 1):
        if (at >= start) & (len(pieces) != most) & matches(data, separator, at):
            pieces.append(text[start:at])
            start = at + len(separator)
    pieces.append(text[start:])
    return pieces


@method("rsplit")
def rsplit(text: AnyText, /, sep: Part | None = None, maxsplit: int = -1) -> list[AnyText]:
    pieces = split(text[::-1], None if sep is None else codes(sep)[::-1], maxsplit)
    return [pieces[-1 - i][::-1] for i in range(len(pieces))]
