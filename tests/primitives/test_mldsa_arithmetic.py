"""ML-DSA's vector routines against slow ones: at their steps, and at the limits of their bounds."""

import random

import numpy as np
import pytest

import ctpy as ct
from ctpy import Array, Const, i32
from ctpy.primitives import mldsa
from ctpy.primitives.mldsa import _ring, _rounding
from ctpy.primitives.mldsa._parameters import Parameters
from tests.primitives import mldsa_oracle as oracle
from tests.primitives.mldsa_oracle import SETS, Q
from tests.support import IS_LONG

PART = 1 << 16


@ct.jit
def rounded(p: Const[Parameters], r: Array[i32, PART], out: Array[Array[i32, PART], 4]) -> None:
    for at in range(0, PART, 16):
        x = _ring.load(r, at)
        hinted = [_rounding.use_hint(p, _ring.Coefficients(hint), x) for hint in (0, 1)]
        for i, result in ct.unroll(enumerate([*_rounding.decompose(p, x), *hinted])):
            ct.store(out[i], at, result)


@pytest.mark.parametrize("size", (44, 65))
def test_rounding_wherever_it_steps(size):
    p, out = SETS[size], np.zeros((4, PART), np.int32)
    near_steps = np.add.outer(range(0, Q, p.gamma2), range(-180, 180))
    parts = [np.resize(near_steps, PART), np.arange(PART) * (Q // PART)]
    if IS_LONG:
        parts += [np.arange(first, first + PART) for first in range(0, Q, PART)]
    for part in parts:
        r = np.int32(part % Q)
        rounded(getattr(mldsa, f"MLDSA{size}")._parameters, r, out)
        r1, r0 = oracle.decompose(p, r)
        assert np.array_equal(out, [r1, r0, r1, oracle.use_hint(p, 1, r)])


@pytest.mark.parametrize("size", (44, 65))
def test_hints_where_the_high_bits_change(size):
    p, ours = SETS[size], getattr(mldsa, f"MLDSA{size}")._parameters
    edges = (-2 * p.gamma2 + 3, -p.gamma2, p.gamma2, 2 * p.gamma2 - 3)
    r0 = [edge + step for edge in edges for step in (-2, -1, 0, 1)]
    for r1 in range(ours.w1_values):
        changed = oracle.decompose(p, 2 * p.gamma2 * r1 + np.array(r0))[0] != r1
        hints = _rounding.make_hint(ours, _ring.Coefficients(r1), _ring.Coefficients(r0))
        assert [lane < 0 for lane in hints] == changed.tolist()


@ct.jit
def transforms(f: Array[i32, 256], g: Array[i32, 256]) -> None:
    _ring.ntt(f)
    _ring.inverse_ntt(g)


def sign_patterns():
    """Those that make one sum in a transform as large as it can be, and some random ones."""
    source = random.Random(0)
    for mask in range(256):
        signs = np.array([(-1) ** (i & mask).bit_count() for i in range(256)])
        yield from (signs, -signs)
    for _ in range(100):
        yield np.array(source.choices((1, -1), k=256))


def test_the_transforms_at_their_bounds():
    for signs in sign_patterns():
        f, g = np.where(signs > 0, Q - 1, -(Q // 2)).astype(np.int32), np.int32(signs * (Q - 1))
        want = oracle.ntt(f), oracle.inverse_ntt(g) * (2**32 % Q) % Q
        transforms(f, g)
        assert np.array_equal([f % Q, g % Q], want)
        assert f.min() >= 0 and f.max() < 18.2 * Q
        assert g.min() > -Q / 4 and g.max() < 5 * Q / 4


@ct.jit
def inner_product(terms: Array[Array[Array[i32, 256], 2], 8], out: Array[i32, 256]) -> None:
    _ring.inner_product(out, [(terms[i][0], terms[i][1]) for i in range(8)])


def test_the_largest_inner_product():
    """The sum in ML-DSA-87's verification: a row of the matrix, and then c times t1."""
    source, top = random.Random(0), int(18.2 * Q)
    terms = [
        [np.int32([limit - source.randrange(1000) for _ in range(256)]) for limit in limits]
        for limits in [(Q - 1, top)] * 7 + [(top, top)]
    ]
    out = np.zeros(256, np.int32)
    inner_product(np.array(terms), out)
    want = sum(np.int64(f) * g for f, g in terms) % Q * pow(2**32, -1, Q) % Q
    assert np.array_equal(out % Q, want) and abs(out).max() < Q
