"""Functions: defining them, binding their arguments, and tracing their bodies in place."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import NoReturn, TypeAlias, cast

from ctpy.errors import UnsupportedError
from ctpy.frontend.model import calls, captured, classes
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.values import MISSING, Box, Keywords, Object, Stateful
from ctpy.frontend.syntax import assignment, mangling, scoping
from ctpy.frontend.syntax.dispatch import execute, handles, locate, value_of
from ctpy.frontend.syntax.source import parse
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import constant
from ctpy.ir.recursion import TOO_DEEP
from ctpy.limits import enforce
from ctpy.options import Options
from ctpy.runtime.names import is_primitive
from ctpy.runtime.origin import Definition


class Closure(Stateful):
    """A function that traced code has defined."""

    def __init__(
        self, node: ast.AST, frame: Frame, defaults: tuple[tuple[str, Object], ...] = ()
    ) -> None:
        super().__init__()
        self.node, self.frame, self.defaults = node, frame.for_closures or frame, Box(defaults)

    def python_class(self) -> type:
        return FunctionType

    def boxes(self) -> Iterable[Box]:
        return (self.defaults, *self.frame.boxes())

    def own_attribute(self, t: Tracer, name: str) -> Object:
        t.refuse("the attributes of a function that is defined here do not compile")

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        return calls.follow(t, self, arguments, named)


Function: TypeAlias = Closure | FunctionType
Convert: TypeAlias = Callable[[Tracer, Object], Object] | None


@handles(ast.Lambda)
def _define(t: Tracer, node: ast.FunctionDef | ast.Lambda) -> Closure:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return Closure(node, t.frame, tuple((p.arg, value_of(t, value)) for p, value in pairs if value))


def declare(t: Tracer, node: ast.FunctionDef | ast.ClassDef, make: Callable[[], Object]) -> None:
    """Make a function or a class, decorate it, and give it its name."""
    decorators = [value_of(t, each) for each in node.decorator_list]
    locate(t, node)
    if getattr(node, "type_params", None):
        t.refuse("a definition with type parameters does not compile here", "Move it outside.")
    made = make()
    for decorator, source in zip(reversed(decorators), reversed(node.decorator_list), strict=True):
        locate(t, source)
        made = calls.call(t, decorator, [made])
    assignment.bind_name(t, node.name, made, node)


@handles(ast.FunctionDef)
def _definition(t: Tracer, node: ast.FunctionDef) -> None:
    declare(t, node, lambda: _define(t, node))


def node_of(t: Tracer, function: Function) -> Definition:
    if isinstance(function, Closure):
        return cast(Definition, function.node)
    definitions = t.outside.definitions
    if function not in definitions:
        try:
            definitions[function] = mangling.mangled(parse(function), function.__code__.co_qualname)
        except UnsupportedError as error:
            error.position = error.position or t.position
            raise
    return definitions[function]


def bind(t: Tracer, function: Function, arguments: list[Object], named: Keywords) -> Keywords:
    node = node_of(t, function)
    spec, name = node.args, getattr(node, "name", "<lambda>")

    def misfit(problem: str) -> NoReturn:
        if isinstance(function, FunctionType) and classes.is_plain(function.__module__):
            t.refuse(f"in compiled code, this function {problem}")
        mistyped(t, f"{name}() {problem}")

    positional = scoping.positional_names(spec)
    values = dict(zip(positional, arguments, strict=False))
    if len(arguments) == len(positional) and not (
        named or spec.vararg or spec.kwonlyargs or spec.kwarg
    ):
        return values
    if spec.vararg:
        values[spec.vararg.arg] = tuple(arguments[len(positional) :])
    elif len(arguments) > len(positional):
        misfit(f"takes {len(positional)} arguments but {len(arguments)} were given")
    keywords, extra = [each.arg for each in (*spec.args, *spec.kwonlyargs)], {}
    for key, value in named.items():
        if key in keywords and key not in values:
            values[key] = value
        elif spec.kwarg and key not in keywords:
            extra[key] = value
        else:
            misfit(f"got a repeated or unexpected argument '{key}'")
    if spec.kwarg:
        values[spec.kwarg.arg] = Dict(extra)
    missing = [each for each in (*positional, *keywords) if each not in values]
    if not missing:
        return values
    if isinstance(function, Closure):
        defaults = dict(cast(tuple[tuple[str, Object], ...], function.defaults.contents))
    else:
        last = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
        defaults = dict(last) | (function.__kwdefaults__ or {})
    for each in missing:
        if each not in defaults:
            misfit(f"is missing the argument '{each}'")
        values[each] = (
            defaults[each] if isinstance(function, Closure) else captured.hold(t, defaults[each])
        )
    return values


def new_frame(
    t: Tracer,
    function: Function,
    values: Keywords,
    options: Options | None = None,
    classified: frozenset[Buffer] = frozenset(),
) -> Frame:
    """For a call that is made from the current frame."""
    node, caller = node_of(t, function), t.frame
    names = scoping.names_of(node)
    cells: dict[str, Box | None] = dict.fromkeys(names.declared_global)
    for name in (*names.local, *names.hidden):
        cells[name] = Box(values.get(name, MISSING))
    parent, origin = (
        (function.frame, function.frame.origin)
        if isinstance(function, Closure)
        else (None, function)
    )
    home = origin.__globals__.get("__name__")
    hidden = _is_hidden(str(home)) or (caller.hidden and is_primitive(home) and not classified)
    frame = Frame(
        cells,
        parent,
        origin,
        options or caller.options,
        t.position if t.calls else None,
        hidden,
        node,
    )
    frame.classified = classified | caller.classified | (parent or frame).classified
    frame.handlers, frame.handling = caller.handlers, caller.handling
    if isinstance(node, Definition) and (names_in_order := scoping.positional_names(node.args)):
        frame.first = names_in_order[0]
    if parent and isinstance(node, scoping.Comprehension):
        frame.caller, frame.hidden = parent.caller, parent.hidden
    return frame


@functools.cache
def _is_hidden(module: str) -> bool:
    return classes.is_plain(module) or module.startswith("ctpy.language.")


def run(t: Tracer, frame: Frame, convert: Convert = None) -> Object:
    """Trace a function's body. `convert` gets what each `return` gives, at that line."""
    node = frame.node
    assert node
    t.steps += 1
    if not frame.hidden:
        _limit_depth(t, node, frame.options)

    def body(end: Label) -> None:
        def returns(value: Object) -> NoReturn:
            t.jump(end, convert(t, value) if convert else value)

        frame.returns = returns
        with t.within(frame):
            statements = scoping.body_of(node)
            execute(t, statements)
            locate(t, statements[-1])
            returns(None)

    t.calls.append(node)
    t.entered.add(node)
    try:
        return t.scope(body)
    finally:
        t.calls.pop()


def _limit_depth(t: Tracer, node: ast.AST, options: Options) -> None:
    depth = t.calls.count(node)
    if options.max_depth is not None and depth >= options.max_depth:
        detail = f"recursion padded to depth {options.max_depth}"
        t.function.note_transform("recursion", t.position, detail)
        t.require(constant(0), TOO_DEEP)
    fix = "Recursion that depends on run-time values needs a bound: pass max_depth to ct.jit."
    enforce("call depth", len(t.calls), t.position, fix)
    t.limit_size(fix if depth else "Split the function.")
