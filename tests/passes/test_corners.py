"""Programs that probe where one pass's assumption meets another's. CPython is the oracle."""

import struct

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Secret, u8, u32
from tests.support.compare import assert_agrees

Byte = Range[256]
Small = Public[Range[40]]
CASES = []


def case(function=None, **options):
    if function is None:
        return lambda f: case(f, **options)
    CASES.append(ct.jit(**options)(function))
    return CASES[-1]


@case
def result_longer_than_declared(n: Small, x: Byte) -> Bytes[4]:
    out = bytearray(4 + 100 * (n & 3))
    for i in range(len(out)):
        out[i] = x
    return out


@case
def prefix_of_bytes_grown_in_place(data: Bytes[5], more: bytes):
    short = bytes(data)
    long = short
    long += more
    other = short
    other += b"!"
    return short, long, other


@case
def earlier_round_keeps_its_bytes(data: bytes):
    out = before = b""
    for x in data:
        before = out
        out += bytes([x, x ^ 1])
    return before, out


@case
def buffers_swap_each_round(a: Bytes[3], n: Small):
    x, y = bytearray(a), bytearray(3)
    for i in range(n):
        y[i % 3] = (x[(i + 1) % 3] + i) & 255
        x, y = y, x
    return x, y


@case
def slice_outlives_a_write(a: Bytes[8], n: Small):
    b = bytearray(a)
    head = b[2:6]
    total = 0
    for i in range(n):
        total += head[i & 3]
        b[2 + (i & 3)] = 0
    return total, head, b


@case
def buffer_returned_from_a_secret_round(a: Bytes[6]):
    for i in range(6):
        block = bytearray([i, a[i]])
        if a[i] > 200:
            return block
        block[0] = 9
    return bytearray(2)


@case
def public_return_after_a_secret_break(a: Bytes[4], n: Small):
    for i in range(n):
        if a[i & 3] < 50:
            break
        if i == 5:
            return -1
    else:
        return -2
    return i


@case
def masked_path_has_a_huge_count(n: Public[Range[2**62]], s: Byte):
    total = 0
    if n < s:
        for i in range(n):
            total += i
    return total & 0xFFFF


@case
def masked_store_is_far_outside(buffer: Bytes[8], i: Public[Range[2**40]], s: Range[9]):
    if i < s:
        buffer[i] = 0


@case
def masked_divisor_is_zero(p: Public[Range[-3, 3]], s: Range[-3, 3]):
    return 100 // p if p == s and s != 0 else 7


@case
def secret_exit_before_a_public_end(k: Range[16], n: Small):
    rounds = 0
    for _ in range(n):
        if not k:
            break
        k -= 1
        rounds += 1
    return rounds


@case
def fixed_type_after_an_exact_start(items: Array[u32]):
    total = 0
    for x in items:
        total = total * 31 + x
    return u32(total)


@case
def store_at_a_secret_offset(out: Bytes[40], part: Bytes[9], at: Range[32], s: bool):
    if s:
        out[at : at + 9] = part


@case
def slice_of_any_length_at_a_secret_offset(data: bytes, at: Range[2**16]):
    if len(data) < 12 or at > len(data) - 12:
        return bytes(12)
    return bytes(data[at : at + 12])


@case
def look_ups_between_writes(table: Bytes[48], a: Array[Range[48], 6]):
    first = [table[i] for i in a[:3]]
    table[a[3]] = first[0]
    return first + [table[i] for i in a] + [table[table[a[0]] % 48]]


@case
def look_ups_of_words(table: Array[ct.i32, 21], a: Array[Range[21], 11]):
    return [table[i] for i in a]


@case(stride=64)
def lines_of_a_local(a: Array[Range[300], 4], x: u32):
    table = ct.zeros(u32, 300)
    for i in a:
        table[i] += x
    return table[a[0]], table[299 - a[1]]


@case(stride=4)
def words_of_a_constant(i: Range[13], j: Range[3, 9]):
    return b"constant time"[i], b"constant time"[j]


@case
def padded_to_a_block(message: bytes):
    data = bytearray(message) + b"\x80"
    while len(data) * 8 % 128 != 64:
        data.append(0)
    return data + struct.pack(">Q", len(message))


@case
def prefix_sums(keys: Array[Range[12], 9]):
    counts = [0] * 12
    for key in keys:
        counts[key] += 1
    for i in range(1, 12):
        counts[i] += counts[i - 1]
    return counts


@case
def field_elements_at_their_limits(a: Range[2**256], b: Range[2**256], n: Small):
    p = 2**255 - 19
    for _ in range(n):
        a, b = (a + b) * (a - b) % p, (b - a) ** 2 % p
    return a % p, b % p


@case
def product_too_large_to_unroll(a: Range[-(2**900), 2**900], b: Range[2**1000]):
    return a * b, a * b % (2**521 - 1), b // (a or 1)


@case(secret_errors="defer")
def nothing_is_released_after_an_error(k: Byte, table: Public[Bytes[4]]):
    assert k < 4
    return table[ct.declassify(k)]


@case
def stepped_views(a: Array[u8, 7]):
    a[1::2] = [1, 2, 3]
    return list(a[::-1]), sum(int(x) for x in a[::3])


PERMUTATION = [(i * 167 + 13) % 256 for i in range(256)]
SQUARES = {i * i: i for i in range(20)}


@case
def searches_in_constants(x: Byte, y: Range[400]):
    root = SQUARES[y] if y in SQUARES else -1
    return PERMUTATION.index(x), root, b"0123456789abcdef".find(x), x in b"aeiou"


@case
def both_arms_append(text: bytes):
    out = bytearray()
    for c in text:
        if 65 <= c <= 90:
            out.append(c + 32)
        else:
            out.append(c)
    return bytes(out)


@case
def lists_swap_on_a_secret(k: Byte, a: Bytes[5], b: Bytes[5], n: Small):
    p, q = list(a), list(b)
    for i in range(n):
        if k >> (i & 7) & 1:
            p, q = q, p
        p = [(x + 3 * y) & 255 for x, y in zip(p, q)]
    return p, q


@case
def a_secret_picks_the_list_to_write(k: Byte, n: Small):
    even, odd = [0, 0], [0, 0]
    for i in range(n):
        chosen = odd if k >> (i & 7) & 1 else even
        chosen[0] += i
    return even, odd


@case
def function_defined_in_some_rounds(s: Range[9]):
    total = 0
    for k in range(s):
        if k & 1:

            def double(x):
                return 2 * x

            total += double(k)
    return total


@case
def chained_in_place(iv: Bytes[4], data: bytes):
    view, previous = memoryview(data), memoryview(iv)
    for at in range(0, len(data) - 3, 4):
        for i in range(4):
            view[at + i] ^= previous[i]
        previous = view[at : at + 4]


@case
def arguments_take_turns(a: Bytes[3], b: Bytes[3], n: Small):
    for i in range(n):
        b[i % 3] = a[(i + 1) % 3] ^ 1
        a, b = b, a


@case
def array_made_on_both_paths(s: bool, x: u32, n: Small):
    words = ct.zeros(u32, 5)
    for _ in range(n):
        fresh = ct.zeros(u32, 5)
        fresh[4] = words[4] + x
        words = fresh if s else words
    return words


def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


@case
def recursion_that_a_range_ends(n: Public[Range[6]], s: Range[4]):
    return factorial(n), factorial(s)


@case
def mask_of_an_odd_vector(a: Bytes[5], b: Bytes[5]):
    x, y = ct.load(ct.Vec[u8, 5], a), ct.load(ct.Vec[u8, 5], b)
    return list(ct.select(x <= y, x, y))


@case
def long_loop_of_constants(x: Secret[Byte]):
    total = 0
    for i in range(2000):
        for j in range(2000):
            total = (total + i * j) & 255
    return total ^ x


@pytest.mark.parametrize("function", CASES, ids=lambda f: f.__name__)
def test_agrees_with_cpython(function):
    assert_agrees(function, calls=1 if function is long_loop_of_constants else 60)


@ct.jit
def widened_lane_steers(a: Public[Bytes[64]], out: Bytes[1]):
    v = ct.Vec[ct.i16, 32](ct.load(ct.Vec[ct.i8, 32], a))
    if (v >> (v & 15))[21] < 0:
        out[0] = 1


def test_widening_on_sse2_reads_no_stale_register():
    assert_agrees(widened_lane_steers, targets=("baseline",))


def test_a_padded_mask_is_not_folded_into_a_load():
    assert_agrees(mask_of_an_odd_vector, targets=("avx512",))
