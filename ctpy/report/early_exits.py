"""Notes for each `return`, `break` and `continue` under a secret branch.

The IR has a position for the branch but none for a jump, so these are found in the source.
"""

from __future__ import annotations

import ast
import linecache
import warnings
from collections.abc import Iterator, Sequence

from ctpy.build import Note

_Span = tuple[int, int, int]  # a line, and columns as in `Position`
_Test = ast.expr | ast.pattern

_DETAILS: dict[type[ast.AST], str] = {
    ast.Return: "this does not return early; its result is kept, and the rest runs with no effect",
    ast.Break: "this does not end the loop; the remaining rounds run with no effect",
    ast.Continue: "this does not skip ahead; the rest of the round runs with no effect",
}


def early_exits(transforms: Sequence[Note]) -> list[Note]:
    branches = [note for note in transforms if note.kind == "branch"]
    found = []
    for file in dict.fromkeys(note.file for note in branches):
        spans = {(note.line, note.start, note.end) for note in branches if note.file == file}
        for paths in _secret_branches(file, spans):
            for jump in _jumps(paths, in_loop=False):
                found.append(Note("branch", file, jump.lineno, _DETAILS[type(jump)]))
    return list(dict.fromkeys(found))


def _secret_branches(file: str, spans: set[_Span]) -> Iterator[Sequence[ast.AST]]:
    """For each branch that tests one of the spans, the code that it chooses between."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it loaded the file
            tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # it has been edited since
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.While) and spans.intersection(_tested(node.test)):
            yield [*node.body, *node.orelse]
        elif isinstance(node, ast.Match):
            for index, case in enumerate(node.cases):
                tests: list[_Test] = [case.pattern, case.guard] if case.guard else [case.pattern]
                if any(spans.intersection(_tested(test)) for test in tests):
                    yield node.cases[index:]


def _tested(test: _Test) -> Iterator[_Span]:
    """The parts of a condition that decide it. One inside a call may have been declassified."""
    end = test.end_col_offset if test.end_lineno == test.lineno else None
    yield test.lineno, test.col_offset, end or -1
    if isinstance(test, ast.BoolOp):
        for part in test.values:
            yield from _tested(part)
    elif isinstance(test, ast.UnaryOp):
        yield from _tested(test.operand)
    elif isinstance(test, ast.MatchOr):
        for pattern in test.patterns:
            yield from _tested(pattern)
    elif isinstance(test, ast.MatchAs) and test.pattern:
        yield from _tested(test.pattern)


def _jumps(nodes: Sequence[ast.AST], in_loop: bool) -> Iterator[ast.stmt]:
    """Those that leave the branch. A loop inside it keeps its own `break` and `continue`."""
    for node in nodes:
        if isinstance(node, ast.Return):
            yield node
        elif isinstance(node, ast.Break | ast.Continue):
            if not in_loop:
                yield node
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
            is_loop = isinstance(node, ast.For | ast.While)
            yield from _jumps(list(ast.iter_child_nodes(node)), in_loop or is_loop)
