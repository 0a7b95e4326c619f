"""How errors reach a user, and the environment variable that helps to chase one."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from ctpy import tracebacks
from ctpy.errors import CompileError, Position, SecretError
from ctpy.options import Options

_P = ParamSpec("_P")
_R = TypeVar("_R")


def short_errors(function: Callable[_P, _R]) -> Callable[_P, _R]:
    @functools.wraps(function)
    def shortened(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except (CompileError, KeyboardInterrupt) as error:
            tracebacks.shorten(error)
            raise
        except Exception as error:
            tracebacks.hide_boundary(error)
            raise

    return shortened


def interpret_everything() -> bool:
    return os.environ.get("CTPY_INTERPRET", "") not in ("", "0")


def interpret(
    py_func: Callable[..., _R], options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> _R:
    """A call under CTPY_INTERPRET."""
    warnings.warn(
        "CTPY_INTERPRET is set: ctpy functions run as plain Python, which leaks their secrets",
        RuntimeWarning,
        stacklevel=3,
    )
    try:
        return py_func(*args, **kwargs)
    except Exception as error:
        import traceback  # only here, to keep `import ctpy` quick

        frames = traceback.extract_tb(error.__traceback__)
        inside = [frame for frame in frames if _is_users(frame.filename)]
        if options.secret_errors != "defer" or not inside or isinstance(error, SecretError):
            raise
        # Only the compiler knows whether a secret decided this error, so it is of both kinds.
        bases = (
            (SecretError,) if issubclass(SecretError, type(error)) else (SecretError, type(error))
        )
        both = type("SecretError", bases, {"__module__": "ctpy", "__init__": Exception.__init__})
        position = Position(inside[-1].filename, inside[-1].lineno or 0)
        line = "".join(position.split())
        raise both(f"{type(error).__name__} at {position.place}: {line}") from error


def _is_users(file: str) -> bool:
    return not tracebacks.is_ctpys(file) and os.path.basename(file) != "inspect.py"
