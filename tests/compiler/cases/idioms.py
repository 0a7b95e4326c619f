"""Everyday loops. Each function must compile and agree with CPython."""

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
