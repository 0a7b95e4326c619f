"""What must not compile, and the line that each refusal names."""

import json
import linecache
import os
import random
import time

import pytest

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, i32, u32
from ctpy import LeakError as Leak
from ctpy import SafetyError as Unsafe
from ctpy import UnsupportedError as Unsupported

Byte = Range[256]
CASES = {}
SEEN = []
calls = 0


def refused(error, mentions=""):
    """The message must hold `mentions`, and point at a line that ends in `# here`."""

    def note(function):
        CASES[function.__name__] = function, error, mentions

    return note


@ct.struct
class State:
    used: Public[Byte]


@refused(Leak, "key")
def public_result(key: Byte) -> Public[int]:
    x = key + 1
    return x  # here


@refused(Unsupported, "cannot stop here")
def a_variable_that_changes_while_its_generator_waits(x: Byte):
    def adder():
        nonlocal x
        x += yield  # here
        yield x

    adding = adder()
    next(adding)
    x = 0
    return adding.send(1)


@refused(Leak, "key")
def public_result_through_control(key: Byte) -> Public[int]:
    x = 0
    if key:
        x = 1
    return x  # here


@refused(Leak, "key")
def public_result_through_an_index(key: Range[2]) -> Public[int]:
    t = [0, 0]
    t[key] = 1
    return t[0]  # here


@refused(Leak, "key")
def public_result_through_a_loop(key: Byte, n: Public[Byte]) -> Public[int]:
    a = b = 0
    for _ in range(n):
        a, b = b, key
    return a  # here


@refused(Leak, "key")
def public_buffer(key: Byte, out: Public[Bytes[1]]):
    out[0] = key  # here


@refused(Leak, "key")
def public_buffer_after_a_secret_return(key: Byte, out: Public[Bytes[1]]):
    if key:
        return
    out[0] = 1  # here


@refused(Leak, "key")
def public_field(key: Byte, state: State):
    state.used = key  # here


@refused(Leak)
def random_bytes_are_secret() -> Public[Bytes[4]]:
    return ct.random_bytes(4)  # here


@refused(Leak, "declassify")
def declassify_under_a_secret(a: Byte, b: Byte):
    if a:
        return ct.declassify(b)  # here
    return 0


@refused(Leak, "declassify")
def declassify_after_a_secret_return(a: Byte, b: Byte):
    if a:
        return 0
    return ct.declassify(b)  # here


@refused(Leak, "length")
def secret_length(n: Byte):
    return bytes(n)  # here


@refused(Leak, "length")
def secret_slice_length(n: Range[4], t: Bytes[4]):
    return t[:n]  # here


@refused(Leak, "length")
def append_under_a_secret(s: bool):
    out = bytearray()
    if s:  # here
        out.append(1)  # here
    return out  # here


@refused(Unsafe)
def secret_index_out_of_range(i: Range[5], t: Bytes[4]):
    return t[i]  # here


@refused(Unsafe)
def secret_divisor(a: Byte, b: Byte):
    return a // b  # here


@refused(Unsafe)
def secret_shift_count(a: Byte, n: Range[-1, 8]):
    return a << n  # here


@refused(Unsafe)
def secret_byte_store(t: Bytes[1]):
    t[0] += 1  # here


@refused(Unsafe)
def secret_assert(a: Byte):
    assert a != 77  # here


@refused(Unsafe)
def raise_under_a_secret(a: Byte):
    if a == 3:
        raise ValueError("three")  # here


@refused(Unsafe)
def secret_key_not_in_a_dict(a: Range[3]):
    return {0: 1, 1: 2}[a]  # here


@refused(Unsafe)
def public_error_after_a_secret_return(s: bool, t: Bytes[4], i: Public[Byte]):
    if s:
        return 0
    return t[i]  # here


@refused(ct.CompileError, "acc")
def unbounded_value(data: bytes):
    acc = 0
    for x in data:  # here
        acc = acc * 31 + x  # here
    return acc


@refused(ct.CompileError, "max_iterations")
def unbounded_secret_loop(x: Range[1, 2**16]):
    while x != 1:  # here
        x = (3 * x + 1 if x & 1 else x >> 1) & 0xFFFF
    return x


def countdown(n):
    return 0 if n == 0 else countdown((n * 5 + 1) & 255)  # here


@refused(ct.CompileError, "max_depth")
def unbounded_secret_recursion(n: Byte):
    return countdown(n)


@refused(ct.CompileError, "u32")
def mixed_signs(a: u32, b: i32):
    return a + b  # here


@refused(ct.CompileError)
def fixed_on_one_path(s: bool, a: u32):
    x = a if s else 2**32 - 1  # here
    return x + 1  # here


@refused(ct.CompileError)
def frozen_nonce(x: Byte):
    return os.urandom(1)[0] ^ x  # here


@refused(ct.CompileError)
def frozen_clock(x: Byte):
    return time.time_ns() + x  # here


def roll():
    return random.randrange(6)  # here


@refused(ct.CompileError)
def frozen_die_in_a_helper(x: Byte):
    return roll() + x


@refused(ct.CompileError)
def output(x: Byte):
    print(x)  # here


@refused(ct.CompileError)
def write_to_a_captured_list(x: Byte):
    SEEN.append(1)  # here


@refused(ct.CompileError)
def write_to_a_global(x: Byte):
    global calls  # here
    calls += 1  # here


@refused(Unsupported)
def true_division(x: Byte):
    return x / 2  # here


@refused(Unsupported)
def floating_point(x: Byte):
    return int(x * 0.5)  # here


@refused(ct.LeakError)
def text_of_a_secret(x: Byte):
    return str(x).encode()  # here


@refused(ct.CompileError)
def resized_parameter(data: bytearray):
    data += b"x"  # here


@refused(Unsupported)
def length_from_buffer_contents(sizes: Public[Array[Range[2**62], 2]]):
    return bytes(sizes[0])  # here


@refused(Unsupported, "limit")
def too_much_to_unroll(x: Byte):
    for i in ct.unroll(range(10**9)):  # here
        x ^= i & 255  # here
    return x


@refused(Unsupported, "limit")
def too_wide_a_constant(x: Byte):
    return x + (1 << 10**9)  # here


@refused(Unsupported, "limit")
def too_wide_a_value(x: Range[2**30]):
    return 1 << x  # here


@refused(Unsupported, "limit")
def too_large_a_power(x: Byte):
    return x + 7**10**10  # here


@refused(Unsupported, "limit")
def too_long_a_scan(t: Bytes[2**30], i: Range[2**30]):
    return t[i]  # here


@refused(Unsupported, "limit")
def too_long_a_list(x: Byte):
    return ([x] * 10**10)[0]  # here


@refused(Unsupported, "limit")
def too_large_a_frame(x: u32, i: Public[Range[2**32]]):
    t = ct.zeros(u32, 2**32)  # here
    t[i] = x
    return t[i ^ 1]


HUGE = bytes(2**24 + 1)


@refused(Unsupported, "limit")
def too_large_a_constant(i: Public[Byte]):
    return HUGE[i]  # here


def forever(n):
    return forever(n + 1)  # here


@refused(Unsupported, "limit")
def endless_recursion(x: Byte):
    return forever(0) + x


@refused(Unsafe, "index")
def index_one_past_where_a_loop_stops(data: bytes):
    i = 0
    while i < len(data) and data[i] == 0:
        i += 1
    return data[i]  # here


@refused(Unsafe, "index")
def index_that_moves_both_ways(data: bytes, steps: Bytes[40]):
    if len(data) == 0:
        return 0
    i, total = len(data) - 1, 0
    for step in steps * 20:
        total ^= data[i]  # here
        i = i // 2 if step else i + 1
    return total


@refused(Unsupported, "one length")
def rows_of_free_and_differing_lengths(n: Public[Byte], i: Public[Byte]):
    return [[0] * k for k in range(n)][i][0]  # here


@refused(Unsafe, "no item")
def next_of_what_may_be_empty(data: Bytes[4]):
    return next(x for x in data if x)  # here


@refused(Unsupported, "list of run-time length")
def block_written_after_it_is_listed(data: bytes):
    blocks, block = [], bytearray(2)
    for byte in data:
        block[0] = byte  # here
        blocks.append(block)
    return b"".join(blocks)


@refused(Unsupported, "list of run-time length")
def block_written_a_round_after_it_is_listed(data: bytes):
    blocks, block = [], bytearray(2)
    for byte in data:
        block[0] = byte  # here
        block = bytearray(2)
        blocks.append(block)
    return b"".join(blocks)


@refused(Unsupported, "list of run-time length")
def block_written_through_its_list(data: bytes):
    blocks = [data[i : i + 2] for i in range(len(data))]
    blocks[0][0] = 1  # here
    return b"".join(blocks)


@pytest.mark.parametrize("name", CASES)
def test_refused_at_its_line(name):
    function, error, mentions = CASES[name]
    with pytest.raises(error, match=mentions or None) as caught:
        ct.jit(function).compile()
    position = caught.value.position
    assert linecache.getline(position.file, position.line).rstrip().endswith("# here"), caught.value
    assert (SEEN, calls) == ([], 0)


def test_what_a_library_captures_is_not_asked_for_as_an_argument():
    def dump(x: Byte):
        return json.dumps([x]).encode()

    with pytest.raises(Unsupported) as caught:
        ct.jit(dump).compile()
    lines = str(caught.value).splitlines()
    assert lines[1].endswith("return json.dumps([x]).encode()")
    assert lines[-1].startswith("Capture only numbers")
