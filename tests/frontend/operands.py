"""What the conformance cases use: odd operands, and `show`, which makes any value a result."""

import array
import collections.abc
import contextlib
import dataclasses
import enum
import functools
import inspect
import types

import ctpy as ct

_SHOWN = 6  # items of a sequence or an iterator
ONE, THREE = 1, 3  # which are no operands, and so are always known

# To be captured.
WORDS = array.array("H", [1, 2, 1])
BUFFER, PART, MEMBERS = bytearray(b"abc"), slice(1, 3), frozenset({1, 3})
ZEROS = ct.zeros(ct.u8, 3)


def show(x):
    """All that `repr` would tell, as bytes, integers and tuples."""
    if x is None:
        return None
    if isinstance(x, collections.abc.Iterator):
        return tuple([show(next(x, None)) for _ in range(_SHOWN)])
    return type(x).__name__.encode(), _contents(x)


def _contents(x):
    if isinstance(x, int):
        return int.__add__(x, 0)
    if isinstance(x, str):
        return str.encode(x)
    if isinstance(x, (bytes, bytearray, memoryview)):
        return bytes(memoryview(x))
    if isinstance(x, float):
        return repr(x).encode()
    if isinstance(x, tuple) and type(x) is tuple:
        return tuple([show(each) for each in x])
    if isinstance(x, (list, tuple, range, collections.deque)):
        return len(x), tuple([show(x[i]) if i < len(x) else None for i in range(_SHOWN)])
    if isinstance(x, dict):
        return tuple([(show(key), show(value)) for key, value in x.items()])
    if isinstance(x, (set, frozenset)):
        return len(x), tuple([n in x for n in range(_SHOWN)])
    if isinstance(x, slice):
        return show((x.start, x.stop, x.step))
    if isinstance(x, BaseException):
        return show(x.args)
    if isinstance(x, (Box, Frozen, enum.Enum)):
        return show(x.value)
    return x.__name__.encode() if isinstance(x, type) else None


def text(data):
    return bytes([code & 127 for code in data]).decode("ascii")


class Log:
    """The order in which things happened."""

    def __init__(self):
        self.value = 0

    def note(self, event):
        self.value = (self.value * 31 + event) & 0xFFFFFF


def noisy(items, log):
    for each in items:
        log.note(1)
        yield each
    log.note(2)


def failing(items):
    yield from items
    raise KeyError


class Cursor:
    """An iterator that tells when it is asked, even after its end."""

    def __init__(self, items, log):
        self.items, self.log = iter(items), log

    def __iter__(self):
        self.log.note(3)
        return self

    def __next__(self):
        self.log.note(4)
        return next(self.items)


class Indexed:
    """Iterable only by the old protocol."""

    def __init__(self, items):
        self.items = items

    def __getitem__(self, index):
        return self.items[index]


class Index:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


class Int(int):
    pass


class Str(str):
    pass


class Blob(bytes):
    pass


class List(list):
    pass


class Tuple(tuple):
    pass


class Dict(dict):
    pass


class OddInt(int):
    """Each `Odd` class overrides methods that C code calls in some places and not in others."""

    def __index__(self):
        return 1

    def __int__(self):
        return 2

    def __bool__(self):
        return False

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 1

    def __lt__(self, other):
        return True

    def __radd__(self, other):
        return 77

    def __rmul__(self, other):
        return 78

    def __str__(self):
        return "odd"


class _OddSequence:
    def __iter__(self):
        return iter((5, 4))

    def __contains__(self, item):
        return True

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 1

    def __radd__(self, other):
        return 79

    def __str__(self):
        return "odd"


class OddStr(_OddSequence, str):
    pass


class OddBlob(_OddSequence, bytes):
    def __bytes__(self):
        return b"odd"


class OddList(_OddSequence, list):
    pass


class OddTuple(_OddSequence, tuple):
    pass


class OddDict(dict):
    def __getitem__(self, key):
        return 9

    def __missing__(self, key):
        return 8


class Box:
    def __init__(self, value):
        self.value = value

    def plus(self, other):
        return self.value + other

    def __matmul__(self, other):
        return self.value - other

    @property
    def double(self):
        return self.value * 2

    @double.setter
    def double(self, value):
        self.value = value // 2

    @double.deleter
    def double(self):
        self.value = 0

    @functools.cached_property
    def cached(self):
        self.value += 1
        return self.value

    @types.DynamicClassAttribute
    def dynamic(self):
        return self.value


class Child(Box):
    def plus(self, other):
        return super().plus(other) + 1


class Slotted:
    __slots__ = ("value",)


@dataclasses.dataclass(frozen=True, order=True)
class Frozen:
    value: int
    other: int = 0


Pair = collections.namedtuple("Pair", "left right")
Colour = enum.Enum("Colour", "RED GREEN BLUE")
Mode = enum.Flag("Mode", "READ WRITE RUN")


def echo(first):
    try:
        second = yield first
        third = yield second
    except KeyError:
        third = yield 9
    return third


def add(a, b=1):
    return a + b


INCREMENT = functools.partial(add, 1)


@functools.cache
def remembered(a, b=None):
    return b is None


@ct.jit
def typed(a: ct.Range[8], b: ct.u8 = 1) -> ct.u8:
    return a + b


@ct.struct
class Counter:
    value: ct.u8


COUNTER = Counter(2)


@ct.extern("libc.so.6", trusted=True)
def toupper(code: ct.i32) -> ct.i32: ...


def caller_line():
    return inspect.getframeinfo(inspect.currentframe().f_back).code_context[0]


def inverse(n):
    return 6 // n


def caught(action, *arguments):
    try:
        return action(*arguments)
    except Exception as error:
        return error


@contextlib.contextmanager
def noting(log, value):
    log.note(5)
    try:
        yield value
    finally:
        log.note(6)


def within(manager, divisor):
    with manager as value:
        return value // divisor


def grid(n, item):
    """A nested list that a run-time index moves to memory."""
    rows = [[0, 1, 2] for _ in range(5)]
    for i in range(n & 3):
        rows[(i + item) % 5][i] = item
    return rows


def pieces(n, piece):
    """A list of bytes whose length is known only at run time."""
    found = []
    for _ in range(n & 3):
        found.append(piece)
    return found
