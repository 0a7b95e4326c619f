"""`binascii` and `base64`."""

import base64
import binascii
import itertools
import zlib

import pytest

from ctpy.frontend.plain import base64_module, zlib_module  # noqa: F401
from tests.frontend.stand_ins.agreement import assert_same

PAIRS = [
    (binascii.hexlify, binascii.unhexlify),
    (binascii.b2a_hex, binascii.a2b_hex),
    (binascii.b2a_base64, binascii.a2b_base64),
    (base64.b64encode, base64.b64decode),
    (base64.standard_b64encode, base64.standard_b64decode),
    (base64.urlsafe_b64encode, base64.urlsafe_b64decode),
    (base64.b32encode, base64.b32decode),
    (base64.b32hexencode, base64.b32hexdecode),
    (base64.b16encode, base64.b16decode),
]


@pytest.mark.usefixtures("knowledge")
@pytest.mark.parametrize(("encode", "decode"), PAIRS, ids=lambda each: each.__name__)
def test_there_and_back(encode, decode, source):
    for size in [*range(14), 150]:
        data = source.choice([bytes, bytearray, memoryview])(source.randbytes(size))
        assert_same(encode, data)
        assert_same(decode, encode(data))
        assert_same(decode, encode(data).decode())


@pytest.mark.parametrize(("encode", "decode"), PAIRS[::2] + PAIRS[5::2])
def test_every_character(encode, decode):
    text = encode(b"abcde")
    for code in range(256):
        assert_same(decode, bytes([code]) + text[1:])
    assert_same(decode, text[1:])
    assert_same(decode, "\xe9" + text[1:].decode())


def test_base64_padding_and_strangers():
    for size in range(7):
        for characters in itertools.product(b"Q=\n", repeat=size):
            assert_same(binascii.a2b_base64, bytes(characters))
            assert_same(base64.b64decode, bytes(characters), validate=True)


def test_base64_with_many_gaps(source):
    for _ in range(20):
        data = source.randbytes(source.randrange(60))
        pieces = [chr(code) + "\n" * source.choice([0, 0, 1, 5]) for code in base64.b64encode(data)]
        assert_same(base64.b64decode, "".join(pieces))


def test_base32_padding():
    for characters in itertools.product(b"Q=", repeat=8):
        assert_same(base64.b32decode, bytes(characters))
    for text in (b"QQ", b"QQ======" * 2, b"Q" * 8 + b"=" * 8):
        assert_same(base64.b32decode, text)


def test_options():
    data = bytes(range(240, 256))
    assert_same(binascii.b2a_base64, data, newline=False)
    assert_same(binascii.hexlify, data, sep=b"\xff", bytes_per_sep=-3)
    assert_same(binascii.hexlify, data, "--")
    for altchars in (b"./", b"/+", b"\xff\0", b"AA", b"=="):
        assert_same(base64.b64encode, data, altchars)
        assert_same(base64.b64decode, base64.b64encode(data, altchars), altchars=altchars)
    for casefold in (False, True):
        assert_same(base64.b16decode, "aB", casefold)
        assert_same(base64.b32hexdecode, "aBcDeF01", casefold=casefold)
        for map01 in (None, "L", b"i"):
            assert_same(base64.b32decode, "ABCDEF01", casefold, map01)


@pytest.mark.parametrize("wrong", [5, None, "text", [1, 2]])
def test_base64_checks_types(wrong):
    for encode, decode in PAIRS[3:]:
        assert_same(encode, wrong)
        assert_same(decode, wrong)


@pytest.mark.parametrize("crc32", [binascii.crc32, zlib.crc32])
def test_crc32(crc32, source):
    for start in ((), (1,), (-5,), (2**40 + 3,), (None,)):
        assert_same(crc32, source.randbytes(40), *start)
    assert_same(crc32, "text")
