"""Makes the exception that compiled code has raised."""

from __future__ import annotations

import ast
import contextlib

from ctpy.build import Argument


class _Detail(int):
    """A number for a message. The format "?" shows it as a bool."""

    def __format__(self, specification: str) -> str:
        return str(bool(self)) if specification == "?" else format(int(self), specification)


def rebuild(
    cls: type[BaseException],
    message: str,
    parts: tuple[Argument, ...] | None,
    details: tuple[int, ...],
) -> BaseException:
    numbers = [_Detail(each) for each in details]
    if parts is None:
        return cls(message.format(*numbers)) if message else cls()
    values: list[tuple[str, object]] = []
    for name, form, template in parts:
        value: object = template.format(*numbers)
        with contextlib.suppress(SyntaxError):  # a number that may not be shown stays as text
            value = ast.literal_eval(str(value)) if form == "literal" else value
        values.append((name, value))
    # Its own constructor has run when compiling, and the parts are what that left.
    base: type[BaseException] = next(
        x for x in cls.__mro__ if x.__module__ == "builtins" and issubclass(x, BaseException)
    )
    arguments = [value for name, value in values if not name]
    error: BaseException = base.__new__(cls, *arguments)
    base.__init__(error, *arguments)
    for name, value in values:
        if name:
            object.__setattr__(error, name, value)
    return error
