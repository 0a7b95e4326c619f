"""ML-KEM's vector routines against slow ones: on every input, or at the limits of their bounds."""

import random
from array import array

import pytest

import ctpy as ct
from ctpy import Array, i16
from ctpy.primitives.mlkem import _encoding, _ring
from tests.primitives import mlkem_oracle as oracle
from tests.primitives.mlkem_oracle import Q

WIDTHS = (1, 4, 5, 10, 11)


@ct.jit
def lane_by_lane(x: Array[i16, 65536], out: Array[Array[i16, 65536], 12]) -> None:
    for at in range(0, 65536, _ring.width()):
        v = _ring.load(x, at)
        results = [_ring.reduce(v), _ring.canonical(v)]
        results += [_encoding.compress(results[0], d) for d in WIDTHS]
        results += [_encoding.decompress(v & (1 << d) - 1, d) for d in WIDTHS]
        for i, result in ct.unroll(enumerate(results)):
            ct.store(out[i], at, result)


def test_reduction_and_compression_of_every_value():
    x, out = range(-32768, 32768), [[0] * 65536 for _ in range(12)]
    lane_by_lane(array("h", x), out)
    assert all(0 <= r <= Q and (r - v) % Q == 0 for v, r in zip(x, out[0]))
    assert out[1] == [v % Q for v in x]
    assert out[2:7] == [oracle.compress(x, d) for d in WIDTHS]
    assert out[7:] == [oracle.decompress([v % (1 << d) for v in x], d) for d in WIDTHS]


@ct.jit
def transforms(f: Array[i16, 256], g: Array[i16, 256]) -> None:
    _ring.ntt(f)
    _ring.inverse_ntt(g)


@ct.jit
def product(row: Array[Array[i16, 256], 4], vector: Array[Array[i16, 256], 4]) -> Array[i16, 256]:
    (out,) = _ring.polynomials(1)
    _ring.dot(out, row, 0, _ring.prepare(vector, _ring.EXACT))
    return out


def sign_patterns():
    """Those that make one sum in a transform as large as it can be, and some random ones."""
    source = random.Random(0)
    for mask in range(0, 256, 2):
        signs = [(-1) ** (i & mask).bit_count() for i in range(256)]
        yield signs if mask % 4 else [-sign for sign in signs]
    yield [1] * 256
    for _ in range(20):
        yield source.choices((1, -1), k=256)


def test_the_transforms_at_their_bounds():
    for signs in sign_patterns():
        f, g = (
            [Q * sign - (i % 3 == 0) * sign for i, sign in enumerate(signs)],
            [2915 * s for s in signs],
        )
        want = oracle.ntt(f), [128 * x % Q for x in oracle.inverse_ntt(g)]
        transforms(f, g)
        assert ([x % Q for x in f], [x % Q for x in g]) == want
        assert max(map(abs, f)) <= Q + 7 * 2497 and max(map(abs, g)) <= 7800


@pytest.mark.parametrize("seed", range(10))
def test_the_product_at_its_bounds(seed):
    source = random.Random(seed)
    row = [source.choices((4095, 4095 * (seed % 2)), k=256) for _ in range(4)]
    vector = [source.choices(range(-Q, Q + 1), k=256)] * 4
    want = oracle.dot(row, [oracle.ntt(f) for f in vector])
    out = list(product(row, [list(f) for f in vector]))
    assert [x % Q for x in out] == want and max(map(abs, out)) <= 2915
