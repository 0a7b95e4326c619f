"""Finds the ctpy functions that some modules can call, the primitives among them."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import TypeGuard

import ctpy.primitives
from ctpy.function import Function
from ctpy.runtime.names import importable_name, is_primitive
from ctpy.runtime.origin import nested_codes

_PRIMITIVES = "ctpy.primitives"


def functions_of(modules: Iterable[ModuleType]) -> list[Function]:
    """Those in the modules' variables, and in whatever those hold, at any depth.

    A primitive's module stands for its `__all__`, and its class for all that the methods name.
    The search does not enter a ctpy function, whose callees are compiled into it, nor the modules,
    classes and functions of other packages.
    """
    modules = list(modules)
    own = {module.__name__ for module in modules}
    pending: list[object] = [value for module in modules for value in _variables(module)]
    for module in modules:
        pending += _primitives_named_by(_names(_code_of(module)))
    seen: dict[int, object] = {}
    for value in pending:
        if id(value) not in seen:
            seen[id(value)] = value
            pending += _held_by(value, own)
    return [value for value in seen.values() if _is_function(value)]


def _is_function(value: object) -> TypeGuard[Function]:
    """`isinstance` would run a proxy's `__class__`."""
    return issubclass(type(value), Function)


def label(function: Function) -> str:
    """A name to show, such as "sha2.SHA256._finish"."""
    name = importable_name(function) or f"{function.__module__}:{function.__qualname__}"
    module, _, path = name.partition(":")
    return f"{module.split('.')[2] if is_primitive(module) else module}.{path}"


def _variables(module: ModuleType) -> Iterator[object]:
    return (value for name, value in vars(module).items() if not name.startswith("__"))


def _held_by(value: object, own: set[str]) -> Iterable[object]:
    def is_ours(module: object) -> bool:
        return module in own or is_primitive(module)

    kind = type(value)
    if _is_function(value):
        return ()
    if issubclass(kind, ModuleType):
        namespace = object.__getattribute__(value, "__dict__")
        name = namespace.get("__name__")
        listed = namespace.get("__all__", ()) if is_primitive(name) and name != _PRIMITIVES else ()
        return [namespace[each] for each in listed]
    if issubclass(kind, type):
        assert isinstance(value, type)
        return [*vars(value).values(), *value.__bases__] if is_ours(value.__module__) else ()
    if kind is FunctionType:
        assert isinstance(value, FunctionType)
        held = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*held, *_named_by(value)] if is_ours(value.__globals__.get("__name__")) else held
    return gc.get_referents(value) if gc.is_tracked(value) else ()


def _named_by(function: FunctionType) -> Iterator[object]:
    """The globals that its code names. Of a primitive's module, only the attributes named."""
    names = _names(function.__code__)
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and is_primitive(value.__name__):
            yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value
    for name in names:
        if name.startswith(f"{_PRIMITIVES}."):  # it is imported when the function runs
            module = importlib.import_module(name)
            yield from (vars(module).get(attribute) for attribute in names)


def _primitives_named_by(names: list[str]) -> Iterator[object]:
    """What code may take from the package `ctpy.primitives`, which imports on first use."""
    if "primitives" in names or _PRIMITIVES in names:
        yield from (getattr(ctpy.primitives, n) for n in names if n in ctpy.primitives.__all__)


def _code_of(module: ModuleType) -> CodeType:
    file = Path(str(module.__file__))
    return compile(file.read_bytes(), file, "exec", dont_inherit=True)


def _names(code: CodeType) -> list[str]:
    return list(dict.fromkeys(name for each in nested_codes(code) for name in each.co_names))
