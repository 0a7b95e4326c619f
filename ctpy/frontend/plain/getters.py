"""`operator.itemgetter` and `operator.attrgetter`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping

from ctpy.language.stand_ins import stands_for


@stands_for(operator.itemgetter)
class ItemGetter:
    def __init__(self, first: object, /, *more: object) -> None:
        self._first, self._more = first, more

    def __call__(self, x: Mapping[object, object], /) -> object:
        if not self._more:
            return x[self._first]
        return tuple([x[index] for index in (self._first, *self._more)])


@stands_for(operator.attrgetter)
class AttributeGetter:
    def __init__(self, first: str, /, *more: str) -> None:
        self._paths = [str.split(name, ".") for name in (first, *more)]

    def __call__(self, x: object, /) -> object:
        found = tuple([functools.reduce(getattr, path, x) for path in self._paths])
        return found if len(found) > 1 else found[0]
