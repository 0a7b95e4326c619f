"""Intel's multi-buffer library, where the CPU runs it: it needs AVX-512 with IFMA."""

import ctypes
import functools
import struct
import sys
from collections.abc import Sequence
from pathlib import Path

from benches.libraries import target
from benches.native import Call
from ctpy.runtime.cpu import host_features

LANES = 8


@functools.cache
def library() -> ctypes.CDLL:
    """From the packages `ipp-crypto` and `intel-cmplr-lib-rt`."""
    folder = Path(sys.prefix, "lib")
    for needed in ("libintlc.so.5", "libirng.so", "libsvml.so", "libimf.so"):
        ctypes.CDLL(str(folder / needed), ctypes.RTLD_GLOBAL)
    return ctypes.CDLL(str(folder / "libcrypto_mb.so"))


def call(job: str, rows: Sequence[tuple[bytes, ...]], expected: Sequence[bytes]) -> Call | None:
    """A call for eight rows, which are as ctpy takes them, once it is seen to give our answer."""
    if target() != "avx512" or "avx512ifma" not in host_features():
        return None
    names = {"x25519": "mbx_x25519_mb8", "p256": "mbx_nistp256_ecdh_mb8", "pow": "mbx_exp1024_mb8"}
    made, size = Call(library()[names[job]]), len(expected[0])

    def pointers(column: Sequence[bytes]) -> None:
        made.buffer(b"".join(column))
        start = made.words.pop()
        made.buffer(struct.pack("8Q", *(start + len(column[0]) * row for row in range(LANES))))

    pointers([bytes(size)] * LANES)
    made.results.append((made.buffers[0], size * LANES))
    first, second, *third = zip(*rows)
    if job == "x25519":
        pointers(first)
        pointers(second)
    elif job == "p256":  # little-endian numbers, then no z and no workspace
        pointers([scalar[::-1] for scalar in first])
        pointers([point[:32][::-1] for point in second])
        pointers([point[32:][::-1] for point in second])
        made.words += [0, 0]
    else:
        pointers(first)
        pointers(second)
        made.words.append(1024)
        pointers(*third)
        made.words.append(1024)
        room = library().mbx_exp_BufferSize(1024)
        made.buffer(b"", room)
        made.words.append(room)
    if made.once()[1] != b"".join(expected):
        raise RuntimeError(f"{names[job]} and ctpy disagree")
    return made
