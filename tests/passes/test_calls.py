"""Helpers that are compiled once, and recursions that become loops."""

import contextlib
import hashlib

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, pipeline, u32
from ctpy.frontend.syntax import recursion
from tests.frontend.programs import calls
from tests.plain.sha256 import sha256
from tests.support.compare import assert_agrees
from tests.support.eager import eagerly
from tests.support.interpret import assert_interprets, transformed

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
    """A message of free length is still padded by each call's own code."""
    for few, many, most in zip(hashing(2), hashing(12), (1.5, 2.5)):
        assert many.report().instructions < most * few.report().instructions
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


CAPTURED = [1, 2]


def test_a_routine_does_not_guess_whether_it_is_given_a_captured_object():
    def choose(captured, x):
        return CAPTURED if captured else [x, x]

    def is_captured(items):
        return items is CAPTURED

    @ct.jit
    def f(captured: bool, x: Range[9]):
        return is_captured(choose(captured, x))

    with eagerly(), pytest.raises(ct.UnsupportedError, match="on some paths these are one"):
        f.compile()


def bucket(x, count):
    for i in ct.unroll(range(230)):
        x = (x * 5 + (x >> 3 ^ i)) & 0xFFFFFFFF
    return x % count


@ct.jit
def a_result_below_an_argument(table: Bytes[16], count: Public[Range[1, 99]], x: Range[2**32]):
    if count > 16:
        raise ValueError
    return [table[bucket(x ^ i, count)] for i in ct.unroll(range(3))]


def next_round(state):
    for _ in range(3):
        for i in range(2, 20):
            state[i] = (state[i] + state[i - 1]) & 255
    state[0] += 1


@ct.jit
def a_known_item_of_a_long_list(data: Bytes[19]):
    state = [0, *data]
    for _ in ct.unroll(range(4)):
        next_round(state)
    return [state[i] for i in ct.unroll(range(state[0]))]


def trade(first, second, levels):
    if levels == 0:
        return first, second
    first, second = trade(second, first, levels - 1)
    return second, bucket(first, 2**32)


@ct.jit(max_depth=8)
def labels_that_trade_places(table: Bytes[16], n: Public[Range[2**32]], x: Range[2**32]):
    length, hidden = trade(n, x, 4)
    return bytes(table[: length & 15]), hidden


@pytest.mark.parametrize(
    "function", [a_result_below_an_argument, a_known_item_of_a_long_list, labels_that_trade_places]
)
def test_what_only_a_copy_for_each_call_knows(function, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ct.CompileError):
        patched.setattr(pipeline, "_deserves_another_try", lambda *_: False)
        transformed(function)
    assert_agrees(function, 10)


def test_a_list_gets_what_a_rolled_recursion_writes_to_it_as_an_array(monkeypatch):
    monkeypatch.setattr(recursion, "_SMALL", -1)  # `eagerly` would also trace the borrower apart
    function = calls.a_list_that_a_recursion_borrows.with_options(spectre=False)
    assert "one copy" in transforms(function, "recursion")[0]
    assert_agrees(function, 10)
