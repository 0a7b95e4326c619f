"""Turns a recursive function into loops and a stack, so that its body is there only once.

If an activation calls itself at most once, one loop goes down and another comes back up. The depth
is then each loop's own counter, and is public. Otherwise each round of one loop runs one segment,
and a secret that decides a call makes the depth secret too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctpy.errors import SecretError
from ctpy.ir import op
from ctpy.ir.attributes import Policy, Raise
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import Builder, Operand
from ctpy.ir.facts import between
from ctpy.ir.linear import split_constant
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    If,
    Jump,
    Loop,
    Profiled,
    Scope,
    Stop,
    Value,
    constant,
    walk,
)
from ctpy.ir.recursion.segments import BetterUnrolled, Segment, Site, find_sites
from ctpy.limits import limit

__all__ = ["TOO_DEEP", "BetterUnrolled", "Recursion", "unwind"]

TOO_DEEP = Raise(SecretError, "", "the recursion may pass max_depth", Policy.BOUND)

_MODEST = 60_000  # operations

_Leave = Callable[[Segment, Value], None]


@dataclass
class Recursion:
    body: Block  # as `segments` describes it
    parameters: list[Value]  # phis
    arguments: list[Value]  # of the outermost call
    results: list[Value]  # phis
    max_depth: int
    max_iterations: int | Profiled | None


def unwind(b: Builder, recursion: Recursion) -> None:
    """Append the loops. Afterwards `recursion.results` are those of the outermost call."""
    unwinding = _Unwinding(b, recursion)
    unwinding.bound_counters()
    calls = unwinding.most_calls()
    if calls is not None and calls <= 1:
        unwinding.down_and_up()
    elif unwinding.may_grow() and unwinding.size_unrolled() <= _MODEST:
        raise BetterUnrolled
    else:
        unwinding.by_segments(calls)


class _Stack:
    """A list for each value that an activation needs after a call, with an item for each depth."""

    def __init__(self, b: Builder, sites: Sequence[Site], depth: int, in_step: bool) -> None:
        """If `in_step`, no call that has returned reads what a deeper one writes."""
        self.b, self.lists = b, dict[Value | None, Buffer]()
        # A loop that a secret has left goes on, and its later rounds must not replace these.
        masked = {None, *(x for site in sites for x in site.loop_values())}
        for value in dict.fromkeys([None, *(x for site in sites for x in site.live)]):
            vector = value and value.vector
            buffer = Buffer(value.name if value else "", Storage.LOCAL, b.position)
            buffer.elastic, buffer.passed = not vector, in_step and value not in masked
            b.emit(op.ALLOCATE, depth * (vector.size if vector else 1), attribute=buffer)
            self.lists[value] = buffer

    def _place(self, value: Value | None, depth: Value) -> tuple[Access, Value]:
        size = value.vector.size if value and value.vector else 0
        return Access(self.lists[value], size), self.b.mul(depth, size or 1)

    def push(self, segment: Segment, site: Site, depth: Value) -> None:
        self.b.store(*self._place(None, depth), site.number)
        for value in site.live:
            self.b.store(*self._place(value, depth), segment.value(value))

    def site_at(self, depth: Value) -> Value:
        return self.b.load(*self._place(None, depth))

    def pop(self, segment: Segment, site: Site, depth: Value) -> None:
        for value in site.live:
            loaded = segment.values[value] = self.b.load(*self._place(value, depth), value.vector)
            loaded.name = value.name
            loaded.declared = value.declared if value.code is op.PHI else loaded.declared


class _Unwinding:
    def __init__(self, b: Builder, recursion: Recursion) -> None:
        self.b, self.recursion, self.position = b, recursion, b.position
        self.sites = find_sites(recursion.body, recursion.parameters)

    def most_calls(self) -> int | None:
        """That one activation makes; None if it makes them in a loop."""
        following: dict[int, list[int]] = {site.number: [] for site in self.sites.values()}
        for site in self.sites.values():

            def note(
                segment: Segment, end: Value, calls: list[int] = following[site.number]
            ) -> None:
                calls += [self.sites[end].number] if end in self.sites else []
                segment.b.block.append(Stop())

            Segment(Builder([]), self.recursion.body, note).after(site.path, self.recursion.results)
        longest: dict[int, int] = {}
        for number, later in reversed(following.items()):
            if any(each <= number for each in later):
                return None
            longest[number] = 1 + max((longest[each] for each in later), default=0)
        return max(longest.values(), default=0)

    def bound_counters(self) -> None:
        """A parameter that each call moves by a constant goes no further than the depth allows."""
        recursion = self.recursion
        for index, parameter in enumerate(recursion.parameters):
            moves = [split_constant(call.arguments[index]) for call in self.sites]
            start = recursion.arguments[index].fact
            if not parameter.vector and all(base is parameter for base, _ in moves):
                steps = [0, *(step * (recursion.max_depth - 1) for _, step in moves)]
                reach = between(start.lo + min(steps), start.hi + max(steps))
                parameter.declared = parameter.declared.meet(reach)

    def may_grow(self) -> bool:
        """Whether numbers with no bound as yet are returned, or passed on and more than counted."""
        last = self.recursion.body[-1]
        assert isinstance(last, Value)
        passed = [split_constant(x)[0] for call in self.sites for x in call.arguments]
        new = [*last.arguments, *(x for x in passed if x.code is not op.PHI)]
        return not all(x.vector or x.fact.bounded or x in self.recursion.parameters for x in new)

    def size_unrolled(self) -> int:
        levels, size = range(min(self.recursion.max_depth, 64)), len([*walk(self.recursion.body)])
        return size * sum([len(self.sites) ** level for level in levels])

    def _like(self, phis: Sequence[Value]) -> list[Value]:
        made = [self.b.phi(each.declared, each.vector) for each in phis]
        for new, old in zip(made, phis, strict=True):
            new.name = old.name
        return made

    def _depth(self) -> Value:
        return self.b.phi(between(0, self.recursion.max_depth - 1))

    def _when(self, condition: Value, body: Callable[[], None]) -> None:
        self.b.block.append(node := If(condition, [], self.b.position))
        with self.b.inside(node.body):
            body()

    def _fail_if_last(self, depth: Value) -> None:
        def fail() -> None:
            self.b.emit(op.CHECK, 0, attribute=TOO_DEEP)
            self.b.block.append(Stop())

        self._when(self.b.le(self.recursion.max_depth - 1, depth), fail)

    def _start(self, parameters: Sequence[Value], leave: _Leave) -> None:
        segment = Segment(self.b, self.recursion.body, leave)
        segment.values.update(zip(self.recursion.parameters, parameters, strict=True))
        segment.from_start()

    def _resume(
        self, stack: _Stack, number: Value, depth: Value, results: list[Value], leave: _Leave
    ) -> None:
        """Go on after the call that has this number."""

        def run(site: Site) -> None:
            segment = Segment(self.b, self.recursion.body, leave)
            stack.pop(segment, site, depth)
            segment.after(site.path, results)

        *others, last = self.sites.values()
        for site in others:
            self.b.position = self.position
            self._when(self.b.eq(number, site.number), lambda: run(site))  # noqa: B023
        run(last)

    def _loop(self, phis: list[Value], starts: Sequence[Value], count: Operand | None) -> Loop:
        loop = Loop(self.position, phis, [constant(0), *starts], phis[:])
        loop.count = None if count is None else self.b.add(count, 0)
        self.b.block.append(loop)
        return loop

    def down_and_up(self) -> None:
        b, recursion = self.b, self.recursion
        stack = _Stack(b, list(self.sites.values()), recursion.max_depth, in_step=True)
        bottom = Scope(phis=[self._depth(), *self._like(recursion.results)])
        with b.inside(bottom.body):
            self._go_down(stack, bottom)
        b.block.append(bottom)
        top = Scope(phis=recursion.results)
        with b.inside(top.body):
            self._come_up(stack, bottom.phis[0], bottom.phis[1:], top)
        b.block.append(top)

    def _go_down(self, stack: _Stack, bottom: Scope) -> None:
        b, recursion, depth = self.b, self.recursion, self._depth()
        phis = [depth, *self._like(recursion.parameters)]
        loop = self._loop(phis, recursion.arguments, recursion.max_depth)
        called = Scope(phis=self._like(recursion.parameters))

        def leave(segment: Segment, end: Value) -> None:
            if end in self.sites:
                stack.push(segment, self.sites[end], depth)
                b.block.append(Jump(called, segment.all(end.arguments)))
            else:
                b.block.append(Jump(bottom, [depth, *segment.all(end.arguments)]))

        with b.inside(loop.body):
            b.emit(op.ROUND, attribute=loop)
            with b.inside(called.body):
                self._start(phis[1:], leave)
            b.block.append(called)
            b.position = self.position
            self._fail_if_last(depth)
            loop.nexts = [b.add(depth, 1), *called.phis]

    def _come_up(self, stack: _Stack, reached: Value, results: list[Value], top: Scope) -> None:
        b, most, counter = self.b, self.recursion.max_depth, self._depth()
        loop = self._loop([counter, *self._like(results)], results, most)
        returned = Scope(phis=self._like(results))

        def leave(segment: Segment, end: Value) -> None:
            b.block.append(Jump(returned, segment.all(end.arguments)))

        with b.inside(loop.body):
            b.emit(op.ROUND, attribute=loop)
            depth = b.sub(most - 1, counter)
            with b.inside(returned.body):
                b.leave_if(b.le(reached, depth), returned, loop.phis[1:])
                self._resume(stack, stack.site_at(depth), depth, loop.phis[1:], leave)
            b.block.append(returned)
            b.position = self.position
            b.leave_if(b.eq(counter, most - 1), top, returned.phis)
            loop.nexts = [b.add(counter, 1), *returned.phis]

    def by_segments(self, calls: int | None) -> None:
        """The loop's state is the depth, the call to go on after or 0, arguments and results."""
        b, recursion = self.b, self.recursion
        stack = _Stack(b, list(self.sites.values()), recursion.max_depth, in_step=False)

        def state() -> list[Value]:
            number = b.phi(between(0, len(self.sites)))
            return [self._depth(), number, *self._like(recursion.parameters + recursion.results)]

        counter, following = b.phi(between(0, 1 << 63)), Scope(phis=state())
        depth, number, *rest = phis = state()
        arguments, results = rest[: len(recursion.parameters)], rest[len(recursion.parameters) :]
        top = Scope(phis=recursion.results)

        def leave(segment: Segment, end: Value) -> None:
            values = segment.all(end.arguments)
            if end in self.sites:
                self._fail_if_last(depth)
                stack.push(segment, self.sites[end], depth)
                values = [b.add(depth, 1), constant(0), *values, *results]
            else:
                b.leave_if(b.lt(depth, 1), top, values)
                above = b.sub(depth, 1)
                values = [above, stack.site_at(above), *arguments, *values]
            b.block.append(Jump(following, values))

        with b.inside(top.body):
            starts = [constant(0), constant(0), *recursion.arguments, *[UNDEFINED] * len(results)]
            loop = self._loop([counter, *phis], starts, None)
            loop.is_recursion = True
            loop.max_iterations = self._most_segments(calls) or recursion.max_iterations
            with b.inside(loop.body):
                b.emit(op.ROUND, attribute=loop)
                with b.inside(following.body):
                    self._when(b.eq(number, 0), lambda: self._start(arguments, leave))
                    self._resume(stack, number, depth, results, leave)
                b.block.append(following)
                loop.nexts = [b.add(counter, 1), *following.phis]
        b.block.append(top)

    def _most_segments(self, calls: int | None) -> int | None:
        """Each activation has a first segment, and each but the outermost starts another."""
        depth = self.recursion.max_depth
        if calls is None or depth > limit("derived loop bound").bit_length():
            return None
        most: int = 2 * sum(calls**level for level in range(depth)) - 1
        return most if most <= limit("derived loop bound") else None
