"""Compiled functions that tests run in processes of their own."""

import ctpy as ct
from ctpy import Bytes, Public, Secret, u8


@ct.jit
def look_up(key: Secret[Bytes[32]], message: Public[bytes], n: Public[ct.Range[40]]) -> u8:
    """Keeps values derived from the key in its frame and in scratch. It fails if n is over 31."""
    pad = bytearray(byte ^ 0x36 for byte in key)
    joined = pad + message
    total = 0
    for index in range(len(joined)):
        total ^= joined[index] + pad[index % 32]
    return u8(total + pad[n])
