"""Loops that public data of free length steers, or that declassify, against unprotected C."""

import random
import struct
from collections.abc import Iterator
from typing import Any

import ctpy as ct
from benches.libraries import compiled
from benches.measure import Benchmark, Row, interleave
from benches.native import exported, peer
from ctpy import Array, Public, u16, u32

_random = random.Random(0)
STATES, Q = 16, 3329


@ct.jit
def walk(table: Public[bytes], text: Public[bytes]) -> u32:
    """Run an automaton."""
    state = 0
    for byte in text:
        state = table[256 * state + byte]
    return u32(state)


@ct.jit
def parse(records: Public[bytes]) -> u32:
    """Each record is a tag, a length of two bytes, and that many bytes. Total those with tag 1."""
    at = total = 0
    while at + 3 <= len(records):
        tag, length = records[at], records[at + 1] << 8 | records[at + 2]
        at += 3 + length
        if at > len(records):
            raise ValueError("a record is cut short")
        if tag == 1:
            total = (total + length) & 0xFFFFFFFF
    return u32(total)


@ct.jit
def sample(stream: bytes) -> Array[u16, 256]:
    """The first 256 candidates of 12 bits that are below Q."""
    out, n = ct.zeros(u16, 256), 0
    for at in range(0, len(stream) - 1, 2):
        candidate = stream[at] | (stream[at + 1] & 15) << 8
        if ct.declassify(candidate < Q):  # it says nothing of those that are kept
            out[n] = u16(candidate)
            n += 1
            if n == 256:
                break
    return out


def _row(name: str, function: Any, data: bytes, table: bytes = b"") -> Row:
    builds = exported({"ctpy": function, "spectre=False": function.with_options(spectre=False)})
    ours, bare = (bind(*[table] * bool(table), data) for bind in builds.values())
    theirs = compiled("peers/steering.c")[f"gcc_{function.__name__}"]
    calls = {"ctpy": ours, "gcc -O2": peer(theirs, data, table, ours.once()[1])}
    return Row(name, interleave({**calls, "spectre=False": bare}))


def _walk() -> Iterator[Row]:
    table = bytes(_random.randrange(STATES) for _ in range(256 * STATES))
    yield _row("table walk, 16 KiB", walk, _random.randbytes(16384), table)


def _parse() -> Iterator[Row]:
    fields = ((_random.randrange(4), _random.randrange(27)) for _ in range(1000))
    records = b"".join(struct.pack(">BH", *each) + _random.randbytes(each[1]) for each in fields)
    yield _row("parser, 1,000 records", parse, records)


def _sample() -> Iterator[Row]:
    yield _row("rejection sampling, 256 kept", sample, _random.randbytes(1024))


BENCHMARKS: dict[str, Benchmark] = {
    "steering.walk": _walk,
    "steering.parse": _parse,
    "steering.sample": _sample,
}
