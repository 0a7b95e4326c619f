"""Makes a function of one row into a function of many, for `ct.batch`.

A loop copies a *group* of rows into the frame, runs the body, and copies out what it has written.
In lanes, a group has a row for each lane, and the first is its *leader*. Every branch and address
is the leader's. A row that would go another way drops out, and leads a later group.
"""

from __future__ import annotations

from ctpy.ir.op import Phase
from ctpy.passes.batch.interface import Interface
from ctpy.passes.batch.leader import NoLanes, follow_leader, refuse_unsuited
from ctpy.passes.batch.lengths import expect_lengths
from ctpy.passes.batch.row_loop import RowLoop
from ctpy.passes.batch.varying import choose_shape
from ctpy.passes.batch.vectorising import Vectoriser
from ctpy.passes.driver import Unit, step
from ctpy.passes.lanes.numbers import Shape
from ctpy.passes.lanes.simplifying import simplify_for_lanes
from ctpy.passes.lanes.varying import find_varying
from ctpy.passes.lower.expand_accesses import flatten

__all__ = ["NoLanes", "expect_lengths", "loop_over_rows", "run_in_lanes"]


@step()
def loop_over_rows(unit: Unit) -> None:
    """Takes IR whose accesses are expanded. Each group is one row."""
    assert unit.batch
    interface = Interface(unit.function, unit.batch)
    RowLoop(interface, Shape(1, 64), unit.target).wrap()


@step(leaves=Phase.FLAT)
def run_in_lanes(unit: Unit) -> None:
    """Takes linearised IR, and expands its accesses. Raises `NoLanes` if it does not suit."""
    assert unit.batch
    function = unit.function
    interface = Interface(function, unit.batch)
    refuse_unsuited(interface, unit.target)
    varying = find_varying(function, interface.per_row)
    shape = choose_shape(function, varying, unit.target)
    follow_leader(interface, varying)
    flatten(function, shape.bits // 8, stride=1)
    simplify_for_lanes(function, varying.__contains__)
    loop = RowLoop(interface, shape, unit.target)
    Vectoriser(loop, find_varying(function, interface.per_row), unit.target).run()
    loop.wrap()
