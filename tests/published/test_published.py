"""Each entry compiles, verifies and agrees with CPython, or is refused for its stated reason."""

import re

import pytest

import ctpy as ct
from tests.published.entries import ENTRIES
from tests.support import long


def cases(refused):
    return [
        pytest.param(entry, id=name, marks=[long] if entry.long else [])
        for name, entry in ENTRIES.items()
        if bool(entry.refusal) == refused
    ]


@pytest.mark.parametrize("entry", cases(refused=False))
def test_it_agrees_with_cpython(entry):
    entry.compare()
    report = entry.function.report()
    assert report.constant_time and report.speculative


@pytest.mark.parametrize("entry", cases(refused=True))
def test_it_is_refused(entry):
    entry.function.py_func(*entry.samples(1)[0])  # so the fault is not the entry's
    with pytest.raises(ct.CompileError, match=re.escape(entry.refusal)):
        entry.function.compile()
