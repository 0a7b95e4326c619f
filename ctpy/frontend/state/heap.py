"""The journal of writes to boxes, which lets both arms of a branch run from one state."""

from __future__ import annotations

from ctpy.frontend.state.values import Box, Object


class Heap:
    def __init__(self) -> None:
        self._journal: list[tuple[Box, Object]] = []
        self.copied = 0  # items of lists, each of which is made anew when one item changes

    def mark(self) -> int:
        return len(self._journal)

    def set(self, box: Box, contents: Object) -> None:
        self._journal.append((box, box.contents))
        if type(contents) is tuple:
            self.copied += len(contents)
        box.contents = contents

    def changes(self, mark: int) -> dict[Box, Object]:
        return {box: box.contents for box, _ in self._journal[mark:]}

    def before(self, mark: int) -> dict[Box, Object]:
        """What the boxes that have changed held at the mark."""
        return dict(reversed(self._journal[mark:]))

    def undo(self, mark: int) -> None:
        while len(self._journal) > mark:
            box, contents = self._journal.pop()
            box.contents = contents
