"""Single-step a body under ptrace, noting every address that it runs or touches.

This shares nothing with the verifier but the decoder, and sees what the CPU really does.
"""

import contextlib
import ctypes
import functools
import mmap
import os
import signal
import warnings

import iced_x86 as iced

from tests.support.frames import Body

_TRACEME, _SINGLESTEP, _GETREGS, _SETREGS = 0, 9, 12, 13
_NAMES = """r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss
fs_base gs_base ds es fs gs""".split()
_NUMBERS = {getattr(iced.Register, name.upper()): name for name in _NAMES if name[0] == "r"}
_DIVISIONS = (iced.Mnemonic.DIV, iced.Mnemonic.IDIV)
_libc = ctypes.CDLL(None, use_errno=True)


class _Registers(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint64) for name in _NAMES]


def traces(function, calls):
    """For each call, a list of steps: the instruction's offset, then the addresses that it uses.

    A division's operands count as addresses. Buffers of equal sizes lie at the same places.
    """
    body = Body(function)
    everything = [body.contents(arguments) for arguments in calls]
    buffers = max(sum(len(c) + 64 for c in each if isinstance(c, bytes)) for each in everything)
    frame = -(-len(body.library) // 4096) * 4096
    memory = mmap.mmap(-1, frame + body.frame_bytes + buffers, prot=7)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory.write(body.library)
    found = []
    with _stopped_child() as child:
        for contents in everything:
            memory.seek(frame + body.frame_bytes)
            places = []
            for content in contents:
                places.append(base + memory.tell())
                if isinstance(content, bytes):
                    memory.write(content + bytes(-len(content) % 64))
            memory.seek(frame + body.below)
            memory.write(body.head(contents, places))
            found.append(_step(child, body, base, base + frame + body.below))
    return found


@contextlib.contextmanager
def _stopped_child():
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        if _libc.ptrace(_TRACEME, 0, None, None) == 0:
            os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(1)
    assert os.WIFSTOPPED(os.waitpid(child, 0)[1]), "this system forbids ptrace"
    try:
        yield child
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _step(child, body, base, rbp):
    registers = _Registers()

    def ptrace(request, data=None):
        assert _libc.ptrace(request, child, None, data) == 0, os.strerror(ctypes.get_errno())

    @functools.cache
    def decode(offset):
        instruction = iced.Decoder(64, body.library[offset : offset + 15], ip=offset).decode()
        return instruction, iced.InstructionInfoFactory().info(instruction).used_memory()

    def value(register):
        return (
            getattr(registers, _NUMBERS[iced.RegisterExt.full_register(register)])
            if register
            else 0
        )

    ptrace(_GETREGS, ctypes.byref(registers))
    registers.rip, registers.rbp, registers.orig_rax = base + body.placed.address, rbp, -1
    ptrace(_SETREGS, ctypes.byref(registers))
    steps = []
    while (offset := registers.rip - base) != body.placed.exit:
        instruction, accesses = decode(offset)
        seen = [
            (value(m.base) + value(m.index) * m.scale + m.displacement) % 2**64 for m in accesses
        ]
        if instruction.mnemonic in _DIVISIONS:
            seen += [registers.rax, value(instruction.op0_register)]
        steps.append((offset, *seen))
        ptrace(_SINGLESTEP)
        status = os.waitpid(child, 0)[1]
        assert os.WSTOPSIG(status) == signal.SIGTRAP, f"the body crashed at {offset:#x}"
        ptrace(_GETREGS, ctypes.byref(registers))
    return steps
