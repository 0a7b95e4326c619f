"""GHASH (SP 800-38D, 6.4), many blocks for each reduction.

With its bytes reversed, a block is a polynomial in 1/x, so products are reduced from their low end,
by Montgomery's method. That divides by x**128, where reversing a product calls for x**127: the hash
key is multiplied by x once to make up for it (RFC 8452, appendix A).

A table holds the powers of the key from the highest down, zeros that a last vector may run into,
and the same again with the halves of each block added, for Karatsuba's multiplication.
"""

from __future__ import annotations

from typing import Any

import ctpy as ct
from ctpy import Vec, i32, u8, u64
from ctpy.primitives._aes import Block, repeated, reverse

Element = Vec[u64, 2]

_POWERS_END = 512
_FOLDED = _POWERS_END + 64
TABLE_SIZE = 2 * _FOLDED
_MODULUS = Element([1, 0xC2 << 56])  # x**127 + x**126 + x**121 + 1, less its x**128


def shape() -> tuple[int, int]:
    """The bytes in a vector, and in a stride: the vectors that are worked on together."""
    if not (ct.has("aes") and ct.has("pclmul")):
        return 16, 16
    width = ct.vector_bytes() if ct.has("vaes") and ct.has("vpclmulqdq") else 16
    return width, 8 * width


def elements(blocks: Any) -> Any:
    return ct.bitcast(Vec[u64, len(blocks) // 8], reverse(blocks))


def to_block(element: Any) -> Any:
    return reverse(ct.bitcast(Block, element))


def load_padded(width: int, data: Any, at: int) -> Any:
    """The vector at `at`, with zeros past the end of `data`."""
    if at + width <= len(data):
        return ct.load(Vec[u8, width], data, at)
    rest, padded = memoryview(data)[at:][:width], bytearray(width)
    memoryview(padded)[: len(rest)] = rest
    return ct.load(Vec[u8, width], padded)


def _swapped(x: Any) -> Any:
    return ct.shuffle(x, [i ^ 1 for i in range(len(x))])


def _product(a: Any, b: Any, folded_b: Any) -> list[Any]:
    """Karatsuba's three parts, which may be summed before they are reduced."""
    return [ct.clmul(a, b, 0, 0), ct.clmul(a ^ _swapped(a), folded_b, 0, 0), ct.clmul(a, b, 1, 1)]


def _reduced(parts: list[Any]) -> Any:
    low, middle, high = parts
    modulus = repeated(_MODULUS, 8 * len(low))
    middle = middle ^ low ^ high ^ _swapped(low) ^ ct.clmul(low, modulus, 0, 1)
    return high ^ _swapped(middle) ^ ct.clmul(middle, modulus, 0, 1)


def _multiply(a: Any, b: Any) -> Any:
    return _reduced(_product(a, b, b ^ _swapped(b)))


def _part(x: Any, start: int, lanes: int) -> Any:
    return ct.shuffle(x, range(start, start + lanes))


def prepare(hash_key: Any, table: Any) -> None:
    """Fill a zeroed table with as many powers of the hash key as a stride has blocks."""
    width, stride = shape()
    h = elements(hash_key)
    carried = ct.shuffle(ct.bitcast(Vec[i32, 4], h) >> 31, (3, 3, 3, 3))
    h = h << 1 ^ ct.shuffle(Element(0), h >> 63, (1, 2)) ^ ct.bitcast(Element, carried) & _MODULUS
    while 8 * len(h) < width:
        higher = _multiply(h, repeated(_part(h, 0, 2), 8 * len(h)))
        h = ct.shuffle(higher, h, range(2 * len(h)))
    powers = [h]
    while width * len(powers) < stride:
        highest = repeated(_part(powers[0], 0, 2), width)
        powers = [_multiply(each, highest) for each in powers] + powers
    for at, each in zip(range(_POWERS_END - stride, _POWERS_END, width), powers, strict=True):
        ct.store(table, at, each)
        ct.store(table, _FOLDED + at, each ^ _swapped(each))


def begin(digest: Any, width: int) -> list[Any]:
    """A sum of products, with no terms yet, and then what its first vector must take in."""
    lanes = width // 8
    zero = Vec[u64, lanes](0)
    return [zero, zero, zero, ct.shuffle(digest, Element(0), [min(i, 2) for i in range(lanes)])]


def add(total: list[Any], table: Any, blocks: Any, remaining: int) -> list[Any]:
    """Add a vector whose first block is `remaining` bytes from the end of the sum."""
    kind, at = Vec[u64, len(blocks) // 8], _POWERS_END - remaining
    powers, folded = ct.load(kind, table, at), ct.load(kind, table, _FOLDED + at)
    parts = _product(elements(blocks) ^ total[3], powers, folded)
    return [total[0] ^ parts[0], total[1] ^ parts[1], total[2] ^ parts[2], kind(0)]


def end(total: list[Any]) -> Any:
    """The digest, after at least one vector."""
    digest = _reduced(total[:3])
    while len(digest) > 2:
        half = len(digest) // 2
        digest = _part(digest, 0, half) ^ _part(digest, half, half)
    return digest


def absorb_block(digest: Any, table: Any, block: Any) -> Any:
    return end(add(begin(digest, 16), table, block, 16))


def absorb(digest: Any, table: Any, data: Any) -> Any:
    """Take in `data`, padded with zeros to whole blocks."""
    width, stride = shape()
    for start in range(0, len(data), stride):
        total = begin(digest, width)
        if stride > width and start + stride <= len(data):
            for at in ct.unroll(range(0, stride, width)):
                total = add(total, table, ct.load(Vec[u8, width], data, start + at), stride - at)
        else:
            length = min(len(data) - start + 15 & -16, stride)
            for at in range(0, length, width):
                total = add(total, table, load_padded(width, data, start + at), length - at)
        digest = end(total)
    return digest
