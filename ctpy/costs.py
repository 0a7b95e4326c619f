"""What each line of source costs, for a user who tunes."""

from __future__ import annotations

import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence

import iced_x86

from ctpy.analysis.widths import used_bits
from ctpy.ir import op
from ctpy.ir.nodes import Function, operations
from ctpy.report.cost import Cost

_Place = tuple[str, int]  # a file, and a line

_REGISTER_BITS = 64
_MERGES = (op.SELECT, op.COPY)  # these stand where paths meet, and not at an expression


class Costs:
    """Gathered at two points of one compile."""

    def __init__(self) -> None:
        self._widths: dict[_Place, dict[str, int]] = defaultdict(dict)

    def measure_widths(self, function: Function) -> None:
        """Takes IR with its final ranges, whose operations are still the user's own."""
        used = used_bits(function)
        for each in operations(function.body):
            if each.vector or each.code.effect or each.code in _MERGES or each not in used:
                continue
            bits, position = min(used[each], each.fact.bits), each.position
            if bits > _REGISTER_BITS and (called := each.name or position.split()[1]):
                widths = self._widths[position.file, position.line]
                widths[called] = max(widths.get(called, 0), bits)

    def by_line(
        self, function: Function, code: bytes, lines: Sequence[tuple[int, str, int]]
    ) -> list[Cost]:
        """`lines` gives the source of `code` from each offset on."""
        table = sorted((row for row in lines if row[2]), key=lambda row: row[0])
        offsets = [offset for offset, _, _ in table]
        instructions: Counter[_Place] = Counter()
        for instruction in iced_x86.Decoder(64, code):
            row = bisect.bisect_right(offsets, instruction.ip) - 1
            instructions[table[row][1:] if row >= 0 else function.position[:2]] += 1
        scans = Counter((n.file, n.line) for n in function.transforms if n.kind == "secret index")
        return [
            Cost(*place, instructions[place], scans[place], tuple(self._widths[place].items()))
            for place in sorted({*instructions, *scans, *self._widths})
        ]
