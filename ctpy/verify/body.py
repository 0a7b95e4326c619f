"""The rules for a body that ctpy compiled: how it starts, ends, releases and calls out.

`ctpy.abi.entry` describes the frame. The wrapper is checked elsewhere.
"""

from __future__ import annotations

from collections.abc import Sequence

from iced_x86 import (
    EncodingKind,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    OpAccess,
)

from ctpy.abi.entry import FLAG, INDEX, SIZE, USED, VALUE, Entry, Slot, slot_offset
from ctpy.verify import dataflow, flag_rules, intervals, marker_rules
from ctpy.verify.intervals import FRAME, Value
from ctpy.verify.machine import Machine, Point, alarm
from ctpy.verify.memory import Memory
from ctpy.verify.operands import REGISTERS, register
from ctpy.verify.state import (
    ALL_SECRET,
    FLAGS,
    MASKS,
    R11,
    RAX,
    RBP,
    RCX,
    RDI,
    RDX,
    RSI,
    RSP,
    VECTORS,
    Effect,
    State,
)
from ctpy.verify.verdict import Marker, Verdict

_GETRANDOM = 318
_READS = (OpAccess.READ, OpAccess.COND_READ)


def verify_body(
    code: bytes,
    address: int,
    entry: Entry,
    constants: range,
    exit_address: int,
    gates: Sequence[int] = (),
) -> Verdict:
    """Check the body that starts at the first byte of `code`, which lies at `address`.

    With `spectre`, or fences against store bypass, it must be entered straight after an lfence.
    """
    machine = _Body(code, address, _Frame(entry, constants), exit_address, gates)
    return dataflow.check(machine, address, machine.frame.initial_state())


class _Frame(Memory):
    """The body may write its spills, its locals and the slots' USED words, and no more."""

    def __init__(self, entry: Entry, constants: range) -> None:
        self.locals = range(slot_offset(len(entry.slots)), entry.frame)
        used = [slot_offset(k, USED) for k in range(len(entry.slots))]
        writable = [range(-entry.spills, 0), self.locals, *(range(n, n + 8) for n in used)]
        super().__init__(entry, writable, [constants])
        self.secret_locals = range(*entry.secret_locals)
        self.read_as_public = 0  # the buffers that public loads read
        # The public arrays lie before the secret ones, around the details and gates' arguments.
        arguments = max((gate.words for gate in entry.gates), default=0)
        start, self.public_locals = self.locals.start, []
        end = self.secret_locals.start if self.secret_locals else entry.frame
        for offset, words in sorted([entry.details, (entry.gate_arguments, arguments)]):
            if words and start <= offset < end:
                self.public_locals.append(range(start, offset))
                start = offset + 8 * words
        self.public_locals.append(range(start, end))
        for k, slot in enumerate(entry.slots):
            if not slot.scalar:
                self.fixed[FRAME, slot_offset(k, VALUE)] = Value(intervals.buffer(k))
                free = Value(length=intervals.buffer(k))
                size = free if slot.size is None else intervals.constant(slot.size)
                self.fixed[FRAME, slot_offset(k, SIZE)] = size

    def initial_state(self) -> State:
        state = State()
        register(RBP).put(state, 0, intervals.constant(0, FRAME))
        state.write(self.entry.details[0], 8 * self.entry.details[1], 0)
        for k, slot in enumerate(self.entry.slots):
            state.write(slot_offset(k, SIZE), 8, 0)
            state.write(slot_offset(k, USED), 8, 0)
            if not (slot.scalar and slot.secret):
                state.write(slot_offset(k, VALUE), 8, 0)
        start, end = self.entry.zeroed
        state.write(start, end - start, 0)
        if not self.entry.spectre:  # no access strays into the padding between arrays
            for span in self.public_locals:
                state.write(span.start, len(span), 0)
        return state

    def store(
        self,
        state: State,
        place: Value | None,
        size: int,
        taint: int,
        value: Value | None = None,
        partial: bool = False,
    ) -> None:
        if taint and place is not None and place.base & self.read_as_public:
            state.alarms.append("unplaced-load")
        super().store(state, place, size, taint, value, partial)

    def starts_public(self, slot: Slot) -> bool:
        return not slot.secret or (self.entry.format >= 3 and marker_rules.is_all_public(slot))

    def objects(self, state: State, place: Value, stores_secret: bool) -> Sequence[range]:
        if not self.secret_locals or place.top < self.secret_locals.start:
            return self.public_locals
        # An index such as `i - 8 if i >= 8 else i` leaves hints on both sides of the boundary.
        if place.low >= self.secret_locals.start or stores_secret:
            return [self.secret_locals]
        return [*self.public_locals, self.secret_locals]


class _Body(Machine):
    def __init__(
        self, code: bytes, address: int, frame: _Frame, exit_address: int, gates: Sequence[int]
    ) -> None:
        super().__init__(code, address, frame)
        self.frame, self.entry, self.exit_address = frame, frame.entry, exit_address
        self.gates = dict(zip(gates, self.entry.gates, strict=True))
        self._info = InstructionInfoFactory()
        self._run: list[Instruction] = []  # the block so far

    def effect(
        self, instruction: Instruction, previous: Instruction | None, calls: tuple[int, ...]
    ) -> Effect:
        if previous is None:
            self._run.clear()
        self._run.append(instruction)
        return super().effect(instruction, previous, calls)

    def successors(self, instruction: Instruction, calls: tuple[int, ...]) -> list[Point]:
        if self._leaves(instruction):
            return []
        if instruction.mnemonic == Mnemonic.SYSCALL or self._calls_gate(instruction):
            return [(calls, instruction.next_ip)]
        return super().successors(instruction, calls)

    def control(
        self,
        name: str,
        instruction: Instruction,
        previous: Instruction | None,
        calls: tuple[int, ...],
    ) -> Effect:
        if self._leaves(instruction):
            fenced = previous is not None and previous.mnemonic == Mnemonic.LFENCE
            return self._leave if fenced or not self.entry.spectre else alarm("missing-fence")
        if self._calls_gate(instruction):
            secret = self.gates[instruction.near_branch_target].secret_result
            return lambda state: self._return_from_gate(state, secret)
        if name == "syscall":
            return self._getrandom
        effect = super().control(name, instruction, previous, calls)
        if instruction.is_jcc_short_or_near:
            passed, taken = map(self.decode, (instruction.next_ip, instruction.near_branch_target))
            return flag_rules.branching(instruction, passed, taken, effect)
        return effect

    def compute(self, name: str, instruction: Instruction, previous: Instruction | None) -> Effect:
        marked = marker_rules.marked_register(instruction)
        if marked is not None and (effect := self._marker(instruction, marked, previous)):
            return effect
        if self._uses_reserved_register(instruction):
            return alarm("reserved-register")
        effect = super().compute(name, instruction, previous)
        return flag_rules.moving(instruction, effect) if name.startswith("cmov") else effect

    def _marker(self, nop: Instruction, marked: int, previous: Instruction | None) -> Effect | None:
        if marker := marker_rules.marker_at(nop, self.entry):
            check = self._release if marker.kind == "release" else self._public_load
            return check(marker, marked)
        if self.entry.format < 3:
            return None
        if nop.memory_displacement == FLAG:
            fenced = previous is not None and previous.mnemonic == Mnemonic.LFENCE
            return flag_rules.setting(marked) if fenced else alarm("missing-fence")
        if nop.memory_displacement == INDEX:  # it is always sound to know less
            return lambda state: state.values.__setitem__(marked, None)
        return None

    def _release(self, marker: Marker, marked: int) -> Effect:
        entry, flag = self.entry, None
        if (entry.spectre or entry.format < 3) and not marker_rules.follows_fence(self._run, entry):
            flag = marker_rules.masked_by(self._run) if entry.format >= 3 else None
            if flag is None:
                return alarm("missing-fence")
        if entry.format >= 2 and not marker_rules.is_listed(self._run[-1], entry):
            return alarm("unlisted-release")
        return self._make_public(marker, marked, flag)

    def _public_load(self, marker: Marker, marked: int) -> Effect:
        entry = self.entry
        if entry.format >= 3:
            load = marker_rules.masked_load(self._run, entry)
        elif not marker_rules.follows_fence(self._run, entry):
            return alarm("missing-fence")
        elif entry.format == 2:
            load = marker_rules.fenced_load([*map(self.encoding, self._run)], entry)
        else:
            return self._make_public(marker, marked, None)
        if load is None:
            return alarm("unplaced-load")
        self.frame.read_as_public |= intervals.buffer(load.slot)
        return self._make_public(marker, marked, load.flag)

    def _make_public(self, marker: Marker, marked: int, flag: int | None) -> Effect:
        """`flag` is the register that has masked the marked one, if there is no fence."""
        self.markers.add(marker._replace(checked=self.entry.format >= 2))

        def mark(state: State) -> None:
            if flag is not None and not flag_rules.holds_flag(state, flag):
                state.alarms.append("stale-flag")
            state.taint[marked] = 0

        return mark

    def _uses_reserved_register(self, instruction: Instruction) -> bool:
        """The wrapper needs rsp and rbp, and clears only the registers that the target has."""
        avx, avx512 = "avx" in self.entry.features, "avx512f" in self.entry.features
        if instruction.encoding == EncodingKind.EVEX and not avx512:
            return True
        for used in self._info.info(instruction).used_registers():
            index = REGISTERS.get(used.register, (RAX,))[0]
            if index == RSP or (index == RBP and used.access not in _READS):
                return True
            if index >= VECTORS:
                if index >= MASKS and not avx512:
                    return True
                if not avx and instruction.encoding != EncodingKind.LEGACY:
                    return True
        return False

    def _leaves(self, instruction: Instruction) -> bool:
        jumps = instruction.is_jmp_short_or_near
        return jumps and instruction.near_branch_target == self.exit_address

    def _calls_gate(self, instruction: Instruction) -> bool:
        return instruction.is_call_near and instruction.near_branch_target in self.gates

    def _leave(self, state: State) -> None:
        """The wrapper and the caller act on the status, the lengths used and the details."""
        offset, words = self.entry.details
        taint = register(RAX, 4).get(state) | state.read(offset, 8 * words)
        for k, slot in enumerate(self.entry.slots):
            if slot.role == "result" and slot.size is None:
                taint |= state.read(slot_offset(k, USED), 8)
        if taint:
            state.alarms.append("secret-result")

    def _return_from_gate(self, state: State, secret_result: bool) -> None:
        state.taint, state.values = list(ALL_SECRET), [None] * 16
        register(RBP).put(state, 0, intervals.constant(0, FRAME))
        register(RAX).put(state, 0xFF if secret_result else 0)
        state.smear(self.frame.secret_locals.start, len(self.frame.secret_locals), secret=True)
        state.stored = True
        flag_rules.forget(state)
        if self.entry.spectre:
            state.spoiled = -1

    def _getrandom(self, state: State) -> None:
        """The one system call: it fills part of the frame with secrets."""
        number, target, size, flags = (state.values[index] for index in (RAX, RDI, RSI, RDX))
        if number != intervals.constant(_GETRANDOM) or flags != intervals.constant(0):
            state.alarms.append("unknown-instruction")
        elif state.taint[RDI] or state.taint[RSI]:
            state.alarms.append("secret-address")
        elif not (target and target.base == FRAME and size and size.within(self.entry.frame)):
            state.alarms.append("unplaced-store")
        else:
            self.frame.store(state, target, size.high, -1, partial=True)
        flag_rules.forget(state)
        register(RAX).put(state, 0)
        register(RCX).put(state, 0)
        register(R11).put(state, 0xFF if state.taint[FLAGS] else 0)
