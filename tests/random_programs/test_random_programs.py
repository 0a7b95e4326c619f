"""Random programs agree with CPython, keep every inferred fact, and show valgrind no leak.

`python -m tests.random_programs` runs more of them, and shrinks one that fails.
"""

import itertools
import random

import pytest

from tests.random_programs.batched import assert_batch_agrees
from tests.random_programs.check import load, shrink
from tests.random_programs.generators import GENERATORS
from tests.support import TARGETS, valgrind
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets

# How many of each kind one test tries.
COUNTS = {"general": 10, "arithmetic": 12, "hazards": 20, "loops": 12, "calls": 4}
each_kind = pytest.mark.parametrize("name", COUNTS)


def tried(name, batch, folder, check):
    """What `check` gives for each program of a batch. Most must compile."""
    generator, count, found = GENERATORS[name], COUNTS[name], []
    for seed in range(batch * count, (batch + 1) * count):
        source = generator.make(random.Random(seed))
        function = load(source, folder)
        try:
            with generator.compiling():
                found.append(check(function, generator.calls))
        except generator.refusals:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
    assert len(found) >= count // 4
    return found


@each_kind
def test_running(name, any_target, tmp_path):
    def check(function, calls):
        assert_agrees(function, calls(function, 24), [any_target])

    tried(name, TARGETS.index(any_target), tmp_path, check)


@each_kind
def test_interpreting(name, tmp_path):
    """The targets take turns."""
    turns = itertools.cycle(TARGETS)

    def check(function, calls):
        return assert_interprets(function, calls(function, 3), next(turns), most_steps=50_000)

    ended = tried(name, 4, tmp_path, check)
    assert sum(ended) > len(ended) // 3  # some loops never end


@each_kind
@pytest.mark.parametrize("level", valgrind.TARGETS, ids=lambda target: target.name)
def test_under_valgrind(name, level, tmp_path):
    def check(function, calls):
        return valgrind.job(function, calls(function, 8), level)

    assert not any(valgrind.errors(tried(name, 6 + TARGETS.index(level.name), tmp_path, check)))


@each_kind
def test_batched(name, tmp_path):
    """In lanes where they can be made, and every fourth row by row."""
    turns = itertools.cycle(["avx2", "avx2", "avx2", "baseline"])

    def check(function, calls):
        function = function.with_options(stride=1)  # valgrind sees all of an address
        return assert_batch_agrees(function, GENERATORS[name], next(turns), 30_000, count=4)

    batches = tried(name, 8, tmp_path, check)
    assert any(each.lanes > 1 for each in batches)
    assert not any(valgrind.errors([each.valgrind_job() for each in batches]))


def test_shrinking_keeps_only_what_fails():
    source = "def f(a, b):\n    c = a + 1\n    if b:\n        return c, (a * b) // (b - 2)\n"
    small = shrink(source, lambda edited: "//" in edited and "def" in edited)
    assert small == "def f():\n    return 1 // 1\n"
