"""Link bodies into a shared object, with no system linker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctpy.abi.entry import EXIT_SYMBOL, GATE_SYMBOL, Entry
from ctpy.abi.library import Variant, read_library, write_library
from ctpy.abi.note import MOST_SLOTS, check_entry
from ctpy.abi.symbols import JIT_ENTRY
from ctpy.backend.objectfile import CODE, CONSTANTS, Body
from ctpy.errors import UnsupportedError


class Member(NamedTuple):
    """One variant of one C function."""

    symbol: str
    body: Body
    entry: Entry
    codes: tuple[int, ...] = ()  # what C is given for each of the entry's failures


def link(body: Body, entry: Entry) -> bytes:
    """A library with one function, for the JIT."""
    return link_all([Member(JIT_ENTRY, body, entry)], None)


def link_all(members: Sequence[Member], name: str | None) -> bytes:
    """`libNAME.so`. Of the members that share a symbol, the first that the CPU can run serves."""
    for _, body, entry, _ in members:
        if len(entry.slots) > MOST_SLOTS:
            raise UnsupportedError(
                f"`{entry.name}` has {len(entry.slots)} parameters, results and locals of run-time"
                f" length, and the limit is {MOST_SLOTS}",
                fix="Pass or return them in an Array.",
            )
        check_entry(entry)
        if entry.spills < body.spills:
            raise ValueError("the entry leaves no room for the body's spills")
    variants = tuple(
        Variant(symbol, entry, len(body.code), len(body.constants), codes)
        for symbol, body, entry, codes in members
    )
    blank, places = write_library(variants, name)
    file = bytearray(blank)
    for (_, body, _, _), place in zip(members, places, strict=True):
        addresses = {GATE_SYMBOL.format(n): gate for n, gate in enumerate(place.gates)}
        addresses |= {CODE: place.address, CONSTANTS: place.constants_address}
        addresses[EXIT_SYMBOL] = place.exit
        file[place.address : place.address + place.size] = body.code
        start = place.constants_address
        file[start : start + place.constants_size] = body.constants
        for offset, symbol, addend in body.relocations:
            field = place.address + offset
            distance = addresses[symbol] + addend - field
            file[field : field + 4] = distance.to_bytes(4, "little", signed=True)
    return bytes(file)


def body_address(library: bytes) -> int:
    """Where the body of a JIT library starts: its address, and its offset in the file."""
    return read_library(library)[0].address
