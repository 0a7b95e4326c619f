"""Ordinary Python, compiled unchanged, against C written for the same job."""

import random
from collections.abc import Iterator

import ctpy as ct
from benches.libraries import compiled
from benches.measure import Benchmark, Row, from_python, interleave
from benches.native import exported, peer, peers
from ctpy import Array, Bytes, Public, Range, u32
from tests.plain import chacha20, p256, sha256, x25519

_random = random.Random(0).randbytes
KEY, NONCE, DATA = _random(32), _random(12), _random(16384)


@ct.jit
def ladder(scalar: Bytes[32], point: Public[Bytes[32]]) -> Bytes[32]:
    return x25519.x25519(scalar, point)


@ct.jit(secret_errors="defer")
def exchange(scalar: Bytes[32], point: Public[Bytes[64]]) -> Bytes[32]:
    x, y = int.from_bytes(point[:32], "big"), int.from_bytes(point[32:], "big")
    shared = p256.scalar_mult(int.from_bytes(scalar, "big"), (x, y))
    return bytes(32) if shared is None else shared[0].to_bytes(32, "big")


@ct.jit
def power(x: Range[2**2048], e: Range[2**2048], m: Range[1, 2**2048]) -> Range[2**2048]:
    return pow(x, e, m)


@ct.jit
def remainder(x: Range[2**4096], m: Range[1, 2**2048]) -> Range[2**2048]:
    return x % m


@ct.jit(secret_errors="defer")
def inverse(x: Range[2**2048], m: Range[1, 2**2048]) -> Range[2**2048]:
    return pow(x, -1, m)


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


def _p256() -> Iterator[Row]:
    point = b"".join(each.to_bytes(32, "big") for each in p256.scalar_mult(12345))
    ours = exported({"f": exchange})["f"](KEY, point)
    yield Row("plain p256", interleave({"ctpy": ours, **peers("p256", point, KEY, ours.once()[1])}))


def _wide() -> Iterator[Row]:
    bind = exported({"pow": power, "%": remainder, "inverse": inverse})
    x, e, m = 3**1292, 5**882, 2**2048 - 7**700 + 2
    operands = [each.to_bytes(256, "little") for each in (x, e, m)]
    ours = bind["pow"](*operands)
    theirs = peers("pow", b"".join(operands), b"", ours.once()[1])
    calls = {"ctpy": ours, "CPython": from_python(pow, x, e, m), **theirs}
    yield Row("pow, 2,048 bits", interleave(calls))
    ours = bind["%"]((x * e).to_bytes(512, "little"), operands[2])
    calls = {"ctpy": ours, "CPython": from_python(int.__mod__, x * e, m)}
    yield Row("%, 4,096 bits by 2,048", interleave(calls))
    ours = bind["inverse"](operands[0], operands[2])
    calls = {"ctpy": ours, "CPython": from_python(pow, x, -1, m)}
    yield Row("inverse, 2,048 bits", interleave(calls))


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
    "plain.p256": _p256,
    "plain.wide": _wide,
    "plain.scalar": _scalar,
    "plain.lookup": _lookup,
}
