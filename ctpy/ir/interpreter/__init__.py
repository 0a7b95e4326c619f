"""Runs the IR of any phase, and asserts every fact that the compiler holds about it on the way.

It is a check on the compiler, and never stands in for compiled code. A wrong range fails at the
first value outside it, and a pass that changes an answer is the first after which it differs.

Until linearisation the program takes Python's own path, and every fact must hold. Afterwards it
also runs where Python would not. A public value must keep to its fact even there. A secret one that
is `unsure` need not, and is replaced by another, since nothing may come of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctpy.abi.entry import FIRST_FAILURE, VALUE
from ctpy.abi.status import Status
from ctpy.errors import SecretError
from ctpy.ir import op
from ctpy.ir.attributes import Node, Word
from ctpy.ir.facts import Fact, container
from ctpy.ir.interpreter import lane_meanings
from ctpy.ir.interpreter.checked_memory import BrokenPromise, Cells, GaveUp, Memory
from ctpy.ir.nodes import UNDEFINED, Block, Function, If, Jump, Loop, Scope, Value
from ctpy.ir.op import Op, Phase
from ctpy.ir.routines import Routine, subroutine_of

__all__ = ["BrokenPromise", "GaveUp", "Outcome", "interpret"]

_WIDEST = 1 << 16  # bits


class Outcome(NamedTuple):
    error: str | None  # the exception, as "module:qualname"
    slots: list[Cells]  # all that each buffer holds; those of a list are its items
    used: dict[int, int]  # how many cells of each result of free length the caller gets


def interpret(
    function: Function, arguments: Sequence[int | bytes], steps: int = 1_000_000
) -> Outcome:
    """`arguments` has each parameter's value, or its bytes as C would pass them."""
    run = _Run(function, arguments, steps)
    try:
        run.block(function.body)
        error = None
    except _Finished as finished:
        error = finished.error
    return Outcome(error, *run.memory.contents())


class _Finished(Exception):
    def __init__(self, error: str | None) -> None:
        self.error = error


class _Returned(Exception):
    def __init__(self, tag: tuple[int, ...]) -> None:
        self.tag = tag


def _raising(exception: type[BaseException]) -> _Finished:
    return _Finished(f"{exception.__module__}:{exception.__qualname__}")


class _Values(dict[Value, Any]):
    """An int for a scalar, and a tuple of lanes for a vector."""

    def __missing__(self, value: Value) -> int | lane_meanings.Lanes:
        if value.code is not op.CONST:
            raise BrokenPromise(value, "is used before it is computed")
        self[value] = (
            lane_meanings.wrap(value.vector, value.numbers) if value.vector else value.number
        )
        return self[value]  # type: ignore[no-any-return]


class _Run:
    def __init__(self, function: Function, arguments: Sequence[int | bytes], steps: int) -> None:
        self.function, self.arguments, self.steps = function, arguments, steps
        self.values = _Values()
        self.memory = Memory(function, arguments)
        self.linear = function.phase >= Phase.LINEAR
        self.machine = function.phase is Phase.MACHINE
        self.subroutines: dict[Node, Block] = {}
        self.returned: dict[Value, Sequence[Any]] = {}  # by each `invoke`

    def block(self, block: Block) -> Jump | None:
        """Gives the jump that leaves it, if control does not fall out."""
        self.steps -= len(block)
        if self.steps < 0:
            raise GaveUp("the program runs too long")
        for each in block:
            if isinstance(each, Value):
                if each.code is not op.ENTER:
                    self.operation(each)
                elif jump := self.enter(each):
                    return jump
            elif isinstance(each, If):
                if subroutine := subroutine_of(each):
                    self.subroutines[subroutine] = each.body
                elif self.values[each.condition] and (jump := self.block(each.body)):
                    return jump
            elif isinstance(each, Scope):
                jump = self.block(each.body)
                assert jump
                if jump.target is not each:
                    return jump
                self.arrive(each.phis, jump.values)
            elif isinstance(each, Loop):
                return self.loop(each)
            elif isinstance(each, Jump):
                return each
            else:
                raise BrokenPromise(None, "a place that cannot be reached is reached")
        return None

    def enter(self, call: Value) -> Jump | None:
        """Gives the jump by which the subroutine fails, if it does."""
        try:
            return self.block(self.subroutines[call.call.routine])
        except _Returned as returned:
            if returned.tag != tuple(each.number for each in call.arguments):
                raise BrokenPromise(call, "is not where its subroutine returns to") from None
        return None

    def arrive(self, phis: list[Value], values: Sequence[Value]) -> None:
        passed = [None if value is UNDEFINED else self.values[value] for value in values]
        for phi, value in zip(phis, passed, strict=True):
            if value is None:
                value = (0,) * phi.vector.length if phi.vector else phi.fact.sample()
            self.define(phi, value)

    def loop(self, loop: Loop) -> Jump:
        self.arrive(loop.phis, loop.starts)
        while not (jump := self.block(loop.body)):
            self.steps -= 1
            if not self.linear:
                self.check_steps(loop)
            self.arrive(loop.phis, loop.nexts)
        return jump

    def check_steps(self, loop: Loop) -> None:
        for phi, after in zip(loop.phis, loop.nexts, strict=True):
            reset, step = loop.restarts.get(phi) or (None, loop.steps.get(phi))
            if step and after is not UNDEFINED:
                old, new = self.values[phi], self.values[after]
                if not step.admits(new - old) and not (reset and reset.admits(new)):
                    raise BrokenPromise(phi, f"goes from {old} to {new}, and not by {step}")

    def operation(self, each: Value) -> None:
        code, values = each.code, self.values
        operands = [values[argument] for argument in each.arguments]
        if each.operand_facts and not self.linear:
            self.check_operands(each, operands)
        if rule := _RULES.get(code):
            result = rule(self, each, *operands)
        elif each.vector or code.operands[0] is op.VECTOR:
            result = lane_meanings.compute(each, operands)
        else:
            assert code.meaning, f"`{code}` has no meaning"
            result = code.meaning(
                *operands if each.attribute is None else (each.attribute, *operands)
            )
        if result is not None:
            self.define(each, result)

    def check_operands(self, each: Value, operands: list[Any]) -> None:
        assert each.operand_facts
        for argument, value, fact in zip(each.arguments, operands, each.operand_facts, strict=True):
            if not argument.vector and not fact.admits(value):
                raise BrokenPromise(each, f"has the operand {value}, which is outside {fact}")

    def define(self, each: Value, value: Any) -> None:
        if not each.vector:
            fact = each.fact
            if self.linear and each.secret and each.used == fact.bits and fact.lo >= 0:
                value %= 1 << each.used  # its operands need be right only so far
            if self.machine:
                value = self.in_register(each, value)
            elif not fact.admits(value) and each.used >= fact.bits:
                if not (self.linear and each.unsure and each.secret):
                    raise _outside(each, value, fact)
                value = fact.sample()
            elif value.bit_length() > _WIDEST:
                raise GaveUp("a value is too large")
        elif each.fact.bounded and not each.fact.admits(max(value)):
            raise _outside(each, max(value), each.fact)
        self.values[each] = value

    def in_register(self, each: Value, value: int) -> int:
        """Only the low bits are kept. If those are all of a public value, its fact still holds."""
        fact, width = each.fact, each.width
        value %= 1 << width
        value -= (value >> width - 1 << width) if fact.lo < 0 else 0
        whole = fact.bounded and each.used >= container(fact.bits)
        if whole and not each.secret and not fact.admits(value):
            raise _outside(each, value, fact)
        return value

    def enabled(self, write: Value) -> bool:
        return not write.guard or bool(self.values[write.guard])


def _outside(each: Value, value: int, fact: Fact) -> BrokenPromise:
    return BrokenPromise(each, f"is {value}, which is outside {fact}")


# The operations that have an effect, or whose result depends on more than their operands.


def _input(run: _Run, each: Value) -> int:
    slot, which = each.attribute_as(Word)
    given = run.arguments[slot]
    if isinstance(given, int) != (which == VALUE):
        raise BrokenPromise(each, "reads a word that its slot does not have")
    return given if isinstance(given, int) else len(given)


def _shift_left(run: _Run, each: Value, *operands: Any) -> object:
    if each.vector:
        return lane_meanings.compute(each, list(operands))
    value, count = operands
    if count > _WIDEST and value and not run.linear:
        raise GaveUp("a value is too large")
    return value << min(max(count, 0), _WIDEST)


def _divide(run: _Run, each: Value, dividend: int, divisor: int) -> int:
    if divisor:
        return dividend // divisor if each.code is op.DIV else dividend % divisor
    if not each.unsure:
        raise BrokenPromise(each, "divides by zero")
    return each.fact.sample()


def _reduce(run: _Run, each: Value, value: int, modulus: int) -> int:
    """The largest that it may be, which is the most likely to show that it is relied on."""
    modulus, most = abs(modulus) or 1, each.number
    return value if 0 <= value <= most else most - (most - value) % modulus


def _check(run: _Run, each: Value, holds: int, *details: int) -> None:
    if not holds:
        raise _raising(each.raises.exception)


def _round(run: _Run, each: Value) -> None:
    if run.linear:
        return
    loop = each.loop
    done = run.values[loop.phis[0]]
    if loop.limited and done == loop.rounds:
        raise _raising(SecretError)
    known = [run.values[x] for x in (loop.count, loop.bound) if isinstance(x, Value)]
    for most in known if loop.rounds is None else (*known, loop.rounds):
        if done >= most:
            raise BrokenPromise(each, f"starts round {done + 1} of at most {most}")


def _exit(run: _Run, each: Value, status: int) -> None:
    if status < FIRST_FAILURE:
        raise _Finished(Status(status).name if status else None)
    raise _Finished(run.function.failures[status - FIRST_FAILURE].exception)


def _foreign(run: _Run, each: Value, *operands: int) -> None:
    raise GaveUp("the program calls a C function")


def _invoke(run: _Run, each: Value, *operands: Any) -> int:
    routine = each.call.routine
    assert isinstance(routine, Routine)
    *body, results = routine.copy_for(each)
    assert isinstance(results, Value)
    run.block(body)
    run.returned[each] = [run.values[value] for value in results.arguments]
    return 0


def _return(run: _Run, each: Value, *tag: int) -> None:
    raise _Returned(tag)


def _store(run: _Run, each: Value, offset: int, value: Any) -> None:
    run.memory.store(each, offset, value, run.enabled(each))


def _assign(run: _Run, each: Value, value: Any) -> None:
    variable = each.variable
    wraps = run.machine and not variable.vector
    run.values[variable] = run.in_register(variable, value) if wraps else value


def _first(run: _Run, each: Value, value: Any, *rest: Any) -> object:
    return value


def _nothing(run: _Run, each: Value, *operands: Any) -> None:
    return None


_RULES: dict[Op, Callable[..., object]] = {
    op.INPUT: _input,
    op.EXTENT: lambda run, each: run.memory.capacity(each.buffer),
    op.SHL: _shift_left,
    op.DIV: _divide,
    op.MOD: _divide,
    op.REDUCE: _reduce,
    op.ALLOCATE: lambda run, each, size: run.memory.allocate(each, size),
    op.RESERVE: lambda run, each, size: run.memory.reserve(each, size),
    op.USED: lambda run, each, size: run.memory.set_used(each, size),
    op.LOAD: lambda run, each, offset: run.memory.load(each, offset),
    op.STORE: _store,
    op.FILL: lambda run, each, at, size: run.memory.fill(each, at, size, run.enabled(each)),
    op.MOVE: lambda run, each, *places: run.memory.move(each, *places, run.enabled(each)),
    op.RANDOM: lambda run, each: run.memory.draw_random(each),
    op.ADDRESS: _foreign,
    op.CALL: _foreign,
    op.EXIT: _exit,
    op.CHECK: _check,
    op.ROUND: _round,
    op.ASSIGN: _assign,
    op.CURRENT: lambda run, each: run.values[each.variable],
    op.INVOKE: _invoke,
    op.RESULT: lambda run, each, _: run.returned[each.arguments[0]][each.number],
    op.ENTERED: lambda run, each: 0,
    op.RETURN: _return,
    op.GUESS: _first,
    op.PUBLIC: _nothing,
    op.SHAPE: _nothing,
    op.CLASSIFY: _first,
    op.RELEASE: _first,
    op.DISCLOSE: _first,
    op.INDEX: lambda run, each, offset: offset % (1 << 64),
    op.PUBLIC_LOAD: lambda run, each, offset: run.memory.load(each, offset),
    op.WITHIN: lambda run, each, offset: offset & each.number,
    op.MASK: lambda run, each, offset: offset % (1 << each.number),
    op.CLAMP: lambda run, each, at: min(at % (1 << 64), run.memory.capacity(each.buffer)),
}
