"""What a library built for the JIT exports."""

from __future__ import annotations

# The function, with its C signature.
JIT_ENTRY = "ctpy_entry"

# The same, with one more argument at the end: the wrapper's r10.
DETAILED_ENTRY = "ctpy_entry_detailed"


def gate_pointer(index: int) -> str:
    """A function that returns the address of the pointer through which a gate calls."""
    return f"ctpy_gate_pointer_{index}"
