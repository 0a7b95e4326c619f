"""Run HPKE and the handshake against `cryptography`, with ctpy's keys loaded from PEM files.

Usage: python examples/protocols/try_it.py
"""

import tempfile
from pathlib import Path

import handshake
import hpke
import peer
from cryptography.hazmat.primitives import serialization

from ctpy import Protected
from ctpy.primitives import (
    MLDSA65PrivateKey,
    MLKEM768PrivateKey,
    X25519PrivateKey,
    load_pem_private_key,
)


def from_a_file(key_class):
    """A new key, by way of a file; and its public half, as `cryptography` reads it."""
    with tempfile.TemporaryDirectory() as folder, key_class.generate() as new:
        path = Path(folder, "key.pem")
        new.private_bytes("PEM", "PKCS8", None, protected=True).to_file(path)
        key = load_pem_private_key(Protected.from_file(path))
    published = key.public_key().public_bytes("PEM", "SubjectPublicKeyInfo")
    return key, serialization.load_pem_public_key(published)


def main():
    print("The first run compiles and verifies each function, which takes some seconds.")
    mlkem, mlkem_public = from_a_file(MLKEM768PrivateKey)
    x25519, x25519_public = from_a_file(X25519PrivateKey)
    message = peer.encrypt(b"a database password", mlkem_public, x25519_public, b"example")
    with mlkem, x25519:
        password = hpke.decrypt(message, mlkem, x25519, b"example")
    print(f"HPKE: cryptography sent {len(message):,} bytes, which ctpy opened to {password}")

    identity, identity_public = from_a_file(MLDSA65PrivateKey)
    client = peer.Client(identity_public)
    with identity:
        reply, server_end = handshake.accept(identity, client.hello)
    client_end = client.finish(reply)
    print(f"Handshake: a hello of {len(client.hello):,} bytes, and a reply of {len(reply):,}")
    print("ctpy's server received", server_end.receive(client_end.send(b"the password, please")))
    print("cryptography's client received", client_end.receive(server_end.send(password)))
    server_end.close()


if __name__ == "__main__":
    main()
