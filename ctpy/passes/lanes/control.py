"""Takes the values that vary through scopes and loops, whose course is the same in every lane."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ctpy.ir.buffers import Buffer
from ctpy.ir.nodes import Block, If, Jump, Loop, Scope, Value, ends
from ctpy.passes.lanes.numbers import Numbers


class SharedControl(ABC):
    def __init__(self, numbers: Numbers, varying: set[Value | Buffer]) -> None:
        self.numbers, self.varying = numbers, varying
        self.b, self.needs = numbers.b, numbers.needs
        self.vectors: dict[Value, list[Value]] = {}  # of each phi and variable that varies
        self.phis: dict[Scope, list[Value]] = {}  # as they were

    @abstractmethod
    def operation(self, each: Value) -> None:
        """Append it, or what does it in lanes."""

    def block(self, block: Block, loop: Loop | None = None, phis: Sequence[Value] = ()) -> None:
        """`phis` are those that the loop had, if this is its body."""
        statements = block[:]
        block.clear()
        with self.b.inside(block):
            self.append(statements)
            if loop:
                loop.nexts = loop.phis[:] if ends(block) else self.passed(phis, loop.nexts)

    def append(self, statements: Block) -> None:
        for each in statements:
            if isinstance(each, Value):
                self.b.position = each.position
                self.operation(each)
            else:
                self.construct(each)
                self.b.block.append(each)

    def construct(self, each: object) -> None:
        if isinstance(each, If):
            assert each.condition not in self.varying
            self.block(each.body)
        elif isinstance(each, Scope):
            self.phis[each], each.phis = each.phis, self.split(each.phis)
            self.block(each.body)
        elif isinstance(each, Loop):
            phis, each.phis = each.phis, self.split(each.phis)
            each.starts = self.passed(phis, each.starts)
            each.count = None if each.count in self.varying else each.count
            self.block(each.body, each, phis)
        elif isinstance(each, Jump):
            each.values = self.passed(self.phis[each.target], each.values)

    def split(self, phis: Sequence[Value]) -> list[Value]:
        """The phis that stand for these."""
        found = []
        for phi in phis:
            if phi not in self.varying:
                found.append(phi)
            elif phi in self.needs.used:
                if phi not in self.vectors:
                    self.vectors[phi] = self.numbers.phis_for(phi)
                    self.numbers.arrive(phi, phi, self.vectors[phi])
                found += self.vectors[phi]
        return found

    def passed(self, phis: Sequence[Value], values: Sequence[Value]) -> list[Value]:
        """What flows into `split(phis)`."""
        found = []
        for phi, value in zip(phis, values, strict=True):
            if phi not in self.varying:
                found.append(value)
            elif phi in self.needs.used:
                found += self.numbers.passed(phi, value)
        return found
