"""Infer which values, buffers and paths are secret.

Think of two calls that differ only in their secrets, run in lockstep. Past a secret branch one of
them may be *waiting* at the end of a construct while the other goes on. Code is under secret
control while anything is waiting, and a write there is masked if a waiting call can read it.
Sets `.secret` everywhere; reports nothing, which is left to `refuse_leaks`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ctpy.ir import op
from ctpy.ir.attributes import Word
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Statement,
    Stop,
    Value,
    ends,
    incoming,
    read,
    walk,
    written,
)
from ctpy.ir.routines import Subroutine, subroutine_of

_CALLS = frozenset({op.INVOKE, op.RESULT, op.RESULTS, op.ENTER, op.ENTERED})

Construct = If | Scope
Waiting = frozenset[Construct]
Carrier = Value | Buffer
# Given an `invoke`: whether each of its results is secret, and then each buffer that it writes.
Effect = Callable[[Value], list[bool]]


@dataclass
class Control:
    """What secrets do to the control flow."""

    waiting: dict[Statement, Waiting] = field(default_factory=dict)  # only where not empty
    resumes: dict[Construct, Waiting] = field(default_factory=dict)  # what still waits after it
    destination: dict[Jump | Stop, Construct] = field(default_factory=dict)  # of soft jumps
    order: dict[Statement | Buffer, int] = field(default_factory=dict)  # inner ones are later
    masked: set[Value] = field(default_factory=set)
    branch: dict[Construct, If] = field(default_factory=dict)  # a secret branch that parts calls
    source: dict[Carrier, Carrier | None] = field(default_factory=dict)  # whence each secret came

    def cause(self, statement: Statement) -> If:
        """A secret branch that decides whether `statement` runs."""
        return self.branch[max(self.waiting[statement], key=self.order.__getitem__)]


def infer_labels(
    function: Function, secrets: Iterable[Carrier] = (), effect_of: Effect | None = None
) -> Control:
    """The last two are for a routine's secret arguments, and for code that invokes routines."""
    return _Inference(function, effect_of).run(secrets)


class _Inference:
    def __init__(self, function: Function, effect_of: Effect | None) -> None:
        self.function, self.effect_of = function, effect_of
        self.results: dict[Value, list[Value]] = defaultdict(list)  # of each `invoke`
        self.control = Control()
        self.users: dict[Carrier, list[Carrier]] = defaultdict(list)
        self.order = self.control.order
        self.arriving: dict[Construct | Loop, set[Construct]] = defaultdict(set)
        self.soft: dict[Scope, dict[Jump, bool]] = defaultdict(dict)  # true if it may run again
        self.loops: list[Loop] = []
        self.own: list[Buffer] = []  # what is passed to the subroutine that this is in
        self.changed = False

    def run(self, secrets: Iterable[Carrier]) -> Control:
        for source in (*self._connect(), *secrets):
            self.taint(source, None)
        self.changed = True
        while self.changed:
            self.changed = False
            self.block(self.function.body, frozenset())
        return self.control

    def _connect(self) -> list[Carrier]:
        """Build the graph of data flow, with all of it public. Gives the sources of secrets."""
        sources: list[Carrier] = []
        for buffer in self.function.buffers:
            buffer.secret = False
            if buffer.kind is Storage.PARAMETER and buffer.label == "secret":
                sources.append(buffer)
        for phi, values in incoming(self.function.body).items():
            phi.secret = False
            for value in values:
                self.users[value].append(phi)
        for index, each in enumerate(walk(self.function.body), 1):
            self.order[each] = index
            if not isinstance(each, Value):
                continue
            each.secret = False
            if each.code.meaning:  # it only computes
                for argument in each.arguments:
                    if argument.code is not op.CONST:
                        self.users[argument].append(each)
                continue
            if each.code is op.ALLOCATE:
                self.order[each.buffer], each.buffer.secret = index, False
            if each.code in _CALLS:
                self._connect_call(each, index)
            for buffer in read(each):
                if buffer.label == "secret":
                    buffer.secret = False
                    sources.append(buffer)
            if each.code is op.RELEASE or each.code in _CALLS:
                continue
            released = each.code is op.MOVE and each.transfer.release
            # An address says nothing of what is there, and a C function has labels of its own.
            unread = released or each.code is op.ADDRESS
            inputs: list[Carrier] = [*each.arguments, *(() if unread else read(each))]
            for source in inputs if each.code is not op.CALL else ():
                self.users[source].append(each)
            self.users[each] += written(each)
            if each.code is op.INPUT:
                slot = self.function.slots[each.attribute_as(Word).slot]
                sources += [each] if slot.scalar and slot.secret else []
            elif each.code in (op.RANDOM, op.CLASSIFY):
                sources.append(each)
            elif each.code is op.MOVE and each.transfer.classified and not released:
                sources.append(each)
            elif each.code is op.CALL:
                sources += each.foreign.writes
                if each.foreign.gate.secret_result:
                    sources.append(each)
        return sources

    def _connect_call(self, each: Value, index: int) -> None:
        """No data flows through these. A subroutine's own code says what it does."""
        if each.code is op.RESULT:
            self.results[each.arguments[0]].append(each)
        elif each.code is op.ENTERED:
            for buffer in each.attribute_as(Subroutine).memory:
                buffer.secret = False
        elif each.code is op.INVOKE:
            for buffer in each.call.made:
                self.order[buffer], buffer.secret = index, False

    def invoke(self, call: Value, waiting: Waiting) -> None:
        assert self.effect_of
        given: list[Carrier] = [*call.arguments, *call.call.reads]
        source = next((each for each in given if each.secret), None)
        secret, writes = self.effect_of(call), call.call.writes
        for result in self.results[call]:
            if secret[result.number]:
                self.taint(result, source)
        for buffer, is_secret in zip(writes, secret[len(secret) - len(writes) :], strict=True):
            if is_secret:
                self.taint(buffer, source)
            elif waiting and (branch := self.masking(buffer, waiting)):
                self.taint(buffer, branch.condition)

    def taint(self, carrier: Carrier, source: Carrier | None) -> None:
        pending = [(carrier, source)]
        for each, origin in pending:  # breadth first, so that explanations are short
            if not each.secret:
                each.secret, self.control.source[each], self.changed = True, origin, True
                for user in self.users.get(each, ()):
                    if not user.secret:
                        pending.append((user, each))

    def block(self, block: Block, waiting: Waiting) -> Waiting:
        for each in block:
            if waiting:
                self.control.waiting[each] = waiting
            if isinstance(each, Value):
                if each.code is op.INVOKE:
                    self.invoke(each, waiting)
                elif waiting and each.code.writes:
                    self.write(each, waiting)
                if waiting and each.code is op.ROUND:  # at its bound, the loop is left from here
                    self.arriving[max(waiting, key=self.order.__getitem__)] |= waiting
            elif isinstance(each, If):
                if each.condition.secret:
                    self.control.branch[each] = each
                    self.block(each.body, waiting | {each})
                    waiting = self.resume(each, waiting)
                elif subroutine := subroutine_of(each):
                    self.own = subroutine.memory
                    self.block(each.body, waiting)
                    self.own = []
                else:
                    self.block(each.body, waiting)
            elif isinstance(each, Scope):
                self.block(each.body, waiting)
                waiting = self.resume(each, frozenset())
                self.mix(each)
            elif isinstance(each, Loop):
                self.loop(each, waiting)
            else:
                self.leave(each, waiting)
        return waiting

    def resume(self, construct: Construct, waiting: Waiting) -> Waiting:
        self.control.resumes[construct] = (waiting | self.arriving[construct]) - {construct}
        return self.control.resumes[construct]

    def write(self, operation: Value, waiting: Waiting) -> None:
        for buffer in written(operation):
            if branch := self.masking(buffer, waiting):
                self.control.masked.add(operation)
                self.taint(operation, branch.condition)

    def masking(self, buffer: Buffer, waiting: Waiting) -> If | None:
        """The secret branch that masks a write, if a waiting call could read the buffer."""
        latest = max(waiting, key=self.order.__getitem__)
        if buffer.passed and buffer not in self.own:
            return None
        is_older = self.order.get(buffer, 0) < self.order[latest]
        return self.control.branch[latest] if is_older else None

    def loop(self, loop: Loop, waiting: Waiting) -> None:
        self.loops.append(loop)
        carried = self.arriving[loop]
        after = self.block(loop.body, waiting | carried)
        self.loops.pop()
        if not ends(loop.body) and not after <= carried:
            carried |= after
            self.changed = True
        loop.needs_bound = bool(carried)

    def leave(self, statement: Jump | Stop, waiting: Waiting) -> None:
        """Control really goes to the innermost place where a call may be waiting."""
        places = [*waiting, statement.target] if isinstance(statement, Jump) else [*waiting]
        if not places:
            return
        place = max(places, key=self.order.__getitem__)
        self.arriving[place] |= waiting
        if place not in waiting:
            return
        self.control.destination[statement] = place
        if isinstance(statement, Jump):
            self.arriving[place].add(statement.target)
            self.control.branch.setdefault(statement.target, self.control.branch[place])
            repeats = bool(self.loops) and self.order[self.loops[-1]] > self.order[statement.target]
            self.soft[statement.target][statement] = repeats

    def mix(self, scope: Scope) -> None:
        """A phi is secret if a secret picks which jump, or which round, sets it."""
        for index, phi in enumerate(scope.phis if scope in self.soft else ()):
            ways = [
                (jump.values[index], repeats)
                for jump, repeats in self.soft[scope].items()
                if jump.values[index] is not UNDEFINED
            ]
            values = {value if value.constant is None else value.constant for value, _ in ways}
            varies = any(repeats and value.code is not op.CONST for value, repeats in ways)
            if len(values) > 1 or varies:
                self.taint(phi, self.control.branch[scope].condition)
