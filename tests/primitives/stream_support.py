"""Lengths and checks that the tests of the stream ciphers and Poly1305 share."""

import random

from tests.support import NATIVE_TARGETS
from tests.support.run import run_on

EVERY_LENGTH = range(2201)
# Around each multiple of 32 that a path may change at, through three of the widest batches.
_EDGES = sorted(
    {max(n + d, 0) for n in (*range(0, 640, 32), *range(640, 3700, 64)) for d in (-1, 0, 1)}
)


def randbytes(n, seed=0):
    return random.Random(f"{n} {seed}").randbytes(n)


def lengths(target):
    """Every length where the CPU runs the target, and the edges where it is emulated."""
    return [*EVERY_LENGTH, 16384, 70001] if target in NATIVE_TARGETS else [*_EDGES, 16384]


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def assert_results(target, function, cases):
    """`cases` pairs arguments with their result, or with the class of their exception."""
    outcomes = run_on(target, function, [arguments for arguments, _ in cases])
    assert len(outcomes) == len(cases) > 0
    for (arguments, expected), outcome in zip(cases, outcomes):
        sizes = [each if isinstance(each, int) else len(each) for each in arguments]
        assert (outcome.error or outcome.result) == expected, sizes
