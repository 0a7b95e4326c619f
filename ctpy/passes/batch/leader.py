"""Makes every branch, size and address of a group that of its leader."""

from __future__ import annotations

from ctpy.abi.targets import Target
from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.buffers import Buffer
from ctpy.ir.builder import Builder
from ctpy.ir.linear import linear
from ctpy.ir.nodes import CONSTRUCTS, Block, If, Jump, Loop, Scope, Value, operations, walk
from ctpy.passes.batch.interface import Interface
from ctpy.passes.lanes.varying import find_varying

_MOST_BRANCHES = 6  # on a row's data, outside loops. Each may halve a group
_UNSUITED = {
    op.CALL: "it calls an extern",
    op.RANDOM: "it draws random bytes",
}


class NoLanes(Exception):
    """Why the rows are to run one after another."""

    def __init__(self, reason: str, position: Position) -> None:
        self.reason, self.position = reason, position


def refuse_unsuited(interface: Interface, target: Target) -> None:
    function = interface.function
    if target.name == "baseline":
        raise NoLanes("the vectors of the baseline target are too narrow", function.position)
    if function.adaptive:
        raise NoLanes("a row may lift the bound of ct.Adaptive for the next", function.position)
    for column in interface.columns:
        if column.shared and column.row.written:
            raise NoLanes(f"each row writes the shared `{column.row.name}`", function.position)
    for each in operations(function.body):
        if each.code in _UNSUITED:
            raise NoLanes(_UNSUITED[each.code], each.position)
        if each.vector or any(argument.vector for argument in each.arguments):
            raise NoLanes("it already uses Vec", each.position)


def follow_leader(interface: Interface, varying: set[Value | Buffer]) -> None:
    _Follower(interface, varying).block(interface.function.body, None)


class _Follower:
    """A row's *data* is what seldom equals another row's: its buffers, and what it releases.

    An offset that comes of data is treated as a secret, and a branch on it may rule lanes out.
    """

    def __init__(self, interface: Interface, varying: set[Value | Buffer]) -> None:
        self.function, self.varying = interface.function, varying
        sources: list[Value | Buffer] = [
            part.buffer
            for index, parts in interface.parts.items()
            for part in parts
            if (row := interface.columns[index].row).item != row.size and not row.scalar
        ]
        sources += (x for x in operations(self.function.body) if x.code is op.RELEASE)
        self.data = find_varying(self.function, sources) & varying
        outermost = interface.outermost
        self.ends = {outermost, *(each for each in outermost.body[:3] if isinstance(each, Scope))}
        self.branches = 0

    def block(self, block: Block, loop: Loop | None) -> None:
        statements, b = block[:], Builder(block)
        block.clear()
        for each in statements:
            if isinstance(each, Value):
                b.position = each.position
                self.operation(b, each)
            elif isinstance(each, If) and each.condition in self.varying:
                b.position = each.position
                self.count_branch(each, loop)
                each.condition = self.leaders(b, each.condition)
            if isinstance(each, CONSTRUCTS):
                self.block(each.body, each if isinstance(each, Loop) else loop)
            block.append(each)

    def count_branch(self, branch: If, loop: Loop | None) -> None:
        last = branch.body[-1]
        if isinstance(last, Jump) and last.target in self.ends and last.values[0].constant:
            return  # rows are taken to fail seldom
        if self.is_lopsided(branch.condition):
            return
        on_data = branch.condition in self.data
        self.branches += on_data
        if loop is None:
            is_rare = self.branches <= _MOST_BRANCHES
        else:
            leaves = isinstance(last, Jump) and last.target not in set(walk(loop.body))
            is_rare = leaves and not on_data
        if not is_rare:
            reason = "a public value that differs between rows decides a branch"
            raise NoLanes(reason, branch.position)

    def is_lopsided(self, condition: Value) -> bool:
        """Whether it varies only by tests that long numbers are equal, which they seldom are."""
        if condition not in self.varying:
            return True
        if condition.code in (op.COPY, op.AND, op.OR, op.XOR):
            return all(x.fact.within(0, 1) and self.is_lopsided(x) for x in condition.arguments)
        return condition.code is op.EQ and any(x.fact.bits > 64 for x in condition.arguments)

    def operation(self, b: Builder, each: Value) -> None:
        if each not in self.varying:
            return
        if each.code in (op.DIV, op.MOD):
            each.secret = True
        is_detail = each.code is op.STORE and each.buffer is self.function.details
        steering = len(each.arguments) if each.code is op.EXIT or is_detail else each.code.measures
        if not any(argument in self.varying for argument in each.arguments[:steering]):
            return
        arguments = b.narrowed_operands(each)
        offsets = 0 if is_detail else _offsets(each)
        for index, original in enumerate(each.arguments[:steering]):
            if original in self.varying and index < offsets:
                arguments[index] = self.offset(b, original, arguments[index])
            elif original in self.varying:
                arguments[index] = self.leaders(b, arguments[index])
        each.arguments, each.operand_facts = tuple(arguments), None

    def offset(self, b: Builder, original: Value, narrowed: Value) -> Value:
        if not original.secret and original not in self.data:
            return self.leaders(b, narrowed)
        terms = linear(original).terms
        if original.secret and all(x.secret or x not in self.varying for x in terms):
            return narrowed
        hidden = b.emit(op.CLASSIFY, narrowed, fact=narrowed.fact)
        hidden.secret = hidden.unsure = True
        return hidden

    def leaders(self, b: Builder, value: Value) -> Value:
        if value.fact.bits > 64:
            raise NoLanes("a wide integer that differs between rows is an offset", b.position)
        return b.emit(op.LEADER, value, fact=value.fact)


def _offsets(each: Value) -> int:
    """How many of an operation's first operands are offsets, and not sizes."""
    return {op.LOAD: 1, op.STORE: 1, op.FILL: 1, op.MOVE: 2}.get(each.code, 0)
