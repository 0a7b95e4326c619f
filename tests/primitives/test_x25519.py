"""X25519 against RFC 7748 and `cryptography`."""

import copy
import pickle
import random

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import x25519 as theirs

import ctpy as ct
from ctpy.abi.targets import Target
from ctpy.primitives import X25519PrivateKey, X25519PublicKey, x25519
from ctpy.runtime.cpu import host_target
from tests.support import IS_LONG, TARGETS, long
from tests.support.run import run_on

# "host" shares its build with the other tests. The last has eight lanes, and no IFMA.
EVERY_TARGET = ["host" if name == host_target().name else name for name in TARGETS]
EVERY_TARGET += [Target("avx512")] if IS_LONG else []
P = 2**255 - 19
ORDER_EIGHT = (
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
)
LOW_ORDER = (0, 1, P - 1, P, P + 1, *ORDER_EIGHT)


def encoded(n):
    return n.to_bytes(32, "little")


def expected(scalar, point):
    key = theirs.X25519PrivateKey.from_private_bytes(scalar)
    return key.exchange(theirs.X25519PublicKey.from_public_bytes(point))


def test_vectors(vectors):
    for case in vectors("x25519"):
        assert x25519.exchange(case["scalar"], case["point"]) == case["shared"]


def test_a_thousand_iterations():
    k = u = encoded(9)
    for _ in range(1000):
        k, u = x25519.exchange(k, u), k
    assert k.hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"


@pytest.mark.parametrize("target", EVERY_TARGET, ids=str)
def test_edge_points(target):
    """Unreduced ones, those with the top bit set, and runs of ones and zeros at limb boundaries."""
    source = random.Random(0)
    points = [*range(2, 10), *range(P - 4, P - 1), *range(P + 2, 2**255), 2**256 - 1]
    edges = [n for size in (25.5, 51, 64) for i in range(1, 10) if (n := int(size * i + 0.5)) < 255]
    points += [x for n in edges for x in (2**n - 1, 2**n, 2**256 - 2**n)]
    points += [source.getrandbits(256) for _ in range(20)]
    scalars = [bytes(32), b"\xff" * 32, b"\xaa" * 32]
    calls = [(source.choice([*scalars, source.randbytes(32)]), encoded(u)) for u in points]
    low = [(scalars[u % 3], encoded(u | top)) for u in LOW_ORDER for top in (0, 2**255)]
    outcomes = run_on(target, x25519.exchange, calls + low)
    want = [expected(*call) for call in calls] + [ValueError] * len(low)
    assert [each.error or each.result for each in outcomes] == want


@pytest.mark.parametrize("target", EVERY_TARGET, ids=str)
def test_public_keys(target):
    source = random.Random(1)
    scalars = [bytes(32), b"\xff" * 32, b"\x88" * 32, b"\x77" * 32]
    scalars += [source.randbytes(32) for _ in range(30)]
    outcomes = run_on(target, x25519.public_key, [(each,) for each in scalars])
    assert [each.result for each in outcomes] == [expected(each, encoded(9)) for each in scalars]


@long
def test_python_gives_the_same_answer():
    scalar, point = bytes(range(32)), b"\xff" * 32
    assert x25519.exchange.py_func(scalar, point) == expected(scalar, point)
    assert x25519.public_key.py_func(scalar) == expected(scalar, encoded(9))


def test_the_classes_work_with_cryptography():
    key, peer = X25519PrivateKey.generate(), theirs.X25519PrivateKey.generate()
    public = X25519PublicKey.from_public_bytes(peer.public_key().public_bytes_raw())
    shared = expected(peer.private_bytes_raw(), key.public_key().public_bytes_raw())
    raw = key.private_bytes(
        serialization.Encoding.Raw, serialization.PrivateFormat.Raw, serialization.NoEncryption()
    )
    with ct.Protected.from_bytes(raw) as protected:
        from_protected = X25519PrivateKey.from_private_bytes(protected)
    for each in (key, from_protected, copy.copy(key), X25519PrivateKey.from_private_bytes(raw)):
        assert each.exchange(public) == shared
        assert each.public_key() == key.public_key() != public
    assert raw.hex() not in repr(key)


def test_the_classes_refuse_bad_input():
    key, raw = X25519PrivateKey.generate(), serialization.Encoding.Raw
    with pytest.raises(ValueError, match="low order"):
        key.exchange(X25519PublicKey.from_public_bytes(bytes(32)))
    for make in (X25519PrivateKey.from_private_bytes, X25519PublicKey.from_public_bytes):
        with pytest.raises(ValueError, match="32"):
            make(bytes(31))
        with pytest.raises(TypeError):
            make(32)
    with pytest.raises(ValueError, match="Raw"):
        key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.Raw)
    with pytest.raises(ValueError, match="encrypted"):
        encryption = serialization.BestAvailableEncryption(b"password")
        key.private_bytes(raw, serialization.PrivateFormat.Raw, encryption)
    for mistake in (X25519PrivateKey, lambda: key.exchange(bytes(32)), lambda: pickle.dumps(key)):
        with pytest.raises(TypeError):
            mistake()


@ct.jit
def invert(z: ct.Range[P]) -> ct.Range[P]:
    return pow(z, P - 2, P)


def test_inversion():
    source = random.Random(2)
    values = [x % P for n in range(256) for x in (2**n - 1, 2**n, -(2**n), P >> n)]
    for z in values + [source.randrange(P) for _ in range(3000)]:
        assert invert(z) == (pow(z, -1, P) if z else 0)
