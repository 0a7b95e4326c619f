"""Finds where the upper halves of the vector registers must be cleared, by `vzeroupper`.

The SHA instructions have only SSE's encoding. While any upper half is in use, Intel's CPUs take
hundreds of cycles over each change between that encoding and AVX's, which all other code has.
"""

from __future__ import annotations

from ctpy.abi.intrinsics import Intrinsic
from ctpy.ir import op
from ctpy.ir.attributes import Instruction
from ctpy.ir.nodes import CONSTRUCTS, Block, Loop, Statement, Value, operations
from ctpy.ir.routines import subroutine_of

_SSE_ONLY = (Intrinsic.SHA256_ROUNDS, Intrinsic.SHA256_MESSAGE1, Intrinsic.SHA256_MESSAGE2)


def find_clearings(body: Block) -> set[Statement]:
    """The statements before which to clear. A loop of narrow vectors is cleared for only once."""
    found: set[Statement] = set()
    if any(map(_is_sse_only, operations(body))):
        _follow(body, found, clear=False)
    return found


def _follow(block: Block, found: set[Statement], clear: bool) -> None:
    for each in block:
        if isinstance(each, Value):
            if _is_sse_only(each) and not clear:
                found.add(each)
            clear = _is_sse_only(each) or (clear and not _may_use_upper_halves(each))
        elif isinstance(each, CONSTRUCTS):
            inside = list(operations(each.body))
            narrow = not any(map(_may_use_upper_halves, inside))
            if isinstance(each, Loop) and narrow and not clear and any(map(_is_sse_only, inside)):
                found.add(each)
                clear = True
            clear = clear and narrow
            _follow(each.body, found, clear and not subroutine_of(each))


def _is_sse_only(value: Value) -> bool:
    return value.code is op.INSTRUCTION and value.attribute_as(Instruction).intrinsic in _SSE_ONLY


def _may_use_upper_halves(value: Value) -> bool:
    if value.code in (op.ENTER, op.CALL):
        return True
    return any(each.vector and each.vector.size > 16 for each in (value, *value.arguments))
