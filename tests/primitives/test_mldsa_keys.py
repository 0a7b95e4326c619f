"""ML-DSA's classes against `cryptography`'s."""

import hashlib

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import mldsa as theirs

import ctpy as ct
from ctpy import primitives
from tests.support import IS_LONG

SEED = bytes(range(32))


@pytest.fixture(params=(44, 65, 87) if IS_LONG else (65,))
def size(request):
    return request.param


@pytest.fixture
def key(size):
    return getattr(primitives, f"MLDSA{size}PrivateKey").from_seed_bytes(SEED)


@pytest.fixture
def peer(size):
    return getattr(theirs, f"MLDSA{size}PrivateKey").from_seed_bytes(SEED)


@pytest.mark.parametrize("size", (44, 65, 87))
def test_a_public_key_has_cryptographys_length_and_class(size, peer):
    ours, raw = getattr(primitives, f"MLDSA{size}PublicKey"), peer.public_key().public_bytes_raw()
    public = ours.from_public_bytes(bytearray(raw))
    assert public.public_bytes_raw() == raw
    assert isinstance(public, getattr(theirs, f"MLDSA{size}PublicKey"))
    with pytest.raises(ValueError, match=str(len(raw))):
        ours.from_public_bytes(raw[:-1])


def test_a_seed_gives_the_same_keys(key, peer):
    assert key.private_bytes_raw() == SEED
    assert key.public_key().public_bytes_raw() == peer.public_key().public_bytes_raw()
    assert type(key).from_seed_bytes(ct.Protected.from_bytes(SEED)).public_key() == key.public_key()
    assert type(key).generate().public_key() != type(key).generate().public_key()
    with pytest.raises(ValueError, match="32"):
        type(key).from_seed_bytes(bytes(64))


@pytest.mark.parametrize("context", (None, b"", b"context", bytes(70), bytes(range(255))))
def test_each_verifies_what_the_other_signs(key, peer, context):
    for signer, public in ((key, peer.public_key()), (peer, key.public_key())):
        for data in (b"", bytes(70), bytearray(b"data" * 200)):
            signature = signer.sign(data, context)
            assert public.verify(signature, data, context) is None
            for wrong in ((data + b"\0", context), (data, b"other")):
                with pytest.raises(InvalidSignature):
                    public.verify(signature, *wrong)


def test_signatures_are_randomised(key):
    assert key.sign(b"") != key.sign(b"")


def test_a_representative_stands_for_its_message(key, peer):
    tr = hashlib.shake_256(key.public_key().public_bytes_raw()).digest(64)
    mu = hashlib.shake_256(tr + b"\0\3ctxdata").digest(64)
    peer.public_key().verify(key.sign_mu(mu), b"data", b"ctx")
    key.public_key().verify_mu(peer.sign(b"data", b"ctx"), mu)
    with pytest.raises(InvalidSignature):
        key.public_key().verify_mu(peer.sign(b"data"), mu)


def test_bad_arguments_are_told_from_bad_signatures(key):
    public, signature = key.public_key(), key.sign(b"")
    for wrong in (b"", signature[:-1], signature + b"\0", bytes(len(signature))):
        with pytest.raises(primitives.InvalidSignature):
            public.verify(wrong, b"")
    for call, error, name in [
        (lambda: key.sign(b"", bytes(256)), ValueError, "context"),
        (lambda: public.verify(signature, b"", bytes(256)), ValueError, "context"),
        (lambda: key.sign_mu(bytes(63)), ValueError, "mu"),
        (lambda: public.verify_mu(b"", bytes(65)), ValueError, "mu"),
        (lambda: key.sign("text"), TypeError, "data"),
        (lambda: key.sign(b"", "text"), TypeError, "context"),
        (lambda: public.verify("text", b""), TypeError, "signature"),
    ]:
        with pytest.raises(error, match=f"`{name}`"):
            call()


def test_a_key_signs_protected_data_until_it_is_wiped(key, peer):
    with key:
        signature = key.sign(ct.Protected.from_bytes(b"data"))
    peer.public_key().verify(signature, b"data")
    with pytest.raises(ValueError, match="wiped"):
        key.sign(b"data")
