"""Fixed types, vectors, arrays and the built-in operations, against NumPy and `struct`."""

import operator
import pickle
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpy as ct
from ctpy import Array, Bytes, Range, Vec, i8, i32, u8, u16, u32, u64, u128

NUMPY = {
    getattr(ct, f"{sign}{bits}"): np.dtype(f"{sign}{bits // 8}")
    for sign in "ui"
    for bits in (8, 16, 32, 64)
}
LANEWISE = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
each_type = pytest.mark.parametrize("kind", NUMPY)


@each_type
@given(raw=st.binary(min_size=64, max_size=64), count=st.integers(0, 7))
def test_scalars_and_lanes_wrap_as_numpy_does(kind, raw, count):
    a, b = np.frombuffer(raw, NUMPY[kind])[:8].reshape(2, 4)
    x, y = Vec[kind, 4](a), Vec[kind, 4](b)
    for operation in LANEWISE:
        wanted = operation(a, b).tolist()
        assert list(operation(x, y)) == list(map(operation, x, y)) == wanted
        assert list(map(operation, a.tolist(), y)) == wanted
        assert list(operation(int(a[0]), y)) == operation(a[0], b).tolist()
    for operation in (operator.lshift, operator.rshift):
        wanted = operation(a, count).tolist()
        assert list(operation(x, count)) == [operation(lane, count) for lane in x] == wanted
    for operation in (operator.neg, operator.invert):
        assert list(operation(x)) == list(map(operation, x)) == operation(a).tolist()
    for operation in COMPARISONS:
        assert list(operation(x, y)) == (-operation(a, b).astype(a.dtype)).tolist()
    with np.errstate(over="ignore"):
        for operation in (operator.floordiv, operator.mod):
            assert list(map(operation, x, y | 1)) == operation(a, b | 1).tolist()
    assert [lane**count for lane in x] == (a**count).tolist()
    assert list(map(abs, x)) == np.abs(a).tolist()


def test_the_widest_operand_gives_the_type():
    cases = [
        (u8(200) + u16(100), u16, 300),
        (u8(200) + 100, u8, 44),
        (i8(-1) + u32(0), u32, 2**32 - 1),
        (u8(1) << u32(8), u8, 0),
        (u32(1) << i32(4), u32, 16),
        (u8(1) << 10**12, u8, 0),
        (1 << u8(9), int, 512),
        (3 ** u8(6), u8, 729 % 256),
        (pow(u8(3), 100, 1001), int, pow(3, 100, 1001)),
        (divmod(1000, u8(3))[0], u8, 333 % 256),
        (u128(0) - 1, u128, 2**128 - 1),
        (pickle.loads(pickle.dumps(u16(7))), u16, 7),
    ]
    assert [(type(got), got) for got, _, _ in cases] == [case[1:] for case in cases]


@pytest.mark.parametrize(
    "error, code",
    [
        (TypeError, "u32(1) + i32(1)"),
        (TypeError, "u32(1.5)"),
        (ValueError, "u32(2) ** -1"),
        (ValueError, "u32(2) << -1"),
        (TypeError, "bool(Vec[u8, 2](1))"),
        (TypeError, "Vec[u8, 2](1) + Vec[u8, 4](1)"),
        (TypeError, "Vec[u128, 2]"),
        (ValueError, "Vec[u8, 2]([1, 2, 3])"),
        (ValueError, "Vec[u8, 2](1) << 8"),
        (ValueError, "Vec[u8, 2](1) << 256"),
        (ValueError, "ct.zeros(Range[1, 5], 2)"),
        (TypeError, "ct.rotl(1, 1)"),
        (IndexError, "ct.load(u32, bytes(8), 5)"),
        (IndexError, "ct.load(u32, bytes(8), -4)"),
        (TypeError, "ct.store(bytes(4), 0, u32(1))"),
        (TypeError, "ct.store(bytearray(8), 0, 1)"),
        (IndexError, "ct.shuffle(Vec[u8, 2](1), [2])"),
        (TypeError, "ct.bitcast(Vec[u32, 1], Vec[u8, 2](1))"),
        (TypeError, "ct.add_carry(i8(1), i8(1))"),
        (ValueError, "ct.add_carry(u8(1), u8(1), 2)"),
        (ValueError, "ct.has('avx9')"),
    ],
)
def test_mistakes_are_errors(error, code):
    with pytest.raises(error):
        eval(code)


def test_an_array_converts_what_is_stored_and_slices_are_views():
    grid = ct.zeros(Array[u8, 4], 2)
    grid[1][::2] = [257, -1]
    grid[0] = grid[1]
    grid[0][1:] = grid[0][:3]
    assert grid == [[1, 1, 0, 255], [1, 0, 255, 0]]
    assert type(grid[0][0]) is u8
    small = ct.zeros(Range[5], 2)
    with pytest.raises(ValueError):
        small[0] = 5
    with pytest.raises(ValueError):
        small[:] = [1]
    rows = ct.zeros(Bytes[2], 2)
    rows[1][0] = 7
    assert rows.tolist() == [b"\0\0", b"\7\0"]


@given(raw=st.binary(min_size=24, max_size=24), at=st.integers(0, 8))
def test_loads_and_stores_agree_with_struct(raw, at):
    for order, prefix in (("little", "<"), ("big", ">")):
        assert (ct.load(i32, raw, at, order),) == struct.unpack_from(f"{prefix}i", raw, at)
        lanes = ct.load(Vec[u32, 4], raw, at, order)
        assert lanes.lanes == struct.unpack_from(f"{prefix}4I", raw, at)
        buffer = bytearray(24)
        ct.store(buffer, at, lanes, order)
        assert buffer == bytes(at) + raw[at : at + 16] + bytes(8 - at)
    words = ct.zeros(u32, 6)
    ct.store(words, 1, ct.load(Vec[u8, 6], raw))
    assert words == struct.unpack("<6I", bytes(4) + raw[:6] + bytes(14))
    assert ct.bitcast(Vec[u16, 12], ct.load(Vec[u64, 3], raw)).lanes == struct.unpack("<12H", raw)


@given(a=st.integers(0, 2**64 - 1), b=st.integers(0, 2**64 - 1), carry=st.integers(0, 1))
def test_limb_operations_are_exact(a, b, carry):
    assert ct.add_carry(u64(a), u64(b), carry)[::-1] == divmod(a + b + carry, 2**64)
    assert ct.sub_borrow(u64(a), u64(b), carry) == ((a - b - carry) % 2**64, a < b + carry)
    assert ct.mul_wide(u64(a), u64(b))[::-1] == divmod(a * b, 2**64)
    assert ct.mul_low32(Vec[u64, 1](a), Vec[u64, 1](b))[0] == (a % 2**32) * (b % 2**32)
    digits, places = f"{a:064b}", b % 64
    assert ct.rotl(u64(a), b) == int(digits[places:] + digits[:places], 2)
    assert ct.rotr(ct.rotl(ct.i64(a), b), b) == ct.i64(a)


def test_shuffle_and_select_pick_lanes():
    a, b = Vec[u8, 2]([1, 2]), Vec[u8, 2]([3, 4])
    assert ct.shuffle(a, [1, 1, 0]).lanes == (2, 2, 1)
    assert ct.shuffle(a, b, [3, 0]).lanes == (4, 1)
    assert ct.select(a == 2, a, b).lanes == (3, 2)
