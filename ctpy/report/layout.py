"""Decides what a report says, and in what order."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ctpy.build import Note
from ctpy.errors import file_name
from ctpy.report.cost import Cost
from ctpy.report.page import Entry, Line, Page, Piece, Section, Style

if TYPE_CHECKING:
    from ctpy.report import Report

_Place = tuple[str, int]  # a file, and a line

_ISOLATION = {
    "mpk": "secrets are worked on behind a protection key",
    "wipe": "this machine has no protection key to give, so the frame is wiped after each call",
    "none": "secrets may stay in ordinary memory",
}
_TRANSFORMS = {
    "branch": "a secret decides a test, so both paths run, and only the right one has any effect",
    "loop": "a secret decides how long it runs, so it always runs as long as it could",
    "secret index": "a secret picks the entry, so all that it could pick are touched: a scan",
    "secret slice": "a secret gives the offset, so the bytes are shifted into place",
    "division": "`//` or `%` of a secret, by the method named and with no divide instruction",
    "power": "`pow`, as a fixed sequence of steps",
    "shift": "a wide integer is shifted by a secret count, in fixed steps",
    "sort": "a fixed network of comparisons, which gives Python's order if the order is total",
    "recursion": "a secret decides its depth, so it always goes to max_depth",
    "call": "a large helper has one copy of its code, which these calls share",
    "lanes": "independent work that runs at once in the vector unit, or why it does not",
}
_LITERAL = re.compile(r"True|False|None|-?\d\w*|b?(['\"])[^'\"]*\1")
_MOST_LINES = 400  # of helpers; the lists and the JSON hold everything


def lay_out(report: Report) -> Page:
    notes = _notes(report)
    secrets: dict[_Place, list[Note]] = defaultdict(list)
    for span in report._secrets:
        secrets[span.file, span.line].append(span)

    def sections(places: Iterable[_Place], suffix: str) -> Iterator[Section]:
        for file, group in itertools.groupby(places, lambda place: place[0]):
            lines = [
                Line(place[1], _highlighted(report._source[place], secrets[place]), notes[place])
                for place in group
            ]
            yield Section(file_name(file) + suffix, lines)

    own_file, own_lines = report._own
    own = [(own_file, line) for line in own_lines]
    released = {(note.file, note.line) for note in report.releases} - set(own)
    others = sorted(notes.keys() - released - set(own))
    further = list(sections(others[:_MOST_LINES], ", in functions that it calls"))
    if hidden := len(others[_MOST_LINES:]):
        further.append(Section(f"and {hidden} more lines, in .to_json()", []))
    return Page(
        [Piece(report.name, Style.TITLE), Piece(f" for {report.target}")],
        report.constant_time,
        list(_summary(report)),
        [*sections(own, ""), *sections(sorted(released), ", releases in functions that it calls")],
        further,
        list(_key(report)),
    )


def _summary(report: Report) -> Iterator[Entry]:
    def entry(term: str, value: str, style: Style, detail: str) -> Entry:
        return Entry(Piece(term), [Piece(value, style), Piece(f": {detail}" if detail else "")])

    def verdict(holds: bool) -> tuple[str, Style]:
        return ("verified", Style.GOOD) if holds else ("not verified", Style.BAD)

    checked = f"{report.instructions:,} instructions of machine code checked"
    yield entry("constant time", *verdict(report.constant_time), checked)
    yield entry("speculation", *verdict(report.speculative), report._speculation)
    style = Style.BAD if report.isolation == "none" else Style.GOOD
    yield entry("isolation", report.isolation, style, _ISOLATION[report.isolation])
    releases, transforms = report.releases, report.transforms
    style = Style.RELEASE if releases else Style.GOOD
    yield entry("releases", str(len(releases)), style, _counted(releases))
    yield entry("transforms", str(len(transforms)), Style.TRANSFORM, _counted(transforms))
    if report.unlisted_instructions:
        why = "run on secrets, and are not on Intel's list of data-independent instructions"
        yield entry("instructions", ", ".join(report.unlisted_instructions), Style.RELEASE, why)
    if report.captures:
        names = ", ".join(dict.fromkeys(note.detail for note in report.captures))
        yield entry("captured", "public, in the code", Style.PLAIN, names)


def _counted(notes: list[Note]) -> str:
    counts = Counter(note.kind for note in notes)
    return ", ".join(f"{kind} ({count})" for kind, count in counts.items())


def _key(report: Report) -> Iterator[Entry]:
    """Only what this report uses."""
    meanings = {}
    if report._secrets:
        meanings[Piece("secret", Style.SECRET)] = "this computes or tests a secret"
    if report.releases:
        meanings[Piece("release", Style.RELEASE)] = "something about a secret may show here"
    for note in report.transforms:
        if note.kind in _TRANSFORMS:
            meanings[Piece(note.kind, Style.TRANSFORM)] = _TRANSFORMS[note.kind]
    if report.costs:
        meanings[Piece("cost", Style.COST)] = (
            "what the machine code holds for the line; a loop's body counts once unless unrolled"
        )
    return (Entry(term, [Piece(meaning)]) for term, meaning in meanings.items())


def _notes(report: Report) -> dict[_Place, list[Piece]]:
    said = [(n, f"release, {n.kind}: {n.detail}", Style.RELEASE) for n in report.releases]
    said += [(n, f"{n.kind}: {n.detail}", Style.TRANSFORM) for n in report.transforms]
    notes: dict[_Place, list[Piece]] = defaultdict(list)
    for note, text, style in said:
        if Piece(text, style) not in notes[note.file, note.line]:
            notes[note.file, note.line].append(Piece(text, style))
    for cost in report.costs:
        notes[cost.file, cost.line].append(Piece(f"cost: {_spelled(cost)}", Style.COST))
    return notes


def _spelled(cost: Cost) -> str:
    counts = {"instruction": cost.instructions, "scan": cost.scans}
    parts = [f"{n:,} {noun}{'' if n == 1 else 's'}" for noun, n in counts.items() if n]
    return ", ".join([*parts, *(f"`{value}` has {bits:,} bits" for value, bits in cost.widths)])


def _highlighted(line: str, spans: list[Note]) -> list[Piece]:
    """Spans count UTF-8 bytes."""
    raw = line.encode()
    indentation = len(raw) - len(raw.lstrip())
    marked: set[int] = set()
    for span in spans:
        end = len(raw) if span.end < 0 else span.end
        # A secret may decide whether a constant is stored, but the constant is no secret.
        if not _LITERAL.fullmatch(raw[span.start : end].decode(errors="replace")):
            marked.update(range(max(span.start, indentation), end))
    offsets = itertools.accumulate((len(character.encode()) for character in line), initial=0)
    runs = itertools.groupby(zip(line, offsets, strict=False), lambda pair: pair[1] in marked)
    return [
        Piece("".join(character for character, _ in run), Style.SECRET if secret else Style.PLAIN)
        for secret, run in runs
    ]
