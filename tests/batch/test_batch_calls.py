"""`ct.batch` from Python: columns, results, errors and what is written."""

import array
import hashlib
import pickle
import random
import threading
import tracemalloc

import numpy
import pytest

import ctpy as ct
from ctpy import Array, Bytes, Const, Protected, Public, Range, u8, u32, u64

source = random.Random(0)


def stir(x):
    for _ in range(100):
        x = (x * 5 + (x >> 7) ^ x << 9) & 0xFFFFFFFF
    return x


@ct.jit
def mix(key: Bytes[4], x: Range[2**32 - 1], divisor: Public[u8] = 1) -> u32:
    return stir(int.from_bytes(key, "little") ^ x) + 10 // divisor


@ct.jit
def tag(message: bytes, size: Public[u64]) -> tuple[bytes, Bytes[4]]:
    total = 0
    for byte in message:
        total = stir(total ^ byte)
    return bytes([total & 255]) * (size + len(message)), total.to_bytes(4, "big")


@ct.jit
def scramble(block: Array[u32, 3], stop: Public[bool]) -> None:
    block[0] = stir(block[0] ^ block[2])
    if stop:
        raise KeyError("stopped")
    block[1] = block[0]


@ct.jit
def derive(key: Bytes[4]) -> Protected[4]:
    return stir(int.from_bytes(key, "little")).to_bytes(4, "little")


@ct.struct
class Counter:
    calls: Public[Range[100]]
    total: u32


@ct.jit
def count(state: Counter, x: u32) -> u32:
    state.calls += 1
    state.total = stir(state.total ^ x)
    return state.total


KEY, KEYS = b"\1\2\3\4", [source.randbytes(4) for _ in range(37)]
NUMBERS = [source.getrandbits(31) for _ in range(37)]
WANTED = [mix.py_func(key, x) for key, x in zip(KEYS, NUMBERS)]
mixes, keyed = ct.batch(mix), ct.batch(mix, shared=("key",))


def kinds(results):
    return [type(each) if isinstance(each, Exception) else each for each in results]


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 9, 16, 17, 37])
def test_any_number_of_rows(rows):
    assert mixes(KEYS[:rows], x=NUMBERS[:rows]) == WANTED[:rows]


def test_a_shared_argument_is_given_once():
    assert keyed(KEY, range(20), [2] * 20) == [mix.py_func(KEY, x, 2) for x in range(20)]


@pytest.mark.parametrize(
    "keys",
    [
        b"".join(KEYS),
        numpy.frombuffer(b"".join(KEYS), "u1").reshape(37, 4),
        tuple(map(bytearray, KEYS)),
        iter(KEYS),
    ],
    ids=["bytes", "numpy", "tuple", "iterator"],
)
def test_each_kind_of_column(keys):
    assert mixes(keys, numpy.array(NUMBERS, "u4")) == WANTED


def test_py_func_takes_buffers_of_rows():
    assert mixes.py_func(Protected.join(KEYS), array.array("I", NUMBERS)) == WANTED


@pytest.mark.parametrize(
    ("columns", "error", "text"),
    [
        ((KEYS, NUMBERS[1:]), ValueError, "`key` has 37, `x` has 36"),
        ((b"12345", [1]), ValueError, "`key` has 5 bytes"),
        ((KEYS, 5), TypeError, "`x` is not shared"),
        ((KEYS, numpy.zeros(37, "f4")), TypeError, "`x` must be a buffer of"),
        ((numpy.zeros((2, 6), "u1"), [1, 2, 3]), ValueError, "`key` has the shape"),
        (([KEY, b"123"], [1, 2]), ValueError, "`key` must have length 4"),
        (([KEY], [1], Protected.zeros(1)), TypeError, "`divisor` is public"),
    ],
)
def test_a_wrong_column_is_named(columns, error, text):
    with pytest.raises(error, match=text):
        mixes(*columns)


def test_what_cannot_be_a_batch():
    @ct.jit
    def shift(x: u8, by: Const[int]) -> u8:
        return x << by

    @ct.jit
    def caller(x: u8):
        return mixes([KEY], [x])

    for arguments, text in [
        ((stir,), "takes a @ct.jit function"),
        ((mixes,), "not a batch"),
        ((mix, "key"), "a tuple of names"),
        ((mix, ["kee"]), "no parameter `kee`"),
        ((shift,), "`by` is a Const"),
        ((shift, ["x", "by"]), "a parameter that is not shared"),
    ]:
        with pytest.raises(TypeError, match=text):
            ct.batch(*arguments)
    assert (
        ct.batch(shift, ["by"])([1, 2], 3) == ct.batch(shift, ["by"]).bind(by=3)([1, 2]) == [8, 16]
    )
    with pytest.raises(ct.UnsupportedError, match="only from Python or C"):
        caller(1)


def test_each_row_has_its_own_exception():
    numbers, divisors = NUMBERS[:], [1] * 37
    numbers[20], numbers[30], divisors[3], divisors[4], divisors[36] = "7", -1, 0, 0, 0
    wanted = WANTED[:]
    wanted[20], wanted[30] = TypeError, ValueError
    wanted[3] = wanted[4] = wanted[36] = ZeroDivisionError
    assert kinds(ct.batch(mix, return_exceptions=True)(KEYS, numbers, divisors)) == wanted
    with pytest.raises(ZeroDivisionError, match="in row 3 of"):
        mixes(KEYS, numbers, divisors)


def test_a_range_is_checked_in_a_buffer_too():
    out, numbers = array.array("I", [9] * 3), array.array("I", [1, 2**32 - 1, 2])
    errors = ct.batch(mix, ["key"], return_exceptions=True).into(out, KEY, numbers)
    assert kinds(errors) == [None, ValueError, None]
    assert list(out) == [mix.py_func(KEY, 1), 0, mix.py_func(KEY, 2)]


def test_rows_of_any_length_and_size():
    messages = [source.randbytes(source.choice([0, 1, 5, 5, 5, 70])) for _ in range(60)]
    sizes = [source.choice([0, 0, 0, 3, 3_000_000 * (row == 9)]) for row in range(60)]
    wanted = list(map(tag.py_func, messages, sizes))
    sizes[40], wanted[40] = 2**60, MemoryError
    assert kinds(ct.batch(tag, return_exceptions=True)(messages, sizes)) == wanted


def test_rows_after_the_one_that_raises_are_not_written():
    blocks, wanted = ([[row, 0, 1] for row in range(20)] for _ in range(2))
    stops = [row == 11 for row in range(20)]
    for batch, rows in (ct.batch(scramble), blocks), (ct.batch(scramble).py_func, wanted):
        with pytest.raises(KeyError, match="stopped"):
            batch(rows, stops)
    assert blocks == wanted and blocks[11][0] != 11 and blocks[12] == [12, 0, 1]


def test_a_row_that_is_given_twice_is_written_twice():
    block, wanted = array.array("I", [1, 2, 3]), [1, 2, 3]
    ct.batch(scramble)([block] * 5, [False] * 5)
    for _ in range(5):
        scramble.py_func(wanted, False)
    assert list(block) == wanted


@ct.jit
def add_to(total: bytearray, more: Bytes[2]) -> None:
    total[0] = total[0] + more[0] & 255


def test_a_bytearray_in_several_rows_is_seen_in_order():
    def rows(seed):
        pool, pick = [bytearray([n, 1]) for n in range(9)], random.Random(seed).sample
        totals, others = zip(*(pick(pool, 2) for _ in range(1 + seed // 2)))
        return pool, totals, [memoryview(each) if seed % 2 else each for each in others]

    batch = ct.batch(add_to)
    for seed in range(30):
        (got, *columns), (wanted, *same) = rows(seed), rows(seed)
        assert batch(*columns) == batch.py_func(*same) and got == wanted


def test_written_rows_keep_their_lengths_and_are_let_go():
    totals = [bytearray(b"a" * length) for length in (1, 5, 0, 2)]
    with pytest.raises(IndexError) as caught:
        ct.batch(add_to)(totals, [bytearray(b"\1\1") for _ in totals])
    assert totals == [b"b", b"baaaa", b"", b"aa"] and caught.tb
    for each in totals:
        each.append(0)  # a BufferError, if it were still held


def test_wide_integers_and_results_with_parts():
    @ct.jit
    def parts(x: Range[-(2**70), 2**70], flag: bool):
        return [x, (x < 0, None)], x if flag else None, ()

    batch, numbers = ct.batch(parts, return_exceptions=True), [-(2**70), 2**70 - 1, 5]
    wanted = list(map(parts.py_func, numbers, [True, False, True]))
    assert batch(numbers, [True, False, True]) == wanted
    assert kinds(batch([2**70, 5, 5], [True, True, 1])) == [ValueError, wanted[2], TypeError]
    assert batch(numpy.array([[5, 0]]), [True]) == [wanted[2]]
    with pytest.raises(ValueError, match=r"`x` must have the shape \(rows, 2\)"):
        batch(numpy.array([5, 0]), [True])


def test_a_wiped_column_is_named():
    with Protected.zeros(4) as keys:
        pass
    with pytest.raises(ValueError, match="`key` has been wiped"):
        mixes(keys, [1])


def test_a_shared_struct_sees_each_row_in_turn():
    state, wanted = Counter(0, 1), Counter(0, 1)
    batch = ct.batch(count, shared=["state"])
    assert batch(state, NUMBERS) == [count.py_func(wanted, x) for x in NUMBERS]
    assert (state.calls, state.total) == (37, wanted.total)


def test_a_column_of_structs():
    states, wanted = ([Counter(97 + row % 3, row) for row in range(20)] for _ in range(2))
    batch = ct.batch(count, return_exceptions=True)
    assert kinds(batch(states, NUMBERS[:20])) == kinds(batch.py_func(wanted, NUMBERS[:20]))
    assert [(x.calls, x.total) for x in states] == [(x.calls, x.total) for x in wanted]


def test_a_buffer_of_structs_has_items_of_their_size():
    states = numpy.array([(1, 2)], numpy.dtype([("calls", "u1"), ("total", "u4")], align=True))
    assert ct.batch(count)(states, [3]) == [count.py_func(Counter(1, 2), 3)]
    assert states["calls"] == [2]
    with pytest.raises(TypeError, match="`state` must be a buffer of bytes, or of items of 8"):
        ct.batch(count)(numpy.zeros(2, "f4"), [3])


def test_protected_rows_stay_protected():
    wanted, batch = [derive.py_func(key).reveal() for key in KEYS], ct.batch(derive)
    for keys in Protected.join(KEYS), [Protected.from_bytes(KEYS[0]), *KEYS[1:]]:
        assert [each.reveal() for each in batch(keys)] == wanted
    batch.into(out := Protected.zeros(4 * 37), KEYS)
    assert out.reveal() == b"".join(wanted)
    with pytest.raises(TypeError, match="`out` must be one"):
        batch.into(bytearray(4 * 37), KEYS)


def test_into_checks_its_buffer():
    memory = numpy.zeros(5, "u4")
    for out, error, text in [
        (bytearray(15), ValueError, "4 rows of 4 bytes"),
        (bytes(16), TypeError, "writable"),
        (numpy.zeros(4, "f4"), TypeError, "a buffer of u32"),
        (memory[1:], ValueError, "overlaps"),
    ]:
        with pytest.raises(error, match=text):
            keyed.into(out, KEY, memory[:4])
    with pytest.raises(TypeError, match="fixed size"):
        ct.batch(tag).into(bytearray(4), [b""], [0])


def test_memory_does_not_grow_with_the_rows():
    numbers = numpy.arange(300_000, dtype="u4")
    out, keys = numpy.zeros_like(numbers), [KEY] * len(numbers)
    mixes.into(out[:1], keys[:1], numbers[:1])
    tracemalloc.start()
    mixes.into(out, keys, numbers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes // 2
    assert list(out[::9973]) == [mix.py_func(KEY, int(x)) for x in numbers[::9973]]


def test_threads_share_a_batch():
    got = []
    threads = [threading.Thread(target=lambda: got.append(mixes(KEYS, NUMBERS))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert got == [WANTED] * 4


def test_an_adaptive_bound_is_lifted():
    @ct.jit(max_iterations=ct.Adaptive([6]))
    def collatz(n: u32) -> u32:
        steps = u32(0)
        while n > 1:
            n, steps = 3 * n + 1 if n & 1 else n >> 1, steps + 1
        return steps

    batch = ct.batch(collatz)
    assert batch([1, 27, 6]) == [0, 111, 8]
    assert any("now 111" in each.detail for each in batch.report().releases)


def test_hashlib_runs_in_lanes():
    @ct.jit(target="avx2")
    def digest(message: Bytes[50]) -> Bytes[32]:
        return hashlib.sha3_256(message).digest()

    messages, batch = [source.randbytes(50) for _ in range(9)], ct.batch(digest)
    assert batch(messages) == [hashlib.sha3_256(each).digest() for each in messages]
    assert batch.report().lanes == 4


def test_check_and_pickle_take_a_batch():
    batch = pickle.loads(pickle.dumps(ct.batch(mix, ["key"], return_exceptions=True)))
    assert ct.check(batch, examples=20).examples == 20
