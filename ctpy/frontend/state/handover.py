"""The values that go between a call and a function that is traced apart from it."""

from __future__ import annotations

import dataclasses
import functools
from typing import cast

from ctpy.frontend.state import aliases, storage
from ctpy.frontend.state.flow import Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.numbers import Number, is_number, kind_of, raw
from ctpy.frontend.state.rebuilding import Rebuilder
from ctpy.frontend.state.sequence import Region, Sequence, tip_of
from ctpy.frontend.state.values import Box, Mutable, Object, Unfit
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage, next_serial
from ctpy.ir.facts import Fact, between
from ctpy.ir.nodes import Value
from ctpy.ir.routines import Extent

_LONGEST = 1 << 12  # items, of a sequence whose length is not known
_FEW = 16  # items, up to which those of a sequence that are known stay so


def _longest(held: Region) -> Value:
    """The length of all that is in use in its buffer."""
    return tip_of(held.tip) if held.tip and not held.is_entire else held.length


class Given(Rebuilder):
    """Stand-ins for a call's arguments."""

    def __init__(self, t: Tracer, frame: Frame) -> None:
        super().__init__()
        self.t, self.serial = t, next_serial()
        self.parameters: list[Value] = []
        self.operands: list[Value] = []
        self.extents: list[Extent] = []
        self.outsiders: dict[Mutable, Mutable] = {}
        self._lengths: dict[Buffer, Value] = {}
        self.variables = {name: self(box.contents) for name, box in frame.cells.items() if box}
        if any(each in self.boxes for x in self._objects() for each in x.aliases if each is not x):
            raise Unfit
        for old in self._objects():  # it may be a captured object, which the function can also name
            may_be_captured = any(each.serial == 0 for each in old.aliases)
            cast(Mutable, self.boxes[old]).unsure |= may_be_captured
            self.key.append(may_be_captured)
        constants = {each for each in frame.classified if each.kind is Storage.CONSTANT}
        classified = [new for old, new in self.buffers.items() if old in frame.classified]
        self.classified = frozenset([*constants, *classified])
        self.key += frozenset(constants), *(old in frame.classified for old in self.buffers)

    def _objects(self) -> list[Mutable]:
        return [each for each in self.boxes if isinstance(each, Mutable)]

    def value(self, value: Value) -> Value:
        return super().value(self.t.settled(value))

    def new_value(self, value: Value, fact: Fact | None = None) -> Value:
        parameter = Value(op.ARGUMENT, (), len(self.parameters), fact or value.fact, value.vector)
        parameter.position, parameter.name = self.t.position, value.name
        self.parameters.append(parameter)
        self.operands.append(value)
        return parameter

    def new_buffer(self, region: Region) -> Buffer:
        length, unit = self.value(_longest(region)), storage.unit(region.item)
        if length.constant is None and not length.fact.within(0, _LONGEST):
            raise Unfit
        index = length.number if length.constant is None else None
        self.extents.append(Extent(length.fact.hi * unit, index, unit))
        self._lengths[region.buffer] = length
        return dataclasses.replace(region.buffer, serial=next_serial())

    def region(self, held: Region) -> Region:
        new = super().region(held)
        if self._lengths.get(held.buffer) not in (None, self.value(_longest(held))):
            raise Unfit
        return new

    def contents(self, box: Box) -> Object:
        """The items of a long sequence are all run-time values if any is, so that calls agree."""
        items = box.contents
        if not (isinstance(box, Sequence) and type(items) is tuple and len(items) > _FEW):
            return super().contents(box)
        if box.kind is str or not all(map(is_number, items)):
            return super().contents(box)
        kinds = {kind_of(each) for each in items}
        kind = kinds.pop()
        if kinds or not kind.only or all(type(each) is not Number for each in items):
            return super().contents(box)
        values = [raw(each) for each in items]
        fact = functools.reduce(Fact.join, (each.fact for each in values))
        fact = fact if box.kind is list else between(0, 255)
        self.key += Sequence, len(items), kind, fact
        return tuple([Number(self.new_value(each, fact), kind) for each in values])

    def add_outsiders(self) -> None:
        """Stand for what the caller has of each object: other names for it, and views of it."""
        for old in self._objects():
            new = cast(Mutable, self.boxes[old])
            new.borrowed |= isinstance(old, Sequence) and old.viewed
            if old.aliases:
                self.outsiders[new] = Sequence(list, ())
                self.outsiders[new].serial = self.serial
                aliases.link(new, [self.outsiders[new]])


class Returned(Rebuilder):
    """Finds the values and the buffers that a function hands back."""

    def __init__(self, t: Tracer, given: Given) -> None:
        super().__init__()
        self.t, self.given = t, given
        self.results: list[Value] = []
        self.outputs: list[Buffer] = []
        self.extents: list[Extent] = []
        self.values |= {each: each for each in given.parameters}
        self.buffers |= {each: each for each in given.buffers.values()}
        self.boxes |= {each: each for each in given.boxes.values()}

    def value(self, value: Value) -> Value:
        return super().value(self.t.settled(value))

    def new_value(self, value: Value) -> Value:
        self.results.append(value)
        return value

    def new_buffer(self, region: Region) -> Buffer:
        length = self.t.settled(_longest(region)).constant
        if length is None or region.buffer.serial < self.given.serial:
            raise Unfit
        self.outputs.append(region.buffer)
        self.extents.append(Extent(length * storage.unit(region.item)))
        return region.buffer

    def region(self, held: Region) -> Region:
        if self.t.settled(held.length).code not in (op.CONST, op.ARGUMENT):
            raise Unfit  # the caller would not know how it follows from the other lengths
        return super().region(held)

    def mutable(self, x: Mutable) -> Box:
        if aliases.is_crowded(x) or any(each.serial == 0 for each in x.aliases):
            raise Unfit
        return super().mutable(x)


class Received(Rebuilder):
    """Turns what a function did to the stand-ins into what it does to one call's own objects."""

    def __init__(self, t: Tracer, traced: Given, returned: Returned, given: Given) -> None:
        super().__init__()
        self.traced, self.returned = traced, returned
        self.values.update(zip(traced.parameters, given.operands, strict=True))
        self.buffers.update(zip(traced.buffers.values(), given.buffers, strict=True))
        self.boxes.update(zip(traced.boxes.values(), given.boxes, strict=True))
        for each in returned.outputs:
            self.buffers[each] = dataclasses.replace(each, serial=next_serial())

    def value(self, value: Value) -> Value:
        value = self.returned.t.settled(value)
        return self.values.get(value, value)

    def finish(self) -> None:
        """Link the objects that may be one, and mark those of which a view was made."""
        stand_ins = set(self.traced.boxes.values())
        for old, new in self.boxes.items():
            if isinstance(old, Sequence) and isinstance(new, Sequence):
                new.viewed |= old.viewed
            if not isinstance(old, Mutable) or old in stand_ins:
                continue
            others: list[Mutable] = []
            for each in old.aliases:
                other = self.boxes.get(each)
                if isinstance(other, Mutable) and other.serial < new.serial:
                    others += aliases.around(other) if each in stand_ins else [other]
            if others:
                aliases.link(cast(Mutable, new), others)
