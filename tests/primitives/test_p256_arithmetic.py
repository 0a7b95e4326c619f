"""P-256's tuned arithmetic against the plain formulas, at the ends of its ranges."""

import itertools
import random

import pytest

import ctpy as ct
from ctpy.primitives.p256 import _field as field
from ctpy.primitives.p256._curve import B, N, P
from ctpy.primitives.p256._field import R
from ctpy.primitives.p256._lanes import LanePoint, _joined, _split
from ctpy.primitives.p256._multiply import GENERATOR_WIDTH, WIDTH, odd_digits
from ctpy.primitives.p256._points import Point
from tests.primitives.p256_oracle import G, negated, plus, times
from tests.support.run import run_on

REDUCED = [0, 1, 2**64 - 1, 2**96, 2**192 - 1, R - P - 1, R - P, 2**255, P - 2, P - 1]
ELEMENTS = [*REDUCED, P, P + 1, R - 2**64, R - 2, R - 1]


def test_the_field_at_its_limits():
    for a, b in itertools.product(ELEMENTS, ELEMENTS):
        assert 0 <= field.multiply(a, b) < R
        assert field.multiply(a, b) * R % P == a * b % P
        for value in a * b, -a * b, 2 * a * b:
            assert field.over_r(value) * R % P == value % P
            assert value <= field.over_r(value) * R < value + P * R
    for a, b in itertools.product(ELEMENTS, REDUCED):
        assert 0 <= field.add(a, b) < R
        assert 0 <= field.subtract(a, b) < (P if a < P else R)
        assert (field.add(a, b) % P, field.subtract(a, b) % P) == ((a + b) % P, (a - b) % P)
    for a, multiple in itertools.product(ELEMENTS, [*range(8), 2**31 - 1]):
        for value in a + multiple * R, a + multiple * P:
            assert field.reduced(value) == value % P
    assert [field.half(a) for a in REDUCED] == [a * pow(2, -1, P) % P for a in REDUCED]
    assert [field.in_montgomery_form(a) for a in ELEMENTS] == [a * R % P for a in ELEMENTS]


def jacobian(point, z):
    """With this z, which is in Montgomery's form, and powers that are P or more where that fits."""
    scale = z * pow(R, -1, P)
    x, y = point or (1, 1)
    zz, zzz = (power + P * (power + P < R) for power in (z * scale % P, z * scale**2 % P))
    return Point(x * zz % P, y * zzz % P, z, zz, zzz)


def affine(point):
    assert max(point.x, point.y) < P
    assert point.z**2 % P == point.zz * R % P
    assert point.z * point.zz % P == point.zzz * R % P
    x, y, z = point.projective()
    return (x * pow(z, -1, P) % P, y * pow(z, -1, P) % P) if z else None


def test_the_sum_of_any_two_points():
    source = random.Random(0)
    points = [None, G, negated(G), times(2, G), times(source.randrange(N), G)]
    finite = [z for z in ELEMENTS if z % P]
    for first, second in [*itertools.product(points, points)] * 10:
        a, b = (
            jacobian(each, source.choice(finite if each else (0, P))) for each in (first, second)
        )
        assert affine(a.plus(b)) == plus(first, second)
        assert affine(a.negated().doubled(3)) == times(8, negated(first))
        if first and second and first != second:
            assert affine(a.plus_affine(*(each * R % P for each in second))) == plus(first, second)


def test_no_formula_leaves_the_range_that_it_may_reduce(monkeypatch):
    """The coordinates are extreme, and are not those of a point."""
    source, seen = random.Random(1), []

    def reduced(value):
        seen.append(value)
        return value % P

    monkeypatch.setattr("ctpy.primitives.p256._points.reduced", reduced)
    for _ in range(2000):
        a, b = (Point(*source.choices(REDUCED, k=2), *source.choices(ELEMENTS, k=3)) for _ in "ab")
        a.plus_distinct(b), a.plus_affine(b.x, b.y), a.doubled(1)
    assert 0 <= min(seen) <= max(seen) < 2**287


def meets_its_own_term(scalar, width):
    """Whether adding up the digits, the highest first, comes to a sum that needs a special case."""
    terms = [digit << width * at for at, digit in enumerate(odd_digits(scalar, width))][::-1]
    sums = list(itertools.accumulate(terms))
    assert sums[-1] % N == scalar
    assert all(digit & 1 and abs(digit) < 1 << width for digit in odd_digits(scalar, width))
    return any(total % N in (0, term % N) for total, term in zip(sums, terms[1:]))


@pytest.mark.parametrize(
    ("width", "exceptional"), [(WIDTH, []), (GENERATOR_WIDTH, []), (6, [34, N - 34])]
)
def test_no_scalar_needs_a_doubling_for_an_addition(width, exceptional):
    """Only one that is within two digits of 0 or N could."""
    candidates = [*range(4 << width), *range(N - (4 << width), N)]
    assert [each for each in candidates if meets_its_own_term(each, width)] == exceptional


Coordinate = ct.Range[2 * P + 1]


@ct.jit
def lane_formulas(
    x1: Coordinate, y1: Coordinate, z1: Coordinate, x2: Coordinate, y2: Coordinate, z2: Coordinate
):
    first, second = LanePoint(_split(x1, y1, z1, z1)), LanePoint(_split(x2, y2, z2, z2))
    points = first.plus(second), first.doubled(1), first.negated()
    return tuple(tuple(_joined(point.parts, lane) for lane in range(4)) for point in points)


def complete_sum(x1, y1, z1, x2, y2, z2):
    """The formula of Renes, Costello and Batina."""
    xx, yy, zz = x1 * x2, y1 * y2, z1 * z2
    xy, xz, yz = x1 * y2 + y1 * x2, x1 * z2 + z1 * x2, y1 * z2 + z1 * y2
    plus, minus = yy + 3 * (xz - B * zz), yy - 3 * (xz - B * zz)
    cross, slope = 3 * (B * xz - 3 * zz - xx), 3 * (xx - zz)
    return plus * xy - cross * yz, plus * minus + cross * slope, minus * yz + slope * xy


def test_the_lanes_at_their_limits():
    source, scale = random.Random(2), pow(2**260, -3, P)
    calls = list(itertools.product((0, 2 * P), repeat=6))
    calls += [
        source.choices([*ELEMENTS, 2 * P - 1, 2 * P, R + 2**208 - 1], k=6) for _ in range(400)
    ]
    for call, outcome in zip(calls, run_on("avx512", lane_formulas, calls), strict=True):
        x, y, z = first = call[:3]
        sums = [[each * scale for each in complete_sum(*first, *b)] for b in (call[3:], first)]
        for lanes, expected in zip(outcome.result, [*sums, (x, -y, z)], strict=True):
            assert max(lanes) <= 2 * P
            assert [each % P for each in lanes] == [each % P for each in (*expected, expected[2])]
