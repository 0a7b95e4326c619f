"""The rules for markers, by which a body makes a register public.

A release must name one that the library lists. A public load must be the very code of
`abi.markers`, on a buffer that holds nothing but public bytes: one that the caller gives as public,
or that the wrapper zeroes, and to which no secret is stored. Format 1 recorded nothing to check a
marker against, so its markers are believed, and the verdict says that they are.

A *run* is the instructions of a block, up to the marker: no jump enters or leaves it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from iced_x86 import Formatter, FormatterSyntax, Instruction, MemorySizeOptions, Mnemonic, Register

from ctpy.abi import markers
from ctpy.abi.entry import LISTED_RELEASE, MOST_RELEASES, PUBLIC_LOAD, RELEASE, Entry, Slot
from ctpy.verify.flag_rules import whole_registers
from ctpy.verify.verdict import Marker

if TYPE_CHECKING:
    from iced_x86._iced_x86_py import Register as Register_

# The kinds of release that make a value public. The others, such as a stride, need no marker.
_OF_A_VALUE = ("declassify", "argument check", "deferred error", "adaptive bound")
_LONGEST_LOAD = 10  # instructions


class Load(NamedTuple):
    slot: int
    flag: int | None = None  # the register that masks it, if it has no fence


def marked_register(instruction: Instruction) -> int | None:
    """The register that an instruction names, if it has the form of a marker."""
    if instruction.mnemonic != Mnemonic.NOP or instruction.memory_index != Register.NONE:
        return None
    if not Register.RAX <= instruction.memory_base <= Register.R15:
        return None
    return instruction.memory_base - Register.RAX


def marker_at(instruction: Instruction, entry: Entry) -> Marker | None:
    """What an instruction claims to be public, if anything. The claim is not yet checked."""
    if marked_register(instruction) is None:
        return None
    displacement = instruction.memory_displacement
    if displacement == PUBLIC_LOAD:
        return Marker(instruction.ip, "public-load")
    listed = entry.format >= 2 and 0 <= displacement - LISTED_RELEASE < MOST_RELEASES
    return Marker(instruction.ip, "release") if listed or displacement == RELEASE else None


def is_listed(release: Instruction, entry: Entry) -> bool:
    index = release.memory_displacement - LISTED_RELEASE
    return 0 <= index < len(entry.releases) and entry.releases[index].kind in _OF_A_VALUE


def follows_fence(run: Sequence[Instruction], entry: Entry) -> bool:
    """Whether only markers lie between an lfence and the end of the run."""
    others = (each for each in reversed(run) if not marker_at(each, entry))
    return (last := next(others, None)) is not None and last.mnemonic == Mnemonic.LFENCE


def masked_by(run: Sequence[Instruction]) -> int | None:
    """The register with which all of the marked one has just been ANDed."""
    if len(run) < 2 or run[-2].mnemonic != Mnemonic.AND:
        return None
    operands = whole_registers(run[-2])
    return operands[1] if operands and operands[0] == marked_register(run[-1]) else None


def is_all_public(slot: Slot) -> bool:
    """Whether a buffer starts with no secret in it."""
    return not slot.scalar and (slot.zeroed or (slot.role == "parameter" and not slot.secret))


def _possible_loads(entry: Entry) -> Iterator[tuple[int, int]]:
    public = (index for index, slot in enumerate(entry.slots) if is_all_public(slot))
    return ((index, size) for index in public for size in markers.SIZES)


def masked_load(run: Sequence[Instruction], entry: Entry) -> Load | None:
    """The `masked_load` that ends the run. Its last five instructions name its registers."""
    if len(run) < 5:
        return None
    choice, _, load, _, marker = run[-5:]
    used = marker.memory_base, choice.op0_register, load.memory_index, choice.op1_register
    if len(set(used)) < 4 or not all(Register.RAX <= each <= Register.R15 for each in used):
        return None
    halves = (cast("Register_", each - Register.RAX + Register.EAX) for each in used[:2])
    names = markers.Registers(*map(_formatter().format_register, (*used, *halves)))
    found = [_formatter().format(each) for each in run[-_LONGEST_LOAD:]]
    for slot, size in _possible_loads(entry):
        expected = markers.masked_load(slot, size, names)
        if found[-len(expected) :] == expected:
            return Load(slot, used[3] - Register.RAX)
    return None


@functools.cache
def _formatter() -> Formatter:
    """Writes an instruction as `abi.markers` does."""
    formatter = Formatter(FormatterSyntax.INTEL)
    formatter.number_base, formatter.memory_size_options = 10, MemorySizeOptions.ALWAYS
    formatter.space_after_operand_separator = True
    return formatter


def fenced_load(encodings: Sequence[bytes], entry: Entry) -> Load | None:
    """The `fenced_load` that ends a run, given the bytes of each of its instructions."""
    for slot, size in _possible_loads(entry):
        if _ends_with(encodings, markers.fenced_load(slot, size)):
            return Load(slot)
    return None


def _ends_with(encodings: Sequence[bytes], code: bytes) -> bool:
    """Whole instructions must match: the same bytes may lie inside others."""
    for encoding in reversed(encodings):
        if not code.endswith(encoding):
            return False
        if not (code := code[: -len(encoding)]):
            return True
    return False
