"""When rows run in lanes, what the report says, and that rows stay apart."""

import hashlib
import random

import pytest

import ctpy as ct
from ctpy import Bytes, Public, Range, Vec, pipeline, u32
from ctpy.primitives import poly1305
from tests.batch.test_batch_calls import Counter, count, mix, stir
from tests.plain import entries
from tests.support import specialization, valgrind
from tests.support.batches import AVX2, IFMA, Forced, assert_rows_agree

TABLE = random.Random(0).randbytes(256)


@ct.jit
def vectors(x: u32) -> u32:
    return (Vec[u32, 4]([x, 1, 2, 3]) * x)[0]


@ct.jit
def nonce(size: Public[Range[9]]) -> bytes:
    return ct.random_bytes(8)[:size]


@ct.jit
def look_up(data: Bytes[16]) -> Bytes[16]:
    return bytes(TABLE[byte] for byte in data)


@ct.jit
def skipping(data: Public[bytes], x: u32) -> u32:
    for byte in data:
        if byte & 1:
            x = stir(x)
    return x


@ct.jit
def opened(secret: u32, spare: u32) -> Public[u32]:
    if ct.declassify(secret & 1):
        raise ValueError("odd")
    if ct.declassify(secret & 2) and ct.declassify(spare) & 1:
        return 2
    return 0


@pytest.mark.parametrize(("target", "lanes"), [("baseline", 1), ("avx2", 8), ("avx512", 16)])
def test_the_report_says_how_many(target, lanes):
    report = ct.batch(mix.with_options(target=target)).report()
    assert report.name == "batch of mix"
    assert report.lanes == lanes and report.constant_time and report.speculative
    assert not report.releases or {each.kind for each in report.releases} == {"argument check"}


@pytest.mark.parametrize(
    ("function", "shared", "reason"),
    [
        (vectors, (), "already uses Vec"),
        (nonce, (), "random bytes"),
        (look_up, (), "would be slower"),
        (skipping, (), "decides a branch"),
        (count, ("state",), "writes the shared `state`"),
    ],
)
def test_the_report_says_why_not(function, shared, reason):
    report = ct.batch(function.with_options(target="avx2"), shared).report()
    (note,) = (each for each in report.transforms if each.detail.startswith("rows run"))
    assert report.lanes == 1 and reason in note.detail


def test_sha2_has_a_scalar_path():
    @ct.jit
    def digest(message: bytes) -> Bytes[64]:
        return hashlib.sha512(message).digest()

    source = random.Random(0)
    rows = [(source.randbytes(n),) for n in [0, 111, 112, *[300] * 5]]
    assert assert_rows_agree(digest, rows).lanes == 4


def test_a_primitive_whose_own_vectors_are_quicker_keeps_them():
    chosen = specialization(ct.batch(poly1305.tag))
    chosen.target = AVX2
    assert chosen.compiled(pipeline.lower).rows.lanes == 1


def test_rows_one_after_another():
    assert ct.batch(vectors)([2, 3]) == [4, 9]
    first, second = ct.batch(nonce)([8, 8])
    assert first != second and len(first) == 8


def test_a_public_field_that_steers_needs_no_release():
    kinds = {each.kind for each in ct.batch(count).report().releases}
    assert kinds - {each.kind for each in count.report().releases} == set()
    assert_rows_agree(count, [(Counter(95 + row % 5, row), row) for row in range(19)])


def test_a_row_that_has_dropped_out_releases_nothing():
    """Only rows that reach a `declassify` may show in what it gives."""
    batch = Forced(opened)
    batch.most_steps = 100_000
    rows = [(2, 0x1111), (0, 0x2222), (1, 0x3333), (6, 0x4444)]
    assert [each.result for each in batch.outcomes(rows)] == [2, 0, None, 0]
    assert batch.lanes > 1 and 0x1111 in batch.released
    assert not {0x2222, 0x3333} & set(batch.released)


@pytest.mark.parametrize("lanes", [False, True])
def test_a_result_that_is_not_chosen_has_nothing_of_an_earlier_row(lanes):
    @ct.jit
    def kept(drop: bool, data: bytes) -> bytes | None:
        return None if drop else data

    rows = [(row >= 16, b"secret") for row in range(32)]
    batch = Forced(kept, lanes=lanes)
    batch.outcomes(rows)
    assert batch.left[-1][batch.build.rows.columns[-1].slot] == b"secret" * 16 + bytes(6 * 16)


PROGRAMS = ["sha256_sha256", "chacha20_chacha20", "poly1305_poly1305", "pkcs7_padding_length"]
PROGRAMS += ["textcodes_base64_encode", "x25519_x25519"]


def test_plain_programs_agree_and_show_valgrind_no_leak():
    batches = [assert_rows_agree(entries.ENTRIES[name], 21) for name in PROGRAMS]
    batches.append(assert_rows_agree(opened))
    assert all(each.lanes > 1 for each in batches)
    assert not any(valgrind.errors([each.valgrind_job() for each in batches]))


def test_whole_groups_in_the_widest_lanes():
    @ct.jit
    def reverse(data: bytes, head: Bytes[70]) -> bytes:
        return head + data[::-1]

    source = random.Random(0)
    rows = [(source.randbytes(131), source.randbytes(70)) for _ in range(35)]
    assert assert_rows_agree(reverse, rows, target=IFMA).lanes >= 8
