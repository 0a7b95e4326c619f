"""The source of libold.so.xz, which was exported in format 2."""

import ctpy as ct
from ctpy import Bytes, Public, Secret, u8


@ct.jit
def walk(table: Public[bytes], secrets: Secret[Bytes[256]], at: Public[u8]) -> u8:
    return secrets[table[at]]


@ct.jit
def first_set(data: Secret[bytes]) -> Public[int]:
    for i in range(len(data)):
        if ct.declassify(data[i] != 0):  # the caller learns this
            return i
    return -1


bare = walk.with_options(isolation="none", spectre=False)
