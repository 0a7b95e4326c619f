"""Independent rounds run in lanes, rounds that only nearly are do not, and both are right."""

import random

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Vec, u8, u32, u64
from ctpy.ir import op
from ctpy.ir.builder import Builder
from ctpy.ir.facts import between
from ctpy.ir.nodes import Value
from ctpy.passes.lanes.loops import streams
from ctpy.passes.lanes.short_division import divide_short, is_short_division
from tests.plain import entries, kem
from tests.random_programs.check import load
from tests.random_programs.generators import GENERATORS
from tests.support import valgrind
from tests.support.compare import assert_agrees
from tests.support.inputs import arguments_for
from tests.support.interpret import assert_interprets, transformed

Polynomial = Array[Range[kem.Q], 256]


def notes(function, target="avx2"):
    found = transformed(function, target).transforms
    return [each.detail for each in found if each.kind == "lanes"]


def data(length):
    return bytearray(random.Random(length).randbytes(length))


@ct.jit
def xor(a: bytes, b: bytes):
    return bytes(x ^ y for x, y in zip(a, b))


@ct.jit
def secret_branch(a: bytearray, k: u8):
    for i in range(len(a)):
        if a[i] > k:
            a[i] -= k


@ct.jit
def reads_ahead(a: bytearray):
    for i in range(len(a) - 1):
        a[i] ^= a[i + 1]


@ct.jit
def backwards(a: bytes):
    return bytes(x ^ 1 for x in reversed(a))


@ct.jit
def every_other(a: bytearray):
    for i in range(1, len(a), 2):
        a[i] ^= 255


@ct.jit
def three_to_four(a: bytes):
    out = bytearray()
    for i in range(0, len(a) - 2, 3):
        x = int.from_bytes(a[i : i + 3], "big")
        out += bytes([x >> 18, x >> 12 & 63, x >> 6 & 63, x & 63])
    return out


@ct.jit
def two_to_three(a: bytes):
    out = bytearray()
    for i in range(len(a) // 2):
        out += bytes([a[2 * i], a[2 * i] ^ a[2 * i + 1], a[2 * i + 1] >> 1])
    return out


@ct.jit
def key_in_blocks(a: bytearray, key: Bytes[16]):
    for start in range(0, len(a) - 15, 16):
        for i in range(16):
            a[start + i] ^= key[i]


@ct.jit
def totals(a: bytes, start: Range[-9, 9]):
    total, wrapped, any_bit, all_bits = start, u32(7), 0, 255
    for x in a:
        total, wrapped = total - x, wrapped + x * x
        any_bit, all_bits = any_bit | x, all_bits & (x | 15)
    return total, wrapped, any_bit, all_bits


@ct.jit
def secret_counter(a: bytearray, counter: u32):
    for i in range(len(a) // 4):
        ct.store(a, 4 * i, ct.load(u32, a, 4 * i) ^ counter)
        counter += 0x7FFF_FFFF
    return counter


@ct.jit
def products(f: Polynomial, g: Polynomial):
    return kem.multiply(f, g)


@ct.jit
def words(a: Array[u64, 203]):
    for i in range(203):
        a[i] = (a[i] ^ a[i] >> 9) + (a[i] << 3)


IN_LANES = {
    xor: 32, secret_branch: 32, reads_ahead: 32, backwards: 32, every_other: 32, three_to_four: 32,
    two_to_three: 32, totals: 16, secret_counter: 8, products: 16, words: 4, key_in_blocks: 32,
}  # fmt: skip


@pytest.mark.parametrize("function", IN_LANES, ids=lambda function: function.__name__)
def test_independent_rounds_are_in_lanes(function):
    assert f"{IN_LANES[function]} rounds run together" in notes(function)
    calls = [arguments_for(function, random.Random(seed)) for seed in range(30)]
    if isinstance(calls[0][0], bytearray):  # enough for several groups of long records
        calls += [(data(1100), *rest) for _, *rest in calls[:3]]
    assert_agrees(function, calls)


@ct.jit
def reads_behind(a: bytearray):
    for i in range(1, len(a)):
        a[i] ^= a[i - 1]


@ct.jit
def by_another_name(a: bytearray):
    same = a
    for i in range(len(a) - 31):
        same[i + 31] = a[i] ^ 1


@ct.jit
def overlapping_stores(a: bytearray):
    for i in range(len(a) // 2 - 1):
        ct.store(a, 2 * i, u32(i))


@ct.jit
def one_place(a: bytearray, b: bytes):
    for x in b:
        a[0] ^= x


@ct.jit
def total_that_is_read(a: bytearray):
    total = u8(0)
    for i in range(len(a)):
        total += a[i]
        a[i] = total


@ct.jit
def stops_at_zero(a: bytearray, b: Public[bytes]):
    for i in range(min(len(a), len(b))):
        if not b[i]:
            break
        a[i] ^= b[i]


@ct.jit
def substituted(a: bytearray, box: Bytes[256]):
    for i in range(len(a)):
        a[i] = box[a[i]]


@ct.jit
def repeating_key(a: bytearray, key: Bytes[7]):
    for i in range(len(a)):
        a[i] ^= key[i % 7]


@ct.jit
def far_apart(a: Array[u32, 9600]):
    for i in range(600):
        a[16 * i] += 1


ONE_BY_ONE = {
    reads_behind: "an item of `a` that another has written",
    by_another_name: "an item of `a` that another has written",
    overlapping_stores: "an item of `a` that another has written",
    one_place: "an item of `a` that another has written",
    total_that_is_read: "needs `total` from the round before",
    stops_at_zero: "may leave, or raise, on a public test",
    substituted: "a secret picks an item",
    repeating_key: "an index into `key` does not move by the same amount",
    far_apart: "lanes would be no faster",
}


@pytest.mark.parametrize("function", ONE_BY_ONE, ids=lambda function: function.__name__)
def test_the_report_says_why_not(function):
    (note,) = notes(function)
    assert note.startswith("rounds run one after another") and ONE_BY_ONE[function] in note


@ct.jit
def by_hand(a: bytearray):
    at = 0
    for kind, size in (Vec[u8, 16], 16), (u32, 4), (u8, 1):
        while at + size <= len(a):
            ct.store(a, at, ~ct.load(kind, a, at))
            at += size


def test_the_tail_of_a_loop_on_vectors_is_left_alone():
    assert not any("together" in note for note in notes(by_hand))


@ct.jit
def at_a_distance(a: bytearray, start: Public[Range[99]], to: Public[Range[99]], n: Public[u8]):
    for i in range(n):
        a[to + i] = a[start + i] ^ i
    return n


@ct.jit
def at_two_speeds(a: bytearray, start: Public[Range[99]], to: Public[Range[99]], n: Public[u8]):
    for i in range(n):
        a[to + 2 * i] = a[start + i] ^ i
    return n


_DISTANCES = [(data(220), 40, to, 70) for to in range(99)]
_COUNTS = [(data(size), 90, 3, n) for size in (0, 121, 122, 123, 160) for n in (0, 1, 32, 33, 255)]


@pytest.mark.parametrize("function", [at_a_distance, at_two_speeds], ids=["one speed", "two"])
def test_every_distance_and_count_and_an_error_in_a_late_round(function, target):
    assert "rounds run together" in notes(function, target)[0]
    assert_agrees(function, _DISTANCES + _COUNTS, [target])


def test_those_distances_would_show_a_missing_test(monkeypatch):
    monkeypatch.setattr(streams, "_are_apart", lambda b, *_: b.all())
    with pytest.raises(AssertionError, match="the answer changes at run_loops_in_lanes"):
        assert_interprets(at_a_distance, _DISTANCES[41:42])


def test_a_ciphers_blocks(any_target):
    function, lanes = entries.chacha20_chacha20, {"baseline": 4, "avx2": 8, "avx512": 16}
    assert f"{lanes[any_target]} rounds run together" in notes(function, any_target)
    calls = [(data(32), data(12), 2**32 - 5, data(size)) for size in (0, 511, 1024, 1100)]
    assert_agrees(function, calls, [any_target])


def test_a_transforms_coefficients(any_target):
    function = entries.ntt_noise_in_ntt_domain
    assert any("together, where `length` is 2" in note for note in notes(function, any_target))
    assert_agrees(function, 4, [any_target])


def test_valgrind_sees_no_leak_and_no_stray_access():
    source, functions = random.Random(0), (secret_branch, every_other, three_to_four, totals)
    jobs = [valgrind.job(f, [arguments_for(f, source) for _ in range(20)]) for f in functions]
    assert not any(valgrind.errors(jobs))


@pytest.mark.parametrize("divisor", [3, 7, 251, 3329, 12289, 40961, 65535])
def test_short_division(divisor):
    source = random.Random(divisor)
    tops = [divisor - 1, divisor, 3 * divisor, 2**16 - 1, 2**17, 2**24, 2**31, 2**32 - 2**17]
    ranges = [(0, top) for top in tops] + [(-top, top) for top in tops[:-2]]
    cases = [[each] for each in ranges] + [[(0, a), (0, c)] for a in (9, 3328) for c in (99, 65535)]
    for case in cases:
        b, inputs = Builder([]), [Value(op.INPUT, fact=between(*each)) for each in case]
        dividend = b.mul(*inputs) if len(inputs) == 2 else inputs[0]
        divisions = [Value(code, (dividend, b.add(divisor, 0))) for code in (op.DIV, op.MOD)]
        assert all(map(is_short_division, divisions))
        results = [divide_short(b, each) for each in divisions]
        for _ in range(60):
            values = {each: _near_a_multiple(each.fact, divisor, source) for each in inputs}
            for each in b.block:
                values[each] = each.code.meaning(
                    *(values.get(x, x.constant) for x in each.arguments)
                )
                assert each.fact.admits(values[each])
            got = tuple(values.get(each, each.constant) for each in results)
            assert got == divmod(values[dividend], divisor)


def _near_a_multiple(fact, divisor, source):
    value = source.choice([fact.lo, fact.hi, source.randint(fact.lo, fact.hi)])
    value = source.choice([value, value - value % divisor - source.randrange(2)])
    return max(value, fact.lo)


def test_random_loops(tmp_path):
    """Each is interpreted after every pass, and every third is also verified and run."""
    generator, in_lanes = GENERATORS["rounds"], 0
    for seed in range(9):
        source = generator.make(random.Random(seed))
        function = load(source, tmp_path)
        try:
            with generator.compiling():
                in_lanes += any("together" in note for note in notes(function))
                assert_interprets(function, generator.calls(function, 2), most_steps=50_000)
                if seed % 3 == 0:
                    assert_agrees(function, generator.calls(function, 24))
        except generator.refusals:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
    assert in_lanes >= 4
