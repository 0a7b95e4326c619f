"""The part of a stub that deals with results."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ctpy.abi.entry import Slot
from ctpy.abi.process import wipe
from ctpy.abi.sizes import emit_size
from ctpy.abi.wrapper import is_free
from ctpy.build import Layout
from ctpy.runtime import results, unpacking
from ctpy.runtime.capi import DATA, call
from ctpy.runtime.protected import Protected
from ctpy.runtime.unpacking import OR_LEAVE, WORD_SIZES

if TYPE_CHECKING:
    from ctpy.runtime.call import General
    from ctpy.runtime.stub import Stub


class Outputs:
    """Makes room for each result slot, and after the call makes the Python value of them.

    A small number is in a word of the frame. Any other slot is a `bytes` or a `Protected`.
    """

    def __init__(self, stub: Stub) -> None:
        self.stub, self.asm, self.frame = stub, stub.asm, stub.frame
        self.slots = dict(stub.general.results)
        self.numbers: dict[int, str] = {}
        self.objects: dict[int, str] = {}
        self.lengths: dict[int, str] = {}  # in items, where free
        parts = list(results.slots_in(stub.general.layout))
        self.chooses = any(kind == "choice" for kind, _ in parts)
        self.uses = {k: {kind for kind, slot in parts if slot == k} for k in self.slots}
        for k, slot in self.slots.items():
            self.allocate(k, slot)

    def allocate(self, k: int, slot: Slot) -> None:
        stub, asm, frame, uses = self.stub, self.asm, self.frame, self.uses[k]
        size = f"[rsp+{stub.measures[k]}]"
        if slot.size in WORD_SIZES and uses <= {"int", "bool", "choice"}:
            self.numbers[k] = word = frame.word()
            frame.forget(word)
            asm(f"mov qword {word}, 0; lea rax, {word}; {stub.word('rax')}")
            return
        if "protected" in uses:
            if is_free(slot):
                asm("jmp @general")
            self.objects[k] = frame.reference()
            asm(f"""
                {frame.call_object(functools.partial(Protected.zeros, slot.size or 0))}; {OR_LEAVE}
                mov {self.objects[k]}, rax; mov rdi, rax; {stub.protected()}; {stub.word("rcx")}
            """)
            return
        self.objects[k] = frame.reference() if "bytes" in uses else frame.temporary()
        needed = slot.capacity if slot.size is None else slot.size
        emit_size(asm, needed or 0, stub.entry.slots, stub.measures, stub.spare, "@general")
        asm(f"""
            mov {size}, rax; xor edi, edi; mov rsi, rax; {call("PyBytes_FromStringAndSize")}
            test rax, rax; je @general
            mov {self.objects[k]}, rax; lea rdx, [rax+{DATA}]; {stub.word("rdx")}
        """)
        if uses != {"bytes"} or self.chooses:  # a body skips padding, and what is not chosen
            asm(wipe("rdx", size))
        if is_free(slot):
            self.lengths[k] = length = frame.word()
            divide = f"xor edx, edx; mov rcx, {slot.item}; div rcx" if slot.item > 1 else ""
            asm(f"mov rax, {size}; {divide}; mov {length}, rax; lea rax, {length}")
            asm(stub.word("rax"))

    def emit_result(self) -> None:
        """Leave it in rax."""
        for k in self.lengths:
            if self.uses[k] - {"array"}:
                self.asm(f"""
                    {self.used(k)}; cmp rax, [rsp+{self.stub.measures[k]}]; jne .trim; .done:
                  cold
                  .trim:
                    lea rdi, {self.objects[k]}; mov rsi, rax; {call("_PyBytes_Resize")}
                    test eax, eax; jne @release; jmp .done
                """)
        self.value(self.stub.general.layout)

    def used(self, k: int) -> str:
        """Text that leaves in rax how many bytes of a slot the body filled."""
        slot = self.slots[k]
        if k in self.lengths:
            return f"mov rax, {slot.item}; imul rax, {self.lengths[k]}"
        return f"mov rax, {slot.size}"

    def memory(self, k: int) -> str:
        """An operand for the start of a slot. It may load rax."""
        if k in self.numbers:
            return self.numbers[k]
        self.asm(f"mov rax, {self.objects[k]}")
        return f"[rax+{DATA}]"

    def value(self, layout: Layout) -> None:
        asm, frame = self.asm, self.frame
        match layout:
            case ("none",):
                asm(f"mov rdi, {id(None)}; {call('Py_IncRef')}; mov rax, {id(None)}")
            case ("bytes" | "protected", k):
                asm(f"mov rdi, {self.objects[k]}; {call('Py_IncRef')}; mov rax, {self.objects[k]}")
            case ("bool", k):
                unpacking.emit_bool(frame, self.memory(k))
            case ("int", k, signed) if k in self.numbers:
                unpacking.emit_integer(frame, self.numbers[k], self.slots[k].size or 0, signed)
            case ("int", k, signed):
                unpacking.emit_wide_integer(frame, self.objects[k], signed)
            case ("array", k, shape, leaf) if unpacking.row_bytes(shape, leaf):
                asm(f"mov r15, {self.objects[k]}; add r15, {DATA}; {self.used(k)}")
                unpacking.emit_array(frame, shape, leaf)
            case ("array" | "struct", k, *_):
                rebuild = functools.partial(_rebuild, layout, self.stub.general)
                asm(f"{frame.call_object(rebuild, self.objects[k])}; {OR_LEAVE}")
            case ("tuple" | "list" as kind, *parts):
                self.sequence("PyTuple" if kind == "tuple" else "PyList", parts)
            case ("choice", k, *parts):
                self.choice(k, parts)
            case _:
                raise ValueError(f"{layout[0]!r} is not a kind of result")

    def sequence(self, kind: str, parts: list[Layout]) -> None:
        asm, made = self.asm, self.frame.reference()
        asm(f"mov edi, {len(parts)}; {call(f'{kind}_New')}; {OR_LEAVE}; mov {made}, rax")
        for index, part in enumerate(parts):
            self.value(part)
            asm(f"mov rdi, {made}; mov esi, {index}; mov rdx, rax; {call(f'{kind}_SetItem')}")
        asm(f"mov rax, {made}; mov qword {made}, 0")

    def choice(self, k: int, parts: list[Layout]) -> None:
        asm, done = self.asm, self.frame.label()
        for index, part in enumerate(parts):
            other = self.frame.label()
            asm(f"movzx eax, byte {self.memory(k)}; cmp eax, {index}; jne {other}")
            self.value(part)
            asm(f"jmp {done}; {other}:")
        asm(f"{call('PyErr_BadInternalCall')}; jmp @release; {done}:")


def _rebuild(layout: Layout, general: General, data: bytes) -> Any:
    return results.rebuild(layout, {layout[1]: data}, general.classes)
