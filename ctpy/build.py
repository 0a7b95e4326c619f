"""What a compile takes and gives: plain data, shared by the pipeline, the cache and callers."""

from __future__ import annotations

from typing import Any, TypeAlias

from ctpy.abi.entry import Entry, Slot
from ctpy.frozen import frozen

# How to rebuild a Python result from the result slots:
#   ("none",)
#   ("int", slot, signed)  ("bool", slot)  ("bytes", slot)  ("protected", slot)
#   ("array", slot, shape, leaf)   nested lists; shape omits the outermost length; leaf is
#                                  ("int", size, signed), ("bool",) or ("bytes", size)
#   ("struct", slot, "module:qualname")
#   ("tuple", *layouts)  ("list", *layouts)
#   ("choice", slot, *layouts)     the one-byte slot says which
Layout: TypeAlias = tuple[Any, ...]

# Part of an exception: an attribute's name, or "" for the next of its arguments; "text", or
# "literal" for what `ast.literal_eval` reads; and a format string, as a `Failure`'s message is.
Argument: TypeAlias = tuple[str, str, str]


@frozen
class Note:
    """A line of the report: a release, a transformation, a secret or a captured value."""

    kind: str
    file: str
    line: int
    detail: str
    start: int = 0  # the span in the line, as in `Position`
    end: int = -1


@frozen
class Column:
    """Where a batch has a parameter or a result of its function. The numbers are of its slots."""

    row: Slot  # as the function has it, but that a capacity is the most that any row needs
    slot: int
    offset: int = 0  # within each row of that slot
    shared: bool = False
    stride: int | None = None  # for a free length: the items from one row to the next,
    lengths: int | None = None  # and the items in each
    most: int | None = None  # for a scalar that sizes memory: its largest magnitude
    public: int | None = None  # for a struct that also has secrets: its public fields, end to end


@frozen
class Rows:
    """What makes a build a batch. Its `layout` is a row's, and names columns in place of slots."""

    columns: tuple[Column, ...]
    lanes: int


@frozen
class Build:
    """A verified library with one entry point, and what is needed to call and explain it."""

    library: bytes
    entry: Entry
    layout: Layout
    target: str
    releases: tuple[Note, ...]
    transforms: tuple[Note, ...]
    secrets: tuple[Note, ...]  # spans of source whose value is secret
    captures: tuple[Note, ...]
    instructions: int  # how many the verifier checked
    verified: bool = False  # the verifier found nothing, and believed no marker
    unlisted: tuple[str, ...] = ()  # instructions that run on secrets, and are off Intel's list
    adaptive: bool = False  # a last parameter of 8 bytes takes the bound, and gives the rounds run
    causes: tuple[Note, ...] = ()  # the places that can make a call end in a SecretError
    # For each of the entry's failures: what its exception holds, or None if only the message.
    arguments: tuple[tuple[Argument, ...] | None, ...] = ()
    rows: Rows | None = None
