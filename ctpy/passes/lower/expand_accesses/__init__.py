"""Turn every memory operation into plain loads and stores at public offsets.

Takes linearised IR. Copies and fills become vector moves, guarded writes become blends, and secret
offsets become scans or shifts. An access that may run where Python's would not is skipped by a
public branch when it is out of bounds, so the path not taken never faults. What it reads there
is kept within its range if it is public, since addresses and loop counts rely on that.
"""

from __future__ import annotations

from collections.abc import Callable

from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, integer_fact, rewrite
from ctpy.ir.facts import Fact
from ctpy.ir.nodes import Function, Value, constant
from ctpy.ir.op import Op, Phase
from ctpy.passes.driver import Unit, step
from ctpy.passes.lower.expand_accesses.bulk import Copying, blend
from ctpy.passes.lower.expand_accesses.scans import Scans


@step(leaves=Phase.FLAT)
def expand_accesses(unit: Unit) -> None:
    flatten(unit.function, unit.target.vector_bytes, unit.stride)


def flatten(function: Function, width: int, stride: int) -> None:
    """`width` is the bytes that are moved at a time. Up to 8, no vector is used."""
    scans, copying = Scans(function, width, stride), Copying(function, width)
    rewrite(function.body, _Expansion(scans, copying).operation, Builder([]))


def _safe(b: Builder, each: Value, buffer: Buffer, offset: Value, size: Value | int) -> Value:
    if not each.unsure or offset.secret:
        return constant(1)
    return b.all(b.le(0, offset), b.le(0, size), b.le(b.add(offset, size), b.extent(buffer)))


def _may_be_stale(load: Value) -> bool:
    """Whether a public load could read past a local's length, and find what its range rules out."""
    buffer, size, signed = load.access
    if load.secret or load.vector or buffer.kind in (Storage.CONSTANT, Storage.PARAMETER):
        return False
    return load.unsure and load.fact.join(integer_fact(size, signed)) != load.fact


def _kept_within(b: Builder, value: Value, fact: Fact) -> Value:
    value = b.apply(op.AND, value, fact.mask)
    return b.select(b.in_range(value, fact.lo, fact.hi), value, fact.sample())


class _Expansion:
    def __init__(self, scans: Scans, copying: Copying) -> None:
        self.scans, self.copying = scans, copying
        self.rules: dict[Op, Callable[..., Value | None]] = {
            op.LOAD: self.load,
            op.STORE: self.store,
            op.FILL: self.fill,
            op.MOVE: self.move,
        }

    def operation(self, b: Builder, each: Value) -> Value | None:
        rule = self.rules.get(each.code)
        return rule(b, each, *b.narrowed_operands(each)[: each.code.measures]) if rule else each

    def load(self, b: Builder, each: Value, offset: Value) -> Value:
        access = each.access
        if offset.secret:
            return self.scans.load(b, each, offset)
        safe = _safe(b, each, access.buffer, offset, access.size)
        stale = _may_be_stale(each)
        if safe.constant == 1 and not stale:
            each.arguments = (offset,)
            return each
        (item,) = b.when(safe, lambda: [b.load(access, offset, each.vector)], [b.placeholder(each)])
        return _kept_within(b, item, each.fact) if stale else item

    def store(self, b: Builder, each: Value, offset: Value) -> None:
        access, value = each.access, each.arguments[1]
        if offset.secret:
            self.scans.store(b, access, offset, value, each.guard)
        else:
            safe = _safe(b, each, access.buffer, offset, access.size)
            b.when(safe, lambda: blend(b, access, offset, value, each.guard))

    def fill(self, b: Builder, each: Value, offset: Value, size: Value) -> None:
        buffer = each.buffer
        if offset.secret:
            zero = constant(0)
            b.repeat(
                size,
                lambda i: self.scans.store(
                    b, Access(buffer, 1), b.add(offset, i), zero, each.guard
                ),
            )
        else:
            safe = _safe(b, each, buffer, offset, size)
            b.when(safe, lambda: self.copying.fill(b, buffer, offset, size, each.guard))

    def move(self, b: Builder, each: Value, to: Value, start: Value, size: Value) -> None:
        target, source, release, *_ = each.transfer

        def run() -> None:
            held, at = source, start
            if start.secret:
                held, at = self.copying.gather(b, source, start, size), constant(0)
            if not to.secret:
                self.copying.copy(b, target, to, held, at, size, each.guard, release)
            elif size.fact.hi <= 4 or not self.copying.scatter(
                b, target, to, held, at, size, each.guard
            ):

                def one_byte(i: Value) -> None:
                    byte = b.load(Access(held, 1), b.add(at, i))
                    self.scans.store(b, Access(target, 1), b.add(to, i), byte, each.guard)

                b.repeat(size, one_byte)

        safe = b.all(_safe(b, each, source, start, size), _safe(b, each, target, to, size))
        b.when(b.all(safe, b.le(0, size)) if each.unsure else safe, run)
