"""Unrolls a recursion that `max_depth` bounds while that is small, and otherwise rolls it.

To roll it, its body is traced until two merges settle, as a loop's is: one of the states in which
it is called, and one of those in which it returns. `ir.recursion` then makes loops of that body. A
recursion that is `Unfit` for this is unrolled after all.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple, cast

from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.objects import in_memory
from ctpy.frontend.state import aliases, loops
from ctpy.frontend.state.flow import Diverted, Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.sequence import Region, Sequence
from ctpy.frontend.state.values import Box, Mutable, Object, Unfit, reachable
from ctpy.frontend.syntax import functions
from ctpy.ir import op
from ctpy.ir.nodes import Block, Jump, Stop, Value, operations, walk
from ctpy.ir.recursion import BetterUnrolled, Recursion, unwind
from ctpy.limits import limit

_SMALL = 1500  # operations, up to which it is unrolled
_DEEP = limit("call depth") - 20
_RETRACES = 10
_COPIED = "an object that goes into or comes out of a recursive call"


class _TooLarge(Exception):
    def __init__(self, call: _Outermost) -> None:
        self.call = call


class _Sample(NamedTuple):
    value: Object
    heap: dict[Box, Object]


class _Merged(NamedTuple):
    merger: Merger
    value: Object


def run(t: Tracer, frame: Frame, convert: functions.Convert = None) -> Object:
    """As `functions.run`, for a frame that has just been made."""
    assert frame.node
    if frame.options.max_depth is None or frame.hidden or not t.outside.shortcuts.allowed:
        return functions.run(t, frame, convert)
    if frame.node in t.recursions:
        if (outermost := t.recursions[frame.node]) is None:
            raise Unfit  # this is a routine, and the recursion began outside it
        return cast(_Outermost, outermost).call_again(frame, convert)
    call = t.recursions[frame.node] = _Outermost(t, frame, convert)
    try:
        return call.trace()
    finally:
        del t.recursions[frame.node]


def _arguments(frame: Frame) -> tuple[Object, ...]:
    return tuple(box.contents for box in frame.cells.values() if box)


class _Outermost:
    """A call of a function that is not yet running."""

    def __init__(self, t: Tracer, frame: Frame, convert: functions.Convert) -> None:
        self.t, self.frame, self.convert = t, frame, convert
        self.start, self.position = t.checkpoint(), t.position
        self.may_roll, self.rolling = True, False
        self.entries: list[_Sample] = []
        self.exits: list[_Sample] = []
        self.sites: list[Value] = []  # in the latest trace
        self.assumed: list[Merger] = []  # what it took each of those to return

    def trace(self) -> Object:
        try:
            return functions.run(self.t, self.frame, self.convert)
        except _TooLarge as large:
            if large.call is not self:
                raise
        self.may_roll, self.rolling = False, True
        try:
            return self.roll()
        except (Unfit, BetterUnrolled, UnsupportedError) as error:
            if isinstance(error, UnsupportedError) and error.reason is Reason.PAST_LIMIT:
                raise
        self.rolling = False
        self.restart()
        return functions.run(self.t, self.frame, self.convert)

    def restart(self) -> None:
        self.t.restore(self.start)
        self.t.position = self.position

    def call_again(self, frame: Frame, convert: functions.Convert) -> Object:
        if self.rolling:
            return self.site(frame)
        self.stop_if_large()
        result = functions.run(self.t, frame, convert)
        self.stop_if_large()
        return result

    def stop_if_large(self) -> None:
        t = self.t
        if self.may_roll and (t.emitted - self.start.emitted > _SMALL or len(t.calls) > _DEEP):
            raise _TooLarge(self)

    def sample(self, value: Object) -> _Sample:
        return _Sample(value, self.t.heap.changes(self.start.journal))

    def merge(self, samples: list[_Sample]) -> _Merged:
        """Objects that it copies cannot be written, since other activations have the originals."""
        t, since = self.t, self.start.serial
        changed = {box for each in samples for box in each.heap}
        before = {x: y for x, y in t.heap.before(self.start.journal).items() if x in changed}
        merger = Merger([before | each.heap for each in samples], since, since, t.position, True)
        value = merger.value([each.value for each in samples])
        for each in self.copies(value, *merger.updates.values()):
            each.readonly, each.unsure = each.readonly or _COPIED, True
        return _Merged(merger, value)

    def copies(self, *values: Object) -> list[Mutable]:
        objects = (x for x in reachable(*values) if isinstance(x, Mutable) and x.anchor())
        return [each for each in objects if each.serial > self.start.serial]

    def adopt(self, merged: _Merged) -> None:
        """Put the heap in the merged state."""
        for box, contents in merged.merger.updates.items():
            if isinstance(box, Mutable) and any(x.readonly == _COPIED for x in box.aliases):
                raise Unfit
            self.t.heap.set(box, contents)
        self.t.invalidate()

    def site(self, frame: Frame) -> Object:
        t, first = self.t, self.frame
        for name in ("parent", "origin", "options", "handlers", "handling", "classified"):
            if getattr(frame, name) != getattr(first, name):
                raise Unfit
        self.entries.append(entry := self.sample(_arguments(frame)))
        self.freeze(entry)
        self.sites.append(call := t.emit(op.RECURSE))
        if not self.exits:
            t.block.append(Stop())
            raise Diverted
        returned = self.merge(self.exits)
        self.assumed.append(returned.merger)
        for index, phi in enumerate(returned.merger.phis):
            phi.code, phi.arguments, phi.attribute = op.RESULT, (call,), index
            t.block.append(phi)
        self.adopt(returned)
        return returned.value

    def freeze(self, entry: _Sample) -> None:
        """Refuse writes to this activation's objects that a call can reach, and so may copy."""
        since = self.start.serial
        stored = (box for box in entry.heap if box.serial < since)
        for reached in self.copies(entry.value, *stored):
            for each in (reached, *(x for x in reached.aliases if x.serial > since)):
                each.readonly = each.readonly or _COPIED

    def roll(self) -> Object:
        t = self.t
        for _ in range(_RETRACES):
            self.restart()
            self.entries = self.entries or [self.sample(_arguments(self.frame))]
            head, known = self.merge(self.entries), len(self.entries)
            body = self.trace_body(head)
            t.heap.undo(self.start.journal)
            again, tail = self.merge(self.entries), self.exits and self.merge(self.exits)
            if again.merger.buffers or (tail and tail.merger.buffers):
                self.move_to_memory(again.merger.updates | (tail.merger.updates if tail else {}))
            elif tail and self.has_settled(head.merger, again.merger, tail.merger):
                for index, call in enumerate(self.sites, known):
                    call.arguments = tuple(again.merger.arguments(index))
                return self.finish(body, head.merger, tail)
        raise Unfit

    def trace_body(self, head: _Merged) -> Block:
        t, body = self.t, Block()
        arguments = iter(cast(tuple[Object, ...], head.value))
        cells = {name: box and Box(next(arguments)) for name, box in self.frame.cells.items()}
        self.sites, self.assumed = [], []
        with t.inside(body):
            self.adopt(head)
            try:
                result = functions.run(
                    t, dataclasses.replace(self.frame, cells=cells), self.convert
                )
            except Diverted:
                return []
            finally:
                t.position = self.position
            self.exits.append(self.sample(result))
            t.emit(op.RESULTS)
        return body

    def has_settled(self, head: Merger, again: Merger, tail: Merger) -> bool:
        if not self.sites or len(self.assumed) < len(self.sites):
            return False
        return head.signature == again.signature and all(
            each.signature == tail.signature for each in self.assumed
        )

    def move_to_memory(self, updates: dict[Box, Object]) -> None:
        """Start again, with the caller's lists that the body moves to memory already there."""
        self.restart()
        moved = [
            box
            for box, contents in updates.items()
            if isinstance(box, Sequence) and box.serial < self.start.serial
            if isinstance(contents, Region) and isinstance(box.contents, tuple)
        ]
        if not moved:
            raise Unfit
        for each in moved:
            in_memory.region(self.t, each)
        self.start, self.entries, self.exits = self.t.checkpoint(), [], []

    def finish(self, body: Block, head: Merger, tail: _Merged) -> Object:
        t, options = self.t, self.frame.options
        jumps = (each for each in walk(body) if isinstance(each, Jump))
        inside = set(walk(body))
        if not body or any(each.target not in inside for each in jumps):
            raise Unfit
        if any(each.code is op.RECURSE and each not in self.sites for each in operations(body)):
            raise Unfit  # it also calls a recursion that is being rolled around it
        assert isinstance(body[-1], Value) and options.max_depth
        body[-1].arguments = tuple(tail.merger.arguments(len(self.exits) - 1))
        phis, most = tail.merger.phis, loops.max_iterations(options)
        unwind(t, Recursion(body, head.phis, head.arguments(0), phis, options.max_depth, most))
        t.position = self.position
        detail = f"one copy of the body, and a stack of depth {options.max_depth}"
        t.outside.shortcuts.taken = True
        t.function.note_transform("recursion", t.position, detail)
        t.invalidate_written(body)
        self.adopt(tail)
        self.release(self.copies(tail.value, *tail.merger.updates.values()))
        return tail.value

    def release(self, copies: list[Mutable]) -> None:
        """The caller may write these, but any two of a class may be one object."""
        for index, each in enumerate(copies):
            alike = [x for x in copies[:index] if x.python_class() is each.python_class()]
            older = [x for x in each.aliases if x.serial < each.serial]
            if each.readonly == _COPIED and not aliases.is_crowded(each):
                each.readonly, each.unsure = "", False
                for other in set(alike) - set(older):
                    each.aliases.append(other)
                    other.aliases.append(each)
