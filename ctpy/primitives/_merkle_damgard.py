"""The padding that MD5, SHA-1 and SHA-2 share."""

from __future__ import annotations

from typing import Literal

import ctpy as ct
from ctpy import u64


def last_blocks(
    rest: memoryview, length: int, block: int, byteorder: Literal["little", "big"], room: int = 1
) -> memoryview:
    """The end of a message, a one bit, zeros, and the whole message's length in bits.

    `rest` starts a block, and is shorter than `room` blocks. The length takes an eighth of a
    block, and is big-endian if that is more than 64 bits.
    """
    last = bytearray((room + 1) * block)
    memoryview(last)[: len(rest)] = rest
    last[len(rest)] = 0x80
    end = (len(rest) + block // 8) // block * block + block
    if block > 64:
        last[end - 9] = length >> 61
    ct.store(last, end - 8, u64(length) << 3, byteorder)
    return memoryview(last)[:end]
