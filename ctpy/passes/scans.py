"""Reads and writes at a secret offset, by touching every place that the offset can reach.

The offset is split into a public part and a secret one, and only the secret part's range is
covered. Under a `stride`, one access in each unit of that many bytes stands for the whole unit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ctpy.abi.targets import Target
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.facts import between
from ctpy.ir.linear import linear
from ctpy.ir.nodes import Access, Block, Buffer, Function, Value, constant, vector_constant
from ctpy.language.fixed import u32, u64
from ctpy.language.types import VecType
from ctpy.limits import enforce
from ctpy.passes.exits import extent

_UNROLLED = 16
_SHORTER = "Give the index a narrower range, or use a smaller table."


class Window(NamedTuple):
    """The candidates: `count` of them, `step` bytes apart from `start`; and which one is meant."""

    start: Value
    step: int
    count: Value
    index: Value


class Scans:
    def __init__(self, function: Function, target: Target, stride: int, copy: Callable[..., None]) -> None:
        self.function, self.target, self.stride, self.copy = function, target, stride, copy

    def batch(self, block: Block) -> None:
        pass

    def window(self, b: Builder, buffer: Buffer, offset: Value, size: Value | int) -> Window:
        total = linear(offset)
        public, step, whole_step = constant(total.offset), 0, 0
        for value, factor in total.terms.items():
            grain = factor * (value.fact.mask & -value.fact.mask)
            whole_step = math.gcd(whole_step, grain)
            if value.secret:
                step = math.gcd(step, grain)
            else:
                public = b.add(public, b.mul(value, factor))
        hidden = constant(0)
        for value, factor in total.terms.items():
            hidden = b.add(hidden, b.mul(value, factor)) if value.secret else hidden
        step, whole_step, last = step or 1, whole_step or 1, b.sub(extent(b, buffer), size)
        lo, hi = hidden.fact[:2]
        if public.constant is None and public.fact.lo + lo >= 0 and public.fact.hi + hi <= last.fact.lo:
            count, index = constant((hi - lo) // step + 1), b.sub(hidden, lo)
            start = b.add(public, lo)
        else:
            step, lo = whole_step, max(offset.fact.lo, 0)
            start = constant(lo + (total.offset - lo) % step)
            reach = b.sub(b.op("min", last, offset.fact.hi) if offset.fact.bounded else last, start)
            count, index = b.op("max", b.add(b.op("div", reach, step), 1), 0), b.sub(offset, start)
        if count.constant is not None:
            enforce("scan", count.constant * step, b.position, _SHORTER)
        return Window(start, step, count, b.op("div", b.low(index, 64), step))

    def note(self, b: Builder, kind: str, window: Window, how: str) -> None:
        count = window.count.constant
        entries = "every entry" if count is None else f"{count:,} entries"
        self.function.note_transform(kind, b.position, f"{entries} {how}")

    def lanes(self, window: Window, size: int) -> VecType | None:
        """Vectors with which the window can be covered exactly, if its items are packed."""
        count = window.count.constant
        if count is None or window.step != size or size not in (1, 2, 4, 8) or count * size < 32:
            return None
        width = self.target.vector_bytes
        while width > count * size:
            width //= 2
        return VecType(u32.type, width // 4)

    def load(self, b: Builder, load: Value, offset: Value) -> Value:
        access: Access = load.attribute
        window = self.window(b, access.buffer, offset, access.size)
        unsigned = access._replace(signed=False)
        type = None if load.vector else self.lanes(window, access.size)
        self.note(b, "secret index", window, "scanned")
        if type:
            value, window = self.load_by_vectors(b, unsigned, window, type)
        else:
            value = b.splat(load.vector, 0) if load.vector else constant(0)

        def step(i: Value, found: Value) -> list[Value]:
            item = b.load(unsigned, b.add(window.start, b.mul(i, window.step)), load.vector)
            return [b.select(b.eq(window.index, i), item, found)]

        fact = load.fact if load.vector else integer_fact(access.size, False)
        (value,) = b.repeat(window.count, step, [value], [fact], _UNROLLED)
        return b.op("signed", value, attribute=8 * access.size) if access.signed else value

    def _chunks(
        self, b: Builder, window: Window, type: VecType
    ) -> tuple[int, Callable[[Value], Value], Window]:
        """How many vectors fit; the lanes of each that hold the item; and the items left over."""
        size, count = window.step, window.count.attribute
        chunks, per_item = count * size // type.size, max(size // 4, 1)
        word = b.op("div", b.low(window.index, 31), max(4 // size, 1))
        numbers = vector_constant(type, tuple(i // per_item for i in range(type.length)))
        distance = b.op("sub", b.splat(type, word), numbers)

        def hit(i: Value) -> Value:
            return b.op("eq", distance, b.splat(type, b.mul(i, type.length // per_item)))

        done = chunks * type.size // size
        rest = Window(b.add(window.start, done * size), size, constant(count - done), b.sub(window.index, done))
        return chunks, hit, rest

    def load_by_vectors(self, b: Builder, access: Access, window: Window, type: VecType) -> tuple[Value, Window]:
        size, (chunks, hit, rest) = access.size, self._chunks(b, window, type)

        def step(i: Value, found: Value) -> list[Value]:
            row = b.load(Access(access.buffer, type.size), b.add(window.start, b.mul(i, type.size)), type)
            return [b.op("or", found, b.op("and", row, hit(i)))]

        (found,) = b.repeat(chunks, step, [b.splat(type, 0)], unroll=_UNROLLED)
        if size == 8:
            found = b.pure("bitcast", found, vector=VecType(u64.type, type.length // 2))
        assert found.vector
        lane, length = found.vector.lane, found.vector.length
        while length := length // 2:
            half = VecType(lane, length)
            low, high = (
                b.pure("shuffle", found, found, attribute=tuple(range(at, at + length)), vector=half)
                for at in (0, length)
            )
            found = b.op("or", low, high)
        value = b.pure("lane", found, attribute=0, fact=between(lane.lo, lane.hi))
        return b.low(b.op("shr", value, _bit_in_word(b, window)), 8 * size), rest

    def store(self, b: Builder, access: Access, offset: Value, value: Value, guard: Value | None) -> None:
        window = self.window(b, access.buffer, offset, access.size)
        self.note(b, "secret index", window, "rewritten")
        type = None if value.vector else self.lanes(window, access.size)
        if type:
            window = self.store_by_vectors(b, access, window, type, value, guard)

        def step(i: Value) -> None:
            at, chosen = b.add(window.start, b.mul(i, window.step)), b.eq(window.index, i)
            old = b.load(access, at, value.vector)
            b.store(access, at, b.select(b.all(chosen, guard or 1), value, old))

        b.repeat(window.count, step, unroll=_UNROLLED)

    def store_by_vectors(
        self, b: Builder, access: Access, window: Window, type: VecType, value: Value, guard: Value | None
    ) -> Window:
        size, (chunks, hit, rest) = access.size, self._chunks(b, window, type)
        bit = _bit_in_word(b, window)
        ones = b.op("shl", b.select(guard or 1, (1 << min(8 * size, 32)) - 1, 0), bit)
        field = b.splat(type, ones)
        if size == 8:
            new = b.pure("bitcast", b.splat(VecType(u64.type, type.length // 2), b.low(value, 64)), vector=type)
        else:
            new = b.splat(type, b.op("shl", b.low(value, 8 * size), bit))

        def step(i: Value) -> None:
            where, at = Access(access.buffer, type.size), b.add(window.start, b.mul(i, type.size))
            row = b.load(where, at, type)
            change = b.op("and", b.op("xor", row, new), b.op("and", hit(i), field))
            b.store(where, at, b.op("xor", row, change))

        b.repeat(chunks, step, unroll=_UNROLLED)
        return rest

    def _workspace(self, b: Builder, size: Value) -> Buffer:
        """Zeroed memory for `size` bytes, and a vector beyond."""
        enforce("scan", size.fact.hi, b.position, "Bound the offset and the length with a test or a Range.")
        buffer = Buffer("shifted", "local", b.position, size.fact.hi + 64, secret=True)
        b.emit("allocate", buffer.size or 0, attribute=buffer)
        type = VecType(u64.type, self.target.vector_bytes // 8)
        vectors = b.add(b.op("div", size, type.size), 1)
        b.repeat(vectors, lambda i: b.store(Access(buffer, type.size), b.mul(i, type.size), b.splat(type, 0)) and None)
        return buffer

    def shifted(self, b: Builder, source: Buffer, offset: Value, size: Value) -> Buffer:
        """A buffer that starts with `size` bytes of `source` from `offset`: a shift for each bit."""
        window = self.window(b, source, offset, size)
        self.note(b, "secret slice", window, "reached by conditional shifts")
        slack = b.mul(b.op("max", b.sub(window.count, 1), 0), window.step)
        stages = max(window.count.fact.hi - 1, 0).bit_length()
        if b.add(slack, size).fact.hi > 1 << 20:
            return self._shifted_by_scan(b, source, window, size)
        work = self._workspace(b, b.add(size, (1 << stages) * window.step))
        b.when(b.lt(0, window.count), lambda: self.copy(b, work, constant(0), source, window.start, b.add(slack, size)))
        for stage in reversed(range(stages)):
            distance, taken = window.step << stage, b.low(b.op("shr", window.index, stage), 1)
            length = b.add(size, distance - window.step + -(distance - window.step) % 8)
            self.copy(b, work, constant(0), work, constant(distance), length, taken)
        return work

    def _shifted_by_scan(self, b: Builder, source: Buffer, window: Window, size: Value) -> Buffer:
        """For a source of unbounded length: find the right block in one pass, then shift within it."""
        enforce("scan", size.fact.hi, b.position, "Bound the slice's length with a test or a Range.")
        per_block = 1 << (max(size.fact.hi, 64) // window.step).bit_length()
        block = per_block * window.step
        work = self._workspace(b, b.add(size, block))

        def pick(i: Value) -> None:
            start = b.add(window.start, b.mul(i, block))
            length = b.op("max", b.op("min", b.add(size, block), b.sub(extent(b, source), start)), 0)
            self.copy(b, work, constant(0), source, start, length, b.eq(b.op("div", window.index, per_block), i))

        b.repeat(b.op("div", b.add(window.count, per_block - 1), per_block), pick)
        return self.shifted(b, work, b.mul(b.op("mod", window.index, per_block), window.step), size)

    def scatter(
        self, b: Builder, target: Buffer, to: Value, source: Buffer, start: Value, size: Value, guard: Value | None
    ) -> None:
        """Copy to a secret offset, an item at a time."""
        grain = math.gcd(8, size.fact.mask & -size.fact.mask, to.fact.mask & -to.fact.mask)

        def step(i: Value) -> None:
            item = b.load(Access(source, grain), b.add(start, b.mul(i, grain)))
            self.store(b, Access(target, grain), b.add(to, b.mul(i, grain)), item, guard)

        b.repeat(b.op("div", size, grain), step)


def _bit_in_word(b: Builder, window: Window) -> Value:
    """Where an item of one or two bytes lies in its 32-bit lane."""
    return b.mul(b.op("mod", window.index, max(4 // window.step, 1)), 8 * window.step)
