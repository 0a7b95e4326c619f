"""Real objects as traced values: what a function captures, and what CPython computes for it."""

from __future__ import annotations

import builtins
from types import (
    BuiltinFunctionType,
    EllipsisType,
    FunctionType,
    MethodType,
    ModuleType,
    NoneType,
    NotImplementedType,
)
from typing import Any

from ctpy.frontend.model.rules import LIFTERS
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import MISSING, Broken, Object, Traced
from ctpy.ir.nodes import note
from ctpy.language.fixed import Fixed
from ctpy.language.vec import Vec
from ctpy.runtime.captures import is_library

READONLY = "state that the function captures, which compiled code cannot change"
SCALARS = frozenset(
    {int, bool, float, complex, bytes, str, range, NoneType, EllipsisType, NotImplementedType}
)
_CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type)
_AS_THEY_ARE = (FunctionType, ModuleType, type, Traced, Fixed, Vec)
_CIRCULAR = Broken("this container holds itself", "")


class _Lifting:
    def __init__(self, t: Tracer, readonly: str, done: dict[int, tuple[object, Object]]) -> None:
        self.t, self.readonly, self.done = t, readonly, done

    def __call__(self, x: object) -> Object:
        kind = type(x)
        if kind in SCALARS or issubclass(kind, _AS_THEY_ARE):
            return x
        if id(x) not in self.done:
            self.done[id(x)] = (x, _CIRCULAR)
            try:
                lifted = LIFTERS.get(kind, LIFTERS[object])(self.t, x, self)
            finally:
                del self.done[id(x)]
            if self.readonly and isinstance(lifted, Traced) and (anchor := lifted.anchor()):
                anchor.serial = 0  # it is older than every scope
            self.done[id(x)] = (x, lifted)
        return self.done[id(x)][1]


def hold(t: Tracer, x: object) -> Object:
    """A captured object, which cannot be written. It is `Broken` if it cannot be compiled in."""
    if type(x) in SCALARS or issubclass(type(x), _AS_THEY_ARE):
        return x
    return _Lifting(t, READONLY, t.outside.lifted)(x)


def lift(t: Tracer, x: object) -> Object:
    """The same, for an object that is about to be used."""
    lifted = hold(t, x)
    if isinstance(lifted, Broken):
        t.refuse_broken(lifted)
    return lifted


def adopt(t: Tracer, x: object, originals: dict[int, tuple[object, Object]]) -> Object:
    """A result of CPython's, which is new but for those parts that are copies of `originals`."""
    return _Lifting(t, "", originals)(x)


def unfit(x: object) -> Broken:
    """For an object whose changes would not be noticed."""
    fix = "Capture only numbers, bytes, text, containers of them and objects of your own classes."
    if _is_buffer(x) or hasattr(type(x), "_ctpy_type"):
        fix = "Pass it as an argument, or convert it to an int, bytes or a list."
    return Broken(f"a captured {type(x).__name__} cannot be compiled in", fix)


def _is_buffer(x: Any) -> bool:
    try:
        memoryview(x).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


def peek(function: FunctionType, name: str) -> object:
    """What a name is in the closure, the module or the built-ins of `function`, or MISSING."""
    free = function.__code__.co_freevars
    try:
        if name in free and function.__closure__:
            return function.__closure__[free.index(name)].cell_contents
    except ValueError:
        return MISSING
    scope = function.__globals__
    return scope[name] if name in scope else vars(builtins).get(name, MISSING)


def variable(t: Tracer, function: FunctionType, name: str) -> Object:
    if (value := peek(function, name)) is MISSING:
        mistyped(t, f"name '{name}' is not defined", NameError)
    return read(t, value, name)


def read(t: Tracer, value: object, name: str) -> Object:
    """Lift what a name or attribute holds, and list it in the report if it is data."""
    if type(value) is FunctionType:
        return value
    if not t.frame.hidden and (name, t.position.file) not in t.outside.reported:
        kind = type(value)
        if not issubclass(kind, _CODE) and not kind.__module__.startswith("ctpy."):
            t.outside.reported.add((name, t.position.file))
            t.function.captures.append(note("capture", t.position, name))
    return lift(t, value)


def require_watched(t: Tracer, name: str) -> None:
    """Before an attribute of something captured is read, by a name that its code may not have."""
    frame = t.frame
    home = frame.origin.__globals__.get("__name__")
    if not frame.hidden and name in frame.origin.__code__.co_names and not is_library(home):
        return
    if name not in t.outside.watched:
        t.refuse(
            f"this reads `{name}` of something captured, by a name that the code does not have",
            f"Write `.{name}` somewhere in the function.",
        )
