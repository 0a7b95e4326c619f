"""The keys of dicts and sets, which are real objects that are known when compiling."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import cast

from ctpy.frontend.model import arithmetic, captured, classes, known, operators
from ctpy.frontend.model.codes import Comparison
from ctpy.frontend.objects import byte_conversions, in_memory, searching, tables, text
from ctpy.frontend.objects.instances import CapturedInstance
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Number, number, raw
from ctpy.frontend.state.raising import mistyped
from ctpy.frontend.state.sequence import Sequence, is_latin
from ctpy.frontend.state.values import MISSING, Object, Traced, class_of, describe, payload
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.runtime.captures import is_library


def is_sound(key: object) -> bool:
    """Whether hashing and comparing a real object run none of the program's code."""
    if type(key) in captured.SCALARS:
        return True
    cls = type(key)
    owners = (classes.search(cls.__mro__, name) for name in ("__hash__", "__eq__"))
    if not all(member and is_library(member.owner.__module__) for member in owners):
        return False
    return all(map(is_sound, key)) if isinstance(key, tuple | frozenset) else True


def real(t: Tracer, x: Object) -> object:
    """The key that a value is, or MISSING if that is known only at run time."""
    if type(x) in captured.SCALARS:
        return x
    hashing = classes.lookup(t, class_of(x), "__hash__")
    if hashing and hashing.value is None:
        mistyped(t, f"unhashable type: '{describe(x)}'")
    if isinstance(x, Number):
        value = t.settled(x.value)
        return number(value, x.kind) if value.constant is not None and x.kind.only else MISSING
    if isinstance(held := payload(x), tuple) and not isinstance(x, CapturedInstance):
        items = [real(t, each) for each in held]
        if any(each is MISSING for each in items):
            return MISSING
        key: object = tuple.__new__(cast(type[tuple[object, ...]], class_of(x)), items)
    elif isinstance(x, Traced):
        key = x.original if isinstance(x, CapturedInstance) else known.real(x)
    else:
        key = x
    if key is not MISSING and not is_sound(key):
        t.refuse(f"a {describe(x)} cannot be a key, since it has its own __hash__ or __eq__")
    return key


def required(t: Tracer, x: Object) -> object:
    key = real(t, x)
    if key is MISSING:
        if isinstance(x, Number):
            loops.prefer_known(t, x.value)
        t.refuse("the keys of a dict or a set must be known when compiling", "Use a list.")
    return key


def search(t: Tracer, keys: Collection[object], x: Object) -> tuple[Value, Callable[[], Value]]:
    """Whether a run-time value is one of the keys; and a way to get its place among them."""
    if isinstance(x, Number):
        loops.prefer_known(t, x.value)
        wanted = arithmetic.scalar(t, x)
        whole = [int(key) if isinstance(key, float) and key.is_integer() else key for key in keys]
        if any(isinstance(key, complex) for key in keys):
            t.refuse("complex keys compile only where all is known when compiling")
        return tables.contains(t, whole, wanted), lambda: tables.position(t, whole, wanted)
    if (
        isinstance(x, Sequence)
        and (size := in_memory.length(t, x).constant) is not None
        and size <= 8
    ):
        wanted = raw(byte_conversions.from_bytes(t, text.codes(t, x)))
        codes = [_code(key, x.kind, size) for key in keys]
        return tables.contains(t, codes, wanted), lambda: tables.position(t, codes, wanted)
    if not searching.is_simple(x):
        t.refuse(f"a key must be known when compiling, or be integers or text, not {describe(x)}")
    found, place = constant(0), constant(0)
    for at, key in enumerate(keys):
        hit = operators.truth(t, operators.compare(t, Comparison.EQ, x, captured.lift(t, key)))
        found, place = t.apply(op.OR, found, hit), t.select(hit, at, place)
    return found, lambda: place


def _code(key: object, kind: type, size: int) -> int | None:
    if not isinstance(key, str | bytes) or not isinstance(key, kind) or len(key) != size:
        return None
    if isinstance(key, str):
        return int.from_bytes(key.encode("latin-1")) if is_latin(key) else None
    return int.from_bytes(key)
