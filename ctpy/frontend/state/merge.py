"""Joins the states in which control reaches one place: the end of a scope, or a loop's head.

Each way there is a sample: a value and the boxes that changed. Numbers that differ become phis.
Objects that differ are merged by value, a sequence perhaps by a copy on each way to a new buffer;
the result is linked to the originals, so that a write to one breaks the others and never goes
unseen. Values of different shapes become a `Choice`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from ctpy.errors import Position, Reason
from ctpy.frontend.state import aliases, storage
from ctpy.frontend.state.numbers import (
    MIXED,
    Kind,
    Number,
    Vector,
    bool_tag,
    is_number,
    kind_of,
    number,
    raw,
    vector,
)
from ctpy.frontend.state.sequence import (
    EXTENT,
    IMMUTABLE,
    Part,
    Region,
    Sequence,
    charset_of,
    is_latin,
)
from ctpy.frontend.state.values import (
    ABSENT,
    EARLIER,
    Box,
    Broken,
    Choice,
    Mutable,
    Object,
    Stateful,
    Traced,
    class_of,
    options_of,
)
from ctpy.ir import op
from ctpy.ir.buffers import Buffer, Storage
from ctpy.ir.builder import Builder
from ctpy.ir.facts import ANYTHING, BOOLEAN, Fact
from ctpy.ir.nodes import UNDEFINED, Value, constant
from ctpy.language.annotations import Described
from ctpy.language.vec import Vec

_SETTLING = 5  # samples of a loop, after which its lists are taken to change throughout
_FEW_STRINGS = 3  # that a loop's variable may hold, and that stay known
UNEVEN = Broken(
    "this list's length is not known when compiling, and its items are not all numbers",
    "Give it the same length on every path, or keep the items in an Array.",
    reason=Reason.UNEVEN_LIST,
)

Samples: TypeAlias = list[Any]  # one for each way: all of one type, but for those that are ABSENT


def _identity(value: Object) -> object:
    if isinstance(value, Value) and value.code is op.CONST:
        return (value.attribute, value.vector)
    return id(value)


def _anchor(value: Object) -> Mutable | None:
    return value.anchor() if isinstance(value, Traced) else None


def _shape(value: Object) -> object:
    """Equal for values that merge without a `Choice`."""
    if isinstance(value, Traced):
        return value.shape()
    if isinstance(value, (int, bytes)):
        return int if isinstance(value, int) else bytes
    if isinstance(value, Vec):
        return value.type
    if isinstance(value, tuple):
        return tuple, len(value)
    if isinstance(value, float | complex | range):  # of which equal ones can be told apart
        return type(value), repr(value)
    return (type(value), value) if isinstance(value, str | Described) else id(value)


def _known_items(x: Object) -> Object:
    return tuple(x.encode("latin-1") if type(x) is str else x) if isinstance(x, IMMUTABLE) else x


def _is_filled(contents: Object) -> Value:
    return contents.filled if isinstance(contents, Region) else constant(contents is not ABSENT)


class Merger:
    """Values made from `boundary` on are not visible where the samples meet."""

    def __init__(
        self,
        heaps: list[dict[Box, Object]],
        opened: int,
        boundary: int,
        position: Position,
        looping: bool = False,
        sketched: bool = False,  # the second sample is only a guide
        sums: Mapping[Value, Value] | None = None,  # constants that some values are known to be
    ) -> None:
        self.heaps, self.opened, self.boundary = heaps, opened, boundary
        self.position, self.looping, self.sketched = position, looping, sketched
        self.sums = sums
        self.phis: list[Value] = []
        self.columns: list[list[Value]] = []  # for each phi, what each sample passes
        self.buffers: list[Region] = []
        self.sources: list[Samples] = []  # for each buffer, what each sample copies into it
        self.updates: dict[Box, Object] = {}
        self.signature: list[object] = []  # equal for two merges that have the same outcome
        self.growth = 0  # the most by which the known lengths of a list differ
        self._phi_of: dict[object, int] = {}
        self._merged: dict[object, tuple[Mutable, Samples]] = {}
        roots = {box for heap in heaps for box in heap if box.serial < opened}
        for box in sorted(roots, key=lambda box: box.serial):
            self.signature.append(box)
            self._visit(box, [box] * len(heaps))

    def abandoned(self) -> dict[Box, Object]:
        """What becomes of boxes that nothing refers to here, though another path still may.

        Their first contents may be out of sight by now, so a later merge must not read those.
        """
        changed = (box for heap in self.heaps for box in heap)
        return {box: ABSENT for box in changed if self.opened <= box.serial < self.boundary}

    def made(self) -> dict[Box, Object]:
        """Takes the contents out of each new box, for the heap to put in and so to take out again.

        At a loop's head they are its phis, which no path that leaves the box behind can see.
        """
        boxes: list[Box] = [merged for merged, _ in self._merged.values()]
        boxes += (region.tip for region in self.buffers if region.tip)
        contents = {box: box.contents for box in boxes}
        for box in boxes:
            box.contents = ABSENT
        return contents

    def arguments(self, sample: int) -> list[Value]:
        return [column[sample] for column in self.columns]

    def copy(self, b: Builder, sample: int, targets: list[Region]) -> None:
        """Emit one sample's copies into `targets`, as if all at once."""
        ours = {target.buffer for target in targets}
        pending = []
        for target, sources in zip(targets, self.sources, strict=True):
            source = sources[sample]
            if isinstance(source, Region) and source.tip:  # as it was on this way
                tip = self.heaps[sample].get(source.tip, source.tip.contents)
                source = dataclasses.replace(source, tip=Box(tip))
            if isinstance(source, Region) and source.buffer in ours:
                if source.buffer is target.buffer:
                    continue
                source = storage.set_aside(b, source)
            if source is not ABSENT:
                pending.append((target, source))
        for target, source in pending:
            storage.replace(b, target, source)

    def _read(self, samples: Samples) -> Samples:
        return [
            heap.get(x, x.contents) if isinstance(x, Box) else _known_items(x)
            for heap, x in zip(self.heaps, samples, strict=True)
        ]

    def keep(self, box: Box, samples: Samples) -> None:
        """Merge a box that was made on the way here, and that the present samples refer to."""
        if box.serial >= self.opened:
            self._visit(box, [x if x is ABSENT else box for x in samples])

    def _visit(self, box: Box, samples: Samples) -> None:
        if box in self.updates:
            return
        self.updates[box] = box.contents
        if box.serial < self.boundary:
            samples = [box] * len(samples)
        contents = self._read(samples)
        if isinstance(box, Mutable):
            self.updates[box] = self._contents(box, contents, shared=True)
        else:
            self.updates[box] = self.value(contents)

    def phi(self, samples: Samples, fact: Fact, always: bool = False) -> Value:
        if self.sums:
            samples = [self.sums.get(x, x) for x in samples]
        present = [x for x in samples if x is not ABSENT]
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
            self.columns.append([UNDEFINED if x is ABSENT else x for x in samples])
        return self.phis[index]

    def value(self, samples: Samples) -> Object:
        present = [x for x in samples if x is not ABSENT]
        first = present[0]
        if isinstance(first, Value):
            return self.phi(samples, ANYTHING)
        if type(first) in (int, Number, Vector) and all(x is first for x in samples):
            if type(first) is int or first.value.serial < self.boundary:
                self.signature.append(None)
                return first
        options = [options_of(x) for x in samples]
        if self.sketched:
            # One option of each shape shows what changes, and the next trace the rest.
            changed = sorted(options[1], key=lambda option: option[1] is not samples[0])
            options[1] = tuple({_shape(x): (holds, x) for holds, x in changed}.values())
        by_identity = all(self._can_be_chosen(x) for way in options for _, x in way if _anchor(x))
        text = self._is_text(options)
        groups: dict[object, list[tuple[Object, Object]]] = {}
        for index, option in enumerate(options):
            for condition, x in option if samples[index] is not ABSENT else ():
                if self.looping and self._is_new(x):
                    self.signature.append(EARLIER)
                    return EARLIER
                shape = str if text and is_latin(x) else _shape(x)
                key: object = (shape, _anchor(x) if by_identity or self._is_window(x) else None)
                while key in groups and groups[key][index][1] is not ABSENT:
                    key = (key,)
                empty: list[tuple[Object, Object]] = [
                    (x if x is ABSENT else constant(0), ABSENT) for x in samples
                ]
                groups.setdefault(key, empty)[index] = (condition, x)
        merged = []
        for key, group in groups.items():
            if len(groups) == 1:
                return self.alike([x for _, x in group])
            self.signature.append(key)
            condition = self.phi([c for c, _ in group], BOOLEAN)
            merged.append((condition, self.alike([x for _, x in group])))
        return Choice(tuple(merged))

    def _can_be_chosen(self, x: Object) -> bool:
        """Whether a `Choice` should refer to the object itself. In a loop, a local is copied."""
        anchor = _anchor(x)
        if not anchor or anchor.serial >= self.boundary or anchor.copied:
            return False
        return not self.looping or anchor.borrowed or anchor is not x

    def _is_window(self, x: Object) -> bool:
        """A view of part of something older, which it would be wasteful to copy whole."""
        if not isinstance(x, Part) or not self._can_be_chosen(x):
            return False
        whole = getattr(x.base.contents, "length", None)
        return bool(_identity(x.length) != _identity(whole))

    def _is_new(self, x: Object) -> bool:
        return x is EARLIER or (isinstance(x, Stateful) and x.serial >= self.boundary)

    def _is_text(self, options: list[tuple[tuple[Value, Object], ...]]) -> bool:
        """Whether strings become one text here. Otherwise each stays known, as an option."""
        texts = [x for way in options for _, x in way if class_of(x) is str]
        if any(isinstance(x, Sequence) for x in texts):
            return True
        return self.looping and len({x for x in texts if type(x) is str}) > _FEW_STRINGS

    def _parts(self, samples: Samples, part: Callable[[Any], Object]) -> Samples:
        return [x if x is ABSENT else part(x) for x in samples]

    def alike(self, samples: Samples) -> Object:
        """Merge samples of one shape."""
        present = [x for x in samples if x is not ABSENT]
        first = present[0]
        if isinstance(first, (int, Number)):
            kind = functools.reduce(Kind.join, map(kind_of, present))
            if kind != kind_of(first):
                self.signature.append(kind)
            # A variable that a loop is first to assign seldom keeps the value of its first round.
            fresh = self.looping and samples[0] is ABSENT
            merged = self.phi(self._parts(samples, raw), kind.fact, fresh)
            if kind == MIXED and all(map(bool_tag, present)):
                return Number(merged, kind, self.phi(self._parts(samples, bool_tag), BOOLEAN))
            return number(merged, kind)
        if isinstance(first, (Vec, Vector)):
            return vector(self.phi(self._parts(samples, raw), ANYTHING))
        if isinstance(first, Traced):
            return first.merged(self, samples)
        if isinstance(first, IMMUTABLE) and any(x != first for x in present):
            return self.objects(samples)
        if isinstance(first, tuple):
            return self.items(samples, len(first))
        self.keep_closures(first, samples)
        return first

    def keep_closures(self, x: object, samples: Samples) -> None:
        """A class or a descriptor that traced code makes is real, and holds closures."""
        inner: Iterable[object] = ()
        if isinstance(x, Stateful):
            x.merged(self, samples)
        elif isinstance(x, type):
            local = (cls for cls in x.__mro__ if "_ctpy_local" in vars(cls))
            inner = (each for cls in local for each in vars(cls).values() if each not in x.__mro__)
        elif isinstance(x, property):
            inner = (x.fget, x.fset, x.fdel)
        elif isinstance(x, staticmethod | classmethod):
            inner = (x.__func__,)
        for each in inner:
            self.keep_closures(each, samples)

    def items(self, samples: Samples, length: int) -> tuple[Object, ...]:
        rows = [(ABSENT,) * length if x is ABSENT else x for x in samples]
        if self.looping and len(rows) > _SETTLING and any(row != rows[0] for row in rows):
            if all(is_number(x) for row in rows for x in row):
                return self._shift_register(rows)
        return tuple(self.value(list(column)) for column in zip(*rows, strict=True))

    def _shift_register(self, rows: Samples) -> tuple[Object, ...]:
        """A phi for every item, since a change may move along by only one in each round."""
        kind = functools.reduce(Kind.join, {kind_of(x) for row in rows for x in row})
        self.signature.append(kind)
        items = []
        for column in zip(*rows, strict=True):
            self.phis.append(Value(op.PHI, (), None, kind.fact, None, self.position))
            self.columns.append([raw(x) for x in column])
            items.append(number(self.phis[-1], kind))
        return tuple(items)

    def objects(self, samples: Samples) -> Mutable:
        """The one object that all the samples are, or else a copy."""
        present = [x for x in samples if x is not ABSENT]
        first = present[0]
        if isinstance(first, Mutable) and first.serial < self.boundary:
            if all(x is first for x in present):
                self.keep(first, samples)
                return first
        key = tuple(map(id, samples))
        if key in self._merged:
            self.signature.append(list(self._merged).index(key))
            return self._merged[key][0]
        objects = [x for x in present if isinstance(x, Mutable)]
        merged = objects[0].blank() if objects else Sequence(type(first), ())
        merged.copied, merged.unsure = True, any(x.unsure for x in objects)
        merged.readonly = next((x.readonly for x in objects if x.readonly), "")
        self.signature += merged.python_class(), merged.readonly
        if isinstance(merged, Sequence):
            merged.viewed = any(isinstance(x, Sequence) and x.viewed for x in objects)
        if merged.anchor():
            self._link(merged, samples)
        elif isinstance(merged, Sequence):
            merged.charset = max(map(charset_of, present))
            self.signature.append(merged.charset)
        self._merged[key] = merged, samples
        merged.contents = self._contents(merged, self._read(samples), not merged.anchor())
        return merged

    def _link(self, merged: Mutable, samples: Samples) -> None:
        near = (a for x in samples if isinstance(x, Mutable) for a in aliases.around(x))
        others = {a for a in near if a.serial < self.boundary or aliases.is_crowded(a)}
        for other, theirs in self._merged.values():
            pairs = zip(samples, theirs, strict=True)
            if any(isinstance(x, Mutable) and y in aliases.around(x) for x, y in pairs):
                others.add(other)
        aliases.link(merged, others)
        self.signature.append(None if aliases.is_crowded(merged) else len(others))

    def _contents(self, owner: Mutable, samples: Samples, shared: bool) -> Object:
        if broken := next((x for x in samples if isinstance(x, Broken)), None):
            self.signature.append(Broken)
            return broken
        if isinstance(owner, Sequence):
            return self._sequence(owner.kind, samples, shared)
        return owner.merged_contents(self, samples)

    def _sequence(self, kind: type, samples: Samples, shared: bool) -> Object:
        """If `shared`, the result may stay in a buffer that all the samples are in."""
        present = [x for x in samples if x is not ABSENT]
        first = present[0]
        if all(type(x) is tuple and len(x) == len(first) for x in present):
            self.signature.append(len(first))
            return self.items(samples, len(first))
        item = storage.common_item(kind, present)
        if kind is not list:  # the memory behind an Array is measured in its own items
            held = {x.item if isinstance(x, Region) else item for x in present}
            item = held.pop() if len(held) == 1 else None
        self.signature.append(item)
        known = {storage.length_of(x).constant for x in present}
        if kind is list and len(lengths := {each for each in known if each is not None}) > 1:
            self.growth = max(self.growth, max(lengths) - min(lengths))
        if item is None:
            rows = (row for row in present if type(row) is tuple)
            classes = (class_of(x) for row in rows for each in row for _, x in options_of(each))
            nested = (cls for cls in classes if cls in (list, bytes, bytearray, str))
            return dataclasses.replace(UNEVEN, items=next(nested, None))
        # On a way that lacks the sequence its length may be anything, and must not size a copy.
        size = storage.length_of(first)
        unchecked = len(present) < len(samples) and size.constant is None
        unchecked = unchecked and (not self.looping or size.fact.lo < 0)
        length = self.phi(self._parts(samples, storage.length_of), EXTENT, unchecked)
        filled = self.phi([_is_filled(x) for x in samples], BOOLEAN)
        regions = [x for x in present if isinstance(x, Region)]
        if (
            shared
            and len(regions) == len(present)
            and first.buffer.serial < self.boundary
            and all(x.buffer is first.buffer for x in regions)
        ):
            if first.tip and first.tip.serial >= self.opened:
                self._visit(first.tip, self._parts(samples, lambda each: each.tip or each.length))
            return Region(first.buffer, length, item, first.tip, filled)
        self.signature.append(Buffer)
        buffer = Buffer("", Storage.LOCAL, self.position, elastic=isinstance(item, Kind))
        if regions and regions[0].buffer.kind is Storage.LOCAL:
            buffer.name, buffer.label = regions[0].buffer.name, regions[0].buffer.label
        self.buffers.append(Region(buffer, length, item, Box(length), filled))
        self.sources.append(samples)
        return self.buffers[-1]
