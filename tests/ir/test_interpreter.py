"""After every pass, the IR of ordinary programs keeps each inferred fact and CPython's answer."""

import random

import pytest

import ctpy as ct
from ctpy import Range, pipeline
from ctpy.ir import op
from ctpy.ir.facts import between
from ctpy.ir.interpreter import BrokenPromise
from ctpy.ir.nodes import Loop, operations, walk
from ctpy.passes.driver import step
from tests.passes.test_corners import CASES
from tests.plain.entries import ENTRIES
from tests.support import IS_LONG, TARGETS, interpret
from tests.support.interpret import assert_interprets

# Otherwise these run only so far: a fact is asserted wherever they get, but no answer is compared.
LONG = """
    blowfish_encrypt_block ed25519_public_key long_loop_of_constants ntt_noise_in_ntt_domain
    p256_scalar_mult product_too_large_to_unroll rsa_decrypt_crt rsa_square_and_multiply
    searchsort_histogram x25519_x25519
""".split()


def interprets(name, function, calls, target):
    cut_short = name in LONG and not IS_LONG
    assert assert_interprets(function, calls, target, 20_000 if cut_short else 10**9) or cut_short


@pytest.mark.parametrize("function", CASES, ids=lambda f: f.__name__)
def test_corner(function):
    interprets(function.__name__, function, 2, "avx2")


@pytest.mark.parametrize("name", ENTRIES)
def test_plain_program(name):
    if name == "kem_decapsulate" and not IS_LONG:
        pytest.skip("takes a minute; set CTPY_TEST_LONG=1")
    interprets(name, ENTRIES[name], 1, random.Random(name).choice(TARGETS))


def test_a_value_need_be_right_only_in_the_bits_that_are_used():
    @ct.jit
    def f(count: Range[200, 256]):
        return ct.i64(0xDADEABEA412DF7FC308902A9 << count)

    assert assert_interprets(f)


@ct.jit
def triangle(n: ct.Public[Range[20]], x: Range[100]):
    for i in range(n):
        x += i
    return x * 2


def narrower_range(function):
    (double,) = (each for each in operations(function.body) if each.code is op.SHL)
    double.fact = between(0, 50)


def wrong_bit(function):
    (double,) = (each for each in operations(function.body) if each.code is op.SHL)
    double.fact = between(0, 1000, -4)


def fewer_rounds(function):
    (loop,) = (each for each in walk(function.body) if isinstance(each, Loop))
    loop.rounds = 3


def other_answer(function):
    (double,) = (each for each in operations(function.body) if each.code is op.SHL)
    double.code, double.fact = op.SHR, between(0, 1000)


@pytest.mark.parametrize(
    "fault, error, message",
    [
        (narrower_range, BrokenPromise, "is 218, which is outside 0..50"),
        (wrong_bit, BrokenPromise, "is 218, which is outside"),
        (fewer_rounds, BrokenPromise, "starts round 4 of at most 3"),
        (other_answer, AssertionError, "the answer changes at faulty"),
    ],
)
def test_a_faulty_pass_is_named(fault, error, message, monkeypatch):
    @step()
    def faulty(unit):
        fault(unit.function)

    steps = list(interpret.STEPS)
    steps.insert(steps.index(pipeline.refuse_leaks), faulty)
    with pytest.raises(error, match=message) as caught:
        assert_interprets(triangle, [(5, 99)], steps=steps)
    assert "faulty" in str(caught.value) + str(getattr(caught.value, "__notes__", ""))
