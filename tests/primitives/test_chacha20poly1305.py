import ctypes
import pickle
import subprocess
import sys

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305 as Reference

import ctpy as ct
from ctpy import Bytes, Public
from ctpy.primitives import ChaCha20Poly1305, InvalidTag, chacha20poly1305
from tests.primitives.stream_support import (
    EVERY_LENGTH,
    assert_results,
    flipped,
    lengths,
    randbytes,
)
from tests.support.run import run_on

KEY, NONCE, AAD, DATA = randbytes(32), randbytes(12), randbytes(13), randbytes(1500)
SEALED = Reference(KEY).encrypt(NONCE, DATA, AAD)


def test_vectors(vectors):
    for v in vectors("chacha20poly1305"):
        key, nonce, aad, sealed = v["key"], v["nonce"], v["aad"], v["ciphertext"]
        if v["valid"]:
            assert chacha20poly1305.encrypt(key, nonce, v["plaintext"], aad) == sealed
            assert chacha20poly1305.decrypt(key, nonce, sealed, aad) == v["plaintext"]
        else:
            with pytest.raises(InvalidTag):
                chacha20poly1305.decrypt(key, nonce, sealed, aad)


def test_against_openssl_and_forgeries(any_target):
    sealing, opening = [], [((KEY, NONCE, bytes(n), b""), InvalidTag) for n in range(17)]
    for n in lengths(any_target):
        key, nonce, data, aad = randbytes(32, n), randbytes(12, n), randbytes(n), randbytes(n % 67)
        sealed = Reference(key).encrypt(nonce, data, aad)
        sealing.append(((key, nonce, data, aad), sealed))
        opening.append(((key, nonce, sealed, aad), data))
        forged = flipped(sealed, n * 7919 % (8 * len(sealed)))
        opening.append(((key, nonce, forged, aad), InvalidTag))
    sealing.append(((KEY, NONCE, AAD, DATA), Reference(KEY).encrypt(NONCE, AAD, DATA)))
    opening += [((KEY, NONCE, flipped(SEALED, -1 - bit), AAD), InvalidTag) for bit in range(128)]
    opening += [((KEY, NONCE, SEALED, aad), InvalidTag) for aad in (b"", AAD + b"\0", AAD[:-1])]
    opening += [((KEY, flipped(NONCE, bit), SEALED, AAD), InvalidTag) for bit in range(0, 96, 8)]
    assert_results(any_target, chacha20poly1305.encrypt, sealing)
    assert_results(any_target, chacha20poly1305.decrypt, opening)


@pytest.mark.parametrize("length", [0, 100, 1100])
def test_python_agrees(length):
    sealed = chacha20poly1305.encrypt.py_func(KEY, NONCE, DATA[:length], AAD)
    assert sealed == Reference(KEY).encrypt(NONCE, DATA[:length], AAD)
    assert chacha20poly1305.decrypt.py_func(KEY, NONCE, sealed, AAD) == DATA[:length]
    with pytest.raises(InvalidTag):
        chacha20poly1305.decrypt.py_func(KEY, NONCE, sealed, b"")


def test_the_verdict_is_the_only_declassification():
    for function, count in ((chacha20poly1305.encrypt, 0), (chacha20poly1305.decrypt, 1)):
        report = function.report()
        assert report.constant_time and report.speculative
        assert [each.kind for each in report.releases].count("declassify") == count


def test_a_forgery_leaves_a_c_caller_no_plaintext(tmp_path):
    @ct.jit
    def unseal(key: Bytes[32], nonce: Public[Bytes[12]], sealed: Public[bytes]) -> bytes:
        return chacha20poly1305.decrypt(key, nonce, sealed, AAD)

    ct.export([unseal], tmp_path / "libbox.so", targets=("baseline",))
    native = ctypes.CDLL(str(tmp_path / "libbox.so")).box_unseal

    def call(sealed):
        out, length = ctypes.create_string_buffer(len(sealed)), ctypes.c_size_t(len(sealed))
        status = native(KEY, NONCE, sealed, ctypes.c_size_t(len(sealed)), out, ctypes.byref(length))
        return bool(status), length.value, out.raw

    assert call(SEALED) == (False, len(DATA), DATA + bytes(16))
    assert call(flipped(SEALED, -1)) == (True, 0, bytes(len(SEALED)))


def test_the_class_takes_any_key_and_copies_it():
    mutable, protected = bytearray(KEY), ct.Protected.from_bytes(KEY)
    ciphers = [ChaCha20Poly1305(key) for key in (KEY, mutable, protected)]
    mutable[0] ^= 1
    protected.wipe()
    for cipher in ciphers:
        assert cipher.encrypt(NONCE, DATA, AAD) == SEALED
        assert cipher.decrypt(nonce=NONCE, data=SEALED, associated_data=AAD) == DATA
        assert cipher.encrypt(NONCE, DATA, None) == Reference(KEY).encrypt(NONCE, DATA, None)
        with pytest.raises(TypeError):
            pickle.dumps(cipher)
    assert len({ChaCha20Poly1305.generate_key() for _ in range(3)}) == 3


def test_into_and_in_place_at_every_length():
    cipher = ChaCha20Poly1305(KEY)
    for n in EVERY_LENGTH:
        data = randbytes(n)
        sealed = Reference(KEY).encrypt(NONCE, data, AAD)
        there, back = bytearray(b"\xa5" * (n + 16)), bytearray(b"\xa5" * n)
        assert cipher.encrypt_into(NONCE, data, AAD, there) == n + 16
        assert cipher.decrypt_into(NONCE, sealed, AAD, back) == n
        assert (there, back) == (sealed, data)

        packet = memoryview(bytearray(AAD + data + b"\xa5" * 16))
        header, body = packet[: len(AAD)], packet[len(AAD) :]
        assert cipher.encrypt_into(NONCE, body[:n], header, body) == n + 16
        assert packet == AAD + sealed
        assert cipher.decrypt_into(NONCE, body, header, body[:n]) == n
        assert packet == AAD + data + sealed[n:]


def test_in_place_with_the_widest_vectors():
    sizes = (0, 448, 449, 1024, 1500)
    sealed = [Reference(KEY).encrypt(NONCE, DATA[:n], AAD) for n in sizes]
    calls = [(KEY, NONCE, AAD, bytearray(DATA[:n] + bytes(16))) for n in sizes]
    outcomes = run_on("avx512", chacha20poly1305._encrypt_in_place, calls)
    assert [each.arguments[-1] for each in outcomes] == sealed
    calls = [(KEY, NONCE, each[-16:], AAD, bytearray(each[:-16])) for each in sealed]
    outcomes = run_on("avx512", chacha20poly1305._decrypt_in_place, calls)
    assert [each.arguments[-1] for each in outcomes] == [DATA[:n] for n in sizes]


def test_into_takes_protected_memory_and_arrays():
    cipher, secret = ChaCha20Poly1305(KEY), ct.Protected.zeros(len(DATA))
    cipher.decrypt_into(NONCE, SEALED, AAD, secret)
    assert secret.reveal() == DATA
    words = np.zeros(len(SEALED) // 4, np.uint32)
    assert cipher.encrypt_into(NONCE, secret, AAD, words) == len(SEALED)
    assert words.tobytes() == SEALED
    assert cipher.decrypt_into(NONCE, words, AAD, words[:-4]) == len(DATA)
    assert words[:-4].tobytes() == DATA


def test_a_forgery_changes_no_buffer():
    cipher, forged = ChaCha20Poly1305(KEY), flipped(SEALED, 5)
    buf, view = bytearray(b"\xa5" * len(DATA)), memoryview(bytearray(forged))
    for data, out in ((forged, buf), (view, view[:-16]), (view[:15], view[:0])):
        with pytest.raises(InvalidTag):
            cipher.decrypt_into(NONCE, data, AAD, out)
    assert (buf, view) == (b"\xa5" * len(DATA), forged)


def test_mistakes_are_named_and_change_nothing():
    cipher, view = ChaCha20Poly1305(KEY), memoryview(bytearray(SEALED))
    for error, words, call in [
        (ValueError, "key", lambda: ChaCha20Poly1305(bytes(16))),
        (TypeError, "key", lambda: ChaCha20Poly1305("k" * 32)),
        (ValueError, "nonce", lambda: cipher.encrypt(bytes(24), DATA, None)),
        (TypeError, "data", lambda: cipher.encrypt(NONCE, "text", None)),
        (TypeError, "data", lambda: cipher.encrypt_into(NONCE, "text", None, view)),
        (ValueError, "buf.* 19", lambda: cipher.encrypt_into(NONCE, b"abc", None, view)),
        (ValueError, "buf.* 19", lambda: cipher.encrypt_into(NONCE, view[:3], None, view)),
        (ValueError, "buf.* 1500", lambda: cipher.decrypt_into(NONCE, SEALED, AAD, view)),
        (ValueError, "buf.* 1500", lambda: cipher.decrypt_into(NONCE, view, AAD, view)),
        (TypeError, "buf", lambda: cipher.encrypt_into(NONCE, DATA, None, bytes(len(SEALED)))),
        (ValueError, "overlap", lambda: cipher.encrypt_into(NONCE, view[1:-15], None, view)),
        (ValueError, "overlap", lambda: cipher.encrypt_into(NONCE, view[:-16], view[:4], view)),
    ]:
        with pytest.raises(error, match=words):
            call()
        assert view == SEALED


def test_the_package_is_lazy_and_has_all_its_names():
    script = """if True:
        import sys, ctpy.primitives as p
        assert not [name for name in sys.modules if name.startswith("ctpy.primitives.")]
        assert all(getattr(p, name) for name in dir(p)) and not hasattr(p, "rot13")
        assert not {"llvmlite", "z3"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
