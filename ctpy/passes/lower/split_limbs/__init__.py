"""Give each scalar its width, and split those that are wider than a register into limbs.

Takes hardened IR. Afterwards every scalar has its `used` bits and fits 64, and whatever is not used
is gone. An operation then wraps to its `width`, and a loop is known only by its phis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ctpy.analysis.widths import note_used_bits
from ctpy.ir import op
from ctpy.ir.buffers import Access
from ctpy.ir.facts import container
from ctpy.ir.nodes import Block, If, Jump, Loop, Scope, Value, constant, ends
from ctpy.ir.op import Op, Phase
from ctpy.passes.driver import Unit, step
from ctpy.passes.lower.split_limbs.limb_arithmetic import ZERO, Arithmetic, Limbs

_BITS = 64


@step(leaves=Phase.MACHINE)
def split_limbs(unit: Unit) -> None:
    used = note_used_bits(unit.function)
    for value in used:
        if value.code is op.CLASSIFY:  # no pass is left that could see through it
            value.become(value.arguments[0])
    _Splitter(used).block(unit.function.body)


def _is_wide(value: Value) -> bool:
    return value.used > _BITS and not value.vector and value.fact.bits > _BITS


def _count(bits: int) -> int:
    """How many limbs hold that many bits."""
    return max(container(bits) // _BITS, 1)


def _needs_limbs(each: Value) -> bool:
    """Otherwise it is narrow, and reads no more than the lowest limb of any operand."""
    code = each.code
    if code is op.STORE:
        return each.access.size > 8 and not each.arguments[1].vector
    if each.vector or code.result is None:
        return False
    if code in (op.LT, op.EQ):
        return each.arguments[0].fact.join(each.arguments[1].fact).bits > _BITS
    if code in (op.SHR, op.BIT_COUNT):
        return _is_wide(each) or _is_wide(each.arguments[0])
    if code is op.LOAD:
        return each.access.size > 8
    if code is op.MUL_ADD:
        return True
    return each.number > _BITS if code is op.BSWAP else _is_wide(each)


class _Splitter:
    def __init__(self, used: dict[Value, int]) -> None:
        self.used = used
        self.limbs: dict[Value, Limbs] = {}  # of each wide value, as many as its width
        self.phis: dict[Scope, list[Value]] = {}  # as they were

    def block(self, block: Block) -> None:
        statements = block[:]
        block.clear()
        for each in statements:
            if isinstance(each, Value):
                if each.code is op.ASSIGN:
                    self.assign(block, each)
                elif each in self.used and each.code is not op.ROUND:
                    self.operation(block, each)
                continue
            if isinstance(each, If):
                self.block(each.body)
            elif isinstance(each, Scope):
                self.phis[each], each.phis = each.phis, self.split(each.phis)
                self.block(each.body)
            elif isinstance(each, Loop):
                self.loop(block, each)
            elif isinstance(each, Jump):
                each.values = self.passed(block, self.phis[each.target], each.values)
            block.append(each)

    # Phis and variables

    def split(self, phis: Sequence[Value]) -> list[Value]:
        """The phis that stand for these."""
        found = []
        for phi in phis:
            if phi in self.used and _is_wide(phi) and phi not in self.limbs:
                nowhere = Arithmetic([], phi, _BITS)
                self.limbs[phi] = [nowhere.emit(op.PHI) for _ in range(_count(phi.width))]
            found += self.limbs.get(phi, [phi]) if phi in self.used else []
        return found

    def passed(self, block: Block, phis: Sequence[Value], values: Sequence[Value]) -> list[Value]:
        """What flows into `split(phis)`."""
        found = []
        for phi, value in zip(phis, values, strict=True):
            if phi in self.used and _is_wide(phi):
                found += self.get(Arithmetic(block, phi, _BITS), value, _count(phi.width))
            elif phi in self.used:
                found.append(self.lowest(value))
        return found

    def loop(self, block: Block, loop: Loop) -> None:
        phis, loop.phis = loop.phis, self.split(loop.phis)
        loop.starts = self.passed(block, phis, loop.starts)
        self.block(loop.body)
        loop.nexts = loop.phis[:] if ends(loop.body) else self.passed(loop.body, phis, loop.nexts)

    def assign(self, block: Block, each: Value) -> None:
        values = self.passed(block, [each.variable], each.arguments)
        for variable, value in zip(self.split([each.variable]), values, strict=True):
            block.append(Value(op.ASSIGN, (value,), variable, position=each.position))

    # Operands

    def lowest(self, value: Value) -> Value:
        if not _is_wide(value):
            return value
        if value.constant is not None:
            return constant(value.constant % (1 << _BITS))
        return self.limbs[value][0]

    def get(self, a: Arithmetic, value: Value, count: int) -> Limbs:
        """`value`, truncated or extended."""
        if value.constant is not None:
            return a.constant(value.constant, count)
        if _is_wide(value):
            limbs = self.limbs[value]
        elif value.width == _BITS and value.fact.within(0, a.ones):
            limbs = [value]
        else:
            limbs = [a.emit(op.COPY, value)]
        return a.resize(limbs, count, value.fact.lo < 0)

    def operation(self, block: Block, each: Value) -> None:
        if each.code is op.CURRENT and _is_wide(each.variable):
            rule: _Rule = _current
        elif _needs_limbs(each):
            rule = _RULES[each.code]
        else:
            if each.code not in (op.SHL, op.SHR):
                each.arguments = tuple(map(self.lowest, each.arguments))
            else:  # a constant count may be of any size
                each.arguments = (self.lowest(each.arguments[0]), each.arguments[1])
            block.append(each)
            return
        a = Arithmetic(block, each, _BITS)
        limbs = rule(self, a, each, _count(each.width) if each.code.result else 0)
        if each.code is op.STORE:
            return
        if _is_wide(each):
            self.limbs[each] = limbs
            return
        if limbs:
            each.become(limbs[0])
        block.append(each)


# Each gives `count` limbs of the result. One that gives none has rewritten the operation itself.
_Rule = Callable[[_Splitter, Arithmetic, Value, int], Limbs]


def _copy(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    return s.get(a, each.arguments[0], count)


def _current(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    limbs = [a.emit(op.CURRENT, attribute=part) for part in s.split([each.variable])]
    return a.resize(limbs, count, each.variable.fact.lo < 0)


def _bitwise(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    x, y = (s.get(a, value, count) for value in each.arguments)
    return [a.binary(each.code, *pair) for pair in zip(x, y, strict=True)]


def _sum(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    x, y = (s.get(a, value, count) for value in each.arguments[:2])
    carry = each.arguments[2] if each.code in (op.ADDC, op.SUBB) else ZERO
    return a.add(x, y, carry) if each.code in (op.ADD, op.ADDC) else a.subtract(x, y, carry)[0]


def _product(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    x, y = each.arguments[0], each.arguments[-1]
    if min(x.fact.lo, y.fact.lo) < 0 and x.fact.join(y.fact).bits <= _BITS:
        halves = a.product(*(a.signed(s.get(a, value, 1)[0]) for value in (x, y)))
        return a.resize(halves, count, signed=True)

    def significant(value: Value) -> Limbs:
        return s.get(a, value, count if value.fact.lo < 0 else min(count, _count(value.fact.bits)))

    if x is y:
        return a.square(significant(x), count)
    short, long = sorted((x, y), key=lambda value: value.fact.bits)
    if short.fact.lo < 0 and short.constant is None and _count(short.fact.bits) < count:
        return a.multiply_signed(significant(long), s.get(a, short, _count(short.fact.bits)), count)
    return a.multiply(significant(x), significant(y), count)


def _row(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    x, limb, addend = each.arguments
    limbs = s.get(a, x, min(count, _count(x.fact.bits)))
    row = a.row(limbs, s.get(a, limb, 1)[0], count, s.get(a, addend, 1)[0])
    return a.resize(row, count, signed=False)


def _shift_left(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    return a.shift_left(s.get(a, each.arguments[0], count), each.arguments[1])


def _shift_right(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    value, places = each.arguments
    signed, limbs = value.fact.lo < 0, s.get(a, value, _count(value.width))
    return a.resize(a.shift_right(limbs, places, signed, count), count, signed)


def _signed(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    limbs = s.get(a, each.arguments[0], min(count, _count(each.number)))
    if (spare := _BITS * len(limbs) - each.number) > 0:
        limbs = [*limbs[:-1], a.shift_signed(a.binary(op.SHL, limbs[-1], spare), spare)]
    return a.resize(limbs, count, signed=True)


def _swap_bytes(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    limbs = s.get(a, each.arguments[0], _count(each.number))
    swapped = [a.emit(op.BSWAP, limb, attribute=_BITS) for limb in reversed(limbs)]
    return a.resize(swapped, count, signed=False)


def _bit_count(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    total = ZERO
    for limb in s.get(a, each.arguments[0], _count(each.arguments[0].fact.bits)):
        total = a.binary(op.ADD, total, a.emit(op.BIT_COUNT, limb))
    return [total]


def _compare(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    left, right = each.arguments
    both = left.fact.join(right.fact)
    x, y = (s.get(a, value, _count(both.bits)) for value in each.arguments)
    if each.code is op.EQ:
        each.arguments = (a.differing_bits(x, y), ZERO)
    elif right.constant == 0 and both.lo < 0:
        each.arguments = (a.signed(x[-1]), ZERO)
    else:
        each.arguments = (ZERO, a.is_less(x, y, both.lo < 0))
    return []


def _select(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    condition, (x, y) = each.arguments[0], (s.get(a, v, count) for v in each.arguments[1:])
    return [p if p is q else a.emit(op.SELECT, condition, p, q) for p, q in zip(x, y, strict=True)]


def _release(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    limbs = s.get(a, each.arguments[0], count)
    return [a.emit(each.code, limb, attribute=each.attribute) for limb in limbs]


def _offsets(s: _Splitter, a: Arithmetic, access: Value, count: int) -> list[Value]:
    start = s.lowest(access.arguments[0])
    if start.constant is not None:
        return [constant(start.constant + 8 * index) for index in range(count)]
    return [a.binary(op.ADD, start, 8 * index) for index in range(count)]


def _load(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    buffer, size, signed = each.access
    offsets = _offsets(s, a, each, min(size // 8, count))
    limbs = [a.emit(op.LOAD, at, attribute=Access(buffer, 8)) for at in offsets]
    return a.resize(limbs, count, signed)


def _store(s: _Splitter, a: Arithmetic, each: Value, count: int) -> Limbs:
    limbs = s.get(a, each.arguments[1], each.access.size // 8)
    for at, limb in zip(_offsets(s, a, each, len(limbs)), limbs, strict=True):
        a.emit(op.STORE, at, limb, attribute=Access(each.buffer, 8))
    return []


_RULES: dict[Op, _Rule] = {
    op.COPY: _copy,
    op.CURRENT: _current,
    op.AND: _bitwise,
    op.OR: _bitwise,
    op.XOR: _bitwise,
    op.ADD: _sum,
    op.SUB: _sum,
    op.ADDC: _sum,
    op.SUBB: _sum,
    op.MUL: _product,
    op.SQUARE: _product,
    op.MUL_ADD: _row,
    op.SHL: _shift_left,
    op.SHR: _shift_right,
    op.SIGNED: _signed,
    op.BSWAP: _swap_bytes,
    op.BIT_COUNT: _bit_count,
    op.LT: _compare,
    op.EQ: _compare,
    op.SELECT: _select,
    op.RELEASE: _release,
    op.LOAD: _load,
    op.STORE: _store,
}
