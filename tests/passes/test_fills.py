"""A result that is zeroed late reads as zeros, whatever the order of writes and reads."""

import ctypes
import random

import pytest

import ctpy as ct
from ctpy import Array, Public, Range, Vec, u8
from ctpy.ir import op
from ctpy.ir.nodes import Loop, operations, walk
from tests.support.interpret import STEPS, transformed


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


@ct.jit
def read_in_loops(data: bytes, steps: Public[Array[Range[4096], 12]]) -> bytes:
    """Short loops that read what may be unwritten, and whose reach may leave the buffer."""
    out, seen = bytearray(len(data)), Vec[u8, 32](1)
    for step in steps:
        at = step // 3
        if step % 3 == 0 and at + 128 <= len(data):
            for place in (0, 32, 64, 96):
                ct.store(out, at + place, seen ^ ct.load(Vec[u8, 32], data, at + place))
        elif step % 3 == 1:
            for i in range(at % 8):
                if at + 40 * i + 32 <= len(data):
                    seen += ct.load(Vec[u8, 32], out, at + 40 * i)
        else:
            for i in range(at % 8):
                if 0 <= at - 40 * i - 50 <= len(data) - 32:
                    seen += ct.load(Vec[u8, 32], out, at - 40 * i - 50)
    return out


def test_a_short_loop_that_only_reads_has_no_fill_in_it():
    last = [getattr(step, "name", "") for step in STEPS].index("defer_fills")
    ir = transformed(read_in_loops, steps=STEPS[: last + 1])
    _, *inner = (each for each in walk(ir.body) if isinstance(each, Loop))
    assert len(inner) == 2 and any(each.code is op.FILL for each in operations(ir.body))
    assert not any(each.code is op.FILL for loop in inner for each in operations(loop.body))


@pytest.mark.parametrize("function", [scribble, read_in_loops])
def test_a_dirty_buffer_never_shows(function, tmp_path):
    ct.export({"f": function}, tmp_path / "libfills.so", targets=("baseline",))
    native = ctypes.CDLL(str(tmp_path / "libfills.so")).fills_f
    draw = random.Random(1)
    for _ in range(500):
        data, steps = (
            draw.randbytes(draw.randrange(1300)),
            [draw.randrange(4096) for _ in range(12)],
        )
        out, size = ctypes.create_string_buffer(b"\xee" * 1400, 1400), ctypes.c_size_t(1400)
        words = (ctypes.c_uint16 * 12)(*steps)
        assert native(data, ctypes.c_size_t(len(data)), words, out, ctypes.byref(size)) == 0
        assert out.raw == function.py_func(data, steps).ljust(1400, b"\xee")
