"""`py_func`: the user's function run by CPython, between the conversions its annotations ask for.

Called from Python, it works on private copies of the buffers and writes changes back. Called from
another `py_func`, arguments and results are checked but stay the values they are inside.
"""

from __future__ import annotations

import inspect
import sys
import typing
from collections.abc import Callable
from types import FunctionType, UnionType
from typing import Any

from ctpy.errors import UnsupportedError
from ctpy.language import context
from ctpy.language.annotations import spell, type_of
from ctpy.language.arrays import (
    ArrayView,
    byte_view,
    check_length,
    checked,
    converted,
    encode,
    pack,
    vector,
)
from ctpy.language.fixed import Fixed
from ctpy.language.passing import check_format, check_refillable, is_public_key, leaf_of, refill
from ctpy.language.structs import FieldBytes, from_memory
from ctpy.language.types import (
    ArrayType,
    BytesType,
    ConstType,
    Declared,
    IntType,
    ListType,
    OptionalType,
    Signature,
    StructType,
    TupleType,
    Type,
    VecType,
)
from ctpy.runtime import cpu
from ctpy.runtime.origin import with_asserts
from ctpy.runtime.protected import Protected, held_by

_Convert = Callable[[Any, Declared, str], Any]


def _host_target() -> str:
    try:
        return cpu.host_target().name
    except UnsupportedError:
        return "baseline"


context.host_target = _host_target


def interpreter(function: FunctionType, signature: Signature, target: str) -> Callable[..., Any]:
    """The `py_func` of `function`."""
    python_signature = inspect.signature(function, follow_wrapped=False)
    function = _keeping_asserts(function)

    def call(args: tuple[Any, ...], kwargs: dict[str, Any], convert: _Convert) -> Any:
        bound = python_signature.bind(*args, **kwargs)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            said, kind = signature.parameters[name], python_signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_POSITIONAL:
                value = tuple(convert(each, said, f"`{name}`") for each in value)
            elif kind is inspect.Parameter.VAR_KEYWORD:
                value = {key: convert(each, said, f"`{key}`") for key, each in value.items()}
            else:
                value = convert(value, said, f"`{name}`")
            bound.arguments[name] = value
        return _result(_enter(function, bound), signature.result, "the result")

    def run(*args: Any, **kwargs: Any) -> Any:
        if context.interpreting.get():
            return call(args, kwargs, _argument)
        copies, token = _Copies(), context.interpreting.set(target)
        try:
            return _outside(call(args, kwargs, copies.argument), signature.result.type)
        finally:
            context.interpreting.reset(token)
            copies.write_back()

    return run


def within_py_func() -> bool:
    """Whether the caller is part of a running `py_func`, and not something that interrupted one."""
    return context.reached_from(_enter.__code__, sys._getframe(1))


def _enter(function: FunctionType, bound: inspect.BoundArguments) -> Any:
    return function(*bound.args, **bound.kwargs)


def _keeping_asserts(function: FunctionType) -> FunctionType:
    try:
        code = with_asserts(function)
    except UnsupportedError:  # it cannot be compiled either, so there is nothing to agree with
        return function
    if code is function.__code__:
        return function
    restored = FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    restored.__kwdefaults__ = function.__kwdefaults__
    return restored


def constant(value: Any, described: ConstType, what: str) -> Any:
    """The argument of a `Const` parameter."""
    wanted = described.python
    if isinstance(value, Protected):
        raise TypeError(f"{what} is a Const, which ends up in the code, so it cannot be Protected")
    if isinstance(value, memoryview) or not _hashable(value):
        raise TypeError(f"{what} is a Const, so it must be immutable, not {type(value).__name__}")
    if wanted is int and isinstance(value, int):
        return value
    if isinstance(inner := type_of(wanted), IntType | BytesType):
        return _argument(value, Declared(inner), what)
    wanted = typing.get_origin(wanted) or wanted
    is_class = isinstance(wanted, type) and wanted not in (Any, UnionType, typing.Annotated)
    if is_class and not isinstance(value, wanted):  # type: ignore[arg-type]
        raise TypeError(f"{what} must be {spell(described)}, not {type(value).__name__}")
    return value


def _hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _argument(value: Any, said: Declared, what: str) -> Any:
    """An argument that one ctpy function gives another."""
    described = said.type
    if is_public_key(type(value), said):
        value = value.__public_bytes__()
    if isinstance(described, IntType):
        return checked(value, described, what)
    if isinstance(described, BytesType):
        check_length(_byte_length(value, what), described.length, what)
        return value
    if isinstance(described, ArrayType):
        if isinstance(value, list | tuple):
            pack(value, described, what)
            return ArrayView(described, value)
        if not isinstance(value, ArrayView) or value.type.item != described.item:
            given = spell(value.type) if isinstance(value, ArrayView) else type(value).__name__
            raise TypeError(f"{what} must be an {spell(described)}, not {given}")
        check_length(len(value), described.length, what)
        return value
    if isinstance(described, ListType) and isinstance(value, list):
        for item in value:  # the callee may change the list, so it is not rebuilt
            _argument(item, described.item, f"an item of {what}")
        return value
    return _compound(value, described, what, _argument)


def _result(value: Any, said: Declared, what: str) -> Any:
    """A result as its annotated type, still as it is inside."""
    described = said.type
    if isinstance(described, IntType):
        return converted(value, described, what)
    if isinstance(described, BytesType):
        check_length(_byte_length(value, what), described.length, what)
        return bytes(value)
    if isinstance(described, ArrayType):
        if isinstance(value, ArrayView) and value.type.item == described.item:
            check_length(len(value), described.length, what)
            return value
        return ArrayView(described, memoryview(bytearray(encode(value, described, what))))
    return _compound(value, described, what, _result)


def _byte_length(value: Any, what: str) -> int:
    return value.nbytes if isinstance(value, memoryview) else len(byte_view(value, what))


def _compound(value: Any, described: Type | None, what: str, convert: _Convert) -> Any:
    """The types that arguments and results treat alike."""
    if isinstance(described, VecType):
        return vector(value, described, what)
    if isinstance(described, OptionalType):
        if value is None:
            return None
        if described.item:
            return convert(value, described.item, what)
    elif isinstance(described, TupleType):
        if isinstance(value, tuple | list):
            check_length(len(value), len(described.items), what)
            pairs = zip(value, described.items, strict=True)
            return tuple(convert(item, said, f"an item of {what}") for item, said in pairs)
    elif isinstance(described, ListType):
        if isinstance(value, tuple | list | ArrayView):
            return described.python(convert(x, described.item, f"an item of {what}") for x in value)
    elif not isinstance(described, StructType) or type(value) is described.python:
        return value
    raise TypeError(f"{what} must be {spell(described)}, not {type(value).__name__}")


def _outside(value: Any, described: Type | None) -> Any:
    """A result as a caller in Python gets it."""
    if isinstance(described, OptionalType) and described.item and value is not None:
        return _outside(value, described.item.type)
    if isinstance(described, BytesType) and described.protected:
        return Protected.from_bytes(value)
    if isinstance(value, Fixed):
        return int(value)
    if isinstance(value, bytearray | memoryview | FieldBytes):
        return bytes(value)
    if isinstance(value, ArrayView):
        return value.tolist()
    if isinstance(described, TupleType):
        return tuple(_outside(x, said.type) for x, said in zip(value, described.items, strict=True))
    if isinstance(value, tuple | list):
        item = described.item.type if isinstance(described, ListType) else None
        return (tuple if isinstance(value, tuple) else list)(_outside(x, item) for x in value)
    if hasattr(type(value), "_ctpy_type"):
        return from_memory(type(value), bytearray(value._ctpy_memory))
    return value


class _Copy:
    """A private copy of something that the caller gave."""

    def __init__(
        self,
        what: str,
        read: Callable[[], bytes | bytearray],
        write: Callable[[bytes | bytearray], None],
    ) -> None:
        self.what, self.read, self.write = what, read, write
        self.before = bytes(read())
        self.data = bytearray(self.before)


def _refusal(key: object, what: str) -> Callable[[bytes | bytearray], None]:
    """What stands for writing to a key object, which raises as compiled code does."""
    return lambda data: held_by(key, None, what, written=True)


class _Copies:
    """The copies that one call from Python works on."""

    def __init__(self) -> None:
        self._copies: dict[int, _Copy] = {}

    def argument(self, value: Any, said: Declared, what: str) -> Any:
        described = said.type
        if is_public_key(type(value), said):
            value = value.__public_bytes__()
        if isinstance(described, BytesType | ArrayType):
            held = held_by(value, described.size, what, written=False)
            if held is not value:
                self._keep(held, _Copy(what, held.reveal, _refusal(value, what)))
            value = held
        if isinstance(value, Protected) and said.label == "public":
            raise TypeError(f"{what} is public, so it cannot be a Protected")
        if isinstance(described, IntType) and described.python is bool and type(value) is not bool:
            raise TypeError(f"{what} must be a bool, not {type(value).__name__}")
        if isinstance(described, ConstType):
            return constant(value, described, what)
        if isinstance(described, BytesType):
            value = self._buffer(value, what)
        elif isinstance(described, ArrayType):
            value = self._array(value, described, what)
        elif isinstance(described, StructType) and type(value) is described.python:
            value = from_memory(described.python, self._buffer(vars(value)["_ctpy_memory"], what))
        return _argument(value, said, what)

    def _keep(self, source: object, copy: _Copy) -> bytearray:
        return self._copies.setdefault(id(source), copy).data

    def _buffer(self, value: Any, what: str) -> bytearray:
        if isinstance(value, Protected):
            return self._keep(value, _Copy(what, value.reveal, value._assign))
        view = byte_view(value, what)

        def write(data: bytes | bytearray) -> None:
            if view.readonly:
                raise TypeError(f"{what} is written, so it must be a writable buffer")
            view[:] = data

        # Two views of one whole writable object share a copy, as they share their bytes.
        whole = not view.readonly and memoryview(view.obj).nbytes == view.nbytes
        return self._keep(view.obj if whole else view, _Copy(what, view.tobytes, write))

    def _array(self, value: Any, described: ArrayType, what: str) -> ArrayView:
        if isinstance(value, list | tuple | ArrayView):

            def write(data: bytes | bytearray) -> None:
                check_refillable(value, described, what)
                refill(value, ArrayView(described, memoryview(data)).tolist())

            data = self._keep(value, _Copy(what, lambda: pack(value, described, what), write))
            return ArrayView(described, memoryview(data))
        data = self._buffer(value, what)
        if not isinstance(value, Protected):
            check_format(value, described, what)
        if len(data) % (described.item.size or 1):
            raise ValueError(f"{what} must hold a whole number of items")
        _check_items(data, described, what)
        return ArrayView(described, memoryview(data))

    def write_back(self) -> None:
        copies = self._copies.values()
        for copy in copies:
            if len(copy.data) != len(copy.before):
                raise ValueError(f"{copy.what} is the caller's, so its length may not change")
        changed = [copy for copy in copies if copy.data != copy.before]
        for copy in changed:
            copy.write(copy.data)
            overlapped = [c.what for c in copies if c is not copy and c.read() != c.before]
            copy.write(copy.before)
            if overlapped:
                raise ValueError(f"{copy.what} is written, and overlaps {overlapped[0]}")
        for copy in changed:
            copy.write(copy.data)


def _check_items(data: bytearray, described: ArrayType, what: str) -> None:
    leaf = leaf_of(described)
    if isinstance(leaf, IntType) and not issubclass(leaf.python, Fixed):
        for item in ArrayView(ArrayType(IntType(leaf.lo, leaf.hi), None), memoryview(data)):
            checked(item, leaf, f"an item of {what}")
