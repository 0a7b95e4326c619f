"""Indexing, slicing and joining tuples, lists, bytes and views."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeGuard, cast

from ctpy.abi.entry import MAX_BYTES
from ctpy.frontend.model import arithmetic, iteration, operators
from ctpy.frontend.model.rules import INDEXING, OWN_METHODS, Indexing, method
from ctpy.frontend.objects import in_memory, spans, stores
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.state import aliases, loops, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BYTE, kind_of, number
from ctpy.frontend.state.raising import check, fail, mistyped, prove
from ctpy.frontend.state.sequence import (
    EXTENT,
    IMMUTABLE,
    STEPPED,
    Contents,
    Part,
    Region,
    Sequence,
    View,
    charset_of,
    is_latin,
    tip_of,
)
from ctpy.frontend.state.values import MISSING, Box, Choice, Object, class_of, describe, payload
from ctpy.ir import op
from ctpy.ir.buffers import Access, Storage
from ctpy.ir.builder import Operand
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant
from ctpy.language.arrays import ArrayView
from ctpy.limits import enforce

_FEW = 8  # items among which a run-time index selects in registers
_FEW_ROWS = 4  # and lists among which it forks
_FEW_WORDS = 64  # and strings of different lengths, each of which stays known
_SHORT = 1024  # bytes that may stay out of memory

# Other ways to pick one of many items by a run-time index. Each gives MISSING if it has none.
ROW_CHOOSERS: list[Callable[[Tracer, tuple[Object, ...], Value], Object]] = []


def new(kind: type, held: Contents) -> Object:
    if kind in IMMUTABLE and isinstance(held, tuple) and all(isinstance(x, int) for x in held):
        data = bytes(cast(tuple[int, ...], held))
        return data if kind is bytes else data.decode("latin-1")
    return Sequence(kind, held)


def is_row(x: Object) -> TypeGuard[Sequence]:
    return isinstance(x, Sequence) and x.kind is list and not x.readonly


def item(t: Tracer, x: Object, i: Value) -> Object:
    """The item at an index that is in range."""
    items = in_memory.in_registers(t, x)
    if items is None:
        return in_memory.read(t, x, in_memory.place(t, x), i)
    if i.constant is not None and i.constant < len(items):
        return items[i.constant]
    if not items or i.constant is not None:
        fail(t, IndexError, "index out of range")
    enforce("constant size", len(items), t.position, "Pass it as an argument.")
    if all(isinstance(each, int) for each in items) and len(set(map(type, items))) == 1:
        return _look_up(t, cast(tuple[int, ...], items), i)
    if not in_memory.is_bytes(x):
        loops.prefer_known(t, i, items)
    element = storage.common_item(list, [tuple(items)])
    if element is None:
        if len(items) > _FEW_ROWS and all(map(is_row, items)):
            in_memory.pack_items(t, x)
        return _choose_row(t, tuple(items), i)
    if len(items) <= _FEW:
        result = items[-1]
        for k, each in enumerate(items[:-1]):
            result = arithmetic.choose(t, t.eq(i, k), each, result)
        return result
    x = Sequence(list, x) if isinstance(x, tuple) else x
    return in_memory.read(t, x, in_memory.place(t, x), i)


def _look_up(t: Tracer, items: tuple[int, ...] | bytes, i: Value) -> Object:
    key = tuple(items)
    if key not in t.outside.tables:
        t.outside.tables[key] = storage.table([int(x) for x in items])
    buffer, element = t.outside.tables[key]
    fact = between(element.lo, element.hi)
    if element.lo == element.hi:
        return items[0]
    value = t.read(storage.access(buffer, element), t.mul(i, element.size), fact)
    return number(value, kind_of(items[0]))


def _choose_row(t: Tracer, rows: tuple[Object, ...], i: Value) -> Object:
    """An item that is not a number. Rows that cannot change are read column by column."""
    first = rows[0]
    if all(row is first for row in rows):
        return first
    if len(rows) > _FEW_WORDS and (all(map(is_latin, rows)) or set(map(type, rows)) == {bytes}):
        words = cast(tuple[str | bytes, ...], rows)
        if len(set(map(len, words))) > 1:
            return _choose_word(t, words, i)
    if len(rows) > _FEW_ROWS and all(is_latin(row) for row in rows):
        if len({len(cast(str, row)) for row in rows}) == 1:
            rows = tuple(
                Sequence(str, tuple(cast(str, row).encode("latin-1")), "text") for row in rows
            )
            first = rows[0]
    fixed = isinstance(first, tuple | bytes) or (isinstance(first, Sequence) and first.readonly)
    held = [
        in_memory.in_registers(t, row)
        for row in rows
        if fixed and class_of(row) is class_of(first) and getattr(row, "readonly", True)
    ]
    if len(held) == len(rows) and all(h is not None and len(h) == len(held[0] or ()) for h in held):
        columns = tuple(
            item(t, column, i) for column in zip(*cast(list[tuple[Object, ...]], held), strict=True)
        )
        if isinstance(first, Sequence) and first.kind not in IMMUTABLE:
            chosen_row = Sequence(first.kind, columns, first.readonly)
            chosen_row.unsure = True
            return chosen_row
        return columns if isinstance(first, tuple) else new(class_of(first), columns)
    for choose in ROW_CHOOSERS:
        if (found := choose(t, rows, i)) is not MISSING:
            return found
    chosen = t.possible(Choice(tuple((t.eq(i, k), row) for k, row in enumerate(rows))))
    nested = any(isinstance(row, Choice) for row in rows)
    return t.options(chosen, lambda row: row) if nested else chosen  # which merges like options


def _choose_word(t: Tracer, words: tuple[str | bytes, ...], i: Value) -> Object:
    """One of many constants of different lengths, whose length is then known only at run time."""
    lengths = tuple(map(len, words))
    widest = max(lengths)
    padded = _choose_row(t, tuple(word.ljust(widest) for word in words), i)
    return operators.get_item(t, padded, Slice(None, _look_up(t, lengths, i), None))


def get(t: Tracer, x: Object, index: Object, /) -> Object:
    if isinstance(index, Slice):
        return (
            _with_charset(_get_slice(t, x, index), x)
            if class_of(x) is bytes
            else _get_slice(t, x, index)
        )
    return item(t, x, _index(t, x, index))


def _index(t: Tracer, x: Object, index: Object) -> Value:
    if isinstance(x, View) and issubclass(class_of(index), tuple):
        t.refuse("a view cannot be indexed by a tuple", "Index one axis at a time.")
    return spans.checked_index(t, index, in_memory.length(t, x))


def put(t: Tracer, x: Sequence | View, index: Object, value: Object, /) -> None:
    in_memory.about_to_write(t, x)
    if isinstance(index, Slice):
        t.each(value, lambda option: _put_slice(t, x, index, option))
        return
    if isinstance(x, Sequence) and x.kind is bytearray:
        value = stores.stored(t, value, BYTE)  # a memoryview looks at its index first
    i = _index(t, x, index)
    items = in_memory.in_registers(t, x)
    if isinstance(items, tuple) and isinstance(x, Sequence):
        if i.constant is not None:
            t.heap.set(x, (*items[: i.constant], value, *items[i.constant + 1 :]))
            return
        if x.kind is list:
            loops.prefer_known(t, i, items)
            if len(items) <= _FEW or storage.common_item(list, [items, (value,)]) is None:
                value = t.options(value, lambda option: option)
                blends = (
                    arithmetic.choose(t, t.eq(i, k), value, old) for k, old in enumerate(items)
                )
                t.heap.set(x, tuple(blends))
                return
    in_memory.write(t, x, in_memory.place(t, x), i, value)


def _get_slice(t: Tracer, x: Object, part: Slice) -> Object:
    start, count, step = spans.bounds(t, part, in_memory.length(t, x))
    items, kind = in_memory.in_registers(t, x), class_of(x)
    if items is not None and start.constant is not None and count.constant is not None:
        picked = items[max(start.constant, 0) :: step][: count.constant]
        return picked if isinstance(x, tuple | bytes) else new(kind, tuple(picked))
    if items is not None and not in_memory.is_bytes(x):
        loops.prefer_known(t, start, items)
        loops.prefer_known(t, count)
    if isinstance(x, View):
        if step != 1:
            return _stepped_view(t, x, start, count, step)
        return View(x.base, in_memory.place(t, x).offset(t, start), count, x.item, x.kind)
    if kind is tuple or (kind is list and (count.constant or _SHORT) <= 2 * _FEW):
        size = arithmetic.known(t, number(count), "the length of a tuple's slice")
        picked = tuple(item(t, x, t.add(start, k * step)) for k in range(size))
        return picked if kind is tuple else new(kind, picked)
    source = in_memory.place(t, x)
    if step == 1:
        return Sequence(kind, in_memory.duplicate(t, source.part(t, start, count)))
    result = Sequence(kind, storage.allocate(t, source.item, count))
    loops.counted(t, count, lambda k: _set(t, result, k, item(t, x, t.add(start, t.mul(k, step)))))
    return result


def _stepped_view(t: Tracer, x: View, start: Value, count: Value, step: int) -> View:
    """A copy, which may not be written, and which a write to the original breaks."""
    copy = in_memory.new_array(t, x.item, count)
    loops.counted(t, count, lambda k: _set(t, copy, k, item(t, x, t.add(start, t.mul(k, step)))))
    copy.base.readonly = STEPPED
    aliases.link(copy.base, aliases.around(x.base))
    return View(copy.base, copy.start, count, x.item, x.kind)


def _set(t: Tracer, x: Sequence | View, i: Value, value: Object) -> None:
    in_memory.write(t, x, in_memory.place(t, x), i, value)


def _put_slice(t: Tracer, x: Sequence | View, part: Slice, value: Object) -> None:
    length = in_memory.length(t, x)
    start, count, step = spans.bounds(t, part, length)
    if isinstance(x, View) and x.kind == "array":
        if step == 1:
            in_memory.copy_into(t, cast(View, _get_slice(t, x, part)), value)
            return
        rows = in_memory.as_array(t, value, x.item)
        stores.require_length(t, rows.length, count, "the value")
        loops.counted(
            t, count, lambda k: _set(t, x, t.add(start, t.mul(k, step)), item(t, rows, k))
        )
        return
    kind = bytearray if in_memory.is_bytes(x) else list
    if isinstance(x, View):
        value = in_memory.require_bytes(t, value, "the value")
    elif kind is bytearray and issubclass(class_of(value), int | str):
        mistyped(t, f"can't assign {describe(value)} to a slice of a bytearray")
    elif kind is bytearray and (data := in_memory.bytes_like(t, value)) is not None:
        value = data
    elif kind is list and payload(value) is x:  # Python copies it, whatever its `__iter__` does
        value = x
    elif kind is list and class_of(value) not in (list, tuple):
        value = iteration.iterator(t, value)  # whose own `__iter__` Python calls too
    unchanging = kind is bytearray and isinstance(value, Sequence) and value.kind is bytes
    incoming = cast(Sequence, value) if unchanging else Sequence(kind, gather(t, kind, value))
    size, items = in_memory.length(t, incoming), in_memory.in_registers(t, x)
    resizable = step == 1 and isinstance(x, Sequence) and not x.borrowed
    same = t.eq(size, count)
    if t.eq(in_memory.length(t, x), length).constant != 1:
        t.refuse(
            "this changes length while what is assigned to it is made", "Make a list of that first."
        )
    if resizable and same.constant != 1 and isinstance(x, Sequence):
        in_memory.about_to_write(t, x, resize=True, source=value)
    if (
        kind is bytearray
        and step != 1
        and not isinstance(x, View)
        and size.fact.lo == 0 != count.fact.hi
    ):
        prove(
            t,
            t.apply(op.OR, t.lt(0, size), same),
            "this may delete a slice with a step",
            "Test its length first.",
        )
    fresh = in_memory.in_registers(t, incoming)
    if isinstance(x, Sequence) and items is not None and fresh is not None:
        if (
            start.constant is not None
            and count.constant is not None
            and (same.constant or resizable)
        ):
            changed = list(items)
            stop = start.constant + count.constant * step
            if count.constant or step == 1:
                changed[start.constant : stop if stop >= 0 else None : step] = fresh
            t.heap.set(x, tuple(changed))
            return
        if kind is list:
            loops.prefer_known(t, start, items)

    def overwrite() -> None:
        if isinstance(x, Sequence):
            in_memory.widen(t, x, in_memory.contents(t, incoming))
        if step == 1:
            _write(t, in_memory.place(t, x), start, in_memory.contents(t, incoming))
        else:
            loops.counted(
                t, count, lambda k: _set(t, x, t.add(start, t.mul(k, step)), item(t, incoming, k))
            )

    if not resizable or not isinstance(x, Sequence):
        problem = "the two sides of this assignment may differ in length"
        check(t, same, ValueError, "this assignment would change the length", problem)
        overwrite()
    elif same.constant == 1:
        overwrite()
    else:
        held = in_memory.widen(t, x, in_memory.contents(t, incoming))
        total = t.pure(op.GUESS, t.add(length, t.sub(size, count)), length, fact=EXTENT)
        start = t.apply(op.MIN, start, length)
        t.emit(op.RESERVE, t.mul(total, storage.unit(held.item)), attribute=held.buffer)
        after = t.add(start, count)
        moved = t.pure(op.GUESS, t.select(same, 0, t.sub(length, after)), 0, fact=EXTENT)
        whole = in_memory.whole(held)
        tail = whole.part(t, after, moved)
        in_memory.move(t, whole.part(t, t.add(start, size), moved), tail)
        overwrite()
        t.heap.set(x, Region(held.buffer, total, held.item, Box(total)))


def _write(t: Tracer, target: in_memory.Place, index: Operand, held: Contents) -> None:
    at = t.add(target.start, index) if storage.unit(target.item) == 1 else index
    storage.write(t, Region(target.buffer, target.length, target.item), at, held)


def gather(t: Tracer, kind: type, iterable: Object) -> Contents:
    """The items of `iterable` as new contents for a list or for bytes."""
    if isinstance(iterable, Part) and not isinstance(iterable, View) and kind is list:
        iterable = listed(t, iterable)
        return in_memory.contents(t, cast(Sequence, iterable))
    if in_memory.is_sequence(iterable) and (kind is list) != in_memory.is_bytes(iterable):
        items = in_memory.in_registers(t, iterable)
        if items is not None and len(items) <= (_SHORT if kind is not list else len(items)):
            return tuple(items)
        if kind is not list or isinstance(iterable, Sequence):
            return in_memory.duplicate(t, in_memory.place(t, iterable))
    it = iteration.to_gather(t, iterable)
    walk = iteration.walk(t, it) if iteration.can_walk(t, it) else None
    if walk and (walk.length.constant is None or (kind is not list and walk.length.constant > 64)):
        sized = Sequence(kind, storage.allocate(t, BYTE, walk.length)) if kind is not list else None
        if sized:
            iteration.run(t, walk, lambda x, i: _set(t, sized, i, x))
            return in_memory.contents(t, sized)
    result = Sequence(bytearray if kind is bytes else kind, ())
    if walk:
        iteration.run(t, walk, lambda x, _: append(t, result, x))
    else:
        iteration.consume(t, it, lambda x: append(t, result, x))
    return in_memory.contents(t, result)


def append(t: Tracer, x: Sequence, value: Object) -> None:
    if isinstance(value, Choice) and x.kind is list and isinstance(x.contents, Region):
        t.options(value, lambda option: append(t, x, option))
    else:
        _grow(t, x, (value if x.kind is list else stores.stored(t, value, BYTE),))


def extend(t: Tracer, x: Sequence, iterable: Object) -> None:
    extra = gather(t, x.kind, iterable)
    in_memory.about_to_write(t, x, resize=True, source=iterable)
    _grow(t, x, extra)


def _grow(t: Tracer, x: Sequence, extra: Contents) -> None:
    held = in_memory.contents(t, x)
    if isinstance(held, tuple) and isinstance(extra, tuple):
        enforce("list length", len(held) + len(extra), t.position, "Use an Array or a bytearray.")
        t.heap.set(x, held + extra)
        return
    if held == () and isinstance(extra, Region):
        t.heap.set(x, extra)
        return
    t.heap.set(x, _appended(t, in_memory.widen(t, x, extra), extra))


def _appended(t: Tracer, held: Region, extra: Contents) -> Region:
    total = t.add(held.length, storage.length_of(extra))
    t.emit(op.RESERVE, t.mul(total, storage.unit(held.item)), attribute=held.buffer)
    storage.write(t, held, held.length, extra)
    if held.tip:
        t.heap.set(held.tip, total)
    return Region(held.buffer, total, held.item, held.tip)


def concatenate(t: Tracer, a: Object, b: Object, in_place: bool = False) -> Object:
    """`a + b`. With `in_place`, immutable bytes may be extended where they lie."""
    kind = class_of(a)
    if kind in (bytes, bytearray):
        b = in_memory.require_contiguous(t, b, f"what is added to {describe(a)}")
    elif class_of(b := listed(t, b)) is not kind:
        mistyped(t, f"can't concatenate {describe(a)} and {describe(b)}")
    assert in_memory.is_sequence(a) and in_memory.is_sequence(b) and not isinstance(a, View)
    made = _concatenate(t, kind, a, b, in_place)
    return _with_charset(made, a, b) if kind is bytes else made


def _concatenate(
    t: Tracer,
    kind: type,
    a: Sequence | tuple[Object, ...] | bytes,
    b: in_memory.Held,
    in_place: bool,
) -> Object:
    if kind is tuple:
        return (*iteration.items(t, a), *iteration.items(t, b))
    left, right = in_memory.in_registers(t, a), in_memory.in_registers(t, b)
    if left is not None and right is not None:
        enforce("list length", len(left) + len(right), t.position, "Use an Array or a bytearray.")
        return new(kind, (*left, *right))
    extra = gather(t, kind, b)
    held = in_memory.contents(t, a)
    if in_place and isinstance(held, Region) and held.tip and held.buffer.kind is Storage.LOCAL:
        if t.eq(tip_of(held.tip), held.length).constant:
            return Sequence(kind, _appended(t, held, extra))
    element = storage.common_item(kind, [held, extra])
    if element is None:
        return new(kind, (*iteration.items(t, a), *iteration.items(t, b)))
    first = storage.length_of(held)
    result = storage.allocate(t, element, t.add(first, storage.length_of(extra)))
    storage.write(t, result, 0, held)
    storage.write(t, result, first, extra)
    for start, part in ((constant(0), held), (first, extra)):
        if element == BYTE and isinstance(part, tuple) and len(part) <= _FEW:  # a tag or a prefix
            for i, byte in enumerate(part):
                if type(byte) is int:
                    t.holds(storage.access(result.buffer, BYTE), t.add(start, i), constant(byte))
    return Sequence(kind, result)


def checked_length(t: Tracer, length: Value, size: int = 1) -> Value:
    problem = "the length may be more than memory holds"
    check(t, t.lt(length, MAX_BYTES // max(size, 1)), MemoryError, "", problem)
    return length


def zeros(t: Tracer, kind: type, count: Value) -> Object:
    count = t.settled(count)
    if count.constant is not None and count.constant <= _SHORT:
        return new(kind, (0,) * count.constant)
    return Sequence(kind, storage.zeroed(t, BYTE, checked_length(t, count)))


def repeat(t: Tracer, x: Object, times: Object, /) -> Object:
    assert isinstance(x, (Sequence, tuple, bytes))
    kind, items = class_of(x), in_memory.in_registers(t, x)
    count = t.apply(op.MAX, arithmetic.size(t, times, "the repeat count"), 0)
    if items is not None and not in_memory.is_bytes(x):
        loops.prefer_known(t, count)
    if items is not None and count.constant is not None:
        total = len(items) * count.constant
        if not in_memory.is_bytes(x) or total <= _SHORT:
            enforce("list length", total, t.position, "Use ct.zeros.")
            repeated = tuple(items) * count.constant if total else ()
            return repeated if kind is tuple else new(kind, repeated)
    held = in_memory.contents(t, cast(Sequence, x))
    element = storage.common_item(kind, [held]) if kind is not tuple else None
    if element is None:
        t.refuse("this repeat count must be known when compiling")
    size = storage.length_of(held)
    result = storage.allocate(t, element, checked_length(t, t.mul(size, count)))
    if items is not None and all(isinstance(each, int) and not each for each in items):
        t.emit(op.FILL, 0, result.length, attribute=Access(result.buffer))
    else:
        rounds = t.select(t.eq(size, 0), 0, count)
        loops.counted(t, rounds, lambda k: storage.write(t, result, t.mul(k, size), held))
    return _with_charset(Sequence(kind, result), x)


def listed(t: Tracer, x: Object) -> Object:
    """A list that is held in another way, as a `Sequence` for an operation that only reads it."""
    if type(x) in OWN_METHODS and class_of(x) is list:
        return OWN_METHODS[type(x)]["copy"].run(t, x)
    return x


def _with_charset(made: Object, *sources: Object) -> Object:
    if isinstance(made, Sequence) and made.kind is bytes:
        made.charset = max(map(charset_of, sources))
    return made


_INDEXED = (list, tuple, bytes, bytearray, memoryview, ArrayView)
method(_INDEXED, "__getitem__", direct=True)(get)
method(_INDEXED, "__setitem__", direct=True, splits=2)(put)
method((tuple, bytearray), "__add__", direct=True)(lambda t, a, b, /: concatenate(t, a, b))
method(_INDEXED, "__mul__", "__rmul__", direct=True)(repeat)
INDEXING[tuple] = INDEXING[bytes] = INDEXING[View] = Indexing(in_memory.length, item)
