"""XTEA, in CBC mode with PKCS#7 padding."""
import struct

DELTA, MASK = 0x9E3779B9, 0xFFFFFFFF


def encipher(key, block, rounds=32):
    v0, v1 = struct.unpack("!2L", block)
    k = struct.unpack("!4L", key)
    total = 0
    for _ in range(rounds):
        v0 = (v0 + (((v1 << 4 ^ v1 >> 5) + v1) ^ (total + k[total & 3]))) & MASK
        total = (total + DELTA) & MASK
        v1 = (v1 + (((v0 << 4 ^ v0 >> 5) + v0) ^ (total + k[total >> 11 & 3]))) & MASK
    return struct.pack("!2L", v0, v1)


def cbc_encrypt(key, iv, message):
    pad = 8 - len(message) % 8
    message = bytes(message) + bytes([pad]) * pad
    out, previous = b"", iv
    for i in range(0, len(message), 8):
        previous = encipher(key, bytes(a ^ b for a, b in zip(message[i:i + 8], previous)))
        out += previous
    return out
