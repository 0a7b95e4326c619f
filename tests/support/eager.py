"""Have the compiler treat small programs as it does large ones."""

import contextlib
from unittest import mock

from ctpy import pipeline
from ctpy.frontend.syntax import recursion, templates
from ctpy.passes.lower.place_calls import summaries


@contextlib.contextmanager
def eagerly():
    """Every helper that can be is traced apart and shared, and every recursion is rolled.

    A refusal is final, so that a second try cannot hide a fault in the first.
    """
    with (
        mock.patch.multiple(templates, _LARGE=0, _IN_PLACE=0),
        mock.patch.object(recursion, "_SMALL", -1),
        mock.patch.object(summaries, "_WORTH_SHARING", ((-(10**9), 0),)),
        mock.patch.object(summaries.Summaries, "fewest_calls", 1),
        mock.patch.object(pipeline, "_deserves_another_try", lambda *_: False),
    ):
        yield
