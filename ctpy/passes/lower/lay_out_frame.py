"""Places locals in the frame.

After the slots come the arrays that steer, then the rest. Each part is padded as far as a masked
access may reach, and within a part, arrays that are never in use together share memory.
"""

from __future__ import annotations

from ctpy.abi.entry import slot_offset
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.facts import INFINITY
from ctpy.ir.nodes import Block, Frame, If, Loop, Scope, Value, operations, read, walk, written
from ctpy.ir.routines import subroutine_of
from ctpy.limits import enforce
from ctpy.passes.driver import Unit, step

_ORIGIN = 48  # the frame's, modulo 64
# Without masks LLVM folds the -1 of a[i - 1] into the address, which must stay in the same part.
_MARGIN = 256


@step()
def lay_out_frame(unit: Unit) -> None:
    """Sets the `base` of each local."""
    function = unit.function
    lives: dict[Buffer, list[int]] = {}
    _find_lives(function.body, lives, [], 0)
    in_subroutines: dict[Buffer, list[int]] = {}
    _find_lives(
        [each for each in walk(function.body) if subroutine_of(each)], in_subroutines, [], 0
    )
    for buffer, life in lives.items():
        if buffer.passed or buffer in in_subroutines:  # a call may come at any time
            life[:] = 0, INFINITY
    margin = 0 if unit.spectre else _MARGIN
    at = slot_offset(len(function.slots))
    if function.details:
        lives.pop(function.details, None)
        function.details.base, at = at, at + (function.details.size or 0)
    words = max(
        (len(e.arguments) for e in operations(function.body) if e.code is op.CALL), default=0
    )
    start = _aligned(at + 8 * words, 64)
    middle = _pack({b: life for b, life in lives.items() if b.steers}, start, margin)
    end = _pack({b: life for b, life in lives.items() if not b.steers}, middle, margin)
    if lives:
        largest = max(lives, key=lambda buffer: buffer.size or 0)
        enforce("frame size", end, largest.position, "Keep fewer or smaller arrays alive at once.")
    function.frame = Frame((start, middle), (middle, end), at)


def _aligned(offset: int, alignment: int) -> int:
    return offset + -(offset + _ORIGIN) % alignment


def _find_lives(
    block: Block, lives: dict[Buffer, list[int]], loops: list[list[Buffer]], now: int
) -> int:
    """A local lives from its allocation to its last use, or the end of the loop around that."""
    for each in block:
        now += 1
        if isinstance(each, Value):
            buffers = (each.buffer,) if each.code is op.ALLOCATE else (*read(each), *written(each))
            for buffer in buffers:
                if buffer.kind is Storage.LOCAL:
                    first = now if each.code is op.ALLOCATE else 0
                    lives.setdefault(buffer, [first, now])[1] = now
                    for used in loops[-1:]:
                        used.append(buffer)
        elif isinstance(each, Loop):
            start, used = now, list[Buffer]()
            now = _find_lives(each.body, lives, [*loops, used], now)
            outer = [buffer for buffer in dict.fromkeys(used) if lives[buffer][0] < start]
            for buffer in outer:
                lives[buffer][1] = now
            for enclosing in loops[-1:]:
                enclosing += outer
        elif isinstance(each, If | Scope):
            now = _find_lives(each.body, lives, loops, now)
    return now


def _pack(lives: dict[Buffer, list[int]], start: int, margin: int) -> int:
    alive: list[Buffer] = []
    end = start
    for buffer in sorted(lives, key=lambda each: lives[each][0]):
        size, at = buffer.size or 0, start + margin
        alive = sorted((b for b in alive if lives[b][1] >= lives[buffer][0]), key=lambda b: b.base)
        alignment = 64 if size >= 64 else 32 if size >= 32 else 8
        for other in alive:
            if at + size <= other.base:
                break
            at = max(at, _aligned(other.base + (other.size or 0), alignment))
        buffer.base = at
        alive.append(buffer)
        end = max(end, at + max(size, buffer.reach))
    return _aligned(end, 64)
