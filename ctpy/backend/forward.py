"""The body that only calls an extern. It is a few instructions, so it needs no LLVM."""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.abi.assembler import Assembler
from ctpy.abi.entry import EXIT_SYMBOL, GATE_SYMBOL, Entry, Gate, Slot, slot_offset
from ctpy.abi.targets import REQUIRED
from ctpy.backend.linker import link
from ctpy.backend.objectfile import Body, Relocation
from ctpy.build import Build, Layout
from ctpy.language.types import IntType, Type

_STORES = {1: "8801", 2: "668901", 4: "8901", 8: "488901"}  # mov [rcx], al ... rax


def forwarding_build(gate: Gate, slots: Sequence[Slot], result: Type | None) -> Build:
    """`slots` are the parameters, then the return value if `result` is an integer."""
    arguments = slot_offset(len(slots))
    asm, relocations = Assembler(), []

    def refer(opcode: bytes, symbol: str) -> None:
        asm.raw(opcode + bytes(4))
        relocations.append(Relocation(asm.address - 4, symbol, -4))

    asm("lfence")
    for k in range(gate.words):
        asm(f"mov rax, [rbp+{slot_offset(k)}]; mov [rbp+{arguments + 8 * k}], rax")
    refer(b"\xe8", GATE_SYMBOL.format(0))
    layout: Layout = ("none",)
    if isinstance(result, IntType):
        asm(f"lfence; mov rcx, [rbp+{slot_offset(gate.words)}]")
        asm.raw(bytes.fromhex(_STORES[result.size]))
        layout = (
            ("bool", gate.words) if result.python is bool else ("int", gate.words, result.lo < 0)
        )
    asm("xor eax, eax; lfence")
    refer(b"\xe9", EXIT_SYMBOL)

    frame = arguments + 8 * gate.words
    entry = Entry(
        gate.symbol,
        tuple(sorted(REQUIRED["baseline"])),
        tuple(slots),
        (),
        frame,
        (frame, frame),
        gates=(gate,),
        gate_arguments=arguments,
    )
    library = link(Body(asm.finish({}), b"", tuple(relocations), 0), entry)
    return Build(library, entry, layout, "baseline", (), (), (), (), 0)
