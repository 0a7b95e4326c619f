"""What a routine does, found once by looking at it alone, and whether it is worth sharing."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Collection

from ctpy.analysis.ranges import infer_ranges
from ctpy.analysis.secrecy import Carrier, Control, infer_labels
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.buffers import Storage
from ctpy.ir.builder import cost_of
from ctpy.ir.cloning import Cloner, substitute
from ctpy.ir.facts import ANYTHING, container
from ctpy.ir.nodes import CONSTRUCTS, Block, Function, Jump, Loop, Scope, Value, operations, walk
from ctpy.ir.routines import Routine
from ctpy.limits import enforce, limit
from ctpy.passes.driver import Unit

# A routine is shared if it has this many more operations than a call, and does this many times
# a call's work.
_WORTH_SHARING = ((100, 40), (2000, 2))
_LOOP = 100  # operations that take as long to compile as one loop does
_ROUNDS = 8  # of a loop for which no bound is known
_CALL = 16  # the work of a jump there and back
_LARGEST_BUFFER = 1 << 16  # bytes
_UNSHARED = frozenset({op.CALL, op.ADDRESS, op.RANDOM, op.GUESS, op.SHAPE})


def labels_of(call: Value) -> tuple[bool, ...]:
    given: list[Carrier] = [*call.arguments, *call.call.reads]
    return tuple(each.secret for each in given)


class Summary:
    """A copy of a routine, tidied on its own. It holds for every call with these labels."""

    def __init__(self, routine: Routine, labels: tuple[bool, ...], summaries: Summaries) -> None:
        self.routine, self.summaries = routine, summaries
        copy = Cloner()
        self.inputs = [copy.new_buffer(each) for each in routine.inputs]
        for each in self.inputs:
            each.contents = ANYTHING if each.elastic else None
        end = Scope()
        end.body = [*copy.block(routine.body), Jump(end)]
        self.body, self.parameters = end.body, copy.all(routine.parameters)
        self.outputs = [copy.buffer(each) for each in routine.outputs]
        given: list[Carrier] = [*self.parameters, *self.inputs]
        secrets = list(itertools.compress(given, labels))
        function = Function(routine.name, routine.position, [end], buffers=self.inputs)
        control = self._tidy(function, lambda f: infer_labels(f, secrets, summaries.effect))

        self.inferred = function.inferred
        every = list(operations(self.body))
        self.results = next((each for each in every if each.code is op.RESULTS), None)
        self.checks = [each for each in every if each.code is op.CHECK]
        inner = {each: summaries.of(each) for each in every if each.code is op.INVOKE}
        failing = [*self.checks, *(call for call, each in inner.items() if each.may_fail)]
        self.may_fail: bool = bool(failing)
        self.fails_secretly: bool = (
            any(each in control.waiting for each in failing)
            or any(each.arguments[0].secret for each in self.checks)
            or any(each.fails_secretly for each in inner.values())
        )
        loops = [each for each in walk(self.body) if isinstance(each, Loop)]
        self.is_total: bool = not self.may_fail and all(map(_is_short, loops))
        self.is_total &= all(each.is_total for each in inner.values())
        self.size: int = sum(map(cost_of, every)) + _LOOP * len(loops)
        self.stands_alone: bool = self._stands_alone() and all(
            each.stands_alone for each in inner.values()
        )
        self.work: int = self._work(self.body) if self.stands_alone else 0

    def _tidy(self, function: Function, label: Callable[[Function], Control]) -> Control:
        self.summaries.inline(self.body)
        self.summaries.unit.tidy_routine(function, label)
        control = label(function)
        infer_ranges(function, control)
        return control

    @property
    def secret(self) -> list[bool]:
        """The labels of its results, and then of what it writes."""
        outcome: list[Carrier] = (
            [*self.results.arguments, *self.results.call.writes] if self.results else []
        )
        return [each.secret for each in outcome]

    def _stands_alone(self) -> bool:
        """Whether it compiles, with results that are bounded, whatever its caller knows."""
        if self.results is None or self.body[-2:-1] != [self.results]:
            return False
        if not all(x.vector or x.fact.bounded for x in self.results.arguments):
            return False
        lists = [each.contents for each in self.results.call.writes if each.elastic]
        if not all(each and each.bounded for each in lists):
            return False
        if any(each.raises.policy not in (Policy.REFUSE, Policy.DEFER) for each in self.checks):
            return False
        written = self.results.call.writes
        if self.may_fail and any(each.kind is not Storage.LOCAL for each in written):
            return False  # the caller would miss what was written before the error
        for each in walk(self.body):
            if isinstance(each, Loop):
                if each.needs_bound and not _is_short(each):
                    return False
            elif isinstance(each, Value):
                if each.code in _UNSHARED:
                    return False
                if each.code in (op.ALLOCATE, op.RESERVE):
                    if each.buffer in self.inputs or each.arguments[0].fact.hi > _LARGEST_BUFFER:
                        return False
        return True

    def _work(self, block: Block) -> int:
        """About how many operations one call runs."""
        total = 0
        for each in block:
            if isinstance(each, Value):
                total += self.summaries.of(each).work if each.code is op.INVOKE else cost_of(each)
            elif isinstance(each, CONSTRUCTS):
                rounds = (each.rounds or _ROUNDS) if isinstance(each, Loop) else 1
                total += self._work(each.body) * rounds
        return total

    @functools.cached_property
    def pays(self) -> bool:
        """A wide number costs about a product, since it may have to leave Montgomery's form."""
        assert self.results
        passed = [*self.parameters, *self.results.arguments]
        limbs = [container(min(x.fact.bits, 512)) // 64 for x in passed if not x.vector]
        call = _CALL + 2 * len(passed) + sum(4 * n * n for n in limbs if 1 < n < 8)
        saved = self.size - call
        for buffer, extent in zip((*self.inputs, *self.outputs), self.routine.extents, strict=True):
            call += extent.most * 2 if buffer.elastic else extent.most // 8
        return any(saved >= size and self.work >= n * call for size, n in _WORTH_SHARING)


class Summaries:
    fewest_calls = 2  # that share a subroutine

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self._found: dict[tuple[Routine, tuple[bool, ...]], Summary] = {}
        self._calls = _count_calls(unit.function.body, {})
        self._inlined = 0  # operations

    def of(self, call: Value) -> Summary:
        """For a call that `inline` has left, as its arguments are now labelled."""
        return self._under(routine_of(call), labels_of(call))

    def effect(self, call: Value) -> list[bool]:
        summary = self.of(call)
        return (summary if summary.results else self._general(summary.routine)).secret

    def _under(self, routine: Routine, labels: tuple[bool, ...]) -> Summary:
        if (routine, labels) not in self._found:
            self._found[routine, labels] = Summary(routine, labels, self)
        return self._found[routine, labels]

    def _general(self, routine: Routine) -> Summary:
        return self._under(routine, (True,) * (len(routine.parameters) + len(routine.inputs)))

    def _may_be_shared(self, routine: Routine) -> bool:
        if self._calls[routine] < self.fewest_calls or routine.size < _WORTH_SHARING[0][0] // 2:
            return False
        return self._general(routine).stands_alone and self._general(routine).pays

    def inline(self, block: Block, forced: Collection[Value] = ()) -> None:
        """Put a copy in the place of these calls, and of all that cannot be shared."""
        replaced: dict[Value, Value] = {}
        self._inline(block, forced, {}, replaced)
        substitute(block, replaced)

    def _inline(
        self,
        block: Block,
        forced: Collection[Value],
        results: dict[Value, tuple[Value, ...]],
        replaced: dict[Value, Value],
    ) -> None:
        pending = block[::-1]
        block.clear()
        while pending:
            each = pending.pop()
            if isinstance(each, CONSTRUCTS):
                self._inline(each.body, forced, results, replaced)
            elif isinstance(each, Value) and each.code is op.INVOKE:
                if each in forced or not self._may_be_shared(routine_of(each)):
                    *body, last = self._copy(each)
                    assert isinstance(last, Value)
                    results[each] = last.arguments
                    pending += reversed(body)
                    continue
                for made, own in zip(
                    each.call.made, self._general(routine_of(each)).outputs, strict=True
                ):
                    made.contents = own.contents
            elif isinstance(each, Value) and each.code is op.RESULT:
                call = each.arguments[0]
                if call in results:
                    replaced[each] = results[call][each.number]
                    continue
                known = self._general(routine_of(call)).results
                assert known
                each.fact = each.declared = known.arguments[each.number].fact
            block.append(each)

    def _copy(self, call: Value) -> Block:
        body = routine_of(call).copy_for(call)
        self._inlined += sum(1 for _ in walk(body))
        enforce("program size", self._inlined, call.position, "Make these calls in a loop.")
        return body


def _is_short(loop: Loop) -> bool:
    return (
        not loop.limited and loop.rounds is not None and loop.rounds <= limit("derived loop bound")
    )


def routine_of(call: Value) -> Routine:
    assert isinstance(call.call.routine, Routine)
    return call.call.routine


def _count_calls(block: Block, found: dict[Routine, Counter[Routine]]) -> Counter[Routine]:
    """How many copies of each routine there would be if none were shared."""
    total: Counter[Routine] = Counter()
    for each in operations(block):
        if each.code is op.INVOKE:
            routine = routine_of(each)
            if routine not in found:
                found[routine] = _count_calls(routine.body, found)
            total[routine] += 1
            total.update(found[routine])
    return total
