"""Vectors of machine words, each with a bound that holds in every lane.

A bound follows only from the operations that made the word, never from a fact of the program. So it
holds too in a lane that runs on rubbish, and the interpreter always asserts it.
"""

from __future__ import annotations

from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, vector_constant
from ctpy.ir.op import Op
from ctpy.language.fixed import i8, i16, i32, i64, u8, u16, u32, u64
from ctpy.language.types import VecType

WORD_BITS = (8, 16, 32, 64)
_UNSIGNED = {8: u8.type, 16: u16.type, 32: u32.type, 64: u64.type}
_SIGNED = {8: i8.type, 16: i16.type, 32: i32.type, 64: i64.type}


def word_bits(bits: int) -> int:
    """Of the narrowest word that holds so many."""
    return next(size for size in WORD_BITS if bits <= size)


def known(word: Value) -> int | None:
    """What is in every lane of a constant."""
    return word.numbers[0] if word.code is op.CONST else None


def most(word: Value) -> int:
    assert word.vector
    if word.code is op.CONST:
        return max(word.numbers)
    return word.fact.hi if word.fact.bounded else word.vector.lane.hi


class Words:
    """Operations on unsigned words of 8, 16, 32 or 64 bits. They wrap."""

    def __init__(self, b: Builder, bits: int, lanes: int) -> None:
        self.b, self.bits, self.ones = b, bits, (1 << bits) - 1
        self.type = VecType(_UNSIGNED[bits], lanes)
        self._signed = VecType(_SIGNED[bits], lanes)
        self.zero = self.constant(0)

    def constant(self, number: int) -> Value:
        return vector_constant(self.type, (number & self.ones,) * self.type.length)

    def spread(self, scalar: Value) -> Value:
        """The low bits of a scalar, in every lane."""
        if scalar.constant is not None:
            return self.constant(scalar.constant)
        return self.b.splat(self.type, scalar)

    def emit(self, code: Op, *operands: Value, bound: int) -> Value:
        if not bound:
            return self.zero
        if code.commutes:  # so that equal ones are found
            operands = tuple(sorted(operands, key=lambda each: -each.serial))
        fact = between(0, min(bound, self.ones))
        return self.b.pure(code, *operands, fact=fact, vector=self.type)

    def _apply(self, code: Op, a: Value, c: Value, bound: int) -> Value:
        m, n = known(a), known(c)
        if m is not None and n is not None:
            assert code.meaning
            return self.constant(code.meaning(m, n))
        if n == 0 and code not in (op.AND, op.MUL):
            return a
        if m == 0 and code in (op.ADD, op.OR, op.XOR):
            return c
        return self.emit(code, a, c, bound=bound)

    def add(self, a: Value, c: Value) -> Value:
        return self._apply(op.ADD, a, c, most(a) + most(c))

    def sub(self, a: Value, c: Value) -> Value:
        stays_positive = (known(a) or 0) >= most(c)
        return self._apply(op.SUB, a, c, most(a) if stays_positive else self.ones)

    def mul(self, a: Value, c: Value) -> Value:
        bound = most(a) * most(c)
        if self.bits == 64 and max(most(a), most(c)) < 1 << 32:
            return self.emit(op.MUL_LOW32, a, c, bound=bound)
        return self._apply(op.MUL, a, c, bound)

    def mul_high(self, a: Value, c: Value) -> Value:
        return self.emit(op.MUL_HIGH, a, c, bound=most(a) * most(c) >> self.bits)

    def bitwise(self, code: Op, a: Value, c: Value) -> Value:
        if code is not op.AND:
            if rotation := self._rotation(a, c) or self._rotation(c, a):
                return rotation
            bound = (1 << max(most(a), most(c)).bit_length()) - 1
            return self._apply(code, a, c, min(bound, most(a) + most(c)))
        for word, other in ((a, c), (c, a)):
            if (mask := known(other)) is not None and not mask & mask + 1 and most(word) <= mask:
                return word
        return self._apply(code, a, c, min(most(a), most(c)))

    def _rotation(self, left: Value, right: Value) -> Value | None:
        """What two shifts make together, if they are the two parts of one word."""
        if left.code is not op.SHL or right.code is not op.SHR or self.bits < 32:
            return None
        (word, up), (other, down) = left.arguments, right.arguments
        if word is not other or (known(up) or 0) + (known(down) or 0) != self.bits:
            return None
        return self.b.pure(op.ROTL, word, up, attribute=self.bits, vector=self.type)

    def low(self, a: Value, bits: int) -> Value:
        return self.bitwise(op.AND, a, self.constant((1 << min(bits, self.bits)) - 1))

    def shl(self, a: Value, count: int | Value) -> Value:
        """A count that is a vector is taken modulo the width, here and below."""
        if isinstance(count, Value):
            count = self._count(count)
            return self._apply(op.SHL, a, count, most(a) << most(count))
        if count >= self.bits:
            return self.zero
        return self._apply(op.SHL, a, self.constant(count), most(a) << count)

    def shr(self, a: Value, count: int | Value) -> Value:
        if isinstance(count, Value):
            return self._apply(op.SHR, a, self._count(count), most(a))
        if count >= self.bits:
            return self.zero
        return self._apply(op.SHR, a, self.constant(count), most(a) >> count)

    def shr_signed(self, a: Value, count: int | Value) -> Value:
        if not isinstance(count, Value):
            count = self.constant(min(count, self.bits - 1))
        shifted = self.b.apply(op.SHR, self.as_signed(a), self.as_signed(self._count(count)))
        return self.b.pure(op.BITCAST, shifted, vector=self.type)

    def _count(self, count: Value) -> Value:
        return self.low(count, self.bits.bit_length() - 1)

    def as_signed(self, a: Value) -> Value:
        if (number := known(a)) is not None and number <= self._signed.lane.hi:
            return self.b.splat(self._signed, number)
        return self.b.pure(op.BITCAST, a, vector=self._signed)

    def extend_sign(self, a: Value, bits: int) -> Value:
        """The low bits, as a signed number."""
        if bits >= self.bits:
            return a
        half = self.constant(1 << bits - 1)
        return self.sub(self.bitwise(op.XOR, self.low(a, bits), half), half)

    def convert(self, word: Value, signed: bool = False) -> Value:
        """A word of any width, cut or extended to this one."""
        assert word.vector
        if word.vector == self.type:
            return word
        if signed and word.vector.size < self.type.size:
            narrower = Words(self.b, 8 * word.vector.lane.size, self.type.length)
            return self.b.pure(op.CONVERT, narrower.as_signed(word), vector=self.type)
        if (number := known(word)) is not None:
            return self.constant(number)
        return self.emit(op.CONVERT, word, bound=most(word))

    def swap_bytes(self, a: Value) -> Value:
        size, raw = self.bits // 8, VecType(u8.type, self.type.size)
        order = tuple(at ^ size - 1 for at in range(raw.length))
        a = self.b.pure(op.BITCAST, a, vector=raw)
        swapped = self.b.pure(op.SHUFFLE, a, a, attribute=order, vector=raw)
        return self.b.pure(op.BITCAST, swapped, vector=self.type)

    # A mask has all of a lane's bits, or none.

    def equal(self, a: Value, c: Value) -> Value:
        return self.b.pure(op.EQ, a, c, vector=self.type)

    def less(self, a: Value, c: Value, signed: bool) -> Value:
        if not signed:
            return self.b.pure(op.LT, a, c, vector=self.type)
        mask = self.b.apply(op.LT, self.as_signed(a), self.as_signed(c))
        return self.b.pure(op.BITCAST, mask, vector=self.type)

    def mask_of(self, condition: Value) -> Value:
        """From a word that is 0 or 1."""
        if condition.code is op.AND and known(condition.arguments[1]) == 1:
            source = condition.arguments[0]
            inner = source.arguments[0] if source.code is op.BITCAST else source
            if inner.code in (op.EQ, op.LT):
                return source
        return self.equal(condition, self.constant(1))

    def select(self, mask: Value, a: Value, c: Value) -> Value:
        if a is c or (known(a) is not None and known(a) == known(c)):
            return a
        change = self.bitwise(op.AND, self.bitwise(op.XOR, a, c), mask)
        if known(c) == 0:
            return change
        return self.emit(op.XOR, c, change, bound=max(most(a), most(c)))
