"""Every construct of the language, compiled and compared with CPython."""

import pytest

from tests.compiler.cases import (
    aliasing,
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

CASES = {
    name: value
    for module in (
        control,
        data,
        numbers,
        idioms,
        aliasing,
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
