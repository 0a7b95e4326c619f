"""GHASH (SP 800-38D, 6.4), many blocks for each reduction.

With its bytes reversed, a block is a polynomial in 1/x, so products are reduced from their low end,
by Montgomery's method. That divides by x**128, where reversing a product calls for x**127: the hash
key is multiplied by x once to make up for it (RFC 8452, appendix A).

A table holds the powers of the key from the highest down, zeros that a last vector may run into,
and the same again with the halves of each block added, for Karatsuba's multiplication.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import ctpy as ct
from ctpy import Vec, i32, u8, u64
from ctpy.primitives._aes import Block, Blocks, repeated, reverse
from ctpy.primitives._buffers import Data, Writable

Element: TypeAlias = Vec[u64, 2]  # of the field: a block, reversed
Elements: TypeAlias = Vec  # of u64: one element or several
Table: TypeAlias = Writable

_POWERS_END = 512
_FOLDED = _POWERS_END + 64
TABLE_SIZE = 2 * _FOLDED
_MODULUS = Element([1, 0xC2 << 56])  # x**127 + x**126 + x**121 + 1, less its x**128


class Sum(NamedTuple):
    """Of products that are not yet reduced, in Karatsuba's three parts."""

    low: Elements
    middle: Elements
    high: Elements
    carried: Elements  # what the next vector must take in: the digest so far, and then zero


def shape() -> tuple[int, int]:
    """The bytes in a vector, and in a stride: the vectors that are worked on together."""
    if not (ct.has("aes") and ct.has("pclmul")):
        return 16, 16
    width = ct.vector_bytes() if ct.has("vaes") and ct.has("vpclmulqdq") else 16
    return width, 8 * width


def elements(blocks: Blocks) -> Elements:
    return ct.bitcast(Vec[u64, len(blocks) // 8], reverse(blocks))


def to_block(element: Element) -> Block:
    return reverse(ct.bitcast(Block, element))


def load_padded(width: int, data: Data, at: int) -> Blocks:
    """The vector at `at`, with zeros past the end of `data`."""
    if at + width <= len(data):
        return ct.load(Vec[u8, width], data, at)
    rest, padded = memoryview(data)[at:][:width], bytearray(width)
    memoryview(padded)[: len(rest)] = rest
    return ct.load(Vec[u8, width], padded)


def _swapped(x: Elements) -> Elements:
    return ct.shuffle(x, [i ^ 1 for i in range(len(x))])


def _product(a: Elements, b: Elements, folded_b: Elements) -> list[Elements]:
    """Karatsuba's three parts, which may be summed before they are reduced."""
    return [ct.clmul(a, b, 0, 0), ct.clmul(a ^ _swapped(a), folded_b, 0, 0), ct.clmul(a, b, 1, 1)]


def _reduced(low: Elements, middle: Elements, high: Elements) -> Elements:
    modulus = repeated(_MODULUS, 8 * len(low))
    middle = middle ^ low ^ high ^ _swapped(low) ^ ct.clmul(low, modulus, 0, 1)
    return high ^ _swapped(middle) ^ ct.clmul(middle, modulus, 0, 1)


def _multiply(a: Elements, b: Elements) -> Elements:
    return _reduced(*_product(a, b, b ^ _swapped(b)))


def _part(x: Elements, start: int, lanes: int) -> Elements:
    return ct.shuffle(x, range(start, start + lanes))


def _store_powers(table: Table, start: int, powers: list[Elements]) -> None:
    for index, each in ct.unroll(enumerate(powers)):
        at = start + 8 * len(each) * index
        ct.store(table, at, each)
        ct.store(table, _FOLDED + at, each ^ _swapped(each))


def prepare(hash_key: Block, table: Table, longest: int) -> None:
    """Fill a zeroed table with the powers of the hash key that `longest` bytes of data need."""
    width, stride = shape()
    h = elements(hash_key)
    carried = ct.shuffle(ct.bitcast(Vec[i32, 4], h) >> 31, (3, 3, 3, 3))
    h = h << 1 ^ ct.shuffle(Element(0), h >> 63, (1, 2)) ^ ct.bitcast(Element, carried) & _MODULUS
    while 8 * len(h) < width:
        higher = _multiply(h, repeated(_part(h, 0, 2), 8 * len(h)))
        h = ct.shuffle(higher, h, range(2 * len(h)))
    powers = [h]
    _store_powers(table, _POWERS_END - width, powers)
    while width * len(powers) < stride:
        if width * len(powers) >= longest:
            return
        highest = repeated(_part(powers[0], 0, 2), width)
        doubled = [_multiply(each, highest) for each in powers]
        powers = doubled + powers
        _store_powers(table, _POWERS_END - width * len(powers), doubled)


def begin(digest: Element, width: int) -> Sum:
    """A sum with no terms yet, which goes on from `digest`."""
    lanes = width // 8
    zero = Vec[u64, lanes](0)
    return Sum(zero, zero, zero, ct.shuffle(digest, Element(0), [min(i, 2) for i in range(lanes)]))


def add(total: Sum, table: Table, blocks: Blocks, remaining: int) -> Sum:
    """Add a vector whose first block is `remaining` bytes from the end of the sum."""
    kind, at = Vec[u64, len(blocks) // 8], _POWERS_END - remaining
    powers, folded = ct.load(kind, table, at), ct.load(kind, table, _FOLDED + at)
    low, middle, high = _product(elements(blocks) ^ total.carried, powers, folded)
    return Sum(total.low ^ low, total.middle ^ middle, total.high ^ high, kind(0))


def end(total: Sum) -> Element:
    """The digest, after at least one vector."""
    digest = _reduced(total.low, total.middle, total.high)
    while len(digest) > 2:
        half = len(digest) // 2
        digest = _part(digest, 0, half) ^ _part(digest, half, half)
    return digest


def absorb_block(digest: Element, table: Table, block: Block) -> Element:
    return end(add(begin(digest, 16), table, block, 16))


def absorb(digest: Element, table: Table, data: Data) -> Element:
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
