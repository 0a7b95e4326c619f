"""Lets the cache find a notebook's builds again after its kernel restarts.

A cell's file has the kernel's process in its name. So in a digest, and in a cached build, each cell
goes by the order in which the function reaches it.
"""

from __future__ import annotations

from types import CodeType, FunctionType

from ctpy.runtime import notebook
from ctpy.runtime.captures import Captures


class CapturesAcrossKernels(Captures):
    def __init__(self, *roots: object) -> None:
        self._aliases: dict[str, str] = {}  # by the cell's file
        super().__init__(*roots)

    def stored_name(self, file: str) -> str:
        return self._aliases.get(file, file)

    def present_name(self, stored: str) -> str:
        return next((file for file, alias in self._aliases.items() if alias == stored), stored)

    def _code(self, function: FunctionType, code: CodeType) -> None:
        if notebook.is_cell(code.co_filename):
            alias = self._aliases.setdefault(code.co_filename, f"<cell {len(self._aliases)}>")
            code = code.replace(co_filename=alias)
        super()._code(function, code)
