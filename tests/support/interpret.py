"""Run a function's IR after every pass, and compare each run with CPython."""

import random

import ctpy as ct
from ctpy import pipeline
from ctpy.abi.targets import OPTIONAL, Target
from ctpy.ir.checker import check
from ctpy.ir.interpreter import BrokenPromise, GaveUp, interpret
from ctpy.ir.interpreter.checked_memory import UNTOUCHED
from ctpy.ir.nodes import Loop, Value, walk
from ctpy.ir.op import Phase
from ctpy.language.types import ArrayType, BytesType, IntType
from tests.support import specialization
from tests.support.compare import is_deferred
from tests.support.inputs import arguments_for
from tests.support.run import Outcome, outcome_of

STEPS = (*pipeline.FRONT, *pipeline.BACK)


def transformed(function, target="avx2", steps=STEPS, observer=None):
    """The function's IR after `steps`, with every optional feature of the target."""
    return specialization(function).compiled(
        lambda request: pipeline.transform(request, steps, observer),
        target=Target(target, OPTIONAL[target]),
    )


def _fingerprint(ir):
    """All that a pass may change and the interpreter reads."""
    found = [ir.phase, ir.frame, *ir.slots]
    for each in walk(ir.body):
        if isinstance(each, Value):
            found += (
                each,
                each.code,
                each.arguments,
                each.attribute,
                each.fact,
                each.operand_facts,
            )
        elif isinstance(each, Loop):
            found += (each, each.rounds, each.bound, each.steps, *each.starts, *each.nexts)
        else:
            found += (each, getattr(each, "condition", None), *getattr(each, "values", ()))
        found += [phi.fact for phi in getattr(each, "phis", ())]
    return found


def assert_interprets(function, calls=4, target="avx2", most_steps=1_000_000, steps=STEPS):
    """Gives whether some call ran to its end after the last pass."""
    if isinstance(calls, int):
        source = random.Random(0)
        calls = [arguments_for(function, source) for _ in range(calls)]
    expected = [outcome_of(function.py_func, call) for call in calls]
    budgets = [most_steps] * len(calls)
    ran, before = [], []

    def observe(name, ir):
        now = _fingerprint(ir)
        if now == before:
            return
        before[:] = now
        check(ir)
        for n, (call, want) in enumerate(zip(calls, expected)):
            try:
                got = interpreted(ir, function, call, budgets[n])
            except GaveUp:  # later passes are checked on its beginning
                budgets[n] = most_steps // 10
                continue
            except BrokenPromise as error:
                error.add_note(f"after {name}, for {call}")
                raise
            if got.error == name_of(ct.UnsupportedError):  # it is about to be refused
                continue
            assert _agree(function, call, want, got), (
                f"the answer changes at {name}\nfor  {call}\nwant {want}\ngot  {got}"
            )
            ran.append(ir.frame)

    transformed(function, target, steps, observe)
    return any(ran)


def name_of(exception):
    return exception and f"{exception.__module__}:{exception.__qualname__}"


def _agree(function, call, want, got):
    if got.error == name_of(ct.SecretError):
        options = function._options
        passed_bound = options.max_iterations is not None or options.max_depth is not None
        deferred = Outcome(None, ct.SecretError, got.arguments)
        return passed_bound or is_deferred(function, call, want, deferred)
    return got == Outcome(want.result, name_of(want.error), want.arguments)


def interpreted(ir, function, call, most_steps):
    types = [said.type for said in function._signature.parameters.values()]
    words = [
        int(value) if slot.scalar else encoded(kind, value)
        for slot, kind, value in zip(ir.slots, types, call)
    ]
    outcome = interpret(ir, words, most_steps)
    after = [
        value if isinstance(kind, IntType) else _decoded(kind, bytes(cells))
        for kind, value, cells in zip(types, call, outcome.slots)
    ]
    if outcome.error:
        return Outcome(None, outcome.error, after)
    results = _Results(ir, outcome)
    result = results.rebuilt(ir.layout)
    if ir.phase >= Phase.LINEAR:
        results.assert_nothing_else()
    return Outcome(result, None, after)


def encoded(kind, value):
    if isinstance(kind, IntType):
        return int(value).to_bytes(kind.size, "little", signed=kind.lo < 0)
    if isinstance(kind, BytesType):
        return bytes(value)
    if isinstance(kind, ArrayType):
        return b"".join(encoded(kind.item, item) for item in value)
    data = bytearray(kind.size)
    for field in kind.fields:
        part = encoded(field.type, getattr(value, field.name))
        data[field.offset : field.offset + len(part)] = part
    return bytes(data)


def _decoded(kind, data):
    if isinstance(kind, IntType):
        return int.from_bytes(data, "little", signed=kind.lo < 0)
    if isinstance(kind, BytesType):
        return data
    if isinstance(kind, ArrayType):
        return [_decoded(kind.item, part) for part in _pieces(data, kind.item.size)]
    return {f.name: _decoded(f.type, data[f.offset :][: f.type.size]) for f in kind.fields}


def _pieces(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


class _Results:
    def __init__(self, ir, outcome):
        self.ir, self.outcome = ir, outcome
        self.lists = {buffer.slot for buffer in ir.buffers if buffer.elastic}
        self.taken = {}  # how many cells of each slot are part of the result

    def cells(self, slot):
        cells = self.outcome.slots[slot]
        self.taken[slot] = self.outcome.used.get(slot, len(cells))
        return cells[: self.taken[slot]]

    def rebuilt(self, layout):
        kind, *parts = layout
        if kind == "none":
            return None
        if kind in ("tuple", "list"):
            return (tuple if kind == "tuple" else list)(map(self.rebuilt, parts))
        slot, cells = parts[0], self.cells(parts[0])
        if kind == "choice":
            return self.rebuilt(parts[1 + cells[0]])
        if slot in self.lists:
            return cells if kind == "array" else cells[0]
        if kind == "array":
            return self.array(bytes(cells), *parts[1:])
        if kind == "struct":
            raise GaveUp("a struct's class is not known here")
        if kind in ("bytes", "protected"):
            return bytes(cells)
        return int.from_bytes(bytes(cells), "little", signed=kind == "int" and parts[1])

    def array(self, data, shape, leaf):
        items = _pieces(data, 1 if leaf[0] == "bool" else leaf[1])
        if leaf[0] != "bytes":
            signed = leaf[0] == "int" and leaf[2]
            items = [int.from_bytes(item, "little", signed=signed) for item in items]
        for length in reversed(shape):
            items = _pieces(items, length)
        return items

    def assert_nothing_else(self):
        """Past its length, and in an option that was not chosen, a result holds nothing."""
        for index, slot in enumerate(self.ir.slots):
            if slot.role == "result":
                size = slot.item if index in self.lists else 1
                for cell in self.outcome.slots[index][self.taken.get(index, 0) :]:
                    left = set((cell % 256**size).to_bytes(size, "little")) - {0, UNTOUCHED}
                    assert not left, f"{cell} is left in slot {index}, outside the result"
