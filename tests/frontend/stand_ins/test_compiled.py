"""The stand-ins as the tracer follows them, on secret and public data of fixed and free lengths."""

import base64
import binascii
import collections
import hashlib
import hmac
import io
import itertools

import pytest

import ctpy as ct
from ctpy import Bytes, Public
from tests.support.compare import assert_agrees

MESSAGE = bytes(range(256)) * 2
MESSAGES = [(MESSAGE[:size],) for size in (0, 1, 2, 55, 56, 63, 64, 65, 128, 136, 192, 500)]
TEXTS = [(text,) for text in (b"", b"a", b" -aab b ", b"-12", b"Ab, aB,", b"\xe9aaa")]


@ct.jit
def streamed(message: bytes) -> tuple[Bytes[16], Bytes[16]]:
    running = hashlib.md5(b"prefix")
    earlier = running.copy()
    running.update(message)
    return running.digest(), earlier.digest()


@ct.jit
def extended(message: bytes) -> bytes:
    return hashlib.shake_256(message).hexdigest(len(message)).encode()


@ct.jit
def encoded(message: bytes) -> bytes:
    parts = base64.urlsafe_b64encode(message), base64.b32encode(message), message.hex(":").encode()
    return b" ".join(parts) + binascii.crc32(message).to_bytes(4)


@ct.jit
def iterated(message: bytes) -> bytes:
    window, out = collections.deque([1, 2, 3], maxlen=3), io.BytesIO()
    for a, b in itertools.chain([(1, 2)], itertools.islice(itertools.pairwise(message), 1, 300, 2)):
        window.append(a ^ b ^ window[0])
        out.write(bytes([window[1]]))
    return out.getvalue()


@pytest.mark.parametrize("function", [streamed, extended, encoded, iterated])
def test_secret_messages_of_any_length(function):
    assert_agrees(function, MESSAGES)


@ct.jit
def authenticated(key: Bytes[32], message: Bytes[97]) -> Bytes[32]:
    return hmac.new(key, message, hashlib.sha256).digest()


@ct.jit
def keyed(key: Bytes[16], tag: Bytes[20]) -> bool:
    return hmac.compare_digest(hashlib.blake2b(key=key, digest_size=20).digest(), tag)


def test_keys():
    assert_agrees(authenticated, 3)
    key = MESSAGE[:16]
    assert keyed(key, hashlib.blake2b(key=key, digest_size=20).digest())
    assert not keyed(key, bytes(20))


@ct.jit
def scanned(text: bytes):
    places = text.find(b"ab"), text.rfind(97, 1, -1), text.count(b"aa"), len(text.strip())
    tests = text.startswith((b"A", b"-")), text.endswith(b","), text.islower()
    return places, tests, text.upper().replace(b"A", b"@").zfill(5)


@ct.jit
def cut(text: Public[bytes]):
    return text.partition(b","), text.strip().replace(b"a", b"xy"), text.translate(None, b"b")


@pytest.mark.parametrize("function", [scanned, cut])
def test_text(function):
    assert_agrees(function, TEXTS)


@ct.jit(secret_errors="defer")
def decoded(text: Bytes[9]) -> Bytes[5]:
    return base64.b64decode(text)


@ct.jit(secret_errors="defer")
def parsed(text: Bytes[6]) -> int:
    return int(text, 16)


def test_secret_text_is_decoded():
    assert_agrees(decoded, [(b"QUJD\nREU=",), (b"QUJDREU=\n",), (b"QUJDREVGG",), (b"QUJDREVG=",)])
    assert_agrees(parsed, [(b"c0FFee",), (b" -0x_1",), (b"1__000",)])


def test_a_length_that_secret_text_decides_is_not_returned():
    @ct.jit(secret_errors="defer")
    def leaky(text: Bytes[8]) -> bytes:
        return base64.b32decode(text)

    with pytest.raises(ct.LeakError):
        leaky.compile()
