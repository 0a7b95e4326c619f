"""Z3 proofs that the rules for values are sound. The real functions run, on symbolic fields.

With CTPY_EVERY_PROOF=1 they cover more widths, factors and relations, and take some minutes.
"""

import functools
import inspect
import operator
import os
from itertools import product
from types import SimpleNamespace

import pytest

from ctpy.verify import bounds, intervals, scalar
from ctpy.verify.intervals import FRAME, IMAGE, LINE, NUMBER, Value
from ctpy.verify.operands import Operand
from tests.support import symbolic
from tests.support.symbolic import (
    assume,
    choice,
    counterexample,
    implies,
    integer,
    one_of,
    relate,
    require,
    wide,
)
from tests.verify.words import WORD, A, B, Word, inputs, signed


@pytest.fixture(autouse=True)
def fewer_forks(monkeypatch):
    def equal(a, b):
        return b is not None and functools.reduce(operator.and_, map(operator.eq, a, b))

    for module in (intervals, bounds, scalar):
        monkeypatch.setattr(module, "min", symbolic.minimum, raising=False)
        monkeypatch.setattr(module, "max", symbolic.maximum, raising=False)
    monkeypatch.setattr(Value, "__eq__", equal)
    monkeypatch.setattr(intervals, "constant", intervals.constant.__wrapped__)


def constant():
    (world,) = inputs("")
    number, base = wide("number", -WORD * WORD, WORD * WORD), one_of("base", (NUMBER, FRAME, IMAGE))
    word = number + world.address(base)
    world.check(intervals.constant(number, base), Word(word, word))


def at_most():
    (world,) = inputs("")
    high, step = wide("high", 0, WORD - 1), integer("step", 1, LINE)
    assume(step & step - 1 == 0)
    number, secret = wide("number", 0, high), one_of("secret", (False, True))
    assume(number % step == 0)
    value = intervals.at_most(high, secret, stride := integer("stride", 1, LINE), step)
    world.check(value, Word(number, 0 if secret or high < stride else number))


def add():
    world, (a, x), (b, y) = inputs("ab")
    total = Word(x.number + y.number, x.public + y.public, choice(a.base, x.buffer, y.buffer))
    world.check(intervals.add(a, b), total)


def scale(factor):
    world, (a, x) = inputs("a")
    number = x.number * factor  # which is public if it can be only one thing
    world.check(intervals.scale(a, factor), Word(number, number if a.exact else x.public * factor))


def check_narrowed(world, a, x, value, number):
    """The word that an operation makes of `x` may count as public if `x` is public or known."""
    if value is not None:
        public = choice(value.spread if a.exact else a.spread, x.public, number)
        world.check(value, Word(number, public, x.buffer))


def truncate(bits):
    world, (a, x) = inputs("a")
    check_narrowed(world, a, x, intervals.truncate(a, bits), x.number % (1 << bits))


def sign_extend(bits):
    world, (a, x) = inputs("a")
    check_narrowed(world, a, x, intervals.sign_extend(a, bits), signed(x.number, bits))


def ceiling(bits):
    _, (a, x) = inputs("a")
    require(x.number % (1 << bits) <= intervals.ceiling(a, bits))


def alignment():
    _, (a, x) = inputs("a")
    require(x.number % intervals.alignment(a) == 0)


def merge(name):
    world, (a, x), (b, y) = inputs("ab")
    both = getattr(intervals, name)(a, b)
    world.check(both, x)
    world.check(both, y)


def shift_right(name, size, count):
    world, (a, x) = inputs("a")
    secret, bits = one_of("secret", (False, True)), 8 * size
    operand = SimpleNamespace(size=size, value=lambda state: a, get=lambda state: secret)
    value = scalar._arithmetic(name, [operand, Operand(count)], stride=4)(None)
    if value is not None:
        before = signed(x.number, bits) if name == "sar" else x.number % (1 << bits)
        relate(number := (before >> count) % (1 << bits))
        world.check(value, Word(number, 0 if secret else choice(value.spread, 0, number)))


def offset_of(world, a, x):
    return x.number - world.address(a.base, x.buffer)


def check_tight(world, value, word):
    """`bounds` gives a word that can be only one thing all the alignment that it has."""
    if value is not None:
        relate(offset_of(world, value, word) - value.low)
    world.check(value, word)


def restrict(step):
    world, (a, x) = inputs("a")
    assume(a.step == step)
    a = a._replace(step=step)
    offset, (low, high) = offset_of(world, a, x), bounds.span(a)
    start, end = wide("start", -WORD, offset), wide("end", offset, WORD)
    relate(offset - symbolic.maximum(low, start), step)
    relate(symbolic.minimum(high, end) - offset, step)
    narrower = bounds.restrict(a, [(start, end)])
    require(narrower is not None)
    check_tight(world, narrower, x)


def subtract():
    world, (a, x), (b, y) = inputs("ab")
    b = b._replace(base=operator.index(b.base))
    assume(implies(b.base >= A, x.buffer == y.buffer) | (b.base == A | B))
    difference = Word(x.number - y.number, x.public - y.public, x.buffer)
    check_tight(world, bounds.subtract(a, b), difference)


def multiply(low, high):
    """Z3 is given each value of the second factor in turn, which keeps the product linear."""
    world, (a, x) = inputs("a")
    number = x.number * one_of("factor", range(low, high + 1))
    value = bounds.multiply(a, bounds.between(low, high))
    check_tight(world, value, Word(number, number))


def extend(bits, is_signed):
    world, (a, x) = inputs("a")
    number = signed(x.number, bits) if is_signed else x.number % (1 << bits)
    value = bounds.extend(a, bits, is_signed)
    relate(number - value.low)
    world.check(value, Word(number, number))


RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne,
             ">=": operator.ge, ">": operator.gt}  # fmt: skip


def compare(relation, bits, is_signed):
    """Intervals lie within a few wraps of zero: Z3 does not finish on all 2**32 of them."""
    world, (a, x), (b, y) = inputs("ab")
    for value in (a, b):
        assume((value.low > -3 << bits) & (value.high < 3 << bits))
    a = a._replace(base=operator.index(a.base))
    spans = bounds.allowed(a, relation, b, bits, is_signed)
    first, second = (
        signed(w.number, bits) if is_signed else w.number % (1 << bits) for w in (x, y)
    )
    offset, inside = offset_of(world, a, x), False
    for start, end in spans:
        inside |= (start <= offset) & (offset <= end)
    require(implies(RELATIONS[relation](first, second), inside))


QUICK = [
    (constant,), (at_most,), (add,), (alignment,), (scale, -1), (scale, 8), (truncate, 32),
    (sign_extend, 32), (ceiling, 32), (merge, "join"),
    (shift_right, "sar", 4, 3), (restrict, 4), (subtract,), (extend, 32, True),
    (multiply, -2, 1),
    (compare, "<", 64, False), (compare, "!=", 32, False), (compare, ">=", 32, True),
]  # fmt: skip
EVERY = [
    *QUICK, (multiply, 0, 3), (merge, "widen"), (restrict, 1), (restrict, 2), (restrict, 16),
    *((scale, factor) for factor in (0, 2, 3, 4, -8, 1 << 31, 1 << 63)),
    *((rule, bits) for rule in (truncate, sign_extend, ceiling) for bits in (8, 16)),
    *product([shift_right], ("shr", "sar"), (4, 8), (0, 3, 31)),
    *product([extend], (8, 16, 32), (False, True)),
    *product([compare], RELATIONS, (8, 32, 64), (False, True)),
]  # fmt: skip


def describe(proof):
    return " ".join(getattr(part, "__name__", str(part)) for part in proof)


@pytest.mark.parametrize(
    "proof",
    list(dict.fromkeys(EVERY)) if os.environ.get("CTPY_EVERY_PROOF") else QUICK,
    ids=describe,
)
def test_sound(proof):
    assert counterexample(functools.partial(*proof), linear=True) is None


@pytest.mark.parametrize(
    ("function", "right", "wrong", "proof"),
    [
        (intervals.add, "a.high + b.high", "a.high + b.top", (add,)),
        (intervals.add, "min(a.step, b.step)", "max(a.step, b.step)", (add,)),
        (intervals.scale, " or (factor < 0 and a.spread)", "", (scale, -1)),
        (intervals.sign_extend, "a.high < 1", "a.high <= 1", (sign_extend, 32)),
        (intervals.join, ", gap & -gap or LINE", "", (merge, "join")),
        (bounds.allowed, "last - first > 1", "False", (compare, ">=", 32, True)),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_wrong_rule_fails_its_proof(function, right, wrong, proof, monkeypatch):
    source, module = inspect.getsource(function), inspect.getmodule(function)
    assert source.count(right) == 1
    monkeypatch.setattr(module, function.__name__, function)  # so that it is put back
    exec(source.replace(right, wrong), vars(module))
    assert counterexample(functools.partial(*proof), linear=True) is not None
