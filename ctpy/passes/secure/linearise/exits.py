"""The ways out of a body: success, a failed check, and a deferred error.

All of them meet at one `exit`. A failure zeroes the results; a deferred error zeroes the written
parameters too, and takes the place of any failure that follows it.
"""

from __future__ import annotations

import errno
import re
from collections.abc import Callable

from ctpy.abi.entry import FIRST_FAILURE, Failure
from ctpy.analysis.provenance import in_users_code
from ctpy.build import Argument, Note
from ctpy.errors import Position, SecretError
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.facts import BOOLEAN, between
from ctpy.ir.nodes import (
    Block,
    Function,
    If,
    Jump,
    Loop,
    Scope,
    Value,
    constant,
    ends,
)

_STATUS = between(0, (1 << 31) - 1)
_WORD = between(-1 << 63, (1 << 63) - 1)


class Exits:
    def __init__(self, function: Function, b: Builder, defers: bool) -> None:
        self.function, self.b, self.defers = function, b, defers
        self._out = Scope(phis=[b.phi(_STATUS)])
        self._finish = Scope(phis=[b.phi(_STATUS)])
        self._failed = b.phi(BOOLEAN, secret=True)
        self._deferred: Note | None = None  # the report's line for the latest deferred error
        self._rounds = b.phi(between(0, 1 << 63))

    def around(self, body: Callable[[], None]) -> None:
        b = self.b
        with b.inside(self._out.body):
            b.emit(op.ASSIGN, 0, attribute=self._failed)
            b.emit(op.ASSIGN, 0, attribute=self._rounds)
            with b.inside(self._finish.body):
                body()
                if not ends(b.block):
                    b.block.append(Jump(self._finish, [constant(0)]))
            b.block.append(self._finish)
            b.position = self.function.position
            self._clean_up(self._finish.phis[0])
        b.block.append(self._out)
        b.emit(op.EXIT, self._out.phis[0])

    def _clean_up(self, status: Value) -> None:
        b, function = self.b, self.function
        if self._deferred:
            failed = b.release(self.failed(), self._deferred)
            message = f"{function.name}() failed in a way that depends on a secret"
            status = b.select(failed, self._status(SecretError, message), status)
            written = [
                buffer
                for buffer in function.buffers
                if buffer.kind is Storage.PARAMETER and function.slots[buffer.slot or 0].written
            ]
            b.when(failed, lambda: self._zero(written))
        if any(not failure.argument for failure in function.failures):
            results = [buffer for buffer in function.buffers if buffer.kind is Storage.RESULT]
            b.when(b.ne(status, 0), lambda: self._zero(results))
        if function.adaptive:  # last, since even a call that fails has shown its rounds
            b.store(Access(function.adaptive[1], 8), 0, b.current(self._rounds))
        b.block.append(Jump(self._out, [status]))

    def _zero(self, buffers: list[Buffer]) -> None:
        for buffer in buffers:
            self.b.emit(op.FILL, 0, self.b.extent(buffer), attribute=Access(buffer))

    def _status(
        self,
        exception: type,
        message: str,
        argument: bool = False,
        parts: tuple[Argument, ...] | None = None,
    ) -> Value:
        failure = Failure(f"{exception.__module__}:{exception.__qualname__}", message, argument)
        known = list(zip(self.function.failures, self.function.arguments, strict=True))
        if (failure, parts) in known:
            return constant(FIRST_FAILURE + known.index((failure, parts)))
        self.function.failures.append(failure)
        self.function.arguments.append(parts)
        return constant(FIRST_FAILURE + len(known))

    @property
    def may_have_failed(self) -> bool:
        return self._deferred is not None

    def failed(self) -> Value:
        return self.b.current(self._failed)

    def defer(self, fails: Value, position: Position, problem: str) -> None:
        self._deferred = self.function.note_release("deferred error", position, problem)
        place = in_users_code(position)
        self.function.causes.append(Note("cause", place.file, place.line, problem))
        self.b.emit(op.ASSIGN, self.b.apply(op.OR, self.failed(), fails), attribute=self._failed)

    def note_rounds(self, rounds: Value) -> None:
        most = self.b.apply(op.MAX, self.b.current(self._rounds), rounds)
        self.b.emit(op.ASSIGN, most, attribute=self._rounds)

    def stop(self) -> None:
        """Only a call whose error is deferred gets here."""
        self.b.block.append(Jump(self._finish, [constant(0)]))

    def check(self, check: Value) -> None:
        b, how = self.b, check.raises
        condition, *details = check.arguments
        argument = how.policy is Policy.ARGUMENT
        if condition.secret:
            detail = f"whether `{how.problem}` is in its declared range"
            listed = self.function.note_release("argument check", check.position, detail)
            condition = b.release(condition, listed)
        failing: Block = []
        with b.inside(failing):
            shown = self._show(details)
            parts = how.arguments and tuple((n, form, shown(x)) for n, form, x in how.arguments)
            status = self._status(how.exception, shown(how.message), argument, parts)
            b.block.append(Jump(self._out if argument else self._finish, [status]))
        if condition.constant == 0:
            b.block += failing
        else:
            b.block.append(If(b.negate(condition), failing, check.position))

    def draw_random(self, request: Value) -> None:
        """Ask the kernel until it has filled the buffer, or fails for good."""
        b, filled = self.b, Scope()
        counter = b.phi(between(0, 1 << 63))
        retry = Loop(request.position, [counter], [constant(0)], [counter])
        with b.inside(retry.body):
            count = b.emit(op.RANDOM, attribute=request.buffer, fact=_WORD)
            b.leave_if(b.eq(count, b.extent(request.buffer)), filled)
            failed = b.all(b.lt(count, 0), b.ne(count, -errno.EINTR))
            b.leave_if(
                failed, self._finish, [self._status(OSError, "the kernel gave no random bytes")]
            )
        filled.body.append(retry)
        b.block.append(filled)

    def _show(self, details: list[Value]) -> Callable[[str], str]:
        """Leave the numbers that the caller may see. Gives what takes the others out of a text."""
        hidden = {
            str(index): "<secret>" if value.secret else "<a wide integer>"
            for index, value in enumerate(details)
            if value.secret or not value.fact.within(_WORD.lo, _WORD.hi)
        }
        if details:
            buffer = self.function.details = self.function.details or Buffer(
                "details", Storage.LOCAL, label="public"
            )
            buffer.size = max(buffer.size or 0, 8 * len(details))
            for index, value in enumerate(details):
                self.b.store(
                    Access(buffer, 8, True), 8 * index, 0 if str(index) in hidden else value
                )
        return lambda message: re.sub(
            r"\{\{|\}\}|\{(\d+):[^}]*\}", lambda m: hidden.get(m[1], m[0]), message
        )
