"""Each kind of random program, and the calls that it is tried with."""

import contextlib
import functools
import random
from collections.abc import Callable
from typing import NamedTuple

import ctpy as ct
from tests.random_programs.calls import calls
from tests.random_programs.hazards import hazard
from tests.random_programs.loops import ends_soon, risky_loop
from tests.random_programs.programs import Program, program
from tests.random_programs.rounds import in_lanes_at_any_cost, rounds
from tests.random_programs.themes import THEMES, mixture, themed
from tests.support.eager import eagerly
from tests.support.inputs import arguments_for

_REFUSALS = (ct.SafetyError, ct.LeakError, ct.UnsupportedError)
_ON_NUMBERS = ("wide", "signed", "fixed", "bits", "shift", "division", "modular")


class Generator(NamedTuple):
    make: Callable  # the source of a module, from a random.Random
    refusals: tuple = ()  # the errors that are no fault, where not every program is safe
    ends: Callable = lambda function, call: True
    compiling: Callable = contextlib.nullcontext  # gives the context to compile it in

    def calls(self, function, count):
        source = random.Random(0)
        drawn = (arguments_for(function, source) for _ in range(count))
        return [call for call in drawn if self.ends(function, call)]


def arithmetic(source):
    """One statement or two on numbers of any width."""
    features = {name for name in _ON_NUMBERS if source.random() < 0.6}
    return Program(source, features).module(most_statements=2)


GENERATORS = {
    "general": Generator(program),
    "arithmetic": Generator(arithmetic),
    "hazards": Generator(hazard, _REFUSALS),
    "loops": Generator(risky_loop, _REFUSALS, ends_soon),
    **{name: Generator(functools.partial(themed, name), _REFUSALS) for name in THEMES},
    "calls": Generator(calls, _REFUSALS, compiling=eagerly),
    "rounds": Generator(rounds, _REFUSALS, compiling=in_lanes_at_any_cost),
    "mixtures": Generator(mixture, _REFUSALS),
}
