"""Ordinary Python compiles unchanged, verifies, and agrees with CPython."""

import hashlib
import random
import re

import pytest

import ctpy as ct
from tests.plain import corners, kem, p256
from tests.plain.entries import ENTRIES
from tests.primitives import mlkem_oracle
from tests.random_programs.check import load
from tests.support import ROOT
from tests.support.compare import assert_agrees
from tests.support.inputs import arguments_for

_random = random.Random(0)
_SORTED = sorted(_random.randrange(2**32) for _ in range(256))
_EK, _DK = mlkem_oracle.keygen(768, bytes(32), bytes(32))
_SHARED, _C = mlkem_oracle.encaps(768, _EK, bytes(32))

# Inputs that random ones would miss.
CALLS = {
    "kem_decapsulate": [(_DK, _C)],
    "p256_scalar_mult": [(k,) for k in (0, 1, 2, p256.N - 1, p256.N, p256.N + 2)],
    "pkcs7_padding_length": [(bytes(16 - n) + bytes([n]) * n,) for n in range(17)],
    "tlscbc_extract_mac": [
        (_random.randbytes(length - 1) + bytes([last]),)
        for length in (255, 256, 277, 320, 321)
        for last in (0, 1, 235, 236, 255)
    ],
    "searchsort_binary_search": [(_SORTED, key) for key in _SORTED],
    "searchsort_gcd": [(1836311903, 2971215073), (0, 0)],
    "rsa_message_offset": [(b"\0\2" + b"x" * n + bytes(62 - n),) for n in range(63)],
    "textcodes_base64_decode_group": [(b"Zm9v",), (b"+/09",), (b"Zm9=",)],
    "textcodes_hex_decode": [(b"09afAF3c",), (b"09afAG3c",)],
    "tlspadding_unpadded_length": [(bytes(299 - n) + bytes([n]) * (n + 1),) for n in (0, 9, 255)],
}


@pytest.mark.parametrize("name", ENTRIES)
def test_program(name):
    function, source = ENTRIES[name], random.Random(0)
    calls = [arguments_for(function, source) for _ in range(12)]
    assert_agrees(function, calls + CALLS.get(name, []))
    assert function.report().constant_time and function.report().speculative


def test_hashes_agree_with_hashlib():
    for length in range(300):
        message = _random.randbytes(length)
        assert ENTRIES["sha256_sha256"](message) == hashlib.sha256(message).digest()
        assert ENTRIES["md5_md5"](message) == hashlib.md5(message).digest()
        assert ENTRIES["keccak_sha3_256"](message) == hashlib.sha3_256(message).digest()


def test_the_textbook_kem_is_ml_kem():
    assert kem.decapsulate(_DK, _C) == _SHARED


def test_published_vectors(vectors):
    for name, entry, size in (
        ("aes_ecb", "aes128_encrypt_block", 16),
        ("blowfish", "blowfish_encrypt_block", 8),
    ):
        cases = [case for case in vectors(name) if len(case["key"]) == size]
        assert cases
        for case in cases:
            assert (
                ENTRIES[entry](case["key"], case["plaintext"][:size]) == case["ciphertext"][:size]
            )
    for case in vectors("arc4"):
        if len(case["key"]) == 16:
            stream = ENTRIES["rc4_rc4"](case["key"], bytes(case["offset"] + 16))
            assert stream[-16:] == case["keystream"]
    for case in vectors("x25519"):
        assert ENTRIES["x25519_x25519"](case["scalar"], case["point"]) == case["shared"]


CORNERS = {
    name: (types.split(";")[0].replace(" (written)", ""), want)
    for types, want, name in re.findall(
        r"# types: (.*)\n.*\n# want: +([A-Z]+).*\ndef (\w+)",
        (ROOT / "tests/plain/corners.py").read_text(),
    )
}


def corner(name, folder):
    types = CORNERS[name][0]
    names = ", ".join(re.findall(r"(\w+):", types))
    imports = "from ctpy import Const\nfrom tests.plain import corners\n"
    return load(f"{imports}@ct.jit\ndef f({types}):\n    return corners.{name}({names})\n", folder)


@pytest.mark.parametrize("name", [name for name in CORNERS if name != "const_key_collision"])
def test_corner(name, tmp_path):
    function, want = corner(name, tmp_path), CORNERS[name][1]
    try:
        function.compile()
    except ct.CompileError as error:
        assert want != "SAME" and not isinstance(error, ct.VerificationError), error
    else:
        assert want != "REFUSE"
        assert_agrees(function, 200)


def test_each_constant_has_its_own_build(tmp_path):
    function = corner("const_key_collision", tmp_path)
    assert [function(k, 9) for k in (1, True, -1, -2)] == [10, 9, 8, 7]


def test_mutated_global_is_seen(tmp_path, monkeypatch):
    function = corner("mutated_global", tmp_path)
    monkeypatch.setattr(corners, "TABLE", [10, 20])
    assert function(0) == 10
    corners.TABLE[0] = 11
    assert function(0) == 11


def test_one_buffer_passed_twice(tmp_path):
    buffer = bytearray(b"abc")
    try:
        corner("same_buffer_twice", tmp_path)(buffer, buffer)
    except ValueError:
        assert buffer == b"abc"
    else:
        assert buffer == b"cbc"


def test_division_by_a_constant_for_every_input(tmp_path):
    assert_agrees(corner("coeff_to_bit", tmp_path), [(x,) for x in range(3329)])
