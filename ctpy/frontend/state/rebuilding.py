"""Copies values, with others in the place of the IR values, buffers and objects that they hold.

It also writes down all else that tracing could depend on, as a key. Two values with equal keys
differ only in those three kinds of part.
"""

from __future__ import annotations

import copy
import enum
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import TypeVar

from ctpy.frontend.state.sequence import Region
from ctpy.frontend.state.values import Box, Marker, Mutable, Object, Traced, Unfit
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage, next_serial
from ctpy.ir.nodes import Value
from ctpy.language.fixed import Fixed
from ctpy.language.types import ArrayType, BytesType, IntType, StructType, VecType
from ctpy.language.vec import Vec

_Box = TypeVar("_Box", bound=Box)
_BY_VALUE = (int, bool, bytes, str, NoneType)
_BY_TEXT = (float, complex, range)
_TYPES = (IntType, VecType, BytesType, ArrayType, StructType)
_BY_IDENTITY = (FunctionType, BuiltinFunctionType, ModuleType, Marker, enum.Enum)


class Rebuilder:
    """A subclass says what takes the place of each value and buffer."""

    def __init__(self) -> None:
        self.key: list[object] = []
        self.values: dict[Value, Value] = {}
        self.buffers: dict[Buffer, Buffer] = {}
        self.boxes: dict[Box, Box] = {}
        self._numbers: dict[object, int] = {}

    def new_value(self, value: Value) -> Value:
        raise NotImplementedError

    def new_buffer(self, region: Region) -> Buffer:
        raise NotImplementedError

    def __call__(self, x: Object) -> Object:
        if isinstance(x, Mutable) and x.serial == 0:  # it is captured, and never changes
            self.key.append(x)
            return x
        if isinstance(x, Traced):
            return x.rebuilt(self)
        if type(x) is tuple:
            self.key += tuple, len(x)
            return tuple([self(each) for each in x])
        if isinstance(x, Value):
            return self.value(x)
        self.known(x)
        return x

    def known(self, x: object) -> None:
        kind = type(x)
        if kind in _BY_VALUE or isinstance(x, _TYPES):
            self.key += kind, x
        elif isinstance(x, Fixed):
            self.key += kind, int(x)
        elif isinstance(x, Vec):
            self.key += kind, tuple(map(int, x.lanes))
        elif kind in _BY_TEXT:
            self.key += kind, repr(x)
        elif isinstance(x, _BY_IDENTITY) or (isinstance(x, type) and not hasattr(x, "_ctpy_local")):
            self.key += id(x), kind
        else:
            raise Unfit

    def _is_repeated(self, part: object) -> bool:
        self.key.append(self._numbers.setdefault(part, len(self._numbers)))
        return part in self.values or part in self.buffers or part in self.boxes

    def value(self, value: Value) -> Value:
        if value.code is op.CONST:
            self.key += Value, value.attribute, value.vector
            return value
        if not self._is_repeated(value):
            self.key.append(value.vector or value.fact)
            self.values[value] = self.new_value(value)
        return self.values[value]

    def mutable(self, x: Mutable) -> Box:
        if not self._is_repeated(x):
            self.key += x.readonly, x.borrowed, x.copied, x.unsure, bool(x.aliases)
            new = self._blank(x)
            new.aliases = []
            new.contents = self.contents(x)
        return self.boxes[x]

    def _blank(self, box: _Box) -> _Box:
        new = self.boxes[box] = copy.copy(box)
        new.serial = next_serial()
        return new

    def contents(self, box: Box) -> Object:
        held = box.contents
        if isinstance(held, dict):
            self.key.append(tuple(held))
            return {name: self(value) for name, value in held.items()}
        return self.region(held) if isinstance(held, Region) else self(held)

    def region(self, held: Region) -> Region:
        if held.filled.constant != 1:
            raise Unfit
        buffer, tip, length = held.buffer, held.tip, self.value(held.length)
        self.key += Region, held.item, bool(tip)
        if tip and not self._is_repeated(tip):
            self._blank(tip).contents = self(tip.contents)
        if buffer.kind is Storage.CONSTANT:
            self.key.append(buffer)
        elif not self._is_repeated(buffer):
            self.key += buffer.kind, buffer.label, buffer.elastic, buffer.size
            self.buffers[buffer] = self.new_buffer(held)
        return Region(self.buffers.get(buffer, buffer), length, held.item, tip and self.boxes[tip])
