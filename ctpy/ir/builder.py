"""Appends operations to a block, folding constants and reusing what is already computed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from ctpy.abi.entry import MAX_BYTES
from ctpy.build import Note
from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.attributes import Attribute, Bounds
from ctpy.ir.buffers import NOWHERE, Access, Buffer, next_serial
from ctpy.ir.facts import ANYTHING, Fact, between, container
from ctpy.ir.linear import Linear, difference, split_constant
from ctpy.ir.nodes import (
    CONSTRUCTS,
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    constant,
    ends,
    vector_constant,
)
from ctpy.ir.op import Op
from ctpy.ir.transfer import transfer
from ctpy.language.types import VecType

Operand: TypeAlias = Value | int

_CHEAP = frozenset({op.ADD, op.SUB, op.MUL, op.AND, op.OR, op.XOR, op.LT, op.EQ, op.MIN, op.MAX})
_COSTLY = frozenset({op.MUL, op.SQUARE, op.DIV, op.MOD, op.INVERSE})
_SMALL = 1 << 40  # constants below this move outward through sums, to end up as displacements


def operand(value: Operand) -> Value:
    return value if isinstance(value, Value) else constant(int(value))


def _operands(arguments: tuple[Operand, ...]) -> tuple[Value, ...]:
    values: tuple[Value, ...] = ()
    for each in arguments:
        values += (each if type(each) is Value else constant(each),)
    return values


@functools.lru_cache(maxsize=64)
def integer_fact(size: int, signed: bool) -> Fact:
    if signed:
        half = 1 << 8 * size - 1
        return between(-half, half - 1)
    return between(0, (1 << 8 * size) - 1)


def _cost(code: Op, operands: tuple[Value, ...]) -> int:
    """Roughly how many simple operations a product, a division or an inverse becomes."""
    a, b = (
        min(x.fact.bits // 64, 12) if x.fact.bounded else 0 for x in (operands[0], operands[-1])
    )
    if code is op.INVERSE:
        return 100 * (1 + b)
    return 1 + 4 * b * (a if code in (op.MUL, op.SQUARE) else b)


def cost_of(operation: Value) -> int:
    return _cost(operation.code, operation.arguments) if operation.code in _COSTLY else 1


def _rounded_down(value: Value, a: Value) -> Value | None:
    """d, if `value` is `a // d * d` in one of its spellings."""
    if value.code not in (op.MUL, op.SHL, op.AND):
        return None
    first, last = value.arguments
    n = last.constant
    if value.code is op.AND:
        return constant(-n) if first is a and n and n < 0 and (-n).bit_count() == 1 else None
    if value.code is op.SHL:
        shifted = first.code is op.SHR and first.arguments == (a, last)
        return constant(1 << n) if shifted and n is not None and 0 < n < 1 << 14 else None
    pairs = ((first, last), (last, first))
    return next((d for q, d in pairs if q.code is op.DIV and q.arguments == (a, d)), None)


class Builder:
    def __init__(self, block: Block, position: Position = NOWHERE) -> None:
        self.block = block
        self.position = position
        self.emitted = 0  # a measure of the code's size
        self.known: dict[object, Value] = {}  # what is computed, or assumed, on this path
        self._trail: list[tuple[int, object, Value | None]] = []

    def remember(self, key: object, value: Value) -> None:
        self._trail.append((next_serial(), key, self.known.get(key)))
        self.known[key] = value

    def forget_since(self, serial: int) -> None:
        while self._trail and self._trail[-1][0] >= serial:
            _, key, before = self._trail.pop()
            if before is None:
                del self.known[key]
            else:
                self.known[key] = before

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, serial = self.block, next_serial()
        self.block = block
        try:
            yield
        finally:
            self.block = outer
            self.forget_since(serial)

    def emit(
        self,
        code: Op,
        *arguments: Operand,
        attribute: Attribute = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
    ) -> Value:
        """Append an operation as it is."""
        values = _operands(arguments)
        result = Value(code, values, attribute, fact, vector, self.position)
        for value in values:
            if value.secret:
                result.secret = True
        self.block.append(result)
        self.emitted += _cost(code, values) if code in _COSTLY else 1
        return result

    def pure(
        self,
        code: Op,
        *arguments: Operand,
        attribute: Attribute = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
    ) -> Value:
        """An operation that depends on nothing but its operands, without folding."""
        values = _operands(arguments)
        key: tuple[object, ...] = (code, attribute, vector and (vector.length, vector.lane.python))
        for value in values:
            key += (value.attribute if value.code is op.CONST else value,)
        result = self.known.get(key)
        if result is None:
            result = self.emit(code, *values, attribute=attribute, fact=fact, vector=vector)
            self.remember(key, result)
        return result

    def apply(self, code: Op, *arguments: Operand, attribute: Attribute = None) -> Value:
        """A pure operation whose result is a scalar, or a vector like its operands."""
        if code in _CHEAP:
            a, b = arguments
            m, n = a.constant if type(a) is Value else a, b.constant if type(b) is Value else b
            if m is not None and n is not None and code.meaning:
                return constant(code.meaning(m, n))
        values = _operands(arguments)
        if vector := values[-1].vector or values[0].vector:
            if code is op.SELECT and values[0].constant is not None:
                return values[1] if values[0].constant else values[2]
            return self.pure(code, *values, attribute=attribute, vector=vector)
        if code.commutes and values[0].code is op.CONST:
            values = values[::-1]
        fact = transfer(code, attribute, [value.fact for value in values]) or ANYTHING
        if fact.lo == fact.hi:
            return constant(fact.lo)
        simpler = self._simplify(code, attribute, *values)
        return simpler or self.pure(code, *values, attribute=attribute, fact=fact)

    def _simplify(self, code: Op, attribute: Attribute, a: Value, *rest: Value) -> Value | None:
        if not rest:
            unchanged = code is op.ABS and a.fact.lo >= 0
            if code is op.SIGNED and isinstance(attribute, int):
                unchanged = a.fact.within(-1 << attribute - 1, (1 << attribute - 1) - 1)
            return a if unchanged else None
        b = rest[0]
        if code is op.SELECT:
            if a.constant is not None or b is rest[1]:
                return b if a.constant else rest[1]
            return a if (b.constant, rest[1].constant) == (1, 0) else None
        if code in (op.ADD, op.SUB) and (result := self._simplify_sum(code, a, b)):
            return result
        if code in (op.LT, op.EQ, op.MIN, op.MAX) and b.constant is None and a.constant is None:
            gap = difference(a, b)
            if not gap.terms:
                if code in (op.LT, op.EQ):
                    return constant(gap.offset < 0 if code is op.LT else gap.offset == 0)
                return a if (gap.offset < 0) == (code is op.MIN) else b
        if code in (op.MIN, op.MAX):
            for low, high in ((a, b), (b, a)):
                if low.fact.hi <= high.fact.lo:
                    return low if code is op.MIN else high
        if a is b and code in (op.AND, op.OR, op.XOR, op.MUL):
            return (
                self.apply(op.SQUARE, a) if code is op.MUL else constant(0) if code is op.XOR else a
            )
        return None if b.constant is None else self._simplify_constant(code, a, b.constant)

    def _simplify_sum(self, code: Op, a: Value, b: Value) -> Value | None:
        (left, m), (right, n) = split_constant(a), split_constant(b)
        if b.constant is not None:
            if code is op.SUB:
                return self.apply(op.ADD, a, -b.constant)
            if not b.constant:
                return a
            return self.apply(op.ADD, left, m + b.constant) if m else None
        if code is op.SUB:
            if divisor := _rounded_down(b, a):
                return self.apply(op.MOD, a, divisor)
            gap = difference(a, b)
            if not gap.terms:
                return constant(gap.offset)
            if a.constant is None and list(gap.terms.values()) == [1]:
                return self.apply(op.ADD, *gap.terms, gap.offset)
        if (m or n) and abs(m) + abs(n) < _SMALL:
            return self.apply(
                op.ADD, self.apply(code, left, right), m + n if code is op.ADD else m - n
            )
        return None

    def _simplify_constant(self, code: Op, a: Value, n: int) -> Value | None:
        power = n > 0 and not n & n - 1
        inner = a.arguments[1].constant if len(a.arguments) == 2 else None
        match code:
            case op.MUL if power:
                return self.apply(op.SHL, a, n.bit_length() - 1)
            case op.DIV if power:
                return self.apply(op.SHR, a, n.bit_length() - 1)
            case op.MOD if power:
                return self.apply(op.AND, a, n - 1)
            case op.MOD if a.fact.within(0, n - 1):
                return a
            case op.OR | op.XOR | op.SHL | op.SHR if n == 0:
                return a
            case op.AND if not a.fact.mask & ~n:
                return a
            case op.AND if inner is not None and a.code is op.AND:
                return self.apply(op.AND, a.arguments[0], n & inner)
            case op.XOR if inner is not None and a.code is op.XOR:
                return self.apply(op.XOR, a.arguments[0], n ^ inner)
            case op.SHL | op.SHR if inner is not None and a.code == code and min(n, inner) >= 0:
                return self.apply(code, a.arguments[0], n + inner)
            case op.SHR if a.code is op.SHL and inner is not None and 0 <= n <= inner:
                return self.apply(op.SHL, a.arguments[0], inner - n)
            case op.SHL if a.code is op.SHR and inner == n and 0 < n < 64:
                return None if a.arguments[0].fact.mask & (1 << n) - 1 else a.arguments[0]
            case op.EQ if a.fact.within(0, 1) and n in (0, 1):
                return a if n else self.negate(a)
            case op.MUL | op.SHL if inner is not None and a.code is op.ADD and 0 <= n < _SMALL:
                scaled = inner * n if code is op.MUL else inner << min(n, 41)
                if abs(scaled) < _SMALL:
                    return self.apply(op.ADD, self.apply(code, a.arguments[0], n), scaled)
        return None

    def add(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.ADD, a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.SUB, a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.MUL, a, b)

    def sum(self, total: Linear) -> Value:
        result = constant(total.offset)
        for term, factor in total.terms.items():
            result = self.add(self.mul(term, factor), result)
        return result

    def low(self, a: Operand, bits: int) -> Value:
        return self.apply(op.AND, a, (1 << bits) - 1)

    def lt(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.LT, a, b)

    def le(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.XOR, self.apply(op.LT, b, a), 1)

    def eq(self, a: Operand, b: Operand) -> Value:
        return self.apply(op.EQ, a, b)

    def ne(self, a: Operand, b: Operand) -> Value:
        return self.negate(self.eq(a, b))

    def negate(self, condition: Operand) -> Value:
        return self.apply(op.XOR, condition, 1)

    def all(self, *conditions: Operand) -> Value:
        result = constant(1)
        for condition in conditions:
            result = self.apply(op.AND, result, condition)
        return result

    def in_range(self, value: Operand, lo: Operand, hi: Operand) -> Value:
        if isinstance(lo, int) and isinstance(hi, int) and operand(value).fact.within(lo, hi):
            return constant(1)
        return self.all(self.le(lo, value), self.le(value, hi))

    def select(self, condition: Operand, a: Operand, b: Operand) -> Value:
        return self.apply(op.SELECT, condition, a, b)

    def select_bits(self, mask: Value, chosen: Value, other: Value) -> Value:
        return self.apply(
            op.XOR, other, self.apply(op.AND, self.apply(op.XOR, other, chosen), mask)
        )

    def narrow(self, value: Value, fact: Fact) -> Value:
        """`value`, which the caller knows to fit `fact`."""
        if value.code is op.CONST or value.fact.meet(fact) == value.fact:
            return value
        return self.emit(op.COPY, value, fact=value.fact.meet(fact))

    def narrowed_operands(self, operation: Value) -> list[Value]:
        pairs = zip(operation.arguments, operation.facts_of_operands(), strict=True)
        narrowed = [x if x.vector else self.narrow(x, fact) for x, fact in pairs]
        for old, new in zip(operation.arguments, narrowed, strict=True):
            if new is not old:
                new.unsure = operation.unsure
        return narrowed

    def splat(self, type: VecType, value: Operand) -> Value:
        value = operand(value)
        if value.constant is not None:
            return vector_constant(type, (value.constant,) * type.length)
        return self.pure(op.SPLAT, value, vector=type)

    def load(self, access: Access, offset: Operand, vector: VecType | None = None) -> Value:
        fact = ANYTHING if vector or not access.size else integer_fact(access.size, access.signed)
        result = self.emit(op.LOAD, offset, attribute=access, fact=fact, vector=vector)
        result.secret |= access.buffer.secret
        return result

    def release(self, value: Value, listed: Note) -> Value:
        """`value`, made public as the report's line `listed` says."""
        result = self.emit(
            op.RELEASE, value, attribute=listed, fact=value.fact, vector=value.vector
        )
        result.secret = False
        return result

    def classify(self, value: Value, declared: Fact = ANYTHING) -> Value:
        """`value`, made secret. `declared` is all that its type says of it."""
        if value.code is op.CLASSIFY:
            return value
        if value.vector:
            return self.pure(op.CLASSIFY, value, vector=value.vector)
        if not declared.bounded:  # as an item of a plain list is
            top = 1 << container(value.fact.bits if value.fact.bounded else 64)
            declared = between(-top if value.fact.lo < 0 else 0, top - 1)
        bounds = Bounds(declared.lo, max(declared.hi, declared.lo + 1))
        return self.apply(op.CLASSIFY, value, attribute=bounds)

    def extent(self, buffer: Buffer) -> Value:
        """A buffer's size in bytes."""
        if buffer.size is not None:
            return constant(buffer.size)
        return self.pure(op.EXTENT, attribute=buffer, fact=between(0, MAX_BYTES - 1))

    def placeholder(self, like: Value) -> Value:
        """Some value of the same type and range."""
        if like.vector:
            return self.splat(like.vector, 0)
        return constant(like.fact.sample())

    def store(self, access: Access, offset: Operand, value: Operand) -> Value:
        return self.emit(op.STORE, offset, value, attribute=access)

    def phi(
        self, fact: Fact = ANYTHING, vector: VecType | None = None, secret: bool = False
    ) -> Value:
        result = Value(op.PHI, (), None, fact, vector, self.position)
        result.secret = secret
        return result

    def current(self, variable: Value) -> Value:
        """What was last assigned to a variable of linearised code."""
        value = self.emit(
            op.CURRENT, attribute=variable, fact=variable.fact, vector=variable.vector
        )
        value.secret, value.unsure = variable.secret, variable.unsure
        return value

    # For passes, which build regions from a callback. The results' facts are the caller's word.

    def when(
        self,
        condition: Value,
        body: Callable[[], Sequence[Value] | None],
        otherwise: Sequence[Value] = (),
    ) -> list[Value]:
        """What `body` gives if the public `condition` holds, else `otherwise`."""
        if condition.constant is not None:
            return list(body() or () if condition.constant else otherwise)
        scope = Scope()
        with self.inside(scope.body):
            self.leave_if(self.negate(condition), scope, otherwise)
            values = list(body() or ())
            if not ends(self.block):
                self.block.append(Jump(scope, values))
        scope.phis = [
            self.phi(a.fact.join(b.fact), a.vector, a.secret or b.secret)
            for a, b in zip(values, otherwise, strict=True)
        ]
        self.block.append(scope)
        return list(scope.phis)

    def leave_if(self, condition: Value, scope: Scope, values: Sequence[Value] = ()) -> None:
        if condition.constant != 0:
            self.block.append(If(condition, [Jump(scope, list(values))], self.position))

    def repeat(
        self,
        count: Operand,
        body: Callable[..., Sequence[Value] | None],
        starts: Sequence[Value] = (),
        facts: Sequence[Fact] = (),
        unroll: int = 1,
    ) -> list[Value]:
        """Run `body(round, *state) -> state` a public number of times, on secret state."""
        count, state = operand(count), list(starts)
        facts = facts or [ANYTHING] * len(starts)
        if count.fact.hi <= 0 or (count.constant is not None and count.constant <= unroll):
            for i in range(count.fact.hi):
                state = list(body(constant(i), *state) or ())
                state = [self.narrow(v, fact) for v, fact in zip(state, facts, strict=True)]
            return state

        def phis() -> list[Value]:
            return [self.phi(f, v.vector, True) for v, f in zip(starts, facts, strict=True)]

        counter = self.phi(between(0, min(count.fact.hi, MAX_BYTES) - 1))
        loop = Loop(self.position, [counter, *phis()], [constant(0), *state], count=count)
        loop.is_implicit, scope = True, Scope(phis=phis())
        with self.inside(scope.body):
            self.leave_if(self.lt(count, 1), scope, state)
            with self.inside(loop.body):
                self.emit(op.ROUND, attribute=loop)
                state = list(body(*loop.phis) or ())
                loop.nexts = [self.add(counter, 1), *state]
                self.leave_if(self.le(count, loop.nexts[0]), scope, state)
            self.block.append(loop)
        self.block.append(scope)
        return list(scope.phis)


def rewrite(block: Block, expand: Callable[[Builder, Value], Value | None], b: Builder) -> None:
    """Call `expand` on each operation, with the builder placed before it.

    The operation stays if the answer is the operation itself, goes if it is None, and otherwise
    becomes a copy of the answer.
    """
    statements = block[:]
    block.clear()
    with b.inside(block):
        for statement in statements:
            if isinstance(statement, Value):
                b.position = statement.position
                result = expand(b, statement)
                if result is None:
                    continue
                if result is not statement:
                    statement.become(result)
            elif isinstance(statement, CONSTRUCTS):
                rewrite(statement.body, expand, b)
            block.append(statement)
