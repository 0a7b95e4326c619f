"""Which function the loader gives this process for an extern: its file, and its version."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from ctpy.runtime.loader import Library

_LOAD, _DYNAMIC = 1, 2
_STRTAB, _VERDEF = 5, 0x6FFFFFFC


def mapped_file(address: int) -> str | None:
    """The file that is mapped at an address, as the kernel names it."""
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, *_, path = line.rstrip(b"\n").split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address < end:
                return os.fsdecode(path)
    return None


def symbol_version(library: str, symbol: str) -> str:
    """The newest version that names the very function that `dlsym` gives; "" if it has none."""
    loaded = Library(library)
    address = loaded.address(symbol)
    path = mapped_file(address)
    if path is None or not os.path.isabs(path):  # the kernel's own code, as for `time`
        return ""
    prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)
    dlvsym, handle = prototype(("dlvsym", ctypes.CDLL(None))), ctypes.CDLL(library)._handle
    for version in reversed(list(_versions(Path(path).read_bytes()))):
        if dlvsym(handle, os.fsencode(symbol), version) == address:
            return os.fsdecode(version)
    return ""


def _versions(data: bytes) -> Iterator[bytes]:
    """The versions that a shared object defines, oldest first. The loader has accepted the file."""
    table, count = struct.unpack_from("<Q16xH", data, 32)
    segments = list(struct.iter_unpack("<I4xQQ8xQ16x", data[table : table + 56 * count]))

    def offset(address: int) -> int:
        return next(
            int(at + address - start)
            for kind, at, start, size in segments
            if kind == _LOAD and start <= address < start + size
        )

    start, size = next((at, size) for kind, at, _, size in segments if kind == _DYNAMIC)
    tags = dict(struct.iter_unpack("<QQ", data[start : start + size]))
    if _VERDEF not in tags:
        return
    record, following = offset(tags[_VERDEF]), None
    while following != 0:
        names_the_file, first_name, following = struct.unpack_from("<2xH8xII", data, record)
        name = offset(tags[_STRTAB]) + struct.unpack_from("<I", data, record + first_name)[0]
        if not names_the_file & 1:
            yield data[name : data.index(0, name)]
        record += following
