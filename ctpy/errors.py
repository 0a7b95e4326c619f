"""The exceptions, and how a compile error is laid out."""

from __future__ import annotations

import enum
import linecache
import os
import sys
import unicodedata
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple

_MOST_CAUSES = 10


_MOST_CALLS = 6  # that a message lists
_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (linecache.__file__, __file__))


class Position(NamedTuple):
    """A span of source. Columns count UTF-8 bytes, as `ast` does; `end` is -1 past the line."""

    file: str
    line: int
    start: int = 0
    end: int = -1
    caller: Position | None = None  # the call through which it was reached

    @classmethod
    def of(cls, code: CodeType) -> Position:
        """A function's first line."""
        return cls(code.co_filename, code.co_firstlineno)

    @property
    def place(self) -> str:
        return f"{file_name(self.file)}:{self.line}"

    def chain(self) -> list[Position]:
        """This, and each call through which it was reached."""
        return [self, *(self.caller.chain() if self.caller else ())]

    def split(self) -> tuple[str, str, str]:
        """The line's text before, in and after the span."""
        raw = linecache.getline(self.file, self.line).rstrip().encode()
        end = len(raw) if self.end < 0 else self.end
        before, span, after = (
            part.decode(errors="replace").replace("\t", " ")
            for part in (raw[: self.start], raw[self.start : end], raw[end:])
        )
        return before.lstrip(), span if before.strip() else span.lstrip(), after


class CompileError(Exception):
    """ctpy cannot keep its promises for this function."""

    def __init__(
        self,
        problem: str,
        position: Position | None = None,
        fix: str = "",
        notes: Sequence[tuple[Position, str]] = (),
    ) -> None:
        super().__init__(problem)
        self.problem, self.position, self.fix, self.notes = problem, position, fix, list(notes)

    def __str__(self) -> str:
        lines, chain = [self.problem], self.position.chain() if self.position else []
        # It leads with the user's own line, even if the cause is in a library.
        own = next((at for at, each in enumerate(chain) if not _is_library(each, chain[-1])), 0)
        inner = [(each, "which leads here") for each in reversed(chain[:own])]
        notes = [*inner[-_MOST_CALLS:], *self.notes]
        notes += ((each, "called from here") for each in chain[own + 1 :][:_MOST_CALLS])
        lead = chain[own] if chain else None
        places = [p.place for p, _ in notes] + ([lead.place] if lead else [])
        margin = max(map(len, places), default=0) + 4
        if lead:
            before, span, after = lead.split()
            lines.append(f"  {lead.place:{margin}}{before}{span}{after}".rstrip())
            if span:
                lines.append(" " * (2 + margin + _columns(before)) + "^" * _columns(span))
        sources = ["".join(p.split()) for p, _ in notes]
        width = min(max(map(len, sources), default=0), 60)
        for (position, note), source in zip(notes, sources, strict=True):
            lines.append(f"  {position.place:{margin}}{source:{width}}    {note}")
        return "\n".join([*lines, self.fix] if self.fix else lines)

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback: the message already points at the line."""
        return [f"\x1b[1;31m{type(self).__name__}\x1b[0m: {self}"]


class LeakError(CompileError):
    """A secret reaches something that is public."""


class SafetyError(CompileError):
    """A secret may decide whether an operation raises."""


class Reason(enum.Enum):
    """Refusals after which the tracer has to choose whether to try another way."""

    PAST_LIMIT = enum.auto()  # no other way will help
    CERTAIN = enum.auto()  # some round of each loop gets here, so unrolling will not help
    UNEVEN_LIST = enum.auto()
    DECLINED = enum.auto()  # by a rule of the tracer's, for a call that CPython may know about


class UnsupportedError(CompileError):
    """The code is outside the language, or past one of its limits."""

    reason: Reason | None = None

    def because(self, reason: Reason | None) -> UnsupportedError:
        self.reason = reason
        return self


class VerificationError(CompileError):
    """The machine code failed the verifier."""


class SecretError(ValueError):
    """A deferred error, or a loop or recursion that passed its bound."""

    def list_causes(self, causes: Sequence[tuple[Position, str]]) -> None:
        """Add every place that can raise this to the message. Which of them did is secret."""
        shown = causes[:_MOST_CAUSES]
        lines = [f"{self}, {'here' if len(causes) == 1 else 'at one of these places'}:"]
        margin = max(len(position.place) for position, _ in shown) + 4
        for position, problem in shown:
            source = "".join(position.split())
            lines.append(f"  {position.place:{margin}}{source}{'    ' if source else ''}{problem}")
        if len(causes) > len(shown):
            lines.append(f"  and {len(causes) - len(shown)} more, among the report's releases")
        self.args = ("\n".join(lines),)


def file_name(file: str) -> str:
    """A source file as its user knows it: a notebook's cell is `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell.compile.format_code_name(file) if shell else None
    return str(cell[1]) if cell else os.path.basename(file)


def _is_library(position: Position, entry: Position) -> bool:
    """Whether it is in installed code, other than the package that the entry point is in."""
    if os.path.dirname(position.file) == os.path.dirname(entry.file):
        return False
    folders = position.file.split(os.sep)
    return (
        position.file.startswith(_LIBRARIES)
        or "site-packages" in folders
        or "dist-packages" in folders
    )


def _columns(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)
