"""The tuned arithmetic of edwards25519 against the plain formulas."""

import hashlib
import random

import pytest
from nacl import bindings as sodium

import ctpy as ct
from ctpy.abi.targets import Target
from ctpy.primitives._curve25519 import fixed_base, hashing, ladder, limbs, variable_base
from ctpy.primitives._curve25519.edwards import BASE, NEUTRAL, ORDER, D, P, Point, decode
from ctpy.primitives._curve25519.elements import Elements, product_size
from ctpy.primitives._curve25519.points import LanePoint, negated
from tests.primitives.edwards_oracle import SMALL_ORDER, encoded, times
from tests.support import IS_LONG, TARGETS, long
from tests.support.run import run_on

# With IFMA and without. The last has eight lanes, and no IFMA.
LIMB_TARGETS = [*TARGETS, Target("avx512")] if IS_LONG else ["avx512", "avx2"]
# Each signed digit in every place but the last, which is 0 or 1, and the ends of the range.
SCALARS = [digit * int("1" * 63, 16) % 2**252 for digit in range(-8, 8)] + [1, 2**252, ORDER - 1]


def test_decoding_finds_exactly_the_points_of_the_curve():
    source = random.Random(0)
    ys = [*range(20), *range(P - 20, 2**255), *(source.getrandbits(255) for _ in range(50))]
    for y in ys:
        xx = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
        for sign in (0, 1):
            point, is_point = decode(encoded(y | sign << 255))
            has_root = pow(xx, (P - 1) // 2, P) == 1 or xx == sign == 0
            assert is_point == (y < P and has_root)
            if is_point:
                assert (point.x**2 % P, point.x & 1, point.y) == (xx, sign, y)


@ct.jit
def base_multiple(scalar: ct.Range[2**256]):
    return tuple(fixed_base.multiple(scalar))


@long
@pytest.mark.parametrize("target", LIMB_TARGETS, ids=str)
def test_every_entry_of_the_table(target):
    scalars = [*SCALARS, ORDER, ORDER + 1, 2**256 - 1]
    scalars += [digit << 4 * place for place in range(64) for digit in range(1, 16)]
    for scalar, outcome in zip(scalars, run_on(target, base_multiple, [(s,) for s in scalars])):
        point, expected = Point(*outcome.result), NEUTRAL.encode()
        if scalar % ORDER:
            expected = sodium.crypto_scalarmult_ed25519_base_noclamp(encoded(scalar % ORDER))
        assert point.encode() == expected
        assert (point.x * point.y - point.z * point.t) % P == 0


@ct.jit
def sum_of_multiples(s: ct.Range[2**253], k: ct.Range[2**253], xyzt: ct.Bytes[128]):
    point = Point(*[int.from_bytes(xyzt[at : at + 32], "little") % P for at in range(0, 128, 32)])
    return tuple(variable_base.sum_of_multiples(s, k, point))


@pytest.mark.parametrize("target", LIMB_TARGETS, ids=str)
def test_sums_of_multiples_of_points_of_every_order(target):
    source = random.Random(1)
    ones = sum(32**place for place in range(51))
    scalars = [digit * ones % 2**253 for digit in range(-16, 16)] + [1, ORDER - 1, 2**253 - 1]
    points = [times(source.randrange(3), BASE).plus(source.choice(SMALL_ORDER)) for _ in scalars]
    cases = list(zip(scalars, reversed(scalars), points))
    calls = [(s, k, b"".join(map(encoded, point))) for s, k, point in cases]
    for (s, k, point), outcome in zip(cases, run_on(target, sum_of_multiples, calls)):
        assert Point(*outcome.result).encode() == times(s, BASE).plus(times(k, point)).encode()


@pytest.mark.parametrize("held", [32, 64])
def test_the_hash_in_python(held):
    """The compiled one is tested by the signatures of messages of every length."""
    for length in (0, 111 - held, 112 - held, 127, 128, 239 - held, 240 - held, 300):
        data = random.Random(length).randbytes(held + length)
        assert hashing.sha512(data[:held], data[held:]) == hashlib.sha512(data).digest()


def digit_widths():
    return (51,) * 5 if ct.has("avx512ifma") else (26, 25) * 5


def cut(words, size):
    """Elements from digits that are cut to the most that this size allows."""
    digits = []
    for i, width in ct.unroll(enumerate(digit_widths())):
        digit, most = ct.load(limbs.Lanes, words, 4 * i), (1 << width) * 101 // 100 * size
        digits.append(ct.select(digit < most, digit, most))
    return Elements(digits if len(digits) == 5 else limbs._paired(digits), size)


def values(words, widths, size):
    """Of the lanes of `cut`."""
    limits = [(1 << width) * 101 // 100 * size for width in widths]
    return [
        sum(min(words[4 * i + lane], most) << sum(widths[:i]) for i, most in enumerate(limits)) % P
        for lane in range(4)
    ]


def extreme_words(source):
    return source.choices((0, 2**64 - 1, 2**64 - 1, 2**25 - 1, 2**51 - 1), k=40)


@ct.jit
def formulas(words: ct.Array[ct.u64, 40]):
    point = LanePoint(cut(words, product_size()))
    difference = point.doubled().plus(negated(point.addend()))
    return tuple(point.point()), tuple(difference.point()), digit_widths(), product_size()


def doubled(x, y, z, _):
    """The doubling of RFC 8032, 5.1.4."""
    h, g = x * x + y * y, x * x - y * y
    e, f = h - (x + y) ** 2, 2 * z * z + g
    return Point(e * f, g * h, f * g, e * h)


@pytest.mark.parametrize("target", LIMB_TARGETS, ids=str)
def test_the_formulas_at_their_limb_limits(target):
    source = random.Random(2)
    calls = [([(2**64 - 1) * (lanes >> i & 1) for i in range(4)] * 10,) for lanes in range(16)]
    calls += [(extreme_words(source),) for _ in range(100)]
    for (words,), outcome in zip(calls, run_on(target, formulas, calls)):
        read, difference, widths, size = outcome.result
        point = Point(*values(words, widths, size))
        assert read == point
        scaled = Point(*[121666 * each for each in point.negated()])  # as an addend is
        assert difference == doubled(*point).plus(scaled)


@ct.jit
def sums_plus_terms(words: ct.Array[ct.Array[ct.u64, 40], 7]):
    sums = fixed_base._Sums(*[cut(words[i], product_size()) for i in range(4)])
    terms = fixed_base._Terms(cut(words[4], 1), cut(words[5], 1), cut(words[6], 2))
    coordinates = [tuple(each.integers()) for each in sums.plus(terms)]
    return tuple(coordinates), digit_widths(), product_size()


@pytest.mark.parametrize("target", LIMB_TARGETS, ids=str)
def test_the_addition_of_terms_at_its_limb_limits(target):
    source = random.Random(3)
    calls = [([[(2**64 - 1) * (full >> i & 1)] * 40 for i in range(7)],) for full in range(128)]
    calls += [([extreme_words(source) for _ in range(7)],) for _ in range(50)]
    for (words,), outcome in zip(calls, run_on(target, sums_plus_terms, calls)):
        coordinates, widths, size = outcome.result
        given = map(values, words, [widths] * 7, [size] * 4 + [1, 1, 2])
        for found, (*xyzt, difference, total, dxy) in zip(zip(*coordinates), zip(*given)):
            term = Point(total - difference, total + difference, 1, dxy * pow(D, -1, P))
            assert tuple(4 * each % P for each in found) == Point(*xyzt).plus(term)


@ct.jit
def field_operations(f: ct.Array[ct.u64, 40], g: ct.Array[ct.u64, 40]):
    x = cut(f, 1).limbs
    sums = ladder._sums_and_differences(x)
    results = [
        cut(f, 5) * cut(g, 3),
        cut(f, 5) * cut(g, 5),
        cut(f, 3).squared(),
        cut(f, 5).squared(),
        cut(f, 32),
        Elements(limbs.multiply_add(sums, sums, x, limbs.Lanes(121666))),  # as the ladder does
    ]
    return tuple([tuple(each.integers()) for each in results]), digit_widths()


@pytest.mark.parametrize("target", LIMB_TARGETS, ids=str)
def test_the_field_at_its_limb_limits(target):
    source, full = random.Random(4), [2**64 - 1] * 40
    calls = [(full, full), ([2**64 - 1, 0] * 20, full), ([0, 2**64 - 1] * 20, full)]
    calls += [(extreme_words(source), extreme_words(source)) for _ in range(100)]
    for (f, g), outcome in zip(calls, run_on(target, field_operations, calls)):
        results, widths = outcome.result
        f1, f3, f5, f32 = (values(f, widths, size) for size in (1, 3, 5, 32))
        g3, g5 = values(g, widths, 3), values(g, widths, 5)
        a, b, c, d = f1
        for i, total in enumerate((a + b, a - b, c + d, c - d)):
            expected = [f5[i] * g3[i], f5[i] * g5[i], f3[i] ** 2, f5[i] ** 2, f32[i]]
            expected.append(total**2 + 121666 * f1[i])
            assert [each[i] % P for each in results] == [each % P for each in expected]
