"""Z3 proves, of the compiler's own code, that facts admit every result and that limbs add up.

The rules run on symbolic integers, down every path. Facts are proved for bounded operands of up to
eight bits, and limb arithmetic for limbs of a few bits. Unbounded facts are sampled.
"""

import itertools
import random

import pytest

from ctpy.analysis.paths import Path
from ctpy.ir import facts, op, transfer
from ctpy.ir.attributes import Bounds
from ctpy.ir.facts import INFINITY, Fact, between
from ctpy.ir.nodes import Value, constant
from ctpy.language import types
from ctpy.passes.lower.split_limbs.limb_arithmetic import Arithmetic
from tests.support import long, symbolic
from tests.support.symbolic import assume, choice, counterexample, implies, integer, require

BITS = 8
ATTRIBUTES = {
    op.SIGNED: 4,
    op.ROTL: 8,
    op.BSWAP: 16,
    op.FIT: Bounds(-3, 5),
    op.CLASSIFY: Bounds(0, 999),
    op.REDUCE: 7,
    op.UPPER_PRODUCT: 0,
    op.MONTGOMERY: 2,
    op.RELEASE: "a note",
}
# What Python's own functions would fork on, or cannot take.
MEANINGS = {
    op.MIN: symbolic.minimum,
    op.MAX: symbolic.maximum,
    op.LT: lambda a, b: a < b,
    op.EQ: lambda a, b: a == b,
    op.SELECT: choice,
    op.BIT_LENGTH: lambda a: a.bit_length(),
    op.BIT_COUNT: lambda a: sum(a >> n & 1 for n in range(BITS)),
    op.BSWAP: lambda bits, a: (a & 255) << 8 | a >> 8 & 255,
    op.FIT: lambda bounds, a: symbolic.minimum(symbolic.maximum(a, bounds.lo), bounds.hi),
    op.GUESS: lambda a, b: a,
    op.CLASSIFY: lambda bounds, a: a,
    op.RELEASE: lambda note, a: a,
    op.REDUCE: lambda most, a, modulus: choice((0 <= a) & (a <= most), a, a % 5),
    op.MONTGOMERY: lambda bits, a, modulus: a + (-a * modulus & 3) * modulus >> bits,
    op.INVERSE: lambda a, modulus: choice((0 <= a) & (a < modulus), a, 0),  # or any such value
}
NARROWER = {op.MUL: 3, op.SQUARE: 4, op.DIV: 4, op.UDIV: 4, op.MOD: 6, op.SHL: 5, op.SHR: 5}
NARROWER |= dict.fromkeys((op.AND, op.OR, op.EQ), 4) | {op.XOR: 3, op.MONTGOMERY: 4}
NARROWER[op.UPPER_PRODUCT] = 3
NARROWER |= dict.fromkeys((op.ADDC, op.SUBB), 4)


@pytest.fixture
def small(monkeypatch):
    """The rules, with a limit on width that Z3 can hold, and a `min` and `max` that do not fork."""
    for module in (facts, transfer):
        monkeypatch.setattr(module, "min", symbolic.minimum, raising=False)
        monkeypatch.setattr(module, "max", symbolic.maximum, raising=False)
        monkeypatch.setattr(module, "_WIDTH", 40)
    monkeypatch.setattr(facts, "_LARGEST", 1 << 40)
    monkeypatch.setattr(facts, "_SMALLEST", -1 << 40)
    monkeypatch.setattr(types, "max", symbolic.maximum, raising=False)
    return monkeypatch


def admits(fact, value):
    return (fact.lo <= value) & (value <= fact.hi) & ((value & ~fact.mask) == 0)


def operand(name, bits, least=None):
    """Any value, and any fact that admits it."""
    half = 1 << bits - 1
    value, lo, hi, mask = (
        integer(f"{name}{part}", -half, half - 1) for part in ("", ".lo", ".hi", ".mask")
    )
    assume(admits(Fact(lo, hi, mask), value) & (lo >= (-half if least is None else least)))
    return value, Fact(lo, hi, mask)


def is_sound(code, rule, patch):
    """`between` has a proof of its own, so here it stands for any fact that the proof allows.

    A rule that only chains others is given the plain parts: each link holds for any operand facts.
    """

    def claim():
        bits, attribute = NARROWER.get(code, BITS), [ATTRIBUTES[code]] if code in ATTRIBUTES else []
        least = 0 if code in (op.BIT_LENGTH, op.BIT_COUNT) else None
        values, known = zip(*(operand("abc"[n], bits, least) for n in range(len(code.operands))))
        if code in (op.DIV, op.UDIV, op.MOD):
            assume(values[1] != 0)
        elif code in (op.SHL, op.SHR, op.ROTL):
            assume((values[1] >= 0) & (known[1].hi < 4))
        elif code is op.MONTGOMERY:
            assume(values[1] > 0)
        elif code is op.SELECT:
            assume(admits(facts.BOOLEAN, values[0]))
        meaning = MEANINGS.get(code, code.meaning)
        result, numbers = meaning(*attribute, *values), itertools.count()

        def any_between(lo, hi, mask=-1):
            made = Fact(*(integer(f"between{next(numbers)}", -999, 999) for _ in range(3)))
            assume(implies(admits(Fact(lo, hi, mask), result), admits(made, result)))
            return made

        patch.setattr(transfer, "between", any_between if code is op.OR else Fact)
        require(admits(rule(*attribute, *known), result))

    return counterexample(claim)


def test_between_admits_what_its_parts_do(small):
    def claim():
        value, parts = operand("a", 6)
        require(admits(between(*parts), value))

    assert counterexample(claim) is None


def test_join_and_meet(small):
    small.setattr(facts, "between", Fact)

    def claim():
        (x, a), (y, b) = operand("a", BITS), operand("b", BITS)
        require(admits(a.join(b), x) & admits(a.join(b), y) & implies(x == y, admits(a.meet(b), x)))

    assert counterexample(claim) is None


SLOW = (op.XOR, op.AND, op.EQ, op.DIV, op.UDIV)  # in an ordinary run, these are only sampled
RULES = [pytest.param(code, marks=[long] * (code in SLOW)) for code in transfer.RULES]


@pytest.mark.parametrize("code", RULES, ids=str)
def test_a_rule_admits_every_result(code, small):
    assert is_sound(code, transfer.RULES[code], small) is None


def test_a_wrong_rule_has_a_counterexample(small):
    found = is_sound(op.SUB, lambda a, b: Fact(a.lo - b.lo, a.hi - b.lo), small)
    assert found["a"] - found["b"] < found["a.lo"] - found["b.lo"]


def sampled_fact(source, least):
    """A fact that may have no bound, and a value that it admits."""
    value = source.choice([0, 1, -1, source.randint(-300, 300), source.randint(-(2**70), 2**70)])
    value = abs(value) if least == 0 else value
    value &= (mask := source.choice([-1, -1, -2, -8, source.getrandbits(9)]))
    lo, hi = (value + sign * source.choice([0, 1, 200, INFINITY]) for sign in (-1, 1))
    return value, between(max(lo, least), hi, mask)


@pytest.mark.parametrize("code", [each for each in transfer.RULES if each.meaning], ids=str)
def test_rules_and_their_converses_hold_without_bounds(code):
    source, attribute = random.Random(code.name), ATTRIBUTES.get(code)
    least = 0 if code in (op.BIT_LENGTH, op.BIT_COUNT) else -INFINITY
    for _ in range(1500):
        values, known = zip(*(sampled_fact(source, least) for _ in code.operands))
        if code in (op.DIV, op.UDIV, op.MOD) and not values[1]:
            continue
        if code in (op.SHL, op.SHR) and not 0 <= values[1] <= 300:
            continue
        if code is op.SELECT and values[0] not in (0, 1):
            continue
        if code is op.MONTGOMERY and (values[1] < 0 or values[1] % 2 == 0):
            continue
        result = code.meaning(*[attribute] * (attribute is not None), *values)
        fact = transfer.transfer(code, attribute, known)
        assert fact.admits(result), (values, known)
        # What a path learns of the operands, from a test on the result.
        inputs = [Value(op.INPUT, fact=each) for each in known]
        inputs[-1] = source.choice([inputs[-1], constant(values[-1])])
        made, limit = Value(code, tuple(inputs), attribute, fact), result + source.randint(-1, 1)
        test, path = source.choice([op.LT, op.EQ]), Path()
        condition = Value(test, (made, constant(limit)), fact=facts.BOOLEAN)
        assert path.assume(condition, bool(test.meaning(result, limit)), True), (values, known)
        assert all(path.fact(x).admits(value) for x, value in zip(inputs, values)), (values, known)


# Limbs


class Limbs:
    """Numbers of symbolic limbs, and what `Arithmetic` makes of them."""

    def __init__(self, bits):
        self.bits, self.block, self.values = bits, [], {}
        self.arithmetic = Arithmetic(self.block, Value(op.COPY), bits)

    def input(self, name, low, high):
        made = Value(op.INPUT, fact=between(low, high))
        self.values[made] = integer(name, low, high)
        return made

    def number(self, name, shape):
        """`shape` has a constant for each limb, or None for any value."""
        top = (1 << self.bits) - 1
        return [
            self.input(f"{name}{n}", 0, top) if limb is None else constant(limb)
            for n, limb in enumerate(shape)
        ]

    def read(self, value):
        return value.constant if value.constant is not None else self.values[value]

    def of(self, limbs, signed=False):
        while self.block:
            each = self.block.pop(0)
            operands = [each.attribute] * (each.attribute is not None)
            result = each.code.meaning(*operands, *map(self.read, each.arguments))
            self.values[each] = wrapped(result, self.bits, each.fact.lo < 0)
        total = sum(self.read(limb) << self.bits * n for n, limb in enumerate(limbs))
        return wrapped(total, self.bits * len(limbs), signed)


def wrapped(value, bits, signed=False):
    half = 1 << bits - 1 if signed else 0
    return (value + half) % (1 << bits) - half


ANY = None
SHAPES = [(ANY, ANY, ANY), (ANY, 0, ANY), (0, ANY, 0), (1, 0, 0), (ANY, 15, 15)]


@pytest.mark.parametrize("left", SHAPES, ids=str)
def test_sums_and_comparisons_of_limbs(left):
    def claim():
        n = Limbs(4)
        a, b = n.number("a", left), n.number("b", symbolic.one_of("shape", SHAPES))
        carry = symbolic.one_of("carry", [constant(0), n.input("c", 0, 1)])
        x, y, c, limbs = n.of(a), n.of(b), n.read(carry), n.arithmetic
        require(n.of(limbs.add(a, b, carry)) == wrapped(x + y + c, 12))
        require(n.of(limbs.subtract(a, b, carry)[0]) == wrapped(x - y - c, 12))
        require((n.of([limbs.differing_bits(a, b)]) == 0) == (x == y))
        for signed in (False, True):
            require(n.of([limbs.is_less(a, b, signed)]) == (n.of(a, signed) < n.of(b, signed)))
            require(n.of(limbs.resize(a, 5, signed), signed) == n.of(a, signed))

    assert counterexample(claim) is None


@pytest.mark.parametrize("left, right", [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2)])
def test_products_of_limbs(left, right):
    def claim():
        n = Limbs(2)
        low = symbolic.one_of("low", [ANY, 0, 1])
        a, b = n.number("a", [low] + [ANY] * (left - 1)), n.number("b", [ANY] * right)
        count = symbolic.one_of("count", range(left, left + right + 2))
        require(n.of(n.arithmetic.multiply(a, b, count)) == wrapped(n.of(a) * n.of(b), 2 * count))

    assert counterexample(claim) is None


@pytest.mark.parametrize("left, right", [(1, 1), (3, 1), (3, 2)])
def test_products_by_a_shorter_signed_number(left, right):
    def claim():
        n = Limbs(2)
        a, b = n.number("a", [ANY] * left), n.number("b", [ANY] * right)
        count = symbolic.one_of("count", range(max(left, right + 1), left + right + 2))
        product = n.arithmetic.multiply_signed(a, b, count)
        require(n.of(product) == wrapped(n.of(a) * n.of(b, signed=True), 2 * count))

    assert counterexample(claim) is None


def test_a_row_with_an_addend():
    def claim():
        n = Limbs(2)
        a, (limb, addend) = n.number("a", [ANY] * 3), n.number("b", [ANY] * 2)
        row = n.arithmetic.row(a, limb, 4, addend)
        require(n.of(row) == n.of(a) * n.read(limb) + n.read(addend))

    assert counterexample(claim) is None


@pytest.mark.parametrize("length", [1, 2, 3, 4])
def test_squares_of_limbs(length):
    def claim():
        n = Limbs(2)
        a = n.number("a", [ANY] * length)
        count = symbolic.one_of("count", range(length, 2 * length + 2))
        require(n.of(n.arithmetic.square(a, count)) == wrapped(n.of(a) * n.of(a), 2 * count))

    assert counterexample(claim) is None


def test_a_signed_product_of_two_limbs():
    def claim():
        n = Limbs(4)
        a, b = n.number("a", [ANY]), n.number("b", [symbolic.one_of("b", [ANY, 0, 1, 7, 8, 15])])
        halves = n.arithmetic.product(n.arithmetic.signed(a[0]), n.arithmetic.signed(b[0]))
        require(n.of(halves, True) == n.of(a, True) * n.of(b, True))

    assert counterexample(claim) is None


@pytest.mark.parametrize("shape", SHAPES[:3], ids=str)
def test_shifts_of_limbs(shape):
    def claim():
        n = Limbs(4)
        a, limbs = n.number("a", shape), n.arithmetic
        count = symbolic.one_of("count", [n.input("n", 0, 3), *map(constant, range(15))])
        require(n.of(limbs.shift_left(a, count)) == wrapped(n.of(a) << n.read(count), 12))
        for signed, most in itertools.product((False, True), (1, 3)):
            shifted = limbs.resize(limbs.shift_right(a, count, signed, most), most, signed)
            require(n.of(shifted) == wrapped(n.of(a, signed) >> n.read(count), 4 * most))

    assert counterexample(claim) is None


def test_a_dropped_carry_has_a_counterexample():
    def claim():
        n = Limbs(4)
        a, b = n.number("a", [ANY, ANY]), n.number("b", [ANY, ANY])
        apart = [n.arithmetic.add([x], [y])[0] for x, y in zip(a, b)]
        require(n.of(apart) == wrapped(n.of(a) + n.of(b), 8))

    found = counterexample(claim)
    assert found["a0"] + found["b0"] > 15
