"""The operations of `ctpy.language.operations`, whose definitions there say what each means."""

from __future__ import annotations

import array
from collections.abc import Callable

from ctpy.abi.targets import Target
from ctpy.frontend.model import arithmetic, iteration, operators
from ctpy.frontend.model.codes import Binary, Unary
from ctpy.frontend.model.iteration import Unrolled
from ctpy.frontend.model.rules import rule
from ctpy.frontend.objects import (
    byte_conversions,
    in_memory,
    sequences,
    struct_instances,
    text,
    vector_operators,
)
from ctpy.frontend.objects.dicts import Dict
from ctpy.frontend.objects.grids import Grid, Row
from ctpy.frontend.objects.in_memory import Place
from ctpy.frontend.objects.instances import Instance
from ctpy.frontend.objects.pieces import Pieces
from ctpy.frontend.objects.struct_instances import Struct
from ctpy.frontend.state import aliases, loops, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.numbers import (
    BYTE,
    Number,
    Vector,
    boolean,
    is_number,
    is_vector,
    kind_for,
    kind_of,
    number,
    raw,
    vector,
)
from ctpy.frontend.state.raising import check, evaluate, fail, mistyped
from ctpy.frontend.state.sequence import Sequence, View
from ctpy.frontend.state.values import Choice, Object, class_of, describe, payload, resolved
from ctpy.ir import op
from ctpy.ir.buffers import Access
from ctpy.ir.nodes import Value, constant, note
from ctpy.ir.op import Op
from ctpy.language import operations
from ctpy.language.annotations import array_of, type_of
from ctpy.language.arrays import holds_zero
from ctpy.language.fixed import Fixed, u8, u64
from ctpy.language.types import IntType, VecType
from ctpy.language.vec import Vec
from ctpy.runtime.names import is_primitive

_RANDOM_BLOCK = 256  # the kernel fills a request of this size whole


def _declassify(t: Tracer, x: Object, /) -> Object:
    listed = note("declassify", t.position, "made public")
    x = resolved(t, x)
    if isinstance(x, Number):
        return Number(t.release(arithmetic.scalar(t, x), listed), kind_of(x))
    if isinstance(x, Vector):
        return Vector(t.release(x.value, listed))
    if isinstance(x, Choice):
        conditions = [_declassify(t, boolean(holds)) for holds, _ in x.options]
        options = (option for _, option in x.options)
        public = Choice(tuple(zip(map(raw, conditions), options, strict=True)))
        return t.each(public, lambda option: _declassify(t, option))
    if isinstance(x, tuple):
        return tuple(_declassify(t, each) for each in x)
    if type(x) is Instance and not x.changeable:
        return Instance(x.python, _declassify(t, x.payload()))
    if isinstance(x, Sequence) and x.kind is str:
        return text.as_text(t, _declassify(t, text.codes(t, x)))
    if isinstance(x, Grid | Row | Pieces | Dict | Instance) and not getattr(x, "readonly", ""):
        t.refuse(f"a {describe(x)} cannot be declassified", "Declassify its parts.")
    if not isinstance(x, Sequence | View | Struct):
        return x
    # Python gives the same object back, but only the copy is public.
    copy: struct_instances.StructPart
    if isinstance(x, Struct):
        copy = struct_instances.copy(
            t, struct_instances.allocate(t, x.type, declassified=True), x, release=listed
        )
    elif isinstance(x, View):
        held = in_memory.duplicate(t, in_memory.place(t, x), release=listed)
        copy = View(Sequence(bytearray, held), constant(0), x.length, x.item, x.kind)
    elif (items := in_memory.in_registers(t, x)) is not None and x.kind is list:
        copy = Sequence(list, _declassify(t, items))
    else:
        where = in_memory.byte_place(t, x, "") if in_memory.is_bytes(x) else in_memory.place(t, x)
        copy = Sequence(x.kind, in_memory.duplicate(t, where, release=listed))
    pairs = zip(
        *(struct_instances.leaves(y) if isinstance(y, Struct) else [y] for y in (x, copy)),
        strict=True,
    )
    for pair in pairs:
        old, new = (each.base if isinstance(each, View) else each for each in pair)
        if old.kind is not bytes:
            aliases.link(new, aliases.around(old))
        new.charset = old.charset
    return copy


def _count(t: Tracer, length: Object, size: int) -> Value:
    count = t.settled(arithmetic.scalar(t, length, "the length"))
    check(t, t.le(0, count), ValueError, "the length is negative", "the length may be negative")
    return sequences.checked_length(t, count, size)


def _random_bytes(t: Tracer, length: Object, /) -> Sequence:
    count = _count(t, number(arithmetic.size(t, length, "the length")), 1)
    result = storage.allocate(t, BYTE, count)

    def draw(index: Value, size: Value) -> None:
        block = storage.allocate(t, BYTE, min(size.fact.hi, _RANDOM_BLOCK))
        t.emit(op.RANDOM, attribute=block.buffer)
        part = in_memory.whole(result).part(t, t.mul(index, _RANDOM_BLOCK), size)
        in_memory.move(t, part, in_memory.whole(block).part(t, 0, size))

    blocks = t.apply(op.DIV, t.add(count, _RANDOM_BLOCK - 1), _RANDOM_BLOCK)
    loops.counted(
        t,
        blocks,
        lambda i: draw(i, t.apply(op.MIN, t.sub(count, t.mul(i, _RANDOM_BLOCK)), _RANDOM_BLOCK)),
    )
    return Sequence(bytearray, result)


def _zeros(t: Tracer, item: Object, length: Object, /) -> View:
    described = evaluate(t, lambda: array_of(item, None))
    if not holds_zero(described):
        fail(t, ValueError, "ct.zeros needs a type that holds 0")
    count = _count(t, length, described.item.size or 0)
    return in_memory.array_over(storage.zeroed(t, described.item, count), described.item)


def _select(t: Tracer, condition: Object, a: Object, b: Object, /) -> Object:
    if not is_vector(condition):
        return arithmetic.choose(t, operators.truth(t, condition), a, b)
    taken = vector_operators.binary(t, Binary.AND, condition, a)
    kept = vector_operators.binary(t, Binary.AND, operators.unary(t, Unary.INVERT, condition), b)
    return vector_operators.binary(t, Binary.OR, taken, kept)


def fixed_class(t: Tracer, x: Object, who: str) -> type[Fixed]:
    python = kind_of(x).only if is_number(x) else None
    if python is None or not issubclass(python, Fixed):
        mistyped(t, f"{who} works on a fixed type or a Vec, not {describe(x)}; write u32(x), say")
    return python


def _rotate(sign: int) -> Callable[..., Object]:
    def rule(t: Tracer, x: Object, count: Object, /) -> Object:
        if is_vector(x):
            bits = 8 * x.type.lane.size
            count = operators.binary(t, Binary.MUL, count, sign) if sign < 0 else count
            amounts = vector_operators.operand(
                t, operators.binary(t, Binary.AND, count, bits - 1), x.type
            )
            return vector(t.apply(op.ROTL, raw(x), amounts, attribute=bits))
        python = fixed_class(t, x, "a rotation")
        places = t.apply(op.AND, t.mul(arithmetic.scalar(t, count), sign), python.bits - 1)
        if places.constant == 0:
            return x
        if python.bits <= 64:
            rotated = t.apply(op.ROTL, raw(x), places, attribute=python.bits)
        else:
            word = t.low(raw(x), python.bits)
            rotated = t.apply(
                op.OR,
                t.apply(op.SHL, word, places),
                t.apply(op.SHR, word, t.sub(python.bits, places)),
            )
        return arithmetic.convert(t, number(rotated), python)

    return rule


def _word(t: Tracer, described: object, who: str) -> IntType | VecType:
    if isinstance(described, VecType) or (
        isinstance(described, IntType) and issubclass(described.python, Fixed)
    ):
        return described
    mistyped(t, f"{who} works on a fixed type or a Vec")


def _window(t: Tracer, buffer: Object, index: Object, size: int) -> Place:
    buffer = payload(buffer)
    if isinstance(buffer, View) and buffer.kind == "array":
        _word(t, buffer.item, "an Array buffer")
    elif class_of(buffer) is array.array:
        t.refuse("this does not compile for an array.array", "Use its tobytes().")
    elif not in_memory.is_bytes(buffer):
        mistyped(t, f"the buffer must be bytes-like or an Array, not {describe(buffer)}")
    where, start = in_memory.place(t, buffer), arithmetic.scalar(t, index, "the index")
    count = -(-size // storage.unit(where.item))
    inside = t.all(t.le(0, start), t.le(t.add(start, count), where.length))
    check(
        t,
        inside,
        IndexError,
        "the access is outside the buffer",
        "the access may be outside the buffer",
    )
    return where.part(t, start, count)


def _swap_lanes(t: Tracer, value: Value) -> Value:
    type = value.vector
    assert type
    size, as_bytes = type.lane.size, VecType(u8.type, type.size)
    order = tuple(i ^ size - 1 for i in range(type.size))
    bytewise = t.pure(op.BITCAST, value, vector=as_bytes)
    return t.pure(
        op.BITCAST,
        t.pure(op.SHUFFLE, bytewise, bytewise, attribute=order, vector=as_bytes),
        vector=type,
    )


def _load(
    t: Tracer, kind: Object, buffer: Object, index: Object = 0, byteorder: Object = "little"
) -> Object:
    type, big = _word(t, type_of(kind), "ct.load"), byte_conversions.is_big(t, byteorder)
    where = _window(t, buffer, index, type.size)
    if isinstance(type, IntType):
        return number(
            byte_conversions.load(t, where, 0, type.size, big, type.lo < 0), kind_for(type.python)
        )
    value = t.read(Access(where.buffer, type.size), where.start, None, type)
    return vector(_swap_lanes(t, value) if big else value)


def _store(
    t: Tracer, buffer: Object, index: Object, value: Object, byteorder: Object = "little"
) -> None:
    type = value.type if is_vector(value) else fixed_class(t, value, "ct.store").type
    big = byte_conversions.is_big(t, byteorder)
    if not isinstance(buffer := payload(buffer), Sequence | View):
        mistyped(t, f"ct.store cannot write to {describe(buffer)}")
    in_memory.about_to_write(t, buffer)
    where = _window(t, buffer, index, type.size)
    if isinstance(type, IntType):
        byte_conversions.store(t, where, 0, type.size, big, raw(value))
    else:
        t.write(
            Access(where.buffer, type.size),
            where.start,
            _swap_lanes(t, raw(value)) if big else raw(value),
        )


def _shuffle(t: Tracer, a: Object, b: Object, indices: Object = None, /) -> Object:
    if not is_vector(a) or (indices is not None and not is_vector(b)):
        mistyped(t, "ct.shuffle works on a Vec")
    second = raw(a) if indices is None else vector_operators.operand(t, b, a.type)
    chosen = iteration.items(t, b if indices is None else indices)
    picks = tuple([arithmetic.known(t, pick, "an index of ct.shuffle") for pick in chosen])
    lanes = a.type.length * (1 if indices is None else 2)
    if not picks or min(picks) < 0 or max(picks) >= lanes:
        fail(t, IndexError, f"ct.shuffle needs at least one index, each in 0..{lanes - 1}")
    if isinstance(a, Vec) and second.code is op.CONST:
        return operations.shuffle(a, vector(second), picks)
    type = VecType(a.type.lane, len(picks))
    return Vector(t.pure(op.SHUFFLE, raw(a), second, attribute=picks, vector=type))


def _bitcast(t: Tracer, kind: Object, x: Object, /) -> Object:
    type = type_of(kind)
    if not isinstance(type, VecType) or not is_vector(x) or type.size != x.type.size:
        mistyped(t, "ct.bitcast takes a Vec type and a Vec of the same size")
    if isinstance(x, Vec):
        return operations.bitcast(kind, x)
    return x if x.type == type else Vector(t.pure(op.BITCAST, x.value, vector=type))


def _with_carry(t: Tracer, code: Op, a: Object, b: Object, carry: Object) -> tuple[Object, Object]:
    python = fixed_class(t, a, "a carry")
    if python.signed or fixed_class(t, b, "a carry") is not python:
        mistyped(t, "carries need two values of one unsigned fixed type")
    bit = arithmetic.scalar(t, carry)
    problem = "the carry may not be 0 or 1"
    check(t, t.in_range(bit, 0, 1), ValueError, "a carry or borrow must be 0 or 1", problem)
    total = t.apply(code, raw(a), raw(b), t.low(bit, 1))
    out = t.low(t.apply(op.SHR, total, python.bits), 1)
    return number(t.low(total, python.bits), kind_for(python)), number(out)


def _mul_wide(t: Tracer, a: Object, b: Object, /) -> tuple[Object, Object]:
    if is_vector(a) and is_vector(b):
        right = vector_operators.operand(t, b, a.type)
        return vector(t.apply(op.MUL, raw(a), right)), vector(t.apply(op.MUL_HIGH, raw(a), right))
    python = fixed_class(t, a, "ct.mul_wide")
    if fixed_class(t, b, "ct.mul_wide") is not python:
        mistyped(t, "ct.mul_wide needs two values of one fixed type or one Vec type")
    product = t.mul(raw(a), raw(b))
    low, high = number(product), number(t.apply(op.SHR, product, python.bits))
    return arithmetic.convert(t, low, python), arithmetic.convert(t, high, python)


def _mul_low32(t: Tracer, a: Object, b: Object, /) -> Object:
    if not is_vector(a) or a.type.lane != u64.type or not is_vector(b):
        mistyped(t, "ct.mul_low32 needs two values of one type Vec[u64, n]")
    return vector(t.apply(op.MUL_LOW32, raw(a), vector_operators.operand(t, b, a.type)))


def has(t: Tracer, feature: Object, /) -> bool:
    if not isinstance(feature, str):
        t.refuse("the name of a feature must be known when compiling")
    evaluate(t, lambda: operations.has(feature))
    t.function.features.add(feature)
    return feature in _target_as_asked(t).features


def _target_as_asked(t: Tracer) -> Target:
    """A user's answer may depend on the target, but a primitive's never does."""
    is_plain = t.target.for_lanes and is_primitive(t.frame.origin.__module__)
    return Target("baseline") if is_plain else t.target


rule(operations.declassify, direct=True, splits=0)(_declassify)
rule(operations.unroll, direct=True, splits=0)(lambda t, iterable, /: Unrolled(iterable))
_RULES: dict[object, Callable[..., Object]] = {
    operations.random_bytes: _random_bytes,
    operations.zeros: _zeros,
    operations.select: _select,
    operations.rotl: _rotate(1),
    operations.rotr: _rotate(-1),
    operations.load: _load,
    operations.store: _store,
    operations.shuffle: _shuffle,
    operations.bitcast: _bitcast,
    operations.add_carry: lambda t, a, b, carry=0: _with_carry(t, op.ADDC, a, b, carry),
    operations.sub_borrow: lambda t, a, b, borrow=0: _with_carry(t, op.SUBB, a, b, borrow),
    operations.mul_wide: _mul_wide,
    operations.mul_low32: _mul_low32,
    operations.vector_bytes: lambda t: _target_as_asked(t).vector_bytes,
    operations.has: has,
}
for _function, _run in _RULES.items():
    rule(_function, direct=True)(_run)
