"""Arithmetic on numbers that are lists of limbs, least significant first.

A limb is an unsigned value of `bits` bits, and every operation on limbs wraps to that. A negative
number is in two's complement. The compiler's limbs have 64 bits; the tests prove narrower ones.
"""

from __future__ import annotations

import itertools
from typing import TypeAlias

from ctpy.ir import op
from ctpy.ir.attributes import Attribute
from ctpy.ir.builder import Operand, operand
from ctpy.ir.facts import BOOLEAN, Fact, between
from ctpy.ir.nodes import Block, Value, constant
from ctpy.ir.op import Op

Limbs: TypeAlias = list[Value]

ZERO = constant(0)


def _is_zero(limb: Value) -> bool:
    return limb.attribute == 0 and limb.code is op.CONST


class Arithmetic:
    """Appends to `block` the operations that stand for `whole`."""

    def __init__(self, block: Block, whole: Value, bits: int) -> None:
        self.block, self.whole, self.bits = block, whole, bits
        self.ones = (1 << bits) - 1
        self.unsigned = between(0, self.ones)

    def emit(
        self, code: Op, *operands: Operand, attribute: Attribute = None, fact: Fact | None = None
    ) -> Value:
        values, whole = tuple(map(operand, operands)), self.whole
        result = Value(code, values, attribute, fact or self.unsigned, None, whole.position)
        result.used, result.whole, result.secret = self.bits, whole, whole.secret
        self.block.append(result)
        return result

    def constant(self, value: int, count: int) -> Limbs:
        return [constant(value >> self.bits * index & self.ones) for index in range(count)]

    def binary(self, code: Op, a: Value, b: Operand) -> Value:
        b = operand(b)
        if code.commutes and a.constant is not None:
            a, b = b, a
        if _is_zero(b):
            return ZERO if code in (op.AND, op.MUL) else a
        neutral = (code, b.constant) in ((op.AND, self.ones), (op.MUL, 1))
        if neutral or (_is_zero(a) and code in (op.SHL, op.SHR)):
            return a
        return self.emit(code, a, b)

    # Signs

    def signed(self, limb: Value) -> Value:
        """The same bits, read as a signed number. That is not a limb."""
        half = 1 << self.bits - 1
        if limb.constant is not None:
            return constant((limb.constant ^ half) - half)
        return self.emit(op.SIGNED, limb, attribute=self.bits, fact=between(-half, half - 1))

    def shift_signed(self, limb: Value, count: Operand) -> Value:
        if operand(count).constant == 0 or _is_zero(limb):
            return limb
        return self.emit(op.SHR, self.signed(limb), count)

    def resize(self, limbs: Limbs, count: int, signed: bool) -> Limbs:
        if count <= len(limbs):
            return limbs[:count]
        above = self.shift_signed(limbs[-1], self.bits - 1) if signed else ZERO
        return limbs + [above] * (count - len(limbs))

    # Sums

    def add(self, a: Limbs, b: Limbs, carry: Value = ZERO) -> Limbs:
        total = []
        for x, y in zip(a, b, strict=True):
            if _is_zero(carry) and (_is_zero(x) or _is_zero(y)):
                total.append(x if _is_zero(y) else y)
            elif _is_zero(x) and _is_zero(y):
                total.append(self.emit(op.COPY, carry))
                carry = ZERO
            else:
                total.append(self.emit(op.LIMB_ADD, x, y, carry, attribute=self.bits))
                carry = self.emit(op.LIMB_CARRY, x, y, carry, attribute=self.bits, fact=BOOLEAN)
        return total

    def subtract(self, a: Limbs, b: Limbs, borrow: Value = ZERO) -> tuple[Limbs, Value]:
        """The difference, and the borrow out of its last limb."""
        total = []
        for x, y in zip(a, b, strict=True):
            if _is_zero(borrow) and _is_zero(y):
                total.append(x)
            else:
                total.append(self.emit(op.LIMB_SUB, x, y, borrow, attribute=self.bits))
                borrow = self.emit(op.LIMB_BORROW, x, y, borrow, attribute=self.bits, fact=BOOLEAN)
        return total, borrow

    # Comparisons

    def is_less(self, a: Limbs, b: Limbs, signed: bool) -> Value:
        if signed:
            a, b = ([*x[:-1], self.binary(op.XOR, x[-1], 1 << self.bits - 1)] for x in (a, b))
        return self.subtract(a, b)[1]

    def differing_bits(self, a: Limbs, b: Limbs) -> Value:
        """A limb that is zero just if the numbers are equal."""
        found = ZERO
        for x, y in zip(a, b, strict=True):
            found = self.binary(op.OR, found, self.binary(op.XOR, x, y))
        return found

    # Products

    def product(self, a: Value, b: Value) -> Limbs:
        """Both halves, of two limbs or of two that are `signed`."""
        unsigned = min(a.fact.lo, b.fact.lo) >= 0
        if _is_zero(a) or _is_zero(b) or (unsigned and 1 in (a.constant, b.constant)):
            return [self.binary(op.MUL, a, b), ZERO]
        return [self.emit(code, a, b, attribute=self.bits) for code in (op.LIMB_LOW, op.LIMB_HIGH)]

    def multiply(self, a: Limbs, b: Limbs, count: int) -> Limbs:
        """The low `count` limbs of the product. Neither has more than that."""
        total = [ZERO] * count
        shorter, longer = sorted((a, b), key=len)
        for index, limb in enumerate(shorter):
            self._accumulate(total, index, self.row(longer, limb, count - index))
        return total

    def multiply_signed(self, a: Limbs, b: Limbs, count: int) -> Limbs:
        """The same, where `b` is signed and has fewer than `count` limbs."""
        total, negative = self.multiply(a, b, count), self.shift_signed(b[-1], self.bits - 1)
        above = self.resize(a, count - len(b), signed=False)
        excess = [self.binary(op.AND, limb, negative) for limb in above]
        return total[: len(b)] + self.subtract(total[len(b) :], excess)[0]

    def square(self, a: Limbs, count: int) -> Limbs:
        """Each product of two different limbs is computed once, and doubled."""
        if len(a) < 3 or count < 2 * len(a) - 1:
            return self.multiply(a, a, count)
        total = [ZERO] * count
        for index, limb in enumerate(a[:-1]):
            at = 2 * index + 1
            self._accumulate(total, at, self.row(a[index + 1 :], limb, count - at))
        doubled = self.add(total, total)
        squares = [half for limb in a for half in self.product(limb, limb)]
        return self.add(doubled, self.resize(squares, count, signed=False))

    def row(self, a: Limbs, limb: Value, count: int, addend: Value = ZERO) -> Limbs:
        """`a * limb + addend`, in at most `count` limbs."""
        lows, highs = [], [addend]
        for index, each in enumerate(a[:count]):
            if index + 1 == count:
                lows.append(self.binary(op.MUL, each, limb))
            else:
                low, high = self.product(limb, each)
                lows.append(low)
                highs.append(high)
        return self.add([*lows, ZERO][: len(highs)], highs)

    def _accumulate(self, total: Limbs, at: int, row: Limbs) -> None:
        """Rows come in order, so the sum never carries out of the newest."""
        total[at : at + len(row)] = self.add(total[at : at + len(row)], row)

    # Shifts. A count is any constant, or else is less than `bits`.

    def shift_left(self, a: Limbs, count: Value) -> Limbs:
        whole, rest = self._split(count)
        limbs = ([ZERO] * min(whole, len(a)) + a)[: len(a)]
        first = self.binary(op.SHL, limbs[0], rest)
        pairs = itertools.pairwise(limbs)
        return [first, *(self._funnel(op.LIMB_SHL, high, low, rest) for low, high in pairs)]

    def shift_right(self, a: Limbs, count: Value, signed: bool, most: int) -> Limbs:
        """At most the low `most` limbs of the result."""
        whole, rest = self._split(count)
        limbs = a[whole:] or self.resize(a, len(a) + 1, signed)[-1:]
        pairs = itertools.islice(itertools.pairwise(limbs), most)
        result = [self._funnel(op.LIMB_SHR, high, low, rest) for low, high in pairs]
        if len(result) < most:
            top = limbs[-1]
            result.append(
                self.shift_signed(top, rest) if signed else self.binary(op.SHR, top, rest)
            )
        return result

    def _split(self, count: Value) -> tuple[int, Value]:
        """A count as whole limbs, and the rest."""
        if count.constant is None:
            return 0, self.emit(op.AND, count, self.bits - 1, fact=between(0, self.bits - 1))
        whole, rest = divmod(max(count.constant, 0), self.bits)
        return whole, constant(rest)

    def _funnel(self, code: Op, high: Value, low: Value, count: Value) -> Value:
        if count.constant == 0:
            return high if code is op.LIMB_SHL else low
        if count.constant is not None and (_is_zero(high) or _is_zero(low)):
            left = count.constant if code is op.LIMB_SHL else self.bits - count.constant
            if _is_zero(low):
                return self.binary(op.SHL, high, left)
            return self.binary(op.SHR, low, self.bits - left)
        return self.emit(code, high, low, count, attribute=self.bits)
