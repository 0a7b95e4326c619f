"""Helpers that are traced once, and called from several places.

The tracer leaves an `invoke` at each call of a `Routine`. `place_calls` then either puts a copy of
the body there, or has the calls `enter` one `Subroutine`.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.attributes import Node
from ctpy.ir.buffers import Buffer
from ctpy.ir.cloning import Cloner
from ctpy.ir.nodes import Block, If, Statement, Value, operations


class Extent(NamedTuple):
    """How much of a buffer a routine is given, or gives back."""

    most: int
    counter: int | None = (
        None  # the index of the parameter that counts its items, if they may be fewer
    )
    unit: int = 1  # the size of an item


@dataclass(eq=False)
class Routine(Node):
    """Its body uses no value from outside, and no buffer but its inputs and constants.

    The body starts with an `argument` for each parameter, and ends with `results`.
    """

    name: str
    position: Position  # of the call that it was traced for
    body: Block
    parameters: list[Value]
    inputs: list[Buffer]  # stand for the caller's own, which it may write
    outputs: list[Buffer]  # its locals that the caller gets
    extents: list[Extent]  # of the inputs, then of the outputs
    size: int  # as `Builder.emitted` counts, with all that it calls

    @functools.cached_property
    def height(self) -> int:
        """More than that of any routine that it calls."""
        callees = (each.call.routine for each in operations(self.body) if each.code is op.INVOKE)
        return 1 + max((each.height for each in callees if isinstance(each, Routine)), default=0)

    def copy_for(self, call: Value) -> Block:
        """Its body, on the operands and the buffers of an `invoke`."""
        copy = Cloner(self.position, call.position)
        copy.values.update(zip(self.parameters, call.arguments, strict=True))
        copy.buffers.update(zip(self.inputs, call.call.reads, strict=True))
        copy.buffers.update(zip(self.outputs, call.call.made, strict=True))
        return copy.block(self.body)


@dataclass(eq=False)
class Subroutine(Node):
    """Code that is emitted once. It stands under `if entered`, at the start of the function.

    Its arguments and results go through buffers that are `passed`, so an analysis that gives a
    buffer one label and one range sees all of its callers. A caller sets a tag, and `return` goes
    back to the `enter` that has that tag.
    """

    name: str
    memory: list[Buffer] = field(default_factory=list)  # all that is passed, either way


def subroutine_of(statement: Statement) -> Subroutine | None:
    """The subroutine whose code this statement holds."""
    if isinstance(statement, If) and statement.condition.code is op.ENTERED:
        return statement.condition.attribute_as(Subroutine)
    return None
