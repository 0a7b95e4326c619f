"""Machine code that turns a Python integer or list into the memory that a body reads.

It takes only objects of exactly the usual classes, so it runs no Python and a list cannot change
under it. For anything else, and anything out of range, it jumps to `@general`.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.abi.process import wipe
from ctpy.language.arrays import Item
from ctpy.language.types import ArrayType, BytesType, IntType, VecType
from ctpy.runtime.capi import DATA, LENGTH, call, is_a, pointer
from ctpy.runtime.frame import Frame

_AT_MOST, _AT_LEAST = 1, 5  # Py_LE and Py_GE


def emit_integer(frame: Frame, described: IntType) -> None:
    """From the object in rdi, a value of at most 64 bits in rax."""
    if described.python is bool:
        frame.asm(f"""
            {is_a(bool, "@general")}
            xor eax, eax; mov edx, 1; mov rcx, {id(True)}; cmp rdi, rcx; cmove eax, edx
        """)
        return
    convert = "PyLong_AsLong" if described.lo < 0 else "PyLong_AsUnsignedLong"
    frame.asm(f"""
        {is_a(int, "@general")}; {call(convert)}; cmp rax, -1; je .doubt
      .converted:
        mov rcx, {described.lo}; mov rdx, rax; sub rdx, rcx
        mov rcx, {described.hi - described.lo}; cmp rdx, rcx; ja @general
      cold
      .doubt:
        {call("PyErr_Occurred")}; test rax, rax; jne @general; mov rax, -1; jmp .converted
    """)


def emit_limbs(frame: Frame, described: IntType) -> None:
    """From the object in rdi, a new `bytes` in rax with a wide integer's limbs, to be wiped."""
    value, signed, bits = frame.word(), described.lo < 0, 8 * described.size
    frame.asm(f"{is_a(int, '@general')}; mov {value}, rdi")
    lowest = -(1 << bits - 1) if signed else 0
    for bound, checked_anyway, relation in [
        (described.lo, lowest, _AT_LEAST),
        (described.hi, lowest + (1 << bits) - 1, _AT_MOST),
    ]:
        if bound != checked_anyway:  # by `to_bytes`
            frame.asm(f"""
                mov rdi, {value}; mov rsi, {frame.constant(bound)}; mov edx, {relation}
                {call("PyObject_RichCompareBool")}; cmp eax, 1; jne @general
            """)
    size = str(frame.constant(described.size))
    to_bytes = frame.call_little_endian(int.to_bytes, value, size, signed=signed)
    frame.asm(f"{to_bytes}; test rax, rax; je @general")


def can_pack(described: Item) -> bool:
    if isinstance(described, ArrayType):
        return bool(described.item.size) and can_pack(described.item)
    return not isinstance(described, VecType)


class Packer:
    """Copies a list, or a tuple, into a temporary buffer. r15 is where the next item goes.

    Lists are passed as copies, so the wrapper cannot see that they share storage. None may be one
    of `others`, the arguments that are written; and a row that is written has no other reference.
    """

    def __init__(self, frame: Frame, *, written: bool, others: Sequence[str]) -> None:
        self.frame, self.written, self.others = frame, written, others
        self.size = frame.word()  # in bytes
        self._end = frame.word()  # of what has been filled; r15 while that is going on
        # An integer is stored as a whole word, so the buffer has one to spare.
        filled = f"add rdi, {DATA}; mov rdx, {self._end}; test rdx, rdx; cmove rdx, r15"
        self.buffer = frame.reference(f"{filled}; sub rdx, rdi; add rdx, 8; {wipe('rdi', 'rdx')}")

    def emit(self, described: ArrayType, otherwise: str) -> None:
        """For the object in rdi, leave the buffer's address in rcx and its size in rax."""
        sequence, getter, count = self._sequence(described, otherwise)
        self.frame.asm(f"""
            mov rsi, {described.item.size}; imul rsi, {count}; jo @general; mov {self.size}, rsi
            add rsi, 8; xor edi, edi; {call("PyBytes_FromStringAndSize")}
            test rax, rax; je @general
            mov {self.buffer}, rax; lea r15, [rax+{DATA}]; mov qword {self._end}, 0
        """)
        self._items(described.item, sequence, getter, count)
        self.frame.asm(f"mov {self._end}, r15; mov rax, {self.size}; mov rcx, r15; sub rcx, rax")

    def _sequence(self, described: ArrayType, otherwise: str) -> tuple[str, str, str]:
        """Check the object in rdi. Gives the words with it, its item getter, and its length."""
        frame = self.frame
        sequence, getter, count = frame.word(), frame.word(), frame.word()
        frame.asm(f"""
            mov rcx, {pointer("PyList_GetItem")}; {is_a(list, ".other")}
            {"; ".join(f"cmp rdi, {other}; je @general" for other in self.others)}
          .found:
            mov {sequence}, rdi; mov {getter}, rcx; mov rax, [rdi+{LENGTH}]; mov {count}, rax
          cold
          .other:
            {f"jmp {otherwise}" if self.written else is_a(tuple, otherwise)}
            mov rcx, {pointer("PyTuple_GetItem")}; jmp .found
        """)
        if described.length is not None:
            frame.asm(f"mov rcx, {described.length}; cmp rax, rcx; jne @general")
        return sequence, getter, count

    def _items(self, item: Item, sequence: str, getter: str, count: str) -> None:
        frame = self.frame
        index, more, done = frame.word(), frame.label(), frame.label()
        frame.asm(f"""
            xor esi, esi
          {more}:
            cmp rsi, {count}; jae {done}
            mov {index}, rsi; mov rdi, {sequence}; call qword {getter}; test rax, rax; je @general
            mov rdi, rax
        """)
        self._item(item)
        frame.asm(f"mov rsi, {index}; add rsi, 1; jmp {more}; {done}:")

    def _item(self, item: Item) -> None:
        asm = self.frame.asm
        copy = f"lea rsi, [rdi+{DATA}]; mov rdi, r15; mov rcx, {item.size}; rep movsb; mov r15, rdi"
        if isinstance(item, ArrayType):
            if self.written:
                asm("cmp dword [rdi], 1; jne @general")  # its count of references
            self._items(item.item, *self._sequence(item, "@general"))
        elif isinstance(item, BytesType):
            asm(f"{is_a(bytes, '@general')}; mov rax, {item.size}")
            asm(f"cmp rax, [rdi+{LENGTH}]; jne @general; {copy}")
        elif isinstance(item, VecType):
            raise ValueError("a Vec is not packed here: see `can_pack`")
        elif item.size <= 8:
            emit_integer(self.frame, item)
            asm(f"mov [r15], rax; add r15, {item.size}")
        else:
            emit_limbs(self.frame, item)
            asm(f"""
                mov r8, rax; mov rdi, rax; {copy}
                lea rdi, [r8+{DATA}]; {wipe("rdi", item.size)}; mov rdi, r8; {call("Py_DecRef")}
            """)
