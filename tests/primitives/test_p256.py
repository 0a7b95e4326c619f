"""P-256's functions against NIST's vectors and `cryptography`, and on malformed input."""

import functools
import hashlib
import random

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from ctpy.primitives import p256
from ctpy.primitives.p256._curve import GX, GY, N, P
from ctpy.primitives.p256._functions import _nonces
from ctpy.primitives.p256._multiply import GENERATOR_WIDTH
from tests.primitives.p256_oracle import G, encoded, negated, plus, points_at, times
from tests.support import IS_LONG, TARGETS, long
from tests.support.run import run_on

CURVE = ec.SECP256R1()
ECDSA = ec.ECDSA(utils.Prehashed(hashes.SHA256()), deterministic_signing=True)
KEY = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721  # RFC 6979, A.2.5
SMALL_X = points_at(range(8))
SMALL_Y = 0x09E78D4EF60D05F750F6636209092BC43CBDD6B47E11A9DE20A9FEB2A50BB96C, 1


def scalars(near, drawn):
    """Those near either end, where a sum could meet its own term, and some at random."""
    source = random.Random(0)
    ends = [*range(1, near), *range(N - near, N), N // 2, N // 2 + 1, 2**255, 2**256 - N]
    return ends + [source.randrange(1, N) for _ in range(drawn)]


def their_point(scalar):
    numbers = ec.derive_private_key(scalar, CURVE).public_key().public_numbers()
    return numbers.x, numbers.y


def their_secret(scalar, point):
    peer = ec.EllipticCurvePublicNumbers(*point, CURVE).public_key()
    return ec.derive_private_key(scalar, CURVE).exchange(ec.ECDH(), peer)


def their_signature(scalar, digest):
    r, s = utils.decode_dss_signature(ec.derive_private_key(scalar, CURVE).sign(digest, ECDSA))
    return r.to_bytes(32) + s.to_bytes(32)


def they_accept(point, digest, signature):
    der = utils.encode_dss_signature(int.from_bytes(signature[:32]), int.from_bytes(signature[32:]))
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(CURVE, point).verify(der, digest, ECDSA)
    except (InvalidSignature, ValueError):
        return False
    return True


def test_vectors(vectors):
    for case in vectors("p256_ecdh"):
        point = b"\x04" + case["peer_x"] + case["peer_y"]
        assert p256.exchange(case["scalar"], point) == case["shared"]


def test_public_keys():
    ones = sum(1 << at for at in range(0, 252, GENERATOR_WIDTH))
    every_entry = [ones * bits | 1 | bits % 15 << 252 for bits in range(1 << GENERATOR_WIDTH)]
    for scalar in scalars(300, 20_000 if IS_LONG else 200) + every_entry:
        assert p256.public_key(scalar.to_bytes(32)) == encoded(their_point(scalar))


def test_exchanges():
    point = their_point(KEY)
    for scalar in scalars(100, 20_000 if IS_LONG else 200):
        assert p256.exchange(scalar.to_bytes(32), encoded(point)) == their_secret(scalar, point)
        point = their_point(scalar)


def test_exchanges_with_extreme_coordinates():
    xs = [*range(8), *range(P - 8, P), *(2**bits - 1 for bits in range(32, 256, 32))]
    xs += [x * pow(2, -256, P) % P for x in xs]  # which are extreme in Montgomery's form
    for point in [*points_at(xs), SMALL_Y, negated(SMALL_Y)]:
        for scalar in 1, 2, 3, KEY, N - 1:
            assert p256.exchange(scalar.to_bytes(32), encoded(point)) == their_secret(scalar, point)


def test_a_shared_secret_may_be_zero():
    point = times(pow(KEY, -1, N), SMALL_X[0])
    assert p256.exchange(KEY.to_bytes(32), encoded(point)) == bytes(32)


def test_signatures():
    source = random.Random(1)
    extremes = [each.to_bytes(32) for each in (0, 1, N - 1, N, N + 1, 2**256 - 1)]
    jobs = [(scalar, digest) for scalar in (1, KEY, N - 1) for digest in extremes]
    jobs += [(scalar, source.randbytes(32)) for scalar in scalars(10, 20_000 if IS_LONG else 200)]
    for scalar, digest in jobs:
        signature = p256.sign(scalar.to_bytes(32), digest)
        assert signature == their_signature(scalar, digest)
        assert p256.verify(encoded(their_point(scalar)), digest, signature) is True


RETRIED = hashlib.sha256(b"wv[vnX").digest()  # one message in 2**32; this one is from Go's tests


def test_a_nonce_that_is_too_large_is_drawn_again():
    assert next(_nonces(KEY, int.from_bytes(RETRIED))) >= N
    assert p256.sign(KEY.to_bytes(32), RETRIED) == their_signature(KEY, RETRIED)


@pytest.mark.parametrize("scalar", [0, N, N + 1, 2**256 - 1])
def test_a_scalar_out_of_range_is_refused(scalar):
    for function, *rest in [p256.public_key], [p256.exchange, encoded(G)], [p256.sign, bytes(32)]:
        with pytest.raises(ValueError, match="less than the order"):
            function(scalar.to_bytes(32), *rest)


def malformed_points():
    off_curve = [(0, 0), (0, 1), (P, P), (GX, 0), (GX, GY + 1), (GY, GX), (2**256 - 1, GY)]
    unreduced = [(x + P, y) for x, y in SMALL_X] + [(SMALL_Y[0], SMALL_Y[1] + P)]
    other_forms = [bytes([form]) + encoded(G)[1:] for form in (0, 2, 3, 5, 6, 7, 0x84)]
    return [*map(encoded, off_curve + unreduced), *other_forms, bytes(65)]


def test_a_malformed_point_is_refused():
    for point in malformed_points():
        with pytest.raises(ValueError, match="not an uncompressed point"):
            p256.exchange(KEY.to_bytes(32), point)
    for point in b"", b"\x00", b"\x03" + GX.to_bytes(32), encoded(G)[1:], encoded(G) + b"\x00":
        with pytest.raises(ValueError, match="point"):
            p256.exchange(KEY.to_bytes(32), point)


def crafted(key, u, v, r):
    """Arguments for which `verify` compares r with the x of u·G + v·key."""
    s = r * pow(v, -1, N) % N
    return key, (u * s % N).to_bytes(32), r.to_bytes(32) + s.to_bytes(32)


@functools.cache
def verdicts():
    """Arguments for `verify`, each with its answer."""
    key, cases = encoded(their_point(KEY)), []
    pairs = [(0, 1), (0, KEY), (KEY, 1), (-2 * KEY % N, N - 2), (1, N - 1), (N - 1, N - 34)]
    for u, v in pairs:  # u·G is at infinity in the first two, and is v·key in the next two
        r = their_point((u + v * KEY) % N)[0] % N
        cases += [(crafted(key, u, v, r), True), (crafted(key, u, v, r + 1), False)]
    for r in 1, their_point(2 * KEY % N)[0]:  # the sum is at infinity
        cases.append((crafted(key, N - KEY, 1, r), False))

    beyond, small = points_at(range(N + 1, N + 9))[0], SMALL_X[1]
    for total, r, good in [
        (beyond, beyond[0] - N, True),
        (beyond, beyond[0], False),
        (small, small[0], True),
        (small, small[0] + N, False),
        (small, small[0] + P - N, False),  # r + N is x, but only modulo P
    ]:
        cases.append((crafted(encoded(plus(total, negated(G))), 1, 1, r), good))

    # With u = 0 and v = 1, the sum is the key itself. So only the check of the key refuses these.
    for point in malformed_points():
        cases.append((crafted(point, 0, 1, int.from_bytes(point[1:33]) % P % N), False))

    point, digest, signature = crafted(encoded(small), 0, 1, small[0])
    r = s = small[0]
    numbers = [(r, s), (r, N - s), (r, s + N), (r + N, s), (r, 0), (0, s), (0, 0), (r, N), (N, s)]
    for at, (r, s) in enumerate(numbers):
        cases.append(((point, digest, r.to_bytes(32) + s.to_bytes(32)), at < 2))
    return [*cases, ((point, N.to_bytes(32), signature), True)]


@pytest.mark.parametrize("target", TARGETS if IS_LONG else ["avx512", "avx2"])
def test_verification_at_the_exceptional_cases(target):
    calls, expected = zip(*verdicts())
    assert tuple(each.result for each in run_on(target, p256.verify, calls)) == expected


def test_cryptography_gives_those_verdicts():
    for arguments, expected in verdicts():
        assert they_accept(*arguments) == expected


def test_any_change_spoils_a_signature():
    good = [encoded(their_point(KEY)), RETRIED, their_signature(KEY, RETRIED)]
    assert p256.verify(*good) is True
    for at, part in enumerate(good):
        number, size = int.from_bytes(part), len(part)
        changes = [(number ^ 1 << bit).to_bytes(size) for bit in range(8 * size)]
        for changed in [*changes, b"", part[:-1], part + b"\x00", b"\x00" + part]:
            assert p256.verify(*good[:at], changed, *good[at + 1 :]) is False


@long
def test_on_every_target(any_target):
    def results(function, *rest):
        calls = [(scalar.to_bytes(32), *rest) for scalar in numbers]
        return [each.result for each in run_on(any_target, function, calls)]

    numbers = [KEY, *scalars(100, 50)]
    assert results(p256.public_key) == [encoded(their_point(each)) for each in numbers]
    assert results(p256.sign, RETRIED) == [their_signature(each, RETRIED) for each in numbers]
    expected = [their_secret(each, SMALL_Y) for each in numbers]
    assert results(p256.exchange, encoded(SMALL_Y)) == expected
