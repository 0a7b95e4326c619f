"""Key files, against `cryptography` and the openssl command."""

import base64
import functools
import random
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, mldsa, mlkem, rsa, x25519
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from ctpy import Protected, primitives
from ctpy.cli.discovery import functions_of
from ctpy.primitives import (
    load_der_private_key,
    load_der_public_key,
    load_pem_private_key,
    load_pem_public_key,
)
from ctpy.primitives._key_files import der, pem
from tests.primitives import mlkem_oracle
from tests.support import NATIVE_TARGETS, long, require

SEED = random.Random(1).randbytes(64)
RAW = SEED[:32]
KEYS = {
    "X25519": x25519.X25519PrivateKey.from_private_bytes(RAW),
    "Ed25519": ed25519.Ed25519PrivateKey.from_private_bytes(RAW),
    "P256": ec.derive_private_key(int.from_bytes(RAW), ec.SECP256R1()),
    "MLKEM768": mlkem.MLKEM768PrivateKey.from_seed_bytes(SEED),
    "MLKEM1024": mlkem.MLKEM1024PrivateKey.from_seed_bytes(SEED),
    "MLDSA44": mldsa.MLDSA44PrivateKey.from_seed_bytes(RAW),
    "MLDSA65": mldsa.MLDSA65PrivateKey.from_seed_bytes(RAW),
    "MLDSA87": mldsa.MLDSA87PrivateKey.from_seed_bytes(RAW),
}
# To load one of these private keys is to compile its key generation.
SLOW = ("MLKEM1024", "MLDSA44", "MLDSA87")
SPKI, PKCS8 = PublicFormat.SubjectPublicKeyInfo, PrivateFormat.PKCS8
SEC1 = PrivateFormat.TraditionalOpenSSL


def private(key, encoding=Encoding.PEM, format=PKCS8, encryption=None):
    return key.private_bytes(encoding, format, encryption or NoEncryption())


def public(key, encoding=Encoding.PEM):
    return key.public_key().public_bytes(encoding, SPKI)


def tlv(tag, *parts):
    """An element, written without ctpy's encoder."""
    body = b"".join(parts)
    size = len(body).to_bytes(1 + (len(body) > 255))
    return bytes([tag, *([0x80 + len(size)] if len(body) > 127 else []), *size]) + body


def pkcs8(algorithm, key, *more, version=0):
    identifier = tlv(0x30, tlv(6, bytes.fromhex(algorithm)))
    return tlv(0x30, tlv(2, bytes([version])), identifier, tlv(4, key), *more)


ED25519, MLKEM768 = "2b6570", "608648016503040402"
PEM, DER = private(KEYS["X25519"]), private(KEYS["X25519"], Encoding.DER)
HEADER, BODY, FOOTER = PEM.splitlines()
OTHER_PEM = private(x25519.X25519PrivateKey.from_private_bytes(bytes(32)))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[long] * (name in SLOW)) for name in KEYS]
)
def test_a_private_key_is_read_and_written_as_cryptography_does(name):
    theirs = KEYS[name]
    loaders = [(Encoding.PEM, load_pem_private_key), (Encoding.DER, load_der_private_key)]
    for encoding, load in loaders:
        for format in [PKCS8, SEC1] if name == "P256" else [PKCS8]:
            file = private(theirs, encoding, format)
            for data in (file, bytearray(file), memoryview(file), Protected.from_bytes(file)):
                key = load(data, None)
                assert type(key) is getattr(primitives, f"{name}PrivateKey")
                assert SEED.startswith(key.private_bytes_raw())
            assert private(key, encoding, format) == file == data.reveal()
            assert key.private_bytes(encoding, format, None, protected=True).equals(file)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[long] * (name == "MLKEM1024")) for name in KEYS]
)
def test_a_public_key_is_read_and_written_as_cryptography_does(name):
    theirs = KEYS[name].public_key()
    for encoding, load in (Encoding.PEM, load_pem_public_key), (Encoding.DER, load_der_public_key):
        file = theirs.public_bytes(encoding, SPKI)
        key = load(file)
        assert type(key) is getattr(primitives, f"{name}PublicKey")
        assert key.public_bytes(encoding, SPKI) == file
        assert key == theirs == load(Protected.from_bytes(file))
    others = [each.public_key() for each in KEYS.values() if each is not KEYS[name]]
    assert key not in [*others, ec.derive_private_key(1, ec.SECP384R1()).public_key(), file]


@pytest.mark.parametrize(
    "command",
    [
        "genpkey -algorithm X25519 -text",
        "genpkey -algorithm Ed25519",
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256",
        "ecparam -name prime256v1 -genkey",
        "ecparam -name prime256v1 -genkey -conv_form compressed",
    ],
)
def test_what_the_openssl_command_writes(command):
    require("openssl")

    def openssl(arguments, given=None):
        line = ["openssl", *arguments.split()]
        return subprocess.run(line, input=given, capture_output=True, check=True).stdout

    file = openssl(command)
    theirs = serialization.load_pem_private_key(file, None)
    loaded = [load_pem_private_key(file), load_der_private_key(openssl("pkey -outform DER", file))]
    if isinstance(theirs, ec.EllipticCurvePrivateKey):
        loaded.append(load_pem_private_key(openssl("ec -no_public", file)))
    assert {private(key) for key in loaded} == {private(theirs)}
    assert load_pem_public_key(openssl("pkey -pubout", file)) == theirs.public_key()


def test_the_optional_parts_of_a_private_key_are_checked():
    point = KEYS["Ed25519"].public_key().public_bytes_raw()
    attributes = tlv(0xA0, tlv(0x30, b"anything"))
    file = pkcs8(ED25519, tlv(4, RAW), attributes, tlv(0x81, b"\0", point), version=1)
    assert load_der_private_key(file).private_bytes_raw() == RAW
    _, dk = mlkem_oracle.keygen(768, SEED[:32], SEED[32:])
    both = pkcs8(MLKEM768, tlv(0x30, tlv(4, SEED), tlv(4, dk)))
    assert load_der_private_key(both).private_bytes_raw() == SEED
    for each in (file, both, private(KEYS["P256"], Encoding.DER)):
        with pytest.raises(ValueError, match="is not the one that its"):
            load_der_private_key(each[:-1] + bytes([each[-1] ^ 1]))


LAYOUTS = {
    "CRLF": PEM.replace(b"\n", b"\r\n"),
    "CR": PEM.replace(b"\n", b"\r"),
    "BOM": b"\xef\xbb\xbf" + PEM + OTHER_PEM,
    "blank lines": b"\n\n" + PEM.replace(b"\n", b"\n \t\n"),
    "indented": b"key: |\n  " + PEM.replace(b"\n", b"\n  ") + b"\n" + OTHER_PEM,
    "text": "Bag Attributes\n    friendlyName: clé -- 1\n".encode() + PEM + b"the end",
    "mentioned": b"# It starts with " + HEADER + b"\n" + PEM,
    "mentioned first": HEADER + b" and " + FOOTER + b" enclose it\n" + PEM,
    "spaces after": PEM.replace(b"\n", b" \t\n") + OTHER_PEM,
    "one line": b'KEY="' + PEM.replace(b"\n", b"") + b'"',
    "short lines": b"\n".join([HEADER, *(BODY[at : at + 3] for at in range(0, 64, 3)), FOOTER]),
    "quoted": b'KEY="' + PEM.strip() + b'"\n' + OTHER_PEM,
    "joined": public(KEYS["Ed25519"]).strip() + PEM + OTHER_PEM,
    "commented out": b"# " + OTHER_PEM.strip().replace(b"\n", b"\n# ") + b"\n" + PEM,
    "headers": b"\r\n".join([HEADER, b"Comment: my key", b"Made: 10:30", b"", BODY, FOOTER]),
    "header with no gap": b"\n".join([HEADER, b"Comment: my key", BODY, FOOTER]),
    "other blocks": public(KEYS["Ed25519"]) + PEM + OTHER_PEM,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_makes_no_difference(layout, tmp_path):
    (tmp_path / "key.pem").write_bytes(LAYOUTS[layout])
    key = load_pem_private_key(Protected.from_file(tmp_path / "key.pem"))
    assert key.private_bytes_raw() == RAW


@functools.cache
def refusals():
    password, as_der = BestAvailableEncryption(b"password"), Encoding.DER
    p256, p384 = KEYS["P256"], ec.derive_private_key(1, ec.SECP384R1())
    rsa_key = rsa.generate_private_key(65537, 1024)
    p256_der = private(p256, as_der, SEC1)
    certificate = tlv(0x30, tlv(0x30), tlv(0x30), tlv(3, b"\0"))
    return {
        load_pem_private_key: [
            (b"", "empty"),
            (DER, "not PEM"),
            (PEM.decode().encode("utf-16"), "UTF-16"),
            (PEM[:-10], "cut short"),
            (PEM.replace(BODY, b""), "empty"),
            (PEM.replace(BODY, BODY[:-1]), "too few"),
            (PEM.replace(BODY, BODY[:-4]), "cut short"),
            (PEM.replace(BODY, BODY + b"===="), "too many"),
            (PEM.replace(BODY, b"AA==" + BODY), "after its padding"),
            (PEM.replace(BODY, BODY[:30] + b"*" + BODY[31:]), "not base64"),
            (PEM.replace(BODY, BODY + b"\nComment: late"), "not base64"),
            (PEM.replace(b"\n", b"\\n"), "where its line breaks should be"),
            (PEM.replace(b"PRIVATE KEY", b"CERTIFICATE"), "certificate"),
            (PEM.replace(b"PRIVATE KEY", b"DH PARAMETERS"), "holds no key"),
            (public(p256), "a public key"),
            (private(p256, encryption=password), "is encrypted"),
            (private(p256, format=SEC1, encryption=password), "is encrypted"),
            (private(KEYS["Ed25519"], format=PrivateFormat.OpenSSH), "OpenSSH"),
            (private(rsa_key), "for RSA"),
            (private(rsa_key, format=SEC1), "an RSA key"),
            (private(p384), "P-384"),
            (private(p384, format=SEC1), "P-384"),
            (private(ed448.Ed448PrivateKey.from_private_bytes(SEED[:57])), "Ed448"),
        ],
        load_der_private_key: [
            (RAW, "outer SEQUENCE is missing"),
            (PEM, "PEM, not DER"),
            (DER + b"\0", "unexpected data"),
            (b"\x30\x81" + DER[1:], "length is wrong"),
            (public(p256, as_der), "a public key"),
            (certificate, "certificate"),
            (private(p256, as_der, encryption=password), "is encrypted"),
            (private(rsa_key, as_der, SEC1), "RSA"),
            (p256_der.replace(RAW, b"\xff" * 32), "scalar|private key must"),
            (tlv(0x30, tlv(2, b"\1"), tlv(4, RAW)), "curve is missing"),
            (tlv(0x30, tlv(2, b"\1"), tlv(4, RAW), tlv(0xA0, tlv(0x30))), "spells out"),
            (pkcs8(ED25519, tlv(4, RAW), version=2), "version"),
            (pkcs8(ED25519, tlv(4, RAW[:31])), "32 bytes, not 31"),
            (pkcs8(ED25519, tlv(4, RAW) + b"\0"), "unexpected data"),
            (pkcs8("2a0304", tlv(4, RAW)), r"1\.2\.3\.4"),
            (pkcs8("2b806570", tlv(4, RAW)), "not an object identifier"),
            (pkcs8(MLKEM768, tlv(4, bytes(2400))), "no seed"),
        ],
        load_pem_public_key: [
            (PEM, "a private key"),
            (PEM.replace(b"PRIVATE", b"PUBLIC"), "a private key"),
            (public(p384), "P-384"),
        ],
        load_der_public_key: [
            (DER, "a private key"),
            (certificate, "certificate"),
            (public(rsa_key, as_der), "RSA"),
            (public(p256, as_der)[:-1] + b"\0", "curve"),
            (public(KEYS["MLKEM768"], as_der)[:-64] + b"\xff" * 64, "reduced|modulus"),
        ],
    }


@pytest.mark.parametrize(
    "load", [load_pem_private_key, load_der_private_key, load_pem_public_key, load_der_public_key]
)
def test_a_refusal_names_its_cause_and_no_secret(load):
    for data, cause in refusals()[load]:
        with pytest.raises(ValueError, match=cause) as caught:
            load(Protected.from_bytes(data))
        for secret in (RAW.hex(), BODY.decode()[24:], repr(RAW)):
            pieces = (secret[at : at + 6] for at in range(len(secret) - 6))
            assert not any(piece in str(caught.value) for piece in pieces)


@pytest.mark.parametrize("name", ["X25519", "P256"])
def test_no_damage_puts_the_key_in_ordinary_memory_or_is_overlooked(name, monkeypatch):
    file, revealed, reveal = private(KEYS[name], Encoding.DER), [], Protected.reveal
    monkeypatch.setattr(Protected, "reveal", lambda p: revealed.append(reveal(p)) or revealed[-1])
    damaged = [file[:length] for length in range(len(file))]
    for at in range(file.index(RAW)):
        for byte in {0, 0x81, *((file[at] + step) % 256 for step in (-1, 1, 8, 32))} - {file[at]}:
            damaged.append(file[:at] + bytes([byte]) + file[at + 1 :])
    for data in damaged:
        for load in (load_der_private_key, load_der_public_key):
            try:
                key = load(data)
            except ValueError:
                continue
            assert key.private_bytes_raw(protected=True).equals(RAW)
            assert data == file.replace(b"\2\1\0", b"\2\1\1", 1)  # the other version
    assert revealed
    assert not any(RAW[at : at + 3] in each for each in set(revealed) for at in range(30))


def test_wrong_arguments():
    key = load_pem_private_key(PEM)
    for mistake, error, message in [
        (lambda: load_pem_private_key(PEM.decode()), TypeError, "`data` must be bytes-like"),
        (lambda: load_pem_private_key(PEM, b"password"), TypeError, "not encrypted"),
        (lambda: private(key, format=SEC1), ValueError, "PKCS8"),
        (lambda: private(key, Encoding.Raw), ValueError, "PEM or DER"),
        (lambda: private(key, None), TypeError, "`encoding`"),
        (lambda: private(key, encryption=BestAvailableEncryption(b"x")), ValueError, "encrypted"),
        (lambda: key.private_bytes("PEM", "PKCS8", b"password"), ValueError, "encrypted"),
    ]:
        with pytest.raises(error, match=message):
            mistake()
    key.wipe()
    with pytest.raises(ValueError, match="wiped"):
        private(key)


def test_the_compiled_functions_on_each_target(any_target):
    functions = (pem._find, pem._decode, pem._encode, der._span)
    find, decode, encode, span = variants = [f.with_options(target=any_target) for f in functions]
    assert all(f.report().constant_time and f.report().speculative for f in variants)
    if any_target not in NATIVE_TARGETS:
        return
    source = random.Random(2)
    for length in [*range(8), 127, 128, 255, 256, 1000]:
        data = source.randbytes(length)
        assert encode(data).reveal() == base64.b64encode(data)
        assert decode(base64.encodebytes(data)).reveal() == data
        assert find(data, data[-2:] or b"-", 1) == data.find(data[-2:] or b"-", 1)
        whole = tlv(4, data)
        assert span(whole + b"more") == (len(whole) - length, len(whole))
        assert span(whole[:-1]) == (0, 0)
    for byte in range(256):
        text = bytes([byte]) * 4
        if text.isalnum() or byte in b"+/" or text.isspace():
            assert decode(text).reveal() == base64.b64decode(text)
        else:
            with pytest.raises(ValueError, match="base64"):
                decode(text)


def test_ctpy_build_finds_all_that_a_loaded_key_can_call(module_from, tmp_path):
    def found(names):
        module = module_from(f"from ctpy.primitives import {names}")
        module.__file__ = tmp_path / "sample.py"
        return set(functions_of([module]))

    for kind in ("Private", "Public"):
        needed = found(", ".join(f"{name}{kind}Key" for name in KEYS))
        needed |= {pem._find, pem._decode, der._span}
        assert found(f"load_pem_{kind.lower()}_key") >= needed
    assert pem._encode in found("X25519PrivateKey")


def test_loading_a_key_imports_no_other_algorithm(python):
    load = f"ctpy.primitives.load_der_public_key({public(KEYS['X25519'], Encoding.DER)})"
    run = python("-c", f"import sys, ctpy.primitives; {load}; print(*sys.modules)")
    algorithms = {f"ctpy.primitives.{name}" for name in ("x25519", "p256", "mlkem", "mldsa")}
    assert algorithms & set(run.stdout.split()) == {"ctpy.primitives.x25519"}, run.stderr
