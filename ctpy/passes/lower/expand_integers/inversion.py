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

_HALF = 30  # steps, after which a row of the matrix still fits the halves of a word
_BATCH = 2 * _HALF
_UNROLLED = 10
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

    def steps(_: Value, *state: Value) -> list[Value]:
        for _step in range(_UNROLLED):
            state = _divstep(b, *state)
        return list(state)

    def half(_: Value, zeta: Value, f: Value, g: Value, *entries: Value) -> list[Value]:
        starts = [zeta, f, g, constant(1), constant(1 << 32)]
        zeta, f, g, *packed = b.repeat(_HALF // _UNROLLED, steps, starts, [_WORD] * 5)
        columns = entries[0::2], entries[1::2]
        rows = [_unpacked(b, word) for word in packed]
        return [zeta, f, g, *(_word(b, row.times(b, *each)) for row in rows for each in columns)]

    identity = map(constant, (1, 0, 0, 1))
    zeta, _, _, u, v, q, r = b.repeat(2, half, [zeta, f, g, *identity], [_WORD] * 7)
    return zeta, [_Row(u, v), _Row(q, r)]


def _unpacked(b: Builder, word: Value) -> _Row:
    left = b.apply(op.SIGNED, word, attribute=32)
    return _Row(left, b.apply(op.SHR, _word(b, b.sub(word, left)), 32))


def _divstep(
    b: Builder, zeta: Value, f: Value, g: Value, top: Value, bottom: Value
) -> tuple[Value, ...]:
    """`top` and `bottom` are the matrix's rows, each in one word."""
    negative, odd = b.apply(op.SHR, zeta, 63), b.apply(op.SIGNED, g, attribute=1)
    exchange = b.apply(op.AND, negative, odd)

    def added(total: Value, term: Value) -> Value:
        signed_term = b.sub(b.apply(op.XOR, term, negative), negative)
        return _word(b, b.add(total, b.apply(op.AND, signed_term, odd)))

    f, g = b.select_bits(exchange, g, f), b.apply(op.SHR, added(g, f), 1)
    bottom = added(bottom, top)
    top = b.apply(op.SHL, b.add(top, b.apply(op.AND, bottom, exchange)), 1)
    return _word(b, b.sub(b.apply(op.XOR, zeta, exchange), 1)), f, g, _word(b, top), bottom
