"""Helpers that are called more than once, and recursions. These are also compiled `eagerly`."""

import ctpy as ct
from ctpy import Array, Bytes, Public, Range, Vec, u8, u32


def mix(a, b):
    for i in range(40):
        a, b = b, (a * 5 + (b ^ i)) & 0xFFFFFFFF
    return a, b


@ct.jit
def values_live_across_calls(x: u32, y: u32, n: Public[Range[5]]):
    first, total = mix(int(x), int(y)), 0
    for i in range(n):
        total += mix(first[0], int(y))[1] + i
    return first, total, mix(int(y), int(x))


@ct.jit
def public_and_secret_callers(x: Range[2**32], n: Public[Range[2**32]], table: Bytes[8]):
    hidden = mix(x, x)[0] ^ mix(x ^ 1, x ^ 1)[1] ^ mix(x ^ 2, x ^ 2)[0]
    length = mix(n, n)[0] % 4 + mix(n ^ 1, n ^ 1)[1] % 4
    return hidden, bytes(table[:length])


def stir(block, key):
    for i in range(len(block)):
        block[i] = (block[i] + block[i - 1] + key) & 255


@ct.jit
def written_under_secret_control(block: Bytes[24], key: u8):
    stir(block, int(key))
    if key & 1:
        stir(block, int(key))
    if key > 200:
        return 1
    stir(block, int(key))
    return 0


def mark(block, key):
    if mix(key, 1)[0] & 4:
        block[key & 3] = 7


@ct.jit
def written_under_its_own_secret_branch(block: Bytes[4], key: Range[256], other: Range[256]):
    mark(block, key)
    mark(block, other)
    mark(block, key ^ other)


def count_down(n, x):
    for i in range(200):
        if n <= 0:
            break
        n, x = n - 1, (x * 3 + i) & 255
    return x


@ct.jit
def an_exit_that_only_a_secret_needs(n: Range[200], m: Public[Range[200]], x: Range[256]):
    return count_down(m, x), count_down(n, x), count_down(199 - n, x), count_down(199 - m, x)


def add_into(target, source):
    for i in range(len(target)):
        target[i] = (target[i] + source[-1 - i]) & 255
    return target


@ct.jit
def arguments_that_are_one_object(a: Bytes[6], b: Bytes[6], same: Public[bool]):
    x, y = list(a), list(b)
    add_into(x, y)
    add_into(y, x)[0] = 9
    add_into(x, x)
    return x, y, add_into(x if same else y, list(a))


class Counter:
    def __init__(self, start):
        self.value, self.log = start, []

    def step(self, by):
        self.value = (self.value * 3 + by) % 1009
        self.log = [self.value, *self.log[:1]]
        return self


@ct.jit
def objects_keep_their_identity(a: u8, b: u8):
    one, other = Counter(int(a)), Counter(int(b))
    same = one.step(int(b)).step(int(a)).step(int(a))
    other.step(int(a)).step(int(b)).step(int(b))
    same.value += 1
    return one.value, one.log, other.log, same is one, same is other


def pick(data, at):
    total = 0
    for each in data:
        total ^= each
    return data[at] ^ total


@ct.jit
def errors_are_raised_and_caught(data: Bytes[20], i: Public[Range[24]], j: Public[Range[24]]):
    try:
        first = pick(data, j)
    except IndexError:
        first = -1
    return first, pick(data, i), pick(data, j)


@ct.jit(secret_errors="defer")
def errors_that_secrets_decide(data: Bytes[20], i: Range[22], j: Public[Range[22]]):
    return pick(data, i), pick(data, j) if i & 1 else 0, pick(data, 21 - i), pick(data, j)


def fold(block):
    total = 0
    for each in block:
        total = (total * 31 + each) & 0xFFFF
    return total


@ct.jit
def blocks_of_a_free_length(data: bytes):
    return [fold(data[start : start + 8]) for start in (0, 8, 16)]


def digits(x):
    return [x // 3**i % 3 - 1 for i in range(100)]


def turn(v):
    for _ in range(30):
        v = ct.rotl(v, 3) + v
    return v


@ct.jit
def lists_wide_numbers_and_vectors(x: Range[3**100], y: Range[3**100], words: Array[u32, 4]):
    v = ct.load(Vec[u32, 4], words, 0)
    ct.store(words, 0, turn(turn(v)) ^ turn(v) ^ v)
    return digits(x), digits(y), x + y


# Recursion


def power(x, n):
    if n == 0:
        return 1
    if n % 2:
        return power(x * x % 65521, n // 2) * x % 65521
    return power(x * x % 65521, n // 2)


@ct.jit(max_depth=130)
def calls_on_paths_apart(x: Range[65521], n: Range[2**128]):
    return power(x, n)


@ct.jit(max_depth=130)
def public_depth(x: Range[65521], n: Public[Range[2**128]]):
    return power(x, n), power(3, n)


def quicksort(items, low, high):
    if low >= high:
        return
    pivot, at = items[high], low
    for j in range(low, high):
        if items[j] < pivot:
            items[at], items[j] = items[j], items[at]
            at += 1
    items[at], items[high] = items[high], items[at]
    quicksort(items, low, at - 1)
    quicksort(items, at + 1, high)


@ct.jit(max_depth=33)
def quicksort_of_public_items(items: Public[Array[u32, 32]]):
    quicksort(items, 0, 31)


@ct.jit(max_depth=33, max_iterations=130, secret_errors="defer")
def quicksort_of_secrets(data: Bytes[32]):
    items = list(data)
    quicksort(items, 0, 31)
    return items


@ct.jit(max_depth=6)
def quicksort_padded_to_its_depth(items: Array[u8, 6]):
    quicksort(items, 0, 5)


@ct.jit(max_depth=5, max_iterations=400)
def calls_in_a_loop(depth: Range[5], width: Public[Range[4]], x: u8):
    visits = 0

    def visit(level, value):
        nonlocal visits
        visits = visits + 1 & 0xFFFF
        total = value
        for i in range(width if level else 0):
            total = (total * 3 + visit(level - 1, (value ^ i) & 255) + i) & 0xFFFF
        return total

    return visit(depth, int(x)), visits


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@ct.jit(max_depth=9)
def results_that_grow(n: Range[10], x: Range[65521]):
    return fibonacci(n), power(x, n)


def is_even(n, x):
    return x if n == 0 else is_odd(n - 1, x * 3 & 255) ^ 1


def is_odd(n, x):
    return x + 1 if n == 0 else is_even(n - 1, x) + x & 255


@ct.jit(max_depth=101)
def mutual_recursion(n: Range[200], x: Range[256]):
    return is_even(n, x)


class Pair:
    def __init__(self, a, b):
        self.a, self.b = a % 251, b % 251

    def times(self, n):
        if n == 0:
            return None
        half = Pair(self.a * 2, self.b + self.a).times(n >> 1)
        if n & 1:
            return self if half is None else Pair(half.a + self.a, half.b * self.b)
        return half


@ct.jit(max_depth=101)
def objects_and_none(a: u8, b: u8, n: Range[2**100]):
    result = Pair(int(a), int(b)).times(n)
    return (-1, -1) if result is None else (result.a, result.b)


def first_matches(data, count, level):
    if level == 0:
        return 0
    for i in range(count):
        if data[i] & 3 == level & 3:
            return (first_matches(data, count, level - 1 & 7) * 16 + i) & 0xFFFFFF
    return 9


@ct.jit(max_depth=8)
def a_call_as_a_secret_leaves_a_loop(data: Bytes[8], count: Public[Range[9]], level: Range[5]):
    return first_matches(data, count, level)


def repeat_then_descend(level, repeats, x):
    if repeats:
        return repeat_then_descend(level, repeats - 1 & 3, x + 1 & 255) * 3 & 255
    return descend(level, x)


def descend(level, x):
    return x if level == 0 else repeat_then_descend(level - 1 & 3, x & 1, x) ^ level


@ct.jit(max_depth=8)
def a_recursion_that_calls_the_one_around_it(level: Range[4], x: Range[256]):
    return descend(level, x)


def number_levels(marks, level):
    marks[level] = level
    if level:
        number_levels(marks, level - 1 & 7)
    marks[level + 1 & 7] = marks[level] + 9 & 255


@ct.jit(max_depth=8)
def memory_that_a_call_in_a_branch_writes(marks: Bytes[8], level: Range[6]):
    marks[1] = 3
    number_levels(marks, level)
    return marks[1]


@ct.jit(max_depth=8)
def number_an_array(items: Array[u8, 8], level: Range[6]):
    def number(level):
        items[level] = level
        if level:
            number(level - 1 & 7)

    number(level)


@ct.jit(max_depth=8)
def a_list_that_a_recursion_borrows(data: Bytes[8], level: Range[6]):
    items = list(data)
    number_an_array(items, level)
    return items
