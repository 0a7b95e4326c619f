"""Turns what Z3 suggests into arguments for which the function really raises.

Z3 sees only part of a program, so no call may have the values that it finds. They are completed to
whole arguments, and those count only if `py_func` then raises that error at that line.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from ctpy.abi.entry import SIZE
from ctpy.analysis.solver import Guess
from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.attributes import Word
from ctpy.ir.interpreter import BrokenPromise, GaveUp, interpret
from ctpy.ir.nodes import Function, Value, operations
from ctpy.language.types import (
    ArrayType,
    BytesType,
    ConstType,
    IntType,
    StructType,
    Type,
)
from ctpy.passes.driver import Source
from ctpy.runtime.interpreter import interpreter

_FILLERS = (0, 1, 255)  # tried in turn, for each byte, integer and length that Z3 leaves open
_LONGEST = 1024  # items, where the length is free
_MOST_OPERATIONS = 100_000
_MOST_LINES = 1_000_000


class _Argument(NamedTuple):
    value: object
    text: str  # Python for the value


class _TooLong(BaseException):
    """Not an `Exception`, so that the function's own handlers let it through."""


def counterexample(
    source: Source, function: Function, check: Value, guesses: Sequence[Guess]
) -> str | None:
    """Arguments that fail `check`, as in `i = 9, table = bytes(8)`, if any are found."""
    if any(each.code in (op.CALL, op.RANDOM) for each in operations(function.body)):
        return None  # the arguments alone do not decide, and a compile must not run C code
    types = {
        name: said.type
        for name, said in source.signature.parameters.items()
        if said.type and not isinstance(said.type, ConstType)
    }
    about = {name: [g for g in guesses if _slot(g) == slot] for slot, name in enumerate(types)}
    for filler in _FILLERS:
        raw = {name: _raw(types[name], about[name], filler) for name in types}
        arguments = {name: _argument(types[name], raw[name]) for name in types}
        values = {name: each.value for name, each in arguments.items()}
        try:
            fails = _ir_raises(function, list(raw.values()))
        except (GaveUp, BrokenPromise):  # facts need not hold past max_iterations
            return None
        if fails and _raises(source, values, check):
            deciding_first = sorted(types, key=lambda name: not about[name])
            return ", ".join(f"{name} = {arguments[name].text}" for name in deciding_first)
    return None


def _slot(guess: Guess) -> int | None:
    value = guess.value
    return value.attribute_as(Word).slot if value.code is op.INPUT else value.buffer.slot


def _raw(described: Type, guesses: list[Guess], filler: int) -> int | bytes:
    """An argument as C would pass it."""
    inputs = [guess for guess in guesses if guess.value.code is op.INPUT]
    loads = [guess for guess in guesses if guess.value.code is op.LOAD]
    if isinstance(described, IntType) and described.size <= 8:
        return _clamped(inputs[0].number if inputs else filler, described)
    assert isinstance(described, IntType | BytesType | ArrayType | StructType)
    size = described.size
    if size is None:
        unit = (isinstance(described, ArrayType) and described.item.size) or 1
        sizes = [g.number for g in inputs if g.value.attribute_as(Word).which == SIZE]
        reached = max(((g.offset or 0) + g.value.access.size for g in loads), default=0)
        items = (sizes[0] if sizes else max(reached, filler * unit)) // unit
        size = min(items, _LONGEST) * unit
    memory = bytearray([filler]) * size
    for guess in sorted(loads, key=lambda guess: guess.offset is not None):
        buffer, width, _ = guess.value.access
        item = (guess.number % (1 << 8 * width)).to_bytes(width, "little")
        last = (buffer.size or size) - width
        for offset in range(0, last + 1, width) if guess.offset is None else [guess.offset]:
            if 0 <= offset <= last:
                memory[buffer.base + offset : buffer.base + offset + width] = item
    _keep_in_range(described, memoryview(memory))
    return bytes(memory)


def _clamped(number: int, described: IntType) -> int:
    return max(described.lo, min(number, described.hi))


def _keep_in_range(described: Type, memory: memoryview) -> None:
    if isinstance(described, IntType):
        signed = described.lo < 0
        number = _clamped(int.from_bytes(memory, "little", signed=signed), described)
        memory[:] = number.to_bytes(len(memory), "little", signed=signed)
    for part, span in _parts(described, len(memory)):
        _keep_in_range(part, memory[span])


def _parts(described: Type, size: int) -> Iterator[tuple[Type, slice]]:
    """An array's items or a struct's fields, and where each lies."""
    if isinstance(described, ArrayType):
        step = described.item.size or 1
        yield from ((described.item, slice(at, at + step)) for at in range(0, size, step))
    elif isinstance(described, StructType):
        for field in described.fields:
            yield field.type, slice(field.offset, field.offset + (field.type.size or 0))


def _argument(described: Type, raw: int | bytes) -> _Argument:
    """The same argument, as Python would pass it."""
    if isinstance(described, IntType):
        if isinstance(raw, bytes):
            raw = int.from_bytes(raw, "little", signed=described.lo < 0)
        number = bool(raw) if described.python is bool else raw
        return _Argument(number, hex(number) if described.size > 8 else str(number))
    assert isinstance(raw, bytes)
    parts = [_argument(part, raw[span]) for part, span in _parts(described, len(raw))]
    values, texts = [part.value for part in parts], [part.text for part in parts]
    if isinstance(described, StructType):
        name = described.python.__name__
        return _Argument(described.python(*values), f"{name}({', '.join(texts)})")
    if isinstance(described, ArrayType):
        return _Argument(values, _in_runs(texts, lambda run: f"[{', '.join(run)}]"))
    if not any(raw):
        return _Argument(bytearray(raw), f"bytes({len(raw)})")
    escapes = [f"\\x{byte:02x}" for byte in raw]
    return _Argument(bytearray(raw), _in_runs(escapes, lambda run: f'b"{"".join(run)}"'))


def _in_runs(items: list[str], literal: Callable[[list[str]], str]) -> str:
    """A sequence as a sum of literals, in which a long run of one item is a product."""
    terms: list[str] = []
    loose: list[str] = []
    for item, group in itertools.groupby(items):
        run = list(group)
        if len(run) < 4:
            loose += run
            continue
        if loose:
            terms.append(literal(loose))
        terms.append(f"{literal([item])} * {len(run)}")
        loose = []
    if loose or not terms:
        terms.append(literal(loose))
    return " + ".join(terms)


def _ir_raises(function: Function, arguments: list[int | bytes]) -> bool:
    """This goes first, since CPython cannot be stopped within a huge `pow` or allocation."""
    if function.adaptive:
        arguments = [*arguments, bytes(8)]
    return interpret(function, arguments, _MOST_OPERATIONS).error is not None


def _raises(source: Source, arguments: dict[str, object], check: Value) -> bool:
    given = source.constants | arguments
    code = source.function.__code__
    positional = [given.pop(name) for name in code.co_varnames[: code.co_argcount]]
    py_func = interpreter(source.function, source.signature, source.target)
    lines = itertools.count()

    def count(frame: FrameType, event: str, argument: object) -> Callable[..., Any]:
        if next(lines) == _MOST_LINES:
            raise _TooLong
        return count

    debugger = sys.gettrace()
    sys.settrace(count)
    try:
        py_func(*positional, **given)
    except check.raises.exception as error:
        return _is_from(error, check.position, source.function)
    except (Exception, _TooLong):
        return False
    finally:
        sys.settrace(debugger)
    return False


def _is_from(error: BaseException, position: Position, entry: FunctionType) -> bool:
    """Whether the traceback passes through `position`, or through the call that leads to it."""
    places = set()
    link = error.__traceback__
    while link:
        code = link.tb_frame.f_code
        first, last, _, _ = list(code.co_positions())[link.tb_lasti // 2]
        places |= {(code.co_filename, line) for line in range(first or 0, (last or 0) + 1)}
        link = link.tb_next
    if all(file != entry.__code__.co_filename for file, _ in places):
        return position.caller is None  # it returned, and its result does not fit the annotation
    return any(each and (each.file, each.line) in places for each in (position, position.caller))
