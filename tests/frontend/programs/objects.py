"""Classes, and Python's data model."""

import abc
import array
import collections
import copy
import dataclasses
import enum
import functools
from typing import NamedTuple

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, u8, u32

Byte = Range[256]


class Verdict:
    def __init__(self, ok):
        self.__ok = ok

    def __bool__(self):
        return self.__ok


@ct.struct
class Word:
    value: u32

    def __bool__(self):
        return self.value != 0

    def __add__(self, other):
        return Word(self.value ^ other.value)


@ct.jit
def truth_is_the_objects_own(x: Byte):
    if not Verdict(x > 99):
        return -1
    return 1 if Word(x & 3) + Word(1) else 0


class Residue(NamedTuple):
    value: int

    def __add__(self, other):
        return Residue((self.value + other.value) % 251)

    def __lt__(self, other):
        return self.value > other.value


class Binary(int):
    def __add__(self, other):
        return Binary(int(self) ^ int(other))

    __radd__ = __add__


THREE = Binary(3)


@ct.jit
def subclasses_keep_their_operators(x: Byte):
    total = Residue(x) + Residue(200)
    return total, total < Residue(5), total._replace(value=1), int(x + THREE), THREE * x


class Stack(list):
    def top(self):
        return self[-1]


@ct.jit
def a_subclass_survives_an_operator_in_place(x: Byte):
    stack = Stack([1])
    stack += [x]
    return stack.top(), len(stack)


class Field:
    __slots__ = ("n",)

    def __init__(self, n):
        self.n = n % 65521

    def __mul__(self, other):
        return Field(self.n * other.n) if isinstance(other, Field) else NotImplemented

    def __rmul__(self, other):
        return Field(self.n * other)

    def __eq__(self, other):
        return self.n == getattr(other, "n", other)


ONE = Field(1)


@ct.jit
def objects_are_carried_round_a_loop(base: Byte, exponent: Bytes[3], rounds: Public[Range[4]]):
    low, high = ONE, 1 * Field(base)
    for byte in exponent[:rounds]:
        for i in range(8):
            low, high = (low * high, high * high) if byte >> i & 1 else (low * low, low * high)
    return low.n, low is ONE, 1 == low


class Sponge(abc.ABC):
    def __init__(self):
        self._state, self.count = [0] * 4, 0

    @abc.abstractmethod
    def mix(self, byte): ...

    @property
    def total(self):
        return sum(self._state)

    @total.setter
    def total(self, value):
        self._state[:] = [value, 0, 0, 0]

    def __iadd__(self, data):
        for byte in data:
            self.mix(byte)
        return self


class Toy(Sponge):
    def __init__(self, seed):
        super().__init__()
        self.total = seed

    def mix(self, byte):
        if byte & 1:
            self._state[byte >> 6] ^= byte
            self.count += 1


@ct.jit
def attributes_are_written_under_secret_control(seed: Byte, data: bytes):
    sponge = Toy(seed)
    before = copy.deepcopy(sponge)
    sponge += data
    return sponge.total, sponge.count, before.total


@dataclasses.dataclass(frozen=True, order=True)
class Point:
    x: int
    y: int = 7
    trail: list = dataclasses.field(default_factory=list, compare=False)


TABLE = [Point(i * 5 % 16, i) for i in range(16)]


@ct.jit
def dataclasses_compare_and_fill_tables(x: Byte):
    point = dataclasses.replace(Point(x & 15), y=x >> 4)
    point.trail.append(x)
    return point == TABLE[x >> 4], point < Point(8), point.trail


class Mode(enum.Enum):
    SEAL = 1
    OPEN = 2


class Bits(enum.IntFlag):
    A = 1
    B = 2


@ct.jit
def enums(x: Byte):
    mode = Mode((x & 1) + 1)
    return mode is Mode.OPEN, mode.value, int(~(Bits.A | x & 2)), [each.value for each in Mode]


@ct.jit
def a_class_may_be_local(x: Byte):
    class Counter:
        step = 3

        def __call__(self, n):
            return n + x * self.step

    return Counter()(1)


@ct.jit
def dicts_and_sets(x: Byte, s: bool):
    counts = collections.defaultdict(int, {"a": 1})
    counts["b"] += x
    slots = dict.fromkeys(range(4), 0)
    slots[x & 3] = x
    if s:
        slots[0] += 1
    seen = {1, 2} | {7}
    return list(counts.values()), [k + v for k, v in slots.items()], x in seen, sorted(seen)


SCATTERED = {1000, 8, 16, 3, 64, 129, *range(200, 300)}
SCATTERED -= set(range(200, 300))
HALVES = array.array("H", [1, 2, 3])


@ct.jit
def captured_containers_are_what_they_are(x: Byte):
    return [k + x for k in SCATTERED], bytes(HALVES), HALVES[x % 3]


@ct.jit
def _overwrite(a: Array[u8], b: Array[u8]):
    a[0] = 9
    return b[0]


@ct.jit
def one_list_as_two_arrays(x: Byte):
    items = [x, 2]
    return _overwrite(items, items), items


def _doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments, **named):
        return 2 * function(*arguments, **named)

    return wrapper


@ct.jit
def decorators_and_imports(x: Byte):
    from operator import itemgetter

    @_doubled
    def add(a, b):
        return a + b

    return functools.partial(add, b=1)(itemgetter(1)((0, x)))


@ct.jit
def a_counter_passes_through_a_list(x: Byte, i: Public[Range[9]], n: Public[Range[101]]):
    for _ in range(n):
        items = [x] * 9
        items[i] += 200
        x = items[i]
    return x


@ct.jit
def products_that_are_reduced_late(data: Bytes[128]):
    items, span = [byte for byte in data], 64
    while span >= 16:
        for start in range(0, 128, 2 * span):
            for j in range(start, start + span):
                product = 17 * items[j + span]
                items[j], items[j + span] = items[j] + product, items[j] - product
        span //= 2
    return items[0] % 3329, items[127] % 3329


class _Counted:
    __slots__ = ("__dict__", "__hidden", "unset", "value")

    def __init__(self, value):
        self.value = self.__hidden = self.other = value

    def __setattr__(self, name, value):
        super().__setattr__(name, value + 1)

    def all(self):
        return self.value, self.__hidden, self.other, hasattr(self, "unset")


@ct.jit
def a_copy_sets_its_slots_by_setattr(x: Range[256]):
    return copy.copy(_Counted(x)).all(), copy.deepcopy(_Counted(x)).all()
