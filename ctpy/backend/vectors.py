"""Vectors as LLVM values. LLVM splits them to the target's width; we do where it cannot."""

from __future__ import annotations

from collections.abc import Callable

from ctpy.abi.intrinsics import best_form, immediate
from ctpy.abi.targets import Target
from ctpy.backend.scalars import Held, Scalars
from ctpy.backend.writer import Writer
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.nodes import Value
from ctpy.ir.op import Op
from ctpy.language.types import VecType


def _type(length: int, bits: int) -> str:
    return f"<{length} x i{bits}>"


def vector_type(type: VecType) -> str:
    return _type(type.length, 8 * type.lane.size)


def _suffix(type: VecType) -> str:
    return f"v{type.length}i{8 * type.lane.size}"


def _literal(lanes: tuple[int, ...] | range | list[int], bits: int) -> str:
    return f"<{', '.join(f'i{bits} {lane % (1 << bits)}' for lane in lanes)}>"


class Vectors:
    def __init__(self, w: Writer, scalars: Scalars, target: Target) -> None:
        self.w, self.scalars = w, scalars
        self.features, self.register_bytes = target.features, target.vector_bytes
        self.held: dict[Value, str] = {}

    def get(self, value: Value) -> str:
        assert value.vector
        if value.code is op.CONST:
            return _literal(value.numbers, 8 * value.vector.lane.size)
        return self.held[value]

    def typed(self, value: Value) -> str:
        assert value.vector
        return f"{vector_type(value.vector)} {self.get(value)}"

    def define(self, value: Value) -> None:
        assert value.vector
        self.held[value] = _RULES[value.code](self, value, value.vector, *value.arguments)

    def lane(self, value: Value) -> None:
        (vector,) = value.arguments
        assert vector.vector
        if value.code is op.SIGN_BITS:
            length = vector.vector.length
            signs = self.w.value(f"icmp slt {self.typed(vector)}, zeroinitializer")
            bits = self.w.value(f"bitcast {_type(length, 1)} {signs} to i{length}")
            wide = self.scalars.resize(bits, length, 64, signed=False)
            self.scalars.hold(value, Held(self.w.opaque("i64", wide), 64))
            return
        item = self.w.value(f"extractelement {self.typed(vector)}, i32 {value.number}")
        self.scalars.hold(value, Held(item, 8 * vector.vector.lane.size, vector.vector.lane.lo < 0))

    def _copy(self, value: Value, type: VecType, a: Value) -> str:
        return self.get(a)

    def _lanewise(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        right = "ashr" if type.lane.lo < 0 else "lshr"
        name = right if value.code is op.SHR else value.code.name
        return self.w.value(f"{name} {self.typed(a)}, {self.get(b)}")

    def _add(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        total = self._lanewise(value, type, a, b)
        is_register = type.size in (16, 32, 64) and type.size <= self.register_bytes
        if is_register and op.MUL_LOW32 in (a.code, b.code):
            # LLVM would regroup a running sum of products into a tree, and spill its branches.
            return self.w.opaque(vector_type(type), total, "v")
        return total

    def _shr(self, value: Value, type: VecType, a: Value, count: Value) -> str:
        shifted = self._lanewise(value, type, a, count)
        signs = (
            type.lane.lo < 0 and count.code is op.CONST and 8 * type.lane.size - 1 in count.numbers
        )
        return self.opaque(type, shifted) if signs and self.register_bytes == 64 else shifted

    def _shl(self, value: Value, type: VecType, a: Value, count: Value) -> str:
        if count.code is op.CONST or self.register_bytes > 16:
            return self._lanewise(value, type, a, count)
        bits = 8 * type.lane.size
        return self.by_bits(
            type, a, count, lambda x, n: f"shl {vector_type(type)} {x}, splat (i{bits} {n})"
        )

    def _rotl(self, value: Value, type: VecType, a: Value, count: Value) -> str:
        name = vector_type(type)
        operands = [(name, self.get(each)) for each in (a, a, count)]
        if count.code is not op.CONST and self.register_bytes == 16:
            bits = 8 * type.lane.size

            def rotate(x: str, n: int) -> str:
                left = self.w.value(f"shl {name} {x}, splat (i{bits} {n})")
                right = self.w.value(f"lshr {name} {x}, splat (i{bits} {bits - n})")
                return f"or {name} {left}, {right}"

            return self.by_bits(type, a, count, rotate)
        if count.code is op.CONST and type.size == self.register_bytes == 32:
            if all(n % 8 == 0 for n in count.numbers) and any(count.numbers):
                return self._rotate_bytes(type, a, [n // 8 for n in count.numbers])
        rotated = self.w.call(name, f"llvm.fshl.{_suffix(type)}", *operands)
        if type.size not in (16, self.register_bytes) or self.register_bytes == 64:
            return rotated
        # Left alone, LLVM pushes a byte shuffle through the operation before it, which doubles it,
        # and sinks scalar work that was written between rotations to the end of the block.
        return self.w.assembly(name, "", "=v,0", (name, rotated), effect=True)

    def _rotate_bytes(self, type: VecType, a: Value, counts: list[int]) -> str:
        """One shuffle, with its order in memory. LLVM would spill data to give that a register."""
        name, size = vector_type(type), type.lane.size
        order = [at % 16 - at % size + (at - counts[at // size]) % size for at in range(type.size)]
        operands = (name, self.get(a)), (_type(type.size, 8), _literal(order, 8))
        return self.w.assembly(name, "vpshufb $2, $1, $0", "=x,x,m", *operands, effect=True)

    def by_bits(
        self, type: VecType, a: Value, count: Value, shift: Callable[[str, int], str]
    ) -> str:
        """A shift by each lane's own count. SSE2 has none, and LLVM would use floating point."""
        name, bits, result = vector_type(type), 8 * type.lane.size, self.get(a)
        for stage in range(bits.bit_length() - 1):
            top = self.w.value(f"shl {self.typed(count)}, splat (i{bits} {bits - 1 - stage})")
            mask = self.w.value(f"ashr {name} {top}, splat (i{bits} {bits - 1})")
            change = self.w.value(f"xor {name} {result}, {self.w.value(shift(result, 1 << stage))}")
            result = self.w.value(
                f"xor {name} {result}, {self.w.value(f'and {name} {change}, {mask}')}"
            )
        return result

    def _mul_high(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        bits = 8 * type.lane.size
        wide, extend = _type(type.length, 2 * bits), "sext" if type.lane.lo < 0 else "zext"
        # LLVM would leave a product that feeds another in wide lanes.
        parts = (
            self.opaque(type, self.get(v)) if v.code is op.MUL_HIGH else self.get(v) for v in (a, b)
        )
        x, y = (self.w.value(f"{extend} {vector_type(type)} {v} to {wide}") for v in parts)
        product = self.w.value(f"mul {wide} {x}, {y}")
        high = self.w.value(f"lshr {wide} {product}, splat (i{2 * bits} {bits})")
        return self.w.value(f"trunc {wide} {high} to {vector_type(type)}")

    def _mul_low32(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        # LLVM would narrow a product that feeds another, and then not know it for one of 32 bits.
        parts = (
            self.opaque(type, self.get(v)) if v.code is op.MUL_LOW32 else self.get(v)
            for v in (a, b)
        )
        x, y = (self.w.value(f"and {vector_type(type)} {v}, splat (i64 4294967295)") for v in parts)
        return self.w.value(f"mul {vector_type(type)} {x}, {y}")

    def _compare(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        test = "eq" if value.code is op.EQ else "slt" if type.lane.lo < 0 else "ult"
        flags = self.w.value(f"icmp {test} {self.typed(a)}, {self.get(b)}")
        mask = self.w.value(f"sext {_type(type.length, 1)} {flags} to {vector_type(type)}")
        return mask if value in self.scalars.steering else self.opaque(type, mask)

    def opaque(self, type: VecType, vector: str) -> str:
        """Hide that a vector is a mask, which AVX-512 would fold into a load or a store."""
        chunk = min(max(1 << (type.size - 1).bit_length(), 16), self.register_bytes)

        def hide(name: str, parts: list[tuple[str, str]]) -> str:
            return self.w.opaque(name, parts[0][1], "v")

        return self.by_chunks(type, [(type, vector)], chunk, (64, 64), hide, padding="undef")

    def _select(self, value: Value, type: VecType, condition: Value, a: Value, b: Value) -> str:
        if self.scalars.may_branch(value):
            flag = self.scalars.flag(condition)
            return self.w.value(f"select i1 {flag}, {self.typed(a)}, {self.typed(b)}")
        bits, name = 8 * type.lane.size, vector_type(type)
        ones = self.w.opaque("i64", self.w.value(f"sub i64 0, {self.scalars.get(condition, 64)}"))
        mask = self.broadcast(type, self.scalars.resize(ones, 64, bits, signed=False))
        change = self.w.value(f"xor {self.typed(a)}, {self.get(b)}")
        return self.w.value(f"xor {self.typed(b)}, {self.w.value(f'and {name} {change}, {mask}')}")

    def broadcast(self, type: VecType, item: str) -> str:
        bits = 8 * type.lane.size
        one = self.w.value(f"insertelement {_type(1, bits)} zeroinitializer, i{bits} {item}, i32 0")
        return self.pick(_type(1, bits), one, "zeroinitializer", [0] * type.length)

    def pick(self, name: str, a: str, b: str, indices: tuple[int, ...] | range | list[int]) -> str:
        order = f"{_type(len(indices), 32)} {_literal(indices, 32)}"
        return self.w.value(f"shufflevector {name} {a}, {name} {b}, {order}")

    def _splat(self, value: Value, type: VecType, item: Value) -> str:
        return self.broadcast(type, self.scalars.get(item, 8 * type.lane.size))

    def _pack(self, value: Value, type: VecType, *items: Value) -> str:
        result, bits = "zeroinitializer", 8 * type.lane.size
        for index, item in enumerate(items):
            lane = self.scalars.get(item, bits)
            result = self.w.value(
                f"insertelement {vector_type(type)} {result}, i{bits} {lane}, i32 {index}"
            )
        return result

    def _shuffle(self, value: Value, type: VecType, a: Value, b: Value) -> str:
        assert a.vector
        return self.pick(vector_type(a.vector), self.get(a), self.get(b), value.numbers)

    def _bitcast(self, value: Value, type: VecType, a: Value) -> str:
        return self.w.value(f"bitcast {self.typed(a)} to {vector_type(type)}")

    def _convert(self, value: Value, type: VecType, a: Value) -> str:
        assert a.vector
        old = a.vector.lane
        name, bits = vector_type(type), 8 * type.lane.size
        if old.size >= type.lane.size:
            how = "trunc" if old.size > type.lane.size else "bitcast"
            return self.w.value(f"{how} {self.typed(a)} to {name}")
        if self.register_bytes > 16 or value not in self.scalars.steering:
            return self.w.value(f"{'sext' if old.lo < 0 else 'zext'} {self.typed(a)} to {name}")
        # SSE2 widens by unpacking, and LLVM would unpack with whatever secret a register holds.
        wide = self.opaque(type, self.w.value(f"zext {self.typed(a)} to {name}"))
        flipped = self.w.value(f"xor {name} {wide}, splat (i{bits} {-old.lo})")
        return self.w.value(f"sub {name} {flipped}, splat (i{bits} {-old.lo})")

    def _instruction(self, value: Value, type: VecType, *operands: Value) -> str:
        intrinsic, immediates = value.attribute_as(Instruction)
        first = operands[0].vector or type
        form = best_form(intrinsic, first.size, 8 * first.lane.size, self.features)
        assert form, f"the target has no instruction for {intrinsic}"
        last = [immediate(intrinsic, immediates)] if immediates else []
        return self.by_chunks(
            type,
            [(each.vector or type, self.get(each)) for each in operands],
            form.size,
            form.lane_bits,
            lambda name, parts: self.w.call(name, f"llvm.x86.{form.name}", *parts, *last),
        )

    def by_chunks(
        self,
        type: VecType,
        operands: list[tuple[VecType, str]],
        chunk: int,
        lane_bits: tuple[int, ...],
        apply: Callable[[str, list[tuple[str, str]]], str],
        padding: str = "zeroinitializer",
    ) -> str:
        """Apply an operation on registers of `chunk` bytes to vectors of any one size."""
        size, cast = type.size, self.w.value
        names = [_type(8 * chunk // bits, bits) for bits in lane_bits]
        whole, piece = _type(size, 8), _type(chunk, 8)
        as_bytes = [cast(f"bitcast {vector_type(own)} {x} to {whole}") for own, x in operands]
        results = []
        for start in range(0, size, chunk):
            indices = [min(at, size) for at in range(start, start + chunk)]
            parts = [
                x if size == chunk else self.pick(whole, x, padding, indices) for x in as_bytes
            ]
            typed = [
                (n, cast(f"bitcast {piece} {x} to {n}"))
                for n, x in zip(names[1:], parts, strict=True)
            ]
            results.append(cast(f"bitcast {names[0]} {apply(names[0], typed)} to {piece}"))
        while len(results) > 1:
            pairs = zip(results[::2], [*results[1::2], "zeroinitializer"], strict=False)
            results = [self.pick(_type(chunk, 8), a, b, range(2 * chunk)) for a, b in pairs]
            chunk *= 2
        joined = (
            results[0]
            if chunk == size
            else self.pick(_type(chunk, 8), results[0], results[0], range(size))
        )
        return cast(f"bitcast {whole} {joined} to {vector_type(type)}")


_RULES: dict[Op, Callable[..., str]] = {
    op.COPY: Vectors._copy,
    op.ADD: Vectors._add,
    op.SUB: Vectors._lanewise,
    op.MUL: Vectors._lanewise,
    op.AND: Vectors._lanewise,
    op.OR: Vectors._lanewise,
    op.XOR: Vectors._lanewise,
    op.SHL: Vectors._shl,
    op.SHR: Vectors._shr,
    op.ROTL: Vectors._rotl,
    op.MUL_HIGH: Vectors._mul_high,
    op.MUL_LOW32: Vectors._mul_low32,
    op.LT: Vectors._compare,
    op.EQ: Vectors._compare,
    op.SELECT: Vectors._select,
    op.SPLAT: Vectors._splat,
    op.PACK: Vectors._pack,
    op.SHUFFLE: Vectors._shuffle,
    op.BITCAST: Vectors._bitcast,
    op.CONVERT: Vectors._convert,
    op.INSTRUCTION: Vectors._instruction,
}
