"""ML-DSA's functions against NIST's vectors and a plain transcription of the standard."""

import functools
import itertools
import random

import numpy as np
import pytest

from ctpy.primitives import mldsa
from tests.primitives import mldsa_oracle as oracle
from tests.primitives.mldsa_oracle import SETS, Q
from tests.support import IS_LONG, long
from tests.support.run import run_on

TARGETS, ZEROS = ("baseline", "avx2", "avx512"), bytes(32)


# A build takes seconds, so an ordinary run takes only these sizes and targets.
BUILDS = {
    "keygen": [(44, "baseline"), (87, "avx512")],
    "sign": [(44, "avx2"), (65, "avx512")],
    "verify": [(65, "avx2"), (87, "avx512")],
}
if IS_LONG:
    BUILDS = dict.fromkeys(BUILDS, list(itertools.product(SETS, TARGETS)))

KEYGEN, SIGN, VERIFY = (pytest.mark.parametrize(("size", "target"), b) for b in BUILDS.values())


def check(size, name, target, cases):
    """`cases` are pairs of arguments and a result or an exception class."""
    assert cases
    function = getattr(getattr(mldsa, f"MLDSA{size}"), name)
    outcomes = run_on(target, function, [arguments for arguments, _ in cases])
    assert [each.error or each.result for each in outcomes] == [want for _, want in cases]


@functools.cache
def key_pair(size):
    return oracle.keygen(SETS[size], ZEROS)


def replaced(data, at, part):
    return data[:at] + bytes(part) + data[at + len(part) :]


@pytest.fixture
def nist(vectors, size):
    return lambda op: [case for case in vectors(f"mldsa{size}") if case["op"] == op]


@pytest.mark.parametrize("size", SETS)
def test_the_oracle_agrees_with_nist(size, nist):
    a, b = nist("keygen")[0], nist("sign")[0]
    assert oracle.keygen(SETS[size], a["seed"]) == (a["pk"], a["sk"])
    assert oracle.sign(SETS[size], b["sk"], b["message"], b["rnd"]) == b["signature"]


@KEYGEN
def test_keygen_agrees_with_nist(size, target, nist):
    check(size, "keygen", target, [((c["seed"],), (c["pk"], c["sk"])) for c in nist("keygen")])


@SIGN
def test_sign_agrees_with_nist(size, target, nist):
    cases = [((c["sk"], c["message"], c["rnd"]), c["signature"]) for c in nist("sign")]
    check(size, "sign", target, cases)


@VERIFY
def test_verify_agrees_with_nist(size, target, nist):
    cases = [((c["pk"], c["message"], c["signature"]), c["valid"]) for c in nist("verify")]
    check(size, "verify", target, cases)


# Seeds whose matrix meets the candidates q - 1 and q. Then one whose secrets need a third block.
RARE_SEEDS = {44: (122, 2869), 65: (966, 1836, 10063), 87: (4355, 52)}


@KEYGEN
def test_keygen_where_sampling_is_at_its_limits(size, target):
    p, seeds = SETS[size], [n.to_bytes(32, "little") for n in RARE_SEEDS[size]]
    expanded = [oracle.h(seed + bytes([p.k, p.l]), 96) for seed in seeds]
    for each, rare in zip(expanded, (Q - 1, Q)):
        entries = itertools.product(range(p.k), range(p.l))
        assert any(rare in oracle.matrix_candidates(each[:32], *at)[:256] for at in entries)
    for each in expanded[2:]:
        streams = [oracle.secret_candidates(each[32:], n) for n in range(p.k + p.l)]
        assert min((stream[:544] < 9).sum() for stream in streams) < 256
    seeds += [random.Random(n).randbytes(32) for n in range(10)]
    check(size, "keygen", target, [((seed,), oracle.keygen(p, seed)) for seed in seeds])


def decided_by(p, sk, message):
    """The pairs of a test and its figure, for the attempts in which all other tests pass."""
    for excesses, signature in oracle.attempts(p, sk, message, ZEROS):
        for test, figure in excesses.items():
            if all(other == test or excesses[other] <= 0 for other in excesses):
                yield test, figure
        if signature:
            return


# Messages, in decimal, for which an attempt just passes a test, and for which one just fails it.
CLOSE_CALLS = {
    44: {"z": (217, 276), "r0": (209, 35), "hints": (84, 201)},
    65: {"z": (666, 82), "r0": (15, 2), "hints": (81, 1936)},
    87: {"z": (200, 586), "r0": (49, 92), "hints": (132, 366)},
}


def signing(size, sk, message, rnd=ZEROS):
    return (sk, message, rnd), oracle.sign(SETS[size], sk, message, rnd)


@SIGN
def test_sign_on_each_side_of_each_bound(size, target):
    sk, cases = key_pair(size)[1], []
    for test, numbers in CLOSE_CALLS[size].items():
        for figure, number in enumerate(numbers):
            assert (test, figure) in decided_by(SETS[size], sk, b"%d" % number)
            cases.append(signing(size, sk, b"%d" % number))
    check(size, "sign", target, cases)


@SIGN
def test_sign_messages_that_end_near_a_block(size, target):
    source, sk = random.Random(size), key_pair(size)[1]
    messages = [source.randbytes(length) for length in (0, 71, 72, 73, 207, 208, 1000)]
    check(size, "sign", target, [signing(size, sk, m, source.randbytes(32)) for m in messages])


@SIGN
def test_sign_with_keys_that_keygen_would_not_give(size, target):
    p, sk = SETS[size], key_pair(size)[1]
    bits, count = (2 * p.eta).bit_length(), 256 * (p.k + p.l)
    largest = [replaced(sk, 128, oracle.pack([x] * count, bits)) for x in (0, 2 * p.eta)]
    cases = [signing(size, each, b"") for each in largest]
    for at in [*range(0, count, 37), count - 1]:
        s = np.zeros(count, int)
        s[at] = (2 * p.eta + 1, 2**bits - 1)[at % 2]
        cases.append(((replaced(sk, 128, oracle.pack(s, bits)), b"", ZEROS), ValueError))
    check(size, "sign", target, cases)


def test_keygen_and_sign_refuse_wrong_lengths():
    check(65, "keygen", "baseline", [((bytes(n),), ValueError) for n in (31, 33)])
    sk = key_pair(44)[1]
    calls = [(sk[:-1], b"", ZEROS), (sk + b"\0", b"", ZEROS), (sk, b"", bytes(31))]
    check(44, "sign", "avx2", [(call, ValueError) for call in calls])


def test_sign_with_a_t0_so_large_that_attempts_fail():
    """Only in ML-DSA-44 can c·t0 reach γ2."""
    p, sk = SETS[44], key_pair(44)[1]
    t0 = np.reshape(random.Random(1).choices((0, 8191), k=1024), (4, 256))
    hopeless = sk[: -416 * 4] + oracle.pack(t0, 13)
    t0[:3] = 4096
    large = sk[: -416 * 4] + oracle.pack(t0, 13)
    messages = (b"%d" % n for n in itertools.count())
    message = next(
        m for m in messages if any(test == "ct0" and x > 0 for test, x in decided_by(p, large, m))
    )
    check(44, "sign", "avx2", [signing(44, large, message), ((hopeless, b"", ZEROS), ValueError)])


def hint_rows(p, *rows):
    """Hints at the given places of the first rows."""
    hints = np.zeros((p.k, 256), int)
    for row, places in zip(hints, rows):
        row[list(places)] = 1
    return hints


def forged(p, z, hints):
    """Where t1 is zero, the commitment follows from any z and hints. So only their checks count."""
    pk = ZEROS + bytes(320 * p.k)
    w1 = oracle.use_hint(p, hints, oracle.times(oracle.expand_a(p, ZEROS), z))
    commitment = oracle.commit(p, oracle.h(oracle.h(pk, 64), 64), w1)
    return pk, b"", oracle.encode_signature(p, commitment, z, hints)


@VERIFY
def test_verify_at_the_bound_on_z(size, target):
    p, cases = SETS[size], []
    bound, hints = p.gamma1 - p.beta, hint_rows(p)
    for sign in (1, -1):
        cases.append((forged(p, np.full((p.l, 256), sign * (bound - 1)), hints), True))
    outside = itertools.cycle((bound, -bound, p.gamma1, 1 - p.gamma1, bound))
    for at, value in zip([*range(0, 256 * p.l, 67), 256 * p.l - 1], outside):
        z = np.zeros((p.l, 256), int)
        z.flat[at] = value
        cases.append((forged(p, z, hints), False))
    check(size, "verify", target, cases)


@VERIFY
def test_verify_takes_only_the_one_encoding_of_hints(size, target):
    p = SETS[size]
    z = np.random.default_rng(size).integers(-1000, 1000, (p.l, 256))
    full, empty = range(256 - p.omega, 256), [()] * (p.k - 1)
    valid = [[], [full], [*empty, full], [[0]] * p.k, [[255], [0]]]
    cases = [(forged(p, z, hint_rows(p, *rows)), True) for rows in valid]

    def encoded(rows, places, ends):
        pk, message, signature = forged(p, z, hint_rows(p, *rows))
        tail = bytes(places).ljust(p.omega, b"\0") + bytes([*ends, *[ends[-1]] * (p.k - len(ends))])
        return pk, message, signature[: -len(tail)] + tail

    cases.append((encoded([[3, 9], [5]], [3, 9, 5], [2, 3]), True))
    malformed = [
        encoded([[3, 9], [5]], [9, 3, 5], [2, 3]),  # out of order
        encoded([[3, 9], [5]], [3, 9, 9, 5], [3, 4]),  # repeated
        encoded([[0]], [0, 0], [2]),
        encoded([[3, 9]], [3, 9, 1], [2]),  # with more after the last
        encoded([[3, 9]], [3, 9, *[0] * (p.omega - 3), 1], [2]),
        encoded([[3, 9], [], [9]], [3, 9], [2, 1, 2]),  # with ends that go back
        encoded([[0]], [0], [1, 0]),
        encoded([range(p.omega)], range(p.omega), [p.omega + 1]),  # with ends past ω
        encoded([range(p.omega)], range(p.omega), [p.omega] * (p.k - 1) + [255]),
        encoded([], [], [255]),
    ]
    check(size, "verify", target, cases + [(call, False) for call in malformed])


@VERIFY
def test_verify_refuses_any_change(size, target):
    (pk, sk), message = key_pair(size), bytes(range(200))
    valid = pk, message, oracle.sign(SETS[size], sk, message, ZEROS)
    cases = [(valid, True)]
    for n, part in enumerate(valid):
        places = [*range(0, 64, 7), *range(64, len(part), 101), len(part) - 1]
        changes = [replaced(part, at, [part[at] ^ 1 << at % 8]) for at in places]
        changes += [b"", part[:-1], part + b"\0", bytes(len(part)), b"\xff" * len(part)]
        cases += [((*valid[:n], change, *valid[n + 1 :]), False) for change in changes]
    check(size, "verify", target, cases)


@long
def test_python_gives_the_same_answers():
    dsa, (pk, sk) = mldsa.MLDSA44, key_pair(44)
    assert dsa.keygen.py_func(ZEROS) == (pk, sk)
    arguments, signature = signing(44, sk, b"")
    assert dsa.sign.py_func(*arguments) == signature
    assert dsa.verify.py_func(pk, b"", signature) is True
