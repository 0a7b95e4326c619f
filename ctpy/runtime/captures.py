"""Everything that a compile can read, found without compiling.

The walk starts at a function and follows its code, defaults, closure, the globals that its code
names, the contents of containers, and those attributes of modules, classes and objects whose names
occur in any code reached. It stops at the standard library and at ctpy itself, apart from the
primitives. It gives a digest that is the same in any process, and a quick test that nothing has
changed since. Both are sound only if the compiler reads nothing that `is_constant` refuses, and no
attribute that is not among `names`. Code that may compute a name has all of them followed.
"""

from __future__ import annotations

import abc
import array
import builtins
import collections
import contextlib
import dataclasses
import dis
import functools
import hashlib
import importlib.util
import linecache
import marshal
import opcode
import os
import re
import struct
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ctpy.errors import CompileError
from ctpy.language.arrays import ArrayView
from ctpy.language.structs import FieldAccessor, FieldBytes
from ctpy.language.vec import Vec
from ctpy.options import Adaptive
from ctpy.runtime import guards
from ctpy.runtime.guards import MISSING, Guard
from ctpy.runtime.names import is_primitive
from ctpy.runtime.once import once
from ctpy.runtime.origin import nested_codes, with_asserts

_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
_CONTAINERS = (tuple, frozenset, list, set, collections.deque, dict, types.MappingProxyType)
_BUFFERS = (bytearray, memoryview, array.array, FieldBytes)
_LOAD_GLOBAL, _LOAD_NAME = opcode.opmap["LOAD_GLOBAL"], opcode.opmap["LOAD_NAME"]
_IMPORT_NAME = opcode.opmap["IMPORT_NAME"]
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

# Code that names one of these may read any attribute of an object, or of its class too.
_COPYING = frozenset({"copy", "deepcopy", "replace"})
_REFLECTING = frozenset({"attrgetter", "delattr", "getattr", "hasattr", "setattr"})
# What the stand-in for `hmac` asks of a user's hash.
_HASH_NAMES = frozenset({"block_size", "copy", "digest", "digest_size", "name", "new", "update"})

# Objects that are nothing but these attributes.
_PARTS: dict[type, tuple[str, ...]] = {
    range: ("start", "stop", "step"),
    slice: ("start", "stop", "step"),
    struct.Struct: ("format",),
    re.Pattern: ("pattern", "flags"),
    property: ("fget", "fset"),
    FieldAccessor: ("fget", "fset"),
    functools.cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    type(functools.cache(len)): ("__wrapped__",),
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinFunctionType: ("__module__", "__qualname__", "__self__"),
    types.MethodWrapperType: ("__qualname__", "__self__"),
    types.MethodDescriptorType: ("__qualname__", "__objclass__"),
    types.ClassMethodDescriptorType: ("__qualname__", "__objclass__"),
    types.WrapperDescriptorType: ("__qualname__", "__objclass__"),
    types.GenericAlias: ("__origin__", "__args__"),
    types.UnionType: ("__args__",),
    Adaptive: (),
}


def is_constant(value: object) -> bool:
    """Whether a change to `value` itself would be noticed. Says nothing of what it holds."""
    return _visitor(value) is not None


class Captures:
    """A snapshot of all that `roots` reach."""

    _watching = True  # whether `unchanged` is to look at what is being visited

    def __init__(self, *roots: object) -> None:
        self.classes: list[type] = []
        self.functions: list[Any] = []  # those made by ct.jit
        self.externs: list[Any] = []
        self._hash = hashlib.sha256()
        self._pending: collections.deque[object] = collections.deque(roots)
        self._seen: dict[int, tuple[int, object]] = {}
        self.names: set[str] = set()
        self._holders: list[tuple[Callable[[str], None], set[str]]] = []
        self._guards: dict[tuple[object, ...], Guard] = {}
        self._primitives: list[object] = []
        self._extras: dict[str, list[tuple[int, object]]] = {}  # by name, until code uses it
        self._instance_names: set[str] = set()
        self._spelled: set[str] = set()  # the members of classes, and strings that could be names
        self._files: set[str] = set()
        self._has_descriptor = False
        self._drain()
        self._registrations()
        if "getframeinfo" in self.names and self._watching:  # which reads the source as text
            self._emit(*(linecache.getlines(file) for file in sorted(self._files)))
        # The primitives are frozen, so they are in the digest but cost a call nothing.
        self._watching = False
        self._pending += self._primitives
        self._drain()
        self.digest = self._hash.hexdigest()

    @property
    def guards(self) -> Iterable[Guard]:
        return self._guards.values()

    @once
    def unchanged(self) -> Callable[[], bool]:
        """Tells whether the snapshot still holds."""
        return guards.all_of(self.guards)

    def _drain(self) -> None:
        while self._pending:
            while self._pending:
                self._visit(self._pending.popleft())
            if self._has_descriptor or self.names & (_COPYING | _REFLECTING):
                self.names |= self._instance_names
            if self.names & _REFLECTING:
                self.names |= self._spelled
            if "hmac" in self.names:
                self.names |= _HASH_NAMES
            for look_up, done in self._holders:
                for name in sorted(self.names - done):
                    done.add(name)
                    look_up(name)
            for name in sorted(self.names & self._extras.keys()):
                for place, owner in self._extras.pop(name):
                    self._emit("extra", name, place)
                    self._slot(owner, name)

    def _registrations(self) -> None:
        """`register` makes one class a subclass of another, and leaves no trace in either."""
        known = [*self.classes, *_ATOMS, *_CONTAINERS, bytearray]
        own = {cls for cls in self.classes if not is_library(cls.__module__)}
        for at, base in enumerate(self.classes):
            if isinstance(base, abc.ABCMeta):
                self._guard("{}() == {}", abc.get_cache_token, abc.get_cache_token())
                for place, cls in enumerate(known):
                    if {base, cls} & own and _is_registered(cls, base):
                        self._emit("registered", at, place)

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in _ATOMS:
            self._emit(value)
            return
        visitor = _visitor(value)
        if visitor is None:
            self._announce(None, kind)
            return
        frozen = is_jit(value) and value._options.frozen
        if self._watching and frozen and is_primitive(value.__module__):
            self._emit("primitive")
            self._primitives.append(value)
            return
        if kind is not tuple:  # whether equal tuples are one object differs between processes
            if id(value) in self._seen:
                self._emit("again", self._seen[id(value)][0])
                return
            self._seen[id(value)] = (len(self._seen), value)
        self._announce(visitor, kind)
        getattr(self, visitor.__name__)(value)
        if visitor in (Captures._parts, Captures._ctpy_function, Captures._buffer):
            self._extra(value, *(name for name in _variables(value) if _is_added(value, name)))
        if visitor in (Captures._module, Captures._buffer) and _is_users_subclass(kind):
            self._pending.append(kind)

    def _announce(self, visitor: Callable[..., None] | None, kind: type) -> None:
        self._emit(visitor.__name__ if visitor else "opaque", kind.__qualname__)

    def _name(self, module: object, qualname: str) -> None:
        self._emit(str(module), qualname)

    def _emit(self, *atoms: Any) -> None:
        self._hash.update(marshal.dumps(atoms, 2))  # this version has no back-references

    def _follow(self, values: Iterable[object]) -> None:
        items = tuple(values)
        if set(map(type, items)) <= {int}:
            self._emit("integers", items)
        else:
            self._emit(len(items))
            self._pending += items

    def _guard(self, template: str, *operands: object) -> None:
        if self._watching:
            self._guards[template, *map(id, operands)] = Guard(template, operands)

    def _entry(self, namespace: Mapping[str, object], name: str) -> bool:
        """Follow and watch a name, if it is there."""
        value = namespace.get(name, MISSING)
        if value is MISSING:
            return False
        self._guard(guards.ENTRY, namespace, name, value)
        self._emit(name)
        self._pending.append(value)
        return True

    def _slot(self, owner: object, name: str) -> None:
        """Follow and watch an attribute that is in no namespace, or not there at all."""
        held = getattr(owner, name, MISSING)
        self._guard("getattr({}, {}, MISSING) is {}", owner, name, held)
        self._pending.append(held)

    def _extra(self, owner: object, *names: str) -> None:
        """Follow these attributes too, if code uses their names."""
        for name in names:
            self._extras.setdefault(name, []).append((self._seen[id(owner)][0], owner))

    def _attributes(self, namespace: Mapping[str, object], shadows: bool) -> None:
        """Follow the names that code uses. If `shadows`, a new one could hide a class's."""

        def look_up(name: str) -> None:
            if self._entry(namespace, name):
                self._emit(index)

        index = len(self._holders)
        self._holders.append((look_up, set()))
        if shadows:
            self._guard("{}.keys() == {}", namespace, set(namespace))

    def _function(self, function: types.FunctionType) -> None:
        code, home = function.__code__, function.__globals__.get("__name__")
        self._name(home, function.__qualname__)
        for cell in function.__closure__ or ():
            value = guards.held(cell)
            self._guard(guards.CELL, cell, value)
            self._pending.append(value)
        if is_library(home, function.__globals__):
            return
        self._guard(guards.CODE, function, code)
        if code.co_argcount:
            self._guard(guards.DEFAULTS, function, function.__defaults__)
        if code.co_kwonlyargcount:
            self._guard(guards.KEYWORD_DEFAULTS, function, function.__kwdefaults__)
        self._extra(function, "__name__")
        self._pending += (function.__defaults__, function.__kwdefaults__)
        if function.__dict__:
            self._attributes(function.__dict__, shadows=False)
        with contextlib.suppress(CompileError):  # the compiler says so, if it gets that far
            code = with_asserts(function)
        self._code(function, code)
        self._files.add(code.co_filename)
        names = {name for each in nested_codes(code) for name in _names_read(each)}
        self.names |= names
        for each in nested_codes(code):
            self._spelled |= {x for x in each.co_consts if type(x) is str and x.isidentifier()}
            if _IMPORT_NAME in each.co_code[::2]:
                self._imports(each, function.__globals__.get("__package__"))
        for name in sorted(names & _global_names(code)):
            if not self._entry(function.__globals__, name):
                self._guard(guards.ENTRY, function.__globals__, name, MISSING)
                self._entry(vars(builtins), name)

    def _imports(self, code: types.CodeType, package: str | None) -> None:
        """Follow the modules that a function imports. The compiler loads a user's, if it has to."""
        steps = [each for each in dis.get_instructions(code) if each.opcode != opcode.EXTENDED_ARG]
        for level, step in zip(steps, steps[2:], strict=False):
            if step.opcode != _IMPORT_NAME:
                continue
            with contextlib.suppress(ImportError):
                name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                if name.partition(".")[0] in sys.stdlib_module_names:
                    importlib.import_module(name)
                self.names.update(name.split(".")[1:])
                for each in dict.fromkeys((name.partition(".")[0], name)):
                    self._guard(guards.ENTRY, sys.modules, each, sys.modules.get(each, MISSING))
                    self._pending.append(sys.modules.get(each))

    def _code(self, function: types.FunctionType, code: types.CodeType) -> None:
        self._emit(code.co_filename, *map(code_atoms, nested_codes(code)))

    def _ctpy_function(self, function: Any) -> None:
        self.functions.append(function)
        self._guard(guards.ENTRY, vars(function), "__wrapped__", function.__wrapped__)  # autoreload
        self._pending += (function.__wrapped__, function._options)
        self._follow(part for pair in function._constants.items() for part in pair)
        with contextlib.suppress(CompileError):
            signature = function._signature
            self._follow([*signature.parameters.items(), signature.result])

    def _extern(self, extern: Any) -> None:
        self.externs.append(extern)
        self._emit(extern._fingerprint())
        self._follow(vars(extern).values())

    def _module(self, module: types.ModuleType) -> None:
        namespace, name = vars(module), module.__name__
        self._emit(name)
        if name in ("ctpy", "ctpy.primitives"):
            # These import on first use, and the digest must not depend on what has been used.
            lazy = ["primitives"] if name == "ctpy" else module.__all__

            def look_up(attribute: str) -> None:
                if attribute in lazy:
                    getattr(module, attribute)
                    self._entry(namespace, attribute)

            self._holders.append((look_up, set()))
        elif not is_ctpy(name):
            self._attributes(namespace, shadows=False)
            self._entry(namespace, "__getattr__")

    def _class(self, cls: type) -> None:
        self._name(cls.__module__, cls.__qualname__)
        self.classes.append(cls)
        if is_library(cls.__module__):
            return
        self._follow([type(cls), *cls.__mro__[1:]])
        self._guard("{}.__mro__ is {}", cls, cls.__mro__)
        self._spelled |= {
            name for name in vars(cls) if not str(name).startswith(("__", "_abc_", "_ctpy_"))
        }
        if cls.__flags__ & _HEAP_TYPE:  # any other cannot be renamed
            self._extra(cls, "__name__")
        self._has_descriptor |= "__get__" in vars(cls)  # which may look up any name
        self._members(cls)

    def _members(self, cls: type) -> None:
        self._attributes(vars(cls), shadows=True)
        for name, member in vars(cls).items():
            if is_implicit(name, member) or name.startswith(("_ctpy_", "_member_map_", "_field")):
                self._entry(vars(cls), name)

    def _parts(self, value: object) -> None:
        parts = [getattr(value, name) for name in _PARTS[type(value)]]
        self._follow(part.__name__ if type(part) is types.ModuleType else part for part in parts)

    def _record(self, value: Any) -> None:
        self._follow(getattr(value, field.name) for field in dataclasses.fields(value))

    def _vec(self, value: Vec) -> None:
        self._follow(value.lanes)

    def _view(self, value: ArrayView) -> None:
        self._pending += (value.type, value._indices, value._store)

    def _buffer(self, value: Any) -> None:
        with memoryview(value) as view:
            raw = view.tobytes()
            self._emit(view.format, view.shape, view.readonly, raw)
            template = (
                "(view := memoryview({})).tobytes() == {} and (view.format, view.shape) == {}"
            )
            self._guard(template, value, raw, (view.format, view.shape))

    def _object(self, value: Any) -> None:
        """A container, an instance of a user's class, or both."""
        cls = type(value)
        self._pending.append(cls)
        if base := next((atom for atom in _ATOMS if isinstance(value, atom)), None):
            self._emit(base.__getnewargs__(value))  # type: ignore[union-attr]
        elif isinstance(value, dict | types.MappingProxyType):
            self._contents(value, guards.ITEMS, tuple(value))
            self._contents(value, guards.VALUES, tuple(value.values()))
        elif isinstance(value, tuple):
            self._follow(value)
        elif isinstance(value, _CONTAINERS):
            self._contents(value, guards.ITEMS, tuple(value))
        if isinstance(value, collections.defaultdict):
            self._slot(value, "default_factory")
        if isinstance(value, collections.deque) and value.maxlen is not None:
            self._emit("maxlen", value.maxlen)
        if cls.__module__ == "typing":
            self._emit(repr(value))
        if cls in _CONTAINERS or cls.__module__ == "typing" or is_ctpy(cls.__module__):
            return
        self._guard("type({}) is {}", value, cls)
        if hasattr(cls, "__dictoffset__") and cls.__dictoffset__:
            self._guard("{}.__dict__ is {}", value, vars(value))
            self._attributes(vars(value), shadows=True)
            self._instance_names |= {name for name in vars(value) if type(name) is str}
            for name in ("_ctpy_memory", "_value_", "_name_"):  # structs and enums
                self._entry(vars(value), name)
        for ancestor in cls.__mro__:
            for name, slot in vars(ancestor).items():
                if isinstance(slot, types.MemberDescriptorType) and name != "__dict__":
                    self._slot(value, name)

    def _contents(self, container: object, template: str, items: tuple[object, ...]) -> None:
        # By identity, since 1, True and u8(1) are equal but compile differently.
        if not isinstance(container, frozenset):
            self._guard(template, container, items)
        self._follow(items)


def _visitor(value: object) -> Callable[[Captures, Any], None] | None:
    cls = type(value)
    if cls is types.FunctionType:
        return Captures._function
    if cls in _PARTS:
        return Captures._parts
    if cls in _ATOMS or cls in _CONTAINERS:
        return Captures._object
    for kinds, visitor in _BY_BASE:
        if issubclass(cls, kinds):
            return visitor
    if is_jit(value):
        return Captures._ctpy_function
    if is_ctpy(cls.__module__):
        if hasattr(cls, "_fingerprint"):
            return Captures._extern
        if dataclasses.is_dataclass(cls):
            return Captures._record
        return Captures._object if issubclass(cls, int) else None
    if cls.__module__ == "numpy":
        numeric = getattr(getattr(value, "dtype", None), "kind", "O") in "biuf"
        return Captures._buffer if numeric else None
    return Captures._object if all(map(_is_transparent, cls.__mro__)) else None


_BY_BASE: list[tuple[Any, Callable[[Captures, Any], None]]] = [
    (type, Captures._class),
    (types.ModuleType, Captures._module),
    (_BUFFERS, Captures._buffer),
    (Vec, Captures._vec),
    (ArrayView, Captures._view),
]


def _is_transparent(cls: type) -> bool:
    """Whether the state that this base class gives an object is where `_object` looks."""
    plain = (object, types.SimpleNamespace, collections.OrderedDict, collections.defaultdict)
    if cls in (*_ATOMS, *_CONTAINERS, *plain) or cls.__module__ in ("enum", "abc", "typing"):
        return True
    in_python = cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return in_python and not is_library(cls.__module__)


def _variables(value: object) -> list[str]:
    return sorted(vars(value)) if type(value).__dictoffset__ else []


def _is_added(value: object, name: str) -> bool:
    """Whether compiled code can read this attribute, and the object's class knows nothing of it."""
    if name.startswith("__"):
        return name == "__name__"
    return not hasattr(type(value), name) and name not in _PARTS.get(type(value), ())


def _is_users_subclass(cls: type) -> bool:
    return cls.__module__ != "numpy" and not is_library(cls.__module__)


def _is_registered(cls: type, base: type) -> bool:
    try:
        return base not in cls.__mro__ and issubclass(cls, base)
    except TypeError:  # a Protocol that cannot be tested, in compiled code either
        return False


def is_implicit(name: str, member: object) -> bool:
    """Whether Python may call this member of a class for code that does not name it."""
    methods = (types.FunctionType, staticmethod, classmethod, functools.partialmethod)
    special = name.startswith("__") and name != "__init_subclass__"
    disabled = member is None and name not in ("__doc__", "__hash__")
    return special and (isinstance(member, methods) or is_jit(member) or disabled)


def is_jit(value: object) -> bool:
    return getattr(type(value), "_ctpy_function", False) is True


def is_ctpy(module: object) -> bool:
    return f"{module}.".startswith("ctpy.") and not is_primitive(module)


def is_library(module: object, namespace: Mapping[str, Any] | None = None) -> bool:
    """Whether a module is part of Python or of ctpy, and not a user's file of the same name."""
    if is_ctpy(module):
        return True
    if str(module).partition(".")[0] not in sys.stdlib_module_names:
        return False
    if namespace is None:
        namespace = getattr(sys.modules.get(str(module)), "__dict__", {})
    file = namespace.get("__file__")
    # A frozen program keeps Python's modules among its own.
    return file is None or hasattr(sys, "frozen") or str(file).startswith(_STANDARD_LIBRARY)


_STANDARD_LIBRARY = os.path.dirname(types.__file__) + os.sep


def _names_read(code: types.CodeType) -> Iterable[str]:
    """A constructor names every attribute, so there the slower, exact answer is worth its cost."""
    names: Iterable[str] = code.co_names
    if code.co_name == "__init__":
        named = (each for each in dis.get_instructions(code) if each.opcode in opcode.hasname)
        names = (each.argval for each in named if each.opname != "STORE_ATTR")
    return (name for name in names if not name.startswith("@"))  # those are pytest's


def _global_names(code: types.CodeType) -> set[str]:
    """The names that `code` looks up as globals, and not only as attributes."""
    names = set()
    for each in nested_codes(code):
        raw, known = each.co_code, each.co_names
        operations, arguments = raw[::2], raw[1::2]
        for operation, shift in ((_LOAD_GLOBAL, 1), (_LOAD_NAME, 0)):
            at = -1
            while (at := operations.find(operation, at + 1)) >= 0:
                first = at
                while first and operations[first - 1] == opcode.EXTENDED_ARG:
                    first -= 1
                names.add(known[int.from_bytes(arguments[first : at + 1]) >> shift])
    return names


def code_atoms(code: types.CodeType) -> tuple[object, ...]:
    """All of a code object but its file and the code within it, in a form that `marshal` takes."""
    return (
        (code.co_qualname, code.co_firstlineno, code.co_linetable, code.co_flags),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
        (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
        (code.co_code, code.co_exceptiontable, _marshallable(code.co_consts)),
    )


def _marshallable(constant: object) -> object:
    """A constant of a code object. From Python 3.14, those may be slices."""
    if isinstance(constant, slice):
        return [constant.start, constant.stop, constant.step]
    if isinstance(constant, tuple):
        return tuple(map(_marshallable, constant))
    return {} if isinstance(constant, types.CodeType) else constant
