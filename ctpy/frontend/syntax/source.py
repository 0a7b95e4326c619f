"""The syntax tree of a loaded function, with its file's own lines and columns."""

from __future__ import annotations

from types import CodeType, FunctionType

from ctpy.errors import Position, UnsupportedError
from ctpy.runtime.origin import Definition, Recipe, definitions_of, origin_of, with_asserts

_parsed: dict[tuple[CodeType, str], Definition] = {}


def parse(function: FunctionType) -> Definition:
    """The definition of `function`. The tree is shared, so it must not be changed."""
    code = function.__code__
    key = (code, code.co_filename)
    if key not in _parsed:
        with_asserts(function)  # refuses a function that -O has damaged
        _parsed[key] = _find(*origin_of(function))
    return _parsed[key]


def _find(recipe: Recipe, code: CodeType) -> Definition:
    found = definitions_of(code, recipe.shared_tree())
    if len(found) == 1:
        return found[0]
    # Several lambdas share the line. Ours is the outermost whose moving loses our code object.
    for index, node in enumerate(found):
        module = recipe.tree()
        definitions_of(code, module)[index].lineno = 0
        if code not in recipe.codes(module):
            return node
    position = Position.of(code)
    if found:
        problem = "this lambda cannot be told from another on its line"
        raise UnsupportedError(problem, position, "Give each a line of its own.")
    raise UnsupportedError(f"{code.co_name}() is async, which is not supported", position)
