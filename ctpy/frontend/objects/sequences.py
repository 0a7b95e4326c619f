"""Indexing, slicing, joining and comparing tuples, lists, bytes and views."""

from __future__ import annotations

from typing import Any

from ctpy.abi.entry import MAX_BYTES
from ctpy.frontend.boundary import conversion
from ctpy.frontend.model import calls, iteration
from ctpy.frontend.objects import arithmetic, grids, memory
from ctpy.frontend.plain import prelude
from ctpy.frontend.state import aliases, loops, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.storage import Contents
from ctpy.frontend.state.values import (
    BYTE,
    Box,
    Choice,
    Region,
    Row,
    Sequence,
    Slice,
    View,
    describe,
    is_number,
    kind_of,
    number,
    raw,
)
from ctpy.ir import op
from ctpy.ir.builder import Operand
from ctpy.ir.facts import between
from ctpy.ir.memory import Access, Storage
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_FEW = 8  # items among which a run-time index selects in registers
_FEW_ROWS = 4  # and lists among which it forks
_EXTENT = between(0, MAX_BYTES)
_SHORT = 1024  # bytes that may stay out of memory


def new(kind: type, held: Contents) -> Any:
    if kind is bytes and isinstance(held, tuple) and all(isinstance(x, int) for x in held):
        return bytes(held)
    return Sequence(kind, held)


def class_of(x: Any) -> type:
    if isinstance(x, View):
        return memoryview if x.kind == "memoryview" else list
    return x.kind if isinstance(x, Sequence) else tuple if isinstance(x, tuple) else bytes


def checked_index(t: Tracer, index: Any, length: Value) -> Value:
    i = t.settled(arithmetic.scalar(t, index, "an index"))
    inside = t.all(t.le(t.sub(0, length), i) if i.fact.lo < 0 else 1, t.lt(i, length))
    t.check(inside, IndexError, "index out of range", "the index may be out of range")
    return t.select(t.lt(i, 0), t.add(i, length), i) if i.fact.lo < 0 else i


def item(t: Tracer, x: Any, i: Value) -> Any:
    """The item at an index that is in range."""
    items = memory.in_registers(t, x)
    if items is None:
        return memory.read(t, x, memory.place(t, x), i)
    if i.constant is not None and i.constant < len(items):
        return items[i.constant]
    if not items or i.constant is not None:
        t.fail(IndexError, "index out of range")
    if all(isinstance(each, int) for each in items) and len(set(map(type, items))) == 1:
        return _look_up(t, items, i)
    if not memory.is_bytes(x):
        loops.prefer_known(t, i, items)
    element = storage.common_item(list, [tuple(items)])
    if element is None:
        if len(items) > _FEW_ROWS and all(map(grids.is_row, items)):
            grids.ask_for(t, x)
        return _choose_row(t, tuple(items), i)
    if len(items) <= _FEW:
        result = items[-1]
        for k, each in enumerate(items[:-1]):
            result = arithmetic.choose(t, t.eq(i, k), each, result)
        return result
    x = Sequence(list, x) if isinstance(x, tuple) else x
    return memory.read(t, x, memory.place(t, x), i)


def _look_up(t: Tracer, items: tuple[int, ...] | bytes, i: Value) -> Any:
    key = tuple(items)
    if key not in t.tables:
        t.tables[key] = storage.table([int(x) for x in items])
    buffer, element = t.tables[key]
    fact = between(element.lo, element.hi)
    if element.lo == element.hi:
        return items[0]
    value = t.read(storage.access(buffer, element), t.mul(i, element.size), fact)
    return number(value, kind_of(items[0]))


def _choose_row(t: Tracer, rows: tuple[Any, ...], i: Value) -> Any:
    """An item that is not a number. Rows that cannot change are read column by column."""
    first = rows[0]
    fixed = isinstance(first, tuple | bytes) or (isinstance(first, Sequence) and first.readonly)
    held = [
        memory.in_registers(t, row)
        for row in rows
        if fixed and type(row) is type(first) and getattr(row, "readonly", True)
    ]
    if len(held) == len(rows) and all(h is not None and len(h) == len(held[0] or ()) for h in held):
        columns = tuple(item(t, column, i) for column in zip(*held, strict=True))
        if isinstance(first, Sequence):
            return Sequence(first.kind, columns, first.readonly)
        return (
            new(bytes, columns) if isinstance(first, bytes) else tuple.__new__(type(first), columns)
        )
    chosen = t.possible(Choice(tuple((t.eq(i, k), row) for k, row in enumerate(rows))))
    nested = any(isinstance(row, Choice) for row in rows)
    return t.each(chosen, lambda row: row) if nested else chosen  # which merges like options


def get(t: Tracer, x: Any, index: Any) -> Any:
    if isinstance(index, Slice):
        return _get_slice(t, x, index)
    return item(t, x, checked_index(t, index, memory.length(t, x)))


def put(t: Tracer, x: Sequence | View, index: Any, value: Any) -> None:
    memory.about_to_write(t, x)
    if isinstance(index, Slice):
        _put_slice(t, x, index, value)
        return
    if memory.is_bytes(x):
        value = conversion.stored(t, value, BYTE)
    i = checked_index(t, index, memory.length(t, x))
    items = memory.in_registers(t, x)
    if isinstance(items, tuple) and isinstance(x, Sequence):
        if i.constant is not None:
            t.set(x, (*items[: i.constant], value, *items[i.constant + 1 :]))
            return
        if x.kind is list:
            loops.prefer_known(t, i, items)
            if len(items) <= _FEW or storage.common_item(list, [items, (value,)]) is None:
                value = t.each(value, lambda option: option)
                blends = (
                    arithmetic.choose(t, t.eq(i, k), value, old) for k, old in enumerate(items)
                )
                t.set(x, tuple(blends))
                return
    memory.write(t, x, memory.place(t, x), i, value)


def bounds(t: Tracer, part: Slice, length: Value) -> tuple[Value, Value, int]:
    """A slice's first index, its number of items, and its step."""
    part = Slice(*(t.possible(each) for each in part))
    step = 1 if part.step is None else arithmetic.known(t, part.step, "the step of a slice")
    if step == 0:
        t.fail(ValueError, "slice step cannot be zero")

    def edge(x: Any, default: Operand) -> Value:
        if x is None:
            return t.add(default, 0)
        i = t.settled(arithmetic.scalar(t, x, "a slice's bound"))
        if i.fact.lo >= 0:
            return i
        return t.select(t.lt(i, 0), t.apply(op.MAX, t.add(i, length), 0 if step > 0 else -1), i)

    if step > 0:
        start, stop = edge(part.start, 0), edge(part.stop, length)
        span = t.apply(op.MIN, t.sub(stop, start), t.sub(length, start))
    else:
        last = t.sub(length, 1)
        start = t.apply(op.MIN, edge(part.start, last), last)
        span = t.sub(start, edge(part.stop, -1))
    count = (
        t.apply(op.DIV, t.add(t.apply(op.MAX, span, 0), abs(step) - 1), abs(step))
        if step != 1
        else None
    )
    count = count or t.apply(op.MAX, span, 0)
    if step == 1 and count.constant is None and is_number(part.start) and is_number(part.stop):
        expected = t.sub(raw(part.stop), raw(part.start))
        if expected.fact.hi > 0 and expected.arguments != (raw(part.stop), raw(part.start)):
            count = t.pure(op.GUESS, count, expected, fact=count.fact)
    return start, count, step


def _get_slice(t: Tracer, x: Any, part: Slice) -> Any:
    start, count, step = bounds(t, part, memory.length(t, x))
    items, kind = memory.in_registers(t, x), class_of(x)
    if items is not None and start.constant is not None and count.constant is not None:
        picked = items[max(start.constant, 0) :: step][: count.constant]
        return picked if isinstance(x, tuple | bytes) else new(kind, tuple(picked))
    if items is not None and not memory.is_bytes(x):
        loops.prefer_known(t, start, items)
        loops.prefer_known(t, count)
    if isinstance(x, View):
        if step != 1:
            return _stepped_view(t, x, start, count, step)
        return View(x.base, memory.place(t, x).offset(t, start), count, x.item, x.kind)
    if kind is tuple or (kind is list and (count.constant or _SHORT) <= 2 * _FEW):
        size = arithmetic.known(t, number(count), "the length of a tuple's slice")
        picked = tuple(item(t, x, t.add(start, k * step)) for k in range(size))
        return picked if kind is tuple else new(kind, picked)
    source = memory.place(t, x)
    if step == 1:
        return Sequence(kind, memory.duplicate(t, source.part(t, start, count)))
    result = Sequence(kind, storage.allocate(t, source.item, count))
    loops.counted(t, count, lambda k: _set(t, result, k, item(t, x, t.add(start, t.mul(k, step)))))
    return result


def _stepped_view(t: Tracer, x: View, start: Value, count: Value, step: int) -> View:
    """A copy, which may not be written, and which a write to the original breaks."""
    copy = conversion.new_array(t, x.item, count)
    loops.counted(t, count, lambda k: _set(t, copy, k, item(t, x, t.add(start, t.mul(k, step)))))
    copy.base.readonly = "a slice with a step, of an Array or a memoryview"
    aliases.link(copy.base, aliases.around(x.base))
    return View(copy.base, copy.start, count, x.item, x.kind)


def _set(t: Tracer, x: Sequence | View, i: Value, value: Any) -> None:
    memory.write(t, x, memory.place(t, x), i, value)


def _put_slice(t: Tracer, x: Sequence | View, part: Slice, value: Any) -> None:
    length = memory.length(t, x)
    start, count, step = bounds(t, part, length)
    if isinstance(x, View) and x.kind == "array":
        if step == 1:
            conversion.copy_into(t, _get_slice(t, x, part), value)
            return
        rows = conversion.as_array(t, value, x.item)
        conversion.require_length(t, rows.length, count, "the value")
        loops.counted(
            t, count, lambda k: _set(t, x, t.add(start, t.mul(k, step)), item(t, rows, k))
        )
        return
    kind = bytearray if memory.is_bytes(x) else list
    if isinstance(x, View) and not memory.is_bytes(value):
        t.mistyped(f"a bytes-like object is required, not {describe(value)}")
    unchanging = kind is bytearray and isinstance(value, Sequence) and value.kind is bytes
    incoming = value if unchanging else Sequence(kind, gather(t, kind, value))
    size, items = memory.length(t, incoming), memory.in_registers(t, x)
    resizable = step == 1 and isinstance(x, Sequence) and not x.borrowed
    same = t.eq(size, count)
    fresh = memory.in_registers(t, incoming)
    if isinstance(x, Sequence) and items is not None and fresh is not None:
        if (
            start.constant is not None
            and count.constant is not None
            and (same.constant or resizable)
        ):
            changed = list(items)
            stop = start.constant + count.constant * step
            changed[start.constant : stop if stop >= 0 else None : step] = fresh
            t.set(x, tuple(changed))
            return
        if kind is list:
            loops.prefer_known(t, start, items)

    def overwrite() -> None:
        if isinstance(x, Sequence):
            memory.widen(t, x, incoming.contents)
        if step == 1:
            _write(t, memory.place(t, x), start, incoming.contents)
        else:
            loops.counted(
                t, count, lambda k: _set(t, x, t.add(start, t.mul(k, step)), item(t, incoming, k))
            )

    if not resizable or not isinstance(x, Sequence):
        problem = "the two sides of this assignment may differ in length"
        t.check(same, ValueError, "this assignment would change the length", problem)
        overwrite()
    elif same.constant == 1:
        overwrite()
    else:
        held = memory.widen(t, x, incoming.contents)
        total = t.pure(op.GUESS, t.add(length, t.sub(size, count)), length, fact=_EXTENT)
        start = t.apply(op.MIN, start, length)
        t.emit(op.RESERVE, t.mul(total, storage.unit(held.item)), attribute=held.buffer)
        after = t.add(start, count)
        moved = t.pure(op.GUESS, t.select(same, 0, t.sub(length, after)), 0, fact=_EXTENT)
        whole = memory.whole(held)
        tail = whole.part(t, after, moved)
        memory.move(t, whole.part(t, t.add(start, size), moved), tail)
        overwrite()
        t.set(x, Region(held.buffer, total, held.item, Box(total)))


def _write(t: Tracer, target: memory.Place, index: Operand, held: Contents) -> None:
    at = t.add(target.start, index) if storage.unit(target.item) == 1 else index
    storage.write(t, Region(target.buffer, target.length, target.item), at, held)


def gather(t: Tracer, kind: type, iterable: Any) -> Contents:
    """The items of `iterable` as new contents for a list or for bytes."""
    if isinstance(iterable, Row) and kind is list:
        return memory.contents(t, grids.copy(t, iterable))
    if memory.is_sequence(iterable) and (kind is list) != memory.is_bytes(iterable):
        items = memory.in_registers(t, iterable)
        if items is not None and len(items) <= (_SHORT if kind is not list else len(items)):
            return tuple(items)
        if kind is not list or isinstance(iterable, Sequence):
            return memory.duplicate(t, memory.place(t, iterable))
    walk = iteration.indexed(t, iterable)
    if walk and (walk.length.constant is None or (kind is not list and walk.length.constant > 64)):
        sized = Sequence(kind, storage.allocate(t, BYTE, walk.length)) if kind is not list else None
        if sized:
            iteration.run(t, walk, lambda x, i: _set(t, sized, i, x))
            return memory.contents(t, sized)
    result = Sequence(bytearray if kind is bytes else kind, ())
    if walk:
        iteration.run(t, walk, lambda x, _: append(t, result, x))
    else:
        iteration.for_each(t, iterable, lambda x: append(t, result, x))
    return memory.contents(t, result)


def append(t: Tracer, x: Sequence, value: Any) -> None:
    _grow(t, x, (value if x.kind is list else conversion.stored(t, value, BYTE),))


def extend(t: Tracer, x: Sequence, iterable: Any) -> None:
    memory.about_to_write(t, x, resize=True)
    _grow(t, x, gather(t, x.kind, iterable))


def _grow(t: Tracer, x: Sequence, extra: Contents) -> None:
    held = memory.contents(t, x)
    if isinstance(held, tuple) and isinstance(extra, tuple):
        enforce("list length", len(held) + len(extra), t.position, "Use an Array or a bytearray.")
        t.set(x, held + extra)
        return
    if held == () and isinstance(extra, Region):
        t.set(x, extra)
        return
    t.set(x, _appended(t, memory.widen(t, x, extra), extra))


def _appended(t: Tracer, held: Region, extra: Contents) -> Region:
    total = t.add(held.length, storage.length_of(extra))
    t.emit(op.RESERVE, t.mul(total, storage.unit(held.item)), attribute=held.buffer)
    storage.write(t, held, held.length, extra)
    if held.tip:
        t.set(held.tip, total)
    return Region(held.buffer, total, held.item, held.tip)


def concatenate(t: Tracer, a: Any, b: Any, in_place: bool = False) -> Any:
    """`a + b`. With `in_place`, immutable bytes may be extended where they lie."""
    kind = class_of(a)
    alike = memory.is_bytes(b) if kind in (bytes, bytearray) else class_of(b) is kind
    if isinstance(a, View) or not alike or (kind is list and isinstance(b, View)):
        t.mistyped(f"can't concatenate {describe(a)} and {describe(b)}")
    if kind is tuple:
        return (*a, *b)
    left, right = memory.in_registers(t, a), memory.in_registers(t, b)
    if left is not None and right is not None:
        enforce("list length", len(left) + len(right), t.position, "Use an Array or a bytearray.")
        return new(kind, (*left, *right))
    extra = gather(t, kind, b)
    held = memory.contents(t, a)
    if in_place and isinstance(held, Region) and held.tip and held.buffer.kind is Storage.LOCAL:
        if t.eq(held.tip.contents, held.length).constant:
            return Sequence(kind, _appended(t, held, extra))
    element = storage.common_item(kind, [held, extra])
    if element is None:
        return new(kind, (*iteration.items(t, a), *iteration.items(t, b)))
    first = storage.length_of(held)
    result = storage.allocate(t, element, t.add(first, storage.length_of(extra)))
    storage.write(t, result, 0, held)
    storage.write(t, result, first, extra)
    return Sequence(kind, result)


def checked_length(t: Tracer, length: Value, size: int = 1) -> Value:
    problem = "the length may be more than memory holds"
    t.check(t.lt(length, MAX_BYTES // max(size, 1)), MemoryError, "", problem)
    return length


def zeros(t: Tracer, kind: type, count: Value) -> Any:
    count = t.settled(count)
    if count.constant is not None and count.constant <= _SHORT:
        return new(kind, (0,) * count.constant)
    return Sequence(kind, storage.zeroed(t, BYTE, checked_length(t, count)))


def repeat(t: Tracer, x: Any, times: Any) -> Any:
    kind, items = class_of(x), memory.in_registers(t, x)
    if isinstance(x, View):
        t.mistyped(f"can't multiply {describe(x)}")
    count = t.apply(op.MAX, t.settled(arithmetic.scalar(t, times, "a repeat count")), 0)
    if items is not None and not memory.is_bytes(x):
        loops.prefer_known(t, count)
    if items is not None and count.constant is not None:
        total = len(items) * count.constant
        if not memory.is_bytes(x) or total <= _SHORT:
            enforce("list length", total, t.position, "Use ct.zeros.")
            repeated = tuple(items) * count.constant if total else ()
            return repeated if kind is tuple else new(kind, repeated)
    held = memory.contents(t, x)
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
    return Sequence(kind, result)


def equal(t: Tracer, a: Any, b: Any) -> Value:
    arrays = any(isinstance(x, View) and x.kind == "array" for x in (a, b))
    if not (memory.is_bytes(a) and memory.is_bytes(b)):
        if not arrays and class_of(a) is not class_of(b):
            return constant(0)
        return raw(calls.call(t, prelude.equal_items, [a, b]))
    length = memory.length(t, a)

    def compare() -> Any:
        left, right = memory.byte_place(t, a, ""), memory.byte_place(t, b, "")
        known = min(length, right.length, key=lambda n: n.constant is None)
        difference = Box(0)

        def step(size: int, base: Value) -> Any:
            def run(k: Value) -> None:
                at = t.add(base, t.mul(k, size))
                x, y = (
                    t.read(Access(p.buffer, size), p.offset(t, at), None) for p in (left, right)
                )
                total = t.apply(op.OR, raw(difference.contents), t.apply(op.XOR, x, y))
                t.set(difference, number(total))

            return run

        words = t.apply(op.SHR, known, 3)
        loops.counted(t, words, step(8, constant(0)))
        loops.counted(t, t.low(known, 3), step(1, t.mul(words, 8)))
        return arithmetic.boolean(t.eq(raw(difference.contents), 0))

    return raw(t.fork(t.eq(length, memory.length(t, b)), compare, lambda: False))
