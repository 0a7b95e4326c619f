"""The values of an outer loop's variable for which a loop's inner loop is short.

In a transform the innermost count is halved or doubled from one layer to the next. Once it is too
short to fill the lanes, the loop around it can, but only for a count that is known when compiling.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ctpy.ir import op
from ctpy.ir.nodes import Loop, Value

_MOST_VALUES = 24  # that the variable takes
_MOST_SETTINGS = 4
_DEPTH = 6


def evaluate(value: Value, setting: Mapping[Value, int], depth: int = _DEPTH) -> int | None:
    """None unless the setting decides it."""
    if value in setting or value.constant is not None:
        return setting.get(value, value.constant)
    if not depth or not value.code.meaning or value.vector or value.attribute is not None:
        return None
    found = (evaluate(each, setting, depth - 1) for each in value.arguments)
    operands = [each for each in found if each is not None]
    if len(operands) < len(value.arguments) or (value.code is op.SHL and operands[1] > 64):
        return None
    number = value.code.meaning(*operands)
    return number if value.fact.admits(number) else None


def short_settings(inner: Loop, lanes: int, outer: Sequence[Loop]) -> list[dict[Value, int]]:
    """Those under which the inner loop has fewer rounds than `lanes`, if they are few."""
    if not inner.count or inner.count.constant is not None:
        return []
    for loop in outer:
        for phi, start, after in zip(loop.phis, loop.starts, loop.nexts, strict=True):
            if phi.secret or start.constant is None:
                continue
            settings = [{phi: number} for number in _course(phi, start.constant, after)]
            short = [x for x in settings if 0 < (evaluate(inner.count, x) or 0) < lanes]
            if 0 < len(short) <= _MOST_SETTINGS:
                return short
    return []


def _course(phi: Value, start: int, after: Value) -> Iterator[int]:
    number: int | None = start
    seen: set[int] = set()
    while number is not None and phi.fact.admits(number) and number not in seen:
        if len(seen) == _MOST_VALUES:
            return
        seen.add(number)
        yield number
        number = evaluate(after, {phi: number})
