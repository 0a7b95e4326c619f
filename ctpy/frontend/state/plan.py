"""How the objects that are made at certain places are to be held.

Each kind starts out in its cheapest form. Where a program turns out to need a more general one, the
place that made the object goes in the plan, and the function is traced again.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from ctpy.errors import Position


@dataclass
class Plan:
    # Lists whose items lie end to end in memory, with the class of those items.
    packed: dict[Position, type] = field(default_factory=dict)
    may_pack: bool = True
    # Iterators that must give their items one at a time, since a loop is not their only user.
    stepwise: set[Position] = field(default_factory=set)

    def places(self) -> set[Position]:
        return self.packed.keys() | self.stepwise


@dataclass
class Shortcuts:
    """Routines and rolled recursions. Their code serves many calls, and so knows less of each."""

    allowed: bool = True
    taken: bool = False
    size: int = 0  # the most operations that the trace has had, with each routine counted in full

    MOST_WITHOUT: ClassVar[int] = 30_000  # operations, for a second try that takes none


class Replanned(Exception):
    """The plan has changed, or a large call has become a routine. The trace must start again."""
