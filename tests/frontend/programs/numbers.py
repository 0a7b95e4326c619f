"""Integers and vectors. Each function must compile and agree with CPython."""

import ctpy as ct
from ctpy import (
    Array,
    Bytes,
    Public,
    Range,
    Secret,
    Vec,
    i8,
    i16,
    i32,
    i64,
    i128,
    u8,
    u16,
    u32,
    u64,
    u128,
)

Byte = Range[256]

P = 2**255 - 19


@ct.jit
def int_is_exact(a: int, b: int):
    return a + b, a - b, a * b, -a, abs(a), ~a, a << 70, a >> 70


@ct.jit
def wide_signed_operators(a: Range[-(2**200), 2**200], b: Range[-(2**130), 2**64]):
    return a + b, a - b, a * b, a & b, a | b, a ^ b, a < b, a >= b, a >> 65


@ct.jit
def bools_are_integers(a: bool, b: bool):
    return a + b, a & b, a ^ b, -a, a << b, a * 7, int(a), bool(a + b)


@ct.jit
def secret_division(a: Range[-(2**40), 2**40], b: Range[-300, 300]):
    return divmod(a, b) if b else (0, 0)


@ct.jit
def wide_secret_division(a: Range[2**512], b: Range[1, 2**200]):
    return a // b, a % b


@ct.jit
def division_by_constants(a: Range[-(2**64), 2**64]):
    return a // 7, a % 7, a // -3, a % -3, a // 2**33, a % 10**20, a // 1


@ct.jit
def public_division_raises(a: Public[int], b: Public[Range[-2, 3]]):
    return a // b, a % b


@ct.jit
def secret_shifts(a: Range[-(2**150), 2**150], n: Range[200]):
    return a << n, a >> n, 1 << n


@ct.jit
def public_shift_raises(a: Byte, n: Public[Range[-2, 70]]):
    return a << n, a >> n


@ct.jit
def shift_by_a_huge_count(a: int, n: Range[2**70]):
    return a >> n


@ct.jit
def powers(a: Range[-9, 9], n: Range[6]):
    return a**3, a**0, 2**n, a**n, pow(a, 2)


@ct.jit
def modular_power(a: Range[2**64], e: Range[2**16], m: Range[1, 2**64]):
    return pow(a, e, m), pow(a, 65537, m), pow(3, e, 1009)


@ct.jit
def field_arithmetic(a: Range[2**256], b: Range[2**256]):
    return (
        a * b % P,
        (a - b) % P,
        a * b % (2**130 - 5),
        a * a % (2**192 - 2**64 - 1),
        a * b % 10**40,
    )


@ct.jit
def inverse(a: Range[1, P]):
    return pow(a, -1, P)


@ct.jit
def bit_methods(a: Range[-(2**130), 2**130], b: Byte):
    return a.bit_length(), a.bit_count(), b.bit_length(), b.bit_count()


@ct.jit
def bytes_and_integers(t: Bytes[11]):
    x = int.from_bytes(t, "big", signed=True)
    return x, x.to_bytes(13, "little", signed=True), int.from_bytes(t[:3]), t[0].to_bytes()


@ct.jit
def to_bytes_raises(x: Public[Range[-2, 2**17]]):
    return x.to_bytes(length=2, byteorder="big")


@ct.jit
def counter_is_bounded_by_its_trips(data: bytes):
    total = 0
    for x in data:
        total += x * x - 9
    return total


@ct.jit
def branch_bounds_a_value(data: bytes):
    x = 1
    for b in data:
        x = 2 * x + (b & 1)
        if x >= 1000:
            x -= 1000
    return x


@ct.jit
def fixed_types_wrap(a: u8, b: i16, c: u64, d: i128):
    return a + 200, a * b, b - c, c * d, -a, ~c, abs(b), a << 3, b >> 2, 1000 - a, d * d


@ct.jit
def fixed_comparisons_are_exact(a: u32, b: i32, c: u128, d: i8):
    return a < b, a == b, c > d, a > -1, d == 255


@ct.jit
def conversions(a: int):
    return u8(a), i8(a), u32(a), i64(a), u128(a), int(u16(a)) + 65536, i32(u8(a))


@ct.jit
def fixed_division_and_shifts(a: i8, b: i8, n: Range[20]):
    return (a // b if b else a), a << n, a >> n, u8(a) >> n, 1 << u8(n), a**2


@ct.jit
def rotations(a: u32, b: u128, c: i8, n: int):
    return ct.rotl(a, n), ct.rotr(a, 7), ct.rotl(b, n), ct.rotr(c, n), ct.rotl(a, 32)


@ct.jit
def carries(a: u64, b: u64, c: bool):
    return (
        ct.add_carry(a, b, c),
        ct.sub_borrow(a, b, c),
        ct.mul_wide(a, b),
        ct.mul_wide(i32(a), i32(b)),
    )


@ct.jit
def selection(s: Byte, a: u32, b: u32):
    return ct.select(s, a, b), ct.select(s > 9, (1, a), (2, b))


@ct.jit
def annotated_results(a: Byte) -> "tuple[u16, Range[-1, 2**70], Secret[bool], list[u8]]":
    return u16(a), (a << 60) - 1, a > 3, [u8(a), u8(1)]


@ct.jit
def vector_arithmetic(t: Bytes[64], x: u32):
    a, b = ct.load(Vec[u32, 8], t), ct.load(Vec[u32, 8], t, 32, "big")
    ct.store(t, 0, ct.rotl(a + b, 16) ^ (a * x - (b >> 3)) | ~a << 5)
    ct.store(t, 32, ct.select(a < b, a, -b))


@ct.jit
def vector_of_odd_length(t: Array[i16, 7]):
    v = ct.load(Vec[i16, 7], t)
    return list(v >> 2), list(v >= 0), list(Vec[i64, 7](v) * 2**40), v[-1]


@ct.jit
def vector_wider_than_any_register(t: Array[u8, 200], n: Range[8]):
    ct.store(t, 0, ct.rotr(ct.load(Vec[u8, 200], t) * 3, n))


@ct.jit
def vector_shuffles(t: Bytes[32]):
    a, b = ct.load(Vec[u32, 4], t), ct.load(Vec[u32, 4], t, 16)
    wide = ct.bitcast(Vec[u64, 2], a)
    return (
        list(ct.shuffle(a, [3, 3, 0])),
        list(ct.shuffle(a, b, range(7, -1, -1))),
        list(ct.mul_low32(wide, wide)),
    )


@ct.jit
def secret_lane(t: Bytes[16], i: Range[8]):
    return ct.load(Vec[u16, 8], t)[i]


@ct.jit
def vectors_in_a_list_and_an_array(data: bytes, s: bool):
    state = [Vec[u32, 4]([1, 2, 3, 4]), Vec[u32, 4](9)]
    saved = ct.zeros(Vec[u32, 4], 2)
    for i, x in enumerate(data):
        state[0] += state[1] ^ x
        if s:
            state.reverse()
        saved[i & 1] = state[0]
    return list(saved[0] + saved[1])


@ct.jit
def divisor_that_is_a_hard_quotient(a: Range[256], b: ct.i64):
    return 2**64 % (a // (int(b) or 1) or 1)
