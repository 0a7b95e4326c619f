"""The methods of bytes, bytearray and str. Their arguments always have the right types."""

import itertools

import pytest

from ctpy.frontend.plain.text import hex_digits, parse_integer
from ctpy.language.stand_ins import STAND_INS
from tests.frontend.stand_ins.agreement import assert_same, outcome

pytestmark = pytest.mark.usefixtures("knowledge")

METHODS = [
    original
    for original in STAND_INS
    if getattr(original, "__objclass__", None) in (bytes, bytearray, str)
]
NEEDS_ASCII = {str.upper, str.swapcase, str.casefold, str.capitalize}
ALPHABETS = ["ab", "a ", "aB1 \n", "+-0", "Az_\x1c", "a\xc9\xe9\xa0"]


class Arguments:
    """Random arguments for the methods of one class."""

    def __init__(self, source, kind, alphabet):
        self.source, self.kind, self.alphabet = source, kind, alphabet

    def text(self, longest):
        text = "".join(self.source.choices(self.alphabet, k=self.source.randint(0, longest)))
        return text if self.kind is str else self.kind(text, "latin-1")

    def part(self, longest=2):
        text = self.text(longest)
        return text if self.kind is str else self.source.choice([bytes, bytearray])(text)

    def bounds(self):
        return self.source.choices([None, *range(-9, 10), 2**70], k=self.source.randrange(3))

    def after_text(self, name):
        choice, number = self.source.choice, self.source.randint
        match name:
            case "find" | "rfind" | "index" | "rindex" | "count":
                single = self.part() if self.kind is str else choice([97, 32, 0, 256, -1])
                return choice([self.part(), self.part(), single]), *self.bounds()
            case "startswith" | "endswith":
                return choice([self.part(), (self.part(), self.part()), ()]), *self.bounds()
            case "ljust" | "rjust" | "center":
                return (number(-1, 12), self.part())[: number(1, 2)]
            case "zfill":
                return (number(-1, 12),)
            case "strip" | "lstrip" | "rstrip":
                return choice([(), (None,), (self.part(),)])
            case "removeprefix" | "removesuffix" | "partition" | "rpartition":
                return (self.part(),)
            case "split" | "rsplit":
                return (choice([None, self.part()]), number(-2, 3))[: number(0, 2)]
            case "replace":
                return (self.part(), self.part(), number(-2, 3))[: number(2, 3)]
            case "translate":
                table = choice([None, b"short", self.source.randbytes(256), b"ab" * 128])
                return (table, self.part())[: number(1, 2)]
            case "hex":
                return (choice([":", b" ", "", "ab", "\xe9"]), number(-4, 4))[: number(0, 2)]
            case "encode" | "decode":
                return (choice(["ascii", "US_ASCII", "latin-1", "Latin_1", "iso-8859-1"]),)
        return ()


@pytest.mark.parametrize("name", sorted({original.__name__ for original in METHODS}))
def test_method(name, source):
    for original in METHODS:
        if original.__name__ == name:
            for alphabet in ALPHABETS[:-1] if original in NEEDS_ASCII else ALPHABETS:
                draw = Arguments(source, original.__objclass__, alphabet)
                for _ in range(20):
                    assert_same(original, draw.text(7), *draw.after_text(name))


def test_every_character_has_its_class_and_case():
    for original in METHODS:
        if original.__name__.startswith("is") or original.__name__.endswith(("case", "er")):
            if original.__name__ != "center":
                kind = original.__objclass__
                for code in range(128 if original in NEEDS_ASCII else 256):
                    assert_same(original, chr(code) if kind is str else kind([code]))


@pytest.mark.parametrize(
    ("original", "arguments"),
    [
        *((original, ["\xdf"]) for original in sorted(NEEDS_ASCII, key=repr)),
        (str.encode, ["\xe9"]),
        (str.encode, ["a", "utf-16"]),
        (bytes.decode, [b"\xc3\xa9"]),
        (bytes.decode, [b"\xe9", "ascii", "ignore"]),
        (bytes.startswith, [b"ab", (b"a", "b")]),
    ],
)
def test_refused(original, arguments):
    assert outcome(STAND_INS[original], *arguments) is NotImplementedError


def test_ascii_is_utf_8():
    assert_same(str.encode, "abc")
    assert_same(bytearray.decode, bytearray(b"abc"), encoding="UTF8", errors="replace")


@pytest.mark.parametrize("data", [b"", b"\x9a", bytes(range(256))], ids=len)
def test_hex_digits(data):
    assert hex_digits(data) == data.hex().encode()
    assert hex_digits(data, upper=True) == data.hex().upper().encode()
    assert_same(memoryview.hex, memoryview(data))


def test_fromhex():
    for size in range(6):
        for characters in itertools.product("9a g", repeat=size):
            assert_same(bytes.fromhex, "".join(characters))
    for code in range(256):
        assert_same(bytearray.fromhex, f"{code:c}{code:c}F0")


@pytest.mark.parametrize("base", [2, 8, 10, 16, 36])
def test_parse_integer(base, source):
    pieces = ["0", "1", "1", "7", "f", "Z", "_", " ", "-", "+", "0x", "0B", "0o", "\xa0"]
    texts = ["".join(source.choices(pieces, k=source.randrange(6))) for _ in range(600)]
    for text in [*texts, *(f"1{code:c}" for code in range(256)), "1" * 200]:
        for given in (text, text.encode("latin-1")):
            assert outcome(parse_integer, given, base) == outcome(int, given, base), given


def test_parse_integer_checks_its_base_and_length():
    assert outcome(parse_integer, b"1", 1) is outcome(parse_integer, b"1", 37) is ValueError
    assert outcome(parse_integer, b"1", 0) is NotImplementedError
    assert outcome(parse_integer, b"1" * 641, 10) is NotImplementedError
