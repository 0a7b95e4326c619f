"""`copy.copy` and `copy.deepcopy`."""

from __future__ import annotations

import copy
import copyreg
import enum
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TypeAlias

from ctpy.frontend.model import attribute_access, calls, classes
from ctpy.frontend.model.rules import rule
from ctpy.frontend.objects import dicts, exceptions, grids, struct_instances
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import is_number
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import (
    MISSING,
    Mutable,
    Object,
    Traced,
    class_of,
    describe,
    reachable,
)
from ctpy.language.vec import Vec

Memo: TypeAlias = dict[int, tuple[Object, Object]]  # each original, with its copy

_PICKLING = (
    "__reduce__",
    "__reduce_ex__",
    "__getstate__",
    "__setstate__",
    "__getnewargs_ex__",
    "__new__",
    "__getattr__",
    "__getattribute__",
)


def _copied(t: Tracer, x: Object, memo: Memo | None) -> Object:
    """A deep copy has a memo."""
    cls = class_of(x)

    def inner(part: Object) -> Object:
        return part if memo is None else t.each(part, lambda each: _copied(t, each, memo))

    if not isinstance(x, Traced | tuple) or issubclass(cls, (Vec, enum.Enum)) or is_number(x):
        return x
    if cls in (bytes, str, frozenset, range, FunctionType):
        return x
    if memo is not None and id(x) in memo:
        return memo[id(x)][1]
    if isinstance(x, tuple):
        return tuple(map(inner, x))
    if memo is not None and isinstance(x, Mutable) and any(id(each) in memo for each in x.aliases):
        t.refuse("on some paths two parts of this are one object, and on others not")
    hook = classes.lookup(t, cls, "__copy__" if memo is None else "__deepcopy__")
    made: Object
    if hook:
        made = calls.call_member(t, hook, x, *([] if memo is None else [Dict({})]))
    elif isinstance(x, Struct):
        made = struct_instances.copy(t, struct_instances.allocate(t, x.type), x)
    elif isinstance(x, Instance):
        made = _instance(t, x, inner, memo)
    elif isinstance(x, calls.Method) and cls is MethodType:
        made = calls.Method(x.function, inner(x.receiver))
    elif isinstance(x, Dict):
        made = Dict({key: inner(value) for key, value in dicts.items_of(t, x).items()})
    elif cls in (list, bytearray, set):
        made = calls.call(t, vars(cls)["copy"], [x])
        if cls is list and isinstance(made, Sequence) and isinstance(made.contents, tuple):
            made.contents = tuple(map(inner, made.contents))
        if memo is not None and not isinstance(x, Mutable) and type(x) is not grids.Row:
            t.refuse(f"a {describe(x)} cannot be copied deeply")
    else:
        t.refuse(f"a {describe(x)} cannot be copied")
    if memo is not None:
        memo[id(x)] = (x, made)
    return made


def _instance(
    t: Tracer, x: Instance, inner: Callable[[Object], Object], memo: Memo | None
) -> Instance:
    plain_tuple = hasattr(x.python, "_fields") and not x.changeable
    own = any(classes.overrides(t, x.python, name) for name in _PICKLING) or x.payload() is not x
    if isinstance(x, exceptions.Error) or (own and not plain_tuple):
        t.refuse(f"copying a {x.describe()} does not compile", "Give its class a __copy__.")
    made = Instance(x.python, inner(x.payload()) if plain_tuple else MISSING)
    if memo is not None:
        memo[id(x)] = (x, made)  # for its own methods
    slots: list[str] = copyreg._slotnames(x.python)  # type: ignore[attr-defined]

    def put(name: str, value: Object) -> None:
        if value is not MISSING:
            attribute_access.put(t, made, name, inner(value))

    for name in () if plain_tuple else x.names(t):
        if name not in slots:
            made.set_own_attribute(t, name, inner(x.own_attribute(t, name)))
    for name in slots:  # unlike the others, these go through the class's own `__setattr__`
        t.options(attribute_access.optional(t, x, name, MISSING), functools.partial(put, name))
    return made


def _holds_itself(x: Instance) -> bool:
    """An attribute that is one of its own methods does not count."""
    parts = (part for part in x.held() if not _is_method_of(part, x))
    return x in reachable(*parts)


def _is_method_of(part: Object, x: Instance) -> bool:
    return isinstance(part, calls.Method) and part.receiver is x


@rule(copy.copy, direct=True)
def _copy(t: Tracer, x: Object) -> Object:
    return _copied(t, x, None)


@rule(copy.deepcopy, direct=True)
def _deep_copy(t: Tracer, x: Object, memo: Object = None) -> Object:
    if memo is not None or any(
        _holds_itself(part) for part in reachable(x) if isinstance(part, Instance)
    ):
        t.refuse("deepcopy compiles without a memo, and for what does not hold itself")
    return _copied(t, x, {})
