"""A signed, hybrid post-quantum handshake, with no secret in ordinary memory.

    client -> server    hello: a new X25519 point, and a new ML-KEM-768 key
    server -> client    share: a new X25519 point, and an ML-KEM ciphertext; then a signature

The server signs the transcript with its identity, an ML-DSA or Ed25519 key whose public half the
client already has. Both then derive a key for each direction from the two shared secrets and the
transcript. The client is anonymous. This shows ctpy's classes at work: for a real connection, use
a standard protocol.
"""

from ctpy import Protected
from ctpy.primitives import (
    ChaCha20Poly1305,
    MLKEM768PrivateKey,
    MLKEM768PublicKey,
    X25519PrivateKey,
    X25519PublicKey,
    hkdf,
)

PROTOCOL = b"ctpy example handshake 1"
POINT, SHARE = 32, 32 + 1088  # bytes


def transcript_of(identity, hello, share):
    return PROTOCOL + identity.public_bytes_raw() + hello + share


def derive_keys(from_mlkem, from_x25519, transcript):
    """The client's key and the server's."""
    with Protected.join([from_mlkem, from_x25519]) as secrets, Protected.zeros(64) as keys:
        hkdf.sha256_into(secrets, b"", transcript, keys)
        return keys[:32], keys[32:]


class Channel:
    """Records in both directions. Each one's number is its nonce, so they must come in order."""

    def __init__(self, sending_key, receiving_key):
        self._sending = ChaCha20Poly1305(sending_key)
        self._receiving = ChaCha20Poly1305(receiving_key)
        self._sent = self._received = 0

    def send(self, plaintext):
        self._sent += 1
        return self._sending.encrypt(self._sent.to_bytes(12), plaintext, None)

    def receive(self, record):
        """The plaintext, as a `Protected`; or `InvalidTag`."""
        nonce = (self._received + 1).to_bytes(12)
        plaintext = self._receiving.decrypt(nonce, record, None, protected=True)
        self._received += 1
        return plaintext

    def close(self):
        self._sending.wipe()
        self._receiving.wipe()


class Client:
    """Send `hello`, and give the server's reply to `finish`."""

    def __init__(self, server_identity):
        self._identity = server_identity
        self._x25519, self._mlkem = X25519PrivateKey.generate(), MLKEM768PrivateKey.generate()
        keys = self._x25519.public_key(), self._mlkem.public_key()
        self.hello = b"".join(key.public_bytes_raw() for key in keys)

    def finish(self, reply):
        """The channel; or `InvalidSignature`. Either way, the handshake's keys are wiped."""
        share, signature = reply[:SHARE], reply[SHARE:]
        transcript = transcript_of(self._identity, self.hello, share)
        with self._x25519, self._mlkem:
            self._identity.verify(signature, transcript)
            point = X25519PublicKey.from_public_bytes(share[:POINT])
            from_x25519 = self._x25519.exchange(point, protected=True)
            from_mlkem = self._mlkem.decapsulate(share[POINT:], protected=True)
        client_key, server_key = derive_keys(from_mlkem, from_x25519, transcript)
        return Channel(client_key, server_key)


def accept(identity, hello):
    """The server's reply to a client's hello, and its channel."""
    point = X25519PublicKey.from_public_bytes(hello[:POINT])
    mlkem = MLKEM768PublicKey.from_public_bytes(hello[POINT:])
    from_mlkem, ciphertext = mlkem.encapsulate(protected=True)
    with X25519PrivateKey.generate() as ephemeral:
        from_x25519 = ephemeral.exchange(point, protected=True)
        share = ephemeral.public_key().public_bytes_raw() + ciphertext
    transcript = transcript_of(identity.public_key(), hello, share)
    client_key, server_key = derive_keys(from_mlkem, from_x25519, transcript)
    return share + identity.sign(transcript), Channel(server_key, client_key)
