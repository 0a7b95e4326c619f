"""HMAC and HKDF against NIST's vectors, CPython and `cryptography`."""

import hmac as standard

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

import ctpy as ct
from ctpy.primitives import hkdf, hmac
from tests.primitives.stream_support import assert_results, randbytes
from tests.support import long

NAMES = ["sha256", "sha384", "sha512"]
compiled_hash = pytest.mark.parametrize(
    "name", ["sha256", pytest.param("sha384", marks=long), pytest.param("sha512", marks=long)]
)
# Around the ends of a block and of its padding, for both sizes of block.
EDGES = (0, 1, 32, 55, 56, 63, 64, 65, 111, 112, 127, 128, 129, 300)


def algorithm(name):
    return getattr(hashes, name.upper())()


def derivations(name):
    """Arguments of HKDF, each with `cryptography`'s answer."""
    size = algorithm(name).digest_size
    lengths = [1, size - 1, size, size + 1, 3 * size + 5, 255 * size - 1, 255 * size]
    for n in range(140):
        key, salt, info = randbytes(EDGES[n % 14], 1), randbytes(EDGES[n // 10], 2), randbytes(n)
        length = lengths[n // 3 % 7]
        yield (
            (key, salt, info, length),
            HKDF(algorithm(name), length, salt or None, info).derive(key),
        )


def test_vectors(vectors):
    for case in vectors("hmac_sha256"):
        assert hmac.sha256(case["key"], case["message"]) == case["tag"]


@compiled_hash
def test_hmac_at_every_length(name):
    for edge in EDGES:
        for n in range(270):
            for key, message in (
                (randbytes(n), randbytes(edge, 1)),
                (randbytes(edge, 1), randbytes(n)),
            ):
                assert getattr(hmac, name)(key, message) == standard.digest(key, message, name)


@compiled_hash
def test_hkdf(name):
    derive, most = getattr(hkdf, name), 255 * algorithm(name).digest_size
    for arguments, expected in derivations(name):
        assert derive(*arguments) == expected
    assert derive(b"key", b"", b"", 0) == b""
    for length in (-1, most + 1, 2**62):
        with pytest.raises(ValueError, match=f"`length` must be from 0 to {most}"):
            derive(b"key", b"", b"", length)


@compiled_hash
def test_hkdf_into_protected_memory(name):
    derive_into, most = getattr(hkdf, f"{name}_into"), 255 * algorithm(name).digest_size
    for (key, salt, info, length), expected in derivations(name):
        out = ct.Protected.zeros(length)
        derive_into(ct.Protected.from_bytes(key), salt, info, out)
        assert out.reveal() == expected
    out = bytearray(most + 1)
    with pytest.raises(ValueError, match=f"`out` must have at most {most} bytes"):
        derive_into(b"key", b"", b"", out)
    assert not any(out)


def test_each_step_can_go_from_protected_to_protected():
    @ct.jit
    def extract(salt: bytes, key: bytes) -> ct.Protected[32]:
        return hmac.sha256(salt, key)

    @ct.jit
    def expand(prk: bytes, info: bytes, length: ct.Public[int]) -> ct.Protected:
        return hkdf.sha256_expand(prk, info, length)

    for (*parts, length), expected in list(derivations("sha256"))[::9]:
        key, salt, info = map(ct.Protected.from_bytes, parts)
        assert expand(extract(salt, key), info, length).equals(expected)


@long
@pytest.mark.parametrize("name", NAMES)
def test_hkdf_expand(name):
    for (prk, _, info, length), _ in derivations(name):
        expected = HKDFExpand(algorithm(name), length, info).derive(prk)
        assert getattr(hkdf, f"{name}_expand")(prk, info, length) == expected


@pytest.mark.parametrize("name", NAMES)
def test_python_agrees(name):
    key, salt, info = randbytes(130), randbytes(13), randbytes(10)
    prk = getattr(hmac, name).py_func(salt, key)
    assert prk == standard.digest(salt, key, name)
    expected, out = HKDF(algorithm(name), 70, salt, info).derive(key), bytearray(70)
    assert getattr(hkdf, name).py_func(key, salt, info, 70) == expected
    assert getattr(hkdf, f"{name}_expand").py_func(prk, info, 70) == expected
    getattr(hkdf, f"{name}_into").py_func(key, salt, info, out)
    assert out == expected


@long
@pytest.mark.parametrize("name", ["sha256", "sha384"])
def test_every_target(name, any_target):
    cases = [case for case in derivations(name) if len(case[1]) < 200]
    assert_results(any_target, getattr(hkdf, name), cases)
