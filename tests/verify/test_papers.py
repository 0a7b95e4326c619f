"""The attacks that the Jasmin papers draw, in assembly, each beside its repair.

The verifier and the adversary's interpreter must agree on every one.
"""

from dataclasses import replace

import pytest

from ctpy.abi.entry import Gate
from tests.verify import assembly
from tests.verify.adversary import Program, find_leak
from tests.verify.assembly import BODY, CONSTANTS, END, EXIT, SET_FLAG, START, assemble, kinds

LEAK = "; movzx eax, al; lea rbx, [rip+TABLE]; mov cl, [rbx+rax];"

# "High-Assurance Cryptography in the Spectre Era": figures 1, 2, 8 and 11.
BOUNDS_CHECK = "cmp r14, 8; jae 1f; {} mov rax, [rbp+PUB+r14*8]" + LEAK + "1:"
STALE_LOAD = "lfence; mov [rbp-8], r15; mov [rbp-8], r14; {} mov rax, [rbp-8]" + LEAK
SHARED_STACK = """
    lfence; mov [rbp+SEC], r15; lfence; add rdx, [rbp+SEC]
    mov [rbp+SEC], r14; {} mov rax, [rbp+SEC]
""" + LEAK  # fmt: skip
# Poly1305 copies its last, partial block to the stack, and a loop that runs on overflows it.
LAST_BLOCK = """
    mov [rbp+PUB+0x110], r14; mov rsi, [rbp+DATA]; mov edx, 16; xor edi, edi
    1: cmp rdi, rdx; jae 2f
       mov cl, [rsi+rdi]; mov r8, rdi; {} mov [rbp+PUB+0x100+r8], cl; inc rdi; jmp 1b
    2: mov rax, [rbp+PUB+0x110]
""" + LEAK  # fmt: skip

# "Protecting Cryptographic Code Against Spectre-RSB": figures 1 and 10.
RETURN_TABLE = """
    mov rax, r14; xor edx, edx; jmp 3f
    1: {}""" + LEAK + """
    mov rax, r15; mov edx, 1; jmp 3f
    3: test edx, edx; jz 1b
"""  # fmt: skip
SECRET_AS_TAG = """
    xor r8d, r8d; test r14, r14; jz 2f
    xor edx, edx; jmp 3f
    1: cmp r8, 0; je 4f; nop; jmp 4f
    2: mov {}, r15; mov edx, 1
    3: test edx, edx; jz 1b
    4:
"""

FIGURES = {
    "era-1": (BOUNDS_CHECK, "", "and r14d, 7;", "secret-address"),
    "era-2": (STALE_LOAD, "", "lfence;", "store-bypass"),
    "era-8": (SHARED_STACK, "", "lfence;", "store-bypass"),
    "era-11": (LAST_BLOCK, "", "and r8d, 15;", "unplaced-store"),
    "rsb-1": (RETURN_TABLE, "", "mov rax, [rbp+COUNT]", "secret-address"),
    "rsb-10": (SECRET_AS_TAG, "r8", "r9", "secret-branch"),
}


def leak(source, bypass):
    image = (bytes(BODY) + assemble(f"{START}\n{source}\n{END}")).ljust(CONSTANTS.stop, b"\0")
    program = Program(
        image,
        range(BODY, CONSTANTS.start),
        EXIT,
        CONSTANTS,
        replace(assembly.ENTRY, features=("sse2",)),
    )
    return find_leak(program, bypass=bypass)


@pytest.mark.parametrize("figure", FIGURES)
def test_figure(figure):
    template, broken, repaired, kind = FIGURES[figure]
    bypass = kind == "store-bypass"
    options = {"store_bypass": "fenced"} if bypass else {}
    assert kind in kinds(template.format(broken), **options)
    assert leak(template.format(broken), bypass), "it leaks, and only under a directive"
    assert kinds(template.format(repaired), **options) == []
    assert leak(template.format(repaired), bypass) is None


# Selective load hardening, from the second paper. r13 is the flag and r12 is zero. A load past the
# bounds test reaches a secret, so the value is masked before it is released.
PROTECT = "and rax, r13; nop dword ptr [rax+RELEASE]" + LEAK
GUARDED_LOAD = """
    {set}; {before}
    cmp r14, 8; jae 1f; {passed}
    {between}; mov rax, [rbp+PUB+r14*8]; {protect} jmp 2f
    1: {taken}
    2:
    """
KEPT = {
    "set": SET_FLAG,
    "before": "",
    "passed": "cmovae r13, r12",
    "between": "",
    "protect": PROTECT,
    "taken": "cmovb r13, r12",
}
SPILL = """
    mov [rbp-8], r13; mov ecx, r14d; and ecx, {}; or qword ptr [rbp-16+rcx], -1; mov r13, [rbp-8]
"""
STALE, UNFENCED = "stale-flag", "missing-fence"
FAULTS = {
    "no update": ({"passed": ""}, STALE),
    "the other way's update": ({"passed": "cmovb r13, r12", "taken": "cmovae r13, r12"}, STALE),
    "an update on another condition": (
        {"passed": "cmove r13, r12", "taken": "cmovne r13, r12"},
        STALE,
    ),
    "an update after the condition is lost": ({"passed": "cmp r12, 1; cmovae r13, r12"}, STALE),
    "an update that does not clear": ({"before": "mov r12, -1"}, STALE),
    "a copy from before the branch": ({"before": "mov r11, r13", "between": "mov r13, r11"}, STALE),
    "a spill from before it": (
        {"before": "mov [rbp-8], r13", "between": "mov r13, [rbp-8]"},
        STALE,
    ),
    "a copy in disguise": ({"before": "lea r11, [r13+1]", "between": "lea r13, [r11-1]"}, STALE),
    "two branches, and an update for the last": (
        {"passed": "cmp r12, 1; jae 1f; cmovae r13, r12"},
        STALE,
    ),
    "a flag that is set again": ({"between": "mov r13, -1"}, STALE),
    "and marked again": ({"between": "mov r13, -1; nop dword ptr [r13+FLAG]"}, UNFENCED),
    "a store that reaches its spill": ({"between": SPILL.format(8)}, STALE),
    "no mask": ({"protect": PROTECT.replace("and rax, r13;", "")}, UNFENCED),
    "a mask on another register": ({"protect": PROTECT.replace("and rax", "and rbx")}, UNFENCED),
    "a mask on part of it": (
        {"protect": "and al, r13b; nop dword ptr [rax+RELEASE]; shr eax, 8" + LEAK},
        UNFENCED,
    ),
    "a second marker for one mask": (
        {
            "protect": "and rbx, r13; nop dword ptr [rbx+RELEASE]; nop dword ptr [rax+RELEASE]"
            + LEAK
        },
        UNFENCED,
    ),
}
DETOURS = {
    "none": "",
    "a copy": "mov r11, r13; xor r13d, r13d; mov r13, r11",
    "a spill out of a store's reach": SPILL.format(0),
    "a loop": """
        xor ecx, ecx; 3: cmp rcx, 2; jae 4f; cmovae r13, r12; inc rcx; jmp 3b; 4: cmovb r13, r12
    """,
}


@pytest.mark.parametrize("detour", DETOURS)
def test_a_flag_that_is_kept_protects_a_load(detour):
    source = GUARDED_LOAD.format(**KEPT | {"between": DETOURS[detour]})
    assert kinds(source) == [] and leak(source, False) is None
    assert kinds(source, format=2) == [UNFENCED, "secret-address"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_missing_or_stale_flag_is_rejected_and_leaks(fault):
    changes, kind = FAULTS[fault]
    source = GUARDED_LOAD.format(**KEPT | changes)
    assert kinds(source)[0] == kind
    assert leak(source, False), "it leaks, and only under a directive"


# Figure 1 again: each return site updates the flag, on the comparison that the table made.
PROTECTED_TABLE = f"""
    {SET_FLAG}; mov rax, r14; xor edx, edx; jmp 3f
    1: {{}}; {PROTECT}
    mov rax, r15; mov edx, 1; jmp 3f
    3: test edx, edx; jz 1b; cmovz r13, r12
"""


def test_a_return_site_must_update_the_flag():
    kept, stale = PROTECTED_TABLE.format("cmovnz r13, r12"), PROTECTED_TABLE.format("")
    assert kinds(kept) == [] and leak(kept, False) is None
    assert kinds(stale) == [STALE] and leak(stale, False)


def test_a_flag_may_not_be_secret_or_outlive_a_call():
    assert kinds(SET_FLAG.replace("-1", "r15") + ";" + PROTECT) == [STALE]
    called = f"{SET_FLAG}; mov [rbp-8], r13; {{}}; mov r13, [rbp-8]; {PROTECT}"
    gates = (Gate("libc.so.6", "getpid", 0, False),)
    assert kinds(called.format(""), gates=gates) == []
    assert kinds(called.format("call gate"), gates=gates) == [STALE]


def test_a_call_is_refused_since_its_return_is_predicted():
    source = "mov rax, r14; call 1f" + LEAK + "mov rax, r15; call 1f; jmp 2f; 1: ret; 2:"
    assert kinds(source) == ["unknown-target"]
