"""Run a batch in lanes even where they are slower, on any target, and compare it with CPython."""

import copy
import ctypes
import random
from unittest import mock

import ctpy as ct
from ctpy import pipeline
from ctpy.abi import sizes
from ctpy.abi.targets import OPTIONAL, Target
from ctpy.ir import interpreter, op
from ctpy.ir.interpreter import GaveUp, interpret
from ctpy.ir.interpreter.checked_memory import UNTOUCHED
from ctpy.runtime.batch import BatchCall, Delivery
from tests.support import CPU_FEATURES, require, specialization, valgrind
from tests.support.compare import is_deferred
from tests.support.frames import Body
from tests.support.inputs import arguments_for
from tests.support.run import Outcome, _plain, booted, outcome_of

AVX2 = Target("avx2", OPTIONAL["avx2"] & CPU_FEATURES & {"adx", "aes", "pclmul"})
AVX512 = Target("avx512")
IFMA = Target("avx512", OPTIONAL["avx512"])


class Forced:
    """`lanes` says whether to take them wherever they can be made, or never."""

    def __init__(self, function, shared=(), target=AVX2, lanes=True):
        self.function, self.shared = function, shared
        self.chosen = specialization(ct.batch(function, shared))
        self.chosen.target = target
        lower = pipeline.lower

        def kept(*arguments):
            self.ir = lower(*arguments)
            return self.ir

        def effort(ir, target):
            return (ir.rows.lanes > 1) != lanes

        with mock.patch.multiple(pipeline, instructions=effort, lower=kept):
            self.build = self.chosen._build = self.chosen.compiled(pipeline.build)
        self.lanes = self.build.rows.lanes
        self.call = BatchCall(self.build, self.chosen.signature, self.chosen._classes())
        self._native, self.call.function = self.call.function, self._through
        self._is_native = target.features <= CPU_FEATURES
        self.most_steps = 0  # of the interpreter, which runs beside each call
        self.interpreted = False
        self.released = []  # every word that the interpreter has seen released
        self.given = []  # what each call had in its slots
        self.left = []  # and what it left in the buffers among them

    def outcomes(self, calls):
        """What each row gives, raises and writes. A shared argument is the first row's."""
        calls = list(map(copy.deepcopy, calls))
        names = self.function._signature.parameters
        columns = [x[0] if name in self.shared else list(x) for name, x in zip(names, zip(*calls))]
        results = self.call(Delivery(return_exceptions=True), *columns)
        return [
            Outcome(None, type(result), list(_plain(call)), str(result))
            if isinstance(result, Exception)
            else Outcome(_plain(result), None, list(_plain(call)))
            for call, result in zip(calls, results)
        ]

    def _through(self, *words):
        places, contents = self._slots(words)
        self.given.append(contents)
        status = self._native(*words) if self._is_native else self._emulate(words, places, contents)
        lengths = (len(each) if place else 0 for place, each in zip(places, contents))
        self.left.append(list(map(ctypes.string_at, places, lengths)))
        if self.most_steps:
            self._interpret(places, contents, status)
        return status

    def _slots(self, words):
        """From C's arguments, each slot's address, and its value or its bytes."""
        words, places, contents, measures = iter(words), [], [], []
        for slot in self.build.entry.slots:
            word = 0 if slot.role == "scratch" else next(words)
            if slot.scalar:
                measure = content = word - ((word >> 63 & slot.signed) << 64)
            else:
                is_given = slot.size is None and slot.capacity is None
                size = next(words) * slot.item if is_given else slot.capacity or slot.size or 0
                measure = sizes.evaluate(size, measures)
                blank = bytes([0 if slot.zeroed else UNTOUCHED]) * measure
                content = ctypes.string_at(word, measure) if word else blank
            places.append(0 if slot.scalar else word)
            contents.append(content)
            measures.append(measure)
        return places, contents

    def _emulate(self, words, places, contents):
        require("bochs", "as")
        ((status, head, after),) = booted(Body(self.chosen), [contents])
        for slot, place, data in zip(self.build.entry.slots, places, after):
            if place and slot.written:
                ctypes.memmove(place, data, len(data))
        start, count = self.build.entry.details
        ctypes.memmove(words[-1] & -8, head[start : start + 8 * count], 8 * count)
        return status

    def _interpret(self, places, contents, status):
        slots = self.build.entry.slots
        given = [each for slot, each in zip(slots, contents) if slot.role == "parameter"]

        def release(run, each, value):
            self.released.append(value)
            return value

        try:
            with mock.patch.dict(interpreter._RULES, {op.RELEASE: release}):
                outcome = interpret(self.ir, given, self.most_steps)
        except GaveUp:
            return
        assert bool(outcome.error) == bool(status)
        for place, cells in zip(places, outcome.slots):
            native = ctypes.string_at(place, len(cells)) if place else b""
            assert all(cell in (byte, UNTOUCHED) for cell, byte in zip(cells, native))
        self.interpreted = True

    def valgrind_job(self):
        """The calls that have been made."""
        return valgrind.batch_job(self.build, self.given)


def assert_rows_agree(function, calls=19, shared=(), target=AVX2, lanes=True, most_steps=0):
    """`calls` is a list of rows, or how many to draw. Gives the batch."""
    if isinstance(calls, int):
        source = random.Random(0)
        calls = [arguments_for(function, source) for _ in range(calls)]
    batch = Forced(function, shared, target, lanes)
    batch.most_steps = most_steps
    assert_agree(batch, with_shared(function, shared, calls))
    return batch


def with_shared(function, shared, calls):
    """The rows, each with the first one's shared arguments."""
    names = function._signature.parameters
    rows = (zip(names, calls[0], call) for call in calls)
    return [tuple(first if name in shared else own for name, first, own in row) for row in rows]


def assert_agree(batch, calls):
    for call, got in zip(calls, batch.outcomes(calls)):
        want = outcome_of(batch.function.py_func, call)
        assert got == want or is_deferred(batch.function, call, want, got), (
            f"{batch.lanes} lanes disagree with CPython\nfor  {call}\nwant {want}\ngot  {got}"
        )
