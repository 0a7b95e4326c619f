"""More textbook algorithms on secret data."""


def edit_distance(a, b):
    previous = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        current = [i]
        for j, y in enumerate(b, 1):
            current.append(min(previous[j] + 1, current[-1] + 1, previous[j - 1] + (x != y)))
        previous = current
    return previous[-1]


def shuffle(randomness):
    items = list(range(len(randomness)))
    for i in reversed(range(1, len(items))):
        j = randomness[i] % (i + 1)
        items[i], items[j] = items[j], items[i]
    return items


def bubble_sort(items):
    items = list(items)
    for n in range(len(items), 1, -1):
        swapped = False
        for i in range(n - 1):
            if items[i] > items[i + 1]:
                items[i], items[i + 1] = items[i + 1], items[i]
                swapped = True
        if not swapped:
            break
    return items


def find(haystack, needle):
    for i in range(len(haystack) - len(needle) + 1):
        if haystack[i:i + len(needle)] == needle:
            return i
    return -1


def isqrt(n):
    root, bit = 0, 1 << 62
    while bit > n:
        bit >>= 2
    while bit:
        if n >= root + bit:
            n -= root + bit
            root = (root >> 1) + bit
        else:
            root >>= 1
        bit >>= 2
    return root


def power(x, n):
    if n == 0:
        return 1
    half = power(x, n // 2)
    return half * half * (x if n % 2 else 1) % 65521


def hotp_truncate(mac, digits=6):
    offset = mac[-1] & 15
    return (int.from_bytes(mac[offset:offset + 4], "big") & 0x7FFFFFFF) % 10**digits


def find_max(items):
    best = items[0]
    for x in items:
        if x > best:
            best = x
    return best


def matrix_product(a, b):
    n = len(a)
    c = [[0] * n for _ in range(n)]
    for i in range(n):
        for j in range(n):
            for k in range(n):
                c[i][j] = (c[i][j] + a[i][k] * b[k][j]) % 2**32
    return c


def radix_sort(items):
    items, n = list(items), len(items)
    for shift in range(0, 32, 4):
        counts = [0] * 16
        for x in items:
            counts[x >> shift & 15] += 1
        for digit in range(1, 16):
            counts[digit] += counts[digit - 1]
        out = [0] * n
        for x in reversed(items):
            digit = x >> shift & 15
            counts[digit] -= 1
            out[counts[digit] % n] = x
        items = out
    return items
