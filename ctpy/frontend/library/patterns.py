"""Regular expressions, on text that is known when compiling. CPython does the matching."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctpy.frontend.model import captured
from ctpy.frontend.model.rules import Lifting, lifter, members, rule
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import evaluate
from ctpy.frontend.state.values import Object, Record

_SEARCHES = ("findall", "fullmatch", "match", "search", "split", "sub")
_OF_A_MATCH = ("__getitem__", "end", "group", "groupdict", "groups", "span", "start")
_IMPURE_FLAGS = re.DEBUG | re.LOCALE


@dataclass(frozen=True, eq=False)
class Opaque(Record):
    """A real pattern or match, neither of which can change."""

    original: re.Pattern[Any] | re.Match[Any]

    def python_class(self) -> type:
        return type(self.original)


@lifter(re.Pattern, re.Match)
def _lift(t: Tracer, x: re.Pattern[Any] | re.Match[Any], lift: Lifting) -> Object:
    if isinstance(x, re.Match):  # a captured one may look into a bytearray
        return captured.unfit(x) if lift.readonly else Opaque(x)
    return captured.unfit(x) if x.flags & _IMPURE_FLAGS else Opaque(x)


def _real(t: Tracer, x: Object) -> object:
    if isinstance(x, Opaque):
        return x.original
    if type(x) in captured.SCALARS:
        return x
    t.refuse(
        "a regular expression compiles only for str and bytes that are known when compiling",
        "Write it out with loops and comparisons.",
    )


def _by_cpython(function: Any) -> Callable[..., Object]:
    def run(t: Tracer, /, *arguments: Object, **named: Object) -> Object:
        given = [_real(t, x) for x in arguments]
        keywords = {name: _real(t, x) for name, x in named.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                result = evaluate(t, lambda: function(*given, **keywords))
        except re.error as error:
            t.refuse(f"this regular expression is not valid: {error}")
        return captured.adopt(t, result, {})

    return run


for _function in (re.compile, *members(re.Pattern, *_SEARCHES), *members(re.Match, *_OF_A_MATCH)):
    rule(_function)(_by_cpython(_function))
