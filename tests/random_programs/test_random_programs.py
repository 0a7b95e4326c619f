"""No well-typed program is rejected, and each agrees with CPython."""

import random

import hypothesis
from hypothesis import strategies

from tests.random_programs.check import check, shrink
from tests.random_programs.programs import program
from tests.support import TARGETS


# Hypothesis cannot shrink a seed; `python -m tests.random_programs SEED 1` shrinks its program.
@hypothesis.settings(max_examples=25, phases=[hypothesis.Phase.generate])
@hypothesis.given(seed=strategies.integers(0, 10**6))
def test_random_programs(any_target, seed):
    source = program(random.Random(seed + TARGETS.index(any_target)))
    hypothesis.note(source)
    check(source, [any_target])


def test_shrinking_keeps_only_what_fails():
    source = "def f(a, b):\n    c = a + 1\n    if b:\n        return c, (a * b) // (b - 2)\n"
    small = shrink(source, lambda edited: "//" in edited and "def" in edited)
    assert small == "def f():\n    return 1 // 1\n"
