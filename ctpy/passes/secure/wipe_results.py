"""Leave nothing in a result's buffer beyond what is returned.

A local that `elide_copies` has built in a result of free length may have been longer than the
answer, or may not be the answer at all: a plaintext whose tag was wrong, say. Afterwards a call
that returns ends by zeroing what lies past the length used. One that raises zeroes all of it.
"""

from __future__ import annotations

from ctpy.abi.entry import MAX_BYTES
from ctpy.ir import op
from ctpy.ir.attributes import Bounds
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.facts import between
from ctpy.ir.linear import difference
from ctpy.ir.nodes import Function, Scope, Value, operations
from ctpy.passes.driver import Unit, step

_LENGTH = between(0, MAX_BYTES)


@step()
def wipe_results(unit: Unit) -> None:
    function = unit.function
    (body,) = function.body
    assert isinstance(body, Scope)
    for buffer in function.buffers:
        if buffer.kind is Storage.RESULT and buffer.size is None and _may_hold_more(body, buffer):
            _wipe(function, body, buffer)


def _is_request(each: Value, buffer: Buffer) -> bool:
    return each.code in (op.ALLOCATE, op.RESERVE) and each.buffer is buffer


def _may_hold_more(body: Scope, buffer: Buffer) -> bool:
    """False if every return sets a length that is plainly the most that was ever asked for."""
    requests = [each.arguments[0] for each in operations(body.body) if _is_request(each, buffer)]
    for each in body.body:
        if isinstance(each, Value) and each.code is op.USED and each.buffer is buffer:
            spare = (difference(each.arguments[0], request) for request in requests)
            return any(more.terms or more.offset < 0 for more in spare)
    return bool(requests)


def _wipe(function: Function, body: Scope, buffer: Buffer) -> None:
    b = Builder([], function.position)
    used, longest = b.phi(_LENGTH), b.phi(_LENGTH)

    def track(b: Builder, each: Value) -> Value:
        if each.code is op.USED and each.buffer is buffer:
            b.emit(op.ASSIGN, _length(b, each), attribute=used)
        elif _is_request(each, buffer):
            length = _length(b, each)
            b.emit(op.ASSIGN, b.apply(op.MAX, b.current(longest), length), attribute=longest)
        return each

    rewrite(body.body, track, Builder([]))
    b.emit(op.ASSIGN, 0, attribute=used)
    b.emit(op.ASSIGN, 0, attribute=longest)
    function.body[:0] = b.block
    with b.inside(function.body):
        start, end = b.current(used), b.apply(op.MIN, b.current(longest), b.extent(buffer))

        def wipe() -> None:
            b.emit(op.RESERVE, end, attribute=buffer)
            b.emit(op.FILL, start, b.narrow(b.sub(end, start), _LENGTH), attribute=Access(buffer))

        b.when(b.lt(start, end), wipe)


def _length(b: Builder, each: Value) -> Value:
    return b.apply(op.FIT, b.narrowed_operands(each)[0], attribute=Bounds(0, MAX_BYTES))
