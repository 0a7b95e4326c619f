"""Order wide arithmetic so that a long product seldom follows one whose result it needs.

A processor looks ahead by about one such product, and can overlap two only if they are independent.
Only pure operations move, and only among those that stand together in one block.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctpy.analysis.widths import is_long_product
from ctpy.ir import op
from ctpy.ir.nodes import CONSTRUCTS, Block, Statement, Value, walk
from ctpy.passes.driver import Unit, step

_LONGEST_RUN = 1000  # operations; the work grows with the square of that
_PRODUCT = 10  # its time, where that of any other task is 1
_DELAY = 10  # after a product's task is issued, until its result is there; for others, 1


@dataclass(eq=False)
class _Task:
    """Operations that stay together: a result, and what only it uses, back to the products."""

    operations: list[Value] = field(default_factory=list)
    needs: set[_Task] = field(default_factory=set)
    time: int = 1
    urgency: int = 0  # the time from its start to the end of all that needs it
    ready: int | None = None  # when its result is there, once it has its place


@step()
def schedule_products(unit: Unit) -> None:
    body = unit.function.body
    for block in [body, *(each.body for each in walk(body) if isinstance(each, CONSTRUCTS))]:
        if sum(isinstance(each, Value) and is_long_product(each) for each in block) > 2:
            block[:] = _scheduled(block)


def _is_pure(each: Statement) -> bool:
    return isinstance(each, Value) and (each.code.meaning is not None or each.code is op.REDUCE)


def _scheduled(block: Block) -> Iterator[Statement]:
    for pure, group in itertools.groupby(block, _is_pure):
        statements = list(group)
        run = [each for each in statements if isinstance(each, Value)]
        if pure and len(run) <= _LONGEST_RUN and sum(map(is_long_product, run)) > 2:
            yield from _in_order(_tasks(run))
        else:
            yield from statements


def _tasks(run: list[Value]) -> list[_Task]:
    """In an order that has each after those that it needs."""
    uses = Counter(operand for each in run for operand in set(each.arguments))
    owners: dict[Value, _Task] = {}
    tasks = []
    for each in reversed(run):
        if each not in owners:
            owners[each] = _Task()
            tasks.append(owners[each])
        task = owners[each]
        task.operations.insert(0, each)
        if is_long_product(each):
            task.time += _PRODUCT
        else:
            owners.update((operand, task) for operand in each.arguments if uses[operand] == 1)
    inside = set(run)
    for task in tasks:
        operands = {x for each in task.operations for x in each.arguments if x in inside}
        task.needs = {owners[x] for x in operands} - {task}
        task.urgency += task.time
        for needed in task.needs:
            needed.urgency = max(needed.urgency, task.urgency)
    return tasks[::-1]


def _in_order(tasks: list[_Task]) -> Iterator[Value]:
    """Of the tasks that would wait least, the most urgent goes next."""
    now = 0
    while tasks:
        waits = {
            task: max([now, *(needed.ready or 0 for needed in task.needs)])
            for task in tasks
            if all(needed.ready is not None for needed in task.needs)
        }
        chosen = min(waits, key=lambda task: (waits[task], -task.urgency))
        now = waits[chosen] + chosen.time
        chosen.ready = now + (_DELAY if chosen.time > _PRODUCT else 1)
        tasks.remove(chosen)
        yield from chosen.operations
