"""Write an ELF shared object around finished code.

    headers, note, symbols (r) | code (rx) | hole | constants (r) | dynamic, pointers, data (rw)

An address is its offset in the file. The loader leaves the hole inaccessible, and its only
relocations fill the table of pointers, so code is never writable.

A library that is `shipped` has what a distribution asks for besides: a build id, unwind tables,
pointers that are read-only once it is loaded, and marks for CET. Its hole is a segment, so that
`strip` moves nothing.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ctpy.abi import forks, mxcsr, process
from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import GUARD
from ctpy.abi.formats import LATEST
from ctpy.abi.process import PAGE

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QQq")
_SEGMENT = struct.Struct("<IIQQQQQQ")

_BUILD_ID_BYTES = 20
_BUILD_ID = struct.pack("<III4s", 4, _BUILD_ID_BYTES, 3, b"GNU") + bytes(_BUILD_ID_BYTES)
# GNU_PROPERTY_X86_FEATURE_1_AND: indirect branch tracking, and the shadow stack.
_PROPERTIES = struct.pack("<III4sIII4x", 4, 16, 5, b"GNU", 0xC0000002, 4, 3)

_LOCAL_FUNCTION, _FUNCTION, _IMPORT, _WEAK_IMPORT, _UNIQUE_OBJECT = 0x02, 0x12, 0x10, 0x20, 0xA1
_NEEDED, _INIT, _FINI, _SONAME = 1, 12, 13, 14
_BIND_NOW = [(30, 8), (0x6FFFFFFB, 1)]
_LOAD, _DYNAMIC, _NOTE = 1, 2, 4
_UNWIND, _STACK, _RELRO, _PROPERTY = range(0x6474E550, 0x6474E554)

_SECTIONS = (
    "", ".note.ctpy", ".hash", ".dynsym", ".dynstr", ".rela.dyn", ".text", ".rodata", ".dynamic",
    ".data", ".symtab", ".strtab", ".shstrtab",
)  # fmt: skip
_SHIPPED_SECTIONS = (
    "", ".note.ctpy", ".note.gnu.build-id", ".note.gnu.property", ".hash", ".dynsym", ".dynstr",
    ".rela.dyn", ".text", ".guard", ".rodata", ".eh_frame_hdr", ".eh_frame", ".dynamic", ".got",
    ".data", ".symtab", ".strtab", ".shstrtab",
)  # fmt: skip

Emitter = Callable[[Assembler], object]


def note_address(segments: int) -> int:
    """In every format, ctpy's note follows the program headers."""
    return HEADER.size + segments * _SEGMENT.size


class Shipping(NamedTuple):
    """What `init` does for a shipped library besides setting up the state, and what that uses."""

    on_load: Sequence[Emitter] = ()
    imports: Sequence[str] = ()  # each at `[rip+name]`, which is null if it is missing
    texts: Mapping[str, str] = {}  # C strings, by label
    cells: Sequence[str] = ()  # labels of null pointers between `relro` and `relro_end`


class _Strings(bytearray):
    def add(self, text: str) -> int:
        if not self:
            self.append(0)
        self.extend(os.fsencode(text) + b"\0")
        return len(self) - len(os.fsencode(text)) - 1


class _Routine(NamedTuple):
    name: str
    address: int


class _Section(NamedTuple):
    address: int
    contents: bytes
    kind: int
    flags: int
    link: int = 0
    info: int = 0
    align: int = 8
    entry_size: int = 0

    @property
    def end(self) -> int:
        return self.address + len(self.contents)


class Image:
    """A library in the making: assemble into `asm`, then `lay_out`, then `finish`.

    Code reaches import N as `[rip+importN]`. With `stateful` it also has what `process` describes,
    and with `relocks` what `forks` does, which one library that stays loaded can do for all.
    """

    def __init__(
        self,
        exports: Sequence[str],
        imports: Sequence[str] = (),
        *,
        needed: Sequence[str] = (),
        soname: str = "",
        note: bytes = b"",
        stateful: bool = True,
        relocks: bool = True,
        format: int = LATEST,
        shipped: Shipping | None = None,
    ) -> None:
        self._exports, self._note, self._shipped = exports, note, shipped is not None
        extra = shipped or Shipping()
        relocks = relocks and stateful
        self._routines: list[_Routine] = []
        self._pointers = [(f"import{n}", name, _IMPORT) for n, name in enumerate(imports)]
        if stateful:
            for_forks = forks.IMPORTS if relocks else ()
            weak = [*process.imports(format), *for_forks, *extra.imports]
            self._pointers += [(name, name, _WEAK_IMPORT) for name in weak]
            self._pointers.append(("state", process.STATE_SYMBOL, _UNIQUE_OBJECT))
        self._cells = [*(label for label, *_ in self._pointers), *extra.cells]
        self._strings = _Strings(b"\0")
        self._names = [*(name for _, name, _ in self._pointers), *exports]
        self._name_offsets = [self._strings.add(name) for name in self._names]
        self._tags = [(_NEEDED, self._strings.add(library)) for library in needed]
        if soname:
            self._tags.append((_SONAME, self._strings.add(soname)))
        self._texts = {label: self._strings.add(text) for label, text in extra.texts.items()}

        self._note_address = note_address(12 if self._shipped else 7)
        notes_end = self._note_address + len(note)
        self.build_id = range(0)
        if self._shipped:
            notes_end += len(_BUILD_ID)
            self.build_id = range(notes_end - _BUILD_ID_BYTES, notes_end)
            self._properties = _aligned(notes_end, 8)
            notes_end = self._properties + len(_PROPERTIES)
        self._hash = _aligned(notes_end, 8)
        self._symbols = _aligned(self._hash + len(_hash_table(self._names)), 8)
        self._dynstr = self._symbols + SYMBOL.size * (len(self._names) + 1)
        self._relocations = _aligned(self._dynstr + len(self._strings), 8)
        self._tables_end = self._relocations + RELOCATION.size * len(self._pointers)
        self.asm = Assembler(_aligned(self._tables_end, PAGE))
        if self._shipped:
            from ctpy.abi.unwind import Unwinding  # which a warm start does not need

            self.asm = self._unwinding = Unwinding(self.asm.origin)
        self._ends: dict[int, int] = {}
        self.constants_address = self._table = 0
        if stateful:
            self._add_start_up(format, relocks, extra.on_load)

    def _add_start_up(self, format: int, relocks: bool, on_load: Sequence[Emitter]) -> None:
        def init(asm: Assembler) -> None:
            process.emit_init_start(asm, format)
            if format >= 2:
                mxcsr.emit_detect(asm)
            if relocks:
                forks.emit_register(asm)
            for emit in on_load:
                emit(asm)
            process.emit_init_end(asm)

        self.routine("init", "ctpy.init", init, indirect=True)
        if relocks:
            self.routine("fini", "ctpy.fini", forks.emit_unregister, indirect=True)
            self.routine("forked", "ctpy.forked", forks.emit_handler, indirect=True)

    def routine(
        self, label: str, name: str, emit: Emitter, align: int = 16, indirect: bool = False
    ) -> int:
        """Add code under a symbol that debuggers show, and give its address.

        It is called through a pointer if it is exported, or `indirect`.
        """
        self.asm.begin(label, align)
        address = self.asm.address
        if self._shipped and (indirect or name in self._exports):
            self.asm("endbr64")
        emit(self.asm)
        self.asm.end()
        self._routines.append(_Routine(name, address))
        self._ends[address] = self.asm.address
        return address

    def lay_out(self, constants: int = 0) -> None:
        """Place this many bytes of constants, and the data, after the code."""
        self.constants_address = _aligned(self.asm.address, PAGE) + GUARD
        self._constants_size = constants + 1  # a segment cannot be empty
        end = self.constants_address + self._constants_size
        self._unwind = _aligned(end, 4)
        self._unwind_tables = (b"", b"")
        if self._shipped:
            self._unwind_tables = self._unwinding.tables(self._unwind, self._ends)
            end = self._unwind + sum(map(len, self._unwind_tables))
        self._dynamic = _aligned(end, PAGE)
        labels = self.asm.labels
        self._tags += [
            (4, self._hash),
            (5, self._dynstr),
            (6, self._symbols),
            (10, len(self._strings)),
            (11, SYMBOL.size),
            (7, self._relocations),
            (8, RELOCATION.size * len(self._pointers)),
            (9, RELOCATION.size),
            *((tag, labels[at]) for tag, at in ((_INIT, "init"), (_FINI, "fini")) if at in labels),
            *(_BIND_NOW if self._shipped else ()),
            (0, 0),
        ]
        self._table = self._dynamic + 16 * len(self._tags)
        self._refuse = _aligned(self._table + 8 * len(self._cells), PAGE if self._shipped else 8)
        self._state = _aligned(self._refuse + 8, 64)
        self.end = self._state + process.STATE_BYTES

    def finish(self) -> bytearray:
        """The file, with zeroes for the constants and the build id."""
        names = _SHIPPED_SECTIONS if self._shipped else _SECTIONS
        sections = self._loaded_sections(names.index)
        debug_names, section_names = _Strings(b"\0"), _Strings(b"\0")
        text = names.index(".text")
        debug = bytes(SYMBOL.size) + b"".join(
            SYMBOL.pack(debug_names.add(name), _LOCAL_FUNCTION, 0, text, at, self._ends[at] - at)
            for name, at in self._routines
        )
        titles = [section_names.add(name) for name in names[1:]]
        count = len(self._routines) + 1
        last = _Section(self.end, debug, 2, 0, names.index(".strtab"), count, 8, SYMBOL.size)
        sections[".symtab"] = last
        for name, strings in ((".strtab", debug_names), (".shstrtab", section_names)):
            last = sections[name] = _Section(last.end, bytes(strings), 3, 0, align=1)

        table = _aligned(last.end, 8)
        file = bytearray(table + SECTION.size)
        for title, name in zip(titles, names[1:], strict=True):
            at, contents, kind, flags, *rest = sections[name]
            file[at : at + len(contents)] = contents
            file += SECTION.pack(title, kind, flags, at if flags else 0, at, len(contents), *rest)
        segments = self._segments(sections)
        sizes = (HEADER.size, _SEGMENT.size, len(segments), SECTION.size, len(names))
        identity = b"\x7fELF\x02\x01\x01\x03"
        header = HEADER.pack(identity, 3, 62, 1, 0, HEADER.size, table, 0, *sizes, len(names) - 1)
        file[: self._note_address] = header + b"".join(segments)
        return file

    def _loaded_sections(self, index: Callable[[str], int]) -> dict[str, _Section]:
        cells = {label: self._table + 8 * n for n, label in enumerate(self._cells)}
        texts = {label: self._dynstr + offset for label, offset in self._texts.items()}
        data = {"refuse": self._refuse, "relro": self._dynamic, "relro_end": self._refuse}
        code = self.asm.finish(cells | texts | data)
        places = {name: (at, self._ends[at] - at) for name, at in self._routines}

        symbols, pointers = bytes(SYMBOL.size), len(self._pointers)
        state = (index(".data"), self._state, process.STATE_BYTES)
        for (_, _, kind), offset in zip(self._pointers, self._name_offsets, strict=False):
            symbols += SYMBOL.pack(
                offset, kind, 0, *(state if kind == _UNIQUE_OBJECT else (0,) * 3)
            )
        for name, offset in zip(self._exports, self._name_offsets[pointers:], strict=True):
            symbols += SYMBOL.pack(offset, _FUNCTION, 0, index(".text"), *places[name])
        relocations = b"".join(
            RELOCATION.pack(self._table + 8 * n, (n + 1) << 32 | 6, 0)  # R_X86_64_GLOB_DAT
            for n in range(pointers)
        )
        dynamic = b"".join(struct.pack("<qQ", *tag) for tag in self._tags)
        writable = self._refuse if self._shipped else self._table
        dynsym, dynstr = index(".dynsym"), index(".dynstr")
        sections = {
            ".note.ctpy": _Section(self._note_address, self._note, 7, 2, align=4),
            ".hash": _Section(self._hash, _hash_table(self._names), 5, 2, dynsym, entry_size=4),
            ".dynsym": _Section(self._symbols, symbols, 11, 2, dynstr, 1, 8, SYMBOL.size),
            ".dynstr": _Section(self._dynstr, bytes(self._strings), 3, 2, align=1),
            ".rela.dyn": _Section(
                self._relocations, relocations, 4, 2, dynsym, entry_size=RELOCATION.size
            ),
            ".text": _Section(self.asm.origin, code, 1, 6, align=64),
            ".rodata": _Section(
                self.constants_address, bytes(self._constants_size), 1, 2, align=64
            ),
            ".dynamic": _Section(self._dynamic, dynamic, 6, 3, dynstr, entry_size=16),
            ".data": _Section(writable, bytes(self.end - writable), 1, 3),
        }
        if not self._shipped:
            return sections
        header, frames = self._unwind_tables
        return sections | {
            ".note.gnu.build-id": _Section(sections[".note.ctpy"].end, _BUILD_ID, 7, 2, align=4),
            ".note.gnu.property": _Section(self._properties, _PROPERTIES, 7, 2),
            ".guard": _Section(self.constants_address - GUARD, bytes(GUARD), 1, 2),
            ".eh_frame_hdr": _Section(self._unwind, header, 1, 2, align=4),
            ".eh_frame": _Section(self._unwind + len(header), frames, 1, 2, align=4),
            ".got": _Section(self._table, bytes(self._refuse - self._table), 1, 3),
        }

    def _segments(self, sections: Mapping[str, _Section]) -> list[bytes]:
        def segment(kind: int, permissions: int, align: int, first: str, last: str = "") -> bytes:
            at = sections[first].address
            size = sections[last or first].end - at
            return _SEGMENT.pack(kind, permissions, at, at, at, size, size, align)

        tables = _SEGMENT.pack(_LOAD, 4, 0, 0, 0, self._tables_end, self._tables_end, PAGE)
        code = segment(_LOAD, 5, PAGE, ".text")
        data = segment(_LOAD, 6, PAGE, ".dynamic", ".data")
        dynamic = segment(_DYNAMIC, 6, 8, ".dynamic")
        stack = _SEGMENT.pack(_STACK, 6, 0, 0, 0, 0, 0, 16)  # which is not executable
        if not self._shipped:
            constants, note = segment(_LOAD, 4, PAGE, ".rodata"), segment(_NOTE, 4, 4, ".note.ctpy")
            return [tables, code, constants, data, dynamic, note, stack]
        return [
            tables,
            code,
            segment(_LOAD, 0, PAGE, ".guard"),
            segment(_LOAD, 4, PAGE, ".rodata", ".eh_frame"),
            data,
            dynamic,
            segment(_NOTE, 4, 4, ".note.ctpy", ".note.gnu.build-id"),
            segment(_NOTE, 4, 8, ".note.gnu.property"),
            segment(_PROPERTY, 4, 8, ".note.gnu.property"),
            segment(_UNWIND, 4, 4, ".eh_frame_hdr"),
            stack,
            segment(_RELRO, 4, 1, ".dynamic", ".got"),
        ]


def _aligned(value: int, align: int) -> int:
    return value + -value % align


def _hash_table(names: Sequence[str]) -> bytes:
    buckets, chains = [0] * (len(names) + 1), [0]
    for index, name in enumerate(names, 1):
        value = 0
        for byte in os.fsencode(name):
            value = (value << 4) + byte
            value = (value ^ value >> 24 & 0xF0) & 0x0FFFFFFF
        chains.append(buckets[value % len(buckets)])
        buckets[value % len(buckets)] = index
    words = [len(buckets), len(chains), *buckets, *chains]
    return struct.pack(f"<{len(words)}I", *words)
