"""Runs the rounds of a loop in lanes, where they do not depend on each other.

Takes IR whose memory operations are plain loads and stores. A new loop goes before the program's
own, and runs whole *groups* of ordinary rounds. The program's loop goes on from there, so it is the
one to run the odd rounds, leave early and raise. Only public values decide how many groups run.

    survey      rules out most loops at a glance
    following   writes down one ordinary round, with `sums` and `memory`
    states      what is carried between rounds, and how many are ordinary
    streams     where they read and write, and whether that lets them run together
    kernel      chooses the lanes
    groups      writes the new loop, with `records`, if by `costs` it is faster
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctpy.abi.targets import Target
from ctpy.analysis.effort import likely_rounds
from ctpy.analysis.provenance import in_users_code, is_in_ctpy
from ctpy.ir import op
from ctpy.ir.nodes import CONSTRUCTS, Block, Function, Loop, Scope, Value, ends, operations
from ctpy.passes.driver import Unit, step
from ctpy.passes.lanes.loops.costs import Gain, scalar_work
from ctpy.passes.lanes.loops.following import Round
from ctpy.passes.lanes.loops.groups import Groups
from ctpy.passes.lanes.loops.kernel import Kernel
from ctpy.passes.lanes.loops.settings import short_settings
from ctpy.passes.lanes.loops.states import States
from ctpy.passes.lanes.loops.survey import ON_VECTORS, Surroundings, Survey, Unsuited

_TAIL = "it finishes what a loop on vectors began"
_MOST_ADDED = 3500  # operations, past which no more loops are tried: they take time to compile
_HOT = 1000  # simple instructions. A loop that does less gets no explanation
_HOT_SHARE = 0.2  # and nor does one that does less than this of the function's work
_LONG = 1 << 16  # rounds, past which a loop's count is taken to follow a free length


class _Site(NamedTuple):
    """A loop of the program's. It ends its block."""

    loop: Loop
    block: Block
    outer: tuple[Loop, ...]
    results: Sequence[Value]  # of the scope that it fills


@step()
def run_loops_in_lanes(unit: Unit) -> None:
    function = unit.function
    sites = list(_sites(function.body, (), ()))
    planner = _Planner(function, unit.target, sites)
    for site in sites:
        planner.survey(site)
    for site in planner.busiest_first():
        planner.plan(site)
    planner.explain()
    for loop, block, *_ in sites:
        for groups in planner.plans.get(loop, ()):
            block[-1:-1], loop.starts = groups.code, groups.starts
            function.transforms += groups.kernel.function.transforms
            if ends(groups.code):
                block.pop()
        if loop in planner.gains:
            loop.likely = 0


def _sites(block: Block, outer: tuple[Loop, ...], results: Sequence[Value]) -> Iterator[_Site]:
    """Inner loops first. One that a pass has made still has its `round`, and is left out."""
    for each in block:
        if isinstance(each, CONSTRUCTS):
            around = (*outer, each) if isinstance(each, Loop) else outer
            yield from _sites(each.body, around, each.phis if isinstance(each, Scope) else ())
        if isinstance(each, Loop):
            if not any(isinstance(x, Value) and x.code is op.ROUND for x in each.body[:1]):
                yield _Site(each, block, outer, results)


class _Planner:
    def __init__(self, function: Function, target: Target, sites: list[_Site]) -> None:
        self.function, self.target, self.sites = function, target, sites
        self.around = Surroundings(function)
        self.surveys: dict[Loop, Survey] = {}
        self.added = 0  # operations
        self.plans: dict[Loop, list[Groups]] = {}
        self.gains: dict[Loop, Gain] = {}
        self.reasons: dict[Loop, str] = {}
        self.left_by_vectors: set[Value] = set()  # where loops on vectors, and their tails, end

    def survey(self, site: _Site) -> None:
        loop = site.loop
        try:
            if any(start in self.left_by_vectors and not start.secret for start in loop.starts):
                raise Unsuited(_TAIL)
            self.surveys[loop] = Survey(loop, self.around)
        except Unsuited as reason:
            self.reasons[loop] = str(reason)
            if str(reason) in (ON_VECTORS, _TAIL):
                self.left_by_vectors.update(site.results)

    def busiest_first(self) -> list[_Site]:
        """Those that may suit, by the work of the nest that they are in."""
        sites = [site for site in self.sites if site.loop in self.surveys]
        by_loop: dict[Loop, float] = {}
        if len(sites) > 1:
            scalar_work(self.function.body, by_loop)
        return sorted(sites, key=lambda site: -by_loop.get((*site.outer, site.loop)[0], 0))

    def plan(self, site: _Site) -> None:
        loop, survey = site.loop, self.surveys[site.loop]
        if self.added > _MOST_ADDED:
            self.reasons[loop] = "busier loops have taken all the code that lanes may add"
            return
        if groups := self._attempt(survey, {}):
            self.gains[loop] = groups.gain
            return
        for inner, _, outer, _ in self.sites:
            if outer[-1:] == (loop,) and inner in self.gains:
                for setting in short_settings(inner, self.gains[inner].lanes, site.outer):
                    self._attempt(survey, setting)
                return

    def _attempt(self, survey: Survey, setting: dict[Value, int]) -> Groups | None:
        loop = survey.loop
        earlier = self.plans.get(loop)
        try:
            kernel = Kernel(States(Round(survey, setting, self.gains)))
            groups = Groups(kernel, self.target, earlier[-1].starts if earlier else loop.starts)
        except Unsuited as reason:
            self.reasons.setdefault(loop, str(reason))
            return None
        self.plans.setdefault(loop, []).append(groups)
        self.added += sum(1 for _ in operations(groups.code))
        where = "".join(f", where `{value.name}` is {n}" for value, n in setting.items())
        self._note(loop, f"{groups.shape.lanes} rounds run together{where}")
        return groups

    def explain(self) -> None:
        """Say why a hot loop of the user's is not in lanes, unless one in it or around it is."""
        served = {
            x for loop, _, outer, _ in self.sites if loop in self.plans for x in (loop, *outer)
        }
        left = [
            site
            for site in self.sites
            if not is_in_ctpy(site.loop.position)
            and site.loop not in served
            and self.plans.keys().isdisjoint(site.outer)
        ]
        by_loop: dict[Loop, float] = {}
        whole = scalar_work(self.function.body, by_loop) if left else 0
        for loop, _, outer, _ in left:
            work = by_loop.get(loop, 0) * math.prod(map(likely_rounds, outer))
            is_long = any(not x.count or x.count.fact.hi > _LONG for x in (loop, *outer))
            if (work >= _HOT or is_long) and work >= _HOT_SHARE * whole:
                self._note(loop, f"rounds run one after another: {self.reasons[loop]}")

    def _note(self, loop: Loop, detail: str) -> None:
        if not loop.is_implicit:
            self.function.note_transform("lanes", in_users_code(loop.position), detail)
