import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from ctpy.primitives import chacha20
from tests.primitives.stream_support import assert_results, lengths, randbytes

KEY, NONCE = randbytes(32), randbytes(12)


def case(counter, length):
    data, algorithm = (
        randbytes(length),
        algorithms.ChaCha20(KEY, counter.to_bytes(4, "little") + NONCE),
    )
    return (KEY, NONCE, counter, data), Cipher(algorithm, None).encryptor().update(data)


def test_vectors(vectors):
    for v in vectors("chacha20"):
        assert chacha20.xor(v["key"], v["nonce"], v["counter"], v["plaintext"]) == v["ciphertext"]


def test_against_openssl_and_up_to_the_last_counter(any_target):
    cases = [case(length * 0x10001 % 2**31, length) for length in lengths(any_target)]
    for blocks in (1, 2, 3, 4, 5, 8, 9, 16, 17, 33):
        first = 2**32 - blocks
        cases += [
            case(first, 64 * blocks),
            ((KEY, NONCE, first, bytes(64 * blocks + 1)), ValueError),
        ]
    assert_results(any_target, chacha20.xor, cases)


@pytest.mark.parametrize("length", [0, 70, 600])
def test_python_agrees(length):
    arguments, expected = case(7, length)
    assert chacha20.xor.py_func(*arguments) == expected


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("key", (KEY[1:], NONCE, 0, b"")),
        ("nonce", (KEY, bytes(16), 0, b"")),
        ("counter", (KEY, NONCE, -1, b"")),
        ("counter", (KEY, NONCE, 2**32, b"")),
        ("counter", (KEY, NONCE, 2**32 - 1, bytes(65))),
    ],
)
def test_a_bad_argument_is_named(name, arguments):
    with pytest.raises(ValueError, match=name):
        chacha20.xor(*arguments)
