"""`ct.export`: a verified shared library and its header, for callers in C."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ctpy import debugging
from ctpy.abi.entry import FIRST_FAILURE, Entry, Failure
from ctpy.abi.memory import EXPORTED
from ctpy.abi.status import Status
from ctpy.abi.targets import BEST_FIRST, REQUIRED
from ctpy.backend import header
from ctpy.backend.elf import Member, link_all
from ctpy.errors import Position, UnsupportedError, VerificationError
from ctpy.function import Function
from ctpy.options import Adaptive
from ctpy.verify import verify_library


@debugging.short_errors
def export(
    functions: Iterable[Function] | Mapping[str, Function],
    path: str | os.PathLike[str],
    targets: Sequence[str] = BEST_FIRST,
) -> None:
    """Write `dir/libNAME.so` and `dir/libNAME.h`, with each function as `NAME_function`.

    `functions` is a list, or a dict from the name for C to a function. If anything fails, files
    that were there are left whole.
    """
    library_path = Path(path)
    name = _library_name(library_path)
    named, chosen = _named(functions), _targets(targets)
    codes = _Codes(name)
    members, prototypes = [], []
    for short, function in named.items():
        variants = _variants(function, chosen)
        symbol, best = f"{name}_{short}", variants[0][1]
        members += [Member(symbol, body, b.entry, codes.of(b.entry)) for body, b in variants]
        errors = codes.explain(failure for _, b in variants for failure in b.entry.failures)
        entry = functools.reduce(_roomier, (build.entry for _, build in variants))
        doc = inspect.cleandoc(function.__doc__ or "")
        prototypes.append(
            header.Prototype(symbol, doc, function._signature, entry, best.layout, errors)
        )
    _check_externs(member.entry for member in members)
    text = header.write_header(name, prototypes, codes.numbers)
    library = link_all(members, name)
    for verdict in verify_library(library):
        if not verdict.ok:
            raise VerificationError(f"`{verdict.entry.name}`, as linked: {verdict.findings[0]}")
    _write_together({library_path: library, library_path.with_suffix(".h"): text.encode()})


def _library_name(path: Path) -> str:
    found = re.fullmatch(r"lib(.+)\.so", path.name)
    if not found or not found[1].isidentifier():
        raise ValueError(
            f"the library must be called libNAME.so, with NAME a C identifier, not {path.name!r}"
        )
    return found[1]


def _named(functions: Any) -> dict[str, Function]:
    if not isinstance(functions, Iterable) or isinstance(functions, str | bytes):
        raise TypeError("`functions` must be a list of ctpy functions, or a dict of them by name")
    pairs = functions.items() if isinstance(functions, Mapping) else ((None, f) for f in functions)
    named: dict[str, Function] = {}
    for given, function in pairs:
        if not isinstance(function, Function):
            raise TypeError(f"only a @ct.jit function can be exported, not {function!r}")
        name = function.__name__ if given is None else given
        if not isinstance(name, str) or not name or not f"_{name}".isidentifier():
            raise ValueError(f"{name!r} cannot be part of a C name: name the function in a dict")
        if name in named or name in (f"protected_{verb}" for verb in EXPORTED):
            raise ValueError(f"the name {name!r} is taken: give the functions others, in a dict")
        named[name] = function
    if not named:
        raise ValueError("there are no functions to export")
    return named


def _targets(targets: Sequence[str]) -> list[str]:
    given = [targets] if isinstance(targets, str) else list(targets)
    if not given or not set(given) <= set(REQUIRED):
        raise ValueError(f"`targets` must be some of {', '.join(map(repr, BEST_FIRST))}")
    return [target for target in BEST_FIRST if target in given]


def _variants(function: Function, targets: Sequence[str]) -> list[Any]:
    position = Position.of(function.__wrapped__.__code__)
    if isinstance(function._options.max_iterations, Adaptive):
        raise _adaptive(function, position)
    variants: list[Any] = function._variants(targets)
    if any(slot.name == "$bound" for _, build in variants for slot in build.entry.slots):
        raise _adaptive(function, position)
    try:
        list(header.result_types(function._signature.result, variants[0][1].layout))
    except header.UntypedResult:
        raise UnsupportedError(
            f"to be exported, {function.__name__}() needs a result annotated with C types",
            position,
            "Write, for example, `-> Bytes[32]`, `-> bytes`, `-> u32` or `-> tuple[bool, u64]`.",
        ) from None
    if len({(_interface(build.entry), build.layout) for _, build in variants}) > 1:
        raise UnsupportedError(
            f"the results of {function.__name__}() differ in size or shape between targets",
            position,
            "Give them fixed lengths, or export one target.",
        )
    return variants


def _adaptive(function: Function, position: Position) -> UnsupportedError:
    return UnsupportedError(
        f"{function.__name__}() uses ct.Adaptive, which learns its bound in Python",
        position,
        "To export it, give `max_iterations` a number.",
    )


def _interface(entry: Entry) -> tuple[object, ...]:
    """What the header promises, whichever variant runs."""
    slots = (slot for slot in entry.slots if slot.role != "scratch")
    return tuple((s.role, s.scalar, s.item, s.size, s.written) for s in slots)


def _roomier(entry: Entry, other: Entry) -> Entry:
    """The first entry, asking for enough room in each result for either."""
    slots = [
        dataclasses.replace(slot, capacity=("max", slot.capacity, twin.capacity))
        if slot.role == "result" and slot.capacity != twin.capacity
        else slot
        for slot, twin in zip(entry.slots, other.slots, strict=False)
    ]
    return dataclasses.replace(entry, slots=tuple(slots))


def _check_externs(entries: Iterable[Entry]) -> None:
    libraries: dict[str, str] = {}
    for gate in (gate for entry in entries for gate in entry.gates):
        if libraries.setdefault(gate.symbol, gate.library) != gate.library:
            raise UnsupportedError(
                f"`{gate.symbol}` is an extern of both {libraries[gate.symbol]} and {gate.library}",
                fix="The loader binds by name alone, so export their callers separately.",
            )


class _Codes:
    """One error code for each class of exception in the library."""

    def __init__(self, library: str) -> None:
        self._prefix = f"{library.upper()}_ERROR_"
        self._macros: dict[str, str] = {}
        self.numbers: dict[str, int] = {}

    def of(self, entry: Entry) -> tuple[int, ...]:
        return tuple(
            Status.RANGE.value if failure.argument else self.numbers[self._macro(failure)]
            for failure in entry.failures
        )

    def explain(self, failures: Iterable[Failure]) -> dict[str, list[str]]:
        explained: dict[str, dict[str, None]] = {}
        for failure in failures:
            if not failure.argument:
                message = re.sub(r"(?<!\{)\{\d+\}", "N", failure.message)
                explained.setdefault(self._macro(failure), {})[message] = None
        return {macro: list(messages) for macro, messages in explained.items()}

    def _macro(self, failure: Failure) -> str:
        if failure.exception not in self._macros:
            name = re.split("[:.]", failure.exception)[-1].removesuffix("Error") or "Error"
            word = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|\W", "_", name).upper()
            while word in Status.__members__ or self._prefix + word in self.numbers:
                word += "_RAISED"
            self._macros[failure.exception] = self._prefix + word
            self.numbers[self._prefix + word] = FIRST_FAILURE + len(self.numbers)
        return self._macros[failure.exception]


def _write_together(files: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then rename them into it."""
    with contextlib.ExitStack() as cleanup:
        drafts = {}
        for path, data in files.items():
            if path.is_dir():
                raise IsADirectoryError(f"{path} is a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".ctpy-{os.urandom(8).hex()}")
            cleanup.callback(drafts[path].unlink, missing_ok=True)
            drafts[path].write_bytes(data)
        for path, draft in drafts.items():
            draft.replace(path)
