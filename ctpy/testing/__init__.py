"""Tests of the two promises that share nothing with the compiler or the verifier."""

from __future__ import annotations

import importlib
from typing import Any


def extra(module: str, needed_by: str) -> Any:
    """Import an optional dependency, or name it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"{needed_by} needs {package}: pip install {package}"
        raise ModuleNotFoundError(message, name=package) from error
