"""SHA-1 (FIPS 180-4). A state is five big-endian words, as the digest is."""

from __future__ import annotations

import ctpy as ct
from ctpy import u32

INITIAL = bytes.fromhex("67452301 efcdab89 98badcfe 10325476 c3d2e1f0")

_CONSTANTS = (0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xCA62C1D6)


def _logical(t: int, x: u32, y: u32, z: u32) -> u32:
    """Ch, Maj or Parity (4.1.1)."""
    if t < 20:
        return z ^ x & (y ^ z)
    if 40 <= t < 60:
        return x & y | z & (x | y)
    return x ^ y ^ z


def compress(state: bytearray, blocks: memoryview) -> None:
    """Take every whole block of `blocks` into `state` (6.1.2)."""
    for at in range(0, len(blocks) - 63, 64):
        a, b, c, d, e = [ct.load(u32, state, 4 * i, "big") for i in range(5)]
        w: list[u32] = []
        for t in ct.unroll(range(80)):
            if t < 16:
                w.append(ct.load(u32, blocks, at + 4 * t, "big"))
            else:
                w.append(ct.rotl(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1))
            total = e + w[t] + _CONSTANTS[t // 20] + _logical(t, b, c, d) + ct.rotl(a, 5)
            a, b, c, d, e = total, a, ct.rotl(b, 30), c, d
        for i, word in enumerate((a, b, c, d, e)):
            ct.store(state, 4 * i, ct.load(u32, state, 4 * i, "big") + word, "big")
