"""Copy a run of items at once, where the program loads each and then stores each.

Takes linearised IR. `list(f)` of a parameter is traced item by item, since the items may never need
memory. If they turn out to, the stores become one move, which leaves whole vectors to be read back.
"""

from __future__ import annotations

from ctpy.ir import op
from ctpy.ir.buffers import Storage, Transfer
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import CONSTRUCTS, Block, Value, written
from ctpy.passes.driver import Unit, step

_FEWEST = 32  # items


@step()
def merge_copies(unit: Unit) -> None:
    _merge(unit.function.body)


def _merge(block: Block) -> None:
    statements, b = block[:], Builder(block)
    block.clear()
    fresh: set[Value] = set()  # loads of a parameter's items, which cannot have changed since
    run: list[Value] = []

    def flush() -> None:
        if run and run[0].buffer.kind is not Storage.LOCAL:  # which C may have put over a parameter
            fresh.clear()
        if len(run) < _FEWEST:
            block.extend(run)
        else:
            (to, load), size, b.position = run[0].arguments, run[0].access.size, run[0].position
            transfer = Transfer(run[0].buffer, load.buffer)
            b.emit(op.MOVE, to, load.arguments[0], len(run) * size, attribute=transfer)
        run.clear()

    for each in statements:
        if run and not (isinstance(each, Value) and _follows(each, run[-1], fresh)):
            flush()
        if not isinstance(each, Value):
            fresh.clear()
            if isinstance(each, CONSTRUCTS):
                _merge(each.body)
        elif _is_copy(each, fresh):
            run.append(each)
            continue
        elif each.code is op.LOAD and each.buffer.kind is Storage.PARAMETER and _is_plain(each):
            fresh.add(each)
        elif fresh and any(buffer.kind is not Storage.LOCAL for buffer in written(each)):
            fresh.clear()
        block.append(each)
    flush()


def _is_plain(access: Value) -> bool:
    return access.arguments[0].constant is not None and not access.guard and not access.unsure


def _is_copy(each: Value, fresh: set[Value]) -> bool:
    if each.code is not op.STORE or each.arguments[1] not in fresh or not _is_plain(each):
        return False
    to, load = each.arguments
    is_apart = each.buffer.kind is Storage.LOCAL or to.constant == load.arguments[0].constant
    return is_apart and load.access.size == each.access.size


def _follows(each: Value, before: Value, fresh: set[Value]) -> bool:
    def is_next(access: Value, earlier: Value) -> bool:
        gap = access.arguments[0].number - earlier.arguments[0].number
        return access.access == earlier.access and gap == access.access.size

    pairs = ((each, before), (each.arguments[-1], before.arguments[1])) if each.arguments else ()
    return _is_copy(each, fresh) and all(is_next(*pair) for pair in pairs)
