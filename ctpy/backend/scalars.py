"""Scalars as LLVM values: an i32 or an i64, as `Value.width` says.

Carries use the add-with-carry intrinsics, and a select that does not steer is an assembly `cmov`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctpy.abi.entry import INDEX
from ctpy.backend.writer import Writer
from ctpy.ir import op
from ctpy.ir.facts import container
from ctpy.ir.nodes import Value
from ctpy.ir.op import Op

# How many limbs of one wide value a piece of assembly handles together.
TOGETHER = {op.SELECT: 4, op.RELEASE: 8}

_COMMUTATIVE = ("and", "or", "xor", "add", "mul")
_CONDITION_CODES = {"eq": ("e", "ne"), "ult": ("b", "ae"), "slt": ("l", "ge")}  # and the opposite


class Held(NamedTuple):
    text: str  # a name or a literal
    bits: int
    signed: bool = False  # how it is extended to its value's width


def _literal(value: int, bits: int) -> str:
    return str((value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1))


def _is_literal(text: str) -> bool:
    return text[0] != "%"


def _test(comparison: Value) -> tuple[str, int]:
    """LLVM's name for it, and the bits that are compared."""
    both = comparison.arguments[0].fact.join(comparison.arguments[1].fact)
    test = "eq" if comparison.code is op.EQ else "slt" if both.lo < 0 else "ult"
    return test, container(both.bits)


class Scalars:
    def __init__(self, w: Writer, steering: set[Value]) -> None:
        self.w, self.steering = w, steering
        self.branchless = False  # whether LLVM may make no branch, even of a value that steers
        self.held: dict[Value, Held] = {}
        self.flags: dict[Value, str] = {}  # conditions that steer, as i1
        self._pair = ""  # both results of the latest sum or product of limbs

    def get(self, value: Value, bits: int) -> str:
        """`value`, truncated or extended to 8, 16, 32 or 64 bits."""
        if value.code is op.CONST:
            return _literal(value.fact.lo, bits)
        text, have, _ = self.held[value]
        return text if have == bits else self.resize(text, have, bits, value.fact.lo < 0)

    def hold(self, value: Value, result: Held) -> None:
        width = value.width
        if result.bits != width:
            result = Held(self.resize(result.text, result.bits, width, result.signed), width)
        self.held[value] = result

    def resize(self, text: str, old: int, new: int, signed: bool) -> str:
        if old == new:
            return text
        how = "trunc" if new < old else "sext" if signed else "zext"
        if _is_literal(text):
            return _literal(int(text) % (1 << old) if how == "zext" else int(text), new)
        return self.w.value(f"{how} i{old} {text} to i{new}")

    def binary(self, name: str, bits: int, a: str, b: str) -> str:
        if name in _COMMUTATIVE and _is_literal(a):
            a, b = b, a
        if name == "add" and a == "0":
            return b
        if b == "0":
            return "0" if name in ("and", "mul") else a
        shifts_zero = a == "0" and name in ("shl", "lshr", "ashr")
        if shifts_zero or (name, b) in (("and", "-1"), ("mul", "1")):
            return a
        return self.w.value(f"{name} i{bits} {a}, {b}")

    def flag(self, condition: Value) -> str:
        if condition in self.flags:
            return self.flags[condition]
        return self.w.value(f"icmp ne i32 {self.get(condition, 32)}, 0")

    def may_branch(self, value: Value) -> bool:
        """Whether LLVM is free to compute the value by a branch."""
        return value in self.steering and not self.branchless

    def comparison(self, condition: Value) -> tuple[str, str, str]:
        """The x86 condition code under which it holds, after a `cmp` of these typed operands."""
        inner, negated = condition, False
        while inner.code is op.COPY or (inner.code is op.XOR and inner.arguments[1].constant == 1):
            inner, negated = inner.arguments[0], negated != (inner.code is op.XOR)
        if inner.code not in (op.LT, op.EQ):
            return "ne", f"i32 {self.get(condition, 32)}", "i32 0"
        test, bits = _test(inner)
        left, right = (f"i{bits} {self.get(each, bits)}" for each in inner.arguments)
        holds, fails = _CONDITION_CODES[test]
        return fails if negated else holds, left, right

    def define(self, values: Sequence[Value]) -> None:
        """One operation, or as many of one kind as `TOGETHER` allows."""
        first = values[0]
        if first.code is op.SELECT:
            self._select(values)
        elif first.code in (op.LIMB_CARRY, op.LIMB_BORROW):  # the next sum takes it as it is
            self.held[first] = Held(self.w.value(f"extractvalue {{i8, i64}} {self._pair}, 0"), 8)
        else:
            self.hold(first, _RULES[first.code](self, first, first.width))

    def _copy(self, value: Value, width: int) -> Held:
        if value.arguments[0] in self.flags:
            self.flags[value] = self.flags[value.arguments[0]]
        return Held(self.get(value.arguments[0], width), width)

    def _bitwise(self, value: Value, width: int) -> Held:
        flags = [self.flags.get(x) or ("true" if x.constant == 1 else "") for x in value.arguments]
        if all(flags):
            self.flags[value] = self.w.value(f"{value.code.name} i1 {flags[0]}, {flags[1]}")
        a, b = (self.get(each, width) for each in value.arguments)
        return Held(self.binary(value.code.name, width, a, b), width)

    def _sum(self, value: Value, width: int) -> Held:
        name = "add" if value.code in (op.ADD, op.ADDC) else "sub"
        total, *rest = (self.get(each, width) for each in value.arguments)
        for term in rest:
            total = self.binary(name, width, total, term)
        return Held(total, width)

    def _product(self, value: Value, width: int) -> Held:
        a, b = self.get(value.arguments[0], width), self.get(value.arguments[-1], width)
        return Held(self.binary("mul", width, a, b), width)

    def _quotient(self, value: Value, width: int) -> Held:
        bits = container(max(each.fact.bits for each in value.arguments))
        a, b = (self.get(each, bits) for each in value.arguments)
        type = f"i{bits}"
        if self.branchless and not _is_literal(b):  # LLVM would test for a shorter division
            text, constraints = "xorl %edx, %edx; div $2", "={ax},0,r,~{dx},~{flags}"
            operands = (type, a), (type, b)
            return Held(self.w.assembly(type, text, constraints, *operands, effect=True), bits)
        return Held(self.w.value(f"udiv {type} {a}, {b}"), bits)

    def _shift(self, value: Value, width: int) -> Held:
        a, count = value.arguments
        signed = value.code is op.SHR and a.fact.lo < 0
        name = "shl" if value.code is op.SHL else "ashr" if signed else "lshr"
        narrow = (width if value.code is op.SHL else a.width) == 32 and count.fact.hi < 32
        bits = 32 if narrow else 64
        if count.constant is not None and count.constant >= bits and not signed:
            return Held("0", width)
        text = self.get(a, bits)
        if count.constant is not None:
            places = str(min(max(count.constant, 0), bits - 1))
        elif count.whole:  # `split_limbs` has masked it
            places = self.get(count, bits)
        else:
            places = self.binary("and", bits, self.get(count, bits), str(bits - 1))
        if signed and count.constant is None and value not in self.steering:
            # LLVM would take `sarx`, which is not on Intel's list of data-independent instructions.
            operands = (f"i{bits}", text), (f"i{bits}", places)
            text = self.w.assembly(f"i{bits}", "sar %cl, $0", "=r,0,{cx},~{flags}", *operands)
            return Held(text, bits, signed)
        if name == "lshr" and count.constant is None and count not in self.steering:
            # LLVM would turn a load and a shift by whole bytes into a load at a secret address.
            text = self.w.opaque(f"i{bits}", text)
        return Held(self.binary(name, bits, text, places), bits, signed)

    def _signed(self, value: Value, width: int) -> Held:
        bits = min(width, container(value.number))
        text, spare = self.get(value.arguments[0], bits), bits - value.number
        if spare > 0:
            text = self.binary("ashr", bits, self.binary("shl", bits, text, str(spare)), str(spare))
        return Held(text, bits, True)

    def _intrinsic(self, name: str, bits: int, *operands: Value) -> Held:
        typed = [(f"i{bits}", self.get(each, bits)) for each in operands]
        return Held(self.w.call(f"i{bits}", f"llvm.{name}.i{bits}", *typed), bits)

    def _rotate(self, value: Value, width: int) -> Held:
        a, count = value.arguments
        return self._intrinsic("fshl", value.number, a, a, count)

    def _swap_bytes(self, value: Value, width: int) -> Held:
        return self._intrinsic("bswap", value.number, *value.arguments)

    def _bit_count(self, value: Value, width: int) -> Held:
        return self._intrinsic("ctpop", 64, *value.arguments)

    # Limbs. A carry, or the high half of a product, directly follows the operation that makes it.

    def _limb_sum(self, value: Value, width: int) -> Held:
        name = "addcarry" if value.code is op.LIMB_ADD else "subborrow"
        a, b, carry = value.arguments
        operands = ("i8", self.get(carry, 8)), ("i64", self.get(a, 64)), ("i64", self.get(b, 64))
        self._pair = self.w.call("{i8, i64}", f"llvm.x86.{name}.64", *operands)
        return Held(self.w.value(f"extractvalue {{i8, i64}} {self._pair}, 1"), 64)

    def _limb_low(self, value: Value, width: int) -> Held:
        a, b = (self.resize(self._factor(x), 64, 128, x.fact.lo < 0) for x in value.arguments)
        self._pair = self.binary("mul", 128, a, b)
        return Held(self._pair, 128)

    def _factor(self, limb: Value) -> str:
        """A row's constant is hidden, so that it stays in `rdx`. LLVM would put each limb there."""
        text, made = self.get(limb, 64), self.w.in_block
        if limb.constant is None or limb.constant.bit_count() == 1:
            return text
        if ("factor", text) not in made:
            made["factor", text] = self.w.opaque("i64", text)
        return made["factor", text]

    def _limb_high(self, value: Value, width: int) -> Held:
        return Held(self.binary("lshr", 128, self._pair, "64"), 128)

    def _limb_shift(self, value: Value, width: int) -> Held:
        return self._intrinsic(
            "fshl" if value.code is op.LIMB_SHL else "fshr", 64, *value.arguments
        )

    # Conditions

    def _compare(self, value: Value, width: int) -> Held:
        x, y = value.arguments
        test, bits = _test(value)
        flag = self.w.value(f"icmp {test} i{bits} {self.get(x, bits)}, {self.get(y, bits)}")
        result = self.w.value(f"zext i1 {flag} to i32")
        if not self.may_branch(value):
            return Held(self.w.opaque("i32", result), 32)
        self.flags[value] = flag
        return Held(result, 32)

    def _select(self, values: Sequence[Value]) -> None:
        condition, width = values[0].arguments[0], values[0].width
        type = f"i{width}"
        hidden: list[tuple[Value, str, str]] = []
        for value in values:
            a, b = (self.get(each, width) for each in value.arguments[1:])
            if self.may_branch(value):
                a = self.w.value(f"select i1 {self.flag(condition)}, {type} {a}, {type} {b}")
            elif a != b:
                hidden.append((value, a, b))
            self.held[value] = Held(a, width)
        if n := len(hidden):
            moves = "".join(f"; cmovne ${2 * n + k}, ${k}" for k in range(n))
            inputs = [*((type, a) for _, a, _ in hidden), ("i32", self.get(condition, 32))]
            others = [b for _, _, b in hidden]
            chosen = self.w.updating(type, f"test ${3 * n}, ${3 * n}{moves}", others, inputs)
            for (value, _, _), text in zip(hidden, chosen, strict=True):
                self.held[value] = Held(text, width)

    # Hardening

    def _index(self, value: Value, width: int) -> Held:
        offset = "i64", self.get(value.arguments[0], 64)
        return Held(self.w.assembly("i64", f"nopl {INDEX}($0)", "=r,0", offset), 64)

    def _mask(self, value: Value, width: int) -> Held:
        mask = value.number if value.code is op.WITHIN else (1 << value.number) - 1
        (offset,) = self.w.updating("i64", f"andq $${mask}, $0", [self.get(value.arguments[0], 64)])
        return Held(offset, 64)


_RULES: dict[Op, Callable[[Scalars, Value, int], Held]] = {
    op.COPY: Scalars._copy,
    op.AND: Scalars._bitwise,
    op.OR: Scalars._bitwise,
    op.XOR: Scalars._bitwise,
    op.ADD: Scalars._sum,
    op.SUB: Scalars._sum,
    op.ADDC: Scalars._sum,
    op.SUBB: Scalars._sum,
    op.MUL: Scalars._product,
    op.SQUARE: Scalars._product,
    op.UDIV: Scalars._quotient,
    op.SHL: Scalars._shift,
    op.SHR: Scalars._shift,
    op.SIGNED: Scalars._signed,
    op.ROTL: Scalars._rotate,
    op.BSWAP: Scalars._swap_bytes,
    op.BIT_COUNT: Scalars._bit_count,
    op.LIMB_ADD: Scalars._limb_sum,
    op.LIMB_SUB: Scalars._limb_sum,
    op.LIMB_LOW: Scalars._limb_low,
    op.LIMB_HIGH: Scalars._limb_high,
    op.LIMB_SHL: Scalars._limb_shift,
    op.LIMB_SHR: Scalars._limb_shift,
    op.LT: Scalars._compare,
    op.EQ: Scalars._compare,
    op.MASK: Scalars._mask,
    op.WITHIN: Scalars._mask,
    op.INDEX: Scalars._index,
}
