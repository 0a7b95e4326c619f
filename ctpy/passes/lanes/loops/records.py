"""Loads and stores a record for each lane, as a vector for each word of the record.

A shuffle is cheap only within 16 bytes. So each such *part* of a vector is loaded and stored by
itself, with records of its own, and the words are transposed in all the parts at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer
from ctpy.ir.nodes import Value
from ctpy.language.types import VecType
from ctpy.passes.lanes.numbers.words import Words

_PART = 16  # bytes


class Records:
    def __init__(self, w: Words, buffer: Buffer, offset: Value, words: int, falls: bool) -> None:
        """The lowest record is at `offset`. It is the last lane's if the index `falls`."""
        self.b, self.type, self.buffer, self.offset = w.b, w.type, buffer, offset
        self.words, self.falls, lane = words, falls, w.type.lane
        self.per_part = w.type.length if words == 1 else min(w.type.length, _PART // lane.size)
        self.parts, self.part = w.type.length // self.per_part, VecType(lane, self.per_part)

    def load(self) -> list[Value]:
        rows = [self._load_row(row) for row in range(self.words)]
        if self.words > 1:
            rows = self._by_tiles(rows, True) or self._repeated(self._riffled, rows, self.per_part)
        return [self._in_order(each) for each in rows]

    def store(self, columns: Sequence[Value]) -> None:
        rows = [self._in_order(each) for each in columns]
        if self.words > 1 and (tiled := self._by_tiles(rows, False)):
            rows = tiled
        elif self.words.bit_count() == 1:
            rows = self._repeated(self._riffled, rows, self.words)
        else:
            rows = self._repeated(self._unriffled, rows, self.per_part)
        for part in range(self.parts):
            lanes = tuple(range(part * self.per_part, (part + 1) * self.per_part))
            for row, vector in enumerate(rows):
                piece = vector if self.parts == 1 else self._shuffle(vector, vector, lanes)
                self.b.store(Access(self.buffer, self.part.size), self._at(part, row), piece)

    def _at(self, part: int, row: int) -> Value:
        return self.b.add(self.offset, (part * self.words + row) * self.part.size)

    def _load_row(self, row: int) -> Value:
        access = Access(self.buffer, self.part.size)
        pieces = [self.b.load(access, self._at(part, row), self.part) for part in range(self.parts)]
        length = self.per_part
        while len(pieces) > 1:
            length *= 2
            pairs = zip(pieces[::2], pieces[1::2], strict=True)
            pieces = [self._shuffle(a, c, tuple(range(length))) for a, c in pairs]
        return pieces[0]

    def _shuffle(self, a: Value, c: Value, lanes: tuple[int, ...]) -> Value:
        type = VecType(self.type.lane, len(lanes))
        return self.b.pure(op.SHUFFLE, a, c, attribute=lanes, vector=type)

    def _in_order(self, word: Value) -> Value:
        backwards = tuple(reversed(range(self.type.length)))
        return self._shuffle(word, word, backwards) if self.falls else word

    def _by_tiles(self, vectors: list[Value], loads: bool) -> list[Value]:
        """If the words make square tiles, each is transposed alone. Otherwise nothing."""
        size = self.per_part
        tiles, left = divmod(self.words, size)
        if left:
            return []
        result = list(vectors)
        for tile in range(tiles):
            rows, columns = slice(tile, None, tiles), slice(tile * size, (tile + 1) * size)
            source, target = (rows, columns) if loads else (columns, rows)
            result[target] = self._repeated(self._riffled, vectors[source], size)
        return result

    def _repeated(
        self, stage: Callable[[int, int], int], vectors: list[Value], factor: int
    ) -> list[Value]:
        """A stage for each bit of the factor. It says from where each word of a part comes."""
        size, length = self.per_part, self.type.length

        def vector(index: int, before: list[Value]) -> Value:
            places = [stage(index * size + at, len(before) * size) for at in range(size)]
            sources = list(dict.fromkeys(place // size for place in places))
            lanes = tuple(
                sources.index(place // size) * length + start + place % size
                for start in range(0, length, size)
                for place in places
            )
            return self._shuffle(before[sources[0]], before[sources[-1]], lanes)

        for _ in range(factor.bit_length() - 1):
            vectors = [vector(index, vectors) for index in range(len(vectors))]
        return vectors

    @staticmethod
    def _riffled(place: int, count: int) -> int:
        """The two halves are interleaved, which doubles each index modulo `count - 1`."""
        return place // 2 + place % 2 * count // 2

    @staticmethod
    def _unriffled(place: int, count: int) -> int:
        return 2 * place % count + 2 * place // count
