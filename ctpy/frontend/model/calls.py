"""Calls. A function written in Python is traced in place; a built-in has a rule of its own."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ctpy.errors import SecretError, UnsupportedError
from ctpy.frontend.boundary import classification, conversion, externs
from ctpy.frontend.library import builtin_functions, instructions, intrinsics
from ctpy.frontend.model import captured, operators
from ctpy.frontend.objects import arithmetic, methods, structs, vectors
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import (
    UNBOUND,
    Box,
    Broken,
    Choice,
    Closure,
    Frame,
    Lazy,
    Method,
    Table,
    Text,
    describe,
)
from ctpy.frontend.syntax import comprehensions, expressions, statements
from ctpy.frontend.syntax.scoping import names_of
from ctpy.frontend.syntax.source import parse
from ctpy.ir.attributes import Policy
from ctpy.ir.memory import Buffer
from ctpy.language import operations
from ctpy.language.fixed import Fixed
from ctpy.language.types import Declared, ListType, Signature
from ctpy.language.vec import Vec
from ctpy.limits import enforce

_Definition = ast.FunctionDef | ast.Lambda
_CACHED = type(functools.lru_cache(len))
_IMPURE = frozenset({"os", "posix", "time", "random", "secrets", "sys", "io", "datetime", "uuid"})


def is_function(x: object) -> bool:
    return isinstance(x, FunctionType | _CACHED) or hasattr(type(x), "_ctpy_function")


def is_plain_data(x: Any) -> bool:
    """Whether Python's own operators on `x` run no code of the user's."""
    if isinstance(x, tuple | list | frozenset):
        return all(map(is_plain_data, x))
    if isinstance(x, dict):
        return is_plain_data(list(x.items()))
    return x is None or isinstance(x, int | float | str | bytes | bytearray | range | type | Vec)


def call(
    t: Tracer, function: Any, arguments: list[Any], named: dict[str, Any] | None = None
) -> Any:
    named = named or {}
    if isinstance(function, Choice | Broken):
        return t.each(function, lambda option: call(t, option, arguments, named))
    if isinstance(function, Method):
        if not isinstance(function.function, str):
            return call(t, function.function, [function.receiver, *arguments], named)
        method = functools.partial(methods.call, name=function.function)
        return apply(t, method, [function.receiver, *arguments], named)
    if isinstance(function, Closure):
        return _enter(t, function, _bind(t, function, arguments, named))
    if hasattr(type(function), "_ctpy_function"):
        arguments, named = function._complete(arguments, named)
        values = _bind(t, function.__wrapped__, [captured.lift(t, x) for x in arguments], named)
        return enter_typed(t, function.__wrapped__, function._signature, function._options, values)
    if rule := _rule(function):
        takes_choices = any(function is each for each in (operations.declassify, zip, enumerate))
        return (_apply_once if takes_choices else apply)(t, rule, arguments, named)
    if isinstance(function, functools.partial):
        bound = captured.lift(t, (function.func, function.args, tuple(function.keywords.items())))
        return call(t, bound[0], [*bound[1], *arguments], dict(bound[2]) | named)
    function = function.__wrapped__ if isinstance(function, _CACHED) else function
    module = (getattr(function, "__module__", None) or "").partition(".")[0]
    if isinstance(function, FunctionType) and module not in _IMPURE:
        if native := instructions.native(t, function, arguments, named):
            return native
        return _enter(t, function, _bind(t, function, arguments, named))
    if not callable(function):
        t.mistyped(f"'{describe(function)}' object is not callable")
    name = getattr(function, "__name__", describe(function))
    fix = "Call it outside the function, and pass the result in."
    if name in ("urandom", "token_bytes") or module in ("random", "secrets"):
        fix = "For randomness, use ct.random_bytes(n)."
    elif module == "itertools" or function is iter:
        fix = "Write it as a `for` loop or a generator, or index the sequence."
    elif isinstance(function, type) and module != "builtins":
        fix = "Keep the state in a @ct.struct, a tuple or a list."
    t.refuse(f"`{name}` does not compile: it is not part of the language, or is not pure", fix)


def _rule(function: Any) -> Callable[..., Any] | None:
    if hasattr(type(function), "_ctpy_extern"):
        return lambda t, *a, **k: externs.call(t, function, a, k)
    if isinstance(function, type):
        if issubclass(function, BaseException):
            return lambda t, *message: _exception(t, function, message)
        if issubclass(function, Fixed) and function is not Fixed:
            return lambda t, x=0: arithmetic.convert(t, x, function)
        if issubclass(function, Vec) and function is not Vec:
            return lambda t, x=0: vectors.make(t, function.type, x)
        if hasattr(function, "_ctpy_type"):
            return lambda t, /, *a, **k: structs.construct(t, function._ctpy_type, list(a), k)
        if issubclass(function, tuple) and hasattr(function, "_fields"):
            return lambda t, /, *a, **k: t.evaluate(lambda: function(*a, **k))
    try:
        rule = builtin_functions.RULES.get(function) or intrinsics.RULES.get(function)
    except TypeError:
        return None
    if rule is None and isinstance(function, BuiltinFunctionType):
        if function.__self__ is math or function in builtin_functions.PURE:
            return lambda t, /, *a, **k: methods.evaluate_now(t, function, a, k)
        if function.__module__ == "_operator" and (code := _OPERATOR_CODES.get(function)):
            return lambda t, a, b: operators.binary(t, code, a, b)
    if rule is None and getattr(function, "__objclass__", None) in (int, bytes, bytearray, list):
        return functools.partial(methods.call, name=function.__name__)
    return rule


_OPERATOR_CODES = {
    operator.add: "add", operator.sub: "sub", operator.mul: "mul", operator.xor: "xor",
    operator.and_: "and", operator.or_: "or",
}  # fmt: skip


def apply(t: Tracer, rule: Callable[..., Any], arguments: list[Any], named: dict[str, Any]) -> Any:
    """A built-in's rule sees no `Choice`: it runs once for each option."""
    for index, argument in enumerate(arguments):
        if isinstance(argument, Choice | Broken):
            before, after = arguments[:index], arguments[index + 1 :]
            return t.each(argument, lambda x: apply(t, rule, [*before, x, *after], named))  # noqa: B023
    return _apply_once(t, rule, arguments, named)


def _apply_once(
    t: Tracer, rule: Callable[..., Any], arguments: list[Any], named: dict[str, Any]
) -> Any:
    try:
        return rule(t, *arguments, **named)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        t.refuse("these arguments do not fit this function, or are not supported for it")


def _exception(t: Tracer, cls: type[BaseException], message: tuple[Any, ...]) -> Text:
    if len(message) == 1 and isinstance(message[0], Text):
        return Text(message[0].format, message[0].details, cls)
    own = any(isinstance(getattr(cls, name), FunctionType) for name in ("__init__", "__new__"))
    if (own or issubclass(cls, UnicodeError | BaseExceptionGroup | OSError)) and message:
        if len(message) > 1 or not isinstance(message[0], str) or not message[0]:
            t.refuse(f"compiled code can give {cls.__name__} only a message", "Pass one string.")
    known = captured.lower(t, message)
    text = (
        ""
        if known is captured.UNKNOWN or not known
        else str(known[0] if len(known) == 1 else known)
    )
    return Text(text.replace("{", "{{").replace("}", "}}"), (), cls)


def define(t: Tracer, node: _Definition) -> Closure:
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    defaults = tuple((p.arg, expressions.evaluate(t, value)) for p, value in pairs if value)
    return Closure(node, t.frame, Box(defaults))


def _node(t: Tracer, function: Closure | FunctionType) -> Any:
    if isinstance(function, Closure):
        return function.node
    try:
        return parse(function)
    except UnsupportedError as error:
        error.position = error.position or t.position
        raise


def _bind(
    t: Tracer, function: Closure | FunctionType, arguments: list[Any], named: dict[str, Any]
) -> dict[str, Any]:
    node = _node(t, function)
    spec, name = node.args, getattr(node, "name", "<lambda>")
    positional = [each.arg for each in (*spec.posonlyargs, *spec.args)]
    values = dict(zip(positional, arguments, strict=False))
    if spec.vararg:
        values[spec.vararg.arg] = tuple(arguments[len(positional) :])
    elif len(arguments) > len(positional):
        t.mistyped(f"{name}() takes {len(positional)} arguments but {len(arguments)} were given")
    keywords, extra = [each.arg for each in (*spec.args, *spec.kwonlyargs)], {}
    for key, value in named.items():
        if key in keywords and key not in values:
            values[key] = captured.lift(t, value)
        elif spec.kwarg and key not in keywords:
            extra[key] = value
        else:
            t.mistyped(f"{name}() got a repeated or unexpected argument '{key}'")
    if spec.kwarg:
        values[spec.kwarg.arg] = Table(tuple(extra), tuple(extra.values()))
    missing = [each for each in (*positional, *keywords) if each not in values]
    if not missing:
        return values
    if isinstance(function, Closure):
        defaults = dict(function.defaults.contents)
    else:
        last = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
        defaults = dict(last) | (function.__kwdefaults__ or {})
    for each in missing:
        if each not in defaults:
            t.mistyped(f"{name}() is missing the argument '{each}'")
        values[each] = captured.lift(t, defaults[each])
    return values


def enter_typed(
    t: Tracer, function: FunctionType, signature: Signature, options: Any, values: dict[str, Any]
) -> Any:
    """A ctpy function, whose annotations convert its arguments and its result."""
    after: list[Callable[[], None]] = []
    spec = _node(t, function).args
    for name, value in values.items():
        said = signature.parameters[name]
        if spec.vararg and name == spec.vararg.arg:
            values[name] = tuple(conversion.argument(t, x, said, name, after) for x in value)
        elif not spec.kwarg or name != spec.kwarg.arg:
            values[name] = conversion.argument(t, value, said, name, after)
    declared = {name: signature.parameters[name] for name in values}
    if spec.vararg:
        declared[spec.vararg.arg] = Declared(ListType(declared[spec.vararg.arg]))
    classified = classification.Call(t)
    values = classified.arguments(values, declared)
    result = _enter(t, function, values, options, signature.result, frozenset(classified.buffers))
    for write_back in after:
        write_back()
    return classified.result(result, signature.result)


def _enter(
    t: Tracer,
    function: Closure | FunctionType,
    values: dict[str, Any],
    options: Any = None,
    said: Declared | None = None,
    classified: frozenset[Buffer] = frozenset(),
) -> Any:
    if names_of(_node(t, function)).is_generator:
        given = Table(tuple(values), tuple(values.values()))
        return Lazy("generator", (function, given), classified=classified | t.frame.classified)
    return run(t, function, values, options, said, classified=classified)


def generate(t: Tracer, generator: Lazy, consume: Callable[[Any], object]) -> None:
    function, given = generator.parts
    if isinstance(function, Closure) and isinstance(function.node, ast.GeneratorExp):
        comprehensions.run(t, function.node, function.frame, given, consume)
        return
    outer = t.frame

    def consumer(item: Any) -> None:
        with t.within(outer):
            consume(item)

    values = dict(zip(given.keys, given.values, strict=True))
    run(t, function, values, consumer=consumer, classified=generator.classified)


def run(
    t: Tracer,
    function: Closure | FunctionType,
    values: dict[str, Any],
    options: Any = None,
    said: Declared | None = None,
    consumer: Callable[[Any], None] | None = None,
    classified: frozenset[Buffer] = frozenset(),
) -> Any:
    """Trace a function's body."""
    node, options = _node(t, function), options or t.frame.options
    parent = function.frame if isinstance(function, Closure) else None
    origin = function.frame.origin if isinstance(function, Closure) else function
    hidden = origin.__module__.startswith("ctpy.frontend.plain.") or instructions.is_portable(
        origin
    )
    t.steps += 1
    if not hidden:
        _limit_depth(t, node, options)
    last_return = [t.position]

    def body(end: Label) -> None:
        def returns(value: Any) -> None:
            last_return[0] = t.position
            if said:
                value = conversion.labelled(t, conversion.result(t, value, said), said, None)
            t.jump(end, value)

        cells = {name: Box(values.get(name, UNBOUND)) for name in names_of(node).local}
        caller = t.position if t.calls[1:] else None
        frame = Frame(cells, parent, origin, options, caller, hidden, returns, consumer=consumer)
        frame.classified = classified | t.frame.classified | (parent or frame).classified
        with t.within(frame):
            if isinstance(node, ast.Lambda):
                returns(expressions.evaluate(t, node.body))
            statements.execute(t, node.body)
            expressions.locate(t, node.body[-1])
            returns(None)

    t.calls.append(node)
    try:
        result = t.scope(body)
    finally:
        t.calls.pop()
    if said:  # which `return` is taken must be public too
        position, t.position = t.position, last_return[0]
        conversion.labelled(t, result, said, None)
        t.position = position if t.calls else last_return[0]
    return result


def _limit_depth(t: Tracer, node: _Definition, options: Any) -> None:
    depth = t.calls.count(node)
    if options.max_depth is not None and depth >= options.max_depth:
        detail = f"recursion padded to depth {options.max_depth}"
        t.function.note_transform("recursion", t.position, detail)
        t.check(0, SecretError, "", "the recursion may pass max_depth", policy=Policy.BOUND)
    fix = "Recursion that depends on run-time values needs a bound: pass max_depth to ct.jit."
    enforce("call depth", len(t.calls), t.position, fix)
    enforce("program size", t.emitted, t.position, fix if depth else "Split the function.")
