"""The state of one running function."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from ctpy.errors import Position
from ctpy.frontend.state.values import Box, Object
from ctpy.ir.buffers import Buffer
from ctpy.options import Options

if TYPE_CHECKING:
    from ctpy.frontend.state.flow import Label


class Handler(NamedTuple):
    """An open `try`. Exceptions of these classes jump to its label."""

    label: Label | None  # None at a generator's edge, where a StopIteration becomes a RuntimeError
    classes: tuple[type, ...]


GENERATOR_EDGE = Handler(None, (StopIteration,))


class LoopExits(NamedTuple):
    leave: Callable[[], NoReturn]
    next_round: Callable[[], NoReturn]


class Resumption(NamedTuple):
    """A generator is on its way back to a `yield`, and skips all that does not hold it."""

    path: frozenset[ast.AST]  # the `yield`, and what it stands in
    sent: Object
    thrown: bool  # `sent` is an exception to raise there


@dataclass(eq=False)
class Frame:
    """The variables of a running function or comprehension, and where control may go from it."""

    cells: dict[str, Box | None]  # None for a name that is declared global
    parent: Frame | None  # the traced code around it
    origin: FunctionType  # the real function whose globals and closure it sees
    options: Options  # of the nearest ctpy function
    caller: Position | None
    hidden: bool = False  # ctpy's own code, reported at the caller's line
    node: ast.AST | None = None
    for_closures: Frame | None = None  # what a function defined here sees, if not this frame
    first: str | None = None  # the name of its first parameter, which `super()` needs
    classified: frozenset[Buffer] = frozenset()  # memory that this call, or a caller, got as Secret
    returns: Callable[[Object], NoReturn] | None = None
    loop: LoopExits | None = None
    handlers: tuple[Handler, ...] = ()  # its callers' too, outermost first
    handling: Object = None  # what a bare `raise` raises
    consumer: Callable[[Object], object] | None = None  # what takes each `yield`
    suspend: Callable[[ast.expr, Object], NoReturn] | None = None  # or else, how it stops at one
    resuming: Resumption | None = None

    def cell(self, name: str) -> Box | None:
        frame: Frame | None = self
        while frame:
            if name in frame.cells:
                return frame.cells[name]
            frame = frame.parent
        return None

    def boxes(self) -> Iterator[Box]:
        yield from filter(None, self.cells.values())
        if self.parent:
            yield from self.parent.boxes()
