"""Check machine code for leaks, from its bytes and its entry's labels alone.

To audit it, read in this order: `intervals` and `state` (what is known), `memory`, `operands`,
`scalar` and `vector` (what an instruction does to that), `machine`, `graph` and `dataflow` (the
fixpoint). Then, for ctpy's own code, `body` with `marker_rules`, `flag_rules` and `needs`; or, for
C, `elf`, `bounds`, `objects`, `origins`, `branches` and `foreign`. The rest cannot make a leak
pass: `marks` guesses where loops end, `intel_list` is Intel's list, and `verdict` and `explain`
hold and word the answer.
"""

from __future__ import annotations

from dataclasses import replace

from ctpy.abi.library import MalformedLibrary, Placed, read_library
from ctpy.verify import explain
from ctpy.verify.body import verify_body
from ctpy.verify.foreign import verify_foreign
from ctpy.verify.needs import needs_of
from ctpy.verify.verdict import Finding, Marker, Step, Verdict

__all__ = [
    "Finding",
    "MalformedLibrary",
    "Marker",
    "Step",
    "Verdict",
    "verify_body",
    "verify_foreign",
    "verify_library",
]

_LFENCE_JMP = bytes.fromhex("0faee8 e9")


def verify_library(data: bytes) -> list[Verdict]:
    """Check each body of a library that ctpy wrote.

    Every other loaded byte must be what the standard templates give for the recorded labels, or
    the library is a `MalformedLibrary`.
    """
    return [_verify_placed(data, placed) for placed in read_library(data)]


def _verify_placed(data: bytes, placed: Placed) -> Verdict:
    entry, code = placed.entry, data[placed.address : placed.address + placed.size]
    constants = range(placed.constants_address, placed.constants_address + placed.constants_size)
    verdict = verify_body(code, placed.address, entry, constants, placed.exit, placed.gates)
    # The wrapper's way in lies just before the way out.
    way_in = _LFENCE_JMP + (placed.address - placed.exit).to_bytes(4, "little", signed=True)
    if (entry.spectre or entry.store_bypass == "fenced") and not data.endswith(
        way_in, 0, placed.exit
    ):
        finding = Finding("missing-fence", placed.exit - 5, f"jmp {placed.address:#x}")
        verdict = replace(verdict, findings=(finding, *verdict.findings))
    return replace(verdict, findings=(*verdict.findings, *_undeclared(code, placed)))


def _undeclared(code: bytes, placed: Placed) -> list[Finding]:
    entry = placed.entry
    if entry.format < 2:
        return []
    declared = (entry.vector_multiplies, entry.system_calls)
    return [
        Finding("undeclared-instruction", instruction.ip, explain.text(instruction))
        for instruction, known in zip(needs_of(code, placed.address), declared, strict=True)
        if instruction is not None and not known
    ]
