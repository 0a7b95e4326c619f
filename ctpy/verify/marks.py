"""Guess how far the words of a C function's loop go. A bad guess costs precision, and no more."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ctpy.verify import bounds, intervals
from ctpy.verify.intervals import Value
from ctpy.verify.state import Merge

_SWEEPS = 1000  # after these, whatever still grows is given up
_GUESSES = 4  # from one place, or a limit that grows itself would be chased for ever


class Marks:
    """By base, the points where a test or the end of an object may stop a word."""

    def __init__(self) -> None:
        self._floors: defaultdict[int, set[int]] = defaultdict(set)
        self._ceilings: defaultdict[int, set[int]] = defaultdict(set)
        self._guesses: defaultdict[Hashable, set[tuple[int, ...]]] = defaultdict(set)

    def suggest(self, place: Hashable, base: int, spans: Sequence[bounds.Span]) -> None:
        """Some place in the code keeps a word within one of these."""
        for side, marks in enumerate((self._floors, self._ceilings)):
            guesses = self._guesses[place, side]
            if len(guesses) < _GUESSES:
                guesses.add(ends := tuple(span[side] for span in spans))
                marks[base].update(ends)

    def schedule(self) -> Iterator[Merge]:
        """For one loop: stop at each mark that its own code suggests."""
        for each in (self._floors, self._ceilings, self._guesses):
            each.clear()
        for _ in range(_SWEEPS):
            yield self._widen
        while True:
            yield intervals.widen

    def _widen(self, old: Value | None, new: Value | None) -> Value | None:
        if old is None:
            return None
        return bounds.widen_to(old, new, self._floors[old.base], self._ceilings[old.base])
