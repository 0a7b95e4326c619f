"""Wide integers in lanes: a vector for each limb, with room in each for many sums.

Limbs are never negative. What makes a number so is its offset, which is known when compiling. A
limb is *strict* if it is below `2**radix`; nothing is carried until something needs that.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.facts import Fact, between
from ctpy.ir.nodes import Value
from ctpy.passes.lanes.numbers.words import Words, most


class Wide(NamedTuple):
    """`offset + sum(limb << radix * index)`."""

    limbs: Sequence[Value]
    offset: int = 0


class Columns:
    """Sums of words, by the limb that they belong to. A full one overflows into the next."""

    def __init__(self, limbs: Limbs, start: Iterable[Value] = ()) -> None:
        self.w, self.radix = limbs.w, limbs.radix
        self.sums = list(start)

    def add(self, column: int, word: Value) -> None:
        before = most(self.with_room(column, 0))
        if most(word) + min(before, 1 << self.radix) > self.w.ones:
            self.add(column + 1, self.w.shr(word, self.radix))
            word = self.w.low(word, self.radix)
        self.sums[column] = self.w.add(self.with_room(column, most(word)), word)

    def with_room(self, column: int, more: int) -> Value:
        """A column's sum, to which that much can be added."""
        self.sums += [self.w.zero] * (column + 1 - len(self.sums))
        if most(self.sums[column]) + more > self.w.ones:
            self.carry(column)
        assert most(self.sums[column]) + more <= self.w.ones
        return self.sums[column]

    def carry(self, column: int) -> None:
        total = self.sums[column]
        if most(total) >> self.radix:
            self.sums[column] = self.w.low(total, self.radix)
            self.add(column + 1, self.w.shr(total, self.radix))


def bits_of(w: Words, pieces: Sequence[Value], size: int, start: int, count: int) -> Value:
    """`count` bits, from `start`, of a number that is held in pieces of `size` bits."""
    word = w.zero
    for index in range(start // size, min(-(-(start + count) // size), len(pieces))):
        place = index * size - start
        piece = w.shl(pieces[index], place) if place > 0 else w.shr(pieces[index], -place)
        word = w.bitwise(op.OR, word, piece)
    return w.low(word, count)


class Limbs:
    def __init__(self, w: Words, radix: int) -> None:
        self.w, self.radix = w, radix

    def count(self, bits: int) -> int:
        return -(-bits // self.radix)

    def most(self, limbs: Sequence[Value]) -> int:
        return sum(most(limb) << self.radix * index for index, limb in enumerate(limbs))

    def range_of(self, x: Wide) -> Fact:
        return between(x.offset, x.offset + self.most(x.limbs))

    def of_constant(self, number: int) -> list[Value]:
        starts = range(0, number.bit_length(), self.radix)
        return [self.w.constant(number >> start & (1 << self.radix) - 1) for start in starts]

    def cut(self, pieces: Sequence[Value], size: int, start: int, end: int) -> list[Value]:
        """Strict limbs for these bits of a number that is held in pieces of `size` bits."""
        starts = range(start, end, self.radix)
        return [bits_of(self.w, pieces, size, at, min(self.radix, end - at)) for at in starts]

    def add(self, x: Wide, y: Wide) -> Wide:
        columns = Columns(self, x.limbs)
        for index, limb in enumerate(y.limbs):
            columns.add(index, limb)
        return Wide(columns.sums, x.offset + y.offset)

    def negate(self, x: Wide) -> Wide:
        """Each limb is taken from its own bound."""
        limbs = [self.w.sub(self.w.constant(most(limb)), limb) for limb in x.limbs]
        return Wide(limbs, -x.offset - self.most(x.limbs))

    def shl(self, x: Wide, count: int) -> Wide:
        whole, rest = divmod(count, self.radix)
        columns = Columns(self)
        for index, limb in enumerate(x.limbs, whole):
            if most(limb) << rest > self.w.ones:
                columns.add(index + 1, self.w.shr(limb, self.radix - rest))
                limb = self.w.low(limb, self.radix - rest)
            columns.add(index, self.w.shl(limb, rest))
        return Wide(columns.sums, x.offset << count)

    def carried(self, limbs: Sequence[Value], first: int = 0) -> list[Value]:
        """The same number, with strict limbs from the first on."""
        columns = Columns(self, limbs)
        while first < len(columns.sums):
            columns.carry(first)
            first += 1
        while columns.sums and not most(columns.sums[-1]):
            columns.sums.pop()
        return columns.sums

    def absorbed(self, x: Wide) -> Sequence[Value]:
        """Limbs that take in an offset that is not negative."""
        assert x.offset >= 0
        return self.add(Wide(x.limbs), Wide(self.of_constant(x.offset))).limbs

    def low(self, x: Wide, bits: int) -> list[Value]:
        """Strict limbs for `x % 2**bits`."""
        limbs = self.absorbed(Wide(x.limbs[: self.count(bits)], x.offset % (1 << bits)))
        return self.cut(self.carried(limbs), self.radix, 0, bits)

    def strict(self, x: Wide, fact: Fact) -> Wide:
        """With strict limbs, and an offset that is zero or minus a power of two."""
        base = -1 << fact.bits - 1 if fact.lo < 0 else 0
        return Wide(self.low(Wide(x.limbs, x.offset - base), fact.bits), base)

    def signed(self, limbs: Sequence[Value], bits: int) -> Wide:
        """What strict limbs of so many bits stand for in two's complement."""
        top, sign = limbs[-1], self.w.constant(1 << (bits - 1) % self.radix)
        return Wide([*limbs[:-1], self.w.bitwise(op.XOR, top, sign)], -1 << bits - 1)

    def shr(self, x: Wide, fact: Fact, count: int) -> Wide:
        x, count = self.strict(x, fact), min(count, fact.bits - (fact.lo < 0))
        return Wide(self.cut(x.limbs, self.radix, count, fact.bits), x.offset >> count)

    def word(self, x: Wide) -> Value:
        """The low 64 bits."""
        total = self.w.constant(x.offset)
        for index, limb in enumerate(x.limbs[: self.count(64)]):
            total = self.w.add(total, self.w.shl(limb, self.radix * index))
        return total

    def is_negative(self, x: Wide, fact: Fact) -> Value:
        """0 or 1."""
        bits = fact.join(between(-1, 0)).bits
        return bits_of(self.w, self.low(x, bits), self.radix, bits - 1, 1)

    def is_zero(self, x: Wide, fact: Fact) -> Value:
        any_bit = self.w.zero
        for limb in self.low(x, fact.bits):
            any_bit = self.w.bitwise(op.OR, any_bit, limb)
        return self.w.low(self.w.equal(any_bit, self.w.zero), 1)

    def select(self, mask: Value, x: Wide, y: Wide) -> Wide:
        base = min(x.offset, y.offset) if x.limbs and y.limbs else min(x.offset, y.offset, 0)
        xs, ys = (self.absorbed(Wide(each.limbs, each.offset - base)) for each in (x, y))
        pairs = zip_longest(xs, ys, fillvalue=self.w.zero)
        return Wide([self.w.select(mask, *pair) for pair in pairs], base)
