"""The stack frame of a stub, and what the stub must undo whichever way it leaves."""

from __future__ import annotations

import itertools

from ctpy.abi.assembler import Assembler
from ctpy.abi.process import wipe
from ctpy.runtime.capi import DATA, LENGTH, call


class Frame:
    """Places in the frame are offsets from rsp, and are handed out as the code is emitted.

    Code leaves by `@general`, to give the call to `General`; or by `@release`, with an exception
    set or the result in rbx. The arguments are at r12.
    """

    def __init__(self, asm: Assembler, outgoing: int) -> None:
        self.asm, self.size = asm, 8 * outgoing
        self.kept: list[object] = []  # what the code holds the address of
        self.on_entry: list[str] = []  # rbx is zero
        self.on_exit: list[str] = []
        self._labels = itertools.count()

    def reserve(self, words: int = 1) -> int:
        self.size += 8 * words
        return self.size - 8 * words

    def word(self) -> str:
        return f"[rsp+{self.reserve()}]"

    def label(self) -> str:
        return f"@label{next(self._labels)}"

    def constant(self, value: object) -> int:
        """The address of an object, which then lives as long as the code."""
        self.kept.append(value)
        return id(value)

    def forget(self, word: str) -> None:
        """This word may hold a secret, so it is zeroed on the way out."""
        self.on_exit.append(f"mov qword {word}, 0")

    def reference(self, before_release: str = "") -> str:
        """A word that owns an object, or holds zero. `before_release` has the object in rdi."""
        word = self.word()
        self.on_entry.append(f"mov {word}, rbx")
        self.on_exit.append(f"""
            mov rdi, {word}; test rdi, rdi; jne .held; .done:
            cold; .held:; {before_release}; mov rdi, {word}; {call("Py_DecRef")}; jmp .done
        """)
        return word

    def temporary(self) -> str:
        """A reference to a `bytes` that nothing else has seen, which is wiped on the way out."""
        return self.reference(WIPE_BYTES)

    def call_object(self, callee: object, *arguments: str, keywords: tuple[str, ...] = ()) -> str:
        """Text that leaves the result, or zero, in rax. The last arguments go with `keywords`."""
        first = self.reserve(len(arguments))
        stores = (f"mov rcx, {x}; mov [rsp+{first + 8 * n}], rcx" for n, x in enumerate(arguments))
        return f"""
            {"; ".join(stores)}
            mov rdi, {self.constant(callee)}; lea rsi, [rsp+{first}]
            mov edx, {len(arguments) - len(keywords)}
            mov rcx, {self.constant(keywords) if keywords else 0}; {call("PyObject_Vectorcall")}
        """

    def call_little_endian(self, callee: object, *arguments: str, signed: bool) -> str:
        """As `call_object`, for `int.to_bytes` or `int.from_bytes`."""
        order = str(self.constant("little"))
        if not signed:
            return self.call_object(callee, *arguments, order)
        true = str(self.constant(True))
        return self.call_object(callee, *arguments, order, true, keywords=("signed",))


# Text that zeroes the `bytes` in rdi.
WIPE_BYTES = f"mov rdx, [rdi+{LENGTH}]; add rdi, {DATA}; {wipe('rdi', 'rdx')}"
