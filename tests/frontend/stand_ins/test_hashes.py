"""`hashlib` and `hmac`. Fixed types are slow in CPython, so each case hashes only a few blocks."""

import hashlib
import hmac
import secrets
import types

import pytest

import ctpy.primitives._stand_ins  # noqa: F401
from ctpy.frontend.plain import compare_digest  # noqa: F401
from ctpy.language.originals import raised_by
from ctpy.language.stand_ins import STAND_INS
from ctpy.primitives._stand_ins.streams import FixedStream
from tests.frontend.stand_ins.agreement import assert_same, assert_same_use, outcome

NAMES = sorted(hashlib.algorithms_guaranteed)
MESSAGE = bytes(range(256)) * 4


def described(running):
    length = () if running.digest_size else (20,)
    return running.name, running.digest_size, running.block_size, running.hexdigest(*length)


def made_by(constructor, *arguments, **keywords):
    return described(constructor(*arguments, **keywords))


@pytest.mark.parametrize("name", NAMES)
def test_constructor(name):
    assert_same_use(getattr(hashlib, name), made_by, b"abc")


@pytest.mark.parametrize("name", ["sha512_224", "sha512_256", "ripemd160", "SHA-1", "MD5"])
def test_new(name):
    if raised_by(hashlib.new, name):
        pytest.skip(f"this OpenSSL has no {name}")
    assert_same_use(hashlib.new, made_by, name, b"abc")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        *(("md5", [size]) for size in (0, 55, 56, 64, 119, 120, 191, 192, 300)),
        ("sha384", [112]),
        ("sha3_512", [70, 75]),
        ("blake2s", [0]),
        ("blake2s", [64]),
        ("blake2s", [64, 128]),
    ],
)
def test_ends_of_blocks(name, sizes):
    def use(new):
        running = new(name)
        for size in sizes:
            running.update(MESSAGE[:size])
        return running.digest()

    assert_same_use(hashlib.new, use)


class Transcript:
    """An algorithm whose state is the message so far."""

    digest_size, block_size = 0, 4

    def __init__(self, room, holds_back):
        self.room, self.holds_back = room, holds_back

    def start(self):
        return bytearray()

    def compress(self, state, blocks, before):
        assert len(blocks) % 4 == 0 and before == len(state)
        state += blocks

    def finish(self, state, rest, length, size):
        assert length == len(state) + len(rest)
        assert min(self.holds_back, length) <= len(rest) < 4 * self.room + self.holds_back
        return bytes(state + rest)


@pytest.mark.parametrize(("room", "holds_back"), [(1, 0), (3, 0), (1, 1)])
def test_a_stream_passes_on_every_byte(room, holds_back, source):
    for _ in range(200):
        running, message = FixedStream(Transcript(room, holds_back)), b""
        for _ in range(4):
            earlier, piece = running.copy(), source.randbytes(source.randrange(18))
            running.update(piece)
            assert earlier.digest() == message
            message += piece
            assert running.digest() == message


def test_shake_lengths():
    for length in (0, 137, -1, None):
        assert_same_use(hashlib.shake_256, lambda new, n: new().digest(length=n), length)
    assert_same_use(hashlib.shake_128, lambda new: new().hexdigest(-1))
    assert_same_use(hashlib.shake_128, lambda new: new().digest())


@pytest.mark.parametrize("original", [hashlib.md5, hashlib.blake2s])
def test_arguments(original):
    def use(new, arguments, keywords):
        return new(*arguments, **keywords).name

    for arguments in ([], [b""], ["text"], [None], [3], [b"", b""]):
        for keywords in ({}, {"data": b""}, {"string": b""}, {"usedforsecurity": 0}, {"x": 1}):
            assert_same_use(original, use, arguments, keywords)
    assert_same_use(original, lambda new: setattr(new(), "digest_size", 1))


@pytest.mark.parametrize("original", [hashlib.blake2b, hashlib.blake2s])
def test_blake2_parameters(original):
    tree = dict(fanout=2, depth=3, leaf_size=4096, node_offset=2**47, node_depth=1, inner_size=9)
    mac = dict(key=b"key", salt=b"salt", person=b"person", digest_size=21, last_node=True)
    assert_same_use(original, lambda new: made_by(new, b"abc", **tree, **mac))
    for name in [*tree, "digest_size"]:
        for number in (-1, 0, 32, 33, 64, 65, 255, 256, 2**32 - 1, 2**32, 2**48, 2**64, "1"):
            assert_same_use(original, lambda new, given: new(**given).name, {name: number})
    for name in ("key", "salt", "person"):
        for value in (*map(bytes, (8, 9, 16, 17, 32, 33, 64, 65)), "text", None):
            assert_same_use(original, lambda new, given: new(**given).name, {name: value})
    for name in ("MAX_DIGEST_SIZE", "MAX_KEY_SIZE", "SALT_SIZE", "PERSON_SIZE"):
        assert_same_use(original, getattr, name)


DIGESTMODS = ["md5", hashlib.sha3_256, hashlib.blake2b, types.SimpleNamespace(new=hashlib.sha1)]


@pytest.mark.parametrize("digestmod", DIGESTMODS)
def test_hmac(digestmod):
    def use(new, key):
        running = new(key, b"ab", digestmod)
        other = running.copy()
        other.update(msg=b"c")
        return described(running), other.digest(), hasattr(other, "block_size")

    assert_same_use(hmac.new, use, b"key")
    assert_same_use(hmac.HMAC, use, bytearray(MESSAGE[:64]))
    assert_same(hmac.digest, MESSAGE[:137], b"abc", digestmod)


def test_hmac_arguments():
    for arguments in ([b"k"], ["k", b"", "md5"], [memoryview(b""), b"", "md5"], [b"", "m", "md5"]):
        assert_same(hmac.new, *arguments)
    assert_same(hmac.digest, b"", None, "md5")


def test_pbkdf2():
    assert_same(hashlib.pbkdf2_hmac, "md5", MESSAGE[:65], b"salt", 2, 20)
    assert_same(hashlib.pbkdf2_hmac, "blake2s", b"password", salt=b"", iterations=1)
    for numbers in ([0], [2**31], [1.0], [1, 0], [1, 2**31]):
        assert_same(hashlib.pbkdf2_hmac, "md5", b"", b"", *numbers)
    assert_same(hashlib.pbkdf2_hmac, "md5", "password", b"", 1)


def test_refused():
    assert outcome(STAND_INS[hashlib.new], "sm3") is NotImplementedError
    assert outcome(STAND_INS[hmac.new], b"", b"", "shake_128") is NotImplementedError


def test_compare_digest():
    values = [b"", b"ab", bytearray(b"ab"), memoryview(b"ac"), "ab", "a", "\xe9", 2, None]
    for a in values:
        for b in values:
            assert_same(secrets.compare_digest, a, b)
