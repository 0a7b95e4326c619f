"""Unchanged programs under `ct.batch`, against their own single calls and the peers, per row."""

import random
from collections.abc import Iterator
from typing import Any

import ctpy as ct
from benches import crypto_mb
from benches.measure import Benchmark, Row, Timer, interleave
from benches.native import exported, peers
from benches.plain import digest, exchange, ladder
from ctpy import Bytes, Range
from tests.plain import keccak, p256

ROWS = 32
_random = random.Random(0).randbytes


@ct.jit
def power(x: Range[2**1024], e: Range[2**1024], m: Range[1, 2**1024]) -> Range[2**1024]:
    return pow(x, e, m)


@ct.jit
def sha3_256(message: bytes) -> Bytes[32]:
    return keccak.sha3_256(message)


def _per_row(timer: Timer, rows: int) -> Timer:
    return lambda calls: timer(calls) / rows


def _timers(function: Any, rows: list[tuple[bytes, ...]]) -> tuple[dict[str, Timer], list[bytes]]:
    """The batch and a single call, once they are seen to agree; and each row's result."""
    bind = exported({"batch": ct.batch(function), "single": function})
    arguments: list[int | bytes] = [len(rows)]
    for said, column in zip(function._signature.parameters.values(), zip(*rows)):
        joined, length = b"".join(column), len(column[0])
        lengths = length.to_bytes(8, "little") * len(rows)
        arguments += [joined] if said.type.size else [length, joined, lengths]
    batch, results = bind["batch"](*arguments), [bind["single"](*row).once()[1] for row in rows]
    if not batch.once()[1].startswith(b"".join(results)):
        raise RuntimeError(f"{function.__name__} and its batch disagree")
    return {"ctpy": _per_row(batch, len(rows)), "single call": bind["single"](*rows[0])}, results


def _multi_buffer(
    job: str, rows: list[tuple[bytes, ...]], results: list[bytes]
) -> dict[str, Timer]:
    call = crypto_mb.call(job, rows[: crypto_mb.LANES], results[: crypto_mb.LANES])
    return {"crypto_mb": _per_row(call, crypto_mb.LANES)} if call else {}


def _x25519() -> Iterator[Row]:
    rows: list[tuple[bytes, ...]] = [(_random(32), _random(32)) for _ in range(ROWS)]
    timers, results = _timers(ladder, rows)
    timers |= _multi_buffer("x25519", rows, results)
    timers |= peers("x25519", rows[0][1], rows[0][0], results[0])
    yield Row("batch of plain x25519", interleave(timers))


def _p256() -> Iterator[Row]:
    points = (p256.scalar_mult(12345 + row) for row in range(ROWS))
    rows: list[tuple[bytes, ...]] = [
        (_random(32), b"".join(each.to_bytes(32, "big") for each in point)) for point in points
    ]
    timers, results = _timers(exchange, rows)
    timers |= _multi_buffer("p256", rows, results)
    timers |= peers("p256", rows[0][1], rows[0][0], results[0])
    yield Row("batch of plain p256", interleave(timers))


def _pow() -> Iterator[Row]:
    rows: list[tuple[bytes, ...]] = [
        (_random(127) + b"\x7f", _random(128), b"\x01" + _random(126) + b"\xff") for _ in range(8)
    ]
    timers, results = _timers(power, rows)
    yield Row("batch of pow, 1,024 bits", interleave(timers | _multi_buffer("pow", rows, results)))


def _hashes() -> Iterator[Row]:
    rows: list[tuple[bytes, ...]] = [(_random(1000),) for _ in range(ROWS)]
    for name, function in ("sha256", digest), ("sha3_256", sha3_256):
        timers, results = _timers(function, rows)
        timers |= peers(name, rows[0][0], b"", results[0])
        yield Row(f"batch of plain {name} 1,000 B", interleave(timers))


BENCHMARKS: dict[str, Benchmark] = {
    "batch.x25519": _x25519,
    "batch.p256": _p256,
    "batch.pow": _pow,
    "batch.hashes": _hashes,
}
