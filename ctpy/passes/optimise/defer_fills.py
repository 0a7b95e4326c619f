"""Zero a result only where the program does not overwrite it.

Takes linearised IR. A result that a loop writes in large runs gets a public *mark*: the bytes below
it are as Python has them, and those from it on were never written and stand for zeros. Straight
code first zeroes up to what it reads and up to where it starts to write, then raises the mark. A
program that writes in rising order therefore zeroes nothing. A loop that only reads a short stretch
of the result has that zeroed once, before it starts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ctpy.abi.entry import MAX_BYTES
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between
from ctpy.ir.linear import ZERO, Linear, linear
from ctpy.ir.nodes import (
    Block,
    Function,
    If,
    Loop,
    Scope,
    Value,
    operations,
    read,
    walk,
    written,
)
from ctpy.passes.driver import Unit, step

_WORTHWHILE = 128  # bytes that one round of a loop writes in a row
_SHORT_STRETCH = 4096  # bytes
_OFFSET = between(0, MAX_BYTES)


class _Span(NamedTuple):
    start: Linear
    end: Linear
    writes: bool


@step()
def defer_fills(unit: Unit) -> None:
    function = unit.function
    for buffer in function.buffers:
        if buffer.kind is Storage.RESULT and buffer.size is None and _gains(function, buffer):
            _drop_first_fill(function.body, buffer)
            b = Builder([], function.position)
            mark = b.phi(_OFFSET)
            b.emit(op.ASSIGN, 0, attribute=mark)
            _Marked(buffer, mark).block(function.body)
            function.body[:0] = b.block


def _gains(function: Function, buffer: Buffer) -> bool:
    uses = [each for each in operations(function.body) if _touches(each, buffer)]
    for each in uses:
        places = each.arguments[:1] if each.code is op.STORE else each.arguments
        if each.code not in (op.LOAD, op.STORE, op.FILL, op.MOVE, op.USED):
            return False
        if each.guard or each.unsure or any(place.secret for place in places):
            return False
    if not any(map(_is_deferred, uses)) or not any(each.code is op.USED for each in uses):
        return False
    return any(
        span.writes and span.end.offset - span.start.offset >= _WORTHWHILE
        for loop in walk(function.body)
        if isinstance(loop, Loop)
        for span in _merged([s for each in operations(loop.body) for s in _spans(each, buffer)])
    )


def _drop_first_fill(body: Block, buffer: Buffer) -> None:
    """Before anything is written, and outside every loop, a fill has nothing to do."""
    first = next(each for each in operations(body) if _touches(each, buffer))
    blocks = [body]
    while _is_deferred(first) and blocks:
        block = blocks.pop()
        block[:] = [each for each in block if each is not first]
        blocks += [each.body for each in block if isinstance(each, (If, Scope))]


def _touches(each: Value, buffer: Buffer) -> bool:
    return buffer in (*read(each), *written(each)) or (
        each.code is op.USED and each.attribute is buffer
    )


def _is_deferred(each: Value) -> bool:
    """Every fill but the wipe of a failed call, which covers the caller's whole buffer."""
    return each.code is op.FILL and each.arguments[1].code is not op.EXTENT


def _spans(each: Value, buffer: Buffer) -> Iterator[_Span]:
    if not _touches(each, buffer):
        return
    first = linear(each.arguments[0])
    if each.code is op.USED:
        yield _Span(ZERO, first, False)
    elif each.code in (op.LOAD, op.STORE):
        yield _Span(first, first.shifted(each.access.size), each.code is op.STORE)
    else:
        size = linear(each.arguments[-1])
        if buffer in written(each):
            yield _Span(first, first.plus(size), True)
        if buffer in read(each):
            start = linear(each.arguments[1])
            yield _Span(start, start.plus(size), False)


def _ends_of_reads(loop: Loop, buffer: Buffer) -> list[Linear] | None:
    """Bounds on all that the loop reads, known before it. None if it writes, or roams too far."""
    spans = [span for each in operations(loop.body) for span in _spans(each, buffer)]
    if not spans or any(span.writes for span in spans):
        return None
    inside = set(operations(loop.body))
    for each in walk([loop]):
        inside.update(each.phis if isinstance(each, (Scope, Loop)) else ())
    ends = []
    for span in _merged(spans):
        varying = {term: factor for term, factor in span.end.terms.items() if term in inside}
        if not all(term.fact.bounded for term in varying):
            return None
        extremes = [(term.fact.lo * n, term.fact.hi * n) for term, n in varying.items()]
        if sum(abs(a - b) for a, b in extremes) > _SHORT_STRETCH:
            return None
        ends.append(span.end.plus(Linear(varying, 0), -1).shifted(sum(map(max, extremes))))
    return ends


def _merged(spans: list[_Span]) -> list[_Span]:
    """The same bytes, with spans that are known to meet joined."""
    alike: dict[object, list[_Span]] = defaultdict(list)
    for index, span in enumerate(spans):
        fixed = span.start.terms == span.end.terms
        alike[(span.writes, frozenset(span.start.terms.items())) if fixed else index].append(span)
    result = []
    for group in alike.values():
        last, *rest = sorted(group, key=lambda span: span.start.offset)
        for span in rest:
            if span.start.offset > last.end.offset:
                result.append(last)
                last = span
            elif span.end.offset > last.end.offset:
                last = last._replace(end=span.end)
        result.append(last)
    return result


class _Marked(NamedTuple):
    buffer: Buffer
    mark: Value

    def block(self, block: Block) -> None:
        statements = block[:]
        block.clear()
        b, run, spans = Builder(block), list[Value](), list[_Span]()

        def flush() -> None:
            self.straight(b, run, _merged(spans))
            run.clear()
            spans.clear()

        for each in statements:
            if not isinstance(each, Value):
                flush()
                if isinstance(each, Loop) and (ends := _ends_of_reads(each, self.buffer)):
                    for end in ends:  # which may be out of bounds, if no round reads
                        within = b.apply(op.MIN, b.sum(end), b.extent(self.buffer))
                        self.zero_up_to(b, b.apply(op.MAX, within, 0))
                elif isinstance(each, (If, Scope, Loop)):
                    self.block(each.body)
                block.append(each)
            elif each.code is op.EXIT:
                flush()
                block.append(each)
            elif _is_deferred(each) and _touches(each, self.buffer):
                flush()
                self.fill_below_mark(b, each)
            else:
                own = list(_spans(each, self.buffer))
                if any(term in run for span in own for term in span.start.terms | span.end.terms):
                    flush()
                run.append(each)
                spans += own
        flush()

    def straight(self, b: Builder, run: list[Value], spans: list[_Span]) -> None:
        """All that `spans` depend on is computed before `run`, so no branch need split it."""
        b.position = run[0].position if run else b.position
        for span in spans:
            self.zero_up_to(b, _value(b, span.start if span.writes else span.end))
        b.block += run
        for span in spans:
            if span.writes:
                b.emit(
                    op.ASSIGN,
                    b.apply(op.MAX, b.current(self.mark), _value(b, span.end)),
                    attribute=self.mark,
                )

    def zero_up_to(self, b: Builder, end: Value) -> None:
        mark = b.current(self.mark)

        def catch_up() -> None:
            self.fill(b, mark, b.apply(op.MIN, end, b.extent(self.buffer)))
            b.emit(op.ASSIGN, end, attribute=self.mark)

        b.when(b.lt(mark, end), catch_up)

    def fill_below_mark(self, b: Builder, each: Value) -> None:
        start, size = each.arguments
        b.position = each.position
        self.fill(
            b, b.narrow(start, _OFFSET), b.apply(op.MIN, b.add(start, size), b.current(self.mark))
        )

    def fill(self, b: Builder, start: Value, end: Value) -> None:
        size = b.narrow(b.apply(op.MAX, b.sub(end, start), 0), _OFFSET)
        b.emit(op.FILL, start, size, attribute=Access(self.buffer))


def _value(b: Builder, total: Linear) -> Value:
    return b.narrow(b.sum(total), _OFFSET)
