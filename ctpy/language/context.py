"""Whether a `py_func` is running in this thread or task, and for which target."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

# The `target` option of the outermost running `py_func`.
interpreting: ContextVar[str | None] = ContextVar("interpreting", default=None)

# Names this machine's target. The runtime, which can ask the CPU, supplies it on import.
host_target: Callable[[], str]
