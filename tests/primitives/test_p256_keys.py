"""The P-256 key classes and their encodings, against `cryptography`."""

import hashlib
import random

import cryptography.exceptions
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

import ctpy as ct
from ctpy.primitives import InvalidSignature, P256PrivateKey, P256PublicKey, X25519PrivateKey
from ctpy.primitives.p256._curve import N, P
from ctpy.primitives.p256._encoding import signature_from_der, signature_to_der

SCALAR = random.Random(0).randbytes(32)
THEIRS = ec.derive_private_key(int.from_bytes(SCALAR), ec.SECP256R1())
POINT = THEIRS.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


@pytest.fixture
def key():
    return P256PrivateKey.from_private_bytes(SCALAR)


def test_they_describe_themselves_as_cryptographys_do(key):
    public = key.public_key()
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    assert isinstance(public, ec.EllipticCurvePublicKey)
    assert key.private_numbers() == THEIRS.private_numbers()
    assert public.public_numbers() == THEIRS.public_key().public_numbers()
    assert (key.curve.name, key.key_size) == (public.curve.name, public.key_size)
    assert (key.curve.name, key.key_size) == (THEIRS.curve.name, THEIRS.key_size)
    assert (key.private_bytes_raw(), public.public_bytes_raw()) == (SCALAR, POINT)


def test_exchange():
    key = P256PrivateKey.generate()
    shared = THEIRS.exchange(ec.ECDH(), key.public_key().public_numbers().public_key())
    assert key.exchange(ec.ECDH(), THEIRS.public_key()) == shared
    assert key.exchange(None, P256PublicKey.from_public_bytes(POINT)) == shared
    with key.exchange(ec.ECDH(), THEIRS.public_key(), protected=True) as protected:
        assert isinstance(protected, ct.Protected) and protected.reveal() == shared
    assert P256PrivateKey.generate().public_key() != key.public_key()


@pytest.mark.parametrize("curve", [ec.SECP256K1(), ec.SECP384R1()], ids=lambda curve: curve.name)
def test_another_curve_is_refused(key, curve):
    with pytest.raises(ValueError, match=curve.name):
        key.exchange(ec.ECDH(), ec.generate_private_key(curve).public_key())
    with pytest.raises(ValueError, match=curve.name):
        P256PublicKey.from_encoded_point(curve, POINT)


def test_arguments_of_the_wrong_type(key):
    public = key.public_key()
    for mistake in (
        lambda: key.exchange(ec.ECDH(), POINT),
        lambda: key.exchange(ec.ECDH(), X25519PrivateKey.generate().public_key()),
        lambda: key.exchange(public, public),
        lambda: key.sign("text"),
        lambda: key.sign(b"", hashes.SHA256()),
        lambda: public.verify(None, b""),
        lambda: P256PublicKey.from_encoded_point("secp256r1", POINT),
    ):
        with pytest.raises(TypeError):
            mistake()


@pytest.mark.parametrize("scalar", [0, N, N + 1, 2**256 - 1])
def test_a_scalar_out_of_range_is_refused(scalar):
    with pytest.raises(ValueError, match="order"):
        P256PrivateKey.from_private_bytes(scalar.to_bytes(32))


def test_a_wiped_key_cannot_be_used(key):
    with key:
        public = key.public_key()
    for use in (key.public_key, lambda: key.sign(b""), lambda: key.exchange(None, public)):
        with pytest.raises(ValueError, match="wiped"):
            use()


@pytest.mark.parametrize("hash", [hashes.SHA1(), hashes.SHA256(), hashes.SHA384()], ids=type)
def test_signatures_pass_both_ways(key, hash):
    message = b"attack at dawn"
    digest = hashlib.new(hash.name, message).digest()
    for data, algorithm in (message, ec.ECDSA(hash)), (digest, ec.ECDSA(utils.Prehashed(hash))):
        THEIRS.public_key().verify(key.sign(data, algorithm), data, algorithm)
        signature = THEIRS.sign(data, algorithm)
        assert key.public_key().verify(signature, data, algorithm) is None
        with pytest.raises(cryptography.exceptions.InvalidSignature):
            key.public_key().verify(signature, data[::-1], algorithm)
    with pytest.raises(ValueError, match="length"):
        key.sign(digest + b"\x00", ec.ECDSA(utils.Prehashed(hash)))


def test_a_message_may_be_protected(key):
    message = ct.Protected.from_bytes(bytes(32))
    for algorithm in (None, ec.ECDSA(hashes.SHA256())):
        signature = key.sign(message, algorithm)
        THEIRS.public_key().verify(signature, bytes(32), ec.ECDSA(hashes.SHA256()))
        key.public_key().verify(signature, message, algorithm)
    for other in (hashes.SHA3_256(), utils.Prehashed(hashes.SHA256())):
        with pytest.raises(TypeError, match="only if it is to be hashed with SHA-256"):
            key.sign(message, ec.ECDSA(other))


def test_deterministic_signing(key):
    algorithm = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
    prehashed = ec.ECDSA(utils.Prehashed(hashes.SHA256()), deterministic_signing=True)
    expected = THEIRS.sign(b"", algorithm)
    assert key.sign(b"", algorithm) == key.sign(b"") == expected
    assert key.sign(hashlib.sha256().digest(), prehashed) == expected
    with pytest.raises(ValueError, match="only with SHA-256"):
        key.sign(b"", ec.ECDSA(hashes.SHA384(), deterministic_signing=True))


def test_der_at_every_length():
    numbers = [0, *(2**bits - less for bits in range(7, 256, 8) for less in (0, 1)), 2**256 - 1]
    for r, s in [*zip(numbers, numbers), *zip(numbers, reversed(numbers))]:
        signature, der = r.to_bytes(32) + s.to_bytes(32), utils.encode_dss_signature(r, s)
        assert signature_to_der(signature) == der
        assert signature_from_der(der) == signature


def test_a_signature_has_one_encoding(key):
    def sequence(*integers):
        body = b"".join(bytes([2, len(each)]) + each for each in integers)
        return bytes([0x30, len(body)]) + body

    # Both numbers have their top bit set, so each has a zero in front.
    message = next(bytes(n) for n in range(99) if len(key.sign(bytes(n))) == 72)
    public, der = key.public_key(), key.sign(message)
    r, s = der[4:37], der[39:]
    assert public.verify(sequence(r, s), message) is None
    beyond = (int.from_bytes(s) + N).to_bytes(33)
    wrong = [sequence(b"\x00" + r, s), sequence(r, b"\x00" + s), sequence(r[1:], s)]
    wrong += [sequence(r, s[1:]), sequence(b"\x01" + r[1:], s), sequence(r, beyond)]
    wrong += [sequence(r), sequence(r, s, s), sequence(r, b""), sequence(b"\x00", b"\x00")]
    wrong += [der + b"\x00", b"\x30\x81" + der[1:], b"\x30\x80" + der[2:] + bytes(2), r[1:] + s[1:]]
    wrong += [der[:length] for length in range(72)]
    wrong += [der[:i] + bytes([der[i] ^ 1 << n]) + der[i + 1 :] for i in range(72) for n in (0, 7)]
    for signature in wrong:
        with pytest.raises(InvalidSignature):
            public.verify(signature, message)


def test_points_are_read_and_written_as_cryptography_does():
    source, accepted = random.Random(1), 0
    xs = [*range(8), *range(P - 4, P + 8), 2**256 - 1, *(source.randrange(P) for _ in range(20))]
    encodings = [bytes([form]) + x.to_bytes(32) for x in xs for form in (2, 3)]
    encodings += [POINT, POINT[:-1], POINT + b"\x00", POINT[1:], POINT[:33], POINT[:-1] + b"\x00"]
    encodings += [bytes([form]) + POINT[1:] for form in (0, 2, 3, 5, 6, 7)]
    encodings += [b"", b"\x00", b"\x04" + bytes(64)]
    for data in encodings:
        try:
            expected = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), data)
        except ValueError:
            with pytest.raises(ValueError, match="P-256"):
                P256PublicKey.from_encoded_point(ec.SECP256R1(), data)
            continue
        accepted += 1
        ours = P256PublicKey.from_encoded_point(ec.SECP256R1(), data)
        for form in PublicFormat.CompressedPoint, PublicFormat.UncompressedPoint:
            written = expected.public_bytes(Encoding.X962, form)
            assert ours.public_bytes(Encoding.X962, form) == written
    assert 0 < accepted < len(encodings)
