"""Python's built-in functions."""

from __future__ import annotations

import functools
import itertools
import struct
from collections.abc import Callable
from typing import Any

from ctpy.frontend.model import calls, iteration, operators
from ctpy.frontend.objects import arithmetic, memory, methods, packing, powers, sequences, vectors
from ctpy.frontend.plain import prelude
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.values import (
    BYTE,
    TRACED,
    Box,
    Lazy,
    Marker,
    Number,
    Part,
    Pieces,
    Sequence,
    Span,
    Struct,
    Table,
    Vector,
    View,
    describe,
    is_number,
    kind_of,
    number,
)
from ctpy.frontend.syntax import expressions
from ctpy.ir import op
from ctpy.ir.nodes import constant
from ctpy.ir.op import Op
from ctpy.language.arrays import ArrayView
from ctpy.language.vec import vec_class
from ctpy.limits import enforce

_NOTHING = Marker("nothing")

# Evaluated when compiling, and only then.
PURE = frozenset(
    {
        bin,
        chr,
        format,
        hex,
        oct,
        ord,
        repr,
        round,
        bytes.fromhex,
        bytearray.fromhex,
        struct.calcsize,
    }
)


def _len(t: Tracer, x: Any, /) -> Any:
    if memory.is_sequence(x):
        return number(memory.length(t, x))
    if isinstance(x, Pieces):
        return _len(t, x.starts)
    if isinstance(x, Span | Part):
        return number(x.length)
    if isinstance(x, Table | Vector):
        return len(x.keys) if isinstance(x, Table) else x.type.length
    if not calls.is_plain_data(x):
        t.mistyped(f"object of type '{describe(x)}' has no len()")
    return t.evaluate(lambda: len(x))


def _range(t: Tracer, first: Any, stop: Any = _NOTHING, step: Any = 1, /) -> Any:
    parts = (0, first, step) if stop is _NOTHING else (first, stop, step)
    values = [t.settled(arithmetic.scalar(t, x, "an argument of range")) for x in parts]
    if all(value.constant is not None for value in values):
        return t.evaluate(lambda: range(*(value.number for value in values)))
    return iteration.span(t, *values)


def _reversed(t: Tracer, x: Any, /) -> Lazy:
    if isinstance(x, Lazy) and x.kind != "unroll":
        t.mistyped(f"'{x.kind}' object is not reversible")
    return Lazy("reversed", (x,))


def _extreme(code: Op) -> Callable[..., Any]:
    def rule(t: Tracer, *values: Any, key: Any = None, default: Any = _NOTHING) -> Any:
        best = Box(_NOTHING)

        def better(held: Any, x: Any) -> Any:
            score = calls.call(t, key, [x]) if key else x
            if held is _NOTHING:
                return x, score
            if not key and is_number(x) and is_number(held[0]) and kind_of(x) == kind_of(held[0]):
                pair = arithmetic.scalar(t, held[0]), arithmetic.scalar(t, x)
                return (number(t.apply(code, *pair), kind_of(x)),) * 2
            wins = operators.compare(t, "lt" if code is op.MIN else "gt", score, held[1])
            holds = expressions.truth(t, wins)
            return tuple(
                arithmetic.choose(t, holds, *p) for p in zip((x, score), held, strict=True)
            )

        def finish(held: Any) -> Any:
            if held is _NOTHING and default is _NOTHING:
                t.fail(ValueError, f"{code}() arg is an empty sequence")
            return default if held is _NOTHING else held[0]

        iteration.for_each(
            t,
            values[0] if len(values) == 1 else values,
            lambda x: t.set(best, t.each(best.contents, lambda held: better(held, x))),
        )
        return t.each(best.contents, finish)

    return rule


def _fold(t: Tracer, step: Callable[[Any, Any], Any], iterable: Any, start: Any) -> Any:
    total = Box(start)
    iteration.for_each(t, iterable, lambda x: t.set(total, step(total.contents, x)))
    return total.contents


def _sum(t: Tracer, iterable: Any, /, start: Any = 0) -> Any:
    return _fold(t, lambda a, b: operators.binary(t, "add", a, b), iterable, start)


def _reduce(t: Tracer, function: Any, iterable: Any, start: Any = _NOTHING, /) -> Any:
    def step(total: Any, x: Any) -> Any:
        return t.each(total, lambda a: x if a is _NOTHING else calls.call(t, function, [a, x]))

    def finish(total: Any) -> Any:
        return t.fail(TypeError, "reduce() of empty iterable") if total is _NOTHING else total

    return t.each(_fold(t, step, iterable, start), finish)


def _quantifier(decisive: bool) -> Callable[..., Any]:
    def rule(t: Tracer, iterable: Any, /) -> Any:
        def search(end: Label) -> bool:
            def test(x: Any) -> None:
                holds = expressions.truth(t, x)
                t.divert_if(holds if decisive else t.negate(holds), lambda: t.jump(end, decisive))

            iteration.for_each(t, iterable, test)
            return not decisive

        return t.scope(search)

    return rule


def _pow(t: Tracer, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return operators.binary(t, "pow", base, exp)
    if all(isinstance(x, int) for x in (base, exp, mod)):
        return t.evaluate(lambda: pow(base, exp, mod))
    return powers.power_modulo(t, base, exp, mod)


def _int(t: Tracer, x: Any = 0, /, base: Any = None) -> Any:
    if is_number(x) and base is None:
        return number(arithmetic.scalar(t, x))
    return methods.evaluate_now(t, int, (x,) if base is None else (x, base), {})


def _bytes(kind: type) -> Callable[..., Any]:
    def rule(t: Tracer, x: Any = (), /, *encoding: Any) -> Any:
        if isinstance(x, str):
            return methods.evaluate_now(t, kind, (x, *encoding), {})
        if is_number(x):
            count = arithmetic.scalar(t, x)
            t.check(t.le(0, count), ValueError, "negative count", "the length may be negative")
            return sequences.zeros(t, kind, count)
        if isinstance(x, bytes) and kind is bytes:
            return x
        return sequences.new(kind, sequences.gather(t, kind, x))

    return rule


def _list(t: Tracer, x: Any = (), /) -> Sequence:
    return Sequence(list, sequences.gather(t, list, x))


def _sorted(t: Tracer, x: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = _list(t, x)
    methods.call(t, result, name="sort", key=key, reverse=reverse)
    return result


def _memoryview(t: Tracer, x: Any, /) -> View:
    if not memory.is_bytes(x):
        t.mistyped(f"memoryview: a bytes-like object is required, not '{describe(x)}'")
    if isinstance(x, View):
        return x
    if isinstance(x, bytes) or x.kind is bytes or x.readonly:
        held = memory.region(t, x if isinstance(x, Sequence) else Sequence(bytes, tuple(x)))
        x = Sequence(sequences.class_of(x), held, getattr(x, "readonly", ""))
    return View(x, constant(0), memory.place(t, x).length, BYTE, "memoryview")


def _class_of(t: Tracer, x: Any, /) -> Any:
    if isinstance(x, Number) and x.kind.only:
        return x.kind.only
    if isinstance(x, Vector | Struct):
        return vec_class(x.type) if isinstance(x, Vector) else x.type.python
    if isinstance(x, View):
        return memoryview if x.kind == "memoryview" else ArrayView
    if isinstance(x, Sequence):
        return x.kind
    if isinstance(x, TRACED):
        t.refuse(f"the class of this {describe(x)} is not known when compiling")
    return type(x)


def _isinstance(t: Tracer, x: Any, classes: Any, /) -> bool:
    own = x.kind.classes if isinstance(x, Number) else [_class_of(t, x)]
    answers = {t.evaluate(functools.partial(issubclass, each, classes)) for each in own}
    return bool(answers.pop() if len(answers) == 1 else _class_of(t, x))


def _constant_set(t: Tracer, x: Any = (), /) -> Any:
    return methods.evaluate_now(t, frozenset, (iteration.items(t, x),), {})


def _tuple(t: Tracer, x: Any = (), /) -> tuple[Any, ...]:
    return tuple(iteration.items(t, x))


def _next(t: Tracer, x: Any, default: Any = _NOTHING, /) -> Any:
    if not isinstance(x, Lazy) or x.kind == "unroll":
        t.mistyped(f"'{describe(x)}' object is not an iterator")
    found = calls.call(t, prelude.first_or, [x, default])
    if any(each is _NOTHING for _, each in getattr(found, "options", [(None, found)])):
        t.refuse("this iterator may have no item", "Give `next` a default.")
    return found


def _enumerated(function: Any) -> Callable[..., Any]:
    """One of `itertools`, on items whose number is known. It never looks at them."""

    def rule(t: Tracer, /, *arguments: Any, **named: Any) -> Any:
        given = [x if isinstance(x, int) else iteration.items(t, x) for x in arguments]
        counts = {name: arithmetic.known(t, x, f"`{name}`") for name, x in named.items()}
        for count in (*counts.values(), *(x for x in given if isinstance(x, int))):
            enforce("list length", count, t.position, "")
        rows: list[tuple[Any, ...]] = []
        for row in t.evaluate(lambda: function(*given, **counts)):
            rows.append(row)
            enforce("list length", len(rows) * len(row), t.position, "Write nested loops.")
        return calls.call(t, prelude.iterated, [tuple(rows)])

    return rule


def _abs(t: Tracer, x: Any, /) -> Any:
    if vectors.is_vector(x):
        t.mistyped("a Vec has no abs()")
    return operators.unary(t, "abs", x)


RULES: dict[Any, Callable[..., Any]] = {
    len: _len,
    range: _range,
    enumerate: lambda t, iterable, start=0: Lazy("enumerate", (iterable, start)),
    zip: lambda t, *parts, strict=False: Lazy(
        "zip", (bool(arithmetic.known(t, strict, "`strict`")), *parts)
    ),
    reversed: _reversed,
    map: lambda t, f, *parts: calls.call(t, prelude.mapped, [f, Lazy("zip", (False, *parts))]),
    filter: lambda t, test, x, /: calls.call(t, prelude.filtered, [test, x]),
    next: _next,
    **{
        f: _enumerated(f)
        for f in (itertools.product, itertools.permutations, itertools.combinations)
    },
    min: _extreme(op.MIN),
    max: _extreme(op.MAX),
    abs: _abs,
    sum: _sum,
    all: _quantifier(False),
    any: _quantifier(True),
    divmod: lambda t, a, b, /: (operators.binary(t, "div", a, b), operators.binary(t, "mod", a, b)),
    pow: _pow,
    bool: lambda t, x=False, /: arithmetic.boolean(expressions.truth(t, x)),
    int: _int,
    bytes: _bytes(bytes),
    bytearray: _bytes(bytearray),
    list: _list,
    tuple: _tuple,
    set: _constant_set,
    frozenset: _constant_set,
    str: lambda t, *x: methods.evaluate_now(t, str, x, {}),
    sorted: _sorted,
    memoryview: _memoryview,
    type: _class_of,
    isinstance: _isinstance,
    functools.reduce: _reduce,
    int.from_bytes: lambda t, *a, **k: packing.from_bytes(t, *a, **k),
    struct.pack: lambda t, *a: packing.pack(t, *a),
    struct.unpack: lambda t, format, data, /: packing.unpack(t, format, data),
    struct.unpack_from: lambda t, format, /, buffer, offset=0: packing.unpack(
        t, format, buffer, offset
    ),
    struct.pack_into: lambda t, *a: packing.pack_into(t, *a),
}
