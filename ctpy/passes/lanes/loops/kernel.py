"""Puts a round's kernel in terms of what a group loads and stores, and chooses its lanes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ctpy.abi.targets import Target
from ctpy.analysis.effort import total
from ctpy.analysis.widths import used_bits
from ctpy.errors import UnsupportedError
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, integer_fact
from ctpy.ir.facts import between
from ctpy.ir.nodes import Block, Function, Value, operations
from ctpy.passes.lanes.loops.memory import Byte, Place, bytes_at, stored_runs
from ctpy.passes.lanes.loops.states import States
from ctpy.passes.lanes.loops.streams import Stream, Streams
from ctpy.passes.lanes.loops.survey import WIDE, Unsuited, carried, named
from ctpy.passes.lanes.numbers import Needs, Shape, is_short_product
from ctpy.passes.lanes.numbers.words import WORD_BITS, word_bits
from ctpy.passes.lanes.simplifying import simplify_for_lanes
from ctpy.passes.lanes.varying import find_varying
from ctpy.passes.optimise.remove_dead_code import remove_unobserved

_FEWEST_LANES = 4
_MOST_OF_THE_WORK = 0.6
_NARROW_VECTOR = 32  # bytes. With more lanes of 8 or 16 bits, few loops would fill them


class Kernel:
    def __init__(self, states: States) -> None:
        self.states, self.round, self.memory = states, states.round, states.round.memory
        self.function = Function("", self.round.loop.position)
        self.head, self.tail = Builder([], self.function.position), self.round.b
        self.index = Value(op.ARGUMENT)  # of the round, among those that the lanes run
        self.loaded: dict[tuple[Stream, int], Value] = {}  # the words of records, by number
        self.stored: dict[Stream, list[Value]] = {}
        self.sizes: dict[Stream, int] = {}  # of a word
        content = [run for stored in self.memory.lasting().values() for run in stored_runs(stored)]
        self._results = [(x, at + size) for (x, at), size in content if isinstance(x, Value)]
        used = self._gather(self._results)
        self._reads = [each for each in self.memory.reads if each in used]
        self._refuse_unsuited(used)
        copied = [run for run in content if isinstance(run[0].source, Place)]
        read = [(self.memory.reads[each][0], len(self.memory.reads[each])) for each in self._reads]
        self.streams = Streams(states, [*read, *copied])
        self.streams.assume_in_bounds()

    def _gather(self, results: Iterable[tuple[Value, int]]) -> dict[Value, int]:
        """Make the function's body, in which so many bytes of each result are used."""
        b, sink = Builder([]), Buffer("results", Storage.RESULT)
        parts = ((x.part, word_bits(x.bits) // 8) for x in self.states.totals.values())
        for value, size in itertools.chain(results, parts):
            b.store(Access(sink, size), 0, value)
        self.function.body = [*self.head.block, *self.tail.block, *b.block]
        try:
            return used_bits(self.function, by_range=False)
        except UnsupportedError:
            raise Unsuited(WIDE) from None

    def _refuse_unsuited(self, used: dict[Value, int]) -> None:
        steering = self.round.survey.around.steering
        for state in self.round.sums.states:
            if state in used and state not in self.states.counters:
                raise carried(state)
        if any(self.round.sums.states[state] in steering.values for state in self.states.totals):
            raise Unsuited("its result decides a branch, an index or a length")
        for buffer, _ in self.memory.lasting():
            if buffer in steering.buffers:
                raise Unsuited(f"what it puts in {named(buffer)} decides a branch or an index")
        for each in operations(self.function.body):
            if each.code in (op.DIV, op.MOD) and not each.arguments[1].constant:
                raise Unsuited("it divides by a number that is not known when compiling")
        for value, bits in used.items():
            if min(bits, value.fact.bits) > 64 and value.code.result:
                if value.code is not op.MUL or value.fact.bits > 128:
                    raise Unsuited(WIDE)

    def choose_shape(self, target: Target, most_rounds: int) -> Shape:
        """Words that are wide enough for most of the work, and as many as can be filled."""
        self.index.fact = between(0, most_rounds - 1)
        for state, counter in self.states.counters.items():
            earlier = self.round.sums.earlier
            terms = {earlier(term): factor for term, factor in counter.step.terms.items()}
            inside = counter._replace(
                start=earlier(counter.start), step=counter.step._replace(terms=terms)
            )
            value = inside.after(self.head, self.index)
            state.become(self.head.low(value, state.fact.bits) if _is_word(state) else value)
            self.head.block.append(state)
        self._gather(self._results)
        self._simplify()
        used = self._gather(self._results)
        moving = [x for x in self._reads if self.streams.of(self.memory.reads[x][0]).step]
        varying = find_varying(self.function, [self.index, *moving])

        def work(bits: int) -> float:
            return total(self.function, lambda x: x in varying and 1 < _width(x, used) <= bits)

        bits = next(n for n in WORD_BITS if work(n) >= _MOST_OF_THE_WORK * work(64))
        if any(each.code in (op.MUL, op.SQUARE) and each in varying for each in used):
            bits = max(bits, 16)
        size = min(target.vector_bytes, _NARROW_VECTOR) if bits < 32 else target.vector_bytes
        lanes = max(8 * size // bits, _FEWEST_LANES)
        return Shape(min(lanes, 1 << most_rounds.bit_length() - 1), bits)

    def _simplify(self) -> None:
        body: Block = self.function.body
        simplify_for_lanes(self.function, lambda _: True, short_words=True)
        sinks = {each for each in operations(body) if each.code is op.STORE}
        self.head.block = []
        self.tail = Builder([each for each in body if each not in sinks], self.function.position)

    def use_words(self, shape: Shape) -> tuple[Needs, set[Value | Buffer]]:
        """Make each read of words that are loaded, and each word to store. Gives what varies."""
        self.head = Builder([], self.function.position)
        for stream in self.streams.all:
            self.sizes[stream] = stream.word_size(shape.bits // 8) if stream.step else 1
        for read in self._reads:
            content = self.memory.reads[read]
            read.become(self._read(content[0], len(content)))
            self.head.block.append(read)
        results = []
        for stream in (each for each in self.streams.all if each.stored):
            size, place = self.sizes[stream], stream.place
            self.stored[stream] = []
            for start in range(stream.start, stream.start + stream.size, size):
                content = [stream.stored.get(x.at, x) for x in bytes_at(place, start, size)]
                self.stored[stream].append(self.memory.joined(self.tail, content, self._read))
                results.append((self.stored[stream][-1], size))
        needs = Needs(self._gather(results), {})
        remove_unobserved(self.function)
        return needs, find_varying(self.function, [self.index, *self.loaded.values()])

    def _read(self, first: Byte, size: int) -> Value:
        b, stream = self.head, self.streams.of(first)
        if not stream.step:
            offset = self.round.before.sum(stream.first.shifted(first.at - stream.start))
            return b.load(Access(stream.buffer, size), self.round.sums.earlier(offset))
        content = [self._in_word(each) for each in bytes_at(*first, size)]
        return self.memory.joined(b, content, self._read)

    def _in_word(self, byte: Byte) -> Byte:
        stream = self.streams.of(byte)
        number, at = divmod(byte.at - stream.start, size := self.sizes[stream])
        if (stream, number) not in self.loaded:
            self.loaded[stream, number] = Value(op.ARGUMENT, fact=integer_fact(size, False))
            self.loaded[stream, number].secret = True
        return Byte(self.loaded[stream, number], at)


def _is_word(value: Value) -> bool:
    return value.fact.lo >= 0 and value.fact.bits <= 64


def _width(each: Value, used: dict[Value, int]) -> int:
    """The bits of the word that an operation works on, or 0 if it costs nothing."""
    if each not in used or each.code is op.COPY:
        return 0
    if each.code is op.STORE:
        return 8 * each.access.size
    if each.code in (op.LT, op.EQ):
        return max(x.fact.bits for x in each.arguments)
    bits = min(used[each], each.fact.bits)
    return min(bits, 16) if is_short_product(each) else bits
