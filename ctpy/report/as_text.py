"""Draws a report for a terminal or a file."""

from __future__ import annotations

from ctpy.report.page import TERM_WIDTH, Entry, Page, Piece, Style

_ANSI = {
    Style.TITLE: "1",
    Style.FAINT: "2",
    Style.GOOD: "32",
    Style.BAD: "1;31",
    Style.SECRET: "1;35",
    Style.TRANSFORM: "36",
    Style.RELEASE: "33",
    Style.COST: "2;3",
}


def draw(page: Page, colour: bool) -> str:
    rows = [page.title, *map(_entry, page.summary)]
    for section in (*page.sections, *page.further):
        rows += [[], [Piece(section.heading, Style.FAINT)]]
        for line in section.lines:
            rows.append([Piece(f"{line.number:>5} | ", Style.FAINT), *line.source])
            margin = Piece("      | " + " " * line.indentation, Style.FAINT)
            rows += [[margin, Piece(f"^ {note.text}", note.style)] for note in line.notes]
    # Without colour, secrets are not marked.
    if key := [entry for entry in page.key if colour or entry.term.style is not Style.SECRET]:
        rows += [[], [Piece("key", Style.FAINT)], *map(_entry, key)]
    return "\n".join("".join(_painted(piece, colour) for piece in row).rstrip() for row in rows)


def _entry(entry: Entry) -> list[Piece]:
    gap = " " * (TERM_WIDTH - len(entry.term.text))
    return [Piece("  "), entry.term, Piece(gap), *entry.meaning]


def _painted(piece: Piece, colour: bool) -> str:
    if colour and piece.style is not Style.PLAIN:
        return f"\x1b[{_ANSI[piece.style]}m{piece.printable}\x1b[0m"
    return piece.printable
