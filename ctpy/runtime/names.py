"""Names for objects that have none of their own, such as a function made by another."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctpy.function import Function


def is_primitive(module: object) -> bool:
    """Whether this is the name of `ctpy.primitives` or of a module in it."""
    return f"{module}.".startswith("ctpy.primitives.")


def importable_name(value: object) -> str | None:
    """The "module:path" that `pkgutil.resolve_name` takes, if the value's module holds it."""
    homes = [value.__module__]
    if is_primitive(value.__module__):
        homes += filter(is_primitive, list(sys.modules))
    for home in homes:
        if module := sys.modules.get(home):
            for path, held in _members(module, list(vars(module))):
                if held is value:
                    return f"{home}:{path}"
    return None


def known_as(function: Function) -> str:
    """What a user calls it: `MLKEM768.decaps`, not `ParameterSet.__init__.<locals>.decaps`."""
    _, nested, own = function.__qualname__.rpartition("<locals>.")
    found = importable_name(function) if nested else None
    return found.partition(":")[2] if found else own


def public_primitive_name(value: object) -> str | None:
    """Such as "ctpy.primitives.mlkem:MLKEM768.decaps", for what every release will have."""
    home = ".".join(str(value.__module__).split(".")[:3])
    if module := sys.modules.get(home):
        for path, held in _members(module, getattr(module, "__all__", ())):
            if held is value and "._" not in path:
                return f"{home}:{path}"
    return None


def _members(module: ModuleType, names: Iterable[str]) -> Iterator[tuple[str, object]]:
    """These values of a module, and then the attributes of those that its package made."""
    values = {name: vars(module)[name] for name in names if name in vars(module)}
    yield from values.items()
    package = module.__name__.partition(".")[0]
    for name, value in values.items():
        cls = value if issubclass(type(value), type) else type(value)
        if str(cls.__module__).partition(".")[0] == package:
            for attribute, held in list(getattr(value, "__dict__", {}).items()):
                yield f"{name}.{attribute}", held.__func__ if type(held) is staticmethod else held
