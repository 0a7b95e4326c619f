"""Replace branches on secrets with masked effects.

Takes labelled IR whose loops are bounded. Afterwards no `If` has a secret condition and no check
is left: both arms run under a predicate, a jump only records its values, and a write that a waiting
call could see carries the predicate as its guard. Blending those writes is left to
`expand_accesses`.
"""

from __future__ import annotations

from collections import defaultdict

from ctpy.analysis.secrecy import Construct, Control
from ctpy.ir import op
from ctpy.ir.attributes import Policy
from ctpy.ir.buffers import Access, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.facts import BOOLEAN, Fact
from ctpy.ir.nodes import (
    UNDEFINED,
    Block,
    Function,
    If,
    Jump,
    Loop,
    Profiled,
    Scope,
    Statement,
    Stop,
    Value,
    constant,
    ends,
    release_of,
    walk,
)
from ctpy.ir.op import Phase
from ctpy.ir.routines import subroutine_of
from ctpy.passes.driver import Analysis, Unit, step
from ctpy.passes.secure.linearise.exits import Exits

_ALWAYS = constant(1)


@step(needs=Analysis.ALL, spoils=Analysis.ALL, leaves=Phase.LINEAR)
def linearise(unit: Unit) -> None:
    _Lineariser(unit.function, unit.control).run()


class _Lineariser:
    def __init__(self, function: Function, control: Control) -> None:
        self.function, self.control = function, control
        self.b = Builder([], function.position)
        self.alive = _ALWAYS  # whether Python would be running this code
        self.soft = {jump.target for jump in control.destination if isinstance(jump, Jump)}
        self.variables: dict[Scope, list[Value]] = {}  # whether it was reached, then its phis
        self.places: dict[Construct, Scope] = {}
        self.arrivals: dict[Scope, list[tuple[Jump, Value]]] = defaultdict(list)
        self.exits = Exits(function, self.b, any(map(self.defers, walk(function.body))))
        # A subroutine is not masked, but its secret arguments may come from a path that is.
        self.calls_masked = any(x.code is op.ENTER for x in control.waiting if isinstance(x, Value))
        self.in_subroutine = False
        self.in_failing_loop = False  # an earlier round may have deferred an error

    def defers(self, each: Statement) -> bool:
        if isinstance(each, Loop):
            return each.limited
        return isinstance(each, Value) and self.is_deferred(each)

    def is_deferred(self, each: Value) -> bool:
        if each.code is not op.CHECK or each.raises.policy is Policy.ARGUMENT:
            return False
        return (
            each.raises.policy is Policy.BOUND
            or each.arguments[0].secret
            or each in self.control.waiting
        )

    def is_unsure(self) -> bool:
        """Whether the code here may run where Python would not."""
        return self.is_all_unsure() or self.alive is not _ALWAYS

    def is_all_unsure(self) -> bool:
        return self.exits.defers or (self.in_subroutine and self.calls_masked)

    def run(self) -> None:
        body = self.function.body[:]
        self.function.body.clear()
        with self.b.inside(self.function.body):
            self.exits.around(lambda: self.block(body))

    def block(self, block: Block) -> None:
        for each in block:
            if isinstance(each, Value):
                self.b.position = each.position
                self.operation(each)
            elif isinstance(each, If):
                self.branch(each)
            elif isinstance(each, Scope):
                self.scope(each)
            elif isinstance(each, Loop):
                self.loop(each)
            else:
                self.leave(each)
            if ends(self.b.block):
                return
            if isinstance(each, (If, Scope)) and self.control.resumes.get(each) == frozenset():
                self.alive = _ALWAYS

    def nested(self, block: Block) -> Block:
        result: Block = []
        with self.b.inside(result):
            self.block(block)
        return result

    def operation(self, each: Value) -> None:
        b = self.b
        if self.is_deferred(each):
            fails = b.all(self.alive, b.negate(each.arguments[0]))
            self.exits.defer(fails, each.position, each.raises.problem)
        elif each.code is op.CHECK:
            self.exits.check(each)
        elif each.code is op.RANDOM:
            self.exits.draw_random(each)
        elif each.code is op.ROUND:
            self.round(each.loop, each)
        elif each.code is op.RESERVE:
            return
        elif each.code is not op.ALLOCATE or each.buffer.kind is Storage.LOCAL:
            # What a pass has added since the labels were inferred is known by its predicate.
            added = each not in self.control.order
            each.unsure = (
                self.is_unsure() if added else self.is_all_unsure() or each in self.control.waiting
            )
            if each in self.control.masked:
                each.guard = self.alive
            if release_of(each) and (self.exits.may_have_failed or self.in_failing_loop):
                self.withhold(each)
            b.block.append(each)

    def withhold(self, release: Value) -> None:
        """What is computed after a deferred error is not released. That it is not, shows."""
        b, failed = self.b, self.exits.failed()
        detail = "whether an error came before this declassify, which then gives a blank"
        self.function.note_release("deferred error", release.position, detail)
        if release.code is op.RELEASE:
            release.arguments = (b.select(failed, b.placeholder(release), release.arguments[0]),)
        else:
            to, _, size = release.arguments
            b.emit(op.FILL, to, size, attribute=Access(release.buffer)).unsure = True
            release.guard = b.negate(failed)

    def branch(self, node: If) -> None:
        b, alive = self.b, self.alive
        b.position = node.position
        if not node.condition.secret:
            outer = self.in_subroutine
            self.in_subroutine = outer or subroutine_of(node) is not None
            node.body, self.in_subroutine = self.nested(node.body), outer
            b.block.append(node)
            self.alive = alive
            return
        if len(node.body) > 1 or isinstance(node.body[0], Jump):
            self.function.note_transform("branch", node.position, "both paths run, masked")
        place = self.places[node] = Scope()
        self.alive = b.all(alive, node.condition)
        place.body = self.nested(node.body)
        self.append(place)
        b.position = node.position
        self.alive = b.all(alive, b.negate(node.condition))

    def append(self, scope: Scope) -> None:
        """Add a scope, or only its body if that simply runs to its end."""
        arrivals = self.arrivals[scope]
        if len(arrivals) == 1 and arrivals[0][0] is scope.body[-1] and not scope.phis:
            self.b.block += scope.body[:-1]
        else:
            self.b.block += [scope] if arrivals else scope.body

    def scope(self, scope: Scope) -> None:
        b, phis = self.b, scope.phis
        self.places[scope] = scope
        waiting_after = self.control.resumes.get(scope)  # nothing, in what `wipe_results` adds
        for phi in phis:
            phi.unsure = self.is_unsure() or scope in self.soft or bool(waiting_after)
        if scope in self.soft:
            reached = self.variable(BOOLEAN, None)
            self.variables[scope] = [reached, *(self.variable(phi.fact, phi) for phi in phis)]
            scope.phis = []
        before = self.alive
        scope.body = self.nested(scope.body)
        arrivals = self.arrivals[scope]
        if scope in self.soft:
            self.append(scope)
            if arrivals:
                self.alive = b.current(reached)
                for phi, variable in zip(phis, self.variables[scope][1:], strict=True):
                    phi.code, phi.attribute = op.CURRENT, variable
                    b.block.append(phi)
            return
        self.alive = before
        if waiting_after and any(alive is not before for _, alive in arrivals):
            self.alive = b.phi(BOOLEAN, secret=True)
            phis.append(self.alive)
            for jump, alive in arrivals:
                jump.values.append(alive)
        self.append(scope)

    def variable(self, fact: Fact, like: Value | None) -> Value:
        variable = self.b.phi(fact, like.vector if like else None, like.secret if like else True)
        variable.name, variable.unsure = like.name if like else "", True
        self.b.emit(op.ASSIGN, self.b.placeholder(variable), attribute=variable)
        return variable

    def leave(self, statement: Jump | Stop) -> None:
        b, place = self.b, self.control.destination.get(statement)
        values: list[Value] = []
        if isinstance(statement, Jump):
            target = statement.target
            if target in self.soft:
                self.record(statement, target in self.control.waiting.get(statement, ()))
            else:
                pairs = zip(target.phis, statement.values, strict=True)
                values = [b.placeholder(phi) if v is UNDEFINED else v for phi, v in pairs]
            place = place or target
        if place is None:
            self.exits.stop()
        else:
            self.go(place, values)

    def go(self, place: Construct, values: list[Value]) -> None:
        jump = Jump(self.places[place], values)
        self.arrivals[jump.target].append((jump, self.alive))
        self.b.block.append(jump)

    def record(self, jump: Jump, contested: bool) -> None:
        """Set a scope's variables, keeping what a call that is already waiting there has put."""
        b, (reached, *variables) = self.b, self.variables[jump.target]
        for variable, value in zip(variables, jump.values, strict=True):
            if value is not UNDEFINED:
                if contested and variable.secret:
                    value = b.select(self.alive, value, b.current(variable))
                b.emit(op.ASSIGN, value, attribute=variable)
        arrived = b.apply(op.OR, b.current(reached), self.alive) if contested else self.alive
        b.emit(op.ASSIGN, arrived, attribute=reached)

    def loop(self, loop: Loop) -> None:
        b = self.b
        loop.starts = [
            b.placeholder(phi) if value is UNDEFINED else value
            for phi, value in zip(loop.phis, loop.starts, strict=True)
        ]
        loop.nexts = [
            p if v is UNDEFINED else v for p, v in zip(loop.phis, loop.nexts, strict=True)
        ]
        if loop.needs_bound:
            loop.starts.append(self.alive)
            self.alive = b.phi(BOOLEAN, secret=True)
            loop.phis.append(self.alive)
        for phi in loop.phis:
            phi.unsure = self.is_unsure()
        outer = self.in_failing_loop
        self.in_failing_loop = outer or (self.exits.defers and any(map(self.defers, walk([loop]))))
        loop.body, self.in_failing_loop = self.nested(loop.body), outer
        if loop.needs_bound:
            loop.nexts.append(self.alive)
        if ends(loop.body):
            loop.nexts = list(loop.phis)
        b.block.append(loop)

    def round(self, loop: Loop, marker: Value) -> None:
        """Once the bound is reached, every call has left the loop or has failed."""
        b, counter = self.b, loop.phis[0]
        if loop.bound is None:
            return
        leave: Block = []
        with b.inside(leave):
            if loop.limited:
                self.exits.defer(self.alive, loop.position, "the loop may pass max_iterations")
            elif loop.bound is Profiled.BOUND:
                self.exits.note_rounds(counter)
            waiting = self.control.waiting.get(marker)
            if waiting:
                self.go(max(waiting, key=self.control.order.__getitem__), [])
            else:
                self.exits.stop()
        if isinstance(loop.bound, Value):
            b.block.append(If(b.le(loop.bound, counter), leave, loop.position))
            return
        assert self.function.adaptive
        detail = "a call that needs more rounds than any before it shows how many"
        listed = self.function.note_release("adaptive bound", loop.position, detail)

        def test() -> None:
            going = b.release(self.alive, listed)
            b.block.append(If(b.negate(going), leave, loop.position))

        b.when(b.le(self.function.adaptive[0], counter), test)
