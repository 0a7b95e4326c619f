"""Helpers that are compiled once, and recursions that become loops."""

import contextlib
import hashlib

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, u32
from tests.compiler.cases import calls
from tests.plain.sha256 import sha256
from tests.support.compare import assert_agrees
from tests.support.eager import eagerly
from tests.support.interpret import assert_interprets

CASES = {name: value for name, value in vars(calls).items() if hasattr(value, "py_func")}


def transforms(function, kind):
    return [each.detail for each in function.report().transforms if each.kind == kind]


@pytest.mark.parametrize("name", CASES)
def test_eagerly(name):
    function = CASES[name].with_options(isolation="none")  # which the cache does not yet have
    with eagerly():
        assert_interprets(function, 2, most_steps=60_000)
        assert_agrees(function, 40)
        assert transforms(function, "recursion" if function._options.max_depth else "call")


def hashing(count):
    @ct.jit
    def chained(message: Bytes[32]):
        for _ in ct.unroll(range(count)):
            message = sha256(message)
        return message

    @ct.jit
    def of_any_length(message: bytes):
        return [sha256(message + bytes([i])) for i in ct.unroll(range(count))]

    return chained, of_any_length


def test_many_calls_of_a_hash_take_little_more_code_than_two():
    for few, many in zip(hashing(2), hashing(12)):
        assert many.report().instructions < 2 * few.report().instructions
        assert_agrees(many, 5)
    assert hashing(1)[0](bytes(32)) == hashlib.sha256(bytes(32)).digest()


def test_a_refusal_in_a_routine_names_its_own_call():
    def look_up(table, at):
        return table[calls.mix(at, at)[0] % 2 + at] + table[at + 1]

    @ct.jit
    def f(table: Bytes[64], a: Public[Range[64]], b: Range[64]):
        first = look_up(table, a) + look_up(table, a ^ 1)
        return first + look_up(table, b)

    with pytest.raises(ct.SafetyError, match=r"look_up\(table, b\)"):
        f.compile()


def test_a_secret_passes_through_a_subroutine():
    @ct.jit
    def f(key: Range[2**32], n: Public[Range[2**32]]) -> Public[u32]:
        return calls.mix(n, n ^ 1)[0] ^ calls.mix(n ^ 1, n)[0] ^ calls.mix(n, key)[1]

    with eagerly(), pytest.raises(ct.LeakError, match="the secret `key`"):
        f.compile()


@pytest.mark.parametrize("name", ["calls_on_paths_apart", "public_depth"])
def test_a_rolled_recursion_keeps_to_max_depth(name):
    function = CASES[name].with_options(max_depth=100)
    assert "one copy" in transforms(function, "recursion")[0]
    assert function(5, 2**99 - 1) == function.py_func(5, 2**99 - 1)
    with pytest.raises(ct.SecretError):
        function(5, 2**99)


def test_a_recursion_that_branches_on_secrets_needs_a_bound_on_its_calls():
    with pytest.raises(ct.LeakError, match="max_iterations"):
        calls.quicksort_of_secrets.with_options(max_iterations=None).compile()


def test_an_object_that_a_recursive_call_can_reach_is_not_copied_and_then_written():
    @ct.jit(max_depth=8)
    def through_a_variable(depth: Range[5], x: Range[256]):
        latest = calls.Counter(0)

        def descend(level):
            nonlocal latest
            if level == 0:
                return 1
            own = latest = calls.Counter(level)
            below = descend(level - 1 & 7)
            own.value = x
            return (below * 3 + latest.value) & 0xFFFF

        return descend(depth)

    def descend(items, level, x):
        if level == 0:
            return items
        own = [level]
        below = descend(own if x & 1 else [5], level - 1 & 7, x)
        own[0] = x
        return [below[0] + 1 & 255]

    @ct.jit(max_depth=8)
    def through_a_choice(depth: Range[5], x: Range[256]):
        return descend([0], depth, x)

    for function in (through_a_variable, through_a_choice):
        with eagerly(), contextlib.suppress(ct.UnsupportedError):
            assert_agrees(function, 40)
