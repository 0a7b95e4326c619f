"""Check machine code for leaks, from its bytes and its entry's labels alone.

To audit it, read in this order: `values` and `state` (what is known), `memory`, `operands`,
`scalar` and `vector` (what an instruction does to that), `machine`, `graph` and `dataflow` (the
fixpoint), then `body` (ctpy's own code) or `elf` and `foreign` (C). `explain` only words failures.
"""

from __future__ import annotations

from ctpy.abi.library import MalformedLibrary, read_library
from ctpy.verify.body import verify_body
from ctpy.verify.foreign import verify_foreign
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


def verify_library(data: bytes) -> list[Verdict]:
    """Check each body of a library that ctpy wrote.

    Every other loaded byte must be what the standard templates give for the recorded labels, or
    the library is a `MalformedLibrary`.
    """
    return [
        verify_body(
            data[placed.address : placed.address + placed.size],
            placed.address,
            placed.entry,
            range(placed.constants_address, placed.constants_address + placed.constants_size),
            placed.exit,
            placed.gates,
        )
        for placed in read_library(data)
    ]
