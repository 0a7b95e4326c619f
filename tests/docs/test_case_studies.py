"""The examples after FaCT's case studies, against hashlib, hmac and `cryptography`."""

import hashlib
import hmac
import importlib
import random

import pytest
from cryptography.hazmat.primitives import hashes, padding
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.padding import MGF1, OAEP
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import ctpy as ct
from tests.support import ROOT, require

KEY, MAC_KEY, IV = bytes(range(16)), bytes(range(50, 70)), bytes(range(100, 116))
HEADER = (7).to_bytes(8) + b"\x17\x03\x03"
DATA = random.Random(0).randbytes(2**14)


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "case_studies")
    return importlib.import_module


@pytest.fixture(params=["tls_cbc", "tls_cbc_libcrypto"])
def open_record(request, example):
    if request.param == "tls_cbc_libcrypto":
        require("libcrypto")
    return example(request.param).open_record


def mac(data):
    return hmac.digest(MAC_KEY, HEADER + len(data).to_bytes(2) + data, "sha1")


def padded(data, extra_blocks=0):
    count = -(len(data) + 21) % 16 + 16 * extra_blocks
    return data + mac(data) + bytes([count]) * (count + 1)


def encrypted(plain):
    return IV + Cipher(algorithms.AES(KEY), modes.CBC(IV)).encryptor().update(plain)


def test_remove_secret_padding(example):
    for length in range(-1, 43):
        buffer = bytearray(DATA[:40])
        example("pkcs7").remove_secret_padding(buffer, length)
        assert buffer == DATA[: max(length, 0)][:40].ljust(40, b"\0")


def unpadded(buffer):
    """By `cryptography`, taking the buffer as one block. None if the padding is wrong."""
    unpadder = padding.PKCS7(8 * min(len(buffer), 255)).unpadder()
    try:
        return buffer[:-255] + unpadder.update(buffer[-255:]) + unpadder.finalize()
    except ValueError:
        return None


def test_pkcs7(example):
    pkcs7, seen = example("pkcs7"), set()
    for size in (1, 16, 255, 300):
        for count in range(256):
            for run in {1, max(count - 1, 1), max(count, 1)}:
                buffer = (DATA[:size] + bytes([count]) * run)[-size:]
                message, changed = unpadded(buffer), bytearray(buffer)
                assert pkcs7.check_pkcs7_padding(buffer) == (message is not None)
                length = pkcs7.remove_pkcs7_padding(changed)
                if message is None:
                    assert (length, changed) == (-1, buffer)
                else:
                    assert (length, changed) == (len(message), message.ljust(size, b"\0"))
                seen.add(message is None)
    assert seen == {False, True}
    assert not pkcs7.check_pkcs7_padding(b"")
    assert pkcs7.remove_pkcs7_padding(bytearray()) == -1


def test_record_digests(example):
    module = example("record_digest")
    for size in (0, 1, 42, 43, 64, 256, 300, 307, 1000):
        for length in range(max(size - 256, 0), size + 1):
            data = DATA[:length]
            assert module.tls_digest(MAC_KEY, HEADER, DATA[:size], length) == mac(data)
            inner = hashlib.sha1(MAC_KEY + b"6" * 40 + HEADER[:9] + length.to_bytes(2) + data)
            expected = hashlib.sha1(MAC_KEY + b"\\" * 40 + inner.digest()).digest()
            assert module.ssl3_digest(MAC_KEY, HEADER[:9], DATA[:size], length) == expected
    for length in (43, 301):
        with pytest.raises(ct.SecretError):
            module.tls_digest(MAC_KEY, HEADER, DATA[:300], length)


def test_records_open_with_every_padding(open_record):
    for length in [*range(80), 1000, 2**14]:
        for extra_blocks in range(16):
            record = encrypted(padded(DATA[:length], extra_blocks))
            assert open_record(KEY, MAC_KEY, HEADER, record) == DATA[:length]
    record = encrypted(padded(b"in Python too", 1))
    assert open_record.py_func(KEY, MAC_KEY, HEADER, record) == b"in Python too"


def test_bad_records_all_raise_one_error(open_record, example):
    plain = padded(DATA[:43], 15)
    changed = [plain[:i] + bytes([plain[i] ^ 1]) + plain[i + 1 :] for i in range(len(plain))]
    no_room_for_a_mac = [bytes([count]) * 32 for count in range(256)]  # as in CVE-2016-2107
    wrong_padding_after_a_right_mac = [
        DATA[:11] + mac(DATA[:11]) + bytes([n]) for n in (1, 12, 255)
    ]
    records = map(encrypted, changed + no_room_for_a_mac + wrong_padding_after_a_right_mac)
    for record in [*records, b"", IV, bytes(32), encrypted(plain)[:-1], bytes(20_000)]:
        with pytest.raises(example("tls_cbc").BadRecord):
            open_record(KEY, MAC_KEY, HEADER, record)


def test_only_the_verdict_and_then_the_length_are_released(open_record):
    report = open_record.report()
    kinds = [release.kind for release in report.releases]
    assert report.constant_time
    assert kinds.count("declassify") == 2
    assert report.speculative == ("extern" not in kinds)


def test_rsa_oaep(example):
    """One sound message of each extreme length, and each way in which a block can be wrong."""
    decrypt, mask = example("rsa_oaep").decrypt, example("rsa_oaep").mask
    p, q = 2**1024 - 105, 2**1023 + 2**1022 + 2**1000 + 1011
    n, d = p * q, pow(65537, -1, (p - 1) * (q - 1))
    parts = p, q, d % (p - 1), d % (q - 1), pow(q, -1, p)
    public = rsa.RSAPublicNumbers(65537, n).public_key()
    oaep = OAEP(MGF1(hashes.SHA256()), hashes.SHA256(), b"label")
    for message in b"", b"\0\1", DATA[:190]:
        ciphertext = public.encrypt(message, oaep)
        assert decrypt(ciphertext, b"label", *parts) == message
        assert decrypt(ciphertext, b"other", *parts) is None

    def encrypted(first, rest):
        block = mask(hashlib.sha256().digest() + rest.rjust(191, b"\0"), DATA[:32])
        encoded = first + mask(DATA[:32], block) + block
        return pow(int.from_bytes(encoded), 65537, n).to_bytes(256)

    assert decrypt(encrypted(b"\0", b"\1abc"), b"", *parts) == b"abc"
    for wrong in encrypted(b"\1", b"\1abc"), encrypted(b"\0", b"\2\1abc"), encrypted(b"\0", b""):
        assert decrypt(wrong, b"", *parts) is None
    assert decrypt(n.to_bytes(256), b"", *parts) is None
