"""The MAC of a record whose length is secret, as OpenSSL's `ssl3_cbc_digest_record` computes it.

After CBC decryption the padding says where the data ends. Hashing just that much takes a time that
depends on the padding, which is the Lucky 13 attack. Here every block that could matter is hashed,
and the state is kept after the one that does.
"""

import struct

import ctpy as ct
from ctpy import Bytes, Range, Secret, u32

MAC_SIZE = 20
MOST_PADDING = 256  # with its length byte
START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)
STAGES = (
    (0x5A827999, lambda b, c, d: b & c | ~b & d),
    (0x6ED9EBA1, lambda b, c, d: b ^ c ^ d),
    (0x8F1BBCDC, lambda b, c, d: b & c | b & d | c & d),
    (0xCA62C1D6, lambda b, c, d: b ^ c ^ d),
)


def sha1_compress(state, block):
    """FIPS 180-4, 6.1.2."""
    w = ct.zeros(u32, 80)
    for t in range(16):
        w[t] = ct.load(u32, block, 4 * t, "big")
    for t in range(16, 80):
        w[t] = ct.rotl(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1)
    a, b, c, d, e = state
    for stage, (constant, mix) in enumerate(STAGES):
        for word in w[20 * stage : 20 * stage + 20]:
            new = ct.rotl(a, 5) + mix(b, c, d) + e + constant + word
            a, b, c, d, e = new, a, ct.rotl(b, 30), c, d
    return tuple(old + new for old, new in zip(state, (a, b, c, d, e)))


def sha1(compress, message, length):
    """SHA-1 of `message[:length]`, for a secret length that leaves out at most MOST_PADDING."""
    state = result = tuple(u32(word) for word in START)
    for start in range(0, len(message) + 9, 64):
        block = bytearray(64)
        part = message[start : start + 64]
        memoryview(block)[: len(part)] = part
        is_last = start <= length + 8 < start + 64
        if start + 64 > len(message) - MOST_PADDING:
            for i in range(64):
                if start + i >= length:
                    block[i] = 0x80 if start + i == length else 0
            if is_last:
                ct.store(block, 56, ct.u64(8 * length), "big")
        state = compress(state, block)
        if is_last:
            result = state
    return struct.pack(">5I", *result)


def nested_sha1(compress, outer, inner, data, length):
    """SHA-1(outer + SHA-1(inner + data[:length])), the shape of both protocols' MACs."""
    digest = sha1(compress, inner + data, len(inner) + length)
    return sha1(compress, outer + digest, len(outer) + MAC_SIZE)


def tls_mac(compress, key, header, data, length):
    """HMAC-SHA1 of the header, the length and the data (RFC 5246, 6.2.3.1)."""
    inner, outer = (bytes(byte ^ pad for byte in key + bytes(44)) for pad in (0x36, 0x5C))
    return nested_sha1(compress, outer, inner + header + length.to_bytes(2, "big"), data, length)


@ct.jit(secret_errors="defer")
def tls_digest(
    key: Secret[Bytes[20]], header: Bytes[11], data: Secret[bytes], length: Secret[Range[2**16]]
) -> Secret[Bytes[20]]:
    """The TLS MAC of `data[:length]`. The header is the sequence number, type and version."""
    assert len(data) - MOST_PADDING <= length <= len(data)
    return tls_mac(sha1_compress, key, header, data, length)


@ct.jit(secret_errors="defer")
def ssl3_digest(
    key: Secret[Bytes[20]], header: Bytes[9], data: Secret[bytes], length: Secret[Range[2**16]]
) -> Secret[Bytes[20]]:
    """The SSLv3 MAC (RFC 6101, 5.2.3.1), whose header has no version."""
    assert len(data) - MOST_PADDING <= length <= len(data)
    inner = key + b"\x36" * 40 + header + length.to_bytes(2, "big")
    return nested_sha1(sha1_compress, key + b"\x5c" * 40, inner, data, length)
