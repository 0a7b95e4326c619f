"""One forward fixpoint over every edge.

Unless the machine says otherwise, no branch refines the state, so what holds at the end holds
whichever way each branch goes: that is the model of misprediction.
"""

from __future__ import annotations

from ctpy.verify import graph, intervals
from ctpy.verify.explain import findings
from ctpy.verify.graph import Block
from ctpy.verify.machine import Machine, Schedule
from ctpy.verify.state import State
from ctpy.verify.verdict import Finding, Verdict


def check(machine: Machine, start: int, state: State) -> Verdict:
    """Check the code that runs from `start`, given what is known there."""
    entry = machine.memory.entry
    try:
        components = graph.build(machine, start)
    except graph.TooLargeError:
        return Verdict(entry, (Finding("too-large", start, str(machine.decode(start))),), 0)
    blocks = [block for component in components for block in component]
    for schedule in machine.schedules():
        for block in blocks:
            block.state = None
        blocks[0].state = state.copy()
        machine.unlisted.clear()
        alarmed = [block for component in components for block in _settle(component, schedule)]
        if not alarmed:
            break
    count = sum(len(block.instructions) for block in blocks)
    markers, unlisted = tuple(sorted(machine.markers)), tuple(sorted(machine.unlisted))
    return Verdict(entry, findings(alarmed), count, markers, unlisted)


def _settle(component: list[Block], schedule: Schedule) -> list[Block]:
    """Sweep until no state changes. Return the blocks that then break a rule."""
    stale = {block for block in component if block.state is not None}
    alarmed: dict[Block, bool] = {}
    # An edge that cannot be taken yet brings nothing, unless no other reaches its block: dead code
    # is checked too.
    waiting: dict[Block, State] = {}
    for merge in schedule():
        if stale.isdisjoint(component):
            for block, state in waiting.items():
                if block.state is None:
                    block.state = state.copy()
                    stale.add(block)
        if stale.isdisjoint(component):
            break
        for block in component:
            if block not in stale:
                continue
            stale.remove(block)
            assert block.state is not None
            state = block.state.copy()
            for effect in block.effects:
                effect(state)
            alarmed[block] = bool(state.alarms)
            for n, successor in enumerate(block.successors):
                arriving, loops = state, successor.rank <= block.rank
                if block.assumptions:
                    block.assumptions[n](arriving := state.copy())
                    if arriving.impossible:
                        waiting[successor] = arriving
                        continue
                if successor.state is None:
                    successor.state = arriving.copy()
                elif not successor.state.absorb(arriving, merge if loops else intervals.join):
                    continue
                stale.add(successor)
    return [block for block in component if alarmed[block]]
