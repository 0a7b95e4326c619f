"""Everyday loops. Each function must compile and agree with CPython."""

import itertools

import ctpy as ct
from ctpy import Array, Bytes, Public, Range

Byte = Range[256]
Few = Public[Range[5]]


@ct.jit
def hkdf_like(prk: Bytes[4], n: Public[Range[50]]):
    out, block, i = (b"", b"", 0)
    while len(out) < n:
        i += 1
        block = bytes(sum(block) + p + i & 255 for p in prk)
        out += block
    return out[:n]


@ct.jit
def increment(counter: Bytes[16]):
    for i in range(15, -1, -1):
        counter[i] = counter[i] + 1 & 255
        if counter[i]:
            break


@ct.jit
def strip_zeros(t: Bytes[40]):
    n = len(t)
    while n > 0 and t[n - 1] == 0:
        n -= 1
    return n


@ct.jit
def compare(a: bytes, b: bytes):
    for x, y in zip(a, b):
        if x != y:
            return -1 if x < y else 1
    return (len(a) > len(b)) - (len(a) < len(b))


@ct.jit
def selection_sort(t: Array[Range[-50, 50], 10]):
    for i in range(len(t)):
        best = i
        for j in range(i + 1, len(t)):
            if t[j] < t[best]:
                best = j
        t[i], t[best] = (t[best], t[i])


@ct.jit
def merge(a: Bytes[6], b: Bytes[6]):
    out, i, j = ([0] * 12, 0, 0)
    for k in range(12):
        if j >= 6 or (i < 6 and a[i] <= b[j]):
            out[k] = a[i] if i < 6 else 0
            i += 1
        else:
            out[k] = b[j]
            j += 1
    return out


@ct.jit
def sift_down(t: Bytes[15]):
    i = 0
    while 2 * i + 1 < len(t):
        c = 2 * i + 1
        if c + 1 < len(t) and t[c + 1] > t[c]:
            c += 1
        if t[i] >= t[c]:
            break
        t[i], t[c] = (t[c], t[i])
        i = c


@ct.jit
def naf(k: Range[2**20]):
    digits = [0] * 22
    for i in range(22):
        if k & 1:
            digits[i] = 2 - k % 4
            k -= digits[i]
        k //= 2
    return digits


@ct.jit
def window(x: Range[2**61 - 1], e: Range[2**32]):
    p = 2**61 - 1
    table = [1]
    for _ in range(15):
        table.append(table[-1] * x % p)
    r = 1
    for shift in range(28, -1, -4):
        r = pow(r, 16, p)
        if d := (e >> shift & 15):
            r = r * table[d] % p
    return r


@ct.jit
def limbs(a: Array[Range[2**26], 5], b: Array[Range[2**26], 5]):
    t = [0] * 9
    for i in range(5):
        for j in range(5):
            t[i + j] += a[i] * b[j]
    carry = 0
    for i in range(9):
        carry, t[i] = divmod(t[i] + carry, 2**26)
    return t + [carry]


@ct.jit
def base32(data: bytes):
    out, acc, bits = (bytearray(), 0, 0)
    for x in data:
        acc = (acc << 8 | x) & 4095
        bits += 8
        while bits >= 5:
            bits -= 5
            out.append(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[acc >> bits & 31])
    return bytes(out)


@ct.jit
def rejection(t: Bytes[30]):
    out, n = ([0] * 8, 0)
    for b in t:
        if b < 200 and n < 8:
            out[n] = b
            n += 1
    return (out, n)


@ct.jit
def ctr_join(data: bytes, k: Bytes[4]):
    return b"".join(
        bytes((a ^ b for a, b in zip(data[i : i + 4], k))) for i in range(0, len(data), 4)
    )


@ct.jit
def consume(data: bytes):
    h = 0
    while data:
        block, data = (data[:8], data[8:])
        h ^= int.from_bytes(block, "little")
    return h


@ct.jit
def unpad_all(t: Bytes[32]):
    n = t[-1]
    return 1 <= n <= 16 and all(b == n for b in t[-n:])


@ct.jit
def state_machine(t: bytes):
    state = 0
    for c in t:
        match state:
            case 0:
                state = 1 if c & 1 else 0
            case 1:
                if c > 200:
                    continue
                state = 2
            case _:
                if c < 9:
                    return -1
                state = 0
    return state


@ct.jit
def knapsack(w: Array[Range[1, 8], 5], v: Bytes[5]):
    best = [0] * 17
    for wi, vi in zip(w, v):
        for c in range(16, wi - 1, -1):
            best[c] = max(best[c], best[c - wi] + vi)
    return best[-1]


@ct.jit
def digits(n: Range[10**9]):
    out = bytearray(b"0" * 9)
    i = 8
    while n:
        n, d = divmod(n, 10)
        out[i] = 48 + d
        i -= 1
    return bytes(out)


@ct.jit
def is_prime(n: Range[2, 1000]):
    d = 2
    while d * d <= n:
        if n % d == 0:
            return False
        d += 1
    return True


@ct.jit
def shift_register(seed: Byte, rounds: Public[Range[200]]):
    state = [0] * 80
    for i in range(rounds):
        state = state[1:] + [state[0] ^ state[50] ^ seed >> i % 8 & 1]
    return state


@ct.jit
def block_by_block(key: Bytes[16], data: bytes):
    out = bytearray()
    while data:
        out += bytes(a ^ b for a, b in zip(data[:16], key))
        data = data[16:]
    return bytes(out)


@ct.jit
def gathered_many_times(data: bytes, skip: Few):
    out = bytearray()
    for _ in range(8):
        out += data[skip:]
        out += data
    return out


@ct.jit
def first_after_zeros(data: bytes):
    i = 0
    while i < len(data) and data[i] == 0:
        i += 1
    return -1 if i == len(data) else data[i]


@ct.jit(max_iterations=10)
def lower_bound(items: bytes, wanted: Byte):
    lo, hi = 0, len(items)
    while lo < hi:
        middle = (lo + hi) // 2
        if items[middle] < wanted:
            lo = middle + 1
        else:
            hi = middle
    return lo


@ct.jit
def clear_lowest_bits(x: Range[2**64]):
    count = 0
    while x:
        x &= x - 1
        count += 1
    return count


@ct.jit(max_iterations=48)
def modular_inverse(a: Range[2**31 - 1]):
    t, next_t, r, next_r = 0, 1, 2**31 - 1, a
    while next_r:
        q = r // next_r
        t, next_t, r, next_r = next_t, t - q * next_t, next_r, r - q * next_r
    return t % (2**31 - 1)


@ct.jit
def count_that_restarts(data: bytes, rounds: Few):
    total = 0
    for _ in range(rounds):
        for byte in data:
            total = total + 1 if byte else 1
    return total


@ct.jit
def search_in_a_span(data: Bytes[12], start: Range[-14, 14], stop: Range[-14, 14]):
    return data.find(data[5], start), data.find(data[5:6], start, stop), data.find(0, None, stop)


@ct.jit
def sorted_by_key(data: Bytes[6]):
    rising = sorted(range(6), key=lambda i: data[i] >> 6)
    return rising, sorted(data, key=lambda x: x >> 6, reverse=True)


@ct.jit
def iterator_tools(data: Bytes[4]):
    pairs = sum(a * b for a, b in itertools.combinations(data, 2))
    grid = [data[i] ^ j for i, j in itertools.product(range(4), repeat=2)]
    first_odd = next((i for i, x in enumerate(data) if x & 1), None)
    return pairs, grid, first_odd, sum(filter(lambda x: x > 9, data))


STEPS = (1, 5, 2, 7, 3, 9, 11, 4, 6, 8, 0, 10)


@ct.jit(spectre=False)
def unhardened_indices_with_a_negative_part(i: Public[Range[1000, 1012]], data: Bytes[16]):
    steps, copy = list(STEPS), bytearray(data)
    steps[1011 - i], copy[i - 1000] = STEPS[i - 1001], data[3]
    return copy[steps[i - 1000]]


@ct.jit(spectre=False)
def unhardened_key_that_is_also_its_index(i: Public[Range[16]]):
    routes = {0: 2, 2: 719, 11: 230, 8: 581, 9: 985}
    return routes.get(routes.get(i - 2, 0) - 2, 0)


@ct.jit
def vector_that_a_loop_keeps(data: Public[Bytes[8]], rounds: Few, x: Byte):
    v = ct.load(ct.Vec[ct.u64, 1], data)
    for _ in range(rounds):
        for i in range(rounds):
            if i > 2:
                v = -v
    return v[0] + x


@ct.jit
def words_and_a_tail(data: bytes):
    whole = len(data) // 8 * 8
    return int.from_bytes(data[whole:], "little"), int.from_bytes(data[len(data) & -4 :], "big")


@ct.jit
def carry_by_subtraction(x: Range[2**16], rounds: Public[Range[999]]):
    for _ in range(rounds):
        x = x * x + 3
        carry = x >> 16
        x -= carry << 16
    return x


@ct.jit
def count_that_an_inner_loop_only_sets(data: bytes, x: Byte):
    total = 0
    for byte in data:
        total += 1
        while byte > 200:
            byte -= 7
            total = x
    return total


@ct.jit
def tuple_of_a_few_lengths(data: bytes):
    words = []
    for i in range(0, len(data[:9]), 2):
        words.append(data[i] + 1)
    frozen = tuple(words)
    return len(frozen), sum(frozen), frozen == (1,), frozen[1]


@ct.jit
def only_member_of_a_set(a: Bytes[3], b: Bytes[3], again: Public[bool]):
    lengths = {len(a), len(b)}
    return bytes(lengths.pop()), len(lengths), lengths.pop() if again else 0


@ct.jit
def tags_stay_known(a: Bytes[4], b: Bytes[4], at: Public[Range[5]]):
    first, second = bytearray(a) + b"\x01", b"\x02" + bytes(b)
    seen = {first[-1]: 0, second[0]: 1}
    first[at] = 7
    return len(seen), first[-1]
