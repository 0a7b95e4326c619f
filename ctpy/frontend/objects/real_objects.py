"""Classes, modules and other real objects that stand for themselves; and `super`."""

from __future__ import annotations

import abc
import ast
import collections
import enum
import functools
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    DynamicClassAttribute,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
    UnionType,
    WrapperDescriptorType,
)
from typing import cast

from ctpy.frontend.model import attribute_access, calls, captured, classes, known, operators
from ctpy.frontend.model.calls import Method
from ctpy.frontend.model.iteration import Loopable
from ctpy.frontend.model.rules import LIFTERS, RULES, Lifting, caller, lifter, members, method, rule
from ctpy.frontend.objects import instances
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import Integer, Number, boolean, raw
from ctpy.frontend.state.raising import evaluate, mistyped
from ctpy.frontend.state.values import (
    MISSING,
    Box,
    Broken,
    Choice,
    Keywords,
    Object,
    Record,
    Traced,
    class_of,
    describe,
    options_of,
    payload,
)
from ctpy.ir import op
from ctpy.ir.nodes import Value, constant
from ctpy.language.annotations import Form
from ctpy.language.stand_ins import STAND_INS
from ctpy.language.types import StructType
from ctpy.language.vec import Vec
from ctpy.runtime.captures import is_constant, is_jit, is_library

_BOUND = (BuiltinFunctionType, MethodWrapperType)
_DESCRIPTORS = (
    property, staticmethod, classmethod, functools.cached_property, DynamicClassAttribute,
    MemberDescriptorType, GetSetDescriptorType, WrapperDescriptorType, MethodDescriptorType,
    ClassMethodDescriptorType,
)  # fmt: skip


@lifter(object)
def _lift(t: Tracer, x: object, lift: Lifting) -> Object:
    cls = type(x)
    if isinstance(x, MethodType):
        return Method(lift(x.__func__), lift(x.__self__))
    if (
        isinstance(x, _BOUND)
        and not isinstance(x.__self__, ModuleType | None)
        and x.__name__ != "__new__"
    ):
        owner = x.__self__ if isinstance(x.__self__, type) else type(x.__self__)
        member = classes.search(owner.__mro__, x.__name__)
        if member and classes.is_built_in(member.value) and is_constant(x.__self__):
            return Method(member.value, lift(x.__self__))
        return x
    if classes.is_stand_in(cls):
        return instances.lift_instance(t, x, lift)
    if hasattr(cls, "_ctpy_type"):
        return LIFTERS[StructType](t, x, lift)
    if is_library(cls.__module__) and isinstance(x, _DESCRIPTORS):
        return x
    if (
        not is_constant(x)
        or cls.__module__ == "numpy"
        or isinstance(x, memoryview | MappingProxyType)
    ):
        return captured.unfit(x)
    own = is_library(cls.__module__)
    if own and not isinstance(x, tuple | dict | enum.Enum | SimpleNamespace) or is_jit(x):
        return x
    return instances.lift_instance(t, x, lift)


@caller(lambda x: isinstance(x, type), general=True)
def _call_class(t: Tracer, cls: type, arguments: list[Object], named: Keywords) -> Object:
    hook = classes.lookup(t, type(cls), "__call__")
    assert hook
    return calls.call(t, calls.bind(t, hook.value, cls, type(cls)), arguments, named)


@method(type, "__call__", direct=True, splits=1)
def _construct(t: Tracer, cls: type, /, *arguments: Object, **named: Object) -> Object:
    new = classes.lookup(t, cls, "__new__")
    assert new
    maker = calls.bind(t, new.value, MISSING, cls)
    if isinstance(maker, BuiltinFunctionType) and maker not in RULES:
        t.refuse(
            f"`{cls.__name__}` does not compile: it is not part of the language, or is not pure"
        )

    def initialise(x: Object) -> Object:
        if cls in class_of(x).__mro__:
            member = classes.lookup(t, class_of(x), "__init__")
            assert member
            result = calls.call(
                t, calls.bind(t, member.value, x, class_of(x)), list(arguments), named
            )
            t.options(
                result,
                lambda r: None if r is None else mistyped(t, "__init__() should return None"),
            )
        return x

    return t.options(calls.call(t, maker, [cls, *arguments], named), initialise)


@method(type, "__getattribute__", direct=True)
def _class_attribute(t: Tracer, cls: type, name: Object, /) -> Object:
    name = instances.attribute_name(t, name)
    meta = type(cls)
    outer = attribute_access.find(t, meta, name)
    if outer and attribute_access.is_data_descriptor(t, outer):
        return calls.bind(t, outer.value, cls, meta)
    if isinstance(cls, enum.EnumType) and name in cls._member_map_:
        return captured.read(t, cls._member_map_[name], name)
    if member := attribute_access.find(t, cls, name):
        if isinstance(member.value, DynamicClassAttribute):
            t.refuse(f"the attribute `{name}` of a class does not compile")
        return attribute_access.bound(t, member, name, MISSING, cls)
    if outer:
        return attribute_access.bound(t, outer, name, cls, meta)
    mistyped(t, f"type object '{cls.__name__}' has no attribute '{name}'", AttributeError)


@method(ModuleType, "__getattribute__", direct=True)
def _module_attribute(t: Tracer, module: ModuleType, name: Object, /) -> Object:
    name = instances.attribute_name(t, name)
    space, library = vars(module), is_library(module.__name__, vars(module))
    if name.startswith("__") and name != "__name__":
        t.refuse(f"the attribute `{name}` of a module does not compile")
    if module.__name__ in ("ctpy", "ctpy.primitives"):  # which import on first use
        return captured.read(t, evaluate(t, lambda: getattr(module, name)), name)
    if name in space:
        ours = f"{module.__name__}.".startswith("ctpy.")
        if not (
            ours or name == "__name__" or (library and (callable(space[name]) or t.frame.hidden))
        ):
            captured.require_watched(t, name)
        return captured.read(t, space[name], name)
    if "__getattr__" in space:
        return calls.call(t, captured.lift(t, space["__getattr__"]), [name])
    message = f"module '{module.__name__}' has no attribute '{name}'"
    if not library:  # it may gain one unnoticed
        t.refuse(message)
    mistyped(t, message, AttributeError)


def _in_python(function: Callable[..., object]) -> Callable[..., Object]:
    """For a method of a type annotation, whose arguments are other types."""

    def run(t: Tracer, /, *arguments: Object) -> Object:
        given = [_as_type(t, x) for x in arguments]
        return evaluate(t, lambda: function(*given))

    return run


def _as_type(t: Tracer, x: Object) -> object:
    if isinstance(x, tuple):
        return tuple(_as_type(t, each) for each in x)
    if isinstance(x, Traced) and (x := known.real(x)) is MISSING:
        t.refuse("the parts of a type must be known when compiling")
    return x


rule(Form.__getitem__)(_in_python(Form.__getitem__))
rule(vars(Vec)["__class_getitem__"].__func__)(_in_python(vars(Vec)["__class_getitem__"].__func__))
method((list, tuple, dict, set, frozenset), "__class_getitem__", direct=True)(
    _in_python(operator.getitem)
)
for _owner in (type, UnionType):
    for _member in members(_owner, "__or__", "__ror__"):
        rule(_member, direct=True)(_in_python(cast(Callable[..., object], _member)))


@dataclass(frozen=True, eq=False)
class Super(Record):
    after: type
    receiver: Object
    dynamic = ("receiver",)

    def python_class(self) -> type:
        return super


@rule(super, direct=True, splits=1)
def _super(t: Tracer, after: Object = MISSING, receiver: Object = MISSING, /) -> Super:
    if after is MISSING:
        frame = t.frame
        inlined = sys.version_info >= (3, 12)  # a list comprehension has no frame of its own
        while inlined and frame.parent and isinstance(frame.node, ast.ListComp):
            frame = frame.parent
        cell = frame.cell("__class__")
        if frame.first is None or not (cell or "__class__" in frame.origin.__code__.co_freevars):
            t.refuse("super() needs its arguments here")
        after = cell.contents if cell else captured.variable(t, frame.origin, "__class__")
        receiver = cast(Box, frame.cells[frame.first]).contents
    if not isinstance(after, type) or receiver is MISSING:
        t.refuse("super() needs a class and an instance")
    return Super(after, receiver)


@method(super, "__getattribute__", direct=True)
def _inherited(t: Tracer, proxy: Super, name: str, /) -> Object:
    def run(x: Object, cls: type) -> Object:
        if isinstance(x, type) and proxy.after in x.__mro__:
            cls, x = x, cast(Object, MISSING)
        if proxy.after not in cls.__mro__:
            mistyped(t, "super(type, obj): obj must be an instance or subtype of type")
        member = classes.search(cls.__mro__[cls.__mro__.index(proxy.after) + 1 :], name)
        if name == "__class__" or (member is None and hasattr(super, name)):
            t.refuse(f"the attribute `{name}` of super() does not compile")
        if member is None:
            mistyped(t, f"'super' object has no attribute '{name}'", AttributeError)
        attribute_access.watch(t, member, name)
        return attribute_access.bound(t, member, name, x, cls)

    return calls.dispatch(t, proxy.receiver, run)


def _original(cls: type) -> type | None:
    """The real class that a stand-in is for."""
    found = (key for key, value in STAND_INS.items() if value is cls and isinstance(key, type))
    return next(found, None)


def _is_vague(x: Object) -> bool:
    """Whether it behaves as Python's does, but is of another class."""
    if isinstance(x, Loopable):
        return not x.has_own_class
    return isinstance(x, Method) or (
        classes.is_stand_in(class_of(x)) and not _original(class_of(x))
    )


@rule(type, direct=True, lazy=True)
@method(object, "__class__")
def exact_class(t: Tracer, x: Object, /) -> type:
    if t.frame.hidden and classes.is_stand_in(class_of(x)):
        return class_of(x)
    if _is_vague(x) or (isinstance(x, Number) and not x.kind.only):
        t.refuse(f"the class of this {describe(x)} is not known when compiling")
    return (classes.is_stand_in(class_of(x)) and _original(class_of(x))) or class_of(x)


def _is_subclass(t: Tracer, cls: type, target: Object, x: Object = MISSING) -> Value:
    """`isinstance(x, target)` for an `x` of class `cls`; without one, `issubclass`."""
    if isinstance(target, Choice | Broken):
        return raw(t.options(target, lambda each: boolean(_is_subclass(t, cls, each, x))))
    if issubclass(class_of(target), tuple):
        target = payload(target)
    if isinstance(target, tuple | UnionType):
        result = constant(0)
        for each in target if isinstance(target, tuple) else target.__args__:
            if result.constant != 1:
                result = t.apply(op.OR, result, _is_subclass(t, cls, each, x))
        return result
    name = "__subclasscheck__" if x is MISSING else "__instancecheck__"
    hook = classes.lookup(t, class_of(target), name)
    if hook and not is_library(hook.owner.__module__):
        if cls is target and x is not MISSING:
            return constant(1)
        return operators.truth(t, calls.call_member(t, hook, target, cls if x is MISSING else x))
    if hook is None:
        if isinstance(target, Instance):  # which may have `__bases__`
            t.refuse(f"a {describe(target)} cannot stand for a class")
        mistyped(t, "the second argument must be a type, a tuple of types, or a union")
    return _plain_check(t, cls, target, x)


def _plain_check(t: Tracer, cls: type, target: Object, x: Object) -> Value:
    if x is not MISSING and target not in cls.__mro__:
        if any(classes.overrides(t, cls, name) for name in ("__class__", "__getattribute__")):
            t.refuse(f"a {describe(x)} may claim another class, so this test does not compile")
    if (
        isinstance(target, type)
        and classes.overrides(t, target, "__subclasshook__")
        and not getattr(target, "_is_protocol", False)
    ):
        t.refuse(f"{target.__name__} has its own __subclasshook__, which does not compile")
    if x is not MISSING and _is_vague(x) and isinstance(target, type) and target is not object:
        if (
            not isinstance(target, abc.ABCMeta)
            and target not in known.DATA
            and is_library(target.__module__)
        ):
            exact_class(t, x)  # which refuses
        if isinstance(x, Loopable) and target is collections.abc.Generator:
            exact_class(t, x)
    try:
        return constant(
            issubclass((classes.is_stand_in(cls) and _original(cls)) or cls, cast(type, target))
            or target in cls.__mro__
        )
    except TypeError as error:
        t.refuse(f"this test of a class does not compile: {error}")


@rule(isinstance, direct=True, splits=0)
def is_instance(t: Tracer, x: Object, target: Object, /) -> Integer:
    def test(each: Object) -> Value:
        if isinstance(each, Broken):
            t.refuse_broken(each)
        own = each.kind.classes if isinstance(each, Number) else [class_of(each)]
        answers = [_is_subclass(t, cls, target, each) for cls in own]
        if len({answer.constant for answer in answers}) > 1:
            exact_class(t, each)  # which refuses
        return answers[0]

    options = options_of(t.possible(x))
    answers = [test(option) for _, option in options]
    if all(answer.constant == 1 for answer in answers):
        return True
    hits = (t.all(holds, answer) for (holds, _), answer in zip(options, answers, strict=True))
    return boolean(functools.reduce(lambda a, b: t.apply(op.OR, a, b), hits))


@rule(issubclass, direct=True)
def _issubclass(t: Tracer, cls: Object, target: Object, /) -> Integer:
    if not isinstance(cls, type):
        t.decline(f"issubclass() compiles for a class, not {describe(cls)}")
    return boolean(_is_subclass(t, cls, target))


@method(type, "__instancecheck__", direct=True)
def _instance_check(t: Tracer, target: type, x: Object, /) -> bool:
    return target in exact_class(t, x).__mro__


@method(type, "__subclasscheck__", direct=True)
def _subclass_check(t: Tracer, target: type, cls: Object, /) -> bool:
    if not isinstance(cls, type):
        t.decline(f"issubclass() compiles for a class, not {describe(cls)}")
    return target in cls.__mro__


@method((BuiltinFunctionType, MethodType), "__eq__", "__ne__", direct=True)
def _compare_methods(t: Tracer, a: Object, b: Object, /) -> Object:
    if isinstance(a, Method) and isinstance(b, Method):
        t.decline("bound methods cannot be compared")
    return NotImplemented  # and so by identity
