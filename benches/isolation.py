"""What each level of isolation costs, called from C, and what a call from Python adds."""

from collections.abc import Iterator
from typing import Any

import ctpy as ct
from benches.measure import Row, from_python, interleave, size_name
from benches.native import exported
from ctpy import Bytes, Secret, u8

LEVELS = ("stack", "concurrent", "none")


@ct.jit(frozen=True)
def first_byte(key: Secret[Bytes[32]]) -> u8:
    return u8(key[0])


def _levels(function: Any) -> dict[str, Any]:
    return {level: function.with_options(isolation=level) for level in LEVELS}


def _fixed() -> Iterator[Row]:
    """The body is one load, so the differences between entries are the added nanoseconds."""
    variants = _levels(first_byte)
    calls = {level: bind(bytes(32)) for level, bind in exported(variants).items()}
    yield Row("an empty call, from C", interleave(calls), None)
    variants['spectre="all"'] = first_byte.with_options(spectre="all")
    timers = {level: from_python(function, bytes(32)) for level, function in variants.items()}
    timers["stack, Protected"] = from_python(first_byte, ct.Protected.random(32))
    yield Row("an empty call, from Python", interleave(timers), None)
    yield Row(
        "a Protected, made and dropped", interleave({"32 B": from_python(ct.Protected.zeros, 32)})
    )


def _chacha20() -> Iterator[Row]:
    from ctpy.primitives import chacha20

    binders = exported(_levels(chacha20.xor))
    for level, size in (("stack", 4096), ("stack", 16384), ("concurrent", 16384)):
        arguments = bytes(32), bytes(12), 1, bytes(size)
        calls = {each: binders[each](*arguments) for each in (level, "none")}
        yield Row(f"ChaCha20, {size_name(size)}, {level}", interleave(calls), "cost")


BENCHMARKS = {"isolation.fixed": _fixed, "isolation.chacha20": _chacha20}
