"""The rules for a C function: System V arguments, a stack, and calls inside its library.

The function is taken to be entered and left through fences, and to keep the registers that its
caller saves. Its library's writable data is secret, and may not be stored to.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from iced_x86 import Instruction, Mnemonic, OpKind, Register

from ctpy.abi.entry import Entry, Slot
from ctpy.verify import dataflow, values
from ctpy.verify.elf import SharedObject
from ctpy.verify.machine import Machine, Point, alarm, nothing
from ctpy.verify.memory import Memory
from ctpy.verify.operands import Operand, UnknownInstructionError, operands, register
from ctpy.verify.state import (
    ALL_SECRET,
    FLAGS,
    R8,
    R9,
    RAX,
    RBP,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    Effect,
    State,
)
from ctpy.verify.values import ANYWHERE, CANARY, FRAME, IMAGE, Value
from ctpy.verify.verdict import Verdict

_ARGUMENTS = (RDI, RSI, RDX, RCX, R8, R9)
_RETURN = 8  # where the return address lies in the frame, so that rsp is 8 mod 16
_STACK = 1 << 20
_RED_ZONE = 128
_CALLER = -1  # stands for the return address
_NO_RETURN = ("__stack_chk_fail", "abort", "__assert_fail")


def verify_foreign(
    path: str | os.PathLike[str], symbol: str, slots: Sequence[Slot], spectre: bool
) -> Verdict:
    """Check an exported C function.

    Each parameter's slot is one argument, followed by its length if that is free. A slot whose role
    is "result" stands for the return value, and its `item` bytes are checked if it is public.
    """
    library = SharedObject(Path(path).read_bytes())
    start = library.function(symbol)
    arguments: list[tuple[int, Value | None]] = []
    for k, slot in enumerate(slots):
        if slot.role != "parameter":
            continue
        if slot.scalar:
            arguments.append((0xFF if slot.secret else 0, None))
            continue
        arguments.append((0, Value(values.buffer(k))))
        if slot.size is None:  # a count of items is at most the size in bytes
            arguments.append((0, Value(length=values.buffer(k))))
    top = _RETURN + 8 + 8 * len(arguments[len(_ARGUMENTS) :])
    entry = Entry(symbol, (), tuple(slots), (), top, (0, 0), _STACK, spectre, isolation="none")

    state = State()
    for index, argument in zip(_ARGUMENTS, arguments, strict=False):
        register(index).put(state, *argument)
    for n, argument in enumerate(arguments[len(_ARGUMENTS) :]):
        state.write(_RETURN + 8 + 8 * n, 8, *argument)
    register(RSP).put(state, 0, values.constant(_RETURN, FRAME))
    state.write(_RETURN, 8, 0, values.constant(_CALLER, IMAGE))
    state.saved = frozenset({_RETURN})
    return dataflow.check(_Function(library, start, _Stack(entry, library)), start, state)


class _Stack(Memory):
    def __init__(self, entry: Entry, library: SharedObject) -> None:
        super().__init__(entry, [range(-_STACK, entry.frame)], library.constants)
        for place, target in library.links.items():
            self.fixed[IMAGE, place] = values.constant(target, IMAGE)

    def objects(self, state: State, place: Value, stores_secret: bool) -> Sequence[range]:
        """Nothing says where an array ends, so it may reach the next pushed word or canary."""
        stack = state.values[RSP]
        if stack is None or stack.base != FRAME or not stack.exact:
            return []
        start, end = place.low, min((n for n in state.saved if n >= place.top), default=0)
        if place.drift == ANYWHERE:
            below = [n + 8 for n in state.saved if n < place.low]
            start = max(below, default=stack.low - _RED_ZONE)
        return [range(max(start, -_STACK), end)]

    def spoil(self, state: State, buffers: int) -> None:
        state.alarms.append("secret-result")

    def store(
        self,
        state: State,
        place: Value | None,
        size: int,
        taint: int,
        value: Value | None = None,
        partial: bool = False,
    ) -> None:
        super().store(state, place, size, taint, value, partial)
        if value and value.base == CANARY and place and place.base == FRAME and place.exact:
            state.saved |= {place.low}


class _Function(Machine):
    def __init__(self, library: SharedObject, start: int, stack: _Stack) -> None:
        super().__init__(*library.code(start), stack)
        self.library, self.entry = library, stack.entry

    def successors(self, instruction: Instruction, calls: tuple[int, ...]) -> list[Point]:
        target = self._target(instruction)
        if instruction.mnemonic == Mnemonic.RET:
            return [(calls[:-1], calls[-1])] if calls else []
        if instruction.mnemonic == Mnemonic.CALL:
            if target is None or instruction.next_ip in calls:
                return []
            return [((*calls, instruction.next_ip), target)]
        if instruction.mnemonic == Mnemonic.JMP:
            return [] if target is None else [(calls, target)]
        return super().successors(instruction, calls)

    def control(
        self,
        name: str,
        instruction: Instruction,
        previous: Instruction | None,
        calls: tuple[int, ...],
    ) -> Effect:
        if name == "ret" and not instruction.op_count:
            return lambda state: self._return(state, calls)
        if name not in ("call", "jmp"):
            return super().control(name, instruction, previous, calls)
        if self.entry.spectre and not instruction.is_jmp_short_or_near:
            return alarm("unknown-target")  # a predictor says where it, or its return, goes
        if self._target(instruction) is None:
            ends = self.library.imports.get(self._link(instruction)) in _NO_RETURN
            return nothing if ends else alarm("unknown-target")
        if name == "jmp":
            return nothing
        if instruction.next_ip in calls:  # recursion
            return alarm("unknown-target")
        back = values.constant(instruction.next_ip, IMAGE)
        return lambda state: self._push(state, 0, back)

    def compute(self, name: str, instruction: Instruction, previous: Instruction | None) -> Effect:
        if instruction.memory_segment == Register.FS:
            return _read_canary(name, instruction)
        if name == "leave" and instruction.len == 1:
            return self._leave
        if name not in ("push", "pop"):
            return super().compute(name, instruction, previous)
        if abs(instruction.stack_pointer_increment) != 8:
            raise UnknownInstructionError
        (operand,) = operands(instruction, self.memory)
        if name == "pop":
            return lambda state: operand.put(state, *self._pop(state))
        return lambda state: self._push(state, operand.get(state), operand.value(state))

    def _link(self, instruction: Instruction) -> int:
        return instruction.memory_displacement if instruction.memory_base == Register.RIP else -1

    def _target(self, instruction: Instruction) -> int | None:
        if instruction.is_call_near or instruction.is_jmp_short_or_near:
            return instruction.near_branch_target
        if instruction.is_call_near_indirect or instruction.is_jmp_near_indirect:
            return self.library.links.get(self._link(instruction))
        return None

    def _push(self, state: State, taint: int, value: Value | None) -> None:
        place = self._move_stack(state, -8)[1]
        self.memory.store(state, place, 8, taint, value)
        if place is not None and place.exact:
            state.saved |= {place.low}

    def _pop(self, state: State) -> tuple[int, Value | None]:
        place = self._move_stack(state, 8)[0]
        return self.memory.load(state, place, 8), self.memory.word(state, place, 8)

    def _move_stack(self, state: State, distance: int) -> tuple[Value | None, Value | None]:
        if state.taint[RSP]:
            state.alarms.append("secret-address")
        old = state.values[RSP]
        new = state.values[RSP] = values.add(old, values.constant(distance))
        if new is None or new.base != FRAME or not new.exact:
            state.alarms.append("reserved-register")
        else:
            state.saved = frozenset(n for n in state.saved if n >= new.low)
        return old, new

    def _leave(self, state: State) -> None:
        register(RSP).put(state, state.taint[RBP], state.values[RBP])
        register(RBP).put(state, *self._pop(state))

    def _return(self, state: State, calls: tuple[int, ...]) -> None:
        taint, target = self._pop(state)
        if taint or target != values.constant(calls[-1] if calls else _CALLER, IMAGE):
            state.alarms.append("unknown-target")
        if calls:
            return
        if state.values[RSP] != values.constant(_RETURN + 8, FRAME):
            state.alarms.append("reserved-register")
        for slot in self.entry.slots:
            if slot.role == "result" and not slot.secret and register(RAX, slot.item).get(state):
                state.alarms.append("secret-result")


def _read_canary(name: str, instruction: Instruction) -> Effect:
    """The stack protector's word is public. Its check compares it with the copy on the stack."""
    plain = instruction.memory_base == instruction.memory_index == Register.NONE
    if not (plain and instruction.memory_displacement == 0x28):
        raise UnknownInstructionError
    if name not in ("mov", "sub", "xor", "cmp") or instruction.op0_kind != OpKind.REGISTER:
        raise UnknownInstructionError
    if not Register.RAX <= instruction.op0_register <= Register.R15:
        raise UnknownInstructionError
    result: Operand = register(instruction.op0_register - Register.RAX)
    if name == "mov":
        return lambda state: result.put(state, 0, Value(CANARY))

    def check(state: State) -> None:
        taint = -bool(result.get(state))
        result.put(state, taint)
        state.taint[FLAGS] = taint & ALL_SECRET[FLAGS]

    return check
