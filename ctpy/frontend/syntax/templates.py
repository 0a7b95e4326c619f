"""Traces a large helper once for each shape of its arguments.

The first call with a shape is traced in place. The second is traced apart, on stand-ins for its
arguments, which gives a `Routine` and a record of what became of those stand-ins. That call and
each later one then only `invoke` the routine, and have the record played back on their own objects.
A call whose arguments or results are `Unfit` for this is traced in place, as a small one is.
"""

from __future__ import annotations

import ast
import dataclasses
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from ctpy.build import Note
from ctpy.errors import Position, Reason, UnsupportedError
from ctpy.frontend.state import aliases
from ctpy.frontend.state.flow import Diverted, Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.handover import Given, Received, Returned
from ctpy.frontend.state.outside import Outside
from ctpy.frontend.state.plan import Replanned
from ctpy.frontend.state.values import MISSING, Box, Mutable, Object, Unfit
from ctpy.frontend.syntax import recursion
from ctpy.frontend.syntax.functions import Convert
from ctpy.ir import op
from ctpy.ir.attributes import Call
from ctpy.ir.buffers import Buffer, next_serial
from ctpy.ir.nodes import Value, operations, release_of, written
from ctpy.ir.routines import Routine

_LARGE = 150  # steps and operations, together
_HUGE = 2000  # operations
_IN_PLACE = 1  # calls with each shape, before one is traced apart


@dataclass
class _Template:
    routine: Routine
    given: Given  # the stand-ins, as the call has left them
    returned: Returned
    result: Object
    changed: list[Box]  # the stand-ins that have new contents
    written: list[Box]  # and those that the program itself has written
    writes: list[Buffer]
    raises: set[type[BaseException]]
    settled: dict[Value, Value]  # parameters that can have only one value if it returns
    entered: set[ast.AST]
    transforms: list[Note]


@dataclass
class _Helper:
    """What has been learnt of one function."""

    is_recursive: bool = False
    cost: int | None = None  # the most that a call has taken
    seen: Counter[object] = field(default_factory=Counter)
    templates: dict[object, _Template | None] = field(default_factory=dict)


def run(t: Tracer, frame: Frame, convert: Convert = None) -> Object:
    """As `functions.run`, for a frame that has just been made."""
    if frame.parent or not t.calls or not t.outside.shortcuts.allowed:
        return recursion.run(t, frame, convert)
    helper = cast(_Helper | None, t.outside.helpers.get(frame.origin))
    if helper is None:
        helper = t.outside.helpers[frame.origin] = _Helper()
    helper.is_recursive |= frame.node in t.calls
    if helper.cost is None or helper.cost >= _LARGE:
        if (result := _by_template(t, helper, frame, convert)) is not MISSING:
            return result
    before = t.steps + t.emitted
    result = recursion.run(t, frame, convert)
    helper.cost = max(helper.cost or 0, t.steps + t.emitted - before)
    return result


def _by_template(t: Tracer, helper: _Helper, frame: Frame, convert: Convert) -> Object:
    """The call's result, or MISSING if it is to be traced in place."""
    if frame.handling or t.describing or helper.is_recursive:
        return MISSING
    try:
        given = Given(t, frame)
    except Unfit:
        return MISSING
    key = (frame.origin, *given.key, frame.options, frame.hidden, convert is None)
    if key not in helper.templates:
        if helper.seen[key] < _IN_PLACE:
            helper.seen[key] += 1
            t.in_place.append((next_serial(), key))
            return MISSING
        helper.templates[key] = made = _trace_apart(t, frame, given, convert)
        if made and made.routine.size >= _HUGE and any(each == key for _, each in t.in_place):
            raise Replanned  # so that the first call invokes it too
    template = helper.templates[key]
    return _invoke(t, template, given) if template and _serves(t, frame, template) else MISSING


def start_again(outside: Outside, replanned: Iterable[Position]) -> None:
    """Keep only the templates in which nothing is made at these places."""

    def is_stale(template: _Template, site: Position) -> bool:
        nodes = cast(set[ast.stmt], template.entered)
        lines = (range(each.lineno, (each.end_lineno or 0) + 1) for each in nodes)
        return site == template.routine.position or any(site.line in each for each in lines)

    for helper in cast(Iterable[_Helper], outside.helpers.values()):
        helper.seen.clear()
        helper.templates = {
            key: template
            for key, template in helper.templates.items()
            if template and not any(is_stale(template, site) for site in replanned)
        }


def _serves(t: Tracer, frame: Frame, template: _Template) -> bool:
    """A routine cannot jump to a handler, or count the depth of a recursion that it is part of."""
    caught = tuple(cls for handler in frame.handlers for cls in handler.classes)
    if any(issubclass(each, caught) for each in template.raises):
        return False
    return template.entered.isdisjoint(t.calls)


def _trace_apart(t: Tracer, frame: Frame, given: Given, convert: Convert) -> _Template | None:
    apart = t.apart()
    apart.block += given.parameters
    cells = {name: box and Box(given.variables[name]) for name, box in frame.cells.items()}
    frame = dataclasses.replace(frame, cells=cells, classified=given.classified, handlers=())
    first_note = len(t.function.transforms)
    given.add_outsiders()
    try:
        result = recursion.run(apart, frame, convert)
        return _template(apart, frame, given, result, t.function.transforms[first_note:])
    except (Unfit, Diverted, UnsupportedError) as error:
        if isinstance(error, UnsupportedError) and error.reason is Reason.PAST_LIMIT:
            raise
        apart.heap.undo(0)
        return None
    finally:
        del t.function.transforms[first_note:]
        t.steps = apart.steps


def _template(
    t: Tracer, frame: Frame, given: Given, result: Object, notes: list[Note]
) -> _Template:
    changes, every = t.heap.changes(0), list(operations(t.block))
    if t.unfinished.contents != 0 or any(box.serial < given.serial for box in changes):
        raise Unfit
    if any(release_of(each) or each.code is op.CALL for each in every):
        raise Unfit  # the report lists those by the line of each call
    if any(old.label != new.label for old, new in given.buffers.items()):
        raise Unfit
    changed = [box for box in given.boxes.values() if box in changes]
    objects = [box for box in given.boxes.values() if box in t.written]
    returned = Returned(t, given)
    returned(result)
    for box in changed:
        returned.contents(box)
    inputs = list(given.buffers.values())
    touched = {buffer for each in every for buffer in written(each)}
    writes = [buffer for buffer in inputs if buffer in touched]
    routine = Routine(
        frame.origin.__name__,
        t.position,
        t.block,
        given.parameters,
        inputs,
        returned.outputs,
        given.extents + returned.extents,
        t.emitted,
    )
    call = Call(routine, tuple(inputs), (*writes, *returned.outputs))
    t.block.append(Value(op.RESULTS, tuple(returned.results), call, position=t.position))
    raises = {each.raises.exception for each in every if each.code is op.CHECK} | t.raised
    settled = {x: t.settled(x) for x in given.parameters if t.settled(x) is not x}
    return _Template(
        routine,
        given,
        returned,
        result,
        changed,
        objects,
        writes,
        raises,
        settled,
        t.entered,
        notes,
    )


def _invoke(t: Tracer, template: _Template, given: Given) -> Object:
    routine, t.outside.shortcuts.taken = template.routine, True
    receive = Received(t, template.given, template.returned, given)
    for box in template.written:
        aliases.about_to_write(t, cast(Mutable, receive.boxes[box]))
    inputs = tuple(receive.buffers[each] for each in routine.inputs)
    made = tuple(receive.buffers[each] for each in routine.outputs)
    writes = tuple(receive.buffers[each] for each in template.writes)
    call = t.emit(op.INVOKE, *given.operands, attribute=Call(routine, inputs, writes + made, made))
    for index, value in enumerate(template.returned.results):
        taken = t.emit(op.RESULT, call, attribute=index, fact=value.fact, vector=value.vector)
        receive.values[value], taken.name = taken, value.name
    t.emitted -= len(template.returned.results)
    t.emitted, t.invoked = t.emitted + routine.size, t.invoked + routine.size
    t.limit_size("Split the function.")
    t.steps += len(given.key) // 16
    t.entered |= template.entered
    t.raised |= template.raises
    t.function.transforms += template.transforms
    for parameter, value in template.settled.items():
        t.remember(receive.values[parameter], value)
    result = receive(template.result)
    for box in template.changed:
        t.heap.set(receive.boxes[box], receive.contents(box))
    receive.finish()
    return result
