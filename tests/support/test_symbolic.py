"""The integers that proofs run on behave as Python's own, and every path is tried."""

import itertools
import operator

import pytest

from tests.support import symbolic
from tests.support.symbolic import assume, counterexample, integer, one_of, require

NAMES = "add sub mul floordiv mod lshift rshift and_ or_ xor eq ne lt le gt ge".split()
OPERATIONS = {name: getattr(operator, name) for name in NAMES} | {
    "unary": lambda a, b: -a + abs(b) + ~a + a.bit_length(),
    "extremes": lambda a, b: 3 * symbolic.minimum(a, b, 1) + symbolic.maximum([a, b]),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_are_pythons(name):
    operation = OPERATIONS[name]

    def claim():
        x, y = integer("x", -8, 7), integer("y", -8, 7)
        assume((x == a) & (y == b))
        results = operation(x, y), operation(a, y), operation(x, b)
        require(sum(result == operation(a, b) for result in results) == 3)

    for a, b in itertools.product((-8, 7), (1, 4, 7) if "shift" in name else (-8, -1, 4, 7)):
        assert counterexample(claim) is None, (a, b)


def test_every_path_is_run_once():
    seen = []

    def claim():
        x = integer("x", 0, 1000)
        seen.append((one_of("letter", "ab"), "big" if x > 2 else "xyz"[x], bool(x > 1000)))

    assert counterexample(claim) is None
    assert sorted(seen) == list(itertools.product("ab", ["big", "x", "y", "z"], [False]))


def test_a_rare_counterexample_is_found():
    def claim():
        x = integer("x", -(1 << 70), 1 << 70)
        if x < 0:
            require(x * 3 != -3 << 66)

    assert counterexample(claim) == {"x": -1 << 66}


def test_a_claim_about_nothing_is_no_proof():
    with pytest.raises(AssertionError, match="no input"):
        counterexample(lambda: assume(integer("x", 0, 3) > 3))


def test_running_out_of_resources_is_no_proof(monkeypatch):
    monkeypatch.setattr(symbolic, "RESOURCES", 10)
    with pytest.raises(AssertionError, match="gave up"):
        counterexample(lambda: require(integer("x", 0, 999) * integer("y", 0, 999) != 1009))


def test_wide_operations_are_pythons():
    def everything(x, y):
        chosen = symbolic.minimum(x, y, 5) - symbolic.maximum(x, y)
        return [3 * x - y, -x, x % (1 << 32), y >> 40 << 3, chosen, x < y, x == y, chosen % 16]

    def claim():
        x, y = (symbolic.wide(name, -1 << 70, 1 << 70) for name in "xy")
        assume((x == a) & (y == b))
        symbolic.relate(x - a)
        symbolic.relate(y - b)
        for found, expected in zip(everything(x, y), everything(a, b), strict=True):
            require(found == expected)

    for a, b in itertools.product((-3 << 60, 7), (-(1 << 50) - 9, 7)):
        assert counterexample(claim, linear=True) is None, (a, b)
