"""What an operation carries beside its operands. `op` says which operation takes which."""

from __future__ import annotations

import enum
from typing import NamedTuple, TypeAlias

from ctpy.abi.entry import Gate
from ctpy.abi.intrinsics import Intrinsic
from ctpy.build import Argument, Note
from ctpy.ir.buffers import Access, Buffer, Transfer


class Node:
    """What an operation can name without using it: a variable, a loop or a routine."""

    __slots__ = ()


class Policy(enum.Enum):
    """What becomes of a check that cannot be proved."""

    REFUSE = enum.auto()  # it raises at run time, unless a secret decides it
    DEFER = enum.auto()  # where a secret decides it, the call ends in a SecretError
    BOUND = enum.auto()  # it is max_depth's, and always ends that way
    ARGUMENT = enum.auto()  # it runs before anything else, and its outcome is released
    PROVE = enum.auto()  # the function is refused


class Raise(NamedTuple):
    """What a failed check raises."""

    exception: type[BaseException]
    message: str  # a format string over the check's details
    problem: str  # for a compile error: "the index may be out of range"
    policy: Policy
    arguments: tuple[Argument, ...] | None = None  # if it holds more than the message


class Word(NamedTuple):
    """One of a slot's words, as in `abi.entry`."""

    slot: int
    which: int


class Bounds(NamedTuple):
    lo: int
    hi: int


class Declaration(NamedTuple):
    """Something that an annotation says is public."""

    name: str | None  # of a parameter, or None for a result
    buffer: Buffer | None = None  # where its items are


class Instruction(NamedTuple):
    """An operation of `language.instructions` that the target has an instruction for."""

    intrinsic: Intrinsic
    immediates: tuple[int, ...] = ()  # its last arguments, which are known when compiling


class Foreign(NamedTuple):
    gate: Gate
    reads: tuple[Buffer, ...]
    writes: tuple[Buffer, ...]


class Call(NamedTuple):
    routine: Node  # or a subroutine
    reads: tuple[Buffer, ...]  # all that it is given
    writes: tuple[Buffer, ...]  # some of those, then those that it makes
    made: tuple[Buffer, ...] = ()


Attribute: TypeAlias = (
    int | tuple[int, ...] | Buffer | Access | Transfer | Node | Raise | Word | Bounds
    | Declaration | Instruction | Foreign | Call | Note | None
)  # fmt: skip
