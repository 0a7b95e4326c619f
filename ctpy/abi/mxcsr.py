"""Make vector multiplies take constant time on the Intel CPUs where they may not, in machine code.

By Intel's "MXCSR Configuration Dependent Timing", some operands delay them by a cycle unless MXCSR
is 0x1FBF. An `lfence` must follow loading that value, and come before loading another.
"""

from __future__ import annotations

from ctpy.abi.assembler import Assembler
from ctpy.abi.process import CPU_ASKED, SAFE_MXCSR

_SAFE = 0x1FBF  # the default, with every exception flag already set
_MCDT_NO = 1 << 5  # in edx of leaf 7, subleaf 2
_HYPERVISOR = 1 << 31  # in ecx of leaf 1

# Models of family 6 that are unaffected and too old to say so: Haswell and Broadwell servers, and
# Atoms. A virtual machine may claim any model, so there they count for nothing.
_UNAFFECTED = bytes.fromhex("3f 4f 56  4c 5a 5c 5f 65 6e 75 7a 86 8a 96 9c")
_FAMILY_AND_MODEL = 0x0FFF0FF0  # in eax of leaf 1


def emit_detect(asm: Assembler) -> None:
    """Set `SAFE_MXCSR` in the state if this CPU needs it. Uses rax, rbx, rcx, rdx and r8."""
    vendor = zip(("ebx", "edx", "ecx"), (b"Genu", b"ineI", b"ntel"), strict=True)
    intel = "; ".join(f"cmp {r}, {int.from_bytes(text, 'little')}; jne .done" for r, text in vendor)
    signatures = (model >> 4 << 16 | 6 << 8 | model % 16 << 4 for model in _UNAFFECTED)
    asm(f"""
        cmp dword [r15+{CPU_ASKED}], 0; jne .done; mov dword [r15+{CPU_ASKED}], 1
        xor eax, eax; cpuid; mov r8d, eax; {intel}
        mov eax, 1; cpuid; test ecx, {_HYPERVISOR}; jne .ask
        and eax, {_FAMILY_AND_MODEL}
        {"; ".join(f"cmp eax, {signature}; je .done" for signature in signatures)}
      .ask:
        cmp r8d, 7; jb .affected
        mov eax, 7; xor ecx, ecx; cpuid; cmp eax, 2; jb .affected
        mov eax, 7; mov ecx, 2; cpuid; test edx, {_MCDT_NO}; jne .done
      .affected:
        mov dword [r15+{SAFE_MXCSR}], {_SAFE}
      .done:
    """)


def emit_set(asm: Assembler, saved: str, fence: bool = False) -> None:
    """Keep the present value at `saved`, and load the safe one.

    An `lfence` must follow. With `fence` it is part of this, and only the CPUs that need it run it.
    """
    safe = f"[r15+{SAFE_MXCSR}]"
    load = f"stmxcsr {saved}; ldmxcsr {safe}"
    if fence:
        load += "; lfence"
    asm(f"cmp dword {safe}, 0; je .done; {load}; .done:")


def emit_restore(asm: Assembler, saved: str, fence: bool = False) -> None:
    """An `lfence` must come between the last multiply and this, or be part of it as above."""
    load = f"lfence; ldmxcsr {saved}" if fence else f"ldmxcsr {saved}"
    asm(f"cmp dword [r15+{SAFE_MXCSR}], 0; je .done; {load}; .done:")
