"""Poly1305's arithmetic: h = (h + block) * r modulo P.

The accumulator h is an `int` below 2**131, which only `finish` reduces fully.
"""

from __future__ import annotations

import ctpy as ct
from ctpy import u128
from ctpy.primitives._buffers import Data

P = 2**130 - 5
_WORD = 2**64 - 1
_CLAMP = 0x0FFFFFFC_0FFFFFFC_0FFFFFFC_0FFFFFFF


def split_key(key: Data) -> tuple[int, int]:
    """r, clamped, and s, from the first 32 bytes."""
    return int(ct.load(u128, key, 0)) & _CLAMP, int(ct.load(u128, key, 16))


def times_r(h: int, r: int) -> int:
    """From below 2**132 to below 2**131."""
    h0, h1, h2 = h & _WORD, h >> 64 & _WORD, h >> 128
    r0, r1 = r & _WORD, r >> 64  # below 2**60
    wrapped = r1 + (r1 >> 2)  # r1 * 2**128 modulo P, since r1 is a multiple of 4
    low, high = r0 * h0, r1 * h0
    low += wrapped * h1  # below 2**126
    high += r0 * h1
    high += wrapped * h2 | r0 * h2 << 64  # below 2**128
    return low + ((high & 2**66 - 1) << 64 | (high >> 66) * 5)


def absorb_block(h: int, r: int, text: Data, at: int) -> int:
    return times_r(h + (int(ct.load(u128, text, at)) | 1 << 128), r)


def absorb(h: int, r: int, text: Data, start: int = 0, *, padded: bool = False) -> int:
    """Absorb `text[start:]`. A short last block ends with a 1, or if `padded` is filled first."""
    at = start
    while at + 16 <= len(text):
        h, at = absorb_block(h, r, text, at), at + 16
    rest = len(text) & 15
    if rest:
        block = 0 if padded else 1
        for back in range(rest):
            block = (block << 8 | text[len(text) - 1 - back]) & 2**128 - 1
        h = times_r(h + (block | padded << 128), r)
    return h


def finish(h: int, s: int) -> u128:
    return u128(h % P + s)
