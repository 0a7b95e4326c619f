"""A list of lists of numbers as one buffer, so that a run-time index can pick its row.

Rows are ordinarily objects of their own, and such an index forks the code once for each. Where
that would be costly or cannot be done, the comprehension that made them is noted, and the function
is traced again with a `Grid` there. A grid's rows can be read, written item by item and copied. If
the function does anything else with them, it is traced once more without grids.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ctpy.frontend.model import calls, iteration
from ctpy.frontend.model.rules import INDEXING, Indexing, own_method
from ctpy.frontend.objects import in_memory, sequences, spans
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Kind, number
from ctpy.frontend.state.sequence import Part, Sequence
from ctpy.frontend.state.values import Broken, Object
from ctpy.ir import op
from ctpy.ir.buffers import next_serial
from ctpy.ir.linear import Linear, linear
from ctpy.ir.nodes import Value, constant

_MOVED = Broken("this list has become a row of a list in memory", "Reach it through that list.")


@dataclass(frozen=True, eq=False)
class Grid(Part):
    """A list of lists, whose rows of `width` numbers lie end to end."""

    width: Value
    dynamic = (*Part.dynamic, "width")

    def python_class(self) -> type:
        return list

    def describe(self) -> str:
        return "nested list in memory"


@dataclass(frozen=True, eq=False)
class Row(Part):
    """One list of a `Grid`."""

    def python_class(self) -> type:
        return list

    def describe(self) -> str:
        return "nested list in memory"


def build(t: Tracer, rows: iteration.Walk) -> Grid:
    items, widths, begun = Sequence(list, ()), list[Linear](), next_serial()

    def add(row: Object, _: Value) -> None:
        row = t.possible(row)
        if not sequences.is_row(row) or any(each.serial < begun for each in (row, *row.aliases)):
            t.refuse("each row of this list must be a new list", "Copy it, as in list(row).")
        widths.append(linear(in_memory.length(t, row)))
        sequences.extend(t, items, row)
        if not isinstance(in_memory.region(t, items).item, Kind):
            t.refuse("the rows of this list must hold numbers")
        t.heap.set(row, _MOVED)

    iteration.run(t, rows, add)
    width = widths[0] if widths else Linear({}, 0)
    if any(each != width for each in widths) or any(v.serial > begun for v in width.terms):
        t.refuse("the rows of this list must have one length", "Pad them, or use one flat list.")
    return Grid(items, constant(0), rows.length, t.apply(op.MAX, t.sum(width), 0))


def item(t: Tracer, x: Grid | Row, i: Value) -> Object:
    """The item at an index that is in range."""
    if isinstance(x, Grid):
        return Row(x.base, t.mul(i, x.width), x.width)
    return in_memory.read(t, x.base, in_memory.place(t, x.base), t.add(x.start, i))


def get(t: Tracer, x: Grid | Row, index: Object, /) -> Object:
    if isinstance(index, Slice):
        return sequences.get(t, copy(t, x), index)
    return item(t, x, spans.checked_index(t, index, x.length))


@own_method(Row, "__setitem__", splits=2)
def put(t: Tracer, x: Row, index: Object, value: Object, /) -> None:
    if isinstance(index, Slice):
        t.decline("a slice of a nested list in memory cannot be assigned")
    in_memory.about_to_write(t, x.base)
    at = t.add(x.start, spans.checked_index(t, index, x.length))
    in_memory.write(t, x.base, in_memory.place(t, x.base), at, value)


def copy(t: Tracer, x: Grid | Row, /) -> Sequence:
    if isinstance(x, Grid):
        return Sequence(list, iteration.items(t, x))
    return Sequence(
        list, in_memory.duplicate(t, in_memory.place(t, x.base).part(t, x.start, x.length))
    )


def _on_copy(name: str) -> Callable[..., Object]:
    """A method of lists that only reads."""
    return lambda t, x, /, *rest: calls.call(t, vars(list)[name], [sequences.listed(t, x), *rest])


_OPERATORS = "add mul rmul eq ne lt le gt ge contains".split()
_READING = (*(f"__{name}__" for name in _OPERATORS), "index", "count")
for _kind in (Grid, Row):
    INDEXING[_kind] = Indexing(lambda t, x: x.length, item)
    own_method(_kind, "__len__")(lambda t, x, /: number(x.length))
    own_method(_kind, "__getitem__")(get)
    own_method(_kind, "copy")(copy)
    for _name in _READING:
        own_method(_kind, _name)(_on_copy(_name))
