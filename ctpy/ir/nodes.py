"""The IR: SSA values in nested blocks.

A scalar is an exact integer (a condition is 0 or 1); a vector has wrapping lanes. Control is
structured, and a value is visible only in the rest of the block that defines it:

    If(condition, body)   runs `body` when the condition holds. The body never falls out.
    Scope(body, phis)     `body` never falls out; a `Jump` to the scope goes on after it, with phis.
    Loop(body, phis)      falling out of `body` starts the next round. Only a `Jump` leaves.
    Stop                  is not reached: it follows a `check` that must fail.

`op` lists the operations.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

from ctpy.abi.entry import Failure, Slot
from ctpy.build import Argument, Layout, Note, Rows
from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.attributes import Attribute, Call, Foreign, Node, Raise
from ctpy.ir.buffers import NOWHERE, Access, Buffer, Transfer, next_serial
from ctpy.ir.facts import ANYTHING, INFINITY, Fact, container, exactly
from ctpy.ir.op import Op, Phase
from ctpy.language.types import VecType

_Kind = TypeVar("_Kind")


class Value(Node):
    """An operation, and its result."""

    __slots__ = (
        "arguments", "attribute", "code", "constant", "declared", "fact", "guard", "name",
        "operand_facts", "position", "secret", "serial", "unsure", "used", "vector", "whole",
    )  # fmt: skip

    def __init__(
        self,
        code: Op,
        arguments: tuple[Value, ...] = (),
        attribute: Attribute = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
        position: Position = NOWHERE,
    ) -> None:
        self.code, self.arguments, self.attribute = code, arguments, attribute
        self.constant = fact.lo if code is op.CONST and not vector else None  # of a scalar constant
        self.fact = fact
        self.declared = fact  # for a phi, load or input: what holds whatever flows in
        self.operand_facts: list[Fact] | None = None  # as narrowed by the path to here
        self.vector = vector
        self.position = position
        self.serial = next_serial()
        self.name = ""  # the variable that first held it
        self.secret = False
        self.guard: Value | None = None  # a write happens only where this secret holds
        self.unsure = False  # may run where Python would not, so its bounds are not known to hold
        self.used = INFINITY  # from `expand_integers` on: how many of its low bits must be right
        self.whole: Value | None = None  # the wide operation that this is a step of

    @property
    def width(self) -> int:
        """The bits that a scalar is held in."""
        lo, hi, _ = self.fact
        if self.used <= 32 or (lo >= 0 and 0 <= hi < 1 << 32):
            return 32
        if self.used == 64 and hi >= 1 << 32:  # as most limbs are
            return 64
        return container(min(self.used, self.fact.bits))

    def facts_of_operands(self) -> list[Fact]:
        return self.operand_facts or [argument.fact for argument in self.arguments]

    def become(self, other: Value) -> None:
        """Stand for `other` from now on, keeping this value's fact."""
        self.code, self.arguments, self.attribute, self.guard = op.COPY, (other,), None, None
        self.declared, self.operand_facts = ANYTHING, None

    # The attribute, as what the table says that it is.

    def attribute_as(self, kind: type[_Kind]) -> _Kind:
        attribute = self.attribute
        assert isinstance(attribute, kind), f"`{self.code}` has no {kind.__name__}"
        return attribute

    @property
    def number(self) -> int:
        return self.attribute_as(int)

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.attribute_as(tuple)

    @property
    def access(self) -> Access:
        return self.attribute_as(Access)

    @property
    def transfer(self) -> Transfer:
        return self.attribute_as(Transfer)

    @property
    def buffer(self) -> Buffer:
        """The buffer that an operation names; of a move, its target."""
        attribute = self.attribute
        if isinstance(attribute, Access):
            return attribute.buffer
        return attribute.target if isinstance(attribute, Transfer) else self.attribute_as(Buffer)

    @property
    def raises(self) -> Raise:
        return self.attribute_as(Raise)

    @property
    def foreign(self) -> Foreign:
        return self.attribute_as(Foreign)

    @property
    def call(self) -> Call:
        return self.attribute_as(Call)

    @property
    def variable(self) -> Value:
        return self.attribute_as(Value)

    @property
    def loop(self) -> Loop:
        return self.attribute_as(Loop)


@functools.lru_cache(maxsize=1 << 14)
def constant(value: int) -> Value:
    result = Value(op.CONST, (), int(value), exactly(int(value)))
    result.serial = 0
    return result


def vector_constant(type: VecType, lanes: tuple[int, ...]) -> Value:
    result = Value(op.CONST, (), lanes, vector=type)
    result.serial = 0
    return result


# What a jump passes for a phi that is not read when control comes that way.
UNDEFINED = Value(op.UNDEFINED)
UNDEFINED.serial = 0


@dataclass(eq=False)
class If:
    condition: Value
    body: Block
    position: Position
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class Scope:
    body: Block = field(default_factory=list)
    phis: list[Value] = field(default_factory=list)
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class Jump:
    target: Scope
    values: list[Value] = field(default_factory=list)
    serial: int = field(default_factory=next_serial)


@dataclass(eq=False)
class Stop:
    serial: int = field(default_factory=next_serial)


class Pace(NamedTuple):
    """A loop goes on only while a sum is not negative. Each round takes at least `step` off."""

    terms: dict[Value, int]  # the sum, before the first round
    offset: int
    step: int
    secret: bool


class Profiled(enum.Enum):
    """A bound that `ct.Adaptive` gives at each call."""

    BOUND = enum.auto()


@dataclass(eq=False)
class Loop(Node):
    """`phis[0]` counts rounds from 0. A `round` in the body marks where a round is committed to."""

    position: Position
    phis: list[Value] = field(default_factory=list)
    starts: list[Value] = field(default_factory=list)
    nexts: list[Value] = field(default_factory=list)  # unused if the body never falls out
    body: Block = field(default_factory=list)
    count: Value | None = None  # no more rounds than this, if positive
    max_iterations: int | Profiled | None = None
    is_implicit: bool = False  # no loop in the source stands for it
    is_recursion: bool = False  # each round runs from one call or return to the next
    is_batch: bool = False  # each round runs the whole function, for some rows
    needs_bound: bool = False  # a secret decides whether it runs, or how long
    rounds: int | None = None  # a derived bound
    derived: int | None = None  # `rounds`, as an earlier analysis found it
    likely: float | None = None  # the rounds that estimates take it to run, if not its bound
    limited: bool = False  # `rounds` is max_iterations, which a call may exceed
    pace: Pace | None = None
    steps: dict[Value, Fact] = field(default_factory=dict)  # what a round adds to some phis
    restarts: dict[Value, tuple[Fact, Fact]] = field(default_factory=dict)  # or sets: to, step
    bound: Value | Profiled | None = None  # the public number of rounds that it is given
    serial: int = field(default_factory=next_serial)


Statement: TypeAlias = Value | If | Scope | Jump | Stop | Loop
Block: TypeAlias = list[Statement]
CONSTRUCTS = (If, Scope, Loop)  # the statements that hold a block


class Frame(NamedTuple):
    """Where the locals lie. Each span is [start, end) from the frame's origin."""

    public: tuple[int, int]
    secret: tuple[int, int]
    gate_arguments: int


@dataclass(eq=False)
class Function:
    name: str
    position: Position
    body: Block = field(default_factory=list)
    phase: Phase = Phase.TRACED
    slots: list[Slot] = field(default_factory=list)
    layout: Layout = ("none",)
    buffers: list[Buffer] = field(default_factory=list)  # those that belong to slots
    releases: list[Note] = field(default_factory=list)
    transforms: list[Note] = field(default_factory=list)
    captures: list[Note] = field(default_factory=list)
    secrets: list[Note] = field(default_factory=list)  # spans of source that compute one
    causes: list[Note] = field(default_factory=list)  # of a SecretError
    features: set[str] = field(default_factory=set)  # optional ones that the code asked about
    failures: list[Failure] = field(default_factory=list)
    arguments: list[tuple[Argument, ...] | None] = field(default_factory=list)  # of each failure
    details: Buffer | None = None  # numbers for a failure's message
    adaptive: tuple[Value, Buffer] | None = None  # the bound, and where the rounds needed go
    # The latest range of each loop's phis and each list, with the label that it rests on.
    inferred: dict[Value | Buffer, tuple[Fact, bool]] = field(default_factory=dict)
    frame: Frame | None = None  # once it is laid out
    rows: Rows | None = None  # once it is a batch

    def note_transform(self, kind: str, position: Position, detail: str) -> None:
        self.transforms.append(note(kind, position, detail))

    def note_release(self, kind: str, position: Position, detail: str) -> Note:
        self.releases.append(note(kind, position, detail))
        return self.releases[-1]


def note(kind: str, position: Position, detail: str) -> Note:
    return Note(kind, position.file, position.line, detail, position.start, position.end)


def walk(block: Block) -> Iterator[Statement]:
    """Every statement in order, each before those that it holds."""
    stack = [iter(block)]
    while stack:
        for statement in stack[-1]:
            yield statement
            if type(statement) is not Value and isinstance(statement, CONSTRUCTS):
                stack.append(iter(statement.body))
                break
        else:
            stack.pop()


def operations(block: Block) -> Iterator[Value]:
    return (statement for statement in walk(block) if type(statement) is Value)


def ends(block: Block) -> bool:
    """Whether control never falls out of the block."""
    if not block:
        return False
    last = block[-1]
    return isinstance(last, (Jump, Stop, Loop))


def incoming(block: Block) -> dict[Value, list[Value]]:
    """What may flow into each phi."""
    flows: dict[Value, list[Value]] = {}
    for statement in walk(block):
        if isinstance(statement, Value):
            if statement.code is op.ASSIGN:
                flows.setdefault(statement.variable, []).append(statement.arguments[0])
        elif isinstance(statement, Jump):
            for phi, value in zip(statement.target.phis, statement.values, strict=True):
                flows.setdefault(phi, []).append(value)
        elif isinstance(statement, Loop):
            for phi, start, after in zip(
                statement.phis, statement.starts, statement.nexts, strict=True
            ):
                flows[phi] = [start, after]
    return flows


def loops_by_phi(block: Block) -> dict[Value, Loop]:
    return {phi: each for each in walk(block) if isinstance(each, Loop) for phi in each.phis}


def release_of(each: Value) -> Note | None:
    """The report's line for an operation that makes a value or a copy public."""
    if each.code is op.RELEASE:
        return each.attribute_as(Note)
    return each.transfer.release if each.code is op.MOVE else None


def written(operation: Value) -> tuple[Buffer, ...]:
    writes = operation.code.writes
    return writes(operation.attribute) if writes else ()


def read(operation: Value) -> tuple[Buffer, ...]:
    reads = operation.code.reads
    return reads(operation.attribute) if reads else ()
