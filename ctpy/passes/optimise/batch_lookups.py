"""Do independent secret look-ups in one table together, with register shuffles.

Takes linearised IR. Within straight-line code, operations are put in waves: each wave ends with the
look-ups whose indices are ready. Their indices then fill one vector, which is run past each row of
the table. A look-up that finds no company is left to `scans`.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ctpy.abi.intrinsics import Intrinsic, best_form
from ctpy.abi.targets import Target
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.buffers import Access, Buffer
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.nodes import Block, Function, If, Loop, Scope, Value, read, written
from ctpy.language.fixed import u8, u32
from ctpy.language.types import VecType
from ctpy.passes.driver import Unit, step
from ctpy.passes.lower.expand_accesses.candidates import Window, window_of
from ctpy.passes.lower.expand_accesses.scans import Scans

_MOST_ROWS = 64
_MOVABLE = frozenset({op.STORE, op.FILL, op.MOVE, op.ALLOCATE})


class _Shuffle(NamedTuple):
    intrinsic: Intrinsic
    entries: int  # in one row
    type: VecType


def _shuffle(
    function: Function, target: Target, size: int, entries: int, wanted: int
) -> _Shuffle | None:
    """The best way to look up `wanted` items of `size` bytes among `entries`."""
    ways = []
    if size == 4:
        ways += [_Shuffle(Intrinsic.PERMUTE, 16, VecType(u32.type, 16))] if entries >= 16 else []
        ways += [_Shuffle(Intrinsic.PERMUTE, 8, VecType(u32.type, 8))]
    elif size == 1:
        ways += [_Shuffle(Intrinsic.PERMUTE, 64, VecType(u8.type, 64))] if entries >= 64 else []
        ways += [_Shuffle(Intrinsic.SHUFFLE_BYTES, 16, VecType(u8.type, 32 if wanted > 16 else 16))]
    for way in ways:
        if best_form(way.intrinsic, way.type.size, 8 * size, target.features, function.features):
            return way
    return None


@step()
def batch_lookups(unit: Unit) -> None:
    if unit.target.name != "baseline":
        _Batcher(unit.function, unit.target, unit.stride).block(unit.function.body)


def _is_lookup(each: Value) -> bool:
    return (
        each.code is op.LOAD
        and each.arguments[0].secret
        and not each.vector
        and each.access.size in (1, 4)
    )


class _Batcher:
    def __init__(self, function: Function, target: Target, stride: int) -> None:
        self.function, self.target = function, target
        self.scans = Scans(function, target.vector_bytes, stride)

    def block(self, block: Block) -> None:
        statements, run = block[:], list[Value]()
        block.clear()
        for each in statements:
            if (
                isinstance(each, Value)
                and each.code is not op.CURRENT
                and (not each.code.effect or each.code in _MOVABLE)
            ):
                run.append(each)
                continue
            block += self.straight(run)
            run = []
            if isinstance(each, (If, Scope, Loop)):
                self.block(each.body)
            block.append(each)
        block += self.straight(run)

    def straight(self, run: list[Value]) -> Block:
        if sum(map(_is_lookup, run)) < 2:
            return list(run)
        b, batched = Builder([]), False
        ready: dict[Value, int] = {}  # the first wave in which a value can be used
        after_write: dict[Buffer, int] = defaultdict(int)
        after_use: dict[Buffer, int] = defaultdict(int)
        waves: dict[int, tuple[list[Value], list[Value]]] = defaultdict(lambda: ([], []))
        for each in run:
            writes = (each.buffer,) if each.code is op.ALLOCATE else written(each)
            wave = max(
                [ready.get(x, 0) for x in (*each.arguments, each.guard or each)]
                + [after_write[buffer] for buffer in read(each)]
                + [after_use[buffer] for buffer in writes]
            )
            others, lookups = waves[wave]
            if _is_lookup(each):
                lookups.append(each)
                ready[each] = wave + 1
            else:
                others.append(each)
                ready[each] = wave
            for buffer in (*read(each), *writes):
                after_use[buffer] = max(after_use[buffer], ready[each])
            after_write |= dict.fromkeys(writes, wave)
        results: dict[Value, Value] = {}
        for _, (others, lookups) in sorted(waves.items()):
            b.block += others
            results |= self.together(b, lookups)
            b.block += lookups
            batched |= bool(results)
        for load, result in results.items():
            load.become(result)
        return b.block if batched else list(run)

    def together(self, b: Builder, lookups: list[Value]) -> dict[Value, Value]:
        groups: dict[tuple[Access, int, int], list[tuple[Value, Window]]] = defaultdict(list)
        for load in lookups:
            b.position, access = load.position, load.access
            offset = b.narrowed_operands(load)[0]
            window = window_of(b, access.buffer, offset, access.size)
            start, count = window.start.constant, window.count.constant
            if start is not None and count is not None and window.step == access.size:
                groups[access, start, count].append((load, window))
        results: dict[Value, Value] = {}
        for (access, _, count), members in groups.items():
            fewest = 4 if self.scans.uses_stride(access, members[0][1]) else 2
            while len(members) >= fewest and count <= 1 << 8 * access.size:
                shuffle = _shuffle(self.function, self.target, access.size, count, len(members))
                if not shuffle or not shuffle.entries <= count <= _MOST_ROWS * shuffle.entries:
                    break
                some, members = members[: shuffle.type.length], members[shuffle.type.length :]
                results |= self.look_up(b, access, some, shuffle)
        return results

    def look_up(
        self, b: Builder, access: Access, members: list[tuple[Value, Window]], shuffle: _Shuffle
    ) -> dict[Value, Value]:
        (first, window), type, entries = members[0], shuffle.type, shuffle.entries
        b.position, count, bits = first.position, window.count.number, 8 * access.size
        indices = [each.index for _, each in members] + [0] * (type.length - len(members))
        packed = b.pure(op.PACK, *indices, vector=type)
        found = b.splat(type, 0)
        for row in range(0, count, entries):
            start = min(row, count - entries)  # the last row may overlap the one before
            offset = window.start.number + start * access.size
            table = b.load(
                Access(access.buffer, entries * access.size), offset, VecType(type.lane, entries)
            )
            repeated = tuple(i % entries for i in range(type.length))
            table = b.pure(op.SHUFFLE, table, table, attribute=repeated, vector=type)
            moved = b.apply(op.SUB, packed, b.splat(type, start % entries))
            low, high = (
                b.apply(op.AND, moved, b.splat(type, mask)) for mask in (entries - 1, -entries)
            )
            instruction = Instruction(shuffle.intrinsic)
            items = b.pure(op.INSTRUCTION, table, low, attribute=instruction, vector=type)
            hit = b.apply(op.EQ, high, b.splat(type, start - start % entries))
            found = b.apply(op.OR, found, b.apply(op.AND, items, hit))
        results = {}
        for lane, (load, _) in enumerate(members):
            detail = f"{window.entries} shuffled, for {len(members)} look-ups at once"
            self.function.note_transform("secret index", load.position, detail)
            item = b.pure(op.LANE, found, attribute=lane, fact=integer_fact(access.size, False))
            results[load] = b.apply(op.SIGNED, item, attribute=bits) if access.signed else item
        return results
