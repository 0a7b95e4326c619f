"""Machine code that makes Python integers and lists of the memory that a body wrote.

Each piece leaves a new reference in rax, or jumps to `@release` with an exception set.
"""

from __future__ import annotations

import math

from ctpy.build import Layout
from ctpy.language.arrays import Item
from ctpy.language.types import ArrayType, IntType
from ctpy.runtime.capi import call
from ctpy.runtime.frame import WIPE_BYTES, Frame

WORD_SIZES = (1, 2, 4, 8)
OR_LEAVE = "test rax, rax; je @release"

# By size, and whether it is signed.
_LOADS = {
    (1, False): "movzx edi, byte", (2, False): "movzx edi, word",
    (4, False): "mov edi, dword", (8, False): "mov rdi, qword",
    (1, True): "movsx rdi, byte", (2, True): "movsx rdi, word",
    (4, True): "movsxd rdi, dword", (8, True): "mov rdi, qword",
}  # fmt: skip


def emit_bool(frame: Frame, memory: str) -> None:
    frame.asm(f"movzx edi, byte {memory}; {call('PyBool_FromLong')}")


def emit_integer(frame: Frame, memory: str, size: int, signed: bool) -> None:
    """One of WORD_SIZES."""
    convert = "PyLong_FromLong" if signed or size < 8 else "PyLong_FromUnsignedLong"
    frame.asm(f"{_LOADS[size, signed]} {memory}; {call(convert)}; {OR_LEAVE}")


def emit_wide_integer(frame: Frame, limbs: str, signed: bool) -> None:
    """From the `bytes` that the word `limbs` refers to."""
    frame.asm(frame.call_little_endian(int.from_bytes, limbs, signed=signed))
    frame.asm(OR_LEAVE)


def shape_and_leaf(item: Item) -> tuple[tuple[int, ...], Layout]:
    """An array of such items, as a `Layout` describes it."""
    if isinstance(item, ArrayType):
        shape, leaf = shape_and_leaf(item.item)
        return (item.length or 0, *shape), leaf
    if isinstance(item, IntType):
        return (), ("bool",) if item.python is bool else ("int", item.size, item.lo < 0)
    return (), ("bytes", item.size)


def row_bytes(shape: tuple[int, ...], leaf: Layout) -> int:
    size: int = 1 if leaf[0] == "bool" else leaf[1]
    return size * math.prod(shape)


def emit_array(frame: Frame, shape: tuple[int, ...], leaf: Layout) -> None:
    """Nested lists of the rax bytes at r15. Rows are not empty."""
    frame.asm(f"xor edx, edx; mov rcx, {row_bytes(shape, leaf)}; div rcx; mov rdi, rax")
    _emit_list(frame, shape, leaf)


def _emit_list(frame: Frame, shape: tuple[int, ...], leaf: Layout) -> None:
    """A list of rdi items, past which r15 then is."""
    asm, made, count, index = frame.asm, frame.reference(), frame.word(), frame.word()
    more, done = frame.label(), frame.label()
    asm(f"""
        mov {count}, rdi; {call("PyList_New")}; {OR_LEAVE}; mov {made}, rax; xor esi, esi
      {more}:
        cmp rsi, {count}; jae {done}; mov {index}, rsi
    """)
    if shape:
        asm(f"mov rdi, {shape[0]}")
        _emit_list(frame, shape[1:], leaf)
    else:
        _emit_leaf(frame, leaf)
        asm(f"add r15, {row_bytes((), leaf)}")
    asm(f"""
        mov rdi, {made}; mov rsi, {index}; mov rdx, rax; {call("PyList_SetItem")}
        mov rsi, {index}; add rsi, 1; jmp {more}
      {done}:
        mov rax, {made}; mov qword {made}, 0
    """)


def _emit_leaf(frame: Frame, leaf: Layout) -> None:
    if leaf[0] == "bool":
        emit_bool(frame, "[r15]")
    elif leaf[0] == "int" and leaf[1] in WORD_SIZES:
        emit_integer(frame, "[r15]", leaf[1], leaf[2])
    else:
        frame.asm(f"mov rdi, r15; mov rsi, {leaf[1]}; {call('PyBytes_FromStringAndSize')}")
        frame.asm(OR_LEAVE)
        if leaf[0] == "int":
            limbs, made = frame.temporary(), frame.word()
            frame.asm(f"mov {limbs}, rax")
            emit_wide_integer(frame, limbs, leaf[2])
            frame.asm(f"""
                mov {made}, rax; mov rdi, {limbs}; {WIPE_BYTES}
                mov rdi, {limbs}; mov qword {limbs}, 0; {call("Py_DecRef")}; mov rax, {made}
            """)
