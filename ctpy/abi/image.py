"""Write an ELF shared object around finished code.

    headers, symbols, note (r) | code (rx) | hole | constants (r) | dynamic, pointers, data (rw)

An address is its offset in the file. The loader leaves the hole inaccessible, and its only
relocations fill the table of pointers, so code is never writable.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctpy.abi import process
from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import GUARD
from ctpy.abi.process import PAGE

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QQq")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SEGMENTS = 7

NOTE_ADDRESS = HEADER.size + _SEGMENTS * _SEGMENT.size

_LOCAL_FUNCTION, _FUNCTION, _IMPORT, _WEAK_IMPORT, _UNIQUE_OBJECT = 0x02, 0x12, 0x10, 0x20, 0xA1
_SECTIONS = (
    "", ".note.ctpy", ".hash", ".dynsym", ".dynstr", ".rela.dyn", ".text", ".rodata", ".dynamic",
    ".data", ".symtab", ".strtab", ".shstrtab",
)  # fmt: skip


class _Strings(bytearray):
    def add(self, text: str) -> int:
        if not self:
            self.append(0)
        self.extend(os.fsencode(text) + b"\0")
        return len(self) - len(os.fsencode(text)) - 1


class _Routine(NamedTuple):
    name: str
    address: int


class Image:
    """A library in the making: assemble into `asm`, then `lay_out`, then `finish`.

    Code reaches import N as `[rip+importN]`. With `stateful` it also has what `process` describes.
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
    ) -> None:
        self._exports, self._note, self._stateful = exports, note, stateful
        self._routines: list[_Routine] = []
        self._pointers = [(f"import{n}", name, _IMPORT) for n, name in enumerate(imports)]
        if stateful:
            self._pointers += [(name, name, _WEAK_IMPORT) for name in process.IMPORTS]
            self._pointers.append(("state", process.STATE_SYMBOL, _UNIQUE_OBJECT))
        self._strings = _Strings(b"\0")
        self._names = [*(name for _, name, _ in self._pointers), *exports]
        self._name_offsets = [self._strings.add(name) for name in self._names]
        self._tags = [(1, self._strings.add(library)) for library in needed]
        if soname:
            self._tags.append((14, self._strings.add(soname)))

        self._hash = _aligned(NOTE_ADDRESS + len(note), 8)
        self._symbols = _aligned(self._hash + len(_hash_table(self._names)), 8)
        self._dynstr = self._symbols + SYMBOL.size * (len(self._names) + 1)
        self._relocations = _aligned(self._dynstr + len(self._strings), 8)
        self._tables_end = self._relocations + RELOCATION.size * len(self._pointers)
        self.asm = Assembler(_aligned(self._tables_end, PAGE))
        self._ends: dict[int, int] = {}
        self.constants_address = self._table = 0
        if stateful:
            self.routine("init", "ctpy.init", process.emit_init)

    def routine(
        self, label: str, name: str, emit: Callable[[Assembler], object], align: int = 16
    ) -> int:
        """Add code under a symbol that debuggers show, and give its address."""
        self.asm.begin(label, align)
        address = self.asm.address
        emit(self.asm)
        self.asm.end()
        self._routines.append(_Routine(name, address))
        self._ends[address] = self.asm.address
        return address

    def lay_out(self, constants: int = 0) -> None:
        """Place this many bytes of constants, and the data, after the code."""
        self.constants_address = _aligned(self.asm.address, PAGE) + GUARD
        self._constants_size = constants + 1  # a segment cannot be empty
        self._dynamic = _aligned(self.constants_address + self._constants_size, PAGE)
        self._tags += [
            (4, self._hash),
            (5, self._dynstr),
            (6, self._symbols),
            (10, len(self._strings)),
            (11, SYMBOL.size),
            (7, self._relocations),
            (8, RELOCATION.size * len(self._pointers)),
            (9, RELOCATION.size),
            *([(12, self.asm.labels["init"])] if self._stateful else []),
            (0, 0),
        ]
        self._table = self._dynamic + 16 * len(self._tags)
        self._refuse = self._table + 8 * len(self._pointers)
        self._state = _aligned(self._refuse + 8, 64)
        self._end = self._state + process.STATE_BYTES

    def finish(self) -> bytearray:
        """The file, with zeroes for the constants."""
        slots = {label: self._table + 8 * n for n, (label, *_) in enumerate(self._pointers)}
        code = self.asm.finish(slots | {"refuse": self._refuse})
        text, data = _SECTIONS.index(".text"), _SECTIONS.index(".data")
        places = {name: (at, self._ends[at] - at) for name, at in self._routines}

        symbols = bytes(SYMBOL.size)
        for (_, _, kind), offset in zip(self._pointers, self._name_offsets, strict=False):
            place = (data, self._state, process.STATE_BYTES) if kind == _UNIQUE_OBJECT else (0,) * 3
            symbols += SYMBOL.pack(offset, kind, 0, *place)
        for name, offset in zip(self._exports, self._name_offsets[len(slots) :], strict=True):
            symbols += SYMBOL.pack(offset, _FUNCTION, 0, text, *places[name])
        relocations = b"".join(
            RELOCATION.pack(address, n << 32 | 6, 0)  # R_X86_64_GLOB_DAT
            for n, address in enumerate(slots.values(), 1)
        )
        dynamic = b"".join(struct.pack("<qQ", *tag) for tag in self._tags)

        debug_names = _Strings(b"\0")
        debug = bytes(SYMBOL.size) + b"".join(
            SYMBOL.pack(debug_names.add(name), _LOCAL_FUNCTION, 0, text, at, self._ends[at] - at)
            for name, at in self._routines
        )
        section_names = _Strings(b"\0")
        titles = [section_names.add(name) for name in _SECTIONS[1:]]
        end, index = self._end, _SECTIONS.index
        # Address, contents, type, flags, link, info, alignment and the size of an entry.
        sections = [
            (NOTE_ADDRESS, self._note, 7, 2, 0, 0, 4, 0),
            (self._hash, _hash_table(self._names), 5, 2, index(".dynsym"), 0, 8, 4),
            (self._symbols, symbols, 11, 2, index(".dynstr"), 1, 8, SYMBOL.size),
            (self._dynstr, bytes(self._strings), 3, 2, 0, 0, 1, 0),
            (self._relocations, relocations, 4, 2, index(".dynsym"), 0, 8, RELOCATION.size),
            (self.asm.origin, code, 1, 6, 0, 0, 64, 0),
            (self.constants_address, bytes(self._constants_size), 1, 2, 0, 0, 64, 0),
            (self._dynamic, dynamic, 6, 3, index(".dynstr"), 0, 8, 16),
            (self._table, bytes(end - self._table), 1, 3, 0, 0, 8, 0),
            (end, debug, 2, 0, index(".strtab"), len(self._routines) + 1, 8, SYMBOL.size),
            (end + len(debug), bytes(debug_names), 3, 0, 0, 0, 1, 0),
            (end + len(debug) + len(debug_names), bytes(section_names), 3, 0, 0, 0, 1, 0),
        ]
        table = _aligned(sections[-1][0] + len(section_names), 8)
        file = bytearray(table + SECTION.size)
        for title, (at, contents, kind, flags, *rest) in zip(titles, sections, strict=True):
            file[at : at + len(contents)] = contents
            file += SECTION.pack(title, kind, flags, at if flags else 0, at, len(contents), *rest)
        file[:NOTE_ADDRESS] = self._headers(len(code), len(dynamic), table)
        return file

    def _headers(self, code: int, dynamic: int, table: int) -> bytes:
        segments = [  # type, permissions, address, size, alignment
            (1, 4, 0, self._tables_end, PAGE),
            (1, 5, self.asm.origin, code, PAGE),
            (1, 4, self.constants_address, self._constants_size, PAGE),
            (1, 6, self._dynamic, self._end - self._dynamic, PAGE),
            (2, 6, self._dynamic, dynamic, 8),
            (4, 4, NOTE_ADDRESS, len(self._note), 4),
            (0x6474E551, 6, 0, 0, 16),  # the stack is not executable
        ]
        identity = b"\x7fELF\x02\x01\x01\x03"
        sizes = (HEADER.size, _SEGMENT.size, _SEGMENTS, SECTION.size, len(_SECTIONS))
        header = HEADER.pack(
            identity, 3, 62, 1, 0, HEADER.size, table, 0, *sizes, len(_SECTIONS) - 1
        )
        return header + b"".join(
            _SEGMENT.pack(kind, permissions, at, at, at, size, size, align)
            for kind, permissions, at, size, align in segments
        )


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
