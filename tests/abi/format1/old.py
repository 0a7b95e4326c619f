"""The source of libold.so.xz and libold.h, which release 0.1.0 exported in format 1."""

import ctpy as ct
from ctpy import Bytes, Public, Range, Secret, i32, u8


class Forged(Exception):
    pass


@ct.extern("libc.so.6", trusted=True)
def toupper(c: Public[i32]) -> Public[i32]: ...


@ct.jit
def unwrap(tag: Secret[Bytes[4]], data: Secret[bytes], pad: Range[200]) -> bytes:
    if len(data) < 4:
        raise ValueError("too short")
    if ct.declassify(data[:4] != tag):  # the caller learns this
        raise Forged
    return bytes(byte ^ pad for byte in data[4:])


@ct.jit
def walk(table: Public[bytes], secrets: Secret[Bytes[256]], at: Public[u8]) -> u8:
    return secrets[table[at]]


@ct.jit
def shout(c: Public[u8]) -> Public[u8]:
    return u8(toupper(c))


concurrent = unwrap.with_options(isolation="concurrent", spectre="all")
bare = unwrap.with_options(isolation="none", spectre=False)
