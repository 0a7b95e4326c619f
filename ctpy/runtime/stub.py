"""A `METH_FASTCALL` function in machine code, made for one signature.

It passes arguments that are exactly right straight to the wrapper. Whatever else it meets, it
undoes what it took and gives the call to `General`, so it has no messages and no rules of its own.
It keeps the GIL only for a call no larger than one that it has seen finish in microseconds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import FIRST_FAILURE, Slot
from ctpy.abi.image import Image
from ctpy.abi.sizes import temporaries
from ctpy.abi.symbols import DETAILED_ENTRY
from ctpy.abi.wrapper import ARGUMENT_REGISTERS, OPEN_KEY, c_words, is_free
from ctpy.language.passing import axes_of, formats_of, refill
from ctpy.language.types import ArrayType, Declared, IntType, StructType
from ctpy.runtime import capi, cells, cpu, packing, pages, results, unpacking
from ctpy.runtime.capi import DATA, HEADER, LENGTH, call, is_a
from ctpy.runtime.frame import Frame
from ctpy.runtime.loader import Library, address_of, ffi
from ctpy.runtime.outputs import Outputs
from ctpy.runtime.protected import Protected
from ctpy.runtime.unpacking import OR_LEAVE

if TYPE_CHECKING:
    from ctpy.runtime.call import General

_WRITABLE, _CONTIGUOUS_WITH_FORMAT = 0x1, 0xC

# Offsets in a `Py_buffer`, and its size.
_VIEW_OWNER, _VIEW_LENGTH, _VIEW_AXES, _VIEW_FORMAT, _VIEW_SHAPE = 8, 16, 36, 40, 48
_VIEW_WORDS = 10

_QUICK_CYCLES = 30_000
_CELL, _MEMORY = "_cell", "_ctpy_memory"


def fast_call(general: General) -> Callable[..., Any]:
    """The stub in front of `general`; or `general` itself, in a Python without the GIL."""
    if not capi.HAS_GIL:
        return general
    stub = Stub(general)
    image = Image(["ctpy_stub"], capi.IMPORTS, stateful=False)
    image.routine("stub", "ctpy_stub", stub.emit)
    image.lay_out()
    library = Library.from_bytes(image.finish())
    kept = general, stub.frame.kept, library
    return capi.builtin(general.entry.name, library.address("ctpy_stub"), kept)


class Stub:
    """The code for one signature.

    r12 and r13 are the arguments and their count, rbx is the result, and r14 is not zero if the
    call is for `General`.
    """

    def __init__(self, general: General) -> None:
        self.general, self.entry = general, general.entry
        self.sealed = not cpu.resident().keyed
        self.spans: list[int] = []  # of the slots that may be protected, if those are sealed
        self.written_lists: list[tuple[int, ArrayType, packing.Packer]] = []

    def emit(self, asm: Assembler) -> None:
        """The prologue comes last, when the frame is known."""
        self.asm = asm
        self.lay_out()
        frame = self.frame
        asm(f"jmp @enter; @start:; cmp r13, {len(self.general.parameters)}; jne @general")
        for k, (slot, said) in enumerate(self.general.parameters):
            asm(f"mov rdi, [r12+{8 * k}]")
            if isinstance(said.type, IntType):
                self.integer(k, slot, said.type)
            else:
                self.buffer(k, slot, said)
        outputs = Outputs(self)
        self.call()
        self.write_back()
        self.raise_failure()
        outputs.emit_result()
        asm("mov rbx, rax; @release:")
        for text in frame.on_exit:
            asm(text)
        size = frame.size + -frame.size % 16
        asm(f"""
            mov rax, rbx; test r14, r14; jne .pass_on
          .return:
            add rsp, {size}; pop r15; pop r14; pop r13; pop r12; pop rbx; ret
          .pass_on:
            mov rdi, {id(self.general)}; mov rsi, r12; mov rdx, r13; xor ecx, ecx
            {call("PyObject_Vectorcall")}; jmp .return
          @general:
            {call("PyErr_Clear")}; mov r14d, 1; jmp @release
          @enter:
            push rbx; push r12; push r13; push r14; push r15; sub rsp, {size}
            mov r12, rsi; mov r13, rdx; xor ebx, ebx; xor r14d, r14d
            {"; ".join(frame.on_entry)}
            lea rax, [rsp+{self.status + 8}]; mov {self.words[-1]}, rax; jmp @start
        """)

    def lay_out(self) -> None:
        count, registers = c_words(self.entry.slots) + 1, len(ARGUMENT_REGISTERS)
        self.frame = frame = Frame(self.asm, outgoing=max(count - registers, 0))
        self.words = [
            frame.word() if n < registers else f"[rsp+{8 * (n - registers)}]" for n in range(count)
        ]
        self.unfilled = list(reversed(self.words[:-1]))
        self.measures = [frame.reserve() for _ in self.entry.slots]
        self.status = frame.reserve(1 + self.entry.details[1])  # then the details
        self.spare = frame.reserve(max([1, *(temporaries(s.capacity) for s in self.entry.slots)]))
        buffers = sum(not isinstance(said.type, IntType) for _, said in self.general.parameters)
        most = buffers + len(results.protected_slots(self.general.layout)) if self.sealed else 0
        self.first_span = frame.reserve(most * cells.SPAN_BYTES // 8)

    def word(self, register: str) -> str:
        """Text that passes the next argument to C."""
        return f"mov {self.unfilled.pop()}, {register}"

    def integer(self, k: int, slot: Slot, described: IntType) -> None:
        measure = f"qword [rsp+{self.measures[k]}]"
        if not slot.scalar:
            packing.emit_limbs(self.frame, described)
            self.asm(f"mov {self.frame.temporary()}, rax; add rax, {DATA}; {self.word('rax')}")
            self.asm(f"mov {measure}, {described.size}")
            return
        packing.emit_integer(self.frame, described)
        if slot.secret:
            self.frame.forget(self.unfilled[-1])
            self.frame.forget(f"[rsp+{self.measures[k]}]")
        self.asm(f"{self.word('rax')}; mov {measure}, rax")

    def buffer(self, k: int, slot: Slot, said: Declared) -> None:
        """Each kind of object leaves its address in rcx and its size in rax, at `found`."""
        asm, frame, described = self.asm, self.frame, said.type
        other, view, found = frame.label(), frame.label(), frame.label()
        if isinstance(described, StructType):
            asm(f"""
                {is_a(described.python, "@general")}
                mov rsi, {id(_MEMORY)}; {call("PyObject_GetAttr")}; test rax, rax; je @general
                mov {frame.reference()}, rax; mov rdi, rax
            """)
        elif isinstance(described, ArrayType):
            if packing.can_pack(described):
                self.sequence(k, slot, described, other)
                asm(f"jmp {found}")
        elif not slot.written:
            asm(f"{is_a(bytes, other)}; lea rcx, [rdi+{DATA}]; mov rax, [rdi+{LENGTH}]")
            asm(f"jmp {found}")
        asm(f"{other}:")
        if slot.secret and said.label != "public":
            asm(f"{is_a(Protected, view)}; {self.protected()}; jmp {found}")
        asm(f"{view}:")
        self.view(slot, described if isinstance(described, ArrayType) else None)
        asm(f"{found}:; {self.word('rcx')}; mov [rsp+{self.measures[k]}], rax")
        if slot.size is not None:
            asm(f"mov rcx, {slot.size}; cmp rax, rcx; jne @general")
            return
        if slot.item > 1:
            asm(f"xor edx, edx; mov rcx, {slot.item}; div rcx; test rdx, rdx; jne @general")
        asm(self.word("rax"))

    def sequence(self, k: int, slot: Slot, described: ArrayType, otherwise: str) -> None:
        written = [
            f"[r12+{8 * n}]"
            for n, (each, said) in enumerate(self.general.parameters)
            if each.written and isinstance(said.type, ArrayType) and n != k
        ]
        packer = packing.Packer(self.frame, written=slot.written, others=written)
        packer.emit(described, otherwise)
        if slot.written:
            self.written_lists.append((k, described, packer))

    def protected(self) -> str:
        """Text that pins the `Protected` in rdi, and finds its address and size."""
        note_span = ""
        if self.sealed:
            span = self.first_span + cells.SPAN_BYTES * len(self.spans)
            self.spans.append(span)
            self.frame.on_entry += [f"mov [rsp+{span + x}], rbx" for x in (cells.SEAL, cells.HELD)]
            note_span = "; ".join(
                f"mov rcx, [rax+{HEADER + field}]; mov [rsp+{span + field}], rcx"
                for field in (cells.ADDRESS, cells.SIZE, cells.SEAL)
            )
        return f"""
            mov rsi, {id(_CELL)}; {call("PyObject_GetAttr")}; test rax, rax; je @general
            mov {self.frame.reference()}, rax; mov rcx, {id(None)}; cmp rax, rcx; je @general
            or qword {self.words[-1]}, {OPEN_KEY}; {note_span}
            mov rcx, [rax+{HEADER + cells.ADDRESS}]; mov rax, [rax+{HEADER + cells.SIZE}]
        """

    def view(self, slot: Slot, array: ArrayType | None) -> None:
        asm, view = self.asm, self.frame.reserve(_VIEW_WORDS)
        owner = f"[rsp+{view + _VIEW_OWNER}]"
        self.frame.on_entry.append(f"mov {owner}, rbx")
        self.frame.on_exit.append(f"""
            cmp qword {owner}, 0; jne .held; .done:
            cold; .held:; lea rdi, [rsp+{view}]; {call("PyBuffer_Release")}; jmp .done
        """)
        codes = formats_of(array) if array else "B"
        flags = _CONTIGUOUS_WITH_FORMAT | _WRITABLE if slot.written else _CONTIGUOUS_WITH_FORMAT
        asm(f"""
            lea rsi, [rsp+{view}]; mov edx, {flags}
            {call("PyObject_GetBuffer")}; test eax, eax; je .got
            mov qword {owner}, 0; jmp @general
          .got:
            mov rax, [rsp+{view + _VIEW_FORMAT}]; test rax, rax; je @general
            {"; ".join(f"cmp word [rax], {ord(code)}; je .typed" for code in codes)}; jmp @general
          .typed:
        """)
        if array and (axes := axes_of(array)):  # flat, or with exactly those after the first
            same = (
                f"mov rcx, {length}; cmp rcx, [rax+{8 * axis}]; jne @general"
                for axis, length in enumerate(axes, 1)
            )
            asm(f"""
                cmp dword [rsp+{view + _VIEW_AXES}], 1; jle .shaped
                cmp dword [rsp+{view + _VIEW_AXES}], {1 + len(axes)}; jne @general
                mov rax, [rsp+{view + _VIEW_SHAPE}]; {"; ".join(same)}
              .shaped:
            """)
        asm(f"mov rcx, [rsp+{view}]; mov rax, [rsp+{view + _VIEW_LENGTH}]")

    def call(self) -> None:
        """Run the wrapper, and leave its status in the frame."""
        quick = ffi.new("uint64_t[]", 2)  # past the bytes and the scalars of a quick call
        self.frame.kept.append(quick)
        slots = [
            (self.measures[k], s) for k, s in enumerate(self.entry.slots) if s.role != "scratch"
        ]
        total = "; ".join(f"add r8, [rsp+{at}]" for at, slot in slots if is_free(slot))
        counts = "; ".join(
            f"or r9, [rsp+{at}]" for at, slot in slots if slot.scalar and not slot.secret
        )
        measure = f"mov r8d, 1; xor r9d, r9d; {total}; {counts}; mov rax, {address_of(quick)}"
        pairs = zip(ARGUMENT_REGISTERS, self.words, strict=False)
        enter = "; ".join(f"mov {register}, {word}" for register, word in pairs)
        enter += f"; mov rax, {self.general.library.address(DETAILED_ENTRY)}; call rax"
        enter += f"; mov eax, eax; mov [rsp+{self.status}], rax"
        clock = "rdtsc; shl rdx, 32; or rax, rdx"
        self.on_spans("hold", "test rax, rax; jne @general")
        self.asm(f"""
            {measure}; cmp r8, [rax]; ja .long; cmp r9, [rax+8]; ja .long
            {enter}
          .done:
          cold
          .long:
            {call("PyEval_SaveThread")}; mov [rsp+{self.spare}], rax
            {clock}; mov r15, rax
            {enter}
            {clock}; sub rax, r15; mov r15, rax
            mov rdi, [rsp+{self.spare}]; {call("PyEval_RestoreThread")}
            cmp dword [rsp+{self.status}], 0; jne .done
            cmp r15, {0 if self.entry.gates else _QUICK_CYCLES}; jae .done
            {measure}; mov [rax], r8; mov [rax+8], r9; jmp .done
        """)
        self.on_spans("release")

    def on_spans(self, routine: str, check: str = "") -> None:
        if self.spans:
            self.asm(f"""
                test byte {self.words[-1]}, {OPEN_KEY}; je .none
                lea rdi, [rsp+{self.spans[0]}]; lea rsi, [rsp+{self.spans[-1] + cells.SPAN_BYTES}]
                mov rax, {pages.routines().address(routine)}; call rax; {check}
              .none:
            """)

    def write_back(self) -> None:
        """Give the caller's lists what the body wrote, even if it then failed."""
        asm, frame = self.asm, self.frame
        asm(f"mov eax, [rsp+{self.status}]; sub eax, 1; cmp eax, {FIRST_FAILURE - 1}; jb @general")
        for index, failure in enumerate(self.entry.failures):
            if failure.argument and self.written_lists:
                asm(f"cmp dword [rsp+{self.status}], {FIRST_FAILURE + index}; je @written")
        for k, described, packer in self.written_lists:
            given, items, done = f"[r12+{8 * k}]", frame.reference(), frame.label()
            asm(f"""
                mov r15, {packer.buffer}; test r15, r15; je {done}
                add r15, {DATA}; mov rax, {packer.size}
            """)
            unpacking.emit_array(frame, *unpacking.shape_and_leaf(described.item))
            asm(f"mov {items}, rax")
            if isinstance(described.item, ArrayType):
                asm(f"{frame.call_object(refill, given, items)}; {OR_LEAVE}")
                asm(f"mov rdi, rax; {call('Py_DecRef')}")
            else:
                asm(f"""
                    mov rdi, {given}; xor esi, esi; mov rdx, {(1 << 63) - 1}; mov rcx, rax
                    {call("PyList_SetSlice")}; test eax, eax; jne @release
                """)
            asm(f"{done}:")
        asm("@written:")

    def raise_failure(self) -> None:
        general, words = self.general, self.frame.reference()

        def fail(status_and_details: bytes) -> None:
            try:
                general.fail(*memoryview(status_and_details).cast("q"))
            except Exception as error:
                general.tidy(error)
                raise

        self.asm(f"""
            cmp dword [rsp+{self.status}], 0; jne .failed
          cold
          .failed:
            lea rdi, [rsp+{self.status}]; mov esi, {8 + 8 * self.entry.details[1]}
            {call("PyBytes_FromStringAndSize")}; {OR_LEAVE}; mov {words}, rax
            {self.frame.call_object(fail, words)}; jmp @release
        """)
