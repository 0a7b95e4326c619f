"""A list of lists of numbers as one buffer, so that a run-time index can pick its row.

Rows are ordinarily objects of their own, and such an index forks the code once for each. Where
that would be costly or cannot be done, the comprehension that made them is noted, and the function
is traced again with a `Grid` there. A grid's rows can be read, written item by item and copied. If
the function does anything else with them, it is traced once more without grids.
"""

from __future__ import annotations

from typing import Any

from ctpy.errors import Position
from ctpy.frontend.model import iteration
from ctpy.frontend.objects import memory, sequences
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import Broken, Grid, Kind, Row, Sequence, Slice
from ctpy.ir import op
from ctpy.ir.linear import Linear, linear
from ctpy.ir.memory import next_serial
from ctpy.ir.nodes import Value, constant

_MOVED = Broken("this list has become a row of a list in memory", "Reach it through that list.")


class Wanted(Exception):
    """Start again. The list that is made at `site` goes in memory, and its items are a `kind`."""

    def __init__(self, site: Position, kind: type) -> None:
        self.site, self.kind = site, kind


def ask_for(t: Tracer, rows: Any, kind: type = list) -> None:
    """Start again, unless `rows` has had its chance."""
    if isinstance(rows, Sequence) and rows.site and t.grids is not None and not t.sketching:
        if rows.site not in t.grids:
            raise Wanted(rows.site, kind)


def is_row(x: Any) -> bool:
    return isinstance(x, Sequence) and x.kind is list and not x.readonly


def build(t: Tracer, rows: iteration.Walk) -> Grid:
    items, widths, begun = Sequence(list, ()), list[Linear](), next_serial()

    def add(row: Any, _: Value) -> None:
        row = t.possible(row)
        if not is_row(row) or any(each.serial < begun for each in (row, *row.aliases)):
            t.refuse("each row of this list must be a new list", "Copy it, as in list(row).")
        widths.append(linear(memory.length(t, row)))
        sequences.extend(t, items, row)
        if not isinstance(memory.region(t, items).item, Kind):
            t.refuse("the rows of this list must hold numbers")
        t.set(row, _MOVED)

    iteration.run(t, rows, add)
    width = widths[0] if widths else Linear({}, 0)
    if any(each != width for each in widths) or any(v.serial > begun for v in width.terms):
        t.refuse("the rows of this list must have one length", "Pad them, or use one flat list.")
    return Grid(items, constant(0), rows.length, t.apply(op.MAX, t.sum(width), 0))


def item(t: Tracer, x: Grid | Row, i: Value) -> Any:
    """The item at an index that is in range."""
    if isinstance(x, Grid):
        return Row(x.base, t.mul(i, x.width), x.width)
    return memory.read(t, x.base, memory.place(t, x.base), t.add(x.start, i))


def get(t: Tracer, x: Grid | Row, index: Any) -> Any:
    if isinstance(index, Slice):
        return sequences.get(t, copy(t, x), index)
    return item(t, x, sequences.checked_index(t, index, x.length))


def put(t: Tracer, x: Row, index: Any, value: Any) -> None:
    memory.about_to_write(t, x.base)
    at = t.add(x.start, sequences.checked_index(t, index, x.length))
    memory.write(t, x.base, memory.place(t, x.base), at, value)


def copy(t: Tracer, x: Any) -> Any:
    """`list(x)` of a grid or a row, for an operation that only reads it. Anything else as it is."""
    if isinstance(x, Grid):
        return Sequence(list, iteration.items(t, x))
    if isinstance(x, Row):
        return Sequence(
            list, memory.duplicate(t, memory.place(t, x.base).part(t, x.start, x.length))
        )
    return x
