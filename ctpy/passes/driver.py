"""Runs passes in order, and each analysis whenever a pass needs it and it is stale.

A stale label says nothing. A stale fact is still true, but may be less than could be known. From
linearisation on nothing is inferred again: the builder gives new values their labels and facts.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import TypeAlias

from ctpy.abi.entry import Failure
from ctpy.abi.targets import Target
from ctpy.analysis.ranges import Decisions, infer_ranges
from ctpy.analysis.secrecy import Control, infer_labels
from ctpy.ir.checker import check
from ctpy.ir.nodes import Function
from ctpy.ir.op import Phase
from ctpy.ir.printer import format_function
from ctpy.language.types import Signature

# Called after each pass and each analysis, with its name.
Observer: TypeAlias = Callable[[str, Function], None]
# Gives the number that C knows each failure by.
ErrorNumbering: TypeAlias = Callable[[Iterable[Failure]], tuple[int, ...]]


class Analysis(enum.Flag):
    NONE = 0
    LABELS = enum.auto()
    RANGES = enum.auto()  # these rest on the labels
    ALL = LABELS | RANGES


class StaleAnalysis(Exception):
    """A pass has used an analysis that it does not say that it needs. A fault in ctpy."""


@dataclass(frozen=True)
class Pass:
    name: str
    run: Callable[[Unit], None]
    needs: Analysis
    spoils: Analysis
    leaves: Phase | None  # the phase that it brings the function to


@dataclass(frozen=True)
class Group:
    """Passes that run only if there is work for them."""

    passes: tuple[Pass, ...]
    when: Callable[[Function], bool]  # may read the labels


def step(
    needs: Analysis = Analysis.NONE,
    spoils: Analysis = Analysis.NONE,
    leaves: Phase | None = None,
) -> Callable[[Callable[[Unit], None]], Pass]:
    """Make a pass of a function."""
    return lambda run: Pass(run.__name__, run, needs, spoils, leaves)


def dumping(folder: Path) -> Observer:
    """An observer that writes the IR to a numbered file after each step, and checks it."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = itertools.count()

    def observe(name: str, function: Function) -> None:
        (folder / f"{next(numbers):02}-{name}.txt").write_text(format_function(function), "utf-8")
        check(function)

    return observe


@dataclass(frozen=True)
class Source:
    """What was traced."""

    function: FunctionType
    signature: Signature
    constants: dict[str, object]
    target: str


@dataclass(frozen=True)
class Batching:
    shared: tuple[str, ...]
    error_codes: ErrorNumbering | None  # for C, which gets a status for each row


class Unit:
    """A function on its way through the passes, with its options and what is known of it."""

    def __init__(
        self,
        function: Function,
        source: Source,
        target: Target,
        stride: int,
        spectre: bool,
        observer: Observer | None = None,
        tidy: tuple[Pass, ...] = (),
        batch: Batching | None = None,
    ) -> None:
        self.batch = batch
        self.function, self.target, self.stride, self.spectre = function, target, stride, spectre
        self.source, self._observer, self._tidy = source, observer, tidy
        self._control, self._decisions = Control(), Decisions()
        self._fresh = self._granted = self._spoilt = Analysis.NONE
        self._label: Callable[[Function], Control] = infer_labels

    def tidy_routine(self, function: Function, label: Callable[[Function], Control]) -> None:
        """`label` infers its labels, which follow from those of its arguments."""
        unit = Unit(function, self.source, self.target, self.stride, self.spectre)
        unit._label = label
        unit.run(self._tidy)

    @property
    def control(self) -> Control:
        self._require(Analysis.LABELS)
        return self._control

    @property
    def decisions(self) -> Decisions:
        self._require(Analysis.RANGES)
        return self._decisions

    def run(self, passes: Iterable[Pass | Group]) -> None:
        for each in passes:
            if isinstance(each, Group):
                self._refresh(Analysis.LABELS)
                self.run(each.passes if each.when(self.function) else ())
                continue
            self._refresh(each.needs)
            self._granted, self._spoilt = each.needs, each.spoils
            each.run(self)
            self._granted = Analysis.NONE
            self._fresh &= ~self._spoilt
            self.function.phase = each.leaves or self.function.phase
            self.observe(each.name)

    def keep_analyses(self) -> None:
        """For a pass that has changed nothing, and so spoils nothing this time."""
        self._spoilt = Analysis.NONE

    def observe(self, name: str) -> None:
        if self._observer:
            self._observer(name, self.function)

    def _require(self, analysis: Analysis) -> None:
        if analysis not in self._granted:
            raise StaleAnalysis(f"this pass does not say that it needs {analysis}")

    def _refresh(self, needs: Analysis) -> None:
        if needs in self._fresh:
            return
        if self.function.phase >= Phase.SIZED:
            raise StaleAnalysis(f"it is too late to infer {needs} again")
        if Analysis.LABELS not in self._fresh:
            self._control, self._fresh = self._label(self.function), Analysis.LABELS
        if Analysis.RANGES in needs:
            self._decisions, self._fresh = infer_ranges(self.function, self._control), Analysis.ALL
            self.observe("infer_ranges")
