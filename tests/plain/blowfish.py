"""Blowfish, one block."""
import struct

MASK = 0xFFFFFFFF


def pi_words(count):
    """The first words of pi's fraction, by Machin's formula."""
    one = 1 << 32 * (count + 2)

    def arctan_of_inverse(x):
        total, term, n = 0, one // x, 1
        while term:
            total += term // n if n % 4 == 1 else -(term // n)
            term //= x * x
            n += 2
        return total

    pi = 16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)
    return [pi >> 32 * (count + 1 - i) & MASK for i in range(count)]


WORDS = pi_words(18 + 1024)
P_INITIAL = WORDS[:18]
S_INITIAL = [WORDS[18 + 256 * i:18 + 256 * (i + 1)] for i in range(4)]


def feistel(s, x):
    h = s[0][x >> 24] + s[1][x >> 16 & 255]
    return ((h ^ s[2][x >> 8 & 255]) + s[3][x & 255]) & MASK


def encipher(p, s, left, right):
    for i in range(16):
        left ^= p[i]
        left, right = right ^ feistel(s, left), left
    return right ^ p[17], left ^ p[16]


def expand_key(key):
    p, s = list(P_INITIAL), [list(box) for box in S_INITIAL]
    for i in range(18):
        p[i] ^= int.from_bytes(bytes(key[(4 * i + j) % len(key)] for j in range(4)), "big")
    left = right = 0
    for table in (p, *s):
        for i in range(0, len(table), 2):
            left, right = encipher(p, s, left, right)
            table[i], table[i + 1] = left, right
    return p, s


def encrypt_block(key, block):
    p, s = expand_key(key)
    return struct.pack(">2I", *encipher(p, s, *struct.unpack(">2I", block)))
