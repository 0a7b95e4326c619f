"""The methods of memoryviews, of `Array`s, and of a captured `array.array`."""

from __future__ import annotations

import array
import functools
from collections.abc import Callable
from dataclasses import dataclass

from ctpy.frontend.model import calls, captured, iteration, known
from ctpy.frontend.model.rules import INDEXING, Indexing, Lifting, lifter, method, own_method, rule
from ctpy.frontend.objects import in_memory, searching, sequences, text
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import (
    BOOL,
    BYTE,
    Integer,
    boolean,
    is_number,
    kind_of,
    number,
    raw,
)
from ctpy.frontend.state.sequence import Region, Sequence, View
from ctpy.frontend.state.values import Object, Record, class_of, describe
from ctpy.ir.nodes import constant
from ctpy.language.arrays import ArrayView, encode
from ctpy.limits import enforce


@rule(memoryview, direct=True)
def _memoryview(t: Tracer, object: Object) -> View:
    if isinstance(object, Typed):
        t.decline("a memoryview of an array.array does not compile", "Use its tobytes().")
    x = in_memory.require_bytes(t, object, "what a memoryview shows")
    if t.frame.hidden:  # a stand-in is asking for a buffer, as its original would
        in_memory.require_contiguous(t, x, "the data")
    if isinstance(x, View):
        return x
    if isinstance(x, bytes) or x.kind is bytes or x.readonly:
        held = in_memory.region(t, x if isinstance(x, Sequence) else Sequence(bytes, tuple(x)))
        x = Sequence(class_of(x), held, getattr(x, "readonly", ""))
    x.viewed = True
    return View(x, constant(0), in_memory.place(t, x).length, BYTE, "memoryview")


@lifter(ArrayView)
def _lift(t: Tracer, x: ArrayView, lift: Lifting) -> View:
    data = storage.constant_buffer(encode(x, x.type, "the array"))
    held = Region(data, constant(len(x)), x.type.item)
    return in_memory.array_over(held, x.type.item, readonly=captured.READONLY)


@method((memoryview, ArrayView), "tolist", direct=True)
def _to_list(t: Tracer, x: View, /) -> Sequence:
    def plain(item: Object) -> Object:
        if isinstance(item, View):
            return _to_list(t, item) if item.kind == "array" else text.new_bytes(t, item)
        return number(raw(item)) if is_number(item) and kind_of(item) != BOOL else item

    result = Sequence(list, ())
    iteration.for_each(t, x, lambda item: sequences.append(t, result, plain(item)))
    return result


@method(memoryview, "tobytes", direct=True)
def _to_bytes(t: Tracer, x: View, /) -> Object:
    return text.new_bytes(t, x)


@method(memoryview, "nbytes")
def _size(t: Tracer, x: View, /) -> Integer:
    return number(x.length)


@method(memoryview, "itemsize", "ndim")
def _one(t: Tracer, x: View, /) -> int:
    return 1


@method(memoryview, "cast", direct=True)
def _cast(t: Tracer, x: View, format: Object) -> View:
    if format != "B":
        t.refuse('a memoryview can be cast only to "B"', "Use ct.load, or struct.unpack.")
    return x


@method(ArrayView, "__eq__", direct=True)
def _equal(t: Tracer, x: View, other: Object, /) -> Object:
    other = sequences.listed(t, other)
    if not in_memory.is_sequence(other):
        if other is None or is_number(other):
            return NotImplemented
        t.decline(f"an Array cannot be compared with {describe(other)}")
    return boolean(searching.equal(t, x, other))


@dataclass(frozen=True, eq=False)
class Typed(Record):
    """A captured `array.array` of integers."""

    code: str
    data: bytes

    def python_class(self) -> type:
        return array.array

    @functools.cached_property
    def items(self) -> tuple[int, ...]:
        return tuple(array.array(self.code, self.data))

    def buffer(self) -> Object:
        return self.data


@lifter(array.array)
def _lift_typed(t: Tracer, x: array.array[int], lift: Lifting) -> Object:
    enforce("constant size", len(x), t.position, "Pass it as an argument.")
    return Typed(x.typecode, x.tobytes()) if x.typecode in "bBhHiIlLqQ" else captured.unfit(x)


INDEXING[Typed] = Indexing(
    lambda t, x: constant(len(x.items)), lambda t, x, i: sequences.item(t, x.items, i)
)


@own_method(Typed, "__getitem__")
def _get_typed(t: Tracer, x: Typed, index: Object, /) -> Object:
    if not isinstance(index, Slice):
        return sequences.get(t, x.items, index)
    part = known.real(sequences.get(t, x.items, index))
    if not isinstance(part, tuple):
        t.decline(
            "an array.array can be sliced only by what is known when compiling", "Capture a list."
        )
    return Typed(x.code, array.array(x.code, part).tobytes())


def _as_tuple(name: str) -> Callable[..., Object]:
    return lambda t, x, /, *arguments: calls.call(t, vars(tuple)[name], [x.items, *arguments])


for _name in ("__len__", "__iter__", "__contains__", "index", "count"):
    own_method(Typed, _name)(_as_tuple(_name))
own_method(Typed, "tolist")(lambda t, x, /: Sequence(list, x.items))
own_method(Typed, "tobytes")(lambda t, x, /: x.data)
