"""Traces an entry point: its parameters, their checks, its body, and its results."""

from __future__ import annotations

import contextlib
import dataclasses
from types import FunctionType

from ctpy.abi.entry import MAX_BYTES, SIZE, VALUE, Slot
from ctpy.abi.targets import Target
from ctpy.build import Layout
from ctpy.errors import Position, Reason, UnsupportedError
from ctpy.frontend.boundary import delivery, typed_calls
from ctpy.frontend.model import captured
from ctpy.frontend.objects import in_memory, struct_instances
from ctpy.frontend.state import loops, storage
from ctpy.frontend.state.flow import Diverted, Tracer
from ctpy.frontend.state.frames import Frame
from ctpy.frontend.state.numbers import BYTE, kind_for, number, raw
from ctpy.frontend.state.outside import Outside
from ctpy.frontend.state.plan import Plan, Replanned, Shortcuts
from ctpy.frontend.state.sequence import Region, Sequence
from ctpy.frontend.state.values import Box, Object
from ctpy.frontend.syntax import functions, generators, templates
from ctpy.frontend.syntax.source import parse
from ctpy.ir import op
from ctpy.ir.attributes import Policy, Raise, Word
from ctpy.ir.buffers import Access, Buffer, Storage
from ctpy.ir.builder import integer_fact
from ctpy.ir.facts import between
from ctpy.ir.nodes import (
    Function,
    Jump,
    Scope,
    Value,
    constant,
    operations,
    written,
)
from ctpy.language.annotations import spell
from ctpy.language.passing import leaf_of
from ctpy.language.types import (
    ArrayType,
    BytesType,
    ConstType,
    Declared,
    Field,
    IntType,
    Label,
    Signature,
    StructType,
)
from ctpy.options import Adaptive, Options


def trace(
    python: FunctionType,
    signature: Signature,
    options: Options,
    constants: dict[str, object],
    target: Target,
    shortcuts: Shortcuts,
) -> Function:
    """The function's body is one scope, whose end is the successful return."""
    node, file = parse(python), python.__code__.co_filename

    def run(plan: Plan) -> Function:
        parameters = tuple(signature.parameters.items())
        outside = Outside(shortcuts, python, tuple(constants.items()), signature.result, parameters)
        function = Function(python.__name__, Position(file, node.lineno, node.col_offset))
        while True:
            t = Tracer(function, target, Frame({}, None, python, options, None), plan, outside)
            planned = plan.places()
            with contextlib.suppress(Replanned):
                _trace(t, python, signature, constants)
                return function
            templates.start_again(outside, plan.places() - planned)
            # The routines that are kept have read these.
            captures, features = function.captures, function.features
            function = Function(
                function.name, function.position, captures=captures, features=features
            )

    plan = Plan()
    try:
        return run(plan)
    except UnsupportedError as error:
        if not plan.packed or error.reason is Reason.PAST_LIMIT:
            raise
        try:
            return run(Plan(may_pack=False, stepwise=plan.stepwise))
        except UnsupportedError as again:
            raise error if again.reason is Reason.UNEVEN_LIST else again from None


def _trace(
    t: Tracer, python: FunctionType, signature: Signature, constants: dict[str, object]
) -> None:
    node, function, options = functions.node_of(t, python), t.function, t.frame.options
    file = function.position.file
    if node.args.vararg or node.args.kwarg:
        t.refuse("a function that Python or C calls cannot take * or ** parameters")
    values: dict[str, Object] = {}
    end = Scope()
    with t.inside(end.body):
        for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs):
            same_line = each.end_lineno == each.lineno
            span = each.col_offset, (each.end_col_offset if same_line else None) or -1
            t.position = Position(file, each.lineno, *span)
            said = signature.parameters[each.arg]
            if isinstance(said.type, ConstType):
                values[each.arg] = captured.lift(t, constants[each.arg])
            else:
                values[each.arg] = _parameter(t, each.arg, said)
        t.position = function.position
        if isinstance(options.max_iterations, Adaptive):
            function.adaptive = _hidden_bound(t)
        try:
            result = typed_calls.enter(t, functions.new_frame(t, python, values), signature.result)
            generators.require_finished(t)
        except Diverted:
            function.layout = delivery.declare(t, signature.result)
        else:
            function.layout = _deliver(t, result, signature.result)
            t.block.append(Jump(end))
    function.body.append(end)
    for buffer in {b for each in operations(function.body) for b in written(each)}:
        if buffer.kind is Storage.PARAMETER and buffer.slot is not None:
            function.slots[buffer.slot] = dataclasses.replace(
                function.slots[buffer.slot], written=True
            )


def _deliver(t: Tracer, result: Object, said: Declared) -> Layout:
    try:
        return delivery.deliver(t, result, said)
    except Diverted:  # text whose making was put off until now fails on every path
        *_, failure = (each.raises for each in operations(t.block) if each.code is op.CHECK)
        t.refuse(f"the result cannot be made: {failure.problem}")


def _hidden_bound(t: Tracer) -> tuple[Value, Buffer]:
    """A last parameter, which brings the bound and takes away the rounds that were needed."""
    name, slots = "adaptive bound", t.function.slots
    buffer = Buffer(name, Storage.PARAMETER, t.position, 8, "public", len(slots))
    slots.append(Slot(name, "parameter", False, 1, size=8, secret=False, written=True))
    t.function.buffers.append(buffer)
    return t.load(Access(buffer, 8), 0), buffer


def _parameter(t: Tracer, name: str, said: Declared) -> Object:
    type, label, slots = said.type, said.label or "secret", t.function.slots
    index, secret = len(slots), label == "secret"

    def buffer(name: str, size: int | None, label: Label | None, base: int = 0) -> Buffer:
        made = Buffer(name, Storage.PARAMETER, t.position, size, label or "secret", index, base)
        t.function.buffers.append(made)
        return made

    if isinstance(type, IntType):
        scalar, signed = type.size <= 8, type.lo < 0
        size = None if scalar else type.size
        slots.append(
            Slot(name, "parameter", scalar, min(type.size, 8), signed, size, secret=secret)
        )
        if scalar:
            value = t.emit(
                op.INPUT, attribute=Word(index, VALUE), fact=integer_fact(type.size, signed)
            )
        else:
            value = t.load(Access(buffer(name, type.size, label), type.size, signed), 0)
        value.name = name
        if not value.fact.within(type.lo, type.hi):
            _require(t, t.in_range(value, type.lo, type.hi), name, type)
            value = t.emit(op.COPY, value, fact=between(type.lo, type.hi))
            value.name = name
        return number(value, kind_for(type.python))
    if isinstance(type, StructType):
        parts: list[tuple[Field, Buffer]] = []

        def field_buffer(field: Field, offset: int, label: Label | None) -> Buffer:
            parts.append((field, buffer(f"{name}.{field.name}", field.type.size, label, offset)))
            return parts[-1][1]

        instance = struct_instances.build(type, field_buffer, said.label if not secret else None)
        public = tuple((b.base, b.base + (b.size or 0)) for _, b in parts if b.label == "public")
        secret = len(public) < len(parts)
        slots.append(
            Slot(
                name,
                "parameter",
                False,
                type.size,
                size=type.size,
                secret=secret,
                public=public if secret else (),
            )
        )
        for field, part in parts:
            _check_items(t, part, constant(part.size or 0), field.type, part.name)
        return instance
    if not isinstance(type, BytesType | ArrayType):
        t.refuse(
            f"`{name}` needs a type that Python or C can pass"
            + (f", not {spell(type)}" if type else ""),
            f"Annotate it, as in `{name}: Secret[Bytes[32]]` or `{name}: Public[int]`.",
        )
    item = type.item if isinstance(type, ArrayType) else BYTE
    unit = storage.unit(item)
    if not unit:
        t.refuse(f"the items of `{name}` cannot be empty")
    slots.append(Slot(name, "parameter", False, unit, size=type.size, secret=secret))
    if type.size is None:
        size_value = t.emit(op.INPUT, attribute=Word(index, SIZE), fact=between(0, MAX_BYTES - 1))
        size_value.name = f"len({name})"
    else:
        size_value = constant(type.size)
    region = Region(buffer(name, type.size, label), t.apply(op.DIV, size_value, unit), item)
    if isinstance(type, BytesType):
        return Sequence(bytearray, region, borrowed=True)
    _check_items(t, region.buffer, size_value, type, name)
    return in_memory.array_over(region, item, borrowed=True)


def _require(t: Tracer, holds: Value, name: str, type: IntType) -> None:
    t.require(holds, Raise(ValueError, f"`{name}` is outside {spell(type)}", name, Policy.ARGUMENT))


def _check_items(t: Tracer, buffer: Buffer, size: Value, type: object, name: str) -> None:
    leaf = leaf_of(type) if isinstance(type, ArrayType) else type
    if not isinstance(leaf, IntType) or integer_fact(leaf.size, leaf.lo < 0).within(
        leaf.lo, leaf.hi
    ):
        return
    fits = Box(True)

    def check(i: Value) -> None:
        item = t.load(storage.access(buffer, leaf), t.mul(i, leaf.size))
        inside = t.all(raw(fits.contents), t.in_range(item, leaf.lo, leaf.hi))
        t.heap.set(fits, number(inside, kind_for(bool)))

    loops.counted(t, t.apply(op.DIV, size, leaf.size), check)
    _require(t, raw(fits.contents), name, leaf)
