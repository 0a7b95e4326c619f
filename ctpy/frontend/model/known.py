"""Has CPython itself do what is pure and wholly known, and say which types are a TypeError."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sized
from types import BuiltinFunctionType, ClassMethodDescriptorType, EllipsisType, NoneType
from typing import Any, cast

from ctpy.frontend.model import captured
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.raising import mistyped, raise_again
from ctpy.frontend.state.sequence import Sequence
from ctpy.frontend.state.values import (
    MISSING,
    Broken,
    Keywords,
    Mutable,
    NotKnown,
    Object,
    Traced,
    describe,
)
from ctpy.language.fixed import Fixed
from ctpy.language.vec import Vec
from ctpy.limits import limit

# Classes whose methods touch nothing but their arguments.
DATA = (
    int, bool, float, complex, str, bytes, bytearray, memoryview, tuple, list, dict, set, frozenset,
    range, slice, NoneType, EllipsisType,
)  # fmt: skip
_PURE = frozenset({
    *DATA, abs, all, any, ascii, bin, chr, divmod, format, hex, len, max, min, oct, ord, pow, repr,
    round, sorted, sum, bytes.maketrans, bytearray.maketrans, str.maketrans,
})  # fmt: skip
_PURE_MODULES = frozenset({"math", "_struct", "binascii", "_bisect"})
# What these make grows with the value of an integer argument.
_GROWING = frozenset({
    "bytes", "bytearray", "center", "comb", "expandtabs", "factorial", "ljust", "perm", "rjust",
    "round", "zfill", "__imul__", "__mul__", "__rmul__", "__round__",
})  # fmt: skip
_FORMATS = frozenset({"format", "format_map", "__format__", "__mod__", "pack", "pack_into"})
_PERCENT = (str.__mod__, bytes.__mod__, bytearray.__mod__)
_ORDERLESS = frozenset({all, any, bool, frozenset, len, max, min, set, sorted, sum})
_WRITABLE = (list, bytearray, dict, set)
_LONG_NUMBER = re.compile(r"[1-9]\d{6}|%[^a-zA-Z]*\*")


def is_pure(function: object) -> bool:
    if isinstance(function, BuiltinFunctionType) and function.__module__ in _PURE_MODULES:
        return True
    if getattr(function, "__name__", "") in (
        "__hash__",
        "__sizeof__",
        "__alloc__",
        "__reduce_ex__",
    ):
        return False  # they differ from one process to the next
    return function in _PURE or getattr(function, "__objclass__", None) in DATA


class _Copier:
    """Remembers its copies, so that a result can be traced back and a write be seen."""

    def __init__(self, function: object = sorted, sampling: bool = False, size: int = 1) -> None:
        self.size = size
        self.sampling, self.needs_order = sampling, function not in _ORDERLESS
        if getattr(function, "__objclass__", None) in (set, frozenset):
            self.needs_order = getattr(function, "__name__", "") in ("pop", "__iter__", "__repr__")
        self.originals: dict[int, tuple[object, Object]] = {}
        self.copies: dict[int, object] = {}

    def __call__(self, x: Object) -> object:
        kind = type(x)
        if kind is range and cast(range, x)[limit("list length") :]:
            raise NotKnown
        if (
            kind in captured.SCALARS
            or issubclass(kind, (Fixed, Vec))
            or (kind is type and x in DATA)
        ):
            return x
        if id(x) not in self.copies:
            self.copies[id(x)] = MISSING
            copy = self.copies[id(x)] = self._copy(x)
            self.originals[id(copy)] = (copy, x)
        if self.copies[id(x)] is MISSING:  # it holds itself
            raise NotKnown
        return self.copies[id(x)]

    def _copy(self, x: Object) -> object:
        if not isinstance(x, Traced | tuple):
            raise NotKnown
        copy = x.real(self) if isinstance(x, Traced) else tuple(map(self, x))
        # Which of several unlike items an operation gets to may depend on their values.
        if self.sampling and isinstance(copy, list | tuple):
            classes = {int if isinstance(each, int) else type(each) for each in copy}
            if len(classes) > 1 or classes & {list, tuple}:
                raise NotKnown
        return copy


def real(x: Object) -> object:
    """A real copy of plain data, or MISSING if some of it is not known when compiling."""
    try:
        return _Copier()(x)
    except NotKnown:
        return MISSING


def _is_too_much(name: str, arguments: list[object]) -> bool:
    first, *rest = arguments or [None]
    if name in _FORMATS and isinstance(first, str | bytes | bytearray):
        return any(_LONG_NUMBER.search(str(x)) for x in arguments if isinstance(x, str | bytes))
    if name in ("pow", "__pow__", "__rpow__") and len(rest) == 1:
        return all(isinstance(x, int) for x in arguments)
    if isinstance(first, int) and name.startswith("__"):
        return name.endswith("lshift__")  # `arithmetic` knows how wide these may be
    counts = rest if name == "to_bytes" else arguments if name in _GROWING else []
    size = len(first) if isinstance(first, Sized) and name.endswith("mul__") else 1
    return any(isinstance(x, int) and abs(x) * size > limit("list length") for x in counts)


def _run(function: Any, arguments: list[object], named: dict[str, object]) -> object:
    with warnings.catch_warnings(action="ignore"):
        if isinstance(function, ClassMethodDescriptorType):
            return getattr(arguments[0], function.__name__)(*arguments[1:], **named)
        return function(*arguments, **named)


def answer(t: Tracer, function: object, arguments: list[Object], named: Keywords) -> Object:
    """What a pure function gives and writes, or MISSING unless its arguments are known."""
    copy, name = _Copier(function), getattr(function, "__name__", "")
    try:
        given, keywords = [*map(copy, arguments)], {key: copy(x) for key, x in named.items()}
    except NotKnown:
        return MISSING
    if _is_too_much(name, [*given, *keywords.values()]):
        return MISSING
    before = [(x, x.copy()) for x, _ in copy.originals.values() if isinstance(x, _WRITABLE)]
    try:
        result = _run(function, given, keywords)
    except (MemoryError, RecursionError, BufferError, RuntimeError):
        return MISSING
    except Exception as error:
        _write_back(t, before, copy)
        raise_again(t, error)
    lifted = captured.adopt(t, result, copy.originals)
    if isinstance(lifted, Broken):
        return MISSING
    _write_back(t, before, copy)
    return lifted


def _write_back(t: Tracer, before: list[tuple[Any, Any]], copy: _Copier) -> None:
    for now, old in before:
        pairs = (
            zip(now.values(), old.values(), strict=False)
            if type(now) is dict
            else zip(now, old, strict=False)
        )
        if now != old or (type(now) is not set and any(a is not b for a, b in pairs)):
            target, changed = (
                copy.originals[id(now)][1],
                captured.adopt(t, now.copy(), copy.originals),
            )
            assert isinstance(target, Mutable) and isinstance(changed, Mutable)
            if isinstance(target, Sequence) and (target.viewed or target.borrowed):
                t.refuse(f"this change to a {describe(target)} does not compile")
            aliases.write(t, target, changed.contents)


def check_types(t: Tracer, function: object, arguments: list[Object], named: Keywords) -> Object:
    """Try a pure function on samples of its arguments, and raise if that is a TypeError.

    Gives NotImplemented if that is the answer, MISSING if there are no samples, and otherwise None.
    """
    if function in _PERCENT and arguments and real(arguments[0]) is MISSING:
        return MISSING  # the types that it takes depend on its text
    outcome = _sampled(function, arguments, named, 1)
    if not isinstance(outcome, TypeError):
        return outcome
    # An empty sequence has no item of a wrong type, and a zero may raise something else first.
    if not all(isinstance(_sampled(function, arguments, named, n), TypeError) for n in (0, 2)):
        return MISSING
    mistyped(t, str(outcome))


def _sampled(function: object, arguments: list[Object], named: Keywords, size: int) -> object:
    """What `check_types` gives for one sample, or else the TypeError."""
    copy = _Copier(function, sampling=True, size=size)
    try:
        given, keywords = [*map(copy, arguments)], {key: copy(x) for key, x in named.items()}
    except NotKnown:
        return MISSING
    if _is_too_much(getattr(function, "__name__", ""), [*given, *keywords.values()]):
        return None
    try:
        return NotImplemented if _run(function, given, keywords) is NotImplemented else None
    except TypeError as error:
        return error
    except Exception:  # it depends on the values
        return None
