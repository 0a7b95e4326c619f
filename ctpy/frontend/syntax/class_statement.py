"""A class that traced code defines. It is a real class, whose methods are closures."""

from __future__ import annotations

import abc
import ast
import dataclasses
from collections.abc import Callable
from types import FunctionType
from typing import cast

from ctpy.frontend.model import classes, known
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import evaluate
from ctpy.frontend.state.values import MISSING, Box, Mutable, Object, reachable
from ctpy.frontend.syntax import expressions, functions, scoping
from ctpy.frontend.syntax.dispatch import execute, handles, locate
from ctpy.frontend.syntax.functions import Closure

_PLAIN_MEMBERS = (Closure, property, staticmethod, classmethod, FunctionType, type)


def _member(t: Tracer, name: str, value: Object) -> object:
    if isinstance(value, Closure) and name in ("__new__", "__class_getitem__"):
        return (staticmethod if name == "__new__" else classmethod)(
            cast(Callable[..., object], value)
        )
    if isinstance(value, _PLAIN_MEMBERS) or classes.is_built_in(value):
        return value
    if name == "__slots__" or not any(isinstance(part, Mutable) for part in reachable(value)):
        if (known_value := known.real(value)) is not MISSING:
            return known_value
    t.refuse(
        f"`{name}` must be a function or a constant, in a class that is defined here",
        "Define the class outside the function.",
    )


def _build(t: Tracer, node: ast.ClassDef) -> type:
    bases = cast(tuple[type, ...], expressions.elements(t, node.bases))
    locate(t, node)
    ordinary = all(
        type(base) in (type, abc.ABCMeta) and not classes.overrides(t, base, "__init_subclass__")
        for base in bases
    )
    if node.keywords or not ordinary or any(hasattr(base, "_ctpy_type") for base in bases):
        t.refuse(
            "a class that is defined here can have only ordinary bases",
            "Define it outside the function.",
        )
    names, itself = scoping.names_of(node), Box(MISSING)
    outer = t.frame.for_closures or t.frame
    cells: dict[str, Box | None] = dict.fromkeys(names.declared_global)
    cells |= {name: Box(MISSING) for name in names.local}
    frame = dataclasses.replace(
        t.frame, cells=cells, parent=outer, node=node, first=None, suspend=None
    )
    frame.for_closures = dataclasses.replace(
        outer, cells={"__class__": itself}, parent=outer, first=None
    )
    with t.within(frame):
        execute(t, node.body)
    held = {
        name: cell.contents for name, cell in cells.items() if cell and cell.contents is not MISSING
    }
    members = {name: _member(t, name, value) for name, value in held.items()}
    home = t.frame.origin.__globals__.get("__name__")
    space = {"__module__": home, "_ctpy_local": True} | members
    meta = abc.ABCMeta if any(type(base) is abc.ABCMeta for base in bases) else type
    made: type = evaluate(t, lambda: meta(node.name, bases, space))
    t.heap.set(itself, made)
    return made


@handles(ast.ClassDef)
def _class(t: Tracer, node: ast.ClassDef) -> None:
    functions.declare(t, node, lambda: _build(t, node))
