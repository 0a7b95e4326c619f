"""What can be told of a loop at a glance, which is enough to rule most out."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator

from ctpy.analysis.steering import Steering, find_steering
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Function, Loop, Value, operations, read, written
from ctpy.passes.lanes.varying import find_varying

ON_VECTORS = "it works on vectors already"
WIDE = "its numbers are wider than 64 bits"

_ACCUMULATING = (op.COPY, op.ADD, op.SUB, op.AND, op.OR, op.XOR)
_MOST_PARTS = 200
_WIDEST = 130  # bits, of a product of words that is about to be masked
_BARRED = {
    **dict.fromkeys((op.RELEASE, op.DISCLOSE), "it declassifies"),
    **dict.fromkeys((op.ENTER, op.ENTERED, op.RETURN), "it calls a helper that is shared"),
    **dict.fromkeys((op.CALL, op.ADDRESS), "it calls a C function"),
    **dict.fromkeys((op.INVERSE, op.MONTGOMERY, op.REDUCE, op.UPPER_PRODUCT), WIDE),
    op.RANDOM: "it draws random bytes",
    op.WITHIN: "a secret picks an item in it",
}


class Unsuited(Exception):
    """The loop's rounds are to run one after another, for the reason given."""


def carried(*values: Value) -> Unsuited:
    """The values are one variable's, at different times."""
    name = next((f"`{each.name}`" for each in values if each.name), "a value")
    return Unsuited(f"each round needs {name} from the round before")


def dependent(buffer: Buffer) -> Unsuited:
    return Unsuited(f"a round may use an item of {named(buffer)} that another has written")


def named(buffer: Buffer) -> str:
    return f"`{buffer.name}`" if buffer.name else "a list"


class Surroundings:
    """What is known of the whole function. It is found only once a loop needs it."""

    def __init__(self, function: Function) -> None:
        self.function = function

    @functools.cached_property
    def steering(self) -> Steering:
        return find_steering(self.function)

    @functools.cached_property
    def mentions(self) -> Counter[Buffer | Value]:
        return Counter(_mentioned(list(operations(self.function.body))))

    def scans_at(self, each: Value) -> bool:
        scans = (x for x in self.function.transforms if x.kind in ("secret index", "secret slice"))
        return any((note.file, note.line) == each.position[:2] for note in scans)


def _mentioned(code: list[Value]) -> Iterator[Buffer | Value]:
    """Each buffer and variable, once for each operation that names it."""
    for each in code:
        if each.code in (op.ASSIGN, op.CURRENT):
            yield each.variable
        elif not each.code.meaning:
            yield from (each.buffer,) if each.code is op.ALLOCATE else read(each) + written(each)


class Survey:
    def __init__(self, loop: Loop, around: Surroundings) -> None:
        self.loop, self.around = loop, around
        for phi, after in zip(loop.phis, loop.nexts, strict=True):
            if phi.vector:
                raise Unsuited(ON_VECTORS)
            if phi.secret and phi not in _parts(after):
                raise carried(after, phi)
        code = list(operations(loop.body))
        for each in code:
            self._screen(each)
        own = Counter(_mentioned(code))
        self.written = {each.buffer for each in code if each.code is op.STORE}
        self.assigned = {each.variable for each in code if each.code is op.ASSIGN}
        # The buffers and variables that nothing outside the loop names.
        self.local = {each for each, count in own.items() if count == around.mentions[each]}
        sources: list[Value | Buffer] = [*loop.phis, *self.written, *self.assigned]
        for each in (x for x in loop.body if isinstance(x, Value) and x.code is op.STORE):
            if each.buffer not in self.local and each.arguments[0].constant is not None:
                raise dependent(each.buffer)
        alone = Function("", loop.position, [loop])
        pairs = (x for x in zip(loop.phis, loop.nexts, strict=True) if x[0].secret)
        for phi, after in itertools.islice(pairs, 1):  # if one is mixed, as a hash's are, most are
            if find_varying(alone, [phi]) & _parts(after) - {phi}:
                raise carried(after, phi)
        self.varying = find_varying(alone, sources)

    def _screen(self, each: Value) -> None:
        if reason := _BARRED.get(each.code):
            raise Unsuited(reason)
        vector = each.variable.vector if each.code is op.ASSIGN else each.vector
        if vector and each.code not in (op.LOAD, op.COPY):
            is_scan = self.around.scans_at(each)
            raise Unsuited(_BARRED[op.WITHIN] if is_scan else ON_VECTORS)
        if each.fact.bounded and each.fact.bits > _WIDEST:
            raise Unsuited(WIDE)


def _parts(value: Value) -> set[Value]:
    """What is added or bitwise joined to give the value, if that is not much."""
    parts, pending = set(), [value]
    for _ in range(_MOST_PARTS):
        if not pending:
            break
        each = pending.pop(0)
        if each.code in _ACCUMULATING:
            pending += each.arguments
        else:
            parts.add(each)
    return parts
