"""Writes the loop that runs whole groups of rounds, and hands what is left to the program's own."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctpy.abi.entry import MAX_BYTES
from ctpy.abi.targets import Target
from ctpy.analysis.effort import likely_rounds
from ctpy.ir import op
from ctpy.ir.facts import between
from ctpy.ir.nodes import Block, Jump, Loop, Value, incoming, operations, vector_constant, walk
from ctpy.passes.lanes.control import SharedControl
from ctpy.passes.lanes.loops.costs import Gain, lane_work
from ctpy.passes.lanes.loops.kernel import Kernel
from ctpy.passes.lanes.loops.records import Records
from ctpy.passes.lanes.loops.states import Total
from ctpy.passes.lanes.loops.streams import Stream
from ctpy.passes.lanes.loops.survey import Unsuited
from ctpy.passes.lanes.numbers import Numbers
from ctpy.passes.lanes.numbers.multiplier import radix_for
from ctpy.passes.lanes.numbers.words import Words

_FEWEST_LANES = 4
_WORTHWHILE = 0.7  # of the work without lanes. The estimates are rough
_START = 60  # the work to get into lanes and out, with a wait for what scalars have just stored
_FINISH = 16  # and to join the lanes of a total
_LIKELY_SAVING = 0.6


class _Lanes(SharedControl):
    def operation(self, each: Value) -> None:
        if each.code is op.STORE:  # which only says that a value is used
            return
        if each in self.varying:
            self.numbers.define(each)
        else:
            self.b.block.append(each)


class Groups:
    """It changes nothing in the function: `code` is to go before the loop."""

    def __init__(self, kernel: Kernel, target: Target, otherwise: Sequence[Value]) -> None:
        """`otherwise` is what the loop's phis start from if no group runs."""
        self.kernel, self.states, self.round = kernel, kernel.states, kernel.round
        self.target, self.b = target, self.round.before
        b, (is_ordinary, rounds) = self.b, self.states.ordinary_rounds()
        if is_ordinary.constant == 0:
            raise Unsuited("its first round is unlike the others")
        overhead = _START + _FINISH * len(self.states.totals)
        fewest = _rounds_to_repay(overhead, self.round.work)
        if rounds.fact.hi < max(fewest, _FEWEST_LANES):
            raise Unsuited("too few rounds in a row are alike")
        self.shape = kernel.choose_shape(target, rounds.fact.hi)
        lanes, self.work = self.shape.lanes, 0.0
        is_apart = kernel.streams.are_independent(b, lanes, rounds)
        runs = b.all(b.le(max(lanes, fewest), rounds), is_ordinary, is_apart)
        needs, varying = kernel.use_words(self.shape)
        self.lanes = _Lanes(Numbers(b, self.shape, needs, radix_for(64, ifma=False)), varying)
        self.code: Block = b.block
        self.starts = b.when(runs, lambda: self._run(rounds), otherwise)
        self.gain = Gain(lanes, self.work / (lanes * self.round.work))
        if self.gain.ratio > _WORTHWHILE:
            raise Unsuited("lanes would be no faster")

    def _run(self, rounds: Value) -> list[Value]:
        """Gives what the loop's phis then start from."""
        b, totals, lanes = self.b, self.states.totals, self.shape.lanes
        groups = b.apply(op.DIV, b.narrow(rounds, between(lanes, MAX_BYTES)), lanes)
        for inner, value in self.round.sums.outside.items():
            inner.become(value)
            b.block.append(inner)
        empty = [self._words(x).constant(-(x.code is op.AND)) for x in totals.values()]
        vectors = b.repeat(groups, self._group, empty)
        for loop in walk(b.block):
            if isinstance(loop, Loop) and loop.count is groups:
                loop.likely = likely_rounds(self.round.loop) / lanes
        b.position, done = self.round.loop.position, b.mul(groups, lanes)
        last = b.sub(done, 1)
        after = {state: x.after(b, done) for state, x in self.states.counters.items()}
        after |= {s: self.states.course(x).at(b, last) for s, x in self.states.followers.items()}
        for (state, total), vector in zip(totals.items(), vectors, strict=True):
            after[state] = self._total(total, self.round.starts[state], vector)
        phis = dict(zip(self.round.loop.phis, self.round.loop.starts, strict=True))
        for state, holder in self.round.sums.states.items():
            if holder in phis:
                phis[holder] = after[state]
            else:
                b.emit(op.ASSIGN, after[state], attribute=holder)
        self._leave_if_finished(after, last)
        return list(phis.values())

    def _leave_if_finished(self, after: dict[Value, Value], last: Value) -> None:
        b, sums, test = self.b, self.round.sums, self.round.last_test
        if not test:
            return
        known = {self.round.nexts[state]: value for state, value in after.items()}

        def at_end(value: Value) -> Value:
            total = None if value in known or value in sums.outside else sums.get(value)
            return self.states.course(total).at(b, last) if total else known.get(value, value)

        is_finished = b.eq(self.states.course(test.gap).at(b, last), 0)
        values = [at_end(each) for each in test.values]
        if is_finished.constant == 1 and b.block is self.code:
            b.block.append(Jump(test.target, values))
        else:
            b.leave_if(is_finished, test.target, values)

    def _words(self, total: Total) -> Words:
        return self.lanes.numbers.words(total.bits)

    def _total(self, total: Total, start: Value, vector: Value) -> Value:
        b, w = self.b, self._words(total)
        for bit in reversed(range(self.shape.lanes.bit_length() - 1)):
            order = tuple(lane ^ 1 << bit for lane in range(self.shape.lanes))
            other = b.pure(op.SHUFFLE, vector, vector, attribute=order, vector=w.type)
            vector = b.apply(total.code, vector, other)
        word = b.pure(op.LANE, vector, attribute=0, fact=between(0, w.ones))
        value = b.apply(total.code, start, word)
        if total.signed:
            return b.apply(op.SIGNED, value, attribute=total.bits)
        return b.low(value, total.bits)

    def _group(self, number: Value, *totals: Value) -> list[Value]:
        b, kernel, numbers = self.b, self.kernel, self.lanes.numbers
        first, start = b.mul(number, self.shape.lanes), len(b.block)
        w = numbers.words(numbers.needs.bits(kernel.index))
        counts = vector_constant(w.type, tuple(range(self.shape.lanes)))
        numbers.held[kernel.index] = b.apply(op.ADD, w.spread(first), counts)
        records = {x: self._records(x, first) for x in kernel.streams.all if x.step}
        columns = {stream: each.load() for stream, each in records.items()}
        for (stream, index), word in kernel.loaded.items():
            w = numbers.words(min(numbers.needs.bits(word), 64))
            numbers.held[word] = w.convert(columns[stream][index])
        self.lanes.append(kernel.function.body)
        for stream, values in kernel.stored.items():
            narrow, w = self._memory_words(stream), numbers.words(8 * kernel.sizes[stream])
            records[stream].store([narrow.convert(numbers.word(each, w)) for each in values])
        results = [
            b.apply(total.code, vector, numbers.word(total.part, self._words(total)))
            for total, vector in zip(self.states.totals.values(), totals, strict=True)
        ]
        code = b.block[start:]
        self.work = 2 + lane_work(code, _live(code, results), self.target)
        return results

    def _memory_words(self, stream: Stream) -> Words:
        return Words(self.b, 8 * self.kernel.sizes[stream], self.shape.lanes)

    def _records(self, stream: Stream, first: Value) -> Records:
        b, lanes = self.b, self.shape.lanes
        lowest = stream.first.shifted(min(stream.step, 0) * (lanes - 1))
        offset = b.add(b.mul(first, stream.step), b.sum(lowest))
        room = (stream.buffer.size or MAX_BYTES) - lanes * stream.size
        offset = b.narrow(offset, between(0, max(room, 0)))
        words = stream.size // self.kernel.sizes[stream]
        return Records(self._memory_words(stream), stream.buffer, offset, words, stream.step < 0)


def _rounds_to_repay(overhead: float, work: float) -> int:
    return math.ceil(overhead / (_LIKELY_SAVING * work))


def _live(code: Block, results: list[Value]) -> set[Value]:
    flows, live = incoming(code), set[Value]()
    pending = results + [each for each in operations(code) if each.code is op.STORE]
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            pending += (*value.arguments, *flows.get(value, ()))
    return live
