"""A `METH_FASTCALL` function in machine code, made for one signature.

It passes arguments that are exactly right straight to the wrapper. Whatever else it meets, it
undoes what it took and gives the call to `General`, so it has no messages and no rules of its own.
It keeps the GIL only for a call no larger than one that it has seen finish in microseconds.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import FIRST_FAILURE, Slot
from ctpy.abi.image import Image
from ctpy.abi.process import wipe
from ctpy.abi.sizes import emit_size, temporaries
from ctpy.abi.symbols import DETAILED_ENTRY
from ctpy.abi.wrapper import ARGUMENT_REGISTERS, OPEN_KEY, c_words, is_free
from ctpy.build import Layout
from ctpy.language.passing import check_format
from ctpy.language.types import ArrayType, Declared, IntType, StructType
from ctpy.runtime import results
from ctpy.runtime.loader import Library, address_of, ffi
from ctpy.runtime.protected import Protected

if TYPE_CHECKING:
    from ctpy.runtime.call import General

_API = (
    "PyBool_FromLong", "PyBuffer_Release", "PyBytes_FromStringAndSize", "PyErr_Clear",
    "PyErr_Occurred", "PyEval_RestoreThread", "PyEval_SaveThread", "PyLong_AsLongLong",
    "PyLong_AsUnsignedLongLong", "PyLong_FromLongLong", "PyLong_FromUnsignedLongLong",
    "PyObject_GetAttr", "PyObject_GetBuffer", "PyObject_Vectorcall", "Py_DecRef", "Py_IncRef",
    "_PyBytes_Resize",
)  # fmt: skip
_METH_FASTCALL = 0x80
_WRITABLE, _CONTIGUOUS_WITH_FORMAT = 0x1, 0xC

# Offsets in an object, in a `bytes`, and in a `Py_buffer`.
_TYPE, _LENGTH, _DATA = 8, 16, 32
_VIEW_OWNER, _VIEW_LENGTH, _VIEW_FORMAT, _VIEW_WORDS = 8, 16, 40, 10

_QUICK_CYCLES = 30_000
_PAGES, _MEMORY = "_pages", "_ctpy_memory"

_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def fast_call(general: General) -> Callable[..., Any]:
    """The stub in front of `general`, or `general` itself for a signature that has none."""
    usual_objects = bytes.__basicsize__ == _DATA + 1
    wide = any(isinstance(d.type, IntType) and not slot.scalar for slot, d in general.parameters)
    if not usual_objects or wide or any(True for _ in results.protected_slots(general.layout)):
        return general
    stub = _Stub(general)
    image = Image(["ctpy_stub"], _API, stateful=False)
    image.routine("stub", "ctpy_stub", stub.emit)
    image.lay_out()
    library = Library.from_bytes(image.finish())
    name = ffi.new("char[]", general.entry.name.encode(errors="replace"))
    method = ffi.new(
        "uint64_t[]", [address_of(name), library.address("ctpy_stub"), _METH_FASTCALL, 0]
    )
    function: Callable[..., Any] = _new_function(
        address_of(method), (stub, library, name, method), None
    )
    return function


def _call(function: str) -> str:
    return f"call [rip+import{_API.index(function)}]"


def _is_a(cls: type, otherwise: str) -> str:
    return f"mov rax, {id(cls)}; cmp [rdi+{_TYPE}], rax; jne {otherwise}"


class _Stub:
    """The code holds the addresses of this object's attributes, so the function keeps it alive.

    r12 and r13 are the arguments and their count, and rbx is the result.
    """

    def __init__(self, general: General) -> None:
        self.general, self.entry = general, general.entry
        self.quick = ffi.new("uint64_t[]", 2)  # past the bytes and the scalars of a quick call
        self.fail = lambda words: general.fail(*memoryview(words).cast("q"))
        self.finish = _finisher(general)
        self.direct = _is_direct(general)

        count = c_words(self.entry.slots) + 1
        self.size = 8 * max(count - len(ARGUMENT_REGISTERS), 0)
        self.words = [
            self.reserve() if n < len(ARGUMENT_REGISTERS) else 8 * (n - len(ARGUMENT_REGISTERS))
            for n in range(count)
        ]
        self.unfilled = list(reversed(self.words[:-1]))
        self.measures = [self.reserve() for _ in self.entry.slots]
        self.status = self.reserve(1 + self.entry.details[1])  # then the details
        self.spare = self.reserve(max([2, *(temporaries(s.capacity) for s in self.entry.slots)]))
        self.cells = {k: self.reserve() for k, _ in general.results}  # a length, or a scalar
        self.outputs = {k: self.reserve() for k, _ in general.results}
        buffers = [k for k, (slot, _) in enumerate(general.parameters) if not slot.scalar]
        self.views = {k: self.reserve(_VIEW_WORDS) for k in buffers}
        self.pins = {k: self.reserve() for k in buffers}
        self.memories = {
            k: self.reserve()
            for k in buffers
            if isinstance(general.parameters[k][1].type, StructType)
        }
        self.size += -self.size % 16

    def reserve(self, words: int = 1) -> int:
        self.size += 8 * words
        return self.size - 8 * words

    def emit(self, asm: Assembler) -> None:
        self.asm = asm
        references = [*self.pins.values(), *self.memories.values(), *self.outputs.values()]
        owners = [view + _VIEW_OWNER for view in self.views.values()]
        asm(f"""
            push rbx; push r12; push r13; push r14; push r15; sub rsp, {self.size}
            mov r12, rsi; mov r13, rdx; xor ebx, ebx; xor r14d, r14d
            {"; ".join(f"mov [rsp+{offset}], rbx" for offset in references + owners)}
            lea rax, [rsp+{self.status + 8}]; mov [rsp+{self.words[-1]}], rax
            cmp r13, {len(self.general.parameters)}; jne @general
        """)
        for k, (slot, said) in enumerate(self.general.parameters):
            asm(f"mov rdi, [r12+{8 * k}]")
            if isinstance(said.type, IntType):
                self.integer(k, said.type)
            else:
                self.buffer(k, slot, said)
        for k, slot in self.general.results:
            self.output(k, slot)
        self.call()
        self.result()
        asm("@release:")
        for owner in owners:
            asm(f"""
                cmp qword [rsp+{owner}], 0; jne .held; .done:
                cold; .held:; lea rdi, [rsp+{owner - _VIEW_OWNER}]; {_call("PyBuffer_Release")}
                jmp .done
            """)
        for offset in references:
            asm(f"""
                mov rdi, [rsp+{offset}]; test rdi, rdi; jne .held; .done:
                cold; .held:; {_call("Py_DecRef")}; jmp .done
            """)
        asm(f"""
            mov rax, rbx; test r14, r14; jne .pass_on
          .return:
            add rsp, {self.size}; pop r15; pop r14; pop r13; pop r12; pop rbx; ret
          .pass_on:
            mov rdi, {id(self.general)}; mov rsi, r12; mov rdx, r13; xor ecx, ecx
            {_call("PyObject_Vectorcall")}; jmp .return
          @general:
            {_call("PyErr_Clear")}; xor ebx, ebx; mov r14d, 1; jmp @release
          @failed:
            cmp eax, {FIRST_FAILURE}; jb @general
            mov eax, eax; mov [rsp+{self.status}], rax
            lea rdi, [rsp+{self.status}]; mov esi, {8 + 8 * self.entry.details[1]}
            {_call("PyBytes_FromStringAndSize")}; test rax, rax; je @release
            mov [rsp+{self.spare}], rax
            mov rdi, {id(self.fail)}; lea rsi, [rsp+{self.spare}]; mov edx, 1; xor ecx, ecx
            {_call("PyObject_Vectorcall")}
            mov rdi, [rsp+{self.spare}]; {_call("Py_DecRef")}; jmp @release
        """)

    def word(self, register: str) -> str:
        return f"mov [rsp+{self.unfilled.pop()}], {register}"

    def integer(self, k: int, described: IntType) -> None:
        if described.python is bool:
            self.asm(f"""
                {_is_a(bool, "@general")}
                xor eax, eax; mov edx, 1; mov rcx, {id(True)}; cmp rdi, rcx; cmove eax, edx
            """)
        else:
            convert = "PyLong_AsLongLong" if described.lo < 0 else "PyLong_AsUnsignedLongLong"
            self.asm(f"""
                {_is_a(int, "@general")}; {_call(convert)}; cmp rax, -1; je .doubt
              .converted:
                mov rcx, {described.lo}; mov rdx, rax; sub rdx, rcx
                mov rcx, {described.hi - described.lo}; cmp rdx, rcx; ja @general
              cold
              .doubt:
                {_call("PyErr_Occurred")}; test rax, rax; jne @general; mov rax, -1; jmp .converted
            """)
        self.asm(f"{self.word('rax')}; mov [rsp+{self.measures[k]}], rax")

    def buffer(self, k: int, slot: Slot, said: Declared) -> None:
        asm, view, described = self.asm, self.views[k], said.type
        if isinstance(described, StructType):
            asm(f"""
                {_is_a(described.python, "@general")}
                mov rsi, {id(_MEMORY)}; {_call("PyObject_GetAttr")}; test rax, rax; je @general
                mov [rsp+{self.memories[k]}], rax; mov rdi, rax
            """)
        is_array = isinstance(described, ArrayType)
        codes = _formats(described) if isinstance(described, ArrayType) else ["B"]
        formats = "; ".join(f"cmp word [rax], {ord(code)}; je .typed" for code in codes)
        plain = f"{_is_a(bytes, '.other')}; lea rcx, [rdi+{_DATA}]; mov rax, [rdi+{_LENGTH}]"
        secret = slot.secret and said.label != "public"
        asm(f"""
            {"jmp .other" if slot.written or is_array else plain}
          .found:
          cold
          .other:
            {_is_a(Protected, ".view") if secret else "jmp .view"}
            mov rsi, {id(_PAGES)}; {_call("PyObject_GetAttr")}; test rax, rax; je @general
            mov [rsp+{self.pins[k]}], rax; mov rcx, {id(None)}; cmp rax, rcx; je @general
            or qword [rsp+{self.words[-1]}], {OPEN_KEY}
            mov rcx, [rax+{_DATA}]; mov rax, [rax+{_DATA + 8}]; test rax, rax; js @general
            jmp .found
          .view:
            lea rsi, [rsp+{view}]; mov edx, {_CONTIGUOUS_WITH_FORMAT | _WRITABLE * slot.written}
            {_call("PyObject_GetBuffer")}; test eax, eax; je .got
            mov qword [rsp+{view + _VIEW_OWNER}], 0; jmp @general
          .got:
            mov rax, [rsp+{view + _VIEW_FORMAT}]; test rax, rax; je @general
            {formats}; jmp @general
          .typed:
            mov rcx, [rsp+{view}]; mov rax, [rsp+{view + _VIEW_LENGTH}]; jmp .found
        """)
        asm(f"{self.word('rcx')}; mov [rsp+{self.measures[k]}], rax")
        if slot.size is not None:
            asm(f"mov rcx, {slot.size}; cmp rax, rcx; jne @general")
            return
        if slot.item > 1:
            asm(f"xor edx, edx; mov rcx, {slot.item}; div rcx; test rdx, rdx; jne @general")
        asm(self.word("rax"))

    def output(self, k: int, slot: Slot) -> None:
        asm, cell, size = self.asm, f"[rsp+{self.cells[k]}]", f"[rsp+{self.measures[k]}]"
        if self.direct and self.general.layout[0] != "bytes":
            asm(f"mov qword {cell}, 0; lea rax, {cell}; {self.word('rax')}")
            return
        needed = slot.capacity if slot.size is None else slot.size
        emit_size(asm, needed or 0, self.entry.slots, self.measures, self.spare, "@general")
        asm(f"""
            mov {size}, rax; xor edi, edi; mov rsi, rax; {_call("PyBytes_FromStringAndSize")}
            test rax, rax; je @general
            mov [rsp+{self.outputs[k]}], rax; lea rdx, [rax+{_DATA}]; {self.word("rdx")}
        """)
        if not _is_all_bytes(self.general.layout):  # a body skips padding, and what is not chosen
            asm(wipe("rdx", size))
        if is_free(slot):
            divide = f"xor edx, edx; mov rcx, {slot.item}; div rcx" if slot.item > 1 else ""
            asm(f"mov rax, {size}; {divide}; mov {cell}, rax; lea rax, {cell}; {self.word('rax')}")

    def call(self) -> None:
        slots = [
            (self.measures[k], s) for k, s in enumerate(self.entry.slots) if s.role != "scratch"
        ]
        total = "; ".join(f"add r8, [rsp+{at}]" for at, slot in slots if is_free(slot))
        counts = "; ".join(
            f"or r9, [rsp+{at}]" for at, slot in slots if slot.scalar and not slot.secret
        )
        measure = f"mov r8d, 1; xor r9d, r9d; {total}; {counts}; mov rax, {address_of(self.quick)}"
        pairs = zip(ARGUMENT_REGISTERS, self.words, strict=False)
        enter = "; ".join(f"mov {register}, [rsp+{word}]" for register, word in pairs)
        enter += f"; mov rax, {self.general.library.address(DETAILED_ENTRY)}; call rax"
        clock = "rdtsc; shl rdx, 32; or rax, rdx"
        self.asm(f"""
            {measure}; cmp r8, [rax]; ja .long; cmp r9, [rax+8]; ja .long
            {enter}; test eax, eax; jne @failed
          .done:
          cold
          .long:
            {_call("PyEval_SaveThread")}; mov [rsp+{self.spare}], rax
            {clock}; mov r15, rax
            {enter}; mov [rsp+{self.status}], eax
            {clock}; sub rax, r15; mov r15, rax
            mov rdi, [rsp+{self.spare}]; {_call("PyEval_RestoreThread")}
            mov eax, [rsp+{self.status}]; test eax, eax; jne @failed
            cmp r15, {0 if self.entry.gates else _QUICK_CYCLES}; jae .done
            {measure}; mov [rax], r8; mov [rax+8], r9; jmp .done
        """)

    def result(self) -> None:
        asm, layout = self.asm, self.general.layout
        for k, slot in self.general.results:
            if is_free(slot):
                asm(f"""
                    mov rsi, {slot.item}; imul rsi, [rsp+{self.cells[k]}]
                    cmp rsi, [rsp+{self.measures[k]}]; jne .trim; .done:
                  cold
                  .trim:
                    lea rdi, [rsp+{self.outputs[k]}]; {_call("_PyBytes_Resize")}
                    test eax, eax; jne @release; jmp .done
                """)
        if not self.direct:
            first = min(self.outputs.values(), default=0)
            asm(f"""
                mov rdi, {id(self.finish)}; lea rsi, [rsp+{first}]; mov edx, {len(self.outputs)}
                xor ecx, ecx; {_call("PyObject_Vectorcall")}; mov rbx, rax
            """)
        elif layout[0] == "none":
            asm(f"mov rbx, {id(None)}; mov rdi, rbx; {_call('Py_IncRef')}")
        elif layout[0] == "bytes":
            output = f"[rsp+{self.outputs[layout[1]]}]"
            asm(f"mov rbx, {output}; mov qword {output}, 0")
        else:
            asm(f"mov rdi, [rsp+{self.cells[layout[1]]}]")
            convert = "PyBool_FromLong" if layout[0] == "bool" else "PyLong_FromUnsignedLongLong"
            if layout[0] == "int" and layout[2]:
                unused = 64 - 8 * (self.entry.slots[layout[1]].size or 0)
                asm(f"shl rdi, {unused}; sar rdi, {unused}")
                convert = "PyLong_FromLongLong"
            asm(f"{_call(convert)}; mov rbx, rax")


def _formats(described: ArrayType) -> list[str]:
    """The one-letter buffer formats that `General` accepts for an array."""
    accepted = []
    codes: Any = "?bBhHiIlLqQ"
    for code in codes:
        with contextlib.suppress(TypeError):
            check_format(memoryview(bytes(8)).cast(code), described, "")
            accepted.append(code)
    return accepted


def _is_direct(general: General) -> bool:
    """Whether the stub makes the result itself."""
    match general.layout, [slot.size for _, slot in general.results]:
        case (("none",), []) | (("bytes", _), [_]):
            return True
        case ("int" | "bool", *_), [int(size)]:
            return 0 < size <= 8
    return False


def _is_all_bytes(layout: Layout) -> bool:
    parts = layout[1:] if layout[0] == "tuple" else [layout]
    return all(part[0] == "bytes" for part in parts)


def _finisher(general: General) -> Callable[..., Any]:
    """Makes any other result from the `bytes` of each slot."""
    slots = [k for k, _ in general.results]
    if general.layout == ("tuple", *zip(itertools.repeat("bytes"), slots)):
        return lambda *parts: parts
    return lambda *parts: general.rebuild(dict(zip(slots, parts, strict=True)))
