"""Integers in lanes agree with CPython at the carries, in each radix, and keep their bounds."""

import itertools
import random

import pytest

import ctpy as ct
from ctpy import Bytes, Range, i32, i64, i128, u8, u32, u64, u128
from tests.support.batches import AVX2, AVX512, IFMA, assert_rows_agree
from tests.support.inputs import arguments_for

P25519 = 2**255 - 19
P256 = 2**256 - 2**224 + 2**192 + 2**96 - 1
ORDER = 2**252 + 27742317777372353535851937790883648493
Wide, Signed = Range[2**256], Range[-(2**200), 2**200]


@ct.jit
def words(a: u32, b: i32, c: u8):
    count = c % 32
    sums = a + c, b - c, a * a, int(a) * int(b), int(b) // 7, int(a) % 3329, abs(int(b))
    bits = a >> count, b >> count, a << count, ct.rotl(a, c), int(a).bit_count(), ~a & 0xFF0
    return *sums, *bits, a < c, b < c, min(int(a), int(b)), int(a).bit_length()


@ct.jit
def long_words(a: u64, b: i64, c: Range[1, 200]):
    swapped = int.from_bytes(int(a).to_bytes(8, "big"), "little")
    return a * a, b >> 3, a >> c, int(b) << c, int(a) // c, int(b) % c, int(a) < int(b), swapped


@ct.jit
def signs(a: Signed, b: Signed, c: Range[300]):
    bits = a & b, a | b, a ^ b, ~a, a >> 70, a >> 300, a >> c, a << 37, a >> c & 1
    return a + b, a - b, a * b, a * -12345, *bits, a < b, a == b, max(a, b), a if c & 1 else -5


@ct.jit
def wrapping(a: u128, b: i128, data: Bytes[19]):
    number = int.from_bytes(data, "big", signed=True)
    return a * a + 1, b * b - b, ct.rotl(a, 70), number, (number * int(a) & 2**100 - 1)


def modular(modulus):
    @ct.jit
    def orbit(a: Wide, b: Wide):
        x, y = a % modulus, b % modulus
        for _ in range(40):
            x, y = (x - y) ** 2 % modulus, (3 * x * y * (x + y) - 121665 * (y - a)) % modulus
            if a & 1:
                x, y = y, x
        return x, y, a * b % modulus, (a - b) % modulus, a % modulus == 0

    return orbit


@ct.jit
def inverse(a: Wide):
    return pow(a, P25519 - 2, P25519)


@ct.jit
def division(a: Range[2**600], m: Range[1, 2**300]):
    return divmod(a, m), pow(a, 65537, m)


@ct.jit
def long_products(a: Range[2**1100], b: Range[2**1000]):
    return a * b, a * a, a * b & 2**700 - 1, a * b % (3**640)


FUNCTIONS = {each.__name__: each for each in (words, long_words, signs, wrapping, inverse)}
FUNCTIONS |= {"division": division, "long_products": long_products}
MODULI = {"25519": P25519, "p256": P256, "order": ORDER, "1305": 2**130 - 5, "521": 2**521 - 1}
FUNCTIONS |= {name: modular(modulus) for name, modulus in MODULI.items()}
EDGES = [
    modulus * times + step for modulus in MODULI.values() for times in (1, 2) for step in (-1, 0, 1)
]


def rows_for(function, count):
    """Every corner, values next to the moduli, and some at random."""
    types = [said.type for said in function._signature.parameters.values()]
    source = random.Random(1)
    rows = [arguments_for(function, source) for _ in range(count)]
    if all(hasattr(each, "hi") for each in types):
        rows += itertools.product(*((each.lo, each.hi) for each in types))
        near = [edge for edge in EDGES if edge <= types[0].hi]
        rows += [(edge, *(each.hi for each in types[1:])) for edge in near]
    return rows


@pytest.mark.parametrize("name", FUNCTIONS)
def test_with_avx2(name):
    function = FUNCTIONS[name]
    batch = assert_rows_agree(function, rows_for(function, 60), target=AVX2)
    assert batch.lanes > 1


@pytest.mark.parametrize("name", ["words", "signs", "25519", "p256", "division", "long_products"])
def test_with_ifma(name):
    function = FUNCTIONS[name]
    batch = assert_rows_agree(function, rows_for(function, 9), target=IFMA)
    assert batch.lanes >= 8
    assert "avx512ifma" in batch.build.entry.features


def test_with_avx512_alone():
    function = FUNCTIONS["25519"]
    assert assert_rows_agree(function, rows_for(function, 9), target=AVX512).lanes == 8


@pytest.mark.parametrize("name", ["signs", "25519", "p256", "long_products"])
def test_the_largest_operands_keep_every_bound(name):
    function = FUNCTIONS[name]
    types = [said.type for said in function._signature.parameters.values()]
    rows = [[x.hi for x in types], [x.lo for x in types], [types[0].hi, *(x.lo for x in types[1:])]]
    assert assert_rows_agree(function, rows, most_steps=500_000).interpreted
