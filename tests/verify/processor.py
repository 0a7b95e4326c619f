"""Run short pieces of code on many inputs: natively, or on Bochs for what this CPU lacks.

An input is a record of RECORD bytes. It gives rax to rbx, the flags, k1 to k3, vector registers 0
to 3 and 64 bytes of memory, and gets their new contents. rbp points at it.
"""

import ctypes
import mmap
import struct

from tests.support import CPU_FEATURES, bochs, require
from tests.verify.assembly import assemble

GENERAL, FLAGS, CODE, MASKS, VECTORS, MEMORY, RECORD = 0, 32, 40, 48, 128, 384, 448


def vector_bytes(native):
    if not native or "avx512bw" in CPU_FEATURES:
        return 64
    return 32 if "avx" in CPU_FEATURES else 16


def _driver(width):
    """A function of the first record and the number of them."""
    pairs = [("mov", name, GENERAL + 8 * n) for n, name in enumerate(["rax", "rcx", "rdx", "rbx"])]
    move, name = {16: ("movups", "xmm"), 32: ("vmovups", "ymm"), 64: ("vmovups", "zmm")}[width]
    pairs += [(move, f"{name}{n}", VECTORS + 64 * n) for n in range(4)]
    pairs += [("kmovq", f"k{n + 1}", MASKS + 8 * n) for n in range(3 * (width == 64))]
    return assemble(f"""
        push rbx; push rbp; mov rbp, rdi
        1: {"".join(f"{move} {name}, [rbp+{at}];" for move, name, at in pairs)}
        lea rdi, [rip+first]; add rdi, [rbp+{CODE}]
        push [rbp+{FLAGS}]; popfq; call rdi; pushfq; pop [rbp+{FLAGS}]
        {"".join(f"{move} [rbp+{at}], {name};" for move, name, at in pairs)}
        add rbp, {RECORD}; dec rsi; jnz 1b
        pop rbp; pop rbx; ret
    """)


def run(jobs, native):
    """The records after each (code, record) has run."""
    code, places, records = bytearray(_driver(vector_bytes(native))), {}, bytearray()
    for piece, record in jobs:
        if piece not in places:
            places[piece] = len(code)
            code += piece + b"\xc3"
        records += record
        struct.pack_into("<Q", records, len(records) - RECORD + CODE, places[piece])
    records = (_run_natively if native else _run_on_bochs)(bytes(code), records, len(jobs))
    return [records[n : n + RECORD] for n in range(0, len(records), RECORD)]


def _run_natively(code, records, count):
    text = mmap.mmap(-1, len(code), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    data = mmap.mmap(-1, len(records))
    text[:], data[:] = code, records
    start, first = (ctypes.addressof(ctypes.c_char.from_buffer(m)) for m in (text, data))
    ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)(start)(first, count)
    return data[:]


def _run_on_bochs(code, records, count):
    require("bochs")
    machine = bochs.Machine(1)
    first, driver, frame = (machine.place(data) for data in (bytes(records), code, bytes(64)))
    body = assemble(f"""
        movabs rdi, {first}; mov esi, {count}; movabs rax, {driver}; call rax
        xor eax, eax; mov ecx, {bochs.EXIT}; jmp rcx
    """)
    statuses = machine.run(machine.place(body), frame, [machine.place(bytes(64))], 64)
    assert statuses == [0], statuses
    return machine.read(first, len(records))
