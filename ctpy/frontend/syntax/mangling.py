"""Inside a class, Python renames `__x` to `_Class__x`."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from typing import TypeGuard

from ctpy.runtime.origin import Definition

_FIELDS: dict[type, str] = {
    ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.FunctionDef: "name",
    ast.ClassDef: "name", ast.ExceptHandler: "name", ast.MatchAs: "name", ast.alias: "asname",
}  # fmt: skip


def _is_private(name: object) -> TypeGuard[str]:
    return isinstance(name, str) and name.startswith("__") and not name.endswith("__")


@functools.lru_cache(maxsize=4096)
def mangled(node: Definition, qualname: str) -> Definition:
    """The definition as Python compiles it. It is a copy only if that makes a difference."""
    named = (each for each in ast.walk(node) if type(each) in _FIELDS)
    if not any(_is_private(getattr(each, _FIELDS[type(each)])) for each in named):
        return node
    parts = qualname.split(".")
    owners = [
        name for name, after in itertools.pairwise(parts) if after != "<locals>" and name[0] != "<"
    ]
    node = copy.deepcopy(node)
    _rename(node, owners[-1] if owners else "")
    return node


def _rename(node: ast.AST, owner: str) -> None:
    def renamed(name: object) -> object:
        return f"_{owner.lstrip('_')}{name}" if _is_private(name) and owner.strip("_") else name

    for child in ast.iter_child_nodes(node):
        _rename(
            child, node.name if isinstance(node, ast.ClassDef) and child in node.body else owner
        )
    if field := _FIELDS.get(type(node)):
        setattr(node, field, renamed(getattr(node, field)))
    elif isinstance(node, ast.Global | ast.Nonlocal):
        node.names = [str(renamed(name)) for name in node.names]
