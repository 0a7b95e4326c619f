"""The rules for the misspeculation flag, which `abi.markers` describes.

A word whose value is `FLAG` is zero whenever a branch has gone the wrong way. It is copied, spilled
and joined like any value, so a store that may reach it, or a path that lacks it, loses it.
"""

from __future__ import annotations

from iced_x86 import ConditionCode, Instruction, OpKind

from ctpy.verify import intervals
from ctpy.verify.machine import NAMES
from ctpy.verify.operands import REGISTERS
from ctpy.verify.state import Effect, State

FLAG = intervals.Value(intervals.FLAG)
_ZERO = intervals.constant(0)

_PAIRS = [
    (ConditionCode.O, ConditionCode.NO),
    (ConditionCode.B, ConditionCode.AE),
    (ConditionCode.E, ConditionCode.NE),
    (ConditionCode.BE, ConditionCode.A),
    (ConditionCode.S, ConditionCode.NS),
    (ConditionCode.P, ConditionCode.NP),
    (ConditionCode.L, ConditionCode.GE),
    (ConditionCode.LE, ConditionCode.G),
]
_OPPOSITE = dict(_PAIRS) | {b: a for a, b in _PAIRS}


def whole_registers(instruction: Instruction) -> tuple[int, int] | None:
    """The two operands, if both are general registers of 64 bits."""
    if not instruction.op0_kind == instruction.op1_kind == OpKind.REGISTER:
        return None
    a, b = REGISTERS.get(instruction.op0_register), REGISTERS.get(instruction.op1_register)
    return (a[0], b[0]) if a and b and a[1] == b[1] == 8 and max(a[0], b[0]) < 16 else None


def holds_flag(state: State, index: int) -> bool:
    return state.values[index] == FLAG and not state.taint[index]


def setting(index: int) -> Effect:
    """Directly after a fence no branch has gone wrong, so any word will do."""
    return lambda state: state.values.__setitem__(index, FLAG)


def moving(instruction: Instruction, effect: Effect) -> Effect:
    """A conditional move. One of zero leaves a flag a flag."""
    if not (operands := whole_registers(instruction)):
        return effect

    def move(state: State) -> None:
        clears = _clears(state, *operands)
        effect(state)
        if clears:
            state.values[operands[0]] = FLAG

    return move


def branching(jump: Instruction, passed: Instruction, taken: Instruction, effect: Effect) -> Effect:
    """A conditional jump, and the first instruction on each way from it.

    Every flag is now stale, but for one that both ways are about to update.
    """
    updated = _update(passed, jump.condition_code)
    if updated != _update(taken, _OPPOSITE[jump.condition_code]):
        updated = None

    def branch(state: State) -> None:
        effect(state)
        kept = updated[0] if updated and _clears(state, *updated) else None
        forget(state)
        if kept is not None:
            state.values[kept] = FLAG

    return branch


def forget(state: State) -> None:
    """Lose every flag, and all that was computed from one."""
    state.values = [None if each and each.base == intervals.FLAG else each for each in state.values]
    for offset in [at for at, (_, value) in state.words.items() if value.base == intervals.FLAG]:
        del state.words[offset]


def _update(instruction: Instruction, condition: int) -> tuple[int, int] | None:
    """The operands of a move on this condition."""
    moves = NAMES[instruction.mnemonic].startswith("cmov")
    return (
        whole_registers(instruction) if moves and instruction.condition_code == condition else None
    )


def _clears(state: State, target: int, source: int) -> bool:
    return holds_flag(state, target) and state.values[source] == _ZERO and not state.taint[source]
