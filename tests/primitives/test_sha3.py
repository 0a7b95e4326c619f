"""SHA-3 and SHAKE against NIST's vectors and `hashlib`."""

import copy
import hashlib
import random

import pytest

import ctpy as ct
from ctpy.primitives import sha3
from tests.support.run import run_on

DATA = random.Random(0).randbytes(2200)
HASHES, SHAKES = ("sha3_256", "sha3_512"), ("shake128", "shake256")


def expected(name, message, *length):
    return hashlib.new(name.replace("shake", "shake_"), message).digest(*length)


@pytest.mark.parametrize("name", HASHES + SHAKES)
def test_vectors(name, vectors):
    for case in vectors(name):
        if name in HASHES:
            assert getattr(sha3, name)(case["message"]) == case["digest"]
        else:
            assert getattr(sha3, name)(case["message"], len(case["output"])) == case["output"]


@pytest.mark.parametrize("name", HASHES + SHAKES)
def test_every_length(name):
    for n in range(len(DATA) + 1):
        arguments = (DATA[:n],) if name in HASHES else (DATA[:n], len(DATA) - n)
        assert getattr(sha3, name)(*arguments) == expected(name, *arguments)


def test_every_target(any_target):
    calls = [(DATA[:n], 400 - n) for n in range(401)]
    outcomes = run_on(any_target, sha3.shake128, calls)
    assert [each.result for each in outcomes] == [expected("shake128", *call) for call in calls]


def test_python_gives_the_same_answer():
    assert sha3.sha3_512.py_func(DATA[:72]) == expected("sha3_512", DATA[:72])
    assert sha3.shake256.py_func(DATA[:135], 137) == expected("shake256", DATA[:135], 137)


def test_a_negative_length_is_refused():
    with pytest.raises(ValueError, match="negative"):
        sha3.shake128(b"", -1)
    with pytest.raises(ValueError, match="negative"):
        sha3.SHAKE128().digest(-1)
    with pytest.raises(ValueError, match="negative"):
        sha3.SHAKE128().digest(-1, protected=True)


@pytest.mark.parametrize("name", HASHES + SHAKES)
def test_pieces_give_the_same_digest(name):
    source, length = random.Random(name), () if name in HASHES else (200,)
    ours, theirs = (
        getattr(sha3, name.upper())(usedforsecurity=False),
        hashlib.new(name.replace("shake", "shake_")),
    )
    assert [getattr(ours, each) for each in ("name", "digest_size", "block_size")] == [
        getattr(theirs, each) for each in ("name", "digest_size", "block_size")
    ]
    rate, total = ours.block_size, 0
    for _ in range(300):
        size = source.choice([0, 1, rate, -total % rate, -total % rate + 1, source.randrange(600)])
        piece, total, before = source.randbytes(size), total + size, theirs.digest(*length)
        earlier = ours.copy()
        ours.update(ct.Protected.from_bytes(piece) if size % 7 == 3 else piece)
        theirs.update(piece)
        assert ours.hexdigest(*length) == theirs.hexdigest(*length)
        assert earlier.digest(*length) == before
    assert copy.deepcopy(ours).digest(*length, protected=True).equals(theirs.digest(*length))
