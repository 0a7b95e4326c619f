"""The table of operations: what each takes, does and means, and when it may appear.

`checker` enforces it. The builder folds by it, and the printer and the interpreter read it.
A scalar is an exact integer, and a condition is 0 or 1. A vector's lanes wrap, and a comparison
of vectors sets every bit of a lane.
"""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from types import NoneType

from ctpy.build import Note
from ctpy.ir.attributes import (
    Bounds,
    Call,
    Declaration,
    Foreign,
    Instruction,
    Node,
    Raise,
    Word,
)
from ctpy.ir.buffers import Access, Buffer, Transfer


class Phase(enum.IntEnum):
    """How far a function has come. Each keeps the guarantees of those before it."""

    TRACED = enum.auto()
    CHECKED = enum.auto()  # it cannot leak a length, or raise in a way that a secret decides
    SIZED = enum.auto()  # every offset counts bytes, and every buffer has a size or a capacity
    LINEAR = enum.auto()  # no branch is secret
    FLAT = enum.auto()  # memory is only loaded and stored, with no guard, at public offsets
    SIMPLE = enum.auto()  # every operation takes a constant time
    HARDENED = enum.auto()  # no store, on any path, reaches what steers
    MACHINE = enum.auto()  # every scalar fits a register, and wraps to `Value.width`


class Sort(enum.Enum):
    """What an operand or a result is."""

    SCALAR = enum.auto()
    VECTOR = enum.auto()
    EITHER = enum.auto()
    ALIKE = enum.auto()  # either, but of one type wherever it stands in the operation


SCALAR, VECTOR, EITHER, ALIKE = Sort
TABLE: list[Op] = []


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Op:
    name: str
    operands: tuple[Sort, ...]
    result: Sort | None
    # Of a pure operation on scalars, or on each lane. It gets the attribute first, if there is one.
    meaning: Callable[..., int] | None = None
    _: KW_ONLY
    attribute: type | tuple[type, ...] = NoneType
    more: Sort | None = None  # any number of further operands
    commutes: bool = False
    effect: bool = False  # it is kept, and kept in order, even if its result is not used
    reads: Callable[..., tuple[Buffer, ...]] | None = None  # given the attribute
    writes: Callable[..., tuple[Buffer, ...]] | None = None
    measures: int = 0  # how many of the first operands are offsets or sizes
    first: Phase = Phase.TRACED
    last: Phase = Phase.MACHINE

    def __post_init__(self) -> None:
        TABLE.append(self)

    def __repr__(self) -> str:
        return self.name


def _rotate(bits: int, value: int, count: int) -> int:
    value, count = value % (1 << bits), count % bits
    return (value << count | value >> bits - count) % (1 << bits)


def _swap_bytes(bits: int, value: int) -> int:
    return int.from_bytes((value % (1 << bits)).to_bytes(bits // 8, "little"), "big")


def _as_signed(bits: int, value: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (1 << bits) - half


def _nearest(bounds: Bounds, value: int) -> int:
    return min(max(value, bounds.lo), bounds.hi)


def _quotient(dividend: int, divisor: int) -> int:
    return dividend // (divisor or 1)


def _inverse(value: int, modulus: int) -> int:
    return pow(value, -1, modulus) if modulus > 0 and math.gcd(value, modulus) == 1 else 0


def _montgomery(bits: int, value: int, modulus: int) -> int:
    return value + -value * pow(modulus, -1, 1 << bits) % (1 << bits) * modulus >> bits


def _upper_product(column: int, a: int, b: int) -> int:
    return a * b >> 64 * column


def _itself(value: int) -> int:
    return value


_ONE, _TWO, _THREE = (SCALAR,), (SCALAR,) * 2, (SCALAR,) * 3
_PAIR = (ALIKE, ALIKE)

# Values that no statement defines.

CONST = Op("const", (), EITHER, attribute=(int, tuple))
UNDEFINED = Op("undefined", (), EITHER)  # what a jump passes for a phi that is not read
PHI = Op("phi", (), EITHER)  # a scope's result, a loop's state, or a variable

# What the caller gives.

INPUT = Op("input", (), SCALAR, attribute=Word)
EXTENT = Op("extent", (), SCALAR, attribute=Buffer, first=Phase.SIZED)  # a slot's size in bytes

# Arithmetic. Where Python would raise, as only a path that is masked can, any answer will do.

COPY = Op("copy", (ALIKE,), ALIKE, _itself)
ADD = Op("add", _PAIR, ALIKE, operator.add, commutes=True)
SUB = Op("sub", _PAIR, ALIKE, operator.sub)
MUL = Op("mul", _PAIR, ALIKE, operator.mul, commutes=True)
SQUARE = Op("square", _ONE, SCALAR, lambda a: a * a)
ADDC = Op("addc", _THREE, SCALAR, lambda a, b, carry: a + b + carry)
SUBB = Op("subb", _THREE, SCALAR, lambda a, b, borrow: a - b - borrow)
AND = Op("and", _PAIR, ALIKE, operator.and_, commutes=True)
OR = Op("or", _PAIR, ALIKE, operator.or_, commutes=True)
XOR = Op("xor", _PAIR, ALIKE, operator.xor, commutes=True)
SHL = Op("shl", _PAIR, ALIKE, lambda a, count: a << max(count, 0))
SHR = Op("shr", _PAIR, ALIKE, lambda a, count: a >> max(count, 0))
ROTL = Op("rotl", _PAIR, ALIKE, _rotate, attribute=int)
BSWAP = Op("bswap", _ONE, SCALAR, _swap_bytes, attribute=int)
SIGNED = Op("signed", _ONE, SCALAR, _as_signed, attribute=int)
BIT_COUNT = Op("bit_count", _ONE, SCALAR, int.bit_count)  # of a value that is not negative
LT = Op("lt", _PAIR, ALIKE, lambda a, b: int(a < b))
EQ = Op("eq", _PAIR, ALIKE, lambda a, b: int(a == b), commutes=True)
SELECT = Op("select", (SCALAR, ALIKE, ALIKE), ALIKE, lambda holds, a, b: a if holds else b)
UDIV = Op("udiv", _TWO, SCALAR, _quotient, first=Phase.SIMPLE)  # of public words
# Of a number and two limbs, none of them negative. The sum costs nothing beside the product.
MUL_ADD = Op("mul_add", _THREE, SCALAR, lambda a, b, c: a * b + c, first=Phase.SIMPLE)

# Arithmetic that no instruction does in constant time.

# upper_product[n](a, b) is a * b >> 64 * n, for operands that are not negative. It may fall short
# by less than 2**64 for each limb of the shorter one.
UPPER_PRODUCT = Op(
    "upper_product", _TWO, SCALAR, _upper_product, attribute=int, first=Phase.FLAT, last=Phase.FLAT
)
DIV = Op("div", _TWO, SCALAR, _quotient, last=Phase.FLAT)
MOD = Op("mod", _TWO, SCALAR, lambda a, divisor: a % (divisor or 1), last=Phase.FLAT)
# reduce(a, modulus) is any value from 0 to the attribute that is congruent to `a`.
REDUCE = Op("reduce", _TWO, SCALAR, attribute=int, first=Phase.CHECKED, last=Phase.FLAT)
# inverse(a, modulus), with a modulus that is odd and positive. It is 0 if `a` has none.
INVERSE = Op("inverse", _TWO, SCALAR, _inverse, last=Phase.FLAT)
# montgomery[n](a, m) is (a + k * m) / 2**n, for an odd constant m and the least k that is exact.
MONTGOMERY = Op(
    "montgomery", _TWO, SCALAR, _montgomery, attribute=int, first=Phase.CHECKED, last=Phase.FLAT
)
MIN = Op("min", _TWO, SCALAR, min, commutes=True, last=Phase.FLAT)
MAX = Op("max", _TWO, SCALAR, max, commutes=True, last=Phase.FLAT)
ABS = Op("abs", _ONE, SCALAR, abs, last=Phase.FLAT)
BIT_LENGTH = Op("bit_length", _ONE, SCALAR, int.bit_length, last=Phase.FLAT)  # as for bit_count
FIT = Op("fit", _ONE, SCALAR, _nearest, attribute=Bounds, last=Phase.FLAT)  # after a range check

# Limbs, whose width is the attribute. The operands of a product may be signed.


def _on_limbs(name: str, operands: tuple[Sort, ...], meaning: Callable[..., int]) -> Op:
    return Op(name, operands, SCALAR, meaning, attribute=int, first=Phase.MACHINE)


LIMB_ADD = _on_limbs("limb_add", _THREE, lambda bits, a, b, carry: (a + b + carry) % (1 << bits))
LIMB_CARRY = _on_limbs("limb_carry", _THREE, lambda bits, a, b, carry: a + b + carry >> bits)
LIMB_SUB = _on_limbs("limb_sub", _THREE, lambda bits, a, b, borrow: (a - b - borrow) % (1 << bits))
LIMB_BORROW = _on_limbs("limb_borrow", _THREE, lambda bits, a, b, borrow: -(a - b - borrow >> bits))
LIMB_LOW = _on_limbs("limb_low", _TWO, lambda bits, a, b: a * b % (1 << bits))
LIMB_HIGH = _on_limbs("limb_high", _TWO, lambda bits, a, b: (a * b >> bits) % (1 << bits))
# (high, low, count): the high limb of the two after a left shift, or the low one after a right.
LIMB_SHL = _on_limbs(
    "limb_shl", _THREE, lambda bits, a, b, n: ((a << bits | b) << n >> bits) % (1 << bits)
)
LIMB_SHR = _on_limbs("limb_shr", _THREE, lambda bits, a, b, n: ((a << bits | b) >> n) % (1 << bits))

# Each of these directly follows the other, with the same operands: one instruction gives both.
SECOND_HALVES = {LIMB_CARRY: LIMB_ADD, LIMB_BORROW: LIMB_SUB, LIMB_HIGH: LIMB_LOW}

# Vectors.

SPLAT = Op("splat", _ONE, VECTOR)
PACK = Op("pack", (), VECTOR, more=SCALAR)
LANE = Op("lane", (VECTOR,), SCALAR, attribute=int)
SIGN_BITS = Op("sign_bits", (VECTOR,), SCALAR)
SHUFFLE = Op("shuffle", (VECTOR, VECTOR), VECTOR, attribute=tuple)  # lanes of one, then the other
CONVERT = Op("convert", (VECTOR,), VECTOR)  # each lane to another type
BITCAST = Op("bitcast", (VECTOR,), VECTOR)
MUL_HIGH = Op("mul_high", (VECTOR, VECTOR), VECTOR)
MUL_LOW32 = Op("mul_low32", (VECTOR, VECTOR), VECTOR)
INSTRUCTION = Op("instruction", (VECTOR,), VECTOR, attribute=Instruction, more=VECTOR)

# Memory.


def _named(buffer: Buffer) -> tuple[Buffer, ...]:
    return (buffer,)


def _accessed(access: Access) -> tuple[Buffer, ...]:
    return (access.buffer,)


# allocate(size) starts a local's life. reserve(size) lets it be that long, and keeps its contents.
ALLOCATE = Op("allocate", _ONE, None, attribute=Buffer, effect=True, measures=1)
RESERVE = Op("reserve", _ONE, None, attribute=Buffer, effect=True, measures=1, last=Phase.SIZED)
# used(size): how much of a result of free length the caller gets.
USED = Op("used", _ONE, None, attribute=Buffer, effect=True, measures=1)
LOAD = Op("load", _ONE, EITHER, attribute=Access, reads=_accessed, measures=1)
STORE = Op(
    "store", (SCALAR, EITHER), None, attribute=Access, effect=True, writes=_accessed, measures=1
)
FILL = Op(  # fill(offset, size), with zeros
    "fill",
    _TWO,
    None,
    attribute=Access,
    effect=True,
    writes=_accessed,
    measures=2,
    last=Phase.LINEAR,
)
MOVE = Op(  # move(to, from, size)
    "move",
    _THREE,
    None,
    attribute=Transfer,
    effect=True,
    reads=lambda transfer: (transfer.source,),
    writes=lambda transfer: (transfer.target,),
    measures=3,
    last=Phase.LINEAR,
)

# The world outside.

# Asks the kernel to fill the buffer. Once linearised, it gives the kernel's answer.
RANDOM = Op("random", (), SCALAR, attribute=Buffer, effect=True, writes=_named)
ADDRESS = Op("address", _ONE, SCALAR, attribute=Buffer, reads=_named)  # to pass to a C function
CALL = Op(
    "call",
    (),
    SCALAR,
    attribute=Foreign,
    more=SCALAR,
    effect=True,
    reads=lambda foreign: foreign.reads,
    writes=lambda foreign: foreign.writes,
)
EXIT = Op("exit", _ONE, None, effect=True, first=Phase.LINEAR)  # with a status

# Control.

# check(condition, details...) raises unless the condition holds.
CHECK = Op("check", _ONE, None, attribute=Raise, more=SCALAR, effect=True, last=Phase.SIZED)
ROUND = Op("round", (), None, attribute=Node, effect=True)  # the loop commits to another round
ASSIGN = Op("assign", (EITHER,), None, attribute=Node, effect=True, first=Phase.SIZED)
CURRENT = Op("current", (), EITHER, attribute=Node, first=Phase.SIZED)  # what was last assigned

# Calls, as `routines` describes them. These four last only until `place_calls`.

ARGUMENT = Op("argument", (), EITHER, attribute=int, last=Phase.TRACED)
RESULTS = Op(
    "results",
    (),
    None,
    attribute=(Call, NoneType),
    more=EITHER,
    effect=True,
    reads=lambda call: call.writes if call else (),
    last=Phase.TRACED,
)
INVOKE = Op(
    "invoke",
    (),
    SCALAR,
    attribute=Call,
    more=EITHER,
    effect=True,
    reads=lambda call: call.reads,
    writes=lambda call: call.writes,
    last=Phase.TRACED,
)
RESULT = Op("result", _ONE, EITHER, attribute=int, last=Phase.TRACED)  # of an `invoke`
# A function's call of itself, which has results as `invoke` does. It lasts only until `recursion`.
RECURSE = Op("recurse", (), SCALAR, more=EITHER, effect=True, last=Phase.TRACED)

# Whether control has come by an `enter`. Where it comes from the code above, it has not.
ENTERED = Op("entered", (), SCALAR, attribute=Node)
# The operand of these two is the tag, once `save_across_calls` has given one.
ENTER = Op(
    "enter",
    (),
    None,
    attribute=Call,
    more=SCALAR,
    effect=True,
    reads=lambda call: call.reads,
    writes=lambda call: call.writes,
)
RETURN = Op("return", (), None, attribute=Node, more=SCALAR, effect=True)

# Secrets.

# guess(x, y) is x, which is expected to equal the simpler y.
GUESS = Op("guess", _TWO, SCALAR, last=Phase.TRACED)
# The operands, and the declaration's buffer, must be public.
PUBLIC = Op("public", (), None, attribute=Declaration, more=EITHER, effect=True, last=Phase.TRACED)
# The operand, made secret. The attribute is the range that its annotation allows.
CLASSIFY = Op("classify", (ALIKE,), ALIKE, attribute=(Bounds, NoneType), last=Phase.HARDENED)
# The operand says which of several shapes the caller gets. If it is secret, the report says so.
SHAPE = Op("shape", _ONE, None, attribute=Note, effect=True, last=Phase.TRACED)
# The operand, made public. The attribute is the report's line for it.
RELEASE = Op("release", (ALIKE,), ALIKE, attribute=Note, effect=True)
# The same for part of a declassified buffer: the machine code need mark it only if it steers.
DISCLOSE = Op("disclose", (ALIKE,), ALIKE, attribute=Note, first=Phase.FLAT, last=Phase.SIMPLE)

# Lanes.

# The operand as the first lane has it. The rows of the lanes that have another are run again later.
LEADER = Op("leader", _ONE, SCALAR, _itself, effect=True, first=Phase.LINEAR, last=Phase.FLAT)

# Hardening.

# A secret offset that a stride hides: the operand's bits that are in the attribute.
WITHIN = Op("within", _ONE, SCALAR, attribute=int, first=Phase.FLAT)
# These give an offset that is in bounds unchanged, and keep any other near the buffer.
MASK = Op("mask", _ONE, SCALAR, attribute=int, first=Phase.HARDENED)  # to that many bits
CLAMP = Op("clamp", _ONE, SCALAR, attribute=Buffer, first=Phase.HARDENED)
# Without `spectre`: the offset itself, which the verifier is to count from the buffer's start.
INDEX = Op("index", _ONE, SCALAR, first=Phase.HARDENED)
# A load of an unsigned word that steers, from a slot whose every byte is public.
PUBLIC_LOAD = Op(
    "public_load",
    _ONE,
    SCALAR,
    attribute=Access,
    reads=_accessed,
    measures=1,
    first=Phase.HARDENED,
)
