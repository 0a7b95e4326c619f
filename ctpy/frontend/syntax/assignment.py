"""Names, attributes and items: reading, assigning and deleting them."""

from __future__ import annotations

import ast
import sys
from types import FunctionType
from typing import NoReturn, cast

from ctpy.frontend.model import attribute_access, captured, iteration, operators
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.numbers import Number, Vector
from ctpy.frontend.state.raising import check, fail
from ctpy.frontend.state.rejecting import reject
from ctpy.frontend.state.sequence import Part, Region, Sequence
from ctpy.frontend.state.values import MISSING, Broken, Choice, Marker, Object, options_of
from ctpy.frontend.syntax.dispatch import handles, locate, value_of

_SILENT = (FunctionType, type)  # captured, these are neither reported nor refused
_KEEP_IT = "Return the value, or keep it in a @ct.struct that the caller passes."


@handles(ast.Name)
def read_name(t: Tracer, node: ast.Name) -> Object:
    frame = t.frame
    cell = frame.cells.get(node.id) or frame.cell(node.id)
    if cell is None or (
        cell.contents is MISSING and isinstance(frame.node, ast.ClassDef) and node.id in frame.cells
    ):
        if type(found := captured.peek(frame.origin, node.id)) in _SILENT:
            return found
        locate(t, node)
        return captured.variable(t, frame.origin, node.id)
    value = cell.contents
    if isinstance(value, (Choice, Marker, Broken)):
        locate(t, node)
        value = t.possible(value)
        for holds, option in options_of(value):
            if option is MISSING:
                error = UnboundLocalError if _is_local(frame, node.id) else NameError
                problem = f"`{node.id}` may not have been assigned"
                check(t, t.negate(holds), error, f"the variable '{node.id}' has no value", problem)
        value = t.possible(value)
        if isinstance(value, Broken):
            t.refuse_broken(value)
    return value


def _is_local(frame: Frame, name: str) -> bool:
    inlined = sys.version_info >= (3, 12) and isinstance(
        frame.node, ast.ListComp | ast.SetComp | ast.DictComp
    )
    return name in frame.cells or bool(inlined and frame.parent and _is_local(frame.parent, name))


def _name_after(t: Tracer, value: Object, name: str) -> None:
    """Remember the variable that first held a value, for messages."""
    if t.frame.hidden:
        return
    held = value.base if isinstance(value, Part) else value
    if isinstance(value, (Number, Vector)):
        if not value.value.name and value.value.serial:
            value.value.name = name
    elif isinstance(held, Sequence) and isinstance(held.contents, Region):
        held.contents.buffer.name = held.contents.buffer.name or name


def bind_name(t: Tracer, name: str, value: Object, node: ast.AST) -> None:
    cell = t.frame.cell(name)
    if cell is None:
        locate(t, node)
        reject(t, f"this writes to `{name}`, which the function captures", _KEEP_IT)
    _name_after(t, value, name)
    t.heap.set(cell, value)


def assign(t: Tracer, target: ast.expr, value: Object) -> None:
    if isinstance(target, ast.Name):
        bind_name(t, target.id, value, target)
    elif isinstance(target, (ast.Tuple, ast.List)):
        locate(t, target)
        parts = t.options(value, lambda option: _unpack(t, target.elts, option))
        for part, each in zip(target.elts, cast(tuple[Object, ...], parts), strict=True):
            assign(t, part.value if isinstance(part, ast.Starred) else part, each)
    else:
        Place(t, target).store(value)


def _unpack(t: Tracer, targets: list[ast.expr], value: Object) -> tuple[Object, ...]:
    kinds = [*map(type, targets)]
    if ast.Starred not in kinds:
        return iteration.exactly(t, value, len(targets))
    star = kinds.index(ast.Starred)
    message = f"not enough values to unpack (expected at least {len(targets) - 1})"
    items: tuple[Object, ...] = ()
    if not iteration.is_indexable(value):
        value = iteration.iterator(t, value)
        if not isinstance(value, iteration.Loopable):  # Python calls its `__iter__` at the star
            items = tuple(_next(t, value, message) for _ in range(star))
    items += iteration.items(t, value)
    end = len(items) - (len(targets) - star - 1)
    if end < star:
        fail(t, ValueError, message)
    return (*items[:star], Sequence(list, items[star:end]), *items[end:])


def _next(t: Tracer, it: Object, message: str) -> Object:
    def whole(end: Label) -> NoReturn:
        t.scope(lambda short: t.jump(end, iteration.advance(t, it, short)))
        fail(t, ValueError, message)

    return t.scope(whole)


class Place:
    """An item or an attribute as a target, whose owner and index have been evaluated."""

    def __init__(self, t: Tracer, target: ast.expr) -> None:
        assert isinstance(target, ast.Subscript | ast.Attribute)
        self.t, self.target, self.owner = t, target, value_of(t, target.value)
        self.index = value_of(t, target.slice) if isinstance(target, ast.Subscript) else None

    def load(self) -> Object:
        locate(self.t, self.target)
        if isinstance(self.target, ast.Attribute):
            return attribute_access.get(self.t, self.owner, self.target.attr)
        return operators.get_item(self.t, self.owner, self.index)

    def store(self, value: Object) -> None:
        """MISSING deletes it."""
        t, target = self.t, self.target
        locate(t, target)
        if isinstance(target, ast.Attribute):
            _name_after(t, value, target.attr)
            attribute_access.put(t, self.owner, target.attr, value)
        else:
            operators.put_item(t, self.owner, self.index, value)
            _name_after(
                t, self.owner, getattr(target.value, "id", getattr(target.value, "attr", ""))
            )


def delete(t: Tracer, target: ast.expr) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for each in target.elts:
            delete(t, each)
        return
    if isinstance(target, ast.Name):
        read_name(t, target)
    assign(t, target, MISSING)
