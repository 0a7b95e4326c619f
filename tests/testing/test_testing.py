"""`ct.check`, its strategies and `ct.timing_test`."""

import itertools
import random
import sys
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, u8, u32
from ctpy.testing import timing
from tests.support import NATIVE_TARGETS


@ct.struct
class Pair:
    key: Bytes[2]
    count: Public[Range[1, 4]]


@ct.jit
def pick(out: Bytes[2], pair: Pair, *, at: Public[Range[4]], words: Array[u32, 2]) -> u32:
    out[0] = pair.key[0]
    return words[at] + pair.count


@given(ct.strategies.arguments(pick, at=st.just(1)), ct.strategies.values(Array[Range[3, 5]]))
def test_strategies_draw_what_the_annotations_allow(arguments, small):
    out, pair, at, words = arguments
    assert pick.py_func(out, pair, at=at, words=words) == (words[1] + pair.count) % 2**32
    assert set(small) <= {3, 4}


def test_check_passes_a_correct_function_on_every_target():
    agreement = ct.check(pick, examples=40)
    assert (agreement.targets, agreement.examples) == (NATIVE_TARGETS, 40)
    assert 0 < agreement.raised < 40


def test_check_shrinks_a_difference(monkeypatch):
    from ctpy.runtime import call

    def miscompiled(*arguments):
        native = load(*arguments)
        return types.SimpleNamespace(call=lambda x: native.call(x) + (x >= 100))

    load = call.load
    monkeypatch.setattr(call, "load", miscompiled)

    @ct.jit
    def same(x: u8) -> u8:
        return x

    with pytest.raises(AssertionError, match=r"same\(x=100\).*\n.*gives 100\n.*gives 101"):
        ct.check(same)


def test_check_says_when_it_cannot_judge():
    @ct.jit
    def nonce() -> Bytes[12]:
        return ct.random_bytes(12)

    with pytest.raises(ValueError, match="random"):
        ct.check(nonce)


@pytest.mark.parametrize("package", ["hypothesis", "matplotlib.pyplot"])
def test_a_missing_extra_is_named(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package.split('.')[0]}"):
        ct.check(pick) if package == "hypothesis" else timing.Timing("f", 0, ([1], [1])).plot()


@pytest.mark.parametrize("cost, leaks", [(0, False), (15, True), (5000, True)])
def test_timing_test_on_a_simulated_clock(monkeypatch, cost, leaks):
    now, noise, drift = [0], random.Random(1), itertools.count()

    def work(kind):
        interrupt = 10**6 * (noise.random() < 0.01)
        now[0] += 200 + noise.randrange(100) + next(drift) // 100 + interrupt + cost * kind

    clock = types.SimpleNamespace(perf_counter_ns=lambda: now[0], monotonic=lambda: 0)
    monkeypatch.setattr(timing, "time", clock)
    result = ct.timing_test(work, lambda kind: (kind,), samples=8000)
    assert result.leaks == leaks
    assert list(map(len, result.times)) == [4000, 4000]


def test_the_plot_draws_both_classes():
    from matplotlib.figure import Figure

    axes = timing.Timing("f", 50, ([10, 20, 20], [90, 90, 80])).plot(Figure().subplots())
    assert [sum(bars.datavalues) for bars in axes.containers] == [3, 3]
    assert "leaks" in axes.get_title()


def test_outliers_do_not_squeeze_the_plot():
    from matplotlib.figure import Figure

    usual = list(range(1000, 1100))
    axes = timing.Timing("f", 0, ([*usual, *[10**6] * 5], [1, *usual])).plot(Figure().subplots())
    assert all(sum(map(bool, bars.datavalues)) > 40 for bars in axes.containers)
    assert "6 outside" in axes.get_xlabel()


def test_a_difference_is_not_blamed_on_compiled_code_that_takes_an_int(monkeypatch):
    @ct.jit
    def is_odd(x: u32, rounds: u8, data: Bytes[1]) -> bool:
        return bool((x + rounds + data[0]) & 1)

    monkeypatch.setattr(timing, "largest_t", lambda *times: 50)
    by_int = ct.timing_test(is_odd, lambda kind: (kind << 31, 3, b"a"), samples=200)
    assert by_int.verdict.startswith("inconclusive") and by_int.converted == ("`x`",)
    by_bytes = ct.timing_test(is_odd, lambda kind: (1, 3, bytes([kind])), samples=200)
    assert by_bytes.verdict == "leaks"
