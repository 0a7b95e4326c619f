"""The model of the general-purpose instructions that are allowed.

An instruction ORs the taints of its sources, and a table maps that to the taint of its result.
The few that compute addresses also give the result a value.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

from iced_x86 import Instruction, Mnemonic, OpKind, RflagsBits

from ctpy.verify import intervals
from ctpy.verify.intervals import FRAME, LINE, Value
from ctpy.verify.memory import Memory
from ctpy.verify.operands import (
    REGISTERS,
    Address,
    Cell,
    Operand,
    Reg,
    UnknownInstructionError,
    register,
)
from ctpy.verify.operands import operands as spelled_out
from ctpy.verify.state import FLAGS, RAX, RDX, Effect, State, ones

Evaluate: TypeAlias = Callable[[State], Value | None]

_CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
_CMOV = {f"cmov{condition}" for condition in _CONDITIONS}
_SET = {f"set{condition}" for condition in _CONDITIONS}
_SHIFTS = {"shl", "shr", "sar", "rol", "ror", "shld", "shrd"}
_WIDEN = {"cbw": 1, "cwde": 2, "cdqe": 4}
_SIGN = {"cwd": 2, "cdq": 4, "cqo": 8}
_VARIABLE_TIME = {"div", "idiv", "bsf", "bsr", "pdep", "pext"}

# A mask below this is taken as its own bound. A tighter one would grow on each trip round a loop.
_WIDE_MASK = 1 << 24

# Byte n of the result depends on: byte n of the sources; bytes n and below; any byte.
_SAME = bytes(range(256))
_UPWARD = bytes(-(taint & -taint) & 0xFF for taint in range(256))
_ANY = bytes([0] + [0xFF] * 255)

# Instructions that need only a table: the table, and whether the first operand is a source too.
_PLAIN = {
    **dict.fromkeys(["and", "or", "xor", "not", *_CMOV], (_SAME, True)),
    **dict.fromkeys(["mov", "movzx", "andn"], (_SAME, False)),
    **dict.fromkeys("add adc adcx adox sub sbb inc dec neg imul".split(), (_UPWARD, True)),
    **dict.fromkeys("blsi blsr blsmsk shlx".split(), (_UPWARD, False)),
    **dict.fromkeys(["bswap", "bts", "btr", "btc", *_SHIFTS], (_ANY, True)),
    **dict.fromkeys("movbe popcnt lzcnt tzcnt rorx shrx sarx bzhi bextr".split(), (_ANY, False)),
    **dict.fromkeys(["pdep", "pext", "movsx", "movsxd", *_SET], (_ANY, False)),
    **dict.fromkeys(["cmp", "test", "bt", "clc", "stc", "cmc"], (_ANY, True)),
}
NAMES = {*_PLAIN, *_WIDEN, *_SIGN, *_VARIABLE_TIME, "lea", "xchg", "mul", "mulx"}


def model(
    name: str, instruction: Instruction, previous: Instruction | None, memory: Memory
) -> Effect:
    """The effect of an instruction. `previous` is one that must have run just before it."""
    if name == "lea":
        return _lea(instruction)
    operands = spelled_out(instruction, memory)
    if name == "xchg":
        return _exchange(*operands)
    if name not in _PLAIN or (name == "imul" and len(operands) == 1):
        return _implicit(name, instruction, operands)

    table, updates = _PLAIN[name]
    sources = operands if updates and (name, len(operands)) != ("imul", 3) else operands[1:]
    results = [] if name in ("cmp", "test", "bt") else operands[:1]
    last = operands[-1] if operands else None
    immediate = last.number if type(last) is Operand else None
    matters = 0xFF  # the bytes of the sources that can affect anything
    if name in ("bt", "bts", "btr", "btc") and isinstance(last, Reg):
        if isinstance(operands[0], Cell):  # the bit's number is part of the address
            raise UnknownInstructionError
        sources = [operands[0], register(last.index, 1)]
    elif name in ("shlx", "shrx", "sarx", "bzhi", "bextr") and isinstance(last, Reg):
        sources = [operands[1], register(last.index, 2 if name == "bextr" else 1)]
    elif name in ("xor", "sub", "sbb", "cmp") and operands[0] is last:
        sources = []
    elif name in ("and", "test", "or") and immediate is not None:
        absorbing = 0xFF if name == "or" else 0
        matters = sum(1 << n for n in range(8) if immediate >> 8 * n & 0xFF != absorbing)
    elif name in ("shl", "shr", "sar") and immediate is not None:
        size = operands[0].size
        table = _shifted(name, size, immediate & (63 if size == 8 else 31))
    elif name == "shl":
        table = _UPWARD
    elif name in ("movsx", "movsxd"):
        table = _extended(operands[1].size)
    elif name in _SET:
        results, sources = operands, []

    if name in _CMOV:
        evaluate: Evaluate | None = _choice(name, instruction, previous, *operands)
    else:
        evaluate = _arithmetic(name, operands, memory.entry.stride) if results else None
    # A shift by zero leaves the flags as they were.
    keeps_flags = name in _SHIFTS and immediate is None
    timed, strided = name in _VARIABLE_TIME, memory.entry.stride > 1
    return _effect(
        instruction, sources, results, table, evaluate, matters, keeps_flags, timed, strided
    )


def _effect(
    instruction: Instruction,
    sources: Sequence[Operand],
    results: Sequence[Operand],
    table: bytes,
    evaluate: Evaluate | None = None,
    matters: int = 0xFF,
    keeps_flags: bool = False,
    timed: bool = False,
    strided: bool = True,
) -> Effect:
    getters = [source.get for source in sources if type(source) is not Operand]
    setters = [result.put for result in results]
    read = instruction.rflags_read
    # An undefined flag may come from the operands, or stay as it was.
    changed = instruction.rflags_written | instruction.rflags_undefined
    replaced = instruction.rflags_modified & ~instruction.rflags_undefined
    kept = -1 if keeps_flags else ~replaced

    def effect(state: State) -> None:
        taint = 0
        for get in getters:
            taint |= get(state)
        flags = state.taint[FLAGS]
        taint = 0xFF if flags & read else taint & matters
        if timed and taint:
            state.alarms.append("variable-time")
        # Only under a stride may a secret be part of an address.
        value = evaluate(state) if evaluate and (strided or not table[taint] & 1) else None
        for put in setters:
            put(state, table[taint], value)
        state.taint[FLAGS] = flags & kept | changed if taint else flags & kept

    return effect


@cache
def _shifted(name: str, size: int, count: int) -> bytes:
    near, far = count // 8, (count + 7) // 8
    if name == "shl":
        return bytes((taint << near | taint << far) & 0xFF for taint in range(256))
    signs = [-(taint >> size - 1 & 1) << size if name == "sar" else 0 for taint in range(256)]
    return bytes(((t | signs[t]) >> near | (t | signs[t]) >> far) & 0xFF for t in range(256))


@cache
def _extended(size: int) -> bytes:
    return bytes((taint | -(taint >> size - 1 & 1) << size) & 0xFF for taint in range(256))


def _implicit(name: str, instruction: Instruction, operands: list[Operand]) -> Effect:
    """Instructions with operands that they do not spell out."""
    if name in _WIDEN:
        size = _WIDEN[name]
        half, whole = register(RAX, size), register(RAX, 2 * size)
        evaluate = _arithmetic("movsx", [whole, half], 1)
        return _effect(instruction, [half], [whole], _extended(size), evaluate)
    if name in _SIGN:
        return _effect(
            instruction, [register(RAX, _SIGN[name])], [register(RDX, _SIGN[name])], _ANY
        )
    size = operands[0].size
    if name == "mulx":
        return _effect(instruction, [register(RDX, size), operands[2]], operands[:2], _ANY)
    if name in ("bsf", "bsr"):
        return _scan(instruction, *operands)
    pair = [register(RAX, 2)] if size == 1 else [register(RAX, size), register(RDX, size)]
    if name in ("mul", "imul"):
        return _effect(instruction, [register(RAX, size), *operands], pair, _ANY)
    return _effect(instruction, [*pair, *operands], pair, _ANY, timed=True)


def _scan(instruction: Instruction, result: Operand, source: Operand) -> Effect:
    """A scan of zero leaves the whole register as it was."""
    assert isinstance(result, Reg)
    scan, whole = _effect(instruction, [source], [result], _ANY, timed=True), register(result.index)

    def effect(state: State) -> None:
        taint = _ANY[source.get(state)] | whole.get(state)
        scan(state)
        whole.put(state, taint)

    return effect


def _lea(instruction: Instruction) -> Effect:
    result = register(*REGISTERS[instruction.op0_register])
    address = Address(instruction, result.size)
    return _effect(
        instruction, [term for term, _ in address.terms], [result], _UPWARD, address.value
    )


def _exchange(a: Operand, b: Operand) -> Effect:
    if isinstance(a, Cell):
        raise UnknownInstructionError

    def effect(state: State) -> None:
        first, second = (a.get(state), a.value(state)), (b.get(state), b.value(state))
        a.put(state, *second)
        b.put(state, *first)

    return effect


def _choice(
    name: str, instruction: Instruction, previous: Instruction | None, a: Operand, b: Operand
) -> Evaluate:
    """A conditional move. Straight after a comparison of its operands, it may be a clamp."""
    clamps = False
    if previous and previous.mnemonic == Mnemonic.CMP and a.size == 8 and isinstance(b, Reg):
        moved = instruction.op0_register, instruction.op1_register
        if previous.op0_kind == previous.op1_kind == OpKind.REGISTER:
            compared = previous.op0_register, previous.op1_register
            clamps = name in ("cmova", "cmovae") and compared == moved
            clamps |= name in ("cmovb", "cmovbe") and compared == moved[::-1]
    read = instruction.rflags_read

    def evaluate(state: State) -> Value | None:
        limit = b.value(state)
        if clamps and a is not b and limit and not (limit.base or limit.drift) and limit.low >= 0:
            value: Value | None = Value(length=limit.length, high=limit.high)
        else:
            value = intervals.join(a.value(state), limit)
        if value and state.taint[FLAGS] & read:
            return value._replace(spread=LINE)
        return value

    return evaluate


def _arithmetic(name: str, operands: list[Operand], stride: int) -> Evaluate | None:
    """How to compute the value of the result, for the instructions that make addresses."""
    a, b = operands[0], operands[-1]
    if a.size < 4:
        return None
    if name == "mov":
        return b.value
    bits = 8 * a.size
    if type(b) is Operand:  # iced extends a 32-bit immediate with zeros
        b = Operand((b.number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))

    def bounded(state: State, high: int, step: int = 1) -> Value | None:
        return intervals.at_most(high, bool(a.get(state) | b.get(state)), stride, step)

    def extend(state: State) -> Value | None:
        value = intervals.truncate(b.value(state), 8 * b.size)
        if value is not None and not value.drift:
            return value
        return intervals.at_most(ones(8 * b.size), bool(b.get(state)), stride)

    def mask(state: State) -> Value | None:
        x, y = a.value(state), b.value(state)
        if x and y and x.base == FRAME and x.exact and y.exact and not y.base:
            if bits == 64 and x.step == LINE and -LINE <= y.low < 0:  # aligning the stack
                return intervals.constant(x.low - (x.residue & ~y.low), FRAME)
        if x is None and y is None:
            return None
        high = intervals.ceiling(intervals.truncate(y, bits), bits)
        if high >= _WIDE_MASK or not (y and y.exact):
            high = min(high, intervals.ceiling(x, bits))
        return bounded(state, high, max(intervals.alignment(x), intervals.alignment(y)))

    def merge(state: State) -> Value | None:
        x, y = a.value(state), b.value(state)
        if x is None or y is None:
            return None
        if y.within(intervals.alignment(x)) or x.within(intervals.alignment(y)):
            return intervals.add(x, y)  # they have no bit in common
        if not (x.within(1 << bits) and y.within(1 << bits)):
            return None
        high = min(x.high + y.high, ones(max(x.high, y.high).bit_length()))
        return bounded(state, high, min(intervals.alignment(x), intervals.alignment(y)))

    def carry(state: State) -> Value | None:
        if state.taint[FLAGS] & RflagsBits.CF:
            return None
        extra = intervals.add(b.value(state), intervals.at_most(1, False, stride))
        return intervals.add(a.value(state), intervals.scale(extra, 1 if name == "adc" else -1))

    def shift_right(state: State) -> Value | None:
        high = intervals.ceiling(a.value(state), bits)
        if name == "sar" and high >> bits - 1:
            return None
        return bounded(state, high >> b.number % bits)

    if name in ("xor", "sub") and a is b:
        return lambda state: intervals.constant(0)
    if name == "movzx":
        return extend
    if name in ("movsx", "movsxd"):
        return lambda state: intervals.sign_extend(b.value(state), 8 * b.size)
    if name == "add":
        return lambda state: intervals.add(a.value(state), b.value(state))
    if name == "sub":
        return lambda state: intervals.add(a.value(state), intervals.scale(b.value(state), -1))
    if name in ("adc", "sbb"):
        return carry
    if name in ("inc", "dec"):
        unit = intervals.constant(1 if name == "inc" else -1)
        return lambda state: intervals.add(a.value(state), unit)
    if name == "neg":
        return lambda state: intervals.scale(a.value(state), -1)
    if name == "and":
        return mask
    if name in ("or", "xor"):
        return merge
    if type(b) is not Operand:
        return None
    if name == "shl":
        return lambda state: intervals.scale(a.value(state), 1 << b.number % bits)
    if name == "imul":
        return lambda state: intervals.scale(operands[1].value(state), b.number)
    return shift_right if name in ("shr", "sar") else None
