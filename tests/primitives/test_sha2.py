"""SHA-2 against NIST's vectors and hashlib."""

import copy
import hashlib
import random
import threading

import pytest

import ctpy as ct
from ctpy.abi.targets import OPTIONAL, Target
from ctpy.primitives import sha2
from tests.support.run import run_on

DATA = random.Random(2).randbytes(2200)
each_hash = pytest.mark.parametrize("name", ["sha256", "sha512"])


@each_hash
def test_vectors(name, vectors):
    for case in vectors(name):
        assert getattr(sha2, name)(case["message"]) == case["digest"]


@each_hash
def test_every_length(name):
    for length in range(len(DATA) + 1):
        assert getattr(sha2, name)(DATA[:length]) == hashlib.new(name, DATA[:length]).digest()


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("sha256", Target("baseline")),
        ("sha256", Target("avx2")),
        ("sha256", Target("avx512", OPTIONAL["avx512"])),
        ("sha512", Target("baseline")),
        ("sha512", Target("avx512")),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_other_targets(name, target):
    messages = [DATA[:length] for length in range(270)] + [b"\xff" * 1000]
    outcomes = run_on(target, getattr(sha2, name), [(message,) for message in messages])
    assert [each.result for each in outcomes] == [hashlib.new(name, m).digest() for m in messages]


@each_hash
def test_python_agrees(name):
    for length in (0, 55, 56, 112, 200):
        message = DATA[:length]
        assert getattr(sha2, name).py_func(message) == hashlib.new(name, message).digest()


@each_hash
def test_incremental_agrees_after_every_piece(name):
    draw = random.Random(3)
    for longest in (3, 70, 140, 600):
        ours, theirs = getattr(sha2, name.upper())(), hashlib.new(name)
        for _ in range(200):
            piece = draw.randbytes(draw.randrange(longest))
            ours.update(piece)
            theirs.update(piece)
            assert ours.digest() == theirs.digest()
    for attribute in ("name", "digest_size", "block_size"):
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    assert ours.hexdigest() == theirs.hexdigest()


@pytest.mark.parametrize("duplicate", [sha2.SHA256.copy, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_a_copy_is_independent(duplicate, kind):
    first = sha2.SHA256(kind(b"shared"), usedforsecurity=False)
    second = duplicate(first)
    first.update(b" one")
    second.update(b" two")
    assert first.digest() == hashlib.sha256(b"shared one").digest()
    assert second.digest() == hashlib.sha256(b"shared two").digest()


@each_hash
@pytest.mark.parametrize("kind", [bytes, ct.Protected.from_bytes])
def test_a_digest_may_be_protected(name, kind):
    ours = getattr(sha2, name.upper())(kind(b"abc"))
    assert ours.digest(protected=True).equals(hashlib.new(name, b"abc").digest())
    ours.update(b"d")
    assert ours.digest() == hashlib.new(name, b"abcd").digest()


def test_any_buffer_or_a_protected_is_hashed_as_its_bytes():
    ours = sha2.SHA256(ct.Protected.from_bytes(DATA[:100]))
    ours.update(memoryview(DATA[100:200]).cast("I"))
    ours.update(bytearray(DATA[200:300]))
    assert ours.copy().digest() == hashlib.sha256(DATA[:300]).digest()


@pytest.mark.parametrize("first", [0, 3, 1024, 1025])
def test_a_first_piece_that_waits_is_hashed_as_it_was_given(first):
    message = (DATA * 9)[:first]
    mutable, late = bytearray(message), sha2.SHA256()
    late.update(message)
    objects = [sha2.SHA256(message), sha2.SHA256(mutable), late]
    mutable[:] = bytes(first)
    for ours in objects:
        for more in (b"", b"more", ct.Protected.from_bytes(b"more")):
            longer = ours.copy()
            longer.update(more)
            assert longer.digest() == hashlib.sha256(message + b"more"[: len(more)]).digest()
        assert ours.digest() == hashlib.sha256(message).digest()


def test_a_refused_update_changes_nothing():
    ours = sha2.SHA256(b"abc")
    with pytest.raises(TypeError, match="`data`"):
        ours.update("text")
    assert ours.digest() == hashlib.sha256(b"abc").digest()


def test_threads_lose_no_update():
    ours, piece = sha2.SHA256(), DATA * 50

    def feed():
        for _ in range(20):
            ours.update(piece)

    threads = [threading.Thread(target=feed) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ours.digest() == hashlib.sha256(piece * 80).digest()
