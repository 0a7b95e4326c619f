"""Unchanged programs whose loops the compiler runs in lanes, against the same without that pass."""

import random
from collections.abc import Iterator
from typing import Any
from unittest import mock

import ctpy as ct
from benches.measure import Benchmark, Row, interleave
from benches.native import Call, exported
from benches.plain import DATA, KEY, NONCE, encrypt
from ctpy import Array, Bytes, Range, pipeline
from ctpy.passes.lanes.loops import run_loops_in_lanes
from ctpy.primitives import chacha20
from tests.plain import ntt

Polynomial = Array[Range[ntt.Q], 256]


@ct.jit
def transform(f: Polynomial) -> Polynomial:
    return ntt.ntt(f)


@ct.jit
def noise(seed: Bytes[128]) -> Polynomial:
    return ntt.noise_in_ntt_domain(seed)


def _both_ways(function: Any, *arguments: bytes) -> dict[str, Call]:
    calls = {"ctpy": exported({"f": function})["f"](*arguments)}
    others = tuple(step for step in pipeline.BACK if step is not run_loops_in_lanes)
    with mock.patch.object(pipeline, "BACK", others):
        calls["without lanes"] = exported({"f": function})["f"](*arguments)
    return calls


def _row(name: str, calls: dict[str, Call]) -> Row:
    if len({call.once() for call in calls.values()}) != 1:
        raise RuntimeError(f"the versions of {name} disagree")
    return Row(name, interleave(calls))


def _chacha20() -> Iterator[Row]:
    calls = _both_ways(encrypt, KEY, NONCE, DATA)
    calls["primitives.chacha20"] = exported({"f": chacha20.xor})["f"](KEY, NONCE, 0, DATA)
    yield _row("plain chacha20 16 KiB, in lanes", calls)


def _ntt() -> Iterator[Row]:
    source = random.Random(0)
    f = b"".join(source.randrange(ntt.Q).to_bytes(2, "little") for _ in range(256))
    yield _row("plain ntt, in lanes", _both_ways(transform, f))
    yield _row("plain noise and ntt, in lanes", _both_ways(noise, source.randbytes(128)))


BENCHMARKS: dict[str, Benchmark] = {"loops.chacha20": _chacha20, "loops.ntt": _ntt}
