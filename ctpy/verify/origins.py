"""Follow a C function's addresses wherever they go, as taint follows secrets.

`public + (key - public)` has the base of one buffer and points into another. Its `Value` cannot
show that, since the difference is just some number. Its origin does: see `objects`.
"""

from __future__ import annotations

from collections.abc import Callable

from iced_x86 import Instruction, InstructionInfoFactory, OpAccess

from ctpy.verify import bounds, intervals
from ctpy.verify.intervals import FRAME, IMAGE, LINE, Value
from ctpy.verify.memory import covers
from ctpy.verify.objects import MIXED, OUTSIDE, Objects, combined, forget_popped
from ctpy.verify.operands import READS, REGISTERS, Cell, Operand, Reg, operands, register
from ctpy.verify.state import IN_BUFFERS, LOW_PART, RAX, RSP, VECTORS, Effect, State

_CONDITIONAL = (OpAccess.COND_WRITE, OpAccess.READ_COND_WRITE)
_WRITES = (OpAccess.WRITE, OpAccess.READ_WRITE, *_CONDITIONAL)
_KEEPS = (OpAccess.READ, OpAccess.COND_READ, *_CONDITIONAL)


def of(state: State, operand: Operand, memory: Objects) -> int:
    """The origin of an operand."""
    if isinstance(operand, Cell):
        return loaded(state, memory, operand.locate(state)[0], operand.size)
    if not isinstance(operand, Reg):
        return 0
    if _is_low_part(operand):
        return state.origins.get(operand.index + LOW_PART, 0)
    return state.origin(operand.index)


def _is_low_part(part: Reg) -> bool:
    """Whether it is all of what a narrow write replaces: `al`, or `xmm0` under legacy SSE."""
    return not part.shift and part.size == (1 if part.index < VECTORS else 16)


def put(state: State, part: Reg, origin: int) -> None:
    """Give part of a register an origin."""
    state.untouched &= ~(1 << part.index)
    if not part.shift:
        _set(state.origins, part.index + LOW_PART, origin)
    if not _is_low_part(part):
        kept = state.origins.get(part.index, 0) if part.size < 4 else 0
        _set(state.origins, part.index, origin | kept)


def _set(origins: dict[int, int], key: int, origin: int) -> None:
    if origin:
        origins[key] = origin
    else:
        origins.pop(key, None)


def loaded(state: State, memory: Objects, place: Value | None, size: int) -> int:
    """The origin of bytes of memory. What cannot be placed is secret, and needs none."""
    if place is None:
        return 0
    if place.base == IMAGE:
        spans, unwritten = memory.in_library(place, size), memory.library.unwritten
        return 0 if all(covers(unwritten, s.start, s.stop) for s in spans) else OUTSIDE
    if place.base != FRAME:
        return state.origins.get(IN_BUFFERS, 0)
    origin = 0
    for span in memory.reach(state, place, size):
        for offset in span if len(span) <= LINE else state.frame_origins:
            origin |= state.frame_origins.get(offset, 0) if offset in span else 0
    return origin


def store(
    state: State, memory: Objects, place: Value | None, size: int, origin: int, partial: bool
) -> None:
    """Give bytes of memory an origin."""
    if place is None or place.base != FRAME:
        _set(state.origins, IN_BUFFERS, state.origins.get(IN_BUFFERS, 0) | origin)
    elif place.exact and not partial:
        for offset in range(place.low, place.low + size):
            _set(state.frame_origins, offset, origin)
    elif origin:
        for span in memory.reach(state, place, size):
            for offset in span:
                state.frame_origins[offset] = state.frame_origins.get(offset, 0) | origin


def follow(name: str, instruction: Instruction, memory: Objects, effect: Effect) -> Effect:
    """The same effect, which also keeps origins, and bounds what only C needs bounded."""
    info = InstructionInfoFactory().info(instruction)
    used = [(u.register, u.access) for u in info.used_registers() if u.register in REGISTERS]
    cell = Cell(instruction, memory) if info.used_memory() else None
    for term in (instruction.memory_base, instruction.memory_index) if cell else ():
        if term in REGISTERS:  # it says where the data is, and is no part of it
            used.remove((term, OpAccess.READ))
    accesses: list[tuple[Operand, int]] = [(register(*REGISTERS[r]), how) for r, how in used]
    if cell:
        accesses.append((cell, info.used_memory()[0].access))
    inputs = [operand for operand, how in accesses if how in READS or how in _CONDITIONAL]
    outputs = [operand for operand, how in accesses if how in _WRITES]
    if not outputs or name == "vzeroupper":
        return effect
    spelled: list[Operand]
    if name == "cdqe":
        name, spelled = "movsxd", [register(RAX), register(RAX, 4)]
    elif name == "lea":
        spelled = [register(*REGISTERS[instruction.op0_register])]
    else:
        spelled = operands(instruction, memory)
    origin_of = _rule(name, instruction, spelled, inputs, memory)
    evaluate = _value_rule(name, spelled, memory)
    result = spelled[0] if spelled and isinstance(spelled[0], Reg) else None
    if result and (result.index >= VECTORS or result.size < 4 or info.op0_access in _KEEPS):
        result = None  # it is not all of a general register
    # As in `xor eax, eax; setl al`, a byte may be all that a register holds.
    only = outputs[0] if len(outputs) == 1 else None
    byte = only if isinstance(only, Reg) and (only.size, only.shift) == (1, 0) else None
    moves_stack = any(isinstance(output, Reg) and output.index == RSP for output in outputs)

    def followed(state: State) -> None:
        if name == "xchg":
            origins = [of(state, operand, memory) for operand in reversed(outputs)]
        else:
            origins = [origin_of(state)] * len(outputs)
        value = evaluate(state) if evaluate else None
        before = state.values[byte.index] if byte else None
        for output, origin in zip(outputs, origins, strict=True):
            if isinstance(output, Cell):
                store(state, memory, output.locate(state)[0], output.size, origin, output.masked)
        effect(state)
        for output, origin in zip(outputs, origins, strict=True):
            if isinstance(output, Reg):
                put(state, output, origin)
        if result and not state.taint[result.index]:
            value = value or state.values[result.index]
            if result.size == 4:
                value = bounds.extend(value, 32, signed=False)
            state.values[result.index] = value
        if byte and before and before.within(256) and not state.taint[byte.index]:
            state.values[byte.index] = bounds.between(0, 1 if name.startswith("set") else 255)
        if moves_stack:
            forget_popped(state)

    return followed


def _rule(
    name: str,
    instruction: Instruction,
    spelled: list[Operand],
    inputs: list[Operand],
    memory: Objects,
) -> Callable[[State], int]:
    """How to find the origin of a result."""
    constant = _constant(spelled)
    same = len(spelled) == 2 and spelled[0] is spelled[1]
    if (name, constant) in (("and", 0), ("or", -1)) or (name == "sbb" and same):
        return lambda state: 0
    own = OUTSIDE if name == "lea" and instruction.is_ip_rel_memory_operand else 0

    def rule(state: State) -> int:
        origins = [of(state, operand, memory) for operand in inputs]
        if name.startswith("cmov") and len(origins) == 2:  # one or the other, never a mixture
            return origins[0] | origins[1]
        if name == "sub" and not same and _is_distance(state, memory, *spelled):
            return 0
        origin = combined([own, *origins])
        if name == "and" and constant in range(LINE) and not origin & MIXED:
            return 0  # how far one address is from being aligned
        return origin

    return rule


def _constant(spelled: list[Operand]) -> int | None:
    """The immediate of an instruction with two operands, read as signed."""
    if len(spelled) != 2 or type(spelled[1]) is not Operand:
        return None
    half = 1 << 8 * spelled[0].size - 1
    return (spelled[1].number + half) % (2 * half) - half


def _is_distance(state: State, memory: Objects, a: Operand, b: Operand) -> bool:
    """Whether both are addresses of one origin and one base, which their difference cancels."""
    x, y, origin = a.value(state), b.value(state), of(state, a, memory)
    if x is None or y is None or x.base != y.base or not bounds.is_one_object(x.base):
        return False
    return origin == of(state, b, memory) and origin.bit_count() == 1 and origin != MIXED


def _value_rule(
    name: str, spelled: list[Operand], memory: Objects
) -> Callable[[State], Value | None] | None:
    """A better value for the result than `scalar` gives, where there is one."""
    if name in ("movsx", "movsxd"):
        return lambda state: bounds.extend(spelled[1].value(state), 8 * spelled[1].size, True)
    if name == "sub" and spelled[0] is not spelled[1]:
        return lambda state: bounds.subtract(spelled[0].value(state), spelled[1].value(state))
    if name == "imul" and len(spelled) == 2:
        return lambda state: bounds.multiply(spelled[0].value(state), spelled[1].value(state))
    if name == "neg":
        return lambda state: bounds.subtract(intervals.constant(0), spelled[0].value(state))
    if name == "or" and _constant(spelled) == -1:
        return lambda state: intervals.constant(-1)
    return None
