"""Draws a report for a notebook or a browser.

Every style is inline, and is one that JupyterLab keeps in a notebook that is not trusted. All text
is inside `<pre>`, where MathJax leaves dollars alone. Lines wrap, so no note is out of view.
"""

from __future__ import annotations

import html
from collections.abc import Iterable

from ctpy.report.page import TERM_WIDTH, Entry, Page, Piece, Section, Style

_GREEN, _RED = "#2a9147", "#e0424f"

# Backgrounds are translucent and colours mid-toned, to read on light and dark themes alike.
_CSS = {
    Style.TITLE: "font-weight:700",
    Style.FAINT: "color:#808080",
    Style.GOOD: f"color:{_GREEN};font-weight:600",
    Style.BAD: f"color:{_RED};font-weight:600",
    Style.SECRET: "background-color:rgba(214,51,132,0.25);border-radius:3px",
    Style.TRANSFORM: "color:#2b7fc4",
    Style.RELEASE: "color:#c26a00;font-weight:600",
    Style.COST: "color:#808080;font-style:italic",
}
_ROW = "margin:0;border:0;background:none;white-space:pre-wrap;word-break:normal"
_CHARACTER = 0.602  # its width in ems, in the usual monospaced fonts
_GUTTER = 6  # characters, for a line's number
_MOST_UNFOLDED = 12  # lines of `Page.further`


def draw(page: Page) -> str:
    parts = [_row(page.title), *map(_entry, page.summary), *map(_section, page.sections)]
    further = "".join(map(_section, page.further))
    count = sum(len(section.lines) for section in page.further)
    if count > _MOST_UNFOLDED:
        summary = f"<summary>{count} more lines, in functions that it calls</summary>"
        further = f'<details style="margin-top:0.8em">{summary}{further}</details>'
    parts.append(further)
    if page.key:
        parts += [_heading("key"), *map(_entry, page.key)]
    edge = f"border-left:3px solid {_GREEN if page.verified else _RED}"
    style = f"{edge};padding:0.3em 0.8em;line-height:1.35;overflow-wrap:anywhere"
    return f'<div class="ctpy-report" style="{style}">{"".join(parts)}</div>'


def _entry(entry: Entry) -> str:
    gap = Piece(" " * (TERM_WIDTH - len(entry.term.text)))
    return _row([entry.term, gap, *entry.meaning], hanging=TERM_WIDTH)


def _section(section: Section) -> str:
    rows = [_heading(section.heading)]
    for line in section.lines:
        number = Piece(f"{line.number:>{_GUTTER - 2}}  ", Style.FAINT)
        start = _GUTTER + line.indentation
        rows.append(_row([number, *line.source], hanging=start + 4))
        for note in line.notes:
            rows.append(_row([Piece(" " * start), Piece(f"^ {note.text}", note.style)], start + 2))
    return "".join(rows)


def _heading(text: str) -> str:
    return f'<div style="margin-top:0.8em">{_row([Piece(text, Style.FAINT)])}</div>'


def _row(pieces: Iterable[Piece], hanging: int = 0) -> str:
    """One line, which goes on at column `hanging` if it has to wrap."""
    ems = f"{hanging * _CHARACTER:.1f}em"
    style = f"{_ROW};padding:0 0 0 {ems};text-indent:-{ems}"
    return f'<pre style="{style}">{"".join(map(_span, pieces))}</pre>'


def _span(piece: Piece) -> str:
    text = html.escape(piece.printable)
    if piece.style is Style.PLAIN:
        return text
    return f'<span style="{_CSS[piece.style]}">{text}</span>'
