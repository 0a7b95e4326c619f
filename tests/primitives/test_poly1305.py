import pytest
from cryptography.hazmat.primitives.poly1305 import Poly1305

from ctpy.abi.targets import Target
from ctpy.primitives import poly1305
from tests.primitives.stream_support import assert_results, lengths, randbytes

P = 2**130 - 5
ONES = b"\xff" * 16


def case(key, message):
    return (key, message), Poly1305.generate_tag(key, message)


def limb_limits():
    """The largest blocks under the largest r, and under those whose powers stay extreme."""
    rs = [ONES, *(r.to_bytes(16, "little") for r in (0, 1, 2, 2**26 - 1, 2**44 - 1, 2**123))]
    sizes = (15, 16, 64, 447, 448, 512, 640, 1024, 1039, 4096)
    return [case(r + ONES, fill * n) for r in rs for fill in (b"\xff", b"\0") for n in sizes]


def around_the_modulus():
    """With r = 1 the tag is a sum, which the last blocks steer to either side of P."""
    for blocks in (3, 4, 28, 40, 63, 64, 72):
        for goal in range(-3, 9):
            for seed in range(100):
                text = randbytes(16 * (blocks - 1), seed)
                total = sum(
                    int.from_bytes(text[i : i + 16], "little") for i in range(0, len(text), 16)
                )
                if (last := (goal - total - (blocks << 128)) % P) < 2**128:
                    message = text + last.to_bytes(16, "little")
                    yield (b"\1" + bytes(31), message), (goal % P % 2**128).to_bytes(16, "little")
                    break


def test_vectors(vectors):
    for v in vectors("poly1305"):
        assert poly1305.tag(v["key"], v["message"]) == v["tag"]


@pytest.mark.parametrize("target", ["baseline", "avx2", "avx512", Target("avx512")], ids=str)
def test_against_openssl_and_at_the_limits(target):
    steered = list(around_the_modulus())
    assert len(steered) > 60
    cases = [case(randbytes(32, n), randbytes(n)) for n in lengths(target)]
    assert_results(target, poly1305.tag, cases + limb_limits() + steered)


@pytest.mark.parametrize("length", [0, 17, 700])
def test_python_agrees(length):
    arguments, expected = case(randbytes(32), randbytes(length))
    assert poly1305.tag.py_func(*arguments) == expected
