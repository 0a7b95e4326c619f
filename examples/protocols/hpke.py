"""HPKE (RFC 9180) in its base mode, for one message, with no secret in ordinary memory.

The suite is `cryptography`'s Suite(KEM.MLKEM768_X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305).
"""

import ctpy as ct
from ctpy import Bytes, Protected, Secret
from ctpy.primitives import ChaCha20Poly1305, X25519PrivateKey, X25519PublicKey, hkdf, hmac, sha3

SUITE = b"HPKE" + bytes.fromhex("647a 0001 0003")  # the numbers of the KEM, the KDF and the AEAD
BASE_MODE = b"\0"
COMBINER_LABEL = rb"\.//^" + b"\\"
KEM_CIPHERTEXT, POINT = 1088, 32  # bytes


def labeled_extract(salt, label, key):
    return hmac.sha256(salt, b"HPKE-v1" + SUITE + label + key)


def labeled_expand(key, label, info, length):
    return hkdf.sha256_expand(key, length.to_bytes(2) + b"HPKE-v1" + SUITE + label + info, length)


@ct.jit
def key_schedule(
    from_mlkem: Secret[Bytes[32]],
    from_x25519: Secret[Bytes[32]],
    sender: Bytes[32],
    recipient: Bytes[32],
    info: bytes,
) -> tuple[Protected[32], Protected[12]]:
    """The cipher's key and nonce (section 5.1), from the two secrets and the two X25519 points."""
    shared = sha3.sha3_256(from_mlkem + from_x25519 + sender + recipient + COMBINER_LABEL)
    context = BASE_MODE + labeled_extract(b"", b"psk_id_hash", b"")
    context += labeled_extract(b"", b"info_hash", info)
    secret = labeled_extract(shared, b"secret", b"")
    key = labeled_expand(secret, b"key", context, 32)
    return key, labeled_expand(secret, b"base_nonce", context, 12)


def encrypt(plaintext, mlkem_public, x25519_public, info=b""):
    """The message for the holder of these two keys. `plaintext` may be a `Protected`."""
    from_mlkem, kem_ciphertext = mlkem_public.encapsulate(protected=True)
    with X25519PrivateKey.generate() as ephemeral:
        from_x25519 = ephemeral.exchange(x25519_public, protected=True)
        sender = ephemeral.public_key().public_bytes_raw()
    recipient = x25519_public.public_bytes_raw()
    key, nonce = key_schedule(from_mlkem, from_x25519, sender, recipient, info)
    with ChaCha20Poly1305(key) as cipher:
        return kem_ciphertext + sender + cipher.encrypt(nonce, plaintext, None)


def decrypt(message, mlkem_private, x25519_private, info=b""):
    """The plaintext, as a `Protected`. A bad message is an `InvalidTag` or a `ValueError`."""
    kem_ciphertext, rest = message[:KEM_CIPHERTEXT], message[KEM_CIPHERTEXT:]
    sender, sealed = rest[:POINT], rest[POINT:]
    from_mlkem = mlkem_private.decapsulate(kem_ciphertext, protected=True)
    from_x25519 = x25519_private.exchange(X25519PublicKey.from_public_bytes(sender), protected=True)
    recipient = x25519_private.public_key().public_bytes_raw()
    key, nonce = key_schedule(from_mlkem, from_x25519, sender, recipient, info)
    with ChaCha20Poly1305(key) as cipher:
        return cipher.decrypt(nonce, sealed, None, protected=True)
