"""The name and the number that C knows an exception by.

A number follows from the name alone, so it stays whatever else a library holds.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Mapping

from ctpy.abi.entry import FIRST_FAILURE, Failure
from ctpy.abi.status import Status

# What Python and ctpy raise. They are numbered in this order, so only ever add to the end.
_STANDARD = """
    VALUE INDEX KEY TYPE ZERO_DIVISION OVERFLOW ASSERTION OS SECRET INVALID_TAG ARITHMETIC LOOKUP
    ATTRIBUTE NAME UNBOUND_LOCAL UNICODE RUNTIME NOT_IMPLEMENTED STOP_ITERATION MEMORY_RAISED
""".split()
_FIRST_STANDARD = 100  # those below are left for `error_numbers`
_LIMIT = 1 << 30


class ErrorCodes:
    """A name is a macro's, after `NAME_ERROR_`. Each class of exception has its own."""

    def __init__(self, chosen: Mapping[str, int]) -> None:
        for name, number in chosen.items():
            if not isinstance(name, str) or not re.fullmatch(r"\w+", name) or name != name.upper():
                raise ValueError(f"{name!r} is not the end of an error's macro, as INVALID_TAG is")
            if name in Status.__members__:
                raise ValueError(f"the number of ERROR_{name} is fixed")
            if type(number) is not int or not FIRST_FAILURE <= number < _LIMIT:
                raise ValueError(f"the number of ERROR_{name} must be from 16 to 2**30 - 1")
        self._chosen = chosen
        self._names: dict[str, str] = {}
        # The standard ones are always there: a program may name one that is no longer raised.
        self.numbers: dict[str, int] = {}
        for name in (*_STANDARD, *chosen):
            self._add(name)

    def of(self, failures: Iterable[Failure]) -> tuple[int, ...]:
        return tuple(self.numbers.get(self._name(f), Status.RANGE.value) for f in failures)

    def explain(self, failures: Iterable[Failure]) -> dict[str, list[str]]:
        """The messages under each name."""
        explained: dict[str, dict[str, None]] = {}
        for failure in failures:
            if not failure.argument:
                message = re.sub(r"(?<!\{)\{\d+\}", "N", failure.message)
                explained.setdefault(self._name(failure), {})[message] = None
        return {name: list(messages) for name, messages in explained.items()}

    def _name(self, failure: Failure) -> str:
        if failure.argument:
            return Status.RANGE.name
        if failure.exception not in self._names:
            title = re.split("[:.]", failure.exception)[-1].removesuffix("Error") or "Error"
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", title).upper()
            while name in Status.__members__ or name in self._names.values():
                name += "_RAISED"
            self._names[failure.exception] = name
            self._add(name)
        return self._names[failure.exception]

    def _add(self, name: str) -> None:
        number = self._chosen.get(name) or _usual_number(name)
        for other, taken in self.numbers.items():
            if taken == number and other != name:
                raise ValueError(
                    f"ERROR_{name} and ERROR_{other} would both be {number}:"
                    " give one another in `error_numbers`"
                )
        self.numbers[name] = number


def _usual_number(name: str) -> int:
    if name in _STANDARD:
        return _FIRST_STANDARD + _STANDARD.index(name)
    # It is odd, so that what is left of it in a byte, as by `exit`, is never success.
    return zlib.crc32(name.encode()) % (_LIMIT // 2) | _LIMIT // 2 | 1
