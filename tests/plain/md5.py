"""MD5 (RFC 1321)."""
import math
import struct

SHIFTS = [7, 12, 17, 22] * 4 + [5, 9, 14, 20] * 4 + [4, 11, 16, 23] * 4 + [6, 10, 15, 21] * 4
SINES = [int(abs(math.sin(i + 1)) * 2**32) for i in range(64)]
ROUNDS = [
    (lambda b, c, d: b & c | ~b & d, lambda i: i),
    (lambda b, c, d: d & b | ~d & c, lambda i: (5 * i + 1) % 16),
    (lambda b, c, d: b ^ c ^ d, lambda i: (3 * i + 5) % 16),
    (lambda b, c, d: c ^ (b | ~d), lambda i: 7 * i % 16),
]


def rotate(x, n):
    x &= 0xFFFFFFFF
    return (x << n | x >> 32 - n) & 0xFFFFFFFF


def md5(message):
    data = bytearray(message)
    data.append(0x80)
    while len(data) % 64 != 56:
        data.append(0)
    data += struct.pack("<Q", 8 * len(message))
    state = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476]
    for offset in range(0, len(data), 64):
        words = struct.unpack("<16I", data[offset:offset + 64])
        a, b, c, d = state
        for i in range(64):
            mix, pick = ROUNDS[i // 16]
            total = a + mix(b, c, d) + SINES[i] + words[pick(i)]
            a, b, c, d = d, (b + rotate(total, SHIFTS[i])) % 2**32, b, c
        for i, value in enumerate((a, b, c, d)):
            state[i] = (state[i] + value) % 2**32
    return struct.pack("<4I", *state)
