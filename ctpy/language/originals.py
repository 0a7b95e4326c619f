"""What stand-ins need to know of the library that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

Buffer: TypeAlias = bytes | bytearray | memoryview


def raised_by(
    original: Callable[..., object], /, *arguments: object, **keywords: object
) -> type[Exception] | None:
    """The class of the error that a call raises, if any.

    Where releases of Python differ, a stand-in's module asks the real function as it is imported.
    """
    try:
        original(*arguments, **keywords)
    except Exception as error:
        return type(error)
    return None
