"""What a stored build must match before it is run.

The walk is that of `Captures`, but its digests are the same in any folder, under any module name,
and in later releases of ctpy. So it knows the public names of ctpy, whose meaning is fixed, by name
alone, and it leaves out the methods that each Python writes differently.

    structure   all that the function reaches, apart from the code of the functions among it
    bytecode    that code as this Python compiled it
    source      that code as it is written, which is the same for every Python

A build matches if the first digest does, and either of the others. A change to any of them strands
every build that users have stored: `tests/shipping/test_stored_build.py` holds one.
"""

from __future__ import annotations

import dataclasses
import hashlib
import importlib.util
import marshal
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from ctpy.errors import CompileError
from ctpy.language.types import Signature
from ctpy.options import Options
from ctpy.runtime import names
from ctpy.runtime.captures import Captures, code_atoms, is_ctpy, is_implicit, is_jit, is_library
from ctpy.runtime.once import once
from ctpy.runtime.origin import lines_of, nested_codes, origin_of, with_asserts

_FIELD_PARTS = ("name", "default", "default_factory", "init", "compare", "kw_only")
_DATACLASS_PARTS = ("init", "eq", "order", "frozen")
_CLASS_DATA = ("_ctpy_type", "_ctpy_blank", "_ctpy_defaults", "_member_map_", "_fields",
               "_field_defaults", "__match_args__")  # fmt: skip


class Identity(Captures):
    _watching = False

    def __init__(
        self,
        function: types.FunctionType,
        signature: Signature,
        options: Options,
        constants: Mapping[str, object],
    ) -> None:
        self.written: list[types.FunctionType] = []  # those whose code counts, as they were met
        # A primitive's own build must match its source, on which its class may depend.
        self._is_primitive = names.is_primitive(function.__module__)
        package = vars(sys.modules["ctpy"])
        self._public = {id(package[name]): name for name in package["__all__"] if name in package}
        options = dataclasses.replace(options, target="host", frozen=False)
        parameters, fixed = tuple(signature.parameters.items()), tuple(sorted(constants.items()))
        super().__init__(function, signature.result, parameters, options, fixed)

    @property
    def structure(self) -> str:
        return self.digest

    @once
    def bytecode(self) -> str:
        codes = (each for function in self.written for each in nested_codes(_whole(function)))
        return _digest(importlib.util.MAGIC_NUMBER, *map(code_atoms, codes))

    @once
    def source(self) -> str | None:
        """None unless the source of all the code is there, as Python loaded it."""
        from ctpy.frontend.syntax.source import parse

        pieces = []
        for function in self.written:
            try:
                node, text = parse(function), origin_of(function).recipe.text
            except CompileError:
                return None
            lines = lines_of(node)
            written = text.split("\n")[lines.start - 1 : lines.stop - 1]
            pieces.append((lines.start, node.col_offset, *written))
        return _digest(*pieces)

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind in (int, str, bytes, tuple, types.NoneType):  # most are, and none has a name
            super()._visit(value)
        elif name := self._public.get(id(value)) or self._primitive_name(value):
            self._emit("public", name)
            self.classes += [value] if isinstance(value, type) else []
        elif typing.get_origin(value) in (typing.Union, types.UnionType):  # one class from 3.14
            self._emit("union")
            self._follow(typing.get_args(value))
        elif is_ctpy(kind.__module__) and dataclasses.is_dataclass(kind):
            self._record(value)  # whether equal records are one object is ctpy's own affair
        else:
            super()._visit(value)

    def _primitive_name(self, value: object) -> str | None:
        if self._is_primitive:
            return None
        kind = type(value)
        has_home = kind is types.FunctionType or issubclass(kind, type) or is_jit(value)
        home = (value if has_home else kind).__module__
        return names.public_primitive_name(value) if names.is_primitive(home) else None

    def _announce(self, visitor: Callable[..., None] | None, kind: type) -> None:
        self._emit(kind.__name__ if visitor else None)

    def _name(self, module: object, qualname: str) -> None:
        # Python moves things about within a package, and users rename theirs.
        package = str(module).partition(".")[0].lstrip("_")
        self._emit(package if is_library(module) else None, qualname.rpartition(".")[2])

    def _class(self, cls: type) -> None:
        if names.is_primitive(cls.__module__) and issubclass(cls, Exception):
            # Its base is `cryptography`'s only where that is installed.
            self._name(cls.__module__, cls.__qualname__)
            self.classes.append(cls)
        else:
            super()._class(cls)

    def _code(self, function: types.FunctionType, code: types.CodeType) -> None:
        self.written.append(function)

    def _record(self, value: Any) -> None:
        """A field that has its default is left out, so that a later release may add one."""
        self._emit("record", type(value).__name__)
        for field in sorted(dataclasses.fields(value), key=lambda field: field.name):
            held = getattr(value, field.name)
            if type(held) is not type(field.default) or held != field.default:
                self._emit(field.name)
                self._pending.append(held)

    def _extern(self, extern: Any) -> None:
        """The library itself is checked on each machine, when the build is loaded."""
        self.externs.append(extern)
        self._follow([extern.library, extern.symbol, extern.writes, extern.trusted])
        self._follow([*extern.signature.parameters.items(), extern.signature.result])

    def _module(self, module: types.ModuleType) -> None:
        name, namespace = module.__name__, vars(module)
        if name == "ctpy.primitives" or is_ctpy(name):
            super()._module(module)
            return
        if is_library(name):
            # Its functions and classes are Python's, and each version has more of them.
            self._name(name, "")
            namespace = {key: value for key, value in namespace.items() if not _is_pythons(value)}
        elif names.is_primitive(name) and not self._is_primitive and "__all__" in namespace:
            namespace = {key: namespace[key] for key in namespace["__all__"]}
        self._attributes(namespace, shadows=False)
        self._entry(namespace, "__getattr__")

    def _members(self, cls: type) -> None:
        members = {name: each for name, each in vars(cls).items() if not _made(cls, name, each)}
        self._attributes(members, shadows=False)
        for name, member in sorted(members.items()):
            if is_implicit(name, member) or name in _CLASS_DATA:
                self._entry(members, name)
        if "__dataclass_params__" in members:
            self._follow(getattr(members["__dataclass_params__"], n) for n in _DATACLASS_PARTS)
            self._follow(field.name for field in dataclasses.fields(cls))
            for field in members["__dataclass_fields__"].values():
                self.names.add(field.name)
                self._follow(getattr(field, name) for name in _FIELD_PARTS)

    def _contents(self, container: object, template: str, items: tuple[object, ...]) -> None:
        # The order of such a set differs from one process to the next.
        if isinstance(container, set | frozenset) and any(type(x) in (str, bytes) for x in items):
            items = tuple(sorted(items, key=repr))
        self._follow(items)


def _made(cls: type, name: str, member: object) -> bool:
    """Whether Python or ctpy wrote this member, from what else the class says."""
    if isinstance(member, property):
        return "_ctpy_type" in vars(cls) and is_ctpy(getattr(member.fget, "__module__", ""))
    function = member.__func__ if isinstance(member, staticmethod | classmethod) else member
    if not name.startswith("__"):
        return False
    if not isinstance(function, types.FunctionType):
        return function is not member and _is_pythons(function)
    if name.startswith("__annotate") or is_library(function.__globals__.get("__name__")):
        return True
    generates = "__dataclass_params__" in vars(cls) or "_field_defaults" in vars(cls)
    return generates and function.__code__.co_filename == "<string>"


def _is_pythons(value: object) -> bool:
    return callable(value) and is_library(getattr(value, "__module__", None))


def _whole(function: types.FunctionType) -> types.CodeType:
    try:
        return with_asserts(function)
    except CompileError:  # there is no source, and so the loaded code is all there is
        return function.__code__


def _digest(*atoms: Any) -> str:
    return hashlib.sha256(marshal.dumps(atoms, 2)).hexdigest()
