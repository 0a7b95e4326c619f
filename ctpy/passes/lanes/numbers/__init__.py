"""Exact integers in lanes: the operations of the IR, done for many values at once.

A value of which at most 64 bits matter is one vector of words, and any other is `Wide`. Either is
right in the low bits that are used. A wide one that matters only modulo a constant that `folds` is
merely congruent to the true value.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from ctpy.abi.targets import Target
from ctpy.analysis.congruences import find_moduli
from ctpy.analysis.widths import used_bits
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.facts import INFINITY, Fact, between
from ctpy.ir.nodes import Function, Value
from ctpy.ir.op import Op
from ctpy.ir.transfer import transfer
from ctpy.passes.lanes.numbers.folding import Folding, folds
from ctpy.passes.lanes.numbers.limbs import Limbs, Wide, bits_of
from ctpy.passes.lanes.numbers.multiplier import EVERY_COLUMN, Multiplier, radix_for
from ctpy.passes.lanes.numbers.words import WORD_BITS, Words, word_bits

Number: TypeAlias = Value | Wide

_PRODUCTS = (op.MUL, op.SQUARE, op.UPPER_PRODUCT)
_SHIFTABLE = 32  # the bits of the narrowest word that can be shifted by a count of its own


class Shape(NamedTuple):
    """How many lanes run together, and the bits of the narrowest word that is used."""

    lanes: int
    bits: int


class Needs(NamedTuple):
    """How much of each value matters."""

    used: Mapping[Value, int]
    moduli: Mapping[Value, int]

    @classmethod
    def of(cls, function: Function) -> Needs:
        def is_exact(thing: Value | Buffer) -> bool:
            return isinstance(thing, Buffer) or thing.fact.bits <= 64

        moduli = {
            value: modulus
            for value, modulus in find_moduli(function, is_exact).items()
            if isinstance(value, Value) and isinstance(modulus, int) and folds(modulus)
        }
        return cls(used_bits(function, by_range=False), moduli)

    def bits(self, value: Value) -> int:
        return min(self.used.get(value, INFINITY), value.fact.bits)


def choose_radix(function: Function, target: Target, needs: Needs) -> int:
    """The bits of a limb. Only a function with wide products depends on IFMA."""
    products = [each for each in needs.used if each.code in _PRODUCTS and needs.bits(each) > 64]
    if products and target.name == "avx512":
        function.features.add("avx512ifma")
    shorter = (min(map(needs.bits, each.arguments)) for each in products)
    return radix_for(max(shorter, default=0), bool(products) and "avx512ifma" in target.extras)


def is_short_product(value: Value) -> bool:
    """Whether words of 16 bits can give its upper half."""
    return value.code is op.MUL and all(x.fact.within(0, 0xFFFF) for x in value.arguments)


class Numbers:
    """A scalar that has not been put in `held` is the same in every lane."""

    def __init__(self, b: Builder, shape: Shape, needs: Needs, radix: int) -> None:
        self.b, self.shape, self.needs = b, shape, needs
        self._words = {bits: Words(b, bits, shape.lanes) for bits in WORD_BITS}
        self.limbs = Limbs(self._words[64], radix)
        self.multiplier = Multiplier(self.limbs)
        self.held: dict[Value, Number] = {}

    def words(self, bits: int) -> Words:
        """The narrowest that hold so many bits."""
        return self._words[word_bits(max(bits, self.shape.bits))]

    def _is_wide(self, value: Value) -> bool:
        return self.needs.bits(value) > 64

    def _used(self, value: Value) -> int:
        return self.needs.used.get(value, INFINITY)

    def _folding(self, value: Value) -> Folding | None:
        modulus = self.needs.moduli.get(value)
        return Folding(self.multiplier, modulus) if modulus else None

    # Operands

    def word(self, value: Value, w: Words) -> Value:
        """The low bits, in two's complement."""
        number = self.held.get(value)
        if number is None:
            return w.spread(value)
        if isinstance(number, Wide):
            return w.convert(self.limbs.word(number))
        return w.convert(number, signed=value.fact.lo < 0)

    def wide(self, value: Value) -> Wide:
        number, b, limbs = self.held.get(value), self.b, self.limbs
        if isinstance(number, Wide):
            return number
        if value.constant is not None:
            return Wide((), value.constant)
        bits, w = self.needs.bits(value), limbs.w
        if number:
            pieces = limbs.cut([w.convert(number)], 64, 0, bits)
        else:
            spans = ((at, min(limbs.radix, bits - at)) for at in range(0, bits, limbs.radix))
            pieces = [w.low(w.spread(b.low(b.apply(op.SHR, value, at), n)), n) for at, n in spans]
        is_signed = value.fact.lo < 0 and self._used(value) > bits
        return limbs.signed(pieces, bits) if is_signed else Wide(pieces)

    def _range(self, value: Value) -> Fact:
        """Of `wide(value)`, which keeps to the value's own only if all of it is right."""
        own = self.limbs.range_of(self.wide(value))
        if self._used(value) is not INFINITY or value in self.needs.moduli:
            return own
        both = own.meet(value.fact)
        return both if both.lo <= both.hi else own

    def mask(self, condition: Value, w: Words) -> Value:
        return w.mask_of(self.word(condition, w))

    # Memory holds a number as words of `shape.bits`, the lowest first.

    def from_memory(self, load: Value, pieces: Sequence[Value]) -> None:
        _, size, signed = load.access
        bits = min(8 * size, self._used(load))
        w = self.words(min(self.needs.bits(load), 64))
        pieces = [w.convert(piece) for piece in pieces]
        if self._is_wide(load):
            limbs = self.limbs.cut(pieces, self.shape.bits, 0, bits)
            is_signed = signed and bits == 8 * size
            self.held[load] = self.limbs.signed(limbs, bits) if is_signed else Wide(limbs)
        else:
            word = bits_of(w, pieces, self.shape.bits, 0, min(8 * size, w.bits))
            self.held[load] = w.extend_sign(word, 8 * size) if signed else word

    def to_memory(self, value: Value, size: int) -> list[Value]:
        """Past `size` bytes, the last word holds anything."""
        unit = self.shape.bits
        if size <= 8:
            w = self.words(8 * size)
            pieces, piece_bits = [self.word(value, w)], w.bits
        else:
            w = self.limbs.w
            pieces, piece_bits = self.limbs.low(self.wide(value), 8 * size), self.limbs.radix
        words = (bits_of(w, pieces, piece_bits, at, w.bits) for at in range(0, 8 * size, unit))
        return [self.words(unit).convert(word) for word in words]

    # A phi or a variable has one form, whatever flows into it.

    def phis_for(self, phi: Value) -> list[Value]:
        """The vectors that stand for it."""
        if not self._is_wide(phi):
            type = self.words(self.needs.bits(phi)).type
            facts = [between(0, type.lane.hi)]
        else:
            bits, radix, type = self._form(phi).bits, self.limbs.radix, self.limbs.w.type
            facts = [between(0, (1 << min(radix, bits - at)) - 1) for at in range(0, bits, radix)]
        return [self.b.phi(fact, type, secret=True) for fact in facts]

    def arrive(self, value: Value, phi: Value, vectors: Sequence[Value]) -> None:
        """Let `value` be what these vectors hold, in the form of `phi`."""
        self.held[value] = Wide(vectors, self._form(phi).lo) if self._is_wide(phi) else vectors[0]

    def passed(self, phi: Value, value: Value) -> list[Value]:
        """What flows into `phis_for(phi)`."""
        if not self._is_wide(phi):
            return [self.word(value, self.words(self.needs.bits(phi)))]
        x, form = self.wide(value), self._form(phi)
        if folding := self._folding(phi):
            x = Wide(folding.loose(x))
        return list(self.limbs.strict(x, form).limbs)

    def _form(self, phi: Value) -> Fact:
        """All that a wide phi's limbs can hold."""
        folding = self._folding(phi)
        bits = folding.loose_bits if folding else self.needs.bits(phi)
        base = -1 << bits - 1 if phi.fact.lo < 0 and not folding else 0
        return between(base, base + (1 << bits) - 1)

    # Operations

    def define(self, each: Value) -> None:
        """For a pure operation, once `simplify_for_lanes` has been over it."""
        if each.code in _ANY_WIDTH:
            result = _ANY_WIDTH[each.code](self, each, *each.arguments)
        elif self._is_wide(each):
            result = _ON_LIMBS[each.code](self, each, *each.arguments)
        else:
            w = self.words(self.needs.bits(each))
            result = _ON_WORDS[each.code](self, each, w, *each.arguments)
        if not self._is_wide(each):
            word = self.limbs.word(result) if isinstance(result, Wide) else result
            result = self.words(self.needs.bits(each)).convert(word)
        elif (used := self._used(each)) is not INFINITY:
            assert isinstance(result, Wide)
            result = Wide(result.limbs[: self.limbs.count(used)], result.offset)
        self.held[each] = result

    def _copy_word(self, each: Value, w: Words, a: Value) -> Value:
        return self.word(a, w)

    def _lanewise(self, each: Value, w: Words, *operands: Value) -> Value:
        a, c = self.word(operands[0], w), self.word(operands[-1], w)
        if each.code in (op.AND, op.OR, op.XOR):
            return w.bitwise(each.code, a, c)
        return w.add(a, c) if each.code is op.ADD else w.sub(a, c)

    def _multiply_words(self, each: Value, w: Words, *operands: Value) -> Value:
        def factor(value: Value) -> Value:
            word = self.word(value, w)
            is_short = w.bits == 64 and value.fact.within(0, (1 << 32) - 1)
            return w.low(word, 32) if is_short else word

        return w.mul(factor(operands[0]), factor(operands[-1]))

    def _shl_word(self, each: Value, w: Words, a: Value, count: Value) -> Value:
        if count.constant is not None:
            return w.shl(self.word(a, w), max(count.constant, 0))
        w = self.words(max(w.bits, count.fact.hi + 1, _SHIFTABLE))
        return w.shl(self.word(a, w), self.word(count, w))

    def _signed(self, each: Value, w: Words, a: Value) -> Value:
        return w.extend_sign(self.word(a, w), each.number)

    def _select_word(self, each: Value, w: Words, condition: Value, a: Value, c: Value) -> Value:
        return w.select(self.mask(condition, w), self.word(a, w), self.word(c, w))

    def _swap_bytes(self, each: Value, a: Value) -> Value:
        w = self.words(each.number)
        return w.shr(w.swap_bytes(self.word(a, w)), w.bits - each.number)

    def _shr(self, each: Value, a: Value, count: Value) -> Number:
        if count.constant is None:
            w = self.words(max(a.fact.bits, count.fact.hi + 1, _SHIFTABLE))
            by: int | Value = self.word(count, w)
        else:
            by = max(count.constant, 0)
            if by >= 16 >= self.shape.bits and is_short_product(a):
                w = self.words(16)
                return w.shr(w.mul_high(*(self.word(x, w) for x in a.arguments)), by - 16)
            bits = min(self._used(each) + by, a.fact.bits)
            if bits > 64:
                return self.limbs.shr(self.wide(a), self._range(a), by)
            w = self.words(bits)
        return (w.shr_signed if a.fact.lo < 0 else w.shr)(self.word(a, w), by)

    def _compare(self, each: Value, a: Value, c: Value) -> Value:
        both, limbs = a.fact.join(c.fact), self.limbs
        if both.bits > 64:
            gap = limbs.add(self.wide(a), limbs.negate(self.wide(c)))
            fact = transfer(op.SUB, None, [self._range(a), self._range(c)])
            assert fact
            return limbs.is_zero(gap, fact) if each.code is op.EQ else limbs.is_negative(gap, fact)
        w = self.words(both.bits)
        x, y, signed = self.word(a, w), self.word(c, w), both.hi < 1 << w.bits - 1
        return w.low(w.equal(x, y) if each.code is op.EQ else w.less(x, y, signed), 1)

    def _remainder(self, each: Value, a: Value, modulus: Value) -> Wide:
        folding, x = Folding(self.multiplier, modulus.number), self.wide(a)
        x = folding.divided(x, each.number) if each.code is op.MONTGOMERY else x
        is_final = self.needs.moduli.get(each) != modulus.number
        return folding.canonical(x) if is_final else folding.short(x)

    def _upper_product(self, each: Value, a: Value, c: Value) -> Wide:
        """The columns that are left out take off less than the operation allows."""
        limbs, dropped = self.limbs, 64 * each.number
        xs, ys = (limbs.low(self.wide(x), x.fact.bits) for x in (a, c))
        first = (dropped - 1) // limbs.radix + 1
        columns = limbs.carried(self.multiplier.product(xs, ys, EVERY_COLUMN[first:]))
        return Wide(limbs.cut(columns, limbs.radix, dropped, a.fact.bits + c.fact.bits))

    def _copy_wide(self, each: Value, a: Value) -> Wide:
        return self.wide(a)

    def _sum(self, each: Value, a: Value, c: Value) -> Wide:
        y = self.wide(c)
        return self.limbs.add(self.wide(a), self.limbs.negate(y) if each.code is op.SUB else y)

    def _shl_wide(self, each: Value, a: Value, count: Value) -> Wide:
        return self.limbs.shl(self.wide(a), min(max(count.number, 0), self._used(each)))

    def _select_wide(self, each: Value, condition: Value, a: Value, c: Value) -> Wide:
        x, y = self.wide(a), self.wide(c)
        if folding := self._folding(each):
            x, y = (Wide(folding.natural(folding.short(option))) for option in (x, y))
        return self.limbs.select(self.mask(condition, self.limbs.w), x, y)

    def _bitwise(self, each: Value, a: Value, c: Value) -> Wide:
        limbs, bits = self.limbs, self.needs.bits(each)
        if each.code is not op.AND and not a.fact.mask & c.fact.mask:
            return self._sum(each, a, c)
        pairs = zip(limbs.low(self.wide(a), bits), limbs.low(self.wide(c), bits), strict=True)
        result = [limbs.w.bitwise(each.code, *pair) for pair in pairs]
        is_signed = each.fact.lo < 0 and self._used(each) > bits
        return limbs.signed(result, bits) if is_signed else Wide(result)

    def _multiply_wide(self, each: Value, *operands: Value) -> Wide:
        """With offsets, (X + m) * (Y + n) is X * Y + m * Y + n * X + m * n."""
        limbs, used = self.limbs, self._used(each)
        x, y = (self._factor(value, each) for value in (operands[0], operands[-1]))
        columns = EVERY_COLUMN if used is INFINITY else range(limbs.count(used))
        total = Wide(self.multiplier.product(x.limbs, y.limbs, columns), x.offset * y.offset)
        for scaled, times in ((x.limbs, y.offset), (y.limbs, x.offset)):
            if abs(times).bit_count() == 1:
                part = limbs.shl(Wide(scaled), abs(times).bit_length() - 1)
            else:
                part = Wide(self.multiplier.product(scaled, limbs.of_constant(abs(times)), columns))
            total = limbs.add(total, limbs.negate(part) if times < 0 else part)
        return total

    def _factor(self, value: Value, product: Value) -> Wide:
        """An operand, with no offset but a constant's own or a power of two."""
        x, limbs, fact = self.wide(value), self.limbs, self._range(value)
        if not x.limbs:
            return x
        if folding := self._folding(product):
            return Wide(folding.natural(folding.short(x)))
        if fact.bits >= (used := self._used(product)):
            return Wide(limbs.low(x, used))
        is_tight = limbs.count(limbs.range_of(x).bits) == limbs.count(fact.bits)
        return Wide(limbs.absorbed(x)) if x.offset >= 0 and is_tight else limbs.strict(x, fact)


_ANY_WIDTH: dict[Op, Callable[..., Number]] = {
    op.SHR: Numbers._shr,
    op.LT: Numbers._compare,
    op.EQ: Numbers._compare,
    op.BSWAP: Numbers._swap_bytes,
    op.MOD: Numbers._remainder,
    op.REDUCE: Numbers._remainder,
    op.MONTGOMERY: Numbers._remainder,
    op.UPPER_PRODUCT: Numbers._upper_product,
}
_ON_WORDS: dict[Op, Callable[..., Number]] = {
    **dict.fromkeys((op.COPY, op.CLASSIFY), Numbers._copy_word),
    **dict.fromkeys((op.ADD, op.SUB, op.AND, op.OR, op.XOR), Numbers._lanewise),
    **dict.fromkeys((op.MUL, op.SQUARE), Numbers._multiply_words),
    op.SHL: Numbers._shl_word,
    op.SIGNED: Numbers._signed,
    op.SELECT: Numbers._select_word,
}
_ON_LIMBS: dict[Op, Callable[..., Number]] = {
    **dict.fromkeys((op.COPY, op.CLASSIFY), Numbers._copy_wide),
    **dict.fromkeys((op.ADD, op.SUB), Numbers._sum),
    **dict.fromkeys((op.AND, op.OR, op.XOR), Numbers._bitwise),
    **dict.fromkeys((op.MUL, op.SQUARE), Numbers._multiply_wide),
    op.SHL: Numbers._shl_wide,
    op.SELECT: Numbers._select_wide,
}
