"""Every built-in, method and operator gives CPython's result, writes and exception, or is refused.

A new entry in one of the tracer's tables needs a line in `cases`. An ordinary run tries each case
once, and a seeded sample of their variants. `CTPY_TEST_LONG=1` tries every variant.
"""

import random

import pytest

from ctpy.frontend.model import rules
from tests.frontend.cases import CASES, REFUSED
from tests.frontend.tables import Watcher
from tests.frontend.variants import compiles, plain_variants, variants
from tests.support import IS_LONG

GROUPS = CASES | {"refused": REFUSED}
SHARE_SAMPLED = 0.3  # of the cases, each in one variant


def _entries_used_by(case, watcher, folder):
    """Those of its first variant that compiles."""
    for variant in plain_variants(case):
        watcher.used.clear()
        if compiles(variant, folder):
            return set(watcher.used)
    pytest.fail(f"this never compiles, so it belongs in REFUSED: {case}")


def test_every_entry_has_a_case(monkeypatch, tmp_path):
    watcher, used = Watcher(monkeypatch), set()
    for group in CASES.values():
        for case in group:
            used |= _entries_used_by(case, watcher, tmp_path)
    watcher.used.clear()
    for case in REFUSED:
        assert not compiles(plain_variants(case)[0], tmp_path), f"this compiles: {case}"
    assert sorted(watcher.entries - used - watcher.used) == []


def test_an_entry_counts_only_once_it_is_used(monkeypatch, tmp_path):
    monkeypatch.setitem(rules.RULES, id, rules.Rule(lambda t, x: 0))
    watcher = Watcher(monkeypatch)
    assert "rule builtins.id" in watcher.entries - _entries_used_by("abs(1)", watcher, tmp_path)
    assert "rule builtins.id" in _entries_used_by("id(1) is None", watcher, tmp_path)


@pytest.mark.parametrize(
    ("run", "error"), [(lambda t, x: 0, AssertionError), (lambda t, x: x.nothing, Exception)]
)
def test_a_wrong_rule_and_an_internal_error_are_noticed(run, error, monkeypatch, tmp_path):
    monkeypatch.setitem(rules.RULES, abs, rules.Rule(run))
    with pytest.raises(error, match="want|nothing"):
        compiles(plain_variants("abs(1)")[0], tmp_path)


@pytest.mark.parametrize("group", GROUPS)
def test_variants_agree_or_are_refused(group, tmp_path):
    cases, source = GROUPS[group], random.Random(group)
    if IS_LONG:
        chosen = [variant for case in cases for variant in variants(case)]
    else:
        sample = source.sample(cases, int(len(cases) * SHARE_SAMPLED))
        chosen = [source.choice(variants(case)) for case in sample]
    faults = []
    for variant in chosen:
        try:
            compiles(variant, tmp_path)
        except Exception as error:
            error.add_note(repr(variant))
            faults.append(error)
    if faults:
        raise ExceptionGroup(f"{len(faults)} of {len(chosen)} variants", faults)
