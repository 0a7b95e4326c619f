"""The rules for a C function: System V arguments, a stack, and calls inside its library.

The function is taken to be entered and left through fences, and to keep the registers that its
caller saves. Its library's writable data is secret, and may not be stored to.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from iced_x86 import Instruction, Mnemonic, OpKind, Register

from ctpy.abi.entry import Entry, Slot
from ctpy.verify import bounds, branches, dataflow, intervals, origins
from ctpy.verify.elf import SharedObject
from ctpy.verify.intervals import CANARY, FRAME, IMAGE, Value
from ctpy.verify.machine import Machine, Point, Schedule, alarm, hasty, nothing
from ctpy.verify.objects import FIRST_FRAME, OUTSIDE, STACK, Objects, forget_popped
from ctpy.verify.operands import Cell, Operand, Reg, UnknownInstructionError, operands, register
from ctpy.verify.state import (
    ALL_SECRET,
    FLAGS,
    R8,
    R9,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    Effect,
    State,
)
from ctpy.verify.verdict import Verdict

_ARGUMENTS = (RDI, RSI, RDX, RCX, R8, R9)
_PRESERVED = (RBX, RBP, 12, 13, 14, 15)
# Where the return address may lie in the frame: rsp is 8 mod 16, and a `Value` knows it mod 64.
_RETURNS = (8, 24, 40, 56)
_CALLER = -1  # stands for the return address
_NO_RETURN = ("__stack_chk_fail", "abort", "__assert_fail")


def verify_foreign(
    path: str | os.PathLike[str],
    symbol: str,
    slots: Sequence[Slot],
    spectre: bool,
    ranges: Mapping[str, bounds.Span] = {},
) -> Verdict:
    """Check an exported C function.

    Each parameter's slot is one argument, followed by its length if that is free. A slot whose role
    is "result" stands for the return value, and its `item` bytes are checked if it is public.
    `ranges` are the intervals that every caller keeps scalars within, by name.
    """
    library = SharedObject(Path(path).read_bytes())
    start = library.function(symbol)
    arguments = list(_arguments(slots, ranges))
    for back in _RETURNS:
        top = back + 8 + 8 * len(arguments[len(_ARGUMENTS) :])
        entry = Entry(symbol, (), tuple(slots), (), top, (0, 0), STACK, spectre, isolation="none")
        function = _Function(library, start, Objects(entry, library), back)
        verdict = dataflow.check(function, start, _entered(function, arguments))
        if not (verdict.ok and function.sees_alignment):
            break
    return verdict


def _entered(function: _Function, arguments: Sequence[tuple[int, Value | None]]) -> State:
    """The state at the function's first instruction."""
    objects, state, stacked = function.objects, State(), function.back + 8
    for n, (taint, value) in enumerate(arguments):
        origin = OUTSIDE if value and value.base and not function.entry.spectre else 0
        if n < len(_ARGUMENTS):
            register(_ARGUMENTS[n]).put(state, taint, value)
            origins.put(state, register(_ARGUMENTS[n]), origin)
        else:
            place = intervals.constant(stacked + 8 * (n - len(_ARGUMENTS)), FRAME)
            state.write(place.low, 8, taint, value)
            origins.store(state, objects, place, 8, origin, partial=False)
    register(RSP).put(state, 0, intervals.constant(stacked, FRAME))
    function.call(state, _CALLER)
    return state


def _arguments(
    slots: Sequence[Slot], ranges: Mapping[str, bounds.Span]
) -> Iterator[tuple[int, Value | None]]:
    """The taint and the value of each word that is passed."""
    for k, slot in enumerate(slots):
        if slot.role != "parameter":
            continue
        if slot.scalar and slot.secret:
            yield 0xFF, None
        elif slot.scalar and slot.name in ranges:
            yield 0, bounds.between(*ranges[slot.name])
        elif slot.scalar:
            yield 0, bounds.extend(None, 8 * slot.item, slot.signed)
        else:
            yield 0, intervals.constant(0, intervals.buffer(k))
            if slot.size is None:  # a count of items is at most the size in bytes
                yield 0, Value(length=intervals.buffer(k))


class _Function(Machine):
    """With `spectre`, only arithmetic places an access. Without it, so do branches and origins."""

    def __init__(self, library: SharedObject, start: int, objects: Objects, back: int) -> None:
        super().__init__(*library.code(start), objects)
        self.library, self.objects, self.entry = library, objects, objects.entry
        self.back = back  # where its return address lies
        self.sees_alignment = False  # whether it has worked on the bits of a stack address

    def assumptions(self, block: Sequence[Instruction]) -> Sequence[Effect]:
        return () if self.entry.spectre else branches.assumptions(block, self.objects)

    def schedules(self) -> Sequence[Schedule]:
        return super().schedules() if self.entry.spectre else (hasty, self.objects.marks.schedule)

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
        return lambda state: self.call(state, instruction.next_ip)

    def compute(self, name: str, instruction: Instruction, previous: Instruction | None) -> Effect:
        if instruction.memory_segment == Register.FS:
            return _read_canary(name, instruction)
        if name == "leave" and instruction.len == 1:
            return self._leave
        if name not in ("push", "pop"):
            effect = super().compute(name, instruction, previous)
            if name in ("and", "or", "xor"):
                effect = self._noting_alignment(operands(instruction, self.memory), effect)
            if self.entry.spectre or effect is nothing:
                return effect
            return origins.follow(name, instruction, self.objects, effect)
        if abs(instruction.stack_pointer_increment) != 8:
            raise UnknownInstructionError
        (operand,) = operands(instruction, self.memory)
        if name == "pop":
            return lambda state: self._pop_into(state, operand)
        return lambda state: self._push_from(state, operand)

    def _noting_alignment(self, spelled: Sequence[Operand], effect: Effect) -> Effect:
        if spelled[0] is spelled[1]:
            return effect

        def noted(state: State) -> None:
            words = [operand.value(state) for operand in spelled]
            self.sees_alignment |= any(word and word.base == FRAME for word in words)
            effect(state)

        return noted

    def _link(self, instruction: Instruction) -> int:
        return instruction.memory_displacement if instruction.memory_base == Register.RIP else -1

    def _target(self, instruction: Instruction) -> int | None:
        if instruction.is_call_near or instruction.is_jmp_short_or_near:
            return instruction.near_branch_target
        if instruction.is_call_near_indirect or instruction.is_jmp_near_indirect:
            return self.library.links.get(self._link(instruction))
        return None

    def call(self, state: State, back: int) -> None:
        place = self._push(state, 0, intervals.constant(back, IMAGE), OUTSIDE)
        state.returns = (*state.returns, place.low if place else self.back)
        state.saved |= {state.returns[-1]}
        self._enter_frame(state)
        state.untouched = sum(1 << index for index in _PRESERVED)

    def _enter_frame(self, state: State) -> None:
        if not self.entry.spectre:
            origins.put(state, register(RSP), FIRST_FRAME << len(state.returns) - 1)

    def _push_from(self, state: State, operand: Operand) -> None:
        origin = origins.of(state, operand, self.objects)
        place = self._push(state, operand.get(state), operand.value(state), origin)
        # Any other push may make room for a local, or pass part of a struct.
        if place and isinstance(operand, Reg) and state.untouched >> operand.index & 1:
            state.saved |= {place.low}
            state.untouched &= ~(1 << operand.index)

    def _push(self, state: State, taint: int, value: Value | None, origin: int) -> Value | None:
        place = self._move_stack(state, -8)[1]
        self.memory.store(state, place, 8, taint, value)
        if not self.entry.spectre:
            origins.store(state, self.objects, place, 8, origin, partial=False)
        return place

    def _pop_into(self, state: State, operand: Operand) -> None:
        origin = origins.loaded(state, self.objects, state.values[RSP], 8)
        operand.put(state, *self._pop(state))
        if isinstance(operand, Reg):
            origins.put(state, operand, origin)
        elif isinstance(operand, Cell):
            origins.store(state, self.objects, operand.locate(state)[0], 8, origin, partial=False)

    def _pop(self, state: State) -> tuple[int, Value | None]:
        place = self._move_stack(state, 8)[0]
        return self.memory.load(state, place, 8), self.memory.word(state, place, 8)

    def _move_stack(self, state: State, distance: int) -> tuple[Value | None, Value | None]:
        if state.taint[RSP]:
            state.alarms.append("secret-address")
        old = state.values[RSP]
        new = state.values[RSP] = intervals.add(old, intervals.constant(distance))
        if new is None or new.base != FRAME or not new.exact:
            state.alarms.append("reserved-register")
        forget_popped(state)
        return old, new

    def _leave(self, state: State) -> None:
        register(RSP).put(state, state.taint[RBP], state.values[RBP])
        origins.put(state, register(RSP), state.origin(RBP))
        self._pop_into(state, register(RBP))

    def _return(self, state: State, calls: tuple[int, ...]) -> None:
        taint, target = self._pop(state)
        if taint or target != intervals.constant(calls[-1] if calls else _CALLER, IMAGE):
            state.alarms.append("unknown-target")
        if calls:
            state.returns, state.untouched = state.returns[:-1], 0
            self._enter_frame(state)
            return
        if state.values[RSP] != intervals.constant(self.back + 8, FRAME):
            state.alarms.append("reserved-register")
        for slot in self.entry.slots:
            if slot.role == "result" and not slot.secret and register(RAX, slot.item).get(state):
                state.alarms.append("secret-result")


def _read_canary(name: str, instruction: Instruction) -> Effect:
    """The stack protector's word is public. Its check compares it with the copy on the stack."""
    plain = instruction.memory_base == instruction.memory_index == Register.NONE
    if not (
        plain and instruction.op1_kind == OpKind.MEMORY and instruction.memory_displacement == 0x28
    ):
        raise UnknownInstructionError
    if name not in ("mov", "sub", "xor", "cmp") or instruction.op0_kind != OpKind.REGISTER:
        raise UnknownInstructionError
    if not Register.RAX <= instruction.op0_register <= Register.R15:
        raise UnknownInstructionError
    result = register(instruction.op0_register - Register.RAX)

    def load(state: State) -> None:
        result.put(state, 0, Value(CANARY))
        origins.put(state, result, 0)

    def check(state: State) -> None:
        taint = -bool(result.get(state))
        result.put(state, taint)
        state.taint[FLAGS] = taint & ALL_SECRET[FLAGS]

    return load if name == "mov" else check
