"""Machine code as text, beside the source that it came from."""

from __future__ import annotations

import bisect
import html
import linecache
from collections.abc import Sequence

import iced_x86

from ctpy.abi.library import read_library
from ctpy.errors import Position
from ctpy.verify import explain


class Text(str):
    """A listing, which a notebook or the prompt shows as it is and not in quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str.__str__(self)

    def _repr_html_(self) -> str:
        """It may have thousands of lines, so it scrolls."""
        style = "max-height:32em;overflow:auto;white-space:pre"
        return f'<pre style="{style}">{html.escape(self, quote=False)}</pre>'


def assembly(library: bytes, lines: Sequence[tuple[int, str, int]]) -> Text:
    """The body in `library`. `lines` gives the source of the code from each offset on."""
    body = read_library(library)[0]
    table = sorted(lines, key=lambda row: row[0])
    offsets = [offset for offset, _, _ in table]
    text, shown = [], None
    code = library[body.address : body.address + body.size]
    for instruction in iced_x86.Decoder(64, code, ip=body.address):
        row = bisect.bisect_right(offsets, instruction.ip - body.address) - 1
        if row >= 0 and table[row][2] and table[row][1:] != shown:
            shown = table[row][1:]
            text.append(f"; {Position(*shown).place}  {linecache.getline(*shown).strip()}")
        name, _, operands = explain.text(instruction).partition(" ")
        text.append(f"  {instruction.ip:6x}  {name:7} {operands}".rstrip())
    return Text("\n".join(text))
