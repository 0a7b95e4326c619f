"""MXCSR around vector multiplies, and what start-up makes of CPUs other than this one."""

import ctypes
import dataclasses
import struct

import pytest

from ctpy.abi import mxcsr, process
from ctpy.abi.entry import Failure, Gate
from ctpy.abi.image import Image
from ctpy.abi.library import read_library
from ctpy.backend.linker import link
from ctpy.language.types import BytesType
from ctpy.runtime import pages
from ctpy.runtime.loader import Library
from tests.runtime.bodies import assemble, buffer, entry_for, native, scalar
from tests.runtime.c_programs import build

CALLERS = 0x3FA0  # rounds down, and has the flag that Python's own arithmetic would raise
SOURCE = """
unsigned get(void) { return __builtin_ia32_stmxcsr(); }
void set(unsigned value) { __builtin_ia32_ldmxcsr(value); }
"""


@pytest.fixture(scope="module")
def control(tmp_path_factory):
    return build(tmp_path_factory.mktemp("mxcsr"), SOURCE, "-shared", "-fPIC", name="libmxcsr.so")


@pytest.fixture(params=[0x1FBF, 0], ids=["affected", "unaffected"])
def inside(request):
    """What a body should see, on each kind of CPU."""
    pages.routines()
    body = assemble("nop")
    state = Library.from_bytes(link(body, entry_for(body, []))).address(process.STATE_SYMBOL)
    safe = ctypes.c_uint32.from_address(state + process.SAFE_MXCSR)
    real, safe.value = safe.value, request.param
    yield request.param or CALLERS
    safe.value = real


def observe(control, code, fail=False, **changes):
    """MXCSR as the body ends, the word that `code` stores after that, and MXCSR after the call."""
    slots, failures = [buffer("seen", 8, written=True)], (Failure("builtins:KeyError", ""),)
    body = f"{code}; mov rax, V0; stmxcsr [rax]; mov eax, {16 * fail}"
    call = native(body, [BytesType(8)], slots, failures=failures, **changes)
    c, seen = ctypes.CDLL(control), bytearray(8)
    before = c.get()
    try:
        c.set(CALLERS)
        try:
            call(seen)
        except KeyError:
            assert fail
        after = c.get()
    finally:
        c.set(before)
    return *struct.unpack("<2I", seen), after


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("changes", [{}, {"spectre": False, "isolation": "none"}])
def test_it_is_set_for_the_body_and_restored_on_each_way_out(control, inside, fail, changes):
    assert observe(control, "pmuludq xmm0, xmm1", fail, **changes) == (inside, 0, CALLERS)


def test_a_body_without_multiplies_leaves_it_alone(control, inside):
    assert observe(control, "paddq xmm0, xmm1") == (CALLERS, 0, CALLERS)


def test_an_extern_sees_the_callers(control, inside):
    code = "pmullw xmm0, xmm1; call ctpy_gate_0; mov rcx, V0; mov [rcx+4], eax"
    gates = (Gate(str(control), "get", 0, False),)
    assert observe(control, code, gates=gates) == (inside, CALLERS, CALLERS)


class Pretending:
    """An assembler whose `cpuid` answers for another CPU."""

    def __init__(self, asm, vendor, signature, hypervisor=False, leaves=7, leaf_7=(0, 0, 0)):
        ebx, edx, ecx = struct.unpack("<3I", vendor)
        subleaves, ecx_7, edx_7_2 = leaf_7
        self.asm, self.answers = asm, {
            (0, None): (leaves, ebx, ecx, edx),
            (1, None): (signature, 0, hypervisor << 31, 0),
            (7, 0): (subleaves, 0, ecx_7, 0),
            (7, 2): (0, 0, 0, edx_7_2),
        }  # fmt: skip

    def __call__(self, text):
        self.asm(text.replace("cpuid", "call cpuid"))

    def emit_cpuid(self, asm):
        for (leaf, subleaf), words in self.answers.items():
            subleaf_differs = "" if subleaf is None else f"cmp ecx, {subleaf}; jne .next"
            moves = "; ".join(f"mov e{r}x, {w}" for r, w in zip("abcd", words))
            asm(f"cmp eax, {leaf}; jne .next; {subleaf_differs}; {moves}; ret; .next:")
        asm("ud2")


def ask(emit, **cpu):
    """Run `emit(asm)` as a function of one pointer, in r15, that leaves its answer in eax."""
    image = Image(["ask"], stateful=False)
    pretending = Pretending(image.asm, **cpu)

    def routine(asm):
        asm("push rbx; push r15; mov r15, rdi")
        emit(pretending)
        asm("pop r15; pop rbx; ret")

    image.routine("ask", "ask", routine)
    image.routine("cpuid", "cpuid", pretending.emit_cpuid)
    image.lay_out()
    library = Library.from_bytes(image.finish())
    state = ctypes.create_string_buffer(process.STATE_BYTES)
    return library.function("ask", "int", 1)(ctypes.addressof(state))


INTEL, SKYLAKE, BROADWELL, NEWER = b"GenuineIntel", 0x50654, 0x406F1, 0x806F8


@pytest.mark.parametrize(
    ("cpu", "affected"),
    [
        ({"vendor": INTEL, "signature": SKYLAKE}, True),
        ({"vendor": INTEL, "signature": SKYLAKE, "leaf_7": (0, 0, 1 << 5)}, True),
        ({"vendor": INTEL, "signature": SKYLAKE, "leaves": 6, "leaf_7": (2, 0, 1 << 5)}, True),
        ({"vendor": INTEL, "signature": NEWER, "leaf_7": (2, 0, 0x1F)}, True),
        ({"vendor": INTEL, "signature": NEWER, "leaf_7": (2, 0, 1 << 5)}, False),
        ({"vendor": INTEL, "signature": BROADWELL}, False),
        ({"vendor": INTEL, "signature": BROADWELL, "hypervisor": True}, True),
        ({"vendor": b"AuthenticAMD", "signature": 0xA00F11}, False),
    ],
)
def test_which_cpus_need_it(cpu, affected):
    def emit(asm):
        mxcsr.emit_detect(asm)
        asm(f"mov eax, [r15+{process.SAFE_MXCSR}]")

    assert ask(emit, **cpu) == 0x1FBF * affected


@pytest.mark.parametrize(("ecx", "leaves", "asked"), [(16, 7, 1), (8, 7, 0), (16, 6, 0)])
def test_no_key_is_asked_for_on_a_cpu_without_them(ecx, leaves, asked):
    def emit(asm):
        # This library imports nothing, so it has no environment to read.
        text = process._unless_keys_serve(".no").replace("[rip+secure_getenv]", "0")
        asm(f"{text}; mov eax, 1; jmp .done; .no:; xor eax, eax; .done:")

    assert ask(emit, vendor=INTEL, signature=SKYLAKE, leaves=leaves, leaf_7=(0, ecx, 0)) == asked


@pytest.mark.parametrize(
    ("code", "multiplies"),
    [
        ("pmaddwd xmm0, xmm1", True),
        ("vpmadd52luq zmm0, zmm1, zmm2", True),
        ("vpmullq zmm0, zmm1, zmm2", True),
        ("vpmultishiftqb zmm0, zmm1, zmm2; pclmulqdq xmm0, xmm1, 0; imul eax, eax", False),
    ],
)
def test_the_linker_declares_multiplies(code, multiplies):
    body = assemble(code)
    entry = dataclasses.replace(entry_for(body, [scalar("x")]), vector_multiplies=not multiplies)
    assert read_library(link(body, entry))[0].entry.vector_multiplies == multiplies
