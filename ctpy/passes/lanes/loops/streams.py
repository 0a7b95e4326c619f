"""Where the rounds read and write, and whether that lets a group of them run together.

A *stream* is a run of *records* in a buffer, one for each round, with no gaps between them. A group
loads all its records first and stores them last. That is what the rounds do one by one, provided
that no record is written by one round and touched by a later one, or by the same round through
another address. Where that is not known when compiling, it is tested before the loop.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.linear import ZERO, Linear
from ctpy.ir.nodes import Value
from ctpy.passes.lanes.loops.memory import Byte, Place, stored_runs
from ctpy.passes.lanes.loops.states import States
from ctpy.passes.lanes.loops.survey import Unsuited, dependent, named

_MOST_WORDS = 64  # in a record
_MOST_STREAMS = 64


@dataclass(eq=False)
class Stream:
    place: Place
    start: int  # of a record, as an offset from the place
    size: int  # of a record
    first: Linear  # where the first round's record is
    step: int  # 0 if every round reads the same record
    stored: dict[int, Byte] = field(default_factory=dict)  # by offset from the place
    touched: set[int] = field(default_factory=set)
    finest: int = 8  # the bytes of its shortest access

    @property
    def buffer(self) -> Buffer:
        return self.place.buffer

    def word_size(self, preferred: int) -> int:
        """The bytes of the words into which a record is cut."""
        size = math.gcd(self.size, max(preferred, 1 << self.finest.bit_length() - 1))
        if self.size > _MOST_WORDS * size:
            raise _sparse(self.buffer)
        return size


class Streams:
    def __init__(self, states: States, reads: Iterable[tuple[Byte, int]]) -> None:
        """`reads` are all the runs that are read of what was in memory before the round."""
        self.states, self.all = states, list[Stream]()
        self._at: dict[Byte, Stream] = {}
        stored = states.round.memory.lasting()
        spans: dict[Place, list[range]] = defaultdict(list)
        for (place, at), size in reads:
            assert isinstance(place, Place)
            spans[place].append(range(at, at + size))
        for place in {**spans, **stored}:
            if place.buffer in states.round.memory.temporary:
                raise dependent(place.buffer)
            self._cut(place, spans[place], stored.get(place, {}))
        if len(self.all) > _MOST_STREAMS:
            raise Unsuited("a round reads or writes in too many places")

    def _cut(self, place: Place, reads: list[range], stored: dict[int, Byte]) -> None:
        first, step = self.states.course(Linear(dict(place.terms), 0))
        touched = {at for span in reads for at in span} | stored.keys()
        size = abs(step) or max(touched) + 1 - min(touched)
        if stored and (not step or max(stored) - min(stored) >= size):
            raise dependent(place.buffer)
        if size > 8 * _MOST_WORDS and step:
            raise _sparse(place.buffer)
        origin = min(stored if stored and max(touched) - min(touched) >= size else touched)
        streams: dict[int, Stream] = {}
        for at in sorted(touched):
            start = at - (at - origin) % size
            if start not in streams:
                streams[start] = Stream(place, start, size, first.shifted(start), step)
            streams[start].touched.add(at)
        for stream in streams.values():
            offsets = range(stream.start, stream.start + size) if step else stream.touched
            self._at |= {Byte(place, at): stream for at in offsets}
        for span in reads:
            stream = self.of(Byte(place, span.start))
            stream.finest = min(stream.finest, len(span))
        if stored:
            streams[origin].stored = stored
            streams[origin].finest = min(
                streams[origin].finest, *(size for _, size in stored_runs(stored))
            )
        self.all += streams.values()

    def of(self, byte: Byte) -> Stream:
        return self._at[byte]

    def assume_in_bounds(self) -> None:
        """The program's own accesses are, but the rest of a record may not be."""
        b, assumed = self.states.round.before, self.states.sums.not_negative
        for stream in self.all:
            start = Linear(dict(stream.place.terms), stream.start)
            if stream.start not in stream.touched:
                assumed.append(start)
            if stream.start + stream.size - 1 not in stream.touched:
                extent = b.extent(stream.buffer)
                end = (
                    Linear({extent: 1}, 0)
                    if extent.constant is None
                    else ZERO.shifted(extent.number)
                )
                assumed.append(end.plus(start, -1).shifted(-stream.size))

    def are_independent(self, b: Builder, lanes: int, rounds: Value) -> Value:
        """Whether each group of so many lanes is, among the first `rounds` rounds."""
        conditions = []
        for written in (each for each in self.all if each.stored):
            for other in self.all:
                if other.buffer is written.buffer and other is not written:
                    conditions.append(_are_apart(b, written, other, lanes, rounds))
                    if conditions[-1].constant == 0:
                        raise dependent(written.buffer)
        return b.all(*conditions)


def _are_apart(b: Builder, written: Stream, other: Stream, lanes: int, rounds: Value) -> Value:
    if other.step != written.step:
        (start, end), (other_start, other_end) = (_span(b, x, rounds) for x in (written, other))
        return b.apply(op.OR, b.le(end, other_start), b.le(other_end, start))
    # What a later round writes may be read ahead, since the loads come first.
    ahead = ZERO.plus(other.first.plus(written.first, -1), 1 if written.step > 0 else -1)
    distance, group = b.sum(ahead), lanes * written.size
    least = group if other.stored else written.size
    return b.apply(op.OR, b.le(least, distance), b.le(distance, -group))


def _span(b: Builder, stream: Stream, rounds: Value) -> tuple[Value, Value]:
    first = b.sum(stream.first)
    last = b.add(first, b.mul(b.sub(rounds, 1), stream.step))
    low, high = (first, last) if stream.step >= 0 else (last, first)
    return low, b.add(high, stream.size)


def _sparse(buffer: Buffer) -> Unsuited:
    return Unsuited(f"its rounds are far apart in {named(buffer)}")
