"""What a trace has read from outside the function, and the tables that it has made of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple

from ctpy.frontend.state.plan import Shortcuts
from ctpy.frontend.state.values import Object
from ctpy.ir.buffers import Buffer
from ctpy.language.types import IntType
from ctpy.runtime.captures import Captures
from ctpy.runtime.origin import Definition


class Member(NamedTuple):
    """What a class or one of its bases holds under a name."""

    owner: type
    value: object


class Outside:
    def __init__(self, shortcuts: Shortcuts, *roots: object) -> None:
        self.shortcuts, self._roots = shortcuts, roots
        self.lifted: dict[int, tuple[object, Object]] = {}  # captured objects, by identity
        self.members: dict[tuple[type, str], Member | None] = {}
        self.callers: dict[int, tuple[object, Callable[..., Object]]] = {}  # rules, by identity
        self.definitions: dict[FunctionType, Definition] = {}
        self.reported: set[tuple[str, str]] = set()  # each captured name, and the file that has it
        self.constants: dict[bytes, Buffer] = {}
        self.tables: dict[tuple[int, ...], tuple[Buffer, IntType]] = {}
        self.key_classes: dict[object, type] = {}  # of each part of each cached function's key
        self.helpers: dict[object, object] = {}  # what `templates` has learnt of each function

    @functools.cached_property
    def watched(self) -> set[str]:
        """The names of attributes whose change would make the function compile again."""
        return Captures(*self._roots).names
