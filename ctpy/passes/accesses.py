"""Turn every memory operation into plain loads and stores at public offsets.

Takes linearised IR. Copies and fills become loops of vector moves, guarded writes become blends,
and secret offsets go to `scans`. An access that may run where Python's would not is skipped by a
public branch when it is out of bounds, so the path not taken never faults.
"""

from __future__ import annotations

from collections.abc import Callable

from ctpy.abi.targets import Target
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.facts import Fact
from ctpy.ir.nodes import Access, Buffer, Function, Value, constant
from ctpy.language.fixed import u64
from ctpy.language.types import VecType
from ctpy.passes.exits import extent
from ctpy.passes.linearise import placeholder
from ctpy.passes.scans import Scans

_UNROLLED = 8  # vectors that are copied without a loop


def expand_accesses(function: Function, target: Target, stride: int) -> None:
    expansion = _Expansion(function, target, stride)
    expansion.scans.batch(function.body)
    rewrite(function.body, expansion.operation, Builder([]))


def _facts(each: Value) -> list[Fact]:
    return each.operand_facts or [argument.fact for argument in each.arguments]


def _inside(b: Builder, buffer: Buffer, offset: Value, size: Value | int) -> Value:
    return b.all(b.le(0, offset), b.le(b.add(offset, size), extent(b, buffer)))


class _Expansion:
    def __init__(self, function: Function, target: Target, stride: int) -> None:
        self.function, self.width = function, target.vector_bytes
        self.scans = Scans(function, target, stride, self.copy)

    def operation(self, b: Builder, each: Value) -> Value | None:
        if each.code not in ("load", "store", "fill", "move"):
            return each
        count = {"fill": 2, "move": 3}.get(each.code, 1)
        places = [b.narrow(x, f) for x, f in zip(each.arguments[:count], _facts(each), strict=False)]
        if each.code == "load":
            return self.load(b, each, places[0])
        if each.code == "store":
            self.store(b, each, places[0])
        elif each.code == "fill":
            self.fill(b, each, *places)
        else:
            self.move(b, each, *places)
        return None

    def load(self, b: Builder, each: Value, offset: Value) -> Value:
        access = each.attribute
        if offset.secret:
            return self.scans.load(b, each, offset)
        safe = _inside(b, access.buffer, offset, access.size) if each.unsure else constant(1)
        if safe.constant == 1:
            each.arguments = (offset,)
            return each
        (value,) = b.when(safe, lambda: [b.load(access, offset, each.vector)], [placeholder(b, each)])
        return value

    def store(self, b: Builder, each: Value, offset: Value) -> None:
        access, value = each.attribute, each.arguments[1]
        if offset.secret:
            self.scans.store(b, access, offset, value, each.guard)
            return
        safe = _inside(b, access.buffer, offset, access.size) if each.unsure else constant(1)
        b.when(safe, lambda: _blend(b, access, offset, value, each.guard))

    def fill(self, b: Builder, each: Value, offset: Value, size: Value) -> None:
        buffer = each.attribute.buffer

        def piece(at: Value, width: int) -> None:
            vector = _vector(width)
            zero = b.splat(vector, 0) if vector else constant(0)
            _blend(b, Access(buffer, width), b.add(offset, at), zero, each.guard)

        safe = b.all(b.le(0, size), _inside(b, buffer, offset, size)) if each.unsure else constant(1)
        b.when(safe, lambda: self.pieces(b, size, self.width, piece))

    def move(self, b: Builder, each: Value, to: Value, start: Value, size: Value) -> None:
        target, source, release, _ = each.attribute
        if start.secret:
            source, start = self.scans.shifted(b, source, start, size), constant(0)
        safe = constant(1)
        if each.unsure:
            safe = b.all(b.le(0, size), _inside(b, source, start, size))
            safe = safe if to.secret else b.all(safe, _inside(b, target, to, size))
        if release:
            b.emit("fence")
        if to.secret:
            b.when(safe, lambda: self.scans.scatter(b, target, to, source, start, size, each.guard))
        else:
            b.when(safe, lambda: self.copy(b, target, to, source, start, size, each.guard, release))

    def copy(
        self,
        b: Builder,
        target: Buffer,
        to: Value,
        source: Buffer,
        start: Value,
        size: Value,
        guard: Value | None = None,
        release: bool = False,
    ) -> None:
        def piece(at: Value, width: int) -> None:
            value = b.load(Access(source, width), b.add(start, at), _vector(width))
            if guard:
                value = b.select(guard, value, b.load(Access(target, width), b.add(to, at), value.vector))
            if release:
                value = b.emit("release", value, attribute="contents", fact=value.fact)
            b.store(Access(target, width), b.add(to, at), value)

        self.pieces(b, size, 8 if release else self.width, piece)

    def pieces(self, b: Builder, size: Value, width: int, piece: Callable[[Value, int], None]) -> None:
        """Cover `size` bytes in rising order: whole vectors, then one piece for each smaller bit."""
        whole = b.op("div", size, width)
        b.repeat(whole, lambda i: piece(b.mul(i, width), width), unroll=_UNROLLED)
        while width := width // 2:
            at = b.op("and", size, -2 * width)
            b.when(b.ne(b.op("and", size, width), 0), lambda: piece(at, width))  # noqa: B023


def _vector(width: int) -> VecType | None:
    return VecType(u64.type, width // 8) if width > 8 else None


def _blend(b: Builder, access: Access, offset: Value, value: Value, guard: Value | None) -> None:
    if guard:
        value = b.select(guard, value, b.load(access, offset, value.vector))
    b.store(access, offset, value)
