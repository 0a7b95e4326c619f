"""Give a function the C signature that its `Convention` asks for, in machine code.

An adapter calls the function's usual entry, and so adds no check and removes none. It reorders the
arguments, supplies what C does not pass, and turns the status into what C expects. A secret scalar
passes through its stack only where the usual signature puts it there, and is wiped.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.abi.assembler import Assembler
from ctpy.abi.convention import Convention
from ctpy.abi.entry import Slot
from ctpy.abi.status import Status
from ctpy.abi.wrapper import ARGUMENT_REGISTERS, c_words

_IN_REGISTERS = len(ARGUMENT_REGISTERS)


def emit_adapter(asm: Assembler, slots: Sequence[Slot], convention: Convention, usual: str) -> None:
    pushed = max(c_words(slots) - _IN_REGISTERS, 0)
    value, length, promised = (f"[rsp+{8 * (pushed + n)}]" for n in range(3))
    size = 8 * (pushed + 3 | 1)  # which leaves the stack aligned

    # How to load each argument that C passed, by its slot and whether it is the length.
    passed = [(k, n) for k in convention.order for n in range(convention.words(k, slots))]
    loads = {
        word: f"movq rax, xmm{at}"
        if at < _IN_REGISTERS
        else f"mov rax, [rsp+{size + 8 + 8 * (at - _IN_REGISTERS)}]"
        for at, word in enumerate(passed)
    }
    asm(f"sub rsp, {size}")
    for at, register in enumerate(ARGUMENT_REGISTERS[: len(passed)]):
        asm(f"movq xmm{at}, {register}; xor {register}, {register}")
    if convention.returned is not None:
        asm(f"mov qword {value}, 0")
        loads[convention.returned, 0] = f"lea rax, {value}"
    if convention.same_length is not None:
        parameter, result = convention.same_length
        asm(f"{loads[parameter, 1]}; mov {length}, rax; mov {promised}, rax")
        loads[result, 1] = f"lea rax, {length}"

    words = [(k, n) for k, slot in enumerate(slots) for n in range(c_words([slot]))]
    for at, word in enumerate(words):
        place = (
            ARGUMENT_REGISTERS[at] if at < _IN_REGISTERS else f"[rsp+{8 * (at - _IN_REGISTERS)}]"
        )
        asm(f"{loads[word]}; mov {place}, rax")
    asm("; ".join(f"pxor xmm{at}, xmm{at}" for at in range(min(len(passed), _IN_REGISTERS))))
    asm(f"xor eax, eax; call {usual}")
    asm("; ".join(f"mov qword [rsp+{8 * n}], 0" for n in range(pushed)))

    asm("test eax, eax; jne @failed")
    if convention.same_length is not None:
        asm(f"""
            mov rcx, {length}; cmp rcx, {promised}; jne .other
            cold; .other:; mov eax, {Status.LENGTH.value}; jmp @failed
        """)
    if convention.returned is not None:
        asm(f"{_load(slots[convention.returned], value, convention.signed)}; mov qword {value}, 0")
    asm(f"@leave:; add rsp, {size}; ret; @failed:")
    if convention.on_error is not None:
        asm(f"mov rax, {convention.on_error}; jmp @leave")
    else:
        asm("jmp @leave" if convention.returned is None else "ud2")


def _load(slot: Slot, cell: str, signed: bool) -> str:
    """The cell was zero before the result was stored in it."""
    if not signed or slot.size == 8:
        return f"mov rax, {cell}"
    unused = 64 - 8 * (slot.size or 0)
    return f"mov rax, {cell}; shl rax, {unused}; sar rax, {unused}"
