"""Appends operations to a block, folding constants and reusing what is already computed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from ctpy.abi.entry import MAX_BYTES
from ctpy.errors import Position
from ctpy.ir.facts import ANYTHING, MEANING, Fact, between, transfer
from ctpy.ir.linear import Linear, difference, split_constant
from ctpy.ir.nodes import (
    NOWHERE,
    Access,
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    constant,
    ends,
    next_serial,
    vector_constant,
)
from ctpy.language.types import VecType

Operand: TypeAlias = Value | int

_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq", "min", "max"})
_CHEAP = _COMMUTATIVE | {"sub", "lt"}
_QUADRATIC = frozenset({"mul", "square", "div", "mod"})
_SMALL = 1 << 40  # constants below this move outward through sums, to end up as displacements


def operand(value: Operand) -> Value:
    return value if isinstance(value, Value) else constant(int(value))


def integer_fact(size: int, signed: bool) -> Fact:
    top = 1 << 8 * size - signed
    return between(-top if signed else 0, top - 1)


def _cost(code: str, operands: tuple[Value, ...]) -> int:
    """Roughly how many simple operations a product or a division becomes."""
    a, b = (
        min(x.fact.bits // 64, 12) if x.fact.bounded else 0 for x in (operands[0], operands[-1])
    )
    return 1 + 4 * b * (a if code in ("mul", "square") else b)


def _rounded_down(value: Value, a: Value) -> Value | None:
    """d, if `value` is `a // d * d` in one of its spellings."""
    if value.code not in ("mul", "shl", "and"):
        return None
    first, last = value.arguments
    n = last.constant
    if value.code == "and":
        return constant(-n) if first is a and n and n < 0 and (-n).bit_count() == 1 else None
    if value.code == "shl":
        shifted = first.code == "shr" and first.arguments == (a, last)
        return constant(1 << n) if shifted and n is not None and 0 < n < 1 << 14 else None
    pairs = ((first, last), (last, first))
    return next((d for q, d in pairs if q.code == "div" and q.arguments == (a, d)), None)


class Builder:
    def __init__(self, block: Block, position: Position = NOWHERE) -> None:
        self.block = block
        self.position = position
        self.emitted = 0  # a measure of the code's size
        self.known: dict[Any, Value] = {}  # what is computed, or assumed, on this path
        self._trail: list[tuple[int, Any, Value | None]] = []

    def remember(self, key: Any, value: Value) -> None:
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
        code: str,
        *arguments: Operand,
        attribute: Any = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
    ) -> Value:
        """Append an operation as it is."""
        values = tuple([x if type(x) is Value else constant(x) for x in arguments])
        result = Value(code, values, attribute, fact, vector, self.position)
        result.secret = any([value.secret for value in values])
        self.block.append(result)
        self.emitted += _cost(code, values) if code in _QUADRATIC else 1
        return result

    def pure(
        self,
        code: str,
        *arguments: Operand,
        attribute: Any = None,
        fact: Fact = ANYTHING,
        vector: VecType | None = None,
    ) -> Value:
        """An operation that depends on nothing but its operands, without folding."""
        values = [x if type(x) is Value else constant(x) for x in arguments]
        shape = vector and (vector.length, vector.lane.python)
        key = (code, attribute, shape, *[v.attribute if v.code == "const" else v for v in values])
        result = self.known.get(key)
        if result is None:
            result = self.emit(code, *values, attribute=attribute, fact=fact, vector=vector)
            self.remember(key, result)
        return result

    def op(self, code: str, *arguments: Operand, attribute: Any = None) -> Value:
        """A pure operation whose result is a scalar, or a vector like its operands."""
        values = [x if type(x) is Value else constant(x) for x in arguments]
        if code in _CHEAP and values[0].code == "const" == values[1].code and not values[0].vector:
            return constant(MEANING[code](values[0].attribute, values[1].attribute))
        if vector := values[-1].vector or values[0].vector:
            if code == "select" and values[0].constant is not None:
                return values[1] if values[0].constant else values[2]
            return self.pure(code, *values, attribute=attribute, vector=vector)
        if code in _COMMUTATIVE and values[0].code == "const":
            values.reverse()
        fact = transfer(code, attribute, [value.fact for value in values]) or ANYTHING
        if fact.lo == fact.hi:
            return constant(fact.lo)
        simpler = self._simplify(code, attribute, *values)
        return simpler or self.pure(code, *values, attribute=attribute, fact=fact)

    def _simplify(self, code: str, attribute: Any, a: Value, *rest: Value) -> Value | None:
        if not rest:
            unchanged = code == "abs" and a.fact.lo >= 0
            if code == "signed":
                unchanged = a.fact.within(-1 << attribute - 1, (1 << attribute - 1) - 1)
            return a if unchanged else None
        b = rest[0]
        if code == "select":
            if a.constant is not None or b is rest[1]:
                return b if a.constant else rest[1]
            return a if (b.constant, rest[1].constant) == (1, 0) else None
        if code in ("add", "sub") and (result := self._simplify_sum(code, a, b)):
            return result
        if code in ("lt", "eq", "min", "max") and b.constant is None and a.constant is None:
            gap = difference(a, b)
            if not gap.terms:
                if code in ("lt", "eq"):
                    return constant(gap.offset < 0 if code == "lt" else gap.offset == 0)
                return a if (gap.offset < 0) == (code == "min") else b
        if code in ("min", "max"):
            for low, high in ((a, b), (b, a)):
                if low.fact.hi <= high.fact.lo:
                    return low if code == "min" else high
        if a is b and code in ("and", "or", "xor", "mul"):
            return self.op("square", a) if code == "mul" else constant(0) if code == "xor" else a
        return None if b.constant is None else self._simplify_constant(code, a, b.constant)

    def _simplify_sum(self, code: str, a: Value, b: Value) -> Value | None:
        (left, m), (right, n) = split_constant(a), split_constant(b)
        if b.constant is not None:
            if code == "sub":
                return self.op("add", a, -b.constant)
            if not b.constant:
                return a
            return self.op("add", left, m + b.constant) if m else None
        if code == "sub":
            if divisor := _rounded_down(b, a):
                return self.op("mod", a, divisor)
            gap = difference(a, b)
            if not gap.terms:
                return constant(gap.offset)
            if a.constant is None and list(gap.terms.values()) == [1]:
                return self.op("add", *gap.terms, gap.offset)
        if (m or n) and abs(m) + abs(n) < _SMALL:
            return self.op("add", self.op(code, left, right), m + n if code == "add" else m - n)
        return None

    def _simplify_constant(self, code: str, a: Value, n: int) -> Value | None:
        power = n > 0 and not n & n - 1
        inner = a.arguments[1].constant if len(a.arguments) == 2 else None
        match code:
            case "mul" if power:
                return self.op("shl", a, n.bit_length() - 1)
            case "div" if power:
                return self.op("shr", a, n.bit_length() - 1)
            case "mod" if power:
                return self.op("and", a, n - 1)
            case "mod" if a.fact.within(0, n - 1):
                return a
            case "or" | "xor" | "shl" | "shr" if n == 0:
                return a
            case "and" if not a.fact.mask & ~n:
                return a
            case "and" if inner is not None and a.code == "and":
                return self.op("and", a.arguments[0], n & inner)
            case "xor" if inner is not None and a.code == "xor":
                return self.op("xor", a.arguments[0], n ^ inner)
            case "shl" | "shr" if inner is not None and a.code == code and min(n, inner) >= 0:
                return self.op(code, a.arguments[0], n + inner)
            case "shr" if a.code == "shl" and inner is not None and 0 <= n <= inner:
                return self.op("shl", a.arguments[0], inner - n)
            case "eq" if a.fact.within(0, 1) and n in (0, 1):
                return a if n else self.negate(a)
            case "mul" | "shl" if inner is not None and a.code == "add" and 0 <= n < _SMALL:
                scaled = inner * n if code == "mul" else inner << min(n, 41)
                if abs(scaled) < _SMALL:
                    return self.op("add", self.op(code, a.arguments[0], n), scaled)
        return None

    def add(self, a: Operand, b: Operand) -> Value:
        return self.op("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.op("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.op("mul", a, b)

    def sum(self, total: Linear) -> Value:
        result = constant(total.offset)
        for term, factor in total.terms.items():
            result = self.add(self.mul(term, factor), result)
        return result

    def low(self, a: Operand, bits: int) -> Value:
        return self.op("and", a, (1 << bits) - 1)

    def lt(self, a: Operand, b: Operand) -> Value:
        return self.op("lt", a, b)

    def le(self, a: Operand, b: Operand) -> Value:
        return self.negate(self.lt(b, a))

    def eq(self, a: Operand, b: Operand) -> Value:
        return self.op("eq", a, b)

    def ne(self, a: Operand, b: Operand) -> Value:
        return self.negate(self.eq(a, b))

    def negate(self, condition: Operand) -> Value:
        return self.op("xor", condition, 1)

    def all(self, *conditions: Operand) -> Value:
        result = constant(1)
        for condition in conditions:
            result = self.op("and", result, condition)
        return result

    def in_range(self, value: Operand, lo: Operand, hi: Operand) -> Value:
        if isinstance(lo, int) and isinstance(hi, int) and operand(value).fact.within(lo, hi):
            return constant(1)
        return self.all(self.le(lo, value), self.le(value, hi))

    def select(self, condition: Operand, a: Operand, b: Operand) -> Value:
        return self.op("select", condition, a, b)

    def select_bits(self, mask: Value, chosen: Value, other: Value) -> Value:
        return self.op("xor", other, self.op("and", self.op("xor", other, chosen), mask))

    def narrow(self, value: Value, fact: Fact) -> Value:
        """`value`, which the caller knows to fit `fact`."""
        if value.code == "const" or value.fact.meet(fact) == value.fact:
            return value
        return self.emit("copy", value, fact=value.fact.meet(fact))

    def narrowed_operands(self, operation: Value) -> list[Value]:
        pairs = zip(operation.arguments, operation.facts_of_operands(), strict=True)
        return [x if x.vector else self.narrow(x, fact) for x, fact in pairs]

    def splat(self, type: VecType, value: Operand) -> Value:
        value = operand(value)
        if value.constant is not None:
            return vector_constant(type, (value.constant,) * type.length)
        return self.pure("splat", value, vector=type)

    def load(self, access: Access, offset: Operand, vector: VecType | None = None) -> Value:
        fact = ANYTHING if vector or not access.size else integer_fact(access.size, access.signed)
        result = self.emit("load", offset, attribute=access, fact=fact, vector=vector)
        result.secret |= access.buffer.secret
        return result

    def store(self, access: Access, offset: Operand, value: Operand) -> Value:
        return self.emit("store", offset, value, attribute=access)

    def phi(
        self, fact: Fact = ANYTHING, vector: VecType | None = None, secret: bool = False
    ) -> Value:
        result = Value("phi", (), None, fact, vector, self.position)
        result.secret = secret
        return result

    def current(self, variable: Value) -> Value:
        """What was last assigned to a variable of linearised code."""
        value = self.emit("current", attribute=variable, fact=variable.fact, vector=variable.vector)
        value.secret = variable.secret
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
        scope = Scope(phis=phis())
        with self.inside(scope.body):
            self.leave_if(self.lt(count, 1), scope, state)
            with self.inside(loop.body):
                self.emit("round", attribute=loop)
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
            elif isinstance(statement, If | Scope | Loop):
                rewrite(statement.body, expand, b)
            block.append(statement)
