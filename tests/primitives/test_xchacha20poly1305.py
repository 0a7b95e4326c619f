"""XChaCha20-Poly1305 against libsodium. What it shares with ChaCha20-Poly1305 is tested there."""

import pytest
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt

import ctpy as ct
from ctpy.primitives import InvalidTag, XChaCha20Poly1305
from ctpy.primitives.xchacha20poly1305 import decrypt, encrypt
from tests.primitives.stream_support import EVERY_LENGTH, assert_results, flipped, randbytes
from tests.support import long


def case(length):
    """The arguments of `encrypt`, and libsodium's answer."""
    key, nonce = randbytes(32, length), randbytes(24, length)
    data, aad = randbytes(length), randbytes(length % 37, 1)
    sealed = crypto_aead_xchacha20poly1305_ietf_encrypt(data, aad, nonce, key)
    return key, nonce, data, aad, sealed


def test_every_length():
    for key, nonce, data, aad, sealed in map(case, [*EVERY_LENGTH, 70001]):
        assert encrypt(key, nonce, data, aad) == sealed
        assert decrypt(key, nonce, sealed, aad) == data


def test_python_agrees():
    key, nonce, data, aad, sealed = case(70)
    assert encrypt.py_func(key, nonce, data, aad) == sealed
    assert decrypt.py_func(key, nonce, sealed, aad) == data


def test_any_changed_bit_is_a_forgery():
    key, nonce, _, aad, sealed = case(20)
    genuine = [key, nonce, sealed, aad]
    for index, argument in enumerate(genuine):
        for bit in range(8 * len(argument)):
            with pytest.raises(InvalidTag):
                decrypt(*genuine[:index], flipped(argument, bit), *genuine[index + 1 :])
    with pytest.raises(InvalidTag):
        decrypt(key, nonce, sealed[:15], aad)


def test_the_class():
    key, nonce, data, aad, sealed = case(74)
    assert aad == b""
    with XChaCha20Poly1305(ct.Protected.from_bytes(key)) as cipher:
        assert cipher.encrypt(nonce, data, None) == sealed == encrypt(cipher, nonce, data, aad)
        assert cipher.decrypt(nonce, sealed, None) == data
        with pytest.raises(ValueError, match="`nonce`"):
            cipher.encrypt(nonce[:12], data, None)
    with pytest.raises(ValueError, match="wiped"):
        cipher.encrypt(nonce, data, None)
    with pytest.raises(ValueError, match="`key` must have length 32"):
        XChaCha20Poly1305(key[:16])
    assert len(XChaCha20Poly1305.generate_key(protected=True)) == 32


@long
@pytest.mark.parametrize("length", [0, 5, 64, 1500])
def test_the_methods_that_take_a_buffer(length):
    key, nonce, data, aad, sealed = case(length)
    cipher, out = XChaCha20Poly1305(key), bytearray(length + 16)
    assert cipher.encrypt_into(nonce, data, aad, out) == len(out) and out == sealed
    assert cipher.decrypt(nonce, sealed, aad, protected=True).equals(data)
    packet = memoryview(bytearray(data + bytes(16)))
    cipher.encrypt_into(nonce, packet[:-16], aad, packet)
    assert packet == sealed
    with pytest.raises(InvalidTag):
        cipher.decrypt_into(nonce, packet, b"other", packet[:-16])
    assert packet == sealed
    cipher.decrypt_into(nonce, packet, aad, packet[:-16])
    assert packet[:-16] == data


@long
def test_every_target(any_target):
    cases = [case(length) for length in (0, 1, 64, 200, 1500)]
    assert_results(any_target, encrypt, [(each[:4], each[4]) for each in cases])
    assert_results(any_target, decrypt, [((k, n, s, a), data) for k, n, data, a, s in cases])
