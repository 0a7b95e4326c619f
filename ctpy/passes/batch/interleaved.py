"""Loads and stores of a buffer that has a copy for each lane.

It has the first word of every copy, then the second of each, and so on. So one vector is the same
word of them all. An access that is not aligned shifts its bytes between neighbouring words.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir import op
from ctpy.ir.buffers import Access
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import Value
from ctpy.passes.lanes.numbers.words import Words, known


class Interleaved:
    def __init__(self, w: Words, access: Access, offset: Value) -> None:
        self.w, self.size = w, access.size
        b, unit = w.b, w.bits // 8
        self._vectors = Access(access.buffer, w.type.size)
        base, added = (b.sub(offset, offset), offset.constant)
        if added is None:
            base, added = split_constant(offset)
        self._shift: int | Value
        if base.fact.mask & unit - 1:
            byte = b.low(offset, unit.bit_length() - 1)
            self._first = b.mul(b.apply(op.AND, offset, -unit), w.type.length)
            self._shift, latest = w.spread(b.mul(byte, 8)), byte.fact.hi
        else:
            latest = added % unit
            self._first = b.add(b.mul(base, w.type.length), (added - latest) * w.type.length)
            self._shift = 8 * latest
        self._touched = -(-(latest + self.size) // unit)

    def load(self) -> list[Value]:
        """The words, of which the last holds anything past the end of the access."""
        w = self.w
        words = [*map(self._word, range(self._touched)), w.zero]
        return [
            w.bitwise(op.OR, w.shr(words[index], self._shift), self._spill(words[index + 1], True))
            for index in range(-(-8 * self.size // w.bits))
        ]

    def store(self, words: Sequence[Value]) -> None:
        w = self.w
        ones = [w.constant((1 << 8 * self.size) - 1 >> w.bits * n) for n in range(len(words))]
        for index in range(self._touched):
            new, mask = self._placed(words, index), self._placed(ones, index)
            if known(mask) != w.ones and not 0 < index < len(words) - 1:
                kept = w.bitwise(op.XOR, mask, w.constant(-1))
                old = w.bitwise(op.AND, self._word(index), kept)
                new = w.bitwise(op.OR, old, w.bitwise(op.AND, new, mask))
            w.b.store(self._vectors, self._place(index), new)

    def _place(self, index: int) -> Value:
        return self.w.b.add(self._first, index * self._vectors.size)

    def _word(self, index: int) -> Value:
        return self.w.b.load(self._vectors, self._place(index), self.w.type)

    def _placed(self, words: Sequence[Value], index: int) -> Value:
        """What a store puts in one of the words that it touches."""
        w = self.w
        before, own = [w.zero, *words, w.zero][index : index + 2]
        return w.bitwise(op.OR, w.shl(own, self._shift), self._spill(before, False))

    def _spill(self, word: Value, left: bool) -> Value:
        """A word shifted by its width less the shift, which may be all of it."""
        w, shift = self.w, self.w.shl if left else self.w.shr
        if isinstance(self._shift, int):
            return shift(word, w.bits - self._shift)
        return shift(shift(word, 1), w.sub(w.constant(w.bits - 1), self._shift))
