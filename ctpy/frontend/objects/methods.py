"""The methods of integers, lists, bytes and dicts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ctpy.frontend.boundary import conversion
from ctpy.frontend.model import calls, captured, iteration
from ctpy.frontend.objects import arithmetic, memory, packing, pieces, sequences, tables
from ctpy.frontend.plain import prelude
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import (
    BYTE,
    Pieces,
    Sequence,
    Slice,
    Table,
    Text,
    View,
    describe,
    is_number,
    number,
    raw,
)
from ctpy.ir import op
from ctpy.ir.nodes import Value
from ctpy.ir.op import Op
from ctpy.limits import enforce

_GROWING = (math.factorial, math.comb, math.perm)


def evaluate_now(
    t: Tracer, function: Any, arguments: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    """Call a pure built-in on values that are known when compiling."""
    known = captured.lower(t, (arguments, tuple(named.values())))
    if known is captured.UNKNOWN or not calls.is_plain_data(known):
        t.refuse(
            f"`{function.__name__}` compiles only for values that are known when compiling",
            "Write it out with loops and arithmetic.",
        )
    if function in _GROWING or function.__name__ in ("ljust", "rjust", "center", "zfill"):
        for each in known[0]:
            enforce("list length", each if isinstance(each, int) else 0, t.position, "")
    result = t.evaluate(lambda: function(*known[0], **dict(zip(named, known[1], strict=True))))
    return captured.lift(t, result, fresh=True)


def call(t: Tracer, x: Any, /, *arguments: Any, name: str, **named: Any) -> Any:
    rules: dict[str, Callable[..., Any]] = {}
    if is_number(x):
        rules = _INTEGER
    elif isinstance(x, Table):
        rules = _DICT
    elif isinstance(x, Pieces):
        rules = pieces.METHODS
    elif isinstance(x, View):
        rules = _ARRAY if x.kind == "array" else _MEMORYVIEW
    elif memory.is_sequence(x):
        rules = _SEARCH | (_BYTES if memory.is_bytes(x) else {})
        rules |= _MUTABLE if sequences.class_of(x) in (list, bytearray) else {}
    known = captured.lower(t, (x, arguments))
    constant = known is not captured.UNKNOWN and calls.is_plain_data(known)
    if name in rules and not (constant and name in _SEARCH):
        return calls.apply(t, rules[name], [x, *arguments], named)
    if isinstance(x, str) and name == "format" and not constant:
        return Text("...")
    if not constant or name in _MUTABLE or isinstance(x, Table):
        listed = isinstance(x, View) and hasattr(list, name)
        fix = f"Make a list first, as in list(x).{name}()." if listed else "Write it as a loop."
        t.refuse(f"the method `{name}` of {describe(x)} does not compile", fix)
    return evaluate_now(t, t.evaluate(lambda: getattr(known[0], name)), arguments, named)


def _bits(code: Op) -> Callable[..., Any]:
    return lambda t, x: number(t.apply(code, t.apply(op.ABS, arithmetic.scalar(t, x))))


def _index(t: Tracer, x: Any, wanted: Any, /, *span: Any) -> Any:
    found, place = _search(t, x, wanted, *span)
    t.check(found, ValueError, "the item is not there", "the item may not be there")
    return number(place)


def _sought(t: Tracer, x: Any, wanted: Any) -> Any:
    if sequences.class_of(x) not in (bytes, bytearray):
        return wanted
    if memory.is_bytes(wanted):
        if memory.length(t, wanted).constant != 1:
            t.refuse("only one byte can be looked for at run time")
        return sequences.get(t, wanted, 0)
    return conversion.stored(t, wanted, BYTE)


def _find(t: Tracer, x: Any, wanted: Any, /, *span: Any) -> Any:
    return number(t.select(*_search(t, x, wanted, *span), -1))


def _search(t: Tracer, x: Any, wanted: Any, *span: Any) -> tuple[Value, Value]:
    """Whether an item is there, and if so, where it first is. `span` is a start and a stop."""
    items, wanted = memory.in_registers(t, x), _sought(t, x, wanted)
    known = items is not None and all(isinstance(each, int) for each in items)
    if items and known and is_number(wanted) and not span:
        value = arithmetic.scalar(t, wanted)
        return tables.contains(t, items, value), tables.position(t, items, value)
    if len(span) > 2 or (None in span and not memory.is_bytes(x)):
        t.mistyped("the start and the stop of a search must be integers")
    start, count, _ = sequences.bounds(
        t, Slice(*(*span, None, None, None)[:3]), memory.length(t, x)
    )
    limits = [number(start), number(t.add(start, count))]
    place = raw(calls.call(t, prelude.find, [x, wanted, *limits]))
    return t.le(0, place), place


def _append(t: Tracer, x: Sequence, value: Any, /) -> None:
    memory.about_to_write(t, x, resize=True)
    sequences.append(t, x, value)


def _replace(t: Tracer, x: Sequence, *parts: Any) -> None:
    memory.about_to_write(t, x, resize=True)
    result = Sequence(x.kind, ())
    for part in parts:
        sequences.extend(t, result, part)
    t.set(x, memory.contents(t, result))


def _insert(t: Tracer, x: Sequence, index: Any, value: Any, /) -> None:
    head, tail = (
        sequences.get(t, x, s) for s in (Slice(None, index, None), Slice(index, None, None))
    )
    _replace(t, x, head, (value,), tail)


def _delete(t: Tracer, x: Sequence, index: Any, /) -> None:
    length, items = memory.length(t, x), memory.in_registers(t, x)
    if isinstance(index, Slice):
        start, count, step = sequences.bounds(t, index, length)
        if step != 1:
            t.refuse("a slice with a step cannot be deleted", "Build a new list instead.")
        stop = t.add(start, count)
    else:
        start = sequences.checked_index(t, index, length)
        stop = t.add(start, 1)
        if items is not None and start.constant is None:
            pairs = enumerate(zip(items, items[1:], strict=False))
            _replace(t, x, tuple(arithmetic.choose(t, t.lt(k, start), *pair) for k, pair in pairs))
            return
    parts = Slice(None, number(start), None), Slice(number(stop), None, None)
    _replace(t, x, *(sequences.get(t, x, part) for part in parts))


def _pop(t: Tracer, x: Sequence, index: Any = -1, /) -> Any:
    value = sequences.get(t, x, index)
    _delete(t, x, index)
    return value


def _reverse(t: Tracer, x: Sequence, /) -> None:
    memory.about_to_write(t, x)
    items = memory.in_registers(t, x)
    if items is None:
        calls.call(t, prelude.reverse, [x])
    else:
        t.set(x, items[::-1])


def _sort(t: Tracer, x: Sequence, /, *, key: Any = None, reverse: Any = False) -> None:
    memory.about_to_write(t, x)
    reverse = arithmetic.known(t, reverse, "`reverse`")
    if reverse:  # before and after, which keeps equal items in their order
        _reverse(t, x)
    if key is not None:
        calls.call(t, prelude.sort_by, [x, key, reverse])
    elif captured.lower(t, x) is captured.UNKNOWN:
        calls.call(t, prelude.sort, [x])
    else:
        t.set(x, evaluate_now(t, sorted, (x,), {}).contents)
    if reverse:
        _reverse(t, x)


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda t, *arguments: calls.call(t, function, list(arguments))


def _copy(kind: type | None) -> Callable[..., Any]:
    return lambda t, x: sequences.new(kind or x.kind, sequences.gather(t, kind or x.kind, x))


def _to_list(t: Tracer, x: View) -> Sequence:
    def plain(item: Any) -> Any:
        if isinstance(item, View):
            return _to_list(t, item) if item.kind == "array" else _copy(bytes)(t, item)
        return number(raw(item)) if is_number(item) and x.item.python is not bool else item  # type: ignore[union-attr]

    result = Sequence(list, ())
    iteration.for_each(t, x, lambda item: sequences.append(t, result, plain(item)))
    return result


_INTEGER: dict[str, Callable[..., Any]] = {
    "bit_length": _bits(op.BIT_LENGTH),
    "bit_count": _bits(op.BIT_COUNT),
    "to_bytes": lambda t, *a, **k: calls.apply(t, packing.to_bytes, list(a), k),
}
_SEARCH: dict[str, Callable[..., Any]] = {
    "index": _index,
    "count": lambda t, x, wanted, /: calls.call(t, prelude.count, [x, _sought(t, x, wanted)]),
}
_BYTES: dict[str, Callable[..., Any]] = {
    "join": _traced(prelude.join),
    "find": _find,
    "startswith": _traced(prelude.starts_with),
    "endswith": _traced(prelude.ends_with),
    "ljust": _traced(prelude.left_justify),
    "rjust": _traced(prelude.right_justify),
    "translate": _traced(prelude.translate),
}
_MUTABLE: dict[str, Callable[..., Any]] = {
    "append": _append,
    "extend": lambda t, x, items, /: sequences.extend(t, x, items),
    "insert": _insert,
    "pop": _pop,
    "remove": lambda t, x, item, /: _delete(t, x, _index(t, x, item)),
    "__delitem__": _delete,
    "clear": lambda t, x: _replace(t, x),
    "reverse": _reverse,
    "sort": _sort,
    "copy": _copy(None),
}
_ARRAY: dict[str, Callable[..., Any]] = {"tolist": _to_list}
_MEMORYVIEW = _ARRAY | {"tobytes": _copy(bytes)}
_DICT: dict[str, Callable[..., Any]] = {
    "get": lambda t, x, key, default=None, /: tables.look_up(t, x, key, default),
    "keys": lambda t, x: x.keys,
    "values": lambda t, x: x.values,
    "items": lambda t, x: tuple(zip(x.keys, x.values, strict=True)),
}
