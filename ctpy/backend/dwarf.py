"""Read the DWARF 4 line table that LLVM writes for one function."""

from __future__ import annotations

import io
import os
import struct

_HEADER = struct.Struct("<IHIBBBbBB")
_EXTENDED, _COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE = range(5)
_ADD_CONSTANT, _ADD_FIXED = 8, 9


class _Stream(io.BytesIO):
    def number(self, *, signed: bool = False) -> int:
        value = shift = 0
        while True:
            [byte] = self.read(1)
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value - (1 << shift) if signed and byte & 64 else value

    def text(self) -> str:
        return os.fsdecode(b"".join(iter(lambda: self.read(1).strip(b"\0"), b"")))


def read_line_table(table: bytes) -> list[tuple[int, str, int]]:
    """Rows of code offset, file and line. Line 0 is code that comes from no line."""
    length, version, _, _, _, _, line_base, line_range, first_special = _HEADER.unpack_from(table)
    if version != 4:
        raise ValueError(f"the line table is DWARF {version}, not 4")
    stream = _Stream(table[_HEADER.size : 4 + length])
    operands = stream.read(first_special - 1)
    folders = ["", *iter(stream.text, "")]
    files = [""]
    for name in iter(stream.text, ""):
        folder, _, _ = stream.number(), stream.number(), stream.number()
        files.append(os.path.join(folders[folder], name))

    rows = []
    address, file, line = 0, 1, 1
    for [opcode] in iter(lambda: stream.read(1), b""):
        if opcode >= first_special:
            step, change = divmod(opcode - first_special, line_range)
            address, line = address + step, line + line_base + change
            rows.append((address, files[file], line))
        elif opcode == _EXTENDED:  # the start, which is offset 0; the end; or a discriminator
            stream.read(stream.number())
        elif opcode == _COPY:
            rows.append((address, files[file], line))
        elif opcode == _ADVANCE_ADDRESS:
            address += stream.number()
        elif opcode == _ADVANCE_LINE:
            line += stream.number(signed=True)
        elif opcode == _SET_FILE:
            file = stream.number()
        elif opcode == _ADD_CONSTANT:
            address += (255 - first_special) // line_range
        elif opcode == _ADD_FIXED:
            address += int.from_bytes(stream.read(2), "little")
        else:
            for _ in range(operands[opcode - 1]):
                stream.number()
    return rows
