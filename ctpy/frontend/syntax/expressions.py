"""Evaluates expressions."""

from __future__ import annotations

import ast

from ctpy.frontend.model import attribute_access, calls, captured, classes, iteration, operators
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.objects import dicts, formatting, keys, pieces, sets
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BOOL, Number, boolean, is_number, kind_of, raw
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import Keywords, Object, class_of
from ctpy.frontend.syntax import assignment, conditions
from ctpy.frontend.syntax.dispatch import handles, locate, value_of

BINARY: dict[type, Binary] = {
    ast.Add: Binary.ADD, ast.Sub: Binary.SUB, ast.Mult: Binary.MUL, ast.FloorDiv: Binary.DIV,
    ast.Mod: Binary.MOD, ast.Pow: Binary.POW, ast.BitAnd: Binary.AND, ast.BitOr: Binary.OR,
    ast.BitXor: Binary.XOR, ast.LShift: Binary.SHL, ast.RShift: Binary.SHR,
    ast.Div: Binary.TRUEDIV, ast.MatMult: Binary.MATMUL,
}  # fmt: skip
_COMPARISONS: dict[type, Comparison] = {
    ast.Eq: Comparison.EQ, ast.NotEq: Comparison.NE, ast.Lt: Comparison.LT,
    ast.LtE: Comparison.LE, ast.Gt: Comparison.GT, ast.GtE: Comparison.GE,
}  # fmt: skip
_UNARY: dict[type, Unary] = {ast.USub: Unary.NEG, ast.UAdd: Unary.POS, ast.Invert: Unary.INVERT}


@handles(ast.Constant)
def _constant(t: Tracer, node: ast.Constant) -> Object:
    return node.value


@handles(ast.BinOp)
def _binary(t: Tracer, node: ast.BinOp) -> Object:
    left, right = value_of(t, node.left), value_of(t, node.right)
    locate(t, node)
    return operators.binary(t, BINARY[type(node.op)], left, right)


@handles(ast.UnaryOp)
def _unary(t: Tracer, node: ast.UnaryOp) -> Object:
    value = value_of(t, node.operand)
    locate(t, node)
    if isinstance(node.op, ast.Not):
        return boolean(t.negate(operators.truth(t, value)))
    return operators.unary(t, _UNARY[type(node.op)], value)


@handles(ast.BoolOp)
def _boolean(t: Tracer, node: ast.BoolOp, index: int = 0) -> Object:
    value = value_of(t, node.values[index])
    if index + 1 == len(node.values):
        return value
    locate(t, node.values[index])
    holds = operators.truth(t, value)
    stops = holds if isinstance(node.op, ast.Or) else t.negate(holds)
    if isinstance(value, Number) and value.kind == BOOL:
        value = isinstance(node.op, ast.Or)
    return t.fork(stops, lambda: t.possible(value), lambda: _boolean(t, node, index + 1))


def _test(t: Tracer, code: ast.cmpop, left: Object, right: Object) -> Object:
    if type(code) in _COMPARISONS:
        return operators.compare(t, _COMPARISONS[type(code)], left, right)
    if isinstance(code, ast.Is | ast.IsNot):
        holds = operators.same(t, left, right)
    else:
        holds = operators.contains(t, right, left)
    return boolean(t.negate(holds) if isinstance(code, ast.IsNot | ast.NotIn) else holds)


def _is_plain_number(t: Tracer, node: ast.expr) -> bool:
    """Whether evaluating this gives a number, and can have no effect."""
    if isinstance(node, ast.Name):
        cell = t.frame.cell(node.id)
        return is_number(cell.contents if cell else captured.peek(t.frame.origin, node.id))
    return isinstance(node, ast.Constant) and is_number(node.value)


@handles(ast.Compare)
def _compare(t: Tracer, node: ast.Compare, index: int = 0, left: Object = None) -> Object:
    left = left if index else value_of(t, node.left)
    right = value_of(t, node.comparators[index])
    locate(t, node)
    result = _test(t, node.ops[index], left, right)
    if index + 1 == len(node.ops):
        return result
    holds = operators.truth(t, result)
    if is_number(result) and kind_of(result) == BOOL:
        result, ordinary = False, all(type(code) in _COMPARISONS for code in node.ops[index + 1 :])
        if (
            ordinary
            and is_number(right)
            and all(_is_plain_number(t, x) for x in node.comparators[index + 1 :])
        ):
            return boolean(t.all(holds, raw(_compare(t, node, index + 1, right))))
    return t.fork(holds, lambda: _compare(t, node, index + 1, right), lambda: result)


@handles(ast.IfExp)
def _conditional(t: Tracer, node: ast.IfExp) -> Object:
    return conditions.decide(
        t, node.test, lambda: value_of(t, node.body), lambda: value_of(t, node.orelse)
    )


def _spread(t: Tracer, value: Object, node: ast.expr) -> tuple[Object, ...]:
    locate(t, node)
    items = t.options(value, lambda option: iteration.items(t, option))
    if not isinstance(items, tuple):
        t.refuse("the number of these items must be known when compiling")
    return items


def elements(t: Tracer, nodes: list[ast.expr]) -> tuple[Object, ...]:
    found: list[Object] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            found += _spread(t, value_of(t, node.value), node)
        else:
            found.append(value_of(t, node))
    return tuple(found)


@handles(ast.Tuple)
def _tuple(t: Tracer, node: ast.Tuple) -> Object:
    return elements(t, node.elts)


@handles(ast.List)
def _list(t: Tracer, node: ast.List) -> Object:
    made = Sequence(list, elements(t, node.elts))
    locate(t, node)
    if (kind := t.plan.packed.get(t.position, list)) is not list:
        held = pieces.empty(kind, t.position)
        pieces.extend(t, held, made)
        return held
    made.site = t.position
    return made


def _mapping(t: Tracer, x: Object) -> dict[object, Object]:
    """What `**x` stands for."""
    made = Dict({})
    if not issubclass(classes.common_class(x) or object, dict) and not classes.lookup(
        t, class_of(x), "keys"
    ):
        t.refuse("** needs a dict whose keys are known when compiling")
    t.options(x, lambda option: dicts.update(t, made, option))
    return dicts.items_of(t, made)


@handles(ast.Dict)
def _dict(t: Tracer, node: ast.Dict) -> Dict:
    items: dict[object, Object] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        index, held = value_of(t, key) if key else None, value_of(t, value)
        locate(t, key or value)
        items |= {keys.required(t, index): held} if key else _mapping(t, held)
    return Dict(items)


@handles(ast.Set)
def _set(t: Tracer, node: ast.Set) -> Object:
    items = elements(t, node.elts)
    locate(t, node)
    return sets.display(t, items, not any(isinstance(each, ast.Name) for each in node.elts))


@handles(ast.Slice)
def _slice(t: Tracer, node: ast.Slice) -> Slice:
    return Slice(*(value_of(t, x) if x else None for x in (node.lower, node.upper, node.step)))


@handles(ast.Subscript)
def _subscript(t: Tracer, node: ast.Subscript) -> Object:
    value, index = value_of(t, node.value), value_of(t, node.slice)
    locate(t, node)
    return operators.get_item(t, value, index)


@handles(ast.Attribute)
def _attribute(t: Tracer, node: ast.Attribute) -> Object:
    value = value_of(t, node.value)
    locate(t, node)
    return attribute_access.get(t, value, node.attr)


def keywords(t: Tracer, nodes: list[ast.keyword]) -> Keywords:
    named: Keywords = {}
    for node in nodes:
        value = value_of(t, node.value)
        locate(t, node)
        for name, each in ({node.arg: value} if node.arg else _mapping(t, value)).items():
            if not isinstance(name, str):
                mistyped(t, "keywords must be strings")
            if name in named:
                mistyped(t, f"got multiple values for the keyword argument '{name}'")
            named[name] = each
    return named


@handles(ast.Call)
def _call(t: Tracer, node: ast.Call) -> Object:
    function = value_of(t, node.func)
    if len(node.args) == 1 and isinstance(only := node.args[0], ast.Starred):
        # Python goes through a lone `*` only after the keywords.
        starred, named = value_of(t, only.value), keywords(t, node.keywords)
        arguments = _spread(t, starred, only)
    else:
        arguments, named = elements(t, node.args), keywords(t, node.keywords)
    locate(t, node)
    return calls.call(t, function, [*arguments], named)


@handles(ast.NamedExpr)
def _named(t: Tracer, node: ast.NamedExpr) -> Object:
    value = value_of(t, node.value)
    assignment.assign(t, node.target, value)
    return value


@handles(ast.JoinedStr)
def _joined(t: Tracer, node: ast.JoinedStr) -> Object:
    parts = [value_of(t, part) for part in node.values]
    locate(t, node)
    return formatting.join(t, parts)


@handles(ast.FormattedValue)
def _formatted(t: Tracer, node: ast.FormattedValue) -> Object:
    value = value_of(t, node.value)
    specification = value_of(t, node.format_spec) if node.format_spec else ""
    return formatting.replacement(
        t, value, chr(node.conversion) if node.conversion > 0 else None, specification
    )
