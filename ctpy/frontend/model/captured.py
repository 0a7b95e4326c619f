"""The border between real Python objects and traced values."""

from __future__ import annotations

import array
import builtins
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from ctpy.frontend.objects import memory, structs
from ctpy.frontend.state import storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import (
    TRACED,
    Marker,
    Method,
    Region,
    Sequence,
    Table,
    View,
)
from ctpy.ir.nodes import constant, note
from ctpy.language.arrays import ArrayView, encode
from ctpy.limits import enforce
from ctpy.runtime.captures import is_constant

UNKNOWN = Marker("unknown")
_READONLY = "state that the function captures, which compiled code cannot change"
_CODE = (FunctionType, BuiltinFunctionType, MethodType, ModuleType, type)


def lift(t: Tracer, x: Any, fresh: bool = False) -> Any:
    """A real object as a traced value. It is read-only unless it is `fresh`."""
    if type(x) in (int, bool, bytes, str) or x is None or isinstance(x, TRACED):
        return x
    if not fresh and id(x) in t.lifted:
        return t.lifted[id(x)][1]
    if not fresh:  # stands in while a list that holds itself is lifted
        t.lifted[id(x)] = (x, UNKNOWN)
    lifted = _lift(t, x, fresh)
    if not fresh:
        t.lifted[id(x)] = (x, lifted)
    return lifted


def _lift(t: Tracer, x: Any, fresh: bool) -> Any:
    readonly = "" if fresh else _READONLY
    if isinstance(x, tuple | list | bytearray | array.array | dict):
        enforce("constant size", len(x), t.position, "Pass it as an argument.")
    result: Any
    if isinstance(x, tuple):
        return tuple.__new__(type(x), (lift(t, each, fresh) for each in x))
    if type(x) is dict:
        return Table(tuple(x), tuple(lift(t, each, fresh) for each in x.values()))
    if type(x) is set:
        return frozenset(x)
    if isinstance(x, MethodType):
        return Method(x.__func__, lift(t, x.__self__))
    if type(x) in (list, bytearray, array.array):
        kind = bytearray if type(x) is bytearray else list
        result = Sequence(kind, tuple(lift(t, each, fresh) for each in x), readonly)
    elif isinstance(x, ArrayView):
        data = storage.constant_buffer(encode(x, x.type, "the array"))
        held = Region(data, constant(len(x)), x.type.item)
        result = memory.array_over(held, x.type.item, readonly=_READONLY)
        result.base.serial = 0
        return result
    elif hasattr(type(x), "_ctpy_type") and isinstance(x._ctpy_memory, memoryview):
        result = structs.captured(x._ctpy_type, bytes(x._ctpy_memory), _READONLY)
        for leaf in structs.leaves(result):
            (leaf.base if isinstance(leaf, View) else leaf).serial = 0
        return result
    elif fresh or (is_constant(x) and type(x).__module__ != "numpy"):
        return x
    else:
        t.refuse(
            f"a captured {type(x).__name__} cannot be compiled in",
            "Pass it as an argument, or convert it to an int, bytes or a list.",
        )
    if not fresh:
        result.serial = 0
    return result


def lower(t: Tracer, x: Any) -> Any:
    """A real copy of a traced value, or UNKNOWN if some of it is not known when compiling."""
    if isinstance(x, Marker):
        return UNKNOWN
    if isinstance(x, tuple | Sequence | Table):
        items = x.values if isinstance(x, Table) else memory.in_registers(t, x)
        if items is None:
            return UNKNOWN
        lowered = []
        for each in items:
            lowered.append(each if type(each) is int else lower(t, each))
            if lowered[-1] is UNKNOWN:
                return UNKNOWN
        if isinstance(x, Table):
            return dict(zip(x.keys, lowered, strict=True))
        return x.kind(lowered) if isinstance(x, Sequence) else tuple.__new__(type(x), lowered)
    return UNKNOWN if isinstance(x, TRACED) else x


def variable(t: Tracer, function: FunctionType, name: str) -> Any:
    """A name that `function` takes from its closure, its module or the built-ins."""
    free = function.__code__.co_freevars
    try:
        if name in free and function.__closure__:
            value = function.__closure__[free.index(name)].cell_contents
        else:
            scope = function.__globals__
            value = scope[name] if name in scope else vars(builtins)[name]
    except (KeyError, ValueError):
        t.mistyped(f"name '{name}' is not defined", NameError)
    return read(t, value, name)


def read(t: Tracer, value: Any, name: str) -> Any:
    """Lift what a name or attribute holds, and list it in the report if it is data."""
    data = not isinstance(value, _CODE) and not type(value).__module__.startswith("ctpy.")
    if data and not t.frame.hidden and (name, t.position.file) not in t.tables:
        t.tables[name, t.position.file] = True
        t.function.captures.append(note("capture", t.position, name))
    return lift(t, value)
