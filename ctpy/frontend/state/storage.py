"""Moves the items of sequences into buffers. Needs only a builder, so that merges can use it."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import cast

from ctpy.frontend.state.numbers import BYTE, INT, Kind, Vector, is_number, kind_of, raw
from ctpy.frontend.state.sequence import Contents, Item, Region
from ctpy.frontend.state.values import Box
from ctpy.ir import op
from ctpy.ir.buffers import Access, Buffer, Storage, Transfer
from ctpy.ir.builder import Builder, Operand, operand
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value, constant
from ctpy.language.types import IntType, VecType, bytes_for
from ctpy.language.vec import Vec

_WORTH_A_TABLE = 12  # constants in a row that are copied from a table, not stored one by one


def unit(item: Item) -> int:
    """How far apart items lie, in the buffer's own measure."""
    return 1 if isinstance(item, Kind) else item.size or 0


def access(buffer: Buffer, item: Item) -> Access:
    if isinstance(item, Kind):
        return Access(buffer)
    return Access(buffer, unit(item), isinstance(item, IntType) and item.lo < 0)


def length_of(contents: Contents) -> Value:
    return contents.length if isinstance(contents, Region) else constant(len(contents))


def common_item(kind: type, parts: Iterable[Contents]) -> Item | None:
    """What a buffer that holds all of `parts` is made of, if one can."""
    if kind is not list:
        return BYTE
    items: set[Item | None] = set()
    for part in parts:
        if isinstance(part, Region):
            items.add(part.item)
        else:
            items.update(
                kind_of(x) if is_number(x) else x.type if isinstance(x, Vec | Vector) else None
                for x in part
            )
    if all(isinstance(item, Kind) for item in items):
        return functools.reduce(Kind.join, cast(set[Kind], items)) if items else INT
    only = items.pop()
    return only if isinstance(only, VecType) and not items else None


def allocate(b: Builder, item: Item, length: Operand) -> Region:
    """A new local, whose items are not yet set."""
    buffer = Buffer("", Storage.LOCAL, b.position, elastic=isinstance(item, Kind))
    b.emit(op.ALLOCATE, b.mul(length, unit(item)), attribute=buffer)
    return Region(buffer, operand(length), item, Box(operand(length)))


def zeroed(b: Builder, item: Item, length: Operand) -> Region:
    region = allocate(b, item, length)
    b.emit(op.FILL, 0, b.mul(length, unit(item)), attribute=Access(region.buffer))
    return region


def constant_buffer(data: bytes) -> Buffer:
    buffer = Buffer("table", Storage.CONSTANT, size=len(data), data=data)
    buffer.serial = 0
    return buffer


def table(values: list[int]) -> tuple[Buffer, IntType]:
    """Constants in read-only memory, as narrow as they allow."""
    item = IntType(min(values), max(values))
    size = bytes_for(item.lo, item.hi)
    data = b"".join(x.to_bytes(size, "little", signed=item.lo < 0) for x in values)
    return constant_buffer(data), item


def write(b: Builder, target: Region, at: Operand, contents: Contents) -> None:
    """Put `contents` at item `at` of `target`."""
    size = unit(target.item)
    start, total = b.mul(at, size), b.mul(length_of(contents), size)
    where = access(target.buffer, target.item)
    if isinstance(contents, Region):
        b.emit(
            op.MOVE,
            start,
            0,
            total,
            attribute=Transfer(target.buffer, contents.buffer, entire=contents.is_entire),
        )
    elif len(contents) < _WORTH_A_TABLE or not all(isinstance(x, int) for x in contents):
        for index, item in enumerate(contents):
            b.store(where, b.add(start, index * size), raw(item))
    elif not any(contents):
        b.emit(op.FILL, start, total, attribute=Access(target.buffer))
    elif target.item == BYTE:
        source = constant_buffer(bytes(cast(tuple[int, ...], contents)))
        b.emit(op.MOVE, start, 0, total, attribute=Transfer(target.buffer, source))
    else:
        source, item = table([int(x) for x in cast(tuple[int, ...], contents)])

        def copy(i: Value) -> None:
            value = b.load(access(source, item), b.mul(i, item.size))
            value.fact = value.declared = between(item.lo, item.hi)
            b.store(where, b.add(start, b.mul(i, size)), value)

        b.repeat(len(contents), copy)


def spill(b: Builder, item: Item, contents: Contents) -> Region:
    """A copy of `contents` in a new local."""
    region = allocate(b, item, length_of(contents))
    write(b, region, 0, contents)
    return region


def set_aside(b: Builder, region: Region) -> Region:
    """As `spill`, for a region that may not have been filled."""
    if region.filled.constant:
        return spill(b, region.item, region)
    copy = allocate(b, region.item, 0)
    replace(b, copy, region)
    return Region(copy.buffer, region.length, region.item, filled=region.filled)


def replace(b: Builder, target: Region, contents: Contents) -> None:
    """Make `contents` the whole of a local that may grow."""

    def copy() -> None:
        size = b.mul(length_of(contents), unit(target.item))
        b.emit(op.RESERVE, size, attribute=target.buffer)
        write(b, target, 0, contents)

    b.when(contents.filled if isinstance(contents, Region) else constant(1), copy)
