"""Find the source that a code object was compiled from.

The text that `linecache` has is compiled again, in each of the ways that Python, a notebook or
pytest would, and counts as the origin only if that gives an equal code object. So a file that was
edited after it was imported is never mistaken for the loaded function.
"""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from ctpy.errors import Position, UnsupportedError

_FUTURE_FLAGS = __future__.annotations.compiler_flag


class Recipe(NamedTuple):
    """One way to compile a text."""

    text: str
    file: str
    flags: int
    statement: int | None  # a line of the one statement to compile, as notebooks do
    rewritten: bool  # by pytest
    optimize: int

    def tree(self) -> ast.Module:
        """A tree of the caller's own."""
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(self.text, self.file)
        if self.statement is not None:
            module.body = [node for node in module.body if self.statement in _lines(node)]
        return module

    def codes(self, module: ast.Module) -> list[CodeType]:
        """Every code object that `module` compiles to. The tree may be changed."""
        with warnings.catch_warnings(action="ignore"):
            if self.rewritten:
                rewrite = sys.modules["_pytest.assertion.rewrite"]
                rewrite.rewrite_asserts(module, self.text.encode(), self.file)
            flags = self.flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            code = compile(module, self.file, "exec", flags, True, self.optimize)
        return list(nested_codes(code))


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def recipe_for(function: FunctionType) -> Recipe:
    """How `function`'s code came about."""
    code = function.__code__
    file, name = code.co_filename, function.__name__
    rewritten = any("@pytest_ar" in each.co_names for each in nested_codes(code))
    flags = code.co_flags & _FUTURE_FLAGS
    for _ in range(2):
        text = "".join(linecache.getlines(file, function.__globals__)).removeprefix("\ufeff")
        for statement in (None, code.co_firstlineno):
            recipe = Recipe(text, file, flags, statement, rewritten, sys.flags.optimize)
            if code in _compiled(recipe):
                return recipe
        linecache.checkcache(file)
    if not text:
        raise UnsupportedError(
            f"the source of {name}() cannot be found: it comes from {file}",
            fix="Define it in a file or a notebook cell, not in exec(), `python -c` or a pipe.",
        )
    raise UnsupportedError(
        f"the source of {name}() has changed since Python loaded it",
        Position(file, code.co_firstlineno),
        "Reload the module, or start Python again.",
    )


def with_asserts(function: FunctionType) -> CodeType:
    """The code that `function` would have without `python -O`, which drops its asserts."""
    code = function.__code__
    if not sys.flags.optimize:
        return code
    recipe = recipe_for(function)
    if recipe.rewritten or code.co_name == "<lambda>":  # neither has lost any
        return code
    place = (code.co_qualname, code.co_firstlineno)
    whole = _compiled(recipe._replace(optimize=0))
    restored = next(each for each in whole if (each.co_qualname, each.co_firstlineno) == place)
    if lost := set(restored.co_freevars) - set(code.co_freevars):
        raise UnsupportedError(
            f"{function.__name__}() uses `{min(lost)}` only in an assert, so `python -O` lost it",
            Position.of(code),
            "Write `if not ...: raise ...`, or run without -O.",
        )
    return restored


@functools.lru_cache(maxsize=64)
def _compiled(recipe: Recipe) -> frozenset[CodeType]:
    try:
        return frozenset(recipe.codes(recipe.tree()))
    except (SyntaxError, ValueError):
        return frozenset()


def first_line(node: ast.stmt | ast.expr) -> int:
    """Where a node starts, counting its decorators, as `co_firstlineno` does."""
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])


def _lines(node: ast.stmt) -> range:
    return range(first_line(node), (node.end_lineno or node.lineno) + 1)
