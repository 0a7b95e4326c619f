"""The example protocols: they agree with `cryptography`, and leave no secret in ordinary memory."""

import hashlib
import hmac
import importlib
import os
import pickle
import random
from unittest import mock

import pytest
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA65PrivateKey
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from ctpy import Protected
from ctpy.primitives import load_pem_private_key
from tests.primitives import mldsa_oracle, mlkem_oracle
from tests.support import ROOT, long
from tests.support.memory import found_in

EXAMPLES = ROOT / "examples" / "protocols"
SOURCE = random.Random(14)
MLKEM = MLKEM768PrivateKey.from_seed_bytes(SOURCE.randbytes(64))
X25519 = X25519PrivateKey.from_private_bytes(SOURCE.randbytes(32))
IDENTITIES = {
    "Ed25519": Ed25519PrivateKey.from_private_bytes(SOURCE.randbytes(32)),
    "ML-DSA": MLDSA65PrivateKey.from_seed_bytes(SOURCE.randbytes(32)),
}
PLAINTEXT = SOURCE.randbytes(100)
SIGNERS = ["ML-DSA", pytest.param("Ed25519", marks=long)]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def pem(key):
    pkcs8, plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, pkcs8, plain)


def ours(key):
    return load_pem_private_key(Protected.from_bytes(pem(key)))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_hpke_in_both_directions(example):
    hpke, peer, keys = example("hpke"), example("peer"), (ours(MLKEM), ours(X25519))
    for plaintext, info in [(b"", b""), (PLAINTEXT, b"info" * 50)]:
        sent = hpke.encrypt(plaintext, *(key.public_key() for key in keys), info)
        assert peer.decrypt(sent, MLKEM, X25519, info) == plaintext
        received = peer.encrypt(plaintext, MLKEM.public_key(), X25519.public_key(), info)
        assert hpke.decrypt(received, *keys, info).reveal() == plaintext
    for at in (0, 1100, 1150):
        with pytest.raises(InvalidTag):
            hpke.decrypt(flipped(received, at), *keys, info)


@pytest.mark.parametrize("name", SIGNERS)
def test_the_handshake_in_both_roles(example, name):
    handshake, peer = example("handshake"), example("peer")
    their_identity, identity = IDENTITIES[name], ours(IDENTITIES[name])

    client = peer.Client(their_identity.public_key())
    reply, our_server = handshake.accept(identity, client.hello)
    ends = [(our_server, client.finish(reply))]
    client = handshake.Client(identity.public_key())
    reply, their_server = peer.accept(their_identity, client.hello)
    ends.append((client.finish(reply), their_server))

    for our_end, their_end in ends:
        for plaintext in (b"", PLAINTEXT):
            assert their_end.receive(our_end.send(plaintext)) == plaintext
            record = their_end.send(plaintext)
            assert our_end.receive(record).reveal() == plaintext
        with pytest.raises(InvalidTag):
            our_end.receive(record)  # a replay
    with pytest.raises(InvalidSignature):
        handshake.Client(identity.public_key()).finish(reply)  # it was for another hello


def test_the_script(example, capsys):
    example("try_it").main()
    assert capsys.readouterr().out.endswith("client received b'a database password'\n")


# What follows works out every secret of a run without ctpy, and yields each with a name.


def of_identity(key, transcript):
    seed = key.private_bytes_raw()
    if isinstance(key, Ed25519PrivateKey):
        expanded = hashlib.sha512(seed).digest()
        yield "Ed25519 scalar and prefix", expanded
        yield "Ed25519 nonce", hashlib.sha512(expanded[32:] + transcript).digest()
    else:
        _, sk = mldsa_oracle.keygen(mldsa_oracle.SETS[65], seed)
        yield "ML-DSA rho' and K", hashlib.shake_256(seed + bytes([6, 5])).digest(128)[32:]
        yield "ML-DSA s1, s2 and t0", sk[128:]


def of_kem(name, key, ciphertext):
    seed = key.private_bytes_raw()
    ek, dk = mlkem_oracle.keygen(768, seed[:32], seed[32:])
    with mock.patch.object(mlkem_oracle, "encaps", wraps=mlkem_oracle.encaps) as encaps:
        assert mlkem_oracle.decaps(768, dk, ciphertext) == key.decapsulate(ciphertext)
    m = encaps.call_args.args[2]
    yield f"{name} ML-KEM sigma", hashlib.sha3_512(seed[:32] + b"\3").digest()[32:]
    yield f"{name} ML-KEM s", dk[:1152]
    yield f"{name} ML-KEM m", m
    yield f"{name} ML-KEM r", hashlib.sha3_512(m + hashlib.sha3_256(ek).digest()).digest()[32:]
    yield f"{name} ML-KEM secret", key.decapsulate(ciphertext)


def of_hmac_key(name, key):
    for pad in (0, 0x36, 0x5C):
        yield f"{name} ^ {pad:#x}", bytes(byte ^ pad for byte in key)


def of_record(name, key, nonce, record):
    assert ChaCha20Poly1305(key).decrypt(nonce, record, None) == PLAINTEXT  # so the key is right
    yield f"{name} key", key
    stream = Cipher(algorithms.ChaCha20(key, bytes(4) + nonce), None).encryptor()
    yield f"{name} Poly1305 key and keystream", stream.update(bytes(64 + len(PLAINTEXT)))


def of_hpke(message):
    def extract(salt, label):
        return hmac.digest(salt, version + label, "sha256")

    def expand(label, length):
        info = length.to_bytes(2) + version + label + context
        return hmac.digest(secret, info + b"\1", "sha256")[:length]

    version = b"HPKE-v1HPKE\x64\x7a\0\1\0\3"
    ciphertext, sender = message[:1088], message[1088:1120]
    from_x25519 = X25519.exchange(X25519PublicKey.from_public_bytes(sender))
    points = sender + X25519.public_key().public_bytes_raw()
    combined = MLKEM.decapsulate(ciphertext) + from_x25519 + points + b"\\.//^\\"
    shared = hashlib.sha3_256(combined).digest()
    secret = extract(shared, b"secret")
    context = b"\0" + extract(b"", b"psk_id_hash") + extract(b"", b"info_hash")
    yield from of_kem("HPKE", MLKEM, ciphertext)
    yield "HPKE X25519 secret", from_x25519
    yield from of_hmac_key("HPKE shared secret", shared)
    yield from of_hmac_key("HPKE secret", secret)
    yield "HPKE nonce", expand(b"base_nonce", 12)
    yield from of_record("HPKE", expand(b"key", 32), expand(b"base_nonce", 12), message[1120:])


def of_handshake(peer, identity, x25519, mlkem, hello, reply, request, response):
    from_x25519 = x25519.exchange(X25519PublicKey.from_public_bytes(reply[:32]))
    secrets = mlkem.decapsulate(reply[32:1120]) + from_x25519
    transcript = peer.PROTOCOL + identity.public_key().public_bytes_raw() + hello + reply[:1120]
    client_key, server_key = peer.derive_keys(secrets, transcript)
    yield from of_identity(identity, transcript)
    yield from of_kem("handshake", mlkem, reply[32:1120])
    yield "handshake X25519 secret", from_x25519
    yield from of_hmac_key("handshake PRK", hmac.digest(b"", secrets, "sha256"))
    yield from of_record("client", client_key, (1).to_bytes(12), request)
    yield from of_record("server", server_key, (1).to_bytes(12), response)


@pytest.mark.parametrize("mpk", ["1", "0"], ids=["protection keys if any", "none"])
@pytest.mark.parametrize("name", SIGNERS)
def test_no_secret_is_in_ordinary_memory_afterwards(example, name, mpk, tmp_path, python):
    identity, secrets = IDENTITIES[name], {"plaintext": PLAINTEXT}
    (tmp_path / "plaintext").write_bytes(PLAINTEXT)
    for file, key in {"identity": identity, "mlkem": MLKEM, "x25519": X25519}.items():
        (tmp_path / f"{file}.pem").write_bytes(pem(key))
        secrets[file] = key.private_bytes_raw()
        secrets[f"{file} in base64"] = b"".join(pem(key).splitlines()[1:-1])[32:]

    path = os.pathsep.join([str(EXAMPLES), str(ROOT)])
    run = python(ROOT / "tests" / "docs" / "protocols_process.py", PYTHONPATH=path, CTPY_MPK=mpk)
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "saved.pem").read_bytes() == pem(identity)

    (message, *sent), generated = pickle.loads((tmp_path / "told").read_bytes())
    _, client_x25519, client_mlkem, _ = generated
    x25519 = X25519PrivateKey.from_private_bytes(client_x25519)
    mlkem = MLKEM768PrivateKey.from_seed_bytes(client_mlkem)
    secrets |= {f"ephemeral key {number}": key for number, key in enumerate(generated)}
    secrets.update(of_hpke(message))
    secrets.update(of_handshake(example("peer"), identity, x25519, mlkem, *sent))

    assert found_in(tmp_path / "memory", secrets) == set()
    assert found_in(tmp_path / "memory after a slip", secrets) == {"HPKE ML-KEM secret"}


P256_AND_AES = """\
from pathlib import Path

from ctpy import Protected
from ctpy.primitives import AESGCM, load_pem_private_key
from tests.support.memory import dump

key = load_pem_private_key(Protected.from_file("key.pem"))
key.private_bytes("DER", "TraditionalOpenSSL", None, protected=True).to_file("saved.der")
cipher = AESGCM(key.exchange(None, key.public_key(), protected=True))
sealed = cipher.encrypt(bytes(12), key, None)
assert key.private_bytes_raw(protected=True).equals(
    cipher.decrypt(bytes(12), sealed, None, protected=True)
)
Path("sealed").write_bytes(sealed)
Path("signature").write_bytes(key.sign(b"message"))
dump("memory")
unprotected = key.private_bytes_raw()
dump("memory after a slip")
"""


@long
@pytest.mark.parametrize("mpk", ["1", "0"], ids=["protection keys if any", "none"])
def test_p256_and_aes_gcm_leave_no_secret_either(mpk, tmp_path, python):
    scalar, order = random.Random(256).getrandbits(255), ec.SECP256R1().group_order
    key = ec.derive_private_key(scalar, ec.SECP256R1())
    (tmp_path / "key.pem").write_bytes(pem(key))
    run = python("-c", P256_AND_AES, PYTHONPATH=str(ROOT), CTPY_MPK=mpk)
    assert run.returncode == 0, run.stderr

    shared, sealed = key.exchange(ec.ECDH(), key.public_key()), (tmp_path / "sealed").read_bytes()
    assert AESGCM(shared).decrypt(bytes(12), sealed, None) == scalar.to_bytes(32)
    r, s = decode_dss_signature((tmp_path / "signature").read_bytes())
    digest = int.from_bytes(hashlib.sha256(b"message").digest())
    nonce = (digest + r * scalar) * pow(s, -1, order) % order
    secrets = {
        "scalar": scalar.to_bytes(32),
        "nonce": nonce.to_bytes(32),
        "shared secret": shared,
        "GHASH key": Cipher(algorithms.AES(shared), modes.ECB()).encryptor().update(bytes(16)),
    }
    secrets |= {f"{name}, reversed": secret[::-1] for name, secret in secrets.items()}
    assert found_in(tmp_path / "memory", secrets) == set()
    assert found_in(tmp_path / "memory after a slip", secrets) == {"scalar"}
