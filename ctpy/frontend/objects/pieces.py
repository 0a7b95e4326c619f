"""A list of byte strings whose number is known only at run time, such as a message's blocks.

The tracer starts again with one of these where a list turns out to need it, as it does for a grid.
Its items are copies, so neither they nor what they were copied from may be written afterwards.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from ctpy.errors import Position
from ctpy.frontend.model import calls, iteration
from ctpy.frontend.model.rules import INDEXING, Indexing, method, own_method
from ctpy.frontend.objects import in_memory, sequences, spans, text
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.plain import searches
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import number, raw
from ctpy.frontend.state.plan import Replanned
from ctpy.frontend.state.sequence import Charset, Sequence, charset_of
from ctpy.frontend.state.values import Choice, Mutable, Object, Record, class_of, describe
from ctpy.ir.nodes import Value

_SHARED = "a bytearray that is in a list of run-time length"


class EITHER:
    """The kind of a list that holds both bytes and bytearrays."""


@dataclass(frozen=True, eq=False)
class Pieces(Record):
    """A list of bytes, bytearrays or strs, which lie end to end in `data`."""

    kind: type
    site: Position
    data: Sequence
    starts: Sequence
    lengths: Sequence
    others: Sequence  # if the kind is `EITHER`: for each piece, whether it is a bytearray
    charsets: Sequence  # for each `Charset`, whether every piece is known to be in it
    dynamic = ("data", "starts", "lengths", "others", "charsets")

    def python_class(self) -> type:
        return list

    def describe(self) -> str:
        return f"list of {'bytes' if self.kind is EITHER else self.kind.__name__} in memory"

    def anchor(self) -> Mutable | None:
        return self.data


def empty(kind: type, site: Position) -> Pieces:
    starts, lengths, others = (Sequence(list, ()) for _ in range(3))
    return Pieces(
        kind,
        site,
        Sequence(bytearray, ()),
        starts,
        lengths,
        others,
        Sequence(list, (True,) * len(Charset)),
    )


@own_method(Pieces, "append")
def append(t: Tracer, x: Pieces, piece: Object, /) -> None:
    binary = (bytes, bytearray, EITHER)
    if x.kind is EITHER and class_of(piece) in binary:
        sequences.extend(t, x.others, (class_of(piece) is bytearray,))
    elif class_of(piece) is not x.kind:
        if class_of(piece) in binary and x.kind in binary and t.plan.packed.get(x.site) is x.kind:
            t.plan.packed[x.site] = EITHER
            raise Replanned
        t.refuse(
            f"this {x.describe()} cannot hold {describe(piece)} too",
            "Convert each item with bytes().",
        )
    if isinstance(piece, Sequence) and piece.kind is bytearray:
        if piece.borrowed or piece.aliases:
            t.refuse("this bytearray may be written later", "Append a copy, as in bytes(x).")
        piece.readonly = piece.readonly or _SHARED
    for at, charset in enumerate(Charset):
        if charset < charset_of(piece):
            sequences.put(t, x.charsets, at, False)
    data = text.codes(t, piece) if x.kind is str else piece
    for column, part in ((x.starts, x.data), (x.lengths, data)):
        sequences.extend(t, column, (number(in_memory.length(t, part)),))
    sequences.extend(t, x.data, data)


@own_method(Pieces, "extend")
def extend(t: Tracer, x: Pieces, more: Object, /) -> None:
    it = iteration.to_gather(t, more)
    iteration.consume(t, it, lambda each: t.each(each, lambda piece: append(t, x, piece)))


@own_method(Pieces, "__iadd__")
def _add_in_place(t: Tracer, x: Pieces, more: Object, /) -> Pieces:
    extend(t, x, more)
    return x


@own_method(Pieces, "__add__")
def add(t: Tracer, a: Object, b: Object, /) -> Pieces:
    """`a + b`, where one is a `Pieces`."""
    if class_of(a) is not list or class_of(b) is not list:
        t.refuse(f"{describe(a)} and {describe(b)} cannot be added", "Use `append`.")
    model = next(x for x in (a, b) if isinstance(x, Pieces))
    total = empty(model.kind, model.site)
    for each in (a, b):
        extend(t, total, each)
    return total


@method(list, "__add__", direct=True)
def _add_to_list(t: Tracer, a: Sequence, b: Object, /) -> Object:
    return add(t, a, b) if isinstance(b, Pieces) else sequences.concatenate(t, a, b)


def item(t: Tracer, x: Pieces, i: Value) -> Object:
    """The item at an index that is in range."""
    start, length = (raw(sequences.item(t, column, i)) for column in (x.starts, x.lengths))
    held = in_memory.duplicate(t, in_memory.place(t, x.data).part(t, start, length))
    if x.kind is EITHER:
        mutable = raw(sequences.item(t, x.others, i))
        options = (
            (mutable, Sequence(bytearray, held, _SHARED)),
            (t.negate(mutable), Sequence(bytes, held)),
        )
        return t.possible(Choice(options))
    made = Sequence(x.kind, held, _SHARED if x.kind is bytearray else "")
    sure = (each for at, each in enumerate(Charset) if sequences.get(t, x.charsets, at) is True)
    return text.within(t, made, next(sure))


@own_method(Pieces, "__getitem__")
def _get(t: Tracer, x: Pieces, index: Object, /) -> Object:
    if not isinstance(index, Slice):
        return item(t, x, spans.checked_index(t, index, in_memory.length(t, x.starts)))
    data = Sequence(bytearray, sequences.gather(t, bytearray, x.data))
    starts, lengths, others = (
        cast(Sequence, sequences.get(t, c, index)) for c in (x.starts, x.lengths, x.others)
    )
    return Pieces(
        x.kind,
        x.site,
        data,
        starts,
        lengths,
        others,
        Sequence(list, in_memory.contents(t, x.charsets)),
    )


@own_method(Pieces, "copy")
def _copy(t: Tracer, x: Pieces, /) -> Sequence:
    return Sequence(list, iteration.items(t, x))


INDEXING[Pieces] = Indexing(lambda t, x: in_memory.length(t, x.starts), item)
own_method(Pieces, "__len__")(lambda t, x, /: number(in_memory.length(t, x.starts)))
own_method(Pieces, "__contains__")(
    lambda t, x, wanted, /: calls.call(t, searches.reaches, [x, wanted])
)
