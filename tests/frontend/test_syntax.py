"""Every construct of the language, compiled and compared with CPython."""

import pytest

from tests.frontend.programs import (
    aliasing,
    calls,
    control,
    data,
    grids,
    handlers,
    idioms,
    laziness,
    numbers,
    objects,
    texts,
)
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets

CASES = {
    name: value
    for module in (
        control,
        data,
        numbers,
        idioms,
        aliasing,
        calls,
        grids,
        objects,
        handlers,
        laziness,
        texts,
    )
    for name, value in vars(module).items()
    if hasattr(value, "py_func") and value.__annotations__
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_cpython(name):
    assert_agrees(CASES[name], calls=60)


@pytest.mark.parametrize(
    "function",
    [
        control.a_loop_that_every_secret_leaves_in_its_second_round,
        handlers.a_buffer_that_only_the_failing_path_keeps,
        laziness.a_slice_that_a_generator_has_not_yet_made,
    ],
    ids=lambda function: function.__name__,
)
def test_keeps_its_facts(function):
    """What native code can get wrong and still give the right answer, or none."""
    assert assert_interprets(function, calls=20)
