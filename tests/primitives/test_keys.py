"""What every key class has: `wipe`, `with`, protected results, and use as an argument."""

import copy
import pickle

import pytest
from cryptography import exceptions
from cryptography.hazmat.primitives.asymmetric import mlkem as their_mlkem
from cryptography.hazmat.primitives.asymmetric import x25519 as their_x25519
from cryptography.hazmat.primitives.ciphers import aead as their_aead

import ctpy as ct
from ctpy import Bytes, Protected, Public, primitives
from ctpy.primitives import MLKEM768PrivateKey, X25519PrivateKey, x25519
from tests.primitives import mlkem_oracle

RAW = bytes(range(32))


@ct.jit
def copied(secret: bytes) -> bytes:
    return secret


@ct.jit
def expanded(dk: Bytes[2400]) -> Bytes[2400]:
    return dk


@ct.jit
def cleared(secret: Bytes[32]) -> None:
    secret[0] ^= 1


@ct.jit
def first(data: Public[bytes]) -> int:
    return data[0]


@ct.jit
def split(secret: bytes, n: Public[ct.Range[100]]) -> tuple[Protected, bytes]:
    return secret[:n], secret[n:]


def test_an_exchange_with_cryptographys_key_gives_a_protected_secret():
    key, peer = X25519PrivateKey.generate(), their_x25519.X25519PrivateKey.generate()
    public = their_x25519.X25519PublicKey.from_public_bytes(key.public_key().public_bytes_raw())
    assert key.exchange(peer.public_key(), protected=True).reveal() == peer.exchange(public)
    assert x25519.exchange(key, peer.public_key().public_bytes_raw()) == peer.exchange(public)
    with pytest.raises(TypeError, match="peer_public_key"):
        key.exchange(their_mlkem.MLKEM768PrivateKey.generate().public_key())


def test_ml_kem_gives_protected_secrets():
    theirs = their_mlkem.MLKEM768PrivateKey.generate()
    key = MLKEM768PrivateKey.from_seed_bytes(theirs.private_bytes_raw())
    shared, ciphertext = key.public_key().encapsulate(protected=True)
    assert shared.reveal() == theirs.decapsulate(ciphertext)
    assert key.decapsulate(ciphertext, protected=True).equals(shared)
    assert mlkem_oracle.decaps(768, expanded(key), ciphertext) == shared.reveal()
    assert copied(key) == theirs.private_bytes_raw()
    key.wipe()
    with pytest.raises(ValueError, match="wiped"):
        key.decapsulate(ciphertext, protected=True)


def test_a_key_is_wiped_apart_from_its_source_and_its_exports():
    source = Protected.from_bytes(RAW)
    with X25519PrivateKey.from_private_bytes(source) as key:
        key.private_bytes_raw(protected=True).wipe()
        exported = key.private_bytes_raw(protected=True)
        assert copy.copy(key) is copy.deepcopy(key) is key
        with pytest.raises(TypeError, match="X25519PrivateKey holds a key"):
            pickle.dumps(key)
    assert source.reveal() == exported.reveal() == RAW
    for use in (key.private_bytes_raw, key.public_key, key.__enter__, lambda: copied(key)):
        with pytest.raises(ValueError, match="wiped"):
            use()


@pytest.mark.parametrize("way", [lambda f: f, lambda f: f.py_func], ids=["compiled", "py_func"])
def test_a_key_is_an_argument_that_is_secret_and_only_read(way):
    key = X25519PrivateKey.from_private_bytes(RAW)
    with pytest.raises(TypeError, match="`secret` is written"):
        way(cleared)(key)
    with pytest.raises(TypeError, match="`data` is public"):
        way(first)(key)
    assert way(copied)(key) == RAW


@pytest.mark.parametrize("way", [lambda f: f, lambda f: f.py_func], ids=["compiled", "py_func"])
def test_a_public_key_is_an_argument_that_is_not_secret(way):
    key, peer = X25519PrivateKey.generate(), primitives.X25519PublicKey.from_public_bytes(RAW)
    assert (way(copied)(peer), way(first)(peer)) == (RAW, RAW[0])
    assert way(ct.jit(lambda: copied(peer)))() == RAW
    assert x25519.exchange(key, peer) == key.exchange(peer)
    with pytest.raises(TypeError, match="`scalar` must be bytes-like, not X25519PublicKey"):
        way(x25519.exchange)(peer, key)
    with pytest.raises(TypeError, match="`secret` is written"):
        way(cleared)(peer)


@pytest.mark.parametrize("name", ["Ed25519", "MLKEM768", "MLDSA65"])
def test_a_wiped_key_does_not_give_the_public_key_that_it_kept(name):
    with getattr(primitives, f"{name}PrivateKey").generate() as key:
        public = key.public_key()
    assert copied(public) == public.public_bytes_raw()
    with pytest.raises(ValueError, match="wiped"):
        key.public_key()


def test_a_key_cannot_be_captured():
    key = X25519PrivateKey.from_private_bytes(RAW)
    with pytest.raises(ct.UnsupportedError, match="a captured X25519PrivateKey cannot be"):
        ct.jit(lambda: copied(key))()


@pytest.mark.parametrize("way", [lambda f: f, lambda f: f.py_func], ids=["compiled", "py_func"])
def test_a_protected_result_may_have_a_free_length(way):
    for n in (0, 1, 31, 32, 99):
        head, tail = way(split)(X25519PrivateKey.from_private_bytes(RAW), n)
        assert (head.reveal(), tail) == (RAW[:n], RAW[n:])


def test_cryptography_takes_the_classes_for_its_own():
    key = X25519PrivateKey.generate()
    assert isinstance(key, their_x25519.X25519PrivateKey)
    assert isinstance(key.public_key(), their_x25519.X25519PublicKey)
    assert not isinstance(key, their_x25519.X25519PublicKey | their_mlkem.MLKEM768PrivateKey)
    assert issubclass(primitives.InvalidSignature, exceptions.InvalidSignature)
    with pytest.raises(exceptions.InvalidTag) as caught:
        primitives.ChaCha20Poly1305(RAW).decrypt(bytes(12), bytes(16), None)
    assert caught.type is primitives.InvalidTag


@pytest.mark.parametrize(("name", "size"), [("ChaCha20Poly1305", ()), ("AESGCM", (192,))])
def test_a_cipher_is_a_key_object(name, size):
    ours, theirs = getattr(primitives, name), getattr(their_aead, name)
    key, nonce = ours.generate_key(*size, protected=True), bytes(12)
    other = theirs(key.reveal())
    with ours(key) as cipher:
        assert copied(cipher) == copied.py_func(cipher) == key.reveal()
        for message in (b"", b"a wrapped key"):
            sealed = other.encrypt(nonce, message, b"aad")
            assert cipher.decrypt(nonce, sealed, b"aad", protected=True).reveal() == message
        for forged in (sealed[:-1], b"short"):
            with pytest.raises(exceptions.InvalidTag):
                cipher.decrypt(nonce, forged, b"aad", protected=True)
        assert isinstance(cipher, ours) and isinstance(cipher, theirs)
        assert not isinstance(cipher, their_aead.AESCCM)
        assert copy.copy(cipher) is copy.deepcopy(cipher) is cipher
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(cipher)
        with pytest.raises(TypeError):
            theirs.encrypt(cipher, nonce, b"", None)
    for use in (lambda: cipher.encrypt(nonce, b"", None), cipher.__enter__, lambda: copied(cipher)):
        with pytest.raises(ValueError, match="wiped"):
            use()
    assert key.reveal() != bytes(len(key))
