"""The state that every ctpy library in a process shares, and the code that sets it up.

The state is one symbol with GNU_UNIQUE binding, so the loader gives all libraries the same copy.
They therefore share one protection key and one pool of frames, and each accepts the others'
protected memory. Code finds the state at `[rip+state]`, and keeps its address in r15.
"""

from __future__ import annotations

from collections.abc import Iterable

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import GUARD

STATE_SYMBOL = "ctpy_state_v1"
STATE_BYTES = 128
PAGE = 4096

# Offsets in the state.
FEATURES = 0  # 32 bits, by `feature_bits`; zero until the first library is loaded
KEY = 4  # 32 bits
KEY_MASK = 8  # the key's two bits of PKRU; zero without a key
NATIVE = 12  # zero under valgrind, which objects to the canary and to mlock2
RSEQ_FIELD = 16  # where a thread's `rseq_cs` is, from fs; zero without rseq
PROTECTED_POOL = 24
PLAIN_POOL = 32
RSEQ_SIGNATURE = 44
RSEQ_SECTION = 64  # an empty critical section: the kernel forgets it on a signal
# From format 2. A library of format 1 may have set up the rest, and leaves these zero.
CPU_ASKED = 96  # 32 bits: whether SAFE_MXCSR is known
SAFE_MXCSR = 100  # 32 bits: what to load for vector multiplies; zero on a CPU that needs nothing

# System calls.
READ, WRITE, MMAP, MPROTECT, MUNMAP, SIGPROCMASK, MADVISE = 0, 1, 9, 10, 11, 14, 28
SIGPENDING, SIGALTSTACK, PRCTL, GETRANDOM = 127, 131, 157, 318
MLOCK2, PKEY_MPROTECT, PKEY_ALLOC = 325, 329, 330
GET_SPECULATION, SET_SPECULATION = 52, 53

# Valgrind's requests.
_RUNNING_ON_VALGRIND, MAKE_MEMORY_DEFINED = 0x1001, 0x4D430002

# Locked memory is scarce (8 MiB by default), and keys need it more than a long message does.
MOST_LOCKED = 1 << 20

# Feature: the CPUID leaf, its register and bit, and the bits of XCR0 that the kernel must have set.
_CPUID = {
    "sse2": (1, "edx", 26, 0),
    "cmov": (1, "edx", 15, 0),
    "ssse3": (1, "ecx", 9, 0),
    "sse4.1": (1, "ecx", 19, 0),
    "sse4.2": (1, "ecx", 20, 0),
    "popcnt": (1, "ecx", 23, 0),
    "aes": (1, "ecx", 25, 0),
    "pclmul": (1, "ecx", 1, 0),
    "avx": (1, "ecx", 28, 0x06),
    "avx2": (7, "ebx", 5, 0x06),
    "bmi": (7, "ebx", 3, 0),
    "bmi2": (7, "ebx", 8, 0),
    "adx": (7, "ebx", 19, 0),
    "sha": (7, "ebx", 29, 0),
    "vaes": (7, "ecx", 9, 0x06),
    "vpclmulqdq": (7, "ecx", 10, 0x06),
    "avx512f": (7, "ebx", 16, 0xE6),
    "avx512dq": (7, "ebx", 17, 0xE6),
    "avx512bw": (7, "ebx", 30, 0xE6),
    "avx512vl": (7, "ebx", 31, 0xE6),
    "avx512ifma": (7, "ebx", 21, 0xE6),
    "avx512vbmi": (7, "ecx", 1, 0xE6),
}
CPU_FEATURES = tuple(_CPUID)
_OSPKE = 1 << 4  # in ecx of leaf 7: the kernel has turned protection keys on


def imports(format: int) -> list[str]:
    """What `init` reads through the loader's table. Each may be missing."""
    names = ["environ", "__rseq_offset", "__rseq_size"]
    if format >= 2:
        names.append("secure_getenv")
    return names


def feature_bits(names: Iterable[str]) -> int:
    """The bits of FEATURES for CPU features and "ssbd"."""
    return sum(1 << (*CPU_FEATURES, "ssbd").index(name) for name in set(names))


def syscall(number: int, *arguments: int | str) -> str:
    """Text for a system call. An argument is a number, a register, `[memory]` or `&[memory]`."""
    text = ""
    for register, value in zip(("rdi", "rsi", "rdx", "r10", "r8", "r9"), arguments, strict=False):
        source = str(value)
        text += f"{'lea' if source[0] == '&' else 'mov'} {register}, {source.lstrip('&')}; "
    return f"{text}mov eax, {number}; syscall"


def tell_valgrind(request: int, first: str = "rax", second: int = 0) -> str:
    """Text for a client request, which a CPU ignores. The answer, or 0, is in rdx. Uses rax."""
    return f"""
        sub rsp, 48; mov qword [rsp], {request}; mov [rsp+8], {first}; mov qword [rsp+16], {second}
        mov rax, rsp; xor edx, edx
        rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx; add rsp, 48
    """


def emit_init_start(asm: Assembler, format: int) -> None:
    """Start `init`, which the loader runs under its lock: set up the state and `[rip+refuse]`.

    What comes between this and `emit_init_end` may call C, and use rbx and r12.
    """
    asm(f"""
        push rbx; push r12; push r15
        mov r15, [rip+state]
        cmp dword [r15+{FEATURES}], 0; jne @ready
        {_unless_keys_serve(".no_key") if format >= 2 else ""}
        {syscall(PKEY_ALLOC, 0, 1)}
        test eax, eax; js .no_key
        mov [r15+{KEY}], eax
        mov ecx, eax; add ecx, ecx; mov eax, 3; shl eax, cl; mov [r15+{KEY_MASK}], eax
      .no_key:

        {tell_valgrind(_RUNNING_ON_VALGRIND)}
        test edx, edx; jne .no_rseq
        mov dword [r15+{NATIVE}], 1

        mov rax, [rip+__rseq_size]; test rax, rax; je .no_rseq
        cmp dword [rax], 0; je .no_rseq
        mov rax, [rip+__rseq_offset]; mov rax, [rax]; add rax, 8; mov [r15+{RSEQ_FIELD}], rax
        mov dword [r15+{RSEQ_SIGNATURE}], 0x53053053
        lea rax, [r15+{RSEQ_SIGNATURE + 4}]; mov [r15+{RSEQ_SECTION + 24}], rax
      .no_rseq:
    """)
    _emit_features(asm)
    name = b"CTPY_REQUIRE_MPK=1\0"
    matches = "; ".join(f"cmp byte [rcx+{i}], {c}; jne .next" for i, c in enumerate(name))
    asm(f"""
      @ready:
        cmp dword [r15+{KEY_MASK}], 0; jne .done
        mov rax, [rip+environ]; test rax, rax; je .done
        mov rax, [rax]; test rax, rax; je .done
      .next:
        mov rcx, [rax]; add rax, 8; test rcx, rcx; je .done
        {matches}
        mov dword [rip+refuse], 1
      .done:
    """)


def emit_init_end(asm: Assembler) -> None:
    asm("pop r15; pop r12; pop rbx; ret")


def _unless_keys_serve(label: str) -> str:
    """Text that jumps if the CPU has no keys or CTPY_MPK=0: a filter may kill us for asking."""
    return f"""
        xor eax, eax; cpuid; cmp eax, 7; jb {label}
        mov eax, 7; xor ecx, ecx; cpuid; test ecx, {_OSPKE}; je {label}
        mov rbx, [rip+secure_getenv]; test rbx, rbx; je .wanted
        sub rsp, 16; mov rax, {int.from_bytes(b"CTPY_MPK", "little")}
        mov [rsp], rax; mov qword [rsp+8], 0; mov rdi, rsp; call rbx; add rsp, 16
        test rax, rax; je .wanted
        cmp byte [rax], {ord("0")}; jne .wanted; cmp byte [rax+1], 0; je {label}
      .wanted:
    """


def _emit_features(asm: Assembler) -> None:
    asm(f"""
        xor r12d, r12d
        # The control exists, or store bypass is off already, or this CPU has none.
        {syscall(PRCTL, GET_SPECULATION, 0, 0, 0, 0)}
        test eax, eax; js .no_ssbd; cmp eax, 2; je .no_ssbd
        or r12d, {feature_bits(["ssbd"])}
      .no_ssbd:
        xor r8d, r8d; mov eax, 1; cpuid
        test ecx, {1 << 27}; je .no_xcr0
        xor ecx, ecx; xgetbv; mov r8d, eax
      .no_xcr0:
        not r8d
        xor eax, eax; cpuid; mov r9d, eax
    """)
    for leaf in (1, 7):
        asm(f"cmp r9d, {leaf}; jb @known; mov eax, {leaf}; xor ecx, ecx; cpuid")
        for name, (its_leaf, register, bit, xcr0) in _CPUID.items():
            if its_leaf == leaf:
                asm(f"""
                    test {register}, {1 << bit}; je .no; test r8d, {xcr0}; jne .no
                    or r12d, {feature_bits([name])}; .no:
                """)
    asm(f"@known:; mov [r15+{FEATURES}], r12d")


def emit_open_key(asm: Assembler) -> None:
    """Let this thread use protected memory. Uses rax, rcx, rdx and r11."""
    asm(f"""
        mov r11d, [r15+{KEY_MASK}]; test r11d, r11d; je .no_key
        xor ecx, ecx; rdpkru; not r11d; and eax, r11d; wrpkru
      .no_key:
    """)


def emit_close_key(asm: Assembler) -> None:
    asm(f"""
        mov r11d, [r15+{KEY_MASK}]; test r11d, r11d; je .no_key
        xor ecx, ecx; rdpkru; or eax, r11d; wrpkru
      .no_key:
    """)


def map_region(
    *, protected: bool, fail: str, before: int = GUARD, most_locked: int = MOST_LOCKED
) -> str:
    """Text that maps r13 bytes (whole pages) between guards, at r14, or jumps to `fail`."""
    whole = f"&[r13+{before + GUARD}]"
    protect = f"""
        {syscall(MADVISE, "r14", "r13", 16)}  # MADV_DONTDUMP
        mov rax, {most_locked}; cmp r13, rax; ja .unlocked
        cmp dword [r15+{NATIVE}], 0; je .unlocked
        {syscall(MLOCK2, "r14", "r13", 1)}  # MLOCK_ONFAULT; a refusal is not an error
      .unlocked:
        cmp dword [r15+{KEY_MASK}], 0; je .keyless
        mov r10d, [r15+{KEY}]
        {syscall(PKEY_MPROTECT, "r14", "r13", 3)}
        jmp .opened
      .keyless:
    """
    return f"""
        {syscall(MMAP, 0, whole, 0, 0x22, -1, 0)}
        test rax, rax; js {fail}
        lea r14, [rax+{before}]
        {protect if protected else ""}
        {syscall(MPROTECT, "r14", "r13", 3)}
      .opened:
        test rax, rax; je .mapped
        {syscall(MUNMAP, f"&[r14-{before}]", whole)}
        jmp {fail}
      .mapped:
    """


def wipe(address: str, size: str | int) -> str:
    """Text that zeroes memory. Uses rax, rcx and rdi."""
    return f"mov rdi, {address}; mov rcx, {size}; xor eax, eax; rep stosb"
