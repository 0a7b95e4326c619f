"""Cuts the body of a recursive function at its calls of itself.

A *segment* runs from the start of the body, or from just after such a call, to the next call or to
the end. The body holds a `recurse` for each call, and ends with `results`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.cloning import Cloner
from ctpy.ir.facts import between
from ctpy.ir.nodes import (
    CONSTRUCTS,
    Block,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Value,
    constant,
    ends,
    operations,
    walk,
)

# The way to a statement: each block around it, outermost first, with the index to follow.
Path: TypeAlias = tuple[tuple[Block, int], ...]


class BetterUnrolled(Exception):
    """A stack cannot hold what this recursion needs, or would lose the bounds of its numbers."""


class Site(NamedTuple):
    """A call that the function makes of itself."""

    number: int  # from 1
    path: Path
    live: list[Value]  # computed before it, and used after it

    def loop_values(self) -> Iterator[Value]:
        """Those that are computed anew in each round of a loop around it."""
        loops = [block[index] for block, index in self.path if isinstance(block[index], Loop)]
        for each in walk(loops[:1]):
            if isinstance(each, Value):
                yield each
            elif isinstance(each, Scope | Loop):
                yield from each.phis


def find_sites(body: Block, parameters: list[Value]) -> dict[Value, Site]:
    sites: dict[Value, Site] = {}

    def search(block: Block, path: Path, visible: list[Value]) -> None:
        visible = visible[:]
        for index, each in enumerate(block):
            here = (*path, (block, index))
            if isinstance(each, CONSTRUCTS):
                search(each.body, here, visible + (each.phis if isinstance(each, Loop) else []))
                visible += each.phis if isinstance(each, Scope) else []
            elif isinstance(each, Value) and each.code is op.RECURSE:
                used = set(_used_after(here))
                sites[each] = Site(len(sites) + 1, here, [x for x in visible if x in used])
            elif isinstance(each, Value):
                visible.append(each)

    search(body, (), parameters)
    return sites


def _used_after(path: Path) -> Iterator[Value]:
    for block, index in path:
        holder = block[index]
        if isinstance(holder, If):
            continue  # control does not fall out of it
        start = index if isinstance(holder, Loop) else index + 1  # a loop's own body runs again
        for each in walk(block[start:]):
            if isinstance(each, Value):
                yield from each.arguments
            elif isinstance(each, If):
                yield each.condition
            elif isinstance(each, Jump):
                yield from each.values
            elif isinstance(each, Loop):
                yield from (*each.starts, *each.nexts, *filter(None, [each.count]))


class Segment(Cloner):
    """Appends a copy of one segment. `leave` ends the block at each `recurse` and `results`."""

    def __init__(self, b: Builder, body: Block, leave: Callable[[Segment, Value], None]) -> None:
        super().__init__()
        self.b, self.body, self.leave = b, body, leave
        self.reached: set[Scope] = set()
        self.locals = {each.buffer for each in operations(body) if each.code is op.ALLOCATE}
        self.locals |= {
            x for each in operations(body) if each.code is op.INVOKE for x in each.call.made
        }

    def buffer(self, buffer: Buffer) -> Buffer:
        if buffer in self.locals and buffer not in self.buffers:
            raise BetterUnrolled  # it is used on both sides of a call
        return super().buffer(buffer)

    def from_start(self) -> None:
        self._append(self.body)

    def after(self, path: Path, results: list[Value]) -> None:
        (block, index), inner = path[0], path[1:]
        holder, rest = block[index], block[index + 1 :]
        if isinstance(holder, Scope):
            self._scope(holder, lambda: self.after(inner, results))
        elif isinstance(holder, If | Loop):
            self.after(inner, results)
            if isinstance(holder, Loop) and not ends(self.b.block):
                self._loop(holder, resumed=True)
        else:
            taken = [x for x in rest if isinstance(x, Value) and x.arguments == (holder,)]
            self.values |= {each: results[each.number] for each in taken}
            rest = rest[len(taken) :]
        self._append(rest)

    def _append(self, block: Block) -> None:
        for each in block:
            if ends(self.b.block):
                return
            self._statement(each)

    def _statement(self, each: Statement) -> None:
        b = self.b
        if isinstance(each, If):
            b.block.append(node := If(self.value(each.condition), [], each.position))
            with b.inside(node.body):
                self._append(each.body)
        elif isinstance(each, Scope):
            self._scope(each, lambda: self._append(each.body))
        elif isinstance(each, Loop):
            self._loop(each, resumed=False)
        elif isinstance(each, Value) and each.code in (op.RECURSE, op.RESULTS):
            b.position = each.position
            self.leave(self, each)
        elif not (
            isinstance(each, Value) and each.code is op.ROUND and each.loop not in self.loops
        ):
            b.block.append(self.statement(each))
            self.reached.update([each.target] if isinstance(each, Jump) else [])

    def _scope(self, old: Scope, fill: Callable[[], None]) -> None:
        new = self.scopes[old] = Scope()
        self.reached.discard(old)
        with self.b.inside(new.body):
            fill()
        new.phis = [self.define(phi) for phi in old.phis]
        self.b.block += [new] if old in self.reached else new.body

    def _loop(self, old: Loop, resumed: bool) -> None:
        """A loop that goes on after a call counts its rounds anew."""
        starts = self.all(old.nexts if resumed else old.starts)
        new = self.loops[old] = Loop(old.position, starts=starts, max_iterations=old.max_iterations)
        new.count, new.phis = old.count and self.value(old.count), list(map(self.define, old.phis))
        counters = [self.b.phi(between(0, 1 << 63))] if resumed else []
        with self.b.inside(new.body):
            self._append(old.body)
            if ends(new.body):
                new.nexts = counters + new.phis
            else:
                new.nexts = [self.b.add(each, 1) for each in counters] + self.all(old.nexts)
        new.phis[:0], new.starts[:0] = counters, [constant(0)] * len(counters)
        self.b.block.append(new)
