"""Make it impossible for any store, even a mispredicted one, to reach a value that steers.

Locals that steer get a part of the frame to themselves, and a caller's data that does is copied
there on entry. What is too large for that, or of run-time length, is read by a `public_load`, and
starts as zeros unless it is the caller's. Every store, and every other load that steers, has its
offset masked or clamped, so that it stays in its own part on any path.

Without `spectre` the parts are the same, but no offset is changed and every load is a plain one.
"""

from __future__ import annotations

import dataclasses

from ctpy.abi.entry import GUARD, Slot
from ctpy.analysis.steering import find_steering
from ctpy.build import Note
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, integer_fact, rewrite
from ctpy.ir.facts import ANYTHING, Fact, between, exactly
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import (
    Block,
    Function,
    Value,
    constant,
    operations,
    written,
)
from ctpy.ir.op import Phase
from ctpy.ir.transfer import transfer
from ctpy.language.fixed import u64
from ctpy.language.types import VecType
from ctpy.passes.driver import Unit, step

_OFFSET = between(0, 1 << 62)
_LARGEST_COPY = 1 << 14  # bytes
_LARGEST_DISPLACEMENT = 2048  # with any access's size, less than the guard


@step(leaves=Phase.HARDENED)
def harden(unit: Unit) -> None:
    function = unit.function
    steering, buffers = find_steering(function)
    for buffer in buffers:
        buffer.steers = buffer.kind is Storage.LOCAL
    if function.details:
        function.details.steers = True
    on_entry: set[Value] = set()  # the loads that run before any store
    for buffer in function.buffers:
        if buffer not in buffers or buffer.slot is None:
            continue
        slot = function.slots[buffer.slot]
        if buffer.kind is not Storage.PARAMETER:
            function.slots[buffer.slot] = dataclasses.replace(slot, zeroed=True)
        elif _is_copied(buffer, slot):
            on_entry |= _shadow(function, buffer, steering)

    has_calls = any(each.code is op.ENTER for each in operations(function.body))

    def protect(b: Builder, each: Value) -> Value:
        if has_calls and each.arguments and each.arguments[0].code is op.CONST:
            b = Builder(b.block, b.position)  # or it might reuse a clamp from before a call
        if each.code is op.DISCLOSE and each not in steering:
            return each.arguments[0]
        if each.code is op.DISCLOSE or (each.code is op.RELEASE and each.vector):
            return _release(b, each.arguments[0], each.attribute_as(Note))
        if each.code not in (op.LOAD, op.STORE) or (each.code is op.LOAD and each not in steering):
            return each
        buffer, size, _ = each.access
        if each.code is op.LOAD and not buffer.steers and buffer.kind is not Storage.CONSTANT:
            return _public_load(b, each) if unit.spectre and each not in on_entry else each
        offset = each.arguments[0]
        if unit.spectre and _may_stray(buffer, offset, size):
            offset = _confined(b, buffer, offset, size)
        elif not unit.spectre and _may_mislead(buffer, offset):
            offset = b.pure(op.INDEX, offset, fact=_OFFSET)
        each.arguments = (offset, *each.arguments[1:])
        return each

    rewrite(function.body, protect, Builder([]))


def _is_copied(parameter: Buffer, slot: Slot) -> bool:
    """A struct's field always is, since a public load answers for all of its slot."""
    size = parameter.size
    return size is not None and (size <= _LARGEST_COPY or size != slot.size)


def _may_stray(buffer: Buffer, offset: Value, size: int) -> bool:
    if offset.constant is not None:  # the verifier does not know how long a free length is
        return buffer.size is None and offset.constant + size > GUARD
    return True


def _may_mislead(buffer: Buffer, offset: Value) -> bool:
    """The verifier places an unmasked access by its constant part, which may point elsewhere."""
    if offset.constant is not None or split_constant(offset)[0].code is op.WITHIN:
        return False
    if buffer.kind is Storage.LOCAL:
        return not _constant_part(offset, 8).within(0, buffer.size or 0)
    return buffer.kind is Storage.CONSTANT  # these have no margin, and LLVM moves constants about


def _constant_part(value: Value, depth: int) -> Fact:
    if value.code is op.CONST:
        return value.fact
    if not depth or value.code not in (op.ADD, op.SUB, op.MUL, op.SHL, op.COPY, op.SELECT):
        return exactly(0)
    parts = [_constant_part(each, depth - 1) for each in value.arguments]
    if value.code is op.SELECT:
        return parts[1].join(parts[2])
    return transfer(value.code, None, parts) or ANYTHING


def _shadow(function: Function, buffer: Buffer, steering: set[Value]) -> set[Value]:
    """Copy a caller's public data into the frame first, and back last if it is written."""
    shadow = Buffer(buffer.name, Storage.LOCAL, buffer.position, buffer.size, steers=True)
    changes = any(buffer in written(each) for each in operations(function.body))
    for each in operations(function.body):
        if each.code in (op.LOAD, op.STORE) and each.buffer is buffer:
            if changes or each in steering:
                each.attribute = each.access._replace(buffer=shadow)
        elif each.code is op.ADDRESS and each.attribute is buffer and changes:
            each.attribute = shadow
    function.body[:0] = copy_in = _copy(shadow, buffer)
    if changes:
        function.body[-1:-1] = _copy(buffer, shadow)
    return set(operations(copy_in))


def _copy(target: Buffer, source: Buffer) -> Block:
    b, at, size = Builder([], source.position), 0, source.size or 0
    for width in (16, 8, 4, 2, 1):
        while size - at >= width:
            value = b.load(Access(source, width), at, VecType(u64.type, 2) if width > 8 else None)
            b.store(Access(target, width), at, value)
            at += width
    return b.block


def _words(type: VecType) -> VecType:
    """Only a general register can be marked as public, so a vector goes through those."""
    return VecType(u64.type, type.size // 8) if type.size % 8 == 0 else type


def _packed(b: Builder, words: list[Value], type: VecType) -> Value:
    return b.pure(op.BITCAST, b.pure(op.PACK, *words, vector=_words(type)), vector=type)


def _release(b: Builder, value: Value, listed: Note) -> Value:
    if not value.vector:
        return b.release(value, listed)
    type = _words(value.vector)
    words, fact = b.pure(op.BITCAST, value, vector=type), between(type.lane.lo, type.lane.hi)
    lanes = (b.pure(op.LANE, words, attribute=i, fact=fact) for i in range(type.length))
    return _packed(b, [b.release(lane, listed) for lane in lanes], value.vector)


def _public_load(b: Builder, load: Value) -> Value:
    (buffer, size, signed), (offset,) = load.access, load.arguments

    def word(at: int, length: int) -> Value:
        access, fact = Access(buffer, length), integer_fact(length, False)
        return b.emit(op.PUBLIC_LOAD, b.add(offset, at), attribute=access, fact=fact)

    if load.vector:
        length = _words(load.vector).lane.size
        return _packed(b, [word(at, length) for at in range(0, size, length)], load.vector)
    total, at = constant(0), 0
    for length in (8, 4, 2, 1):
        while size - at >= length:
            total = b.apply(op.OR, total, b.apply(op.SHL, word(at, length), 8 * at))
            at += length
    return b.apply(op.SIGNED, total, attribute=8 * size) if signed else total


def _confined(b: Builder, buffer: Buffer, offset: Value, size: int) -> Value:
    """An offset that is the same when it is in bounds, and is never far out of them."""
    while offset.code is op.COPY and offset.arguments[0].code in (op.ADD, op.COPY):
        offset = offset.arguments[0]
    base, displacement = split_constant(offset)
    if offset.constant is not None:  # so that neighbours share a clamp
        displacement = offset.constant % (_LARGEST_DISPLACEMENT // 2)
        base = constant(offset.constant - displacement)
    if base.code is op.WITHIN:
        return offset
    if base.fact.lo < 0 or not 0 <= displacement <= _LARGEST_DISPLACEMENT - size:
        base, displacement = offset, 0
    if buffer.kind not in (Storage.LOCAL, Storage.CONSTANT):
        if buffer.size is None or buffer.size > _LARGEST_DISPLACEMENT // 2:
            return b.pure(
                op.ADD,
                b.pure(op.CLAMP, base, attribute=buffer, fact=_OFFSET),
                displacement,
                fact=_OFFSET,
            )
    bits = max(min(base.fact.hi, (buffer.size or 0) - size), 0).bit_length()
    buffer.reach = max(buffer.reach, (1 << bits) + displacement + size)
    masked = b.pure(op.MASK, base, attribute=bits, fact=_OFFSET)
    return b.pure(op.ADD, masked, constant(displacement), fact=_OFFSET)
