"""Secrets do not reach stale reads, leftovers or unlisted releases, and the checks would tell."""

import ctypes
import dataclasses

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Secret, Vec, pipeline, u8, u32, u64
from ctpy.analysis.list_ranges import Lists
from ctpy.ir import op
from ctpy.ir.interpreter import BrokenPromise
from ctpy.ir.nodes import operations
from ctpy.passes.driver import step
from ctpy.passes.lower import expand_accesses
from tests.support import valgrind
from tests.support.compare import assert_agrees
from tests.support.interpret import assert_interprets

TABLE = bytes((i * i * 7 + 3) & 255 for i in range(256))
KEY = bytes(range(1, 17))


def kinds(notes):
    return [note.kind for note in notes]


# Reads past the length of a public local


def stale_read(most):
    @ct.jit
    def f(key: Secret[Bytes[64]], used: Secret[u8], text: Public[bytes], k: Public[u8]) -> u64:
        pad = bytearray(64)
        for i in range(64):
            pad[(i + k) & 63] = key[i]
        total = u64(pad[k & 63])
        line = bytearray(text[:most])
        for i in range(min(used, len(line))):
            total += TABLE[line[i]]
        return total

    return f


STALE_CALLS = [(bytes(range(64)), 0, b"ab", 0), (bytes(64), 9, b"0123456789ab", 3)]


def test_a_read_past_a_public_length_finds_no_secret():
    functions = [stale_read(most) for most in (300, 20_000, 2**40)]
    for function in functions:
        assert_agrees(function, STALE_CALLS)
        assert function.report().constant_time and not function.report().releases
    assert not any(valgrind.errors([valgrind.job(each, STALE_CALLS) for each in functions]))


def test_valgrind_and_the_verifier_each_catch_a_public_local_among_the_secrets(
    monkeypatch, tmp_path
):
    @step()
    def misplace(unit):
        for each in operations(unit.function.body):
            if each.code is op.ALLOCATE:
                each.buffer.steers = False

    monkeypatch.setenv("CTPY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pipeline, "BACK", (*pipeline.BACK[:-1], misplace, pipeline.BACK[-1]))
    with pytest.raises(ct.VerificationError, match="address depends on a secret"):
        valgrind.job(stale_read(20_000), STALE_CALLS)
    verify = pipeline.verify_library
    monkeypatch.setattr(
        pipeline,
        "verify_library",
        lambda library: [dataclasses.replace(each, findings=()) for each in verify(library)],
    )
    (log,) = valgrind.errors([valgrind.job(stale_read(20_000), STALE_CALLS)])
    assert "uninitialised value" in log


@ct.jit(spectre=False)
def narrow_items(s: Secret[u8], n: Public[Range[13]]):
    digits = [i % 5 + 1 for i in range(n)]
    return sum([TABLE[digits[i] * 50] if i < s <= n else 0 for i in range(12)])


def test_a_public_item_keeps_its_range_past_the_length(monkeypatch):
    assert assert_interprets(narrow_items, [(1, 2), (9, 3)])
    monkeypatch.setattr(expand_accesses, "_may_be_stale", lambda load: False)
    with pytest.raises(BrokenPromise, match="which is outside"):
        assert_interprets(narrow_items, [(1, 2)])


@ct.struct
class Parser:
    key: Secret[Bytes[4]]
    text: Public[Bytes[17_000]]


@ct.jit
def walks(words: Public[Array[u32]], wide: Public[bytes], parser: Parser, log: Public[bytearray]):
    total = u64(parser.key[0]) + TABLE[parser.text[16_999]]
    for word in words[:3]:
        total += TABLE[word % 256]
    if len(wide) >= 19 and len(log) > 1:
        total += TABLE[int.from_bytes(wide[:11], "little") % 251] + TABLE[log[0]]
        total += TABLE[ct.load(Vec[u8, 3], wide, 16)[2]] + TABLE[ct.load(ct.i16, wide, 1) >> 8]
        log[1] = wide[0]
        total += TABLE[log[len(log) // 2]]
    return total


def test_public_memory_of_every_kind_may_steer():
    parser = Parser(b"abcd", bytes(range(100)) * 170)
    calls = [
        ([1, 2**31, 7][:n], bytes(range(200, 200 + 9 * n)), parser, bytearray(n)) for n in range(4)
    ]
    assert_agrees(walks, calls)
    assert walks.report().constant_time


@ct.struct
class Record:
    text: Public[Bytes[17_000]]
    tag: Public[u8]


def test_one_field_of_a_large_public_struct_steers_and_another_is_written():
    @ct.jit
    def f(record: Record, key: Secret[u8]):
        record.tag = ct.declassify(key ^ 1)
        return TABLE[record.text[9]]

    assert_agrees(f, 2)


@pytest.mark.parametrize("size", [5000, 70_000, 200_001])
def test_a_constant_offset_may_be_far_into_a_free_length(size):
    @ct.jit
    def f(x: u8, i: Public[Range[999]], out: bytearray):
        local = bytearray(size)
        local[i] = local[size - 1] = x
        out[size - 1] = local[i + 1] ^ 1
        return local[size - 1]

    assert_agrees(f, [(5, 3, bytearray(n)) for n in (0, size - 1, size)])


# The range of a list that is made in a loop


@ct.jit
def doubling(x: Public[Range[2]], i: Public[Range[2]], n: Public[Range[31]]):
    for _ in range(n):
        made = [x]
        if i:
            made.append(x)
        x = x + made[-1]
    return x


def test_a_list_made_in_a_loop_covers_what_earlier_rounds_feed_it():
    assert assert_interprets(doubling, [(1, 1, 30)])
    assert doubling(1, 1, 30) == 2**30


def test_the_interpreter_catches_a_range_that_ignores_earlier_rounds(monkeypatch):
    outer_loops = Lists._outer_loops

    def carrying_nothing(self, group):
        return [dataclasses.replace(loop, phis=[]) for loop in outer_loops(self, group)]

    monkeypatch.setattr(Lists, "_outer_loops", carrying_nothing)
    with pytest.raises(BrokenPromise, match="after infer_ranges"):
        assert_interprets(doubling, [(1, 1, 30)])


# What a result's buffer holds


def opened(key, n):
    text = bytearray(key)
    for i in range(n):
        text[i] ^= 0x5C
    return text


def rejected(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes | None:
    text = opened(key, n)
    return None if ct.declassify(text[0] != 1) else bytes(text)


def rejected_secretly(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes | None:
    text = opened(key, n)
    return None if text[0] != 1 else bytes(text)


def emptied(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes:
    text = opened(key, n)
    return b"" if ct.declassify(text[0] != 1) else bytes(text)


def popped(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes:
    text = opened(key, n)
    while len(text) > n:
        text.pop()
    return bytes(text)


def regrown(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes:
    text = bytearray()
    for i in range(n + 20):
        text.append(key[i % 32])
    text.clear()
    text += bytes(n)
    return bytes(text)


def replaced(key: Secret[Bytes[32]], n: Public[Range[33]]) -> bytes:
    text = opened(key, n)
    if n:
        text[:] = b"x"
    return text


@pytest.mark.parametrize("body", [replaced, rejected, rejected_secretly, emptied, popped, regrown])
def test_nothing_is_left_outside_the_result(body, tmp_path):
    function, key = ct.jit(body), bytes(range(65, 97))
    assert assert_interprets(function, [(key, 4), (b"]" + key[1:], 4)])
    ct.export({"f": function}, tmp_path / "libleft.so", targets=("baseline",))
    out, length = ctypes.create_string_buffer(64), ctypes.c_size_t(64)
    present = [ctypes.byref(ctypes.c_uint8())] * (body in (rejected, rejected_secretly))
    native = ctypes.CDLL(str(tmp_path / "libleft.so")).left_f
    assert native(key, 4, *present, out, ctypes.byref(length)) == 0
    assert out.raw == (function(key, 4) or b"").ljust(64, b"\0")


# What the report lists


@ct.struct
class Total:
    count: u32


@pytest.mark.parametrize("label", [Secret, Public])
def test_a_result_whose_shape_a_secret_picks_is_a_release(label):
    @ct.jit
    def length(s: label[u8]):
        return (b"no", b"yes")[s & 1]

    @ct.jit
    def presence(s: label[u8], x: Secret[u8]) -> tuple[u8, u8 | None]:
        return x, (x if s else None)

    for function in (length, presence):
        assert kinds(function.report().releases) == ["result shape"] * (label is Secret)


def test_results_of_one_shape_are_chosen_between_without_a_release():
    @ct.jit
    def arrays(s: bool, a: Array[u8, 4], b: Array[u8, 4]) -> Array[u8, 4]:
        return a if s else b

    @ct.jit
    def structs(s: bool, a: Total, b: Total):
        return a if s else b

    @ct.jit
    def mixed(s: Range[3], a: Bytes[4], b: Bytes[4]):
        return (a, b, None)[s]

    for function in (arrays, structs, mixed):
        assert_agrees(function)
        assert ("result shape" in kinds(function.report().releases)) == (function is mixed)


def test_a_declassified_buffer_need_not_be_read():
    @ct.jit(secret_errors="defer")
    def f(data: Secret[bytes], n: u8):
        assert n
        return len(ct.declassify([x + 1 for x in data[:9]])) + len(ct.declassify(data))

    assert_agrees(f)
    assert assert_interprets(f)


def test_a_declassify_after_a_deferred_error_shows_whether_there_was_one():
    @ct.jit(secret_errors="defer")
    def after(a: Secret[u8], n: Secret[u8]):
        assert a == 1
        return ct.declassify(n)

    @ct.jit(secret_errors="defer")
    def before(a: Secret[u8], n: Secret[u8]):
        n = ct.declassify(n)
        assert a == 1
        return n

    @ct.jit(secret_errors="defer")
    def next_round(a: Secret[u8], data: Secret[bytes]):
        total = 0
        for byte in data:
            total ^= ct.declassify(byte)
            assert a != byte
        return total

    for function, shows in ((after, True), (before, False), (next_round, True)):
        releases = function.report().releases
        (line,) = (note.line for note in releases if note.kind == "declassify")
        assert (("deferred error", line) in [(note.kind, note.line) for note in releases]) == shows


def test_the_report_says_what_the_verdict_does(monkeypatch):
    def leaks_one(x: Secret[u8]):
        return ct.declassify(x)

    verify = pipeline.verify_library

    def unchecked(library):
        (verdict,) = verify(library)
        markers = tuple(marker._replace(checked=False) for marker in verdict.markers)
        return [dataclasses.replace(verdict, markers=markers)]

    assert ct.jit(leaks_one).report().constant_time
    monkeypatch.setattr(pipeline, "verify_library", unchecked)
    report = ct.jit(leaks_one, stride=4).report()
    assert not report.constant_time and not report.speculative and "not verified" in str(report)


@pytest.mark.parametrize("errors", ["refuse", "defer"])
def test_a_call_that_raises_lifts_an_adaptive_bound(errors):
    label = Secret if errors == "defer" else Public

    @ct.jit(max_iterations=ct.Adaptive([(3, 1)]), secret_errors=errors)
    def steps(x: Secret[u64], divisor: label[u8]):
        count = u64(0)
        while x != 1:
            x, count = (x * 3 + 1 if x & 1 else x >> 1), count + 1
        return count // divisor

    assert steps(3, 1) == 7 and "is now 7;" in steps.report().releases[-1].detail
    with pytest.raises(ct.SecretError if errors == "defer" else ZeroDivisionError):
        steps(27, 0)
    assert "is now 111;" in steps.report().releases[-1].detail


def test_what_is_off_intels_list_is_avoided_or_named():
    @ct.jit(target="avx2")
    def avoided(data: Bytes[64], x: ct.i64, n: Range[64]):
        a, b = ct.load(Vec[u32, 8], data, 0), ct.load(Vec[u32, 8], data, 32)
        return list(ct.shuffle(a ^ b, (1, 0, 3, 2, 5, 4, 7, 6)) & ~b), x >> n, ct.i32(x) >> (n & 31)

    @ct.jit(target="avx2")
    def named(x: u64):
        return x.bit_count()

    assert_agrees(avoided, 20, ["avx2"])
    assert avoided.report().unlisted_instructions == []
    assert named.report().unlisted_instructions == ["popcnt"] and "popcnt" in str(named.report())


# `Secret` means secret


@ct.struct
class Keyed:
    key: Secret[Bytes[16]]
    rounds: Public[u8]


CAPTURED = Keyed(KEY, 3)
LONG = bytes(range(256)) * 2


def first(x):
    return x[0]


def copied(x):
    return bytearray(x[:2] + x[:2])[2]


def merged(x):
    kept = bytearray(1)
    for _ in range(len(x) % 5):
        kept = bytearray(x[:1]) + kept
    return kept[0]


SECRET_PARAMETERS = {
    "number": (u8, lambda p: 7, lambda x: x),
    "public number": (u8, lambda p: p, lambda x: x),
    "bytes": (Bytes[16], lambda p: KEY, first),
    "long bytes": (bytes, lambda p: LONG, first),
    "copy of long bytes": (bytes, lambda p: LONG, copied),
    "bytearray": (bytes, lambda p: bytearray(KEY), first),
    "run-time length": (bytes, lambda p: KEY[:p] + KEY, merged),
    "view": (bytes, lambda p: memoryview(KEY)[1:], first),
    "array": (Array[u8], lambda p: [1, 2, 3], first),
    "tuple": (tuple[u8, u8], lambda p: (1, 2), first),
    "list": (list[u8], lambda p: [1, 2], first),
    "optional": (u8 | None, lambda p: 7, lambda x: x),
    "vector": (Vec[u8, 4], lambda p: Vec[u8, 4](5), first),
}


@pytest.mark.parametrize("name", SECRET_PARAMETERS)
@pytest.mark.parametrize("where", ["parameter", "result"])
def test_what_is_declared_secret_is_secret_whatever_it_was(name, where):
    kind, make, read = SECRET_PARAMETERS[name]

    def reading(x):
        return read(x)

    def giving(p):
        return make(p)

    def entry(label):
        if where == "parameter":
            reading.__annotations__ = {"x": label(kind)}
        else:
            giving.__annotations__ = {"return": label(kind)}
        inner, outer = ct.jit(giving), ct.jit(reading)

        @ct.jit
        def f(p: Public[Range[4]]) -> Public[u8]:
            return outer(inner(p))

        return f

    assert_agrees(entry(lambda kind: kind), [(1,), (3,)])
    with pytest.raises(ct.LeakError, match="declared Public"):
        entry(lambda kind: Secret[kind]).compile()


@pytest.mark.parametrize("make", [lambda: CAPTURED, lambda: Keyed(KEY, 3)])
def test_a_secret_field_is_secret_and_a_public_one_is_not(make):
    @ct.jit
    def key_byte() -> Public[u8]:
        return make().key[0]

    @ct.jit
    def the_rest() -> Public[u8]:
        return make().rounds + ct.declassify(make()).key[1]

    assert the_rest() == 5
    with pytest.raises(ct.LeakError):
        key_byte.compile()


@ct.jit
def same(x: Secret[bytes]):
    return x


@ct.jit
def second_half(x: Secret[Bytes[16]]):
    return memoryview(x)[8:]


@ct.jit
def same_list(x: Secret[list[u8]]):
    return x


@ct.jit
def reader(x: Secret[bytes]):
    return lambda i: x[i]


@ct.jit
def items(x: Secret[bytes], p):
    chosen = b"abc"
    if p:
        chosen = x
    yield chosen[0]


@ct.jit
def named(**given: Secret[u8]):
    return given["a"]


@ct.jit
def protected() -> ct.Protected[16]:
    return KEY


ESCAPES = {
    "itself": lambda p, s: same(LONG)[3],
    "a view": lambda p, s: second_half(bytearray(KEY))[3],
    "a list": lambda p, s: same_list([1, 2, 3])[1],
    "a closure": lambda p, s: reader(bytearray(KEY))(3),
    "a generator": lambda p, s: next(items(bytearray(KEY), p)),
    "keywords": lambda p, s: named(a=3),
    "protected": lambda p, s: protected()[0],
    "a dead secret": lambda p, s: named(a=s if 10 < p < 5 else p),
}


@pytest.mark.parametrize("name", ESCAPES)
def test_a_secret_parameter_stays_secret_on_its_way_out(name):
    escape = ESCAPES[name]

    @ct.jit
    def f(p: Public[u8], s: Secret[u8]) -> Public[u8]:
        return escape(p, s)

    with pytest.raises(ct.LeakError, match="declared Public"):
        f.compile()


def test_a_constant_that_is_passed_as_secret_is_still_known_to_be_safe():
    @ct.jit
    def uses(k: Secret[int], key: Secret[bytes], x: u8) -> int:
        return (1 << k) + int(x) ** k + x // key[1] + x % CAPTURED.key[2]

    @ct.jit
    def f(x: u8):
        return uses(3, LONG, x)

    assert_agrees(f)


def test_public_data_stays_public_under_its_other_names():
    @ct.jit
    def split(key: Secret[bytes], header):
        return key[0], bytes(header[1])

    @ct.jit
    def f(packet: Public[Bytes[40]]):
        view = memoryview(packet)
        return split(view[:16], view[16:]), sum(items(packet, 1)), bytes(packet[0])

    assert_agrees(f, 4)


@ct.jit
def matches(key: Secret[Bytes[16]], guess: Public[Bytes[16]]) -> bool:
    for i in range(16):
        if key[i] != guess[i]:
            return False
    return True


def test_a_captured_key_is_compared_without_a_branch():
    @ct.jit
    def login(guess: Public[Bytes[16]]) -> bool:
        return matches(KEY, guess)

    assert_agrees(login, [(KEY,), (KEY[:15] + b"\0",), (bytes(16),)])
    assert set(kinds(login.report().transforms)) == {"branch"}


def test_the_caller_keeps_its_own_labels_and_sees_what_was_written():
    @ct.jit
    def bump(counts: Secret[list[u8]], block: Secret[bytes], other: Secret[bytearray]):
        counts[1] += 1
        other[0] = block[0]

    @ct.jit
    def f(p: Public[u8]) -> tuple[Public[u8], Public[u8], u8, u8]:
        counts, block, other = [p, u8(2)], bytearray([p, 9]), bytearray(2)
        bump(counts, block, other)
        return counts[0], block[1], counts[1], other[0]

    assert_agrees(f, 4)
