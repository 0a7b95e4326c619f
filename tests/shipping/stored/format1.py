"""Built by `ctpy build` in format 1. Neither this file nor its build may ever change."""

import collections
import dataclasses
import enum
import math
import struct

import ctpy as ct
from ctpy import Array, Bytes, Const, Public, Range, Secret, Vec, u8, u32
from ctpy.primitives import InvalidTag, poly1305

Shape = collections.namedtuple("Shape", "rows columns")


@dataclasses.dataclass(frozen=True)
class Settings:
    rounds: int = 3


class Mode(enum.IntEnum):
    FAST = 5


class Refused(Exception):
    pass


@ct.struct
class Counter:
    total: u32
    calls: Public[u8] = 1


SHAPE, SETTINGS, TABLE, WORD = Shape(2, 7), Settings(), [3, 1, 4, 1], struct.Struct("<I")
NAMES = {"first", "second", "third"}
double, square = (lambda x: 2 * x), (lambda x: x * x)


@ct.jit(target="baseline")
def count(counter: Counter, at: Range[4], step: Const[int] = 1) -> Counter:
    if counter.calls == 255:
        raise Refused("too many calls")
    constants = SHAPE.columns + SETTINGS.rounds + int(Mode.FAST) + math.isqrt(len(NAMES))
    return Counter(counter.total + square(TABLE[at]) + constants, counter.calls + step)


by_two = count.bind(step=2)


@ct.jit(target="baseline", spectre="all")
def mix(words: Array[u32, 4], data: bytes) -> tuple[u32, bytes]:
    lanes = ct.rotl(Vec[u32, 4](list(words)), 1)
    return sum([lanes[i] for i in range(4)], u32(WORD.size)), bytes(data[1:3])


@ct.jit(target="baseline")
def authenticate(key: Secret[Bytes[32]], message: Bytes[16], tag: Bytes[16]) -> None:
    if ct.declassify(poly1305.tag(key, message) != tag):
        raise InvalidTag
