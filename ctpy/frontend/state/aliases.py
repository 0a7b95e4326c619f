"""Which mutable objects may be one object in Python, though the tracer holds them apart.

Each has a list of the others. Once those lists get long, all that are connected share one, which
is coarser but takes no time to extend.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from ctpy.frontend.state.values import Broken, Mutable, Object

if TYPE_CHECKING:
    from ctpy.frontend.state.flow import Tracer

_T = TypeVar("_T")
_MOST = 64


class _Crowd(list[Mutable]):
    """The aliases of each of its members."""


def is_crowded(x: Mutable) -> bool:
    return isinstance(x.aliases, _Crowd)


def link(new: Mutable, others: Iterable[Mutable]) -> None:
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


def around(x: Mutable) -> list[Mutable]:
    """What to `link` a stand-in for `x` to."""
    return [x] if is_crowded(x) else [x, *x.aliases]


ALIASED = Broken(
    "this may be the same object as another one that has been written since their paths met",
    "Copy it where the two part, as in list(x) or bytearray(x).",
)


def about_to_write(t: Tracer, target: Mutable) -> None:
    """Refuse a write that cannot be made, and break what else may be the same object."""
    if isinstance(target.contents, Broken):
        t.refuse_broken(target.contents)
    for each in (target, *target.aliases):
        if each.readonly and (each is target or each.serial < target.serial):
            t.refuse(f"this writes to {each.readonly}", "Work on a copy that the function makes.")
        if each.borrowed and each is not target and each.serial < target.serial:
            t.refuse("on some paths this writes to an argument, and on others not", ALIASED.fix)
        if t.rolling.apart:
            t.written.add(each)
        if each is not target:
            t.heap.set(each, ALIASED)


def contents(t: Tracer, x: Mutable, kind: type[_T]) -> _T:
    """What an object holds, unless that has been lost."""
    if isinstance(x.contents, Broken):
        t.refuse_broken(x.contents)
    assert isinstance(x.contents, kind)
    return x.contents


def write(t: Tracer, target: Mutable, new: Object) -> None:
    about_to_write(t, target)
    t.heap.set(target, new)


@contextlib.contextmanager
def frozen(x: Mutable, why: str) -> Iterator[None]:
    """Refuse writes to `x` meanwhile."""
    before, x.readonly = x.readonly, x.readonly or why
    try:
        yield
    finally:
        x.readonly = before
