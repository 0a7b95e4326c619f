"""The interpreter's memory, in which every access is checked.

Until linearisation a buffer is only as long as the program has asked, and nothing may be read
before it is written. Afterwards it has its whole capacity, and starts out as rubbish.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import TypeAlias

from ctpy.abi import sizes
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.interpreter import lane_meanings
from ctpy.ir.nodes import Function, Value
from ctpy.ir.op import Phase
from ctpy.language.types import bytes_for

Cells: TypeAlias = list[int | None]  # bytes, or the items of a list; None where nothing is set

UNTOUCHED = 0xA5  # what the caller has left in its result buffers
_LARGEST = 1 << 23
_RUBBISH = random.Random(0).randbytes(4099)


class BrokenPromise(Exception):
    """Something that the compiler relies on is not so."""

    def __init__(self, value: Value | None, problem: str) -> None:
        subject = ""
        if value:
            named = f" for `{value.name}`" if value.name else ""
            subject = f"{value.position.place}: the `{value.code}`{named} "
        super().__init__(subject + problem)


class GaveUp(Exception):
    """The interpreter cannot run this call, which says nothing of the compiler."""


def _rubbish(size: int) -> Cells:
    return list((_RUBBISH * (_modest(size) // len(_RUBBISH) + 1))[:size])


def _modest(size: int) -> int:
    if size > _LARGEST:
        raise GaveUp("a buffer is too large")
    return size


class Memory:
    def __init__(self, function: Function, arguments: Sequence[int | bytes]) -> None:
        self.function = function
        self.sized, self.linear = function.phase >= Phase.SIZED, function.phase >= Phase.LINEAR
        self.random = random.Random(0)
        self.used: dict[int, int] = {}
        self.locals: dict[Buffer, Cells] = {}
        self.capacities = [x if isinstance(x, int) else len(x) for x in arguments]
        self.slots: list[Cells] = [[] if isinstance(x, int) else list(x) for x in arguments]
        for slot in function.slots[len(arguments) :]:
            size = sizes.evaluate(slot.capacity or 0, self.capacities)
            self.capacities.append(size := size if slot.size is None else slot.size)
            if not self.linear:
                self.slots.append([None] * (slot.size or 0))
            elif slot.zeroed or slot.role == "result":
                self.slots.append([0 if slot.zeroed else UNTOUCHED] * _modest(size))
            else:
                self.slots.append(_rubbish(size))
        self.frame: Cells = []
        if function.frame:
            start, end = function.frame.public
            self.frame = _rubbish(function.frame.secret[1])
            self.frame[start:end] = [0] * (end - start)

    def contents(self) -> tuple[list[Cells], dict[int, int]]:
        """The slots and the lengths used, with lists as items whatever the phase."""
        slots, used = list(self.slots), dict(self.used)
        for buffer in self.function.buffers:
            if self.sized and buffer.contents and buffer.kind is Storage.RESULT:
                assert buffer.slot is not None
                unit, cells = bytes_for(*buffer.contents[:2]), slots[buffer.slot]
                items = (cells[at : at + unit] for at in range(0, len(cells), unit))
                slots[buffer.slot] = [_number(item, buffer.contents.lo < 0) for item in items]
                if buffer.slot in used:
                    used[buffer.slot] //= unit
        return slots, used

    def capacity(self, buffer: Buffer) -> int:
        if buffer.size is not None:
            return buffer.size
        assert buffer.slot is not None
        return self.capacities[buffer.slot]

    def _cells(self, buffer: Buffer) -> tuple[Cells, int]:
        """Where a buffer lies, and from which cell."""
        if buffer.slot is not None:
            return self.slots[buffer.slot], buffer.base
        if self.frame and buffer.kind is Storage.LOCAL:
            return self.frame, buffer.base
        if buffer not in self.locals:
            size = buffer.size or 0
            constant = buffer.kind is Storage.CONSTANT
            self.locals[buffer] = list(buffer.data.ljust(size)) if constant else _rubbish(size)
        return self.locals[buffer], 0

    def _find(
        self, each: Value, buffer: Buffer, offset: int, size: int
    ) -> tuple[Cells, int] | None:
        """None for an access that `expand_accesses` will skip, since it is out of bounds."""
        cells, start = self._cells(buffer)
        length = len(cells) - start if buffer.size is None else min(len(cells) - start, buffer.size)
        if size >= 0 and 0 <= offset <= length - size:
            return cells, start + offset
        if not size or (each.unsure and self.function.phase is Phase.LINEAR):
            return None
        problem = f"reaches {size} from offset {offset} of `{buffer.name}`, which has {length}"
        raise BrokenPromise(each, problem)

    # Sizes

    def allocate(self, each: Value, size: int) -> None:
        buffer = each.buffer
        if self.linear:
            self.locals.pop(buffer, None)
            return
        if buffer.slot is None:
            self.locals[buffer] = []
        else:
            self.slots[buffer.slot] = []
        self.reserve(each, size)

    def reserve(self, each: Value, size: int) -> None:
        if self.sized and size > self.capacity(each.buffer) and not each.unsure:
            raise BrokenPromise(each, f"asks for {size} bytes of {self.capacity(each.buffer)}")
        if not self.linear:
            cells, start = self._cells(each.buffer)
            cells += [None] * (_modest(start + size) - len(cells))

    def set_used(self, each: Value, size: int) -> None:
        assert each.buffer.slot is not None
        self.reserve(each, size)
        self.used[each.buffer.slot] = size

    # Accesses

    def load(self, each: Value, offset: int) -> int | lane_meanings.Lanes:
        buffer, size, signed = each.access
        found = self._find(each, buffer, offset, size or 1)
        if not found:
            return (0,) * each.vector.length if each.vector else each.fact.sample()
        cells = found[0][found[1] : found[1] + (size or 1)]
        value = _number(cells, signed) if size else cells[0]
        if value is None:
            raise BrokenPromise(each, f"reads offset {offset} of `{buffer.name}`, which is not set")
        if each.vector:
            return lane_meanings.from_bits(each.vector, value)
        kept_within = each.unsure and self.function.phase is Phase.LINEAR  # by `expand_accesses`
        return each.fact.sample() if kept_within and not each.fact.admits(value) else value

    def store(
        self, each: Value, offset: int, value: int | lane_meanings.Lanes, enabled: bool
    ) -> None:
        buffer, size, _ = each.access
        if isinstance(value, tuple):
            assert each.arguments[1].vector
            value = lane_meanings.to_bits(each.arguments[1].vector, value)
        elif buffer.contents and not self.linear and not buffer.contents.admits(value):
            raise BrokenPromise(each, f"puts {value} in a list of {buffer.contents}")
        cells = (value % (1 << 8 * size)).to_bytes(size, "little") if size else [value]
        self._write(each, offset, cells, enabled)

    def fill(self, each: Value, offset: int, size: int, enabled: bool) -> None:
        if self._find(each, each.buffer, offset, size):
            self._write(each, offset, [0] * size, enabled)

    def move(self, each: Value, to: int, start: int, size: int, enabled: bool) -> None:
        if found := self._find(each, each.transfer.source, start, size):
            self._write(each, to, found[0][found[1] : found[1] + size], enabled)

    def draw_random(self, each: Value) -> int:
        size = self.capacity(each.buffer) if self.sized else len(self._cells(each.buffer)[0])
        self._write(each, 0, self.random.randbytes(size), True)
        return size

    def _write(self, each: Value, offset: int, new: Sequence[int | None], enabled: bool) -> None:
        found = self._find(each, each.buffer, offset, len(new))
        if found and enabled:
            cells, at = found
            cells[at : at + len(new)] = new


def _number(cells: Cells, signed: bool) -> int | None:
    if None in cells:
        return None
    return int.from_bytes(bytes(cells), "little", signed=signed)  # type: ignore[arg-type]
