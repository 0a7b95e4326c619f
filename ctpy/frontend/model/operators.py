"""Operators, truth and items, by the special methods of their operands' classes."""

from __future__ import annotations

import array
import sys
from collections.abc import Callable
from typing import AnyStr, TypeAlias

from ctpy.frontend.model import arithmetic, attribute_access, calls, captured, classes, known
from ctpy.frontend.model.codes import Binary, Comparison, Unary
from ctpy.frontend.model.rules import indexing_of
from ctpy.frontend.plain import searches
from ctpy.frontend.plain.deque import deque
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BOOL, Integer, Number, boolean, is_number, kind_of, raw
from ctpy.frontend.state.outside import Member
from ctpy.frontend.state.raising import check, evaluate, mistyped
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import (
    MISSING,
    Broken,
    Choice,
    Mutable,
    Object,
    Stateful,
    Traced,
    class_of,
    describe,
    options_of,
)
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.language.vec import Vec

_SEQUENCES = (list, tuple, bytes, bytearray, str)
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.items()), array.array)
_HARMLESS = frozenset({Binary.ADD, Binary.SUB, Binary.AND, Binary.OR, Binary.XOR})

Attempt: TypeAlias = tuple[Member | None, Object, Object]  # a method, its `self`, and the other


def _first_answer(t: Tracer, attempts: list[Attempt], otherwise: Callable[[], Object]) -> Object:
    """Try the methods in turn, until one does not give NotImplemented."""
    if not attempts:
        return otherwise()
    (member, x, other), *rest = attempts
    if member is None or _is_foreign(member, other):
        return _first_answer(t, rest, otherwise)
    if classes.lookup(t, class_of(member.value), "__set__"):  # whose errors Python may swallow
        t.refuse("an operator that is a property does not compile")
    result = calls.call_member(t, member, x, other)
    if type(result) is not Choice and result is not NotImplemented:
        return result
    if not any(option is NotImplemented for _, option in options_of(result)):
        return result
    return t.options(
        result, lambda r: _first_answer(t, rest, otherwise) if r is NotImplemented else r
    )


def _is_foreign(member: Member, other: Object) -> bool:
    """Whether a built-in operator knows nothing of the operand's class."""
    if member.owner not in known.DATA or _is_sequence_slot(member):
        return False
    if getattr(member.value, "__name__", "") in ("__mod__", "__ior__") and member.owner in (
        *_SEQUENCES,
        dict,
    ):
        return False
    cls = classes.common_class(other) or object
    return not issubclass(cls, (*known.DATA, *_VIEWS)) and not hasattr(cls, "__buffer__")


def _is_sequence_slot(member: Member | None) -> bool:
    """Python concatenates or repeats only once every numeric method has had its turn."""
    if member is None or member.owner not in (*_SEQUENCES, deque):
        return False
    return getattr(member.value, "__name__", "").endswith(("add__", "mul__"))


def _both(
    t: Tracer, a: Object, b: Object, action: Callable[[Object, type, Object, type], Object]
) -> Object:
    if not isinstance(a, (Choice, Broken)) and not isinstance(b, (Choice, Broken)):
        return action(a, class_of(a), b, class_of(b))
    return calls.dispatch(
        t, a, lambda x, left: calls.dispatch(t, b, lambda y, right: action(x, left, y, right))
    )


def binary(t: Tracer, code: Binary, a: Object, b: Object, in_place: bool = False) -> Object:
    if type(a) is int and type(b) is int and code in _HARMLESS:
        return code.function(a, b)
    if is_number(a) and is_number(b) and code is not Binary.MATMUL:
        return arithmetic.binary(t, code, a, b)

    def run(a: Object, left: type, b: Object, right: type) -> Object:
        if is_number(a) and is_number(b) and code is not Binary.MATMUL:
            return arithmetic.binary(t, code, a, b)
        if (isinstance(a, Choice) and left in known.DATA) or (
            isinstance(b, Choice) and right in known.DATA
        ):
            return t.options(a, lambda x: t.options(b, lambda y: binary(t, code, x, y, in_place)))
        attempts: list[Attempt] = [(classes.lookup(t, left, code.forward), a, b)]
        if right is not left:
            name = code.backward
            backward = classes.lookup(t, right, name)
            overrides = left in right.__mro__ and backward != classes.lookup(t, left, name)
            attempts.insert(0 if overrides else 1, (backward, b, a))
        if in_place:
            attempts.insert(0, (classes.lookup(t, left, code.in_place), a, b))
            if left in (bytes, str) and code is Binary.ADD and right in (left, bytearray):
                return calls.call(t, extend_immutable, [a, b])
        attempts.sort(key=lambda attempt: _is_sequence_slot(attempt[0]))

        def otherwise() -> Object:
            culprit = b if classes.is_stand_in(right) else a
            kinds = f"{describe(a)} and {describe(b)}"
            classes.lacks(t, culprit, f"unsupported operand types for {code.symbol}: {kinds}")

        return _first_answer(t, attempts, otherwise)

    return _both(t, a, b, run)


def extend_immutable(a: AnyStr, b: AnyStr) -> AnyStr:
    """`+=` on bytes or text, which has a rule of its own so that it need not copy."""
    return a + b


def unary(t: Tracer, code: Unary, x: Object) -> Object:
    if isinstance(x, Number):
        return arithmetic.unary(t, code, x)
    if isinstance(x, int):
        return evaluate(t, lambda: arithmetic.known_unary(code, x))
    return calls.special(
        t, x, f"__{code.value}__", lacking=f"bad operand type for {code.value}: {{}}"
    )


def compare(t: Tracer, code: Comparison, a: Object, b: Object) -> Object:
    if is_number(a) and is_number(b):
        return boolean(
            arithmetic.compare(t, code, arithmetic.scalar(t, a), arithmetic.scalar(t, b))
        )

    def run(a: Object, left: type, b: Object, right: type) -> Object:
        if is_number(a) and is_number(b):
            return compare(t, code, a, b)
        forward = (classes.lookup(t, left, f"__{code.value}__"), a, b)
        backward = (classes.lookup(t, right, f"__{code.reflected.value}__"), b, a)
        attempts = (
            [backward, forward]
            if right is not left and left in right.__mro__
            else [forward, backward]
        )

        def otherwise() -> Object:
            if code in (Comparison.EQ, Comparison.NE):
                found = same(t, a, b)
                return boolean(found if code is Comparison.EQ else t.negate(found))
            classes.lacks(t, a, f"{describe(a)} and {describe(b)} cannot be ordered")

        return _first_answer(t, attempts, otherwise)

    return _both(t, a, b, run)


def same(t: Tracer, a: Object, b: Object) -> Value:
    """`a is b`."""
    a, b = t.possible(a), t.possible(b)
    if isinstance(b, Choice) and not isinstance(a, Choice):
        a, b = b, a
    if isinstance(a, Choice):
        result = constant(0)
        for holds, option in a.options:
            result = t.apply(op.OR, result, t.all(holds, same(t, option, b)))
        return result
    for x in (a, b):
        if isinstance(x, Broken):
            t.refuse_broken(x)
    if is_number(a) and is_number(b):
        return _same_number(t, a, b)
    if class_of(a) is not class_of(b):
        return constant(0)
    if isinstance(a, Mutable) and isinstance(b, Mutable) and a.has_identity and b.has_identity:
        if a is b or a not in b.aliases:
            return constant(a is b)
        t.refuse("on some paths these are one object, and on others not", "Use ==.")
    if a is b or isinstance(a, Stateful) or not isinstance(a, (Traced, tuple, *_VALUES)):
        return constant(a is b)
    first, second = known.real(a), known.real(b)
    if (
        first is not MISSING
        and second is not MISSING
        and repr(first) != repr(second)
        and not isinstance(a, Vec)
    ):
        return constant(0)
    t.refuse(f"whether these are one {describe(a)} is up to the interpreter", "Use ==.")


_VALUES = (float, complex, str, bytes, range, Vec)


def _same_number(t: Tracer, a: Integer, b: Integer) -> Value:
    shared = kind_of(a).classes & kind_of(b).classes
    if not shared:
        return constant(0)
    if kind_of(a) == kind_of(b) == BOOL:
        return t.eq(raw(a), raw(b))
    if isinstance(a, int) and isinstance(b, int) and (a != b or a is b):
        return constant(a is b)
    t.refuse("whether these are one integer is up to the interpreter", "Use ==.")


def truth(t: Tracer, x: Object) -> Value:
    if isinstance(x, Number):
        return t.ne(arithmetic.scalar(t, x), 0)
    if type(x) in captured.SCALARS and x is not NotImplemented or isinstance(x, int | tuple):
        return constant(bool(x))

    def run(x: Object, cls: type) -> Object:
        if x is None or is_number(x):
            return boolean(truth(t, x))
        if member := classes.lookup(t, cls, "__bool__"):
            return t.options(
                calls.call_member(t, member, x), lambda result: _require_bool(t, result)
            )
        return boolean(t.ne(length(t, x), 0)) if classes.lookup(t, cls, "__len__") else True

    return raw(calls.dispatch(t, x, run))


def _require_bool(t: Tracer, result: Object) -> Object:
    if is_number(result) and bool in kind_of(result).classes:
        if kind_of(result) != BOOL:
            t.refuse("__bool__ gives a bool on some paths only", "Write bool(...).")
        return result
    mistyped(t, f"__bool__ should return bool, returned {describe(result)}")


def length(t: Tracer, x: Object) -> Value:
    if indexing := indexing_of(x):
        count = indexing.length(t, x)
        if class_of(x) is not range:  # which alone may be longer than memory
            return count
    else:
        result = calls.special(t, x, "__len__", lacking="object of type '{}' has no len()")
        count = arithmetic.scalar(t, result, "a length")
        problem = "the length may be negative"
        check(t, t.le(0, count), ValueError, "__len__() should return >= 0", problem)
    message = "cannot fit 'int' into an index-sized integer"
    check(t, t.le(count, sys.maxsize), OverflowError, message, "the length may be too large")
    return count


def contains(t: Tracer, container: Object, x: Object) -> Value:
    def run(container: Object, cls: type) -> Object:
        if classes.lookup(t, cls, "__contains__"):
            return calls.special(t, container, "__contains__", x, lacking="'{}' is not a container")
        return calls.call(t, searches.reaches, [container, x])

    return truth(t, calls.dispatch(t, container, run))


def get_item(t: Tracer, x: Object, index: Object) -> Object:
    items = x.contents if type(x) is Sequence and x.kind is not str else x
    if type(items) is tuple and type(index) is int and -len(items) <= index < len(items):
        return items[index]
    if isinstance(x, type) and not classes.lookup(t, type(x), "__getitem__"):
        if x is type:
            t.refuse("`type[...]` does not compile")
        if not classes.lookup(t, x, "__class_getitem__"):
            mistyped(t, f"type '{x.__name__}' is not subscriptable")
        return calls.call(t, attribute_access.get(t, x, "__class_getitem__"), [index])
    return calls.special(t, x, "__getitem__", index, lacking="'{}' object is not subscriptable")


def put_item(t: Tracer, x: Object, index: Object, value: Object) -> None:
    """MISSING deletes the item."""

    def run(x: Object, cls: type) -> None:
        name, other = (
            ("__delitem__", "__setitem__") if value is MISSING else ("__setitem__", "__delitem__")
        )
        member = classes.lookup(t, cls, name)
        if member is None:
            half = (found := classes.lookup(t, cls, other)) and not classes.is_built_in(found.value)
            message = f"'{describe(x)}' object does not support this change of an item"
            classes.lacks(t, x, message, AttributeError if half else TypeError)
        calls.call_member(t, member, x, *([index] if value is MISSING else [index, value]))

    calls.dispatch(t, x, run)
