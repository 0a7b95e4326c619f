"""Random programs with classes, handlers, generators and filled results agree with CPython."""

import random

import pytest

from tests.random_programs.check import load
from tests.random_programs.generators import GENERATORS
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets

COUNTS = {"classes": 16, "handlers": 16, "laziness": 8, "fills": 12, "mixtures": 10}


@pytest.mark.parametrize("name", COUNTS)
def test_most_compile_and_all_agree(name, tmp_path):
    """Each is interpreted after every pass, and every fourth is also verified and run."""
    generator, passed = GENERATORS[name], 0
    for seed in range(COUNTS[name]):
        source = generator.make(random.Random(seed))
        function = load(source, tmp_path)
        try:
            passed += assert_interprets(function, generator.calls(function, 3), most_steps=50_000)
            if seed % 4 == 0:
                assert_agrees(function, generator.calls(function, 24))
        except generator.refusals:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
    assert passed > COUNTS[name] // 2
