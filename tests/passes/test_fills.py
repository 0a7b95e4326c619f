"""A result that is zeroed late reads as zeros, whatever the order of writes and reads."""

import ctypes
import random

import ctpy as ct
from ctpy import Array, Public, Range, Vec, u8


@ct.jit
def scribble(data: bytes, steps: Public[Array[Range[4096], 12]]) -> bytes:
    out, seen = bytearray(len(data)), Vec[u8, 32](1)
    view = memoryview(out)
    for step in steps:
        at = step // 4
        if at + 200 <= len(data):
            if step % 4 == 0:
                for place in (0, 32, 64, 96, 160):
                    ct.store(out, at + place, seen ^ ct.load(Vec[u8, 32], data, at + place))
            elif step % 4 == 1:
                seen += ct.load(Vec[u8, 32], out, at)
            elif step % 4 == 2:
                view[at : at + at % 50] = memoryview(data)[: at % 50]
            else:
                out[at + 9] = out[at] ^ 7
    return out


def test_a_dirty_buffer_never_shows(tmp_path):
    ct.export([scribble], tmp_path / "libfills.so", targets=("baseline",))
    native = ctypes.CDLL(str(tmp_path / "libfills.so")).fills_scribble
    draw = random.Random(1)
    for _ in range(500):
        data, steps = (
            draw.randbytes(draw.randrange(1300)),
            [draw.randrange(4096) for _ in range(12)],
        )
        out, size = ctypes.create_string_buffer(b"\xee" * 1400, 1400), ctypes.c_size_t(1400)
        words = (ctypes.c_uint16 * 12)(*steps)
        assert native(data, ctypes.c_size_t(len(data)), words, out, ctypes.byref(size)) == 0
        assert out.raw == scribble.py_func(data, steps).ljust(1400, b"\xee")
