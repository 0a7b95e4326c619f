import pytest
from nacl.bindings import crypto_secretbox

import ctpy as ct
from ctpy.primitives import InvalidTag, _keystream, secretbox
from tests.primitives.stream_support import assert_results, flipped, lengths, randbytes

KEY, NONCE = randbytes(32), randbytes(24)


def test_vectors(vectors):
    for v in vectors("secretbox"):
        assert secretbox.encrypt(v["key"], v["nonce"], v["plaintext"]) == v["box"]
        assert secretbox.decrypt(v["key"], v["nonce"], v["box"]) == v["plaintext"]


def test_against_libsodium_and_forgeries(any_target):
    sealing, opening = [], [((KEY, NONCE, bytes(n)), InvalidTag) for n in range(17)]
    for n in lengths(any_target):
        key, nonce, message = randbytes(32, n), randbytes(24, n), randbytes(n)
        box = crypto_secretbox(message, nonce, key)
        sealing.append(((key, nonce, message), box))
        opening.append(((key, nonce, box), message))
        opening.append(((key, nonce, flipped(box, n * 7919 % (8 * len(box)))), InvalidTag))
    box = crypto_secretbox(b"message", NONCE, KEY)
    opening += [((KEY, NONCE, flipped(box, bit)), InvalidTag) for bit in range(8 * len(box))]
    opening += [((KEY, flipped(NONCE, bit), box), InvalidTag) for bit in range(0, 192, 8)]
    assert_results(any_target, secretbox.encrypt, sealing)
    assert_results(any_target, secretbox.decrypt, opening)


def test_the_counter_carries_into_its_high_word():
    @ct.jit
    def counters(first: ct.Range[2**41]):
        low, high = secretbox._counters(first)
        return [int(a) | int(b) << 32 for a, b in zip(low, high)]

    for first in (1, 2**32 - 3, 2**32 + 1, 2**40 - 1):
        assert counters(first) == [first + int(lane) for lane in _keystream.lane_blocks()]


@pytest.mark.parametrize("length", [0, 33, 1100])
def test_python_agrees(length):
    box = secretbox.encrypt.py_func(KEY, NONCE, randbytes(length))
    assert box == crypto_secretbox(randbytes(length), NONCE, KEY)
    assert secretbox.decrypt.py_func(KEY, NONCE, box) == randbytes(length)
