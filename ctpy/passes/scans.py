"""Reads and writes one item at a secret offset, by touching every place that it may be.

Packed items are covered with vectors, and the rest one by one. Under a `stride`, one access in each
unit of that many bytes stands for the whole unit, where that is cheaper.
"""

from __future__ import annotations

from ctpy.abi.targets import Target
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.facts import between
from ctpy.ir.nodes import Access, Function, Value, constant, vector_constant
from ctpy.language.fixed import u32, u64
from ctpy.language.types import VecType
from ctpy.passes.windows import Window, window_of

_UNROLLED = 8
_GROUP = 4  # vectors that share one comparison
_MOST_UNITS = 128


class Scans:
    def __init__(self, function: Function, target: Target, stride: int) -> None:
        self.function, self.target, self.stride = function, target, stride

    def load(self, b: Builder, load: Value, offset: Value) -> Value:
        access: Access = load.attribute._replace(signed=False)
        window = window_of(b, access.buffer, offset, access.size)
        value = b.splat(load.vector, 0) if load.vector else constant(0)
        if not load.vector and (units := self._units(b, access, window, "read")):
            for at, chosen in units:
                value = b.select(chosen, b.load(access, at), value)
        else:
            self.function.note_transform("secret index", b.position, f"{window.entries} scanned")
            if not load.vector and (type := self._lanes(window, access.size)):
                value, window = _load_by_vectors(b, access, window, type)

            def step(i: Value, found: Value) -> list[Value]:
                item = b.load(access, b.add(window.start, b.mul(i, window.step)), load.vector)
                return [b.select(b.eq(window.index, i), item, found)]

            fact = load.fact if load.vector else integer_fact(access.size, False)
            (value,) = b.repeat(window.count, step, [value], [fact], 4 * _UNROLLED)
        return b.op("signed", value, attribute=8 * access.size) if load.attribute.signed else value

    def store(
        self, b: Builder, access: Access, offset: Value, value: Value, guard: Value | None
    ) -> None:
        window = window_of(b, access.buffer, offset, access.size)

        def blend(at: Value, chosen: Value) -> None:
            old = b.load(access, at, value.vector)
            b.store(access, at, b.select(b.all(chosen, guard or 1), value, old))

        if not value.vector and (units := self._units(b, access, window, "rewritten")):
            for unit in units:
                blend(*unit)
            return
        self.function.note_transform("secret index", b.position, f"{window.entries} rewritten")
        if not value.vector and (type := self._lanes(window, access.size)):
            window = _store_by_vectors(b, access, window, type, value, guard)
        b.repeat(
            window.count,
            lambda i: blend(b.add(window.start, b.mul(i, window.step)), b.eq(window.index, i)),
            unroll=2 * _UNROLLED,
        )

    def _lanes(self, window: Window, size: int) -> VecType | None:
        """The vectors to cover the window with, if its items are packed and it fills some."""
        count = window.count.constant
        if count is None or window.step != size or size not in (1, 2, 4, 8) or count * size < 16:
            return None
        width = min(self.target.vector_bytes, 1 << (count * size).bit_length() - 1)
        return VecType(u32.type, width // 4) if count > 4 else None

    def uses_stride(self, access: Access, window: Window) -> bool:
        start, count, size = window.start.constant, window.count.constant, access.size
        if start is None or count is None or access.buffer.kind not in ("local", "constant"):
            return False
        units = count * window.step // self.stride
        aligned = size in (1, 2, 4, 8) and not start % size and not window.step % size
        cheaper = self.stride == 64 or not self._lanes(window, size) or units <= 4
        return aligned and cheaper and window.step < self.stride and units <= _MOST_UNITS

    def _units(
        self, b: Builder, access: Access, window: Window, verb: str
    ) -> list[tuple[Value, Value]]:
        """For each unit of the stride: where to touch it, and whether that is the item."""
        if not self.uses_stride(access, window):
            return []
        stride, buffer, start = self.stride, access.buffer, window.start.attribute
        buffer.size = (buffer.size or 0) + -(buffer.size or 0) % stride
        offset = b.add(b.mul(window.index, window.step), start)
        inside = b.pure(
            "within", offset, attribute=stride - access.size, fact=between(0, stride - 1)
        )
        last = start + (window.count.attribute - 1) * window.step
        units = range(start // stride, last // stride + 1)
        detail = f"{window.entries}: one {verb} in each of {len(units)} units of {stride} bytes"
        self.function.note_transform("secret index", b.position, detail)
        unit = b.op("div", offset, stride)
        return [(b.add(inside, k * stride), b.eq(unit, k)) for k in units]


def _bit_in_word(b: Builder, window: Window) -> Value:
    """Where an item of one or two bytes lies in its 32-bit lane."""
    return b.mul(b.op("mod", window.index, max(4 // window.step, 1)), 8 * window.step)


def _distances(b: Builder, window: Window, type: VecType) -> tuple[Value, int]:
    """How far the item is from each lane of the first vector, and how far one vector goes."""
    per_item = max(window.step // 4, 1)
    word = b.op("div", window.index, max(4 // window.step, 1))
    numbers = vector_constant(type, tuple(i // per_item for i in range(type.length)))
    return b.op("sub", b.splat(type, word), numbers), type.length // per_item


def _load_by_vectors(
    b: Builder, access: Access, window: Window, type: VecType
) -> tuple[Value, Window]:
    """Keep the group of vectors that holds the item, then its lane. Gives what is left."""
    size, zero = access.size, b.splat(type, 0)
    chunks = window.count.attribute * size // type.size
    group = _GROUP if chunks >= 2 * _GROUP and not chunks % _GROUP else 1
    distance, per_vector = _distances(b, window, type)
    span = group * per_vector

    def step(i: Value, left: Value, *found: Value) -> list[Value]:
        hit, first = b.op("eq", left, zero), b.add(window.start, b.mul(i, group * type.size))
        rows = [
            b.load(Access(access.buffer, type.size), b.add(first, k * type.size), type)
            for k in range(group)
        ]
        kept = [
            b.op("or", old, b.op("and", row, hit)) for old, row in zip(found, rows, strict=True)
        ]
        return [b.op("sub", left, b.splat(type, span)), *kept]

    among = b.splat(type, span - per_vector)  # the bits that tell a group's vectors apart
    left = b.op("and", distance, b.splat(type, ~(span - per_vector))) if group > 1 else distance
    _, *kept = b.repeat(chunks // group, step, [left, *[zero] * group], unroll=_UNROLLED)
    found = kept[0] if group == 1 else zero
    for k, row in enumerate(kept if group > 1 else ()):
        hit = b.op("eq", b.op("and", distance, among), b.splat(type, k * per_vector))
        found = b.op("or", found, b.op("and", row, hit))
    if size == 8:
        found = b.pure("bitcast", found, vector=VecType(u64.type, type.length // 2))
    assert found.vector
    lane, length = found.vector.lane, found.vector.length
    while length := length // 2:
        halves = (tuple(range(at, at + length)) for at in (0, length))
        low, high = (
            b.pure("shuffle", found, found, attribute=h, vector=VecType(lane, length))
            for h in halves
        )
        found = b.op("or", low, high)
    value = b.pure("lane", found, attribute=0, fact=between(lane.lo, lane.hi))
    item = b.low(b.op("shr", value, _bit_in_word(b, window)), 8 * size)
    return item, window.after(b, chunks * type.size // size)


def _store_by_vectors(
    b: Builder, access: Access, window: Window, type: VecType, value: Value, guard: Value | None
) -> Window:
    size, bit = access.size, _bit_in_word(b, window)
    chunks = window.count.attribute * size // type.size
    group = _GROUP if not chunks % _GROUP else 1
    distance, per_vector = _distances(b, window, type)
    field = b.splat(type, b.op("shl", b.select(guard or 1, (1 << min(8 * size, 32)) - 1, 0), bit))
    if size == 8:
        pairs = b.splat(VecType(u64.type, type.length // 2), b.low(value, 64))
        new = b.pure("bitcast", pairs, vector=type)
    else:
        new = b.splat(type, b.op("shl", b.low(value, 8 * size), bit))

    def step(i: Value, left: Value) -> list[Value]:
        for k in range(group):
            where = Access(access.buffer, type.size)
            at = b.add(b.add(window.start, b.mul(i, group * type.size)), k * type.size)
            row, hit = b.load(where, at, type), b.op("eq", left, b.splat(type, k * per_vector))
            change = b.op("and", b.op("xor", row, new), b.op("and", hit, field))
            b.store(where, at, b.op("xor", row, change))
        return [b.op("sub", left, b.splat(type, group * per_vector))]

    b.repeat(chunks // group, step, [distance], unroll=2)
    return window.after(b, chunks * type.size // size)
