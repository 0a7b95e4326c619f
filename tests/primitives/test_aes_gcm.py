"""AES-GCM against NIST's vectors and `cryptography`."""

import mmap
import random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM as Reference

import ctpy as ct
from ctpy.abi.targets import OPTIONAL, Target
from ctpy.primitives import AESGCM, InvalidTag, aes_gcm
from tests.support.run import run_on

KEY, NONCE, AAD = bytes(range(32)), bytes(range(12)), b"header"


def case(length):
    """A key, nonce, message and aad, whose sizes all vary with the message's."""
    draw = random.Random(length)
    nonce = 12 if length % 4 else draw.randrange(8, 129)
    return tuple(map(draw.randbytes, (16 + length % 3 * 8, nonce, length, length * 7 % 1100)))


def sealed(key, nonce, data, aad):
    return Reference(key).encrypt(nonce, data, aad)


def field_product(x, y):
    """SP 800-38D, algorithm 1."""
    z = 0
    for i in reversed(range(128)):
        z ^= y * (x >> i & 1)
        y = y >> 1 ^ (0xE1 << 120) * (y & 1)
    return z


def nonce_for(key, first_counter):
    """The 16-byte nonce whose J0, (nonce * H + 128) * H, is this number."""
    h = int.from_bytes(Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(bytes(16)))
    inverse = 1 << 127
    for _ in range(127):
        h = field_product(h, h)
        inverse = field_product(inverse, h)
    return field_product(field_product(first_counter, inverse) ^ 128, inverse).to_bytes(16)


def wrapping_cases():
    """The count passes 2**32 at various places, and must carry no further."""
    return [(KEY, nonce_for(KEY, 2**128 - left), bytes(1100), b"") for left in (1, 2, 7, 40, 67)]


def test_vectors(vectors):
    for each in vectors("aes_gcm"):
        key, nonce, aad = each["key"], each["nonce"], each["aad"]
        if each["valid"]:
            assert aes_gcm.encrypt(key, nonce, each["plaintext"], aad) == each["ciphertext"]
            assert aes_gcm.decrypt(key, nonce, each["ciphertext"], aad) == each["plaintext"]
        else:
            with pytest.raises(InvalidTag):
                aes_gcm.decrypt(key, nonce, each["ciphertext"], aad)


def test_every_length():
    for key, nonce, data, aad in [*map(case, [*range(2201), 70_001]), *wrapping_cases()]:
        expected = sealed(key, nonce, data, aad)
        assert aes_gcm.encrypt(key, nonce, data, aad) == expected
        assert aes_gcm.decrypt(key, nonce, expected, aad) == data


def test_the_longer_of_data_and_aad_has_its_powers_of_the_hash_key():
    for length in range(300):
        text = random.Random(length).randbytes(length)
        for data, aad in ((text, b""), (b"", text)):
            expected = sealed(KEY, NONCE, data, aad)
            assert aes_gcm.encrypt(KEY, NONCE, data, aad) == expected
            assert aes_gcm.decrypt(KEY, NONCE, expected, aad) == data


@pytest.mark.parametrize(
    "target",
    [
        Target("baseline"),
        Target("avx2", frozenset({"aes", "pclmul"})),
        Target("avx512", OPTIONAL["avx512"]),
    ],
    ids=lambda target: target.name,
)
def test_other_targets(target):
    edges = [n + step for n in range(128, 1700, 128) for step in (-1, 0, 1)]
    cases = [*map(case, [*range(70), *range(70, 1700, 37), *edges]), *wrapping_cases()]
    cases += [(KEY, NONCE, bytes(range(n)), b"") for n in (16, 17, 32, 33, 64, 65, 128, 129, 256)]
    expected = [sealed(*each) for each in cases]
    assert [each.result for each in run_on(target, aes_gcm.encrypt, cases)] == expected
    calls = [(k, n, box, aad) for (k, n, _, aad), box in zip(cases, expected, strict=True)]
    *opened, forged = run_on(target, aes_gcm.decrypt, [*calls, (KEY, NONCE, bytes(40), AAD)])
    assert [each.result for each in opened] == [each[2] for each in cases]
    assert forged.result is None and "InvalidTag" in repr(forged.error)


@pytest.mark.parametrize("length", [0, 1, 20])
def test_python_agrees(length):
    key, nonce, data, aad = case(length)
    assert aes_gcm.encrypt.py_func(key, nonce, data, aad) == sealed(key, nonce, data, aad)


def test_every_changed_bit_is_noticed():
    parts = [KEY, NONCE, sealed(KEY, NONCE, bytes(300), AAD), AAD]
    for index, part in enumerate(parts):
        for bit in range(8 * len(part)):
            changed = (int.from_bytes(part) ^ 1 << bit).to_bytes(len(part))
            with pytest.raises(InvalidTag):
                aes_gcm.decrypt(*parts[:index], changed, *parts[index + 1 :])


def test_truncation_is_noticed():
    box = sealed(KEY, NONCE, bytes(20), AAD)
    for length in range(len(box)):
        with pytest.raises(InvalidTag):
            aes_gcm.decrypt(KEY, NONCE, box[:length], AAD)


@pytest.mark.parametrize("length", [0, 8, 15, 17, 20, 31, 33, 40, 64])
def test_other_key_lengths_are_refused(length):
    with pytest.raises(ValueError, match="`key`"):
        aes_gcm.encrypt(bytes(length), NONCE, b"", b"")
    with pytest.raises(ValueError, match="`key`"):
        AESGCM(bytes(length))


def test_an_empty_nonce_is_refused():
    with pytest.raises(ValueError, match="`nonce`"):
        aes_gcm.encrypt(KEY, b"", b"", b"")


def test_a_message_that_would_repeat_the_counter_is_refused(tmp_path):
    with open(tmp_path / "sparse", "w+b") as file:
        file.truncate(2**36 - 31 + 16)
        huge = mmap.mmap(file.fileno(), 0)
    with pytest.raises(ValueError, match=r"at most 2\*\*36 - 32"):
        AESGCM(KEY).encrypt_into(NONCE, memoryview(huge)[:-16], None, huge)


@pytest.mark.parametrize("length", [0, 1, 16, 17, 255, 256, 257, 512, 1000, 1537])
def test_the_class(length):
    key, nonce, data, aad = case(length)
    expected = sealed(key, nonce, data, aad)
    for cipher in (AESGCM(key), AESGCM(ct.Protected.from_bytes(key))):
        assert cipher.encrypt(nonce, data, aad) == expected
        assert cipher.decrypt(nonce, expected, aad) == data
        box, opened = bytearray(length + 16), bytearray(length)
        assert cipher.encrypt_into(nonce, data, aad, box) == len(box)
        assert cipher.decrypt_into(nonce, box, aad, opened) == length
        assert (box, opened) == (expected, data)
        front = memoryview(box)[:length]
        assert cipher.decrypt_into(nonce, box, aad, front) == length
        assert front == data
        box[length:] = bytes(16)
        assert cipher.encrypt_into(nonce, front, aad, box) == len(box)
        assert box == expected


def test_a_forgery_leaves_the_buffer_as_it_was():
    forged = sealed(KEY, NONCE, bytes(600), AAD)
    box, other = bytearray(forged), bytearray(b"\xaa" * 600)
    for buf in (other, memoryview(box)[:600]):
        with pytest.raises(InvalidTag):
            AESGCM(KEY).decrypt_into(NONCE, box, None, buf)
    assert (box, other) == (forged, b"\xaa" * 600)


def test_a_partial_overlap_is_refused():
    memory = memoryview(bytearray(200))
    with pytest.raises(ValueError, match="overlap"):
        AESGCM(KEY).encrypt_into(NONCE, memory[:100], None, memory[1:117])


def test_generate_key():
    assert [len(AESGCM.generate_key(bits)) for bits in (128, 192, 256)] == [16, 24, 32]
    assert AESGCM.generate_key(128) != AESGCM.generate_key(128)
    with pytest.raises(ValueError, match="bit_length"):
        AESGCM.generate_key(32)
