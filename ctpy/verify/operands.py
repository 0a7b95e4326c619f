"""Operands, as small objects that read and write the abstract state."""

from __future__ import annotations

from functools import cache

from iced_x86 import Instruction, MemorySizeExt, Mnemonic, OpAccess, OpKind, Register

from ctpy.verify import intervals
from ctpy.verify.intervals import IMAGE, PUBLIC, Value
from ctpy.verify.memory import Memory
from ctpy.verify.state import MASKS, VECTORS, State, ones


class UnknownInstructionError(Exception):
    """The instruction, or this form of it, has no model."""


def _registers() -> dict[int, tuple[int, int, int]]:
    table = {Register.AH + n: (n, 1, 1) for n in range(4)}
    table |= {Register.AL + n: (n, 1, 0) for n in range(4)}
    table |= {Register.SPL + n - 4: (n, 1, 0) for n in range(4, 16)}
    for first, size in ((Register.AX, 2), (Register.EAX, 4), (Register.RAX, 8)):
        table |= {first + n: (n, size, 0) for n in range(16)}
    for first, size in ((Register.XMM0, 16), (Register.YMM0, 32), (Register.ZMM0, 64)):
        table |= {first + n: (VECTORS + n, size, 0) for n in range(32)}
    return table | {Register.K0 + n: (MASKS + n, 8, 0) for n in range(8)}


REGISTERS = _registers()  # iced's number: index in the state, size, first byte
READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
_MASKED_MOVES = (
    Mnemonic.VPMASKMOVD, Mnemonic.VPMASKMOVQ, Mnemonic.VMASKMOVPS, Mnemonic.VMASKMOVPD,
)  # fmt: skip


class Operand:
    """An immediate, and what every operand can do."""

    size = 8

    def __init__(self, number: int) -> None:
        self.number = (number + (1 << 63)) % (1 << 64) - (1 << 63)
        self._value = intervals.constant(number)

    def get(self, state: State) -> int:
        """The taint."""
        return 0

    def value(self, state: State) -> Value | None:
        """A word that agrees with the operand in its low `size` bytes."""
        return self._value

    def put(self, state: State, taint: int, value: Value | None = None) -> None:
        raise NotImplementedError


class Reg(Operand):
    """Part of a register. A write either clears the rest or keeps it."""

    def __init__(self, index: int, size: int, shift: int, clears: bool) -> None:
        self.index, self.size, self.shift, self.mask = index, size, shift, ones(size)
        self.kept = 0 if clears else ~(self.mask << shift)

    def get(self, state: State) -> int:
        return state.taint[self.index] >> self.shift & self.mask

    def value(self, state: State) -> Value | None:
        known = None if self.shift else state.values[self.index]
        return known or (None if state.taint[self.index] >> self.shift & self.mask else PUBLIC)

    def put(self, state: State, taint: int, value: Value | None = None) -> None:
        index = self.index
        state.taint[index] = state.taint[index] & self.kept | (taint & self.mask) << self.shift
        if index < VECTORS:
            if value is not None and self.size < 8:
                value = intervals.truncate(value, 32) if self.size == 4 else None
            state.values[index] = value


@cache
def register(index: int, size: int = 8, shift: int = 0, legacy: bool = False) -> Reg:
    """Writes of 8 or 16 bits keep the rest of a register, and so do legacy SSE's."""
    return Reg(index, size, shift, size >= 4 and not (legacy and index >= VECTORS))


class Address:
    """`base + index * scale + displacement`."""

    def __init__(self, instruction: Instruction, size: int = 8) -> None:
        self.terms: list[tuple[Reg, int]] = []
        if instruction.memory_base == Register.RIP:
            self.constant = intervals.constant(instruction.memory_displacement, IMAGE)
            return
        self.constant = intervals.constant(instruction.memory_displacement)
        scale = instruction.memory_index_scale
        for name, factor in ((instruction.memory_base, 1), (instruction.memory_index, scale)):
            if name == Register.NONE:
                continue
            if not Register.RAX <= name <= Register.R15:
                raise UnknownInstructionError
            self.terms.append((register(name - Register.RAX, size), factor))

    def taint(self, state: State) -> int:
        taint = 0
        for term, _ in self.terms:
            taint |= state.taint[term.index]
        return taint

    def value(self, state: State) -> Value | None:
        total: Value | None = self.constant
        for term, factor in self.terms:
            total = intervals.add(total, intervals.scale(term.value(state), factor))
        return total


class Cell(Operand):
    """Bytes of memory."""

    def __init__(self, instruction: Instruction, memory: Memory) -> None:
        if instruction.memory_segment in (Register.FS, Register.GS):
            raise UnknownInstructionError
        self.address: Address = Address(instruction)
        self.memory: Memory = memory
        self.size = MemorySizeExt.size(instruction.memory_size)
        self.mask: int = ones(self.size)
        self.masked: bool = instruction.has_op_mask or instruction.mnemonic in _MASKED_MOVES
        self._known: list[Value | None] = []
        self._place: Value | None = self.address.constant

    def locate(self, state: State) -> tuple[Value | None, int]:
        """Where it is, and the taint that a secret address adds to the data."""
        taint, known = 0, []
        for term, _ in self.address.terms:
            taint |= state.taint[term.index]
            known.append(term.value(state))
        if known != self._known:  # the sum is slow, and its terms seldom change
            self._known, self._place = known, self.address.value(state)
        place = self._place
        if taint:
            if not self.memory.allows_secret_address(place, self.size):
                state.alarms.append("secret-address")
            return place, self.mask
        if state.origins and place and place.base and not place.exact:
            place = self.memory.confine(state, place, self.size, self.address.terms, self.masked)
        return place, 0

    def get(self, state: State) -> int:
        place, taint = self.locate(state)
        return self.memory.load(state, place, self.size) | taint

    def value(self, state: State) -> Value | None:
        place, taint = self.locate(state)
        known = self.memory.word(state, place, self.size)
        return known or (None if taint or self.memory.load(state, place, self.size) else PUBLIC)

    def put(self, state: State, taint: int, value: Value | None = None) -> None:
        place, extra = self.locate(state)
        if value is not None and self.size < 8:
            value = intervals.truncate(value, 8 * self.size)
        if value is PUBLIC:
            value = None
        self.memory.store(state, place, self.size, taint & self.mask | extra, value, self.masked)


def operands(instruction: Instruction, memory: Memory, legacy: bool = False) -> list[Operand]:
    """The operands that the instruction spells out."""
    found: list[Operand] = []
    for n in range(instruction.op_count):
        kind = instruction.op_kind(n)
        if kind == OpKind.REGISTER and (parts := REGISTERS.get(instruction.op_register(n))):
            found.append(register(*parts, legacy))
        elif kind == OpKind.MEMORY:
            found.append(Cell(instruction, memory))
        elif OpKind.IMMEDIATE8 <= kind <= OpKind.IMMEDIATE32TO64:
            found.append(Operand(instruction.immediate(n)))
        else:
            raise UnknownInstructionError
    return found
