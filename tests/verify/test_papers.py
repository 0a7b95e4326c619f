"""The attacks that the Jasmin papers draw, in assembly, each beside its repair.

The verifier and the adversary's interpreter must agree on every one.
"""

from dataclasses import replace

import pytest

from tests.verify import assembly
from tests.verify.adversary import Program, find_leak
from tests.verify.assembly import BODY, CONSTANTS, END, EXIT, START, assemble, kinds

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


def test_a_call_is_refused_since_its_return_is_predicted():
    source = "mov rax, r14; call 1f" + LEAK + "mov rax, r15; call 1f; jmp 2f; 1: ret; 2:"
    assert kinds(source) == ["unknown-target"]
