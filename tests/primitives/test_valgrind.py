"""valgrind finds no branch or address that a secret decides in any primitive."""

import base64
import functools
import random

import pytest

from ctpy.cli.discovery import label
from ctpy.language.types import IntType
from ctpy.primitives import aes_gcm, chacha20poly1305, secretbox, xchacha20poly1305
from ctpy.primitives.secretstream import _chunks
from tests.primitives import mldsa_oracle, mlkem_oracle, p256_oracle
from tests.support import IS_LONG, valgrind
from tests.support.identities import primitives

FUNCTIONS = {label(function): function for function in primitives()}
# These differ from a function that is always checked only in their constants or their wrapping.
VARIANTS = ("hkdf.sha256_", "hkdf.sha384", "hkdf.sha512", "hmac.sha256", "hmac.sha384")
VARIANTS += ("mldsa.MLDSA44", "mldsa.MLDSA65._", "mldsa.MLDSA87", "mldsa.hash_of_both")
VARIANTS += ("secretstream.rekey", "secretstream.start", "xchacha20poly1305.")
VARIANTS += ("ed25519.keypair", "ed25519._keypair_into")
VARIANTS += ("p256.exchange_protected", "p256.public_key", "x25519._exchange_protected")
VARIANTS += ("mlkem.MLKEM512", "mlkem.MLKEM1024", "mlkem.MLKEM768._decaps", "mlkem.MLKEM768._e")
VARIANTS += ("aes_gcm._d", "aes_gcm._e", "chacha20poly1305._", "sha2.SHA512", "sha3.SHA3_512")
if not IS_LONG:
    FUNCTIONS = {name: each for name, each in FUNCTIONS.items() if not name.startswith(VARIANTS)}
LENGTHS = (0, 1, 63, 200, 1500, 5000)
SEALS = {
    "aes_gcm": aes_gcm.encrypt,
    "chacha20poly1305": chacha20poly1305.encrypt,
    "secretbox": lambda key, nonce, data, aad: secretbox.encrypt(key, nonce, data),
    "xchacha20poly1305": xchacha20poly1305.encrypt,
}


@functools.cache
def kem_keys(level):
    return mlkem_oracle.keygen(level, bytes(32), bytes(32))


def valid_call(name, function, length):
    """Arguments, by their names, with which the function runs to its end."""
    source, module, given = random.Random(length), name.partition(".")[0], {}
    for parameter, said in function._signature.parameters.items():
        if isinstance(said.type, IntType):
            given[parameter] = length
        else:
            given[parameter] = source.randbytes(said.type.length or length)
    if module == "mlkem":
        level = int(name.split(".")[1].removeprefix("MLKEM"))
        given |= {k: key for k, key in zip(("ek", "dk"), kem_keys(level)) if k in given}
    if name == "_key_files._decode":
        given["body"] = base64.encodebytes(given["body"])
    if name == "_key_files._find":
        given |= {"text": given["text"] + b"-----", "marker": b"-----", "start": 0}
    if name == "ed25519.verify":
        given |= {"public": source.randbytes(32), "signature": source.randbytes(64)}
    if module == "p256" and "point" in given:
        given["point"] = p256_oracle.encoded(p256_oracle.G)
    if name == "p256.verify":
        given |= {"digest": source.randbytes(32), "signature": source.randbytes(64)}
    if name.startswith("mldsa.MLDSA"):
        p = mldsa_oracle.SETS[int(name.split(".")[1].removeprefix("MLDSA"))]
        pk, sk = mldsa_oracle.keygen(p, bytes(32))
        parts = {"pk": pk, "sk": sk, "signature": mldsa_oracle.sign(p, sk, b"", bytes(32))}
        given |= {k: part for k, part in parts.items() if k in given}
    if name == "secretstream.push":
        given["tag"] = length % 4
    if name == "secretstream.pull":
        state = bytearray(given["state"])
        given["chunk"] = _chunks.push(state, given["out"], given["aad"], length % 4)
    if module == "aes_gcm":
        given["key"] = source.randbytes(source.choice([16, 24, 32]))
        given |= {"nonce": source.randbytes(source.choice([12, 20]))} if "nonce" in given else {}
    if module in SEALS and "decrypt" in name:
        sealed = SEALS[module](given["key"], given["nonce"], bytes(length), given.get("aad"))
        parts = {"data": sealed, "box": sealed, "buf": sealed[:-16], "tag": sealed[-16:]}
        given |= {k: part for k, part in parts.items() if k in given}
    elif name.endswith(("_encrypt_into", "_encrypt_in_place")):
        given["buf"] = bytes(length + 16)
    if module == "aes_gcm" and name.startswith("aes_gcm._"):
        expanded = bytearray(aes_gcm._TABLES + len(given["key"]))
        aes_gcm._expand_into(given["key"], expanded)
        given["expanded" if "expanded" in given else "key"] = expanded
    return list(given.values())


@pytest.mark.parametrize("group", sorted({name.rpartition(".")[0] for name in FUNCTIONS}))
def test_no_secret_steers(group):
    jobs = {}
    for name, function in FUNCTIONS.items():
        if name.rpartition(".")[0] == group:
            lengths = (
                LENGTHS[:2] if group.startswith(("ed25519", "ml", "p256", "x25519")) else LENGTHS
            )
            calls = [valid_call(name, function, length) for length in lengths]
            jobs[name] = valgrind.job(function, calls, may_raise=False)
    assert dict(zip(jobs, valgrind.errors(list(jobs.values())))) == dict.fromkeys(jobs, "")
