"""Making and changing lists and bytearrays, and making tuples."""

from __future__ import annotations

from typing import cast

from ctpy.frontend.model import arithmetic, calls, classes, iteration, known
from ctpy.frontend.model.rules import Lifting, lifter, method, rule
from ctpy.frontend.objects import in_memory, searching, sequences, spans
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.plain import sorting
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Integer, is_number, number
from ctpy.frontend.state.raising import evaluate
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import Broken, Object, class_of, describe, payload
from ctpy.limits import enforce

_MUTABLE = (list, bytearray)
_HALF_FILLED = Broken("this bytearray's __init__ may not have finished", "Make a new bytearray.")


@lifter(list, bytearray)
def _lift(t: Tracer, x: list[object] | bytearray, lift: Lifting) -> Sequence:
    enforce("constant size", len(x), t.position, "Pass it as an argument.")
    return Sequence(type(x), tuple(map(lift, x)), lift.readonly)


@lifter(tuple)
def _lift_tuple(t: Tracer, x: tuple[object, ...], lift: Lifting) -> tuple[Object, ...]:
    enforce("constant size", len(x), t.position, "Pass it as an argument.")
    return tuple(map(lift, x))


@rule(list, direct=True)
def new_list(t: Tracer, x: Object = (), /) -> Sequence:
    return Sequence(list, sequences.gather(t, list, x))


@rule(tuple, direct=True)
def _new_tuple(t: Tracer, x: Object = (), /) -> Object:
    return iteration.tuple_of(t, x)


@method(_MUTABLE, "__init__", direct=True)
def _initialise(t: Tracer, x: Sequence, /, *arguments: Object, **named: Object) -> None:
    if named:  # which a subclass with its own `__new__` may be given
        t.refuse(f"{describe(x)}.__init__ does not compile with keywords")
    if len(arguments) > 1 and x.kind is list:
        t.decline("list.__init__ takes one iterable")
    _replace(t, x)
    if x.kind is list:
        _extend(t, x, arguments[0] if arguments else ())
    else:
        t.heap.set(x, _HALF_FILLED)
        t.heap.set(x, in_memory.contents(t, cast(Sequence, calls.call(t, bytearray, [*arguments]))))


@method(_MUTABLE, "copy", direct=True)
def _copy(t: Tracer, x: Sequence, /) -> Sequence:
    return Sequence(x.kind, sequences.gather(t, x.kind, x))


@method(_MUTABLE, "append", direct=True)
def _append(t: Tracer, x: Sequence, value: Object, /) -> None:
    in_memory.about_to_write(t, x, resize=True)
    sequences.append(t, x, value)


@method(_MUTABLE, "extend", direct=True)
def _extend(t: Tracer, x: Sequence, more: Object, /) -> None:
    if x.kind is bytearray:
        data = in_memory.bytes_like(t, more)
        sequences.extend(t, x, more if data is None else data)
    elif payload(more) is x and not classes.overrides(t, class_of(more), "__iter__"):
        sequences.extend(t, x, x)
    elif payload(more) is x:  # releases of Python differ
        t.refuse("a list that has its own `__iter__` cannot be extended by itself")
    elif iteration.is_indexable(more):
        sequences.extend(t, x, more)
    else:  # what makes the items may read those before them
        it = iteration.to_gather(t, more)
        iteration.consume(t, it, lambda item: t.each(item, lambda each: _append(t, x, each)))


@method(_MUTABLE, "__iadd__", direct=True)
def _add_in_place(t: Tracer, x: Sequence, more: Object, /) -> Sequence:
    if x.kind is bytearray:
        more = in_memory.require_contiguous(t, more, "what is added to a bytearray")
        if more is x or more in x.aliases:  # whose buffer Python holds while it resizes
            t.refuse("a bytearray cannot be added to itself in place", "Use `*= 2`.")
    _extend(t, x, more)
    return x


@method(_MUTABLE, "__imul__", direct=True)
def _repeat_in_place(t: Tracer, x: Sequence, times: Object, /) -> Sequence:
    repeated = sequences.repeat(t, x, times)
    in_memory.about_to_write(t, x, resize=True)
    t.heap.set(x, in_memory.contents(t, cast(Sequence, repeated)))
    return x


@method(_MUTABLE, "clear", direct=True)
def _clear(t: Tracer, x: Sequence, /) -> None:
    _replace(t, x)


def _replace(t: Tracer, x: Sequence, *parts: Object) -> None:
    in_memory.about_to_write(t, x, resize=True)
    result = Sequence(x.kind, ())
    for part in parts:
        sequences.extend(t, result, part)
    t.heap.set(x, in_memory.contents(t, result))


def _position(t: Tracer, index: Object) -> Integer:
    return number(arithmetic.size(t, index, "the index"))


@method(_MUTABLE, "insert", direct=True)
def _insert(t: Tracer, x: Sequence, index: Object, value: Object, /) -> None:
    at = _position(t, index)
    _replace(t, x, sequences.get(t, x, Slice(None, at)), (value,), sequences.get(t, x, Slice(at)))


@method(_MUTABLE, "__delitem__", direct=True)
def _delete(t: Tracer, x: Sequence, index: Object, /) -> None:
    length, items = in_memory.length(t, x), in_memory.in_registers(t, x)
    if isinstance(index, Slice):
        start, count, step = spans.bounds(t, index, length)
        if step != 1:
            if items is None or start.constant is None or count.constant is None:
                t.decline("a slice with a step cannot be deleted at run time", "Build a new list.")
            gone = range(start.constant, start.constant + step * count.constant, step)
            _replace(t, x, tuple(each for at, each in enumerate(items) if at not in gone))
            return
        stop = t.add(start, count)
    else:
        start = spans.checked_index(t, index, length)
        stop = t.add(start, 1)
        if items is not None and start.constant is None:
            pairs = enumerate(zip(items, items[1:], strict=False))
            _replace(t, x, tuple(arithmetic.choose(t, t.lt(k, start), *pair) for k, pair in pairs))
            return
    parts = Slice(None, number(start)), Slice(number(stop))
    _replace(t, x, *(sequences.get(t, x, part) for part in parts))


@method(_MUTABLE, "pop", direct=True)
def _pop(t: Tracer, x: Sequence, index: Object = -1, /) -> Object:
    at = _position(t, index)
    value = sequences.get(t, x, at)
    _delete(t, x, at)
    return value


@method(_MUTABLE, "remove")
def _remove(t: Tracer, x: Sequence, item: Object, /) -> None:
    _delete(t, x, searching.index(t, x, item))


@method(_MUTABLE, "reverse", direct=True)
def _reverse(t: Tracer, x: Sequence, /) -> None:
    in_memory.about_to_write(t, x)
    items = in_memory.in_registers(t, x)
    if items is None:
        calls.call(t, sorting.reverse, [x])
    else:
        t.heap.set(x, items[::-1])


@method(list, "sort")
def _sort(t: Tracer, x: Sequence, /, *, key: Object = None, reverse: Object = False) -> None:
    in_memory.about_to_write(t, x)
    backwards = bool(arithmetic.known(t, reverse, "`reverse`"))
    keys: Object = x
    if key is not None:
        with aliases.frozen(x, "a list that is being sorted"):
            keys = calls.call(t, sorting.keys_of, [x, key])
    items, order = in_memory.in_registers(t, x), known.real(keys)
    if items is not None and isinstance(order, list):
        places = range(len(items))
        moved = evaluate(t, lambda: sorted(places, key=order.__getitem__, reverse=backwards))
        t.heap.set(x, tuple(items[at] for at in moved))
        return
    assert isinstance(keys, Sequence)
    if not searching.is_simple(keys) and len(items or ()) > 2:
        # Python makes other comparisons than these, which only a total order hides.
        t.function.note_transform("sort", t.position, "a network, which needs a total order")
    for each in (
        dict.fromkeys((x, keys)) if backwards else ()
    ):  # before and after, which keeps equal items in order
        _reverse(t, each)
    if key is None and all(map(is_number, items or ())):
        calls.call(t, sorting.sort, [x])
    else:
        calls.call(t, sorting.sort_by, [x, _copy(t, keys)])
    if backwards:
        _reverse(t, x)


@rule(sorted)
def _sorted(t: Tracer, x: Object, /, *, key: Object = None, reverse: Object = False) -> Sequence:
    result = new_list(t, x)
    _sort(t, result, key=key, reverse=reverse)
    return result
