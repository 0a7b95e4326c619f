"""Which lists and bytearrays may be one object in Python, though the tracer holds them apart.

Each has a list of the others. Once those lists get long, all that are connected share one, which
is coarser but takes no time to extend.
"""

from __future__ import annotations

from collections.abc import Iterable

from ctpy.frontend.state.values import Sequence

_MOST = 64


class _Crowd(list[Sequence]):
    """The aliases of each of its members."""


def is_crowded(x: Sequence) -> bool:
    return isinstance(x.aliases, _Crowd)


def link(new: Sequence, others: Iterable[Sequence]) -> None:
    """Make `new`, which has no aliases yet, an alias of these."""
    new.aliases = sorted(set(others), key=lambda each: each.serial)
    crowds = [each.aliases for each in new.aliases if is_crowded(each)]
    if not crowds and len(new.aliases) <= _MOST:
        for each in new.aliases:
            each.aliases.append(new)
        return
    crowd, pending = max(crowds, key=len, default=_Crowd()), [new]
    while pending:
        each = pending.pop()
        if each.aliases is not crowd:
            pending += each.aliases
            each.aliases.clear()  # another crowd is gone through only once
            each.aliases = crowd
            crowd.append(each)


def around(x: Sequence) -> list[Sequence]:
    """What to `link` a stand-in for `x` to."""
    return [x] if is_crowded(x) else [x, *x.aliases]
