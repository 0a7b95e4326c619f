"""What one round does to memory, byte by byte.

A load of what the round has stored takes the value itself, so a list that lasts one round is never
in memory. What is left are the *reads* of what was there before the round, and the bytes that are
there after it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.linear import Linear
from ctpy.ir.nodes import Value, constant
from ctpy.passes.lanes.loops.survey import Unsuited, named


class Place(NamedTuple):
    """The addresses in a buffer that differ only by a constant."""

    buffer: Buffer
    terms: tuple[tuple[Value, int], ...]

    @classmethod
    def of(cls, buffer: Buffer, address: Linear) -> Place:
        return cls(buffer, tuple(sorted(address.terms.items(), key=lambda term: term[0].serial)))


class Byte(NamedTuple):
    """Of a value, from its lowest; or at an offset from a place, as the round found it."""

    source: Value | Place
    at: int


def bytes_at(source: Value | Place, start: int, size: int) -> list[Byte]:
    return [Byte(source, at) for at in range(start, start + size)]


class RoundMemory:
    def __init__(self) -> None:
        self.stored: dict[Place, dict[int, Byte]] = defaultdict(dict)
        self.reads: dict[Value, list[Byte]] = {}  # what stands for each, until it is loaded
        self.temporary: set[Buffer] = set()
        self._loaded: dict[Value, list[Byte]] = {}
        self._read_of: dict[tuple[Byte, int], Value] = {}

    def allocate(self, buffer: Buffer) -> None:
        self.temporary.add(buffer)
        self.stored.pop(Place(buffer, ()), None)

    def load(self, buffer: Buffer, address: Linear, size: int) -> list[Byte]:
        place = self._place(buffer, address)
        stored = self.stored.get(place, {})
        found = [stored.get(each.at, each) for each in bytes_at(place, address.offset, size)]
        if buffer in self.temporary and any(each.source == place for each in found):
            raise Unsuited(f"it may read {named(buffer)} before it writes it")
        return found

    def store(self, buffer: Buffer, address: Linear, content: Sequence[Byte]) -> None:
        self.stored[self._place(buffer, address)].update(enumerate(content, address.offset))

    def _place(self, buffer: Buffer, address: Linear) -> Place:
        if buffer in self.temporary and address.terms:
            raise Unsuited(f"an index into {named(buffer)} is not known when compiling")
        return Place.of(buffer, address)

    def lasting(self) -> dict[Place, dict[int, Byte]]:
        return {p: content for p, content in self.stored.items() if p.buffer not in self.temporary}

    def note_load(self, value: Value, content: list[Byte]) -> None:
        self._loaded.setdefault(value, content)

    def bytes_of(self, value: Value, size: int) -> list[Byte]:
        return [self._byte(value, at) for at in range(size)]

    def _byte(self, value: Value, at: int) -> Byte:
        content = self._loaded.get(value, ())
        return content[at] if at < len(content) else Byte(value, at)

    def value_of(self, b: Builder, content: Sequence[Byte]) -> Value:
        """The bytes as a number that is not negative."""
        return self.joined(b, content, self._read)

    def _read(self, first: Byte, size: int) -> Value:
        assert isinstance(first.source, Place)
        if (first, size) not in self._read_of:
            value = self._read_of[first, size] = Value(op.ARGUMENT, fact=integer_fact(size, False))
            value.secret = True
            self.reads[value] = bytes_at(*first, size)
        return self._read_of[first, size]

    def joined(
        self, b: Builder, content: Sequence[Byte], read: Callable[[Byte, int], Value]
    ) -> Value:
        """`read` gives a run of bytes of memory. Bitwise work on single bytes is done on all."""
        pieces = list(runs(content))
        if len(pieces) > 1 and (operands := self._operands(content)):
            assert isinstance(content[0].source, Value)
            return b.apply(content[0].source.code, *(self.joined(b, x, read) for x in operands))
        total, shift = constant(0), 0
        for first, size in pieces:
            if isinstance(first.source, Place):
                part = read(first, size)
            else:
                part = b.low(b.apply(op.SHR, first.source, 8 * first.at), 8 * size)
            total, shift = b.apply(op.OR, total, b.apply(op.SHL, part, shift)), shift + 8 * size
        return total

    def _operands(self, content: Sequence[Byte], depth: int = 4) -> list[list[Byte]]:
        """If each byte comes of the same bitwise operation, on operands that join at no cost."""
        values = [each.source for each in content if isinstance(each.source, Value)]
        codes = {each.code for each in values}
        if len(values) < len(content) or codes not in ({op.AND}, {op.OR}, {op.XOR}) or not depth:
            return []
        sides = [
            [
                self._byte(x.arguments[side], byte.at)
                for x, byte in zip(values, content, strict=True)
            ]
            for side in (0, 1)
        ]

        def is_free(side: list[Byte]) -> bool:
            is_known = all(isinstance(x, Value) and x.code is op.CONST for x, _ in side)
            return is_known or len(list(runs(side))) == 1 or bool(self._operands(side, depth - 1))

        return sides if all(map(is_free, sides)) else []


def stored_runs(stored: dict[int, Byte]) -> Iterator[tuple[Byte, int]]:
    return runs([stored[at] for at in sorted(stored)])


def runs(content: Sequence[Byte]) -> Iterator[tuple[Byte, int]]:
    """The first of each run of neighbours, and how many it has."""
    start = 0
    for end, (source, at) in enumerate(content, 1):
        if end == len(content) or content[end] != (source, at + 1):
            yield content[start], end - start
            start = end
