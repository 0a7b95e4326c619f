"""A list of byte strings whose number is known only at run time, such as a message's blocks.

The tracer starts again with one of these where a list turns out to need it, as it does for a grid.
Its items are copies, so neither they nor what they were copied from may be written afterwards.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctpy.frontend.model import iteration
from ctpy.frontend.objects import memory, sequences
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import Pieces, Sequence, Slice, describe, number, raw
from ctpy.ir.nodes import Value

_SHARED = "a bytearray that is in a list of run-time length"


def empty(kind: type) -> Pieces:
    return Pieces(kind, Sequence(bytearray, ()), Sequence(list, ()), Sequence(list, ()))


def kind_of(x: Any) -> type | None:
    kind = x.kind if isinstance(x, Sequence) else type(x)
    return kind if kind in (bytes, bytearray) else None


def append(t: Tracer, x: Pieces, piece: Any, /) -> None:
    if kind_of(piece) is not x.kind:
        t.refuse(
            f"this list holds {x.kind.__name__} and {describe(piece)}, and its length is not known",
            "Convert each item with bytes().",
        )
    if x.kind is bytearray:
        if piece.borrowed or piece.aliases:
            t.refuse("this bytearray may be written later", "Append a copy, as in bytes(x).")
        piece.readonly = piece.readonly or _SHARED
    for column, part in ((x.starts, x.data), (x.lengths, piece)):
        sequences.extend(t, column, (number(memory.length(t, part)),))
    sequences.extend(t, x.data, piece)


def extend(t: Tracer, x: Pieces, more: Any, /) -> None:
    iteration.for_each(t, more, lambda each: t.each(each, lambda piece: append(t, x, piece)))


def add(t: Tracer, a: Any, b: Any, in_place: bool) -> Pieces:
    """`a + b`, where one is a `Pieces`."""
    listed = (isinstance(x, Pieces) or isinstance(x, Sequence) and x.kind is list for x in (a, b))
    if not all(listed) or (in_place and not isinstance(a, Pieces)):
        t.refuse(f"{describe(a)} and {describe(b)} cannot be added", "Use `append`.")
    total = a if in_place else empty((a if isinstance(a, Pieces) else b).kind)
    for each in (b,) if in_place else (a, b):
        extend(t, total, each)
    return total


def item(t: Tracer, x: Pieces, i: Value) -> Sequence:
    """The item at an index that is in range."""
    start, length = (raw(sequences.item(t, column, i)) for column in (x.starts, x.lengths))
    held = memory.duplicate(t, memory.place(t, x.data).part(t, start, length))
    return Sequence(x.kind, held, _SHARED * (x.kind is bytearray))


def get(t: Tracer, x: Pieces, index: Any) -> Sequence | Pieces:
    if isinstance(index, Slice):
        data = Sequence(bytearray, sequences.gather(t, bytearray, x.data))
        return Pieces(x.kind, data, *(sequences.get(t, c, index) for c in (x.starts, x.lengths)))
    return item(t, x, sequences.checked_index(t, index, memory.length(t, x.starts)))


METHODS: dict[str, Callable[..., Any]] = {"append": append, "extend": extend}
