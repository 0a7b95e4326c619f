"""Dicts, whose keys are known when compiling and whose values need not be."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self, cast

from ctpy.frontend.model import arithmetic, calls, captured, classes, iteration, operators
from ctpy.frontend.model.calls import Method
from ctpy.frontend.model.rules import INDEXING, Indexing, Lifting, lifter, method, rule
from ctpy.frontend.objects import instances, keys, searching, sequences
from ctpy.frontend.objects.instances import CapturedInstance
from ctpy.frontend.plain import mappings
from ctpy.frontend.state import aliases, loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.numbers import boolean, raw
from ctpy.frontend.state.raising import Thrown, fail, prove, throw
from ctpy.frontend.state.values import (
    MISSING,
    Broken,
    Copier,
    Mutable,
    NotKnown,
    Object,
    Record,
    Traced,
    class_of,
    fields_of,
    payload,
)
from ctpy.ir.nodes import Value, constant
from ctpy.limits import enforce

_UNEVEN = Broken(
    "this dict's keys are not known when compiling",
    "Give it the same keys, in one order, on every path.",
)
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_KEYS, _VALUES, _ITEMS = _VIEWS
_VIEW_NAMES = ("keys", "values", "items")
_ORDERED_VIEWS = tuple(type(getattr(OrderedDict(), name)()) for name in _VIEW_NAMES)


@dataclass(frozen=True, eq=False)
class Entries:
    items: dict[object, Object]  # which is never changed
    missing: Object = None  # a subclass's `__missing__`, bound
    removals: int = 0  # which an iterator may notice, even if the key has come back


class Dict(Mutable):
    def __init__(self, items: Mapping[Any, Object], readonly: str = "") -> None:
        super().__init__(Entries(dict(items)), readonly)

    def python_class(self) -> type:
        return dict

    def real(self, copy: Copier) -> object:
        if not isinstance(self.contents, Entries) or self.contents.missing is not None:
            raise NotKnown
        if not all(
            type(key) in captured.SCALARS or type(key) is tuple for key in self.contents.items
        ):
            raise NotKnown
        return {copy(key): copy(value) for key, value in self.contents.items.items()}

    def held(self) -> Iterable[Object]:
        return self.contents.items.values() if isinstance(self.contents, Entries) else ()

    def shape(self) -> object:
        return dict

    def blank(self) -> Dict:
        return Dict({})

    def merged_contents(self, merger: Merger, samples: list[Object]) -> Object:
        present = [x.items for x in samples if isinstance(x, Entries)]
        orders = {tuple((type(key), key) for key in items) for items in present}
        merger.signature.append(len(present[0]) if len(orders) == 1 else None)
        if len(orders) > 1:
            return _UNEVEN
        rows = [(x.missing, *x.items.values()) if isinstance(x, Entries) else x for x in samples]
        removals = max(x.removals for x in samples if isinstance(x, Entries))
        missing, *values = merger.items(rows, len(present[0]) + 1)
        return Entries(dict(zip(present[0], values, strict=True)), missing, removals)


def items_of(t: Tracer, x: Dict) -> dict[object, Object]:
    return aliases.contents(t, x, Entries).items


def _change(t: Tracer, x: Dict, items: dict[object, Object]) -> None:
    enforce("list length", len(items), t.position, "Use a list.")
    old = aliases.contents(t, x, Entries)
    removals = old.removals + 1 if len(items) < len(old.items) else old.removals
    aliases.write(t, x, Entries(items, old.missing, removals))


@lifter(dict)
def _lift(t: Tracer, x: dict[object, object], lift: Lifting) -> Object:
    enforce("constant size", len(x), t.position, "Pass it as an argument.")
    if not all(map(keys.is_sound, x)):
        return captured.unfit(x)
    return Dict({key: lift(value) for key, value in x.items()}, lift.readonly)


def _look_up(t: Tracer, x: Dict, key: Object, otherwise: Callable[[], Object]) -> Object:
    items, wanted = items_of(t, x), keys.real(t, key)
    if wanted is not MISSING:
        return items[wanted] if wanted in items else otherwise()
    found, place = keys.search(t, items, key)
    return t.fork(found, lambda: sequences.item(t, tuple(items.values()), place()), otherwise)


def _key_error(t: Tracer, key: Object) -> NoReturn:
    error = cast(Traced, calls.call(t, KeyError, [key]))
    throw(t, Thrown(error, t.position, "the key may not be in the dict"))


@method((dict, OrderedDict), "__getitem__", direct=True)
def _get_item(t: Tracer, x: Dict, key: Object, /) -> Object:
    missing = aliases.contents(t, x, Entries).missing
    return _look_up(
        t, x, key, lambda: _key_error(t, key) if missing is None else calls.call(t, missing, [key])
    )


@method(dict, "get", direct=True, splits=2)
def _get(t: Tracer, x: Dict, key: Object, default: Object = None, /) -> Object:
    return _look_up(t, x, key, lambda: default)


@method(dict, "__contains__", direct=True)
def _contains(t: Tracer, x: Dict, key: Object, /) -> Object:
    items, wanted = items_of(t, x), keys.real(t, key)
    return wanted in items if wanted is not MISSING else boolean(keys.search(t, items, key)[0])


@method(dict, "__setitem__", direct=True, splits=2)
def put(t: Tracer, x: Dict, key: Object, value: Object, /) -> None:
    items, wanted = items_of(t, x), keys.real(t, key)
    if wanted is not MISSING:
        _change(t, x, items | {wanted: value})
        return
    found, place = keys.search(t, items, key)
    prove(
        t,
        found,
        "this may add a key that is not known when compiling",
        "Give the dict every key first.",
    )
    at = place()
    blends = (arithmetic.choose(t, t.eq(at, k), value, old) for k, old in enumerate(items.values()))
    _change(t, x, dict(zip(items, blends, strict=True)))


@method(dict, "pop", direct=True, splits=2)
def _pop(t: Tracer, x: Dict, key: Object, default: Object = MISSING, /) -> Object:
    items, wanted = dict(items_of(t, x)), keys.required(t, key)
    if wanted not in items:
        return _key_error(t, key) if default is MISSING else default
    value = items.pop(wanted)
    _change(t, x, items)
    return value


@method(dict, "__delitem__", direct=True)
def _delete(t: Tracer, x: Dict, key: Object, /) -> None:
    _pop(t, x, key)


@method(dict, "popitem", direct=True)
def _pop_last(t: Tracer, x: Dict, /) -> Object:
    if not (items := items_of(t, x)):
        fail(t, KeyError, "popitem(): dictionary is empty")
    key = captured.lift(t, next(reversed(items)))
    return key, _pop(t, x, key)


@method(dict, "setdefault", direct=True, splits=2)
def _set_default(t: Tracer, x: Dict, key: Object, default: Object = None, /) -> Object:
    if keys.required(t, key) not in items_of(t, x):
        put(t, x, key, default)
    return _get(t, x, key)


@method(dict, "clear", direct=True)
def _clear(t: Tracer, x: Dict, /) -> None:
    _change(t, x, {})


@method(dict, "copy", direct=True)
def _copy(t: Tracer, x: Dict, /) -> Dict:
    return Dict(items_of(t, x))


@method(dict, "update", "__init__", direct=True, splits=2)
def update(t: Tracer, x: Dict, source: Object = (), /, **named: Object) -> None:
    if isinstance(source, Dict):
        _change(t, x, items_of(t, x) | items_of(t, source))
    elif isinstance(payload(source), Dict) and not classes.overrides(
        t, class_of(source), "__iter__"
    ):
        update(t, x, payload(source))
    elif source != ():
        calls.call(t, mappings.update, [x, source])
    if named:
        _change(t, x, items_of(t, x) | dict(named.items()))


@rule(dict, direct=True, splits=1)
def _new(t: Tracer, source: Object = (), /, **named: Object) -> Dict:
    made = Dict({})
    update(t, made, source, **named)
    return made


@method(dict, "fromkeys", direct=True, splits=2)
def _from_keys(t: Tracer, cls: Object, iterable: Object, value: Object = None, /) -> Object:
    made = calls.call(t, cls, [])
    iteration.for_each(t, iterable, lambda key: operators.put_item(t, made, key, value))
    return made


@method(dict, "__or__", direct=True)
def _union(t: Tracer, a: Dict, b: Object, /) -> Object:
    return Dict(items_of(t, a) | items_of(t, b)) if isinstance(b, Dict) else NotImplemented


@method(dict, "__ior__", direct=True)
def _union_in_place(t: Tracer, a: Dict, b: Object, /) -> Dict:
    update(t, a, b)
    return a


@method(dict, "__eq__")
def _equal(t: Tracer, a: Dict, b: Object, /) -> Object:
    if not isinstance(b, Dict):
        return NotImplemented
    left, right = items_of(t, a), items_of(t, b)
    if left.keys() != right.keys():
        if not searching.is_simple((*left.values(), *right.values())) and len(left) == len(right):
            t.decline("dicts of objects can be compared only if they have the same keys")
        return False
    return boolean(searching.equal(t, tuple(left.values()), tuple(right[key] for key in left)))


@method(dict, "__ne__")
def _unequal(t: Tracer, a: Dict, b: Object, /) -> Object:
    same = _equal(t, a, b)
    return same if same is NotImplemented else boolean(t.negate(raw(same)))


@dataclass(frozen=True, eq=False)
class DictView(Record):
    python: type
    owner: Dict
    order: tuple[object, ...] | None = None  # an iterator's keys, which must not change
    dynamic = ("owner",)

    def python_class(self) -> type:
        return self.python

    def anchor(self) -> Mutable | None:
        return self.owner

    def merged(self, merger: Merger, samples: list[Object]) -> Self:
        return dataclasses.replace(
            self, owner=cast(Dict, merger.objects(fields_of(samples, "owner")))
        )


@dataclass(frozen=True, eq=False)
class _Cursor(DictView):
    """What an iterator goes through."""

    removals: int = 0


def _cursor_length(t: Tracer, x: _Cursor) -> Value:
    now = aliases.contents(t, x.owner, Entries)
    if (tuple(now.items), now.removals) != (x.order, x.removals):
        t.refuse("this dict's keys change while it is iterated", "Iterate over a list of them.")
    return constant(len(x.order or ()))


def _cursor_item(t: Tracer, x: _Cursor, i: Value) -> Object:
    items = items_of(t, x.owner)
    if i.constant is None:
        loops.prefer_known(t, i)
        key = sequences.item(t, tuple(captured.lift(t, each) for each in items), i)
    else:
        key = captured.lift(t, (x.order or ())[i.constant])
    if issubclass(x.python, _KEYS):
        return key
    value = sequences.item(t, tuple(items.values()), i)
    return value if issubclass(x.python, _VALUES) else (key, value)


INDEXING[_Cursor] = Indexing(_cursor_length, _cursor_item)


def _view(x: Dict | DictView) -> DictView:
    return x if isinstance(x, DictView) else DictView(_KEYS, x)


def _iterate(backwards: bool) -> Callable[..., Object]:
    def run(t: Tracer, x: Dict | DictView, /) -> Object:
        view = _view(x)
        now = aliases.contents(t, view.owner, Entries)
        cursor = _Cursor(view.python, view.owner, tuple(now.items), now.removals)
        return iteration.over(t, cursor, backwards)

    return run


def _viewer(python: type) -> Callable[..., Object]:
    return lambda t, x, /: DictView(python, cast(Dict, payload(x)))


method((dict, *_VIEWS, *_ORDERED_VIEWS), "__iter__", direct=True)(_iterate(False))
method((dict, *_VIEWS, *_ORDERED_VIEWS), "__reversed__", direct=True)(_iterate(True))
for _owner, _views in ((dict, _VIEWS), (OrderedDict, _ORDERED_VIEWS)):
    for _name, _python in zip(_VIEW_NAMES, _views, strict=True):
        method(_owner, _name, direct=True)(_viewer(_python))


@method((dict, *_VIEWS), "__len__", direct=True)
def _length(t: Tracer, x: Dict | DictView, /) -> int:
    return len(items_of(t, _view(x).owner))


@method(_KEYS, "__contains__", direct=True)
def _has_key(t: Tracer, x: DictView, key: Object, /) -> Object:
    return _contains(t, x.owner, key)


def _through_payload(name: str) -> Callable[..., Object]:
    def run(t: Tracer, x: Traced, /, *arguments: Object, **named: Object) -> Object:
        if class_of(x) is not OrderedDict and name in ("update", "__init__", "setdefault", "pop"):
            t.decline(f"`{name}` of a subclass of OrderedDict does not compile")
        fills = name in ("update", "__init__") and len(arguments) == 1
        if fills and not isinstance(arguments[0], Dict):
            calls.call(t, mappings.update_ordered, [payload(x), arguments[0]])
            arguments = ()
        return calls.call(t, vars(dict)[name], [payload(x), *arguments], named)

    return run


# An OrderedDict has the order of the dict beneath it, for as long as only these are used.
_ORDERED = "__init__ __setitem__ __delitem__ __iter__ __reversed__ update pop"
for _name in (*_ORDERED.split(), "setdefault", "clear"):
    method(OrderedDict, _name, direct=True, splits=1)(_through_payload(_name))


@method(defaultdict, "__init__", direct=True, splits=1)
def _initialise_defaults(
    t: Tracer, x: Traced, factory: Object = None, /, *arguments: Object, **named: Object
) -> None:
    if factory is not None and not classes.lookup(t, class_of(factory), "__call__"):
        t.decline("the first argument of defaultdict must be a function or None")
    x.set_own_attribute(t, "default_factory", factory)
    calls.call(t, dict.update, [x, *arguments], named)


@method(defaultdict, "default_factory")
def _factory(t: Tracer, x: Traced, /) -> Object:
    if isinstance(x, CapturedInstance):
        return captured.lift(t, cast(defaultdict[object, object], x.original).default_factory)
    factory = x.own_attribute(t, "default_factory")
    return None if factory is MISSING else factory


@method(defaultdict, "__missing__", direct=True)
def _missing(t: Tracer, x: Traced, key: Object, /) -> Object:
    factory = _factory(t, x)
    value = _key_error(t, key) if factory is None else calls.call(t, factory, [])
    operators.put_item(t, x, key, value)
    return value


def attach(t: Tracer, instance: Traced) -> None:
    """Let the dict beneath a new instance of a subclass find its `__missing__`."""
    held, member = instance.payload(), classes.lookup(t, instance.python_class(), "__missing__")
    if member and isinstance(held, Dict):
        held.contents = Entries(items_of(t, held), Method(member.value, instance))


instances.WHEN_MADE.append(attach)
