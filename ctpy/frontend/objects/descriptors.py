"""Properties, slots and the fields of built-in classes. These rules get the real descriptor."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Callable, Iterable
from types import DynamicClassAttribute, GetSetDescriptorType, MemberDescriptorType, NoneType
from typing import Any, TypeAlias, cast

from ctpy.frontend.model import attribute_access, calls, captured, classes, known, operators
from ctpy.frontend.model.rules import RULES, members, method, rule
from ctpy.frontend.objects.instances import CapturedInstance, Instance
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import evaluate, mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Mutable,
    Object,
    Traced,
    class_of,
    describe,
    options_of,
    payload,
    reachable,
)

# Of a real object. Object other attribute with such a name would show state that is not watched.
_HARMLESS = frozenset({
    "__base__", "__bases__", "__func__", "__module__", "__mro__", "__name__", "__qualname__",
    "__self__", "__args__", "__origin__",
})  # fmt: skip
_Field: TypeAlias = MemberDescriptorType | GetSetDescriptorType
_ENUM_PROPERTIES = (DynamicClassAttribute, enum.property)
# Subclasses of `property` that have rules of their own: to read, and to write.
PROPERTIES: dict[type, tuple[Callable[..., Object], Callable[..., None]]] = {}


def _accessor(t: Tracer, function: object, x: Object, *arguments: Object) -> Object:
    if function is None:
        mistyped(t, f"this property of '{describe(x)}' object does not allow that", AttributeError)
    return calls.call(t, captured.lift(t, function), [x, *arguments])


@method((property, *_ENUM_PROPERTIES), "__get__")
def _get_property(t: Tracer, descriptor: property, x: Object, cls: Object = None, /) -> Object:
    if type(descriptor) in PROPERTIES:
        return PROPERTIES[type(descriptor)][0](t, descriptor, x)
    return descriptor if x is None and cls is not NoneType else _accessor(t, descriptor.fget, x)


@method(property, "__set__", "__delete__")
def _set_property(t: Tracer, descriptor: property, x: Object, value: Object = MISSING, /) -> None:
    if value is MISSING:
        _accessor(t, descriptor.fdel, x)
    elif type(descriptor) in PROPERTIES:
        PROPERTIES[type(descriptor)][1](t, descriptor, x, value)
    else:
        _accessor(t, descriptor.fset, x, value)


@method(functools.cached_property, "__get__")
def _get_cached(
    t: Tracer, descriptor: functools.cached_property[object], x: Object, cls: Object = None, /
) -> Object:
    def run(each: Object) -> Object:
        if (
            not isinstance(each, Instance)
            or not each.python.__dictoffset__
            or not descriptor.attrname
        ):
            t.refuse("this cached_property does not compile")
        value = calls.call(t, descriptor.func, [each])
        if isinstance(each, CapturedInstance):  # Python would keep it, and a write to it too
            for part in reachable(value):
                if isinstance(part, Mutable) and part.anchor():
                    part.readonly = part.readonly or captured.READONLY
        else:
            each.set_own_attribute(t, descriptor.attrname, value)
        return value

    return t.options(x, run)


def _is_slot(descriptor: _Field) -> bool:
    return type(descriptor) is MemberDescriptorType and "__slots__" in vars(descriptor.__objclass__)


@method((MemberDescriptorType, GetSetDescriptorType), "__get__")
def _get_field(t: Tracer, descriptor: _Field, x: Object, cls: Object = None, /) -> Object:
    name = descriptor.__name__

    def run(each: Object) -> Object:
        if not issubclass(class_of(each), descriptor.__objclass__):
            t.refuse(f"`{name}` does not belong to this {describe(each)}")
        if descriptor in RULES:
            return t.each(
                payload(each) if descriptor.__objclass__ in known.DATA else each,
                lambda y: RULES[descriptor].run(t, y),
            )
        if isinstance(each, Traced) and _is_slot(descriptor):
            value = each.own_attribute(t, name)
            if not any(option is MISSING for _, option in options_of(value)):
                return value
            return t.options(
                value, lambda y: attribute_access.absent(t, each, name) if y is MISSING else y
            )
        if isinstance(each, Traced) or (name.startswith("__") and name not in _HARMLESS):
            t.refuse(f"the attribute `{name}` of this {describe(each)} does not compile")
        return captured.read(t, evaluate(t, lambda: descriptor.__get__(each, type(each))), name)

    return t.options(x, run)


@method((MemberDescriptorType, GetSetDescriptorType), "__set__", "__delete__")
def _set_field(t: Tracer, descriptor: _Field, x: Object, value: Object = MISSING, /) -> None:
    if not isinstance(x, Instance) or not _is_slot(descriptor):
        t.refuse(f"compiled code cannot change `{descriptor.__name__}` of this {describe(x)}")
    attribute_access.put_own(t, x, descriptor.__name__, value)


_TUPLE_FIELD = type(vars(collections.namedtuple("Pair", "first"))["first"])


@method(_TUPLE_FIELD, "__get__")
def _get_item(t: Tracer, descriptor: Any, x: Object, cls: Object = None, /) -> Object:
    index, _ = descriptor.__reduce__()[1]
    return t.options(x, lambda each: operators.get_item(t, payload(each), index))


@method(_TUPLE_FIELD, "__set__", "__delete__")
def _set_item(t: Tracer, descriptor: object, x: Object, value: Object = MISSING, /) -> None:
    mistyped(t, "can't set the field of a named tuple", AttributeError)


def _require_code(t: Tracer, functions: Iterable[Object]) -> None:
    for each in functions:
        if each is not None and not isinstance(each, str) and not classes.is_method(each):
            t.decline(f"a descriptor that is made here needs a function, not {describe(each)}")


def _maker(cls: Callable[..., object]) -> Callable[..., Object]:
    def run(t: Tracer, /, *arguments: Object, **named: Object) -> Object:
        given = arguments[1:] if classes.is_built_in(cls) else arguments
        _require_code(t, (*given, *named.values()))
        return evaluate(t, lambda: cls(*arguments, **named))

    return run


for _cls in (
    property,
    staticmethod,
    classmethod,
    *members(property, "getter", "setter", "deleter"),
):
    rule(_cls)(_maker(cast(Callable[..., object], _cls)))
