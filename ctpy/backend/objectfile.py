"""Read LLVM's object file.

It holds one function, `body`, and constants. The prologue is replaced by no-ops, so that `rbp`
stays where the wrapper put it, and offsets in the code stay as LLVM's line table has them. Any
other use of `rsp`, and any symbol or relocation that the linker lacks, is refused.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

import iced_x86 as iced

from ctpy.abi.entry import EXIT_SYMBOL, GATE_SYMBOL
from ctpy.abi.image import HEADER, RELOCATION, SECTION, SYMBOL
from ctpy.backend.dwarf import read_line_table
from ctpy.errors import VerificationError

# What a relocation refers to, besides the undefined symbols.
CODE, CONSTANTS = ".text", ".rodata"

_SYMBOL_TABLE, _RELOCATIONS, _NO_BITS = 2, 4, 8
_PC32, _PLT32 = 2, 4
# `push rbp; mov rbp, rsp`, and any `push`. In fenced code an `lfence` comes before each store.
_SET_FRAME = re.compile(rb"(\x0f\xae\xe8)?\x55\x48\x89\xe5")
_PUSH = re.compile(rb"(\x0f\xae\xe8)?\x41?[\x50-\x57]")
_NOPS = [
    bytes.fromhex(code)
    for code in "90 6690 0f1f00 0f1f4000 0f1f440000 660f1f440000 0f1f8000000000".split()
]


class Relocation(NamedTuple):
    """The 32 bits at `offset` in the code are `symbol + addend`, less their own address."""

    offset: int
    symbol: str
    addend: int


@dataclass(frozen=True)
class Body:
    code: bytes
    constants: bytes
    relocations: tuple[Relocation, ...]
    spills: int  # bytes that the code uses below rbp


class _Section(NamedTuple):
    name: str
    kind: int
    data: bytes
    link: int
    info: int
    align: int


class _Symbol(NamedTuple):
    name: str
    section: int
    value: int


def read_body(obj: bytes) -> Body:
    sections = _sections(obj)
    symbols = _symbols(sections)
    text = next(symbol.section for symbol in symbols if symbol.name == "body")
    if any(symbol.name == "body" and symbol.value for symbol in symbols):
        raise _fault("a second function")
    constants = bytearray()
    bases = {text: (CODE, 0)}
    for index, section in enumerate(sections):
        if section.name.startswith(CONSTANTS):
            if section.align > 64:
                raise _fault("a constant aligned to more than 64 bytes")
            constants += bytes(-len(constants) % max(section.align, 1))
            bases[index] = (CONSTANTS, len(constants))
            constants += section.data

    relocations = []
    for section in sections:
        if section.kind != _RELOCATIONS or section.info not in bases:
            continue
        for offset, info, addend in RELOCATION.iter_unpack(section.data):
            symbol = symbols[info >> 32]
            if section.info != text or info & 0xFFFFFFFF not in (_PC32, _PLT32):
                raise _fault(f"an absolute address of `{symbol.name}`, or an address in a constant")
            if symbol.section in bases:
                name, base = bases[symbol.section]
                relocations.append(Relocation(offset, name, base + symbol.value + addend))
            elif re.fullmatch(f"{EXIT_SYMBOL}|{GATE_SYMBOL.format('[0-9]+')}", symbol.name):
                relocations.append(Relocation(offset, symbol.name, addend))
            else:
                raise _fault(f"a reference to `{symbol.name or sections[symbol.section].name}`")
    code, spills = _without_prologue(sections[text].data)
    return Body(code, bytes(constants), tuple(relocations), spills)


def read_lines(obj: bytes) -> list[tuple[int, str, int]]:
    """The offset in the code at which each run of a source line starts, its file and its line."""
    tables = [section.data for section in _sections(obj) if section.name == ".debug_line"]
    return read_line_table(tables[0]) if tables else []


def _without_prologue(code: bytes) -> tuple[bytes, int]:
    if not (start := _SET_FRAME.match(code)):
        raise _fault("a function that does not start by setting its frame pointer")
    end, spills = start.end(), 0
    while pushed := _PUSH.match(code, end):
        end, spills = pushed.end(), spills + 8
    for head, size in ((b"\x48\x83\xec", 1), (b"\x48\x81\xec", 4), (b"\x48\x83\xc4", 1)):
        if code.startswith(head, end):  # sub rsp, n; or add rsp, -128
            spills += abs(int.from_bytes(code[end + 3 : end + 3 + size], "little", signed=True))
            end += 3 + size
            break
    whole, rest = divmod(end, len(_NOPS))
    code = _NOPS[-1] * whole + (_NOPS[rest - 1] if rest else b"") + code[end:]

    stack = {iced.Register.RSP, iced.Register.ESP, iced.Register.SP, iced.Register.SPL}
    for instruction in iced.Decoder(64, code):
        moves = instruction.is_stack_instruction and not instruction.is_call_near
        named = (instruction.memory_base, instruction.op0_register, instruction.op1_register)
        if moves or not stack.isdisjoint(named):
            raise _fault(f"a use of the stack, `{instruction}`")
    return code, spills


def _sections(obj: bytes) -> list[_Section]:
    header = HEADER.unpack_from(obj)
    table, count, names = header[6], header[12], header[13]
    rows = list(SECTION.iter_unpack(obj[table : table + count * SECTION.size]))
    return [
        _Section(
            _string(obj, rows[names][4] + name),
            kind,
            b"" if kind == _NO_BITS else obj[offset : offset + size],
            link,
            info,
            align,
        )
        for name, kind, _, _, offset, size, link, info, align, _ in rows
    ]


def _symbols(sections: list[_Section]) -> list[_Symbol]:
    table = next(section for section in sections if section.kind == _SYMBOL_TABLE)
    return [
        _Symbol(_string(sections[table.link].data, name), section, value)
        for name, _, _, section, value, _ in SYMBOL.iter_unpack(table.data)
    ]


def _string(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode(errors="replace")


def _fault(what: str) -> VerificationError:
    return VerificationError(
        f"LLVM produced {what}, which a ctpy function may not have",
        fix="This is a fault in ctpy. Please report it, with the function.",
    )
