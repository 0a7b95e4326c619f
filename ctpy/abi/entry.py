"""What the wrapper, the verifier and a caller know about one compiled entry point.

The body is entered by a direct jump with `rbp` (48 mod 64) pointing into a frame, and no argument
in any register. It leaves by `lfence; jmp`, with a status in `eax`. The frame:

    guard | spills | rbp: 16 bytes for the wrapper | slots | the body's locals | guard
                    `- 0                            `- SLOTS                    `- Entry.frame

Each slot has three words: a scalar's value (extended to 64 bits) or a buffer's address; the
buffer's size in bytes; and, for a result of free length, the bytes used, which the body writes.
Nothing else in the frame is initialised, and neither are results or scratch, but for what
`Entry.zeroed` and `Slot.zeroed` ask.
"""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from ctpy.abi.formats import LATEST, since
from ctpy.frozen import frozen

SLOTS = 16
SLOT_BYTES = 24
VALUE, SIZE, USED = 0, 8, 16

# Inaccessible bytes before every frame and before the constants. A mispredicted store may land
# less than this far past a caller's buffer, and so never in either.
GUARD = 4096

# No buffer is longer than the address space, so that sums of sizes fit 64 bits.
MAX_BYTES = 1 << 47

# A marker is `nop dword ptr [reg + displacement]`, and makes a claim about `reg`. `markers` says
# what must come before each. These make `reg` public: `LISTED_RELEASE + n` stands for
# `Entry.releases[n]`, such as a `declassify`; the bare `RELEASE`, which names none, belongs to
# format 1; and `PUBLIC_LOAD` ends a load from public, initialised memory.
LISTED_RELEASE = 0x5ED00000
MOST_RELEASES = 1 << 20
RELEASE = 0x5EC0DE00
PUBLIC_LOAD = 0x5EC0DE01
# From format 3. `FLAG` makes `reg` the misspeculation flag. `INDEX` says that it counts from the
# start of an array, so that the constants which were added to make it name no other.
FLAG = 0x5EC0DE02
INDEX = 0x5EC0DE03

# Symbols that a body's object leaves undefined.
EXIT_SYMBOL = "ctpy_exit"
GATE_SYMBOL = "ctpy_gate_{}"

# The wrapper returns statuses below this; `Entry.failures[i]` is FIRST_FAILURE + i.
FIRST_FAILURE = 16

# A number of bytes, computed in signed 64-bit arithmetic before the body starts: an int;
# ("slot", k), the size of buffer k or the value of the public scalar k; or (operator, a, b) with
# "add", "mul", "min", "max", or "div" (floor, by a positive int). Steps saturate, a negative total
# counts as 0, and one of MAX_BYTES or more is an error.
Size: TypeAlias = "int | tuple[Any, ...]"


def slot_offset(index: int, word: int = VALUE) -> int:
    """Where a word of a slot lies, from `rbp`."""
    return SLOTS + SLOT_BYTES * index + word


@frozen
class Slot:
    """A parameter, a result or a local of run-time size. Parameters come first, then results.

    Only an integer parameter of at most 64 bits is a scalar. A wider one, and every scalar result,
    is a buffer of fixed size.
    """

    name: str
    role: Literal["parameter", "result", "scratch"]
    scalar: bool
    item: int  # bytes in the scalar, or in one unit of the length that C passes
    signed: bool = False  # how a scalar is extended
    size: int | None = None  # bytes, where fixed
    capacity: Size | None = None  # bytes that a result of free length, or scratch, needs
    secret: bool = True  # false when all of it is public
    public: tuple[tuple[int, int], ...] = ()  # a secret struct's public bytes, as [start, end)
    written: bool = False
    streamed: bool = False  # an input that nothing checks, which "concurrent" does not copy
    zeroed: bool = since(2, False)  # a result or scratch, all of which the wrapper first zeroes
    # A batch's column, whose size is its `capacity`. C passes only a pointer, and "concurrent" does
    # not copy it, since the body works on its own copy of each row.
    counted: bool = since(3, False)


@frozen
class Failure:
    """The Python exception behind a status."""

    exception: str  # "module:qualname"
    message: str  # may hold {0}, {1}: public words that the body left at Entry.details
    argument: bool = False  # an argument check: nothing has been written


@frozen
class Release:
    """Something that depends on a secret, and that the body makes public."""

    kind: str
    line: int  # in the source
    detail: str


@frozen
class Gate:
    """A foreign function, which the body reaches by `call ctpy_gate_N`.

    The body puts `words` arguments at `Entry.gate_arguments`. The result comes back in `rax`, and
    every other register but `rbp` and `rsp` is lost. It may write `Entry.secret_locals`.
    """

    library: str
    symbol: str
    words: int
    secret_result: bool
    version: str = since(2, "")  # of the symbol, in an export, if it has one


@frozen
class Entry:
    """One body, for one target."""

    name: str
    features: tuple[str, ...]  # what the CPU must have, by LLVM's names
    slots: tuple[Slot, ...]
    failures: tuple[Failure, ...]
    frame: int  # bytes above rbp
    secret_locals: tuple[int, int]  # [start, end) from rbp
    spills: int = 0  # bytes below rbp
    spectre: bool = True
    store_bypass: Literal["allowed", "ssbd", "fenced"] = "allowed"
    isolation: Literal["stack", "concurrent", "none"] = "stack"
    stride: int = 1
    gates: tuple[Gate, ...] = ()
    gate_arguments: int = 0  # from rbp
    details: tuple[int, int] = (0, 0)  # offset from rbp, and number of words, for failure messages
    releases: tuple[Release, ...] = since(2, ())
    zeroed: tuple[int, int] = since(2, (0, 0))  # [start, end) from rbp: the wrapper zeroes it
    vector_multiplies: bool = since(2, False)  # the body has one whose time depends on MXCSR
    system_calls: bool = since(2, False)  # the body makes one
    format: int = LATEST  # of the library that holds it
