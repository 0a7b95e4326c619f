"""Break one defence at a time in a compiled body."""

from typing import NamedTuple

import iced_x86 as iced

from ctpy.abi.entry import LISTED_RELEASE, MOST_RELEASES, PUBLIC_LOAD
from ctpy.abi.library import read_library
from ctpy.verify import verify_body
from tests.support.frames import Body
from tests.verify.adversary import Program


class Mutant(NamedTuple):
    kind: str
    instruction: iced.Instruction
    program: Program


def compiled(function, target="baseline", **options):
    return from_library(Body(function.with_options(target=target, **options)).library)


def from_library(library):
    (place,) = read_library(library)
    constants = range(place.constants_address, place.constants_address + place.constants_size)
    body = range(place.address, place.address + place.size)
    return Program(library, body, place.exit, constants, place.entry)


def accepted(program):
    body = program.body
    code = program.image[body.start : body.stop]
    return verify_body(code, body.start, program.entry, program.constants, program.exit).ok


def is_marker(nop):
    listed = 0 <= nop.memory_displacement - LISTED_RELEASE < MOST_RELEASES
    return listed or nop.memory_displacement == PUBLIC_LOAD


def instructions(program):
    body = program.body
    return list(iced.Decoder(64, program.image[body.start : body.stop], ip=body.start))


def mutants(program):
    """Each defence gone in turn; each other conditional move a branch.

    An "update" keeps the misspeculation flag, and a "protect" masks a value that is then marked.
    """
    listing = instructions(program)
    jumps = [each for each in listing if each.is_jcc_short_or_near]
    ways = {address for each in jumps for address in (each.next_ip, each.near_branch_target)}
    marks = {each.ip for each in listing if each.mnemonic == iced.Mnemonic.NOP and is_marker(each)}
    for instruction in listing:
        name, code = f"{instruction:f}".split()[0], b""
        if name == "lfence":
            kind = "fence"
        elif name == "and" and instruction.next_ip in marks:
            kind = "protect"
        elif name.startswith("cmov") and instruction.ip in ways:
            kind = "update"
        elif name == "and" and iced.OpKind.IMMEDIATE8 <= instruction.op1_kind < iced.OpKind.MEMORY:
            kind = "mask"
        elif name == "cmova":
            kind = "clamp"
        elif name.startswith("cmov"):
            kind, code = "cmov", bytes([0x6F + instruction.condition_code, instruction.len - 2])
        else:
            continue
        image = bytearray(program.image)
        image[instruction.ip : instruction.next_ip] = code.ljust(instruction.len, b"\x90")
        yield Mutant(kind, instruction, program._replace(image=bytes(image)))


def without(program, kind):
    """The program with every mutation of one kind at once."""
    image = bytearray(program.image)
    for mutant in mutants(program):
        if mutant.kind == kind:
            span = slice(mutant.instruction.ip, mutant.instruction.next_ip)
            image[span] = mutant.program.image[span]
    return program._replace(image=bytes(image))
