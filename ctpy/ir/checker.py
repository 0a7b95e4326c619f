"""What well-formed IR is: the rules of its structure, and all that the table of operations says."""

from __future__ import annotations

from collections.abc import Sequence

from ctpy.ir import op
from ctpy.ir.nodes import Block, Function, If, Jump, Loop, Scope, Statement, Value, ends
from ctpy.ir.op import Op, Phase

# The operations that may have no vector among their operands and result.
_ON_SCALARS = {
    each for each in op.TABLE if op.VECTOR not in (each.result, *each.operands, each.more)
}


class MalformedIR(Exception):
    """A fault in ctpy, not in the user's code."""


def check(function: Function) -> None:
    _Checker(function.phase).block(function.body)


class _Checker:
    def __init__(self, phase: Phase) -> None:
        self.phase = phase
        self.loops: list[Loop] = []
        self.defined: set[Value] = set()
        self.visible: set[Value] = set()
        self.scopes: set[Scope] = set()

    def use(self, *values: Value) -> None:
        for value in values:
            if value not in self.visible and value.code not in (op.CONST, op.UNDEFINED):
                raise _malformed(value, "is used outside its block")
            if value.code.result is None:
                raise _malformed(value, "is used, but has no result")

    def block(self, block: Block, last_uses: list[Value] | None = None) -> None:
        defined: list[Value] = []
        for index, statement in enumerate(block):
            if isinstance(statement, Value):
                if statement.code in op.SECOND_HALVES:
                    _check_halves(block[index - 1], statement)
                self.use(*statement.arguments)
                if statement.guard:
                    self.use(statement.guard)
                self.operation(statement)
                results = [statement]
            elif index + 1 < len(block) and ends([statement]):
                raise MalformedIR("a statement follows the end of its block")
            else:
                results = self.construct(statement)
            for result in results:
                if result in self.defined:
                    raise _malformed(result, "is defined twice")
                self.defined.add(result)
                self.visible.add(result)
            defined += results
        if last_uses and not ends(block):
            self.use(*last_uses)
        self.visible.difference_update(defined)

    def construct(self, statement: Statement) -> list[Value]:
        if isinstance(statement, If | Scope) and not ends(statement.body):
            raise MalformedIR("control falls out of an `If` or a `Scope`")
        if isinstance(statement, If):
            self.use(statement.condition)
            if statement.condition.vector:
                raise _malformed(statement.condition, "is a vector, and decides a branch")
            if self.phase >= Phase.LINEAR and statement.condition.secret:
                raise _malformed(statement.condition, "is secret, and decides a branch")
            self.block(statement.body)
        elif isinstance(statement, Scope):
            self.scopes.add(statement)
            self.block(statement.body)
            self.scopes.remove(statement)
            return statement.phis
        elif isinstance(statement, Loop):
            if not len(statement.phis) == len(statement.starts) == len(statement.nexts):
                raise MalformedIR("a loop's phis do not match their values")
            self.use(*statement.starts)
            _check_flow(statement.phis, statement.starts)
            _check_flow(statement.phis, statement.nexts)
            self.visible.update(statement.phis)
            self.loops.append(statement)
            self.block(statement.body, statement.nexts)
            self.loops.pop()
            self.visible.difference_update(statement.phis)
        elif isinstance(statement, Jump):
            if statement.target not in self.scopes:
                raise MalformedIR("a jump leaves a scope that it is not in")
            if len(statement.values) != len(statement.target.phis):
                raise MalformedIR("a jump's values do not match its scope")
            self.use(*statement.values)
            _check_flow(statement.target.phis, statement.values)
        return []

    def operation(self, each: Value) -> None:
        code = each.code
        if not isinstance(code, Op) or code in (op.CONST, op.UNDEFINED, op.PHI):
            raise _malformed(each, "is not an operation")
        if not code.first <= self.phase <= code.last:
            raise _malformed(each, f"does not belong in the phase {self.phase.name}")
        if not isinstance(each.attribute, code.attribute):
            raise _malformed(each, f"has an attribute of the type {type(each.attribute).__name__}")
        _check_sorts(each)
        if code is op.ROUND and each.attribute not in self.loops:
            raise _malformed(each, "is outside its loop")
        if code is op.ASSIGN:
            _check_flow([each.variable], each.arguments)
        elif code is op.CURRENT:
            _check_flow([each.variable], [each])
        if self.phase is Phase.MACHINE and code.result and not each.vector and each.width > 64:
            raise _malformed(each, "does not fit a register")
        if each.guard and not (code.writes and self.phase is Phase.LINEAR):
            raise _malformed(each, "has a guard")
        if self.phase >= Phase.SIZED and code in (op.LOAD, op.STORE):
            vector = each.vector if code is op.LOAD else each.arguments[1].vector
            if each.access.size < 1 or (vector and vector.size != each.access.size):
                raise _malformed(each, "has the wrong size")


def _check_sorts(each: Value) -> None:
    code, extra = each.code, len(each.arguments) - len(each.code.operands)
    if extra < 0 or (extra and code.more is None):
        raise _malformed(each, f"has {len(each.arguments)} operands")
    if not each.vector and code in _ON_SCALARS and not any([x.vector for x in each.arguments]):
        return
    sorts = (code.result or op.SCALAR, *code.operands, *[code.more] * extra)
    for sort, value in zip(sorts, (each, *each.arguments), strict=True):
        if sort is op.ALIKE:
            fits = value.vector == each.vector
        else:
            fits = sort is op.EITHER or (sort is op.VECTOR) == bool(value.vector)
        if not fits and value.code is not op.UNDEFINED:
            raise _malformed(each, "has an operand or a result of the wrong type")


def _check_halves(first: Statement, second: Value) -> None:
    wanted = op.SECOND_HALVES[second.code], second.arguments
    if not isinstance(first, Value) or (first.code, first.arguments) != wanted:
        raise _malformed(second, "does not follow its first half")


def _check_flow(phis: list[Value], values: Sequence[Value]) -> None:
    for phi, value in zip(phis, values, strict=True):
        if phi.code is not op.PHI:
            raise _malformed(phi, "stands where a phi should")
        if value.vector != phi.vector and value.code is not op.UNDEFINED:
            raise _malformed(value, "flows into a phi of another type")


def _malformed(value: Value, problem: str) -> MalformedIR:
    return MalformedIR(f"`{value.code}` from {value.position.place} {problem}")
