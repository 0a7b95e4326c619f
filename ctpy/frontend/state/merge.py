"""Joins the states in which control reaches one place: the end of a scope, or a loop's head.

Each way there is a sample: a value and the boxes that changed. Numbers that differ become phis.
Sequences that differ are merged by value, into items or into a new buffer that each way copies to;
the result is linked to the originals, so that a write to one breaks the others and never goes
unseen. Values of different shapes become a `Choice`.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

from ctpy.abi.entry import MAX_BYTES
from ctpy.errors import Position, Reason
from ctpy.frontend.state import aliases, storage
from ctpy.frontend.state.values import (
    Box,
    Broken,
    Choice,
    Closure,
    Frame,
    Kind,
    Marker,
    Number,
    Part,
    Pieces,
    Record,
    Region,
    Sequence,
    Struct,
    Vector,
    is_number,
    kind_of,
    number,
    raw,
    vector,
)
from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import ANYTHING, BOOLEAN, Fact, between
from ctpy.ir.memory import Buffer, Storage
from ctpy.ir.nodes import UNDEFINED, Value, constant
from ctpy.language.annotations import Described
from ctpy.language.vec import Vec

_ABSENT = Marker("absent")  # a sample that does not have this part of a `Choice`
_SETTLING = 5  # samples of a loop, after which its lists are taken to change throughout
_EXTENT = between(0, MAX_BYTES)
UNEVEN = Broken(
    "this list's length is not known when compiling, and its items are not all numbers",
    "Give it the same length on every path, or keep the items in an Array.",
    reason=Reason.UNEVEN_LIST,
)
_EARLIER = Broken(
    "this function was defined in an earlier round of a loop", "Define it before the loop."
)


def _identity(value: Any) -> Any:
    if isinstance(value, Value) and value.code is op.CONST:
        return (value.attribute, value.vector)
    return id(value)


def _anchor(value: Any) -> Sequence | None:
    """The mutable object that `value` is, or looks into."""
    if isinstance(value, Struct):
        return _anchor(value.fields[0])
    if isinstance(value, Part | Pieces):
        return value.base if isinstance(value, Part) else value.data
    return value if isinstance(value, Sequence) and value.kind is not bytes else None


def _shape(value: Any) -> Any:
    """Equal for values that merge without a `Choice`."""
    if isinstance(value, int | Number):
        return int
    if isinstance(value, Vec | Vector):
        return value.type
    if isinstance(value, bytes | Sequence):
        return bytes if isinstance(value, bytes) else value.kind
    if isinstance(value, Broken | Marker | str | range | frozenset | float | Described):
        return type(value), value
    if isinstance(value, tuple):
        return type(value), len(value)
    if isinstance(value, Record):
        fields = (f.name for f in dataclasses.fields(value) if f.name not in value.dynamic)
        return type(value), *(getattr(value, name) for name in fields)
    return id(value)


class Merger:
    """Values made from `boundary` on are not visible where the samples meet."""

    def __init__(
        self,
        heaps: list[dict[Box, Any]],
        opened: int,
        boundary: int,
        position: Position,
        looping: bool = False,
        sketched: bool = False,  # the second sample is only a guide
    ) -> None:
        self.heaps, self.opened, self.boundary = heaps, opened, boundary
        self.position, self.looping, self.sketched = position, looping, sketched
        self.phis: list[Value] = []
        self.columns: list[list[Value]] = []  # for each phi, what each sample passes
        self.buffers: list[Region] = []
        self.sources: list[list[Any]] = []  # for each buffer, what each sample copies into it
        self.updates: dict[Box, Any] = {}
        self.signature: list[Any] = []  # equal for two merges that have the same outcome
        self.uneven = False  # a list's length stopped being known
        self._phi_of: dict[Any, int] = {}
        self._merged: dict[Any, tuple[Sequence, list[Any]]] = {}
        roots = {box for heap in heaps for box in heap if box.serial < opened}
        for box in sorted(roots, key=lambda box: box.serial):
            self.signature.append(box)
            self._visit(box, [box] * len(heaps))

    def arguments(self, sample: int) -> list[Value]:
        return [column[sample] for column in self.columns]

    def copy(self, b: Builder, sample: int, targets: list[Region]) -> None:
        """Emit one sample's copies into `targets`, as if all at once."""
        ours = {target.buffer for target in targets}
        pending = []
        for target, sources in zip(targets, self.sources, strict=True):
            source = sources[sample]
            if isinstance(source, Region) and source.buffer in ours:
                if source.buffer is target.buffer:
                    continue
                source = storage.spill(b, source.item, source)
            if source is not _ABSENT:
                pending.append((target, source))
        for target, source in pending:
            storage.replace(b, target, source)

    def _read(self, samples: list[Any]) -> list[Any]:
        return [
            heap.get(x, x.contents) if isinstance(x, Box) else tuple(x) if type(x) is bytes else x
            for heap, x in zip(self.heaps, samples, strict=True)
        ]

    def _visit(self, box: Box, samples: list[Any]) -> None:
        if box in self.updates:
            return
        self.updates[box] = box.contents
        if box.serial < self.boundary:
            samples = [box] * len(samples)
        contents = self._read(samples)
        if isinstance(box, Sequence):
            self.updates[box] = self._contents(box.kind, contents, shared=True)
        else:
            self.updates[box] = self.value(contents)

    def _phi(self, samples: list[Any], fact: Fact, always: bool = False) -> Value:
        present = [x for x in samples if x is not _ABSENT]
        first = present[0]
        visible = first.serial < self.boundary and not always
        if visible and all(_identity(x) == _identity(first) for x in present):
            self.signature.append(None)
            return first  # type: ignore[no-any-return]
        index = self._phi_of.setdefault(tuple(map(_identity, samples)), len(self.phis))
        self.signature.append(index)
        if index == len(self.phis):
            if not self.looping and not first.vector:
                fact = functools.reduce(Fact.join, (x.fact for x in present))
            self.phis.append(Value(op.PHI, (), None, fact, first.vector, self.position))
            self.phis[-1].name = next((x.name for x in present if x.name), "")
            self.columns.append([UNDEFINED if x is _ABSENT else x for x in samples])
        return self.phis[index]

    def value(self, samples: list[Any]) -> Any:
        present = [x for x in samples if x is not _ABSENT]
        first = present[0]
        if isinstance(first, Value):
            return self._phi(samples, ANYTHING)
        if type(first) in (int, Number, Vector) and all(x is first for x in samples):
            if type(first) is int or first.value.serial < self.boundary:
                self.signature.append(None)
                return first
        options = [x.options if isinstance(x, Choice) else ((constant(1), x),) for x in samples]
        if (
            self.sketched
        ):  # one option of each shape shows what changes, and the next trace the rest
            changed = sorted(options[1], key=lambda option: option[1] is not samples[0])
            options[1] = tuple({_shape(x): (holds, x) for holds, x in changed}.values())
        by_identity = all(self._can_be_chosen(x) for way in options for _, x in way if _anchor(x))
        groups: dict[Any, list[tuple[Any, Any]]] = {}
        for index, option in enumerate(options):
            for condition, x in option if samples[index] is not _ABSENT else ():
                if self.looping and (x is _EARLIER or self._is_new_closure(x)):
                    self.signature.append(_EARLIER)
                    return _EARLIER
                key: Any = (_shape(x), _anchor(x) if by_identity or self._is_window(x) else None)
                while key in groups and groups[key][index][1] is not _ABSENT:
                    key = (key,)
                empty = [(x if x is _ABSENT else constant(0), _ABSENT) for x in samples]
                groups.setdefault(key, empty)[index] = (condition, x)
        merged = []
        for key, group in groups.items():
            if len(groups) == 1:
                return self._alike([x for _, x in group])
            self.signature.append(key)
            condition = self._phi([c for c, _ in group], BOOLEAN)
            merged.append((condition, self._alike([x for _, x in group])))
        return Choice(tuple(merged))

    def _can_be_chosen(self, x: Any) -> bool:
        """Whether a `Choice` should refer to the object itself. In a loop, a local is copied."""
        anchor = _anchor(x)
        if not anchor or anchor.serial >= self.boundary or anchor.copied:
            return False
        return not self.looping or anchor.borrowed or anchor is not x

    def _is_window(self, x: Any) -> bool:
        """A view of part of something older, which it would be wasteful to copy whole."""
        if not isinstance(x, Part) or not self._can_be_chosen(x):
            return False
        whole = getattr(x.base.contents, "length", None)
        return bool(_identity(x.length) != _identity(whole))

    def _is_new_closure(self, x: Any) -> bool:
        return isinstance(x, Closure) and x.serial >= self.boundary

    def _parts(self, samples: list[Any], part: Any) -> list[Any]:
        return [x if x is _ABSENT else part(x) for x in samples]

    def _alike(self, samples: list[Any]) -> Any:
        present = [x for x in samples if x is not _ABSENT]
        first = present[0]
        same = all(x is first for x in present)
        if isinstance(first, int | Number):
            kind = functools.reduce(Kind.join, map(kind_of, present))
            if kind != kind_of(first):
                self.signature.append(kind)
            # A variable that a loop is first to assign seldom keeps the value of its first round.
            fresh = self.looping and samples[0] is _ABSENT
            return number(self._phi(self._parts(samples, raw), kind.fact, fresh), kind)
        if isinstance(first, Vec | Vector):
            return vector(self._phi(self._parts(samples, raw), ANYTHING))
        if isinstance(first, bytes) and all(x == first for x in present):
            return first
        if isinstance(first, Sequence) and same and first.serial < self.boundary:
            if first.serial >= self.opened:
                self._visit(first, samples)
            return first
        if isinstance(first, bytes | Sequence):
            return self._by_value(samples)
        if isinstance(first, Broken | Marker):
            return first
        if isinstance(first, tuple):
            return tuple.__new__(type(first), self._items(samples, len(first)))
        if isinstance(first, Record):
            changes = {}
            for name in first.dynamic:
                parts = [x if x is _ABSENT else getattr(x, name) for x in samples]
                if isinstance(first, Part) and name == "base":
                    changes[name] = self._alike(parts)
                elif isinstance(getattr(first, name), Value):
                    changes[name] = self._phi(
                        parts, _EXTENT if isinstance(first, Part) else ANYTHING
                    )
                elif type(getattr(first, name)) is Box:
                    changes[name] = self._box(parts)
                else:
                    changes[name] = self.value(parts)
            return dataclasses.replace(first, **changes)
        if isinstance(first, Closure) and first.serial >= self.opened:
            frame: Frame | None = first.frame
            boxes = [first.defaults]
            while frame:
                boxes += frame.cells.values()
                frame = frame.parent
            for box in boxes:
                if box.serial >= self.opened:
                    self._visit(box, self._parts(samples, lambda _, box=box: box))
        return first

    def _box(self, samples: list[Any]) -> Box:
        first: Box = next(x for x in samples if x is not _ABSENT)
        if not all(x is first or x is _ABSENT for x in samples):
            fresh = all(x is _ABSENT or x.serial >= self.boundary for x in samples)
            return Box(self.value(self._read(samples)) if fresh and not self.looping else True)
        if first.serial >= self.opened:
            self._visit(first, samples)
        return first

    def _items(self, samples: list[Any], length: int) -> tuple[Any, ...]:
        rows = [(_ABSENT,) * length if x is _ABSENT else x for x in samples]
        if self.looping and len(rows) > _SETTLING and any(row != rows[0] for row in rows):
            if all(is_number(x) for row in rows for x in row):
                return self._shift_register(rows)
        return tuple(self.value(list(column)) for column in zip(*rows, strict=True))

    def _shift_register(self, rows: list[Any]) -> tuple[Any, ...]:
        """A phi for every item, since a change may move along by only one in each round."""
        kind = functools.reduce(Kind.join, {kind_of(x) for row in rows for x in row})
        self.signature.append(kind)
        items = []
        for column in zip(*rows, strict=True):
            self.phis.append(Value(op.PHI, (), None, kind.fact, None, self.position))
            self.columns.append([raw(x) for x in column])
            items.append(number(self.phis[-1], kind))
        return tuple(items)

    def _by_value(self, samples: list[Any]) -> Sequence:
        key = tuple(map(id, samples))
        if key in self._merged:
            self.signature.append(list(self._merged).index(key))
            return self._merged[key][0]
        objects = [x for x in samples if isinstance(x, Sequence)]
        merged = Sequence(objects[0].kind if objects else bytes, ())
        merged.copied = True
        merged.readonly = next((x.readonly for x in objects if x.readonly), "")
        self.signature += merged.kind, merged.readonly
        if merged.kind is not bytes:
            near = (a for x in objects for a in aliases.around(x))
            others = {a for a in near if a.serial < self.boundary or aliases.is_crowded(a)}
            for other, theirs in self._merged.values():
                pairs = zip(samples, theirs, strict=True)
                if any(isinstance(x, Sequence) and y in aliases.around(x) for x, y in pairs):
                    others.add(other)
            aliases.link(merged, others)
            self.signature.append(None if aliases.is_crowded(merged) else len(others))
        self._merged[key] = merged, samples
        merged.contents = self._contents(merged.kind, self._read(samples), merged.kind is bytes)
        return merged

    def _contents(self, kind: type, samples: list[Any], shared: bool) -> Any:
        """If `shared`, the result may stay in a buffer that all the samples are in."""
        present = [x for x in samples if x is not _ABSENT]
        first = present[0]
        if broken := next((x for x in present if isinstance(x, Broken)), None):
            self.signature.append(Broken)
            return broken
        if all(type(x) is tuple and len(x) == len(first) for x in present):
            self.signature.append(len(first))
            return self._items(samples, len(first))
        item = storage.common_item(kind, present)
        if kind is not list:  # the memory behind an Array is measured in its own items
            held = {x.item if isinstance(x, Region) else item for x in present}
            item = held.pop() if len(held) == 1 else None
        self.signature.append(item)
        known = {storage.length_of(x).constant for x in present}
        self.uneven |= kind is list and len(known - {None}) > 1
        if item is None:
            shapes = [_shape(x) for row in present if type(row) is tuple for x in row]
            nested = (shape for shape in shapes if shape in (list, bytes, bytearray))
            return UNEVEN._replace(items=next(nested, None))
        length = self._phi(self._parts(samples, storage.length_of), _EXTENT)
        regions = [x for x in present if isinstance(x, Region)]
        if (
            shared
            and len(regions) == len(present)
            and first.buffer.serial < self.boundary
            and all(x.buffer is first.buffer for x in regions)
        ):
            if first.tip and first.tip.serial >= self.opened:
                self._visit(first.tip, self._parts(samples, lambda each: each.tip or each.length))
            return Region(first.buffer, length, item, first.tip)
        self.signature.append(Buffer)
        buffer = Buffer("", Storage.LOCAL, self.position, elastic=isinstance(item, Kind))
        if regions and regions[0].buffer.kind is Storage.LOCAL:
            buffer.name, buffer.label = regions[0].buffer.name, regions[0].buffer.label
        self.buffers.append(Region(buffer, length, item, Box(length)))
        self.sources.append(samples)
        return self.buffers[-1]
