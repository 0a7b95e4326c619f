"""A row of `Report.costs`."""

from __future__ import annotations

from ctpy.frozen import frozen


@frozen
class Cost:
    """What a line of source became."""

    file: str
    line: int
    instructions: int
    scans: int  # reads and writes at a secret index
    widths: tuple[tuple[str, int], ...]  # each value that is wider than a register, and its bits
