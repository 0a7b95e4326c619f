"""Runs both ends of the example protocols, and then writes out all the memory that it can read.

It takes its keys and its message from the current folder, where `test_protocols` finds the rest.
"""

import pickle
from pathlib import Path

import handshake
import hpke

from ctpy import Protected
from ctpy.primitives import MLKEM768PrivateKey, X25519PrivateKey, load_pem_private_key
from tests.support.memory import dump

generated = []


def keep_what_is_generated(key_class):
    generate = key_class.generate

    def keeping():
        key = generate()
        generated.append(key.private_bytes_raw(protected=True))
        return key

    key_class.generate = keeping


def main():
    keep_what_is_generated(X25519PrivateKey)
    keep_what_is_generated(MLKEM768PrivateKey)
    identity, mlkem, x25519 = (
        load_pem_private_key(Protected.from_file(f"{name}.pem"))
        for name in ("identity", "mlkem", "x25519")
    )
    identity.private_bytes("PEM", "PKCS8", None, protected=True).to_file("saved.pem")
    plaintext = Protected.from_file("plaintext")

    message = hpke.encrypt(plaintext, mlkem.public_key(), x25519.public_key())
    client = handshake.Client(identity.public_key())
    reply, server_end = handshake.accept(identity, client.hello)
    client_end = client.finish(reply)
    request = client_end.send(hpke.decrypt(message, mlkem, x25519))
    response = server_end.send(server_end.receive(request))
    assert client_end.receive(response).equals(plaintext)
    dump("memory")  # with the long-term keys and both channels still in use

    unprotected = mlkem.decapsulate(message[: hpke.KEM_CIPHERTEXT], protected=True).reveal()
    dump("memory after a slip")
    del unprotected

    sent = message, client.hello, reply, request, response
    Path("told").write_bytes(pickle.dumps((sent, [each.reveal() for each in generated])))


main()
