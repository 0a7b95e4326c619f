"""A ctpy library, as a function of its note, its bodies and their constants.

`write_library` makes everything else: headers, dispatch, wrappers and gates. `read_library` makes
it again from the note and compares every byte, so whoever checks the bodies has checked the file.
From format 2, an export is compared only as far as it is loaded, so it may be stripped.
"""

from __future__ import annotations

import functools
import hashlib
import json
import struct
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ctpy.abi import allocator, externs, forks, process
from ctpy.abi.adapter import emit_adapter
from ctpy.abi.assembler import Assembler
from ctpy.abi.convention import Convention
from ctpy.abi.entry import Entry
from ctpy.abi.externs import Extern
from ctpy.abi.formats import LATEST, recorded, since
from ctpy.abi.image import HEADER, Emitter, Image, Shipping, note_address
from ctpy.abi.note import entry_from_json, entry_to_json, frozen_fields, is_text, within
from ctpy.abi.status import Status
from ctpy.abi.symbols import DETAILED_ENTRY, JIT_ENTRY, gate_pointer
from ctpy.abi.wrapper import ARGUMENT_REGISTERS, c_words, emit_gate, emit_wrapper, required_bits

_NOTE = struct.Struct("<III8s")
_OWNER = b"ctpy\0\0\0\0"
_MOST_PAIRS = 1 << 18  # of slots, in all: each costs an overlap check
_SECTION_FIELDS = (range(40, 48), range(58, 64))  # of the ELF header: `strip` changes them


class MalformedLibrary(ValueError):
    """The file is not, byte for byte, a library that ctpy writes."""


@dataclass(frozen=True)
class Variant:
    """A body, and the C function that it implements. A function's variants come best first."""

    symbol: str
    entry: Entry
    size: int
    constants_size: int
    codes: tuple[int, ...] = ()  # what C is given for each failure, if not the body's status
    convention: Convention | None = since(2, None)


@dataclass(frozen=True)
class Placed:
    """Where a variant lies. An address is also an offset in the file."""

    symbol: str
    entry: Entry
    address: int
    size: int
    constants_address: int
    constants_size: int
    exit: int  # the one address outside itself that the body may jump to
    gates: tuple[int, ...]  # those that it may call


class _Written(NamedTuple):
    file: bytes
    places: tuple[Placed, ...]
    build_id: range  # empty unless the library is shipped
    loaded: int  # the bytes past this are only for tools


def read_library(data: bytes) -> tuple[Placed, ...]:
    """The bodies in a library, once all that surrounds them has been found as ctpy writes it."""
    try:
        written = _write(*_read_note(data))
    except MalformedLibrary:
        raise
    except (
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise MalformedLibrary(f"the library's note is malformed: {error}") from None
    expected, free = bytearray(written.file), []
    if written.build_id:
        header = HEADER.unpack_from(data)
        if len(data) < max(written.loaded, header[6] + header[11] * header[12]):
            raise MalformedLibrary("the library is truncated")
        data, expected = data[: written.loaded], expected[: written.loaded]
        free += [written.build_id, *_SECTION_FIELDS]
    elif len(data) != len(expected):
        raise MalformedLibrary("the library has been truncated, stripped or added to")
    for place in written.places:
        free.append(range(place.address, place.address + place.size))
        free.append(range(place.constants_address, place.constants_address + place.constants_size))
    for span in free:
        expected[span.start : span.stop] = data[span.start : span.stop]
    if expected != data:
        offset = next(n for n, byte in enumerate(data) if expected[n] != byte)
        raise MalformedLibrary(
            f"the byte at {offset:#x}, outside the bodies, is not what the library's note implies"
        )
    return written.places


def write_library(
    variants: tuple[Variant, ...], name: str | None = None, major: int | None = None
) -> tuple[bytes, tuple[Placed, ...]]:
    """The file, with zeroes where bodies, constants and the build id go.

    An export has a `name`, and the JIT none. `major` is the version in an export's SONAME.
    """
    return _write(variants, name, major)[:2]


def with_build_id(file: bytes) -> bytes:
    """A library whose bodies and constants are in place, with their digest as its build id."""
    span = _write(*_read_note(file)).build_id
    return file[: span.start] + hashlib.sha256(file).digest()[: len(span)] + file[span.stop :]


def _note(variants: Sequence[Variant], name: str | None, major: int | None) -> bytes:
    format = variants[0].entry.format
    if any(variant.entry.format != format for variant in variants):
        raise ValueError("its functions differ in format")
    if major is not None and format < 2:
        raise ValueError("format 1 has no version in its SONAME")
    records = [recorded(each, format) | {"entry": entry_to_json(each.entry)} for each in variants]
    record = {"name": name, **({"major": major} if format >= 2 else {}), "variants": records}
    text = json.dumps(record, separators=(",", ":"), default=asdict).encode()
    return _NOTE.pack(5, len(text), format, _OWNER) + text + bytes(-len(text) % 4)


def _read_note(data: bytes) -> tuple[tuple[Variant, ...], str | None, int | None]:
    if data[:4] != b"\x7fELF":
        raise MalformedLibrary("this is not an ELF file")
    if len(data) < HEADER.size:
        raise MalformedLibrary("the library is truncated")
    start = note_address(HEADER.unpack_from(data)[10]) + _NOTE.size
    if len(data) < start:
        raise MalformedLibrary("the library is truncated")
    _, size, version, owner = _NOTE.unpack_from(data, start - _NOTE.size)
    if owner != _OWNER:
        raise MalformedLibrary("this library has no ctpy note: ctpy did not write it")
    if not 1 <= version <= LATEST:
        raise MalformedLibrary(f"the library has format {version}, which needs another ctpy")
    if start + size > len(data):
        raise MalformedLibrary("the library is truncated")
    record = json.loads(data[start : start + size])
    variants, major = tuple(_variant(item) for item in record["variants"]), record.get("major")
    if not variants or not (record["name"] is None or is_text(record["name"])):
        raise ValueError("it names no function or no library")
    if not (major is None or within(major, 0, 1 << 32)):
        raise ValueError("its version is not a number")
    if sum(variant.size + variant.constants_size for variant in variants) > len(data):
        raise MalformedLibrary("the library is truncated")
    if sum(len(variant.entry.slots) ** 2 for variant in variants) > max(_MOST_PAIRS, len(data)):
        raise ValueError("it has more slots than the file has room to check")
    return variants, record["name"], major


def _variant(record: dict[str, Any]) -> Variant:
    entry = entry_from_json(record["entry"])
    fields: dict[str, Any] = record | {"entry": entry, "codes": tuple(record["codes"])}
    if record.get("convention") is not None:
        fields["convention"] = Convention(**frozen_fields(record["convention"]))
        fields["convention"].check(entry.slots)
    variant = Variant(**fields)
    numbers = (variant.size, variant.constants_size, *variant.codes)
    # A routine inside the library has a dot in its name, so no export can stand for one.
    if not variant.symbol.isidentifier() or not all(within(n, 0, 1 << 30) for n in numbers):
        raise ValueError("a function's name, size or error code is not valid")
    return variant


@functools.lru_cache(1)  # a library is read back as soon as it is written
def _write(variants: tuple[Variant, ...], name: str | None, major: int | None) -> _Written:
    functions: dict[str, list[int]] = {}
    for n, variant in enumerate(variants):
        functions.setdefault(variant.symbol, []).append(n)
    foreign = list(dict.fromkeys(Extern.of(gate) for v in variants for gate in v.entry.gates))
    format = variants[0].entry.format
    shipped = name is not None and format >= 2
    pointers = {each: f"{'extern' if shipped else 'import'}{n}" for n, each in enumerate(foreign)}
    helpers = _helpers(variants, name, pointers)
    libraries = [each.library for each in foreign]
    if shipped and foreign:
        libraries.append(externs.LOADER)
    image = Image(
        [*functions, *helpers],
        [] if shipped else [each.symbol for each in foreign],
        needed=list(dict.fromkeys(libraries)),
        soname=soname(name, major) if name else "",
        note=_note(variants, name, major),
        relocks=shipped,
        format=format,
        shipped=_shipping(pointers) if shipped else None,
    )
    for n, (symbol, emit) in enumerate(helpers.items()):
        image.routine(f"helper{n}", symbol, emit)
    for symbol, members in functions.items():
        _add_function(image, symbol, {n: variants[n] for n in members}, pointers if shipped else {})
    for n, variant in enumerate(variants):
        _add_variant(image, n, variant, variant.symbol if name else variant.entry.name, pointers)

    rooms = [-(-variant.constants_size // 64) * 64 for variant in variants]
    image.lay_out(sum(rooms))
    labels = image.asm.labels
    places = tuple(
        Placed(
            variant.symbol,
            variant.entry,
            labels[f"body{n}"],
            variant.size,
            image.constants_address + sum(rooms[:n]),
            variant.constants_size,
            labels[f"wrapper{n}@exit"],
            tuple(labels[f"gate{n}_{k}"] for k in range(len(variant.entry.gates))),
        )
        for n, variant in enumerate(variants)
    )
    return _Written(bytes(image.finish()), places, image.build_id, image.end)


def soname(name: str, major: int | None) -> str:
    return f"lib{name}.so" if major is None else f"lib{name}.so.{major}"


def own_symbols(name: str) -> set[str]:
    """Those that an export defines or uses, whatever its functions."""
    used = (*process.imports(LATEST), *forks.IMPORTS, *externs.IMPORTS, process.STATE_SYMBOL)
    return {*used, *_helpers((), name, {})}


def _helpers(
    variants: Sequence[Variant], name: str | None, pointers: Mapping[Extern, str]
) -> dict[str, Emitter]:
    """What a library exports besides its functions."""
    if name is not None:
        return {f"{name}_protected_{verb}": emit for verb, emit in allocator.EXPORTED.items()}
    if [(variant.symbol, variant.convention) for variant in variants] != [(JIT_ENTRY, None)]:
        raise ValueError("a library without a name has one body")
    entry = variants[0].entry
    helpers: dict[str, Emitter] = {DETAILED_ENTRY: functools.partial(_emit_detailed, entry=entry)}
    for n, gate in enumerate(entry.gates):
        pointer = pointers[Extern.of(gate)]
        helpers[gate_pointer(n)] = functools.partial(_emit_gate_pointer, pointer=pointer)
    return helpers


def _shipping(pointers: Mapping[Extern, str]) -> Shipping:
    if not pointers:
        return Shipping()
    bind = functools.partial(externs.emit_bind, externs=list(pointers))
    return Shipping([bind], externs.IMPORTS, externs.texts(list(pointers)), [*pointers.values()])


def _add_function(
    image: Image, symbol: str, variants: Mapping[int, Variant], nullable: Mapping[Extern, str]
) -> None:
    number, first = next(iter(variants.items()))
    if any(variant.convention != first.convention for variant in variants.values()):
        raise ValueError("a function's variants differ in their convention")
    choices = {f"wrapper{n}": variant.entry for n, variant in variants.items()}
    called = {Extern.of(gate) for entry in choices.values() for gate in entry.gates}
    required = [pointer for extern, pointer in nullable.items() if extern in called]
    dispatch = functools.partial(_emit_dispatch, to=choices, required=required)
    label = f"call{number}"
    if first.convention is None:
        image.routine(label, symbol, dispatch)
        return
    adapt = functools.partial(
        emit_adapter, slots=first.entry.slots, convention=first.convention, usual=label
    )
    image.routine(f"adapter{number}", symbol, adapt)
    image.routine(label, f"{symbol}.dispatch", dispatch)


def _add_variant(
    image: Image, n: int, variant: Variant, name: str, pointers: Mapping[Extern, str]
) -> None:
    entry, title = variant.entry, f"{name}.{level(variant.entry)}"
    in_place = variant.convention.in_place if variant.convention else None
    wrap = functools.partial(
        emit_wrapper, entry=entry, codes=variant.codes, body=f"body{n}", in_place=in_place
    )
    image.routine(f"wrapper{n}", f"{title}.wrapper", wrap, align=64)
    for k, gate in enumerate(entry.gates):
        pointer = pointers[Extern.of(gate)]
        enter = functools.partial(emit_gate, entry=entry, gate=gate, pointer=pointer)
        image.routine(f"gate{n}_{k}", f"{title}.{gate.symbol}", enter)
    room = functools.partial(Assembler.raw, code=bytes(variant.size) + b"\xcc")
    image.routine(f"body{n}", title, room, align=64)


def level(entry: Entry) -> str:
    """The name of the target that an entry was built for."""
    features = entry.features
    return "avx512" if "avx512f" in features else "avx2" if "avx2" in features else "baseline"


def _emit_dispatch(asm: Assembler, to: Mapping[str, Entry], required: Sequence[str]) -> None:
    clear = "; ".join(f"xor {register}, {register}" for register in ARGUMENT_REGISTERS)
    for pointer in required:
        asm(f"""
            cmp qword [rip+{pointer}], 0; je .unbound
            cold; .unbound:; {clear}; mov eax, {Status.SYSTEM.value}; ret
        """)
    asm(f"""
        xor r10d, r10d
      @detailed:
        mov rax, [rip+state]; mov eax, [rax+{process.FEATURES}]; not eax
    """)
    for wrapper, entry in to.items():
        asm(f"test eax, {required_bits(entry)}; je {wrapper}")
    asm(f"{clear}; mov eax, {Status.CPU.value}; ret")


def _emit_detailed(asm: Assembler, entry: Entry) -> None:
    words = c_words(entry.slots)
    past = words - len(ARGUMENT_REGISTERS)
    asm(f"mov r10, {ARGUMENT_REGISTERS[words] if past < 0 else f'[rsp+{8 + 8 * past}]'}")
    asm("jmp call0@detailed")


def _emit_gate_pointer(asm: Assembler, pointer: str) -> None:
    asm(f"lea rax, [rip+{pointer}]; ret")
