"""The C functions for protected memory, in machine code.

    header | guard | padding, then the bytes | guard

The bytes end where the last guard starts. The read-only header page holds the size of the pages
between the guards. With a protection key, those pages carry it.
"""

from __future__ import annotations

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import GUARD, MAX_BYTES
from ctpy.abi.process import (
    GETRANDOM,
    MPROTECT,
    MUNMAP,
    PAGE,
    emit_close_key,
    emit_open_key,
    map_region,
    syscall,
    wipe,
)
from ctpy.abi.status import Status

_BEFORE = PAGE + GUARD
_EINTR = 4
_ENTER = "push rbx; push r12; push r13; push r14; push r15; mov r15, [rip+state]"
_LEAVE = "pop r15; pop r14; pop r13; pop r12; pop rbx; ret"
# From the caller's pointer to the first page, in r14, and the size of the pages, in r13.
_PAGES = f"mov r14, rdi; and r14, {-PAGE}; mov r13, [r14-{_BEFORE}]"


def _emit_alloc(asm: Assembler) -> None:
    """void *alloc(size_t size): zeroed, or null."""
    header = f"&[r14-{_BEFORE}]"
    asm(f"""
        {_ENTER}
        cmp dword [rip+refuse], 0; jne .failed
        mov rax, {MAX_BYTES}; cmp rdi, rax; jae .failed
        mov rbx, rdi; lea r13, [rdi+{PAGE - 1}]; and r13, {-PAGE}
        {map_region(protected=True, fail=".failed", before=_BEFORE, most_locked=MAX_BYTES)}
        {syscall(MPROTECT, header, PAGE, 3)}
        test rax, rax; jne .unmap
        mov [r14-{_BEFORE}], r13
        {syscall(MPROTECT, header, PAGE, 1)}
        mov rax, r14; add rax, r13; sub rax, rbx
      .leave:
        {_LEAVE}
      .unmap:
        {syscall(MUNMAP, header, f"&[r13+{_BEFORE + GUARD}]")}
      .failed:
        xor eax, eax; jmp .leave
    """)


def _emit_free(asm: Assembler) -> None:
    """void free(void *p)"""
    asm(f"{_ENTER}; test rdi, rdi; je @leave; {_PAGES}")
    emit_open_key(asm)
    asm(wipe("r14", "r13"))
    emit_close_key(asm)
    asm(syscall(MUNMAP, f"&[r14-{_BEFORE}]", f"&[r13+{_BEFORE + GUARD}]"))
    asm(f"@leave:; {_LEAVE}")


def _emit_write(asm: Assembler) -> None:
    """int write(void *dst, const void *src, size_t size). No byte passes through a register."""
    asm(f"""
        {_ENTER}; mov r13, rdx
        xor eax, eax; test r13, r13; je @leave
        mov eax, {Status.NULL.value}; test rdi, rdi; je @leave; test rsi, rsi; je @leave
        mov eax, {Status.LENGTH.value}; mov rcx, {MAX_BYTES}; cmp r13, rcx; jae @leave
        mov eax, {Status.OVERLAP.value}; mov rcx, rdi; sub rcx, rsi
        cmp rcx, r13; jb @leave; neg rcx; cmp rcx, r13; jb @leave
    """)
    emit_open_key(asm)
    asm("mov rcx, r13; rep movsb")
    emit_close_key(asm)
    asm(f"xor eax, eax; @leave:; {_LEAVE}")


def _emit_random(asm: Assembler) -> None:
    """int random(void *dst, size_t size)"""
    asm(f"{_ENTER}; mov r14, rdi; mov r13, rsi; xor ebx, ebx")
    emit_open_key(asm)
    asm(f"""
      .more:
        test r13, r13; je .done
        mov ebx, {Status.NULL.value}; test r14, r14; je .done
        {syscall(GETRANDOM, "r14", "r13", 0)}
        cmp rax, {-_EINTR}; je .more
        mov ebx, {Status.SYSTEM.value}; test rax, rax; js .done
        xor ebx, ebx; add r14, rax; sub r13, rax; jmp .more
      .done:
    """)
    emit_close_key(asm)
    asm(f"mov eax, ebx; {_LEAVE}")


EXPORTED = {"alloc": _emit_alloc, "write": _emit_write, "random": _emit_random, "free": _emit_free}
