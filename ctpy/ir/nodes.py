"""The IR: SSA values in nested blocks.

A scalar is an exact integer (a condition is 0 or 1); a vector has wrapping lanes. Control is
structured, and a value is visible only in the rest of the block that defines it:

    If(condition, body)   runs `body` when the condition holds. The body never falls out.
    Scope(body, phis)     `body` never falls out; a `Jump` to the scope goes on after it, with phis.
    Loop(body, phis)      falling out of `body` starts the next round. Only a `Jump` leaves.
    Stop                  is not reached: it follows a `check` that must fail.

Operations, by `Value.code` (arguments; attribute):

    const, undefined, phi, input(; slot, word), extent(; buffer)
    the pure scalar operations of `facts.MEANING`, of which add, sub, mul, and, or, xor, shl, shr,
        rotl, lt, eq and select also work on vectors
    splat(x), pack(xs...), lane(v; i, or "signs"), shuffle(a, b; indices), convert(v), bitcast(v),
        mul_high(a, b), mul_low32(a, b), native(xs...; Native)
    allocate(size; buffer), reserve(size; buffer), load(offset; Access), store(offset, x; Access),
        fill(offset, size; Access), move(to, from, size; Transfer), used(size; buffer),
        random(; buffer), call(words...; Foreign), address(offset; buffer)
    check(condition, details...; Raise), round(; loop), release(x; why), public(x; what),
        guess(x, y): x, which is expected to equal the simpler y
    reduce(x; modulus, most): some value in 0..most that is congruent to x
    once branches are linearised: assign(x; variable), current(; variable), exit(status)
    once hardened: within(x; mask): a secret offset that a stride hides, mask(x; bits),
        clamp(x; buffer), fence
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from ctpy.abi.entry import Failure, Gate, Slot
from ctpy.build import Layout, Note
from ctpy.errors import Position
from ctpy.ir.facts import ANYTHING, Fact, exactly
from ctpy.language.types import Label, VecType

next_serial = itertools.count(1).__next__
NOWHERE = Position("", 0)

EFFECTS = frozenset(
    "allocate reserve store fill move used random call check round release public assign exit "
    "fence".split()
)

# How many of an access's first arguments are offsets or sizes.
MEASURES = {"load": 1, "store": 1, "fill": 2, "move": 3}


class Value:
    """An operation, and its result."""

    __slots__ = (
        "arguments", "attribute", "code", "declared", "fact", "guard", "name", "operand_facts",
        "position", "secret", "serial", "unsure", "vector",
    )  # fmt: skip

    def __init__(
        self,
        code: str,
        arguments: tuple[Value, ...] = (),
        attribute: Any = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
        position: Position = NOWHERE,
    ) -> None:
        self.code, self.arguments, self.attribute = code, arguments, attribute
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

    @property
    def constant(self) -> int | None:
        return self.attribute if self.code == "const" and not self.vector else None

    def facts_of_operands(self) -> list[Fact]:
        return self.operand_facts or [argument.fact for argument in self.arguments]

    def become(self, other: Value) -> None:
        """Stand for `other` from now on, keeping this value's fact."""
        self.code, self.arguments, self.attribute, self.guard = "copy", (other,), None, None
        self.declared, self.operand_facts = ANYTHING, None


@functools.lru_cache(maxsize=1 << 14)
def constant(value: int) -> Value:
    result = Value("const", (), int(value), exactly(int(value)))
    result.serial = 0
    return result


def vector_constant(type: VecType, lanes: tuple[int, ...]) -> Value:
    result = Value("const", (), lanes, vector=type)
    result.serial = 0
    return result


# What a jump passes for a phi that is not read when control comes that way.
UNDEFINED = Value("undefined")
UNDEFINED.serial = 0


@dataclass(eq=False)
class Buffer:
    """Memory. Offsets and sizes count bytes, or items while `elastic`."""

    name: str
    kind: Literal["local", "constant", "parameter", "result", "scratch"]
    position: Position = NOWHERE
    size: int | None = None  # where fixed, or once a constant bound is known
    label: Label | None = None  # as declared
    slot: int | None = None
    base: int = 0  # where it starts within its slot, the frame or the constants
    data: bytes = b""
    elastic: bool = False  # a list, whose items get the width that their range needs
    contents: Fact | None = None  # the items of an elastic buffer
    secret: bool = False
    serial: int = field(default_factory=next_serial)


class Access(NamedTuple):
    buffer: Buffer
    size: int = 0
    signed: bool = False


class Transfer(NamedTuple):
    target: Buffer
    source: Buffer
    release: bool = False  # the copy is declassified
    entire: bool = False  # all that the source holds is copied


class Raise(NamedTuple):
    """What a failed check raises, and what may be done if a secret decides it."""

    exception: type[BaseException]
    message: str  # a format string over the check's details
    problem: str  # for a compile error: "the index may be out of range"
    policy: Literal["refuse", "defer", "bound", "argument", "prove"]


class Native(NamedTuple):
    """An LLVM intrinsic, applied to each `chunk` bytes of its vector operands."""

    name: str
    chunk: int
    lane_bits: tuple[int, ...]  # of the result, then of each operand
    immediate: str = ""  # a last, constant operand, such as "i8 17"


class Foreign(NamedTuple):
    gate: Gate
    reads: tuple[Buffer, ...]
    writes: tuple[Buffer, ...]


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


@dataclass(eq=False)
class Loop:
    """`phis[0]` counts rounds from 0. A `round` in the body marks where a round is committed to."""

    position: Position
    phis: list[Value] = field(default_factory=list)
    starts: list[Value] = field(default_factory=list)
    nexts: list[Value] = field(default_factory=list)  # unused if the body never falls out
    body: Block = field(default_factory=list)
    count: Value | None = None  # no more rounds than this, if positive
    max_iterations: int | Literal["adaptive"] | None = None
    needs_bound: bool = False  # a secret decides whether it runs, or how long
    rounds: int | None = None  # a derived bound
    derived: int | None = None  # `rounds`, as an earlier analysis found it
    limited: bool = False  # `rounds` is max_iterations, which a call may exceed
    pace: Pace | None = None
    steps: dict[Value, Fact] = field(default_factory=dict)  # what a round adds to some phis
    restarts: dict[Value, tuple[Fact, Fact]] = field(default_factory=dict)  # or sets: to, step
    bound: Value | Literal["adaptive"] | None = None  # the public number of rounds that it is given
    serial: int = field(default_factory=next_serial)


Statement: TypeAlias = Value | If | Scope | Jump | Stop | Loop
Block: TypeAlias = list[Statement]


@dataclass(eq=False)
class Function:
    name: str
    position: Position
    body: Block = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    layout: Layout = ("none",)
    buffers: list[Buffer] = field(default_factory=list)  # those that belong to slots
    releases: list[Note] = field(default_factory=list)
    transforms: list[Note] = field(default_factory=list)
    captures: list[Note] = field(default_factory=list)
    features: set[str] = field(default_factory=set)  # optional ones that the code asked about
    failures: list[Failure] = field(default_factory=list)
    details: Buffer | None = None  # numbers for a failure's message
    adaptive: tuple[Value, Buffer] | None = None  # the hidden bound, and the rounds needed

    def note_transform(self, kind: str, position: Position, detail: str) -> None:
        self.transforms.append(note(kind, position, detail))

    def note_release(self, kind: str, position: Position, detail: str) -> None:
        self.releases.append(note(kind, position, detail))


@dataclass
class Hardening:
    """What reaches a branch or an address, and so has to be public in the machine code."""

    steering: set[Value] = field(default_factory=set)
    public: set[Buffer] = field(default_factory=set)  # the arrays in the frame that steer
    reach: dict[Buffer, int] = field(default_factory=dict)  # how far masked accesses may go


def note(kind: str, position: Position, detail: str) -> Note:
    return Note(kind, position.file, position.line, detail, position.start, position.end)


def walk(block: Block) -> Iterator[Statement]:
    """Every statement in order, each before those that it holds."""
    stack = [iter(block)]
    while stack:
        for statement in stack[-1]:
            yield statement
            if isinstance(statement, If | Scope | Loop):
                stack.append(iter(statement.body))
                break
        else:
            stack.pop()


def operations(block: Block) -> Iterator[Value]:
    return (statement for statement in walk(block) if isinstance(statement, Value))


def ends(block: Block) -> bool:
    """Whether control never falls out of the block."""
    if not block:
        return False
    last = block[-1]
    return isinstance(last, Jump | Stop | Loop)


def incoming(block: Block) -> dict[Value, list[Value]]:
    """What may flow into each phi."""
    flows: dict[Value, list[Value]] = {}
    for statement in walk(block):
        if isinstance(statement, Value):
            if statement.code == "assign":
                flows.setdefault(statement.attribute, []).append(statement.arguments[0])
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


def written(operation: Value) -> tuple[Buffer, ...]:
    match operation.code:
        case "store" | "fill" | "move":
            return (operation.attribute[0],)
        case "random":
            return (operation.attribute,)
        case "call":
            return tuple(operation.attribute.writes)
    return ()


def read(operation: Value) -> tuple[Buffer, ...]:
    match operation.code:
        case "load":
            return (operation.attribute.buffer,)
        case "move":
            return (operation.attribute.source,)
        case "address":
            return (operation.attribute,)
        case "call":
            return tuple(operation.attribute.reads)
    return ()
