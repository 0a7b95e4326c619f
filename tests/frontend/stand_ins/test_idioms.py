"""What published packages use beside arithmetic: `ctypes`, `re`, digits, words and copies."""

import base64
import binascii
import collections
import copy
import ctypes
import hashlib
import hmac
import io
import re
import struct

import pytest

import ctpy as ct
from ctpy import Bytes, Const, Public, Range
from tests.support.compare import assert_agrees

WIDTHS = [getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
SETTING = re.compile(r"\$(?P<method>\d)\$(?:rounds=(\d+)\$)?(\w+)", re.ASCII)


def test_ctypes_integers_wrap():
    @ct.jit
    def wrapped(x: Range[-(2**70), 2**70]):
        cells = [width(x) for width in WIDTHS]
        before = [cell.value for cell in cells]
        for cell in cells:
            cell.value -= x >> 3
        empty = ctypes.c_uint32()
        tests = bool(cells[0]), bool(empty), isinstance(empty, ctypes.c_uint32), empty == 0
        return before, [cell.value for cell in cells], tests

    assert_agrees(wrapped, [(x,) for x in (0, -1, 128, 256, -(2**63), 2**63, 3**43, -(3**43))])


@pytest.mark.parametrize(
    "use",
    [
        lambda cell: bytes(cell),
        lambda cell: bytearray(cell),
        lambda cell: int(cell),
        lambda cell: int.from_bytes(cell),
        lambda cell: len(memoryview(cell).tobytes()),
        lambda cell: b"" + cell,
        lambda cell: b"".join([cell]),
        lambda cell: memoryview(b"1") == cell,
        lambda cell: cell == bytearray(b"1"),
        lambda cell: b"12".startswith(cell),
        lambda cell: b"12".find(cell),
        lambda cell: b"%b" % cell,
        lambda cell: hashlib.md5(cell).digest(),
        lambda cell: hmac.compare_digest(cell, b"1"),
        lambda cell: hmac.digest(cell, cell, "md5"),
        lambda cell: base64.b64encode(cell),
        lambda cell: binascii.hexlify(cell),
        lambda cell: bytearray().extend(cell) or 0,
        lambda cell: io.BytesIO(cell).read(),
        lambda cell: bytearray(b"1") == cell,
        lambda cell: cell in b"123",
        lambda cell: struct.unpack("B", cell),
        lambda cell: str(cell).encode(),
        lambda cell: copy.copy(cell).value,
        lambda cell: ctypes.c_uint8(value=cell.value).value,
    ],
)
def test_other_uses_of_a_ctypes_integer_are_refused(use):
    @ct.jit
    def used(x: Public[Range[256]]):
        try:
            return use(ctypes.c_uint8(x))
        except TypeError:
            return None

    assert used.py_func(49) is not None
    with pytest.raises(ct.UnsupportedError):
        used.compile()


@ct.jit
def parsed(setting: Const[str], x: Range[256]):
    found = SETTING.match(setting)
    if not found:
        return len(re.findall("[A-Z]", setting)), len(re.split(r"\W", setting, maxsplit=1))
    method, rounds, salt = found.groups("5000")
    named = found["method"] + found.group(1) + found.groupdict()["method"]
    places = found.start(3), found.end(), found.span(2), re.search("t", salt).start()
    tests = re.fullmatch(rb"\d+", rounds.encode()) is None, bool(re.match("x", salt))
    return int(method) * x + int(rounds), (named + re.sub("a", "ee", salt)).encode(), places, tests


@pytest.mark.parametrize("setting", ["$5$rounds=10$salt", "$6$xt", "no-such-thing"])
def test_regular_expressions_on_known_text(setting):
    assert parsed(setting, 7) == parsed.py_func(setting, 7)


def test_a_pattern_that_is_rebound_is_noticed():
    pattern = re.compile("a")

    @ct.jit
    def matches():
        return pattern.match("A") is not None

    assert not matches()
    pattern = re.compile("a", re.IGNORECASE)
    assert matches()


@pytest.mark.parametrize(
    "use",
    [
        lambda text: re.match(b"a", bytes(text)),
        lambda text: re.match(b"a", bytearray(b"a")),
        lambda text: re.match(b"(?L)a", b"a"),
        lambda text: re.sub("a", lambda found: "b", "a"),
        lambda text: SETTING.match("$1$a").lastindex,
    ],
)
def test_other_uses_of_regular_expressions_are_refused(use):
    @ct.jit
    def used(text: Public[Bytes[1]]):
        return bool(use(text))

    assert used.py_func(b"a")
    with pytest.raises(ct.UnsupportedError):
        used.compile()


def test_a_named_tuple_class_is_made():
    @ct.jit
    def swapped(x: Range[256], y: Range[256]):
        pair = collections.namedtuple("Pair", "left right")(x, right=y)
        return pair.right, pair[0], pair._replace(left=3), type(pair).__name__.encode()

    assert_agrees(swapped, 3)


def test_strings_of_bits_and_of_digits_are_read_without_an_error():
    @ct.jit
    def regrouped(data: Bytes[3], x: Range[10**6]):
        bits, digits = "".join(f"{byte:08b}" for byte in data), f"{x:06d}"
        pairs = [int("".join(pair), 2) for pair in zip(bits[::2], bits[1::2])]
        return int(bits[::-1], 2), int(bits[3:9]), pairs, int(digits[::-1]), int(digits[1:], 16)

    assert_agrees(regrouped)


@pytest.mark.parametrize(
    "read",
    [
        lambda x, n: int(f"{x:03d}"[:n]),
        lambda x, n: int(f"{x:03d}"[1:], 2),
        lambda x, n: int(f"{x:02x}"[::-1]),
        lambda x, n: int(f"{x:08b}" + "2" * n, 2),
    ],
)
def test_digits_that_may_not_be_a_number(read):
    @ct.jit
    def number(x: Public[Range[256]], n: Public[Range[3]]):
        return read(x, n)

    assert_agrees(number, [(x, n) for x in (1, 11, 25, 255) for n in range(3)])


WORDS = ["abcdefg"[: i % 5] + str(i) for i in range(300)]


def test_a_word_of_a_long_list():
    @ct.jit
    def phrase(a: Public[Range[300]], b: Public[Range[-300, 301]], c: Range[300]):
        return (
            " ".join([WORDS[a], WORDS[b], WORDS[a ^ 1]]).encode(),
            len(WORDS[c]),
            WORDS[c] == "a1",
        )

    assert_agrees(phrase, [(0, -1, 1), (299, 4, 0), (104, 300, 7), (11, -300, 299)])


def test_a_secret_word_of_a_long_list_is_not_returned():
    @ct.jit
    def word(i: Range[300]):
        return WORDS[i].encode()

    with pytest.raises(ct.LeakError):
        word.compile()


class Stepper:
    def __init__(self, x):
        self.state, self.step = [x], self.double

    def double(self):
        self.state[0] *= 2


def test_a_copy_of_an_object_that_holds_its_own_method():
    @ct.jit
    def stepped(x: Range[256]):
        original = Stepper(x)
        deep, shallow = copy.deepcopy(original), copy.copy(original)
        deep.step(), deep.step(), shallow.step(), copy.copy(deep.step)()
        copy.deepcopy(original.step)()
        return original.state, deep.state, shallow.state

    assert_agrees(stepped, 3)


def test_the_last_digits_of_a_number():
    @ct.jit
    def code(x: Range[2**31]):
        return (str(x)[-6:].zfill(6) + f"{x:x}"[-3:].rjust(5, "0")).encode()

    assert_agrees(code, [(x,) for x in (0, 7, 99_999, 100_000, 1_000_007, 2**31 - 1)])


SHOWN = [
    lambda x: str(x),
    lambda x: str(x)[-3:],
    lambda x: str(x)[-6:].zfill(5),
    lambda x: hex(x) + oct(x)[3:],
    lambda x: f"{x:b}:{x:X}"[::-1],
]


@pytest.mark.parametrize("show", SHOWN)
def test_a_public_number_needs_no_width(show):
    @ct.jit
    def shown(x: Public[Range[2**31]]):
        return show(x).encode()

    edges = [0, 1, 2, 7, 8, 9, 10, 15, 16, 99, 100, 4096, 10**9 - 1, 10**9, 2**31 - 1]
    assert_agrees(shown, [(x,) for x in edges])


@pytest.mark.parametrize("show", SHOWN)
def test_the_length_of_a_secret_number_is_not_returned(show):
    @ct.jit
    def shown(x: Range[2**31]):
        return show(x).encode()

    with pytest.raises(ct.LeakError):
        shown.compile()


def test_the_digits_of_a_secret_number_are_counted_and_read():
    @ct.jit
    def read(x: Range[2**20]):
        return len(format(x, "b")), len(str(x)), sum(int(digit) for digit in str(x))

    assert_agrees(read, [(x,) for x in (0, 1, 9, 10, 1023, 1024, 999_999, 2**20 - 1)])


def joined_digits(data, mask):
    digits = [byte & mask for byte in data]
    return "".join(map(str, digits)).encode()


def test_a_list_of_digits_is_joined_only_if_each_is_one_digit():
    @ct.jit
    def joined(data: bytes, mask: Const[int]):
        return joined_digits(data, mask)

    assert joined(bytes(range(20)), 9) == joined_digits(range(20), 9)
    with pytest.raises(ct.UnsupportedError, match="the length of this text"):
        joined(bytes(range(20)), 11)


def test_a_number_that_may_be_negative_is_not_shown():
    @ct.jit
    def shown(x: Public[Range[-1, 9]]):
        return str(x)[-6:].zfill(6).encode()

    with pytest.raises(ct.UnsupportedError, match="the length of this text"):
        shown.compile()
