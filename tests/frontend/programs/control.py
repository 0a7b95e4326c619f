"""Statements and calls. Each function must compile and agree with CPython."""

import ctpy as ct
from ctpy import (
    Bytes,
    Public,
    Range,
    u32,
    u64,
)

Byte = Range[256]


@ct.jit
def if_elif_else(a: Byte, b: Byte):
    if a < b:
        r = b - a
    elif a == b:
        r = -1
    else:
        r = a * b
    return r


@ct.jit
def boolean_operators_give_operands(a: Range[4], b: Range[4]):
    return a and b, a or b, not a, a and b or 7


@ct.jit
def chained_comparison(a: Range[4], b: Range[4], c: Range[4]):
    return a < b <= c, a == b != c, 0 < a < 3 > b


@ct.jit
def chained_comparison_stops_early(a: Range[4], out: Bytes[1]):
    def mark():
        out[0] = 9
        return 3

    return 1 < a < mark()


@ct.jit
def for_else(b: Bytes[5]):
    for i, x in enumerate(b):  # noqa: B007
        if x == 0:
            break
    else:
        i = -1
    return i


@ct.jit
def while_else(n: Public[Range[9]], stop: Public[Range[12]]):
    i = 0
    while i < n:
        if i == stop:
            break
        i += 1
    else:
        return -1
    return i


@ct.jit
def secret_continue(b: Bytes[8]):
    total = 0
    for x in b:
        if x & 1:
            continue
        total += x
    return total


@ct.jit
def return_from_nested_loops(a: Bytes[3], b: Bytes[3], out: Bytes[9]):
    for i in range(3):
        for j in range(3):
            if a[i] & 3 == b[j] & 3:
                return i, j
            out[3 * i + j] = 1
    return -1, -1


@ct.jit
def secret_break_in_a_loop_of_free_length(data: bytes):
    n = 0
    for x in data:
        if x == 0:
            break
        n += 1
    return n


@ct.jit
def while_true(n: Public[Byte]):
    steps = 0
    while True:
        n >>= 1
        steps = (steps + 1) & 255
        if not n:
            return steps


@ct.jit
def loop_variable_survives(n: Public[Range[1, 6]]):
    for i in range(n):  # noqa: B007
        pass
    return i


@ct.jit
def loop_variable_is_assigned(x: Byte):
    total = 0
    for i in range(100):
        i = i ^ x
        total += i
    return total


@ct.jit
def range_with_run_time_parts(
    a: Public[Range[-5, 6]], b: Public[Range[-5, 6]], c: Public[Range[-2, 3]]
):
    h = 0
    for i in range(a, b, c):
        h = (h * 31 + i) & 0xFFFF
    return h


@ct.jit
def match_on_integers(x: Range[-2, 8]):
    match x:
        case 0 | 1:
            return 10
        case -1:
            return 11
        case n if n > 5:
            return n * n
        case _:
            return 12


@ct.jit
def walrus(a: Byte, b: Byte):
    if (d := a - b) > 0 and (e := d * 2) > 9:
        return e
    return d


@ct.jit
def augmented_assignment(a: Byte, b: Range[1, 9]):
    a += b
    a *= b
    a -= 700
    a //= b
    a <<= b
    a ^= 0x55
    a |= 2
    a >>= 1
    a **= 2
    a %= 1009
    a &= ~4
    return a


@ct.jit
def chained_and_annotated_assignment(a: Byte):
    x = y = a + 1
    z: int = x * y
    return z


@ct.jit
def none_chosen_by_a_secret(a: Range[4]):
    x = a * 3 if a else None
    return (-1 if x is None else x), x is not None


@ct.jit
def none_as_result(a: Range[4]):
    if a > 1:
        return a, a + 1


@ct.jit
def public_assert(n: Public[Range[6]], t: Bytes[4], s: Range[2]):
    assert n < 4, "too large"
    return t[n] if s else 0


@ct.jit
def raise_keeps_earlier_writes(n: Public[Range[4]], out: Bytes[4]):
    for i in range(4):
        if i == n + 1:
            raise OverflowError(f"stopped at {i}")
        out[i] = i


class TooLong(Exception):
    pass


@ct.jit
def raise_own_exception(data: bytes):
    if len(data) > 16:
        raise TooLong
    return len(data)


def mix(a, b=3, *rest, scale=2, **named):
    return (a + b + sum(rest) + named.get("extra", 0)) * scale


@ct.jit
def keyword_default_and_starred_arguments(x: Byte, t: Bytes[3]):
    return mix(x), mix(b=x, a=1), mix(*t, x, scale=x), mix(x, **{"extra": x})


@ct.jit
def entry_with_defaults(x: Byte, y: Byte = 4):
    return x - y


@ct.jit
def double(x):
    return 2 * x


@ct.jit
def helper_takes_each_label(s: Byte, p: Public[Byte]) -> tuple[int, Public[int]]:
    return double(s), double(p)


@ct.jit
def widen(x: u32) -> u64:
    return u64(x) << 8


@ct.jit
def typed_helper(x: u32):
    return widen(x) * 0x10000001


def first_nonzero(items):
    for x in items:
        if x:
            return x
    return -1


@ct.jit
def secret_return_in_a_helper(a: Bytes[3], out: Bytes[1]):
    found = first_nonzero(a)
    out[0] = 1
    return found


@ct.jit
def lambdas_and_closures(a: Byte, b: Byte):
    def adder(n):
        return lambda x: x + n

    return adder(a)(b), [f(a) for f in [lambda x, k=k: x * k for k in range(3)]]


@ct.jit
def closures_bind_late(a: Byte):
    def read():
        return a

    a = a + 5
    return read()


@ct.jit
def nonlocal_under_a_secret(b: Bytes[4]):
    count = 0

    def note():
        nonlocal count
        count += 1

    for x in b:
        if x > 127:
            note()
    return count


def pairs(items):
    for i in range(0, len(items) - 1, 2):
        yield items[i], items[i + 1]


@ct.jit
def generator(b: Bytes[6]):
    return [x - y for x, y in pairs(b)]


@ct.jit
def generator_of_free_length(b: bytes):
    h = 0
    for x, y in pairs(b):
        h = (h * 33 + x - y) & 0xFFFF
    return h


@ct.jit
def generators_are_lazy(b: Bytes[4]):
    def items():
        yield b[0]
        yield from (b[i] for i in range(1, 4))

    for i, x in enumerate(items()):
        b[(i + 1) % 4] = x ^ 1


@ct.jit
def generator_that_a_secret_filters(b: Bytes[6]):
    return sum(x for x in b if x & 1), any(x == 255 for x in b if x)


@ct.jit
def secret_choice_among_functions(s: Range[3], x: Byte, out: Bytes[1]):
    def write(v):
        out[0] = v
        return 0

    return [write, lambda v: v + 1, abs][s](x), (min if s else max)(x, 9)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@ct.jit
def recursion_known_when_compiling(x: Byte):
    return x * factorial(20)


@ct.jit(max_depth=6)
def recursion_under_a_secret(n: Range[7]):
    return factorial(n)


@ct.jit
def unrolled(x: u32):
    for n in ct.unroll(range(1, 6)):
        x = ct.rotl(x, n) + n
    return x


@ct.jit
def declassified_length(s: Range[5], t: Bytes[4]):
    return t[: ct.declassify(s)]


@ct.jit
def secret_loop_count(n: Range[20], x: Byte):
    for _ in range(n):
        x = (5 * x + 1) & 255
    return x


@ct.jit
def secret_loop_count_from_a_branch(s: Byte):
    total = 0
    for _ in range(3 if s else 0):
        total += 1
    return total


@ct.jit
def secret_return_from_a_secret_loop(t: Bytes[70]):
    n = t[-1] & 63
    for i in range(1, n + 2):
        if t[-i] != t[-1]:
            return -1
    return n


@ct.jit
def secret_while_with_a_derived_bound(x: Range[2**16]):
    bits = 0
    while x:
        bits += x & 1
        x >>= 1
    return bits


@ct.jit(max_iterations=111)
def secret_while_with_a_given_bound(x: Range[1, 28]):
    steps = 0
    while x != 1:
        x = (3 * x + 1 if x & 1 else x >> 1) & 0xFFFF
        steps += 1
    return steps


@ct.jit(max_iterations=ct.Adaptive([1, 2, 4]))
def adaptive_bound(x: Range[1, 28]):
    steps = 0
    while x != 1:
        x = (3 * x + 1 if x & 1 else x >> 1) & 0xFFFF
        steps = (steps + 1) & 255
    return steps


@ct.jit
def public_loop_under_a_secret(s: bool, data: bytes):
    if s:
        for i in range(len(data)):
            data[i] ^= 0x5C


@ct.jit
def locals_stay_public_after_a_secret_return(s: Byte, n: Public[Range[4]], t: Bytes[4]):
    if s == 0:
        return -1
    m = n + 1
    return sum(t[:m])


@ct.jit(secret_errors="defer")
def deferred_errors(i: Range[6], d: Range[4], t: Bytes[4], out: Bytes[2]):
    out[0] = 7
    assert t[0] != 255
    return t[i] // d


@ct.jit
def proof_through_a_loop(t: Bytes[8], flags: Bytes[8]):
    n = 0
    for i in range(8):
        if flags[i] & 1:
            t[n] = t[i]
            n += 1
    return n


@ct.jit
def proof_by_a_relation(a: Range[16], b: Range[16], t: Bytes[16]):
    return t[a - b] + 100 // (a - b) if a > b else 0


@ct.jit
def label_is_flow_sensitive(s: Byte, p: Public[Byte]) -> Public[int]:
    x = s
    x = p
    return x


@ct.jit
def a_loop_that_every_secret_leaves_in_its_second_round(s: Range[8]):
    left = 3
    while True:
        left -= 1
        if left < s:
            break
        s = (left + 1) + s + s + s + 2
    return left


@ct.jit
def public_counter_after_every_call_has_left(
    at: Public[Range[4]], rounds: Public[Range[9]], data: Bytes[8]
):
    total = 0
    for _ in range(rounds):
        total ^= data[at]
        if at != 0:  # noqa: SIM102
            if data[at] & 1:
                at -= 1
                continue
        break
    return total
