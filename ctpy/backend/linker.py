"""Link bodies into a shared object, with no system linker."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from ctpy.abi.convention import Convention
from ctpy.abi.entry import EXIT_SYMBOL, GATE_SYMBOL, Entry
from ctpy.abi.library import Variant, read_library, with_build_id, write_library
from ctpy.abi.note import MOST_SLOTS, check_entry
from ctpy.abi.symbols import JIT_ENTRY
from ctpy.backend.objectfile import CODE, CONSTANTS, Body
from ctpy.errors import UnsupportedError
from ctpy.verify.needs import needs_of


class Member(NamedTuple):
    """One variant of one C function."""

    symbol: str
    body: Body
    entry: Entry
    codes: tuple[int, ...] = ()  # what C is given for each of the entry's failures
    convention: Convention | None = None


def link(body: Body, entry: Entry) -> bytes:
    """A library with one function, for the JIT."""
    return link_all([Member(JIT_ENTRY, body, entry)], None)


def link_all(members: Sequence[Member], name: str | None, major: int | None = None) -> bytes:
    """`libNAME.so`. Of the members that share a symbol, the first that the CPU can run serves."""
    for _, body, entry, *_ in members:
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
        Variant(
            symbol, _declaring(body, entry), len(body.code), len(body.constants), codes, convention
        )
        for symbol, body, entry, codes, convention in members
    )
    blank, places = write_library(variants, name, major)
    file = bytearray(blank)
    for (_, body, *_), place in zip(members, places, strict=True):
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
    return with_build_id(bytes(file)) if name else bytes(file)


def _declaring(body: Body, entry: Entry) -> Entry:
    """The entry, with what the body needs of its wrapper."""
    if entry.format < 2:
        return entry
    multiply, system_call = needs_of(body.code, 0)
    return dataclasses.replace(
        entry, vector_multiplies=multiply is not None, system_calls=system_call is not None
    )


def body_address(library: bytes) -> int:
    """Where the body of a JIT library starts: its address, and its offset in the file."""
    return read_library(library)[0].address
