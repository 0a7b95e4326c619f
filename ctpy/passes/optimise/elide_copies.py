"""Remove copies that only Python's rule for slices and results asked for.

A local that is copied whole into another buffer, and not used again, is built there in the first
place. A local that is only ever a copy of part of another buffer is read from there instead, if
that part stays unchanged. `wipe_results` clears what that leaves in a result.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ctpy.analysis.secrecy import Control
from ctpy.ir import op
from ctpy.ir.attributes import Declaration
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import (
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Value,
    constant,
    operations,
    read,
    written,
)
from ctpy.passes.driver import Analysis, Unit, step


class _Site(NamedTuple):
    number: int
    around: tuple[If | Scope | Loop, ...]

    @property
    def loops(self) -> list[Loop]:
        return [each for each in self.around if isinstance(each, Loop)]


@step(needs=Analysis.LABELS, spoils=Analysis.ALL)
def elide_copies(unit: Unit) -> None:
    if any(each.code is op.MOVE for each in operations(unit.function.body)):
        _Elision(unit.function, unit.control).run()
    else:
        unit.keep_analyses()


def _buffers(each: Value) -> tuple[Buffer, ...]:
    if each.code in (op.ALLOCATE, op.RESERVE):
        return (each.buffer,)
    if each.code is op.PUBLIC:
        declared = each.attribute_as(Declaration).buffer
        return (declared,) if declared else ()
    return (*written(each), *read(each))


class _Elision:
    def __init__(self, function: Function, control: Control) -> None:
        self.function, self.control = function, control
        self.site: dict[Statement, _Site] = {}
        self.end: dict[Statement, int] = {}
        self.uses: dict[Buffer, list[Value]] = defaultdict(list)
        self.allocation: dict[Buffer, Value] = {}
        self.shifts: dict[Value, list[tuple[int, Value]]] = defaultdict(list)  # argument, amount
        self.removed: set[Value] = set()
        self.number(function.body, ())

    def number(self, block: Block, around: tuple[If | Scope | Loop, ...]) -> None:
        for each in block:
            self.site[each] = _Site(len(self.site), around)
            if isinstance(each, Value):
                for buffer in dict.fromkeys(_buffers(each)):
                    self.uses[buffer].append(each)
                if each.code is op.ALLOCATE:
                    self.allocation[each.buffer] = each
            elif isinstance(each, If | Scope | Loop):
                self.number(each.body, (*around, each))
                self.end[each] = len(self.site)

    def run(self) -> None:
        moves = [s for s in self.site if isinstance(s, Value) and s.code is op.MOVE]
        for move in reversed(moves):
            if self.can_build_in_place(move):
                self.build_in_place(move)
        for move in moves:
            if move not in self.removed and self.can_read_through(move):
                self.removed |= {move, self.allocation[move.transfer.target]}
                self.redirect(move.transfer.target, move.transfer.source, self.offset(move, 1))

        def finish(b: Builder, each: Value) -> Value | None:
            arguments = list(each.arguments)
            for index, amount in self.shifts.get(each, ()):
                arguments[index], each.operand_facts = b.add(arguments[index], amount), None
            each.arguments = tuple(arguments)
            return None if each in self.removed else each

        rewrite(self.function.body, finish, Builder([]))

    def offset(self, move: Value, index: int) -> list[Value]:
        shifts = [amount for at, amount in self.shifts.get(move, ()) if at == index]
        return [move.arguments[index], *shifts]

    def constant_offset(self, move: Value, index: int) -> int | None:
        parts = [part.constant for part in self.offset(move, index)]
        return None if None in parts else sum(part or 0 for part in parts)

    def live(self, buffer: Buffer) -> list[Value]:
        return [each for each in self.uses[buffer] if each not in self.removed]

    def redirect(self, old: Buffer, new: Buffer, amounts: list[Value]) -> None:
        for each in self.live(old):
            places = [0]
            if each.code in (op.ALLOCATE, op.RESERVE, op.ADDRESS, op.RANDOM):
                each.attribute = new
            elif each.code is op.PUBLIC:
                each.attribute = each.attribute_as(Declaration)._replace(buffer=new)
            elif each.code is op.CALL:
                foreign, places = each.foreign, []
                reads, writes = (tuple(new if b is old else b for b in bs) for bs in foreign[1:])
                each.attribute = foreign._replace(reads=reads, writes=writes)
            elif each.code is op.MOVE:
                transfer = each.transfer
                places = [
                    i for i, end in enumerate((transfer.target, transfer.source)) if end is old
                ]
                if transfer.target is old:
                    each.attribute = each.transfer._replace(target=new)
                if transfer.source is old:
                    each.attribute = each.transfer._replace(source=new, entire=False)
            else:
                each.attribute = each.access._replace(buffer=new)
            self.shifts[each] += [(place, amount) for place in places for amount in amounts]
            self.uses[new].append(each)
        new.name = new.name or old.name

    def can_build_in_place(self, move: Value) -> bool:
        target, source, release, entire, classified = move.transfer
        start, site = self.constant_offset(move, 0), self.site[move]
        if release or not entire or start is None or source is target or source.label:
            return False
        if source.passed or target.passed:
            return False
        if (
            source.kind is not Storage.LOCAL
            or target.kind not in (Storage.LOCAL, Storage.RESULT)
            or target.label
        ):
            return False
        if classified and not source.secret:
            return False
        if target.kind is Storage.RESULT and move in self.control.waiting:
            return False  # it would be there even where a secret chooses another result
        uses, born = self.live(source), self.site[self.allocation[source]]
        last = site.around[-1].body[-1]  # a copy on the way out of a loop is made only once
        leaves = isinstance(last, Jump) and not isinstance(site.around[-1], Loop)
        loops = self.site[last.target].loops if isinstance(last, Jump) and leaves else site.loops
        if born.loops != loops or any(self.site[each].number > site.number for each in uses):
            return False
        requests = [each for each in uses if each.code in (op.ALLOCATE, op.RESERVE)]
        if any(each.arguments[0].secret for each in requests):
            return False  # a secret length can only be read through
        if (
            target.kind is Storage.RESULT and target.size is not None
        ):  # it may be longer, then refused
            if any(start + each.arguments[0].fact.hi > target.size for each in requests):
                return False
        if any(each.code in (op.RANDOM, op.CALL) for each in uses):
            return False
        read_as_public = not source.secret and any(source in read(e) for e in uses if e is not move)
        if read_as_public and (target.secret or target.kind is Storage.RESULT):
            return False
        if target.kind is Storage.RESULT and loops:
            return False
        if target.kind is Storage.LOCAL and self.site[self.allocation[target]].loops != loops:
            return False
        earlier = (e for e in self.live(target) if self.site[e].number < site.number)
        return all(self.is_harmless(each, move, start, born) for each in earlier)

    def is_harmless(self, each: Value, move: Value, start: int, born: _Site) -> bool:
        """Whether an earlier use of the target cannot meet the part that `move` fills."""
        if each.code in (op.ALLOCATE, op.RESERVE):
            return True
        if each.code in (op.STORE, op.FILL, op.MOVE) and move.transfer.target not in read(each):
            size = each.access.size or 1 if each.code is op.STORE else each.arguments[-1].constant
            at = self.constant_offset(each, 0)
            if at is not None and size is not None and at + size <= start:
                return True
        site, around = self.site[each], self.site[move].around
        arm = site.around[-1]
        last = arm.body[-1]
        leaves = isinstance(last, Jump) and last.target in around
        return site.number < born.number and arm not in around and leaves and not any(
            isinstance(s, If | Scope | Loop) and self.site[s].number > site.number for s in arm.body
        )  # fmt: skip

    def build_in_place(self, move: Value) -> None:
        target, source = move.transfer.target, move.transfer.source
        start = self.constant_offset(move, 0)
        assert start is not None
        self.removed.add(move)
        first = self.allocation[source]
        self.redirect(source, target, [constant(start)])
        second = self.allocation.get(target)
        if second and self.site[first].number < self.site[second].number:
            self.allocation[target], second.code = first, op.RESERVE
        else:
            first.code = op.RESERVE

    def can_read_through(self, move: Value) -> bool:
        target, source, release, _, classified = move.transfer
        if classified and not source.secret:
            return False
        if release or target.kind is not Storage.LOCAL or target.label or source is target:
            return False
        if target.passed:
            return False
        site = self.site[move]
        if (
            self.constant_offset(move, 0) != 0
            or self.site[self.allocation[target]].around != site.around
        ):
            return False
        if any(part.secret for part in self.offset(move, 1)) and not move.arguments[2].secret:
            return False  # one shift is cheaper than a scan for each item
        last = site.number
        for each in self.live(target):
            if each is move or each.code is op.ALLOCATE:
                continue
            if (
                each.code is op.RESERVE
                or target in written(each)
                or self.site[each].number < site.number
            ):
                return False
            if each.code is op.MOVE and each.transfer.target is source:
                return False
            outer = [loop for loop in self.site[each].loops if loop not in site.around]
            last = max(last, self.end[outer[0]] if outer else self.site[each].number)
        writes = (self.site[e].number for e in self.live(source) if source in written(e))
        return not any(site.number < index <= last for index in writes)
