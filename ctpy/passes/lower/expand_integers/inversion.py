"""Inverses modulo an odd number, by the divsteps of Bernstein and Yang.

From (f, g) = (modulus, a), each divstep halves g, having added or subtracted f if it is odd, and
may exchange the two. In the end g is 0 and f is their greatest common divisor, up to its sign. A
batch of steps depends only on the low limbs, and gives a matrix that is then applied to the whole
of (f, g), and to a pair (d, e) that keeps a * (d, e) congruent to (f, g).
"""

from __future__ import annotations

from typing import NamedTuple

from ctpy.ir import op
from ctpy.ir.builder import Builder, Operand, integer_fact
from ctpy.ir.facts import Fact, between
from ctpy.ir.nodes import Value, constant

_STEPS = 20  # after which f and its row of the matrix still fit one word together
_ROUNDS = 3  # of those, after which the low words of f and g are used up
_BATCH = _ROUNDS * _STEPS
_ENTRY = _STEPS + 2  # bits
_WORD = integer_fact(8, signed=True)


class _Row(NamedTuple):
    """Of a matrix. After n steps, its entries' magnitudes add up to at most 2**n."""

    left: Value
    right: Value

    def times(self, b: Builder, x: Value, y: Value) -> Value:
        return b.add(b.mul(x, self.left), b.mul(y, self.right))


def steps_for(bits: int) -> int:
    """Enough for any 0 <= g <= f <= 2**bits, with δ starting at 1/2.

    HOL Light's library proves this bound, as DIVSTEP_ENDTOEND_BITS_SIMPLE.
    """
    return -(-(9437 * bits + 1) // 4096)


def inverse(b: Builder, a: Value, modulus: Value) -> Value:
    """For an odd modulus and 0 <= a < modulus. It is 0 if `a` has none."""
    bits = max(modulus.fact.bits, 2)
    modulus = b.apply(op.OR, b.low(modulus, bits), 1)
    clearing = b.low(b.sub(0, _inverse_modulo_power_of_two(b, modulus)), _BATCH)
    fact = between(-1 << bits, (1 << bits) - 1)

    def halved_modulo(row: _Row, d: Value, e: Value) -> Value:
        """From magnitudes below the modulus, to one between -2 and 1 times that."""
        total = row.times(b, d, e)
        times = b.sub(b.low(b.mul(b.low(total, _BATCH), clearing), _BATCH), 1 << _BATCH)
        return b.apply(op.SHR, b.add(total, b.mul(modulus, times)), _BATCH)

    def lifted(x: Value) -> Value:
        return b.add(x, b.select(b.lt(x, 0), modulus, 0))

    def batch(_: Value, zeta: Value, f: Value, g: Value, d: Value, e: Value) -> list[Value]:
        zeta, rows = _matrix(b, zeta, _word(b, f), _word(b, g))
        pair = [_forced(b, b.apply(op.SHR, row.times(b, f, g), _BATCH), fact) for row in rows]
        factors = [_forced(b, lifted(halved_modulo(row, d, e)), fact) for row in rows]
        return [zeta, *pair, *factors]

    starts = [constant(-1), modulus, b.low(a, bits), constant(0), constant(1)]
    batches = -(-steps_for(bits) // _BATCH)
    _, f, _, d, _ = b.repeat(batches, batch, starts, [_WORD, *[fact] * 4])
    found = b.low(lifted(b.select(b.lt(f, 0), b.sub(0, d), d)), bits)
    return b.select(b.all(b.eq(b.apply(op.ABS, f), 1), b.lt(found, modulus)), found, 0)


def _word(b: Builder, value: Operand) -> Value:
    return b.apply(op.SIGNED, value, attribute=64)


def _forced(b: Builder, value: Value, fact: Fact) -> Value:
    """`value`, which fits the signed `fact` whenever the operands are as they should be."""
    return b.apply(op.SIGNED, value, attribute=fact.bits)


def _inverse_modulo_power_of_two(b: Builder, odd: Value) -> Value:
    """Modulo 2**64, by Newton's method. An odd number is its own inverse modulo 8."""
    found = odd = b.low(odd, 64)
    for _ in range(5):
        found = b.low(b.mul(found, b.sub(2, b.mul(found, odd))), 64)
    return found


def _matrix(b: Builder, zeta: Value, f: Value, g: Value) -> tuple[Value, list[_Row]]:
    """A batch, from the low words of f and g. ζ is -δ - 1/2."""

    def extend(_: Value, zeta: Value, f: Value, g: Value, *entries: Value) -> list[Value]:
        zeta, rows = _short_matrix(b, zeta, f, g)
        pair = [b.apply(op.SHR, _word(b, row.times(b, f, g)), _STEPS) for row in rows]
        columns = entries[0::2], entries[1::2]
        return [zeta, *pair, *(_word(b, row.times(b, *each)) for row in rows for each in columns)]

    identity = map(constant, (1, 0, 0, 1))
    zeta, _, _, *entries = b.repeat(_ROUNDS, extend, [zeta, f, g, *identity], [_WORD] * 7)
    u, v, q, r = (b.narrow(each, between(-1 << _BATCH, 1 << _BATCH)) for each in entries)
    return zeta, [_Row(u, v), _Row(q, r)]


def _short_matrix(b: Builder, zeta: Value, f: Value, g: Value) -> tuple[Value, list[_Row]]:
    """The steps work on words that have the low bits of f or g, and above those its row.

    The rows start as 2**_STEPS times the identity's, so they halve exactly. A sum of the two words
    could reach 2**63 only if both rows had nothing on the left, and the matrix is never singular.
    """
    one = 1 << 2 * _STEPS
    f = b.add(b.apply(op.SIGNED, f, attribute=_STEPS), one)
    g = b.add(b.apply(op.SIGNED, g, attribute=_STEPS), one << _ENTRY)
    odd = _mask_of_bit(b, g, 0)
    for _ in range(_STEPS):
        zeta, f, twice_g = _divstep(b, zeta, f, g, odd)
        # The next step waits for the parity, so that does not wait for the halving.
        g, odd = b.apply(op.SHR, twice_g, 1), _mask_of_bit(b, twice_g, 1)
    rows = [_Row(*_fields(b, _fields(b, word, _STEPS)[1], _ENTRY)) for word in (f, g)]
    return zeta, rows


def _fields(b: Builder, word: Value, bits: int) -> tuple[Value, Value]:
    """Two signed numbers, of which the first has the low bits."""
    low = b.apply(op.SIGNED, word, attribute=bits)
    return low, b.apply(op.SHR, _word(b, b.sub(word, low)), bits)


def _mask_of_bit(b: Builder, word: Value, bit: int) -> Value:
    # The masks get a word's range, or they would be made in 32 bits and then extended.
    return b.pure(op.SHR, _word(b, b.apply(op.SHL, word, 63 - bit)), 63, fact=_WORD)


def _divstep(b: Builder, zeta: Value, f: Value, g: Value, odd: Value) -> tuple[Value, Value, Value]:
    """All but the halving of g. `odd` is all ones if g is odd, and otherwise zero."""
    negative = b.pure(op.SHR, zeta, 63, fact=_WORD)
    exchange = b.apply(op.AND, negative, odd)
    flipped = b.apply(op.AND, b.apply(op.XOR, f, negative), odd)  # f, -f - 1 or 0
    g = _word(b, b.add(b.sub(g, exchange), flipped))
    f = _word(b, b.add(f, b.apply(op.AND, g, exchange)))
    return _word(b, b.sub(b.apply(op.XOR, zeta, exchange), 1)), f, g
