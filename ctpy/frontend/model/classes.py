"""Finds members in real classes, as Python does."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    GetSetDescriptorType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import NoReturn, TypeGuard

from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.outside import Member
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import Broken, Choice, Object, Traced, class_of
from ctpy.runtime.captures import is_jit

_BUILT_IN = (WrapperDescriptorType, MethodDescriptorType, ClassMethodDescriptorType)
_CACHED = type(functools.lru_cache(len))


def lookup(t: Tracer, cls: type, name: str) -> Member | None:
    try:
        return t.outside.members[cls, name]
    except KeyError:
        found = t.outside.members[cls, name] = search(cls.__mro__, name)
        return found


def search(bases: Iterable[type], name: str) -> Member | None:
    return next((Member(cls, vars(cls)[name]) for cls in bases if name in vars(cls)), None)


def is_built_in(member: object) -> TypeGuard[WrapperDescriptorType]:
    """Whether it is a method that is written in C."""
    return isinstance(member, _BUILT_IN)


def is_cached(x: object) -> bool:
    return type(x) is _CACHED


def is_method(member: object) -> bool:
    """Whether an instance becomes its first argument."""
    kind = type(member)
    if kind in (FunctionType, WrapperDescriptorType, MethodDescriptorType, _CACHED):
        return True
    return is_jit(member) or (isinstance(member, Traced) and member.python_class() is FunctionType)


def is_stand_in(cls: type) -> bool:
    """Whether it may lack what the class that it stands for has."""
    return is_plain(cls.__module__)


def is_plain(module: object) -> bool:
    return f"{module}.".startswith(("ctpy.frontend.", "ctpy.primitives._stand_ins."))


def is_local(cls: type) -> bool:
    """Whether traced code defined it. Its members may be traced values."""
    return "_ctpy_local" in vars(cls)


def common_class(x: Object) -> type | None:
    """The class of a value, or that of all its options."""
    if not isinstance(x, (Choice, Broken)):
        return class_of(x)
    classes = {common_class(option) for _, option in x.options} if isinstance(x, Choice) else ()
    return next(iter(classes)) if len(classes) == 1 else None


def lacks(t: Tracer, x: Object, message: str, exception: type[Exception] = TypeError) -> NoReturn:
    """The class of `x` has no member for what is being done to it."""
    if is_stand_in(class_of(x)):
        t.refuse(f"{message}, in compiled code")
    mistyped(t, message, exception)


def overrides(t: Tracer, cls: type, name: str) -> bool:
    """Whether a class has this member from code that is not Python's own."""
    member = lookup(t, cls, name)
    if member is None or isinstance(
        member.value, (*_BUILT_IN, BuiltinFunctionType, GetSetDescriptorType)
    ):
        return False
    function = getattr(member.value, "__func__", member.value)
    return getattr(function, "__module__", None) not in (
        "enum",
        "collections.abc",
        "_collections_abc",
    )
