"""Ed25519, and X25519's public keys, against their peers."""

import random
from collections.abc import Iterator

from benches.measure import Benchmark, Row, interleave
from benches.native import Call, exported, peers
from ctpy.primitives import ed25519, x25519

_random = random.Random(0).randbytes
SEED, MESSAGE = _random(32), _random(64)


def _row(name: str, job: str, ours: Call, key: bytes) -> Row:
    return Row(name, interleave({"ctpy": ours, **peers(job, MESSAGE, key, ours.once()[1])}))


def _ed25519() -> Iterator[Row]:
    public, secret = ed25519.keypair(SEED)
    signature = ed25519.sign(secret, MESSAGE)
    bind = exported({"keypair": ed25519.keypair, "sign": ed25519.sign, "verify": ed25519.verify})
    yield _row("ed25519 keypair", "ed25519_keypair", bind["keypair"](SEED), SEED)
    yield _row("ed25519 sign", "ed25519_sign", bind["sign"](secret, MESSAGE), secret)
    verify = bind["verify"](public, MESSAGE, signature)
    yield _row("ed25519 verify", "ed25519_verify", verify, public + signature)


def _x25519_public_key() -> Iterator[Row]:
    ours = exported({"public_key": x25519.public_key})["public_key"](SEED)
    yield _row("x25519 public_key", "x25519_public_key", ours, SEED)


BENCHMARKS: dict[str, Benchmark] = {"ed25519": _ed25519, "x25519.public_key": _x25519_public_key}
