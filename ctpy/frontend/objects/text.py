"""Making bytes and text, and the operators of text. `plain.text` has most of their methods.

Text that is known only at run time is held as bytes are, a byte for each character.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ctpy.frontend.model import arithmetic, calls, classes, iteration
from ctpy.frontend.model.codes import Comparison
from ctpy.frontend.model.rules import INDEXING, Indexing, method, rule
from ctpy.frontend.objects import in_memory, searching, sequences, spans
from ctpy.frontend.objects.spans import Slice
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import number, raw
from ctpy.frontend.state.raising import check, mistyped, prove
from ctpy.frontend.state.sequence import (
    IMMUTABLE,
    Charset,
    Sequence,
    charset_of,
    is_ascii,
    is_latin,
)
from ctpy.frontend.state.values import Box, Keywords, Object, Traced, class_of, describe, payload
from ctpy.ir.nodes import Value, constant
from ctpy.language import stand_ins
from ctpy.limits import enforce

_TEXTS = (str, bytes, bytearray)


@rule(stand_ins.codes, direct=True)
def codes(t: Tracer, x: Object, /) -> Object:
    """Text as bytes, at no cost."""
    x = payload(x)
    if isinstance(x, str):
        if not is_latin(x):
            t.decline("text that is used at run time must be ASCII", "Encode it first.")
        return x.encode("latin-1")
    if isinstance(x, Sequence) and x.kind is str:
        return _as(t, bytes, x)
    return new_bytes(t, x)


def _as(t: Tracer, kind: type, x: Object) -> Object:
    """Bytes as text, or the reverse."""
    if isinstance(x, bytes):
        return x.decode("latin-1")
    assert isinstance(x, Sequence)
    made = sequences.new(kind, in_memory.contents(t, x))
    if isinstance(made, Sequence):
        made.charset = x.charset
    return made


def as_text(t: Tracer, data: Object) -> Object:
    return _as(t, str, data)


@rule(stand_ins.like, direct=True)
def like(t: Tracer, model: Object, data: Object, /) -> Object:
    if issubclass(class_of(model), str):
        return as_text(t, new_bytes(t, data))
    return calls.call(t, bytearray if issubclass(class_of(model), bytearray) else bytes, [data])


@rule(stand_ins.all_ascii, direct=True)
def _all_ascii(t: Tracer, data: Object, /) -> Object:
    return within(t, data, Charset.ASCII)


def within(t: Tracer, data: Object, charset: Charset) -> Object:
    """Bytes or text, whose items the caller knows to be in this set."""
    if isinstance(data, Sequence) and data.kind in IMMUTABLE:
        data = Sequence(data.kind, in_memory.contents(t, data))
        data.charset = charset
    return data


@rule(stand_ins.is_known_ascii, direct=True)
def _is_known_ascii(t: Tracer, x: Object, /) -> bool:
    return is_ascii(payload(x))


@rule(stand_ins.require_ascii, direct=True)
def _require_ascii(t: Tracer, x: Object, /) -> None:
    def one(code: Object) -> None:
        fix = 'Name the encoding that you mean, as in decode("ascii") or encode("latin-1").'
        prove(t, t.lt(raw(code), 128), "this text may not be ASCII", fix)

    if not is_ascii(x):
        iteration.for_each(t, codes(t, x), one)


def _made(
    t: Tracer, kind: type, source: Object, arguments: tuple[Object, ...], named: Keywords
) -> Object:
    if issubclass(class_of(source), str):
        if not arguments and "encoding" not in named:
            mistyped(t, "string argument without an encoding")
        source = calls.call(t, str.encode, [source, *arguments], named)
    elif arguments or named:
        mistyped(t, "an encoding needs a string")
    cls = class_of(source)
    if kind is bytes and cls is bytes:
        return source
    if kind is bytes and (own := classes.lookup(t, cls, "__bytes__")) and own.owner is not bytes:
        return t.each(
            calls.call_member(t, own, source), lambda result: _require_class(t, result, bytes)
        )
    if classes.lookup(t, cls, "__index__"):
        count = arithmetic.size(t, source, "the length")
        check(t, t.le(0, count), ValueError, "negative count", "the length may be negative")
        return sequences.zeros(t, kind, count)
    data = in_memory.bytes_like(t, source)
    return sequences.new(kind, sequences.gather(t, kind, source if data is None else data))


def _require_class(t: Tracer, x: Object, cls: type) -> Object:
    if not issubclass(class_of(x), cls):
        mistyped(t, f"a special method returned {describe(x)}, not {cls.__name__}")
    return x


@rule(bytes)
def new_bytes(t: Tracer, source: Object = b"", *arguments: Object, **named: Object) -> Object:
    return _made(t, bytes, source, arguments, named)


@rule(bytearray, direct=True)
def _new_bytearray(t: Tracer, source: Object = b"", *arguments: Object, **named: Object) -> Object:
    return _made(t, bytearray, source, arguments, named)


def _length(t: Tracer, x: str | Sequence) -> Value:
    return constant(len(x)) if isinstance(x, str) else in_memory.length(t, x)


def character(t: Tracer, x: str | Sequence, i: Value) -> Object:
    """The character at an index that is in range."""
    if isinstance(x, str) and i.constant is not None and i.constant < len(x):
        return x[i.constant]
    made = sequences.new(str, (sequences.item(t, codes(t, x), i),))
    return within(t, made, charset_of(x))


INDEXING[str] = Indexing(_length, character)
INDEXING[Sequence] = Indexing(
    in_memory.length,
    lambda t, x, i: character(t, x, i) if x.kind is str else sequences.item(t, x, i),
)


def get(t: Tracer, x: Object, index: Object, /) -> Object:
    assert isinstance(x, str | Sequence)
    if isinstance(index, Slice):
        return as_text(t, sequences.get(t, codes(t, x), index))
    return character(t, x, spans.checked_index(t, index, _length(t, x)))


def concatenate(t: Tracer, a: Object, b: Object, in_place: bool = False) -> Object:
    if not issubclass(class_of(a), str):
        return sequences.concatenate(t, a, b, in_place)
    if not issubclass(class_of(b), str):
        mistyped(t, f"can only concatenate str to str, not {describe(b)}")
    if isinstance(a, str) and isinstance(b, str):
        enforce("constant size", len(a) + len(b), t.position, "Pass it as an argument.")
        return a + b
    return as_text(t, sequences.concatenate(t, codes(t, a), codes(t, b), in_place))


@method(str, "__mul__", "__rmul__")
def _repeat(t: Tracer, x: Object, times: Object, /) -> Object:
    return as_text(t, sequences.repeat(t, codes(t, x), times))


def _comparison(code: Comparison) -> Callable[..., Object]:
    def run(t: Tracer, a: Object, b: Object, /) -> Object:
        if class_of(b) is not str:
            return NotImplemented
        return searching.COMPARISONS[code](t, codes(t, a), codes(t, b))

    return run


for _code in Comparison:
    method(str, f"__{_code.value}__")(_comparison(_code))


def _search(run: Callable[..., Object]) -> Callable[..., Object]:
    def search(t: Tracer, x: Object, wanted: Object, /, *span: Object) -> Object:
        if not issubclass(class_of(wanted), str):
            mistyped(t, f"what is looked for in text must be str, not {describe(wanted)}")
        return run(t, codes(t, x), codes(t, wanted), *span)

    return search


method(str, "__contains__")(_search(searching.contains))
method(str, "index")(_search(searching.index))
method(str, "find")(_search(searching.find))
count = _search(searching.count)


@method(_TEXTS, "join")
def _join(t: Tracer, separator: Object, parts: Object, /) -> Object:
    text, glue = class_of(separator) is str, codes(t, separator)
    joined, first = Box(b""), Box(True)

    def add(part: Object) -> None:
        t.heap.set(
            joined,
            t.options(joined.contents, lambda so_far: sequences.concatenate(t, so_far, part, True)),
        )

    def take(part: Object) -> None:
        if not (
            issubclass(class_of(part), str) if text else in_memory.bytes_like(t, part) is not None
        ):
            wanted = "str" if text else "bytes-like"
            problem = f"an item to join must be {wanted}, not {describe(part)}"
            if not iteration.is_indexable(parts):  # Python takes the rest first, which may raise
                t.refuse(problem)
            mistyped(t, problem)
        data = codes(t, part) if text else in_memory.require_contiguous(t, part, "an item to join")
        if isinstance(data, Traced) and (anchor := data.anchor()):
            # Python has all the items before it reads any.
            held.enter_context(aliases.frozen(anchor, "a bytearray that is waiting to be joined"))
        if in_memory.length(t, glue).constant != 0:
            t.fork(raw(first.contents), lambda: None, lambda: add(glue))
            t.heap.set(first, False)
        add(data)

    with contextlib.ExitStack() as held:
        if isinstance(separator, Sequence):
            held.enter_context(
                aliases.frozen(separator, "the separator of a join that is under way")
            )
        # Python makes a list of the iterator, and so calls its `__iter__` too.
        it = iteration.to_gather(t, iteration.iterator(t, parts))
        iteration.consume(t, it, lambda part: t.each(part, take))
    return like(t, separator, joined.contents)


@rule(ord)
def _ord(t: Tracer, x: Object, /) -> Object:
    if not issubclass(class_of(x), _TEXTS):
        mistyped(t, f"ord() expected a character, not {describe(x)}")
    data = codes(t, x)
    one = t.eq(in_memory.length(t, data), 1)
    check(t, one, TypeError, "ord() expected a character", "the length may not be 1")
    return sequences.item(t, data, constant(0))


@rule(chr)
def new_character(t: Tracer, x: Object, /) -> Object:
    code = arithmetic.scalar(t, x)
    problem = "this character may not fit a byte, as those of run-time text must"
    prove(t, t.in_range(code, 0, 255), problem, "Mask it, or keep to bytes.")
    return sequences.new(str, (number(t.low(code, 8)),))
