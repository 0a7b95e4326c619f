"""Decode instructions, and give each its effect on the abstract state.

Instructions are allowed by list; any other is a finding. How control may leave a function, and what
it may do with the stack, is for a subclass to say.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from iced_x86 import Decoder, EncodingKind, FlowControl, Instruction, Mnemonic

from ctpy.verify import intel_list, intervals, scalar, vector
from ctpy.verify.memory import Memory
from ctpy.verify.operands import UnknownInstructionError
from ctpy.verify.state import FLAGS, Effect, Merge, State
from ctpy.verify.verdict import Marker

# An address, after the return addresses of the calls that led to it. A callee is checked afresh for
# each chain of calls.
Point: TypeAlias = tuple[tuple[int, ...], int]

# Gives, for each sweep of a loop in turn, how values are merged at its heads. It ends by widening.
Schedule: TypeAlias = Callable[[], Iterator[Merge]]

NAMES = {number: name.lower() for name, number in vars(Mnemonic).items() if name.isupper()}

# How the jumps, calls and returns on which Intel and AMD agree begin: none has a size prefix.
_PLAIN_CONTROL = re.compile(rb"[\xf2\xf3\x3e]?[\x40-\x4f]?[\x70-\x7f\x0f\xc3\xe8\xe9\xeb\xff]")


def nothing(state: State) -> None:
    """The effect of a nop."""


def fence(state: State) -> None:
    state.stored = False


def alarm(kind: str) -> Effect:
    return lambda state: state.alarms.append(kind)


def hasty() -> Iterator[Merge]:
    """Quick, and nearly always enough."""
    return itertools.repeat(intervals.widen)


def patient() -> Iterator[Merge]:
    """Lets a masked offset go round a loop."""
    return itertools.chain([intervals.join] * 3, hasty())


class Machine:
    """Code at an address, and the rules that it runs under."""

    def __init__(self, code: bytes, address: int, memory: Memory) -> None:
        self.code, self.address, self.memory = code, address, memory
        self.markers: set[Marker] = set()
        self.unlisted: set[str] = set()  # mnemonics off Intel's list that have met a secret
        self._decoder = Decoder(64, code, ip=address)
        self._effects: dict[bytes, Effect] = {}

    def decode(self, address: int) -> Instruction:
        """The instruction at an address; an invalid one outside the code."""
        offset = address - self.address
        self._decoder.position = offset if 0 <= offset < len(self.code) else len(self.code)
        self._decoder.ip = address
        return self._decoder.decode()

    def encoding(self, instruction: Instruction) -> bytes:
        offset = instruction.ip - self.address
        return self.code[offset : offset + instruction.len]

    def successors(self, instruction: Instruction, calls: tuple[int, ...]) -> list[Point]:
        """Where control may go from a jump, call or return. No branch is assumed to go one way."""
        if instruction.is_jcc_short_or_near:
            return [(calls, instruction.next_ip), (calls, instruction.near_branch_target)]
        if instruction.is_jmp_short_or_near:
            return [(calls, instruction.near_branch_target)]
        return []

    def assumptions(self, block: Sequence[Instruction]) -> Sequence[Effect]:
        """What holds on the way to each successor of a block, if anything."""
        return ()

    def schedules(self) -> Sequence[Schedule]:
        """Any is sound. They are tried in turn until one finds nothing."""
        return hasty, patient

    def effect(
        self, instruction: Instruction, previous: Instruction | None, calls: tuple[int, ...]
    ) -> Effect:
        """What an instruction does. `previous` is the one before it, if no jump comes between."""
        encoding = self.encoding(instruction)
        if effect := self._effects.get(encoding):
            return effect
        name = NAMES[instruction.mnemonic]
        try:
            if instruction.flow_control != FlowControl.NEXT:
                if not 0 <= instruction.ip - self.address < len(self.code):
                    return alarm("unknown-target")
                if instruction.is_invalid or not _PLAIN_CONTROL.match(encoding):
                    raise UnknownInstructionError
                return self.control(name, instruction, previous, calls)
            effect = self.compute(name, instruction, previous)
        except UnknownInstructionError:
            return alarm("unknown-instruction")
        if not (name.startswith(("cmov", "nop")) or instruction.is_ip_rel_memory_operand):
            self._effects[encoding] = effect  # the others depend on where they are
        return effect

    def control(
        self,
        name: str,
        instruction: Instruction,
        previous: Instruction | None,
        calls: tuple[int, ...],
    ) -> Effect:
        """The effect of a jump, call or return."""
        if instruction.is_jmp_short_or_near:
            return nothing
        if not instruction.is_jcc_short_or_near:
            if name in ("jmp", "call", "ret"):
                return alarm("unknown-target")
            raise UnknownInstructionError
        read = instruction.rflags_read

        def branch(state: State) -> None:
            if state.taint[FLAGS] & read:
                state.alarms.append("secret-branch")

        return branch

    def compute(self, name: str, instruction: Instruction, previous: Instruction | None) -> Effect:
        """The effect of any other instruction."""
        if (
            instruction.has_lock_prefix
            or instruction.has_rep_prefix
            or instruction.has_repne_prefix
        ):
            raise UnknownInstructionError
        if instruction.encoding == EncodingKind.XOP:
            raise UnknownInstructionError
        if name in ("nop", "endbr64"):
            return nothing
        if name == "lfence":
            return fence
        if name in scalar.NAMES:
            effect = scalar.model(name, instruction, previous, self.memory)
        elif name in vector.NAMES:
            effect = vector.model(name, instruction, self.memory)
        else:
            raise UnknownInstructionError
        if name in intel_list.LISTED:
            return effect
        return intel_list.watch(name, instruction, self.memory, effect, self.unlisted)
