"""A report laid out in lines, ready to be drawn as text or as HTML."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Style(enum.Enum):
    PLAIN = enum.auto()
    TITLE = enum.auto()
    FAINT = enum.auto()
    GOOD = enum.auto()
    BAD = enum.auto()
    SECRET = enum.auto()
    TRANSFORM = enum.auto()
    RELEASE = enum.auto()
    COST = enum.auto()


class Piece(NamedTuple):
    text: str
    style: Style = Style.PLAIN

    @property
    def printable(self) -> str:
        """Source may hold control characters, which a terminal would obey."""
        text = self.text.replace("\t", "    ")
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


class Entry(NamedTuple):
    """A row of the summary, or of the key."""

    term: Piece
    meaning: list[Piece]


class Line(NamedTuple):
    number: int
    source: list[Piece]
    notes: list[Piece]

    @property
    def indentation(self) -> int:
        text = "".join(piece.printable for piece in self.source)
        return len(text) - len(text.lstrip())


class Section(NamedTuple):
    heading: str
    lines: list[Line]


class Page(NamedTuple):
    title: list[Piece]
    verified: bool
    summary: list[Entry]
    sections: list[Section]  # the function, and the releases in what it calls
    further: list[Section]  # the other notes on what it calls
    key: list[Entry]


TERM_WIDTH = 15  # in characters
