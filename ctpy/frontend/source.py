"""The syntax tree of a loaded function, with its file's own lines and columns."""

from __future__ import annotations

import ast
import functools
from types import CodeType, FunctionType

from ctpy.errors import Position, UnsupportedError
from ctpy.runtime.origin import Recipe, first_line, recipe_for, with_asserts

_Definition = ast.FunctionDef | ast.Lambda
_parsed: dict[tuple[CodeType, str], _Definition] = {}


def parse(function: FunctionType) -> _Definition:
    """The definition of `function`. The tree is shared, so it must not be changed."""
    code = function.__code__
    key = (code, code.co_filename)
    if key not in _parsed:
        with_asserts(function)  # refuses a function that -O has damaged
        _parsed[key] = _find(recipe_for(function), code)
    return _parsed[key]


def _find(recipe: Recipe, code: CodeType) -> _Definition:
    found = _candidates(_definitions(recipe), code)
    if len(found) == 1:
        return found[0]
    # Several lambdas share the line. Ours is the outermost whose moving loses our code object.
    for index, node in enumerate(found):
        module = recipe.tree()
        _candidates(_walk(module), code)[index].lineno = 0
        if code not in recipe.codes(module):
            return node
    position = Position.of(code)
    if found:
        problem = "this lambda cannot be told from another on its line"
        raise UnsupportedError(problem, position, "Give each a line of its own.")
    raise UnsupportedError(f"{code.co_name}() is async, which is not supported", position)


@functools.lru_cache(maxsize=64)
def _definitions(recipe: Recipe) -> list[_Definition]:
    return _walk(recipe.tree())


def _walk(module: ast.Module) -> list[_Definition]:
    return [node for node in ast.walk(module) if isinstance(node, _Definition)]


def _candidates(nodes: list[_Definition], code: CodeType) -> list[_Definition]:
    place = (code.co_name, code.co_firstlineno)
    return [n for n in nodes if (getattr(n, "name", "<lambda>"), first_line(n)) == place]
