"""Instances of classes that are written in Python. They exist only while compiling."""

from __future__ import annotations

import contextlib
import enum
import inspect
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from types import MemberDescriptorType
from typing import Any, Generic, NoReturn, Protocol, cast

from ctpy.frontend.model import attribute_access, calls, captured, classes, operators
from ctpy.frontend.model.rules import Lifting, method, rule
from ctpy.frontend.objects import sequences
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Label, Tracer
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.numbers import boolean
from ctpy.frontend.state.raising import Thrown, attempt, mistyped
from ctpy.frontend.state.rebuilding import Rebuilder
from ctpy.frontend.state.values import (
    MISSING,
    Broken,
    Keywords,
    Mutable,
    Object,
    Traced,
    Unfit,
    class_of,
    describe,
)
from ctpy.ir.nodes import Value
from ctpy.language.fixed import Fixed
from ctpy.runtime.names import is_primitive

_PAYLOAD = ".payload"  # among the attributes of an instance of a subclass of a built-in class
_FEW = 8  # captured objects among which a run-time index forks
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_BASES = (int, bytes, str, tuple, float, list, bytearray, dict)

WHEN_MADE: list[Callable[[Tracer, Traced], None]] = []


class Instance(Mutable):
    """Its contents are its attributes, in a dict that is never changed."""

    def __init__(self, python: type, base: Object = MISSING) -> None:
        super().__init__({} if base is MISSING else {_PAYLOAD: base})
        self.python = python
        self.changeable = has_attributes(python) or issubclass(python, list | bytearray | dict)

    def python_class(self) -> type:
        return self.python

    def attributes(self, t: Tracer) -> dict[str, Object]:
        return aliases.contents(t, self, dict)

    def payload(self) -> Object:
        if not issubclass(self.python, _BASES):
            return self
        return self.contents[_PAYLOAD] if isinstance(self.contents, dict) else self.contents

    def held(self) -> Iterable[Object]:
        return self.contents.values() if isinstance(self.contents, dict) else ()

    def own_attribute(self, t: Tracer, name: str) -> Object:
        return t.possible(self.attributes(t).get(name, MISSING))

    def set_own_attribute(self, t: Tracer, name: str, value: Object) -> None:
        aliases.write(t, self, self.attributes(t) | {name: value})

    def names(self, t: Tracer) -> list[str]:
        """Those of its attributes, and of what else it holds."""
        return [name for name, value in self.attributes(t).items() if value is not MISSING]

    def call(self, t: Tracer, arguments: list[Object], named: Keywords) -> Object:
        member = classes.lookup(t, self.python, "__call__")
        assert member
        if classes.is_built_in(member.value):
            return super().call(t, arguments, named)
        return calls.call(t, calls.bind(t, member.value, self, self.python), arguments, named)

    def advance(self, t: Tracer, done: Label) -> Object:
        return advance_by_method(t, self, done)

    def shape(self) -> object:
        base = self.payload()
        return self.python, len(base) if isinstance(base, tuple) else None

    def anchor(self) -> Mutable | None:
        return self if self.changeable else None

    def blank(self) -> Instance:
        return type(self)(self.python)

    def rebuilt(self, rebuild: Rebuilder) -> Object:
        if type(self) is not Instance:
            raise Unfit
        rebuild.known(self.python)
        return rebuild.mutable(self)

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        merger.keep_closures(self.python, samples)
        return merger.objects(samples)

    def merged_contents(self, merger: Merger, samples: list[Object]) -> Object:
        names = list(dict.fromkeys(name for x in samples if isinstance(x, dict) for name in x))
        merger.signature.append(len(names))
        return {
            name: merger.value(
                [x.get(name, MISSING) if isinstance(x, dict) else x for x in samples]
            )
            for name in names
        }


class CapturedInstance(Instance):
    """A real object, which is read when its attributes are asked for and is never copied."""

    def __init__(self, original: object, base: Object = MISSING) -> None:
        super().__init__(type(original), base)
        self.original, self.readonly, self.serial = original, captured.READONLY, 0

    @property
    def has_identity(self) -> bool:
        return True

    def own_attribute(self, t: Tracer, name: str) -> Object:
        value = _real_attributes(self.original).get(name, MISSING)
        if value is MISSING:
            return value
        ours = is_primitive(self.python.__module__) or classes.is_stand_in(self.python)
        if not ours and name not in ("_value_", "_name_"):  # an enum's are always watched
            captured.require_watched(t, name)
        return captured.read(t, value, name)

    def names(self, t: Tracer) -> list[str]:
        return [*super().names(t), *_real_attributes(self.original)]

    def escape(self, t: Tracer, problem: str) -> NoReturn:
        t.refuse("a captured exception cannot be raised", "Make a new one here.")

    def shape(self) -> object:
        return id(self)

    def anchor(self) -> Mutable | None:
        return None

    def merged(self, merger: Merger, samples: list[Object]) -> Object:
        return self


def advance_by_method(t: Tracer, x: Traced, done: Label) -> Object:
    member = classes.lookup(t, x.python_class(), "__next__")
    assert member
    if classes.is_built_in(member.value):
        t.refuse(f"iterating over this {x.describe()} does not compile")

    def returned(stop: Object) -> Object:
        return attribute_access.get(t, cast(Thrown, stop).error, "value")

    return attempt(
        t,
        lambda: calls.call_member(t, member, x),
        (StopIteration,),
        lambda stop: t.jump(done, t.options(stop, returned)),
    )


def _slots(cls: type) -> dict[str, MemberDescriptorType]:
    own = (base for base in reversed(cls.__mro__) if "__slots__" in vars(base))
    return {n: x for base in own for n, x in vars(base).items() if type(x) is MemberDescriptorType}


def has_attributes(cls: type) -> bool:
    return bool(cls.__dictoffset__ or _slots(cls)) or not issubclass(cls, _BASES)


def _real_attributes(x: object) -> Mapping[str, object]:
    cls = type(x)
    found = object.__getattribute__(x, "__dict__") if cls.__dictoffset__ else {}
    for name, slot in _slots(cls).items():
        with contextlib.suppress(AttributeError):
            found = found | {name: slot.__get__(x)}
    return cast(Mapping[str, object], found)


def _exact(x: Any, base: type) -> object:
    """The value beneath an instance of a subclass, read without any of its methods."""
    if base is dict:
        return dict((OrderedDict if isinstance(x, OrderedDict) else dict).items(x))
    if issubclass(base, list | tuple | bytearray):
        return base(vars(base)["__iter__"](x))
    return cast(type[int], base).__getnewargs__(x)[0]


def lift_instance(t: Tracer, x: object, lift: Lifting) -> Object:
    base = next((each for each in _BASES if isinstance(x, each)), None)
    if isinstance(x, complex | set | frozenset | BaseException):
        return captured.unfit(x)
    inner = lift(_exact(x, base)) if base else MISSING
    if isinstance(inner, Broken):
        return inner
    made = (
        CapturedInstance(x, inner)
        if has_attributes(type(x)) or base is not tuple
        else Instance(type(x), inner)
    )
    for prepare in WHEN_MADE:
        prepare(t, made)
    return made


def require_ordinary(t: Tracer, cls: Object, base: type) -> type:
    """The first argument of a built-in `__new__`."""
    if not isinstance(cls, type) or not issubclass(cls, base):
        mistyped(t, f"{base.__name__}.__new__ needs a subclass of {base.__name__}")
    for name in ("__del__", "__buffer__", "__class__"):
        if classes.overrides(t, cls, name) and not classes.is_stand_in(cls):
            t.refuse(f"an object with its own `{name}` does not compile")
    return cls


@rule(object.__new__, direct=True, splits=1)
def _new(t: Tracer, cls: Object, /, *arguments: Object, **named: Object) -> Instance:
    cls = require_ordinary(t, cls, object)
    if any(
        not base.__flags__ & _HEAP_TYPE or base.__flags__ & _IMMUTABLE_TYPE
        for base in cls.__mro__[:-1]
        if base is not Generic and base is not Protocol
    ):
        t.refuse(f"{cls.__name__} does not compile: it is not part of the language, or is not pure")
    new, init = (classes.lookup(t, cls, name) for name in ("__new__", "__init__"))
    assert new and init
    if (arguments or named) and (new.owner is not object or init.owner is object):
        mistyped(t, f"{cls.__name__}() takes no arguments")
    if inspect.isabstract(cls):
        mistyped(t, f"can't instantiate abstract class {cls.__name__}")
    return Instance(cls)


@method(object, "__init__", direct=True, splits=1)
def _initialise(t: Tracer, x: Object, /, *arguments: Object, **named: Object) -> None:
    cls = class_of(x)
    new, init = (classes.lookup(t, cls, name) for name in ("__new__", "__init__"))
    assert new and init
    if (arguments or named) and (init.owner is not object or new.owner is object):
        if not isinstance(x, Instance):  # a class in C may lack `__new__` and not inherit it
            t.refuse(f"`__init__` of this {describe(x)} does not compile")
        mistyped(t, "object.__init__() takes only the instance")


def _derived(base: type) -> Callable[..., Object]:
    def new(t: Tracer, cls: Object, /, *arguments: Object, **named: Object) -> Object:
        cls = require_ordinary(t, cls, base)
        if cls is bool or issubclass(cls, Fixed):
            t.refuse(f"{base.__name__}.__new__ does not compile for {cls.__name__}")
        mutable = base in (list, bytearray, dict)  # these take their arguments in `__init__`
        if named and not mutable and classes.overrides(t, cls, "__init__"):  # which may be for them
            t.refuse(f"{base.__name__}.__new__ does not compile with keywords for this subclass")
        value = calls.call(t, base, []) if mutable else calls.call(t, base, list(arguments), named)
        if cls is base:
            return value

        def wrap(held: Object) -> Instance:
            made = Instance(cls, held)
            for prepare in WHEN_MADE:
                prepare(t, made)
            return made

        return t.each(value, wrap)

    return new


for _base in _BASES:
    rule(_base.__new__, direct=True, splits=1)(_derived(_base))


@method(object, "__eq__", direct=True)
def _equal(t: Tracer, a: Object, b: Object, /) -> Object:
    return t.fork(operators.same(t, a, b), lambda: True, lambda: NotImplemented)


@method(object, "__ne__", direct=True)
def _unequal(t: Tracer, a: Object, b: Object, /) -> Object:
    def negated(same: Object) -> Object:
        return same if same is NotImplemented else boolean(t.negate(operators.truth(t, same)))

    return t.options(calls.special(t, a, "__eq__", b, lacking="{} cannot be compared"), negated)


@method(object, "__lt__", "__le__", "__gt__", "__ge__", direct=True)
def _unordered(t: Tracer, a: Object, b: Object, /) -> Object:
    return NotImplemented


def attribute_name(t: Tracer, name: Object) -> str:
    if not isinstance(name, str):
        t.decline("the name of an attribute must be a str that is known when compiling")
    return name


@method(object, "__getattribute__", direct=True)
def _get(t: Tracer, x: Object, name: Object, /) -> Object:
    return attribute_access.generic(t, x, class_of(x), attribute_name(t, name))


@method((object, BaseException), "__setattr__", direct=True, splits=2)
def _put(t: Tracer, x: Object, name: Object, value: Object, /) -> None:
    attribute_access.generic_put(t, x, attribute_name(t, name), value)


@method((object, BaseException), "__delattr__", direct=True)
def _delete(t: Tracer, x: Object, name: Object, /) -> None:
    attribute_access.generic_put(t, x, attribute_name(t, name), MISSING)


def columns(t: Tracer, rows: tuple[Object, ...], i: Value) -> Object:
    """One of many objects that cannot change, whose attributes are each read from a table."""
    first = rows[0]
    if not isinstance(first, Instance) or issubclass(
        first.python, enum.Enum | list | bytearray | dict
    ):
        return MISSING
    objects = [x for x in rows if isinstance(x, Instance) and x.python is first.python]
    names = first.names(t)
    if len(objects) < len(rows) or any(x.names(t) != names for x in objects):
        return MISSING
    if first.changeable and (len(rows) <= _FEW or not all(x.readonly for x in objects)):
        return MISSING
    made = Instance(first.python)
    made.readonly, made.unsure = first.readonly, True
    made.contents = {
        name: sequences.item(
            t,
            tuple(x.payload() if name == _PAYLOAD else x.own_attribute(t, name) for x in objects),
            i,
        )
        for name in names
        if name == _PAYLOAD or not first.changeable or name in t.outside.watched
    }
    return made


sequences.ROW_CHOOSERS.append(columns)
