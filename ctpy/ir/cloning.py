"""Copies traced IR, and replaces values in it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from ctpy.errors import Position
from ctpy.ir import op
from ctpy.ir.attributes import Attribute, Call, Declaration, Foreign
from ctpy.ir.buffers import Access, Buffer, Transfer, next_serial
from ctpy.ir.nodes import Block, If, Jump, Loop, Scope, Statement, Stop, Value, walk


class Cloner:
    """What it has no replacement for, and the code does not define, stays as it is.

    An operation that already has a replacement is left out. Each allocation gets a new buffer.
    """

    def __init__(self, old_call: Position | None = None, new_call: Position | None = None) -> None:
        """Code that was reached through `old_call` is now reached through `new_call`."""
        self.values: dict[Value, Value] = {}
        self.buffers: dict[Buffer, Buffer] = {}
        self.scopes: dict[Scope, Scope] = {}
        self.loops: dict[Loop, Loop] = {}
        self._old_call, self._new_call = old_call, new_call
        self._positions: dict[int, tuple[Position, Position]] = {}

    def value(self, value: Value) -> Value:
        return self.values.get(value, value)

    def all(self, values: Iterable[Value]) -> list[Value]:
        return [self.value(each) for each in values]

    def buffer(self, buffer: Buffer) -> Buffer:
        return self.buffers.get(buffer, buffer)

    def new_buffer(self, buffer: Buffer) -> Buffer:
        if buffer not in self.buffers:
            position = self.position(buffer.position)
            self.buffers[buffer] = dataclasses.replace(
                buffer, position=position, serial=next_serial()
            )
        return self.buffers[buffer]

    def position(self, old: Position) -> Position:
        if self._new_call is None:
            return old
        if id(old) not in self._positions:
            if old == self._old_call:
                new = self._new_call
            else:
                new = old._replace(caller=self.position(old.caller)) if old.caller else old
            self._positions[id(old)] = old, new
        return self._positions[id(old)][1]

    def block(self, block: Block) -> Block:
        return [self.statement(each) for each in block if each not in self.values]

    def statement(self, each: Statement) -> Statement:
        if isinstance(each, Value):
            return self.define(each)
        if isinstance(each, If):
            condition = self.value(each.condition)
            return If(condition, self.block(each.body), self.position(each.position))
        if isinstance(each, Scope):
            scope = self.scopes[each] = Scope()
            scope.body = self.block(each.body)
            scope.phis = [self.define(phi) for phi in each.phis]
            return scope
        if isinstance(each, Loop):
            return self.loop(each, self.all(each.starts))
        if isinstance(each, Jump):
            return Jump(self.scopes.get(each.target, each.target), self.all(each.values))
        return Stop()

    def loop(self, old: Loop, starts: list[Value]) -> Loop:
        new = self.loops[old] = Loop(self.position(old.position), starts=starts)
        new.count, new.max_iterations = old.count and self.value(old.count), old.max_iterations
        new.derived, new.is_recursion = old.derived, old.is_recursion
        new.is_implicit = old.is_implicit
        new.phis = [self.define(phi) for phi in old.phis]
        new.body = self.block(old.body)
        new.nexts = self.all(old.nexts)
        return new

    def define(self, old: Value) -> Value:
        attribute = old.attribute
        if old.code is op.ALLOCATE:
            attribute = self.new_buffer(old.buffer)
        elif attribute is not None:
            attribute = self._attribute(attribute)
        arguments, position = tuple(self.all(old.arguments)), self.position(old.position)
        new = self.values[old] = Value(
            old.code, arguments, attribute, old.fact, old.vector, position
        )
        new.declared, new.name = old.declared, old.name
        return new

    def _attribute(self, old: Attribute) -> Attribute:
        if isinstance(old, Access):
            return Access(self.buffer(old.buffer), old.size, old.signed)
        if isinstance(old, Buffer):
            return self.buffer(old)
        if isinstance(old, Transfer):
            return old._replace(target=self.buffer(old.target), source=self.buffer(old.source))
        if isinstance(old, Loop):
            return self.loops[old]
        if isinstance(old, Declaration) and old.buffer:
            return old._replace(buffer=self.buffer(old.buffer))
        if isinstance(old, Call):
            old = old._replace(made=tuple(map(self.new_buffer, old.made)))
        if isinstance(old, Call | Foreign):
            reads, writes = tuple(map(self.buffer, old.reads)), tuple(map(self.buffer, old.writes))
            return old._replace(reads=reads, writes=writes)
        return old


def substitute(block: Block, replaced: Mapping[Value, Value]) -> None:
    """Use each value's replacement in its place, and number all values in their new order."""

    def new(value: Value) -> Value:
        while value in replaced:
            value = replaced[value]
        return value

    for each in walk(block):
        if isinstance(each, Value):
            each.arguments = tuple(map(new, each.arguments))
        elif isinstance(each, If):
            each.condition = new(each.condition)
        elif isinstance(each, Jump):
            each.values = list(map(new, each.values))
        elif isinstance(each, Loop):
            each.starts, each.nexts = list(map(new, each.starts)), list(map(new, each.nexts))
            each.count = each.count and new(each.count)
    _number(block)


def _number(block: Block) -> None:
    for each in block:
        if isinstance(each, Value):
            each.serial = next_serial()
            continue
        for phi in each.phis if isinstance(each, Loop) else ():
            phi.serial = next_serial()
        if isinstance(each, If | Scope | Loop):
            _number(each.body)
        for phi in each.phis if isinstance(each, Scope) else ():
            phi.serial = next_serial()
