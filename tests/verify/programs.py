"""Small ctpy functions with something for each defence to protect.

The first six are the attacks in `test_papers.py`, written as a user would write them.
"""

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Secret, u8, u32
from tests.plain import chacha20

TABLE = bytes((7 * n + 3) % 256 for n in range(256))


@ct.jit
def bounds_check(key: Secret[Bytes[16]], x: Public[int], fill: Public[u8]) -> u8:
    a = bytearray(100)
    a[fill & 63] = fill
    r = 0
    if 0 <= x < 100:
        r = TABLE[a[x]]
    return r ^ key[0]


@ct.jit
def stale_load(s: Secret[u8], p: Public[u8], n: Public[Range[2]]) -> u8:
    c = bytearray(100)
    c[n] = s
    kept = c[0]
    c = bytearray(100)
    c[n] = p
    return TABLE[c[0]] ^ kept


def spread(value, n):
    cells = bytearray(100)
    cells[n] = value
    return cells[0] | cells[1]


@ct.jit
def shared_stack(s: Secret[u8], p: Public[u8], n: Public[Range[4]]) -> u8:
    kept = spread(s, n)
    return TABLE[spread(p, n)] ^ kept


@ct.jit
def last_block(message: Secret[bytes], p: Public[u8]) -> u8:
    block = bytearray(16)
    start = len(message) // 16 * 16
    for i in range(len(message) % 16):
        block[i] = message[start + i]
    return sum(block) & 255 ^ TABLE[p]


def identity(x):
    return x


@ct.jit
def return_table(p: Public[u8], s: Secret[u8]) -> u8:
    return TABLE[identity(p)] ^ identity(s)


def scramble(x, rounds):
    for _ in range(rounds):
        x = (x * 5 + 1) & 255
    return x


@ct.jit
def secret_as_tag(s: Secret[u8], p: Public[Range[4]]) -> u8:
    if p:
        return TABLE[scramble(p, p)]
    return scramble(s, p + 2)


@ct.jit
def stream(key: Secret[Bytes[16]], data: Secret[bytes], steps: Public[Bytes[4]]) -> bytes:
    out = bytearray(len(data))
    for i in range(len(data)):
        out[i] = data[i] ^ key[steps[i & 3] & 15]
    return bytes(out)


@ct.jit
def scatter(out: Secret[bytearray], at: Public[int], s: Secret[u8], hint: Public[Bytes[2]]) -> u8:
    if 0 <= at < len(out):
        out[at] = s
    return TABLE[hint[at & 1]]


@ct.jit
def histogram(data: Public[bytes], weights: Secret[Array[u32, 4]], at: Public[int]) -> u32:
    counts, sums = bytearray(100), ct.zeros(u32, 8)
    for i in range(min(len(data), 6)):
        counts[data[i] & 7] = i
        sums[data[i] & 7] += weights[i & 3]
    if 0 <= at < 8:
        sums[at] = weights[0]
    return sums[counts[at & 7] & 7]


@ct.jit
def pick(a: Secret[Array[u32, 40]], wanted: Secret[u32]) -> u32:
    best = u32(0)
    for i in range(len(a)):
        if i == wanted:
            best = a[i]
    return best


@ct.jit
def check(a: Secret[Bytes[8]], b: Secret[Bytes[8]], wanted: Public[bool]) -> u8:
    same = a == b
    if wanted and ct.declassify(same):  # the caller asked for the verdict
        return 1
    return a[0]


@ct.jit
def walk(out: Secret[bytearray], at: Public[int], s: Secret[u8], table: Public[bytes]) -> None:
    """A store past the end of `out` lands in the table."""
    state = 0
    for _ in range(at % 5 + 1):
        if 0 <= at < len(out):
            out[at] = s
        state = TABLE[table[state]] & 7


@ct.jit
def sample(stream: Secret[bytes], shown: Public[int]) -> u8:
    total = 0
    for i in range(len(stream)):
        if i < shown and ct.declassify(stream[i] != 0):  # the caller asked for so many
            total = (total + stream[i]) & 255
    return total


@ct.jit
def records(data: Public[bytes], buckets: Public[Range[1, 1 << 40]], key: Secret[Bytes[8]]) -> u8:
    """With a division and a minimum, of which LLVM would make branches, and a loop in a loop."""
    at = total = 0
    while at + 2 <= len(data):
        length = min(int.from_bytes(data[at : at + 2], "little"), 3)
        for i in range(length):
            total ^= key[(at + i) % buckets & 7]
        at += 2 + length
    return total


@ct.jit
def crowded(key: Secret[Bytes[32]], nonces: Public[bytes]) -> int:
    """The cipher's loop needs every register, so the flag is spilled in it."""
    for at in range(len(nonces)):
        block = chacha20.chacha20(key, bytes(12), nonces[at], bytes(64))
        if ct.declassify(sum(block) & 1):  # the caller learns which is the first
            return at
    return -1


KEEP_A_FLAG = [histogram, walk, sample, records]
PROGRAMS = [
    *(bounds_check, stale_load, shared_stack, last_block, return_table, secret_as_tag),
    *(stream, scatter, histogram, pick, check, walk, sample, records),
]
