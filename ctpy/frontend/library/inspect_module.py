"""What `inspect` says of the line that called a function, which decorators ask in order to warn."""

from __future__ import annotations

import ast
import inspect
import linecache
from dataclasses import dataclass
from types import FrameType

from ctpy.errors import Position
from ctpy.frontend.model.rules import method, rule
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import Object, Record


@dataclass(frozen=True, eq=False)
class Activation(Record):
    """A frame object. Only a caller's has a line, since it stands still during the call."""

    caller: Position | None
    line: Position | None = None

    def python_class(self) -> type:
        return FrameType


@rule(inspect.currentframe, direct=True)
def _current(t: Tracer, /) -> Activation:
    return Activation(t.frame.caller if isinstance(t.frame.node, ast.FunctionDef) else None)


@method(FrameType, "f_back")
def _back(t: Tracer, x: Activation, /) -> Activation:
    if x.caller is None:
        t.refuse("this frame's caller is not known when compiling")
    t.callers_read += 1
    return Activation(None, x.caller)


@rule(inspect.getframeinfo, direct=True)
def _describe(t: Tracer, x: Object, /) -> Instance:
    if not isinstance(x, Activation) or x.line is None or x.line.end < 0:
        t.refuse("getframeinfo compiles only for a caller's frame, and a call that is on one line")
    made = Instance(_FrameInfo)
    made.set_own_attribute(t, "code_context", Sequence(list, (linecache.getline(*x.line[:2]),)))
    return made


class _FrameInfo:
    """Of `inspect.Traceback`, the one field that is the same wherever the file is."""
