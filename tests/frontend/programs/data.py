"""Sequences and structs. Each function must compile and agree with CPython."""

import struct

import ctpy as ct
from ctpy import (
    Array,
    Bytes,
    Public,
    Range,
    i16,
    i32,
    u8,
    u16,
    u32,
)

Byte = Range[256]

SQUARES = {n: n * n for n in (1, 2, 3, 5, 8, -1)}
ORDER = [3, 1, 0, 2]
GRID = [[1, 2, 3], [40, 50, 60]]


@ct.jit
def unpacking(b: Bytes[5]):
    first, *middle, last = b
    (p, q), [r] = middle[:2], middle[2:]
    return [*middle, first], (last, *(p, q)), r


@ct.jit
def list_methods(a: Byte, b: Byte):
    items = [a]
    items.append(b)
    items.extend((1, a + b))
    items.insert(1, 9)
    last = items.pop()
    other = items.copy()
    other.reverse()
    items.pop(0)
    del other[0]
    other += [last]
    return items, other, other.count(a)


@ct.jit
def list_clear_and_sort(b: Bytes[4]):
    items = [1]
    items.clear()
    items.extend(b)
    items.sort()
    return items


@ct.jit
def lists_alias(a: Byte, s: bool):
    row = [0, 0]
    grid = [row] * 2
    if s:
        grid[0][1] = a
    return grid[1][1], row[1]


@ct.jit
def list_slices(b: Bytes[6]):
    items = list(b)
    items[1:3] = [7]
    items[::2] = items[:3]
    return items[::-1], items[-2:], items[4:1], items[1:99]


@ct.jit
def comprehensions(b: Bytes[3]):
    x = 5
    return [x * y for x in b for y in range(4) if y != 2], tuple(v + 1 for v in b), x


@ct.jit
def sequence_operators(a: Range[3], b: Range[3]):
    t = (a, b)
    return (
        t + (1,),
        [a] * 2 + 2 * [b],
        t == (b, a),
        [a] != [b],
        2 in t,
        a not in (0, b),
        t == [a, b],
    )


@ct.jit
def membership(a: Range[12], b: Bytes[4]):
    return a in range(2, 9, 3), a in SQUARES, a in b, a in b"\x01\x04", a in {1, 7}


@ct.jit
def constant_dict(k: Range[-1, 9]):
    return SQUARES.get(k, -7), SQUARES[k] if k in SQUARES else 0


@ct.jit
def constant_dict_raises(k: Public[Range[-1, 9]]):
    return SQUARES[k]


@ct.jit
def index_method(k: Range[4], p: Public[Range[6]]):
    return ORDER.index(k), bytes(ORDER).index(k), ORDER.index(p)


@ct.jit
def nested_constant(i: Range[2], j: Range[-3, 3]):
    return GRID[i][j], GRID[i]


@ct.jit
def public_index_raises(t: Bytes[4], i: Public[Range[-6, 6]]):
    return t[i]


@ct.jit
def public_index_of_any_size(t: bytes, i: Public[int]):
    t[0] = 1
    return t[i]


@ct.jit
def secret_index_into_free_length(t: bytes, i: Byte):
    if i < len(t):
        t[i] ^= 1
        return t[i]
    return -1


@ct.jit
def secret_store_into_a_list(i: Range[5], j: Range[5], x: Range[2**70]):
    items = [0, -1, 2, 3, 4]
    items[i] = x
    items[j] += 1
    return items


@ct.jit
def slices_with_run_time_ends(t: bytes, a: Public[Range[-9, 9]], b: Public[Range[-9, 9]]):
    return t[a:b], t[a:], t[:b], t[::-1], t[a:b:2]


@ct.jit
def slice_at_a_secret_offset(t: Bytes[40], at: Range[33]):
    return t[at : at + 8]


@ct.jit
def store_at_a_secret_offset(t: Bytes[20], at: Range[17], new: Bytes[4]):
    t[at : at + 4] = new


@ct.jit
def secret_slice_is_iterated(t: Bytes[12], a: Range[14], b: Range[14]):
    return sum(t[a:b])


@ct.jit
def memoryview_does_not_copy(t: Bytes[8]):
    view = memoryview(t)[2:]
    view[0] = view[-1]
    view[1:3] = b"ab"
    return bytes(view[:4]), len(view)


@ct.jit
def bytes_are_copied(t: Bytes[4]):
    before = bytes(t)
    t[0] ^= 255
    return before, t


@ct.jit
def bytes_concatenated_and_repeated(a: bytes, b: Bytes[2], n: Public[Range[-1, 5]]):
    return a + b, b * n, b"<" + a * 2 + b">"


@ct.jit
def bytes_of_run_time_length(n: Public[Range[-1, 40]], x: Byte):
    out = bytearray(n)
    for i in range(n):
        out[i] = x ^ i
    return out


@ct.jit
def bytes_grown_in_a_loop(data: bytes):
    out = bytearray()
    for x in data:
        out.append(x ^ 1)
        out += b"-"
        out.extend([x, x >> 1])
    return bytes(out)


@ct.jit
def bytes_grown_under_a_public_test(data: Public[Bytes[8]]):
    out = b""
    for x in data:
        if x & 1:
            out += bytes([x])
    return out


@ct.jit
def bytes_from_a_generator(a: bytes, b: bytes):
    return bytes(x ^ y for x, y in zip(a, b))


@ct.jit
def bytes_from_a_list_comprehension(a: bytes):
    return bytes([x ^ 0x36 for x in a])


@ct.jit
def bytes_chosen_by_a_secret(s: bool, a: Bytes[5], b: Bytes[5]):
    return a if s else b


@ct.jit
def bytes_compared(a: bytes, b: bytes):
    return a == b, a != b, a[:1] == b[:1], a == b"", bool(a)


@ct.jit
def joined(a: Bytes[3], data: bytes):
    return b"".join([a, data, a]), b"".join(x.to_bytes(2, "big") for x in data)


@ct.jit
def iteration_builtins(a: Bytes[4], b: Bytes[3]):
    return list(enumerate(a, 2)), list(zip(a, b, range(9))), list(reversed(b)), tuple(range(len(a)))


@ct.jit
def iteration_builtins_of_free_length(a: bytes, b: bytes):
    h = 0
    for i, (x, y) in enumerate(zip(reversed(a), b), start=1):
        h = (h * 7 + i * x - y) & 0xFFFFFF
    return h


@ct.jit
def reductions(a: Bytes[4]):
    return min(a), max(a), max(a[0], a[1], 99), sum(a, -5), all(a), any(a), abs(a[0] - a[1])


@ct.jit
def reductions_of_free_length(a: bytes):
    return sum(a), all(a), any(x > 250 for x in a), max(a, default=-1), min(a)


@ct.jit
def reduction_with_a_key(a: Bytes[4]):
    return max(range(4), key=lambda i: a[i])


@ct.jit
def packing(a: Range[-128, 128], b: Range[2**16], c: int, d: bool):
    return struct.pack("<bHq?", a, b, c, d), struct.pack(">2H2xQ", b, 1, b)


@ct.jit
def packing_raises(a: Public[Range[-2, 300]]):
    return struct.pack("B", a)


@ct.jit
def unpacking_structs(t: Bytes[15]):
    return struct.unpack("<bHiQ", t), struct.unpack("!h4sxq", t)


@ct.jit
def array_slices_are_views(t: Array[u16, 6]):
    tail = t[2:]
    tail[0] += t[0]
    t[4:] = t[:2]
    return tail[1:], len(tail)


@ct.jit
def array_of_free_length(t: Array[i32]):
    total = i32(0)
    for i in range(len(t)):
        total += t[i]
        t[i] = total
    return total


@ct.jit
def array_of_wide_items(t: Array[Range[-(2**100), 2**100], 3], i: Range[3]):
    return t[i] * t[0]


@ct.jit
def array_of_bools(t: Array[bool, 4], i: Range[4]):
    t[i] = not t[i]
    return sum(t)


@ct.jit
def array_store_is_checked(t: Array[Range[10], 2], x: Public[Range[14]]):
    t[0] = 1
    t[1] = x


@ct.jit
def nested_arrays(t: Array[Array[u8, 3], 4], i: Range[4], j: Range[3]):
    t[i][j] += 1
    t[0], t[1][0] = t[3], 9
    return t[i]


@ct.jit
def array_of_bytes(t: Array[Bytes[3], 4], i: Range[4]):
    return bytes(t[i])


@ct.jit
def zeros_of_run_time_length(n: Public[Range[9]], x: u32):
    t = ct.zeros(u32, n)
    for i in range(n):
        t[i] = x * i
    return t


@ct.jit
def zeros_are_fresh_in_a_loop(data: bytes):
    h = u8(0)
    for x in data:
        t = ct.zeros(u8, 4)
        t[x & 3] += x
        h = h * 3 + t[1]
    return h


@ct.jit
def loads_and_stores(t: bytes, i: Public[Range[-1, 12]]):
    ct.store(t, 0, ct.load(u32, t, i, "big") + 1)
    return ct.load(i16, t, i)


@ct.struct
class Counter:
    used: Public[Range[5]]
    total: u32
    block: Bytes[4]

    def push(self, x):
        if self.used == 4:
            self.total += ct.load(u32, self.block)
            self.used = 0
        self.block[self.used] = x
        self.used += 1


@ct.struct
class Pair:
    flag: bool
    left: Counter
    words: Array[i16, 3]


@ct.jit
def struct_holds_streaming_state(state: Counter, data: bytes):
    for x in data:
        state.push(x)


@ct.jit
def nested_struct(pair: Pair, i: Range[3]):
    if pair.flag:
        pair.left.total ^= 1
    pair.words[i] -= 1
    return pair.left.used


@ct.jit
def struct_as_local_and_result(x: Byte):
    state = Counter(total=x)
    state.push(x)
    return state


@ct.jit
def a_slice_assigned_between_two_lengths(data: bytes):
    out = bytearray(data)
    del out[0]
    out[len(out) - 1 : len(data)] = data
    return out
