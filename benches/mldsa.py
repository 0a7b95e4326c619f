"""ML-DSA-65 against its peers.

The work depends on the input, since signing and sampling reject. So each side does the same set
of inputs in turn, and a row gives the mean.
"""

import functools
import random
from collections.abc import Iterator, Sequence

from benches.measure import Benchmark, Row, interleave
from benches.native import Call, exported, peers
from ctpy.primitives.mldsa import MLDSA65

INPUTS = 64
_random = random.Random(0).randbytes


def _mean_time(calls: Sequence[Call], rounds: int) -> float:
    return sum(call(1) for _ in range(rounds) for call in calls) / len(calls)


def _row(job: str, cases: list[tuple[Call, bytes, bytes]]) -> Row:
    """A case is our call, and the input and key of a peer's."""
    calls = [
        {"ctpy": ours, **peers(f"mldsa_{job}", data, key, ours.once()[1])}
        for ours, data, key in cases
    ]
    timers = {
        label: functools.partial(_mean_time, [each[label] for each in calls]) for label in calls[0]
    }
    return Row(f"mldsa65 {job}", interleave(timers))


def _mldsa() -> Iterator[Row]:
    bind = exported({job: getattr(MLDSA65, job) for job in ("keygen", "sign", "verify")})
    keygens, signs, verifies = [], [], []
    for _ in range(INPUTS):
        seed, message, rnd = _random(32), _random(64), _random(32)
        keygen = bind["keygen"](seed)
        both = keygen.once()[1]
        pk, sk = both[:1952], both[1952:]
        sign = bind["sign"](sk, message, rnd)
        signature = sign.once()[1]
        keygens.append((keygen, seed, b""))
        signs.append((sign, message, sk + rnd))
        verifies.append((bind["verify"](pk, message, signature), message, pk + signature))
    yield _row("keygen", keygens)
    yield _row("sign", signs)
    yield _row("verify", verifies)


BENCHMARKS: dict[str, Benchmark] = {"mldsa": _mldsa}
