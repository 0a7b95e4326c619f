"""The other end of `hpke` and `handshake`, written with `cryptography` alone."""

from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

SUITE = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
PROTOCOL = b"ctpy example handshake 1"


def encrypt(plaintext, mlkem_public, x25519_public, info=b""):
    return SUITE.encrypt(plaintext, hpke.MLKEM768X25519PublicKey(mlkem_public, x25519_public), info)


def decrypt(message, mlkem_private, x25519_private, info=b""):
    key = hpke.MLKEM768X25519PrivateKey(mlkem_private, x25519_private)
    return SUITE.decrypt(message, key, info)


def derive_keys(secrets, transcript):
    keys = HKDF(hashes.SHA256(), 64, None, transcript).derive(secrets)
    return keys[:32], keys[32:]


class Channel:
    def __init__(self, sending_key, receiving_key):
        self._sending = ChaCha20Poly1305(sending_key)
        self._receiving = ChaCha20Poly1305(receiving_key)
        self._sent = self._received = 0

    def send(self, plaintext):
        self._sent += 1
        return self._sending.encrypt(self._sent.to_bytes(12), plaintext, None)

    def receive(self, record):
        plaintext = self._receiving.decrypt((self._received + 1).to_bytes(12), record, None)
        self._received += 1
        return plaintext


class Client:
    def __init__(self, server_identity):
        self._identity = server_identity
        self._x25519, self._mlkem = X25519PrivateKey.generate(), MLKEM768PrivateKey.generate()
        keys = self._x25519.public_key(), self._mlkem.public_key()
        self.hello = b"".join(key.public_bytes_raw() for key in keys)

    def finish(self, reply):
        share, signature = reply[:1120], reply[1120:]
        transcript = PROTOCOL + self._identity.public_bytes_raw() + self.hello + share
        self._identity.verify(signature, transcript)
        secrets = self._mlkem.decapsulate(share[32:])
        secrets += self._x25519.exchange(X25519PublicKey.from_public_bytes(share[:32]))
        client_key, server_key = derive_keys(secrets, transcript)
        return Channel(client_key, server_key)


def accept(identity, hello):
    secrets, ciphertext = MLKEM768PublicKey.from_public_bytes(hello[32:]).encapsulate()
    ephemeral = X25519PrivateKey.generate()
    secrets += ephemeral.exchange(X25519PublicKey.from_public_bytes(hello[:32]))
    share = ephemeral.public_key().public_bytes_raw() + ciphertext
    transcript = PROTOCOL + identity.public_key().public_bytes_raw() + hello + share
    client_key, server_key = derive_keys(secrets, transcript)
    return share + identity.sign(transcript), Channel(server_key, client_key)
