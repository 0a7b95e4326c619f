"""A builder that remembers what its path implies, and what memory holds on it."""

from __future__ import annotations

from typing import Any

from ctpy.frontend.state.frames import Frame
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, Operand, integer_fact, operand
from ctpy.ir.facts import ANYTHING, Fact
from ctpy.ir.nodes import Block, Function, Value, constant, operations, written
from ctpy.ir.op import Op
from ctpy.language.types import VecType

_ALL_MEMORY = object()


def classify_copy(each: Value, classified: frozenset[Buffer]) -> None:
    if each.code is op.MOVE and each.transfer.source in classified:
        each.attribute = each.transfer._replace(classified=True)


class Emitter(Builder):
    def __init__(self, function: Function, frame: Frame) -> None:
        super().__init__(function.body, function.position)
        self.function, self.frame = function, frame

    # Memory: a load is reused until its buffer is written

    def _load_key(self, access: Access, offset: Value, vector: VecType | None) -> object:
        version = self.known.get(access.buffer), self.known.get(_ALL_MEMORY)
        return access, offset if offset.constant is None else offset.constant, vector, version

    def read(
        self, access: Access, offset: Operand, fact: Fact | None, vector: VecType | None = None
    ) -> Value:
        key = self._load_key(access, operand(offset), vector)
        if key not in self.known:
            value = self.load(access, offset, vector)
            if fact:
                value.fact = value.declared = fact
            self.remember(key, value)
        if self.is_classified(access.buffer):
            natural = integer_fact(access.size, access.signed) if access.size else ANYTHING
            return self.classify(self.known[key], fact or natural)
        return self.known[key]

    def is_classified(self, buffer: Buffer) -> bool:
        """Whether what is read from it is secret, though it may be known what was put there."""
        labelled = buffer.label == "secret" and buffer.kind is not Storage.PARAMETER
        return labelled or buffer in self.frame.classified

    def write(self, access: Access, offset: Operand, value: Value) -> None:
        """Store a value that fits the access."""
        self.store(access, offset, value)
        self.holds(access, offset, value)

    def holds(self, access: Access, offset: Operand, value: Value) -> None:
        """Note what a load gives, until the buffer is next written."""
        self.remember(self._load_key(access, operand(offset), value.vector), value)

    def emit(self, code: Op, *arguments: Operand, **rest: Any) -> Value:
        result = super().emit(code, *arguments, **rest)
        if code.writes:
            classify_copy(result, self.frame.classified)
            for buffer in written(result):
                self.invalidate(buffer)
        return result

    def invalidate(self, buffer: Buffer | None = None) -> None:
        self.remember(buffer or _ALL_MEMORY, Value(op.UNDEFINED))

    def invalidate_written(self, block: Block) -> None:
        """What a recursive call writes is not known until all of its function has been traced."""
        buffers: set[Buffer | None] = set()
        for each in operations(block):
            buffers.update((None,) if each.code is op.RECURSE else written(each))
        for buffer in buffers:
            self.invalidate(buffer)

    def last_write(self, buffer: Buffer) -> int:
        """The serial after which, on this path, `buffer` has not been written."""
        return self.known[buffer].serial if buffer in self.known else 0

    def repeat(self, *arguments: Any, **rest: Any) -> list[Value]:
        results = super().repeat(*arguments, **rest)
        self.invalidate()
        return results

    # What the path implies

    def assume(self, condition: Value, holds: bool = True) -> None:
        if condition.code is op.CONST:
            return
        self.remember(condition, constant(holds))
        first, last = condition.arguments[:1], condition.arguments[-1:]
        if condition.code is op.XOR and last[0].constant == 1:
            self.assume(first[0], not holds)
        elif condition.code is op.EQ and holds and last[0].code is op.CONST:
            self.remember(first[0], last[0])
        elif condition.code is op.LT and holds:  # which may leave only one value
            low, high = condition.arguments
            if low.constant is not None and high.fact.hi == low.constant + 1:
                self.remember(high, constant(high.fact.hi))

    def assumed_since(self, serial: int) -> list[tuple[Value, int]]:
        """The values that the path has fixed since then, each with its constant."""
        keys = [key for at, key, _ in self._trail if at > serial and isinstance(key, Value)]
        return [(key, self.known[key].fact.lo) for key in keys]

    def settled(self, value: Value) -> Value:
        """`value`, or the constant that it must be here."""
        if value.code is op.XOR and value.arguments[0] in self.known:
            return self.apply(op.XOR, self.known[value.arguments[0]], value.arguments[1])
        return self.known.get(value, value)
