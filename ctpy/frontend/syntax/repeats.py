"""Answers a call that repeats an earlier one on the same path, without tracing it again.

A function that is given only numbers can reach nothing that changes. So if a call gave a number and
had no effect, the same call gives the same number. A recursion such as Fibonacci's is then traced
once for each distinct call.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType

from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Number, raw
from ctpy.frontend.state.values import Object
from ctpy.frontend.syntax import functions
from ctpy.ir.nodes import Value


def once(
    t: Tracer, function: FunctionType, arguments: list[Object], trace: Callable[[], Object]
) -> Object:
    """What `trace` gives, which makes the call."""
    key = _key(t, function, arguments)
    if key is None:
        return trace()
    if key in t.known:
        return t.answers[key]
    start, before = len(t.block), (t.unfinished.contents, t.callers_read)
    result = trace()
    # Traced again where more is known, a run-time result may become a constant. That is given up
    # only in a recursion, where there is most to gain.
    lasting = isinstance(result, int) or (
        type(result) is Number and functions.node_of(t, function) in t.calls
    )
    if lasting and (t.unfinished.contents, t.callers_read) == before:
        if all(type(each) is Value and not each.code.effect for each in t.block[start:]):
            t.remember(key, raw(result))
            t.answers[key] = result
    return result


def _key(t: Tracer, function: FunctionType, arguments: list[Object]) -> object:
    """All that the call's outcome depends on, or None if that is more than numbers."""
    frame = t.frame
    if frame.handling or t.describing or t.recursions or frame.options.max_depth is not None:
        return None
    key: list[object] = [function, frame.options, frame.hidden]
    for x in arguments:
        if type(x) is Number and not x.is_bool:
            key += x.kind, t.settled(x.value)
        elif isinstance(x, int):
            key += type(x), int(x)
        else:
            return None
    return tuple(key)
