"""Buffers, and how operations name them."""

from __future__ import annotations

import enum
import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from ctpy.build import Note
from ctpy.errors import Position
from ctpy.ir.facts import Fact
from ctpy.language.types import Label

next_serial = itertools.count(1).__next__  # orders all that a compile makes
NOWHERE = Position("", 0)


class Storage(enum.Enum):
    LOCAL = enum.auto()  # in the frame
    CONSTANT = enum.auto()  # in the library
    PARAMETER = enum.auto()
    RESULT = enum.auto()
    SCRATCH = enum.auto()  # a local whose size the wrapper computes


@dataclass(eq=False)
class Buffer:
    """Memory. Offsets and sizes count bytes, but those of a list count items until it is sized."""

    name: str
    kind: Storage
    position: Position = NOWHERE
    size: int | None = None  # where fixed, or once a constant bound is known
    label: Label | None = None  # as declared
    slot: int | None = None
    base: int = 0  # where it starts within its slot or the frame
    data: bytes = b""  # of a constant
    elastic: bool = False  # a list, whose items get the width that their range needs
    contents: Fact | None = None  # the items of an elastic buffer
    secret: bool = False
    passed: bool = False  # a local that outlasts calls. A caller's write to it is never masked
    steers: bool = False  # a local that lies in the public part of the frame
    reach: int = 0  # how far from its start a masked access may go
    serial: int = field(default_factory=next_serial)

    def add_cell(self, size: int, signed: bool) -> Cell:
        """Make room at its end for one value."""
        offset = self.size or 0
        self.size = offset + size
        return Cell(Access(self, size, signed), offset)


class Access(NamedTuple):
    buffer: Buffer
    size: int = 0  # in bytes; 0 for an item of a list that is not yet sized, and for a fill
    signed: bool = False


class Cell(NamedTuple):
    access: Access
    offset: int


class Transfer(NamedTuple):
    target: Buffer
    source: Buffer
    release: Note | None = None  # the declassify that makes the copy public
    entire: bool = False  # all that the source holds is copied
    classified: bool = False  # the copy is secret, even if the source is not
