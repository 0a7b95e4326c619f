"""A small x86-64 assembler for the code around compiled bodies.

It takes Intel syntax, with `;` or a new line between instructions and `#` before a comment. Each
instruction has one encoding and every jump is 32 bits wide, so the same text gives the same bytes
for ever: exported libraries are checked by assembling their wrappers again.

A label `.name` is local to one piece of text, `@name` to one routine, and any other is global.
What follows `cold` in a piece of text is moved to the end of the routine.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

_LEGACY = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
_CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
# The REX prefix, and its bits: a 64-bit operand, and r8 to r15 in each of ModRM's two fields.
_REX, _REX_W, _REX_R, _REX_B = 0x40, 8, 4, 1
_ARITHMETIC = "add or adc sbb and sub xor cmp".split()
_UNARY = {"not": 2, "neg": 3, "mul": 4, "div": 6, "idiv": 7}
_SHIFTS = {"rol": 0, "shl": 4, "shr": 5, "sar": 7}
_WIDTHS = {"byte": 1, "word": 2, "dword": 4, "qword": 8}
_BARE = {
    "ret": "c3",
    "cqo": "4899",
    "cpuid": "0fa2",
    "emms": "0f77",
    "rdtsc": "0f31",
    "syscall": "0f05",
    "xgetbv": "0f01d0",
    "rdpkru": "0f01ee",
    "wrpkru": "0f01ef",
    "ud2": "0f0b",
    "endbr64": "f30f1efa",
    "lfence": "0faee8",
    "vzeroupper": "c5f877",
    "rep movsb": "f3a4",
    "rep stosb": "f3aa",
    "repne scasd": "f2af",
    "vmovups [rdi], ymm0": "c5fc1107",
    "vmovups [rdi+32], ymm0": "c5fc114720",
    "vmovups [rdi+64], ymm0": "c5fc114740",
    "vmovups [rdi+96], ymm0": "c5fc114760",
    "vmovups [rdi], zmm0": "62f17c481107",
    "vmovups [rdi+64], zmm0": "62f17c48114701",
}


class _Register(NamedTuple):
    number: int
    width: int  # 0 for a vector or mask register


class _Memory(NamedTuple):
    width: int
    base: int | None  # None is rip
    displacement: int
    label: str
    segment: bytes


_Operand = _Register | _Memory | int | str
_REGISTERS = {
    name: _Register(number, width)
    for number in range(16)
    for width, name in zip(
        (8, 4, 2, 1),
        (
            [f"r{number}{suffix}" for suffix in ("", "d", "w", "b")]
            if number > 7
            else [
                "r" + _LEGACY[number],
                "e" + _LEGACY[number],
                _LEGACY[number],
                _LEGACY[number].rstrip("x") + "l",
            ]
        ),
        strict=True,
    )
} | {f"{kind}{number}": _Register(number, 0) for kind in ("xmm", "mm", "k") for number in range(32)}


class Assembler:
    """Collects routines at `origin`, and resolves their labels in `finish`."""

    def __init__(self, origin: int = 0) -> None:
        self.origin = origin
        self.labels: dict[str, int] = {}
        self._code = bytearray()
        self._references: list[tuple[int, int, str]] = []  # field, end of instruction, label
        self._cold: list[tuple[str, int]] = []
        self._pieces = 0
        self._routine = ""

    @property
    def address(self) -> int:
        return self.origin + len(self._code)

    def __call__(self, text: str) -> None:
        self._pieces += 1
        emit_now = True
        for line in text.splitlines():
            for part in line.partition("#")[0].split(";"):
                statement = part.strip()
                if statement == "cold":
                    emit_now = False
                elif statement and emit_now:
                    self._emit(statement, self._pieces)
                elif statement:
                    self._cold.append((statement, self._pieces))

    def begin(self, routine: str, align: int = 16) -> None:
        """Start a routine, whose name is a global label."""
        self.end()
        self._code += b"\xcc" * (-self.address % align)
        self._routine = routine
        self.labels[routine] = self.address

    def end(self) -> None:
        """Emit the routine's cold code."""
        for statement, piece in self._cold:
            self._emit(statement, piece)
        self._cold.clear()

    def raw(self, code: bytes) -> None:
        self._code += code

    def finish(self, outside: Mapping[str, int]) -> bytes:
        self.end()
        labels = {**outside, **self.labels}
        for field, end, label in self._references:
            addend = int.from_bytes(self._code[field : field + 4], "little", signed=True)
            self._code[field : field + 4] = _signed(labels[label] + addend - self.origin - end, 4)
        return bytes(self._code)

    def _emit(self, statement: str, piece: int) -> None:
        if statement.endswith(":"):
            label = self._qualified(statement[:-1], piece)
            if label in self.labels:
                raise ValueError(f"the label {label} is defined twice")
            self.labels[label] = self.address
            return
        code, label, tail = _encode(statement)
        self._code += code
        if label:
            end = len(self._code)
            self._references.append((end - tail - 4, end, self._qualified(label, piece)))

    def _qualified(self, label: str, piece: int) -> str:
        return {".": str(piece), "@": self._routine}.get(label[0], "") + label


@functools.lru_cache(4096)
def _encode(statement: str) -> tuple[bytes, str, int]:
    """The bytes, the label that they refer to, and how many bytes follow the reference."""
    if statement in _BARE:
        return bytes.fromhex(_BARE[statement]), "", 0
    name, _, rest = statement.partition(" ")
    if name == "lock":
        code, label, tail = _encode(rest)
        return b"\xf0" + code, label, tail
    match name, *(_operand(text.strip()) for text in rest.split(",")):
        case "jmp" | "call", str(label):
            return (b"\xe9" if name == "jmp" else b"\xe8") + bytes(4), label, 0
        case _, str(label) if name[0] == "j":
            return bytes([0x0F, 0x80 + _CONDITIONS.index(name[1:])]) + bytes(4), label, 0
        case "call", (_Register() | _Memory()) as target:
            return _form(b"\xff", 2, target, 4)
        case "push" | "pop", _Register(number, 8):
            opcode = (0x50 if name == "push" else 0x58) + number % 8
            prefix = bytes([_REX | _REX_B]) if number > 7 else b""
            return prefix + bytes([opcode]), "", 0
        case "mov", _Register(number, 8), int(value) if not -(1 << 31) <= value < 1 << 31:
            head = bytes([0x48 + number // 8, 0xB8 + number % 8])
            return head + (value % (1 << 64)).to_bytes(8, "little"), "", 0
        case "pxor", _Register(a), _Register(b) as other if a == b:
            return _form(b"\x0f\xef", a, other, 4, prefix=b"\x66" if rest.startswith("x") else b"")
        case "vpxord", _Register(a), _Register(b), _Register(c) if a == b == c >= 16:
            head = bytes([0x62, 0xA1 if a < 24 else 0x01, (~a & 15) << 3 | 5, 0, 0xEF])
            return head + bytes([0xC0 + a % 8 * 9]), "", 0
        case "kxorw", _Register(a), _Register(b), _Register(c) if a == b == c:
            return bytes([0xC5, 0x84 | (~a & 15) << 3, 0x47, 0xC0 + a * 9]), "", 0
        case "movq", _Register(vector, 0), _Register(_, 8) as other:
            return _form(b"\x0f\x6e", vector, other, 8, prefix=b"\x66")
        case "movq", _Register(_, 8) as other, _Register(vector, 0):
            return _form(b"\x0f\x7e", vector, other, 8, prefix=b"\x66")
        case "ldmxcsr" | "stmxcsr", _Memory() as memory:
            return _form(b"\x0f\xae", 2 if name == "ldmxcsr" else 3, memory, 4)
        case "movups", _Memory() as memory, _Register(vector, 0):
            return _form(b"\x0f\x11", vector, memory, 4)
        case _, (_Register() | _Memory()) as place if name in _UNARY:
            return _form(b"\xf7", _UNARY[name], place, place.width)
        case _, (_Register() | _Memory()) as place, int(value):
            return _immediate(name, place, value)
        case _, (_Register() | _Memory()) as first, (_Register() | _Memory()) as second:
            return _binary(name, first, second)
    raise ValueError(f"cannot assemble `{statement}`")


def _immediate(name: str, place: _Register | _Memory, value: int) -> tuple[bytes, str, int]:
    width = place.width
    if name in _SHIFTS:
        return _form(b"\xc1", _SHIFTS[name], place, width, bytes([value]))
    if width == 4 and value >= 1 << 31:
        value -= 1 << 32
    if name in _ARITHMETIC and width > 1 and -128 <= value < 128:
        return _form(b"\x83", _ARITHMETIC.index(name), place, width, _signed(value, 1))
    special = {"mov": (0xC6, 0), "test": (0xF6, 0)}
    opcode, extension = special.get(name) or (0x80, _ARITHMETIC.index(name))
    if width > 1:
        opcode += 1  # the next opcode after a byte's is that of the wider forms
    return _form(bytes([opcode]), extension, place, width, _signed(value, min(width, 4)))


def _binary(
    name: str, first: _Register | _Memory, second: _Register | _Memory
) -> tuple[bytes, str, int]:
    loads = {"lea": b"\x8d", "imul": b"\x0f\xaf", "movsxd": b"\x63"}
    if name in ("movzx", "movsx"):
        loads[name] = bytes([0x0F, (0xB5 if name == "movzx" else 0xBD) + second.width])
    elif name.startswith("cmov"):
        loads[name] = bytes([0x0F, 0x40 + _CONDITIONS.index(name[4:])])
    elif name == "mov" or name in _ARITHMETIC:
        opcode = 0x89 if name == "mov" else 8 * _ARITHMETIC.index(name) + 1
        if isinstance(second, _Register):
            return _form(bytes([opcode]), second.number, first, second.width)
        loads[name] = bytes([opcode + 2])
    elif name == "shl" and second == _REGISTERS["cl"]:
        return _form(b"\xd3", 4, first, first.width)
    elif isinstance(second, _Register) and name in ("test", "xchg", "cmpxchg"):
        stores = {"test": b"\x85", "xchg": b"\x87", "cmpxchg": b"\x0f\xb1"}
        return _form(stores[name], second.number, first, second.width)
    if name not in loads or not isinstance(first, _Register):
        raise ValueError(f"cannot assemble this form of `{name}`")
    return _form(loads[name], first.number, second, first.width)


def _form(
    opcode: bytes,
    register: int,
    place: _Register | _Memory,
    width: int,
    immediate: bytes = b"",
    prefix: bytes = b"",
) -> tuple[bytes, str, int]:
    """An instruction with a ModRM byte."""
    if width not in (1, 4, 8) and not (width == 2 and immediate):
        raise ValueError("an operand's width is missing or not supported")
    rex = 0
    if width == 8:
        rex |= _REX_W
    if register > 7:
        rex |= _REX_R
    field, label = register % 8 << 3, ""
    if isinstance(place, _Register):
        if place.number > 7:
            rex |= _REX_B
        if place.width == 1 and place.number > 3:
            rex |= _REX  # without one, these numbers mean ah, ch, dh and bh
        operand = bytes([0xC0 | field | place.number % 8])
    elif place.base is None:
        operand, label = bytes([field | 5]) + _signed(place.displacement, 4), place.label
    else:
        if place.base > 7:
            rex |= _REX_B
        prefix = place.segment + prefix
        short = -128 <= place.displacement < 128
        operand = bytes([(0x40 if short else 0x80) | field | place.base % 8])
        if place.base % 8 == 4:
            operand += b"\x24"  # rsp and r12 need a SIB byte
        operand += _signed(place.displacement, 1 if short else 4)
    if width == 2:
        prefix += b"\x66"
    if rex:
        prefix += bytes([_REX | rex])
    return prefix + opcode + operand + immediate, label, len(immediate)


def _operand(text: str) -> _Operand:
    if text in _REGISTERS:
        return _REGISTERS[text]
    if not text.endswith("]"):
        return int(text, 0) if text.lstrip("-")[:1].isdigit() else text
    head, _, inside = text[:-1].partition("[")
    base, *terms = inside.replace("+-", "-").replace("-", "+-").split("+")
    label = terms.pop(0) if base == "rip" else ""
    return _Memory(
        _WIDTHS.get(head.partition(" ")[0], 0),
        None if label else _REGISTERS[base].number,
        sum(int(term, 0) for term in terms),
        label,
        b"\x64" if head.endswith("fs:") else b"",
    )


def _signed(value: int, size: int) -> bytes:
    return value.to_bytes(size, "little", signed=True)
