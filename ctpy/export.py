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
from typing import Any, NamedTuple

from ctpy import debugging
from ctpy.abi.convention import Convention
from ctpy.abi.entry import Entry
from ctpy.abi.library import own_symbols, soname
from ctpy.abi.sizes import combined
from ctpy.abi.status import Status
from ctpy.abi.targets import BEST_FIRST, REQUIRED
from ctpy.abi.wrapper import refusals
from ctpy.backend import header
from ctpy.backend.error_codes import ErrorCodes
from ctpy.backend.linker import Member, link_all
from ctpy.backend.pkgconfig import Folder, write_pkg_config
from ctpy.batching import Batch
from ctpy.build import Build, Column, Layout
from ctpy.errors import Position, UnsupportedError, VerificationError
from ctpy.function import Function
from ctpy.options import Adaptive
from ctpy.runtime.extern_lookup import symbol_version
from ctpy.verify import verify_library


@dataclasses.dataclass(frozen=True)
class CFunction:
    """A function to export, with a C signature other than the usual one.

    Parameters go by their names in Python, and results by the header's: `result`, or `result0` on.
    """

    function: Function
    _: dataclasses.KW_ONLY
    symbol: str | None = None  # its whole name in C, in place of `NAME_function`
    order: Sequence[str] | None = None  # of the parameters and results that C passes
    returns: bool = False  # C gets its one integer as the result, in place of a status
    on_error: int | None = None  # what C gets for any error
    result_length: str | None = None  # the first result is as long as this, so C passes no length
    in_place: str | None = None  # the first result may be written over this parameter

    def __post_init__(self) -> None:
        if not isinstance(self.function, Function):
            raise TypeError(f"only a @ct.jit function can be exported, not {self.function!r}")
        if type(self.returns) is not bool:
            raise TypeError("`returns` must be True or False")
        if isinstance(self.order, str):
            raise TypeError("`order` must be a list of names")
        if self.symbol is not None and not header.is_symbol(self.symbol):
            raise ValueError(f"{self.symbol!r} cannot be the name of a C function")


@debugging.short_errors
def export(
    functions: Iterable[Function | CFunction] | Mapping[str, Function | CFunction],
    path: str | os.PathLike[str],
    targets: Sequence[str] = BEST_FIRST,
    *,
    version: str | None = None,
    pkg_config: bool = False,
    libdir: Folder = None,
    includedir: Folder = None,
    error_numbers: Mapping[str, int] | None = None,
) -> None:
    """Write `dir/libNAME.so` and `dir/libNAME.h`, with each function as `NAME_function`.

    `functions` is a list, or a dict from the name for C to a function. With a `version` such as
    "1.4.2", the SONAME is `libNAME.so.1`. `pkg_config` adds `NAME.pc`, for a library that will be
    installed in `libdir` and `includedir`. `error_numbers` is as in `{"INVALID_TAG": 16}`. If
    anything fails, files that were there are left whole.
    """
    library_path = Path(path)
    name, major = _library_name(library_path), _major(version)
    named, chosen = _by_symbol(functions, name), _targets(targets)
    files: dict[str, bytes | _Link] = {}
    if pkg_config:
        files[f"{name}.pc"] = write_pkg_config(name, version or "0", libdir, includedir)
    elif (libdir, includedir) != (None, None):
        raise ValueError("`libdir` and `includedir` are only for the pkg-config file")
    codes = ErrorCodes(error_numbers or {})
    members, prototypes = [], []
    for symbol, wanted in named.items():
        variants = _variants(wanted.function, chosen, codes)
        entries, layout = [_with_versions(b.entry) for _, b in variants], variants[0][1].layout
        convention = _convention(wanted, entries[0], layout)
        columns = _columns([build for _, build in variants])
        for (body, _), entry in zip(variants, entries, strict=True):
            members.append(Member(symbol, body, entry, codes.of(entry.failures), convention))
        prototypes.append(
            header.Prototype(
                symbol,
                inspect.cleandoc(wanted.function.__doc__ or ""),
                wanted.function._signature,
                functools.reduce(_roomier, entries),
                layout,
                _statuses(entries, chosen, wanted.returns) | _row_statuses(columns),
                codes.explain(failure for entry in entries for failure in entry.failures),
                convention,
                columns,
            )
        )
    _check_error_names(error_numbers or {}, name, prototypes)
    files[f"lib{name}.h"] = header.write_header(name, prototypes, codes.numbers).encode()
    library = link_all(members, name, major)
    for verdict in verify_library(library):
        if not verdict.ok:
            raise VerificationError(f"`{verdict.entry.name}`, as linked: {verdict.findings[0]}")
    real = library_path.name if version is None else f"{library_path.name}.{version}"
    files[real] = library
    for alias in (soname(name, major), library_path.name):
        files.setdefault(alias, _Link(real))
    _write_together(library_path.parent, files)


def _check_error_names(
    chosen: Iterable[str], library: str, prototypes: Sequence[header.Prototype]
) -> None:
    """More of a macro than its end would define a new name, and leave the number that was meant."""
    for name in set(chosen).difference(*(prototype.errors for prototype in prototypes)):
        if found := re.fullmatch(f"(?:{library.upper()}_)?ERROR_(.+)", name):
            raise ValueError(f"an error is named without its prefix: write {found[1]}, not {name}")


def _major(version: str | None) -> int | None:
    if version is None:
        return None
    if not isinstance(version, str) or not re.fullmatch(r"(0|[1-9][0-9]{0,8})(\.[0-9]+)*", version):
        raise ValueError(f'`version` must be numbers and dots, as in "1.4.2", not {version!r}')
    return int(version.partition(".")[0])


def _library_name(path: Path) -> str:
    found = re.fullmatch(r"lib(.+)\.so", path.name)
    if not found or not found[1].isidentifier():
        raise ValueError(
            f"the library must be called libNAME.so, with NAME a C identifier, not {path.name!r}"
        )
    return found[1]


def _by_symbol(functions: Any, library: str) -> dict[str, CFunction]:
    if not isinstance(functions, Iterable) or isinstance(functions, str | bytes):
        raise TypeError("`functions` must be a list of ctpy functions, or a dict of them by name")
    pairs = functions.items() if isinstance(functions, Mapping) else ((None, f) for f in functions)
    named: dict[str, CFunction] = {}
    for given, function in pairs:
        wanted = function if isinstance(function, CFunction) else CFunction(function)
        name = wanted.symbol or (wanted.function.__name__ if given is None else given)
        if not isinstance(name, str) or not name or not f"_{name}".isidentifier():
            raise ValueError(f"{name!r} cannot be part of a C name: name the function in a dict")
        symbol = wanted.symbol or f"{library}_{name}"
        is_macro = wanted.symbol and header.is_macro(symbol, library)
        if symbol in named or symbol in own_symbols(library) or is_macro:
            raise ValueError(f"the name {name!r} is taken: give the functions others, in a dict")
        named[symbol] = wanted
    if not named:
        raise ValueError("there are no functions to export")
    return named


def _targets(targets: Sequence[str]) -> list[str]:
    given = [targets] if isinstance(targets, str) else list(targets)
    if not given or not set(given) <= set(REQUIRED):
        raise ValueError(f"`targets` must be some of {', '.join(map(repr, BEST_FIRST))}")
    return [target for target in BEST_FIRST if target in given]


def _variants(function: Function, targets: Sequence[str], codes: ErrorCodes) -> list[Any]:
    position = Position.of(function.__wrapped__.__code__)
    if isinstance(function._options.max_iterations, Adaptive):
        raise _adaptive(function, position)
    variants: list[Any] = function._variants(targets, codes.of)
    if any(build.adaptive for _, build in variants):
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


def _columns(builds: Sequence[Build]) -> list[Column]:
    """Of a batch, each with the most that a row of it may need in any variant."""
    columns = []
    for alike in zip(*(build.rows.columns for build in builds if build.rows), strict=True):
        first, capacities = alike[0], [each.row.capacity for each in alike]
        if first.row.capacity is not None:
            most = combined("max", *dict.fromkeys(each or 0 for each in capacities))
            first = dataclasses.replace(first, row=dataclasses.replace(first.row, capacity=most))
        columns.append(first)
    return columns


def _row_statuses(columns: Sequence[Column]) -> set[Status]:
    results = (each for each in columns if each.row.role == "result")
    return {Status.CAPACITY for each in results if each.stride is not None}


def _with_versions(entry: Entry) -> Entry:
    """The entry, with the version of each extern that this process has checked."""
    gates = [
        dataclasses.replace(gate, version=symbol_version(gate.library, gate.symbol))
        for gate in entry.gates
    ]
    return dataclasses.replace(entry, gates=tuple(gates))


def _statuses(entries: Sequence[Entry], targets: Sequence[str], returns: bool) -> set[Status]:
    """Which of the wrapper's own errors a function can give."""
    statuses = set[Status]()
    for entry in entries:
        passed = tuple(slot for slot in entry.slots if not (returns and slot.role == "result"))
        statuses |= refusals(dataclasses.replace(entry, slots=passed))
    if any(failure.argument for entry in entries for failure in entry.failures):
        statuses.add(Status.RANGE)
    return statuses if "baseline" in targets else statuses | {Status.CPU}


def _convention(wanted: CFunction, entry: Entry, layout: Layout) -> Convention | None:
    if wanted == CFunction(wanted.function, symbol=wanted.symbol):
        return None
    if isinstance(wanted.function, Batch):
        raise ValueError("a batch has its own C signature, of which only `symbol` can be chosen")
    names = header.slot_names(entry.slots)
    first_result = sum(slot.role == "parameter" for slot in entry.slots)

    def slot(name: str) -> int:
        if names.count(name) != 1:
            raise ValueError(f"{name!r} must be one, and only one, of {', '.join(names)}")
        return names.index(name)

    def pair(name: str | None) -> tuple[int, int] | None:
        return None if name is None else (slot(name), first_result)

    try:
        if wanted.returns and layout[0] not in ("int", "bool"):
            raise ValueError("`returns` needs one result, an integer of at most 64 bits")
        passed = range(len(names) - 1 if wanted.returns else len(names))
        convention = Convention(
            tuple(passed if wanted.order is None else map(slot, wanted.order)),
            first_result if wanted.returns else None,
            wanted.returns and layout[0] == "int" and bool(layout[2]),
            wanted.on_error,
            pair(wanted.result_length),
            pair(wanted.in_place),
        )
        convention.check(entry.slots)
        if wanted.on_error is not None and not _tells_of_error(convention, entry, layout):
            raise ValueError("`on_error` must fit the C result, and a status must not be 0")
    except ValueError as error:
        raise ValueError(f"the C signature of {wanted.function.__name__}(): {error}") from None
    return convention


def _tells_of_error(convention: Convention, entry: Entry, layout: Layout) -> bool:
    value = convention.on_error or 0
    if convention.returned is None:
        return value != 0 and -(1 << 31) <= value < 1 << 31
    bits = 1 if layout[0] == "bool" else 8 * (entry.slots[convention.returned].size or 0)
    least = -(1 << bits - 1) if convention.signed else 0
    return least <= value < least + (1 << bits)


class _Link(NamedTuple):
    target: str


def _write_together(folder: Path, files: Mapping[str, bytes | _Link]) -> None:
    """Write every file beside its place, and only then rename them into it."""
    with contextlib.ExitStack() as cleanup:
        drafts = {}
        for name, contents in files.items():
            if (folder / name).is_dir():
                raise IsADirectoryError(f"{folder / name} is a folder")
            folder.mkdir(parents=True, exist_ok=True)
            draft = drafts[name] = folder / f".ctpy-{os.urandom(8).hex()}"
            cleanup.callback(draft.unlink, missing_ok=True)
            if isinstance(contents, _Link):
                draft.symlink_to(contents.target)
            else:
                draft.write_bytes(contents)
        for name, draft in drafts.items():
            draft.replace(folder / name)
