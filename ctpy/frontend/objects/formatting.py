"""Text with run-time numbers in it: f-strings, `%`, `format`, `str` and hexadecimal.

The digits are made only once the text is used as data, and their number must then be bounded.
Until then it may become an exception's message, or be parsed back into the number or the bytes.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.model import arithmetic, calls, classes, known, operators
from ctpy.frontend.model.codes import Binary
from ctpy.frontend.model.rules import method, rule
from ctpy.frontend.objects import in_memory, sequences, text
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.plain import numerals
from ctpy.frontend.plain import text as plain_text
from ctpy.frontend.state import loops
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import BOOL, Number, is_number, number, raw
from ctpy.frontend.state.raising import check, evaluate, literal, mistyped, prove
from ctpy.frontend.state.sequence import IMMUTABLE, Charset, Sequence, digits_of
from ctpy.frontend.state.values import (
    MISSING,
    Copier,
    NotKnown,
    Object,
    Record,
    class_of,
    describe,
    payload,
    reachable,
    resolved,
)
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.nodes import Value
from ctpy.limits import enforce

_BASES = {"b": 2, "o": 8, "d": 10, "": 10, "x": 16, "X": 16}
_LARGEST = 1 << 4096  # number whose digits are made without a width in its format
_NO_LENGTH = (
    "the length of this text depends on a number that is known only at run time",
    'Give its format a fixed width, as in f"{x:08x}".',
)
_ZERO_PADDED = re.compile(r"(?:0>?0?(?P<width>\d+))?(?P<type>[bodxX]?)")
_PERCENT = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\d*)(?:\.(?P<precision>\d+))?[lhL]?(?P<type>.?)"
)


@dataclass(frozen=True)
class Digits:
    """The next value is a number, in this format. "?" is for a bool."""

    specification: str


@dataclass(frozen=True)
class LastDigits:
    """The next value is a number that is not negative, of which at most `count` digits show."""

    specification: str
    count: int


@dataclass(frozen=True)
class Hexadecimal:
    """The next value is bytes, shown as two digits each."""


@dataclass(frozen=True)
class Data:
    """The next value is text of the same class as the whole."""


@dataclass(frozen=True)
class Wording:
    """Text that may differ from Python's, and so serves only in a message."""

    text: str = "<not shown>"


Piece: TypeAlias = str | Digits | LastDigits | Hexadecimal | Data | Wording


@dataclass(frozen=True, eq=False)
class Formatted(Record):
    kind: type  # str or bytes
    pieces: tuple[Piece, ...]
    values: tuple[Object, ...] = ()
    dynamic = ("values",)

    def python_class(self) -> type:
        return self.kind

    def real(self, copy: Copier) -> object:
        if not copy.sampling:
            raise NotKnown
        return ("0" if self.kind is str else b"0") * copy.size

    def paired(self) -> Iterator[tuple[Piece, Object]]:
        values = iter(self.values)
        return ((x, None if isinstance(x, str | Wording) else next(values)) for x in self.pieces)

    def resolved(self, t: Tracer) -> Object:
        data: Object = b""
        for piece, value in self.paired():
            data = sequences.concatenate(t, data, _data(t, piece, value), in_place=True)
        return text.as_text(t, data) if self.kind is str else data

    def template(self, t: Tracer, details: list[Value]) -> str:
        """A format string, over numbers that are added to `details`."""
        parts = []
        for piece, value in self.paired():
            if isinstance(piece, Digits):
                parts.append(f"{{{len(details)}:{piece.specification}}}")
                details.append(arithmetic.scalar(t, value))
            else:
                shown = piece if isinstance(piece, Wording) else Wording()
                parts.append(literal(piece if isinstance(piece, str) else shown.text))
        return "".join(parts)


HIDDEN = Formatted(str, (Wording(),))


def fixed_width(piece: Digits, value: Object) -> tuple[int, str] | None:
    """The number of digits, and the format's type, unless the length may vary."""
    match, fact = _ZERO_PADDED.fullmatch(piece.specification), raw(value).fact
    if not match:
        return None
    if match["width"]:
        return max(int(match["width"]), 1), match["type"]
    if not fact.within(0, _LARGEST):
        return None
    widths = {len(format(bound, match["type"])) for bound in (fact.lo, fact.hi)}
    return (widths.pop(), match["type"]) if len(widths) == 1 else None


def fitting(t: Tracer, value: Object, width: int, base: int) -> Value:
    enforce("integer width", width * (base - 1).bit_length(), t.position, "Pad it with a string.")
    exact, problem = arithmetic.scalar(t, value), f"this number may not fit {width} digits"
    prove(t, t.in_range(exact, 0, base**width - 1), problem, "Mask it, or widen the format.")
    return t.apply(op.FIT, exact, attribute=Bounds(0, base**width - 1))


def _data(t: Tracer, piece: Piece, value: Object) -> Object:
    if isinstance(piece, str | Data):
        return text.codes(t, piece if isinstance(piece, str) else value)
    if isinstance(piece, Hexadecimal):
        return text.within(t, calls.call(t, plain_text.hex_digits, [value]), Charset.HEX)
    if isinstance(piece, Wording):
        t.refuse("this text is not known when compiling, and serves only as an exception's message")
    if isinstance(piece, LastDigits):
        return sequences.get(t, _data(t, Digits(piece.specification), value), Slice(-piece.count))
    if piece.specification in _BASES:
        if not fixed_width(piece, value) and raw(value).fact.within(0, _LARGEST):
            return _unpadded(t, piece.specification, value)
        if _BASES[piece.specification] == 10 and not raw(value).fact.bounded:
            return _one_digit(t, value)
    if not (fixed := fixed_width(piece, value)):
        t.refuse(*_NO_LENGTH)
    width, base = fixed[0], _BASES[fixed[1]]
    arguments: list[Object] = [number(fitting(t, value, width, base)), width, base, fixed[1] == "X"]
    return text.within(t, calls.call(t, numerals.digits, arguments), digits_of(base))


def _unpadded(t: Tracer, letter: str, value: Object) -> Object:
    """As many digits as a number needs, so that their length is as secret as it is."""
    exact, base = arithmetic.scalar(t, value), _BASES[letter]
    loops.prefer_known(t, exact)
    width = len(format(exact.fact.hi, letter))
    padded = _data(t, Digits(f"0{width}{letter}"), value)
    count = calls.call(t, numerals.count_digits, [number(exact), width, base])
    return sequences.get(t, padded, Slice(operators.binary(t, Binary.SUB, width, count)))


def _one_digit(t: Tracer, value: Object) -> Object:
    """For an item of a list of bits or digits, whose range is found only after tracing."""
    exact = arithmetic.scalar(t, value)
    loops.prefer_known(t, exact)
    prove(t, t.in_range(exact, 0, 9), *_NO_LENGTH)
    digit = t.apply(op.FIT, exact, attribute=Bounds(0, 9))
    return sequences.new(bytes, (number(t.add(digit, ord("0"))),))


def _can_be_data(x: Object) -> bool:
    pairs = x.paired() if isinstance(x, Formatted) else ()
    return not any(
        isinstance(p, Wording | LastDigits) or (isinstance(p, Digits) and not fixed_width(p, v))
        for p, v in pairs
    )


def _put_off(x: Object) -> Formatted:
    if isinstance(x, Formatted):
        return x
    if isinstance(x, str | bytes):
        piece = x if isinstance(x, str) else x.decode("latin-1")
        return Formatted(type(x), (piece,) if piece else ())
    return Formatted(class_of(x), (Data(),), (x,))


def _joined(t: Tracer, a: Object, b: Object, lazy: bool, in_place: bool = False) -> Object:
    def join(a: Object, b: Object) -> Object:
        put_off = isinstance(a, Formatted) or isinstance(b, Formatted)
        wanted = lazy or t.describing or not (_can_be_data(a) and _can_be_data(b))
        if class_of(a) is class_of(b) and class_of(a) in IMMUTABLE:
            shown = (
                t.describing
                and isinstance(a, Sequence) != isinstance(b, Sequence)
                and class_of(a) is str
            )
            if (put_off and wanted) or shown:
                left, right = _put_off(a), _put_off(b)
                return Formatted(left.kind, left.pieces + right.pieces, left.values + right.values)
        return text.concatenate(t, resolved(t, a), resolved(t, b), in_place)

    return t.options(a, lambda left: t.options(b, lambda right: join(left, right)))


@method((str, bytes), "__add__", direct=True, lazy=True)
def _add(t: Tracer, a: Object, b: Object, /) -> Object:
    return _joined(t, a, b, lazy=False)


@rule(operators.extend_immutable, direct=True, lazy=True)
def _add_in_place(t: Tracer, a: Object, b: Object, /) -> Object:
    return _joined(t, a, b, lazy=False, in_place=True)


def join(t: Tracer, parts: Iterable[Object], kind: type = str) -> Object:
    """The parts of one format. Beside run-time text they are data, which a loop can carry."""
    result, given = kind(), list(parts)
    lazy = not any(isinstance(part, Sequence) for part in given)
    for part in given:
        result = _joined(t, result, part, lazy)
    return result


def _own(t: Tracer, x: Object, name: str, *arguments: Object) -> Object:
    """Text from a special method. If that does not compile, the text is not shown."""
    member, start, position = classes.lookup(t, class_of(x), name), t.checkpoint(), t.position
    assert member
    try:
        result = calls.call_member(t, member, x, *arguments)
    except UnsupportedError as error:
        # Outside a message, the program's own code must not be skipped.
        inner = (part for part in reachable(x) if part is not x)
        harmless = classes.is_built_in(member.value) and not any(
            isinstance(y, Instance) for y in inner
        )
        if error.reason is Reason.PAST_LIMIT or not (t.describing or harmless):
            raise
        t.restore(start)
        t.position = position
        return HIDDEN

    def checked(each: Object) -> Object:
        if not issubclass(class_of(each), str):
            mistyped(t, f"{name} returned {describe(each)}, not str")
        return each

    return t.options(result, checked)


@rule(repr, lazy=True)
def represent(t: Tracer, x: Object, /) -> Object:
    return t.options(x, lambda each: _own(t, each, "__repr__"))


@rule(str, lazy=True)
def show(t: Tracer, object: Object = "", *arguments: Object, **named: Object) -> Object:
    if arguments or named:
        data = text.new_bytes(t, in_memory.require_bytes(t, resolved(t, object), "what is decoded"))
        return calls.call(t, bytes.decode, [data, *arguments], named)
    return t.options(object, lambda x: x if class_of(x) is str else payload(_own(t, x, "__str__")))


@rule(format, lazy=True)
def apply(t: Tracer, x: Object, specification: Object = "", /) -> Object:
    if not issubclass(class_of(specification), str):
        mistyped(t, f"a format must be str, not {describe(specification)}")
    if specification == "" and class_of(x) is str:
        return x

    def run(each: Object) -> Object:
        member = classes.lookup(t, class_of(each), "__format__")
        if (
            specification == ""
            and isinstance(each, Instance)
            and member
            and classes.is_built_in(member.value)
        ):
            return show(t, each)
        return _own(t, each, "__format__", specification)

    return t.options(x, run)


@method(object, "__str__")
def _default_text(t: Tracer, x: Object, /) -> Object:
    return represent(t, x)


@method(str, "__str__", direct=True, lazy=True)
def _itself(t: Tracer, x: Object, /) -> Object:
    return x


@method(type, "__repr__")
def _class_name(t: Tracer, cls: type, /) -> str:
    return type.__repr__(cls)


@method((int, bool), "__repr__")
def _decimal(t: Tracer, x: Number, /) -> Formatted:
    if bool in x.kind.classes and x.kind != BOOL:
        return HIDDEN
    return Formatted(str, (Digits("?" if x.kind == BOOL else ""),), (x,))


@method(object, "__format__")
def _default_format(t: Tracer, x: Object, specification: Object, /) -> Object:
    if not isinstance(specification, str):
        t.decline("a format must be known when compiling")
    if specification:
        mistyped(t, f"unsupported format string passed to {describe(x)}.__format__")
    return show(t, x)


@method(int, "__format__")
def _format_number(t: Tracer, x: Object, specification: Object, /) -> Object:
    if not isinstance(specification, str) or not isinstance(x, Number):
        t.decline("a format must be known when compiling")
    evaluate(t, lambda: format(0, specification))
    if specification == "c":
        return text.new_character(t, x)
    if "{" in specification or "}" in specification or specification.endswith(("c", "n")):
        return HIDDEN
    return Formatted(str, (Digits(specification),), (x,)) if specification else _decimal(t, x)


def _prefixed(letter: str) -> Callable[..., Object]:
    def run(t: Tracer, x: Object, /) -> Object:
        value = number(arithmetic.scalar(t, x))
        if raw(value).fact.lo < 0:
            return Formatted(str, (Digits("#" + letter),), (value,))
        return join(t, ["0" + letter, apply(t, value, letter)])

    return run


for _function, _letter in ((hex, "x"), (bin, "b"), (oct, "o")):
    rule(_function)(_prefixed(_letter))


@method(str, "__getitem__", lazy=True)
def _get(t: Tracer, x: Object, index: Object, /) -> Object:
    """`hex(x)[2:]` and `str(x)[-6:]` are still a number's digits."""
    if isinstance(x, Formatted) and isinstance(first := x.pieces[0], str):
        if known.real(index) == slice(len(first), None):
            return Formatted(str, x.pieces[1:], x.values)
    if isinstance(x, Formatted) and len(x.pieces) == 1 and not _can_be_data(x):
        piece, part = x.pieces[0], known.real(index)
        if isinstance(piece, Digits) and piece.specification in _BASES and isinstance(part, slice):
            to_end = type(part.start) is int and part.start < 0 and part == slice(part.start, None)
            if to_end and raw(x.values[0]).fact.lo >= 0:
                return Formatted(str, (LastDigits(piece.specification, -part.start),), x.values)
    return text.get(t, resolved(t, x), index)


def _padding(fill: tuple[str, ...]) -> Callable[..., Object]:
    def run(t: Tracer, x: Object, width: Object, /, *given: Object) -> Object:
        if isinstance(x, Formatted) and given == fill and type(width) is int and width > 0:
            (piece, *rest), values = x.pieces, x.values
            if isinstance(piece, Digits) and not rest and piece.specification in _BASES:
                if not fill or raw(values[0]).fact.lo >= 0:
                    return Formatted(str, (Digits(f"0{width}{piece.specification}"),), values)
            if isinstance(piece, LastDigits) and not rest and piece.count <= width:
                enforce("integer width", 4 * piece.count, t.position, "Pad it with a string.")
                modulus = _BASES[piece.specification] ** piece.count
                last = operators.binary(t, Binary.MOD, values[0], modulus)
                return Formatted(str, (Digits(f"0{width}{piece.specification}"),), (last,))
        return MISSING

    return run


method(str, "zfill", lazy=True)(_padding(()))
method(str, "rjust", lazy=True)(_padding(("0",)))


@method(str, "count", lazy=True)
def _count(t: Tracer, x: Object, wanted: Object, /, *span: Object) -> Object:
    """`bin(x).count("1")`, whose length does not matter."""
    if isinstance(x, Formatted) and wanted == "1" and not span:
        if x.pieces in (("0b", Digits("b")), (Digits("#b"),), (Digits("b"),)):
            return calls.call(t, int.bit_count, [x.values[0]])
    return text.count(t, resolved(t, x), resolved(t, wanted), *span)


def _percent_field(t: Tracer, kind: type, field: re.Match[str], x: Object) -> Object:
    flags, width, precision, letter = field.group("flags", "width", "precision", "type")
    if known.real(x) is not MISSING:
        template = field[0] if kind is str else field[0].encode("latin-1")
        known_text = known.answer(t, vars(kind)["__mod__"], [template, (x,)], {})
        if known_text is MISSING:
            t.decline(f"the format {field[0]} does not compile")
        return known_text
    if letter in "diuxXo":
        if not issubclass(class_of(x), int):
            t.decline(f"%{letter} of {describe(x)} does not compile")
        value = number(arithmetic.scalar(t, x))
        if precision and (width or flags or raw(value).fact.lo < 0):
            return HIDDEN
        sign = "+" if "+" in flags else " " if " " in flags else ""
        zero = "0" if precision or ("0" in flags and "-" not in flags) else ""
        align = "<" if "-" in flags else ""
        alternate = "#" if "#" in flags else ""
        specification = align + sign + alternate + zero + (precision or width)
        shown = apply(t, value, specification + (letter if letter in "xXo" else "d"))
        return (
            dataclasses.replace(shown, kind=kind)
            if isinstance(shown, Formatted)
            else text.like(t, kind(), text.codes(t, shown))
        )
    if (
        width
        or precision
        or letter not in ("srabc" if is_number(x) else "srab")
        or (letter == "b" and kind is str)
    ):
        t.decline(f"the format {field[0]} does not compile for {describe(x)}")
    if letter == "c":
        if kind is str:
            return text.new_character(t, x)
        fits, problem = t.in_range(arithmetic.scalar(t, x), 0, 255), "this may not fit a byte"
        check(t, fits, OverflowError, "%c arg not in range(256)", problem)
        return text.new_bytes(t, (x,))
    if kind is bytes:
        if letter in "ra":
            return Formatted(bytes, HIDDEN.pieces)
        return text.new_bytes(t, in_memory.require_bytes(t, resolved(t, x), "the value for %b"))
    return show(t, x) if letter == "s" else represent(t, x) if letter == "r" else HIDDEN


@method((str, bytes), "__mod__", lazy=True)
def _percent(t: Tracer, template: Object, given: Object, /) -> Object:
    if not isinstance(template, str | bytes):
        t.decline("a format must be known when compiling")
    kind, source = (
        type(template),
        template if isinstance(template, str) else template.decode("latin-1"),
    )
    whole = payload(given)
    values, parts, done = list(whole if isinstance(whole, tuple) else (given,)), list[Object](), 0
    for field in _PERCENT.finditer(source):
        parts.append(source[done : field.start()] + ("%" if field[0] == "%%" else ""))
        parts[-1] = parts[-1] if kind is str else text.codes(t, parts[-1])
        done = field.end()
        if field[0] != "%%":
            if not values or not field["type"].isalpha():
                t.decline("this format does not fit its values, or is not supported")
            parts.append(
                t.options(values.pop(0), functools.partial(_percent_field, t, kind, field))
            )
    if values:
        t.decline("this format has too many values")
    return join(t, [*parts, source[done:] if kind is str else text.codes(t, source[done:])], kind)


def replacement(t: Tracer, x: Object, conversion: str | None, specification: Object) -> Object:
    """One `{}` of an f-string or of `str.format`."""
    if conversion:
        convert = {"s": str, "r": repr, "a": ascii}[conversion]
        x = calls.call(t, convert, [x])
    return calls.call(t, format, [x, specification])


@rule(ascii, lazy=True)
def _ascii(t: Tracer, x: Object, /) -> Object:
    return represent(t, x) if is_number(x) else HIDDEN


@method(str, "format", lazy=True, splits=1)
def _format(t: Tracer, template: Object, /, *arguments: Object, **named: Object) -> Object:
    if not isinstance(template, str):
        t.decline("a format must be known when compiling")
    automatic, numbered = itertools.count(), set[bool]()

    def fill(source: str) -> Object:
        parts: list[Object] = []
        for before, name, specification, conversion in evaluate(
            t, lambda: list(string.Formatter().parse(source))
        ):
            parts.append(before)
            if name is None:
                continue
            if not name or name.isdecimal():
                numbered.add(bool(name))
                at = int(name) if name else next(automatic)
                value = arguments[at] if at < len(arguments) else MISSING
            else:
                value = named.get(name, MISSING)
            if value is MISSING or len(numbered) > 1 or conversion not in (None, "s", "r", "a"):
                t.decline("this format does not fit its values, or is not supported")
            parts.append(replacement(t, value, conversion, fill(specification or "")))
        return join(t, parts)

    return fill(template)
