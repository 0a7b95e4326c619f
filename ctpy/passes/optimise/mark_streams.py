"""Find the inputs that `isolation="concurrent"` need not copy.

Takes IR whose memory operations are plain loads and stores. The copy keeps another thread from
changing an input between its check and its use. An input is *streamed* if nothing can check it:
each load is only moved or XORed, alone, into an output that is never read back.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict

from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.nodes import If, Jump, Loop, Value, read, walk
from ctpy.passes.driver import Unit, step

_PASSED_ON = frozenset({op.COPY, op.BITCAST, op.XOR})


@step()
def mark_streams(unit: Unit) -> None:
    function = unit.function
    inputs = [
        buffer
        for buffer in function.buffers
        if buffer.kind is Storage.PARAMETER and buffer.size is None
    ]
    if not inputs:
        return
    users: dict[Value, list[object]] = defaultdict(list)
    readers: dict[Buffer, list[Value]] = defaultdict(list)
    for each in walk(function.body):
        used: list[Value] = []
        if isinstance(each, Value):
            used = list(each.arguments)
            for buffer in read(each):
                readers[buffer].append(each)
        elif isinstance(each, If):
            used = [each.condition]
        elif isinstance(each, Jump):
            used = each.values
        elif isinstance(each, Loop):
            used = each.starts + each.nexts
        for value in used:
            users[value].append(each)

    def is_streamed(buffer: Buffer) -> bool:
        pending, seen = list(readers[buffer]), set[Value]()
        if any(each.code is not op.LOAD for each in pending):
            return False
        while pending:
            value = pending.pop()
            for user in users[value]:
                if not isinstance(user, Value) or user in seen:
                    return False
                seen.add(user)
                if user.code in _PASSED_ON:
                    pending.append(user)
                elif user.code is not op.STORE or user.arguments[0] is value:
                    return False
                elif readers[user.buffer]:
                    return False
        return True

    for buffer in inputs:
        index = buffer.slot or 0
        slot = function.slots[index]
        if not slot.written and not slot.counted:
            function.slots[index] = dataclasses.replace(slot, streamed=is_streamed(buffer))
