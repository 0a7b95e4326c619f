"""Sends an operator to the code for its operands' types."""

from __future__ import annotations

import operator
from typing import Any

from ctpy.frontend.model import calls, captured, iteration
from ctpy.frontend.objects import arithmetic, grids, memory, pieces, sequences, tables, vectors
from ctpy.frontend.objects.arithmetic import boolean
from ctpy.frontend.plain import prelude
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.values import (
    TRACED,
    Broken,
    Choice,
    Grid,
    Number,
    Pieces,
    Row,
    Sequence,
    Slice,
    Span,
    Struct,
    Table,
    Text,
    Vector,
    describe,
    is_number,
    kind_of,
    raw,
)
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.language.annotations import Form
from ctpy.language.fixed import Fixed
from ctpy.language.vec import Vec
from ctpy.limits import enforce

_HARMLESS = frozenset({"add", "sub", "and", "or", "xor"})
_PLAIN = (int, float, str, frozenset, Vec)


def _split(t: Tracer, a: Any, b: Any, apply: Any) -> Any:
    return t.each(a, lambda left: t.each(b, lambda right: apply(left, right)))


def _unsettled(a: Any, b: Any) -> bool:
    return isinstance(a, Choice | Broken) or isinstance(b, Choice | Broken)


def binary(t: Tracer, code: str, a: Any, b: Any, in_place: bool = False) -> Any:
    if type(a) is type(b) is int and code in _HARMLESS:
        return arithmetic.OPERATORS[code](a, b)
    if isinstance(a, _PLAIN) and isinstance(b, _PLAIN):
        _limit_size(t, code, a, b)
        return t.evaluate(lambda: arithmetic.OPERATORS[code](a, b))
    if is_number(a) and is_number(b):
        return arithmetic.binary(t, code, a, b)
    if _unsettled(a, b):
        return _split(t, a, b, lambda left, right: binary(t, code, left, right, in_place))
    if vectors.is_vector(a) or vectors.is_vector(b):
        return vectors.binary(t, code, a, b)
    if code == "add" and (isinstance(a, Pieces) or isinstance(b, Pieces)):
        return pieces.add(t, a, b, in_place)
    if in_place and isinstance(a, Sequence) and a.kind is not bytes and code in ("add", "mul"):
        if code == "mul":
            memory.about_to_write(t, a, resize=True)
            t.set(a, memory.contents(t, sequences.repeat(t, a, b)))
        elif a.kind is list or memory.is_bytes(b):
            sequences.extend(t, a, b)
        else:
            t.mistyped(f"can't concatenate {describe(b)} to bytearray")
        return a
    a, b = a if in_place else grids.copy(t, a), grids.copy(t, b)
    if code == "add" and memory.is_sequence(a) and memory.is_sequence(b):
        return sequences.concatenate(t, a, b, in_place)
    if code == "mul" and any(memory.is_sequence(x) and is_number(n) for x, n in ((a, b), (b, a))):
        return sequences.repeat(t, *((a, b) if is_number(b) else (b, a)))
    if isinstance(a, str | Text) and code in ("add", "mod"):
        values = captured.lower(t, (a, b))
        if values is captured.UNKNOWN:
            return Text(a.format if isinstance(a, Text) else "...", getattr(a, "details", ()))
        return t.evaluate(lambda: arithmetic.OPERATORS[code](*values))
    t.mistyped(f"unsupported operand types: {describe(a)} and {describe(b)}")


def _limit_size(t: Tracer, code: str, a: Any, b: Any) -> None:
    if isinstance(a, int) and isinstance(b, int):
        if code in ("shl", "pow", "mul") and not isinstance(a, Fixed) and abs(a) > (code == "pow"):
            if code == "shl" or not isinstance(b, Fixed):
                size = a.bit_length() - 1
                size = (
                    size * b if code == "pow" else size + (b if code == "shl" else b.bit_length())
                )
                enforce("integer width", size, t.position, "Mask the value, or use pow(x, e, m).")
    elif code == "mul" and (isinstance(a, str) or isinstance(b, str)):
        count = a if isinstance(a, int) else b if isinstance(b, int) else 0
        enforce("list length", count, t.position, "")


def unary(t: Tracer, code: str, x: Any) -> Any:
    if isinstance(x, Choice | Broken):
        return t.each(x, lambda option: unary(t, code, option))
    if isinstance(x, Number):
        return arithmetic.unary(t, code, x)
    if isinstance(x, Vector) and code in ("neg", "invert"):
        return vectors.binary(t, "sub", 0, x) if code == "neg" else vectors.binary(t, "xor", x, -1)
    if not isinstance(x, _PLAIN):
        t.mistyped(f"bad operand type: {describe(x)}")
    return t.evaluate(lambda: getattr(operator, code)(x))


def compare(t: Tracer, code: str, a: Any, b: Any) -> Any:
    if code in ("is not", "not in"):
        return boolean(t.negate(raw(compare(t, code.replace("not", "").strip(), a, b))))
    if code == "is":
        return boolean(_same(t, t.possible(a), t.possible(b)))
    if _unsettled(a, b):
        return _split(t, a, b, lambda left, right: compare(t, code, left, right))
    if code == "in":
        return boolean(_contains(t, b, a))
    if is_number(a) and is_number(b):
        return boolean(
            arithmetic.compare(t, code, arithmetic.scalar(t, a), arithmetic.scalar(t, b))
        )
    a, b = grids.copy(t, a), grids.copy(t, b)
    known = captured.lower(t, (a, b))
    if known is not captured.UNKNOWN and all(calls.is_plain_data(x) for x in known):
        return t.evaluate(lambda: getattr(operator, code)(*known))
    if vectors.is_vector(a) or vectors.is_vector(b):
        return vectors.compare(t, code, a, b)
    if code not in ("eq", "ne"):
        if memory.is_sequence(a) and sequences.class_of(a) is sequences.class_of(b):
            ordered = (a, b) if code in ("lt", "ge") else (b, a)
            before = raw(calls.call(t, prelude.precedes, list(ordered)))
            return boolean(before if code in ("lt", "gt") else t.negate(before))
        t.mistyped(f"{describe(a)} and {describe(b)} cannot be ordered")
    if memory.is_sequence(a) and memory.is_sequence(b):
        same = sequences.equal(t, a, b)
    elif any(x is None or is_number(x) or isinstance(x, str | type) for x in (a, b)):
        if any(isinstance(x, float | Text) for x in (a, b)):
            t.refuse("only integers and sequences of them can be compared at run time")
        same = constant(a is b)
    else:
        t.refuse(f"comparing {describe(a)} with {describe(b)} does not compile")
    return boolean(same if code == "eq" else t.negate(same))


def _same(t: Tracer, a: Any, b: Any) -> Value:
    if isinstance(b, Choice) and not isinstance(a, Choice):
        a, b = b, a
    if isinstance(a, Choice):
        result = constant(0)
        for holds, option in a.options:
            result = t.apply(op.OR, result, t.all(holds, _same(t, option, b)))
        return result
    if a is None or b is None or not any(isinstance(x, (*TRACED, tuple)) for x in (a, b)):
        return constant(a is b)
    if isinstance(a, bool) or isinstance(b, bool):
        kinds = [kind_of(x).classes if is_number(x) else frozenset() for x in (a, b)]
        if not all(bool in classes for classes in kinds):
            return constant(0)
        if all(len(classes) == 1 for classes in kinds):
            return t.eq(raw(a), raw(b))
    if isinstance(a, Sequence) and isinstance(b, Sequence) and bytes not in (a.kind, b.kind):
        if a not in b.aliases:
            return constant(a is b)
    t.refuse("`is` compiles only for None, True, False and lists", "Use ==.")


def _contains(t: Tracer, container: Any, x: Any) -> Value:
    if isinstance(container, Table | frozenset):
        container = container.keys if isinstance(container, Table) else tuple(container)
    known = captured.lower(t, (container, x))
    if known is not captured.UNKNOWN and all(calls.is_plain_data(each) for each in known):
        return constant(t.evaluate(lambda: known[1] in known[0]))
    if isinstance(container, range | Span) and is_number(x):
        if isinstance(container, range):
            container = iteration.span(
                t, *map(constant, (container.start, container.stop, container.step))
            )
        distance = t.sub(arithmetic.scalar(t, x), container.start)
        index = t.apply(op.DIV, distance, container.step)
        exact = t.eq(t.apply(op.MOD, distance, container.step), 0)
        return t.all(exact, t.le(0, index), t.lt(index, container.length))
    if sequences.class_of(container) in (bytes, bytearray) and memory.is_bytes(container):
        if memory.is_bytes(x):
            return raw(calls.call(t, prelude.contains_bytes, [container, x]))
        t.check(
            t.in_range(arithmetic.scalar(t, x), 0, 255),
            ValueError,
            "byte must be in range(0, 256)",
            "what is looked for in bytes may not be a byte",
        )
    items = memory.in_registers(t, container)
    if items is not None and is_number(x) and all(isinstance(each, int) for each in items):
        return tables.contains(t, items, arithmetic.scalar(t, x))
    return raw(calls.call(t, prelude.contains, [container, x]))


def subscript(t: Tracer, x: Any, index: Any) -> Any:
    items = x.contents if type(x) is Sequence else x
    if type(items) is tuple and type(index) is int and -len(items) <= index < len(items):
        return items[index]
    if _unsettled(x, index):
        return _split(t, x, index, lambda left, right: subscript(t, left, right))
    if memory.is_sequence(x):
        return sequences.get(t, x, index)
    if isinstance(x, Grid | Row):
        return grids.get(t, x, index)
    if isinstance(x, Pieces):
        return pieces.get(t, x, index)
    if isinstance(x, Table):
        return tables.look_up(t, x, index)
    if isinstance(x, Span | range | Vec | Vector) and is_number(index):
        walk = iteration.indexed(t, x)
        assert walk
        return walk.get(sequences.checked_index(t, index, walk.length))
    key = captured.lower(t, index)
    is_type = isinstance(x, Form | type)
    if key is captured.UNKNOWN or not (is_type or isinstance(x, str | range)):
        if is_type and not isinstance(x, Struct):
            t.refuse("the parts of a type must be known when compiling")
        t.mistyped(f"{describe(x)} cannot be indexed like this")
    return t.evaluate(lambda: x[slice(*key) if isinstance(index, Slice) else key])
