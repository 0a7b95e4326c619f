"""Follows an ordinary round of a loop, and writes down what it computes: the *kernel*.

An ordinary round does not leave the loop, and is not cut short by the end of a buffer. What that
takes is assumed, to be tested before the loop. An inner loop that only computes is kept, and any
other is unrolled. So the kernel has no branch that differs between rounds, and no store.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctpy.analysis.effort import likely_rounds
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.builder import Builder
from ctpy.ir.cloning import Cloner
from ctpy.ir.interpreter.lane_meanings import to_bits
from ctpy.ir.linear import ZERO, Linear
from ctpy.ir.nodes import (
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Value,
    constant,
    operations,
    walk,
)
from ctpy.passes.lanes.loops.costs import Gain, scalar_work
from ctpy.passes.lanes.loops.memory import Byte, RoundMemory, bytes_at
from ctpy.passes.lanes.loops.settings import evaluate
from ctpy.passes.lanes.loops.sums import Sums
from ctpy.passes.lanes.loops.survey import ON_VECTORS, Survey, Unsuited, named

_MOST_STEPS = 2500  # statements that are followed, with inner loops unrolled


class LastTest(NamedTuple):
    """A test that leaves the loop once the round's work is done, if a sum is zero."""

    gap: Linear
    target: Scope
    values: list[Value]


class Round:
    def __init__(
        self, survey: Survey, setting: Mapping[Value, int], gains: Mapping[Loop, Gain]
    ) -> None:
        """`setting` has values to assume, and `gains` the inner loops that can be in lanes."""
        self.survey, self.loop, self.setting, self.gains = survey, survey.loop, setting, gains
        self.before, self.b = Builder([], self.loop.position), Builder([], self.loop.position)
        self.sums, self.memory = Sums(self.before), RoundMemory()
        self.work = 0.0  # of a round that is not in lanes
        self.last_test: LastTest | None = None
        self.starts: dict[Value, Value] = {}  # of each state
        self._values: dict[Value, Value] = {}  # with what each variable now holds
        self._vectors: dict[Value, list[Byte]] = {}
        self._steps = 0
        self._open: dict[Scope, bool] = {}  # whether a jump to it ends an inner loop
        for value, number in setting.items():
            self.sums.not_negative += Linear({value: 1}, -number), Linear({value: -1}, number)
        for phi, start, after in zip(
            self.loop.phis, self.loop.starts, self.loop.nexts, strict=True
        ):
            self._values[phi] = self.value(start) if after is phi else self._state(phi, start)
        for variable in sorted(survey.assigned - survey.local, key=lambda each: each.serial):
            self._values[variable] = self._state(variable, self.before.current(variable))
        if self._block(self.loop.body):
            raise Unsuited("it leaves in its first round")
        following = dict(zip(self.loop.phis, self.loop.nexts, strict=True))
        self.nexts: dict[Value, Value] = {}
        for state, holder in self.sums.states.items():
            after = following.get(holder, holder)
            self.nexts[state], state.name = self.value(after), after.name or holder.name

    def _state(self, holder: Value, start: Value) -> Value:
        state = self.sums.state(holder, start)
        self.starts[state] = start
        return state

    def value(self, old: Value) -> Value:
        if old in self._values:
            return self._values[old]
        if old.vector:
            raise Unsuited(ON_VECTORS)
        number = evaluate(old, self.setting) if self.setting else None
        return self.sums.earlier(old) if number is None else constant(number)

    # Control

    def _block(self, block: Block) -> Jump | None:
        """Gives the jump that leaves it, if control does not fall out."""
        self._steps += len(block)
        if self._steps > _MOST_STEPS:
            raise Unsuited("a round is too long, once the loops inside it are unrolled")
        for each in block:
            if isinstance(each, Value):
                self._operation(each)
            elif isinstance(each, If):
                if self._is_taken(each):
                    return self._block(each.body)
            elif isinstance(each, Scope):
                if jump := self._scope(each):
                    return jump
            elif isinstance(each, Loop):
                return self._unroll(each)
            else:
                assert isinstance(each, Jump)
                return each
        return None

    def _arrive(self, phis: Sequence[Value], values: Sequence[Value]) -> None:
        passed = [self.value(value) for value in values]
        for phi, value in zip(phis, passed, strict=True):
            self._values[phi] = self._narrowed(value, phi)

    def _scope(self, scope: Scope) -> Jump | None:
        if self._only_computes(scope):
            self._keep(scope)
            return None
        self._open[scope] = False
        jump = self._block(scope.body)
        del self._open[scope]
        assert jump
        if jump.target is not scope:
            return jump
        self._arrive(scope.phis, jump.values)
        return None

    def _unroll(self, loop: Loop) -> Jump:
        outer, work, rounds = self._open, self.work, 0
        self._open = dict.fromkeys(outer, True)
        self._arrive(loop.phis, loop.starts)
        while not (jump := self._block(loop.body)):
            self._arrive(loop.phis, loop.nexts)
            rounds += 1
        if (gain := self.gains.get(loop)) and rounds + 1 >= gain.lanes:
            self.work = work + (self.work - work) * gain.ratio
        self._open = outer
        return jump

    def _is_taken(self, test: If) -> bool:
        condition, jump = self.value(test.condition), test.body[-1]
        self.work += 1
        if condition.constant is not None:
            return bool(condition.constant)
        stays = not isinstance(jump, Jump) or jump.target in self._open
        if isinstance(jump, Jump) and self._open.get(jump.target):
            raise Unsuited("the count of a loop inside it is not known when compiling")
        is_taken = stays and len(test.body) > 1
        if not self._is_last(test, condition) and not self.sums.assume(condition, is_taken):
            what = "takes a branch" if stays else "may leave, or raise,"
            raise Unsuited(f"it {what} on a public test that is not a bound on its counter")
        return is_taken

    def _is_last(self, test: If, condition: Value) -> bool:
        body, (jump, *_) = self.loop.body, test.body
        if condition.code is not op.EQ or not isinstance(jump, Jump) or test not in body:
            return False
        rest, gap = body[body.index(test) + 1 :], self.sums.gap(*condition.arguments)
        if not gap or not all(isinstance(each, Value) and each.code.meaning for each in rest):
            return False
        self.last_test = LastTest(gap, jump.target, [self.value(each) for each in jump.values])
        return True

    def _only_computes(self, scope: Scope) -> bool:
        """Whether it has the same course in every round, and no effect but its results."""
        inside, varying = {scope}, self.survey.varying

        def is_plain(each: Statement) -> bool:
            if isinstance(each, Scope):
                inside.add(each)
            elif isinstance(each, Value) and each.code is op.LOAD:
                return each not in varying and not each.vector
            elif isinstance(each, Value):
                return bool(each.code.meaning) and not each.vector
            elif isinstance(each, If):
                return each.condition not in varying
            return not isinstance(each, Jump) or each.target in inside

        return all(map(is_plain, walk(scope.body))) and not any(x.vector for x in scope.phis)

    def _keep(self, scope: Scope) -> None:
        copier = _Copier(self)
        self.b.block.append(copier.statement(scope))
        self._values |= {phi: copier.values[phi] for phi in scope.phis}
        self._steps += sum(1 for _ in operations(scope.body))
        self.work += scalar_work(scope.body)

    # Operations

    def _operation(self, each: Value) -> None:
        self.b.position, code = each.position, each.code
        self.work += scalar_work([each])
        if code is op.LOAD:
            self._load(each)
        elif code is op.STORE:
            content = self._content(each.arguments[1], each.access.size)
            self.memory.store(each.buffer, self._address(each), content)
        elif code is op.ALLOCATE:
            if each.buffer not in self.survey.local:
                raise Unsuited(f"{named(each.buffer)} is made in a round, and outlasts it")
            self.memory.allocate(each.buffer)
        elif code is op.ASSIGN:
            self._values[each.variable] = self.value(each.arguments[0])
        elif code is op.CURRENT:
            self._values[each] = self._narrowed(self._current(each.variable), each)
        elif code in (op.INPUT, op.EXTENT):
            again = self.before.emit(code, attribute=each.attribute, fact=each.declared)
            again.secret, again.unsure = each.secret, each.unsure
            self._values[each] = self._narrowed(self.sums.earlier(again), each)
        elif each.vector:
            self._vectors[each] = self._content(each.arguments[0], each.vector.size)
        elif code.meaning or code is op.CLASSIFY:
            self._values[each] = self._narrowed(self._computed(each), each)
        elif code is not op.ROUND:
            raise Unsuited(ON_VECTORS)

    def _current(self, variable: Value) -> Value:
        if variable in self._values:
            return self._values[variable]
        if variable in self.survey.assigned:
            raise Unsuited("each round needs a value from the round before")
        return self.sums.earlier(self.before.current(variable))

    def _narrowed(self, value: Value, like: Value) -> Value:
        """An ordinary round is one that the program runs, so its facts hold."""
        result, total = self.b.narrow(value, like.fact), self.sums.get(value)
        if result is not value:
            result.unsure = like.unsure
            if total:
                self.sums.of[result] = total
        return result

    def _computed(self, each: Value) -> Value:
        operands = [self.value(x) for x in each.arguments]
        if each.code in (op.COPY, op.CLASSIFY):
            return operands[0]
        total = self.sums.result(each, operands)
        if total and not total.terms:
            return constant(total.offset)
        if not total and (usual := self._usual(each, operands)):
            return usual
        if each.code in (op.DIV, op.MOD, op.SHL, op.SHR):
            pairs = zip(operands, each.facts_of_operands(), strict=True)
            operands = [self.b.narrow(x, fact) for x, fact in pairs]
        count = len(self.b.block)
        result = self.b.apply(each.code, *operands, attribute=each.attribute)
        for new in (*self.b.block[count:], *operands):
            assert isinstance(new, Value)
            new.unsure |= each.unsure and new.secret
        if total and result.constant is None:
            self.sums.of.setdefault(result, total)
        return result

    def _usual(self, each: Value, operands: list[Value]) -> Value | None:
        """The operand that a choice of sizes or indices gives until near the end of the loop."""
        sums, code, a = self.sums, each.code, operands[0]
        if code not in (op.MIN, op.MAX, op.FIT, op.SELECT):
            return None
        if each not in self.survey.around.steering.values:
            return None
        if code is op.SELECT:
            return operands[2] if a.constant is None and sums.assume(a, False) else None
        if code is op.FIT and (total := sums.get(a)):
            lo, hi = each.attribute_as(Bounds)
            sums.not_negative += total.shifted(-lo), ZERO.plus(total, -1).shifted(hi)
            return a
        gap = sums.gap(a, operands[-1])
        if not gap or not (rise := self._likely_rise(gap, code is op.MAX)):
            return None
        sums.not_negative.append(ZERO.plus(gap, -1 if rise > 0 else 1))
        return a if (rise > 0) == (code is op.MIN) else operands[1]

    def _likely_rise(self, total: Linear, is_maximum: bool) -> int:
        """Whether a sum goes up or down. A wrong guess leaves no round ordinary, and no worse."""
        rise = 0
        for term, factor in total.terms.items():
            holder = self.sums.states.get(term)
            if holder in self.survey.assigned and is_maximum:  # a peak so far, which is passed
                return factor
            if holder:
                step = self.loop.steps.get(holder)
                rise += -factor if step and step.hi <= 0 else factor
        return rise

    # Memory

    def _address(self, access: Value) -> Linear:
        if address := self.sums.get(self.value(access.arguments[0])):
            return address
        problem = "does not move by the same amount in each round"
        raise Unsuited(f"an index into {named(access.buffer)} {problem}")

    def _content(self, old: Value, size: int) -> list[Byte]:
        if old in self._vectors:
            return self._vectors[old]
        if old.vector and old.code is op.CONST:
            return bytes_at(constant(to_bits(old.vector, old.numbers)), 0, size)
        return self.memory.bytes_of(self.value(old), size)

    def _load(self, load: Value) -> None:
        (buffer, size, signed), b = load.access, self.b
        offset = self.value(load.arguments[0])
        is_shared = load not in self.survey.varying and not load.vector
        if is_shared and (not self.sums.get(offset) or load in self.survey.around.steering.values):
            self._values[load] = self._narrowed(b.load(load.access, offset), load)
            return
        content = self.memory.load(buffer, self._address(load), size)
        if load.vector:
            self._vectors[load] = content
            return
        value = self.memory.value_of(b, content)
        value = b.apply(op.SIGNED, value, attribute=8 * size) if signed else value
        self._values[load] = value = self._narrowed(value, load)
        if value.constant is None:
            self.memory.note_load(value, content)


class _Copier(Cloner):
    """Copies code into the kernel as it is."""

    def __init__(self, round: Round) -> None:
        super().__init__()
        self.round = round

    def value(self, value: Value) -> Value:
        return self.values.get(value) or self.round.value(value)

    def loop(self, old: Loop, starts: list[Value]) -> Loop:
        new = super().loop(old, starts)
        new.count, new.likely = None, likely_rounds(old)
        return new

    def define(self, old: Value) -> Value:
        new = super().define(old)
        new.secret, new.unsure, new.operand_facts = old.secret, old.unsure, old.operand_facts
        return new
