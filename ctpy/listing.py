"""Machine code as text, beside the source that it came from."""

from __future__ import annotations

import bisect
import linecache
from collections.abc import Sequence

import iced_x86

from ctpy.abi.library import read_library
from ctpy.errors import Position


class Text(str):
    """A listing, which a notebook or the prompt shows as it is and not in quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str.__str__(self)


def assembly(library: bytes, lines: Sequence[tuple[int, str, int]]) -> Text:
    """The body in `library`. `lines` gives the source of the code from each offset on."""
    body = read_library(library)[0]
    table = sorted(lines, key=lambda row: row[0])
    offsets = [offset for offset, _, _ in table]
    formatter = iced_x86.Formatter(iced_x86.FormatterSyntax.INTEL)
    formatter.hex_prefix, formatter.hex_suffix, formatter.uppercase_hex = "0x", "", False
    formatter.space_after_operand_separator = True
    formatter.branch_leading_zeros = formatter.show_branch_size = False
    formatter.first_operand_char_index = 8
    text, shown = [], None
    code = library[body.address : body.address + body.size]
    for instruction in iced_x86.Decoder(64, code, ip=body.address):
        row = bisect.bisect_right(offsets, instruction.ip - body.address) - 1
        if row >= 0 and table[row][2] and table[row][1:] != shown:
            shown = table[row][1:]
            text.append(f"; {Position(*shown).place}  {linecache.getline(*shown).strip()}")
        text.append(f"  {instruction.ip:6x}  {formatter.format(instruction)}")
    return Text("\n".join(text))
