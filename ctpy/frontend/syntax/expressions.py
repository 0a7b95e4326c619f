"""Evaluates expressions."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from ctpy.errors import Position
from ctpy.frontend.model import calls, captured, iteration, operators
from ctpy.frontend.objects import arithmetic, memory, pieces, structs
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import (
    BOOL,
    TRACED,
    UNBOUND,
    Box,
    Broken,
    Choice,
    Frame,
    Marker,
    Method,
    Number,
    Part,
    Pieces,
    Sequence,
    Slice,
    Span,
    Struct,
    Table,
    Text,
    Vector,
    is_number,
    number,
    raw,
)
from ctpy.frontend.syntax import comprehensions, statements
from ctpy.ir.nodes import Value, constant
from ctpy.language.vec import Vec

BINARY = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "div", ast.Mod: "mod",
    ast.Pow: "pow", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl",
    ast.RShift: "shr", ast.Div: "truediv", ast.MatMult: "matmul",
}  # fmt: skip
_COMPARISONS = {
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
_UNARY = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}


def locate(t: Tracer, node: Any) -> None:
    frame = t.frame
    if not frame.hidden:
        end = node.end_col_offset if node.end_lineno == node.lineno else -1
        file = frame.origin.__code__.co_filename
        t.position = tuple.__new__(
            Position, (file, node.lineno, node.col_offset, end, frame.caller)
        )


def evaluate(t: Tracer, node: ast.expr) -> Any:
    rule = _RULES.get(type(node))
    if rule is None:
        locate(t, node)
        t.refuse(f"this kind of expression ({type(node).__name__}) does not compile")
    return rule(t, node)


def is_known(t: Tracer, x: Any) -> bool:
    return captured.lower(t, x) is not captured.UNKNOWN


def truth(t: Tracer, x: Any) -> Value:
    if isinstance(x, int):
        return constant(bool(x))
    if isinstance(x, Number):
        return t.ne(arithmetic.scalar(t, x), 0)
    if isinstance(x, Choice | Broken):
        return raw(t.each(x, lambda option: number(truth(t, option), BOOL)))
    if isinstance(x, Vec | Vector):
        t.mistyped("a Vec has no truth value; use ct.select, any() or all()")
    if memory.is_sequence(x) or isinstance(x, Span | Part):
        return t.ne(x.length if isinstance(x, Span | Part) else memory.length(t, x), 0)
    if isinstance(x, Pieces):
        return truth(t, x.starts)
    if isinstance(x, Table):
        return constant(bool(x.keys))
    if any(isinstance(getattr(type(x), m, None), FunctionType) for m in ("__bool__", "__len__")):
        t.refuse("an object's own truth value does not compile")
    return constant(isinstance(x, TRACED) or bool(x))


def branch(t: Tracer, node: ast.expr, when: bool, label: Label) -> None:
    """Jump to `label` if the truth of `node` is `when`, testing one part of it at a time."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        branch(t, node.operand, not when, label)
    elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or) == when:
        for part in node.values:
            branch(t, part, when, label)
    elif isinstance(node, ast.BoolOp):

        def decide(skip: Label) -> None:
            for part in node.values[:-1]:
                branch(t, part, not when, skip)
            branch(t, node.values[-1], when, label)

        t.scope(decide)
    else:
        holds = condition(t, node)
        t.divert_if(holds if when else t.negate(holds), lambda: t.jump(label))


def condition(t: Tracer, node: ast.expr) -> Value:
    value = evaluate(t, node)
    locate(t, node)
    return truth(t, value)


def decide(t: Tracer, test: ast.expr, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """An `if`, as a statement or an expression."""
    inner = test.operand if isinstance(test, ast.UnaryOp) else test
    if not isinstance(inner, ast.BoolOp):
        return t.fork(condition(t, test), then, otherwise)
    # The arm that needs every part to agree comes first, where all of them are known.
    when = isinstance(inner.op, ast.Or) == (inner is test)
    first, second = (otherwise, then) if when else (then, otherwise)

    def both(end: Label) -> Any:
        def attempt(skip: Label) -> None:
            branch(t, test, when, skip)
            t.jump(end, first())

        t.scope(attempt)
        return second()

    return t.scope(both)


def find_cell(frame: Frame | None, name: str) -> Box | None:
    while frame:
        if name in frame.cells:
            return frame.cells[name]
        frame = frame.parent
    return None


def _name(t: Tracer, node: ast.Name) -> Any:
    cell = find_cell(t.frame, node.id)
    if cell is None:
        locate(t, node)
        return captured.variable(t, t.frame.origin, node.id)
    value = cell.contents
    if isinstance(value, Choice | Marker | Broken):
        locate(t, node)
        value = t.possible(value)
        options = value.options if isinstance(value, Choice) else ((constant(1), value),)
        for holds, option in options:
            if option is UNBOUND:
                message = f"local variable '{node.id}' has no value"
                problem = f"`{node.id}` may not have been assigned"
                t.check(t.negate(holds), UnboundLocalError, message, problem)
        value = t.possible(value)
        if isinstance(value, Broken):
            t.refuse_broken(value)
    return value


def _binary(t: Tracer, node: ast.BinOp) -> Any:
    left, right = evaluate(t, node.left), evaluate(t, node.right)
    locate(t, node)
    return operators.binary(t, BINARY[type(node.op)], left, right)


def _unary(t: Tracer, node: ast.UnaryOp) -> Any:
    value = evaluate(t, node.operand)
    locate(t, node)
    if isinstance(node.op, ast.Not):
        return number(t.negate(truth(t, value)), BOOL)
    return operators.unary(t, _UNARY[type(node.op)], value)


def _boolean(t: Tracer, node: ast.BoolOp, index: int = 0) -> Any:
    value = evaluate(t, node.values[index])
    if index + 1 == len(node.values):
        return value
    locate(t, node.values[index])
    stops = truth(t, value) if isinstance(node.op, ast.Or) else t.negate(truth(t, value))
    if isinstance(value, Number) and value.kind == BOOL:
        value = isinstance(node.op, ast.Or)
    return t.fork(stops, lambda: t.possible(value), lambda: _boolean(t, node, index + 1))


def _compare(t: Tracer, node: ast.Compare, index: int = 0, left: Any = None) -> Any:
    left = left if index else evaluate(t, node.left)
    right = evaluate(t, node.comparators[index])
    locate(t, node)
    result = operators.compare(t, _COMPARISONS[type(node.ops[index])], left, right)
    if index + 1 == len(node.ops):
        return result
    holds = truth(t, result)
    if all(isinstance(later, ast.Name | ast.Constant) for later in node.comparators[index + 1 :]):
        cells = [find_cell(t.frame, getattr(each, "id", "")) for each in node.comparators[index:]]
        if is_number(right) and all(not cell or is_number(cell.contents) for cell in cells):
            return number(t.all(holds, truth(t, _compare(t, node, index + 1, right))), BOOL)
    return t.fork(holds, lambda: _compare(t, node, index + 1, right), lambda: False)


def elements(t: Tracer, nodes: list[ast.expr]) -> tuple[Any, ...]:
    found: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            value = evaluate(t, node.value)
            locate(t, node)
            found += t.each(value, lambda option: iteration.items(t, option))
        else:
            found.append(evaluate(t, node))
    return tuple(found)


def _dict(t: Tracer, node: ast.Dict) -> Table:
    pairs = []
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            locate(t, value)
            t.refuse("** in a dict does not compile")
        pairs.append((evaluate(t, key), evaluate(t, value)))
    locate(t, node)
    return comprehensions.table(t, pairs)


def _set(t: Tracer, node: ast.Set) -> Any:
    items = elements(t, node.elts)
    locate(t, node)
    return comprehensions.constant_set(t, items)


def _slice(t: Tracer, node: ast.Slice) -> Slice:
    parts = (node.lower, node.upper, node.step)
    return Slice(*(evaluate(t, part) if part else None for part in parts))


def _subscript(t: Tracer, node: ast.Subscript) -> Any:
    value, index = evaluate(t, node.value), evaluate(t, node.slice)
    locate(t, node)
    return operators.subscript(t, value, index)


def _attribute(t: Tracer, node: ast.Attribute) -> Any:
    value = evaluate(t, node.value)
    locate(t, node)
    return attribute(t, value, node.attr)


def attribute(t: Tracer, x: Any, name: str) -> Any:
    if isinstance(x, Choice | Broken):
        return t.each(x, lambda option: attribute(t, option, name))
    if name.startswith("__") and name != "__name__":
        t.refuse(f"the attribute `{name}` does not compile")
    if isinstance(x, Struct) and structs.has_field(x, name):
        return structs.read(t, x, name)
    if isinstance(x, tuple) and name in getattr(x, "_fields", ()):
        return x[x._fields.index(name)]  # type: ignore[attr-defined]
    if isinstance(x, Vec | Vector) and name == "lanes":
        return iteration.items(t, x)
    owner = x.type.python if isinstance(x, Struct) else x if isinstance(x, type) else type(x)
    member = inspect.getattr_static(owner if isinstance(x, TRACED) else x, name, None)
    own = isinstance(x, Struct) or not isinstance(x, (*TRACED, ModuleType))
    if own and isinstance(member, property) and not isinstance(x, type):
        return calls.call(t, member.fget, [x])
    if own and isinstance(member, staticmethod):
        return captured.lift(t, member.__func__)
    if own and isinstance(member, classmethod):
        return Method(member.__func__, owner)
    if isinstance(x, Struct):
        if member is None:
            t.mistyped(f"{owner.__name__} has no attribute `{name}`", AttributeError)
        return Method(member, x) if calls.is_function(member) else captured.read(t, member, name)
    if own and calls.is_function(member) and name in dir(type(x)) and not isinstance(x, type):
        if name not in getattr(x, "__dict__", ()):
            return Method(member, x)
    if isinstance(x, (*TRACED, int, bytes, tuple, str, range, frozenset)):
        if not isinstance(x, range) or name not in ("start", "stop", "step"):
            return Method(name, x)
    if member is None and hasattr(type(x), "__getattr__") and not isinstance(x, ModuleType):
        t.refuse(f"`{name}` is computed by __getattr__, which does not compile")
    return captured.read(t, t.evaluate(lambda: getattr(x, name)), name)


def _call(t: Tracer, node: ast.Call) -> Any:
    function, arguments = evaluate(t, node.func), elements(t, node.args)
    named: dict[str, Any] = {}
    for keyword in node.keywords:
        value = evaluate(t, keyword.value)
        locate(t, keyword)
        if keyword.arg is None and not isinstance(value, Table):
            t.refuse("** needs a dict whose keys are known when compiling")
        extra = (
            {keyword.arg: value}
            if keyword.arg
            else dict(zip(value.keys, value.values, strict=True))
        )
        if extra.keys() & named.keys():
            t.mistyped("got multiple values for a keyword argument")
        named |= extra
    locate(t, node)
    return calls.call(t, function, list(arguments), named)


def _named(t: Tracer, node: ast.NamedExpr) -> Any:
    value = evaluate(t, node.value)
    statements.assign(t, node.target, value)
    return value


def _yield(t: Tracer, node: ast.Yield | ast.YieldFrom) -> None:
    value, consumer = evaluate(t, node.value) if node.value else None, t.frame.consumer
    locate(t, node)
    if isinstance(node, ast.Yield):
        consumer(value)
    else:
        iteration.for_each(t, value, consumer)


def _formatted(t: Tracer, node: ast.JoinedStr) -> str | Text:
    texts: list[str] = []
    details: list[Any] = []
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            texts.append(_literal(evaluate(t, part)))
            continue
        value = evaluate(t, part.value)
        specification = evaluate(t, part.format_spec) if part.format_spec else ""
        known = captured.lower(t, value)
        if isinstance(known, int | str | bytes | tuple | list | float) and not isinstance(
            known, Marker
        ):
            shown = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(part.conversion)
            text = t.evaluate(lambda: format(shown(known) if shown else known, specification))  # noqa: B023
            texts.append(_literal(text))
        elif isinstance(value, Number) and isinstance(specification, str):
            t.evaluate(lambda: format(0, specification))  # noqa: B023
            texts.append(f"{{{len(details)}:{specification}}}")
            details.append(value)
        else:
            texts.append("...")
            details.append(0)
    return Text("".join(texts), tuple(details)) if details else "".join(texts).format()


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _list(t: Tracer, node: ast.List) -> Sequence | Pieces:
    made = Sequence(list, elements(t, node.elts))
    locate(t, node)
    if (kind := (t.grids or {}).get(t.position)) in (bytes, bytearray):
        held = pieces.empty(kind)
        pieces.extend(t, held, made)
        return held
    made.site = t.position
    return made


_RULES: dict[type, Callable[[Tracer, Any], Any]] = {
    ast.Constant: lambda t, node: node.value,
    ast.Name: _name,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: lambda t, node: decide(
        t, node.test, lambda: evaluate(t, node.body), lambda: evaluate(t, node.orelse)
    ),
    ast.Tuple: lambda t, node: elements(t, node.elts),
    ast.List: _list,
    ast.Dict: _dict,
    ast.Set: _set,
    ast.Slice: _slice,
    ast.Subscript: _subscript,
    ast.Attribute: _attribute,
    ast.Call: _call,
    ast.NamedExpr: _named,
    ast.Lambda: lambda t, node: calls.define(t, node),
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
    ast.JoinedStr: _formatted,
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
        lambda t, node: comprehensions.evaluate(t, node),
    ),
}
