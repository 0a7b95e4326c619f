"""Choose, for each call of a routine, between a copy of its body and code that is shared.

Takes the tracer's IR. Afterwards no `invoke` is left. Calls share a `Subroutine` if that saves much
code, costs little time and loses nothing that the analyses need. The verifier joins all the ways
into a subroutine, so calls whose arguments have different labels get different ones.
"""

from __future__ import annotations

from collections import defaultdict

from ctpy.analysis.ranges import infer_ranges
from ctpy.analysis.secrecy import Control, infer_labels
from ctpy.ir import op
from ctpy.ir.cloning import substitute
from ctpy.ir.facts import ANYTHING
from ctpy.ir.nodes import Block, Value, operations
from ctpy.passes.driver import Analysis, Unit, step
from ctpy.passes.lower.place_calls.sharing import Sharing
from ctpy.passes.lower.place_calls.summaries import Summaries, Summary, routine_of


@step(spoils=Analysis.ALL)
def place_calls(unit: Unit) -> None:
    function = unit.function
    if not _calls(function.body):
        return
    summaries = Summaries(unit)
    summaries.inline(function.body)
    sharing = Sharing(function)
    # Callers go first, since each copy of one brings more calls of what it calls.
    while calls := _calls(function.body):
        highest = max(routine_of(each).height for each in calls)
        calls = [each for each in calls if routine_of(each).height == highest]
        control = infer_labels(function, effect_of=summaries.effect)
        if any(x.elastic for each in calls for x in each.call.reads) or not all(
            map(_is_bounded, calls)
        ):
            infer_ranges(function, control)
        groups: dict[Summary, list[Value]] = defaultdict(list)
        for each in calls:
            if _can_share(each, summaries.of(each), control):
                groups[summaries.of(each)].append(each)
        for summary, group in groups.items():
            if len(group) >= summaries.fewest_calls:
                sharing.add(summary, group)
        substitute(function.body, sharing.replace_calls())
        summaries.inline(function.body, forced=set(calls))


def _calls(block: Block) -> list[Value]:
    return [each for each in operations(block) if each.code is op.INVOKE]


def _is_bounded(call: Value) -> bool:
    facts = [x.fact for x in call.arguments if not x.vector]
    facts += [x.contents or ANYTHING for x in call.call.reads if x.elastic]
    return all(each.bounded for each in facts)


def _can_share(call: Value, summary: Summary, control: Control) -> bool:
    """Shared code runs unmasked, so where Python might not run it, it must end and cannot fail."""
    if not summary.stands_alone or not _is_bounded(call):
        return False
    counters = (each.counter for each in summary.routine.extents if each.counter is not None)
    if any(call.arguments[index].secret for index in counters):
        return False
    return summary.is_total or not (call in control.waiting or summary.fails_secretly)
