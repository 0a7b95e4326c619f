"""P-256 against its peers, natively."""

import random
from collections.abc import Iterator

from benches.measure import Benchmark, Row, interleave
from benches.native import exported, peers
from ctpy.primitives import p256


def _p256() -> Iterator[Row]:
    scalar, other, digest = (random.Random(seed).randbytes(32) for seed in range(3))
    point, peer_point = p256.public_key(scalar), p256.public_key(other)
    signature = p256.sign(scalar, digest)
    jobs = {  # our arguments, a peer's input, and what the peer must answer
        "exchange": ((scalar, peer_point), peer_point, p256.exchange(scalar, peer_point)),
        "sign": ((scalar, digest), digest, b"\x01"),
        "verify": ((point, digest, signature), digest + signature, b"\x01"),
    }
    for name, (arguments, data, expected) in jobs.items():
        ours = exported({name: getattr(p256, name)})[name](*arguments)
        theirs = peers(f"p256_{name}", data, scalar, expected)
        yield Row(f"p256 {name}", interleave({"ctpy": ours, **theirs}))


BENCHMARKS: dict[str, Benchmark] = {"p256": _p256}
