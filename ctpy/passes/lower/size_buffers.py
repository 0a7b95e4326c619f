"""Fix the width of each list's items, and the size of every buffer.

Afterwards all offsets count bytes. A local whose bound is a modest constant lives in the frame;
any other, and each result of free length, gets a slot whose capacity the wrapper computes from the
public arguments before the body starts.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from typing import Any

from ctpy.abi.entry import MAX_BYTES, Size, Slot
from ctpy.analysis.upper_bounds import Formula, Term, UpperBounds, combine
from ctpy.analysis.widths import unbounded
from ctpy.errors import UnsupportedError
from ctpy.ir import op
from ctpy.ir.attributes import Word
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import Function, Value, operations
from ctpy.ir.op import Phase
from ctpy.language.types import bytes_for
from ctpy.limits import enforce
from ctpy.passes.driver import Analysis, Unit, step

_IN_FRAME = 1 << 16  # bytes


@step(needs=Analysis.ALL, leaves=Phase.SIZED)
def size_buffers(unit: Unit) -> None:
    function = unit.function

    def is_known(value: Value) -> bool:
        if value.code is not op.INPUT or value.secret:
            return False
        return value.fact.hi < 1 << 63 or function.slots[value.attribute_as(Word).slot].scalar

    bounds = UpperBounds(function).knowing(is_known)
    asked: dict[Buffer, list[Value]] = defaultdict(list)
    for each in operations(function.body):
        if (
            each.code is op.STORE
            and each.buffer.elastic
            and not each.facts_of_operands()[1].bounded
        ):
            each.arguments[1].name = each.arguments[1].name or each.buffer.name
            raise unbounded(function, [each.arguments[1]])
        if each.code in (op.ALLOCATE, op.RESERVE, op.USED):
            asked[each.buffer].append(each)
    for buffer, requests in asked.items():
        if buffer.kind is Storage.LOCAL or buffer.size is None:
            _size(function, buffer, requests, bounds)
    for buffer in function.buffers:
        if buffer.elastic and buffer.kind is Storage.RESULT:
            _widen_result(function, buffer)
        if buffer.size is None and buffer.kind is Storage.RESULT and buffer not in asked:
            _set_capacity(function, buffer, 0)  # no call gets as far as returning it
    rewrite(function.body, _in_bytes, Builder([]))


def _item_size(buffer: Buffer) -> int:
    if not buffer.elastic:
        return 1
    assert buffer.contents
    return bytes_for(buffer.contents.lo, buffer.contents.hi)


def _size(function: Function, buffer: Buffer, requests: list[Value], bounds: UpperBounds) -> None:
    unit = _item_size(buffer)
    most = unit * max(each.facts_of_operands()[0].hi for each in requests)
    if buffer.kind is Storage.LOCAL and most <= _IN_FRAME:
        buffer.size = max(most, 0)
        return
    formula: Formula | None = 0
    for each in requests:
        bound = bounds.upper(each.arguments[0])
        hi = each.facts_of_operands()[0].hi
        formula = combine(
            op.MAX, formula, combine(op.MIN, bound, hi) if hi < MAX_BYTES >> 7 else bound
        )
        if formula is None:
            raise UnsupportedError(
                "this length has no bound that can be computed from the public arguments",
                each.position,
                "Allocate the most that can be needed first, as in bytearray(len(data) + 16).",
            )
    formula = combine(op.MUL, formula, unit)
    assert formula is not None
    capacity = _over_slots(formula)
    if buffer.kind is Storage.LOCAL:
        if isinstance(capacity, int) and capacity <= _IN_FRAME:
            buffer.size = capacity
            return
        if isinstance(capacity, int) and all(e.arguments[0].code is op.CONST for e in requests):
            enforce("frame size", capacity, buffer.position, "Take the memory as an argument.")
        buffer.kind, buffer.slot = Storage.SCRATCH, len(function.slots)
        function.slots.append(Slot(buffer.name or "local", "scratch", False, 1, written=True))
        function.buffers.append(buffer)
    _set_capacity(function, buffer, capacity)


def _set_capacity(function: Function, buffer: Buffer, capacity: Size) -> None:
    assert buffer.slot is not None
    function.slots[buffer.slot] = dataclasses.replace(
        function.slots[buffer.slot], capacity=capacity
    )


def _over_slots(formula: Formula) -> Size:
    if isinstance(formula, Term):
        return (formula.code.name, _over_slots(formula.left), _over_slots(formula.right))
    if isinstance(formula, Value):
        return ("slot", formula.attribute_as(Word).slot)
    return min(max(formula, -1 << 62), 1 << 62)


def _widen_result(function: Function, buffer: Buffer) -> None:
    assert buffer.slot is not None and buffer.contents
    unit, signed = _item_size(buffer), buffer.contents.lo < 0
    buffer.size = None if buffer.size is None else buffer.size * unit
    slot = function.slots[buffer.slot]
    function.slots[buffer.slot] = dataclasses.replace(slot, item=unit, size=buffer.size)

    def filled(layout: Any) -> Any:
        if layout[0] in ("tuple", "list", "choice"):
            return tuple(filled(part) if isinstance(part, tuple) else part for part in layout)
        if layout[-1] is None and layout[1] == buffer.slot:
            return (*layout[:-1], signed if layout[0] == "int" else ("int", unit, signed))
        return layout

    function.layout = filled(function.layout)


def _in_bytes(b: Builder, each: Value) -> Value:
    if not each.code.measures:
        return each
    buffer = each.buffer
    if buffer.elastic and buffer.contents:
        unit, count = _item_size(buffer), each.code.measures
        scaled = [b.mul(x, unit) for x in b.narrowed_operands(each)[:count]]
        each.arguments, each.operand_facts = (*scaled, *each.arguments[count:]), None
        if each.code in (op.LOAD, op.STORE):
            each.attribute = Access(buffer, unit, buffer.contents.lo < 0)
    return each
