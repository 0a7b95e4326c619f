"""AVX-512 builds really run, under an emulator that is itself checked against this CPU."""

import random

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, Vec, u32
from tests.frontend.programs import control, data, numbers
from tests.support.compare import assert_agrees
from tests.support.inputs import arguments_for
from tests.support.run import emulate, run_on


@pytest.mark.parametrize(
    "function",
    [control.raise_keeps_earlier_writes, data.bytes_grown_in_a_loop, data.nested_struct],
    ids=lambda function: function.__name__,
)
def test_emulator_agrees_with_this_cpu(function):
    source = random.Random(0)
    calls = [arguments_for(function, source) for _ in range(30)]
    assert emulate("baseline", function, calls) == run_on("baseline", function, calls)


def test_avx512_code_runs():
    @ct.jit(target="avx512")
    def mix(block: Bytes[64], n: Public[Range[3]]):
        ct.store(block, 0, ct.rotl(ct.load(Vec[u32, 16], block), 7) + n)

    assert "zmm" in mix.inspect_asm()
    assert_agrees(mix, targets=["avx512"])


@pytest.mark.parametrize("name", [name for name in vars(numbers) if name.startswith("vector")])
def test_vectors_on_every_target(name, any_target):
    assert_agrees(getattr(numbers, name), targets=[any_target])
