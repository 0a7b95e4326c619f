"""The methods that Python writes for dataclasses and named tuples, which have no source."""

from __future__ import annotations

import collections
import dataclasses
import inspect
from types import FunctionType
from typing import Any, NamedTuple

from ctpy.frontend.model import attribute_access, calls, captured, classes, known, operators
from ctpy.frontend.model.codes import Comparison
from ctpy.frontend.model.rules import caller, rule
from ctpy.frontend.objects.real_objects import Super
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import evaluate, fail, mistyped
from ctpy.frontend.state.values import MISSING, Keywords, Object, class_of, describe


def _is_generated(x: object) -> bool:
    if not isinstance(x, FunctionType) or x.__code__.co_filename != "<string>":
        return False
    return x.__code__.co_qualname.startswith("__create_fn__") or "_tuple_new" in x.__globals__


@caller(_is_generated)
def _generated(
    t: Tracer, function: FunctionType, arguments: list[Object], named: Keywords
) -> Object:
    signature = inspect.signature(function)
    given = evaluate(t, lambda: signature.bind(*arguments, **named)).arguments
    itself, *others = (
        given[name] if name in given else _Default(parameter.default)
        for name, parameter in signature.parameters.items()
    )
    if "_tuple_new" in function.__globals__:
        items = tuple(captured.hold(t, x.value) if isinstance(x, _Default) else x for x in others)
        return calls.call(t, tuple.__new__, [itself, items])
    name, values = function.__name__, dict(zip(list(signature.parameters)[1:], others, strict=True))

    def run(x: Object) -> Object:
        owner = next((cls for cls in class_of(x).__mro__ if vars(cls).get(name) is function), None)
        if owner is None or not dataclasses.is_dataclass(owner):
            t.refuse(f"this {name} of a dataclass does not compile for {describe(x)}")
        if name == "__init__":
            _initialise(t, owner, x, values)
            return None
        if name in ("__setattr__", "__delattr__"):
            return _freeze(t, owner, x, name, others)
        if name.strip("_") not in [code.value for code in Comparison]:
            t.refuse(f"the {name} of a dataclass does not compile")
        return t.options(
            others[0], lambda other: _compare(t, owner, Comparison(name.strip("_")), x, other)
        )

    return t.options(itself, run)


class _Default(NamedTuple):
    value: object


def _initialise(t: Tracer, cls: type, x: Object, values: Keywords) -> None:
    stored, extra = {each.name for each in dataclasses.fields(cls)}, []
    frozen = vars(cls)["__dataclass_params__"].frozen
    for name, field in vars(cls)["__dataclass_fields__"].items():
        value = values.get(name, _Default(field.default))
        if (
            name in stored
            and isinstance(value, _Default)
            and field.default_factory is not dataclasses.MISSING
        ):
            value = calls.call(t, captured.lift(t, field.default_factory), [])
        elif isinstance(value, _Default):
            # A class attribute serves for a field that `__init__` does not take.
            if name not in values and (
                value.value is dataclasses.MISSING
                or name not in stored
                or "__slots__" not in vars(cls)
            ):
                continue
            value = captured.hold(t, value.value)
        if name not in stored:
            extra.append(value)
        elif frozen:
            attribute_access.generic_put(t, x, name, value)
        else:
            attribute_access.put(t, x, name, value)
    if classes.lookup(t, cls, "__post_init__"):
        calls.special(t, x, "__post_init__", *extra, lacking="")


def _freeze(t: Tracer, cls: type, x: Object, hook: str, arguments: list[Object]) -> Object:
    if class_of(x) is cls or arguments[0] in [each.name for each in dataclasses.fields(cls)]:
        fail(t, dataclasses.FrozenInstanceError, f"cannot assign to field {arguments[0]!r}")
    return calls.call(t, attribute_access.get(t, Super(cls, x), hook), arguments)


def _compare(t: Tracer, cls: type, code: Comparison, a: Object, b: Object) -> Object:
    if class_of(a) is not class_of(b):
        return NotImplemented
    names = [each.name for each in dataclasses.fields(cls) if each.compare]
    left, right = (tuple(attribute_access.get(t, x, name) for name in names) for x in (a, b))
    return operators.compare(t, code, left, right)


@rule(collections.namedtuple)
def _named_tuple(t: Tracer, typename: Object, field_names: Object) -> Object:
    given: list[Any] = [known.real(typename), known.real(field_names)]
    if MISSING in given:
        t.refuse("the names of a named tuple must be known when compiling")
    home = t.frame.origin.__globals__.get("__name__")
    return evaluate(t, lambda: collections.namedtuple(*given, module=home))


@rule(dataclasses.replace, direct=True, splits=1)
def _replace(t: Tracer, x: Object, /, **changes: Object) -> Object:
    cls = class_of(x)
    if not dataclasses.is_dataclass(cls) or isinstance(x, type):
        mistyped(t, "replace() should be called on dataclass instances")
    fields = dataclasses.fields(cls)
    if any(not each.init and each.name in changes for each in fields):
        t.refuse("a field that __init__ does not take cannot be replaced")
    kept = {
        each.name: attribute_access.get(t, x, each.name)
        for each in fields
        if each.init and each.name not in changes
    }
    return calls.call(t, cls, [], kept | changes)
