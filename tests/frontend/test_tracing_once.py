"""What need not be done again: repeated calls, loops whose outcome is known, and analyses."""

import inspect

import pytest

import ctpy as ct
from ctpy import Bytes, Range, u8, u32
from ctpy.frontend.state import loops
from tests.support.compare import assert_agrees
from tests.support.interpret import transformed

P = 2**255 - 19


@pytest.fixture
def trials(monkeypatch):
    """The line of each loop that the tracer tries to roll, and then has to unroll."""
    lines, try_rolling = [], loops._Tracing.try_rolling

    def noted(self, cost):
        try_rolling(self, cost)
        lines.append(self.position.line)

    monkeypatch.setattr(loops._Tracing, "try_rolling", noted)
    return lines


def branching(x, n):
    return x if n < 2 else branching(x, n - 1) + branching(x + 1, n - 2)


def test_a_recursion_is_traced_once_for_each_distinct_call():
    @ct.jit
    def shallow(x: u8):
        return branching(x, 12)

    @ct.jit
    def deep(x: u8):
        return branching(x, 60)

    assert_agrees(shallow)
    assert deep.report().instructions < 5000


def test_a_call_that_is_only_like_an_earlier_one_is_traced():
    def kind(x):
        return 1 if isinstance(x, bool) else 2 if isinstance(x, u8) else 3

    def line_length():
        return len(inspect.getframeinfo(inspect.currentframe().f_back).code_context[0])

    def checked(x):
        if x > 200:
            raise ValueError
        return 7

    @ct.jit
    def f(x: ct.Public[u8], y: ct.Public[u8]):
        short = line_length()
        a_longer_name = line_length()
        first = checked(x) if y & 1 else 0
        return kind(1), kind(True), kind(u8(1)), short, a_longer_name, first, checked(x)

    assert_agrees(f, [(5, 0), (5, 1), (255, 0), (255, 1)])


def test_a_loop_that_starts_from_constants_is_rolled():
    @ct.jit
    def f(k: Range[2**256]):
        x, y = 9, 2
        for i in range(256):
            x, y = (x * x - y * y) % P, 2 * x * y % P
            if k >> i & 1:
                x, y = (x * 3 + y) % P, x * y % P
        return x, y

    assert f.report().instructions < 5000
    assert_agrees(f, 3)


def test_a_failed_trial_is_not_repeated(trials):
    @ct.jit
    def f(x: u32, y: u32):
        for _ in ct.unroll(range(4)):
            for i in range(120):
                x = ct.rotl(x, 3) * 5 + (x, y)[i % 2] ^ y
        return x

    f.inspect_llvm()
    assert len(trials) == 1
    assert_agrees(f, 3)


def test_a_refusal_that_a_round_reaches_unrolls_nothing(trials):
    @ct.jit
    def f(x: u32, data: Bytes[64]):
        for i in range(100):
            for j in range(64):
                x = ct.rotl(x, 3) * 5 + data[j] ^ i
                if i % 50 == 49 and j == 63 and data[j]:
                    print(x)
        return x

    with pytest.raises(ct.UnsupportedError, match="print"):
        f.compile()
    assert not trials


def test_what_no_round_reaches_is_not_refused():
    @ct.jit
    def never(x: u32):
        for i in range(200):
            x = ct.rotl(x, 3) * 5 + i
            if i * i % 4 == 3:
                print(x)
        return x

    @ct.jit
    def too_late(x: u32):
        for i in range(200):
            if i == 150:
                print(x)
            x = ct.rotl(x, 3) * 5 + i
            if i == 120:
                break
        return x

    assert_agrees(never, 3)
    assert_agrees(too_late, 3)


def test_ranges_are_inferred_again_only_after_a_change():
    @ct.jit
    def plain(a: u32, b: u32):
        return a + b if a & 1 else b

    @ct.jit
    def foldable(a: u32, b: u32):
        return min(a, 10) if a < 5 else b

    def inferences(function):
        steps = []
        transformed(function, observer=lambda name, _: steps.append(name))
        return steps.count("infer_ranges")

    assert inferences(plain) == 1 < inferences(foldable)
