"""Reads, writes and deletes attributes: by descriptors, `__dict__`, the class and hooks."""

from __future__ import annotations

import enum
from types import FunctionType, ModuleType
from typing import NoReturn

from ctpy.frontend.model import calls, captured, classes
from ctpy.frontend.model.iteration import Loopable
from ctpy.frontend.model.rules import RULES
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.outside import Member
from ctpy.frontend.state.raising import attempt, mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Choice,
    Object,
    Traced,
    class_of,
    describe,
    options_of,
)
from ctpy.runtime.captures import is_implicit, is_library
from ctpy.runtime.names import is_primitive


def get(t: Tracer, x: Object, name: str) -> Object:
    if isinstance(x, ModuleType) and x.__name__ == "ctpy" and not name.startswith("_"):
        if type(function := vars(x).get(name)) is FunctionType:
            return function  # as the rule for modules would find, and by far its commonest use
    return calls.dispatch(t, x, lambda each, cls: _get(t, each, cls, name))


def _get(t: Tracer, x: Object, cls: type, name: str) -> Object:
    if not t.frame.hidden and _is_only_ours(x, cls, name):
        t.refuse(f"the attribute `{name}` of this {describe(x)} does not compile")
    hook = classes.lookup(t, cls, "__getattribute__")
    fallback = classes.lookup(t, cls, "__getattr__")
    assert hook

    def usual() -> Object:
        if (hook.value in RULES and hook.owner is not object) or not _is_generic(hook):
            return calls.call_member(t, hook, x, name)
        return generic(t, x, cls, name)

    if fallback is None:
        return usual()
    return attempt(t, usual, (AttributeError,), lambda _: calls.call_member(t, fallback, x, name))


def _is_generic(hook: Member) -> bool:
    """Whether it is one of Python's own ways to get, set or delete an attribute."""
    names = ("__getattribute__", "__setattr__", "__delattr__")
    return classes.is_built_in(hook.value) and hook.value.__name__ in names


def _is_only_ours(x: Object, cls: type, name: str) -> bool:
    """Whether what stands in for an object may have this attribute where the object does not."""
    if isinstance(x, Loopable) and not x.has_own_class:
        return name not in ("__iter__", "__next__")
    return name.startswith("_") and not name.endswith("__") and classes.is_stand_in(cls)


def is_data_descriptor(t: Tracer, member: Member) -> bool:
    if type(member.value) is FunctionType:
        return False
    cls = class_of(member.value)
    return bool(classes.lookup(t, cls, "__set__") or classes.lookup(t, cls, "__delete__"))


def generic(t: Tracer, x: Object, cls: type, name: str) -> Object:
    """`object.__getattribute__`."""
    member = find(t, cls, name)
    if (
        member
        and is_data_descriptor(t, member)
        and classes.lookup(t, class_of(member.value), "__get__")
    ):
        return calls.bind(t, member.value, x, cls)
    if member is None or not classes.is_built_in(member.value) or cls.__dictoffset__:
        if isinstance(x, Choice):
            if any(_own(t, option, name) is not MISSING for _, option in x.options) or not member:
                return t.options(x, lambda option: generic(t, option, cls, name))
        elif (own := _own(t, x, name)) is not MISSING:
            if not any(option is MISSING for _, option in options_of(own)):
                return own
            return t.options(own, lambda y: _inherited(t, x, cls, name) if y is MISSING else y)
    return _inherited(t, x, cls, name)


def _inherited(t: Tracer, x: Object, cls: type, name: str) -> Object:
    member = classes.lookup(t, cls, name)
    if member is None:
        classes.lacks(t, x, f"'{describe(x)}' object has no attribute '{name}'", AttributeError)
    return bound(t, member, name, x, cls)


def find(t: Tracer, cls: type, name: str) -> Member | None:
    member = classes.lookup(t, cls, name)
    if member is not None:
        watch(t, member, name)
    return member


def watch(t: Tracer, member: Member, name: str) -> None:
    """Make sure that a change to this member would be noticed."""
    owner = member.owner
    if not (is_library(owner.__module__) or classes.is_local(owner) or classes.is_stand_in(owner)):
        generated = is_library(
            getattr(getattr(member.value, "__func__", member.value), "__module__", None)
        )
        generated = (
            generated
            or (isinstance(owner, enum.EnumType) or issubclass(owner, tuple))
            and name.startswith("_")
        )
        if not (generated or is_implicit(name, member.value) or is_primitive(owner.__module__)):
            captured.require_watched(t, name)


def bound(t: Tracer, member: Member, name: str, x: Object, cls: type) -> Object:
    if classes.lookup(t, class_of(member.value), "__get__"):
        return calls.bind(t, member.value, x, cls)
    return captured.read(t, member.value, name)


def _own(t: Tracer, x: Object, name: str) -> Object:
    if isinstance(x, Traced):
        return x.own_attribute(t, name)
    if (
        type(x) in captured.SCALARS
        or isinstance(x, tuple)
        or name not in getattr(x, "__dict__", ())
    ):
        return MISSING
    if not is_library(getattr(x, "__module__", None)):
        captured.require_watched(t, name)
    return captured.read(t, vars(x)[name], name)


def put(t: Tracer, x: Object, name: str, value: Object) -> None:
    """MISSING deletes the attribute."""

    def run(x: Object) -> None:
        deleting, cls = value is MISSING, class_of(x)
        hook = classes.lookup(t, cls, "__delattr__" if deleting else "__setattr__")
        if hook and not _is_generic(hook):
            calls.call_member(t, hook, x, *([name] if deleting else [name, value]))
        else:
            generic_put(t, x, name, value)

    t.options(x, run)


def generic_put(t: Tracer, x: Object, name: str, value: Object) -> None:
    """`object.__setattr__` and `object.__delattr__`."""
    cls = class_of(x)
    if isinstance(x, type | ModuleType) or (not isinstance(x, Traced) and cls.__dictoffset__):
        t.refuse(
            f"this writes to {captured.READONLY}", "Keep it in an object that the function makes."
        )
    member = find(t, cls, name)
    if member and is_data_descriptor(t, member):
        setter = classes.lookup(
            t, class_of(member.value), "__delete__" if value is MISSING else "__set__"
        )
        if setter is None:
            mistyped(t, f"the attribute '{name}' cannot be changed", AttributeError)
        if setter.value in RULES:
            RULES[setter.value].run(t, member.value, x, value)
        else:
            given = [x] if value is MISSING else [x, value]
            calls.call_member(t, setter, captured.lift(t, member.value), *given)
    elif not cls.__dictoffset__ or not isinstance(x, Traced):
        classes.lacks(
            t, x, f"'{describe(x)}' object has no attribute '{name}' to set", AttributeError
        )
    else:
        put_own(t, x, name, value)


def put_own(t: Tracer, x: Traced, name: str, value: Object) -> None:
    if value is MISSING:
        t.options(x.own_attribute(t, name), lambda old: old is MISSING and absent(t, x, name))
    x.set_own_attribute(t, name, value)


def absent(t: Tracer, x: Object, name: str) -> NoReturn:
    mistyped(t, f"'{describe(x)}' object has no attribute '{name}'", AttributeError)


def optional(t: Tracer, x: Object, name: str, default: Object) -> Object:
    """`getattr` with a default."""
    return attempt(t, lambda: get(t, x, name), (AttributeError,), lambda _: default)
