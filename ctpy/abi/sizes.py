"""Evaluate a `Size`, in Python and in machine code, with the same saturation."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import MAX_BYTES, Size, Slot

_LARGEST = (1 << 63) - 1
OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "div": operator.floordiv,
}


def evaluate(size: Size, words: Sequence[int]) -> int:
    """The number of bytes, given each parameter's value or size. It may pass MAX_BYTES."""
    return max(_value(size, words), 0)


def _value(size: Size, words: Sequence[int]) -> int:
    if isinstance(size, int):
        return _saturated(size)
    if size[0] == "slot":
        return _saturated(words[size[1]])
    return _saturated(OPERATORS[size[0]](_value(size[1], words), _value(size[2], words)))


def _saturated(value: int) -> int:
    return max(~_LARGEST, min(value, _LARGEST))


def combined(operator: str, first: Size, *rest: Size) -> Size:
    """A formula, with what is known folded."""
    for second in rest:
        if isinstance(first, int) and isinstance(second, int):
            first = _saturated(OPERATORS[operator](first, second))
        elif operator == "mul" and 0 in (first, second):
            first = 0
        elif second != {"add": 0, "mul": 1, "div": 1}.get(operator, first):
            first = (operator, first, second)
    return first


def temporaries(size: Size | None) -> int:
    """How many words of stack `emit_size` needs."""
    if size is None or isinstance(size, int) or size[0] == "slot":
        return 0
    return max(temporaries(size[2]), 1 + temporaries(size[1]))


def emit_size(
    asm: Assembler, size: Size, slots: Sequence[Slot], words: Sequence[int], spare: int, fail: str
) -> None:
    """Leave the number of bytes in rax, or jump to `fail`. Uses rcx and rdx.

    Slot k's value or size is at `rsp + words[k]`, and temporaries start at `rsp + spare`.
    """

    def emit(size: Size, spare: int) -> None:
        if isinstance(size, int):
            asm(f"mov rax, {_saturated(size)}")
            return
        if size[0] == "slot":
            slot = slots[size[1]]
            asm(f"mov rax, [rsp+{words[size[1]]}]")
            if slot.scalar and slot.item == 8 and not slot.signed:
                asm(f"mov rcx, {_LARGEST}; test rax, rax; cmovs rax, rcx")
            return
        emit(size[2], spare)
        asm(f"mov [rsp+{spare}], rax")
        emit(size[1], spare + 8)
        asm(f"mov rcx, [rsp+{spare}]")
        # rdx holds the sign of the exact answer, and then the limit on that side.
        saturate = f"jo .over; .back:; cold; .over:; sar rdx, 63; mov rax, {_LARGEST}; xor rax, rdx"
        asm(
            {
                "add": f"mov rdx, rax; add rax, rcx; {saturate}; jmp .back",
                "mul": f"mov rdx, rax; xor rdx, rcx; imul rax, rcx; {saturate}; jmp .back",
                "min": "cmp rax, rcx; cmovg rax, rcx",
                "max": "cmp rax, rcx; cmovl rax, rcx",
                "div": "cqo; idiv rcx; sar rdx, 63; add rax, rdx",
            }[size[0]]
        )

    emit(size, spare)
    asm(f"""
        xor ecx, ecx; test rax, rax; cmovs rax, rcx
        mov rcx, {MAX_BYTES}; cmp rax, rcx; jae {fail}
    """)
