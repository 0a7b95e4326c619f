"""Keeps ctpy's own frames out of the errors that are a user's to fix.

A bare `raise` after either function adds no frame back. CTPY_TRACEBACK turns both off.
"""

from __future__ import annotations

import inspect
import os
from types import TracebackType

_PACKAGE = os.path.dirname(__file__) + os.sep

GENERATED_FILE = "<ctpy>"  # what the code that ctpy writes at run time gives as its file

# The files and folders that lie between a caller and a function.
_PARTS = ("function.py", "batching.py", "debugging.py", "extern.py", "runtime", "language")
_BINDING = inspect.Signature.bind.__code__.co_filename  # which matches a batch's arguments
_BOUNDARY = (GENERATED_FILE, _BINDING, *(_PACKAGE + part for part in _PARTS))


def shorten(error: BaseException) -> None:
    """Drop every frame of a refusal or an interrupt, and what it was raised from."""
    if not _wanted():
        error.__traceback__ = error.__cause__ = error.__context__ = None


def hide_boundary(error: BaseException) -> None:
    """Drop the frames that passed a call on. A fault deeper in ctpy keeps them all."""
    rest = error.__traceback__
    while rest and _file(rest).startswith(_BOUNDARY):
        rest = rest.tb_next
    if not _wanted() and not (rest and is_ctpys(_file(rest))):
        error.__traceback__ = rest


def is_ctpys(file: str) -> bool:
    """The primitives are not: they are written as a user would write them."""
    return file.startswith(_PACKAGE) and not file.startswith(_PACKAGE + "primitives")


def _file(entry: TracebackType) -> str:
    return entry.tb_frame.f_code.co_filename


def _wanted() -> bool:
    return os.environ.get("CTPY_TRACEBACK", "") not in ("", "0")
