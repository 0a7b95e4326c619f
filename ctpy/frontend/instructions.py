"""Chooses a CPU instruction for an operation of `ctpy.language.instructions`.

Where the target has none, the operation's portable definition is traced instead.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from ctpy.frontend.flow import Tracer


def is_portable(function: FunctionType) -> bool:
    return function.__module__.startswith("ctpy.language.")


def native(t: Tracer, function: FunctionType, arguments: list[Any], named: dict[str, Any]) -> Any:
    return None
