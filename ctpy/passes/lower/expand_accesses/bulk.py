"""Copies and fills of memory as loads and stores, at public offsets or at secret ones."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.build import Note
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import Function, Value, constant
from ctpy.language.fixed import u64
from ctpy.language.types import VecType
from ctpy.limits import enforce, limit
from ctpy.passes.lower.expand_accesses.candidates import Window, window_of

_PER_ROUND = 8  # vectors
_RELEASED = 64  # bytes behind one fence
_BOUND_IT = "Bound the offset and the length with a test or a Range."


def blend(b: Builder, access: Access, offset: Value, value: Value, guard: Value | None) -> None:
    if guard:
        value = b.select(guard, value, b.load(access, offset, value.vector))
    b.store(access, offset, value)


def _vector(width: int) -> VecType | None:
    return VecType(u64.type, width // 8) if width > 8 else None


class Copying:
    def __init__(self, function: Function, vector_bytes: int) -> None:
        self.function, self.width = function, vector_bytes

    def pieces(
        self, b: Builder, size: Value, width: int, piece: Callable[[Value, int], None]
    ) -> None:
        """Cover `size` bytes in rising order: whole rounds, then one part for each smaller bit."""

        def part(at: Value, length: int) -> None:
            for k in range(0, length, width):
                piece(b.add(at, k), min(length, width))

        # A short run-time length takes fewer branches with a plain loop.
        long = size.constant is not None or size.fact.hi > 4 * _PER_ROUND * width
        step = whole = width * (_PER_ROUND if long else 1)
        b.repeat(b.apply(op.DIV, size, whole), lambda i: part(b.mul(i, whole), whole), unroll=2)
        while step := step // 2:
            at = b.apply(op.AND, size, -2 * step)
            b.when(b.ne(b.apply(op.AND, size, step), 0), lambda: part(at, step))  # noqa: B023

    def fill(
        self, b: Builder, buffer: Buffer, offset: Value, size: Value, guard: Value | None = None
    ) -> None:
        def piece(at: Value, width: int) -> None:
            vector = _vector(width)
            zero = b.splat(vector, 0) if vector else constant(0)
            blend(b, Access(buffer, width), b.add(offset, at), zero, guard)

        self.pieces(b, size, self.width, piece)

    def copy(
        self,
        b: Builder,
        target: Buffer,
        to: Value,
        source: Buffer,
        start: Value,
        size: Value,
        guard: Value | None = None,
        release: Note | None = None,
    ) -> None:
        def piece(at: Value, width: int) -> None:
            value = b.load(
                Access(source, width), b.add(start, at), None if release else _vector(width)
            )
            if guard:
                old = b.load(Access(target, width), b.add(to, at), value.vector)
                value = b.select(guard, value, old)
            if release:
                value = b.emit(op.DISCLOSE, value, attribute=release, fact=value.fact)
            b.store(Access(target, width), b.add(to, at), value)

        self.pieces(b, size, _RELEASED if release else self.width, piece)

    def _workspace(self, b: Builder, size: Value) -> Buffer:
        enforce("scan", size.fact.hi // 2, b.position, _BOUND_IT)
        buffer = Buffer("shifted", Storage.LOCAL, b.position, size.fact.hi + 8, secret=True)
        b.emit(op.ALLOCATE, buffer.size or 0, attribute=buffer)
        return buffer

    def gather(self, b: Builder, source: Buffer, offset: Value, size: Value) -> Buffer:
        """A buffer that starts with `size` bytes of `source` from a secret `offset`.

        It is shifted into place, or not, by each bit of the offset. What the shifts bring in from
        beyond the window is never part of the answer.
        """
        window = window_of(b, source, offset, size)
        detail = f"{window.entries} reached by conditional shifts"
        self.function.note_transform("secret slice", b.position, detail)
        used = b.add(b.mul(b.apply(op.MAX, b.sub(window.count, 1), 0), window.step), size)
        if used.fact.hi > limit("scan"):
            return self._gather_by_blocks(b, source, window, size)
        stages = max(window.count.fact.hi - 1, 0).bit_length()
        work = self._workspace(b, b.add(size, window.step << stages))
        b.when(
            b.lt(0, window.count),
            lambda: self.copy(b, work, constant(0), source, window.start, used),
        )
        for stage in reversed(range(stages)):
            distance, taken = window.step << stage, b.low(b.apply(op.SHR, window.index, stage), 1)
            slack = distance - window.step
            self.copy(
                b,
                work,
                constant(0),
                work,
                constant(distance),
                b.add(size, slack + -slack % 8),
                taken,
            )
        return work

    def _gather_by_blocks(self, b: Builder, source: Buffer, window: Window, size: Value) -> Buffer:
        """For a source of any length: keep the right block in one pass, then shift within it."""
        enforce("scan", 4 * size.fact.hi, b.position, _BOUND_IT)
        per_block = 1 << (max(size.fact.hi, 64) // window.step).bit_length()
        block = per_block * window.step
        work = self._workspace(b, b.add(size, block))

        def pick(i: Value) -> None:
            start = b.add(window.start, b.mul(i, block))
            length = b.apply(
                op.MAX, b.apply(op.MIN, b.add(size, block), b.sub(b.extent(source), start)), 0
            )
            chosen = b.eq(b.apply(op.DIV, window.index, per_block), i)
            self.copy(b, work, constant(0), source, start, length, chosen)

        b.repeat(b.apply(op.DIV, b.add(window.count, per_block - 1), per_block), pick)
        return self.gather(
            b, work, b.mul(b.apply(op.MOD, window.index, per_block), window.step), size
        )

    def scatter(
        self,
        b: Builder,
        target: Buffer,
        to: Value,
        source: Buffer,
        start: Value,
        size: Value,
        guard: Value | None,
    ) -> bool:
        """Copy to a secret offset, by shifting the bytes and a mask for them. False if too long."""
        window = window_of(b, target, to, size)
        stages = max(window.count.fact.hi - 1, 0).bit_length()
        room = size.fact.hi + (window.step << stages)
        if room > limit("scan") // 16:
            return False
        detail = f"{window.entries} reached by conditional shifts"
        self.function.note_transform("secret slice", b.position, detail)
        # Each half is zeros, the bytes or their mask, and zeros. A slice of it is then the window.
        lead = (max(window.count.fact.hi, 1) - 1) * window.step
        work = self._workspace(b, constant(2 * (lead + room)))
        self.fill(b, work, constant(0), constant(work.size))
        self.copy(b, work, constant(lead), source, start, size)
        ones = b.select(guard or 1, 255, 0)
        b.repeat(size, lambda i: blend(b, Access(work, 1), b.add(i, 2 * lead + room), ones, None))
        length = b.add(b.mul(b.apply(op.MAX, b.sub(window.count, 1), 0), window.step), size)
        back = b.apply(op.MAX, b.sub(lead, b.mul(window.index, window.step)), 0)
        data, mask = (self.gather(b, work, b.add(back, half), length) for half in (0, lead + room))

        def piece(at: Value, width: int) -> None:
            where, vector = b.add(window.start, at), _vector(width)
            new, chosen = (b.load(Access(each, width), at, vector) for each in (data, mask))
            old = b.load(Access(target, width), where, vector)
            b.store(Access(target, width), where, b.select_bits(chosen, new, old))

        b.when(b.lt(0, window.count), lambda: self.pieces(b, length, self.width, piece))
        return True
