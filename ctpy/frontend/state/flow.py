"""Control flow while tracing: scopes, forks, checks, and the journal that lets both arms run.

Python's own stack follows the traced program's. Code that jumps raises `Diverted`, which the
enclosing scope or fork catches. A scope that only its last statement leaves makes no IR at all, so
code that is known when compiling costs nothing.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from ctpy.abi.targets import Target
from ctpy.analysis.paths import Path
from ctpy.errors import Position, UnsupportedError
from ctpy.frontend.state.merge import Merger
from ctpy.frontend.state.values import Box, Broken, Choice, Frame
from ctpy.ir import op
from ctpy.ir.attributes import (
    Policy,
    Raise,
)
from ctpy.ir.builder import Builder, Operand, integer_fact, operand
from ctpy.ir.facts import ANYTHING, Fact
from ctpy.ir.memory import Access, Buffer, Storage, next_serial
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
from ctpy.ir.op import Op
from ctpy.language.types import VecType
from ctpy.limits import enforce

_ALL_MEMORY = object()
_TOO_MANY_CALLS = "Each call that a recursion may make is compiled. Bound it lower, or use a loop."
_TOO_MANY_WAYS = "Too many lists are chosen among at run time. Keep their items in one Array."


class Diverted(Exception):
    """Control has left the code being traced; the current block is complete."""


class _Arrival(NamedTuple):
    jump: Jump
    value: Any
    heap: dict[Box, Any]
    classified: frozenset[Buffer]


@dataclass(eq=False)
class Label:
    """An open scope."""

    block: Block
    mark: int
    node: Scope = field(default_factory=Scope)
    arrivals: list[_Arrival] = field(default_factory=list)


class Checkpoint(NamedTuple):
    serial: int
    statements: int
    journal: int
    emitted: int
    transforms: int


def _classify_copy(each: Value, classified: frozenset[Buffer]) -> None:
    if each.code is op.MOVE and each.transfer.source in classified:
        each.attribute = each.transfer._replace(classified=True)


class Tracer(Builder):
    """The state of one trace."""

    def __init__(
        self, function: Function, target: Target, frame: Frame, grids: dict[Position, type] | None
    ) -> None:
        super().__init__(function.body, function.position)
        self.function, self.target, self.frame = function, target, frame
        self.grids = grids  # the nested lists that go in memory; None if none may
        self.steps = 0
        self.calls: list[Any] = []  # the definitions that are running
        self.lifted: dict[int, tuple[Any, Any]] = {}  # captured objects, by identity
        self.tables: dict[Any, Any] = {}
        self.trials: list[Any] = []  # loops that are being rolled, but could be unrolled
        self.rolled: set[Any] = set()  # where such loops have been rolled before
        self.sketching = False
        self._journal: list[tuple[Box, Any]] = []
        self._labels: list[Label] = []
        self._sites: dict[Jump, Block] = {}
        self._choosing = 0

    @contextmanager
    def within(self, frame: Frame) -> Iterator[None]:
        outer, position, self.frame = self.frame, self.position, frame
        try:
            yield
        finally:
            self.frame, self.position = outer, position

    # The heap

    def set(self, box: Box, contents: Any) -> None:
        self._journal.append((box, box.contents))
        box.contents = contents

    def changes(self, mark: int) -> dict[Box, Any]:
        return {box: box.contents for box, _ in self._journal[mark:]}

    def undo(self, mark: int) -> None:
        while len(self._journal) > mark:
            box, contents = self._journal.pop()
            box.contents = contents

    def checkpoint(self) -> Checkpoint:
        transforms = len(self.function.transforms)
        return Checkpoint(
            next_serial(), len(self.block), len(self._journal), self.emitted, transforms
        )

    def restore(self, point: Checkpoint) -> None:
        """Forget all that was traced since `point`, which is in the current block."""
        del self.block[point.statements :]
        del self.function.transforms[point.transforms :]
        self.undo(point.journal)
        self.forget_since(point.serial)
        self.emitted = point.emitted
        for label in self._labels:
            while label.arrivals and label.arrivals[-1].jump.serial > point.serial:
                label.arrivals.pop()

    def has_effects(self, point: Checkpoint) -> bool:
        """Whether what was traced since `point` changed a sequence or variable from before it."""
        stores = (b for each in operations(self.block[point.statements :]) for b in written(each))
        changed = (box for box, old in self._journal[point.journal :] if old is not False)
        return any(x.serial < point.serial for group in (stores, changed) for x in group)

    # Memory: a load is reused until its buffer is written

    def _load_key(self, access: Access, offset: Value, vector: VecType | None) -> Any:
        version = self.known.get(access.buffer), self.known.get(_ALL_MEMORY)
        return access, offset if offset.constant is None else offset.constant, vector, version

    def read(
        self, access: Access, offset: Operand, fact: Fact | None, vector: VecType | None = None
    ) -> Value:
        key = self._load_key(access, operand(offset), vector)
        if key not in self.known:
            value = self.load(access, offset, vector)
            if fact:
                value.fact = value.declared = fact
            self.remember(key, value)
        if self.is_classified(access.buffer):
            natural = integer_fact(access.size, access.signed) if access.size else ANYTHING
            return self.classify(self.known[key], fact or natural)
        return self.known[key]

    def is_classified(self, buffer: Buffer) -> bool:
        """Whether what is read from it is secret, though it may be known what was put there."""
        labelled = buffer.label == "secret" and buffer.kind is not Storage.PARAMETER
        return labelled or buffer in self.frame.classified

    def write(self, access: Access, offset: Operand, value: Value) -> None:
        """Store a value that fits the access."""
        self.store(access, offset, value)
        self.remember(self._load_key(access, operand(offset), value.vector), value)

    def emit(self, code: Op, *arguments: Operand, **rest: Any) -> Value:
        result = super().emit(code, *arguments, **rest)
        _classify_copy(result, self.frame.classified)
        for buffer in written(result):
            self.invalidate(buffer)
        return result

    def invalidate(self, buffer: Buffer | None = None) -> None:
        self.remember(buffer or _ALL_MEMORY, Value(op.UNDEFINED))

    def last_write(self, buffer: Buffer) -> int:
        """The serial after which, on this path, `buffer` has not been written."""
        return self.known[buffer].serial if buffer in self.known else 0

    def repeat(self, *arguments: Any, **rest: Any) -> list[Value]:
        results = super().repeat(*arguments, **rest)
        self.invalidate()
        return results

    # What the path implies

    def assume(self, condition: Value, holds: bool = True) -> None:
        if condition.code is op.CONST:
            return
        self.remember(condition, constant(holds))
        first, last = condition.arguments[:1], condition.arguments[-1:]
        if condition.code is op.XOR and last[0].constant == 1:
            self.assume(first[0], not holds)
        elif condition.code is op.EQ and holds and last[0].code is op.CONST:
            self.remember(first[0], last[0])

    def settled(self, value: Value) -> Value:
        """`value`, or the constant that it must be here."""
        if value.code is op.XOR and value.arguments[0] in self.known:
            return self.apply(op.XOR, self.known[value.arguments[0]], value.arguments[1])
        return self.known.get(value, value)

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

    def scope(self, body: Callable[[Label], Any]) -> Any:
        """Trace `body`, and give what it returns merged with what its jumps to the label pass."""
        label = Label(self.block, len(self._journal))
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

    def jump(self, label: Label, value: Any = None) -> NoReturn:
        inner = self._labels[self._labels.index(label) :]
        direct = self.block is label.block and not any(each.arrivals for each in inner)
        jump = Jump(label.node)
        heap = {} if direct else self.changes(label.mark)
        label.arrivals.append(_Arrival(jump, value, heap, self.frame.classified))
        self.block.append(jump)
        self._sites[jump] = self.block
        raise Diverted

    def _close(self, label: Label) -> Any:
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
        self.undo(label.mark)
        self.forget_since(node.serial)
        merger = Merger([a.heap for a in arrivals], opened, node.serial, self.position)
        value = merger.value([a.value for a in arrivals])
        for index, (jump, _, _, classified) in enumerate(arrivals):
            site = self._sites.pop(jump)
            site.pop()
            end = len(site)
            merger.copy(Builder(site, self.position), index, merger.buffers)
            for each in operations(site[end:]) if classified else ():
                _classify_copy(each, classified)
            site.append(jump)
            jump.values = merger.arguments(index)
        for region in merger.buffers:
            self.emit(op.ALLOCATE, 0, attribute=region.buffer).serial = node.serial
        node.phis = merger.phis
        block.append(node)
        self.emitted += len(node.phis) + 1
        self.steps += len(merger.signature) // 2  # two of these take about a statement's time
        enforce("compile-time evaluation", self.steps, self.position, _TOO_MANY_WAYS)
        for buffer in {buffer for each in operations(node.body) for buffer in written(each)}:
            self.invalidate(buffer)
        for box, contents in merger.updates.items():
            self.set(box, contents)
        return value

    def divert_if(self, condition: Value, action: Callable[[], object]) -> None:
        """Where `condition` holds, run `action`, which jumps or fails."""
        condition = self.decided(condition)
        if condition.code is op.CONST:
            if condition.constant:
                action()
            return
        node, mark = If(condition, [], self.position), len(self._journal)
        self.block.append(node)
        with self.inside(node.body):
            self.assume(condition)
            try:
                action()
            except Diverted:
                self.undo(mark)
        self.position = node.position
        self.assume(condition, False)

    def fork(self, condition: Value, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        condition = self.decided(condition)
        if condition.code is op.CONST:
            return then() if condition.constant else otherwise()
        position = self.position

        def body(label: Label) -> Any:
            self.divert_if(condition, lambda: self.jump(label, then()))
            try:
                return otherwise()
            finally:
                self.position = position

        return self.scope(body)

    def possible(self, value: Any) -> Any:
        """`value`, less the options that this path rules out."""
        if not isinstance(value, Choice):
            return value
        options = [(self.settled(condition), x) for condition, x in value.options]
        left = [o for o in options if o[0].constant] or [o for o in options if o[0].constant != 0]
        return Choice(tuple(left)) if len(left) > 1 else (left or options)[0][1]

    def each(self, value: Any, action: Callable[[Any], Any]) -> Any:
        """Apply `action` to `value`, or to each of its options in turn."""
        value = self.possible(value)
        if isinstance(value, Broken):
            self.refuse_broken(value)
        if not isinstance(value, Choice):
            return action(value)
        (condition, first), *rest = value.options
        self._choosing += 1
        try:
            return self.fork(
                condition,
                lambda: self.each(first, action),
                lambda: self.each(Choice(tuple(rest)), action),
            )
        finally:
            self._choosing -= 1

    # Errors

    def check(
        self,
        condition: Operand,
        exception: type[BaseException],
        message: str,
        problem: str,
        details: tuple[Value, ...] = (),
        policy: Policy | None = None,
    ) -> None:
        """Raise unless `condition` holds. `problem` says, for a refusal, what may go wrong."""
        condition = self.settled(operand(condition))
        if condition.constant == 1:
            return
        usual = Policy.DEFER if self.frame.options.secret_errors == "defer" else Policy.REFUSE
        how = Raise(exception, message, problem, policy or usual)
        self.emit(op.CHECK, condition, *details, attribute=how)
        if condition.constant == 0:
            self.block.append(Stop())
            raise Diverted
        self.assume(condition)

    def prove(self, condition: Operand, problem: str, fix: str) -> None:
        """Refuse to compile unless `condition` is shown to hold."""
        self.check(condition, UnsupportedError, fix, problem, policy=Policy.PROVE)

    def fail(self, exception: type[BaseException], message: str) -> NoReturn:
        escaped = message.replace("{", "{{").replace("}", "}}")
        self.check(0, exception, escaped, f"this may raise {exception.__name__}: {message}")
        raise AssertionError

    def mistyped(self, message: str, exception: type[BaseException] = TypeError) -> NoReturn:
        """An error of types is the program's own fault, unless another option may be chosen."""
        if self._choosing and not self.grids:  # what a grid cannot do, a list may
            self.fail(exception, message)
        self.refuse(f"{message} (Python raises {exception.__name__} here)")

    def evaluate(self, compute: Callable[[], Any]) -> Any:
        """Run something pure now; what it raises, the compiled code raises."""
        try:
            return compute()
        except (TypeError, AttributeError) as error:
            self.mistyped(str(error), type(error))
        except (ArithmeticError, LookupError, ValueError, struct.error) as error:
            self.fail(type(error), str(error))

    def refuse(self, problem: str, fix: str = "") -> NoReturn:
        raise UnsupportedError(problem, self.position, fix)

    def refuse_broken(self, value: Broken) -> NoReturn:
        raise UnsupportedError(value.problem, self.position, value.fix).because(value.reason)
