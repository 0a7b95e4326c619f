"""What IPython does with a cell's code: its magics, and %autoreload. Nothing here imports it."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

_T = TypeVar("_T")

# What %%timeit, %%time and %%prun call the code that they compile. They keep no copy of its text.
TIMEIT_FILE = "<magic-timeit>"
MAGIC_FILES = (TIMEIT_FILE, "<timed exec>", "<timed eval>", "<string>")

_AUTORELOAD = "IPython.extensions.autoreload"
_CELL_MAGIC = "get_ipython().run_cell_magic("


def cells_under_magics() -> Iterator[str]:
    """The Python in each cell that began with a cell magic, the latest first."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return
    for file in reversed(list(linecache.cache)):
        text = "".join(linecache.getlines(file)) if is_cell(file) else ""
        while text.startswith(_CELL_MAGIC):  # a cell may begin with several
            try:
                _, _, body = ast.literal_eval(text.removeprefix(_CELL_MAGIC[:-1]))
            except (SyntaxError, ValueError):  # the user wrote this call, and more
                break
            text = shell.transform_cell(body)
            yield text


def is_cell(file: str) -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return bool(shell and shell.compile.format_code_name(file))


def has_autoreload() -> bool:
    return _AUTORELOAD in sys.modules


def on_autoreload(kind: type[_T], update: Callable[[_T, _T], None]) -> None:
    """Have %autoreload, if it is loaded, call `update(old, new)` for the objects of this class."""
    rules = getattr(sys.modules.get(_AUTORELOAD), "UPDATE_RULES", None)
    if rules is not None and all(action is not update for _, action in rules):
        rules.append((lambda old, new: isinstance(old, kind) and isinstance(new, kind), update))
