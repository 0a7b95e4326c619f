"""Control flow while tracing: scopes and forks.

Python's own stack follows the traced program's. Code that jumps raises `Diverted`, which the
enclosing scope or fork catches. A scope that only its last statement leaves makes no IR at all, so
code that is known when compiling costs nothing.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from ctpy.abi.targets import Target
from ctpy.analysis.paths import Path
from ctpy.errors import Reason, UnsupportedError
from ctpy.frontend.state.emitter import Emitter, classify_copy
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.heap import Heap
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.outside import Outside
from ctpy.frontend.state.plan import Plan, Replanned
from ctpy.frontend.state.values import Box, Broken, Choice, Object, resolved
from ctpy.ir import op
from ctpy.ir.attributes import (
    Raise,
)
from ctpy.ir.buffers import Buffer, next_serial
from ctpy.ir.builder import Builder
from ctpy.ir.nodes import (
    Block,
    Function,
    If,
    Jump,
    Scope,
    Stop,
    Value,
    constant,
    operations,
    written,
)
from ctpy.limits import enforce

_TOO_MANY_CALLS = "Each call that a recursion may make is compiled. Bound it lower, or use a loop."
_TOO_MANY_WAYS = "Too many lists are chosen among at run time. Keep their items in one Array."


class Diverted(Exception):
    """Control has left the code being traced; the current block is complete."""


class _Arrival(NamedTuple):
    jump: Jump
    value: Object
    heap: dict[Box, Object]
    classified: frozenset[Buffer]


@dataclass(eq=False)
class Label:
    """An open scope."""

    block: Block
    mark: int
    node: Scope = field(default_factory=Scope)
    arrivals: list[_Arrival] = field(default_factory=list)


@dataclass(eq=False)
class Trial:
    """A loop that is being rolled, though its course is known."""

    cost: int  # operations, if it were unrolled
    since: int = 0  # its phis have serials in since..until
    until: int = 0
    counter: Value | None = None  # the first of them


@dataclass
class Rolling:
    """What `loops` keeps from one loop to the next."""

    trials: list[Trial] = field(default_factory=list)
    rolled: set[object] = field(default_factory=set)  # where a trial has succeeded before
    unrolled: set[object] = field(default_factory=set)  # and where one has failed
    sums: dict[Value, Value] = field(default_factory=dict)  # loops' results that are constants
    sketching: bool = False
    apart: bool = False  # this is a routine, and the loops around its calls are out of sight


class Checkpoint(NamedTuple):
    serial: int
    statements: int
    journal: int
    emitted: int
    invoked: int
    transforms: int


class Tracer(Emitter):
    """Where one trace has got to."""

    def __init__(
        self, function: Function, target: Target, frame: Frame, plan: Plan, outside: Outside
    ) -> None:
        super().__init__(function, frame)
        self.target, self.plan, self.outside = target, plan, outside
        self.heap, self.rolling = Heap(), Rolling()
        self.steps = 0
        self.invoked = 0  # how much of `emitted` is in routines
        self.raised: set[type[BaseException]] = set()  # what the routines that it invokes may raise
        self.written: set[Box] = set()  # the objects that a routine has written
        self.in_place: list[tuple[int, object]] = []  # when large calls were traced, and their keys
        self.entered: set[ast.AST] = set()  # the definitions that have run
        self.calls: list[ast.AST] = []  # the definitions that are running
        self.frames: list[Frame] = []  # and their variables
        self.temporaries: list[Object] = []  # what unfinished statements and expressions hold
        self.recursions: dict[ast.AST, object] = {}  # what `recursion` keeps of those
        self.answers: dict[object, Object] = {}  # what `repeats` has seen calls give
        self.callers_read = 0  # how often the program has asked which line called it
        self.choosing = 0  # how many forks over the options of a `Choice` are open
        self.describing = False  # text that is made now is only an exception's message
        self.unfinished = Box(0)  # how many generators wait in the middle of a `finally` or `with`
        self._labels: list[Label] = []
        self._sites: dict[Jump, Block] = {}

    def apart(self) -> Tracer:
        """A tracer for a routine that is called here. It knows nothing of this path."""
        other = Tracer(self.function, self.target, self.frame, self.plan, self.outside)
        other.block, other.position, other.steps = [], self.position, self.steps
        other.calls, other.rolling = self.calls[:], Rolling(rolled=self.rolling.rolled, apart=True)
        other.recursions = dict.fromkeys(self.recursions)
        return other

    @contextmanager
    def within(self, frame: Frame) -> Iterator[None]:
        outer, position, self.frame = self.frame, self.position, frame
        self.frames.append(frame)
        try:
            yield
        finally:
            self.frames.pop()
            self.frame, self.position = outer, position

    def limit_size(self, fix: str) -> None:
        shortcuts = self.outside.shortcuts
        shortcuts.size = max(shortcuts.size, self.emitted)
        if not shortcuts.allowed and shortcuts.size > shortcuts.MOST_WITHOUT:
            raise UnsupportedError("this is too large", self.position).because(Reason.PAST_LIMIT)
        enforce("program size", self.emitted - self.invoked, self.position, fix)

    def checkpoint(self) -> Checkpoint:
        transforms = len(self.function.transforms)
        return Checkpoint(
            next_serial(), len(self.block), self.heap.mark(), self.emitted, self.invoked, transforms
        )

    def restore(self, point: Checkpoint) -> None:
        """Forget all that was traced since `point`, which is in the current block."""
        del self.block[point.statements :]
        del self.function.transforms[point.transforms :]
        self.heap.undo(point.journal)
        self.forget_since(point.serial)
        self.emitted, self.invoked = point.emitted, point.invoked
        while self.in_place and self.in_place[-1][0] > point.serial:
            self.in_place.pop()
        for label in self._labels:
            while label.arrivals and label.arrivals[-1].jump.serial > point.serial:
                label.arrivals.pop()

    def has_written_since(self, point: Checkpoint) -> bool:
        """Whether something older than `point`, which is in the current block, may have changed."""
        emitted = list(operations(self.block[point.statements :]))
        if any(each.code is op.RECURSE for each in emitted):
            return True
        changed = [buffer.serial for each in emitted for buffer in written(each)]
        changed += [box.serial for box in self.heap.changes(point.journal)]
        return any(serial < point.serial for serial in changed)

    def decided(self, condition: Value) -> Value:
        """A branch's condition. In a recursive call, ranges may show that it is the last."""
        condition = self.settled(condition)
        if condition.code is op.CONST or not self.calls or self.calls[-1] not in self.calls[:-1]:
            return condition
        path = Path()
        self.steps += len(self._trail)
        enforce("compile-time evaluation", self.steps, self.position, _TOO_MANY_CALLS)
        for _, key, _ in self._trail:
            if isinstance(key, Value) and key.fact.within(0, 1):
                path.assume(key, bool(self.known[key].constant), True)
        mark = path.mark()
        for holds in (True, False):
            if not path.assume(condition, holds, True):
                return constant(not holds)
            path.undo(mark)
        return condition

    # Scopes

    def scope(self, body: Callable[[Label], Object]) -> Object:
        """Trace `body`, and give what it returns merged with what its jumps to the label pass."""
        label = Label(self.block, self.heap.mark())
        self._labels.append(label)
        try:
            value = body(label)
            if not label.arrivals:
                return value
            self.jump(label, value)
        except Diverted:
            if not label.arrivals:
                raise
        finally:
            self._labels.pop()
        return self._close(label)

    def jump(self, label: Label, value: Object = None) -> NoReturn:
        direct = self.block is label.block and not label.arrivals
        if direct and label is not self._labels[-1]:
            direct = not any(each.arrivals for each in self._labels[self._labels.index(label) :])
        jump = Jump(label.node, [])
        heap = {} if direct else self.heap.changes(label.mark)
        label.arrivals.append(_Arrival(jump, value, heap, self.frame.classified))
        self.block.append(jump)
        self._sites[jump] = self.block
        raise Diverted

    def _close(self, label: Label) -> Object:
        block, node, arrivals = self.block, label.node, label.arrivals
        if block[-1] is arrivals[0].jump:
            block.pop()
            del self._sites[arrivals[0].jump]
            return arrivals[0].value
        start = len(block) - 1
        while block[start].serial > arrivals[0].jump.serial:
            start -= 1
        opened, node.serial, node.body = node.serial, block[start].serial, block[start:]
        del block[start:]
        if isinstance(node.body[-1], Jump):
            self._sites[node.body[-1]] = node.body
        self.heap.undo(label.mark)
        self.forget_since(node.serial)
        merger = Merger(
            [a.heap for a in arrivals], opened, node.serial, self.position, sums=self.rolling.sums
        )
        value = merger.value([a.value for a in arrivals])
        for index, (jump, _, _, classified) in enumerate(arrivals):
            site = self._sites.pop(jump)
            site.pop()
            end = len(site)
            merger.copy(Builder(site, self.position), index, merger.buffers)
            for each in operations(site[end:]) if classified else ():
                classify_copy(each, classified)
            site.append(jump)
            jump.values = merger.arguments(index)
        for region in merger.buffers:
            self.emit(op.ALLOCATE, 0, attribute=region.buffer).serial = node.serial
        node.phis = merger.phis
        block.append(node)
        self.emitted += len(node.phis) + 1
        self.steps += len(merger.signature) // 2  # two of these take about a statement's time
        enforce("compile-time evaluation", self.steps, self.position, _TOO_MANY_WAYS)
        self.invalidate_written(node.body)
        for box, contents in (merger.abandoned() | merger.updates).items():
            self.heap.set(box, contents)
        return value

    def divert_if(self, condition: Value, action: Callable[[], object]) -> None:
        """Where `condition` holds, run `action`, which jumps or fails."""
        condition = self.decided(condition)
        if condition.code is op.CONST:
            if condition.constant:
                action()
            return
        node, mark = If(condition, [], self.position), self.heap.mark()
        self.block.append(node)
        with self.inside(node.body):
            self.assume(condition)
            try:
                action()
            except Diverted:
                self.heap.undo(mark)
        self.position = node.position
        self.assume(condition, False)

    def fork(
        self, condition: Value, then: Callable[[], Object], otherwise: Callable[[], Object]
    ) -> Object:
        condition = self.decided(condition)
        if condition.code is op.CONST:
            return then() if condition.constant else otherwise()
        position = self.position

        def body(label: Label) -> Object:
            self.divert_if(condition, lambda: self.jump(label, then()))
            try:
                return otherwise()
            finally:
                self.position = position

        return self.scope(body)

    def possible(self, value: Object) -> Object:
        """`value`, less the options that this path rules out."""
        if not isinstance(value, Choice):
            return value
        options = [(self.settled(condition), x) for condition, x in value.options]
        left = [o for o in options if o[0].constant] or [o for o in options if o[0].constant != 0]
        return Choice(tuple(left)) if len(left) > 1 else (left or options)[0][1]

    def options(self, value: Object, action: Callable[[Object], Object]) -> Object:
        """Apply `action` to `value`, or to each of its options in turn."""
        if not isinstance(value, (Choice, Broken)):
            return action(value)
        value = self.possible(value)
        if isinstance(value, Broken):
            self.refuse_broken(value)
        if not isinstance(value, Choice):
            return action(value)
        *others, (_, last) = value.options
        position = self.position

        def body(end: Label) -> Object:
            for condition, option in others:
                self.divert_if(condition, lambda: self.jump(end, self.options(option, action)))  # noqa: B023
            try:
                self.assume(value.options[-1][0])
                return self.options(last, action)
            finally:
                self.position = position

        self.choosing += 1
        try:
            return self.scope(body)
        finally:
            self.choosing -= 1

    def each(self, value: Object, action: Callable[[Object], Object]) -> Object:
        """As `options`, for an action that needs the value itself to have been made."""
        return self.options(value, lambda x: action(resolved(self, x)))

    def require(self, condition: Value, how: Raise, details: tuple[Value, ...] = ()) -> None:
        """End the call unless `condition` holds."""
        condition = self.settled(condition)
        if condition.constant == 1:
            return
        self.emit(op.CHECK, condition, *details, attribute=how)
        if condition.constant == 0:
            self.block.append(Stop())
            raise Diverted
        self.assume(condition)

    def refuse(self, problem: str, fix: str = "") -> NoReturn:
        raise UnsupportedError(problem, self.position, fix)

    def decline(self, problem: str, fix: str = "") -> NoReturn:
        """A rule has no way for these arguments. CPython may still say what they give."""
        raise UnsupportedError(problem, self.position, fix).because(Reason.DECLINED)

    def refuse_broken(self, value: Broken) -> NoReturn:
        if value.iterator and value.iterator not in self.plan.stepwise:
            self.plan.stepwise.add(value.iterator)
            raise Replanned
        raise UnsupportedError(value.problem, self.position, value.fix).because(value.reason)
