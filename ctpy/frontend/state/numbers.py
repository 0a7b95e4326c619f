"""Integers and vectors, known when compiling or not."""

from __future__ import annotations

import builtins
import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeGuard, cast

from ctpy.frontend.state.values import Copier, NotKnown, Object, Traced
from ctpy.ir import op
from ctpy.ir.facts import ANYTHING, Fact, between
from ctpy.ir.nodes import Value, constant, vector_constant
from ctpy.language.fixed import Fixed
from ctpy.language.types import IntType, VecType
from ctpy.language.vec import Vec, vec_class

if TYPE_CHECKING:
    from ctpy.frontend.state.rebuilding import Rebuilder

BYTE = IntType(0, 255)


@functools.cache
def _only(classes: frozenset[type]) -> type | None:
    return next(iter(classes)) if len(classes) == 1 else None


class Kind(NamedTuple):
    """The classes that a number may have; more than one where paths have met."""

    classes: frozenset[type]
    loose: bool = False  # computed exactly, though it wraps on some paths: only low bits are sure

    @property
    def only(self) -> type | None:
        return _only(self.classes)

    @property
    def fixed(self) -> list[type[Fixed]]:
        return sorted((c for c in self.classes if issubclass(c, Fixed)), key=lambda c: c.type.hi)

    @property
    def fact(self) -> Fact:
        if self.loose or int in self.classes:
            return ANYTHING
        types = [c.type for c in self.fixed] or [IntType(0, 1)]
        return between(min(t.lo for t in types), max(t.hi for t in types))

    def join(self, other: Kind) -> Kind:
        return Kind(self.classes | other.classes, self.loose or other.loose)


INT, BOOL = Kind(frozenset({int})), Kind(frozenset({bool}))
MIXED = INT.join(BOOL)


def kind_for(python: type) -> Kind:
    if python is int or python is bool:
        return INT if python is int else BOOL
    return Kind(frozenset({python})) if issubclass(python, Fixed) else INT


@dataclass(eq=False, slots=True)  # neither of these changes, but a frozen class is slow to make
class Number(Traced):
    value: Value
    kind: Kind
    is_bool: Value | None = None  # of one that is a bool on some paths only, if that is followed

    def python_class(self) -> type:
        """The class whose methods it has. `type` and `isinstance` look at its kind."""
        return self.kind.only or int

    def describe(self) -> str:
        return " or ".join(sorted(each.__name__ for each in self.kind.classes))

    def real(self, copy: Copier) -> object:
        if not copy.sampling:
            raise NotKnown
        return self.python_class()(copy.size)

    def shape(self) -> object:
        return int

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        rebuild.key.append(self.kind)
        value, is_bool = rebuild.value(self.value), self.is_bool and rebuild.value(self.is_bool)
        rebuild.key.append(bool(is_bool))
        return Number(value, self.kind, is_bool) if is_bool else number(value, self.kind)


@dataclass(eq=False, slots=True)
class Vector(Traced):
    value: Value

    def python_class(self) -> builtins.type:
        return vec_class(self.type)

    def shape(self) -> object:
        return self.type

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        rebuild.key.append(Vector)
        return vector(rebuild.value(self.value))

    @property
    def type(self) -> VecType:
        assert self.value.vector
        return self.value.vector


Integer: TypeAlias = int | Number
Lanes: TypeAlias = Vec | Vector


def number(value: Value, kind: Kind = INT) -> Integer:
    if value.constant is not None and (python := kind.only):
        return value.constant if python is int else cast(int, python(value.constant))
    return Number(value, kind)


def boolean(value: Value) -> Integer:
    return number(value, BOOL)


def bool_tag(x: Integer) -> Value | None:
    """Whether it is a bool, if that can be told."""
    kind = kind_of(x)
    if kind == BOOL or bool not in kind.classes:
        return constant(kind == BOOL)
    return x.is_bool if isinstance(x, Number) else None


def is_number(x: Object) -> TypeGuard[Integer]:
    return isinstance(x, (int, Number))


def is_vector(x: Object) -> TypeGuard[Lanes]:
    return isinstance(x, (Vec, Vector))


def kind_of(x: int | Number) -> Kind:
    return x.kind if isinstance(x, Number) else kind_for(type(x))


def raw(x: Object) -> Value:
    """The IR value of a number or a vector. That of a loose number is sure only in its low bits."""
    if type(x) is Number or type(x) is Vector:
        return x.value
    if isinstance(x, int):
        return constant(int(x))
    assert isinstance(x, Vec)
    return vector_constant(x.type, tuple(map(int, x.lanes)))


@functools.lru_cache(maxsize=1024)
def _known_vector(type: VecType, lanes: tuple[int, ...]) -> Vec:
    return vec_class(type)(lanes)


def vector(value: Value) -> Vec | Vector:
    assert value.vector
    return _known_vector(value.vector, value.numbers) if value.code is op.CONST else Vector(value)
