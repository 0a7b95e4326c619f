"""What a C function's branch tells of the words that it compared, when nothing is mispredicted."""

from __future__ import annotations

from collections.abc import Sequence

from iced_x86 import ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpAccess

from ctpy.verify import bounds, intervals
from ctpy.verify.bounds import Relation
from ctpy.verify.intervals import FRAME, Value
from ctpy.verify.objects import Objects
from ctpy.verify.operands import REGISTERS, Cell, Operand, Reg, UnknownInstructionError, operands
from ctpy.verify.state import Effect, State

# For each condition: what holds of `cmp a, b` if the branch is taken, and whether that is signed.
_COMPARED: dict[int, tuple[Relation, bool]] = {
    ConditionCode.E: ("==", False),
    ConditionCode.NE: ("!=", False),
    ConditionCode.B: ("<", False),
    ConditionCode.BE: ("<=", False),
    ConditionCode.AE: (">=", False),
    ConditionCode.A: (">", False),
    ConditionCode.L: ("<", True),
    ConditionCode.LE: ("<=", True),
    ConditionCode.GE: (">=", True),
    ConditionCode.G: (">", True),
}
# The same, of the result of arithmetic and zero.
_COMPUTED: dict[int, tuple[Relation, bool]] = {
    ConditionCode.E: ("==", False),
    ConditionCode.NE: ("!=", False),
    ConditionCode.S: ("<", True),
    ConditionCode.NS: (">=", True),
}
# The same, of the result of `sub a, n` and -n.
_BORROWED: dict[int, tuple[Relation, bool]] = {
    ConditionCode.B: (">=", False),
    ConditionCode.AE: ("<", False),
}
_ARITHMETIC = (Mnemonic.ADD, Mnemonic.SUB, Mnemonic.INC, Mnemonic.DEC, Mnemonic.AND)
_OPPOSITE: dict[Relation, Relation] = {
    "<": ">=", "<=": ">", "==": "!=", "!=": "==", ">=": "<", ">": "<=",
}  # fmt: skip
_MIRRORED: dict[Relation, Relation] = {
    "<": ">", "<=": ">=", "==": "==", "!=": "!=", ">=": "<=", ">": "<",
}  # fmt: skip
_UNWRITTEN = (OpAccess.NONE, OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)


def assumptions(block: Sequence[Instruction], memory: Objects) -> Sequence[Effect]:
    """What a block's last instruction adds when it falls through, and when it jumps; or nothing."""
    setters = [n for n, instruction in enumerate(block) if instruction.rflags_modified]
    if not (block[-1].is_jcc_short_or_near and setters):
        return ()
    test, after = block[setters[-1]], block[setters[-1] + 1 :]
    spelled = _operands(test, memory)
    if not spelled:
        return ()
    a, b = spelled[0], Operand(0)
    if test.mnemonic == Mnemonic.CMP:
        b = spelled[1]
        conditions = _COMPARED | _COMPUTED if _is_zero(b) else _COMPARED
    elif test.mnemonic == Mnemonic.TEST and a is spelled[1]:
        conditions = _COMPARED | _COMPUTED
    elif test.mnemonic in _ARITHMETIC:
        conditions = _COMPUTED
    else:
        return ()
    if block[-1].condition_code in (ConditionCode.B, ConditionCode.AE):
        # `a - n` has borrowed if it is now at least -n, and `a + n` has carried if it is below n.
        step = spelled[-1].number if type(spelled[-1]) is Operand else 0
        if test.mnemonic == Mnemonic.SUB and step:
            b, conditions = Operand(-step), _BORROWED
        elif test.mnemonic == Mnemonic.ADD and step:
            b, conditions = Operand(step), _COMPARED
    if block[-1].condition_code not in conditions or _changes(after, a) or _changes(after, b):
        return ()
    relation, signed = conditions[block[-1].condition_code]
    left, right = _copies(block, a, memory), _copies(block, b, memory)

    def assuming(relation: Relation) -> Effect:
        def effect(state: State) -> None:
            x, y = _word(state, a), _word(state, b)
            _learn(state, memory, left, relation, y, signed)
            _learn(state, memory, right, _MIRRORED[relation], x, signed)

        return effect

    return assuming(_OPPOSITE[relation]), assuming(relation)


def _is_zero(operand: Operand) -> bool:
    return type(operand) is Operand and operand.number == 0


def _operands(instruction: Instruction, memory: Objects) -> list[Operand]:
    try:
        return operands(instruction, memory)
    except UnknownInstructionError:
        return []


def _changes(instructions: Sequence[Instruction], operand: Operand) -> bool:
    """Whether these instructions may change an operand, or where it lies."""
    if isinstance(operand, Cell):
        watched = {term.index for term, _ in operand.address.terms}
    else:
        watched = {operand.index} if isinstance(operand, Reg) else set()
    for info in map(InstructionInfoFactory().info, instructions):
        if isinstance(operand, Cell) and any(
            m.access not in _UNWRITTEN for m in info.used_memory()
        ):
            return True
        written = [used.register for used in info.used_registers() if used.access not in _UNWRITTEN]
        if any(REGISTERS[name][0] in watched for name in written if name in REGISTERS):
            return True
    return False


def _copies(block: Sequence[Instruction], operand: Operand, memory: Objects) -> list[Operand]:
    """The operand, and the place that it was moved from if the two still agree at the end."""
    if type(operand) is Operand:
        return []
    last = next((n for n in reversed(range(len(block))) if _changes([block[n]], operand)), None)
    if last is not None and isinstance(operand, Reg) and block[last].mnemonic == Mnemonic.MOV:
        moved = _operands(block[last], memory)
        if moved and moved[0] is operand and not _changes(block[last:], moved[1]):
            return [operand, moved[1]] if moved[1].size == operand.size else [operand]
    return [operand]


def _word(state: State, operand: Operand) -> Value:
    value = operand.value(state)
    if isinstance(operand, Cell) and operand.size < 8:  # there are no higher bytes to be unsure of
        return bounds.extend(value, 8 * operand.size, signed=False)
    return value or intervals.PUBLIC


def _learn(
    state: State,
    memory: Objects,
    copies: list[Operand],
    relation: Relation,
    other: Value,
    signed: bool,
) -> None:
    for operand in copies:
        if type(operand) is Operand or operand.get(state):
            continue
        old = _word(state, operand)
        spans = bounds.allowed(old, relation, other, 8 * operand.size, signed)
        if not (old.exact or other.drift) and old.base == other.base:
            # A loop may test before it steps, or after.
            limits = [(other.low + 1, other.high - 1), (other.low, other.high)]
            memory.marks.suggest(id(copies), old.base, limits)
        new = bounds.restrict(old, spans)
        if new is None:  # nothing gets here yet, so any value is sound
            state.impossible = True
            ends = [end for start, stop in spans if start <= stop for end in (start, stop)]
            nearest = min(ends, key=lambda end: abs(end - old.low), default=old.low)
            new = bounds.between(nearest, nearest, old)
        if isinstance(operand, Reg) and not operand.shift and new != old:
            state.values[operand.index] = new
        elif isinstance(operand, Cell) and operand.size >= 4 and new != old:
            place = operand.locate(state)[0]
            if place and place.base == FRAME and place.exact and place.low % 4 == 0:
                if state.words.get(place.low, (operand.size,))[0] == operand.size:
                    if operand.size == 8 or new.within(1 << 32):
                        state.words[place.low] = operand.size, new
