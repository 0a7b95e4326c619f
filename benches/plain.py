"""Ordinary Python, compiled unchanged, against C written for the same job."""

import random
from collections.abc import Iterator

import ctpy as ct
from benches.measure import Benchmark, Row, interleave
from benches.native import compiled, exported, peer, peers
from ctpy import Array, Bytes, Public, u32
from tests.plain import chacha20, sha256, x25519

_random = random.Random(0).randbytes
KEY, NONCE, DATA = _random(32), _random(12), _random(16384)


@ct.jit
def ladder(scalar: Bytes[32], point: Public[Bytes[32]]) -> Bytes[32]:
    return x25519.x25519(scalar, point)


@ct.jit
def digest(message: bytes) -> Bytes[32]:
    return sha256.sha256(message)


@ct.jit
def encrypt(key: Bytes[32], nonce: Public[Bytes[12]], data: bytes) -> bytes:
    return chacha20.chacha20(key, nonce, 0, data)


@ct.jit
def lookup(table: Array[u32, 256], data: bytes) -> u32:
    word = u32(0)
    for byte in data:
        word = table[(word ^ byte) & 255]
    return word


def _x25519() -> Iterator[Row]:
    point = _random(32)
    ours = exported({"f": ladder})["f"](KEY, point)
    yield Row(
        "plain x25519", interleave({"ctpy": ours, **peers("x25519", point, KEY, ours.once()[1])})
    )


def _scalar() -> Iterator[Row]:
    library, bind = compiled("peers/scalar.c", "-lm"), exported({"a": digest, "b": encrypt})
    for name, ours in ("sha256", bind["a"](DATA)), ("chacha20", bind["b"](KEY, NONCE, DATA)):
        theirs = peer(library[f"gcc_{name}"], DATA, KEY + NONCE, ours.once()[1])
        yield Row(f"plain {name} 16 KiB", interleave({"ctpy": ours, "gcc -O2": theirs}))


def _lookup() -> Iterator[Row]:
    table, data = _random(1024), _random(1000)
    ours = exported({"f": lookup})["f"](table, data)
    scan = compiled("peers/scan.c", "-O3", "-march=native").gcc_lookup
    calls = {"ctpy": ours, "gcc -O3 -march=native": peer(scan, data, table, ours.once()[1])}
    yield Row("1,000 secret look-ups in 1 KiB", interleave(calls))


BENCHMARKS: dict[str, Benchmark] = {
    "plain.x25519": _x25519,
    "plain.scalar": _scalar,
    "plain.lookup": _lookup,
}
