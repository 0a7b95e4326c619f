"""A secret index reaches every item of tables of many shapes, on every target."""

import random

import pytest

import ctpy as ct
from ctpy import Array, Range, i16, u8, u32, u64
from tests.support.compare import assert_agrees

LENGTHS = (5, 8, 16, 24, 37, 64, 100, 256, 600)


@pytest.mark.parametrize("item", [u8, i16, u32, u64])
def test_each_item_is_read_and_written(item, any_target):
    @ct.jit
    def visit(table: Array[item, 600], seen: Array[item, sum(LENGTHS)], shift: Range[600]):
        done = 0
        for length in ct.unroll(LENGTHS):
            for i in range(length):
                seen[done + i] = table[(i + shift) % length]
                table[(7 * i + shift) % length] += i
            done += length

    source = random.Random(0)
    table = [int(item(source.getrandbits(64))) for _ in range(600)]
    assert_agrees(visit, [(table, [0] * sum(LENGTHS), 77)], [any_target])


@pytest.mark.parametrize("item", [u8, i16, u32])
@pytest.mark.parametrize("step", [1, 2, 4])
def test_items_that_share_a_word_are_read(item, step, any_target):
    counts = (3, 4, 5, 7, 8, 9, 15, 140)

    @ct.jit
    def visit(table: Array[item, 560], seen: Array[item, sum(counts)], shift: Range[140]):
        done = 0
        for count in ct.unroll(counts):
            for i in range(count):
                seen[done + i] = table[559 - step * ((i + shift) % count)]
            done += count

    source = random.Random(0)
    table = [int(item(source.getrandbits(64))) for _ in range(560)]
    assert_agrees(visit, [(table, [0] * sum(counts), 77)], [any_target])


def test_a_secret_shift_of_a_loaded_word_stays_a_shift(any_target):
    @ct.jit
    def byte_of(data: ct.Bytes[8], i: Range[8]):
        return ct.load(u64, data) >> 8 * i & 255

    assert_agrees(byte_of, [(b"abcdefgh", i) for i in range(8)], [any_target])
