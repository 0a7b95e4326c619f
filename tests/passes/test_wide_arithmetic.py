"""Products, divisions, powers and inverses of many limbs, where their carries are longest."""

import random

import pytest

import ctpy as ct
from ctpy import Public, Range
from ctpy.ir import op
from ctpy.ir.nodes import Loop, operations, walk
from ctpy.pipeline import FRONT
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets, transformed

LIMBS = (0, 1, 2**63, 2**64 - 2, 2**64 - 1, 2**64 - 1)
P256 = 2**256 - 2**224 + 2**192 + 2**96 - 1


def awkward(source, lo, hi):
    """A number in the range, of any length, that is mostly limbs of all zeros or all ones."""
    most = max(-lo, hi - 1).bit_length()
    while True:
        bits = source.choice([most, most, source.randrange(most + 1)])
        limbs = [source.choice([*LIMBS, source.getrandbits(64)]) for _ in range(bits // 64 + 1)]
        mixed = sum(limb << 64 * at for at, limb in enumerate(limbs)) % 2**bits
        value = source.choice([mixed, mixed, mixed, 2**bits - 1, 2**bits // 2, 2**bits // 2 + 1])
        value = -value if lo < 0 and source.random() < 0.5 else value
        if lo <= value < hi:
            return value


def calls_for(function, count, modulus=None):
    """In half of them the first argument is next to a multiple of the modulus, or of the last."""
    source, calls = random.Random(0), []
    types = [said.type for said in function._signature.parameters.values()]
    for _ in range(count):
        first, *rest = (awkward(source, each.lo, each.hi + 1) for each in types)
        divisor = modulus or rest[-1] or 1
        near = first // divisor * divisor + source.randrange(-1, 2)
        fits = types[0].lo <= near <= types[0].hi
        calls.append((near if fits and source.random() < 0.5 else first, *rest))
    return calls


def check(function, count=200, modulus=None, interpreted=1):
    calls = calls_for(function, count, modulus)
    assert_agrees(function, calls)
    assert not interpreted or assert_interprets(function, calls[:interpreted])


@ct.jit
def large_products(a: Range[-(2**830), 2**830], b: Range[2**700]):
    return a * b, a * a, b * b, a * b % 2**770


@ct.jit(secret_errors="defer")
def divided_once(a: Range[-(2**500), 2**500], m: Range[-(2**192), 2**192]):
    return divmod(a, m)


@ct.jit
def divided_often(a: Range[2**400], rounds: Public[Range[4]], m: Range[1, 2**130]):
    total = 0
    for i in range(rounds):
        total ^= (a + i) // m ^ (a >> 300) % m
    return total


@ct.jit
def public_division_that_steers(a: Public[Range[2**300]], m: Public[Range[2**128]]):
    return 1 if a % m < 5 else a // m


@ct.jit
def divisor_that_a_secret_narrows(a: Range[2**400], m: Range[1, 2**200]):
    low = a % m if m < 2**70 else 0
    return low, a // m


@ct.jit
def modulus_that_changes(x: Range[2**140], rounds: Public[Range[4]], m: Range[1, 2**130]):
    """What one round leaves must be canonical, since the next has another modulus."""
    total = 0
    for i in range(rounds):
        modulus = m + i
        total ^= x * x % modulus
        x = (x + 1) * x % modulus
    return total


@pytest.mark.parametrize(
    "function",
    [
        large_products,
        divided_once,
        divided_often,
        public_division_that_steers,
        divisor_that_a_secret_narrows,
        modulus_that_changes,
    ],
    ids=lambda function: function.__name__,
)
def test_at_the_carries(function):
    check(function)


def test_a_reciprocal_is_computed_outside_the_loop():
    loops = [each for each in walk(transformed(divided_often).body) if isinstance(each, Loop)]
    inside = [each.code for each in operations(loops[-1].body)]
    assert op.LIMB_LOW in inside and op.BIT_COUNT not in inside


def test_a_large_constant_modulus():
    modulus = 2**832 - 3**500

    @ct.jit
    def reduced(a: Range[2**1700]):
        return divmod(a, modulus)

    check(reduced, modulus=modulus, interpreted=0)


def test_a_power_with_everything_secret():
    @ct.jit
    def power(x: Range[2**768], e: Range[2**70], m: Range[1, 2**768]):
        return pow(x, e, m)

    check(power, 60, interpreted=0)


@ct.jit(secret_errors="defer")
def inverse(x: Range[-(2**200), 2**200], m: Range[-(2**191), 2**191]):
    return pow(x, -1, m)


def test_inverses_for_any_modulus():
    check(inverse, 400, interpreted=0)
    assert_agrees(inverse, [(x, m) for m in range(-10, 11) for x in range(-7, 12)])


def test_an_inverse_that_may_not_exist_is_refused():
    @ct.jit
    def unchecked(x: Range[1, 2**64]):
        return pow(x, -1, 3 * 2**70 + 3)

    with pytest.raises(ct.SafetyError, match="may have no inverse"):
        unchecked.compile()


def test_inverses_modulo_a_prime():
    @ct.jit
    def inverses(x: Range[2**256]):
        return pow(x, P256 - 2, P256), pow(x % (P256 - 1) + 1, -2, P256)

    check(inverses, modulus=P256)


@pytest.mark.parametrize("modulus", [P256, 2**128 - 3**79], ids=hex)
def test_montgomerys_form(modulus):
    """With operands that are not reduced, a test for equality and a use of the exact value."""

    @ct.jit
    def orbit(a: Range[-(2**300), 2**300], b: Range[2**256], rounds: Public[Range[20]]):
        x, y = a % modulus, b
        for i in range(rounds):
            z = (4 * x * y * y - 3 * x**3 + i * x) % modulus
            if z == x or y == 0:
                break
            x, y = (z, (x - y * z) % modulus) if b >> i & 1 else (-z % modulus, 7)
        return x, y

    assert any(
        each.code is op.MONTGOMERY for each in operations(transformed(orbit, steps=FRONT).body)
    )
    check(orbit, 200, modulus)


def test_a_lane_keeps_its_range_under_a_wide_modulus():
    @ct.jit
    def residue(data: ct.Bytes[16]):
        return int(ct.load(ct.Vec[ct.i64, 2], data, 0)[1]) % (2**255 - 19)

    assert residue(b"\xff" * 16) == 2**255 - 20
