"""Give each `enter` a tag, and keep in the frame every value that is used after one.

A subroutine may return to any of its callers, as far as LLVM, the verifier and a mispredicting
processor can tell. So afterwards no value is used where an `enter` may have come since it was
computed. Each has a cell of its own, which `harden` makes public and zeroes if the value steers.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from ctpy.analysis.widths import note_used_bits
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Cell, Storage
from ctpy.ir.builder import Builder, rewrite
from ctpy.ir.nodes import CONSTRUCTS, Block, If, Jump, Loop, Scope, Statement, Value, constant, ends
from ctpy.ir.routines import Subroutine, subroutine_of
from ctpy.passes.driver import Unit, step


@step()
def save_across_calls(unit: Unit) -> None:
    body, calling = unit.function.body, set[Statement]()
    if not _find_calls(body, calling):
        return
    note_used_bits(unit.function)
    saver = _Saver(calling)
    saver.reload(body, {})
    saver.save(body)
    _tag(body)


def _find_calls(block: Block, calling: set[Statement]) -> bool:
    """Collects each `enter`, and each construct that holds one."""
    found = False
    for each in block:
        if isinstance(each, CONSTRUCTS):
            calls = _find_calls(each.body, calling)
        else:
            calls = isinstance(each, Value) and each.code is op.ENTER
        if calls:
            calling.add(each)
        found |= calls
    return found


def _new_cell(name: str, size: int, signed: bool) -> Cell:
    return Buffer(name, Storage.LOCAL, size=0, passed=True).add_cell(size, signed)


class _Saver:
    def __init__(self, calling: set[Statement]) -> None:
        self.calling = calling
        self.cells: dict[Value, Cell] = {}
        self.stretch = 0  # numbers the stretches of code that have no call within them
        self.stretches: dict[Value, set[int]] = defaultdict(set)  # where each variable is used

    def cell(self, value: Value) -> Cell:
        if value not in self.cells:
            size = value.vector.size if value.vector else value.width // 8
            self.cells[value] = _new_cell(value.name, size, not value.vector and value.fact.lo < 0)
        return self.cells[value]

    def load(self, block: Block, value: Value) -> Value:
        loaded = Builder(block, value.position).load(*self.cell(value), value.vector)
        loaded.fact = loaded.declared = value.fact
        loaded.secret, loaded.unsure, loaded.used = value.secret, value.unsure, value.used
        return loaded

    def reload(
        self, block: Block, at_hand: dict[Value, Value], last: list[Value] | None = None
    ) -> None:
        """`at_hand` has what stands for each value here. `last` are used at the block's end."""

        def fetch(values: Iterable[Value]) -> list[Value]:
            found = []
            for value in values:
                if value.code is not op.CONST and value not in at_hand:
                    at_hand[value] = self.load(block, value)
                found.append(at_hand.get(value, value))
            return found

        statements, known = block[:], len(at_hand)
        block.clear()
        for each in statements:
            calls = each in self.calling
            if isinstance(each, Value):
                each.arguments = tuple(fetch(each.arguments))
                at_hand[each] = each
                if each.code in (op.ASSIGN, op.CURRENT):
                    self.stretches[each.variable].add(self.stretch)
            elif isinstance(each, If):
                (each.condition,) = fetch([each.condition])
                apart = subroutine_of(each) is not None
                self.stretch += apart
                self.reload(each.body, {} if apart else dict(at_hand) if calls else at_hand)
                self.stretch += apart
                calls = False  # control gets past it only if it has not gone in
            elif isinstance(each, Scope):
                self.reload(each.body, dict(at_hand) if calls else at_hand)
            elif isinstance(each, Loop):
                each.starts = fetch(each.starts)
                self.stretch += calls
                inside = {phi: phi for phi in each.phis} | ({} if calls else at_hand)
                self.reload(each.body, inside, each.nexts)
            elif isinstance(each, Jump):
                each.values = fetch(each.values)
            if calls:
                at_hand.clear()
                self.stretch += 1
            if isinstance(each, Scope):
                at_hand |= {phi: phi for phi in each.phis}
            block.append(each)
        if last and not ends(block):
            last[:] = fetch(last)
        while len(at_hand) > known:
            at_hand.popitem()

    def save(self, block: Block, defined: Iterable[Value] = ()) -> None:
        b = Builder(block)

        def store(values: Iterable[Value]) -> None:
            for value in values:
                if value in self.cells:
                    b.position = value.position
                    b.store(*self.cells[value], value)

        statements = block[:]
        block.clear()
        store(defined)
        for each in statements:
            if isinstance(each, CONSTRUCTS):
                self.save(each.body, each.phis if isinstance(each, Loop) else ())
            elif isinstance(each, Value) and each.code in (op.ASSIGN, op.CURRENT):
                if len(self.stretches[each.variable]) > 1:
                    self.use_memory(block, each)
            block.append(each)
            store(
                [each] if isinstance(each, Value) else each.phis if isinstance(each, Scope) else ()
            )

    def use_memory(self, block: Block, each: Value) -> None:
        """For a variable that is used on both sides of a call."""
        if each.code is op.CURRENT:
            each.become(self.load(block, each.variable))
            return
        access, offset = self.cell(each.variable)
        each.code, each.attribute = op.STORE, access
        each.arguments = (constant(offset), *each.arguments)


def _tag(body: Block) -> None:
    cells: dict[Subroutine, Cell] = defaultdict(lambda: _new_cell("tag", 4, False))
    counts: Counter[Subroutine] = Counter()

    def tag(b: Builder, each: Value) -> Value:
        if each.code is op.ENTER:
            subroutine = each.call.routine
            assert isinstance(subroutine, Subroutine)
            each.arguments = (constant(counts[subroutine]),)
            counts[subroutine] += 1
            b.store(*cells[subroutine], each.arguments[0])
        elif each.code is op.RETURN:
            each.arguments = (b.load(*cells[each.attribute_as(Subroutine)]),)
        return each

    rewrite(body, tag, Builder([]))
