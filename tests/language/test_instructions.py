"""Each crypto instruction: its definition against a slow oracle, and each build against both."""

import hashlib
import random
import struct

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import ctpy as ct
from ctpy import Bytes, Vec, i16, u8, u16, u32, u64
from ctpy.abi.targets import OPTIONAL, Target
from tests.support.run import run_on

TARGETS = [
    Target("baseline"),
    Target("avx2", OPTIONAL["avx2"]),
    Target("avx512", OPTIONAL["avx512"]),
    Target("avx512", frozenset({"aes", "pclmul"})),
]


def polynomial_product(a, b):
    product = 0
    for i in range(b.bit_length()):
        product ^= (a << i) * (b >> i & 1)
    return product


def field_product(a, b):
    product = polynomial_product(a, b)
    for i in range(14, 7, -1):
        product ^= (0x11B << i - 8) * (product >> i & 1)
    return product


def make_sbox():
    powers = [1]
    for _ in range(254):
        powers.append(field_product(powers[-1], 3))
    inverses = [0] + [powers[-powers.index(x)] for x in range(1, 256)]
    smeared = [polynomial_product(x, 0x1F) for x in inverses]
    return [(x ^ x >> 8 ^ 0x63) & 255 for x in smeared]


SBOX = make_sbox()


def mixed(state, row):
    out = [0] * 16
    for i in range(16):
        for k in range(4):
            out[i] ^= field_product(state[i & 12 | (i + k) % 4], row[k])
    return out


def aes(forward, row):
    def oracle(state, key, _):
        box = SBOX.__getitem__ if forward else SBOX.index
        state = [box(state[i * (5 if forward else 13) % 16]) for i in range(16)]
        return bytes(x ^ k for x, k in zip(mixed(state, row), key, strict=True))

    return oracle


def lanes(code, function, result=None):
    """An oracle on bytes, from one on lists of unpacked lanes."""

    def oracle(*blocks):
        size = struct.calcsize(result or code)
        out = function(
            *(struct.unpack(f"<{len(b) // struct.calcsize(code)}{code}", b) for b in blocks)
        )
        return b"".join((x % 256**size).to_bytes(size, "little") for x in out)

    return oracle


def each(code, function):
    return lanes(code, lambda *operands: map(function, *operands))


def rotated(x, *counts):
    result = 0
    for count in counts:
        result ^= (x >> count | x << 32 - count) % 2**32
    return result


def two_rounds(hgdc, feba, words):
    (h, g, d, c), (f, e, b, a) = hgdc, feba
    for word in words[:2]:
        t1 = h + rotated(e, 6, 11, 25) + (e & f ^ ~e & g) + word
        t2 = rotated(a, 2, 13, 22) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = (t1 + t2) % 2**32, a, b, c, (d + t1) % 2**32, e, f, g
    return f, e, b, a


def message1(w0, w4, _):
    return [x + (rotated(y, 7, 18) ^ y >> 3) for x, y in zip(w0, w0[1:] + w4[:1], strict=True)]


def message2(partial, w12, _):
    w = list(w12)
    for x in partial:
        w.append((x + (rotated(w[-2], 17, 19) ^ w[-2] >> 10)) % 2**32)
    return w[4:]


def carryless(i, j):
    product = lanes("Q", lambda a, b, _: divmod(polynomial_product(a[i], b[j]), 2**64)[::-1])
    return u64, lambda a, b, c: ct.clmul(a, b, i, j), product


def tabulated(table):
    def byte(a, b, c):
        rows = [(a >> n & 1) * 4 + (b >> n & 1) * 2 + (c >> n & 1) for n in range(8)]
        return sum((table >> row & 1) << n for n, row in enumerate(rows))

    return u16, lambda a, b, c: ct.ternary(a, b, c, table), each("B", byte)


def pair_sums(a, b, _):
    return [a[i] * b[i] + a[i + 1] * b[i + 1] for i in range(0, 8, 2)]


# The lane type, the operation on three Vecs, and its oracle on three blocks; by mnemonic.
CASES = {
    "aesenc": (u8, lambda a, b, c: ct.aes_encrypt_round(a, b), aes(True, (2, 3, 1, 1))),
    "aesenclast": (u8, lambda a, b, c: ct.aes_encrypt_last(a, b), aes(True, (1, 0, 0, 0))),
    "aesdec": (u8, lambda a, b, c: ct.aes_decrypt_round(a, b), aes(False, (14, 11, 13, 9))),
    "aesdeclast": (u8, lambda a, b, c: ct.aes_decrypt_last(a, b), aes(False, (1, 0, 0, 0))),
    "aesimc": (
        u8,
        lambda a, b, c: ct.aes_inverse_mix(a),
        lambda a, b, c: bytes(mixed(a, (14, 11, 13, 9))),
    ),
    "pclmul 01": carryless(0, 1),
    "pclmul 10": carryless(1, 0),
    "madd52l": (
        u64,
        lambda a, b, c: ct.mul52_low(a, b, c),
        each("Q", lambda a, b, c: a + (b % 2**52) * (c % 2**52) % 2**52),
    ),
    "madd52h": (
        u64,
        lambda a, b, c: ct.mul52_high(a, b, c),
        each("Q", lambda a, b, c: a + (b % 2**52) * (c % 2**52) // 2**52),
    ),
    "pmulhrsw": (
        i16,
        lambda a, b, c: ct.mul_round(a, b),
        each("h", lambda a, b, c: a * b + 2**14 >> 15),
    ),
    "pmaddwd": (i16, lambda a, b, c: ct.mul_add_pairs(a, b), lanes("h", pair_sums, "i")),
    "sha256rnds2": (u32, lambda a, b, c: ct.sha256_rounds(a, b, c), lanes("I", two_rounds)),
    "sha256msg1": (u32, lambda a, b, c: ct.sha256_message1(a, b), lanes("I", message1)),
    "sha256msg2": (u32, lambda a, b, c: ct.sha256_message2(a, b), lanes("I", message2)),
    "pternlog": tabulated(0xD2),
    "pshufb": (
        u8,
        lambda a, b, c: ct.shuffle_bytes(a, b),
        lambda a, b, c: bytes(0 if i > 127 else a[i % 16] for i in b),
    ),
}


def samples(size):
    draw = random.Random(size)
    edges = [b"\xff" * size, bytes(size), b"\x00\x80" * (size // 2), b"\xff\x7f" * (size // 2)]
    every_byte = bytes(range(256)) * 2
    return (
        [(x, x, x) for x in edges]
        + [(every_byte[at : at + size], edges[1], edges[0]) for at in range(0, 256, size)]
        + [tuple(draw.randbytes(size) for _ in range(3)) for _ in range(4)]
    )


def compiled(lane, operation, sizes):
    """Applies `operation` to consecutive Vecs of these sizes."""
    total, width = sum(sizes), lane.bits // 8

    @ct.jit
    def apply(a: Bytes[total], b: Bytes[total], c: Bytes[total]) -> Bytes[total]:
        out, at = bytearray(total), 0
        for size in sizes:
            ct.store(
                out, at, operation(*[ct.load(Vec[lane, size // width], x, at) for x in (a, b, c)])
            )
            at += size
        return out

    return apply


def by_blocks(oracle, calls):
    return [
        b"".join(oracle(*(x[at : at + 16] for x in call)) for at in range(0, 128, 16))
        for call in calls
    ]


def assert_all_give(function, calls, expected, targets=TARGETS[:3]):
    assert [function.py_func(*call) for call in calls] == expected
    for target in targets:
        assert [outcome.result for outcome in run_on(target, function, calls)] == expected, target


@pytest.mark.parametrize("name", CASES)
def test_block_instructions(name):
    lane, operation, oracle = CASES[name]
    calls = samples(128)
    narrow = name in ("aesenc", "pclmul 01")  # also without VAES and VPCLMULQDQ
    function = compiled(lane, operation, (16, 48, 64))
    assert_all_give(function, calls, by_blocks(oracle, calls), TARGETS[: 3 + narrow])


@pytest.mark.parametrize("name", ["aesenc", "aesdeclast"])
def test_eight_blocks_of_aes_in_planes_of_bits(name):
    lane, operation, oracle = CASES[name]
    function, calls = compiled(lane, operation, (128,)), samples(128)
    assert_all_give(function, calls, by_blocks(oracle, calls), TARGETS[:1])


@pytest.mark.parametrize(("lane", "code"), [(u8, "B"), (i16, "h"), (u32, "I"), (u64, "Q")])
def test_permute(lane, code):
    oracle = lanes(code, lambda table, indices: [table[i % len(table)] for i in indices])
    calls = samples(112)
    expected = [
        b"".join(oracle(a[i:j], b[i:j]) for i, j in ((0, 16), (16, 48), (48, 112)))
        for a, b, _ in calls
    ]
    function = compiled(lane, lambda a, b, c: ct.permute(a, b), (16, 32, 64))
    assert_all_give(function, calls, expected)


def test_sign_bits():
    shapes = ((u8, 16), (u8, 64), (i16, 16), (u32, 3), (u32, 8), (u64, 8))

    @ct.jit
    def signs(data: Bytes[64]):
        return [ct.sign_bits(ct.load(Vec[lane, count], data)) for lane, count in shapes]

    calls = [call[:1] for call in samples(64)]
    expected = [
        [
            sum((data[(i + 1) * lane.bits // 8 - 1] >> 7) << i for i in range(count))
            for lane, count in shapes
        ]
        for (data,) in calls
    ]
    assert_all_give(signs, calls, expected)


def test_every_truth_table():
    a, b, c = (Vec[u8, 1](bits) for bits in (0xF0, 0xCC, 0xAA))
    assert [ct.ternary(a, b, c, table)[0] for table in range(256)] == list(range(256))


def test_the_oracles_are_aes_and_sha256():
    """Ties the order of steps and of lanes to the real algorithms."""
    key, zero = Vec[u8, 16](0), Vec[u8, 16](0)
    state, constant = key, 1
    for number in range(1, 11):
        word = [SBOX[key[i]] for i in (13, 14, 15, 12)]
        word[0] ^= constant
        following = []
        for i in range(16):
            following.append(key[i] ^ (word[i] if i < 4 else following[i - 4]))
        key, constant = Vec[u8, 16](following), field_product(constant, 2)
        state = (ct.aes_encrypt_round if number < 10 else ct.aes_encrypt_last)(state, key)
    assert bytes(state) == Cipher(algorithms.AES(bytes(zero)), modes.ECB()).encryptor().update(
        bytes(16)
    )

    primes = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
    start = [int(p ** (1 / 2) % 1 * 2**32) for p in primes[:8]]
    constants = [int(p ** (1 / 3) % 1 * 2**32) for p in primes]
    block = Vec[u32, 4]
    w = [block([1 << 31, 0, 0, 0]), block(0), block(0), block(0)]
    hgdc, feba = (block([start[i] for i in order]) for order in ((7, 6, 3, 2), (5, 4, 1, 0)))
    for t in range(16):
        words = w[t] + block(constants[4 * t : 4 * t + 4])
        hgdc = ct.sha256_rounds(hgdc, feba, words)
        feba = ct.sha256_rounds(feba, hgdc, ct.shuffle(words, (2, 3, 0, 0)))
        partial = ct.sha256_message1(w[t], w[t + 1]) + ct.shuffle(w[-2], w[-1], (1, 2, 3, 4))
        w.append(ct.sha256_message2(partial, w[-1]))
    state = ct.shuffle(feba, hgdc, (3, 2, 7, 6, 1, 0, 5, 4)) + Vec[u32, 8](start)
    assert struct.pack(">8I", *state) == hashlib.sha256().digest()


@pytest.mark.parametrize("name", ["pshufb", "pmulhrsw", "pmaddwd", "pternlog"])
def test_the_instruction_is_used(name):
    function = compiled(*CASES[name][:2], (64,)).with_options(target="avx512")
    assert any(name in line and "zmm" in line for line in function.inspect_asm().splitlines())


@pytest.mark.parametrize("target", ["baseline", "avx512"])
@pytest.mark.parametrize(
    ("lane", "size", "operation"),
    [
        (u32, 16, lambda a, b, c: ct.aes_encrypt_round(a, b)),
        (u8, 24, lambda a, b, c: ct.shuffle_bytes(a, b)),
        (u64, 16, lambda a, b, c: ct.mul52_low(a, b, 3)),
    ],
)
def test_wrong_operands_are_refused(target, lane, size, operation):
    function = compiled(lane, operation, (size,)).with_options(target=target)
    with pytest.raises(TypeError, match=r"ct\.\w+ needs"):
        function.py_func(*[bytes(size)] * 3)
    with pytest.raises(ct.CompileError, match=r"ct\.\w+ needs"):
        function.compile()


def test_permute_needs_a_power_of_two():
    function = compiled(u32, lambda a, b, c: ct.permute(a, b), (24,))
    for version in (function, function.py_func):
        with pytest.raises(TypeError, match="power of two"):
            version(*[bytes(24)] * 3)
