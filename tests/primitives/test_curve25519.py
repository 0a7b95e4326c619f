"""The tuned arithmetic of edwards25519 against the plain formulas."""

import os
import random

import pytest

import ctpy as ct
from ctpy.primitives._curve25519 import limbs, multiples
from ctpy.primitives._curve25519.edwards import BASE, ORDER, D, P, Point, decode
from ctpy.primitives._curve25519.elements import Elements, product_size
from ctpy.primitives._curve25519.points import LanePoint, negated
from tests.primitives.edwards_oracle import SMALL_ORDER, encoded, times
from tests.support import TARGETS
from tests.support.run import run_on

LONG = bool(os.environ.get("CTPY_TEST_LONG"))
# With five limbs, on a CPU with IFMA, and with ten.
LIMB_TARGETS = TARGETS if LONG else ("avx512", "avx2")
# Each digit in every place, and the ends of the range.
SCALARS = [0, 1, ORDER - 1, 2**252, *(int(digit * 63, 16) for digit in "123456789abcdef")]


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
def sum_of_multiples(s: ct.Range[ORDER], k: ct.Range[ORDER], xyzt: ct.Bytes[128]):
    point = Point(*[int.from_bytes(xyzt[at : at + 32], "little") % P for at in range(0, 128, 32)])
    return tuple(multiples.of_base_and_point(s, k, point))


@ct.jit
def base_multiple(scalar: ct.Range[2**255]):
    return tuple(multiples.of_base(scalar))


@pytest.mark.parametrize("target", TARGETS if LONG else ["avx512"])
def test_multiples(target):
    scalars = [*SCALARS, ORDER, 2**255 - 1]
    for scalar, outcome in zip(scalars, run_on(target, base_multiple, [(s,) for s in scalars])):
        assert Point(*outcome.result).encode() == times(scalar, BASE).encode()
    source = random.Random(1)
    points = [times(source.randrange(3), BASE).plus(source.choice(SMALL_ORDER)) for _ in SCALARS]
    cases = list(zip(reversed(SCALARS), SCALARS, points))
    calls = [(s, k, b"".join(map(encoded, point))) for s, k, point in cases]
    for (s, k, point), outcome in zip(cases, run_on(target, sum_of_multiples, calls)):
        assert Point(*outcome.result).encode() == times(s, BASE).plus(times(k, point)).encode()


@ct.jit
def formulas(words: ct.Array[ct.u64, 40]):
    """From limbs that are cut to the most that a product's may be."""
    parts = []
    for i, width in ct.unroll(enumerate(limbs.widths())):
        limb, most = ct.load(limbs.Lanes, words, 4 * i), (1 << width) * 101 // 100 * product_size()
        parts.append(ct.select(limb < most, limb, most))
    point = LanePoint(Elements(parts, product_size()))
    difference = point.doubled().plus(negated(point.addend()))
    return tuple(point.point()), tuple(difference.point()), tuple(limbs.widths())


def doubled(x, y, z, _):
    """The doubling of RFC 8032, 5.1.4."""
    h, g = x * x + y * y, x * x - y * y
    e, f = h - (x + y) ** 2, 2 * z * z + g
    return Point(e * f, g * h, f * g, e * h)


@pytest.mark.parametrize("target", LIMB_TARGETS)
def test_the_formulas_at_their_limb_limits(target):
    source, most = random.Random(2), 2**64 - 1
    calls = [([most * (lanes >> i & 1) for i in range(4)] * 10,) for lanes in range(16)]
    calls += [(source.choices((0, most, most, 2**25 - 1, 2**51 - 1), k=40),) for _ in range(100)]
    for (words,), outcome in zip(calls, run_on(target, formulas, calls)):
        read, difference, widths = outcome.result
        limits = [(1 << width) * 101 // 100 * (256 if width == 51 else 1) for width in widths]
        point = Point(
            *[
                sum(
                    min(words[4 * i + lane], limit) << sum(widths[:i])
                    for i, limit in enumerate(limits)
                )
                % P
                for lane in range(4)
            ]
        )
        assert read == point
        assert difference == doubled(*point).plus(point.negated())
