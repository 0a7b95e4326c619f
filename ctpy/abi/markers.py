"""The code by which a body makes a register public. `entry` says what each marker claims.

A value that is marked must hold no secret even on a mispredicted path. Either an `lfence` comes
directly before the marker, or an `and` with the *misspeculation flag*: a word that is all ones on
the true path and zero on any other. The flag is marked directly after an `lfence`, and lasts past a
conditional jump only if both ways start by clearing it where they are the wrong way:

        jb 1f; cmovb flag, zero
        ...
    1:  cmovae flag, zero

Without `spectre`, a release needs neither, and a load no marker.

Exported libraries are verified against this code, so a change to it is a new format.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import PUBLIC_LOAD, SIZE, VALUE, slot_offset

SIZES = (1, 2, 4, 8)


class Registers(NamedTuple):
    """The names of those that `masked_load` uses. It changes the first two, and the flags."""

    value: str
    mask: str
    offset: str
    flag: str
    value32: str  # the low half of `value`
    mask32: str


def masked_load(slot: int, size: int, registers: Registers) -> list[str]:
    """Read `size` bytes at an offset in a slot's buffer, and mark them. In Intel's syntax.

    The value is zero unless the flag is set and the bytes are all inside the buffer. The load does
    not wait for that test, so a chain of loads is only an `and` longer for each.
    """
    value, mask, offset, flag, value32, mask32 = registers
    address, length = (f"qword ptr [rbp+{slot_offset(slot, word)}]" for word in (VALUE, SIZE))
    compare = [f"cmp {offset}, {length}"]
    if size > 1:
        last = [f"mov {value}, {length}", f"sub {value}, {size - 1}", f"cmovb {value}, {mask}"]
        compare = [*last, f"cmp {offset}, {value}"]
    load = {
        1: f"movzx {value32}, byte",
        2: f"movzx {value32}, word",
        4: f"mov {value32}, dword",
        8: f"mov {value}, qword",
    }[size]
    return [
        f"xor {mask32}, {mask32}",
        *compare,
        f"cmovb {mask}, {flag}",
        f"mov {value}, {address}",
        f"{load} ptr [{value}+{offset}]",
        f"and {value}, {mask}",
        f"nop dword ptr [{value}+{PUBLIC_LOAD}]",
    ]


_LOADS = {1: "0fb601", 2: "0fb701", 4: "8b01", 8: "488b01"}  # from [rcx], into all of rax
_NOP_RAX = bytes.fromhex("0f1f80")


@functools.lru_cache(maxsize=1024)
def fenced_load(slot: int, size: int) -> bytes:
    """The public load of format 2: it replaces the offset in rax by the `size` bytes there.

    Whatever the offset, it reads inside the buffer or else reads the buffer's size, which is public
    too. A mispredicted store could have put a secret in either, so a fence comes before the marker.
    """
    asm = Assembler()
    asm(f"""
        mov rcx, [rbp+{slot_offset(slot, VALUE)}]; add rcx, rax
        lea rsi, [rbp+{slot_offset(slot, SIZE)}]; mov rdx, [rsi]
        sub rdx, rax; cmovb rcx, rsi
        cmp rdx, {size}; cmovb rcx, rsi
    """)
    asm.raw(bytes.fromhex(_LOADS[size]))
    asm("lfence")
    asm.raw(_NOP_RAX + PUBLIC_LOAD.to_bytes(4, "little"))
    return asm.finish({})
