"""A ctpy function may give a primitive a `memoryview`, which unlike `bytes` has no `+`."""

import random

import pytest

import ctpy as ct
from ctpy.primitives import (
    aes_gcm,
    chacha20,
    chacha20poly1305,
    ed25519,
    hkdf,
    hmac,
    p256,
    poly1305,
    secretbox,
    sha2,
    sha3,
    x25519,
    xchacha20poly1305,
)
from ctpy.primitives.mldsa import MLDSA44
from ctpy.primitives.mlkem import MLKEM512
from tests.support import long

DATA = random.Random(1).randbytes(70)
KEY = DATA[:32]


def call(function, *arguments):
    """As one ctpy function calls another, in CPython, with a view of each `bytes`."""

    @ct.jit(target="baseline")  # whose narrow vectors CPython runs soonest
    def caller():
        return function(*(memoryview(x) if isinstance(x, bytes) else x for x in arguments))

    return caller.py_func()


def test_ed25519():
    public, secret = call(ed25519.keypair, KEY)
    assert call(ed25519.verify, public, DATA, call(ed25519.sign, secret, DATA))


@long
def test_x25519():
    assert call(x25519.exchange, KEY, (9).to_bytes(32, "little")) == call(x25519.public_key, KEY)


@long
def test_p256():
    point = call(p256.public_key, KEY)
    assert call(p256.verify, point, KEY, call(p256.sign, KEY, KEY))
    assert call(p256.exchange, (1).to_bytes(32), point) == point[1:33]


@long
def test_ml_kem():
    ek, dk = call(MLKEM512.keygen, KEY, KEY)
    shared, ciphertext = call(MLKEM512.encaps, ek, KEY)
    assert call(MLKEM512.decaps, dk, ciphertext) == shared


@long
def test_ml_dsa():
    pk, sk = call(MLDSA44.keygen, KEY)
    assert call(MLDSA44.verify, pk, DATA, call(MLDSA44.sign, sk, DATA, KEY))


@pytest.mark.parametrize(
    ("cipher", "nonce", "aad"),
    [
        (aes_gcm, KEY[:13], [DATA]),
        (chacha20poly1305, KEY[:12], [DATA]),
        (xchacha20poly1305, KEY[:24], [DATA]),
        (secretbox, KEY[:24], []),
    ],
    ids=["aes_gcm", "chacha20poly1305", "xchacha20poly1305", "secretbox"],
)
def test_a_cipher(cipher, nonce, aad):
    sealed = call(cipher.encrypt, KEY, nonce, DATA, *aad)
    assert call(cipher.decrypt, KEY, nonce, sealed, *aad) == DATA


def test_the_others():
    for function, *arguments in [
        (chacha20.xor, KEY, KEY[:12], 1, DATA),
        (poly1305.tag, KEY, DATA),
        (hmac.sha256, DATA, DATA),
        (hkdf.sha256, KEY, KEY, KEY, 33),
        (sha2.sha512, DATA),
        (sha3.sha3_256, DATA),
    ]:
        assert call(function, *arguments) == function.py_func(*arguments)
