"""What stands between a caller and a function's stub."""

from __future__ import annotations

import array
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, MappingProxyType
from typing import Any

from ctpy import tracebacks
from ctpy.language.context import interpreting
from ctpy.runtime import capi, cpu, guards
from ctpy.runtime.guards import MISSING, Guard

_Call = Callable[..., Any]

# Each gives null for None.
_GETTERS = {
    guards.CODE: "PyFunction_GetCode",
    guards.DEFAULTS: "PyFunction_GetDefaults",
    guards.KEYWORD_DEFAULTS: "PyFunction_GetKwDefaults",
}

# A parameter may have any name, even a built-in's.
_FORWARD = """
def forward{parameters}:
    try:
        return _ctpy_python({as_given}) if _ctpy_interpreting() else _ctpy_native({values})
    except _ctpy_exception as _ctpy_error:
        _ctpy_hide(_ctpy_error)
        raise
"""


def direct(
    name: str, parameters: Sequence[inspect.Parameter], native: _Call, python: _Call
) -> _Call:
    """A function with these parameters that passes them to `native` in order.

    CPython then handles keywords, defaults and mistakes, faster than any code of ours could.
    """
    bare = [each.replace(default=each.empty, annotation=each.empty) for each in parameters]
    named = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    values = [each.name for each in parameters]
    as_given = [f"{each}={each}" if each in named else each for each in values]
    scope: dict[str, Any] = {
        "_ctpy_interpreting": interpreting.get,
        "_ctpy_python": python,
        "_ctpy_native": native,
        "_ctpy_exception": Exception,
        "_ctpy_hide": tracebacks.hide_boundary,
    }
    source = _FORWARD.format(
        parameters=inspect.Signature(bare), as_given=", ".join(as_given), values=", ".join(values)
    )
    exec(compile(source, tracebacks.GENERATED_FILE, "exec"), scope)
    forward: FunctionType = scope["forward"]
    forward.__code__ = forward.__code__.replace(co_name=name)
    forward.__qualname__ = name
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    forward.__defaults__ = tuple(value for key, value in defaults.items() if key not in named)
    forward.__kwdefaults__ = {key: value for key, value in defaults.items() if key in named}
    return forward


def guarded(
    parameters: Sequence[inspect.Parameter],
    checks: Iterable[Guard],
    *,
    native: _Call,
    direct: _Call,
    changed: _Call,
) -> _Call:
    """Passes a call to `changed` if a check fails, and otherwise to `direct`.

    One that `direct` would hand to `native` just as it is goes there with no Python frame.
    """
    checks = tuple(checks)
    if not capi.HAS_GIL:
        unchanged = guards.all_of(checks)
        return lambda *args, **kwargs: (direct if unchanged() else changed)(*args, **kwargs)
    rows = [_row(each) for each in checks]
    others = [each for each, row in zip(checks, rows, strict=True) if not row]
    test = guards.all_of(others) if others else None
    by_keyword = any(each.kind is each.KEYWORD_ONLY for each in parameters)
    objects = native, direct, changed, interpreting
    table = array.array("q", [-1 if by_keyword else len(parameters), *map(id, objects)])
    table.append(id(test) if test else 0)
    for row in rows:
        table.extend(row)
    kept = table.tobytes(), objects, test, checks
    return capi.builtin("call", cpu.resident().address("front"), kept, keywords=True)


def _row(guard: Guard) -> tuple[int, ...]:
    """The probe that `front` makes for a guard, or nothing if it takes Python."""
    template, (subject, *rest) = guard
    kind, expected = type(subject), 0 if not rest or rest[-1] is MISSING else id(rest[-1])
    if template == guards.ENTRY and kind is dict:
        return _address("PyDict_GetItem"), id(subject), id(rest[0]), expected, False
    if template == guards.ENTRY and kind is MappingProxyType and expected:  # a class's
        return _address("PyObject_GetItem"), id(subject), id(rest[0]), expected, True
    if template == guards.CELL:
        return _address("PyCell_Get"), id(subject), 0, expected, True
    if template in _GETTERS:
        expected = 0 if rest[0] is None else expected
        return _address(_GETTERS[template]), id(subject), 0, expected, False
    if template == guards.ITEMS and kind is list:
        return cpu.resident().address("if_same"), id(subject), expected, expected, False
    return ()


@functools.cache
def _address(function: str) -> int:
    import ctypes

    return ctypes.c_void_p.from_buffer(ctypes.pythonapi[function]).value or 0
