"""Replaces each value that varies by its lanes. All the rest stays as it is, and runs once."""

from __future__ import annotations

from ctpy.abi.targets import Target
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import Value, vector_constant
from ctpy.passes.batch.interleaved import Interleaved
from ctpy.passes.batch.row_loop import RowLoop
from ctpy.passes.lanes.control import SharedControl
from ctpy.passes.lanes.numbers import Needs, Numbers, choose_radix
from ctpy.passes.lanes.numbers.limbs import Wide
from ctpy.passes.lanes.numbers.words import Words


class Vectoriser(SharedControl):
    def __init__(self, loop: RowLoop, varying: set[Value | Buffer], target: Target) -> None:
        self.function, self.active = loop.function, loop.active
        loop.in_lanes = {each for each in varying if isinstance(each, Buffer)}
        needs = Needs.of(self.function)
        radix = choose_radix(self.function, target, needs)
        super().__init__(Numbers(Builder([]), loop.shape, needs, radix), varying)
        self.memory = self.numbers.words(loop.shape.bits)

    def run(self) -> None:
        self.block(self.function.body)

    def operation(self, each: Value) -> None:
        b, numbers, code = self.b, self.numbers, each.code
        if code is op.LEADER:
            each.become(self.leaders(each.arguments[0]))
            b.block.append(each)
        elif code is op.ASSIGN and each.variable in self.varying:
            values = self.passed([each.variable], each.arguments)
            for variable, value in zip(self.split([each.variable]), values, strict=True):
                b.emit(op.ASSIGN, value, attribute=variable)
        elif code is op.STORE and each.buffer in self.varying:
            self.place(each).store(numbers.to_memory(each.arguments[1], each.access.size))
        elif each not in self.varying:
            b.block.append(each)
        elif each not in self.needs.used:
            return
        elif code is op.LOAD:
            numbers.from_memory(each, self.place(each).load())
        elif code is op.CURRENT:
            vectors = [b.current(variable) for variable in self.split([each.variable])]
            numbers.arrive(each, each.variable, vectors)
        elif code in (op.RELEASE, op.DISCLOSE):
            self.release(each)
        else:
            numbers.define(each)

    def place(self, access: Value) -> Interleaved:
        offset = access.arguments[0]
        assert offset not in self.varying
        return Interleaved(self.memory, access.access, offset)

    def leaders(self, value: Value) -> Value:
        """The first lane's value. The rows that have another drop out."""
        if value not in self.varying:
            return value
        b, w = self.b, self.numbers.words(value.fact.bits)
        word = self.numbers.word(value, w)
        source = w.as_signed(word) if value.fact.lo < 0 else word
        first = b.emit(op.LANE, source, attribute=0, fact=value.fact)
        agreeing = b.emit(op.SIGN_BITS, w.equal(word, w.spread(first)), fact=self.active.fact)
        first.secret = agreeing.secret = False
        b.emit(op.ASSIGN, b.apply(op.AND, b.current(self.active), agreeing), attribute=self.active)
        return first

    def release(self, each: Value) -> None:
        """A row that has dropped out may be on a path that is not its own, and releases zeros."""
        numbers, (value,) = self.numbers, each.arguments

        def released(w: Words, word: Value) -> Value:
            bits = vector_constant(w.type, tuple(1 << lane for lane in range(w.type.length)))
            own = w.bitwise(op.AND, w.spread(self.b.current(self.active)), bits)
            word = w.bitwise(op.AND, word, w.equal(own, bits))
            return self.b.emit(
                op.DISCLOSE, word, attribute=each.attribute, fact=word.fact, vector=w.type
            )

        if self.needs.bits(each) <= 64:
            w = numbers.words(self.needs.bits(each))
            numbers.held[each] = released(w, numbers.word(value, w))
        else:
            limbs, offset = numbers.limbs.strict(numbers.wide(value), value.fact)
            numbers.held[each] = Wide([released(numbers.limbs.w, x) for x in limbs], offset)
