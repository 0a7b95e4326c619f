"""Shared objects and the order of effects. Each function must compile and agree with CPython."""

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, u32, u64

Byte = Range[256]
Few = Public[Range[5]]


@ct.jit
def vigenere(text: bytes, key: Bytes[5]):
    out = []
    for i, c in enumerate(text):
        if 65 <= c <= 90:
            out.append((c - 65 + key[i % len(key)]) % 26 + 65)
        else:
            out.append(c)
    return bytes(out)


@ct.jit
def swap_lists(s: bool, a: Bytes[20], b: Bytes[20], n: Public[Range[5]]):
    p, q = (list(a), list(b))
    for _ in range(n):
        if s:
            p, q = (q, p)
        p = [x ^ y for x, y in zip(p, q)]
    return (p, q)


@ct.jit
def prev_cur(x: bytes):
    prev = cur = [0, 0]
    for c in x:
        prev = cur
        cur = [prev[1], c]
        prev[0] = 7
    return (prev, cur)


@ct.jit
def double_buffer(x: bytes):
    a, b = (bytearray(4), bytearray(4))
    for c in x:
        a[c & 3] = b[0] ^ c
        a, b = (b, a)
    return (a, b)


@ct.jit
def bytes_iadd_loop(x: bytes):
    a = b""
    last = b""
    for c in x:
        last = a + b"!"
        a += bytes([c])
    return (a, last)


@ct.jit
def mutate_while_iter(x: Bytes[40]):
    t = 0
    for i, c in enumerate(x):
        x[(i + 1) % 40] ^= c
        t ^= c
    return t


@ct.jit
def iter_copy(x: bytes):
    for i, c in enumerate(x[:]):
        x[-1 - i] = c


@ct.jit
def slice_then_write(x: Bytes[80], i: Range[80]):
    h = x[:40]
    x[i] = 0
    return h


@ct.jit
def secret_return_then_mutate(x: Bytes[70], s: Byte):
    a = bytearray(70)
    for i in range(70):
        a[i] = x[i]
        if x[i] == s or x[i] < 9:
            return (a, i)
    return (a, -1)


@ct.jit
def overlap_move_masked(x: Bytes[200], a: Public[Range[60]], b: Public[Range[60]], s: bool):
    if s:
        x[a : a + 130] = x[b : b + 130]


@ct.jit
def overlap_secret(x: Bytes[40], a: Range[20], b: Range[20]):
    x[a : a + 20] = x[b : b + 20]


@ct.jit
def order(x: Bytes[4]):

    def bump():
        x[0] = x[0] + 1 & 3
        return x[0]

    x[bump()] ^= bump()
    x[bump()] = bump()
    return x[0] + bump() * 4 + x[0] * 16


@ct.jit
def gen_late(x: Bytes[4], k: Byte):
    g = (c + k for c in x)
    k = 1
    x[0] = 3
    return list(g)


@ct.jit
def nested_secret(a: Range[30], b: Range[30], o: Bytes[30]):
    t = 0
    for i in range(a):
        for j in range(i, b):
            if (i + j) % 7 == 6:
                break
            if i * j == 12:
                return t
            o[j] ^= i
            t += 1
        else:
            continue
        t += 100
    return -t


@ct.jit
def list_mul_alias(x: Byte, i: Range[3], j: Range[30]):
    g = [[0] * 30] * 3
    g[i][j] = x
    return g


@ct.jit
def list_rows(x: Byte, i: Range[3], j: Range[30]):
    g = [[0] * 30 for _ in range(3)]
    r = g[i]
    r[j] = x
    g[0][0] += 1
    return (g, r[0])


@ct.jit
def lazy_mod(a: Range[2**255], b: Range[2**255], s: bool):
    P = 2**255 - 19
    x = a * b % P
    y = (x + P - x * 1) % P
    z = x if s else (a - b) % P
    return (y, z == 0, (z >> 1) % P, z * z % P, (x << 3) % P, -x % P, x % 7)


@ct.jit
def two_moduli(t: bytes, r: Range[2**130]):
    h = [0, 0]
    for c in t:
        h[c & 1] = (h[c & 1] + c) * r % (2**130 - 5)
    return (h[0] % (2**130 - 5), h[1] & 255)


@ct.jit
def fill_partial(x: bytes, n: Few):
    o = bytearray(len(x) + 8)
    for i in range(n, len(x), 3):
        o[i] = x[i] | o[i + 1] | o[i - 1]
    return o


@ct.jit
def lookups_dep(x: Bytes[32], t: Bytes[256]):
    a = [t[c] for c in x[:16]]
    t[x[0]] = 0
    return (a, [t[c] for c in x[16:]], t[t[x[1]]])


@ct.jit
def arr_if(s: bool, x: u32):
    if s:
        t = ct.zeros(u32, 3)
        t[2] = x
    else:
        t = ct.zeros(u32, 3)
        t[1] = x
    return t


@ct.jit
def arr_choice(s: bool, a: Array[u64, 3], b: Array[u64, 3], i: Range[3]):
    t = a if s else b
    t[i] += 1
    return t


@ct.jit
def view_secret(a: Bytes[12], s: bool):
    m = memoryview(a)
    v = m[:4] if s else m[8:]
    v[1] = 9
    return bytes(v)


@ct.jit
def list_wide_mix(a: Bytes[40], i: Range[40], k: Range[2**200]):
    o = list(a)
    p = [k] * 40
    o[i] = -k
    p[5:9] = o[:4]
    return o + p


@ct.jit
def any_effects(a: Bytes[40], o: Bytes[40]):

    def p(i):
        o[i] = 1
        return a[i] < 20

    return any(p(i) for i in range(40))


@ct.jit
def gen_secret_stop(a: bytes):

    def g():
        for c in a:
            if c < 20:
                return
            yield c

    t = 0
    for i, c in enumerate(g()):
        t ^= c * i & 255
    return t


@ct.jit
def slice_resize(a: bytes, n: Few):
    o = bytearray(a)
    o[1:3] = bytes(n)
    del o[:1]
    o.insert(n, 7)
    return o


@ct.jit
def array_replaced_in_a_loop(t: Array[u32, 2], n: Public[Range[5]]):
    for _ in range(n):
        u = ct.zeros(u32, 2)
        u[0], u[1] = t[1], t[0]
        t = u
    return t[0], t[1]
