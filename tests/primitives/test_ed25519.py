"""Ed25519 against its designers' vectors, `cryptography` and libsodium, and on malformed input."""

import hashlib
import random

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519 as theirs
from nacl import bindings as sodium
from nacl.exceptions import BadSignatureError

import ctpy as ct
from ctpy.abi.targets import Target
from ctpy.primitives import Ed25519PrivateKey, Ed25519PublicKey, ed25519
from ctpy.primitives._curve25519.edwards import BASE, NEUTRAL, ORDER, P, decode
from tests.primitives.edwards_oracle import SMALL_ORDER, encoded, times
from tests.support import IS_LONG, TARGETS, long
from tests.support.run import run_on

SEED, MESSAGE = bytes(range(32)), b"attack at dawn"
THEIR_KEY = theirs.Ed25519PrivateKey.from_private_bytes(SEED)
PUBLIC, SIGNATURE = THEIR_KEY.public_key().public_bytes_raw(), THEIR_KEY.sign(MESSAGE)


def they_accept(public, message, signature):
    try:
        theirs.Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def sodium_accepts(public, message, signature):
    try:
        sodium.crypto_sign_open(signature + message, public)
    except BadSignatureError:
        return False
    return True


def signed_with(scalar, public, nonce, commitment, message):
    """A signature's equation for S, with any bytes for the two points."""
    k = int.from_bytes(hashlib.sha512(commitment + public + message).digest(), "little")
    return commitment + encoded((nonce + k * scalar) % ORDER)


def test_vectors(vectors):
    for case in vectors("ed25519"):
        public, secret = ed25519.keypair(case["seed"])
        assert (public, secret) == (case["public"], case["seed"] + case["public"])
        assert ed25519.sign(secret, case["message"]) == case["signature"]
        assert ed25519.verify(public, case["message"], case["signature"]) is True
        assert ed25519.verify(public, case["message"] + b"\0", case["signature"]) is False


def test_messages_of_every_length_agree_with_cryptography_and_libsodium():
    source = random.Random(0)
    for length in [*range(20_000 if IS_LONG else 400), 17 << 20]:
        seed, message = source.randbytes(32), source.randbytes(length)
        key = theirs.Ed25519PrivateKey.from_private_bytes(seed)
        public, secret = ed25519.keypair(seed)
        assert public == key.public_key().public_bytes_raw()
        assert (public, secret) == sodium.crypto_sign_seed_keypair(seed)
        assert ed25519.sign(secret, message) == key.sign(message)
        assert key.sign(message) == sodium.crypto_sign(message, secret)[:64]
        assert ed25519.verify(public, message, key.sign(message))


@long
@pytest.mark.parametrize("target", [*TARGETS, Target("avx512")], ids=str)
def test_vectors_on_every_target(target, vectors):
    cases = vectors("ed25519")[:20]

    def results(function, calls):
        return [each.result for each in run_on(target, function, calls)]

    keys = results(ed25519.keypair, [(case["seed"],) for case in cases])
    assert [public for public, _ in keys] == [case["public"] for case in cases]
    calls = [(secret, case["message"]) for (_, secret), case in zip(keys, cases)]
    assert results(ed25519.sign, calls) == [case["signature"] for case in cases]
    calls = [
        (c["public"], c["message"] + tail, c["signature"]) for c in cases for tail in (b"", b"x")
    ]
    assert results(ed25519.verify, calls) == [True, False] * len(cases)


def test_python_gives_the_same_answer():
    assert ed25519.sign.py_func(SEED + PUBLIC, MESSAGE) == SIGNATURE


@long
def test_python_verifies_too():
    assert ed25519.verify.py_func(PUBLIC, MESSAGE, SIGNATURE) is True


def test_protected_arguments():
    with ct.Protected.from_bytes(SEED + PUBLIC) as secret, ct.Protected.from_bytes(MESSAGE) as text:
        assert ed25519.sign(secret, text) == SIGNATURE
        assert ed25519.verify(PUBLIC, text, SIGNATURE)


def test_no_bit_can_be_changed():
    whole = PUBLIC + SIGNATURE + MESSAGE
    for bit in range(8 * len(whole)):
        changed = bytearray(whole)
        changed[bit // 8] ^= 1 << bit % 8
        assert not ed25519.verify(changed[:32], changed[96:], changed[32:96])


def test_a_wrong_length_does_not_verify():
    for public in (b"", PUBLIC[:31], PUBLIC + b"\0", PUBLIC * 2):
        assert ed25519.verify(public, MESSAGE, SIGNATURE) is False
    for signature in (b"", SIGNATURE[:32], SIGNATURE[:63], SIGNATURE + b"\0"):
        assert ed25519.verify(PUBLIC, MESSAGE, signature) is False


def test_s_must_be_reduced():
    s = int.from_bytes(SIGNATURE[32:], "little")
    for unreduced in range(s + ORDER, 2**256, ORDER):
        assert not ed25519.verify(PUBLIC, MESSAGE, SIGNATURE[:32] + encoded(unreduced))
    neutral = NEUTRAL.encode()  # as the key, it leaves the equation R = [S]B
    for s, valid in ((0, True), (ORDER - 1, True), (ORDER, False), (2**256 - 1, False)):
        assert ed25519.verify(neutral, b"", times(s, BASE).encode() + encoded(s)) is valid


def test_points_of_small_and_mixed_order_fare_as_in_cryptography():
    verdicts = set()
    for scalar, nonce in ((0, 0), (0, 5), (7, 0), (7, 5)):
        for in_key in SMALL_ORDER:
            for in_commitment in SMALL_ORDER:
                public = times(scalar, BASE).plus(in_key).encode()
                commitment = times(nonce, BASE).plus(in_commitment).encode()
                call = public, MESSAGE, signed_with(scalar, public, nonce, commitment, MESSAGE)
                assert ed25519.verify(*call) == they_accept(*call)
                if scalar and nonce:  # libsodium refuses a key or an R of small order
                    assert ed25519.verify(*call) == sodium_accepts(*call)
                else:
                    assert not sodium_accepts(*call)
                verdicts.add((scalar, nonce, they_accept(*call)))
    assert len(verdicts) == 8  # each kind has signatures that verify, and some that do not


# The points of order 1, 2 and 4: with y + p in place of y, or with a sign on an x of zero.
@pytest.mark.parametrize("number", [1 | 1 << 255, P - 1 | 1 << 255, P, P | 1 << 255, P + 1])
def test_only_canonical_encodings_verify(number):
    odd = encoded(number)
    canonical = decode(odd)[0].encode()
    assert canonical != odd

    def ever_verifies(public, commitment):
        return any(ed25519.verify(public, bytes(n), commitment + bytes(32)) for n in range(64))

    assert ever_verifies(canonical, canonical)
    assert not ever_verifies(odd, canonical)
    assert not ever_verifies(canonical, odd)


def test_a_key_with_a_sign_on_zero_is_where_cryptography_differs():
    call = encoded(1 | 1 << 255), MESSAGE, NEUTRAL.encode() + bytes(32)
    assert they_accept(*call)
    assert not ed25519.verify(*call)


def test_a_key_off_the_curve_does_not_verify():
    """Even with S = 0 and each R that a careless decoding could lead to."""
    off_curve = [encoded(y) for y in range(40) if not decode(encoded(y))[1]]
    assert off_curve
    for public in off_curve:
        for commitment in (bytes(32), NEUTRAL.encode(), public):
            assert not ed25519.verify(public, MESSAGE, commitment + bytes(32))


def test_r_must_match_in_both_coordinates():
    """-R has the same y as R, and (x, -y) the same x."""
    public, r = times(7, BASE).encode(), times(5, BASE)
    for point, valid in ((r, True), (r.negated(), False), (r._replace(y=P - r.y), False)):
        signature = signed_with(7, public, 5, point.encode(), MESSAGE)
        assert ed25519.verify(public, MESSAGE, signature) is valid


def test_the_classes_work_with_cryptography():
    key = Ed25519PrivateKey.generate()
    twin = theirs.Ed25519PrivateKey.from_private_bytes(key.private_bytes_raw())
    assert key.public_key().public_bytes_raw() == twin.public_key().public_bytes_raw()
    assert key.sign(MESSAGE) == ed25519.sign(key, MESSAGE) == twin.sign(MESSAGE)
    assert isinstance(key, theirs.Ed25519PrivateKey)
    public = Ed25519PublicKey.from_public_bytes(PUBLIC)
    assert isinstance(public, theirs.Ed25519PublicKey)
    assert public.verify(SIGNATURE, MESSAGE) is None
    with ct.Protected.from_bytes(SEED) as seed:
        from_protected = Ed25519PrivateKey.from_private_bytes(seed)
    assert from_protected.sign(MESSAGE) == SIGNATURE
    assert from_protected.public_key() == public != key.public_key()


def test_the_classes_refuse_bad_input():
    public = Ed25519PublicKey.from_public_bytes(PUBLIC)
    for signature, data in ((SIGNATURE, b""), (SIGNATURE[:63], MESSAGE), (bytes(64), MESSAGE)):
        with pytest.raises(InvalidSignature):
            public.verify(signature, data)
    for make in (Ed25519PrivateKey.from_private_bytes, Ed25519PublicKey.from_public_bytes):
        with pytest.raises(ValueError, match="32"):
            make(SEED + PUBLIC)
    with Ed25519PrivateKey.generate() as key, pytest.raises(TypeError):
        key.sign("text")
    with pytest.raises(ValueError, match="wiped"):
        key.sign(MESSAGE)
