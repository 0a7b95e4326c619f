"""`itertools`: the items, and also when each item of an argument is read."""

import itertools
import operator
import sys

import pytest

from ctpy.frontend.plain import itertools_module  # noqa: F401
from tests.frontend.stand_ins.agreement import assert_same_use, outcome


def is_small(number):
    if number == 6:
        raise StopIteration
    return number < 2


def history(function, make_arguments, keywords):
    """What is read, given and raised, in order, up to the end or the ninth item."""
    events = []

    def watched(items):
        for item in items:
            events.append(("read", item))
            yield item
        events.append("exhausted")

    iterator = function(*make_arguments(watched), **keywords)
    events.append("made")
    for _ in range(9):
        events.append(outcome(next, iterator))
        if isinstance(events[-1], type):
            break
    return events


def assert_same_history(original, make_arguments, **keywords):
    assert_same_use(original, history, make_arguments, keywords)


@pytest.mark.parametrize("items", [[], [1], [1, 0, 3, 1], [0, 1, 6, 1, 2]], ids=str)
def test_items_and_their_order(items):
    assert_same_history(itertools.chain, lambda w: (w(items), [], w("ab")))
    assert_same_history(itertools.chain.from_iterable, lambda w: [w([items, "ab", 5])])
    assert_same_history(itertools.cycle, lambda w: [w(items)])
    assert_same_history(itertools.pairwise, lambda w: [w(items)])
    assert_same_history(itertools.accumulate, lambda w: [w(items)])
    assert_same_history(itertools.accumulate, lambda w: [w(items)], func=operator.sub, initial=9)
    assert_same_history(itertools.zip_longest, lambda w: (w(items), w("ab")), fillvalue=7)
    assert_same_history(itertools.zip_longest, lambda w: (items, b"ab"))
    assert_same_history(itertools.starmap, lambda w: (is_small, w(zip(items))))
    assert_same_history(itertools.compress, lambda w: (w("abcd"), w(items)))
    assert_same_history(itertools.filterfalse, lambda w: (None, w(items)))
    for original in (itertools.takewhile, itertools.dropwhile, itertools.filterfalse):
        assert_same_history(original, lambda w: (is_small, w(items)))


def test_islice():
    for count in range(5):
        for bounds in itertools.product([None, 0, 1, 2, 5, -1, "1"], repeat=min(count, 3)):
            given = bounds + (1,) * (count - 3)
            assert_same_history(itertools.islice, lambda w, given=given: (w(range(4)), *given))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new in Python 3.12")
@pytest.mark.parametrize("keywords", [{}, {"strict": True}, {"strict": False}], ids=str)
def test_batched(keywords):
    for size in (0, 1, 2, 3, 5, None):
        assert_same_history(itertools.batched, lambda w: [w(range(4))], n=size, **keywords)


def test_without_an_iterable():
    assert_same_history(itertools.count, lambda w: ())
    assert_same_history(itertools.count, lambda w: [5], step=-3)
    assert_same_history(itertools.zip_longest, lambda w: ())
    assert_same_history(itertools.repeat, lambda w: "a")
    for times in (0, -1, 3, None, 2**63):
        assert_same_history(itertools.repeat, lambda w: "a", times=times)


def test_arguments_are_checked_at_once():
    for original in (itertools.cycle, itertools.pairwise, itertools.accumulate, itertools.tee):
        assert_same_history(original, lambda w: [5])
    for original in (itertools.starmap, itertools.takewhile, itertools.compress, itertools.islice):
        assert_same_history(original, lambda w: (5, 5))


def test_tee():
    def use(tee, count):
        items = iter(range(5))
        readers = tee(items, count)
        return [next(reader) for reader in readers], next(items), [list(each) for each in readers]

    for count in (-1, 0, 1, 3):
        assert_same_use(itertools.tee, use, count)
