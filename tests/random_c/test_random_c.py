"""Whatever `ct.verify` passes has one trace, and this check notices when a rule is wrong."""

import pytest

from ctpy.verify import objects, origins
from ctpy.verify.intervals import BOUNDED, FRAME, IMAGE
from ctpy.verify.objects import Objects
from tests.random_c.check import LEVELS, Batch
from tests.support import require

require("gcc")


def test_what_passes_has_one_trace(tmp_path):
    passed = 0
    for n, level in enumerate(LEVELS):
        batch = Batch(range(20 * n, 20 * n + 20), level, tmp_path)
        programs = batch.passed()
        assert [each.source for each in batch.leaky(programs)] == [], level
        passed += len(programs)
    assert passed >= 15


def trust_the_constant_part(base):
    """Place an unbounded access where the constants in its address point."""

    def sabotage(monkeypatch):
        def confine(self, state, place, size, terms, masked, right=Objects.confine):
            if place.drift and (place.base == base if base else place.base > IMAGE):
                return place._replace(high=place.top + 8, drift=BOUNDED)
            return right(self, state, place, size, terms, masked)

        monkeypatch.setattr(Objects, "confine", confine)

    return sabotage


def take_any_number_for_an_index(monkeypatch):
    for module in (objects, origins):
        monkeypatch.setattr(module, "combined", lambda each: max(each, default=0))


FAULTS = {
    "a local's index": (trust_the_constant_part(FRAME), [15, 83, 514]),
    "a global's index": (trust_the_constant_part(IMAGE), [2421]),
    "a public field": (trust_the_constant_part(None), [18, 2289]),
    "a difference of pointers": (take_any_number_for_an_index, [35, 204, 1593]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_rule_is_caught(fault, tmp_path, monkeypatch):
    """The seeds are some that a long run finds with that rule."""
    sabotage, seeds = FAULTS[fault]
    batch = Batch(seeds, "-O2", tmp_path)
    leaky = batch.leaky(batch.programs)
    assert not [each for each in batch.passed() if each in leaky]
    sabotage(monkeypatch)
    assert [each for each in batch.passed() if each in leaky]
