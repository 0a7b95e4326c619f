"""What a compile did to a function: as attributes, text, HTML and JSON.

A report is made from source text and the compiler's notes. It never sees an argument.
"""

from __future__ import annotations

import dataclasses
import json
import linecache
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType

from ctpy.build import Build, Note
from ctpy.report import as_html, as_text
from ctpy.report.cost import Cost
from ctpy.report.early_exits import early_exits
from ctpy.report.layout import lay_out
from ctpy.runtime import protected
from ctpy.runtime.origin import nested_codes

_STORE_BYPASS = {"allowed": "", "ssbd": ", v4 (by SSBD)", "fenced": ", v4 (by fences)"}


@dataclass(frozen=True, repr=False)
class Report:
    """`print` it, let a notebook draw it, or call `to_json()`."""

    name: str
    target: str
    constant_time: bool
    speculative: bool
    isolation: str
    instructions: int
    releases: list[Note]
    transforms: list[Note]
    captures: list[Note]
    unlisted_instructions: list[str]  # that run on secrets, and are off Intel's list
    costs: list[Cost]  # empty, unless they were asked for
    _secrets: list[Note]
    _speculation: str
    _own: tuple[str, range]  # the function's file and lines
    _source: dict[tuple[str, int], str]
    lanes: int = 1  # how many rows of a batch run together

    def to_json(self) -> str:
        fields = dataclasses.asdict(self)
        public = {name: value for name, value in fields.items() if not name.startswith("_")}
        return json.dumps(public | {"secrets": fields["_secrets"]}, indent=2)

    def to_text(self, colour: bool = False) -> str:
        return as_text.draw(lay_out(self), colour)

    def to_html(self) -> str:
        return as_html.draw(lay_out(self))

    def __str__(self) -> str:
        terminal = sys.stdout is not None and sys.stdout.isatty()
        return self.to_text(colour=terminal and not os.environ.get("NO_COLOR"))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.to_html()


def report_on(
    function: FunctionType,
    name: str,
    build: Build,
    adaptive_bound: int | None,
    costs: Sequence[Cost],
) -> Report:
    entry, code = build.entry, function.__code__
    if not entry.spectre:
        speculation = "compiled with spectre=False"
    elif entry.gates:
        speculation = "it calls an extern, which is checked only without speculation"
    else:
        speculation = f"Spectre v1, v1.1, v2, RSB{_STORE_BYPASS[entry.store_bypass]}"
    releases = list(build.releases)
    if adaptive_bound is not None:
        detail = f"the bound is now {adaptive_bound}; a call that needs more shows how many"
        releases.append(Note("adaptive bound", code.co_filename, code.co_firstlineno, detail))
    ends = (end or 0 for each in nested_codes(code) for _, end, _, _ in each.co_positions())
    lines = range(code.co_firstlineno, max(code.co_firstlineno, *ends) + 1)
    transforms = [*map(_plainly, build.transforms), *early_exits(build.transforms)]
    places = {(code.co_filename, line) for line in lines}
    places |= {(note.file, note.line) for note in (*releases, *transforms)}
    places |= {(cost.file, cost.line) for cost in costs}
    return Report(
        name=name,
        target=build.target,
        constant_time=build.verified,
        speculative=build.verified and entry.spectre and not entry.gates,
        isolation=protected.isolation(entry.isolation),
        instructions=build.instructions,
        releases=releases,
        transforms=transforms,
        captures=list(build.captures),
        unlisted_instructions=list(build.unlisted),
        costs=list(costs),
        _secrets=list(build.secrets),
        _speculation=speculation,
        _own=(code.co_filename, lines),
        _source={place: linecache.getline(*place).rstrip() for place in places},
        lanes=build.rows.lanes if build.rows else 1,
    )


def _plainly(note: Note) -> Note:
    """Reword the compiler's term for a partial reduction, which stored builds hold too."""
    method, partly, _ = note.detail.partition(", not made canonical")
    if not partly:
        return note
    detail = f"done only in part, by {method}, since a later `%` finishes it"
    return dataclasses.replace(note, detail=detail)
