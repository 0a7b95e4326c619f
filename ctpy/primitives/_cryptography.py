"""Finds the classes of `cryptography`, which need not be installed."""

import importlib
from typing import Any


def counterpart(path: str) -> Any:
    """The class at `cryptography.<path>`, or None if it is not installed or is too old for that."""
    module, _, name = f"cryptography.{path}".rpartition(".")
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None
